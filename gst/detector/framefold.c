/**
 * SECTION:element-framefold
 *
 * Folds frames into their exact per-pixel sum, maximum and count of valid readings, or merges such
 * projections. A projection closes after `frames` frames, and when the series or the stream ends or
 * the frames change size or format, so no frame is lost. It carries GstReticleProjectionMeta, and
 * the same fields go on the bus as a message named `framefold`.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! bslz4decode ! framefold ! hdf5sink
 * location=projection.h5
 * ]|
 */
#include "common/failure.h"
#include "common/series.h"
#include "detector/elements.h"
#include "detector/gathering.h"

/* The automatic batch holds about this much of frames, within these bounds. */
#define BATCH_SIZE ((gsize)256 << 20)
#define SMALLEST_BATCH 4
#define LARGEST_BATCH 8

typedef struct {
    guint frames, batch;
    gboolean post_messages;
} Settings;

G_DECLARE_FINAL_TYPE(GstFrameFold, gst_frame_fold, GST, FRAME_FOLD, GstReticleTransform)

struct _GstFrameFold {
    GstReticleTransform parent;
    /* Under the object lock. */
    Settings settings;
    char *sentinel;

    Gathering gathering;
    GstClockTime last_pts, last_duration;
    guint64 n_projections;
    bool prerolled;
    GstReticleWatch watch;
};

G_DEFINE_TYPE(GstFrameFold, gst_frame_fold, GST_TYPE_RETICLE_TRANSFORM)
GST_ELEMENT_REGISTER_DEFINE(framefold, "framefold", GST_RANK_NONE, gst_frame_fold_get_type())
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_frame_fold_parent_class)

enum {
    PROP_FRAMES = 1,
    PROP_BATCH,
    PROP_SENTINEL,
    PROP_POST_MESSAGES,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstFrameFold *self = GST_FRAME_FOLD(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_SENTINEL) {
        g_free(self->sentinel);
        self->sentinel = g_value_dup_string(value);
    } else if (id == PROP_POST_MESSAGES) {
        self->settings.post_messages = g_value_get_boolean(value);
    } else {
        *(id == PROP_FRAMES ? &self->settings.frames : &self->settings.batch) =
            g_value_get_uint(value);
    }
    GST_OBJECT_UNLOCK(self);
    if (id == PROP_FRAMES || id == PROP_BATCH)
        gst_element_post_message(GST_ELEMENT(self), gst_message_new_latency(GST_OBJECT(self)));
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstFrameFold *self = GST_FRAME_FOLD(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_SENTINEL)
        g_value_set_string(value, self->sentinel);
    else if (id == PROP_POST_MESSAGES)
        g_value_set_boolean(value, self->settings.post_messages);
    else
        g_value_set_uint(value, id == PROP_FRAMES ? self->settings.frames : self->settings.batch);
    GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object)
{
    g_free(GST_FRAME_FOLD(object)->sentinel);
    G_OBJECT_CLASS(gst_frame_fold_parent_class)->finalize(object);
}

/* The settings, with the batch that they come to for these frames. */
static Settings settings_of(GstFrameFold *self)
{
    GST_OBJECT_LOCK(self);
    Settings settings = self->settings;
    const GstReticleLayout *in = &self->parent.in;
    /* Some cameras write over a buffer that is still held, so video is folded on arrival. */
    if (in->media != GST_RETICLE_MEDIA_SCALAR)
        settings.batch = 1;
    else if (settings.batch == 0)
        settings.batch =
            (guint)CLAMP(BATCH_SIZE / gst_reticle_layout_size(in), SMALLEST_BATCH, LARGEST_BATCH);
    GST_OBJECT_UNLOCK(self);
    settings.batch = MIN(settings.batch, GATHERING_MAX_BATCH);
    if (settings.frames > 0)
        settings.batch = MIN(settings.batch, settings.frames);
    return settings;
}

static bool choose_sentinel(GstFrameFold *self, ReticleSentinel *sentinel, ReticleError *error)
{
    *sentinel = self->parent.in.sentinel;
    GST_OBJECT_LOCK(self);
    const bool chosen =
        !self->sentinel || g_str_equal(self->sentinel, "auto") ||
        reticle_sentinel_parse(self->sentinel, self->parent.in.format, sentinel, error);
    GST_OBJECT_UNLOCK(self);
    return chosen;
}

/* Closes the projection. `*projection` is NULL if there is none. */
static GstFlowReturn close_projection(GstFrameFold *self, GstBuffer **projection)
{
    ReticleError error;
    *projection = NULL;
    if (!gathering_fold_waiting(&self->gathering, &self->parent, &error))
        return gst_reticle_post_error(self, &error);
    GstReticleProjectionFacts facts = self->gathering.facts;
    facts.final = !gst_reticle_watch_failed(&self->watch);
    GstBuffer *buffer = *projection = gathering_end(&self->gathering);
    if (!buffer)
        return GST_FLOW_OK;

    GST_BUFFER_PTS(buffer) = self->last_pts;
    GST_BUFFER_DURATION(buffer) = self->last_duration;
    g_autoptr(GstStructure) fields =
        gst_reticle_result_new("framefold", self->n_projections++, buffer);
    gst_reticle_result_set_projection(fields, &facts);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_PROJECTION, fields);
    if (settings_of(self).post_messages)
        gst_element_post_message(
            GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&fields)));
    return GST_FLOW_OK;
}

/* From an event, which has no flow return to carry a failure upstream. */
static void push_projection(GstFrameFold *self)
{
    GstBuffer *projection;
    if (close_projection(self, &projection) != GST_FLOW_OK || !projection)
        return;
    const GstFlowReturn flow = gst_pad_push(GST_BASE_TRANSFORM_SRC_PAD(self), projection);
    if (flow == GST_FLOW_NOT_NEGOTIATED)
        GST_ELEMENT_FLOW_ERROR(self, flow);
}

/* A sink that waited for the first projection would hold up the other branches of a tee. */
static void preroll_downstream(GstFrameFold *self, GstBuffer *first)
{
    if (!self->prerolled && GST_BASE_TRANSFORM(self)->segment.format == GST_FORMAT_TIME &&
        GST_BUFFER_PTS_IS_VALID(first))
        gst_pad_push_event(GST_BASE_TRANSFORM_SRC_PAD(self),
                           gst_event_new_gap(GST_BUFFER_PTS(first), GST_BUFFER_DURATION(first)));
    self->prerolled = true;
}

static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **projection)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    g_autoptr(GstBuffer) buffer = g_steal_pointer(&base->queued_buf);
    *projection = NULL;
    if (!buffer)
        return GST_FLOW_OK;

    const Settings settings = settings_of(self);
    ReticleSentinel sentinel;
    ReticleError error;
    if (!choose_sentinel(self, &sentinel, &error))
        return gst_reticle_post_error(self, &error);
    if (!gathering_add(&self->gathering, &self->parent, buffer, sentinel, (int)settings.batch,
                       &error))
        return gst_reticle_transform_fail(&self->parent, buffer, &error);
    self->last_pts = GST_BUFFER_PTS(buffer);
    self->last_duration = GST_BUFFER_DURATION(buffer);

    if (settings.frames == 0 || self->gathering.facts.frames < settings.frames) {
        preroll_downstream(self, buffer);
        return GST_FLOW_OK;
    }
    self->prerolled = true;
    return close_projection(self, projection);
}

static void discard(GstFrameFold *self)
{
    GstBuffer *unfinished = gathering_end(&self->gathering);
    gst_clear_buffer(&unfinished);
    self->prerolled = false;
}

static bool changes_shape(GstFrameFold *self, GstEvent *event)
{
    GstCaps *caps;
    GstReticleLayout next;
    gst_event_parse_caps(event, &caps);
    return !gst_reticle_layout_from_caps(&next, caps, NULL) ||
           !gst_reticle_layout_same_shape(&next, &self->parent.in);
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    const GstEventType type = GST_EVENT_TYPE(event);
    guint64 missing;
    gst_reticle_watch_event(&self->watch, event);
    if (type == GST_EVENT_GAP) {
        /* It would claim that nothing comes for a time that the open projection may cover. */
        gst_event_unref(event);
        return TRUE;
    }
    if (type == GST_EVENT_FLUSH_STOP) {
        discard(self);
    } else if (gst_reticle_series_end_parse(event, &missing)) {
        self->gathering.facts.missing += missing;
        push_projection(self);
    } else if (type == GST_EVENT_EOS || type == GST_EVENT_SEGMENT_DONE ||
               gst_event_has_name(event, GST_RETICLE_SERIES_START) ||
               (type == GST_EVENT_CAPS && changes_shape(self, event))) {
        push_projection(self);
    }
    return PARENT_CLASS->sink_event(base, event);
}

/* A projection has its last frame's time, so it is late only by the fold of its last batch. For a
 * pipeline that keeps up, that takes no longer than the batch took to arrive. */
static void add_latency(GstFrameFold *self, GstQuery *query)
{
    const guint batch = settings_of(self).batch;
    GST_OBJECT_LOCK(self);
    const GstClockTime own = gst_reticle_layout_time(&self->parent.in, batch);
    GST_OBJECT_UNLOCK(self);
    gboolean live;
    GstClockTime min, max;
    gst_query_parse_latency(query, &live, &min, &max);
    if (GST_CLOCK_TIME_IS_VALID(own))
        gst_query_set_latency(query, live, min + own,
                              GST_CLOCK_TIME_IS_VALID(max) ? max + own : max);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    ReticleError error;
    /* Upstream wants its buffers back. */
    if (direction == GST_PAD_SINK &&
        (GST_QUERY_TYPE(query) == GST_QUERY_DRAIN ||
         GST_QUERY_TYPE(query) == GST_QUERY_ALLOCATION) &&
        !gathering_fold_waiting(&self->gathering, &self->parent, &error))
        gst_reticle_post_error(self, &error);
    if (!PARENT_CLASS->query(base, direction, query))
        return FALSE;
    if (direction == GST_PAD_SRC && GST_QUERY_TYPE(query) == GST_QUERY_LATENCY)
        add_latency(self, query);
    return TRUE;
}

/* Tells an upstream pool how many buffers a batch holds on to. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    if (self->parent.in.media == GST_RETICLE_MEDIA_SCALAR)
        gst_query_add_allocation_pool(
            query, NULL, (guint)MIN(gst_reticle_layout_size(&self->parent.in), G_MAXUINT),
            settings_of(self).batch, 0);
    return PARENT_CLASS->propose_allocation(base, decided, query);
}

static gboolean start(GstBaseTransform *base)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    if (!PARENT_CLASS->start(base))
        return FALSE;
    self->n_projections = 0;
    gst_reticle_watch_start(&self->watch, base->sinkpad);
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    discard(GST_FRAME_FOLD(base));
    gst_reticle_watch_stop(&GST_FRAME_FOLD(base)->watch);
    return PARENT_CLASS->stop(base);
}

/* A late frame is still part of the sum, whatever the `qos` property says. */
static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) != GST_EVENT_QOS)
        return PARENT_CLASS->src_event(base, event);
    gst_event_unref(event);
    return TRUE;
}

static void gst_frame_fold_class_init(GstFrameFoldClass *klass)
{
    static const char *const kept_fields[] = {"format", "width", "height", NULL};
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    g_object_class_install_property(
        object_class, PROP_FRAMES,
        g_param_spec_uint("frames", "Frames",
                          "Frames per projection (0 = until the series or the stream ends)", 0,
                          RETICLE_FOLD_MAX_FRAMES, 0, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_BATCH,
        g_param_spec_uint("batch", "Batch",
                          "Scalar frames that are held and folded in one pass (0 = automatic; over "
                          "64 counts as 64)",
                          0, G_MAXUINT, 0, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_SENTINEL,
        g_param_spec_string(
            "sentinel", "Sentinel",
            "The pixel value to skip: a number, \"none\", or \"auto\" for that of the caps", "auto",
            GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(object_class, PROP_POST_MESSAGES,
                                    g_param_spec_boolean("post-messages", "Post messages",
                                                         "Announce each projection on the bus",
                                                         TRUE, GST_RETICLE_PARAM_PLAYING));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Frame folder", "Filter/Analyzer/Video",
        "Folds frames into an exact sum, maximum and count", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(
        klass, GST_PAD_SINK,
        GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS) "; " GST_RETICLE_GREY_CAPS
                                                            "; " GST_RETICLE_PROJECTION_CAPS);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS);

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->src_event = src_event;
    base_class->query = query;
    base_class->propose_allocation = propose_allocation;
    base_class->generate_output = generate_output;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
}

static void gst_frame_fold_init(GstFrameFold *self)
{
    self->settings.post_messages = TRUE;
    self->sentinel = g_strdup("auto");
}
