/* The ZeroMQ sockets of dectrissrc: one that receives, and optionally one that forwards. ZeroMQ
 * connects in the background, and reconnects whenever the sender restarts. Only connection_poll()
 * and connection_free() wait. One thread at a time may use a connection. */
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

/* What has happened to the sockets during one connection_poll(). */
typedef struct {
    /* The peer at `uri` has accepted the connection, and ZeroMQ's handshake with it has failed.
     * This is reported once, until a handshake succeeds. */
    bool handshake_failed;
    /* The forwarded messages that were still queued for a receiver when it disconnected. */
    guint n_dropped;
} ConnectionEvents;

/* Checks the form of the two addresses, as far as that is possible without opening a socket. */
bool connection_check_options(const ConnectionOptions *options, ReticleError *error);

Connection *connection_new(const ConnectionOptions *options, ReticleError *error);

/* Waits at most `linger_ms` for the last forwarded bytes to reach the operating system. Returns
 * false if that time ran out. */
bool connection_free(Connection *connection, int linger_ms);

/* Waits at most `timeout_ms` until the file descriptor `wake` is readable, a message has arrived if
 * `to_receive`, or a message can be forwarded if `to_forward`. */
ConnectionEvents connection_poll(Connection *connection, int wake, bool to_receive, bool to_forward,
                                 int timeout_ms);

/* Returns the parts of the next message as GBytes that own ZeroMQ's memory, or NULL if none is
 * waiting. `*number` rises whenever a message has come over another TCP connection than the last.
 */
GPtrArray *connection_receive(Connection *connection, guint *number);

/* Disconnects from the sender. ZeroMQ discards the messages that it has queued. */
void connection_close_input(Connection *connection);

/* Queues a message for the receiver. Returns false if there is no receiver or its queue is full. */
bool connection_forward(Connection *connection, const GPtrArray *parts);

/* Returns the number of forwarded messages that are still in ZeroMQ's queue. */
guint connection_n_unsent(const Connection *connection);
