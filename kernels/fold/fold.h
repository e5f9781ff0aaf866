/* Folds frames into a projection: their per-pixel sum, count and maximum.
 *
 * All arithmetic is integer, so the result is the same for every instruction set, thread count,
 * batch size and order of frames. */
#pragma once

#include "projection.h"

/* The maximum number of frames in a projection. Up to this number, the sum of the largest U32 value
 * cannot overflow. */
#define RETICLE_FOLD_MAX_FRAMES INT32_MAX

/* A fold in progress. Only one thread at a time may use it. */
typedef struct ReticleFold ReticleFold;

/* Starts a projection in `memory`, which must hold reticle_projection_size() bytes and outlive the
 * fold. A large projection is cleared on a background thread while the caller fetches the first
 * frames. */
RETICLE_API ReticleFold *reticle_fold_new(void *memory, int width, int height, ReticleFormat format,
                                          ReticleError *error);

/* Folds a batch of frames in one pass over the projection. The projection is several times the
 * size of a frame, so batches of four or more save most of the memory traffic. */
RETICLE_API bool reticle_fold_add(ReticleFold *fold, const ReticleImage *frames, int n_frames,
                                  ReticleSentinel sentinel, int n_threads, ReticleError *error);

/* Adds the projection of `n_frames` other frames. The result is the same as if those frames had
 * been folded here. */
RETICLE_API bool reticle_fold_merge(ReticleFold *fold, const ReticleProjection *other,
                                    uint64_t n_frames, int n_threads, ReticleError *error);

/* Copies the current projection to `memory`, which must hold reticle_projection_size() bytes. */
RETICLE_API void reticle_fold_copy(ReticleFold *fold, void *memory);

/* Returns the number of frames that have been folded or merged. */
RETICLE_API uint64_t reticle_fold_frames(const ReticleFold *fold);

/* Frees the fold. The memory then holds the finished projection, and belongs to the caller
 * again. */
RETICLE_API void reticle_fold_finish(ReticleFold *fold);
