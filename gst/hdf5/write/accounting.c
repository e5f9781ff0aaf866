/* Writes /entry/accounting: for frames, a table of their numbers and a log of their series, and for
 * projections, their provenance. Everything is appended, so that it survives a crash together with
 * the pixels. docs/formats.md defines the layout. */
#include "accounting.h"

#include "../provenance.h"
#include "meta/json.h"
#include "meta/projectionmeta.h"
#include "meta/provenance.h"

#define LIMIT GST_RETICLE_FRAME_NUMBER_LIMIT

struct Accounting {
    Output *output;
    bool has_projections;
    gint64 n_series; /* that have started */

    /* Of the current series. */
    bool in_series;
    guint64 next_number; /* one past the highest so far */
    gint64 n_frames, n_missing;
    gint64 n_unrecorded; /* missing frames that no row has yet */
};

static bool append_text(Accounting *self, const char *path, const char *text, ReticleError *error)
{
    return output_append_rows(self->output, path, H5T_STD_U8LE, 0, strlen(text), text, error);
}

/* Takes ownership of `record`. */
static bool log_record(Accounting *self, json_t *record, ReticleError *error)
{
    g_autofree char *text = gst_reticle_json_dump(record, JSON_COMPACT);
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    json_decref(record);
    return append_text(self, ACCOUNTING_SERIES, line, error);
}

static bool create_datasets(Accounting *self, ReticleError *error)
{
    if (!output_add_group(self->output, ACCOUNTING_GROUP, "NXcollection", error))
        return false;
    if (self->has_projections)
        return append_text(self, ACCOUNTING_PROVENANCE, "", error);
    return append_text(self, ACCOUNTING_SERIES, "", error) &&
           output_append_rows(self->output, ACCOUNTING_FRAMES, H5T_STD_I64LE, ACCOUNTING_COLUMNS, 0,
                              NULL, error) &&
           output_write_text_attribute(self->output, ACCOUNTING_FRAMES, "columns",
                                       "number, series, missing before", error);
}

Accounting *accounting_new(Output *output, const GstReticleLayout *layout,
                           const GstStructure *metadata, ReticleError *error)
{
    Accounting *self = g_new0(Accounting, 1);
    self->output = output;
    self->has_projections = layout->media == GST_RETICLE_MEDIA_PROJECTION;
    if (!create_datasets(self, error))
        g_clear_pointer(&self, accounting_free);
    return self;
}

void accounting_free(Accounting *accounting)
{
    g_free(accounting);
}

static gint64 bounded_sum(gint64 a, gint64 b)
{
    const gint64 bound = LIMIT / 2;
    return CLAMP(a + CLAMP(b, -bound, bound), -bound, bound);
}

static bool end_series(Accounting *self, ReticleError *error)
{
    if (!self->in_series)
        return true;
    const json_int_t n_missing = MAX(bounded_sum(self->n_missing, self->n_unrecorded), 0);
    json_t *record = json_pack("{sssIsI}", "event", "end", "frames", (json_int_t)self->n_frames,
                               "missing", n_missing);
    self->in_series = false;
    self->n_unrecorded = 0;
    return log_record(self, record, error);
}

static void copy_field(json_t *record, const GstStructure *metadata, const char *name)
{
    const GValue *value = gst_structure_get_value(metadata, name);
    if (value)
        json_object_set_new(record, name, gst_reticle_json_from_value(value));
}

/* A series whose source names no run gets a random id, which every copy of the file then shares. */
static bool start_series(Accounting *self, const GstStructure *given, ReticleError *error)
{
    if (!end_series(self, error))
        return false;
    g_autoptr(GstStructure) metadata =
        given ? gst_structure_copy(given) : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    const GstReticleSelection selection = gst_reticle_series_selection(metadata);
    gst_reticle_series_set_selection(metadata, &selection);
    const char *run_id = gst_structure_get_string(metadata, "run-id");
    g_autofree char *random_id = g_uuid_string_random();
    json_t *record = json_pack("{ssso}", "event", "start", "run-id",
                               gst_reticle_json_from_text(run_id ? run_id : random_id));
    static const char *const fields[] = {"series-id", "source", "frames", "selection"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        copy_field(record, metadata, fields[i]);
    self->n_series++;
    self->in_series = true;
    self->next_number = 0;
    self->n_frames = self->n_missing = 0;
    return log_record(self, record, error);
}

/* Frames that have no number are counted, and so are the missing ones among them. */
static guint64 choose_number(const Accounting *self, GstBuffer *buffer)
{
    const guint64 given = gst_reticle_series_frame_number(buffer, LIMIT);
    if (given < LIMIT)
        return given;
    return MIN(self->next_number + (guint64)MAX(self->n_unrecorded, 0), LIMIT - 1);
}

bool accounting_add_frame(Accounting *self, GstBuffer *buffer, ReticleError *error)
{
    if (!self->in_series && !start_series(self, NULL, error))
        return false;
    const guint64 number = choose_number(self, buffer);
    const GstReticleRecordedFrame row = {(gint64)number, self->n_series - 1, self->n_unrecorded};
    self->next_number = MAX(self->next_number, number + 1);
    self->n_frames++;
    self->n_missing = bounded_sum(self->n_missing, self->n_unrecorded);
    self->n_unrecorded = 0;
    return output_append_rows(self->output, ACCOUNTING_FRAMES, H5T_STD_I64LE, ACCOUNTING_COLUMNS, 1,
                              &row, error);
}

bool accounting_add_projection(Accounting *self, GstBuffer *buffer,
                               const GstReticleProjectionFacts *facts, ReticleError *error)
{
    const char *text = gst_reticle_provenance_get_text(buffer);
    g_autofree char *flat = g_strdelimit(g_strdup(text ? text : ""), "\n", ' ');
    g_autofree char *line = g_strconcat(flat, "\n", NULL);
    const guint64 n_overloads = gst_reticle_projection_overloads(buffer);
    return output_append_rows(self->output, "/entry/data/frames", H5T_STD_I64LE, 0, 1,
                              &facts->frames, error) &&
           output_append_rows(self->output, "/entry/data/missing", H5T_STD_I64LE, 0, 1,
                              &facts->missing, error) &&
           output_append_rows(self->output, "/entry/data/overloads", H5T_STD_I64LE, 0, 1,
                              &n_overloads, error) &&
           append_text(self, ACCOUNTING_PROVENANCE, line, error);
}

bool accounting_add_event(Accounting *self, GstEvent *event, ReticleError *error)
{
    gint64 gap;
    guint64 n_missing;
    if (self->has_projections)
        return true;
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START))
        return start_series(self, gst_event_get_structure(event), error);
    if (gst_reticle_frames_missing_parse(event, &gap))
        self->n_unrecorded = bounded_sum(self->n_unrecorded, gap);
    if (!gst_reticle_series_end_parse(event, &n_missing))
        return true;
    self->n_unrecorded = bounded_sum(self->n_unrecorded, (gint64)MIN(n_missing, LIMIT));
    return end_series(self, error);
}

/* After a failure the last series gets no end, so a reader counts the rest of it as missing. */
bool accounting_finish(Accounting *self, bool complete, ReticleError *error)
{
    if (self->has_projections)
        return true;
    if (complete && !end_series(self, error))
        return false;
    return log_record(self, json_pack("{ss}", "event", "close"), error);
}
