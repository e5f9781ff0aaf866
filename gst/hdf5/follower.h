/* A run that may still be written: opens it again until a frame is there, or the wait is over. */
#pragma once

#include "run.h"

typedef struct {
    RunRequest request;
    GstClockTime timeout; /* with no new frame; 0: none */
    Run *run;             /* NULL until it could be opened */

    /* Private. */
    GMutex lock;
    GCond wake;
    bool interrupted;
    gint64 waiting_since; /* monotonic microseconds; 0 unless the last frame was late */
    bool was_being_written;
} Follower;

void follower_init(Follower *follower);
void follower_clear(Follower *follower);

/* While `request.growing`, a run that is not there yet is no failure. The request's strings last
 * until follower_stop(). */
bool follower_start(Follower *follower, RunRequest request, GstClockTime timeout,
                    ReticleError *error);
void follower_stop(Follower *follower);

/* From any thread. */
void follower_interrupt(Follower *follower, bool interrupted);

/* As run_read(), once the frame is there. Returns GST_FLOW_EOS past the run's end, and with
 * `*buffer` NULL GST_FLOW_FLUSHING or GST_FLOW_ERROR. */
GstFlowReturn follower_read(Follower *follower, guint64 frame, Reader *reader, GstBuffer **buffer,
                            GstReticleLayout *layout, ReticleError *error);
