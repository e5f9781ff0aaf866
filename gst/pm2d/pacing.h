/* Keeps up with a live source by dropping late frames, whatever the sink, and reports each as QoS.
 */
#pragma once

#include <gst/base/gstbasetransform.h>
#include <stdbool.h>

/* For the streaming thread. All zeros is a fresh one. */
typedef struct {
    bool knows_source, is_live, has_timed;
    GstClockTime source_latency, last_due;
    GstClockTimeDiff least_lateness;
    GstClockTime began, ended; /* the work on the last frame, by the clock of core/clock.h */
    guint64 n_processed, n_dropped;
} Pm2dPacing;

/* Whether to work on the frame. `allowance` is beyond the latency of what lies upstream, or
 * GST_CLOCK_TIME_NONE for any. */
bool pm2d_pacing_admit(Pm2dPacing *pacing, GstBaseTransform *element, GstBuffer *buffer,
                       GstClockTime allowance);
void pm2d_pacing_finish(Pm2dPacing *pacing);
