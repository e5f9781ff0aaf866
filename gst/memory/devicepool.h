/* A pool of GPU memory blocks of one size.
 *
 * Allocating GPU memory stalls the GPU, so a block returns to the pool when its last user releases
 * it, even if a tee has shared it. A GstBufferPool would free a shared block instead. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct GstReticleDevicePool GstReticleDevicePool;

/* Returns a buffer of `size` bytes in a GstCudaContext. `*pool` starts as NULL, and must always be
 * used with the same context. */
GstBuffer *gst_reticle_device_pool_acquire(GstReticleDevicePool **pool, GstObject *context,
                                           gsize size, ReticleError *error);

/* Whether the buffer's memory is a block of any such pool. */
bool gst_reticle_device_pool_made(GstBuffer *buffer);

/* Releases the pool. Buffers that are still in use stay valid. */
void gst_reticle_device_pool_clear(GstReticleDevicePool **pool);
