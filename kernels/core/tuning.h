/* Marks the constants that change results. Each family lists its own in a tuning.h:
 *
 *     #define ANGLE_RETRY_SCORE TUNED(ANGLE_RETRY_SCORE, 0.9F)
 *
 * In a normal build TUNED() is its value. `./run bench tuning` builds with -Dtuning=true, where it
 * can be overridden at run time. So a tuned constant cannot size an array, initialise a static or
 * label a case. CUDA kernels always get the written value. */
#pragma once

#if defined RETICLE_TUNING && !defined RETICLE_ON_GPU

/* The number in the environment variable `name`, or `value` if that is not set. */
double reticle_tuned_value(const char *name, double value);

/* Each use reads the environment once. Threads that race store the same value. */
#define TUNED(name, value)                                                                  \
    __extension__({                                                                         \
        static __typeof__((value) + 0) tuned_;                                              \
        static int is_read_;                                                                \
        if (!__atomic_load_n(&is_read_, __ATOMIC_ACQUIRE)) {                                \
            tuned_ = (__typeof__(tuned_))reticle_tuned_value("RETICLE_TUNE_" #name, value); \
            __atomic_store_n(&is_read_, 1, __ATOMIC_RELEASE);                               \
        }                                                                                   \
        tuned_;                                                                             \
    })

#else
#define TUNED(name, value) (value)
#endif
