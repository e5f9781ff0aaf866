/* The convolution on a GPU, and its self-test. */
#include "conv/gpu.h"

#include <string.h>

#include "conv/conv_cuda.h"
#include "core/cuda/launch.h"
#include "core/memory.h"

bool reticle_gpu_conv_apply(ReticleGpu *gpu, const ReticleConv *conv, const ReticleImage *in,
                            const ReticleImage *out, ReticleError *error)
{
    ConvStripJob job = {0};
    ConvTaps taps;
    if (!reticle_gpu_is_sound(gpu, error) ||
        !conv_job_init(&job.conv, &taps, conv, in, out, true, error))
        return false;
    const bool direct = job.conv.method == RETICLE_CONV_DIRECT;
    const size_t patch_size =
                     RETICLE_CONV_TAPS * (job.conv.is_double ? sizeof(double) : sizeof(float)),
                 width = (size_t)in->width;
    ConvTaps *scratch = gpu_scratch(
        gpu, sizeof taps + (direct ? 0 : (size_t)job.conv.budget_rows * width * patch_size));
    if (!scratch)
        return reticle_gpu_is_sound(gpu, error);
    reticle_gpu_upload(gpu, scratch, &taps, (size_t)conv->n_kernels * patch_size);
    job.conv.taps = scratch;
    job.matrix = scratch + 1;
    if (direct)
        GPU_LAUNCH(gpu, conv, conv_direct_pixels, gpu_blocks_for(width * (size_t)in->height),
                   &job.conv);
    for (; !direct && job.first_row < in->height; job.first_row += job.conv.budget_rows) {
        job.n_patches =
            (uint32_t)(width * (size_t)min_int(job.conv.budget_rows, in->height - job.first_row));
        GPU_LAUNCH(gpu, conv, conv_patches, gpu_blocks_for(job.n_patches), &job);
        GPU_LAUNCH(gpu, conv, conv_gemm, divide_up(job.n_patches, GPU_THREADS), &job);
    }
    return reticle_gpu_is_sound(gpu, error);
}

#define SIDE 13

/* The pixels and the taps are small integers, so both methods are exact. */
bool reticle_gpu_conv_check(ReticleGpu *gpu, ReticleError *error)
{
    int16_t pixels[SIDE * SIDE], on_cpu[SIDE * SIDE], on_gpu[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        pixels[i] = (int16_t)(i * i % 23);
    ReticleConv conv = RETICLE_CONV_DEFAULTS;
    conv.kernels = (const double[]){1, 2, 3, -4, 5, 6, 7, -8, 9};
    ReticleImage in = reticle_image_packed(pixels, SIDE, SIDE, RETICLE_FORMAT_S16), out = in;
    out.data = on_cpu;
    bool same = reticle_conv_apply(&conv, &in, &out, 1, error);

    ReticleGpuBlock blocks[2] = {0};
    in.data = reticle_gpu_reserve(gpu, &blocks[0], sizeof pixels, 1);
    out.data = reticle_gpu_reserve(gpu, &blocks[1], sizeof pixels, 1);
    reticle_gpu_upload(gpu, in.data, pixels, sizeof pixels);
    for (conv.method = RETICLE_CONV_DIRECT; same && conv.method <= RETICLE_CONV_IM2COL;
         conv.method++) {
        reticle_gpu_fill(gpu, out.data, 0, sizeof on_gpu);
        same =
            reticle_gpu_conv_apply(gpu, &conv, &in, &out, error) &&
            reticle_gpu_download(gpu, on_gpu, out.data, sizeof on_gpu, error) &&
            gpu_check_agreement(memcmp(on_cpu, on_gpu, sizeof on_cpu) == 0, "convolution", error);
    }
    reticle_gpu_release(gpu, &blocks[0]);
    reticle_gpu_release(gpu, &blocks[1]);
    return same;
}
