/* Kernel launches, and the other internal services of a ReticleGpu that the kernel families use. */
#pragma once

#include "core/gpu.h"
#include "core/util.h"

/* Every kernel runs in a one-dimensional grid of blocks of GPU_THREADS threads, and takes one
 * struct as its argument. */
#define GPU_THREADS 128
#define GPU_WARP 32
#define GPU_WARPS (GPU_THREADS / GPU_WARP)

#define GPU_LAUNCH(gpu, module, kernel, n_blocks, arguments) \
    gpu_launch(gpu, #module, #kernel, n_blocks, arguments)
#define gpu_launch(gpu, module, kernel, n_blocks, arguments) \
    gpu_launch_sized(gpu, module, kernel, n_blocks, arguments, sizeof *(arguments))

/* Queues a kernel. `module` is the name of the kernel's .cu file, without the suffix. Nothing
 * happens if `n_blocks` is 0. */
void gpu_launch_sized(ReticleGpu *gpu, const char *module, const char *kernel, size_t n_blocks,
                      const void *arguments, size_t arguments_size);

/* Launches, fills, copies within the device and gpu_transfer() that come between these two are
 * queued as one CUDA graph. The caller makes the same calls for every frame, and the graph is found
 * again by comparing them, so it is never stale. A kernel whose arguments or grid have changed
 * costs one more driver call. Pairs nest.
 *
 * Any other work in between first queues the calls before it one by one. */
void gpu_record(ReticleGpu *gpu);
void gpu_replay(ReticleGpu *gpu);

/* Returns the grid size for a GPU_FOR loop over `n_items`, at four items per thread. */
static inline size_t gpu_blocks_for(size_t n_items)
{
    return divide_up(n_items, 4 * (size_t)GPU_THREADS);
}

/* Uploads on a second stream, concurrently with the queued work, which must not touch `to`. Work
 * that is queued after gpu_join_uploads() waits for these uploads. The result is that of
 * reticle_gpu_upload_borrowed(). */
bool gpu_upload_concurrently(ReticleGpu *gpu, void *to, const void *from, size_t size);
void gpu_join_uploads(ReticleGpu *gpu);

/* Like reticle_gpu_reserve(), but a lack of memory only empties the block, and the GPU stays
 * sound. */
void *gpu_try_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size);

/* Like reticle_gpu_reserve() and reticle_gpu_release(), for pinned host memory. Kernels can read
 * and write it too. */
void *gpu_reserve_pinned(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size);
void gpu_release_pinned(ReticleGpu *gpu, ReticleGpuBlock *block);

/* Queues a copy from pinned memory to the device, or the other way. */
void gpu_transfer(ReticleGpu *gpu, void *to, const void *from, size_t size);

/* Returns device memory that stays valid until the next call, or NULL on failure. */
void *gpu_scratch(ReticleGpu *gpu, size_t size);

/* Ends a family's self-test, which is named `job`: fails unless the GPU's result is the `same` as
 * the CPU's. */
static inline bool gpu_check_agreement(bool same, const char *job, ReticleError *error)
{
    if (!same)
        return RETICLE_FAIL(error, DEVICE, "the GPU and the CPU disagree on a known case of %s",
                            job);
    return true;
}
