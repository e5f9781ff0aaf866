/* One message of a SIMPLON stream, in a form that is the same for both versions of the stream, and
 * the functions with which the two parsers fill it. SIMPLON is the API of DECTRIS's detectors. */
#pragma once

#include <jansson.h>

#include "array.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The most frames in a series. The limit is far above any real series, and low enough that no count
 * of frames overflows. */
#define MESSAGE_MAX_FRAMES ((gint64)1 << 40)

typedef enum {
    MESSAGE_OTHER, /* any kind that has no bearing on the frames, such as a calibration */
    MESSAGE_START,
    MESSAGE_IMAGE,
    MESSAGE_END,
} MessageKind;

typedef struct {
    MessageKind kind;
    Array array; /* an image's pixels, or a start message's pixel mask */

    /* These identify the series. */
    bool has_series_id;
    guint64
        series_id;   /* 0 if there is none; a detector counts from 1 again when it is initialised */
    char *unique_id; /* V2's series_unique_id, or NULL */
    char *series;    /* both ids as one text, for the user */

    char *channel; /* the name of the channel to which `array` belongs; NULL in V1 */

    /* The receiver fills in these. */
    guint connection; /* the number of the TCP connection over which the message came */
    bool is_damaged;
    GstBuffer *buffer; /* an image's frame */
    GstReticleLayout layout;

    /* A start message has these. */
    guint64 fingerprint;    /* a hash of its bytes, which tells a repeated start from a new one */
    GstStructure *metadata; /* the fields for the series' start event */
    char *arm_date;         /* when the detector was armed, as it wrote that; NULL if absent */
    guint64 n_planned;      /* the number of frames to come; 0 if the message does not say */

    /* An image has these. */
    gint64 frame;                      /* -1 if it is not known */
    GstClockTime start_time, exposure; /* by the detector's clock; GST_CLOCK_TIME_NONE if absent */
} Message;

void message_clear(Message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

/* Clears and frees a message on the heap. */
void message_free(Message *message);

/* Returns "start", "image", "end" or "other". */
const char *message_kind_name(const Message *message);

/* Returns the value of a whole number from 0 to `max`, and -1 for any other value or for NULL. */
gint64 message_whole_number(const json_t *number, gint64 max);

/* Sets the series that the message names. `id` and `unique_id` may be NULL. */
void message_set_series(Message *message, const json_t *id, const char *unique_id);

/* Returns a new text that tells the acquisition to which the message belongs from any other. Every
 * receiver derives the same text if the message has a unique id or an arm date. Otherwise the text
 * is random. */
char *message_make_run_id(const Message *message);

/* Makes the message a start message, with the metadata that `fields` has under the names of stream
 * `version` 1 or 2. */
void message_set_start(Message *message, const json_t *fields, int version);

/* Makes the message an image, whose frame number is the field `name` of `fields`. */
bool message_set_image(Message *message, const json_t *fields, const char *name,
                       ReticleError *error);

/* Completes the message's array, as array_set_size() does, and takes ownership of `bytes`. */
bool message_set_array(Message *message, GBytes *bytes, const json_t *width, const json_t *height,
                       ReticleError *error);
