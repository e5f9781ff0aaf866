/* The ZeroMQ sockets of dectrissrc. ZeroMQ connects in the background, and again whenever the
 * sender comes back. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct Link Link;

typedef struct {
    const char *uri;
    const char *forward_uri; /* NULL, or where a PUSH socket binds to pass every message on */
    bool subscribe;
    int queue_size; /* messages that wait in each socket before the sender has to */
} LinkSettings;

/* Any wait ends while `wake` has a control message. */
Link *link_new(const LinkSettings *settings, GstPoll *wake, ReticleError *error);
void link_free(Link *link);

/* Waits for a message and passes it on. Its parts are GBytes, which own ZeroMQ's memory. Returns
 * GST_FLOW_FLUSHING if it is woken, and then loses nothing. */
GstFlowReturn link_receive(Link *link, GPtrArray **parts, ReticleError *error);

/* Waits until all that was passed on has left. Returns false if it was woken first. */
bool link_drain(Link *link);
