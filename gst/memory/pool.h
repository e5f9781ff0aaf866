/* A buffer pool in the kernels' host memory. Its buffers are aligned, large ones lie on huge pages,
 * and running out of memory is an error instead of an abort. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

/* Returns a buffer of `size` bytes. `*pool` starts as NULL, and is replaced when its buffers are
 * too small. */
RETICLE_API GstBuffer *gst_reticle_pool_acquire(GstBufferPool **pool, gsize size,
                                                ReticleError *error);

/* Releases the pool. Buffers that are still in use stay valid. */
RETICLE_API void gst_reticle_pool_clear(GstBufferPool **pool);

/* Removes downstream's pools from an allocation query, and returns TRUE. It serves as the
 * decide_allocation method of an element that has a pool of its own. */
RETICLE_API gboolean gst_reticle_pool_decline_offers(GstQuery *allocation);
