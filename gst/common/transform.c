#include "common/transform.h"

#include "common/failure.h"
#include "common/framer.h"
#include "common/pool.h"
#include "common/resultmeta.h"
#include "common/series.h"
#include "core/cpu.h"
#include "core/parallel.h"

GST_DEBUG_CATEGORY_STATIC(reticle_debug);
#define GST_CAT_DEFAULT reticle_debug

G_DEFINE_ABSTRACT_TYPE(GstReticleTransform, gst_reticle_transform, GST_TYPE_BASE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_reticle_transform_parent_class)
#define OWN_CLASS(object) GST_RETICLE_TRANSFORM_CLASS(G_OBJECT_GET_CLASS(object))

enum {
    PROP_BACKEND = 1,
    PROP_CUDA_DEVICE_ID,
    PROP_N_THREADS,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_BACKEND)
        self->settings.backend = (GstReticleBackend)g_value_get_enum(value);
    else if (id == PROP_CUDA_DEVICE_ID)
        self->settings.cuda_device_id = g_value_get_int(value);
    else
        self->settings.n_threads = g_value_get_uint(value);
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_BACKEND)
        g_value_set_enum(value, (int)self->settings.backend);
    else if (id == PROP_CUDA_DEVICE_ID)
        g_value_set_int(value, self->settings.cuda_device_id);
    else
        g_value_set_uint(value, self->settings.n_threads);
    GST_OBJECT_UNLOCK(self);
}

static bool choose_backend(GstReticleTransform *self, ReticleError *error)
{
    GST_OBJECT_LOCK(self);
    const GstReticleBackend backend = self->settings.backend;
    GST_OBJECT_UNLOCK(self);
    if (backend == GST_RETICLE_BACKEND_CUDA)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "backend=cuda: this build has no CUDA back end; use backend=auto or backend=cpu");
    GST_INFO_OBJECT(self, "running on the CPU, tier %s", reticle_cpu_name());
    return reticle_cpu_check_environment(error);
}

static gboolean start(GstBaseTransform *base)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    ReticleError error;
    self->n_received = 0;
    if (choose_backend(self, &error))
        return TRUE;
    gst_reticle_post_error(self, &error);
    return FALSE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    gst_reticle_pool_clear(&self->pool);
    reticle_scratch_clear(&self->swap);
    GST_OBJECT_LOCK(self);
    self->in = self->out = (GstReticleLayout){0};
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

/* One of the other pad's template structures, narrowed by the kept fields; NULL if none is left. */
static GstStructure *narrow(const GstStructure *target, const GstStructure *source,
                            const char *const *kept_fields)
{
    g_autoptr(GstStructure) limits = gst_structure_new_empty(gst_structure_get_name(target));
    /* Video formats have other names than ours. */
    const bool same_formats = gst_structure_has_name(target, "video/x-raw") ==
                              gst_structure_has_name(source, "video/x-raw");
    for (const char *const *field = kept_fields; *field; field++) {
        const GValue *value = gst_structure_get_value(source, *field);
        if (value && (same_formats || !g_str_equal(*field, "format")))
            gst_structure_set_value(limits, *field, value);
    }
    return gst_structure_intersect(target, limits);
}

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter)
{
    const char *const *kept_fields = OWN_CLASS(base)->kept_fields;
    if (!kept_fields)
        return PARENT_CLASS->transform_caps(base, direction, caps, filter);
    g_autoptr(GstCaps) targets =
        gst_pad_get_pad_template_caps(direction == GST_PAD_SINK ? base->srcpad : base->sinkpad);
    g_autoptr(GstCaps) result =
        gst_caps_is_any(caps) ? gst_caps_ref(targets) : gst_caps_new_empty();
    for (guint target = 0; target < gst_caps_get_size(targets); target++) {
        for (guint source = 0; source < gst_caps_get_size(caps); source++) {
            GstStructure *narrowed = narrow(gst_caps_get_structure(targets, target),
                                            gst_caps_get_structure(caps, source), kept_fields);
            if (narrowed)
                result = gst_caps_merge_structure(result, narrowed);
        }
    }
    return filter ? gst_caps_intersect_full(filter, result, GST_CAPS_INTERSECT_FIRST)
                  : g_steal_pointer(&result);
}

static GstCaps *fixate_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                            GstCaps *other)
{
    other = gst_caps_make_writable(gst_caps_truncate(other));
    GstReticleLayout layout;
    if (gst_caps_is_empty(other) || !gst_reticle_layout_from_caps(&layout, caps, NULL))
        return gst_caps_fixate(other);
    GstStructure *fields = gst_caps_get_structure(other, 0);
    if (gst_structure_has_name(fields, "video/x-raw") &&
        !gst_structure_has_field(fields, "framerate"))
        gst_structure_set(fields, "framerate", GST_TYPE_FRACTION, layout.fps_n, layout.fps_d, NULL);
    if (gst_structure_has_field(fields, "pixel-aspect-ratio"))
        gst_structure_fixate_field_nearest_fraction(fields, "pixel-aspect-ratio", 1, 1);
    gst_structure_fixate_field_string(fields, "format", reticle_format_info(layout.format)->name);
    return gst_caps_fixate(other);
}

static gboolean set_caps(GstBaseTransform *base, GstCaps *in_caps, GstCaps *out_caps)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    GstReticleLayout in, out;
    ReticleError error;
    if (!gst_reticle_layout_from_caps(&in, in_caps, &error) ||
        !gst_reticle_layout_from_caps(&out, out_caps, &error)) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    if (!gst_reticle_layout_same_shape(&out, &self->out))
        gst_reticle_pool_clear(&self->pool);
    GST_OBJECT_LOCK(self); /* latency queries read the frame rate */
    self->in = in;
    self->out = out;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

/* Pictures go into a video sink's own buffers. All else comes from our pool, which outlives
 * renegotiation. */
static gboolean decide_allocation(GstBaseTransform *base, GstQuery *query)
{
    GstBufferPool *offered = NULL;
    if (GST_RETICLE_TRANSFORM(base)->out.media == GST_RETICLE_MEDIA_VIDEO &&
        gst_query_get_n_allocation_pools(query) > 0)
        gst_query_parse_nth_allocation_pool(query, 0, &offered, NULL, NULL, NULL);
    if (offered) {
        gst_object_unref(offered);
        return PARENT_CLASS->decide_allocation(base, query);
    }
    return gst_reticle_pool_decline_offers(query);
}

static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    /* The buffer goes on downstream, whose wishes then count. */
    if (!decided)
        return PARENT_CLASS->propose_allocation(base, decided, query);
    if (GST_RETICLE_TRANSFORM(base)->in.media == GST_RETICLE_MEDIA_VIDEO)
        gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static GstFlowReturn submit_input_buffer(GstBaseTransform *base, gboolean discont,
                                         GstBuffer *buffer)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    self->frame = self->n_received++;
    GST_OBJECT_LOCK(self);
    self->n_threads = (int)MIN(self->settings.n_threads, RETICLE_MAX_THREADS);
    GST_OBJECT_UNLOCK(self);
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
    *out = gst_reticle_transform_acquire(self, gst_reticle_layout_size(&self->out), &error);
    if (!*out)
        return gst_reticle_transform_fail(self, in, &error);
    PARENT_CLASS->copy_metadata(base, in, *out);
    return GST_FLOW_OK;
}

/* No element of ours moves pixels, so only what depends on their values is lost. */
static gboolean transform_meta(GstBaseTransform *base, GstBuffer *out, GstMeta *meta, GstBuffer *in)
{
    return !gst_meta_api_type_has_tag(
        meta->info->api, g_quark_from_static_string(GST_META_TAG_VIDEO_COLORSPACE_STR));
}

static GstFlowReturn transform(GstBaseTransform *base, GstBuffer *in_buffer, GstBuffer *out_buffer)
{
    GstReticleTransform *self = GST_RETICLE_TRANSFORM(base);
    g_auto(GstReticleFrame) in = {0};
    g_auto(GstReticleFrame) out = {0};
    ReticleError error;
    if (!gst_reticle_transform_map(self, in_buffer, &in, &error) ||
        !gst_reticle_frame_map(&out, &self->out, out_buffer, GST_MAP_READWRITE, NULL, &error) ||
        !OWN_CLASS(self)->process(self, &in, &out, &error))
        return gst_reticle_transform_fail(self, in_buffer, &error);
    return GST_FLOW_OK;
}

bool gst_reticle_transform_map(GstReticleTransform *self, GstBuffer *buffer, GstReticleFrame *frame,
                               ReticleError *error)
{
    return gst_reticle_frame_map(frame, &self->in, buffer, GST_MAP_READ, &self->swap, error);
}

GstBuffer *gst_reticle_transform_acquire(GstReticleTransform *self, gsize size, ReticleError *error)
{
    return gst_reticle_pool_acquire(&self->pool, size, error);
}

GstFlowReturn gst_reticle_transform_fail(GstReticleTransform *self, GstBuffer *buffer,
                                         ReticleError *error)
{
    gst_reticle_series_name_frame(error, GST_BASE_TRANSFORM_SINK_PAD(self), buffer, self->frame);
    return gst_reticle_post_error(self, error);
}

static void gst_reticle_transform_class_init(GstReticleTransformClass *klass)
{
    static const GEnumValue backends[] = {
        {GST_RETICLE_BACKEND_AUTO, "The GPU if there is one, else the CPU", "auto"},
        {GST_RETICLE_BACKEND_CPU, "The CPU", "cpu"},
        {GST_RETICLE_BACKEND_CUDA, "A CUDA device, or an error", "cuda"},
        {0},
    };
    GST_DEBUG_CATEGORY_INIT(reticle_debug, "reticle", 0, "gst-reticle's computing elements");
    gst_reticle_metas_init();

    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    g_object_class_install_property(
        object_class, PROP_BACKEND,
        g_param_spec_enum("backend", "Back end", "Where the work is done",
                          gst_reticle_enum("GstReticleBackend", backends), GST_RETICLE_BACKEND_AUTO,
                          GST_RETICLE_PARAM_READY));
    g_object_class_install_property(object_class, PROP_CUDA_DEVICE_ID,
                                    g_param_spec_int("cuda-device-id", "CUDA device",
                                                     "The GPU to use (-1 = any)", -1, G_MAXINT, -1,
                                                     GST_RETICLE_PARAM_READY));
    g_object_class_install_property(object_class, PROP_N_THREADS,
                                    g_param_spec_uint("n-threads", "Threads",
                                                      "The most threads to use (0 = all cores)", 0,
                                                      G_MAXUINT, 0, GST_RETICLE_PARAM_PLAYING));

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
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
    self->settings.cuda_device_id = -1;
    gst_reticle_framer_install(GST_BASE_TRANSFORM_SINK_PAD(self));
}
