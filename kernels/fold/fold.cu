/* The CUDA kernels of the fold. Decoded frames get one thread per pixel, and chunks one thread
 * block per bitshuffle block. */
#include "core/cuda/device.cuh"

#include "bslz4/blocks.cuh"
#include "fold/fold_cuda.h"

RETICLE_INLINE size_t n_pixels(const ReticleProjection &projection)
{
    return size_t(projection.width) * projection.height;
}

/* Overloads are rare, so each is counted in device memory at once. */
template <class T>
RETICLE_INLINE void add(int64_t &sum, uint32_t &count, T &max, T value,
                        const FoldCudaLimits &limits)
{
    const ReticleSentinel &sentinel = limits.values.range.sentinel;
    const bool is_value = !sentinel.enabled || value != T(sentinel.value),
               is_above = value > T(limits.values.highest),
               valid = is_value && !is_above && value >= T(limits.values.lowest);
    if (is_value && is_above)
        atomicAdd(reinterpret_cast<unsigned long long *>(limits.n_overloads), 1ULL);
    sum += valid ? value : 0;
    count += valid;
    max = valid && value > max ? value : max;
}

/* Adds `read(0)` to `read(n - 1)` to one pixel. */
template <class T, class Read>
RETICLE_INLINE void add_to_pixel(const ReticleProjection &projection, size_t pixel,
                                 const FoldCudaLimits &limits, int n, Read read)
{
    int64_t sum = projection.sum[pixel];
    uint32_t count = projection.count[pixel];
    T max = static_cast<T *>(projection.max)[pixel];
    for (int i = 0; i < n; i++)
        add<T>(sum, count, max, read(i), limits);
    projection.sum[pixel] = sum;
    projection.count[pixel] = count;
    static_cast<T *>(projection.max)[pixel] = max;
}

/* Sets the maximum plane of a signed format to the format's smallest value, which a memset cannot
 * write. */
GPU_KERNEL(fold_reset_max, ReticleProjection)
{
    gpu_with_integer(job.format, [&](auto zero) {
        using T = decltype(zero);
        GPU_FOR (pixel, n_pixels(job))
            static_cast<T *>(job.max)[pixel] = T(1U << (8 * sizeof(T) - 1));
    });
}

GPU_KERNEL(fold_frames, FoldFramesJob)
{
    gpu_with_integer(job.projection.format, [&](auto zero) {
        using T = decltype(zero);
        GPU_FOR (pixel, n_pixels(job.projection)) {
            const GpuPosition at = gpu_position(pixel, job.projection.width);
            add_to_pixel<T>(job.projection, pixel, job.limits, job.n_frames,
                            [&](int i) { return gpu_pixel<T>(job.frames[i], at.x, at.y); });
        }
    });
}

GPU_KERNEL(fold_merge, FoldMergeJob)
{
    gpu_with_integer(job.projection.format, [&](auto zero) {
        using T = decltype(zero);
        GPU_FOR (pixel, n_pixels(job.projection)) {
            T &max = static_cast<T *>(job.projection.max)[pixel];
            const T other = static_cast<T *>(job.other.max)[pixel];
            max = other > max ? other : max;
            job.projection.sum[pixel] =
                int64_t(uint64_t(job.projection.sum[pixel]) + uint64_t(job.other.sum[pixel]));
            job.projection.count[pixel] += job.other.count[pixel];
        }
    });
}

template <class T> RETICLE_INLINE Eight<T> &eight_at(void *plane, size_t pixel)
{
    return *reinterpret_cast<Eight<T> *>(static_cast<T *>(plane) + pixel);
}

/* Adds the decompressed block of `n_slots` frames. The block's part of the projection stays in the
 * L2 cache from one call to the next. */
template <class T, bool spills>
RETICLE_INLINE void add_slots(const FoldChunksJob &job, uint8_t *shared, uint32_t n_slots)
{
    const ReticleProjection &projection = job.projection;
    const uint32_t block = blockIdx.x, plane_size = elements_of(job.shape, block) / 8;
    for (uint32_t column = threadIdx.x; column < plane_size; column += GPU_THREADS) {
        const size_t pixel = size_t(block) * job.shape.block_elements + 8 * column;
        Eight<int64_t> sums = eight_at<int64_t>(projection.sum, pixel);
        Eight<uint32_t> counts = eight_at<uint32_t>(projection.count, pixel);
        Eight<T> maxima = eight_at<T>(projection.max, pixel);
        for (uint32_t slot = 0; slot < n_slots; slot++) {
            const Eight<T> values = untranspose<T>(
                planes_of<spills>(job.shape, shared, block, slot), plane_size, column);
#pragma unroll
            for (int i = 0; i < 8; i++)
                add<T>(sums.at[i], counts.at[i], maxima.at[i], values.at[i], job.limits);
        }
        eight_at<int64_t>(projection.sum, pixel) = sums;
        eight_at<uint32_t>(projection.count, pixel) = counts;
        eight_at<T>(projection.max, pixel) = maxima;
    }
}

template <class T> RETICLE_INLINE void add_leftovers(const FoldChunksJob &job)
{
    if (threadIdx.x < job.shape.n_elements % 8)
        add_to_pixel<T>(job.projection, job.shape.n_elements / 8 * 8 + threadIdx.x, job.limits,
                        int(job.n_chunks),
                        [&](int i) { return leftover_of<T>(job.chunks[i], threadIdx.x); });
}

/* Each warp decompresses the same block of a different frame. One extra thread block folds the
 * leftover elements. */
template <bool spills> RETICLE_INLINE void add_block(const FoldChunksJob &job, uint8_t *shared)
{
    const ReticleFormat format = job.projection.format;
    if (blockIdx.x == job.shape.n_blocks)
        return gpu_with_integer(format, [&](auto zero) { add_leftovers<decltype(zero)>(job); });

    for (uint32_t first = 0; first < job.n_chunks; first += job.shape.n_slots) {
        const uint32_t n_slots = min_int(int(job.shape.n_slots), int(job.n_chunks - first)),
                       slot = gpu_warp();
        const bool is_valid =
            slot >= n_slots ||
            decompress_block(job.shape, job.chunks[first + slot], first + slot, blockIdx.x,
                             planes_of<spills>(job.shape, shared, blockIdx.x, slot));
        if (!__syncthreads_and(is_valid))
            return;
        gpu_with_integer(
            format, [&](auto zero) { add_slots<decltype(zero), spills>(job, shared, n_slots); });
        __syncthreads();
    }
}

GPU_KERNEL(fold_chunks, FoldChunksJob)
{
    __shared__ uint64_t words[BSLZ4_SHARED_SIZE / 8];
    add_block<false>(job, reinterpret_cast<uint8_t *>(words));
}

/* Blocks that exceed shared memory have a kernel of their own, because one kernel for both kinds
 * would need more registers than either. */
GPU_KERNEL(fold_spilled_chunks, FoldChunksJob)
{
    add_block<true>(job, nullptr);
}
