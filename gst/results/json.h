/* The one way for a result to become JSON. */
#pragma once

#include <gst/gst.h>
#include <jansson.h>

/* Enough digits for any result, and too few to show binary rounding. */
#define RESULTS_JSON_STYLE (JSON_COMPACT | JSON_PRESERVE_ORDER | JSON_REAL_PRECISION(14))

/* All results on the buffer. `frame` stands where they have none of their own. */
json_t *results_to_json(GstBuffer *buffer, guint64 frame);

/* NULL for what JSON cannot hold: no time, no number. */
json_t *results_value(const GValue *value);

/* Bytes that are not UTF-8 become U+FFFD. */
json_t *results_text(const char *text);
