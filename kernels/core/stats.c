/* Order statistics, by quickselect. */
#include "core/stats.h"

#include <assert.h>
#include <stdlib.h>

/* The partition is three-way, because photon counts have many ties. Its loops have no branch,
 * because the outcome of each comparison is unpredictable. */
float reticle_select(float *values, size_t n, size_t k)
{
    assert(k < n);
    while (n > 1) {
        const float pivot = values[n / 2];
        size_t n_below = 0;
        for (size_t i = 0; i < n; i++) {
            const float value = values[i];
            values[i] = values[n_below];
            values[n_below] = value;
            n_below += value < pivot;
        }
        if (k < n_below) {
            n = n_below;
            continue;
        }
        size_t n_above = 0;
        for (size_t i = n_below; i < n; i++) {
            const float value = values[i];
            values[i] = values[n_below + n_above];
            values[n_below + n_above] = value;
            n_above += value > pivot;
        }
        /* The order is: values below the pivot, values above it, values equal to it. */
        if (k < n - n_above)
            return pivot;
        k -= n - n_above;
        n = n_above;
        values += n_below;
    }
    return values[0];
}

float reticle_median(float *values, size_t n)
{
    return reticle_select(values, n, n / 2);
}

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

double reticle_median_double(double *values, size_t n)
{
    assert(n > 0);
    qsort(values, n, sizeof *values, compare_doubles);
    return values[n / 2];
}
