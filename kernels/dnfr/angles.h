/* Branch-free sine, cosine and atan2, accurate to about 1e-15. Angles are in units of pi radians,
 * as in sinpi().
 *
 * In that unit the range reduction is exact and costs one floor. The GPU runs the same operations,
 * and so gets the same bits. The polynomials are Chebyshev fits. */
#pragma once

#include <math.h>
#include <stdbool.h>

#include "core/util.h"

/* Wraps an angle to [-1, 1). */
ALWAYS_INLINE double dnfr_wrap(double angle)
{
    return mul_add(-2.0, floor(mul_add(0.5, angle, 0.5)), angle);
}

/* Evaluates a polynomial in x with `n` coefficients. The even and the odd terms are two independent
 * Horner chains, which the processor overlaps. */
ALWAYS_INLINE double dnfr_series(double x, double squared, int n, const double *terms)
{
    double halves[2];
    UNROLLED
    for (int i = n - 1; i >= 0; i--)
        halves[i % 2] = i + 2 >= n ? terms[i] : mul_add(halves[i % 2], squared, terms[i]);
    return mul_add(halves[1], x, halves[0]);
}

/* `angle` must be within [-1, 1]. */
ALWAYS_INLINE void dnfr_sincos(double angle, double *sine, double *cosine)
{
    const double sines[] = {3.141592653589793,   -5.167712780049954,  2.5501640398733763,
                            -0.5992645289396449, 0.08214586918000175, -0.007370021586907771,
                            0.000461531855383581};
    const double cosines[] = {1,
                              -4.934802200544605,
                              4.058712126397836,
                              -1.3352627670365804,
                              0.2353305472106652,
                              -0.025804938510627626,
                              0.0019068093183945778};
    /* The distances to the nearest zero of the cosine and of the sine. Their magnitudes add up to
     * 1/2. */
    const double to_cosine = 0.5 - fabs(angle), to_sine = 0.5 - fabs(to_cosine);
    const bool is_flat = to_sine < 0.25;
    const double x = is_flat ? to_sine : fabs(to_cosine), x2 = x * x, x4 = x2 * x2;
    const double small = x * dnfr_series(x2, x4, 7, sines), large = dnfr_series(x2, x4, 7, cosines);
    *sine = copysign(is_flat ? small : large, angle);
    *cosine = copysign(is_flat ? large : small, to_cosine);
}

/* Returns NaN if either argument is NaN. */
ALWAYS_INLINE double dnfr_atan2(double y, double x)
{
    const double tangents[] = {0.31830988618379036,  -0.10610329539424071,  0.06366197716797985,
                               -0.04547283571395224, 0.03536756696020113,   -0.02893287245937504,
                               0.02442562188772307,  -0.020709186977938308, 0.01599431458180455,
                               -0.008058485731703051};
    const bool is_steep = fabs(y) > fabs(x);
    const double small = is_steep ? fabs(x) : fabs(y), large = is_steep ? fabs(y) : fabs(x);
    /* Beyond pi/8, whose tangent is the constant below, the angle is measured from the diagonal.
     * `far` is 0 or 1: if it were a condition, gcc would compute both divisions. */
    const double far = 0.5 - copysign(0.5, mul_add(0.41421356237309503, large, -small));
    const double z = mul_add(-far, large, small) / mul_add(far, small, large + 0x1p-1022),
                 z2 = z * z;
    double angle = mul_add(z, dnfr_series(z2, z2 * z2, 10, tangents), 0.25 * far);
    angle = is_steep ? 0.5 - angle : angle;
    return copysign(x < 0 ? 1 - angle : angle, y);
}
