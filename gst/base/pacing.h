/* Lets an element keep up with a live source by dropping late frames, whatever the sink does. Each
 * dropped frame is reported as a QoS message. */
#pragma once

#include <gst/base/gstbasetransform.h>
#include <stdbool.h>

/* State of the streaming thread. Start it as all zeros. */
typedef struct {
    bool knows_source; /* the latency query has been answered */
    bool is_live;
    GstClockTime source_latency;

    bool has_timestamp;
    GstClockTime last_running_time;
    GstClockTimeDiff min_lateness; /* of all frames since the timestamps last jumped back */

    GstClockTime work_start,
        work_end; /* of the last processed frame, by gst_util_get_timestamp() */
    guint64 n_processed, n_dropped;
} GstReticlePacing;

/* Returns whether the element should process the frame. `max_lateness` is in nanoseconds, on top of
 * the upstream latency; GST_CLOCK_TIME_NONE admits every frame. */
bool gst_reticle_pacing_admit(GstReticlePacing *pacing, GstBaseTransform *element,
                              GstBuffer *buffer, GstClockTime max_lateness);

/* Marks the end of the work on an admitted frame. */
void gst_reticle_pacing_finish(GstReticlePacing *pacing);
