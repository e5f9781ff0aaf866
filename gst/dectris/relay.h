/* The thread that takes messages from the detector, forwards them, and queues them for analysis.
 *
 * Forwarding has its own thread so that it goes on while the pipeline is slow, paused, flushing or
 * failed. The queue for the streaming thread is the backlog. When the relay stops, it first takes
 * and forwards what is on its way, and counts whatever it cannot deliver.
 *
 * A relay lives as long as its element, and any thread may call these functions, except that
 * relay_start() and relay_stop() must alternate. */
#pragma once

#include "connection.h"

typedef struct Relay Relay;

typedef struct {
    ConnectionOptions connection; /* its strings must last until relay_stop() */
    /* While forwarding, images are dropped from a backlog of more than this many bytes. With 0, or
     * without forwarding, a slow analysis holds the sender back. */
    guint64 max_backlog;
    /* When stopping: the nanoseconds to wait for the sender to pause, and for a stalled receiver.
     */
    GstClockTime stop_timeout;
} RelayOptions;

/* The counts of messages since relay_start(). */
typedef struct {
    guint64 received;
    guint64 skipped;   /* dropped from a full backlog */
    guint64 left_over; /* in the backlog or still arriving when the analysis had ended */
    guint64 lost;      /* received, and not forwarded */
    bool was_cut;      /* the sender had not paused when the relay disconnected */
} RelayCounts;

typedef enum {
    RELAY_MESSAGE,
    RELAY_SILENCE,
    RELAY_ENDED, /* the relay has disconnected, and the backlog is empty */
    RELAY_INTERRUPTED,
} RelayResult;

/* The relay posts its warnings on `element`, of which it holds no reference. */
Relay *relay_new(GstElement *element);
void relay_free(Relay *relay);

bool relay_start(Relay *relay, const RelayOptions *options, ReticleError *error);

/* Waits for the next message of the backlog, and gives its parts and its connection's number, as
 * connection_receive() does. Returns RELAY_SILENCE once the sender has been silent for `timeout`
 * nanoseconds after `since`, a time of g_get_monotonic_time(). Time in which the relay held the
 * sender back is no silence. `timeout` may be GST_CLOCK_TIME_NONE. */
RelayResult relay_receive(Relay *relay, gint64 since, GstClockTime timeout, GPtrArray **parts,
                          guint *connection);

/* Asks the relay to disconnect from the sender, and returns at once. The messages that it takes
 * until then still reach relay_receive(). Returns false if the relay is not running. */
bool relay_disconnect(Relay *relay);

/* Ends the analysis, and waits until the relay has disconnected and forwarded what it can. With
 * `waits_for_receiver`, it does not give up on a stalled receiver until relay_disconnect() or
 * relay_stop() is called. Returns false if the wait was interrupted. */
bool relay_finish(Relay *relay, bool waits_for_receiver);

/* Like relay_finish(), but cannot be interrupted. It also frees what relay_start() made. */
void relay_stop(Relay *relay);

/* While `interrupted` is true, relay_receive() and relay_finish() do not wait. */
void relay_set_interrupted(Relay *relay, bool interrupted);

RelayCounts relay_counts(Relay *relay);
