/**
 * SECTION:element-resultjson
 *
 * Turns the results on each buffer into one line of JSON, with the same fields as the metas.
 *
 * |[
 * gst-launch-1.0 -q detectortestsrc num-buffers=20 ! framefold frames=10 ! resultjson ! \
 *     fdsink
 * ]|
 */
#include <gst/base/gstbasetransform.h>
#include <gst/video/video.h>

#include "base/errors.h"
#include "base/plugin.h"
#include "elements.h"
#include "meta/json.h"
#include "meta/resultmeta.h"

G_DECLARE_FINAL_TYPE(GstResultJson, gst_result_json, GST, RESULT_JSON, GstBaseTransform)

struct _GstResultJson {
    GstBaseTransform parent;
    guint64 n_received;
};

GST_RETICLE_ELEMENT_DEFINE(resultjson, GstResultJson, gst_result_json, GST_TYPE_BASE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category

static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **out)
{
    g_autoptr(GstBuffer) buffer = g_steal_pointer(&base->queued_buf);
    *out = NULL;
    if (!buffer)
        return GST_FLOW_OK;
    json_t *line = gst_reticle_json_from_buffer(buffer, GST_RESULT_JSON(base)->n_received++);
    char *text = gst_reticle_json_dump(line, GST_RETICLE_JSON_STYLE);
    json_decref(line);
    if (!text) {
        ReticleError error;
        reticle_error_set(&error, RETICLE_ERROR_NO_MEMORY, "out of memory for a line of JSON");
        return gst_reticle_post_error(base, &error);
    }
    GST_LOG_OBJECT(base, "%s", text);
    const size_t length = strlen(text);
    text[length] = '\n';
    *out = gst_buffer_new_wrapped_full(0, text, length + 1, 0, length + 1, text, free);
    GST_BUFFER_PTS(*out) = GST_BUFFER_PTS(buffer);
    GST_BUFFER_DURATION(*out) = GST_BUFFER_DURATION(buffer);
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
    return GST_BASE_TRANSFORM_CLASS(gst_result_json_parent_class)->sink_event(base, event);
}

static GstCaps *transform_caps(GstBaseTransform *base, GstPadDirection direction, GstCaps *caps,
                               GstCaps *filter)
{
    g_autoptr(GstCaps) other = gst_caps_is_empty(caps)
                                   ? gst_caps_new_empty()
                                   : gst_pad_get_pad_template_caps(
                                         direction == GST_PAD_SINK ? base->srcpad : base->sinkpad);
    return filter ? gst_caps_intersect_full(filter, other, GST_CAPS_INTERSECT_FIRST)
                  : g_steal_pointer(&other);
}

/* The element reads no pixels, so it accepts any stride. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static gboolean start(GstBaseTransform *base)
{
    GST_RESULT_JSON(base)->n_received = 0;
    return TRUE;
}

static void gst_result_json_class_init(GstResultJsonClass *klass)
{
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Results to JSON", "Formatter/Metadata",
        "Writes each buffer's matches or projection as a line of JSON", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, "ANY");
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, "application/x-json");
    gst_reticle_metas_init();

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->sink_event = sink_event;
    base_class->transform_caps = transform_caps;
    base_class->propose_allocation = propose_allocation;
    base_class->generate_output = generate_output;
}

static void gst_result_json_init(GstResultJson *self)
{
}
