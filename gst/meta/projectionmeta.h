/* The results that travel with a projection: its frame counts, the beam stop's shadow, its mask and
 * its variance. projectionmeta.c also implements the public gst_reticle_projection_map(). */
#pragma once

#include <reticle/gst.h>

#include "meta/layout.h"

/* Sets the field `projection` of a result. */
RETICLE_API void gst_reticle_result_set_projection(GstStructure *result,
                                                   const GstReticleProjectionFacts *facts);

/* Attaches GstReticleProjectionMeta to a writable buffer, with only the field `projection`. */
RETICLE_API void gst_reticle_projection_set_facts(GstBuffer *buffer,
                                                  const GstReticleProjectionFacts *facts,
                                                  guint64 n_overloads);

/* Attaches GstReticleProjectionMeta to a writable buffer, with `frame` and the buffer's time.
 * Returns a copy of the fields with the given name, for a bus message. */
RETICLE_API GstStructure *gst_reticle_projection_describe(GstBuffer *buffer, const char *name,
                                                          guint64 frame,
                                                          const GstReticleProjectionFacts *facts,
                                                          guint64 n_overloads);

/* Returns the number of readings above the valid range that the projection's frames had. */
RETICLE_API guint64 gst_reticle_projection_overloads(GstBuffer *buffer);

/* Reads the frame counts from the meta. Returns false if the buffer has none. */
RETICLE_API bool gst_reticle_projection_read_facts(GstBuffer *buffer,
                                                   GstReticleProjectionFacts *facts);

/* The same for any projection. One with no meta, such as one read from a raw
 * file, is taken as final, with as many frames as its largest per-pixel count. */
RETICLE_API GstReticleProjectionFacts
gst_reticle_projection_facts(GstBuffer *buffer, const ReticleProjection *projection);

/* The shadow's mask is a buffer of one byte per pixel, 1 in the shadow. The getter returns NULL
 * unless the projection has a mask of `n_pixels` bytes. */
RETICLE_API GstBuffer *gst_reticle_shadow_get(GstBuffer *projection, size_t n_pixels);
RETICLE_API void gst_reticle_shadow_set(GstBuffer *projection, GstBuffer *mask);

/* The same two for the mask of all unusable pixels, which also has one byte per pixel. */
RETICLE_API GstBuffer *gst_reticle_mask_get(GstBuffer *projection, size_t n_pixels);
RETICLE_API void gst_reticle_mask_set(GstBuffer *projection, GstBuffer *mask);

/* The same two for the squares from which fold/variance.h computes the variance. */
RETICLE_API GstBuffer *gst_reticle_squares_get(GstBuffer *projection,
                                               const GstReticleLayout *layout);
RETICLE_API void gst_reticle_squares_set(GstBuffer *projection, GstBuffer *squares);

/* Removes the shadow, the mask and the squares from a writable buffer whose planes have changed. */
RETICLE_API void gst_reticle_projection_remove_planes(GstBuffer *projection);
