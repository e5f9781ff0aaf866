/* Puts results on buffers. A meta's structure has the fields of the bus message and of the JSON
 * line.
 */
#pragma once

#include <reticle/gst.h>

#define GST_RETICLE_N_METAS (GST_RETICLE_META_SHADOW + 1)

/* Registers the metas, once for the process. */
RETICLE_API void gst_reticle_metas_init(void);

/* Makes a copy of `fields` the writable buffer's meta of that kind. */
RETICLE_API void gst_reticle_meta_set(GstBuffer *buffer, GstReticleMetaKind kind,
                                      const GstStructure *fields);

/* Sets the match meta. Matches that an earlier matcher attached stay, merged in by score. */
RETICLE_API void gst_reticle_meta_add_matches(GstBuffer *buffer, const GstStructure *fields);

/* The start of every result: `frame`, and the buffer's `pts`. */
RETICLE_API GstStructure *gst_reticle_result_new(const char *name, guint64 frame,
                                                 GstBuffer *buffer);

/* Appends to an array of matches. Numbers are rounded to well below their accuracy. Returns the new
 * entry, which may get further fields. */
RETICLE_API GstStructure *gst_reticle_matches_append(GValue *matches, const char *model,
                                                     const ReticlePm2dMatch *match);

/* Adds what a simulator's poses lack: `visible`, `residual`, `clutter` and `corners`. */
RETICLE_API void gst_reticle_match_set_details(GstStructure *entry, const ReticlePm2dMatch *match);

/* Degrees as results give them. */
RETICLE_API double gst_reticle_rounded_angle(double angle);

/* Reads an entry of such an array, and returns the model's name. */
RETICLE_API const char *gst_reticle_matches_get(const GValue *matches, guint index,
                                                ReticlePm2dMatch *match);

/* A buffer of one byte per pixel, 1 in the shadow. It is NULL unless the projection has one of that
 * size. */
RETICLE_API GstBuffer *gst_reticle_shadow_get(GstBuffer *projection, size_t n_pixels);
RETICLE_API void gst_reticle_shadow_set(GstBuffer *projection, GstBuffer *mask);

RETICLE_API void gst_reticle_result_set_projection(GstStructure *result,
                                                   const GstReticleProjectionFacts *facts);

/* Gives a projection its meta, with `frame` and the buffer's time. Returns a copy of the fields,
 * under that name. */
RETICLE_API GstStructure *gst_reticle_projection_describe(GstBuffer *buffer, const char *name,
                                                          guint64 frame,
                                                          const GstReticleProjectionFacts *facts);

/* A projection's facts. One that has no meta, such as one read from a raw file, is taken as final
 * and as having as many frames as its largest count. */
RETICLE_API GstReticleProjectionFacts
gst_reticle_projection_facts(GstBuffer *buffer, const ReticleProjection *projection);
