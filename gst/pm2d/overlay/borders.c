#include "borders.h"

#include <gst/video/gstvideofilter.h>
#include <gst/video/navigation.h>

#include "meta/videotransform.h"

#define CORRECTED_KEY "GstReticleBordersCorrected"

static bool read_video_info(GstPad *pad, GstVideoInfo *info)
{
    g_autoptr(GstCaps) caps = gst_pad_get_current_caps(pad);
    return caps && gst_video_info_from_caps(info, caps);
}

/* Moves the position to where it would be if the picture filled the scaler's output. */
static GstPadProbeReturn correct(GstPad *srcpad, GstPadProbeInfo *info, gpointer data)
{
    GstEvent *event = GST_PAD_PROBE_INFO_EVENT(info);
    if (GST_EVENT_TYPE(event) != GST_EVENT_NAVIGATION)
        return GST_PAD_PROBE_OK;
    g_autoptr(GstElement) scaler = gst_pad_get_parent_element(srcpad);
    GstVideoInfo in, out;
    double x, y;
    if (!scaler || !gst_navigation_event_get_coordinates(event, &x, &y) ||
        !read_video_info(GST_BASE_TRANSFORM_SINK_PAD(scaler), &in) ||
        !read_video_info(srcpad, &out))
        return GST_PAD_PROBE_OK;
    const GstVideoRectangle box = gst_reticle_scaled_picture(scaler, &in, &out);
    if (box.w <= 0 || box.h <= 0 || (box.w == out.width && box.h == out.height))
        return GST_PAD_PROBE_OK;
    GST_PAD_PROBE_INFO_DATA(info) = event = gst_event_make_writable(event);
    gst_navigation_event_set_coordinates(event, (x - box.x) * out.width / box.w,
                                         (y - box.y) * out.height / box.h);
    return GST_PAD_PROBE_OK;
}

static bool is_scaler(GstElement *element)
{
    return GST_IS_VIDEO_FILTER(element) &&
           g_object_class_find_property(G_OBJECT_GET_CLASS(element), "add-borders");
}

/* `seen` holds the source pads so far, which ends the walk in a graph with a loop. */
static gboolean visit(GstPad *srcpad, gpointer seen)
{
    if (!g_hash_table_add(seen, srcpad))
        return FALSE;
    g_autoptr(GstElement) element = gst_pad_get_parent_element(srcpad);
    if (element && is_scaler(element) &&
        g_object_replace_data(G_OBJECT(srcpad), CORRECTED_KEY, NULL, srcpad, NULL, NULL))
        gst_pad_add_probe(srcpad, GST_PAD_PROBE_TYPE_EVENT_UPSTREAM, correct, NULL, NULL);
    g_autoptr(GstPad) sinkpad = gst_pad_get_peer(srcpad);
    if (sinkpad)
        gst_pad_forward(sinkpad, visit, seen);
    return FALSE;
}

void pm2d_correct_borders(GstPad *srcpad)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);
    visit(srcpad, seen);
}
