/* The CUDA side of core/thread_block.h, which documents these functions. */
#pragma once

#define THREAD_BLOCK_SIZE GPU_THREADS
#define THREAD_BLOCK_MAX_SUMS 16

RETICLE_INLINE int thread_block_rank()
{
    return (int)threadIdx.x;
}

/* Replaces each of `n` values, at most THREAD_BLOCK_MAX_SUMS, by its sum over the block. The order
 * of the additions is fixed, so the result is repeatable. */
static RETICLE_PORTABLE_CALL void thread_block_sums(float *values, int n)
{
    constexpr int n_parts = THREAD_BLOCK_SIZE / THREAD_BLOCK_MAX_SUMS;
    /* The padding puts the partial sums of different values in different memory banks. */
    __shared__ float own[THREAD_BLOCK_MAX_SUMS][THREAD_BLOCK_SIZE + n_parts],
        parts[THREAD_BLOCK_SIZE], totals[THREAD_BLOCK_MAX_SUMS];
    const int rank = thread_block_rank();
    for (int k = 0; k < n; k++)
        own[k][rank] = values[k];
    __syncthreads();
    if (rank < n * n_parts) {
        float part = 0;
        for (int i = rank % n_parts; i < THREAD_BLOCK_SIZE; i += n_parts)
            part += own[rank / n_parts][i];
        parts[rank] = part;
    }
    __syncthreads();
    if (rank < n) {
        float total = 0;
        for (int i = 0; i < n_parts; i++)
            total += parts[rank * n_parts + i];
        totals[rank] = total;
    }
    __syncthreads();
    for (int k = 0; k < n; k++)
        values[k] = totals[k];
}

RETICLE_INLINE float thread_block_sum(float own)
{
    thread_block_sums(&own, 1);
    return own;
}

/* The sum goes through a float, so it is exact up to 2^24. */
RETICLE_INLINE int thread_block_count(int own)
{
    return (int)thread_block_sum((float)own);
}

RETICLE_INLINE void thread_block_gather_bits(const bool *flags, int n_items, uint64_t *bits)
{
    __shared__ uint32_t votes[GPU_WARPS];
    for (int first = 0; first < n_items; first += THREAD_BLOCK_SIZE) {
        const uint32_t vote = __ballot_sync(GPU_ALL_LANES, first + thread_block_rank() < n_items &&
                                                               flags[first / THREAD_BLOCK_SIZE]);
        if (gpu_lane() == 0)
            votes[gpu_warp()] = vote;
        __syncthreads();
        for (int warp = 0; warp < GPU_WARPS; warp++)
            bits[first / 64 + warp / 2] |= uint64_t(votes[warp]) << warp % 2 * GPU_WARP;
        __syncthreads();
    }
}
