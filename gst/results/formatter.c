#include "formatter.h"

#include <gst/video/video.h>

#include "base/errors.h"
#include "lines/fieldpath.h"
#include "meta/resultmeta.h"

G_DEFINE_ABSTRACT_TYPE(GstResultFormatter, gst_result_formatter, GST_TYPE_BASE_TRANSFORM)
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_result_formatter_parent_class)
#define FORMATTER(object) ((GstResultFormatter *)(object))

/* Takes over the line, and gives it the times of `frame`. */
static GstBuffer *wrap_line(GstResultFormatter *self, GBytes *line, GstBuffer *frame)
{
    gsize size;
    const char *text = g_bytes_get_data(line, &size);
    GST_CAT_LOG_OBJECT(gst_reticle_debug_category(self), self, "%.*s", (int)size, text);
    GstBuffer *buffer = size ? gst_buffer_new_wrapped_bytes(line) : gst_buffer_new();
    g_bytes_unref(line);
    GST_BUFFER_PTS(buffer) = GST_BUFFER_PTS(frame);
    GST_BUFFER_DURATION(buffer) = GST_BUFFER_DURATION(frame);
    return buffer;
}

/* A sink holds the whole pipeline in PAUSED until it gets data, so a frame with no line sends a
 * gap. */
static void push_gap(GstBaseTransform *base, GstBuffer *frame)
{
    const GstClockTime time =
        GST_BUFFER_PTS_IS_VALID(frame) ? GST_BUFFER_PTS(frame) : base->segment.start;
    gst_pad_push_event(base->srcpad, gst_event_new_gap(time, GST_BUFFER_DURATION(frame)));
}

static void drop_pending(GstResultFormatter *self)
{
    g_queue_clear_full(&self->pending, (GDestroyNotify)gst_buffer_unref);
}

static bool queue_lines(GstResultFormatter *self, GstBuffer *frame, ReticleError *error)
{
    /* Lines are left over if a push has failed, as in a flush. */
    drop_pending(self);
    if (self->n_received == 0 && self->header)
        g_queue_push_tail(&self->pending, gst_buffer_ref(self->header));
    GQueue lines = G_QUEUE_INIT;
    const bool written =
        gst_reticle_lines_write_buffer(self->lines, frame, self->n_received++, &lines, error);
    if (written && lines.length == 0)
        push_gap(&self->parent, frame);
    for (GBytes *line; (line = g_queue_pop_head(&lines));)
        g_queue_push_tail(&self->pending, wrap_line(self, line, frame));
    for (ReticleError warning; gst_reticle_lines_pop_warning(self->lines, &warning);)
        gst_reticle_post_warning(self, &warning);
    return written;
}

/* GstBaseTransform calls this until it gives no buffer. Each line is a buffer of its own, and so a
 * datagram or a message of its own in a sink that sends those. */
static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **out)
{
    g_autoptr(GstBuffer) frame = g_steal_pointer(&base->queued_buf);
    ReticleError error;
    *out = NULL;
    if (frame && !queue_lines(FORMATTER(base), frame, &error))
        return gst_reticle_post_error(base, &error);
    *out = g_queue_pop_head(&FORMATTER(base)->pending);
    return GST_FLOW_OK;
}

/* Replaces a byte segment by a time segment. A byte segment gives a position in the input file, and
 * a file sink would seek to that position in the output. */
static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    const GstSegment *segment = NULL;
    if (GST_EVENT_TYPE(event) == GST_EVENT_SEGMENT)
        gst_event_parse_segment(event, &segment);
    if (segment && segment->format == GST_FORMAT_BYTES) {
        GstSegment in_time;
        gst_segment_init(&in_time, GST_FORMAT_TIME);
        gst_event_take(&event, gst_event_new_segment(&in_time));
    }
    return PARENT_CLASS->sink_event(base, event);
}

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter)
{
    g_autoptr(GstCaps) other = gst_caps_is_empty(caps)
                                   ? gst_caps_new_empty()
                                   : gst_pad_get_pad_template_caps(
                                         direction == GST_PAD_SINK ? base->srcpad : base->sinkpad);
    /* tcpserversink sends the caps' `streamheader` to each client that connects. */
    GST_OBJECT_LOCK(base);
    if (direction == GST_PAD_SINK && FORMATTER(base)->header) {
        g_auto(GValue) headers = G_VALUE_INIT;
        GValue header = G_VALUE_INIT;
        gst_value_set_buffer(g_value_init(&header, GST_TYPE_BUFFER), FORMATTER(base)->header);
        gst_value_array_append_and_take_value(gst_value_array_init(&headers, 1), &header);
        other = gst_caps_make_writable(other);
        gst_caps_set_value(other, "streamheader", &headers);
    }
    GST_OBJECT_UNLOCK(base);
    return filter ? gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST)
                  : g_steal_pointer(&other);
}

/* The element reads no pixels, so it accepts any stride. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static void set_header(GstResultFormatter *self, GBytes *text)
{
    g_autoptr(GstBuffer) header = text ? gst_buffer_new_wrapped_bytes(text) : NULL;
    if (header)
        GST_BUFFER_FLAG_SET(header, GST_BUFFER_FLAG_HEADER);
    GST_OBJECT_LOCK(self);
    gst_buffer_replace(&self->header, header);
    GST_OBJECT_UNLOCK(self);
}

static gboolean stop(GstBaseTransform *base)
{
    GstResultFormatter *self = FORMATTER(base);
    drop_pending(self);
    set_header(self, NULL);
    g_clear_pointer(&self->lines, gst_reticle_lines_free);
    gst_reticle_settings_stop(self);
    return TRUE;
}

static gboolean start(GstBaseTransform *base)
{
    GstResultFormatter *self = FORMATTER(base);
    const GstResultFormatterClass *klass = (GstResultFormatterClass *)G_OBJECT_GET_CLASS(self);
    ReticleError error;
    if (gst_reticle_settings_start(self, &error)) {
        GST_RETICLE_AUTO_SETTINGS const GstReticleLineSettings *settings =
            gst_reticle_settings_get_snapshot(self);
        self->lines = gst_reticle_lines_new(klass->format, settings, &error);
    }
    if (!self->lines) {
        gst_reticle_post_error(self, &error);
        stop(base);
        return FALSE;
    }
    g_autoptr(GBytes) header = gst_reticle_lines_header(self->lines);
    set_header(self, header);
    self->n_received = 0;
    return TRUE;
}

void gst_result_formatter_class_setup(gpointer element_class, GstReticleLineFormat format,
                                      const char *caps, const GstReticleProperty *properties)
{
    static const GEnumValue pers[] = {
        {GST_RETICLE_PER_FRAME, "Each frame", "frame"},
        {GST_RETICLE_PER_MATCH, "Each match in each frame", "match"},
        {GST_RETICLE_PER_NEW_PART, "Each tracked part, once", "new-part"},
        {GST_RETICLE_PER_CROSSING, "Each part as it crosses the count-line", "crossing"},
        {0},
    };
    static const GEnumValue line_ends[] = {
        {GST_RETICLE_LINE_END_LF, "A line feed", "lf"},
        {GST_RETICLE_LINE_END_CRLF, "A carriage return and a line feed", "crlf"},
        {GST_RETICLE_LINE_END_CR, "A carriage return", "cr"},
        {GST_RETICLE_LINE_END_NONE, "Nothing", "none"},
        {0},
    };
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticlePer per =
        format == GST_RETICLE_LINES_JSON ? GST_RETICLE_PER_FRAME : GST_RETICLE_PER_MATCH;
    const GstReticleProperty shared[] = {
        {g_param_spec_enum("per", "Per", "What gets a line",
                           gst_reticle_enum("GstReticlePer", pers), (int)per, flags),
         LINE_SETTING(per)},
        {g_param_spec_uint("min-age", "Minimum age",
                           "With per=new-part, the earlier frames in which a part must have been "
                           "found before it gets its line",
                           0, G_MAXINT, 0, flags),
         LINE_SETTING(min_age)},
        {g_param_spec_int64("heartbeat", "Heartbeat",
                            "Nanoseconds without a line after which a frame with no part gets one "
                            "(0 = every such frame, -1 = never)",
                            -1, G_MAXINT64, -1, flags),
         LINE_SETTING(heartbeat)},
        {g_param_spec_enum("line-end", "Line end", "What follows each line",
                           gst_reticle_enum("GstReticleLineEnd", line_ends),
                           GST_RETICLE_LINE_END_LF, flags),
         LINE_SETTING(line_end)},
    };
    g_autoptr(GArray) all = g_array_new(TRUE, FALSE, sizeof(GstReticleProperty));
    for (; properties->spec; properties++)
        g_array_append_vals(all, properties, 1);
    g_array_append_vals(all, shared, G_N_ELEMENTS(shared));
    gst_reticle_properties_install(
        element_class, &(GstReticlePropertyTable){.size = sizeof(GstReticleLineSettings),
                                                  .properties = (GstReticleProperty *)all->data});
    ((GstResultFormatterClass *)element_class)->format = format;
    gst_reticle_add_pad_template(element_class, GST_PAD_SINK, "ANY");
    gst_reticle_add_pad_template(element_class, GST_PAD_SRC, caps);
}

static void gst_result_formatter_class_init(GstResultFormatterClass *klass)
{
    gst_reticle_metas_init();
    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->transform_caps = transform_caps;
    base_class->propose_allocation = propose_allocation;
    base_class->generate_output = generate_output;
}

static void gst_result_formatter_init(GstResultFormatter *self)
{
}
