/* The block index of a bitshuffle + LZ4 frame. A source that has made one attaches it, so that the
 * elements downstream need not follow the frame's block lengths on the streaming thread. */
#pragma once

#include <gst/gst.h>

#include "bslz4/bslz4.h"
#include "meta/layout.h"

/* `index` describes `chunk`, a frame of that layout, which is where the buffer's only memory maps.
 * It lies in the same memory, past the buffer's size. The meta locks that memory as shared, so an
 * element that writes to the frame gets a copy, which has no index. */
RETICLE_API void gst_reticle_index_attach(GstBuffer *buffer, const void *chunk,
                                          const GstReticleLayout *layout,
                                          const ReticleBslz4Index *index);

/* Returns the index of a buffer that is mapped as `map`, or NULL unless it has one for exactly
 * those bytes and that layout. */
RETICLE_API const ReticleBslz4Index *gst_reticle_index_get(GstBuffer *buffer, const GstMapInfo *map,
                                                           const GstReticleLayout *layout);
