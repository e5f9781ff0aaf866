/* Moves messages from the detector's socket to the forwarding socket and to the backlog. */
#include "relay.h"

#include "base/errors.h"
#include "parse.h"

/* The messages in a backlog that holds the sender back. ZeroMQ's queue is the real buffer. */
#define SHORT_BACKLOG 2
/* The bytes that a message counts for beyond its own, so that tiny messages fill a backlog too. */
#define MESSAGE_OVERHEAD 1024
/* Messages other than images stay in a full backlog, up to this many bytes past its limit. */
#define BACKLOG_RESERVE ((guint64)1 << 30)

/* A sender that has been silent for this many microseconds has nothing more on its way to us.
 * Without forwarding the time is short, since every further message is taken from the next client.
 */
#define PAUSE_FORWARDING (250 * G_TIME_SPAN_MILLISECOND)
#define PAUSE_NOT_FORWARDING (10 * G_TIME_SPAN_MILLISECOND)
/* The most bytes that are collected from a sender that does not pause. */
#define MAX_COLLECTED ((guint64)256 << 20)

/* The longest that the thread sleeps, while running and while stopping. */
#define RUNNING_POLL_MS 250
#define STOPPING_POLL_MS 5
#define MIN_LINGER_MS 1000
/* After a silence, relay_receive() waits this many microseconds more. If the whole process was
 * suspended, the messages of that time are still in the operating system. */
#define SILENCE_MARGIN (50 * G_TIME_SPAN_MILLISECOND)

typedef struct {
    GPtrArray *parts;
    guint connection;
    guint64 size;      /* in bytes, with MESSAGE_OVERHEAD */
    bool is_droppable; /* it is an image that found the backlog full */
} Entry;

/* The thread goes through these in order. */
typedef enum {
    RUNNING,
    AWAITING_PAUSE, /* it forwards as before, until the sender pauses or the stop timeout passes */
    COLLECTING,     /* it empties ZeroMQ's queue into memory, whether or not anyone has room */
    FLUSHING,       /* it has disconnected from the sender, and forwards what it still has */
    DONE,
} Phase;

struct Relay {
    GstElement *element;
    RelayOptions options;
    GThread *thread;
    GstPoll *wake; /* interrupts the thread's poll */

    /* Under the lock. `changed` wakes the callers of relay_receive() and relay_finish(). */
    GMutex lock;
    GCond changed;
    Phase phase; /* only the thread changes it, and may read it without the lock */
    bool interrupted, must_disconnect, analysis_ended, is_impatient, waits_for_receiver;
    GQueue backlog; /* of Entry */
    guint64 backlog_size;
    bool skip_reported; /* since the backlog was last empty */
    gint64 listen_time; /* since when the thread has been ready to receive; 0 while it is not */
    gint64 idle_time;   /* when the thread last looked for a message and found none */
    RelayCounts counts;

    /* For the thread. Times are those of g_get_monotonic_time(). */
    Connection *connection;
    GQueue outbox;         /* of GPtrArray: messages that the forwarding socket has yet to take */
    gint64 phase_time;     /* when the phase began */
    gint64 message_time;   /* when the last message came, or the sender was last held back */
    gint64 progress_time;  /* when the receiver last took a message, or the stop began */
    guint64 n_undelivered; /* the messages in `outbox` and in ZeroMQ's queue at that time */
    guint64 n_collected, collected_size;
};

#define LOCK(relay) \
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&(relay)->lock)

static bool forwards(const Relay *relay)
{
    return relay->options.connection.forward_uri != NULL;
}

/* The backlog */

static void entry_free(gpointer data)
{
    Entry *entry = data;
    g_clear_pointer(&entry->parts, g_ptr_array_unref);
    g_free(entry);
}

static bool may_skip(const Relay *relay)
{
    return forwards(relay) && relay->options.max_backlog > 0;
}

/* Call it with the lock held. */
static bool backlog_has_room(const Relay *relay)
{
    return may_skip(relay) || relay->backlog.length < SHORT_BACKLOG;
}

static bool backlog_is_full(Relay *relay)
{
    LOCK(relay);
    return may_skip(relay) && relay->backlog_size > relay->options.max_backlog;
}

static bool is_image(const GPtrArray *parts)
{
    g_auto(Message) message = {0};
    ReticleError ignored;
    message_parse(&message, parts, NULL, &ignored);
    return message.kind == MESSAGE_IMAGE;
}

/* Takes ownership of the entry. In a full backlog, an image replaces the image before it. The
 * newest image thus always reaches the analysis, where its number shows how many are missing.
 * Returns whether to warn that messages are being skipped. */
static bool add_to_backlog(Relay *relay, Entry *entry)
{
    LOCK(relay);
    relay->counts.received++;
    if (relay->analysis_ended) {
        relay->counts.left_over++;
        entry_free(entry);
        return false;
    }
    const Entry *last = g_queue_peek_tail(&relay->backlog);
    const bool replaces = entry->is_droppable && last && last->is_droppable;
    const bool overflows = last && may_skip(relay) && relay->backlog_size > BACKLOG_RESERVE &&
                           relay->backlog_size - BACKLOG_RESERVE > relay->options.max_backlog;
    if (replaces || overflows) {
        relay->backlog_size -= last->size;
        entry_free(g_queue_pop_tail(&relay->backlog));
        relay->counts.skipped++;
    }
    g_queue_push_tail(&relay->backlog, entry);
    relay->backlog_size += entry->size;
    g_cond_broadcast(&relay->changed);
    if (!(replaces || overflows) || relay->skip_reported)
        return false;
    relay->skip_reported = true;
    return true;
}

/* Warnings */

static void warn_of_skip(const Relay *relay)
{
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_READ,
                      "%s: the analysis is more than max-backlog (%" G_GUINT64_FORMAT
                      " bytes) behind, so images are forwarded without being analysed",
                      relay->options.connection.uri, relay->options.max_backlog);
    gst_reticle_post_warning(relay->element, &warning);
}

static void warn_of_handshake(const Relay *relay)
{
    const ConnectionOptions *options = &relay->options.connection;
    ReticleError warning;
    reticle_error_set(
        &warning, RETICLE_ERROR_READ,
        "%s accepts connections, but not as a ZeroMQ %s socket; check the port, or %s",
        options->uri, options->subscribe ? "PUB" : "PUSH",
        options->subscribe ? "unset subscribe if it is a detector's PUSH socket"
                           : "set subscribe if it is a PUB socket, such as a preview");
    gst_reticle_post_warning(relay->element, &warning);
}

static void count_lost(Relay *relay, guint64 n_messages)
{
    LOCK(relay);
    relay->counts.lost += n_messages;
}

static void report_dropped(Relay *relay, guint n_messages)
{
    count_lost(relay, n_messages);
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_WRITE,
                      "%s: the receiver disconnected, and the %u messages that were queued for it "
                      "are lost, with any that it had not read",
                      relay->options.connection.forward_uri, n_messages);
    gst_reticle_post_warning(relay->element, &warning);
}

/* The thread */

static void forward_outbox(Relay *relay)
{
    while (relay->outbox.length > 0 &&
           connection_forward(relay->connection, g_queue_peek_head(&relay->outbox)))
        g_ptr_array_unref(g_queue_pop_head(&relay->outbox));
}

/* Returns false if no message was waiting. */
static bool take_message(Relay *relay)
{
    guint connection;
    GPtrArray *parts = connection_receive(relay->connection, &connection);
    if (!parts)
        return false;
    if (forwards(relay)) {
        g_queue_push_tail(&relay->outbox, g_ptr_array_ref(parts));
        forward_outbox(relay);
    }
    Entry *entry = g_new(Entry, 1);
    *entry =
        (Entry){parts, connection, MESSAGE_OVERHEAD, backlog_is_full(relay) && is_image(parts)};
    for (guint i = 0; i < parts->len; i++)
        entry->size += g_bytes_get_size(parts->pdata[i]);
    if (relay->phase == COLLECTING) {
        relay->n_collected++;
        relay->collected_size += entry->size;
    }
    if (add_to_backlog(relay, entry))
        warn_of_skip(relay);
    return true;
}

/* Decides whether the thread takes messages now, and records that for relay_receive(). */
static bool update_listening(Relay *relay, gint64 now)
{
    LOCK(relay);
    const bool has_room = relay->outbox.length == 0 && backlog_has_room(relay);
    const bool listens = relay->phase == COLLECTING || (relay->phase < COLLECTING && has_room);
    if (!listens) {
        relay->listen_time = 0;
    } else if (relay->listen_time == 0) {
        relay->listen_time = relay->message_time = now;
        g_cond_broadcast(&relay->changed);
    }
    return listens;
}

static void enter_phase(Relay *relay, Phase phase, gint64 now)
{
    if (relay->phase == RUNNING)
        relay->progress_time = now;
    if (phase == FLUSHING)
        connection_close_input(relay->connection);
    relay->phase_time = now;
    LOCK(relay);
    relay->phase = phase;
    g_cond_broadcast(&relay->changed);
}

/* Moves on towards disconnecting from the sender. `is_idle` says that the thread has just looked
 * for a message and found none. */
static void update_input_phase(Relay *relay, bool is_idle, gint64 now)
{
    g_mutex_lock(&relay->lock);
    const bool must_disconnect = relay->must_disconnect;
    if (is_idle)
        relay->idle_time = now;
    g_mutex_unlock(&relay->lock);
    if (!must_disconnect)
        return;
    const gint64 pause = forwards(relay) ? PAUSE_FORWARDING : PAUSE_NOT_FORWARDING;
    const gint64 elapsed = now - relay->phase_time;
    if (relay->phase == RUNNING) {
        enter_phase(relay, forwards(relay) ? AWAITING_PAUSE : COLLECTING, now);
    } else if (is_idle && now - relay->message_time >= pause) {
        enter_phase(relay, FLUSHING, now);
    } else if (relay->phase == AWAITING_PAUSE) {
        if (elapsed >= (gint64)(relay->options.stop_timeout / GST_USECOND))
            enter_phase(relay, COLLECTING, now);
    } else if ((elapsed >= 2 * pause || relay->collected_size > MAX_COLLECTED) &&
               (is_idle || relay->n_collected > (guint64)relay->options.connection.queue_size)) {
        g_mutex_lock(&relay->lock);
        relay->counts.was_cut = true;
        g_mutex_unlock(&relay->lock);
        enter_phase(relay, FLUSHING, now);
    }
}

/* Returns the number of messages that the receiver has yet to take, and notes when that falls. */
static guint64 update_progress(Relay *relay, gint64 now)
{
    const guint64 n_undelivered = relay->outbox.length + connection_n_unsent(relay->connection);
    if (n_undelivered < relay->n_undelivered || relay->n_undelivered == 0)
        relay->progress_time = now;
    relay->n_undelivered = n_undelivered;
    return n_undelivered;
}

static bool gives_up_on_receiver(Relay *relay, gint64 now)
{
    LOCK(relay);
    if (relay->waits_for_receiver && !relay->is_impatient)
        return false;
    return now - relay->progress_time >= (gint64)(relay->options.stop_timeout / GST_USECOND);
}

/* Waits for something to do, or with `is_busy` only collects the sockets' events. */
static void poll_sockets(Relay *relay, bool listens, bool is_busy)
{
    GPollFD wake;
    gst_poll_get_read_gpollfd(relay->wake, &wake);
    const int timeout_ms = relay->phase == RUNNING ? RUNNING_POLL_MS : STOPPING_POLL_MS;
    const ConnectionEvents events = connection_poll(
        relay->connection, wake.fd, listens, relay->outbox.length > 0, is_busy ? 0 : timeout_ms);
    while (gst_poll_read_control(relay->wake))
        continue;
    if (events.handshake_failed)
        warn_of_handshake(relay);
    if (events.n_dropped > 0)
        report_dropped(relay, events.n_dropped);
}

static void close_connection(Relay *relay)
{
    const guint64 n_undelivered = relay->n_undelivered;
    const int linger_ms =
        (int)CLAMP(relay->options.stop_timeout / GST_MSECOND, MIN_LINGER_MS, G_MAXINT);
    g_queue_clear_full(&relay->outbox, (GDestroyNotify)g_ptr_array_unref);
    const bool flushed =
        connection_free(g_steal_pointer(&relay->connection), n_undelivered > 0 ? 0 : linger_ms);
    /* If only ZeroMQ's last few kilobytes stayed behind, they held at least one message. */
    count_lost(relay, flushed ? n_undelivered : MAX(n_undelivered, 1));
}

static gpointer run(gpointer data)
{
    Relay *relay = data;
    for (;;) {
        const gint64 now = g_get_monotonic_time();
        forward_outbox(relay);
        const bool listens = update_listening(relay, now);
        const bool took = listens && take_message(relay);
        if (took)
            relay->message_time = g_get_monotonic_time();
        const guint64 n_undelivered = update_progress(relay, now);
        if (relay->phase != FLUSHING)
            update_input_phase(relay, listens && !took, now);
        if (relay->phase == FLUSHING && (n_undelivered == 0 || gives_up_on_receiver(relay, now)))
            break;
        poll_sockets(relay, listens, took);
    }
    close_connection(relay);
    enter_phase(relay, DONE, 0);
    return NULL;
}

/* The other threads */

Relay *relay_new(GstElement *element)
{
    Relay *relay = g_new0(Relay, 1);
    relay->element = element;
    relay->wake = gst_poll_new_timer();
    relay->phase = DONE;
    g_mutex_init(&relay->lock);
    g_cond_init(&relay->changed);
    return relay;
}

void relay_free(Relay *relay)
{
    g_clear_pointer(&relay->wake, gst_poll_free);
    g_mutex_clear(&relay->lock);
    g_cond_clear(&relay->changed);
    g_free(relay);
}

bool relay_start(Relay *relay, const RelayOptions *options, ReticleError *error)
{
    LOCK(relay);
    relay->counts = (RelayCounts){0};
    if (!relay->wake)
        return RETICLE_FAIL(error, READ, "the process has no free file descriptors");
    relay->connection = connection_new(&options->connection, error);
    if (!relay->connection)
        return false;
    relay->options = *options;
    relay->phase = RUNNING;
    relay->must_disconnect = relay->analysis_ended = relay->skip_reported = false;
    relay->is_impatient = relay->waits_for_receiver = false;
    relay->listen_time = 0;
    relay->n_undelivered = relay->n_collected = relay->collected_size = 0;
    relay->thread = g_thread_new("dectris-relay", run, relay);
    return true;
}

/* Waits, with the lock held, until the thread has looked for a message after SILENCE_MARGIN more
 * and has found none. Returns false if anything else happens first. */
static bool confirm_silence(Relay *relay)
{
    const gint64 end = g_get_monotonic_time() + SILENCE_MARGIN, listen_time = relay->listen_time;
    while (relay->idle_time < end) {
        gst_poll_write_control(relay->wake);
        g_cond_wait_until(&relay->changed, &relay->lock, g_get_monotonic_time() + SILENCE_MARGIN);
        if (relay->interrupted || relay->backlog.length > 0 || relay->phase >= FLUSHING ||
            relay->listen_time != listen_time)
            return false;
    }
    return true;
}

/* Waits once for a change, with the lock held. Returns false if the silence has lasted instead. */
static bool wait_in_silence(Relay *relay, gint64 since, GstClockTime timeout)
{
    if (!GST_CLOCK_TIME_IS_VALID(timeout) || relay->listen_time == 0) {
        g_cond_wait(&relay->changed, &relay->lock);
        return true;
    }
    const gint64 end = MAX(since, relay->listen_time) + (gint64)(timeout / GST_USECOND);
    if (g_get_monotonic_time() >= end)
        return !confirm_silence(relay);
    g_cond_wait_until(&relay->changed, &relay->lock, end);
    return true;
}

RelayResult relay_receive(Relay *relay, gint64 since, GstClockTime timeout, GPtrArray **parts,
                          guint *connection)
{
    LOCK(relay);
    while (!relay->interrupted && relay->backlog.length == 0) {
        if (relay->phase >= FLUSHING)
            return RELAY_ENDED;
        if (!wait_in_silence(relay, since, timeout))
            return RELAY_SILENCE;
    }
    if (relay->interrupted)
        return RELAY_INTERRUPTED;
    if (!backlog_has_room(relay))
        gst_poll_write_control(relay->wake);
    Entry *entry = g_queue_pop_head(&relay->backlog);
    relay->backlog_size -= entry->size;
    if (relay->backlog.length == 0)
        relay->skip_reported = false;
    *parts = g_steal_pointer(&entry->parts);
    *connection = entry->connection;
    entry_free(entry);
    return RELAY_MESSAGE;
}

bool relay_disconnect(Relay *relay)
{
    LOCK(relay);
    if (relay->phase == DONE)
        return false;
    relay->must_disconnect = relay->is_impatient = true;
    gst_poll_write_control(relay->wake);
    return true;
}

/* Call it with the lock held. */
static void end_analysis(Relay *relay)
{
    relay->must_disconnect = relay->analysis_ended = true;
    relay->counts.left_over += relay->backlog.length;
    g_queue_clear_full(&relay->backlog, entry_free);
    relay->backlog_size = 0;
    gst_poll_write_control(relay->wake);
}

bool relay_finish(Relay *relay, bool waits_for_receiver)
{
    LOCK(relay);
    relay->waits_for_receiver = waits_for_receiver;
    end_analysis(relay);
    while (relay->phase != DONE && !relay->interrupted)
        g_cond_wait(&relay->changed, &relay->lock);
    return relay->phase == DONE;
}

void relay_stop(Relay *relay)
{
    if (!relay->thread)
        return;
    g_mutex_lock(&relay->lock);
    relay->is_impatient = true;
    end_analysis(relay);
    g_mutex_unlock(&relay->lock);
    g_thread_join(g_steal_pointer(&relay->thread));
}

void relay_set_interrupted(Relay *relay, bool interrupted)
{
    LOCK(relay);
    relay->interrupted = interrupted;
    g_cond_broadcast(&relay->changed);
}

RelayCounts relay_counts(Relay *relay)
{
    LOCK(relay);
    return relay->counts;
}
