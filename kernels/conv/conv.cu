/* The CUDA kernels of the convolution: the direct method with one thread per pixel, and im2col with
 * a tiled matrix multiplication. */
#include "core/cuda/device.cuh"

#include "conv/conv_cuda.h"

GPU_KERNEL(conv_direct_pixels, ConvJob)
{
    GPU_FOR (item, size_t(job.in.width) * job.in.height) {
        const GpuPosition at = gpu_position(item, job.in.width);
        if (job.is_double)
            conv_pixel_f64(&job, at.x, at.y);
        else
            conv_pixel_f32(&job, at.x, at.y);
    }
}

GPU_KERNEL(conv_patches, ConvStripJob)
{
    const ConvJob &conv = job.conv;
    GPU_FOR (item, size_t(job.n_patches)) {
        const GpuPosition at = gpu_position(item, conv.in.width);
        const size_t first = item * RETICLE_CONV_TAPS;
        if (conv.is_double)
            conv_patch_f64(&conv.in, conv.in.format, conv.border, at.x, job.first_row + at.y, false,
                           static_cast<double *>(job.matrix) + first);
        else
            conv_patch_f32(&conv.in, conv.in.format, conv.border, at.x, job.first_row + at.y, false,
                           static_cast<float *>(job.matrix) + first);
    }
}

constexpr int tile_numbers = GPU_THREADS * RETICLE_CONV_TAPS;

/* A thread block loads a tile of the patch matrix and all the taps into shared memory, with
 * coalesced reads. Each thread then multiplies one row of the tile. */
template <class Real, class Store>
RETICLE_INLINE void multiply(const ConvStripJob &job, Real *tile, Store store)
{
    const ConvJob &conv = job.conv;
    Real *taps = tile + tile_numbers;
    const size_t first = size_t(blockIdx.x) * GPU_THREADS;
    const size_t n = min_size(GPU_THREADS, job.n_patches - first);
    for (size_t i = threadIdx.x; i < n * RETICLE_CONV_TAPS; i += GPU_THREADS)
        tile[i] = static_cast<const Real *>(job.matrix)[first * RETICLE_CONV_TAPS + i];
    for (int i = threadIdx.x; i < conv.n_kernels * RETICLE_CONV_TAPS; i += GPU_THREADS)
        taps[i] = static_cast<const Real *>(conv.taps)[i];
    __syncthreads();
    if (threadIdx.x >= n)
        return;

    Real patch[RETICLE_CONV_TAPS];
    for (int i = 0; i < RETICLE_CONV_TAPS; i++)
        patch[i] = tile[threadIdx.x * RETICLE_CONV_TAPS + i];
    const GpuPosition at = gpu_position(first + threadIdx.x, conv.in.width);
    const bool is_sentinel =
        conv.border.sentinel.enabled && patch[4] == Real(conv.border.sentinel.value);
    for (int k = 0; k < conv.n_kernels; k++) {
        Real product = 0;
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            product += taps[k * RETICLE_CONV_TAPS + i] * patch[i];
        store(conv_out_row(&conv, k, job.first_row + at.y), at.x, product, patch, k, is_sentinel);
    }
}

GPU_KERNEL(conv_gemm, ConvStripJob)
{
    __shared__ double tile[tile_numbers + RETICLE_CONV_MAX_KERNELS * RETICLE_CONV_TAPS];
    const ConvJob *conv = &job.conv;
    const bool has_sentinel = conv->border.sentinel.enabled;
    if (conv->is_double)
        multiply(
            job, tile,
            [&](void *row, int x, double product, const double *patch, int k, bool is_sentinel) {
                conv_store_f64(conv_rounding_f64(conv, has_sentinel), conv->out.format, row, x,
                               conv->offset + conv_repair_nan_f64(conv, product, patch, k),
                               is_sentinel);
            });
    else
        multiply(job, reinterpret_cast<float *>(tile),
                 [&](void *row, int x, float product, const float *patch, int k, bool is_sentinel) {
                     conv_store_f32(conv_rounding_f32(conv, has_sentinel), conv->out.format, row, x,
                                    float(conv->offset) +
                                        conv_repair_nan_f32(conv, product, patch, k),
                                    is_sentinel);
                 });
}
