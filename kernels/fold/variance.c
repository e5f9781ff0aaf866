/* Computes variances from a projection and its squares. */
#include "fold/variance.h"

#include <math.h>

#include "core/util.h"

/* The count times the sum of squares is below 2^31 * 2^31 * 2^64. */
__extension__ typedef unsigned __int128 Wide;

static bool has_upper_plane(ReticleFormat format)
{
    return format == RETICLE_FORMAT_U32 || format == RETICLE_FORMAT_S32;
}

size_t reticle_squares_size(int width, int height, ReticleFormat format)
{
    return (size_t)width * (size_t)height * sizeof(uint64_t) * (has_upper_plane(format) ? 2 : 1);
}

ALWAYS_INLINE double variance_at(const ReticleProjection *projection, const void *squares,
                                 size_t pixel)
{
    const uint32_t count = projection->count[pixel];
    if (count == 0)
        return NAN;
    if (projection->format >= RETICLE_N_INTEGER_FORMATS)
        return ((const double *)squares)[pixel] / count;
    const uint64_t *planes = squares;
    const size_t n_pixels = (size_t)projection->width * (size_t)projection->height;
    const uint64_t upper = has_upper_plane(projection->format) ? planes[n_pixels + pixel] : 0;
    /* The sign extension squares to the right value modulo 2^128. */
    const Wide sum = (Wide)projection->sum[pixel],
               numerator = count * ((Wide)upper << 64 | planes[pixel]) - sum * sum;
    /* Converting 64 bits is one instruction, and converting 128 is a call. */
    const double rounded = numerator >> 63 ? (double)numerator : (double)(int64_t)numerator;
    return rounded / ((double)count * count);
}

double reticle_projection_variance(const ReticleProjection *projection, const void *squares,
                                   size_t pixel)
{
    return variance_at(projection, squares, pixel);
}

void reticle_projection_variances(const ReticleProjection *projection, const void *squares,
                                  size_t first, size_t n, double *variances)
{
    for (size_t i = 0; i < n; i++)
        variances[i] = variance_at(projection, squares, first + i);
}
