/* The one CUDA launcher, and what else the kernel families need of a ReticleGpu. */
#pragma once

#include "core/gpu.h"
#include "core/util.h"

/* Every kernel runs in a row of blocks of so many threads, and takes one struct. */
#define GPU_THREADS 128
#define GPU_WARP 32
#define GPU_WARPS (GPU_THREADS / GPU_WARP)

#define GPU_LAUNCH(gpu, module, kernel, n_blocks, arguments) \
    gpu_launch(gpu, #module, #kernel, n_blocks, arguments)

/* `module` is the name of the kernel's .cu file. With no blocks it does nothing. */
void gpu_launch(ReticleGpu *gpu, const char *module, const char *kernel, size_t n_blocks,
                const void *arguments);

/* Enough for a kernel that shares out so many items with GPU_FOR. */
static inline size_t gpu_blocks_for(size_t n_items)
{
    return divide_up(n_items, 4 * (size_t)GPU_THREADS);
}

/* An upload that overlaps the queued work, which must not touch `to`. Work that is queued after
 * gpu_join_uploads() waits for it. */
void gpu_upload_beside(ReticleGpu *gpu, void *to, const void *from, size_t size);
void gpu_join_uploads(ReticleGpu *gpu);

/* A block that lasts until the next call. */
void *gpu_scratch(ReticleGpu *gpu, size_t size);

/* For the end of a family's check: fails unless `same`. */
static inline bool gpu_verdict(bool same, const char *job, ReticleError *error)
{
    return same ||
           RETICLE_FAIL(error, DEVICE, "the GPU and the CPU disagree on a known case of %s", job);
}
