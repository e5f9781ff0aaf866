/* What fold.c shares with fused.c and gpu.c. */
#pragma once

#include <pthread.h>

#include "fold/fold.h"
#include "fold/fold_dsp.h"

/* Below this size, preparing a projection takes less time than starting a thread. */
#define FOLD_THREADED_SIZE ((size_t)4 << 20)

struct ReticleFold {
    FoldDsp dsp;
    ReticleProjection projection;
    size_t n_pixels;
    uint64_t n_frames;
    bool clearing;
    pthread_t clearer;
};

bool fold_check_frames(int width, int height, ReticleFormat format, ReticleError *error);
bool fold_check_shape(const ReticleProjection *own, int width, int height, ReticleFormat format,
                      ReticleError *error);

/* Checks the sentinel, and adds the frames to `*total`. */
bool fold_count(const ReticleProjection *projection, uint64_t *total, uint64_t n_frames,
                ReticleSentinel sentinel, ReticleError *error);

/* The same, once the projection is clear. */
bool fold_admit(ReticleFold *fold, uint64_t n_frames, ReticleSentinel sentinel,
                ReticleError *error);

FoldRun fold_run_at(const ReticleProjection *projection, size_t pixel);
