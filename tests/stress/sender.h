/* A simulated detector that sends SIMPLON V1 messages over loopback, from a thread of its own. */
#pragma once

#include <glib.h>

typedef struct Sender Sender;

typedef struct {
    int series;       /* the id of the series */
    int n_frames;     /* its length, or 0 to send short series until sender_finish() */
    int period;       /* microseconds from frame to frame */
    gboolean crashes; /* whether to leave out the message that ends a series */
    gint64 *times;    /* NULL, or an array that receives the monotonic time of each frame */
} SenderPlan;

#define SENDER_SIDE 32

/* Starts sending frames in which every pixel is 1. If `uri` is NULL, it binds a free port. */
Sender *sender_start(const char *uri, SenderPlan plan);
const char *sender_uri(const Sender *sender);

/* Waits until a finite plan has been delivered, and closes the socket. */
void sender_finish(Sender *sender);
