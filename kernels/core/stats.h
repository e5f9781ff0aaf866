/* Order statistics: the k-th smallest value and the median of an array. */
#pragma once

#include <stddef.h>

/* Returns the value that would be at index `k` if the `n` values were sorted in rising order.
 * Requires k < n. The values are reordered. */
float reticle_select(float *values, size_t n, size_t k);

/* These return the median of `n` values, or the upper of the two middle values if `n` is even.
 * They require n > 0. The values are reordered. */
float reticle_median(float *values, size_t n);
double reticle_median_double(double *values, size_t n);
