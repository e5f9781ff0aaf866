/* Folds frames into a projection: their per-pixel sum, count and maximum.
 *
 * Integer frames are summed exactly, so their result is the same for every instruction set, thread
 * count, batch size and order of frames. Float frames are summed in double precision, one after
 * another. Their result has the same bits for every instruction set, thread count and batch size,
 * but another order of frames, or a merge of parts, can round the sums differently. NaN and
 * infinite values are left out, as the sentinel is. */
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

/* Leaves out, from the frames that are added after this call, the values below `min` and those
 * above `max`. The latter are counted as overloads. Fails if the format has no value in between. */
RETICLE_API bool reticle_fold_set_valid_range(ReticleFold *fold, double min, double max,
                                              ReticleError *error);

/* Makes a fold that has no frames yet keep what the variance needs, in `squares`. That memory must
 * hold reticle_squares_size() bytes, be aligned to 8 bytes and outlive the fold. NULL, at any time,
 * ends the keeping. */
RETICLE_API bool reticle_fold_keep_squares(ReticleFold *fold, void *squares, ReticleError *error);

/* Folds a batch of frames in one pass over the projection. The projection is several times the
 * size of a frame, so batches of four or more save most of the memory traffic. */
RETICLE_API bool reticle_fold_add(ReticleFold *fold, const ReticleImage *frames, int n_frames,
                                  ReticleSentinel sentinel, int n_threads, ReticleError *error);

/* Adds the projection of `n_frames` other frames. The result is the same as if those frames had
 * been folded here. */
RETICLE_API bool reticle_fold_merge(ReticleFold *fold, const ReticleProjection *other,
                                    uint64_t n_frames, int n_threads, ReticleError *error);

/* The same for a fold that may keep squares. It then needs those of the other projection. */
RETICLE_API bool reticle_fold_merge_with_squares(ReticleFold *fold, const ReticleProjection *other,
                                                 const void *other_squares, uint64_t n_frames,
                                                 int n_threads, ReticleError *error);

/* Merges one finished projection into another. `squares` may be NULL, and `other_squares` is then
 * not read. The caller sees to it that the two have at most RETICLE_FOLD_MAX_FRAMES together. */
RETICLE_API bool reticle_projection_merge(const ReticleProjection *projection, void *squares,
                                          const ReticleProjection *other, const void *other_squares,
                                          int n_threads, ReticleError *error);

/* Copies the current projection to `memory`, which must hold reticle_projection_size() bytes. */
RETICLE_API void reticle_fold_copy(ReticleFold *fold, void *memory);

/* Returns the number of frames that have been folded or merged. */
RETICLE_API uint64_t reticle_fold_frames(const ReticleFold *fold);

/* Returns the number of values above the valid range in the frames that have been added. */
RETICLE_API uint64_t reticle_fold_overloads(const ReticleFold *fold);

/* Frees the fold. The memory then holds the finished projection, and belongs to the caller
 * again. */
RETICLE_API void reticle_fold_finish(ReticleFold *fold);
