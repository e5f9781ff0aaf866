/* Matches a stream's messages to series, and counts each series' frames by their numbers. */
#include "tracker.h"

#include "meta/frameset.h"

/* How long a series whose last planned frame has come waits for its end message, and how long a
 * held image waits for the next message. A detector sends either within milliseconds. */
#define SETTLE_TIME (2 * GST_SECOND)
/* The closed series that are remembered. A stray of an earlier one is still known by its low id. */
#define MAX_CLOSED 256

typedef struct {
    guint64 id;
    char *unique_id;
    guint connection; /* over which its last message came */
    bool has_start;
    guint64 fingerprint;         /* of its start message */
    guint64 n_planned;           /* 0 if it is not known */
    guint64 images_end;          /* one past the highest number of any image, sound or damaged */
    GstReticleFrameSet received; /* the sound frames */
    guint64 n_received, received_end; /* their number, and one past the highest of them */
} Series;

struct Tracker {
    GstClockTime timeout;
    Series *open;
    GQueue closed; /* of Series, the newest first */
    Message *held; /* a start or an image whose meaning the next message decides */
    GQueue steps;
    guint connection; /* over which the last message came */

    /* The id of the series that was opened last, if that was on the present connection. */
    bool has_newest_id;
    guint64 newest_id;
};

/* A set that has overflowed is taken to have no gaps, so that no frame is ever output twice. */
static bool has_frame(const Series *series, guint64 frame)
{
    if (frame >= series->received_end)
        return false;
    return series->received.overflowed || gst_reticle_frame_set_contains(&series->received, frame);
}

/* Identity */

/* A sender may put the unique id into only some of a series' messages. */
static bool same_unique_id(const char *a, const char *b)
{
    return !a || !b || g_str_equal(a, b);
}

static bool names_series(const Message *message, const Series *series)
{
    return series && (!message->has_series_id || message->series_id == series->id) &&
           same_unique_id(message->unique_id, series->unique_id);
}

static bool name_same_series(const Message *a, const Message *b)
{
    return a->series_id == b->series_id && same_unique_id(a->unique_id, b->unique_id);
}

/* Returns the open or closed series that the message names, or NULL. */
static Series *find_series(const Tracker *tracker, const Message *message)
{
    if (names_series(message, tracker->open))
        return tracker->open;
    /* A sender that gives no ids at all has nothing but the order of its messages. */
    if (!message->has_series_id && !message->unique_id)
        return NULL;
    for (const GList *link = tracker->closed.head; link; link = link->next)
        if (names_series(message, link->data))
            return link->data;
    return NULL;
}

/* Whether the message's id is below that of the newest series. Ids rise until a restart. */
static bool has_older_id(const Tracker *tracker, const Message *message)
{
    return tracker->has_newest_id && message->has_series_id &&
           message->series_id < tracker->newest_id;
}

static void series_free(gpointer data)
{
    Series *series = data;
    g_free(series->unique_id);
    gst_reticle_frame_set_clear(&series->received);
    g_free(series);
}

/* After a restart the sender uses its ids again, so only a unique id still names a closed series.
 */
static void forget_reusable_ids(Tracker *tracker)
{
    for (GList *link = tracker->closed.head, *next; link; link = next) {
        next = link->next;
        Series *series = link->data;
        if (!series->unique_id) {
            series_free(series);
            g_queue_delete_link(&tracker->closed, link);
        }
    }
}

/* Steps. Each function that is given a message takes ownership of it. */

void step_free(Step *step)
{
    g_clear_pointer(&step->message, message_free);
    g_free(step->name);
    g_free(step->run_id);
    g_free(step);
}

static Step *add_step(Tracker *tracker, StepKind kind, Message *message)
{
    Step *step = g_new0(Step, 1);
    step->kind = kind;
    step->message = message;
    g_queue_push_tail(&tracker->steps, step);
    return step;
}

static void close_series(Tracker *tracker, CloseReason reason)
{
    Series *series = g_steal_pointer(&tracker->open);
    if (!series)
        return;
    Step *step = add_step(tracker, STEP_CLOSE, NULL);
    step->reason = reason;
    step->n_missing = MAX(series->n_planned, series->images_end) - series->n_received;
    g_queue_push_head(&tracker->closed, series);
    if (tracker->closed.length > MAX_CLOSED)
        series_free(g_queue_pop_tail(&tracker->closed));
}

static void add_image(Tracker *tracker, Message *image)
{
    Series *series = tracker->open;
    const guint64 frame = (guint64)image->frame;
    series->connection = image->connection;
    if (image->frame >= 0)
        series->images_end = MAX(series->images_end, frame + 1);
    if (image->is_damaged) {
        message_free(image);
    } else if (has_frame(series, frame)) {
        add_step(tracker, STEP_REPEAT, image);
    } else {
        gst_reticle_frame_set_add(&series->received, (GstReticleFrameRange){frame, 1, 1});
        series->n_received++;
        series->received_end = MAX(series->received_end, frame + 1);
        add_step(tracker, STEP_FRAME, image)->n_missing = series->received_end - series->n_received;
    }
}

static void set_start(Series *series, const Message *start)
{
    series->has_start = true;
    series->fingerprint = start->fingerprint;
    series->n_planned = start->n_planned;
}

/* Opens a series with its start message or with an image. */
static void open_series(Tracker *tracker, Message *message)
{
    const bool reuses_id = find_series(tracker, message) != NULL;
    const bool follows_restart =
        reuses_id || has_older_id(tracker, message) ||
        (tracker->open && tracker->open->connection != message->connection);
    close_series(tracker, CLOSED_BY_NEXT_SERIES);
    if (follows_restart)
        forget_reusable_ids(tracker);
    tracker->has_newest_id = true;
    tracker->newest_id = message->series_id;

    Series *series = tracker->open = g_new0(Series, 1);
    series->id = message->series_id;
    series->unique_id = g_strdup(message->unique_id);
    series->connection = message->connection;

    Step *step = add_step(tracker, STEP_OPEN, NULL);
    step->name = g_strdup(message->series);
    step->series_id = message->series_id;
    /* A unique id that the sender has used before tells nothing apart. */
    step->run_id =
        reuses_id && message->unique_id ? g_uuid_string_random() : message_make_run_id(message);
    if (message->kind == MESSAGE_START) {
        set_start(series, message);
        step->message = message;
    } else {
        add_image(tracker, message);
    }
}

/* Decisions */

/* Handles a start message that names a known series. Returns false for a stray. */
static bool route_known_start(Tracker *tracker, Series *series, Message *start)
{
    const bool same_connection = series->connection == start->connection;
    if (series == tracker->open && !series->has_start) {
        if (!same_connection && !start->unique_id) {
            open_series(tracker, start);
            return true;
        }
        set_start(series, start);
        add_step(tracker, STEP_LATE_START, start);
        return true;
    }
    if (series->has_start && !start->is_damaged && series->fingerprint != start->fingerprint) {
        open_series(tracker, start);
        return true;
    }
    /* No two acquisitions of a running detector share a unique id or an arm date. */
    if (same_connection && (start->unique_id || (series->has_start && start->arm_date))) {
        add_step(tracker, STEP_STRAY, start);
        return false;
    }
    tracker->held = start;
    return true;
}

/* Handles a message that names no known series. Returns false for a stray. */
static bool route_unknown(Tracker *tracker, Message *message)
{
    if (message->kind == MESSAGE_END) {
        add_step(tracker, STEP_STRAY, message);
        return false;
    }
    /* Opening a series closes the open one for good, so a single image is not enough for that. */
    const bool interrupts = message->kind == MESSAGE_IMAGE && tracker->open &&
                            tracker->open->connection == message->connection;
    if (interrupts || has_older_id(tracker, message))
        tracker->held = message;
    else
        open_series(tracker, message);
    return true;
}

/* Returns false for a stray. */
static bool route(Tracker *tracker, Message *message)
{
    Series *series = find_series(tracker, message);
    if (!series)
        return route_unknown(tracker, message);
    if (message->kind == MESSAGE_START)
        return route_known_start(tracker, series, message);
    if (series != tracker->open) {
        add_step(tracker, STEP_STRAY, message);
        return false;
    }
    if (message->kind == MESSAGE_IMAGE) {
        add_image(tracker, message);
    } else {
        close_series(tracker, CLOSED_BY_END);
        message_free(message);
    }
    return true;
}

/* Whether the held message is an image of a series that follows the open one. */
static bool holds_newer_image(const Tracker *tracker)
{
    const Message *held = tracker->held;
    return held && held->kind == MESSAGE_IMAGE && !has_older_id(tracker, held);
}

typedef enum {
    HELD_OPENS,
    HELD_IS_STRAY,
    HELD_WAITS
} Verdict;

/* Decides what the held message means, given the message that follows it. */
static Verdict judge_held(const Tracker *tracker, const Message *next)
{
    const Message *held = tracker->held;
    const Series *of_held = find_series(tracker, held), *of_next = find_series(tracker, next);
    const bool same_series = name_same_series(held, next);
    /* A stray of a third series says nothing either way. */
    if (!same_series && of_next && of_next != tracker->open && next->kind != MESSAGE_START)
        return HELD_WAITS;
    if (holds_newer_image(tracker)) {
        const bool open_series_goes_on = next->kind == MESSAGE_IMAGE && of_next;
        return open_series_goes_on ? HELD_IS_STRAY : HELD_OPENS;
    }
    if (!same_series || next->kind != MESSAGE_IMAGE)
        return HELD_IS_STRAY;
    if (!of_held)
        return HELD_OPENS;

    /* The held message equals the start of a known series. The sender has restarted only if the
     * frame numbers begin again. */
    if (next->frame >= 0 && has_frame(of_held, (guint64)next->frame))
        return HELD_OPENS;
    if (of_held == tracker->open)
        return HELD_IS_STRAY;
    return next->frame == 0 ? HELD_OPENS : HELD_WAITS;
}

static void release_held(Tracker *tracker, Verdict verdict)
{
    if (verdict == HELD_OPENS)
        open_series(tracker, g_steal_pointer(&tracker->held));
    else if (verdict == HELD_IS_STRAY)
        add_step(tracker, STEP_STRAY, g_steal_pointer(&tracker->held));
}

/* Settles the held message when no message from its connection can follow. */
static void release_last_held(Tracker *tracker)
{
    if (tracker->held)
        release_held(tracker, holds_newer_image(tracker) ? HELD_OPENS : HELD_IS_STRAY);
}

bool tracker_push(Tracker *tracker, Message *message)
{
    if (message->kind == MESSAGE_OTHER) {
        message_free(message);
        return false;
    }
    if (message->connection != tracker->connection) {
        release_last_held(tracker);
        forget_reusable_ids(tracker);
        tracker->has_newest_id = false;
        tracker->connection = message->connection;
    }
    /* The end of the open series comes first, so that the held image does not cut that series. */
    if (holds_newer_image(tracker) && message->kind == MESSAGE_END &&
        names_series(message, tracker->open)) {
        route(tracker, message);
        release_held(tracker, HELD_OPENS);
        return true;
    }
    if (tracker->held)
        release_held(tracker, judge_held(tracker, message));
    return route(tracker, message);
}

/* Silence */

/* An image past the plan shows that the plan is wrong, and then the plan closes nothing. */
static bool has_last_planned_frame(const Series *series)
{
    return series->n_planned > 0 && series->images_end == series->n_planned;
}

GstClockTime tracker_timeout(const Tracker *tracker)
{
    const Series *series = tracker->open;
    const GstClockTime timeout = tracker->timeout > 0 ? tracker->timeout : GST_CLOCK_TIME_NONE;
    if (holds_newer_image(tracker) || (series && has_last_planned_frame(series)))
        return MIN(timeout, SETTLE_TIME);
    /* A detector that is armed may wait for its first trigger for any time. */
    return series && series->images_end > 0 ? timeout : GST_CLOCK_TIME_NONE;
}

void tracker_time_out(Tracker *tracker)
{
    if (holds_newer_image(tracker))
        release_held(tracker, HELD_OPENS);
    else if (tracker->open)
        close_series(tracker,
                     has_last_planned_frame(tracker->open) ? CLOSED_BY_PLAN : CLOSED_BY_TIMEOUT);
}

void tracker_stop(Tracker *tracker)
{
    release_last_held(tracker);
    close_series(tracker, CLOSED_BY_STOP);
}

/* Life cycle */

Tracker *tracker_new(GstClockTime timeout)
{
    Tracker *tracker = g_new0(Tracker, 1);
    tracker->timeout = timeout;
    return tracker;
}

void tracker_free(Tracker *tracker)
{
    g_clear_pointer(&tracker->open, series_free);
    g_clear_pointer(&tracker->held, message_free);
    g_queue_clear_full(&tracker->closed, series_free);
    g_queue_clear_full(&tracker->steps, (GDestroyNotify)step_free);
    g_free(tracker);
}

Step *tracker_pop(Tracker *tracker)
{
    return g_queue_pop_head(&tracker->steps);
}
