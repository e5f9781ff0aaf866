#include "base/pacing.h"

#include "base/plugin.h"

/* Dropping stops once it has lasted this many times the processing time of the last frame. A
 * backlog that this element caused is gone by then, so frames that are still late are late for
 * another reason, and dropping them would only lose results. */
#define MAX_DROP_TIME_RATIO 20

static void query_source_latency(GstReticlePacing *pacing, GstBaseTransform *element)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean is_live = FALSE;
    pacing->knows_source = gst_pad_peer_query(element->sinkpad, query);
    if (pacing->knows_source)
        gst_query_parse_latency(query, &is_live, &pacing->source_latency, NULL);
    pacing->is_live = is_live;
}

/* The pipeline's running time, or GST_CLOCK_TIME_NONE unless the element is playing. */
static GstClockTime running_time_now(GstElement *element)
{
    GST_OBJECT_LOCK(element);
    const bool plays = GST_STATE(element) == GST_STATE_PLAYING;
    GST_OBJECT_UNLOCK(element);
    return plays ? gst_element_get_current_running_time(element) : GST_CLOCK_TIME_NONE;
}

static void report_drop(GstReticlePacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                        GstClockTime running_time, GstClockTimeDiff lateness)
{
    const GstClockTime pts = GST_BUFFER_PTS(buffer), period = GST_BUFFER_DURATION(buffer);
    GstMessage *message = gst_message_new_qos(
        GST_OBJECT(element), TRUE, running_time,
        gst_segment_to_stream_time(&element->segment, GST_FORMAT_TIME, pts), pts, period);
    const double load = GST_CLOCK_TIME_IS_VALID(period) && period > 0
                            ? (double)(pacing->work_end - pacing->work_start) / (double)period
                            : 1;
    gst_message_set_qos_values(message, lateness, load, 1000000);
    gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, pacing->n_processed,
                              ++pacing->n_dropped);
    GST_CAT_DEBUG_OBJECT(gst_reticle_debug_category(element), element,
                         "dropping a frame that is %.1f ms late", (double)lateness / GST_MSECOND);
    gst_element_post_message(GST_ELEMENT(element), message);
}

/* Returns whether the frame is too late, and reports it if so. Lateness counts from the smallest
 * seen so far: a delay that every frame has is an offset in the source's timestamps, not a backlog.
 */
static bool drop_if_late(GstReticlePacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                         GstClockTime max_lateness, bool may_drop)
{
    const GstClockTime running_time = gst_segment_to_running_time(
                           &element->segment, GST_FORMAT_TIME, GST_BUFFER_PTS(buffer)),
                       time = running_time_now(GST_ELEMENT(element));
    if (!GST_CLOCK_TIME_IS_VALID(running_time) || !GST_CLOCK_TIME_IS_VALID(time))
        return false;
    const GstClockTimeDiff lateness =
        MAX(GST_CLOCK_DIFF(running_time + pacing->source_latency, time), 0);
    const bool advances = pacing->has_timestamp && running_time > pacing->last_running_time;
    pacing->min_lateness = advances ? MIN(pacing->min_lateness, lateness) : lateness;
    pacing->last_running_time = running_time;
    pacing->has_timestamp = true;
    if (!may_drop || (GstClockTime)(lateness - pacing->min_lateness) <= max_lateness)
        return false;
    report_drop(pacing, element, buffer, running_time, lateness);
    return true;
}

bool gst_reticle_pacing_admit(GstReticlePacing *pacing, GstBaseTransform *element,
                              GstBuffer *buffer, GstClockTime max_lateness)
{
    if (!pacing->knows_source)
        query_source_latency(pacing, element);
    const GstClockTime now = gst_util_get_timestamp();
    if (pacing->is_live && element->segment.format == GST_FORMAT_TIME &&
        drop_if_late(pacing, element, buffer, max_lateness,
                     now - pacing->work_end <
                         MAX_DROP_TIME_RATIO * (pacing->work_end - pacing->work_start)))
        return false;
    pacing->work_start = pacing->work_end = now;
    pacing->n_processed++;
    return true;
}

void gst_reticle_pacing_finish(GstReticlePacing *pacing)
{
    pacing->work_end = gst_util_get_timestamp();
}
