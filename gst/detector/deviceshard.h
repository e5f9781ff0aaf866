/* The part of a projection that is gathered on a GPU. */
#pragma once

#include "base/transform.h"
#include "fold/gpu.h"

/* All zeros is one that has not begun. */
typedef struct {
    ReticleGpuFold *fold; /* lasts from one projection to the next */
    bool begun;

    /* Another thread fills `projection` from the rest, until the fold first needs it. */
    GstReticleDevice *device;
    GstReticleLayout layout;
    GstReticleFrame projection;
} DeviceShard;

/* Does nothing to one that has begun. */
bool device_shard_begin(DeviceShard *shard, GstReticleTransform *element, ReticleError *error);

/* The projection of one that has settled, in a buffer of its own. */
GstBuffer *device_shard_copy(DeviceShard *shard, ReticleError *error);

/* Returns its buffer, or NULL. */
GstBuffer *device_shard_end(DeviceShard *shard);
void device_shard_clear(DeviceShard *shard);
