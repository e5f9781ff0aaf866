/* Turns results into JSON. `resultjson` and the command both use it. */
#pragma once

#include <gst/gst.h>
#include <jansson.h>

#include "core/error.h"

/* Jansson's flags for a line of results. 14 digits are enough for any result, and too few to show
 * binary rounding. */
#define GST_RETICLE_JSON_STYLE (JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(14))

/* An object with the fields of every registered result on the buffer. It starts with `frame` and
 * the buffer's `pts`, unless a result has its own values for those. Like the next two
 * functions, it returns NULL if memory runs out, and never a part of the value. */
RETICLE_API json_t *gst_reticle_json_from_buffer(GstBuffer *buffer, guint64 frame);

/* Structures become objects, and arrays and lists become arrays. A value that JSON cannot hold,
 * such as NaN or GST_CLOCK_TIME_NONE, becomes null. */
RETICLE_API json_t *gst_reticle_json_from_value(const GValue *value);

/* A JSON string. Bytes that are not UTF-8 become U+FFFD. */
RETICLE_API json_t *gst_reticle_json_from_text(const char *text);

/* Takes a piece of a line's text. */
typedef bool (*GstReticleJsonWrite)(const char *text, size_t size, void *data, ReticleError *error);

/* Gives `write` the text of gst_reticle_json_from_buffer()'s object in pieces of about 64 kB, with
 * the fields of `extra`, which may be NULL, and then `line_end`. It converts one item of an array
 * at a time, because Jansson's objects take ten times the memory of their text. */
RETICLE_API bool gst_reticle_json_write_line(GstBuffer *buffer, guint64 frame,
                                             const GstStructure *extra, const char *line_end,
                                             GstReticleJsonWrite write, void *data,
                                             ReticleError *error);

/* A sink that does nothing with results but count and print them may ask, before it starts, to get
 * their entries as JSON text, which takes a seventh of the memory of a GstStructure. The request
 * reaches only the element that is linked to the sink, so no other element meets such an entry. */
RETICLE_API void gst_reticle_json_request_text(GstPad *sinkpad);
RETICLE_API bool gst_reticle_json_is_text_requested(GstPad *srcpad);

/* Appends to a GstValueArray an item that holds the text of `value`. The functions above read it.
 */
RETICLE_API bool gst_reticle_json_append_text_item(GValue *array, const GValue *value,
                                                   ReticleError *error);

/* Jansson's json_dumps() and json_loadb(), independent of the locale. Jansson's own handling fails
 * where the decimal point takes more than one byte. Free the text with free(). */
RETICLE_API char *gst_reticle_json_dump(const json_t *json, size_t flags);
RETICLE_API json_t *gst_reticle_json_load(const char *text, size_t size, size_t flags,
                                          json_error_t *error);
