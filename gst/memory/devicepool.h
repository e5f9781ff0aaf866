/* Recycled device memory. Allocating it stalls the GPU, so a block comes back when its last user
 * lets go, even where a tee has shared it. A GstBufferPool would free such a block. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct GstReticleDevicePool GstReticleDevicePool;

/* A buffer of `size` bytes in a GstCudaContext. `*pool` starts as NULL, and keeps to one
 * context. */
GstBuffer *gst_reticle_device_pool_acquire(GstReticleDevicePool **pool, GstObject *context,
                                           gsize size, ReticleError *error);

/* Buffers that are still in use stay valid. */
void gst_reticle_device_pool_clear(GstReticleDevicePool **pool);
