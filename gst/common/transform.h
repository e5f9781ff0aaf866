/* The base class of every computing element.
 *
 * It owns `backend`, `cuda-device-id` and `n-threads`, reads the caps, counts frames, and decides
 * where output buffers come from. Subclasses chain up in the GstBaseTransform methods that they
 * override. */
#pragma once

#include <gst/base/gstbasetransform.h>

#include "common/enum.h"
#include "common/frame.h"
#include "common/plugin.h"

RETICLE_API GType gst_reticle_transform_get_type(void);
#define GST_TYPE_RETICLE_TRANSFORM (gst_reticle_transform_get_type())
#define GST_RETICLE_TRANSFORM(object) \
    G_TYPE_CHECK_INSTANCE_CAST(object, GST_TYPE_RETICLE_TRANSFORM, GstReticleTransform)
#define GST_RETICLE_TRANSFORM_CLASS(klass) \
    G_TYPE_CHECK_CLASS_CAST(klass, GST_TYPE_RETICLE_TRANSFORM, GstReticleTransformClass)

typedef enum {
    GST_RETICLE_BACKEND_AUTO,
    GST_RETICLE_BACKEND_CPU,
    GST_RETICLE_BACKEND_CUDA,
} GstReticleBackend;

typedef struct {
    GstBaseTransform parent;

    /* For subclasses, in the streaming thread. */
    GstReticleLayout in, out;
    guint64 frame; /* the number of the buffer in hand; dropped ones count too */
    int n_threads; /* the property, as of that buffer */

    /* Private. */
    guint64 n_received;
    GstBufferPool *pool;
    ReticleScratch swap;
    struct {
        GstReticleBackend backend;
        int cuda_device_id;
        guint n_threads;
    } settings; /* under the object lock */
} GstReticleTransform;

typedef struct {
    GstBaseTransformClass parent;

    /* The caps fields that are the same on both pads; NULL if all are. */
    const char *const *kept_fields;

    /* For an element that makes one output buffer of each input. Others override GstBaseTransform's
     * transform_ip or generate_output. */
    bool (*process)(GstReticleTransform *self, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error);
} GstReticleTransformClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleTransform, gst_object_unref)

/* Maps an input buffer for reading. A big-endian frame lasts until the next call. */
RETICLE_API bool gst_reticle_transform_map(GstReticleTransform *self, GstBuffer *buffer,
                                           GstReticleFrame *frame, ReticleError *error);

/* A buffer from the element's own pool. */
RETICLE_API GstBuffer *gst_reticle_transform_acquire(GstReticleTransform *self, gsize size,
                                                     ReticleError *error);

/* Posts the error with the frame's number and source in front, and returns GST_FLOW_ERROR. */
RETICLE_API GstFlowReturn gst_reticle_transform_fail(GstReticleTransform *self, GstBuffer *buffer,
                                                     ReticleError *error);
