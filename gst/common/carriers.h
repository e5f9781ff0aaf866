/* Recycled device memory. Allocating it stalls the GPU, so a block comes back when its last user
 * lets go, even where a tee has shared it. A GstBufferPool would free such a block. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct GstReticleCarriers GstReticleCarriers;

/* A buffer of `size` bytes in a GstCudaContext. `*carriers` starts as NULL, and keeps to one
 * context. */
GstBuffer *gst_reticle_carriers_acquire(GstReticleCarriers **carriers, GstObject *context,
                                        gsize size, ReticleError *error);

/* Buffers that are still in use stay valid. */
void gst_reticle_carriers_clear(GstReticleCarriers **carriers);
