/* The two formulas that edge detection shares with its users: the Sobel gradient, and the sub-pixel
 * position of a peak. The CUDA kernels compile them too. */
#pragma once

#include "core/util.h"

/* The Sobel operator multiplies a slope by 8. A sharp step rises over the two pixels of a central
 * difference, so it multiplies a step's contrast by 4. */
#define EDGE_SOBEL_SLOPE_GAIN 8
#define EDGE_SOBEL_STEP_GAIN 4
/* The operator multiplies the variance of the pixels' noise by the sum of its squared weights. */
#define EDGE_SOBEL_VARIANCE_GAIN 12

typedef struct {
    int x, y;
} EdgeSobel;

/* Returns the 3x3 Sobel gradient of the pixel at `row`, whose neighbours in the adjacent rows are
 * at `above` and `below`. It reads one pixel to each side of the three. */
ALWAYS_INLINE EdgeSobel edge_sobel(const uint8_t *above, const uint8_t *row, const uint8_t *below)
{
    return (EdgeSobel){above[1] - above[-1] + 2 * (row[1] - row[-1]) + below[1] - below[-1],
                       below[-1] - above[-1] + 2 * (below[0] - above[0]) + below[1] - above[1]};
}

/* Returns the position of the vertex of the parabola through three equally spaced samples, relative
 * to the middle one and in units of their spacing. The arguments are how far the middle sample lies
 * above the previous one and above the next one. Their sum must be positive. */
ALWAYS_INLINE float edge_parabola_peak(float above_previous, float above_next)
{
    return 0.5F * (above_previous - above_next) / (above_previous + above_next);
}
