/* One projection in the making: its buffer, its fold, and the frames that wait for a full batch. */
#pragma once

#include "common/resultmeta.h"
#include "common/transform.h"
#include "fold/fold.h"

#define GATHERING_MAX_BATCH 64

/* All zeros is one that has not begun. */
typedef struct {
    GstReticleFrame projection;
    ReticleFold *fold;
    GstReticleProjectionFacts facts; /* the waiting frames count too */

    GstReticleFrame waiting[GATHERING_MAX_BATCH];
    int n_waiting;
    ReticleSentinel sentinel; /* theirs */
} Gathering;

/* Takes a buffer of the element's input, a frame or a projection, and begins if need be. A frame
 * is folded when `batch` of them wait. */
bool gathering_add(Gathering *gathering, GstReticleTransform *element, GstBuffer *buffer,
                   ReticleSentinel sentinel, int batch, ReticleError *error);

/* Folds the frames that wait, which lets go of their buffers. */
bool gathering_fold_waiting(Gathering *gathering, GstReticleTransform *element,
                            ReticleError *error);

/* Ends it, and returns the projection's buffer, or NULL if it never began. Frames that still wait
 * are dropped. */
GstBuffer *gathering_end(Gathering *gathering);
