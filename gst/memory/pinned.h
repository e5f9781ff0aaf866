/* An allocator of pinned host memory, which a GPU reads where it lies. An element offers it
 * upstream, so that its input need not be copied to a staging buffer first.
 *
 * Pinning is slow, so the allocator keeps the blocks that are freed and hands them out again. When
 * it cannot pin more, it gives ordinary memory. Any thread may allocate. */
#pragma once

#include <stdbool.h>

#include <gst/gst.h>

#include "core/api.h"

/* `context` is a GstCudaContext. */
GstAllocator *gst_reticle_pinned_allocator_new(GstObject *context);

/* Adds the allocator to an allocation query, with a pool if the caps are raw video. Does nothing,
 * and returns false, if the query already holds an allocator or a pool. */
bool gst_reticle_pinned_offer(GstAllocator *allocator, GstQuery *allocation);

/* Returns a reference to the pinned allocator that an allocation query offers, or NULL. */
RETICLE_API GstAllocator *gst_reticle_pinned_offered(GstQuery *allocation);

/* Whether any of the buffer's memory is pinned, so that an upload may read it where it lies. */
RETICLE_API bool gst_reticle_buffer_is_pinned(GstBuffer *buffer);
