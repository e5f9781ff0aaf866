/* Reads the overrides of tuned constants. Only a build with -Dtuning=true compiles this file. */
#include "core/tuning.h"

#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

double reticle_tuned_value(_Atomic double *cache, const char *variable, double value)
{
    const double cached = atomic_load_explicit(cache, memory_order_relaxed);
    if (!isnan(cached))
        return cached;
    const char *text = getenv(variable);
    if (text)
        value = strtod(text, NULL);
    /* The benchmark learns from these lines which constants an input exercises. */
    if (getenv("RETICLE_TRACE_TUNING"))
        (void)fprintf(stderr, "%s=%.17g\n", variable, value);
    /* Threads that get here together store the same value. */
    atomic_store_explicit(cache, value, memory_order_relaxed);
    return value;
}
