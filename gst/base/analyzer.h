/* The base class of elements that analyse a frame and pass it on, unchanged, with a result.
 *
 * For each buffer it drops the frame if it is too late, starts a result with `frame` and `pts`,
 * calls `analyze`, attaches the result as a meta, and posts it on the bus. A subclass supplies
 * `analyze` and a result type; tests/elements/base/analyzer.c has a complete small one. */
#pragma once

#include "base/pacing.h"
#include "base/transform.h"
#include "meta/resultmeta.h"

RETICLE_API GType gst_reticle_analyzer_get_type(void);
#define GST_TYPE_RETICLE_ANALYZER (gst_reticle_analyzer_get_type())
#define GST_RETICLE_ANALYZER(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_ANALYZER, GstReticleAnalyzer)
#define GST_RETICLE_ANALYZER_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_ANALYZER, GstReticleAnalyzerClass)

/* The first member of a subclass's settings struct. A subclass lists those of the two properties
 * that it wants in its own table, since their defaults and meanings differ between elements. */
typedef struct {
    GstReticleTransformSettings parent;
    bool post_messages;
    gint64 max_lateness;
} GstReticleAnalyzerSettings;

/* The property `post-messages`, which is on by default. `blurb` must be static. */
RETICLE_API GstReticleProperty gst_reticle_analyzer_post_messages_property(const char *blurb);

/* The property `max-lateness`, in nanoseconds or -1. Without it, no frame is dropped. */
RETICLE_API GstReticleProperty gst_reticle_analyzer_max_lateness_property(gint64 default_value);

typedef struct {
    GstReticleTransform parent;

    /* Private, for the streaming thread. */
    bool has_max_lateness;
    GstReticlePacing pacing;
    GstBuffer *buffer;
    GstReticleFrame frame;
} GstReticleAnalyzer;

typedef struct {
    GstReticleTransformClass parent;

    /* The registered type of the result, and the name of its bus message. An element whose only
     * output is a meta of its own leaves both NULL. */
    const GstReticleResultType *result_type;
    const char *message_name;

    /* Adds fields to `result`, which is NULL without a `result_type`. It may attach further metas
     * to `buffer`, and must not write to its pixels. */
    bool (*analyze)(GstReticleAnalyzer *self, GstBuffer *buffer, GstStructure *result,
                    ReticleError *error);
} GstReticleAnalyzerClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleAnalyzer, gst_object_unref)

/* During `analyze`: maps the frame for reading where the back end works, on the GPU or the host.
 * Returns NULL on failure. Mapping is on request because it can mean a copy to the GPU. */
RETICLE_API const GstReticleFrame *gst_reticle_analyzer_map(GstReticleAnalyzer *self,
                                                            ReticleError *error);

/* Unmaps that frame early. The base class does it after `analyze`. */
RETICLE_API void gst_reticle_analyzer_unmap(GstReticleAnalyzer *self);
