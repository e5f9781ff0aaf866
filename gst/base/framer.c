#include "base/framer.h"

#include <gst/base/gstadapter.h>

#include "base/errors.h"
#include "bslz4/bslz4.h"
#include "meta/layout.h"

typedef struct {
    GstPadChainFunction chain;
    GstPadEventFunction event;
    GstAdapter *bytes;
    GstReticleLayout layout;
    bool is_byte_stream; /* buffers begin and end anywhere in a frame */
    bool warned;         /* of an oversized buffer, since the caps were set */
} Framer;

/* The size of the first frame in the adapter, or 0 if that frame is still incomplete. */
static gsize next_size(const Framer *framer)
{
    const GstReticleLayout *layout = &framer->layout;
    const gsize available = gst_adapter_available(framer->bytes);
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4 || available == 0)
        return available >= gst_reticle_layout_size(layout) ? gst_reticle_layout_size(layout) : 0;
    const gsize size = reticle_bslz4_measure(gst_adapter_map(framer->bytes, available), available,
                                             gst_reticle_layout_pixels(layout),
                                             gst_reticle_layout_pixel_size(layout));
    gst_adapter_unmap(framer->bytes);
    return size;
}

/* Video buffers may be padded, so a larger one is no error. But one with room for a second frame
 * probably holds frames that would be lost unnoticed. */
static void warn_if_oversized(Framer *framer, GstObject *element, GstBuffer *buffer)
{
    const GstReticleLayout *layout = &framer->layout;
    const gsize size = gst_buffer_get_size(buffer);
    if (framer->warned || layout->media != GST_RETICLE_MEDIA_VIDEO || layout->on_device ||
        size / 2 < layout->video.size)
        return;
    framer->warned = true;
    ReticleError error;
    reticle_error_set(&error, RETICLE_ERROR_INVALID,
                      "a buffer holds %zu bytes, but a %dx%d frame takes %zu; only its first frame "
                      "is read. If it holds several, put rawvideoparse before this element",
                      size, layout->width, layout->height, layout->video.size);
    gst_reticle_post_warning(element, &error);
}

/* A source of known size, a file and a file descriptor deliver bytes. appsrc also uses a byte
 * segment by default, but each of its buffers is a frame, and one of the wrong size must stay an
 * error. */
static bool is_byte_stream(GstPad *pad, const GstSegment *segment)
{
    if (segment->format != GST_FORMAT_BYTES)
        return false;
    gint64 size;
    if (gst_pad_peer_query_duration(pad, GST_FORMAT_BYTES, &size) && size > 0)
        return true;
    g_autoptr(GstQuery) query = gst_query_new_uri();
    g_autofree char *uri = NULL;
    if (gst_pad_peer_query(pad, query))
        gst_query_parse_uri(query, &uri);
    return uri && (g_str_has_prefix(uri, "fd:") || g_str_has_prefix(uri, "file:"));
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    Framer *framer = pad->chaindata;
    if (framer->layout.media == GST_RETICLE_MEDIA_NONE || gst_buffer_get_video_meta(buffer))
        return framer->chain(pad, parent, buffer);
    if (!framer->is_byte_stream) {
        warn_if_oversized(framer, parent, buffer);
        return framer->chain(pad, parent, buffer);
    }
    gst_adapter_push(framer->bytes, buffer);
    GstFlowReturn flow = GST_FLOW_OK;
    for (gsize size; flow == GST_FLOW_OK && (size = next_size(framer)) > 0;)
        flow = framer->chain(pad, parent, gst_adapter_take_buffer(framer->bytes, size));
    if (flow != GST_FLOW_OK)
        gst_adapter_clear(framer->bytes);
    return flow;
}

static gboolean event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    Framer *framer = pad->chaindata;
    const GstEventType type = GST_EVENT_TYPE(event);
    if (type == GST_EVENT_CAPS) {
        GstCaps *caps;
        gst_event_parse_caps(event, &caps);
        framer->warned = false;
        if (!gst_reticle_layout_from_caps(&framer->layout, caps, NULL))
            framer->layout = (GstReticleLayout){0};
    } else if (type == GST_EVENT_SEGMENT) {
        const GstSegment *segment;
        gst_event_parse_segment(event, &segment);
        framer->is_byte_stream = is_byte_stream(pad, segment);
    } else if (type == GST_EVENT_FLUSH_STOP || type == GST_EVENT_STREAM_START) {
        gst_adapter_clear(framer->bytes);
    } else if (type == GST_EVENT_EOS && gst_adapter_available(framer->bytes) > 0) {
        framer->chain(pad, parent,
                      gst_adapter_take_buffer(framer->bytes, gst_adapter_available(framer->bytes)));
    }
    return framer->event(pad, parent, event);
}

static void framer_free(gpointer framer)
{
    g_object_unref(((Framer *)framer)->bytes);
    g_free(framer);
}

void gst_reticle_framer_install(GstPad *sinkpad)
{
    Framer *framer = g_new(Framer, 1);
    *framer = (Framer){.chain = GST_PAD_CHAINFUNC(sinkpad),
                       .event = GST_PAD_EVENTFUNC(sinkpad),
                       .bytes = gst_adapter_new()};
    gst_pad_set_chain_function_full(sinkpad, chain, framer, framer_free);
    gst_pad_set_event_function(sinkpad, event);
}
