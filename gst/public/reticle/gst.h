/* Reads the results of gst-reticle's elements, for C and C++: pkg-config's `gstreticle`.
 *
 * Each result is a GstCustomMeta, which any language can also read without this library. */
#pragma once

#include <gst/gst.h>
#include <reticle/reticle.h>

/* In the order in which a JSON line lists their fields. */
typedef enum {
    GST_RETICLE_META_MATCH,      /* GstReticleMatchMeta: frame, pts, matches */
    GST_RETICLE_META_PROJECTION, /* GstReticleProjectionMeta: frame, pts, projection, shadow */
    GST_RETICLE_META_TRUTH,      /* GstReticleTruthMeta: truth, a simulator's poses */
    GST_RETICLE_META_FRAME,      /* GstReticleFrameMeta: frame-id, the source's own number */
    GST_RETICLE_META_SHADOW,     /* GstReticleShadowMeta: mask, a buffer that JSON leaves out */
} GstReticleMetaKind;

/* The meta's fields, which the buffer owns, or NULL if it has none. */
RETICLE_API GstStructure *gst_reticle_meta_get(GstBuffer *buffer, GstReticleMetaKind kind);

/* 0 too if no matcher has seen the buffer. */
RETICLE_API guint gst_reticle_match_count(GstBuffer *buffer);

/* Fills `match`, but for its `model` and `evidence`; the best has index 0. Returns the model's
 * name, which the buffer owns, or NULL past the last match. */
RETICLE_API const char *gst_reticle_match_get(GstBuffer *buffer, guint index,
                                              ReticlePm2dMatch *match);

typedef struct {
    guint64 frames, missing;
    gboolean final; /* else it is a running projection, or one that an error cut short */
} GstReticleProjectionFacts;

/* A projection's buffer, mapped for reading. It holds a reference. */
typedef struct {
    ReticleProjection planes;
    GstReticleProjectionFacts facts;
    const uint8_t *shadow; /* a byte per pixel, 1 in the shadow; NULL without shadowfind */

    /* Private. */
    GstBuffer *buffers[2];
    GstMapInfo maps[2];
} GstReticleProjectionMap;

/* Of a sample of video/x-frame-projection. One on a GPU comes down. */
RETICLE_API bool gst_reticle_projection_map(GstReticleProjectionMap *map, GstSample *sample,
                                            ReticleError *error);
/* It does nothing after a failed map. */
RETICLE_API void gst_reticle_projection_unmap(GstReticleProjectionMap *map);
