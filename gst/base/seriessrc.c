/* GstReticleSeriesSrc: turns the frames that a subclass reads into caps, events and buffers. */
#include "base/seriessrc.h"

#include "base/errors.h"
#include "memory/pool.h"
#include "meta/resultmeta.h"

/* The base class logs in the category of the element. Every function that logs has a `self`. */
#define GST_CAT_DEFAULT gst_reticle_debug_category(self)

G_DEFINE_ABSTRACT_TYPE(GstReticleSeriesSrc, gst_reticle_series_src, GST_TYPE_PUSH_SRC)

#define OWN_CLASS(self) GST_RETICLE_SERIES_SRC_CLASS(G_OBJECT_GET_CLASS(self))

GParamSpec *gst_reticle_skip_damaged_spec(GParamFlags flags)
{
    return g_param_spec_boolean("skip-damaged", "Skip damaged frames",
                                "Warn of a damaged frame and count it as missing, instead of "
                                "failing. On a source, it also applies downstream",
                                FALSE, flags);
}

void gst_reticle_warn_of_skip(gpointer element, ReticleError *error)
{
    reticle_error_prefix(error, "skipped");
    gst_reticle_post_warning(element, error);
}

static bool skips_damaged(const GstReticleSeriesSrc *self)
{
    const GstReticleSeriesSrcSettings *settings = self->settings;
    return settings->skip_damaged;
}

static void push_event(GstReticleSeriesSrc *self, GstEvent *event)
{
    gst_pad_push_event(GST_BASE_SRC_PAD(self), event);
}

void gst_reticle_series_src_begin(GstReticleSeriesSrc *self, const char *source,
                                  GstStructure *metadata)
{
    g_assert(!self->series);
    self->series = metadata ? metadata : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    g_autofree char *name = g_filename_display_name(source);
    gst_structure_set(self->series, "source", G_TYPE_STRING, name, "skip-damaged", G_TYPE_BOOLEAN,
                      skips_damaged(self), NULL);
}

void gst_reticle_series_src_add_missing(GstReticleSeriesSrc *self, gint64 n_frames)
{
    self->n_unreported += n_frames;
}

void gst_reticle_series_src_discard(GstReticleSeriesSrc *self)
{
    gst_clear_structure(&self->series);
    self->start_sent = false;
    self->n_unreported = 0;
}

void gst_reticle_series_src_end(GstReticleSeriesSrc *self)
{
    if (self->start_sent) {
        GST_INFO_OBJECT(self, "the series ends, with %" G_GINT64_FORMAT " more frames missing",
                        self->n_unreported);
        /* The end event cannot carry a negative number. */
        if (self->n_unreported < 0)
            push_event(self, gst_reticle_frames_missing_new(self->n_unreported));
        push_event(self, gst_reticle_series_end_new((guint64)MAX(self->n_unreported, 0)));
    }
    gst_reticle_series_src_discard(self);
}

static bool same_caps(const GstReticleLayout *a, const GstReticleLayout *b)
{
    return a->media == b->media && gst_reticle_layout_same_shape(a, b) &&
           reticle_sentinel_equal(a->sentinel, b->sentinel) && a->fps_n == b->fps_n &&
           a->fps_d == b->fps_d;
}

static bool update_caps(GstReticleSeriesSrc *self, const GstReticleLayout *layout,
                        ReticleError *error)
{
    if (same_caps(layout, &self->layout))
        return true;
    g_autoptr(GstCaps) wanted = gst_reticle_layout_to_caps(layout);
    /* The peer's answer is used, and not `wanted`, because a caps filter may add a sentinel. */
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(GST_BASE_SRC_PAD(self), wanted);
    if (gst_caps_is_empty(caps)) {
        g_autofree char *text = gst_caps_to_string(wanted);
        return RETICLE_FAIL(
            error, UNSUPPORTED, "the next element does not take its frames%s: %s",
            layout->media == GST_RETICLE_MEDIA_BSLZ4 ? " (put bslz4decode after the source)" : "",
            text);
    }
    caps = gst_caps_fixate(caps);
    GST_INFO_OBJECT(self, "the frames are %" GST_PTR_FORMAT, caps);
    /* Setting caps fails while the pad is flushing. The next frame then tries again. */
    if (gst_base_src_set_caps(GST_BASE_SRC(self), caps))
        self->layout = *layout;
    return true;
}

static void log_series_start(GstReticleSeriesSrc *self)
{
    if (gst_debug_category_get_threshold(GST_CAT_DEFAULT) < GST_LEVEL_INFO)
        return;
    /* The mask would be printed whole, in hexadecimal. */
    g_autoptr(GstStructure) fields = gst_structure_copy(self->series);
    if (gst_structure_has_field(fields, "pixel-mask"))
        gst_structure_set(fields, "pixel-mask", G_TYPE_BOOLEAN, TRUE, NULL);
    GST_INFO_OBJECT(self, "a series starts: %" GST_PTR_FORMAT, fields);
}

/* Sends whatever must precede a frame: new caps, the start event, and the report of a gap. Gives
 * the layout a frame rate if it has none. */
static bool send_frame_events(GstReticleSeriesSrc *self, GstReticleLayout *layout,
                              ReticleError *error)
{
    if (!self->series)
        gst_reticle_series_src_begin(self, GST_OBJECT_NAME(self), NULL);
    if (layout->fps_n == 0) {
        double period;
        layout->fps_d = 1;
        if (gst_structure_get_double(self->series, "frame-time", &period))
            gst_reticle_layout_set_period(layout, period);
    }
    if (!update_caps(self, layout, error))
        return false;
    if (!self->start_sent) {
        log_series_start(self);
        push_event(self, gst_reticle_series_start_new(gst_structure_copy(self->series)));
        self->start_sent = true;
    }
    if (self->n_unreported != 0) {
        GST_DEBUG_OBJECT(self, "%" G_GINT64_FORMAT " frames are missing", self->n_unreported);
        push_event(self, gst_reticle_frames_missing_new(self->n_unreported));
        self->n_unreported = 0;
    }
    return true;
}

static void prefix_source(const GstReticleSeriesSrc *self, ReticleError *error)
{
    reticle_error_prefix(error, "%s", gst_structure_get_string(self->series, "source"));
}

bool gst_reticle_series_src_start_empty(GstReticleSeriesSrc *self, const GstReticleLayout *layout,
                                        ReticleError *error)
{
    GstReticleLayout timed = *layout;
    if (!send_frame_events(self, &timed, error)) {
        prefix_source(self, error);
        return false;
    }
    /* GstBaseSrc sends the segment only with a first buffer. */
    push_event(self, gst_event_new_segment(&GST_BASE_SRC(self)->segment));
    return true;
}

/* Calls read() until it gives a frame, and skips damaged ones if that is allowed. */
static GstFlowReturn read_sound_frame(GstReticleSeriesSrc *self, GstReticleSeriesFrame *frame,
                                      ReticleError *error)
{
    const GstReticleSeriesSrcClass *klass = OWN_CLASS(self);
    for (;;) {
        *frame = (GstReticleSeriesFrame){.number = self->next_index, .index = self->next_index};
        const GstFlowReturn flow = klass->read(self, frame, error);
        if (flow == GST_FLOW_OK && frame->buffer)
            return GST_FLOW_OK;
        gst_clear_buffer(&frame->buffer);
        if (flow == GST_FLOW_OK)
            continue;
        if (flow != GST_RETICLE_FLOW_DAMAGED)
            return flow;
        if (!skips_damaged(self))
            return GST_FLOW_ERROR;
        gst_reticle_warn_of_skip(self, error);
        self->next_index++;
        klass->skipped(self);
    }
}

static GstFlowReturn create(GstPushSrc *push_src, GstBuffer **result)
{
    GstReticleSeriesSrc *self = GST_RETICLE_SERIES_SRC(push_src);
    GstReticleSeriesFrame frame;
    ReticleError error;
    const GstFlowReturn flow = read_sound_frame(self, &frame, &error);
    if (flow == GST_FLOW_ERROR)
        return gst_reticle_post_error(self, &error);
    /* A series of partial projections stays open, to be merged with those of the next source. */
    if (flow == GST_FLOW_EOS && !gst_reticle_series_flag(self->series, "partial"))
        gst_reticle_series_src_end(self);
    if (flow != GST_FLOW_OK)
        return flow;

    g_autoptr(GstBuffer) buffer = frame.buffer;
    const bool is_live = gst_base_src_is_live(GST_BASE_SRC(self));
    if (!send_frame_events(self, &frame.layout, &error)) {
        /* A live stream can change its layout at any frame, so the error says at which. */
        if (is_live)
            reticle_error_prefix(&error, "frame %" G_GUINT64_FORMAT, frame.number);
        prefix_source(self, &error);
        return gst_reticle_post_error(self, &error);
    }
    gst_reticle_series_set_frame_number(buffer, frame.number);
    if (is_live) {
        /* The timestamp is left to GstBaseSrc's do-timestamp, which gives the time of arrival. */
        GST_BUFFER_OFFSET(buffer) = frame.index;
        GST_BUFFER_OFFSET_END(buffer) = frame.index + 1;
    } else {
        gst_reticle_layout_stamp(&frame.layout, buffer, frame.index);
    }
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": %zu bytes", frame.number,
                   gst_buffer_get_size(buffer));
    self->next_index = frame.index + 1;
    *result = g_steal_pointer(&buffer);
    return GST_FLOW_OK;
}

static void count_one_missing(GstReticleSeriesSrc *self)
{
    gst_reticle_series_src_add_missing(self, 1);
}

static gboolean stop(GstBaseSrc *base)
{
    GstReticleSeriesSrc *self = GST_RETICLE_SERIES_SRC(base);
    if (self->settings && OWN_CLASS(self)->close)
        OWN_CLASS(self)->close(self);
    gst_reticle_series_src_discard(self);
    gst_reticle_pool_clear(&self->pool);
    self->layout = (GstReticleLayout){0};
    self->next_index = 0;
    gst_reticle_settings_unref(g_steal_pointer(&self->settings));
    gst_reticle_settings_stop(self);
    return TRUE;
}

static gboolean start(GstBaseSrc *base)
{
    GstReticleSeriesSrc *self = GST_RETICLE_SERIES_SRC(base);
    ReticleError error;
    if (gst_reticle_settings_start(self, &error)) {
        self->settings = gst_reticle_settings_get_snapshot(self);
        if (OWN_CLASS(self)->open(self, &error))
            return TRUE;
    }
    gst_reticle_post_error(self, &error);
    /* GstBaseSrc does not call stop() after a failed start(). */
    stop(base);
    return FALSE;
}

/* There is nothing to negotiate in advance: create() sets the caps from each frame. */
static gboolean negotiate(GstBaseSrc *base)
{
    return TRUE;
}

static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query)
{
    return gst_reticle_pool_decline_offers(query);
}

static void gst_reticle_series_src_class_init(GstReticleSeriesSrcClass *klass)
{
    gst_reticle_metas_init();
    const GstReticleProperty properties[] = {
        {gst_reticle_skip_damaged_spec(GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(GstReticleSeriesSrcSettings, skip_damaged)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(GstReticleSeriesSrcSettings),
                                          .properties = properties});

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->negotiate = negotiate;
    base_class->decide_allocation = decide_allocation;
    GST_PUSH_SRC_CLASS(klass)->create = create;
    klass->skipped = count_one_missing;
}

static void gst_reticle_series_src_init(GstReticleSeriesSrc *self)
{
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
