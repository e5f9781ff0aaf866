/* Reads the results of gst-reticle's elements, for C and C++: pkg-config's `gstreticle`.
 *
 * Each result is a GstCustomMeta, which any language can also read without this library. */
#pragma once

#include <gst/gst.h>
#include <reticle/reticle.h>

/* The kinds of result, in the order in which a JSON line lists their fields. */
typedef enum {
    GST_RETICLE_META_MATCH,      /* GstReticleMatchMeta: frame, pts, matches */
    GST_RETICLE_META_PROJECTION, /* GstReticleProjectionMeta: frame, pts, projection, shadow */
    GST_RETICLE_META_TRUTH,      /* GstReticleTruthMeta: truth, a simulator's poses */
    GST_RETICLE_META_FRAME,      /* GstReticleFrameMeta: frame-id, the source's own number */
    GST_RETICLE_META_SHADOW,     /* GstReticleShadowMeta: mask, a buffer that JSON leaves out */
} GstReticleMetaKind;

/* Returns the fields of that result, which the buffer owns, or NULL if the buffer has none. */
RETICLE_API GstStructure *gst_reticle_meta_get(GstBuffer *buffer, GstReticleMetaKind kind);

/* Returns the number of matches. It is 0 also if no matcher has seen the buffer. */
RETICLE_API guint gst_reticle_match_count(GstBuffer *buffer);

/* Fills `match`, except for its `model` and `evidence`. The best match has index 0. Returns the
 * model's name, which the buffer owns, or NULL if `index` is past the last match. */
RETICLE_API const char *gst_reticle_match_get(GstBuffer *buffer, guint index,
                                              ReticlePm2dMatch *match);

/* How many frames a projection holds, and how many of its planned frames never arrived. */
typedef struct {
    guint64 frames, missing;
    gboolean final; /* FALSE for a running projection, or one that an error cut short */
} GstReticleProjectionFacts;

/* A projection, mapped for reading. The struct holds a reference to its buffer. */
typedef struct {
    ReticleProjection planes;
    GstReticleProjectionFacts facts;
    const uint8_t *shadow; /* a byte per pixel, 1 in the shadow; NULL without shadowfind */

    /* Private. */
    GstBuffer *buffers[2];
    GstMapInfo maps[2];
} GstReticleProjectionMap;

/* Maps a sample of video/x-frame-projection. A projection on a GPU is downloaded. */
RETICLE_API bool gst_reticle_projection_map(GstReticleProjectionMap *map, GstSample *sample,
                                            ReticleError *error);
/* Releases the mapping. Calling it after a failed map is harmless. */
RETICLE_API void gst_reticle_projection_unmap(GstReticleProjectionMap *map);
