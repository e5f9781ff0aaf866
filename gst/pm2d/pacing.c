#include "pacing.h"

#include "core/clock.h"

/* Frames are dropped for at most so many times as long as the last one took. If they are still late
 * then, the cause lies elsewhere. */
#define MOST_REST 20

static void ask_source(Pm2dPacing *pacing, GstBaseTransform *element)
{
    g_autoptr(GstQuery) query = gst_query_new_latency();
    gboolean is_live = FALSE;
    pacing->knows_source = gst_pad_peer_query(element->sinkpad, query);
    if (pacing->knows_source)
        gst_query_parse_latency(query, &is_live, &pacing->source_latency, NULL);
    pacing->is_live = is_live;
}

/* GST_CLOCK_TIME_NONE unless it is playing. */
static GstClockTime running_time_now(GstElement *element)
{
    GST_OBJECT_LOCK(element);
    const bool plays = GST_STATE(element) == GST_STATE_PLAYING;
    GST_OBJECT_UNLOCK(element);
    return plays ? gst_element_get_current_running_time(element) : GST_CLOCK_TIME_NONE;
}

static void report_drop(Pm2dPacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                        GstClockTime due, GstClockTimeDiff lateness)
{
    const GstClockTime pts = GST_BUFFER_PTS(buffer), period = GST_BUFFER_DURATION(buffer);
    GstMessage *message = gst_message_new_qos(
        GST_OBJECT(element), TRUE, due,
        gst_segment_to_stream_time(&element->segment, GST_FORMAT_TIME, pts), pts, period);
    const double load = GST_CLOCK_TIME_IS_VALID(period) && period > 0
                            ? (double)(pacing->ended - pacing->began) / (double)period
                            : 1;
    gst_message_set_qos_values(message, lateness, load, 1000000);
    gst_message_set_qos_stats(message, GST_FORMAT_BUFFERS, pacing->n_processed,
                              ++pacing->n_dropped);
    gst_element_post_message(GST_ELEMENT(element), message);
}

/* Returns whether the frame is too late, and has then reported it. Lateness that even the promptest
 * frame had is an offset of the timestamps, and no backlog. */
static bool drops(Pm2dPacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                  GstClockTime allowance, bool may_rest)
{
    const GstClockTime due = gst_segment_to_running_time(&element->segment, GST_FORMAT_TIME,
                                                         GST_BUFFER_PTS(buffer)),
                       time = running_time_now(GST_ELEMENT(element));
    if (!GST_CLOCK_TIME_IS_VALID(due) || !GST_CLOCK_TIME_IS_VALID(time))
        return false;
    const GstClockTimeDiff lateness = MAX(GST_CLOCK_DIFF(due + pacing->source_latency, time), 0);
    const bool advances = pacing->has_timed && due > pacing->last_due;
    pacing->least_lateness = advances ? MIN(pacing->least_lateness, lateness) : lateness;
    pacing->last_due = due;
    pacing->has_timed = true;
    if (!may_rest || (GstClockTime)(lateness - pacing->least_lateness) <= allowance)
        return false;
    report_drop(pacing, element, buffer, due, lateness);
    return true;
}

bool pm2d_pacing_admit(Pm2dPacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                       GstClockTime allowance)
{
    if (!pacing->knows_source)
        ask_source(pacing, element);
    const uint64_t now = reticle_clock_now();
    if (pacing->is_live && element->segment.format == GST_FORMAT_TIME &&
        drops(pacing, element, buffer, allowance,
              now - pacing->ended < MOST_REST * (pacing->ended - pacing->began)))
        return false;
    pacing->began = pacing->ended = now;
    pacing->n_processed++;
    return true;
}

void pm2d_pacing_finish(Pm2dPacing *pacing)
{
    pacing->ended = reticle_clock_now();
}
