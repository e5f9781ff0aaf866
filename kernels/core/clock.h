/* A monotonic clock, and deadlines for work that may be cut short. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

/* Returns the monotonic time in nanoseconds. */
static inline uint64_t reticle_clock_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
}

/* Returns whether the clock has reached `deadline`. A deadline of 0 means no limit. */
static inline bool reticle_clock_passed(uint64_t deadline)
{
    return deadline != 0 && reticle_clock_now() >= deadline;
}
