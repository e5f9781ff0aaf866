/* Lets one C source run on a single CPU thread, or on all the threads of a CUDA thread block.
 *
 * All threads of a block take the same branches and hold the same scalar variables. The items of a
 * list are dealt to the threads in turn, and each thread's arrays hold only its own items. The sums
 * below combine the threads' values, so every thread must call them. On the CPU a block has one
 * thread, and these functions compile to nothing. */
#pragma once

#include <stdbool.h>

#include "core/util.h"

#ifdef RETICLE_ON_GPU
#include "core/thread_block.cuh"
#define OWN_ITEMS_ALIGNED
#else
#define THREAD_BLOCK_SIZE 1

/* Marks an array of a thread's own items, so that no vector of them crosses a cache line. */
#define OWN_ITEMS_ALIGNED __attribute__((aligned(64)))

/* Returns the calling thread's index in its block. */
static inline int thread_block_rank(void)
{
    return 0;
}

/* Returns the sum of all threads' values. */
static inline float thread_block_sum(float own)
{
    return own;
}

/* Replaces each of `n` values, at most 16, by its sum over all threads. */
static inline void thread_block_sums(float *values, int n)
{
}

/* Returns the sum of all threads' counts. */
static inline int thread_block_count(int own)
{
    return own;
}

/* Sets bit k of `bits` to the flag of item k, in every thread. `flags` holds the thread's own
 * items, and `bits` must start as zeros. */
static inline void thread_block_gather_bits(const bool *flags, int n_items, uint64_t *bits)
{
    int i = 0;
    /* The product moves the lowest bit of each of eight bytes to the top byte. */
    for (; i + 8 <= n_items; i += 8) {
        uint64_t bytes;
        __builtin_memcpy(&bytes, flags + i, sizeof bytes);
        bits[i / 64] |= bytes * 0x0102040810204080 >> 56 << i % 64;
    }
    for (; i < n_items; i++)
        bits[i / 64] |= (uint64_t)flags[i] << i % 64;
}
#endif

/* Returns how many of `n_items` belong to the calling thread. */
RETICLE_INLINE int thread_block_n_own(int n_items)
{
    return (n_items - thread_block_rank() + THREAD_BLOCK_SIZE - 1) / THREAD_BLOCK_SIZE;
}

/* Returns the index in the whole list of the item at `own_index` in the calling thread's arrays. */
RETICLE_INLINE int thread_block_item(int own_index)
{
    return own_index * THREAD_BLOCK_SIZE + thread_block_rank();
}
