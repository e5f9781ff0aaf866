#include "base/framer.h"

#include <gst/base/gstadapter.h>

#include "bslz4/bslz4.h"
#include "meta/layout.h"

typedef struct {
    GstPadChainFunction chain;
    GstPadEventFunction event;
    GstAdapter *bytes;
    GstReticleLayout layout;
    bool from_file;
} Framer;

/* The size of the frame that the bytes begin with, or 0 if it is not all there. */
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

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *buffer)
{
    const Framer *framer = pad->chaindata;
    if (!framer->from_file || framer->layout.media == GST_RETICLE_MEDIA_NONE ||
        gst_buffer_get_video_meta(buffer))
        return framer->chain(pad, parent, buffer);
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
        if (!gst_reticle_layout_from_caps(&framer->layout, caps, NULL))
            framer->layout = (GstReticleLayout){0};
    } else if (type == GST_EVENT_SEGMENT) {
        const GstSegment *segment;
        gint64 size;
        gst_event_parse_segment(event, &segment);
        framer->from_file = segment->format == GST_FORMAT_BYTES &&
                            gst_pad_peer_query_duration(pad, GST_FORMAT_BYTES, &size) && size > 0;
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
