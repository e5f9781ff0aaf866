/* One message of a SIMPLON stream, V1 or V2, in the same terms. */
#pragma once

#include <jansson.h>

#include "bslz4/codecs.h"
#include "meta/layout.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* Far above any real series, and so low that counts of frames fit everywhere. */
#define MESSAGE_MAX_FRAMES ((gint64)1 << 40)

/* Pixels that still lie in the message. */
typedef struct {
    GBytes *bytes; /* NULL if there are none */
    GstReticleLayout layout;
    ReticlePacked packed;
} Array;

typedef enum {
    MESSAGE_OTHER, /* of a kind that says nothing about frames */
    MESSAGE_START,
    MESSAGE_IMAGE,
    MESSAGE_END,
} MessageKind;

typedef struct {
    MessageKind kind;
    char *series; /* the same in all messages of one */
    Array array;  /* an image's pixels, or a start's pixel mask */

    GstStructure *facts; /* of a start */
    guint64 n_planned;   /* of a start; 0 if it does not say */

    gint64 frame;                      /* of an image; -1 until it is known */
    GstClockTime start_time, exposure; /* by the detector's clock */
} Message;

/* `parts` holds GBytes. `channel` is NULL, a name or an index. After a failure, `message` has what
 * was read up to there, and is still to be cleared. */
bool message_parse(Message *message, const GPtrArray *parts, const char *channel,
                   ReticleError *error);
void message_clear(Message *message);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Message, message_clear)

/* For the two versions' parsers. */
bool message_parse_v1(Message *message, const GPtrArray *parts, ReticleError *error);
bool message_parse_v2(Message *message, GBytes *bytes, const char *channel, ReticleError *error);

/* A whole number from 0 to `most`, or -1. */
gint64 message_count(const json_t *number, gint64 most);
void message_read_facts(Message *message, const json_t *fields, int version);
bool message_read_frame(Message *message, const json_t *fields, const char *name,
                        ReticleError *error);
/* Takes the bytes, and checks that they can hold such an array. */
bool message_set_array(Message *message, GBytes *bytes, const json_t *width, const json_t *height,
                       ReticleFormat format, ReticleError *error);
