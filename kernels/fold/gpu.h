/* Folding on a GPU, with the same result as on the CPU. The projection stays in device memory. */
#pragma once

#include "../core/gpu.h"
#include "fold.h"

/* It serves one projection after another. One thread at a time may use it. */
typedef struct ReticleGpuFold ReticleGpuFold;

RETICLE_API ReticleGpuFold *reticle_gpu_fold_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_fold_free(ReticleGpuFold *fold);

/* Returns reticle_projection_size() bytes of device memory, aligned to 16, or NULL. It must not use
 * the fold's ReticleGpu. */
typedef void *(*ReticleGpuProvider)(void *context, ReticleError *error);

/* Starts a projection. For a large one, `provide` runs on a thread of its own while the first
 * frames come. */
RETICLE_API bool reticle_gpu_fold_begin(ReticleGpuFold *fold, int width, int height,
                                        ReticleFormat format, ReticleGpuProvider provide,
                                        void *context, ReticleError *error);

/* Queues the fold of a batch of frames that are on the device. */
RETICLE_API bool reticle_gpu_fold_add(ReticleGpuFold *fold, const ReticleImage *frames,
                                      int n_frames, ReticleSentinel sentinel, ReticleError *error);

/* Queues the merge of a projection that is on the device. */
RETICLE_API bool reticle_gpu_fold_merge(ReticleGpuFold *fold, const ReticleProjection *other,
                                        uint64_t n_frames, ReticleError *error);

/* Uploads a bitshuffle + LZ4 chunk, which is then free again. Up to `batch` of them are decoded and
 * folded in one pass, while the next ones are uploaded. So damage inside a block shows in a later
 * call, and spoils the projection. */
RETICLE_API bool reticle_gpu_fold_add_chunk(ReticleGpuFold *fold, const void *chunk,
                                            size_t chunk_size, uint64_t tag, int batch,
                                            ReticleSentinel sentinel, ReticleError *error);

/* After RETICLE_ERROR_DAMAGED: the `tag` of the chunk. */
RETICLE_API uint64_t reticle_gpu_fold_culprit(const ReticleGpuFold *fold);

/* Waits until the memory holds the projection of all so far. More may be added afterwards. */
RETICLE_API bool reticle_gpu_fold_settle(ReticleGpuFold *fold, ReticleError *error);

/* Ends the projection, settled or not. The provider has then returned. */
RETICLE_API void reticle_gpu_fold_end(ReticleGpuFold *fold);

/* Compares the GPU with the CPU on a small known case. */
RETICLE_API bool reticle_gpu_fold_check(ReticleGpu *gpu, ReticleError *error);
