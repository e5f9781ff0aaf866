/* The state machine that matches a stream's messages to series. It has no socket and no clock: the
 * caller pushes parsed messages, says when the stream has been silent, and pops the steps that
 * follow from them.
 *
 * At most one series is open. A start message opens a series, and so does an image if the start was
 * missed. A series closes at its end message, when the next one opens, or after a silence. A closed
 * series stays closed: a message that names it is a stray, which changes no series.
 *
 * One message cannot always tell a stray from a detector that has restarted and reuses its ids. The
 * tracker then holds that message until the next one decides. docs/stream.md lists the cases. */
#pragma once

#include "message.h"

typedef struct Tracker Tracker;

typedef enum {
    STEP_OPEN, /* a series opens; `message` is its start message, or NULL if that was missed */
    STEP_LATE_START, /* `message` is the start of the open series, which an image opened */
    STEP_FRAME,      /* `message` is a new frame of the open series */
    STEP_REPEAT,     /* `message` is a frame that the open series already has */
    STEP_STRAY,      /* `message` belongs to no open series, or repeats the open one's start */
    STEP_CLOSE,
} StepKind;

typedef enum {
    CLOSED_BY_END,
    CLOSED_BY_NEXT_SERIES,
    CLOSED_BY_PLAN, /* the last planned frame came, and no end message followed */
    CLOSED_BY_TIMEOUT,
    CLOSED_BY_STOP,
} CloseReason;

typedef struct {
    StepKind kind;
    Message *message;

    /* STEP_OPEN has these. */
    char *name, *run_id;
    guint64 series_id;

    /* For STEP_FRAME, the frames that are missing below the highest number so far. For STEP_CLOSE,
     * all the frames that the series lacks. */
    guint64 n_missing;
    CloseReason reason; /* of STEP_CLOSE */
} Step;

void step_free(Step *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Step, step_free)

/* `timeout` is the silence in nanoseconds that closes a series which has had an image, or 0 if no
 * silence does. */
Tracker *tracker_new(GstClockTime timeout);
void tracker_free(Tracker *tracker);

/* Takes ownership of the message. Returns false if the message is no sign that the detector is
 * still acquiring, as a stray is not. Such a message does not interrupt a silence. */
bool tracker_push(Tracker *tracker, Message *message);

/* Returns the nanoseconds of silence after which to call tracker_time_out(), or GST_CLOCK_TIME_NONE
 * if no silence would change anything. */
GstClockTime tracker_timeout(const Tracker *tracker);
void tracker_time_out(Tracker *tracker);

/* Says that no more messages will come. It settles a held message and closes the open series. */
void tracker_stop(Tracker *tracker);

/* Returns the next step, which the caller frees, or NULL. */
Step *tracker_pop(Tracker *tracker);
