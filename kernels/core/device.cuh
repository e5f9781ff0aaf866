/* What every .cu file starts with.
 *
 * The tests also compile these files for the host. So they use no inline PTX, textures, libraries
 * or branches on the architecture, and declare no shared memory inside a template. */
#pragma once

#define RETICLE_ON_GPU

#include "core/launch.h"

/* Asking for only two blocks at a time keeps ptxas from spilling to save a few registers. */
#ifndef GPU_KERNEL
#define GPU_KERNEL(name, Arguments)                              \
    extern "C" __global__ void __launch_bounds__(GPU_THREADS, 2) \
        name(const __grid_constant__ Arguments job)
#endif

#define GPU_ALL_LANES 0xffffffffU

/* Shares out items between all threads of a launch, neighbours to neighbours. */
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

/* The warp's number in the launch. */
RETICLE_INLINE size_t gpu_warp_index()
{
    return (size_t)blockIdx.x * GPU_WARPS + gpu_warp();
}

/* Gives every lane the warp's values, combined. */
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

/* Of an item among rows of `width`. Frames are small enough for 32-bit division. */
RETICLE_INLINE GpuPosition gpu_position(size_t item, int width)
{
    return {int(uint32_t(item) % uint32_t(width)), int(uint32_t(item) / uint32_t(width))};
}

/* Calls `body` with a zero of the format's type. */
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
