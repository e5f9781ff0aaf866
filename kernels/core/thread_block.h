/* For C that one CPU thread runs, or a CUDA thread block together.
 *
 * All of a team take the same branches and keep the same scalars. Items are dealt out in turn, each
 * member's arrays hold its own share, and the totals below bring the members together. On the CPU
 * the team is one, and all this vanishes. */
#pragma once

#include <stdbool.h>

#include "core/util.h"

#ifdef RETICLE_ON_GPU
#include "core/thread_block.cuh"
#else
#define THREAD_BLOCK_SIZE 1

static inline int thread_block_rank(void)
{
    return 0;
}

static inline float thread_block_sum(float own)
{
    return own;
}

static inline int thread_block_count(int own)
{
    return own;
}

/* Sets bit k of `bits`, which start as zeros, to the flag of item k. */
static inline void thread_block_gather_bits(const bool *flags, int n_items, uint64_t *bits)
{
    for (int i = 0; i < n_items; i++)
        bits[i / 64] |= (uint64_t)flags[i] << i % 64;
}
#endif

/* How many of so many items are this member's. */
RETICLE_INLINE int thread_block_n_own(int n_items)
{
    return (n_items - thread_block_rank() + THREAD_BLOCK_SIZE - 1) / THREAD_BLOCK_SIZE;
}

/* The item at that place in a member's arrays. */
RETICLE_INLINE int thread_block_item(int place)
{
    return place * THREAD_BLOCK_SIZE + thread_block_rank();
}
