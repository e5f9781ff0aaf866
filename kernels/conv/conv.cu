/* The direct method, a thread for each pixel, and im2col with a tiled gemm. */
#include "core/cuda/device.cuh"

#include "conv/conv_cuda.h"

GPU_KERNEL(conv_directly, ConvJob)
{
    GPU_FOR (item, size_t(job.in.width) * job.in.height) {
        const GpuPosition at = gpu_position(item, job.in.width);
        if (job.wide)
            conv_pixel_wide(&job, at.x, at.y);
        else
            conv_pixel_narrow(&job, at.x, at.y);
    }
}

GPU_KERNEL(conv_patches, ConvStripJob)
{
    const ConvJob &conv = job.conv;
    GPU_FOR (item, size_t(job.n_patches)) {
        const GpuPosition at = gpu_position(item, conv.in.width);
        const size_t first = item * RETICLE_CONV_TAPS;
        if (conv.wide)
            conv_patch_wide(&conv.in, conv.in.format, conv.border, at.x, job.first_row + at.y,
                            false, static_cast<double *>(job.matrix) + first);
        else
            conv_patch_narrow(&conv.in, conv.in.format, conv.border, at.x, job.first_row + at.y,
                              false, static_cast<float *>(job.matrix) + first);
    }
}

constexpr int tile_numbers = GPU_THREADS * RETICLE_CONV_TAPS;

/* A thread block loads a tile of the matrix and all taps, with neighbouring threads on neighbouring
 * numbers. Each thread then multiplies one row of the tile. */
template <class Work, class Store>
RETICLE_INLINE void multiply(const ConvStripJob &job, Work *tile, Store store)
{
    const ConvJob &conv = job.conv;
    Work *taps = tile + tile_numbers;
    const size_t first = size_t(blockIdx.x) * GPU_THREADS;
    const size_t n = min_size(GPU_THREADS, job.n_patches - first);
    for (size_t i = threadIdx.x; i < n * RETICLE_CONV_TAPS; i += GPU_THREADS)
        tile[i] = static_cast<const Work *>(job.matrix)[first * RETICLE_CONV_TAPS + i];
    for (int i = threadIdx.x; i < conv.n_kernels * RETICLE_CONV_TAPS; i += GPU_THREADS)
        taps[i] = static_cast<const Work *>(conv.taps)[i];
    __syncthreads();
    if (threadIdx.x >= n)
        return;

    Work patch[RETICLE_CONV_TAPS];
    for (int i = 0; i < RETICLE_CONV_TAPS; i++)
        patch[i] = tile[threadIdx.x * RETICLE_CONV_TAPS + i];
    const GpuPosition at = gpu_position(first + threadIdx.x, conv.in.width);
    const bool is_sentinel =
        conv.border.sentinel.enabled && patch[4] == Work(conv.border.sentinel.value);
    for (int k = 0; k < conv.n_kernels; k++) {
        Work product = 0;
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            product += taps[k * RETICLE_CONV_TAPS + i] * patch[i];
        store(conv_out_row(&conv, k, job.first_row + at.y), at.x, product, patch, k, is_sentinel);
    }
}

GPU_KERNEL(conv_gemm, ConvStripJob)
{
    __shared__ double tile[tile_numbers + RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
    const ConvJob *conv = &job.conv;
    const bool minds = conv->border.sentinel.enabled;
    if (conv->wide)
        multiply(job, tile,
                 [&](void *row, int x, double product, const double *patch, int k, bool gap) {
                     conv_store_wide(conv_rounding_wide(conv, minds), conv->out.format, row, x,
                                     conv->offset + conv_mend_wide(conv, product, patch, k), gap);
                 });
    else
        multiply(job, reinterpret_cast<float *>(tile),
                 [&](void *row, int x, float product, const float *patch, int k, bool gap) {
                     conv_store_narrow(
                         conv_rounding_narrow(conv, minds), conv->out.format, row, x,
                         float(conv->offset) + conv_mend_narrow(conv, product, patch, k), gap);
                 });
}
