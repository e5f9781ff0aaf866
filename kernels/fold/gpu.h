/* Folds integer frames on a GPU, with the same result as on the CPU. The projection stays in device
 * memory. */
#pragma once

#include "../bslz4/bslz4.h"
#include "../core/gpu.h"
#include "fold.h"

/* A fold that can be reused for one projection after another. Only one thread at a time may use
 * it. */
typedef struct ReticleGpuFold ReticleGpuFold;

RETICLE_API ReticleGpuFold *reticle_gpu_fold_new(ReticleGpu *gpu, ReticleError *error);
RETICLE_API void reticle_gpu_fold_free(ReticleGpuFold *fold);

/* A callback that returns reticle_projection_size() bytes of device memory, aligned to 16 bytes, or
 * fills `error` and returns NULL. The callback must not use the fold's ReticleGpu. */
typedef void *(*ReticleGpuProvider)(void *context, ReticleError *error);

/* Starts a projection. For a large one, `provide` runs on a background thread while the first
 * frames arrive. */
RETICLE_API bool reticle_gpu_fold_begin(ReticleGpuFold *fold, int width, int height,
                                        ReticleFormat format, ReticleGpuProvider provide,
                                        void *context, ReticleError *error);

/* Does what reticle_fold_set_valid_range() does, until the projection ends. */
RETICLE_API bool reticle_gpu_fold_set_valid_range(ReticleGpuFold *fold, double min, double max,
                                                  ReticleError *error);

/* Queues the fold of a batch of frames that are on the device. */
RETICLE_API bool reticle_gpu_fold_add(ReticleGpuFold *fold, const ReticleImage *frames,
                                      int n_frames, ReticleSentinel sentinel, ReticleError *error);

/* Queues the merge of a projection that is on the device. */
RETICLE_API bool reticle_gpu_fold_merge(ReticleGpuFold *fold, const ReticleProjection *other,
                                        uint64_t n_frames, ReticleError *error);

/* Uploads a bitshuffle + LZ4 chunk, whose memory the caller may reuse on return. Up to `batch`
 * chunks are decoded and folded in one pass, while the next ones are uploaded. Damage inside a
 * block is therefore reported by a later call, and leaves the projection invalid. */
RETICLE_API bool reticle_gpu_fold_add_chunk(ReticleGpuFold *fold, const void *chunk,
                                            size_t chunk_size, uint64_t tag, int batch,
                                            ReticleSentinel sentinel, ReticleError *error);

/* The same for a chunk that has been checked and indexed already. If the chunk or its index lies in
 * the pinned memory that the elements offer upstream, the GPU reads it there, and it must stay
 * unchanged until reticle_gpu_fold_settle() has returned or the uploads are known to have ended. */
RETICLE_API bool reticle_gpu_fold_add_indexed(ReticleGpuFold *fold, const ReticleBslz4Index *index,
                                              uint64_t tag, int batch, ReticleSentinel sentinel,
                                              ReticleError *error);

/* After RETICLE_ERROR_DAMAGED, returns the `tag` of the damaged chunk. */
RETICLE_API uint64_t reticle_gpu_fold_culprit(const ReticleGpuFold *fold);

/* Waits until the memory holds the projection of everything added so far. More frames may be added
 * afterwards. */
RETICLE_API bool reticle_gpu_fold_settle(ReticleGpuFold *fold, ReticleError *error);

/* Returns the number of overloads in the projection, as of the last reticle_gpu_fold_settle(). */
RETICLE_API uint64_t reticle_gpu_fold_overloads(const ReticleGpuFold *fold);

/* Ends the projection, with or without reticle_gpu_fold_settle(), and waits for the provider to
 * return. */
RETICLE_API void reticle_gpu_fold_end(ReticleGpuFold *fold);

/* A self-test: checks that the GPU and the CPU agree on a small known fold. */
RETICLE_API bool reticle_gpu_fold_check(ReticleGpu *gpu, ReticleError *error);
