/* Sine, cosine and atan2 in half turns, with no branches, to about 1e-15.
 *
 * In half turns the range reduction is exact and free. And these same operations run on every tier
 * and on the GPU, so the results have the same bits. The polynomials are Chebyshev fits. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "core/util.h"

/* To [-1, 1). */
ALWAYS_INLINE double dnfr_wrap(double angle)
{
    return angle - 2 * floor(0.5 * angle + 0.5);
}

/* Of an angle within [-1, 1]. */
ALWAYS_INLINE void dnfr_sincos(double angle, double *sine, double *cosine)
{
    /* The distances to the nearest zero of each. They add up to a half. */
    const double to_cosine = 0.5 - fabs(angle), to_sine = 0.5 - fabs(to_cosine);
    const bool is_flat = to_sine < 0.25;
    const double x = is_flat ? to_sine : fabs(to_cosine), x2 = x * x, x4 = x2 * x2, x8 = x4 * x4;
    const double small = x * ((3.141592653589793 - 5.167712780049954 * x2) +
                              (2.5501640398733763 - 0.5992645289396449 * x2) * x4 +
                              ((0.08214586918000175 - 0.007370021586907771 * x2) + 0.000461531855383581 * x4) * x8);
    const double large = (1 - 4.934802200544605 * x2) + (4.058712126397836 - 1.3352627670365804 * x2) * x4 +
                         ((0.2353305472106652 - 0.025804938510627626 * x2) + 0.0019068093183945778 * x4) * x8;
    *sine = copysign(is_flat ? small : large, angle);
    *cosine = copysign(is_flat ? large : small, to_cosine);
}

/* NaN if either is. */
ALWAYS_INLINE double dnfr_atan2(double y, double x)
{
    const bool is_steep = fabs(y) > fabs(x);
    const double small = is_steep ? fabs(x) : fabs(y), large = is_steep ? fabs(y) : fabs(x);
    /* Past an eighth of a half turn, measure from the diagonal. */
    const bool is_far = small > 0.41421356237309503 * large;
    const double z = (small - (is_far ? large : 0)) / (large + (is_far ? small : 0x1p-1022)), z2 = z * z,
                 z4 = z2 * z2, z8 = z4 * z4;
    const double low = (0.31830988618379036 - 0.10610329539424071 * z2) +
                       (0.06366197716797985 - 0.04547283571395224 * z2) * z4;
    const double high = (0.03536756696020113 - 0.02893287245937504 * z2) +
                        (0.02442562188772307 - 0.020709186977938308 * z2) * z4 +
                        (0.01599431458180455 - 0.008058485731703051 * z2) * z8;
    double angle = z * (low + high * z8) + (is_far ? 0.25 : 0);
    angle = is_steep ? 0.5 - angle : angle;
    return copysign(x < 0 ? 1 - angle : angle, y);
}
