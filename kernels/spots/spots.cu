/* The CUDA kernels of the spot finder: the threshold, the ice votes, and a stream compaction that
 * lists the strong pixels row by row. */
#include "core/cuda/device.cuh"

#include <string.h>

#include "spots/spots_cuda.h"

RETICLE_INLINE void add_atomically(int64_t *total, int64_t value)
{
    value = gpu_warp_reduce((long long)value, [](long long a, long long b) { return a + b; });
    if (gpu_lane() == 0 && value != 0)
        atomicAdd(reinterpret_cast<unsigned long long *>(total), (unsigned long long)value);
}

/* The number and the sum of the valid pixels in one column of the window, as sum * COUNT_RANGE +
 * number. A window has fewer than COUNT_RANGE pixels, so adding columns adds both. */
constexpr int64_t COUNT_RANGE = 1 << 12;

RETICLE_INLINE int64_t column_term(const SpotFrame &frame, int x, int y)
{
    const SpotWindow pixel = spot_pixel(&frame, frame.image.format, x, y);
    return int64_t(pixel.sum) * COUNT_RANGE + int64_t(pixel.n);
}

/* The sum of a window of integers is exact in any order, so this test is that of the definition. */
RETICLE_INLINE bool stands_out(const SpotFrame &frame, const int64_t *columns, double value)
{
    int64_t window = 0;
    for (int dx = -frame.radius; dx <= frame.radius; dx++)
        window += columns[int(threadIdx.x) + dx];
    const int64_t n = window & (COUNT_RANGE - 1), sum = (window - n) / COUNT_RANGE;
    return spot_stands_out(&frame, double(n), double(sum), value);
}

/* Each thread moves down one column with a running sum, and takes its neighbours' from shared
 * memory. Only a pixel that stands out from its window then needs the window's squares. Running
 * sums of floating-point pixels would be rounded, so such frames skip that step. */
GPU_KERNEL(spots_threshold_bands, SpotGpuJob)
{
    /* Even and odd rows take turns, so that one barrier per row is enough. */
    __shared__ int64_t columns[2][GPU_THREADS];
    const SpotFrame &frame = job.frame;
    const ReticleFormat format = frame.image.format;
    const int radius = frame.radius, strip_width = spot_gpu_strip_width(radius);
    const GpuPosition block =
        gpu_position(blockIdx.x, int(divide_up(frame.image.width, strip_width)));
    const int column = int(threadIdx.x) - radius, x = block.x * strip_width + column,
              top = block.y * SPOT_GPU_BAND_HEIGHT,
              bottom = min_int(top + SPOT_GPU_BAND_HEIGHT, frame.image.height);
    const bool is_integer = format < RETICLE_N_INTEGER_FORMATS,
               is_own = column >= 0 && column < strip_width && x < frame.image.width;

    int64_t running = 0;
    for (int y = top - radius; is_integer && y < top + radius; y++)
        running += column_term(frame, x, y);
    SpotTotals totals = {};
    for (int y = top; y < bottom; y++) {
        if (is_integer) {
            running += column_term(frame, x, y + radius);
            columns[y % 2][threadIdx.x] = running;
            running -= column_term(frame, x, y - radius);
            __syncthreads();
        }
        if (!is_own)
            continue;
        spot_add_to_totals(&frame, format, x, y, &totals);
        const double value = spot_pixel(&frame, format, x, y).sum;
        if (value > 0 && (!is_integer || stands_out(frame, columns[y % 2], value)) &&
            spot_is_strong(&frame, format, x, y)) {
            atomicOr(&job.bitmap[size_t(y) * job.stride + x / 32], 1U << x % 32);
            atomicAdd(&job.row_starts[y], 1U);
        }
    }
    add_atomically(&job.counts->totals.whole, totals.whole);
    add_atomically(&job.counts->totals.fraction, totals.fraction);
    add_atomically(&job.counts->totals.n_overloads, totals.n_overloads);
}

GPU_KERNEL(spots_ice_votes, SpotGpuJob)
{
    GPU_FOR (item, size_t(job.n_probes) * ICE_CIRCLES * ICE_SIDES) {
        uint32_t *count = ice_vote(
            &job.frame, job.frame.image.format, &job.probes[item / ICE_SIDES / ICE_CIRCLES],
            int(item / ICE_SIDES % ICE_CIRCLES), int(item % ICE_SIDES), &job.counts->votes);
        if (count)
            atomicAdd(count, 1U);
    }
}

/* One thread block turns the rows' counts into their exclusive prefix sum. */
GPU_KERNEL(spots_scan_rows, SpotGpuJob)
{
    __shared__ uint32_t shares[GPU_THREADS];
    const int height = job.frame.image.height, n_rows = int(divide_up(height, GPU_THREADS)),
              first = int(threadIdx.x) * n_rows, end = min_int(first + n_rows, height);
    uint32_t share = 0;
    for (int y = first; y < end; y++)
        share += job.row_starts[y];
    shares[threadIdx.x] = share;
    __syncthreads();

    uint32_t start = 0;
    for (unsigned thread = 0; thread < threadIdx.x; thread++)
        start += shares[thread];
    for (int y = first; y < end; y++) {
        const uint32_t count = job.row_starts[y];
        job.row_starts[y] = start;
        start += count;
    }
    if (threadIdx.x == GPU_THREADS - 1)
        job.counts->n_strong = start;
}

/* A thread lists the strong pixels of one row. */
GPU_KERNEL(spots_list_pixels, SpotGpuJob)
{
    const ReticleImage &image = job.frame.image;
    GPU_FOR (y, size_t(image.height)) {
        SpotGpuPixel *out = job.strong + job.row_starts[y];
        for (uint32_t word = 0; word < job.stride; word++)
            for (uint32_t bits = job.bitmap[y * job.stride + word]; bits; bits &= bits - 1) {
                const int x = int(word) * 32 + lowest_bit(bits);
                const double value = spot_raw_value(&job.frame, image.format, x, int(y));
                SpotGpuPixel strong = {uint32_t(y) * image.width + x, {}};
                memcpy(strong.value_bits, &value, sizeof value);
                *out++ = strong;
            }
    }
}
