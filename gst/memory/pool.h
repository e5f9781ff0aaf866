/* Recycled buffers in the kernels' memory: aligned, on huge pages when large, and with an error
 * instead of an abort when there is none left. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* A buffer of `size` bytes. `*pool` starts as NULL, and is replaced when its buffers are too small.
 */
RETICLE_API GstBuffer *gst_reticle_pool_acquire(GstBufferPool **pool, gsize size,
                                                ReticleError *error);

/* Lets go of the pool. Buffers that are still in use stay valid. */
RETICLE_API void gst_reticle_pool_clear(GstBufferPool **pool);

/* For the decide_allocation method of an element that uses such a pool. Returns TRUE. */
RETICLE_API gboolean gst_reticle_pool_decline_offers(GstQuery *allocation);
