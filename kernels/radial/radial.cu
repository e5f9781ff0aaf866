/* The CUDA kernel of the radial profile.
 *
 * Each thread walks down one column of its block's tile, so that a warp reads adjacent pixels. It
 * sums in registers until the bin changes. A tile spans few bins, so the block then gathers those
 * sums in a window of bins in shared memory, and adds each to the frame's totals once. */
#include "core/cuda/device.cuh"

#include "radial/radial_cuda.h"

/* The bins in the window, which is centred on that of the tile's middle pixel. A bin outside it is
 * added straight to the totals. */
#define WINDOW 512

RETICLE_INLINE void add(RadialTotal *to, RadialTotal total)
{
    if (total.weight == 0)
        return;
    atomicAdd(&to->sum, total.sum);
    atomicAdd(&to->weight, total.weight);
}

template <class T>
RETICLE_INLINE void add_column(const RadialTileJob &job, int x, int top, int bottom,
                               RadialTotal *window, int first_bin)
{
    RadialTotal run = {0, 0};
    int run_bin = 0;
    const auto flush = [&] {
        if (unsigned(run_bin - first_bin) < WINDOW)
            add(&window[run_bin - first_bin], run);
        else
            add(&job.totals[run_bin], run);
        run = {0, 0};
    };
    for (int y = top; y < bottom; y++) {
        const size_t pixel = size_t(y) * job.frame.width + x;
        const int64_t value = gpu_pixel<T>(job.frame, x, y);
        const uint32_t weight = job.weights[pixel];
        const int bin = job.bins[pixel];
        if (weight == 0 || value < job.lowest || value > job.highest ||
            (job.sentinel.enabled && value == job.sentinel.value))
            continue;
        if (bin != run_bin)
            flush();
        run_bin = bin;
        run.sum += (unsigned long long)value;
        run.weight += weight;
    }
    flush();
}

GPU_KERNEL(radial_tiles, RadialTileJob)
{
    __shared__ RadialTotal window[WINDOW];
    const GpuPosition tile = gpu_position(blockIdx.x, job.tiles_across);
    const int left = tile.x * GPU_THREADS, right = min_int(left + GPU_THREADS, job.frame.width);
    const int top = tile.y * RADIAL_TILE_ROWS;
    const int bottom = min_int(top + RADIAL_TILE_ROWS, job.frame.height);
    const size_t middle =
        size_t(top + (bottom - top) / 2) * job.frame.width + left + (right - left) / 2;
    const int first_bin = max_int(job.bins[middle] - WINDOW / 2, 0);

    for (int i = int(threadIdx.x); i < WINDOW; i += GPU_THREADS)
        window[i] = {0, 0};
    __syncthreads();
    const int x = left + int(threadIdx.x);
    if (x < right)
        gpu_with_integer(job.frame.format, [&](auto zero) {
            add_column<decltype(zero)>(job, x, top, bottom, window, first_bin);
        });
    __syncthreads();
    for (int i = int(threadIdx.x); i < WINDOW; i += GPU_THREADS)
        add(&job.totals[first_bin + i], window[i]);
}
