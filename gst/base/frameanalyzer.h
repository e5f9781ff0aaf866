/* The base class of the elements that analyse each detector frame, and pass it on as it came.
 *
 * It gives a subclass the decoded pixels, whether the frame arrived compressed, decoded or on the
 * GPU, with the series' metadata, the range of valid values and one mask. Analysers in a row share
 * one decoded copy (memory/decoded.h). It owns the properties `mask`, `skip-damaged` and
 * `post-messages`.
 *
 * A subclass adds its pad templates, sets GstReticleAnalyzer's `result_type` and `message_name`,
 * and supplies `analyze_frame`. One with CUDA kernels also sets GstReticleTransform's `check_gpu`.
 * gst/detector/spotfind.c is an example. */
#pragma once

#include "base/analyzer.h"
#include "core/validrange.h"
#include "memory/decoded.h"

RETICLE_API GType gst_reticle_frame_analyzer_get_type(void);
#define GST_TYPE_RETICLE_FRAME_ANALYZER (gst_reticle_frame_analyzer_get_type())
#define GST_RETICLE_FRAME_ANALYZER(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_FRAME_ANALYZER, GstReticleFrameAnalyzer)
#define GST_RETICLE_FRAME_ANALYZER_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_FRAME_ANALYZER, GstReticleFrameAnalyzerClass)

/* The first member of a subclass's settings struct. */
typedef struct {
    GstReticleAnalyzerSettings parent;
    const char *mask;
    bool skip_damaged;

    /* Derived: the pixels of the `mask` file, 1 where masked, or NULL. */
    GBytes *mask_pixels;
    int mask_width, mask_height;
} GstReticleFrameAnalyzerSettings;

/* What `analyze_frame` is given. Nothing in it outlives the call. */
typedef struct {
    /* The decoded frame in `frame->image`, or else a projection in `frame->projection`. */
    const GstReticleFrame *frame;
    bool on_gpu; /* the frame's pointers are addresses on the element's GPU */

    const GstStructure *metadata; /* of the series; it has no fields if no series has started */
    ReticleValidRange range;

    /* NULL if no pixel is masked. Otherwise one byte per pixel, in system memory, which is not 0
     * where the series' pixel mask or the `mask` file rejects the pixel. */
    const uint8_t *mask;

    /* Whether the caps, the settings or any member but `frame` may differ from those of the last
     * call that succeeded. A subclass then rebuilds whatever it derives from them. */
    bool has_changed;
} GstReticleDetectorFrame;

typedef struct {
    GstReticleAnalyzer parent;

    /* Private, for the streaming thread. */
    GstReticleDecoder decoder;
    GstBuffer *decoded; /* the pixels of the current frame, if that is compressed */
    GstStructure *metadata;
    ReticleValidRange range;
    ReticleScratch mask;
    bool has_range, has_mask, has_changed;
} GstReticleFrameAnalyzer;

typedef struct {
    GstReticleAnalyzerClass parent;

    /* Adds fields to `result`, as GstReticleAnalyzer's `analyze` does. */
    bool (*analyze_frame)(GstReticleFrameAnalyzer *self, const GstReticleDetectorFrame *input,
                          GstBuffer *buffer, GstStructure *result, ReticleError *error);
} GstReticleFrameAnalyzerClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleFrameAnalyzer, gst_object_unref)
