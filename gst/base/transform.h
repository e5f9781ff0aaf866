/* The base class of every computing element.
 *
 * It owns the properties `backend`, `cuda-device-id` and `n-threads`, takes the settings snapshot
 * for each frame, reads the caps, counts frames, and decides where output buffers come from and in
 * which kind of memory they leave. Subclasses chain up in the GstBaseTransform methods that they
 * override; in `start`, they chain up first. */
#pragma once

#include <gst/base/gstbasetransform.h>

#include "base/plugin.h"
#include "base/properties.h"
#include "memory/device.h"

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

/* The first member of a subclass's settings struct (see base/properties.h). */
typedef struct {
    GstReticleBackend backend;
    int cuda_device_id;
    guint n_threads;
} GstReticleTransformSettings;

typedef struct {
    GstBaseTransform parent;

    /* For subclasses, in the streaming thread. */
    const void *settings; /* the snapshot for the current frame; NULL while stopped */
    GstReticleLayout in, out;
    guint64 frame;   /* the current buffer's number, from 0; dropped buffers count too */
    int n_threads;   /* the property, limited to what the kernels accept */
    ReticleGpu *gpu; /* NULL while the CPU does the work; chosen anew with the caps */
    GstReticleDevice device;

    /* Private. */
    guint64 n_received;
    GstPadQueryFunction parent_sink_query;
    GstBufferPool *pool;
    ReticleScratch scratch;
    GstReticleBackend running; /* `auto` until the choice is made; under the object lock */
    bool holds_context;
} GstReticleTransform;

typedef struct {
    GstBaseTransformClass parent;

    /* The caps fields that are equal on both pads, or NULL if all are. */
    const char *const *kept_fields;

    /* Optional, where `kept_fields` is not enough: the possible output caps for a fixed input, best
     * first. NULL leaves them open. */
    GstCaps *(*outputs_for)(GstReticleTransform *self, const GstStructure *input,
                            const GstReticleLayout *in);

    /* The self-test of an element that has CUDA kernels. backend=auto uses a GPU only if it passes.
     */
    GstReticleGpuCheck check_gpu;
    bool uploads; /* with a GPU, it also works there on frames that arrive in system memory */

    /* Optional. Runs in the streaming thread when `settings` has become another snapshot, before
     * any renegotiation and before the frame is processed. */
    void (*settings_changed)(GstReticleTransform *self, const void *previous);

    /* Computes one output frame from one input frame. If `gpu` is set, both frames are on the GPU.
     * An element that works otherwise derives from GstReticleAnalyzer, or overrides
     * GstBaseTransform's generate_output. */
    bool (*process)(GstReticleTransform *self, const GstReticleFrame *in, GstReticleFrame *out,
                    ReticleError *error);
} GstReticleTransformClass;

G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleTransform, gst_object_unref)

/* Makes the newest snapshot the current `settings`. The base class does this before each frame. */
RETICLE_API void gst_reticle_transform_take_snapshot(GstReticleTransform *self);

/* Logs how long the current frame took since `start_time`, which is from gst_util_get_timestamp().
 */
void gst_reticle_transform_log_frame(GstReticleTransform *self, GstClockTime start_time);

/* The input's layout, from any thread: for a check of the settings against the present caps. Its
 * `media` is GST_RETICLE_MEDIA_NONE until caps have come. */
RETICLE_API GstReticleLayout gst_reticle_transform_input_layout(gpointer element);

/* Returns the `n-threads` of the first computing element downstream of a source pad, or 0 if there
 * is none. A source that follows it keeps the pipeline within the cores that its user allowed. */
RETICLE_API guint gst_reticle_query_threads(GstPad *pad);

/* Maps an input buffer for reading on the host. A big-endian or bottom-up frame is a copy, which
 * stays valid until the next call. */
RETICLE_API bool gst_reticle_transform_map(GstReticleTransform *self, GstBuffer *buffer,
                                           GstReticleFrame *frame, ReticleError *error);

/* The same, with the frame's `image` on the GPU if the element uses one. Compressed frames stay on
 * the host. */
RETICLE_API bool gst_reticle_transform_map_for_work(GstReticleTransform *self, GstBuffer *buffer,
                                                    GstReticleFrame *frame, ReticleError *error);

/* Moves an output buffer, which may be NULL, into the kind of memory that the output caps name. On
 * failure, the buffer is released and the error is posted. */
RETICLE_API GstFlowReturn gst_reticle_transform_deliver(GstReticleTransform *self,
                                                        GstBuffer **buffer);

/* A buffer from the element's own pool. */
RETICLE_API GstBuffer *gst_reticle_transform_acquire(GstReticleTransform *self, gsize size,
                                                     ReticleError *error);

/* Call this after a failure of work on the GPU. If the failure is a lack of memory and the back end
 * is `auto`, it posts a warning, sets `gpu` to NULL until the element stops, and returns true. The
 * caller then does that work again on the CPU. `device` stays open, to download and free what is
 * on the GPU. The base classes do all this for `process` and `analyze`. */
RETICLE_API bool gst_reticle_transform_fall_back(GstReticleTransform *self, ReticleError *error);

/* The GPU's context stays current from a frame's first use of it until the frame is pushed. This
 * ends that early, before the application's code is called. */
void gst_reticle_transform_leave_gpu(GstReticleTransform *self);

/* Posts the error with the series' source and the frame's number in front, and returns
 * GST_FLOW_ERROR. */
RETICLE_API GstFlowReturn gst_reticle_transform_fail(GstReticleTransform *self, GstBuffer *buffer,
                                                     ReticleError *error);
