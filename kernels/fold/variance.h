/* The variance of each pixel of a projection.
 *
 * The variance needs one more block of memory beside the projection, its "squares". That has planes
 * of 8 bytes per pixel, with no padding:
 *
 *     8- and 16-bit integers   the sum of the squared readings, as uint64
 *     32-bit integers          that sum's lower 64 bits, and then a plane of its upper 64 bits
 *     floats                   the sum of the squared deviations from the mean, as double
 *
 * The sums of integers are exact, and so merge exactly. */
#pragma once

#include "projection.h"

/* Returns the size in bytes of a projection's squares. */
RETICLE_API size_t reticle_squares_size(int width, int height, ReticleFormat format);

/* Returns the mean squared deviation of a pixel's readings from their mean, as numpy.var() does, or
 * NaN if it has none. For integers, nothing is rounded before the last division. */
RETICLE_API double reticle_projection_variance(const ReticleProjection *projection,
                                               const void *squares, size_t pixel);

/* Writes the variances of the `n` pixels from `first` on. */
RETICLE_API void reticle_projection_variances(const ReticleProjection *projection,
                                              const void *squares, size_t first, size_t n,
                                              double *variances);
