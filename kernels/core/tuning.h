/* Marks the constants that change results. Each family lists its own in a tuning.h:
 *
 *     #define ANGLE_RETRY_SCORE TUNED(ANGLE_RETRY_SCORE, 0.9F)
 *
 * In a normal build TUNED() is its value. `./run bench tuning` builds with -Dtuning=true, where the
 * environment variable RETICLE_TUNE_<NAME> overrides it. So a tuned constant cannot initialise a
 * static, label a case, or size any array but a local one with no initialiser. CUDA kernels always
 * get the written value. docs/tuning.md describes the benchmark. */
#pragma once

#if defined RETICLE_TUNING && !defined RETICLE_ON_GPU

/* In this build the compiler does not know a constant's value. So a local array that one sizes has
 * a variable length, and a comparison with a size_t cannot be seen to be safe. */
#pragma GCC diagnostic ignored "-Wvla"
#pragma GCC diagnostic ignored "-Wsign-compare"

/* Returns the number in the environment variable `variable`, or `value` if that is not set.
 * `*cache` starts as NaN and then keeps the answer. The answer never changes, so the function is
 * declared const, which lets the compiler move the call out of a pixel loop. */
__attribute__((const)) double reticle_tuned_value(_Atomic double *cache, const char *variable,
                                                  double value);

#define TUNED(name, value)                                                                         \
    __extension__({                                                                                \
        static _Atomic double cache_##name = __builtin_nan("");                                    \
        (__typeof__((value) + 0))reticle_tuned_value(&cache_##name, "RETICLE_TUNE_" #name, value); \
    })

#else
#define TUNED(name, value) (value)
#endif
