/* Turns results into lines of JSON, CSV or templated text. `resultjson`, `resultcsv`, `resulttext`
 * and the command all use it. */
#pragma once

#include <gst/gst.h>
#include <jansson.h>

#include "core/error.h"

typedef enum {
    GST_RETICLE_LINES_JSON,
    GST_RETICLE_LINES_CSV,
    GST_RETICLE_LINES_TEXT,
} GstReticleLineFormat;

/* What gets a line. */
typedef enum {
    GST_RETICLE_PER_FRAME,
    GST_RETICLE_PER_MATCH,
    GST_RETICLE_PER_NEW_PART,
    GST_RETICLE_PER_CROSSING,
} GstReticlePer;

typedef enum {
    GST_RETICLE_LINE_END_LF,
    GST_RETICLE_LINE_END_CRLF,
    GST_RETICLE_LINE_END_CR,
    GST_RETICLE_LINE_END_NONE,
} GstReticleLineEnd;

/* The properties of the same names. It is the settings struct of the three elements. */
typedef struct {
    GstReticlePer per;
    guint min_age;
    gint64 heartbeat; /* in nanoseconds; -1 for none */
    GstReticleLineEnd line_end;
    const char *fields; /* NULL for all */

    /* For CSV. */
    int separator; /* a character */
    bool decimal_comma, escape_formulas, header, byte_order_mark;

    /* For text. */
    const char *template, *heartbeat_template;
} GstReticleLineSettings;

typedef struct GstReticleLines GstReticleLines;

/* Fails if a setting is wrong, and names it. The object keeps no pointer into `settings`. */
RETICLE_API GstReticleLines *gst_reticle_lines_new(GstReticleLineFormat format,
                                                   const GstReticleLineSettings *settings,
                                                   ReticleError *error);
RETICLE_API void gst_reticle_lines_free(GstReticleLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(GstReticleLines, gst_reticle_lines_free)

/* Returns a new reference to what comes before the first line, or NULL if nothing does. */
RETICLE_API GBytes *gst_reticle_lines_header(const GstReticleLines *lines);

/* Makes the lines of one frame, whose `result` is from gst_reticle_json_from_buffer(). Appends each
 * to `out` as GBytes, with its line end. */
RETICLE_API bool gst_reticle_lines_write(GstReticleLines *lines, json_t *result, GQueue *out,
                                         ReticleError *error);

/* The same for the results on a buffer. A whole line of JSON takes far less memory this way. */
RETICLE_API bool gst_reticle_lines_write_buffer(GstReticleLines *lines, GstBuffer *buffer,
                                                guint64 frame, GQueue *out, ReticleError *error);

/* Takes the next warning that writing has raised, such as of a field that results lack. Each cause
 * warns once. Returns false if there is none. */
RETICLE_API bool gst_reticle_lines_pop_warning(GstReticleLines *lines, ReticleError *warning);
