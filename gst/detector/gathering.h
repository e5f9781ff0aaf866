/* One projection in the making: its buffer, its fold, and the frames that wait for a full batch.
 *
 * With a GPU it has two shards. Chunks and device buffers go to that on the device, and whatever is
 * in system memory stays in that on the host. */
#pragma once

#include "base/transform.h"
#include "bslz4/bslz4.h"
#include "deviceshard.h"
#include "fold/fused.h"
#include "meta/resultmeta.h"

#define GATHERING_MAX_BATCH RETICLE_FUSED_MAX_CHUNKS

typedef struct {
    GstReticleFrame frames[GATHERING_MAX_BATCH];
    guint64 numbers[GATHERING_MAX_BATCH]; /* as the element counts them */
    int n;
    gsize size;
} Waiting;

/* All zeros, but for `element`, is one that has not begun. */
typedef struct {
    GstReticleTransform *element;
    GstReticleFrame projection;
    ReticleFold *fold;
    DeviceShard shard;
    GstReticleProjectionFacts facts; /* the waiting frames count too */

    /* Each kind waits by itself, so a change of compression cuts no batch short. */
    Waiting decoded, compressed, on_device;
    ReticleSentinel sentinel; /* theirs */
    ReticleFused *fused;
    ReticleBslz4 *verifier;
} Gathering;

/* Frames are folded when so many of their kind wait, or so many bytes. */
typedef struct {
    int frames;
    gsize size;
} Batch;

/* Finds all that could be wrong with a buffer of the element's input. The error does not name it.
 */
bool gathering_verify(Gathering *gathering, GstBuffer *buffer, ReticleError *error);

/* The errors of these four name the frame. After one the gathering has ended, and its projection
 * is gone. */
bool gathering_begin(Gathering *gathering, ReticleError *error);
/* Takes a frame or a projection, and begins if need be. */
bool gathering_add(Gathering *gathering, GstBuffer *buffer, ReticleSentinel sentinel, Batch batch,
                   ReticleError *error);
/* Folds the frames that wait, which lets go of their buffers. */
bool gathering_fold_waiting(Gathering *gathering, bool compressed_too, ReticleError *error);

/* Folds all that waits, and leaves the whole projection in one shard. */
bool gathering_settle(Gathering *gathering, ReticleError *error);

/* The projection so far, of a gathering that has begun, in a buffer of its own. */
GstBuffer *gathering_copy(Gathering *gathering, ReticleError *error);

/* Ends it, and returns the projection's buffer, or NULL if it never began. It is whole only if
 * it has settled. */
GstBuffer *gathering_end(Gathering *gathering);

/* Frees the scratch memory of one that has ended. */
void gathering_clear(Gathering *gathering);
