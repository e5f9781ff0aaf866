/* The order statistics of core/stats.h. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/stats.h"

static int compare_floats(const void *first, const void *second)
{
    const float a = *(const float *)first, b = *(const float *)second;
    return (a > b) - (a < b);
}

static void selection_agrees_with_sorting(Check *check)
{
    for (size_t n = 1; n <= 70; n++) {
        /* A narrow range makes many ties. */
        const int range = n % 2 ? 2 : 1000;
        const size_t size = n * sizeof(float);
        float given[70], sorted[70], *values = check_alloc(check, size);
        for (size_t i = 0; i < n; i++)
            given[i] = (float)check_int(check, -range, range);
        qsort(memcpy(sorted, given, size), n, sizeof(float), compare_floats);
        for (size_t k = 0; k < n; k++) {
            CHECK(reticle_select(memcpy(values, given, size), n, k) == sorted[k]);
            /* The values are reordered, and none is lost. */
            qsort(values, n, sizeof(float), compare_floats);
            CHECK(memcmp(values, sorted, size) == 0);
        }
    }
}

static void the_median_of_an_even_count_is_the_upper_one(Check *check)
{
    CHECK(reticle_median((float[]){4, -INFINITY, 3, 2}, 4) == 3);
    CHECK(reticle_median((float[]){INFINITY, 1, 2}, 3) == 2);
    CHECK(reticle_median_double((double[]){4, 1, 2 + 1e-12, 2}, 4) == 2 + 1e-12);
    CHECK(reticle_median_double((double[]){-7}, 1) == -7);
}

static const CheckCase stats_cases[] = {
    {"stats: selection agrees with sorting", selection_agrees_with_sorting, 0},
    {"stats: the median of an even count is the upper one",
     the_median_of_an_even_count_is_the_upper_one, 0},
    {0},
};
CHECK_REGISTER(stats_cases)
