/* Decides where each series is described, and writes the description as the rows arrive.
 *
 * As long as one series has all the rows of the file, it is described in /entry. When a second one
 * gets a row, each is described in a group /entry/series_N of its own, and /entry keeps only what
 * it can say truly of every row. A row is a frame or a projection. */
#include "description.h"

#include <math.h>

#include "../nexus.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "nxcopy.h"
#include "nxmetadata.h"
#include "nxstream.h"

#define ENTRY "/entry"
#define SATURATION NX_DETECTOR "/saturation_value"
#define UNDERLOAD NX_DETECTOR "/underload_value"
/* The most omitted objects that a warning names. The file lists them all. */
#define MAX_NAMED 5

typedef struct {
    GstStructure *metadata;
    GstReticleLayout layout; /* of the first row, whose frame rate may differ from the file's */
    char *entry;             /* the group that describes the series; NULL until it is written */
    NxTree *tree;
    guint64 n_rows;
    GArray *positions; /* of each row in its source, while the tree may be written again */
    bool has_warned;   /* of a frame for which a per-frame field has no value */
    bool has_skipped;  /* a row's position has differed from its index */

    guint64 last_number; /* of the last frame */
    bool has_gap;        /* some frame's number has not followed on from the one before */

    guint64 most_frames; /* in any of the projections */
    GstBuffer *shadow;   /* of the last projection that had one */
    bool mask_is_stale;  /* the mask in the file lacks that shadow */
} Series;

/* A quantity in /entry of a file of several series. */
typedef struct {
    double value; /* for the current series; NaN if that is not known */
    bool varies;  /* the field has a value for each row */
} Shared;

struct Description {
    Output *output;
    GstReticleLayout layout;
    bool compress;
    GstStructure *fallback; /* the metadata for rows that come before any start event */
    guint64 n_rows;
    GArray *first_rows; /* of each series so far, as guint64 */
    guint n_listed;     /* how many of those the file has */
    Series *series;     /* the current one, or NULL */
    Series *previous;   /* the last earlier one that has rows, or NULL */
    guint previous_index;
    GArray *shared; /* a Shared for each of gst_reticle_quantities(); NULL for a single series */
    GArray *warnings;
};

static bool has_projections(const Description *self)
{
    return self->layout.media == GST_RETICLE_MEDIA_PROJECTION;
}

static void series_free(Series *series)
{
    gst_structure_free(series->metadata);
    g_free(series->entry);
    g_clear_pointer(&series->tree, nx_tree_free);
    g_array_unref(series->positions);
    gst_clear_buffer(&series->shadow);
    g_free(series);
}

static bool write_limit(Description *self, Series *series, const char *name, double limit,
                        ReticleError *error)
{
    const NxItem *field = nx_tree_add_field(series->tree, name, nx_count(limit), NULL);
    g_autofree char *path = g_strconcat(series->entry, name, NULL);
    return output_write_scalar(self->output, path, field->value.type,
                               g_bytes_get_data(field->value.bytes, NULL), error);
}

/* NeXus readers compare the signal with saturation_value and underload_value, and a projection's
 * signal is its sum. A limit for the sum is that of one frame times the frames in the largest
 * projection. The lower one is at most 0, which is the sum of a pixel with no reading. */
static bool update_limits(Description *self, Series *series, ReticleError *error)
{
    const double n_frames = (double)series->most_frames;
    double limit;
    if (gst_structure_get_double(series->metadata, "saturation-value", &limit) &&
        !write_limit(self, series, SATURATION, limit * n_frames, error))
        return false;
    return !gst_structure_get_double(series->metadata, "underload-value", &limit) ||
           write_limit(self, series, UNDERLOAD, MIN(limit, 0) * n_frames, error);
}

/* Pixel masks */

/* Writes the series' pixel mask with its last shadow added to it, if it has either. */
static bool write_mask(Description *self, Series *series, ReticleError *error)
{
    series->mask_is_stale = false;
    return nx_write_mask(self->output, series->entry, series->metadata, &self->layout,
                         series->shadow, self->compress, error);
}

static bool same_bytes(GstBuffer *a, GstBuffer *b)
{
    if (!a || !b)
        return a == b;
    g_auto(GstReticleBytes) mapped = {0};
    const void *bytes = gst_reticle_bytes_map(&mapped, a, GST_MAP_READ);
    return bytes && gst_buffer_memcmp(b, 0, bytes, mapped.map.size) == 0;
}

static bool has_previous_mask(const Description *self, const Series *series)
{
    const Series *previous = self->previous;
    return previous && same_bytes(previous->shadow, series->shadow) &&
           same_bytes(gst_reticle_series_mask(previous->metadata, &self->layout),
                      gst_reticle_series_mask(series->metadata, &self->layout));
}

/* Gives the mask under `from`, if there is one, a second name under `to`. */
static bool link_mask(Description *self, const char *to, const char *from, ReticleError *error)
{
    g_autofree char *path = g_strconcat(to, NX_MASK, NULL);
    g_autofree char *target = g_strconcat(from, NX_MASK, NULL);
    return output_exists(self->output, path) || !output_exists(self->output, target) ||
           output_add_link(self->output, path, target, error);
}

/* Writes the mask of a series that has rows. /entry keeps a mask only while all series share it. */
static bool write_own_mask(Description *self, Series *series, ReticleError *error)
{
    return write_mask(self, series, error) &&
           (!self->shared || output_remove(self->output, ENTRY NX_MASK, error));
}

/* One series' description */

/* Lists the omitted objects in the tree, after any that an earlier copy omitted, and warns. */
static void report_omissions(Description *self, const Series *series, NxTree *tree,
                             const GPtrArray *omitted)
{
    if (omitted->len == 0)
        return;
    const NxItem *earlier = nx_tree_find(tree, "/" NEXUS_OMITTED);
    g_autofree char *earlier_text = earlier ? nx_value_text(&earlier->value) : NULL;
    g_autoptr(GString) all = g_string_new(earlier_text);
    g_autoptr(GString) named = g_string_new(NULL);
    for (guint i = 0; i < omitted->len; i++) {
        g_string_append_printf(all, "%s%s", all->len ? "\n" : "", (char *)omitted->pdata[i]);
        if (i < MAX_NAMED)
            g_string_append_printf(named, "%s%s", i ? "; " : "", (char *)omitted->pdata[i]);
    }
    if (omitted->len > MAX_NAMED)
        g_string_append_printf(named, "; and %u more", omitted->len - MAX_NAMED);
    g_autofree char *text = g_utf8_make_valid(all->str, -1);
    nx_tree_add_field(tree, "/" NEXUS_OMITTED, nx_text(text), NULL);
    ReticleError warning;
    reticle_error_set(
        &warning, RETICLE_ERROR_UNSUPPORTED, "the description of %s is copied without %s",
        GST_STR_NULL(gst_structure_get_string(series->metadata, "source")), named->str);
    g_array_append_val(self->warnings, warning);
}

/* A projection gets only the metadata, because the angles and the rest describe single frames. */
static NxTree *build_tree(Description *self, const Series *series, bool has_rows)
{
    g_autoptr(GPtrArray) omitted = g_ptr_array_new_with_free_func(g_free);
    NxTree *tree = NULL;
    if (has_rows && !has_projections(self)) {
        tree = nx_copy(series->metadata, &self->layout, omitted);
        if (!tree)
            tree = nx_describe_stream(series->metadata, &self->layout);
    }
    if (!tree)
        tree = nx_tree_new();
    nx_add_metadata(tree, series->metadata, &series->layout);
    report_omissions(self, series, tree, omitted);
    return tree;
}

/* DIALS reads the frames of an NXmx file that names DECTRIS's firmware only from data_000001. In an
 * older file with no definition, it would count the frames once for each of their names. */
static bool link_frames(Description *self, const NxTree *tree, ReticleError *error)
{
    return !nx_tree_find(tree, "/definition") ||
           !nx_tree_find(tree, NX_DETECTOR "/detectorSpecific/eiger_fw_version") ||
           output_exists(self->output, ENTRY "/data/data_000001") ||
           output_add_link(self->output, ENTRY "/data/data_000001", ENTRY "/data/data", error);
}

static bool append_position(Description *self, Series *series, guint64 position,
                            ReticleError *error)
{
    const char *lacking = NULL;
    if (!nx_tree_append(series->tree, self->output, series->entry, position, &lacking, error))
        return false;
    /* A source that is followed may write the value later, and is read again at the series' end. */
    if (!lacking || series->has_warned ||
        gst_reticle_series_flag(series->metadata, "nexus-followed"))
        return true;
    series->has_warned = true;
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_NOT_FOUND,
                      "%s has no value of %s for some frames, so the copy has none either",
                      GST_STR_NULL(gst_structure_get_string(series->metadata, "source")),
                      lacking + 1);
    g_array_append_val(self->warnings, warning);
    return true;
}

/* Writes the series' tree under its entry, with a row for each of its frames so far. */
static bool write_tree(Description *self, Series *series, ReticleError *error)
{
    const bool is_main = g_str_equal(series->entry, ENTRY);
    if (!is_main && nx_tree_find(series->tree, "/data"))
        nx_tree_add_group(series->tree, "/data", "NXcollection");
    if (!output_add_group(self->output, series->entry, "NXsubentry", error) ||
        !nx_tree_write(series->tree, self->output, series->entry, error) ||
        (is_main && !link_frames(self, series->tree, error)))
        return false;
    for (guint i = 0; i < series->positions->len; i++)
        if (!append_position(self, series, g_array_index(series->positions, guint64, i), error))
            return false;
    return true;
}

/* Brings the file's list of each series' first row up to date. */
static bool list_series(Description *self, ReticleError *error)
{
    const guint first = self->n_listed;
    self->n_listed = self->first_rows->len;
    return output_append_rows(self->output, NEXUS_SERIES_FIRST_ROWS, H5T_NATIVE_INT64, 0,
                              self->n_listed - first,
                              &g_array_index(self->first_rows, guint64, first), error);
}

/* /entry of a file of several series */

/* A projection's saturation value is left out, because it depends on the projection's frames. */
static double shared_value_of(const Description *self, const Series *series,
                              const GstReticleQuantity *quantity)
{
    if (nx_is_unit_assumed(series->metadata, quantity) ||
        (has_projections(self) && !quantity->units))
        return NAN;
    return nx_quantity_value(series->metadata, &series->layout, quantity);
}

/* Moves the description of the first series that has rows from /entry to a group of its own, and
 * leaves its quantities and its mask in /entry. */
static bool move_out_of_entry(Description *self, ReticleError *error)
{
    Series *series = self->previous;
    g_free(series->entry);
    series->entry = nexus_series_entry(self->previous_index);
    if (!write_tree(self, series, error) || !link_mask(self, series->entry, ENTRY, error) ||
        !nx_tree_erase(series->tree, self->output, ENTRY, error) ||
        !output_remove(self->output, ENTRY "/data/data_000001", error))
        return false;

    g_autoptr(NxTree) tree = nx_tree_new();
    nx_add_instrument(tree);
    self->shared = g_array_new(FALSE, FALSE, sizeof(Shared));
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        const Shared shared = {.value = shared_value_of(self, series, quantity)};
        g_array_append_val(self->shared, shared);
        if (!isnan(shared.value))
            nx_set_quantity(tree, quantity, shared.value, true);
    }
    return nx_tree_write(tree, self->output, ENTRY, error) &&
           link_mask(self, ENTRY, series->entry, error);
}

static bool append_shared(Description *self, guint index, guint64 n_rows, ReticleError *error)
{
    g_autofree char *path =
        g_strconcat(ENTRY NX_INSTRUMENT "/", gst_reticle_quantities()[index].nexus, NULL);
    double values[256];
    for (size_t i = 0; i < MIN(n_rows, G_N_ELEMENTS(values)); i++)
        values[i] = g_array_index(self->shared, Shared, index).value;
    for (guint64 row = 0; row < n_rows; row += G_N_ELEMENTS(values))
        if (!output_append_rows(self->output, path, H5T_NATIVE_DOUBLE, 0,
                                MIN(n_rows - row, G_N_ELEMENTS(values)), values, error))
            return false;
    return true;
}

/* Turns each quantity in which the new series differs into a field with a value for each row. */
static bool update_shared(Description *self, const Series *series, ReticleError *error)
{
    for (guint i = 0; i < self->shared->len; i++) {
        const GstReticleQuantity *quantity = &gst_reticle_quantities()[i];
        Shared *shared = &g_array_index(self->shared, Shared, i);
        const double value = shared_value_of(self, series, quantity);
        const bool is_same = value == shared->value || (isnan(value) && isnan(shared->value));
        if (!is_same && !shared->varies) {
            g_autofree char *path = g_strconcat(ENTRY NX_INSTRUMENT "/", quantity->nexus, NULL);
            if (!output_remove(self->output, path, error) ||
                !append_shared(self, i, self->n_rows, error) ||
                (quantity->units &&
                 !output_write_text_attribute(self->output, path, "units", quantity->units, error)))
                return false;
            shared->varies = true;
        }
        shared->value = value;
    }
    return true;
}

/* The course of a series */

static void begin_series(Description *self, const GstStructure *metadata)
{
    self->series = g_new0(Series, 1);
    self->series->metadata = gst_structure_copy(metadata);
    self->series->layout = self->layout;
    self->series->layout.fps_n = 0; /* Only a row says what the series' frame rate is. */
    self->series->positions = g_array_new(FALSE, FALSE, sizeof(guint64));
}

/* Describes the current series, just before its first row is counted. */
static bool describe_series(Description *self, ReticleError *error)
{
    Series *series = self->series;
    const guint index = self->first_rows->len;
    g_array_append_val(self->first_rows, self->n_rows);
    if (self->previous && !self->shared && !move_out_of_entry(self, error))
        return false;
    series->entry = self->previous ? nexus_series_entry(index) : g_strdup(ENTRY);
    series->tree = build_tree(self, series, true);
    if (!write_tree(self, series, error) || (index > 0 && !list_series(self, error)) ||
        (self->shared && !update_shared(self, series, error)))
        return false;
    series->mask_is_stale = false;
    if (has_previous_mask(self, series))
        return link_mask(self, series->entry, self->previous->entry, error);
    return write_own_mask(self, series, error);
}

/* A series of frames keeps its place in the count even if it has none, as in the accounting. */
static bool describe_empty_series(Description *self, Series *series, ReticleError *error)
{
    series->entry = nexus_series_entry(self->first_rows->len);
    g_array_append_val(self->first_rows, self->n_rows);
    series->tree = build_tree(self, series, false);
    if (!write_tree(self, series, error) || !list_series(self, error))
        return false;
    if (has_previous_mask(self, series))
        return link_mask(self, series->entry, self->previous->entry, error);
    return write_mask(self, series, error);
}

/* The metadata has the number of frames that a followed source had at first. */
static void update_frame_count(Series *series)
{
    guint64 n_frames = 0, n_planned = 0;
    gst_structure_get_uint64(series->metadata, "nexus-frames", &n_frames);
    gst_structure_get_uint64(series->metadata, "nexus-planned", &n_planned);
    for (guint i = 0; i < series->positions->len; i++) {
        const guint64 position = g_array_index(series->positions, guint64, i);
        if (position != NX_UNKNOWN_POSITION)
            n_frames = MAX(n_frames, position + 1);
    }
    gst_structure_set(series->metadata, "nexus-frames", G_TYPE_UINT64, n_frames, "nexus-planned",
                      G_TYPE_UINT64, MAX(n_planned, n_frames), NULL);
}

/* Copies the description of a followed source again, because its writer may have added angles or
 * filled them in since the first frame. */
static bool copy_again(Description *self, Series *series, ReticleError *error)
{
    g_autoptr(GPtrArray) omitted = g_ptr_array_new_with_free_func(g_free);
    update_frame_count(series);
    g_autoptr(NxTree) tree = nx_copy(series->metadata, &self->layout, omitted);
    if (!tree) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_READ,
                          "the description is as it was at the first frame, and may lack later "
                          "values: %s cannot be read again",
                          omitted->len ? (char *)omitted->pdata[0] : "the source");
        g_array_append_val(self->warnings, warning);
        return true;
    }
    gst_structure_remove_field(series->metadata, "nexus-followed");
    nx_add_metadata(tree, series->metadata, &series->layout);
    report_omissions(self, series, tree, omitted);
    if (!nx_tree_erase(series->tree, self->output, series->entry, error))
        return false;
    nx_tree_free(series->tree);
    series->tree = g_steal_pointer(&tree);
    return write_tree(self, series, error) && write_mask(self, series, error);
}

static bool complete_series(Description *self, Series *series, ReticleError *error)
{
    if (!has_projections(self) && gst_reticle_series_flag(series->metadata, "nexus-followed") &&
        gst_structure_has_field(series->metadata, "nexus-entry") &&
        !copy_again(self, series, error))
        return false;
    if ((series->has_skipped || series->n_rows < series->tree->n_frames) &&
        !nx_tree_drop_whole_run_fields(series->tree, self->output, series->entry, error))
        return false;
    if (self->shared)
        output_close_rows(self->output, series->entry);
    return !series->mask_is_stale || write_own_mask(self, series, error);
}

static bool end_series(Description *self, ReticleError *error)
{
    Series *series = g_steal_pointer(&self->series);
    if (!series)
        return true;
    if (series->n_rows == 0) {
        const bool written = has_projections(self) || describe_empty_series(self, series, error);
        series_free(series);
        return written;
    }
    g_clear_pointer(&self->previous, series_free);
    self->previous = series;
    self->previous_index = self->first_rows->len - 1;
    return complete_series(self, series, error);
}

Description *description_new(Output *output, const GstReticleLayout *layout,
                             const GstStructure *metadata, bool compress)
{
    Description *self = g_new0(Description, 1);
    self->output = output;
    self->layout = *layout;
    self->compress = compress;
    self->fallback =
        metadata ? gst_structure_copy(metadata) : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    self->first_rows = g_array_new(FALSE, FALSE, sizeof(guint64));
    self->warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
    return self;
}

void description_free(Description *self)
{
    H5_LOCK_SCOPE;
    g_clear_pointer(&self->series, series_free);
    g_clear_pointer(&self->previous, series_free);
    gst_structure_free(self->fallback);
    g_array_unref(self->first_rows);
    g_clear_pointer(&self->shared, g_array_unref);
    g_array_unref(self->warnings);
    g_free(self);
}

bool description_add_event(Description *self, GstEvent *event, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const bool is_start = gst_event_has_name(event, GST_RETICLE_SERIES_START);
    /* A projection may follow the end of its series, after a merge for example. */
    const bool is_end = !has_projections(self) && gst_reticle_series_end_parse(event, NULL);
    if (!is_start && !is_end)
        return true;
    gst_structure_remove_all_fields(self->fallback);
    if (!end_series(self, error))
        return false;
    if (is_start)
        begin_series(self, gst_event_get_structure(event));
    return true;
}

/* Returns the frame's index in the per-frame fields of its series. Those of a stream go by the
 * frame's number, and those of a file by where the frame is stored. */
static guint64 find_position(const Series *series, GstBuffer *buffer)
{
    if (!gst_structure_has_field(series->metadata, "nexus-file"))
        return gst_reticle_series_frame_number(buffer, NX_UNKNOWN_POSITION);
    guint64 first_row = 0;
    gst_structure_get_uint64(series->metadata, "nexus-first-row", &first_row);
    const guint64 row = gst_reticle_series_frame_row(buffer, NX_UNKNOWN_POSITION);
    return row == NX_UNKNOWN_POSITION || row < first_row ? NX_UNKNOWN_POSITION : row - first_row;
}

/* DIALS reads only the first angle and the width of a rotation scan, so it would misplace every
 * frame after a gap. */
static void warn_of_gap(Description *self, Series *series, guint64 number)
{
    const bool follows_on = series->n_rows == 0 || number == series->last_number + 1;
    series->last_number = number;
    if (follows_on || series->has_gap)
        return;
    series->has_gap = true;
    if (!nx_tree_find(series->tree, "/definition") || !nx_tree_has_rotation(series->tree))
        return;
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                      "its rotation scan has a gap before frame %" G_GUINT64_FORMAT
                      ": each frame has its own angle, but DIALS takes frames to be consecutive",
                      number);
    g_array_append_val(self->warnings, warning);
}

static bool add_frame(Description *self, Series *series, GstBuffer *buffer, ReticleError *error)
{
    const guint64 position = find_position(series, buffer);
    warn_of_gap(self, series, gst_reticle_series_frame_number(buffer, series->n_rows));
    if (gst_reticle_series_flag(series->metadata, "nexus-followed") ||
        (!self->shared && series->tree->per_frame->len > 0))
        g_array_append_val(series->positions, position);
    if (position != series->n_rows && !series->has_skipped) {
        series->has_skipped = true;
        if (!nx_tree_drop_whole_run_fields(series->tree, self->output, series->entry, error))
            return false;
    }
    return append_position(self, series, position, error);
}

static bool add_projection(Description *self, Series *series, guint64 n_frames, ReticleError *error)
{
    if (MAX(n_frames, 1) <= series->most_frames)
        return true;
    series->most_frames = MAX(n_frames, 1);
    return update_limits(self, series, error);
}

/* The pixel mask is written with a series' first row, and once more at its end if a later row has
 * a shadow. Each mask takes new space in the file. */
bool description_add_row(Description *self, const GstReticleLayout *layout, GstBuffer *buffer,
                         guint64 n_frames, ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (!self->series)
        begin_series(self, self->fallback);
    Series *series = self->series;
    GstBuffer *shadow = has_projections(self)
                            ? gst_reticle_shadow_get(buffer, gst_reticle_layout_pixels(layout))
                            : NULL;
    if (shadow) {
        gst_buffer_replace(&series->shadow, shadow);
        series->mask_is_stale = true;
    }
    if (series->n_rows == 0) {
        series->layout = *layout;
        if (!describe_series(self, error))
            return false;
    }
    const bool added = has_projections(self) ? add_projection(self, series, n_frames, error)
                                             : add_frame(self, series, buffer, error);
    if (!added)
        return false;
    for (guint i = 0; self->shared && i < self->shared->len; i++)
        if (g_array_index(self->shared, Shared, i).varies && !append_shared(self, i, 1, error))
            return false;
    series->n_rows++;
    self->n_rows++;
    return true;
}

bool description_finish(Description *self, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return end_series(self, error);
}

void description_take_warnings(Description *self, GArray *warnings)
{
    g_array_append_vals(warnings, self->warnings->data, self->warnings->len);
    g_array_set_size(self->warnings, 0);
}
