/* The CUDA kernels that build a pyramid's planes. Each thread computes a few pixels. */
#include "core/cuda/device.cuh"

#include "core/convert/narrow_range.h"
#include "pm2d/cuda/maps_cuda.h"
#include "pm2d/dsp/pixels.h"

/* Sets each pixel of `out` to `value(x, y)`. */
template <class T, class Value> RETICLE_INLINE void for_pixels(const ReticleImage &out, Value value)
{
    GPU_FOR (item, size_t(out.width) * out.height) {
        const GpuPosition at = gpu_position(item, out.width);
        gpu_pixel<T>(out, at.x, at.y) = T(value(at.x, at.y));
    }
}

RETICLE_INLINE int clamped(const ReticleImage &image, int x, int y)
{
    return gpu_pixel<uint8_t>(image, clamp_int(x, 0, image.width - 1),
                              clamp_int(y, 0, image.height - 1));
}

/* Copies a struct. The whole thread block calls it. */
template <class T> RETICLE_INLINE void copy_together(T *to, const T *from)
{
    static_assert(sizeof(T) % sizeof(uint32_t) == 0 && alignof(T) >= alignof(uint32_t));
    for (size_t i = threadIdx.x; i < sizeof(T) / sizeof(uint32_t); i += GPU_THREADS)
        reinterpret_cast<uint32_t *>(to)[i] = reinterpret_cast<const uint32_t *>(from)[i];
}

RETICLE_INLINE void start_measuring(const Pm2dCudaPyramid &pyramid)
{
    copy_together(pyramid.measured, pyramid.earlier ? pyramid.earlier : &pyramid.given);
}

/* Starts on a view that is in device memory already. Launch it with one thread block. */
GPU_KERNEL(pm2d_start, Pm2dMapJob)
{
    start_measuring(*job.pyramid);
}

/* Puts a view in device memory, and starts on it. Launch it with one thread block. */
GPU_KERNEL(pm2d_place, Pm2dPlaceJob)
{
    copy_together(job.to, &job.pyramid);
    start_measuring(job.pyramid);
}

/* Measures the range of each tile of a U16 frame. A warp takes a tile, and each of its lanes every
 * 32nd column. */
GPU_KERNEL(pm2d_tiles, Pm2dMapJob)
{
    const ReticleImage in = *job.in;
    const int index = int(blockIdx.x) * GPU_WARPS + gpu_warp();
    if (index >= job.n_tiles)
        return;
    const int across = narrow_count_tiles(in.width);
    const ReticleRect tile = narrow_tile(&in, index % across, index / across);
    NarrowRange own = {UINT16_MAX, 0};
    for (int x = gpu_lane(); x < tile.width; x += GPU_WARP)
        own = narrow_union(
            own, narrow_tile_range(&in, {tile.x + x, tile.y, 1, tile.height}, in.width > 1));
    const int lowest = gpu_warp_reduce(int(own.min), min_int),
              highest = gpu_warp_reduce(int(own.max), max_int);
    if (gpu_lane() == 0)
        job.tiles[index] = {uint16_t(lowest), uint16_t(highest)};
}

/* Chooses the map to 8 bits from the tiles. Launch it with one thread block. */
GPU_KERNEL(pm2d_curve, Pm2dMapJob)
{
    Pm2dCudaMeasured *measured = job.pyramid->measured;
    __shared__ NarrowRange tiles[NARROW_MAX_TILES];
    for (int i = threadIdx.x; i < job.n_tiles; i += GPU_THREADS)
        tiles[i] = job.tiles[i];
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    measured->curve = narrow_curve_for(tiles, job.n_tiles);
    measured->gain = narrowing_gain(measured->curve.pieces[0]);
}

/* Copies a U8 frame to level 0, or narrows a U16 frame to 8 bits. */
GPU_KERNEL(pm2d_level_zero, Pm2dMapJob)
{
    const ReticleImage in = *job.in, out = *job.out;
    Pm2dCudaMeasured *measured = job.pyramid->measured;
    if (in.format == RETICLE_FORMAT_U8)
        return for_pixels<uint8_t>(out, [&](int x, int y) { return clamped(in, x, y); });
    for_pixels<uint8_t>(out, [&](int x, int y) {
        return narrow_pixel(gpu_pixel<uint16_t>(in, x, y), &measured->curve);
    });
}

/* Measures the noise, and sets every level's min_contrast. Launch it with one thread block. */
GPU_KERNEL(pm2d_contrasts, Pm2dMapJob)
{
    const ReticleImage in = *job.in;
    Pm2dCudaMeasured *measured = job.pyramid->measured;
    __shared__ int histogram[PM2D_NOISE_BINS];
    for (int bin = threadIdx.x; bin < PM2D_NOISE_BINS; bin += GPU_THREADS)
        histogram[bin] = 0;
    __syncthreads();
    const int step_x = pm2d_noise_step(in.width), step_y = pm2d_noise_step(in.height);
    const int n_x = (in.width - 2 + step_x) / step_x, n = n_x * ((in.height - 2 + step_y) / step_y);
    for (int i = threadIdx.x; i < n; i += GPU_THREADS)
        atomicAdd(&histogram[pm2d_noise_bin(&in, i % n_x * step_x, i / n_x * step_y)], 1);
    __syncthreads();
    if (threadIdx.x > 0)
        return;
    const float given = measured->min_contrast[0] * measured->gain,
                noise = pm2d_noise_of(histogram, n);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        measured->min_contrast[level] = pm2d_min_contrast(given, noise, level);
}

GPU_KERNEL(pm2d_halve, Pm2dMapJob)
{
    const ReticleImage in = *job.in, out = *job.out;
    for_pixels<uint8_t>(out, [&](int x, int y) {
        return (clamped(in, 2 * x, 2 * y) + clamped(in, 2 * x + 1, 2 * y) +
                clamped(in, 2 * x, 2 * y + 1) + clamped(in, 2 * x + 1, 2 * y + 1) + 2) >>
               2;
    });
}

GPU_KERNEL(pm2d_directions, Pm2dMapJob)
{
    const ReticleImage in = *job.in, out = *job.out;
    const int threshold = pm2d_orient_threshold(job.pyramid->measured->min_contrast[job.level]);
    for_pixels<uint8_t>(out, [&](int x, int y) {
        uint8_t patch[3][3], direction;
#pragma unroll
        for (int i = 0; i < 9; i++)
            patch[i / 3][i % 3] = uint8_t(clamped(in, x + i % 3 - 1, y + i / 3 - 1));
        pm2d_orient(patch[0] + 1, patch[1] + 1, patch[2] + 1, &direction, 1, threshold);
        return direction;
    });
}

template <class T> RETICLE_INLINE void spread(const Pm2dMapJob &job)
{
    const ReticleImage in = *job.in, out = *job.out;
    constexpr bool is_signed = sizeof(T) == 2;
    uint32_t active = 0;
    for_pixels<T>(out, [&](int x, int y) {
        uint32_t bits = 0;
        for (int dy = -job.radius; dy <= job.radius; dy++)
            for (int dx = -job.radius; dx <= job.radius; dx++)
                bits |= pm2d_bits_of(clamped(in, x + dx, y + dy), 8 * sizeof(T), is_signed);
        active |= bits;
        return bits;
    });
    active = gpu_warp_reduce(active, [](uint32_t a, uint32_t b) { return a | b; });
    if (gpu_lane() == 0)
        atomicOr(&job.pyramid->measured->bit_active[is_signed][job.level], active);
}

GPU_KERNEL(pm2d_spread, Pm2dMapJob)
{
    if (job.out->format == RETICLE_FORMAT_U16)
        spread<uint16_t>(job);
    else
        spread<uint8_t>(job);
}
