/* Turns results into JSON. `resultjson` and the command both use it. */
#pragma once

#include <gst/gst.h>
#include <jansson.h>

#include "core/api.h"

/* Jansson's flags for a line of results. 14 digits are enough for any result, and too few to show
 * binary rounding. */
#define GST_RETICLE_JSON_STYLE (JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(14))

/* An object with the fields of every registered result on the buffer. It starts with `frame` and
 * the buffer's `pts`, unless a result has its own values for those. */
RETICLE_API json_t *gst_reticle_json_from_buffer(GstBuffer *buffer, guint64 frame);

/* Structures become objects, and arrays and lists become arrays. A value that JSON cannot hold,
 * such as NaN or GST_CLOCK_TIME_NONE, becomes null. */
RETICLE_API json_t *gst_reticle_json_from_value(const GValue *value);

/* A JSON string. Bytes that are not UTF-8 become U+FFFD. */
RETICLE_API json_t *gst_reticle_json_from_text(const char *text);

/* Jansson's json_dumps() and json_loadb(), independent of the locale. Jansson's own handling fails
 * where the decimal point takes more than one byte. Free the text with free(). */
RETICLE_API char *gst_reticle_json_dump(const json_t *json, size_t flags);
RETICLE_API json_t *gst_reticle_json_load(const char *text, size_t size, size_t flags,
                                          json_error_t *error);
