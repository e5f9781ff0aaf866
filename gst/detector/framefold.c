/**
 * SECTION:element-framefold
 *
 * Folds frames into their exact per-pixel sum, maximum and count of valid readings, or merges such
 * projections. Compressed frames are decoded and folded in one pass. A projection closes after
 * `frames` frames, and when the series or the stream ends or the frames change size or format, so
 * no frame is lost. It carries GstReticleProjectionMeta, and the same fields go on the bus as a
 * message named `framefold`.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include "base/errors.h"
#include "base/seriessrc.h"
#include "elements.h"
#include "gathering.h"
#include "meta/series.h"

/* The automatic batch holds about this much of decoded frames, within these bounds. */
#define BATCH_SIZE ((gsize)256 << 20)
#define SMALLEST_BATCH 4
#define LARGEST_BATCH 8
/* Compressed frames are small, and each batch costs as much as a dozen of them besides. */
#define COMPRESSED_BATCH 60
#define COMPRESSED_BATCH_SIZE ((gsize)384 << 20)

#define OWN_CAPS \
    GST_RETICLE_PLANE_CAPS(GST_RETICLE_INTEGER_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS

typedef struct {
    guint frames, batch, running_frames;
    guint64 running_interval;
    gboolean post_messages, skip_damaged;
} Settings;

G_DECLARE_FINAL_TYPE(GstFrameFold, gst_frame_fold, GST, FRAME_FOLD, GstReticleTransform)

struct _GstFrameFold {
    GstReticleTransform parent;
    /* Under the object lock. */
    Settings settings;
    char *sentinel;

    Gathering *gathering;
    GstClockTime last_pts, last_duration;
    guint64 n_projections;
    bool prerolled;
    bool source_skips;    /* the series asks for skip-damaged */
    bool series_is_void;  /* it has given no projection yet */
    guint64 frames_shown; /* in the last running projection */
    gint64 time_shown;    /* of that, or of the first frame: monotonic microseconds */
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
    PROP_SKIP_DAMAGED,
    PROP_RUNNING_FRAMES,
    PROP_RUNNING_INTERVAL,
};

static guint *count_of(Settings *settings, guint id)
{
    return id == PROP_FRAMES  ? &settings->frames
           : id == PROP_BATCH ? &settings->batch
                              : &settings->running_frames;
}

static gboolean *flag_of(Settings *settings, guint id)
{
    return id == PROP_POST_MESSAGES ? &settings->post_messages : &settings->skip_damaged;
}

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstFrameFold *self = GST_FRAME_FOLD(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_SENTINEL) {
        g_free(self->sentinel);
        self->sentinel = g_value_dup_string(value);
    } else if (id == PROP_RUNNING_INTERVAL) {
        self->settings.running_interval = g_value_get_uint64(value);
    } else if (G_VALUE_HOLDS_BOOLEAN(value)) {
        *flag_of(&self->settings, id) = g_value_get_boolean(value);
    } else {
        *count_of(&self->settings, id) = g_value_get_uint(value);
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
    else if (id == PROP_RUNNING_INTERVAL)
        g_value_set_uint64(value, self->settings.running_interval);
    else if (G_VALUE_HOLDS_BOOLEAN(value))
        g_value_set_boolean(value, *flag_of(&self->settings, id));
    else
        g_value_set_uint(value, *count_of(&self->settings, id));
    GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object)
{
    g_free(GST_FRAME_FOLD(object)->sentinel);
    g_free(GST_FRAME_FOLD(object)->gathering);
    G_OBJECT_CLASS(gst_frame_fold_parent_class)->finalize(object);
}

static Settings settings_of(GstFrameFold *self)
{
    GST_OBJECT_LOCK(self);
    const Settings settings = self->settings;
    GST_OBJECT_UNLOCK(self);
    return settings;
}

static Batch batch_of(GstFrameFold *self)
{
    GST_OBJECT_LOCK(self);
    const Settings *settings = &self->settings;
    const GstReticleLayout *in = &self->parent.in;
    guint frames = settings->batch;
    const bool automatic = frames == 0;
    /* Some cameras write over a buffer that is still held, so video is folded on arrival. */
    if (in->media != GST_RETICLE_MEDIA_SCALAR && in->media != GST_RETICLE_MEDIA_BSLZ4)
        frames = 1;
    else if (automatic && in->media == GST_RETICLE_MEDIA_BSLZ4)
        frames = COMPRESSED_BATCH;
    else if (automatic)
        frames =
            (guint)CLAMP(BATCH_SIZE / gst_reticle_layout_size(in), SMALLEST_BATCH, LARGEST_BATCH);
    const Batch batch = {
        (int)MIN(MIN(frames, GATHERING_MAX_BATCH), settings->frames ? settings->frames : G_MAXUINT),
        automatic && in->media == GST_RETICLE_MEDIA_BSLZ4 ? COMPRESSED_BATCH_SIZE : G_MAXSIZE};
    GST_OBJECT_UNLOCK(self);
    return batch;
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

static void describe(GstFrameFold *self, GstBuffer *buffer, GstReticleProjectionFacts facts)
{
    GST_BUFFER_PTS(buffer) = self->last_pts;
    GST_BUFFER_DURATION(buffer) = self->last_duration;
    g_autoptr(GstStructure) fields =
        gst_reticle_projection_describe(buffer, "framefold", self->n_projections++, &facts);
    self->prerolled = true;
    if (settings_of(self).post_messages)
        gst_element_post_message(
            GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&fields)));
}

/* Closes the projection. `*projection` is NULL if there is none. */
static GstFlowReturn close_projection(GstFrameFold *self, GstBuffer **projection)
{
    ReticleError error;
    *projection = NULL;
    if (!gathering_settle(self->gathering, &error))
        return gst_reticle_post_error(self, &error);
    GstReticleProjectionFacts facts = self->gathering->facts;
    facts.final = !gst_reticle_watch_failed(&self->watch);
    *projection = gathering_end(self->gathering);
    self->series_is_void = false;
    const GstFlowReturn flow = gst_reticle_transform_deliver(&self->parent, projection);
    if (*projection)
        describe(self, *projection, facts);
    return flow;
}

static GstFlowReturn show_progress(GstFrameFold *self, GstBuffer **projection)
{
    ReticleError error;
    *projection = gathering_copy(self->gathering, &error);
    if (!*projection)
        return gst_reticle_post_error(self, &error);
    const GstFlowReturn flow = gst_reticle_transform_deliver(&self->parent, projection);
    if (flow != GST_FLOW_OK)
        return flow;
    describe(self, *projection, self->gathering->facts);
    self->frames_shown = self->gathering->facts.frames;
    self->time_shown = g_get_monotonic_time();
    return GST_FLOW_OK;
}

static bool is_time_to_show(const GstFrameFold *self, const Settings *settings)
{
    const guint64 n_new = self->gathering->facts.frames - self->frames_shown,
                  elapsed = (guint64)(g_get_monotonic_time() - self->time_shown) * GST_USECOND;
    return n_new > 0 && ((settings->running_frames && n_new >= settings->running_frames) ||
                         (settings->running_interval && elapsed >= settings->running_interval));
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

static GstFlowReturn skip(GstFrameFold *self, GstBuffer *buffer, ReticleError *error)
{
    if (error->code != RETICLE_ERROR_DAMAGED)
        return gst_reticle_transform_fail(&self->parent, buffer, error);
    gst_reticle_series_prefix_error(error, GST_BASE_TRANSFORM_SINK_PAD(self), buffer,
                                    self->parent.frame);
    gst_reticle_warn_of_skip(self, error);
    self->gathering->facts.missing++;
    return GST_FLOW_OK;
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
    if ((settings.skip_damaged || self->source_skips) &&
        !gathering_verify(self->gathering, buffer, &error))
        return skip(self, buffer, &error);
    if (self->gathering->facts.frames == 0) {
        self->frames_shown = 0;
        self->time_shown = g_get_monotonic_time();
    }
    if (!gathering_add(self->gathering, buffer, sentinel, batch_of(self), &error))
        return gst_reticle_post_error(self, &error);
    self->last_pts = GST_BUFFER_PTS(buffer);
    self->last_duration = GST_BUFFER_DURATION(buffer);

    if (settings.frames > 0 && self->gathering->facts.frames >= settings.frames)
        return close_projection(self, projection);
    if (is_time_to_show(self, &settings))
        return show_progress(self, projection);
    preroll_downstream(self, buffer);
    return GST_FLOW_OK;
}

static void discard(GstFrameFold *self)
{
    GstBuffer *unfinished = gathering_end(self->gathering);
    gst_clear_buffer(&unfinished);
    self->prerolled = self->series_is_void = false;
    self->last_pts = self->last_duration = GST_CLOCK_TIME_NONE;
}

static bool changes_shape(GstFrameFold *self, GstEvent *event)
{
    GstCaps *caps;
    GstReticleLayout next;
    gst_event_parse_caps(event, &caps);
    return !gst_reticle_layout_from_caps(&next, caps, NULL) ||
           !gst_reticle_layout_same_shape(&next, &self->parent.in);
}

/* A projection of no frames still tells that a shard was empty, or that frames are missing. */
static void end_series(GstFrameFold *self)
{
    ReticleError error;
    if ((self->series_is_void || self->gathering->facts.missing > 0) &&
        self->parent.in.media != GST_RETICLE_MEDIA_NONE &&
        !gst_reticle_watch_failed(&self->watch) && !gathering_begin(self->gathering, &error))
        gst_reticle_post_error(self, &error);
    push_projection(self);
}

static void start_series(GstFrameFold *self, const GstStructure *facts)
{
    self->source_skips = gst_reticle_series_flag(facts, "skip-damaged");
    if (gst_reticle_series_flag(facts, "partial"))
        return;
    push_projection(self);
    self->series_is_void = true;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    const GstEventType type = GST_EVENT_TYPE(event);
    guint64 missing;
    gst_reticle_watch_event(&self->watch, event);
    gint64 gap = 0;
    /* A gap event would claim that nothing comes for a time that the open projection may cover. */
    if (type == GST_EVENT_GAP || gst_reticle_frames_missing_parse(event, &gap)) {
        self->gathering->facts.missing =
            (guint64)MAX((gint64)self->gathering->facts.missing + gap, 0);
        gst_event_unref(event);
        return TRUE;
    }
    if (type == GST_EVENT_FLUSH_STOP) {
        discard(self);
    } else if (gst_reticle_series_end_parse(event, &missing)) {
        self->gathering->facts.missing += missing;
        end_series(self);
    } else if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        start_series(self, gst_event_get_structure(event));
    } else if (type == GST_EVENT_EOS) {
        self->series_is_void = false;
        end_series(self);
    } else if (type == GST_EVENT_SEGMENT_DONE ||
               (type == GST_EVENT_CAPS && changes_shape(self, event))) {
        push_projection(self);
    }
    return PARENT_CLASS->sink_event(base, event);
}

/* A projection has its last frame's time, so it is late only by the fold of its last batch. For a
 * pipeline that keeps up, that takes no longer than the batch took to arrive. */
static void add_latency(GstFrameFold *self, GstQuery *query)
{
    const guint batch = (guint)batch_of(self).frames;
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
        !gathering_fold_waiting(self->gathering, GST_QUERY_TYPE(query) == GST_QUERY_DRAIN, &error))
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
            (guint)batch_of(self).frames, 0);
    return PARENT_CLASS->propose_allocation(base, decided, query);
}

static gboolean start(GstBaseTransform *base)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    if (!PARENT_CLASS->start(base))
        return FALSE;
    self->n_projections = 0;
    self->source_skips = false;
    discard(self);
    gst_reticle_watch_start(&self->watch, base->sinkpad);
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    discard(GST_FRAME_FOLD(base));
    gathering_clear(GST_FRAME_FOLD(base)->gathering);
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
                          "Frames that are held and folded in one pass (0 = automatic; over "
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
    g_object_class_install_property(object_class, PROP_SKIP_DAMAGED,
                                    gst_reticle_skip_damaged_spec(GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_RUNNING_FRAMES,
        g_param_spec_uint("running-frames", "Running frames",
                          "Also emit the projection so far after every so many frames (0 = never)",
                          0, G_MAXUINT, 0, GST_RETICLE_PARAM_PLAYING));
    g_object_class_install_property(
        object_class, PROP_RUNNING_INTERVAL,
        g_param_spec_uint64(
            "running-interval", "Running interval",
            "Also emit the projection so far after every so many nanoseconds (0 = never)", 0,
            G_MAXUINT64, 0, GST_RETICLE_PARAM_PLAYING));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Frame folder", "Filter/Analyzer/Video",
        "Folds frames into an exact sum, maximum and count", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK,
                                    OWN_CAPS "; " GST_RETICLE_BSLZ4_CAPS "; " GST_RETICLE_GREY_CAPS,
                                    OWN_CAPS "; " GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->src_event = src_event;
    base_class->query = query;
    base_class->propose_allocation = propose_allocation;
    base_class->generate_output = generate_output;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_fold_check;
}

static void gst_frame_fold_init(GstFrameFold *self)
{
    self->settings.post_messages = TRUE;
    self->gathering = g_new0(Gathering, 1);
    self->gathering->element = &self->parent;
    self->sentinel = g_strdup("auto");
}
