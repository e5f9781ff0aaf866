/* The definition of ReticleFold, and the argument checks that the plain, fused and GPU folds
 * share. */
#pragma once

#include <stdatomic.h>

#include "core/parallel.h"
#include "fold/fold.h"
#include "fold/fold_dsp.h"

/* A projection of at least this many bytes is cleared or allocated on a background thread. For a
 * smaller one, starting the thread takes longer than the work. */
#define FOLD_THREADED_SIZE ((size_t)4 << 20)

struct ReticleFold {
    FoldDsp dsp;
    ReticleProjection projection;
    uint64_t *squares; /* NULL unless the variance is kept */
    size_t n_pixels;
    FoldLimits limits; /* with the sentinel of the current batch */
    uint64_t n_frames;
    _Atomic uint64_t n_overloads;
    BackgroundThread clearer;
    atomic_size_t next_to_clear; /* the first pixel that no thread has begun to clear */
};

/* Resets `pixels` pixels from `first` on, in all three planes. */
void fold_clear_pixels(const ReticleProjection *projection, size_t first, size_t pixels);

/* Checks that frames of this size and format can be folded. */
bool fold_check_frames(int width, int height, ReticleFormat format, ReticleError *error);
/* Checks that a size and a format are those of the projection `own`. */
bool fold_check_shape(const ReticleProjection *own, int width, int height, ReticleFormat format,
                      ReticleError *error);

/* Checks every frame of a batch against the projection. */
bool fold_check_batch(const ReticleProjection *own, const ReticleImage *frames, int n_frames,
                      ReticleError *error);

/* These two change one part of `limits`, unless it does not suit the format. */
bool fold_set_range(FoldLimits *limits, ReticleFormat format, double min, double max,
                    ReticleError *error);
bool fold_set_sentinel(FoldLimits *limits, ReticleFormat format, ReticleSentinel sentinel,
                       ReticleError *error);

/* Returns limits that leave out no finite value. */
FoldLimits fold_no_limits(ReticleFormat format);

/* Checks the limit on frames, and then adds `n_frames` to `*total`. */
bool fold_count(uint64_t *total, uint64_t n_frames, ReticleError *error);

/* Call before adding to a fold. Waits until the projection is cleared, selects the kernels, sets
 * the sentinel, and counts the frames. */
bool fold_prepare(ReticleFold *fold, uint64_t n_frames, ReticleSentinel sentinel,
                  ReticleError *error);

/* Returns pointers to pixel number `pixel` in all planes. `squares` may be NULL. */
FoldRun fold_run_at(const ReticleProjection *projection, uint64_t *squares, size_t pixel);
