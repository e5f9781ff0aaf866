/* Macros and helpers for CUDA kernels. Every .cu file includes this header first.
 *
 * The tests also compile the .cu files for the host. For that reason they use no inline PTX,
 * textures, CUDA libraries or branches on the architecture, and declare no shared memory inside a
 * template. */
#pragma once

#define RETICLE_ON_GPU

#include "core/cuda/launch.h"

/* Declares a kernel that takes one struct, named `job`. The launch bound of two resident blocks
 * keeps ptxas from spilling in order to save a few registers. */
#ifndef GPU_KERNEL
#define GPU_KERNEL(name, Arguments)                              \
    extern "C" __global__ void __launch_bounds__(GPU_THREADS, 2) \
        name(const __grid_constant__ Arguments job)
#endif

#define GPU_ALL_LANES 0xffffffffU

/* A grid-stride loop over `n` items: adjacent threads take adjacent items. */
#define GPU_FOR(item, n)                                                           \
    for (size_t item = (size_t)blockIdx.x * GPU_THREADS + threadIdx.x; item < (n); \
         item += (size_t)gridDim.x * GPU_THREADS)

RETICLE_INLINE int gpu_lane()
{
    return (int)threadIdx.x % GPU_WARP;
}

RETICLE_INLINE int gpu_warp()
{
    return (int)threadIdx.x / GPU_WARP;
}

/* Returns the index of this warp within the whole grid. */
RETICLE_INLINE size_t gpu_warp_index()
{
    return (size_t)blockIdx.x * GPU_WARPS + gpu_warp();
}

/* The same kind of loop as GPU_FOR, in which a whole warp takes each item. */
#define GPU_FOR_WARPS(item, n) \
    for (uint32_t item = uint32_t(gpu_warp_index()); item < (n); item += gridDim.x * GPU_WARPS)

/* Combines the values of all lanes of the warp, and returns the result to every lane. */
template <class T, class Combine> RETICLE_INLINE T gpu_warp_reduce(T value, Combine combine)
{
    for (int distance = GPU_WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(GPU_ALL_LANES, value, distance));
    return value;
}

template <class T> RETICLE_INLINE T &gpu_pixel(const ReticleImage &image, int x, int y)
{
    return static_cast<T *>(reticle_image_row(&image, y))[x];
}

struct GpuPosition {
    int x, y;
};

/* Returns the position of pixel number `item` in rows of `width`. RETICLE_MAX_PIXELS fits 32 bits,
 * so the faster 32-bit division is enough. */
RETICLE_INLINE GpuPosition gpu_position(size_t item, int width)
{
    return {int(uint32_t(item) % uint32_t(width)), int(uint32_t(item) / uint32_t(width))};
}

/* Calls `body` with a zero of the integer format's C type, from which a generic lambda takes the
 * type. */
template <class Body> RETICLE_INLINE void gpu_with_integer(ReticleFormat format, Body body)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return body(uint8_t());
    case RETICLE_FORMAT_U16:
        return body(uint16_t());
    case RETICLE_FORMAT_U32:
        return body(uint32_t());
    case RETICLE_FORMAT_S8:
        return body(int8_t());
    case RETICLE_FORMAT_S16:
        return body(int16_t());
    default:
        return body(int32_t());
    }
}
