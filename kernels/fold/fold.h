/* Folds frames into a projection.
 *
 * All arithmetic is integer, so the result is the same for every instruction set, thread count,
 * batch size and order of frames. */
#pragma once

#include "projection.h"

/* The most frames in a projection: so many of the largest U32 value still fit the sum. */
#define RETICLE_FOLD_MAX_FRAMES INT32_MAX

/* A fold in progress. One thread at a time may use it. */
typedef struct ReticleFold ReticleFold;

/* Starts a projection in `memory`, which holds reticle_projection_size() bytes and outlives the
 * fold. A large one is cleared on a thread of its own, while the caller fetches the first frames.
 */
RETICLE_API ReticleFold *reticle_fold_new(void *memory, int width, int height, ReticleFormat format,
                                          ReticleError *error);

/* Folds a batch of frames in one pass over the projection. The projection is several times the
 * size of a frame, so batches of four or more save most of the memory traffic. */
RETICLE_API bool reticle_fold_add(ReticleFold *fold, const ReticleImage *frames, int n_frames,
                                  ReticleSentinel sentinel, int n_threads, ReticleError *error);

/* Adds the projection of `n_frames` other frames, just as if they had been folded here. */
RETICLE_API bool reticle_fold_merge(ReticleFold *fold, const ReticleProjection *other,
                                    uint64_t n_frames, int n_threads, ReticleError *error);

/* Copies the projection so far into other memory of its size. */
RETICLE_API void reticle_fold_copy(ReticleFold *fold, void *memory);

/* The frames folded and merged so far. */
RETICLE_API uint64_t reticle_fold_frames(const ReticleFold *fold);

/* Ends the fold. The memory then holds the projection, and is the caller's again. */
RETICLE_API void reticle_fold_finish(ReticleFold *fold);
