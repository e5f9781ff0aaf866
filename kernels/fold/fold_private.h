/* What fold.c shares with fused.c. */
#pragma once

#include <pthread.h>

#include "fold/fold.h"
#include "fold/fold_dsp.h"

struct ReticleFold {
    FoldDsp dsp;
    ReticleProjection projection;
    size_t n_pixels;
    uint64_t n_frames;
    bool clearing;
    pthread_t clearer;
};

/* Checks the sentinel, counts the frames, and waits until the projection is clear. */
bool fold_admit(ReticleFold *fold, uint64_t n_frames, ReticleSentinel sentinel,
                ReticleError *error);

FoldRun fold_run_at(const ReticleProjection *projection, size_t pixel);
