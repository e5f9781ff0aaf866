/* The two per-pixel steps of the orientation. Both work in place on a pair of F32 planes. */
#pragma once

#include "dnfr/angles.h"

typedef struct {
    float *x, *y;
    size_t n;
    bool to_angle;
} DnfrPairJob;

/* Without `to_angle`, turns a gradient into a vector of twice its angle, so that the two sides of a
 * stripe add up instead of cancelling. With `to_angle`, turns such a vector into its angle in
 * radians, in `x`. */
ALWAYS_INLINE void dnfr_convert_pair(float *x, float *y, bool to_angle)
{
    const float a = *x, b = *y;
    *x = to_angle ? (float)(M_PI * dnfr_atan2(b, a)) : a * a - b * b;
    *y = 2 * a * b;
}
