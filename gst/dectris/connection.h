/* The ZeroMQ sockets of dectrissrc: one that receives, and optionally one that forwards. ZeroMQ
 * connects in the background, and reconnects whenever the sender restarts. */
#pragma once

#include <gst/gst.h>

#include "core/error.h"

typedef struct Connection Connection;

typedef struct {
    const char *uri;
    const char *forward_uri; /* NULL, or where to bind a PUSH socket that forwards every message */
    bool subscribe;          /* receive with a SUB socket instead of a PULL socket */
    int queue_size;          /* the messages that each socket queues before its sender must wait */
} ConnectionOptions;

/* Checks the form of the two addresses, as far as that is possible without opening a socket. */
bool connection_check_options(const ConnectionOptions *options, ReticleError *error);

/* Every wait of the connection ends while a control message is pending on `wake`. */
Connection *connection_new(const ConnectionOptions *options, GstPoll *wake, ReticleError *error);
void connection_free(Connection *connection);

/* Waits for a message, forwards it, and returns its parts as GBytes that own ZeroMQ's memory. If
 * `wake` ends the wait, returns GST_FLOW_FLUSHING and keeps any message for the next call. */
GstFlowReturn connection_receive(Connection *connection, GPtrArray **parts, ReticleError *error);

/* Waits until every forwarded message has been sent. Returns false if `wake` ends the wait. */
bool connection_drain(Connection *connection);
