/* A detector on loopback: SIMPLON V1 from a thread of its own. */
#pragma once

#include <glib.h>

typedef struct Sender Sender;

typedef struct {
    int series,
        n_frames;     /* that the first series has; with 0 frames, short series follow for ever */
    int period;       /* microseconds from frame to frame */
    gboolean crashes; /* it sends no end */
    gint64 *times;    /* NULL, or gets each frame's monotonic time */
} SenderPlan;

#define SENDER_SIDE 32

/* Every pixel of a frame is 1. With no `uri` it takes a free port. */
Sender *sender_start(const char *uri, SenderPlan plan);
const char *sender_uri(const Sender *sender);

/* Waits until a finite plan has been delivered, and closes the socket. */
void sender_finish(Sender *sender);
