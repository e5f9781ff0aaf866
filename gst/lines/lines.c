#include "lines/lines.h"

#include "lines/newparts.h"
#include "lines/template.h"
#include "lines/values.h"
#include "meta/json.h"

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

struct GstReticleLines {
    GstReticleLineFormat format;
    GstReticleLineSettings settings; /* its pointers are not valid */
    GArray *fields;                  /* FieldPath; empty for all */
    Template *template, *heartbeat_template;

    NewParts new_parts;
    bool has_written;
    guint64 last_time; /* of the last line, in nanoseconds */

    GQueue warnings;    /* ReticleError */
    GHashTable *warned; /* the address of each path or template that has raised one */
};

static const char *const line_ends[] = {
    [GST_RETICLE_LINE_END_LF] = "\n",
    [GST_RETICLE_LINE_END_CRLF] = "\r\n",
    [GST_RETICLE_LINE_END_CR] = "\r",
    [GST_RETICLE_LINE_END_NONE] = "",
};

void gst_reticle_lines_free(GstReticleLines *lines)
{
    g_array_unref(lines->fields);
    g_clear_pointer(&lines->template, template_free);
    g_clear_pointer(&lines->heartbeat_template, template_free);
    new_parts_clear(&lines->new_parts);
    g_queue_clear_full(&lines->warnings, g_free);
    g_hash_table_unref(lines->warned);
    g_free(lines);
}

static bool parse_templates(GstReticleLines *lines, const GstReticleLineSettings *settings,
                            ReticleError *error)
{
    if (!settings->template)
        return RETICLE_FAIL(error, INVALID, "set template to a line such as {x:.2f};{y:.2f}");
    lines->template = template_new(settings->template, error);
    if (!lines->template)
        return RETICLE_FAIL_IN(error, "template");
    if (!settings->heartbeat_template)
        return true;
    lines->heartbeat_template = template_new(settings->heartbeat_template, error);
    if (!lines->heartbeat_template)
        return RETICLE_FAIL_IN(error, "heartbeat-template");
    lines->settings.heartbeat = MAX(settings->heartbeat, 0);
    return true;
}

static bool parse_settings(GstReticleLines *lines, const GstReticleLineSettings *settings,
                           ReticleError *error)
{
    if (settings->min_age > 0 && settings->per != GST_RETICLE_PER_NEW_PART)
        return RETICLE_FAIL(error, INVALID, "min-age goes with per=new-part");
    if (lines->format == GST_RETICLE_LINES_TEXT)
        return parse_templates(lines, settings, error);
    if (lines->format == GST_RETICLE_LINES_CSV && !settings->fields)
        return RETICLE_FAIL(error, INVALID, "set fields to the columns, such as frame,x,y");
    if (settings->fields && !field_paths_add_list(lines->fields, settings->fields, error))
        return RETICLE_FAIL_IN(error, "fields");
    return true;
}

GstReticleLines *gst_reticle_lines_new(GstReticleLineFormat format,
                                       const GstReticleLineSettings *settings, ReticleError *error)
{
    GstReticleLines *lines = g_new0(GstReticleLines, 1);
    lines->format = format;
    lines->settings = *settings;
    lines->fields = field_paths_new();
    lines->warned = g_hash_table_new(NULL, NULL);
    if (!parse_settings(lines, settings, error))
        g_clear_pointer(&lines, gst_reticle_lines_free);
    return lines;
}

/* Warnings */

static void warn_once(GstReticleLines *lines, gconstpointer cause, const ReticleError *warning)
{
    if (g_hash_table_add(lines->warned, (gpointer)cause))
        g_queue_push_tail(&lines->warnings, g_memdup2(warning, sizeof *warning));
}

bool gst_reticle_lines_pop_warning(GstReticleLines *lines, ReticleError *warning)
{
    g_autofree ReticleError *next = g_queue_pop_head(&lines->warnings);
    if (next)
        *warning = *next;
    return next != NULL;
}

static void check_paths(GstReticleLines *lines, const GArray *paths, const LineSubject *subject)
{
    for (guint i = 0; i < paths->len; i++) {
        const FieldPath *path = &g_array_index(paths, FieldPath, i);
        ReticleError warning;
        if (!g_hash_table_contains(lines->warned, path) &&
            !field_path_check(path, subject, &warning))
            warn_once(lines, path, &warning);
    }
}

/* The three formats */

/* A match's line has the frame's fields, without the lists of poses, and then the match's. */
static json_t *select_fields(const GstReticleLines *lines, const LineSubject *subject)
{
    if (lines->fields->len > 0) {
        json_t *line = json_object();
        for (guint i = 0; i < lines->fields->len; i++)
            field_path_select(&g_array_index(lines->fields, FieldPath, i), subject, line);
        return line;
    }
    if (subject->is_whole)
        return json_incref(subject->frame);
    json_t *line = json_copy(subject->frame);
    json_object_del(line, "matches");
    json_object_del(line, "truth");
    if (subject->match)
        json_object_update(line, subject->match);
    return line;
}

static bool append_json(const GstReticleLines *lines, const LineSubject *subject, GString *line)
{
    g_autoptr(json_t) selected = select_fields(lines, subject);
    g_autofree char *text = gst_reticle_json_dump(selected, GST_RETICLE_JSON_STYLE);
    if (text)
        g_string_append(line, text);
    return text != NULL;
}

/* With no subject, the row has the columns' names. */
static bool append_row(const GstReticleLines *lines, const LineSubject *subject, GString *line)
{
    const CsvStyle style = {(char)lines->settings.separator, lines->settings.decimal_comma,
                            lines->settings.escape_formulas};
    for (guint i = 0; i < lines->fields->len; i++) {
        const FieldPath *path = &g_array_index(lines->fields, FieldPath, i);
        g_autoptr(json_t) value = subject ? field_path_get(path, subject) : json_string(path->text);
        if (i > 0)
            g_string_append_c(line, style.separator);
        if (!csv_append_cell(line, value, style))
            return false;
    }
    return true;
}

static bool append_text(GstReticleLines *lines, const LineSubject *subject, GString *line,
                        ReticleError *error)
{
    const bool has_no_part = !subject->match && json_object_get(subject->frame, "matches");
    const Template *template =
        has_no_part && lines->heartbeat_template ? lines->heartbeat_template : lines->template;
    check_paths(lines, template_paths(template), subject);
    ReticleError warning = {0};
    if (!template_fill(template, subject, line, &warning, error))
        return false;
    if (warning.code != RETICLE_ERROR_NONE)
        warn_once(lines, template, &warning);
    return true;
}

GBytes *gst_reticle_lines_header(const GstReticleLines *lines)
{
    const GstReticleLineSettings *settings = &lines->settings;
    if (!settings->header && !settings->byte_order_mark)
        return NULL;
    GString *header = g_string_new(settings->byte_order_mark ? BYTE_ORDER_MARK : "");
    if (settings->header) {
        append_row(lines, NULL, header);
        g_string_append(header, line_ends[settings->line_end]);
    }
    return g_string_free_to_bytes(header);
}

static bool write_line(GstReticleLines *lines, const LineSubject *subject, GQueue *out,
                       ReticleError *error)
{
    g_autoptr(GString) line = g_string_new(NULL);
    if (lines->format == GST_RETICLE_LINES_TEXT) {
        if (!append_text(lines, subject, line, error))
            return false;
    } else {
        check_paths(lines, lines->fields, subject);
        const bool is_csv = lines->format == GST_RETICLE_LINES_CSV;
        if (!(is_csv ? append_row(lines, subject, line) : append_json(lines, subject, line)))
            return RETICLE_FAIL(error, NO_MEMORY, "out of memory for a line of results");
    }
    g_string_append(line, line_ends[lines->settings.line_end]);
    g_queue_push_tail(out, g_string_free_to_bytes(g_steal_pointer(&line)));
    return true;
}

/* Which lines a frame gets */

static bool check_tracking(const GstReticleLines *lines, const json_t *result, ReticleError *error)
{
    if (lines->settings.per == GST_RETICLE_PER_NEW_PART && !json_object_get(result, "count"))
        return RETICLE_FAIL(error, INVALID, "per=new-part needs a pm2dmatch with track=true");
    if (lines->settings.per == GST_RETICLE_PER_CROSSING && !json_object_get(result, "line-count"))
        return RETICLE_FAIL(error, INVALID, "per=crossing needs a pm2dmatch with a count-line");
    return true;
}

static bool gets_line(GstReticleLines *lines, const LineSubject *subject)
{
    switch (lines->settings.per) {
    case GST_RETICLE_PER_NEW_PART:
        return new_parts_take(&lines->new_parts, subject, lines->settings.min_age);
    case GST_RETICLE_PER_CROSSING:
        return json_is_true(json_object_get(subject->match, "crossed"));
    default:
        return true;
    }
}

/* The frame's timestamp, or else the present time, in nanoseconds. */
static guint64 time_of(const json_t *result)
{
    const json_t *pts = json_object_get(result, "pts");
    return json_is_integer(pts) ? (guint64)json_integer_value(pts) : gst_util_get_timestamp();
}

/* After a seek backwards, the difference wraps around, so a heartbeat is due at once. */
static bool is_heartbeat_due(const GstReticleLines *lines, guint64 time)
{
    return lines->settings.heartbeat >= 0 &&
           (!lines->has_written || time - lines->last_time >= (guint64)lines->settings.heartbeat);
}

bool gst_reticle_lines_write(GstReticleLines *lines, json_t *result, GQueue *out,
                             ReticleError *error)
{
    if (!check_tracking(lines, result, error))
        return false;
    json_t *matches = json_object_get(result, "matches");
    if (lines->settings.per == GST_RETICLE_PER_FRAME || !matches)
        return write_line(lines, &(LineSubject){result, json_array_get(matches, 0), true}, out,
                          error);
    const guint n_before = out->length;
    for (size_t i = 0; i < json_array_size(matches); i++) {
        const LineSubject subject = {result, json_array_get(matches, i), false};
        if (gets_line(lines, &subject) && !write_line(lines, &subject, out, error))
            return false;
    }
    const guint64 time = time_of(result);
    if (out->length == n_before && !is_heartbeat_due(lines, time))
        return true;
    lines->has_written = true;
    lines->last_time = time;
    return out->length > n_before || write_line(lines, &(LineSubject){.frame = result}, out, error);
}

static bool append_piece(const char *text, size_t size, void *line, ReticleError *error)
{
    g_string_append_len(line, text, (gssize)size);
    return true;
}

bool gst_reticle_lines_write_buffer(GstReticleLines *lines, GstBuffer *buffer, guint64 frame,
                                    GQueue *out, ReticleError *error)
{
    if (lines->format != GST_RETICLE_LINES_JSON || lines->fields->len > 0 ||
        lines->settings.per != GST_RETICLE_PER_FRAME) {
        g_autoptr(json_t) result = gst_reticle_json_from_buffer(buffer, frame);
        if (!result)
            return RETICLE_FAIL(error, NO_MEMORY, "out of memory for a line of results");
        return gst_reticle_lines_write(lines, result, out, error);
    }
    g_autoptr(GString) line = g_string_new(NULL);
    if (!gst_reticle_json_write_line(buffer, frame, NULL, line_ends[lines->settings.line_end],
                                     append_piece, line, error))
        return false;
    g_queue_push_tail(out, g_string_free_to_bytes(g_steal_pointer(&line)));
    return true;
}
