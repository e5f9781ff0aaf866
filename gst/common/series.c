#include "common/series.h"

#include "common/resultmeta.h"

GstEvent *gst_reticle_series_start_new(GstStructure *facts)
{
    return gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, facts);
}

GstEvent *gst_reticle_series_end_new(guint64 missing)
{
    return gst_event_new_custom(
        GST_EVENT_CUSTOM_DOWNSTREAM,
        gst_structure_new(GST_RETICLE_SERIES_END, "missing", G_TYPE_UINT64, missing, NULL));
}

bool gst_reticle_series_end_parse(GstEvent *event, guint64 *missing)
{
    if (!gst_event_has_name(event, GST_RETICLE_SERIES_END))
        return false;
    if (missing && !gst_structure_get_uint64(gst_event_get_structure(event), "missing", missing))
        *missing = 0;
    return true;
}

GstStructure *gst_reticle_series_facts(GstPad *pad)
{
    for (guint i = 0;; i++) {
        g_autoptr(GstEvent) event =
            gst_pad_get_sticky_event(pad, GST_EVENT_CUSTOM_DOWNSTREAM_STICKY, i);
        if (!event)
            return NULL;
        if (gst_event_has_name(event, GST_RETICLE_SERIES_START))
            return gst_structure_copy(gst_event_get_structure(event));
    }
}

void gst_reticle_series_name_frame(ReticleError *error, GstPad *pad, GstBuffer *buffer,
                                   guint64 count)
{
    const GstStructure *frame = gst_reticle_meta_get(buffer, GST_RETICLE_META_FRAME);
    if (frame)
        gst_structure_get_uint64(frame, "frame-id", &count);
    reticle_error_prefix(error, "frame %" G_GUINT64_FORMAT, count);

    g_autoptr(GstStructure) facts = gst_reticle_series_facts(pad);
    const char *source = facts ? gst_structure_get_string(facts, "source") : NULL;
    if (source)
        reticle_error_prefix(error, "%s", source);
}
