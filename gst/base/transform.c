#include "base/transform.h"

#include "base/errors.h"
#include "base/framer.h"
#include "base/negotiation.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "memory/cuda.h"
#include "memory/pool.h"
#include "meta/resultmeta.h"
#include "meta/series.h"

GST_DEBUG_CATEGORY_STATIC(reticle_debug);
#define GST_CAT_DEFAULT reticle_debug

/* With the value "prefer", backend=auto takes any GPU that passes the self-test. */
#define GPU_VARIABLE "RETICLE_GPU"

G_DEFINE_ABSTRACT_TYPE(GstReticleTransform, gst_reticle_transform, GST_TYPE_BASE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_reticle_transform_parent_class)
#define OWN_CLASS(object) GST_RETICLE_TRANSFORM_CLASS(G_OBJECT_GET_CLASS(object))

/* The base class's part of the newest snapshot, from any thread. */
static GstReticleTransformSettings newest_settings(gpointer element)
{
    GST_RETICLE_AUTO_SETTINGS const GstReticleTransformSettings *settings =
        gst_reticle_settings_get_snapshot(element);
    return *settings;
}

void gst_reticle_transform_take_snapshot(GstReticleTransform *self)
{
    GST_RETICLE_AUTO_SETTINGS const void *previous = self->settings;
    const GstReticleTransformSettings *settings = gst_reticle_settings_get_snapshot(self);
    self->settings = settings;
    self->n_threads = (int)MIN(settings->n_threads, RETICLE_MAX_THREADS);
    if (previous && previous != settings && OWN_CLASS(self)->settings_changed)
        OWN_CLASS(self)->settings_changed(self, previous);
}

GstReticleLayout gst_reticle_transform_input_layout(gpointer element)
{
    GST_OBJECT_LOCK(element);
    const GstReticleLayout in = GST_RETICLE_TRANSFORM(element)->in;
    GST_OBJECT_UNLOCK(element);
    return in;
}

static bool open_gpu(GstReticleTransform *self, GstReticleBackend backend, int id,
                     ReticleError *error)
{
    const GstReticleGpuCheck check = OWN_CLASS(self)->check_gpu;
    const int n_devices = reticle_gpu_count(error);
    if (n_devices > 0 && id >= n_devices)
        return RETICLE_FAIL(error, INVALID, "cuda-device-id %d is past the last GPU, which is %d",
                            id, n_devices - 1);
    if (n_devices <= 0)
        return false;
    if (!check)
        return true; /* the element has no CUDA kernels, and only passes device buffers on */
    return gst_reticle_device_open(&self->device, GST_ELEMENT(self), id,
                                   backend == GST_RETICLE_BACKEND_AUTO ? check : NULL, error);
}

static bool check_gpu_variable(ReticleError *error)
{
    const char *value = g_getenv(GPU_VARIABLE);
    if (value && *value && !g_str_equal(value, "prefer"))
        return RETICLE_FAIL(error, INVALID, GPU_VARIABLE ": \"%s\" is not prefer", value);
    return true;
}

/* Whether the element takes a GPU only when its caps name GPU memory. Starting CUDA takes longer
 * than many whole jobs, and no measurement shows yet from which size on it pays. */
static bool is_on_demand(GstReticleBackend backend)
{
    return backend == GST_RETICLE_BACKEND_AUTO && g_strcmp0(g_getenv(GPU_VARIABLE), "prefer") != 0;
}

static void set_running(GstReticleTransform *self, bool on_gpu)
{
    GST_INFO_OBJECT(self, "running on %s", on_gpu ? "the GPU" : reticle_cpu_name());
    GST_OBJECT_LOCK(self);
    self->running = on_gpu ? GST_RETICLE_BACKEND_CUDA : GST_RETICLE_BACKEND_CPU;
    GST_OBJECT_UNLOCK(self);
}

/* If the element `needs_gpu`, not even backend=auto goes on without one. */
static bool choose_backend(GstReticleTransform *self, bool needs_gpu, ReticleError *error)
{
    const GstReticleTransformSettings settings = newest_settings(self);
    const GstReticleBackend backend = settings.backend;
    const bool tries_gpu = backend == GST_RETICLE_BACKEND_CUDA ||
                           (backend == GST_RETICLE_BACKEND_AUTO && OWN_CLASS(self)->check_gpu);
    if (tries_gpu && !open_gpu(self, backend, settings.cuda_device_id, error)) {
        if (backend == GST_RETICLE_BACKEND_CUDA)
            return RETICLE_FAIL_IN(error, "backend=cuda");
        if (needs_gpu)
            return false;
        reticle_error_prefix(error, "using the CPU");
        if (error->code != RETICLE_ERROR_NOT_FOUND)
            gst_reticle_post_warning(self, error);
    }
    set_running(self, self->device.gpu != NULL);
    return true;
}

bool gst_reticle_transform_fall_back(GstReticleTransform *self, ReticleError *error)
{
    if (!self->gpu || error->code != RETICLE_ERROR_NO_MEMORY ||
        newest_settings(self).backend != GST_RETICLE_BACKEND_AUTO ||
        !reticle_gpu_recover(self->gpu))
        return false;
    gst_reticle_transform_leave_gpu(self);
    self->gpu = NULL;
    set_running(self, false);
    reticle_error_prefix(error, "using the CPU");
    gst_reticle_post_warning(self, error);
    return true;
}

void gst_reticle_transform_leave_gpu(GstReticleTransform *self)
{
    if (self->holds_context)
        reticle_gpu_unhold(self->device.gpu);
    self->holds_context = false;
}

static gboolean stop(GstBaseTransform *base)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    GST_OBJECT_LOCK(self);
    self->in = self->out = (GstReticleLayout){0};
    self->running = GST_RETICLE_BACKEND_AUTO;
    GST_OBJECT_UNLOCK(self);
    self->gpu = NULL;
    gst_reticle_device_close(&self->device);
    gst_reticle_pool_clear(&self->pool);
    reticle_scratch_clear(&self->scratch);
    gst_reticle_settings_unref(g_steal_pointer(&self->settings));
    gst_reticle_settings_stop(self);
    return TRUE;
}

static gboolean start(GstBaseTransform *base)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    self->n_received = 0;
    /* Preferring passthrough would rank the input's system memory above the GPU's memory. */
    if (OWN_CLASS(self)->check_gpu && OWN_CLASS(self)->kept_fields)
        gst_base_transform_set_prefer_passthrough(base, FALSE);
    ReticleError error;
    const bool chooses_later =
        OWN_CLASS(self)->check_gpu && is_on_demand(newest_settings(self).backend);
    if (reticle_cpu_check_environment(&error) && check_gpu_variable(&error) &&
        (chooses_later || choose_backend(self, false, &error)) &&
        gst_reticle_settings_start(self, &error)) {
        gst_reticle_transform_take_snapshot(self);
        return TRUE;
    }
    stop(base);
    gst_reticle_post_error(self, &error);
    return FALSE;
}

/* `stop` never runs for a context that was offered and not used, or after a subclass's `start`
 * failed. */
static void finalize(GObject *object)
{
    gst_reticle_device_close(&GST_RETICLE_TRANSFORM(object)->device);
    gst_reticle_settings_unref(GST_RETICLE_TRANSFORM(object)->settings);
    G_OBJECT_CLASS(gst_reticle_transform_parent_class)->finalize(object);
}

static void set_context(GstElement *element, GstContext *context)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(element);
    const int device_id = newest_settings(self).cuda_device_id;
    GST_OBJECT_LOCK(self);
    if (OWN_CLASS(self)->check_gpu && self->running == GST_RETICLE_BACKEND_AUTO)
        gst_reticle_cuda_take_context(element, context, device_id, &self->device.context);
    GST_OBJECT_UNLOCK(self);
    GST_ELEMENT_CLASS(gst_reticle_transform_parent_class)->set_context(element, context);
}

#define THREADS_QUERY "GstReticleThreads"

guint gst_reticle_query_threads(GstPad *pad)
{
    g_autoptr(GstQuery) query =
        gst_query_new_custom(GST_QUERY_CUSTOM, gst_structure_new_empty(THREADS_QUERY));
    guint n_threads = 0;
    if (gst_pad_peer_query(pad, query))
        gst_structure_get_uint(gst_query_get_structure(query), "n-threads", &n_threads);
    return n_threads;
}

/* A source of files learns its caps from its first frame, so it asks for memory before any are set.
 * GstBaseTransform would refuse that query. */
static bool offer_before_caps(GstReticleTransform *self, GstQuery *allocation)
{
    GstCaps *caps;
    gst_query_parse_allocation(allocation, &caps, NULL);
    return self->in.media == GST_RETICLE_MEDIA_NONE && self->device.gpu && caps &&
           gst_caps_is_fixed(caps) &&
           gst_structure_has_name(gst_caps_get_structure(caps, 0), "video/x-bslz4") &&
           gst_reticle_device_offer_pinned(&self->device, allocation);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    const GstStructure *fields = gst_query_get_structure(query);
    if (fields && gst_structure_has_name(fields, THREADS_QUERY)) {
        gst_structure_set(gst_query_writable_structure(query), "n-threads", G_TYPE_UINT,
                          newest_settings(self).n_threads, NULL);
        return TRUE;
    }
    if (direction == GST_PAD_SINK && GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION &&
        offer_before_caps(self, query))
        return TRUE;
    g_autoptr(GstObject) context = NULL;
    GST_OBJECT_LOCK(self);
    if (GST_QUERY_TYPE(query) == GST_QUERY_CONTEXT && self->running == GST_RETICLE_BACKEND_CUDA)
        context = gst_object_ref(self->device.context);
    GST_OBJECT_UNLOCK(self);
    return (context && gst_reticle_cuda_answer(GST_ELEMENT(self), query, context)) ||
           PARENT_CLASS->query(base, direction, query);
}

/* GStreamer delivers a serialised query from the streaming thread even while another thread is
 * stopping the element. Such a query is refused, since the state that it reads is being freed. */
static gboolean sink_query(GstPad *pad, GstObject *parent, GstQuery *query)
{
    GST_OBJECT_LOCK(pad);
    const bool too_late = GST_QUERY_IS_SERIALIZED(query) && GST_PAD_IS_FLUSHING(pad);
    GST_OBJECT_UNLOCK(pad);
    return !too_late && GST_RETICLE_TRANSFORM(parent)->parent_sink_query(pad, parent, query);
}

static GstReticleCapabilities capabilities_of(GstReticleTransform *self)
{
    const GstReticleTransformClass *klass = OWN_CLASS(self);
    const GstReticleBackend requested = newest_settings(self).backend;
    GST_OBJECT_LOCK(self);
    const GstReticleBackend backend =
        self->running == GST_RETICLE_BACKEND_AUTO ? requested : self->running;
    GST_OBJECT_UNLOCK(self);
    const bool may_have_gpu = klass->check_gpu && backend != GST_RETICLE_BACKEND_CPU;
    return (GstReticleCapabilities){klass->kept_fields, HAVE_CUDA && may_have_gpu,
                                    is_on_demand(requested), klass->uploads};
}

/* The subclass's outputs for a fixed input, in either kind of memory, or NULL. */
static GstCaps *outputs_for(GstBaseTransform *base, GstCaps *input)
{
    GstReticleLayout in;
    if (!OWN_CLASS(base)->outputs_for || !gst_caps_is_fixed(input) ||
        !gst_reticle_layout_from_caps(&in, input, NULL))
        return NULL;
    GstCaps *outputs = OWN_CLASS(base)->outputs_for(GST_RETICLE_TRANSFORM(base),
                                                    gst_caps_get_structure(input, 0), &in);
    if (outputs)
        gst_caps_set_features_simple(outputs, gst_caps_features_new_any());
    return outputs;
}

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter)
{
    g_autoptr(GstCaps) result =
        gst_reticle_caps_transform(direction == GST_PAD_SINK ? base->srcpad : base->sinkpad, caps,
                                   capabilities_of(GST_RETICLE_TRANSFORM(base)));
    g_autoptr(GstCaps) outputs = direction == GST_PAD_SINK ? outputs_for(base, caps) : NULL;
    if (outputs)
        gst_caps_take(&result, gst_caps_intersect_full(outputs, result, GST_CAPS_INTERSECT_FIRST));
    return filter ? gst_caps_intersect_full(filter, result, GST_CAPS_INTERSECT_FIRST)
                  : g_steal_pointer(&result);
}

static GstCaps *fixate_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                            GstCaps *other)
{
    /* The element's order of preference counts, not that of downstream. */
    g_autoptr(GstCaps) outputs = outputs_for(base, caps);
    if (outputs)
        gst_caps_take(&other, gst_reticle_caps_in_order(outputs, other));
    return gst_reticle_caps_choose(base->srcpad, caps, other,
                                   capabilities_of(GST_RETICLE_TRANSFORM(base)));
}

/* Chooses the GPU or the CPU for these caps. With backend=auto, an output that is too large for a
 * device buffer is computed on the CPU. */
static bool choose_for_caps(GstReticleTransform *self, const GstReticleLayout *in,
                            const GstReticleLayout *out, ReticleError *error)
{
    const GstReticleBackend backend = newest_settings(self).backend;
    self->gpu = NULL;
    if (is_on_demand(backend) && !in->on_device && !out->on_device)
        return true;
    if (self->running == GST_RETICLE_BACKEND_AUTO && !choose_backend(self, !in->on_device, error))
        return RETICLE_FAIL_IN(error, "downstream takes only GPU memory");
    if (self->running != GST_RETICLE_BACKEND_CUDA)
        return true;
    const gsize size = gst_reticle_layout_size(out);
    self->gpu = size <= GST_RETICLE_CUDA_MAX_SIZE ? self->device.gpu : NULL;
    /* Big-endian output needs a byte swap, which only the CPU path does. */
    if (OWN_CLASS(self)->process && !gst_reticle_layout_can_upload(out)) {
        self->gpu = NULL;
        return true;
    }
    if (!self->gpu && backend == GST_RETICLE_BACKEND_CUDA)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "backend=cuda: a buffer of %zu bytes is past the GPU's limit of 2 GiB",
                            size);
    return true;
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in_caps, GstCaps *out_caps)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    GstReticleLayout in, out;
    ReticleError error;
    if (!gst_reticle_layout_from_caps(&in, in_caps, &error) ||
        !gst_reticle_layout_from_caps(&out, out_caps, &error) ||
        !choose_for_caps(self, &in, &out, &error)) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    if (!gst_reticle_layout_same_shape(&out, &self->out))
        gst_reticle_pool_clear(&self->pool);
    GST_CAT_INFO_OBJECT(gst_reticle_debug_category(self), self,
                        "%" GST_PTR_FORMAT " to %" GST_PTR_FORMAT ", on %s", in_caps, out_caps,
                        self->gpu ? "the GPU" : reticle_cpu_name());
    GST_OBJECT_LOCK(
        self); /* other threads read the layouts, for latency queries and checks of settings */
    self->in = in;
    self->out = out;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

/* Video is written into downstream's buffers if it offers a pool, as a video sink does. All other
 * output comes from our own pool, which survives renegotiation. */
static gboolean decide_allocation(GstBaseTransform *base, GstQuery *query)
{
    GstBufferPool *offered = NULL;
    if (GST_RETICLE_TRANSFORM(base)->out.media == GST_RETICLE_MEDIA_VIDEO &&
        !GST_RETICLE_TRANSFORM(base)->gpu && gst_query_get_n_allocation_pools(query) > 0)
        gst_query_parse_nth_allocation_pool(query, 0, &offered, NULL, NULL, NULL);
    if (offered) {
        gst_object_unref(offered);
        return PARENT_CLASS->decide_allocation(base, query);
    }
    return gst_reticle_pool_decline_offers(query);
}

/* Whether the element's input is uploaded as it comes. framefold, which is neither of the last two
 * kinds, folds uncompressed frames where they are. */
static bool uploads_input(GstReticleTransform *self)
{
    GstBaseTransform *base = GST_BASE_TRANSFORM(self);
    if (!self->gpu || self->in.on_device || self->in.media == GST_RETICLE_MEDIA_PROJECTION ||
        gst_base_transform_is_passthrough(base))
        return false;
    return self->in.media == GST_RETICLE_MEDIA_BSLZ4 || OWN_CLASS(self)->process ||
           gst_base_transform_is_in_place(base);
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    gboolean answered = TRUE;
    /* An element that passes the buffer on lets downstream answer. If that offers to take a crop
     * meta, videocrop would leave the cropping to the sink, and results would be relative to a
     * region that the buffer's other readers do not see. So that offer is withdrawn. */
    if (!decided && self->in.on_device == self->out.on_device) {
        answered = PARENT_CLASS->propose_allocation(base, decided, query);
        for (guint index;
             gst_query_find_allocation_meta(query, GST_VIDEO_CROP_META_API_TYPE, &index);)
            gst_query_remove_nth_allocation_meta(query, index);
    } else if (self->in.media == GST_RETICLE_MEDIA_VIDEO) {
        gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    }
    return (uploads_input(self) && gst_reticle_device_offer_pinned(&self->device, query)) ||
           answered;
}

static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean discont,
                                         GstBuffer *buffer)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    self->frame = self->n_received++;
    gst_reticle_transform_take_snapshot(self);
    return PARENT_CLASS->submit_input_buffer(base, discont, buffer);
}

static GstFlowReturn prepare_output_buffer(GstBaseTransform *base, GstBuffer *in, GstBuffer **out)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    g_autoptr(GstBufferPool) downstream_pool = gst_base_transform_get_buffer_pool(base);
    if (downstream_pool || gst_base_transform_is_passthrough(base) ||
        gst_base_transform_is_in_place(base))
        return PARENT_CLASS->prepare_output_buffer(base, in, out);
    ReticleError error;
    const gsize size = gst_reticle_layout_size(&self->out);
    *out = self->gpu ? gst_reticle_device_acquire(&self->device, size, &error) : NULL;
    if (!*out && (!self->gpu || gst_reticle_transform_fall_back(self, &error)))
        *out = gst_reticle_transform_acquire(self, size, &error);
    if (!*out)
        return gst_reticle_transform_fail(self, in, &error);
    PARENT_CLASS->copy_metadata(base, in, *out);
    return GST_FLOW_OK;
}

/* No element of ours moves pixels, so metas stay valid unless they depend on the pixels' values. A
 * crop meta was applied when the input was mapped. */
static gboolean transform_meta(GstBaseTransform *base, GstBuffer *out, GstMeta *meta, GstBuffer *in)
{
    return meta->info->api != GST_VIDEO_CROP_META_API_TYPE &&
           !gst_meta_api_type_has_tag(
               meta->info->api, g_quark_from_static_string(GST_META_TAG_VIDEO_COLORSPACE_STR));
}

void gst_reticle_transform_log_frame(GstReticleTransform *self, GstClockTime start_time)
{
    GST_CAT_LOG_OBJECT(gst_reticle_debug_category(self), self,
                       "frame %" G_GUINT64_FORMAT ": done in %.3f ms", self->frame,
                       (double)(gst_util_get_timestamp() - start_time) / GST_MSECOND);
}

static bool process(GstReticleTransform *self, GstBuffer *in_buffer, GstBuffer *out_buffer,
                    ReticleError *error)
{
    g_auto(GstReticleFrame) in = {0};
    g_auto(GstReticleFrame) out = {0};
    const GstMapFlags flags = GST_MAP_READWRITE | (self->gpu ? GST_RETICLE_MAP_DEVICE : 0);
    /* Synchronise before pushing: downstream may read on another CUDA stream, and a kernel's error
     * must be reported by this element. */
    return gst_reticle_transform_map_for_work(self, in_buffer, &in, error) &&
           gst_reticle_frame_map(&out, &self->out, out_buffer, flags, NULL, error) &&
           OWN_CLASS(self)->process(self, &in, &out, error) &&
           (!self->gpu || reticle_gpu_wait(self->gpu, error));
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *in, GstBuffer *out)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    ReticleError error;
    const GstClockTime start_time = gst_util_get_timestamp();
    while (!process(self, in, out, &error))
        if (!gst_reticle_transform_fall_back(self, &error))
            return gst_reticle_transform_fail(self, in, &error);
    gst_reticle_transform_log_frame(self, start_time);
    return GST_FLOW_OK;
}

/* Whether every element that reads the buffers of `srcpad` awaits a published one. That is known
 * only of our own elements with a GPU, also behind elements that never touch a buffer's memory. */
static gboolean readers_await(GstElement *element, GstPad *srcpad, gpointer unused)
{
    static const char *const transparent[] = {"queue", "tee", "capsfilter", NULL};
    g_autoptr(GstPad) peer = gst_pad_get_peer(srcpad);
    g_autoptr(GstElement) reader = peer ? gst_pad_get_parent_element(peer) : NULL;
    if (!reader)
        return FALSE;
    if (!G_TYPE_CHECK_INSTANCE_TYPE(reader, GST_TYPE_RETICLE_TRANSFORM)) {
        GstElementFactory *factory = gst_element_get_factory(reader);
        return factory && g_strv_contains(transparent, GST_OBJECT_NAME(factory)) &&
               gst_element_foreach_src_pad(reader, readers_await, NULL);
    }
    GST_OBJECT_LOCK(reader);
    const bool has_gpu = GST_RETICLE_TRANSFORM(reader)->running == GST_RETICLE_BACKEND_CUDA;
    GST_OBJECT_UNLOCK(reader);
    return has_gpu;
}

/* After a fall back to the CPU, output goes on in system memory, if downstream accepts that. */
static void leave_device_caps(GstReticleTransform *self)
{
    GstBaseTransform *base = GST_BASE_TRANSFORM(self);
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(base->srcpad);
    if (!caps)
        return;
    caps = gst_caps_make_writable(caps);
    gst_caps_set_features(caps, 0, NULL);
    if (!gst_pad_peer_query_accept_caps(base->srcpad, caps) ||
        !gst_base_transform_update_src_caps(base, caps))
        return;
    GST_OBJECT_LOCK(self);
    self->out.on_device = false;
    GST_OBJECT_UNLOCK(self);
}

/* Moves `*buffer` to the output's kind of memory. If that is an upload, `*source` becomes the old
 * buffer, which the caller passes to hand_over(). */
static bool move_to_output(GstReticleTransform *self, GstBuffer **buffer, GstBuffer **source,
                           ReticleError *error)
{
    const bool may_upload = self->out.on_device && !gst_reticle_cuda_context_of(*buffer);
    g_autoptr(GstBuffer) old = gst_buffer_ref(*buffer);
    for (;;) {
        if (may_upload && self->device.gpu && self->running == GST_RETICLE_BACKEND_CPU)
            leave_device_caps(self);
        if (gst_reticle_device_move(&self->device, &self->out, buffer, error))
            break;
        if (!gst_reticle_transform_fall_back(self, error))
            return false;
    }
    if (may_upload && *buffer != old)
        *source = g_steal_pointer(&old);
    return true;
}

/* Makes a buffer safe for its next reader, and waits for the GPU only if that reader cannot. */
static bool hand_over(GstReticleTransform *self, GstBuffer *buffer, GstBuffer *source,
                      ReticleError *error)
{
    if (source) {
        gst_reticle_device_keep(&self->device, source);
        if (!gst_reticle_device_publish(&self->device, buffer, error))
            return false;
    }
    return !gst_reticle_cuda_context_of(buffer) ||
           readers_await(GST_ELEMENT(self), GST_BASE_TRANSFORM_SRC_PAD(self), NULL) ||
           gst_reticle_device_complete(&self->device, buffer, error);
}

/* `source` is the buffer from which `*buffer` has been uploaded, or NULL. It is taken. */
static GstFlowReturn deliver(GstReticleTransform *self, GstBuffer **buffer, GstBuffer *source)
{
    ReticleError error;
    const bool is_delivered = !*buffer || (move_to_output(self, buffer, &source, &error) &&
                                           hand_over(self, *buffer, source, &error));
    /* A frame that was dropped, or has failed, may still be on its way to the GPU. */
    if (source && (!*buffer || !is_delivered))
        gst_reticle_device_keep(&self->device, source);
    gst_clear_buffer(&source);
    if (is_delivered)
        return GST_FLOW_OK;
    g_autoptr(GstBuffer) failed = g_steal_pointer(buffer);
    return gst_reticle_transform_fail(self, failed, &error);
}

GstFlowReturn gst_reticle_transform_deliver(GstReticleTransform *self, GstBuffer **buffer)
{
    return deliver(self, buffer, NULL);
}

/* An in-place element uploads the frame before its work if the output is on the device, and
 * otherwise downloads it afterwards. */
static GstFlowReturn generate_frame(GstReticleTransform *self, GstBuffer **out)
{
    GstBaseTransform *base = GST_BASE_TRANSFORM(self);
    const bool in_place = gst_base_transform_is_in_place(base);
    GstBuffer *source = NULL;
    ReticleError error;
    if (in_place && self->out.on_device &&
        !move_to_output(self, &base->queued_buf, &source, &error)) {
        g_autoptr(GstBuffer) failed = g_steal_pointer(&base->queued_buf);
        return gst_reticle_transform_fail(self, failed, &error);
    }
    const GstFlowReturn flow = PARENT_CLASS->generate_output(base, out);
    /* An in-place element need not wait for its kernels, which may still be reading the frame. */
    if (in_place && *out && !source)
        gst_reticle_device_keep(&self->device, *out);
    if (flow != GST_FLOW_OK)
        gst_clear_buffer(out);
    const GstFlowReturn delivery = deliver(self, out, source);
    return flow == GST_FLOW_OK ? delivery : flow;
}

/* The base class calls this once more after it has pushed a frame. A wait for the frame's kept
 * buffers at that time does not delay its result. */
static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **out)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    GstFlowReturn flow = GST_FLOW_OK;
    *out = NULL;
    reticle_gpu_hold(self->device.gpu);
    self->holds_context = self->device.gpu != NULL;
    if (base->queued_buf)
        flow = generate_frame(self, out);
    if (!*out)
        gst_reticle_device_release_kept(&self->device);
    gst_reticle_transform_leave_gpu(self);
    return flow;
}

bool gst_reticle_transform_map_for_work(GstReticleTransform *self, GstBuffer *buffer,
                                        GstReticleFrame *frame, ReticleError *error)
{
    return self->gpu && self->in.media != GST_RETICLE_MEDIA_BSLZ4
               ? gst_reticle_device_map(&self->device, frame, &self->in, buffer, &self->scratch,
                                        error)
               : gst_reticle_transform_map(self, buffer, frame, error);
}

bool gst_reticle_transform_map(GstReticleTransform *self, GstBuffer *buffer, GstReticleFrame *frame,
                               ReticleError *error)
{
    return gst_reticle_frame_map(frame, &self->in, buffer, GST_MAP_READ, &self->scratch, error);
}

GstBuffer *gst_reticle_transform_acquire(GstReticleTransform *self, gsize size, ReticleError *error)
{
    return gst_reticle_pool_acquire(&self->pool, size, error);
}

GstFlowReturn gst_reticle_transform_fail(GstReticleTransform *self, GstBuffer *buffer,
                                         ReticleError *error)
{
    gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(self), buffer, self->frame);
    return gst_reticle_post_error(self, error);
}

static void gst_reticle_transform_class_init(GstReticleTransformClass *klass)
{
    static const GEnumValue backends[] = {
        {GST_RETICLE_BACKEND_AUTO, "The GPU for frames that are on it, else the CPU", "auto"},
        {GST_RETICLE_BACKEND_CPU, "The CPU", "cpu"},
        {GST_RETICLE_BACKEND_CUDA, "A CUDA device, or an error", "cuda"},
        {0},
    };
    GST_DEBUG_CATEGORY_INIT(reticle_debug, "reticle", 0, "gst-reticle's computing elements");
    gst_reticle_metas_init();

    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->finalize = finalize;
    GST_ELEMENT_CLASS(klass)->set_context = set_context;
    const GstReticleProperty properties[] = {
        {g_param_spec_enum("backend", "Back end", "Where the work is done",
                           gst_reticle_enum("GstReticleBackend", backends),
                           GST_RETICLE_BACKEND_AUTO, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(GstReticleTransformSettings, backend)},
        {g_param_spec_int("cuda-device-id", "CUDA device", "The GPU to use (-1 = any)", -1,
                          G_MAXINT, -1, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(GstReticleTransformSettings, cuda_device_id)},
        {g_param_spec_uint("n-threads", "Threads", "The most threads to use (0 = all cores)", 0,
                           G_MAXUINT, 0, GST_RETICLE_PARAM_PLAYING),
         GST_RETICLE_MEMBER(GstReticleTransformSettings, n_threads)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(GstReticleTransformSettings),
                                          .properties = properties});

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->query = query;
    base_class->generate_output = generate_output;
    base_class->transform_caps = transform_caps;
    base_class->fixate_caps = fixate_caps;
    base_class->set_caps = set_caps;
    base_class->decide_allocation = decide_allocation;
    base_class->propose_allocation = propose_allocation;
    base_class->submit_input_buffer = submit_input_buffer;
    base_class->prepare_output_buffer = prepare_output_buffer;
    base_class->transform_meta = transform_meta;
    base_class->transform = transform;
}

static void gst_reticle_transform_init(GstReticleTransform *self)
{
    GstPad *pad = GST_BASE_TRANSFORM_SINK_PAD(self);
    gst_reticle_framer_install(pad);
    self->parent_sink_query = GST_PAD_QUERYFUNC(pad);
    gst_pad_set_query_function(pad, sink_query);
}
