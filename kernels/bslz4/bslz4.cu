/* The CUDA kernel that decodes a chunk. Each warp decodes one bitshuffle block. */
#include "core/cuda/device.cuh"

#include "bslz4/blocks.cuh"

template <class T, bool spills>
RETICLE_INLINE void decode(const Bslz4DecodeJob &job, uint8_t *shared)
{
    const Bslz4CudaShape &shape = job.shape;
    T *elements = static_cast<T *>(job.elements);
    if (blockIdx.x == 0 && threadIdx.x < shape.n_elements % 8)
        elements[shape.n_elements / 8 * 8 + threadIdx.x] = leftover_of<T>(job.chunk, threadIdx.x);

    const uint32_t slot = gpu_warp(), block = blockIdx.x * shape.n_slots + slot;
    if (slot >= shape.n_slots || block >= shape.n_blocks)
        return;
    uint8_t *planes = planes_of<spills>(shape, shared, block, slot);
    if (!decompress_block(shape, job.chunk, 0, block, planes))
        return;
    __syncwarp();
    Eight<T> *out = reinterpret_cast<Eight<T> *>(elements + block * shape.block_elements);
    const uint32_t plane_size = elements_of(shape, block) / 8;
    for (uint32_t column = gpu_lane(); column < plane_size; column += GPU_WARP)
        out[column] = untranspose<T>(planes, plane_size, column);
}

template <bool spills> RETICLE_INLINE void decode_any(const Bslz4DecodeJob &job, uint8_t *shared)
{
    if (job.shape.element_size == 1)
        decode<uint8_t, spills>(job, shared);
    else if (job.shape.element_size == 2)
        decode<uint16_t, spills>(job, shared);
    else
        decode<uint32_t, spills>(job, shared);
}

GPU_KERNEL(bslz4_decode, Bslz4DecodeJob)
{
    __shared__ uint64_t words[BSLZ4_SHARED_SIZE / 8];
    if (job.shape.spill)
        decode_any<true>(job, nullptr);
    else
        decode_any<false>(job, reinterpret_cast<uint8_t *>(words));
}
