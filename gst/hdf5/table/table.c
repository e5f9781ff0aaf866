/* Appends each buffer's spots and profile to the datasets of /entry/frame_analysis, one dataset for
 * each column. Nothing of a row stays in memory. */
#include "table.h"

#include <math.h>

#include "config.h"
#include "meta/series.h"

#define SPOTS_GROUP TABLE_GROUP "/spots"
#define LIST_GROUP TABLE_GROUP "/spot_list"

struct Table {
    Output *output;
    bool is_alone;
    bool has_spots, has_list;
    ReticleScratch cells;   /* the values that are being added to one column */
    ReticleScratch records; /* the structures of a list of spots */

    /* The profiles of one group share their bins. A profile with other bins starts the next. */
    char *profile_group;
    guint n_profile_groups;
    GstReticleBins bins;
};

/* The result's field `field` goes into the dataset `name`. */
typedef struct {
    const char *field, *name;
    GType type;        /* G_TYPE_INT64, G_TYPE_DOUBLE or G_TYPE_BOOLEAN */
    const char *units; /* or NULL */
} Column;

static const Column spots_columns[] = {
    {"count", "count", G_TYPE_INT64, NULL},
    {"strong-pixels", "strong_pixels", G_TYPE_INT64, NULL},
    {"hit", "hit", G_TYPE_BOOLEAN, NULL},
    {"resolution", "resolution", G_TYPE_DOUBLE, "angstrom"},
    {"ice", "ice", G_TYPE_BOOLEAN, NULL},
    {"total", "total", G_TYPE_INT64, NULL},
    {"overloads", "overloads", G_TYPE_INT64, NULL},
    {"truncated", "truncated", G_TYPE_BOOLEAN, NULL},
    {0},
};

static const Column list_columns[] = {
    {"x", "x", G_TYPE_DOUBLE, "pixel"},
    {"y", "y", G_TYPE_DOUBLE, "pixel"},
    {"size", "size", G_TYPE_INT64, NULL},
    {"intensity", "intensity", G_TYPE_INT64, NULL},
    {"resolution", "resolution", G_TYPE_DOUBLE, "angstrom"},
    {0},
};

Table *table_new(Output *output, bool is_alone)
{
    Table *table = g_new0(Table, 1);
    table->output = output;
    table->is_alone = is_alone;
    return table;
}

void table_free(Table *table)
{
    reticle_scratch_clear(&table->cells);
    reticle_scratch_clear(&table->records);
    g_free(table->profile_group);
    g_free(table);
}

/* The table's first group is its default plot. */
static bool add_root(Table *table, const char *first_group, ReticleError *error)
{
    Output *output = table->output;
    if (output_exists(output, TABLE_GROUP))
        return true;
    return output_add_group(output, TABLE_GROUP, "NXprocess", error) &&
           output_write_text(output, TABLE_GROUP "/program", PACKAGE, error) &&
           output_write_text(output, TABLE_GROUP "/version", VERSION, error) &&
           output_write_text_attribute(output, TABLE_GROUP, "default",
                                       strrchr(first_group, '/') + 1, error) &&
           (!table->is_alone ||
            output_write_text_attribute(output, "/entry", "default", "frame_analysis", error));
}

static bool add_plot(Table *table, const char *group, const char *signal, ReticleError *error)
{
    return add_root(table, group, error) &&
           output_add_group(table->output, group, "NXdata", error) &&
           output_write_text_attribute(table->output, group, "signal", signal, error);
}

static bool append(Table *table, const char *group, const char *name, hid_t type, hsize_t n_columns,
                   hsize_t n_rows, const void *values, ReticleError *error)
{
    g_autofree char *path = g_strconcat(group, "/", name, NULL);
    return output_append_rows(table->output, path, type, n_columns, n_rows, values, error);
}

/* Returns room for `n` values of any column. `n` may be 0. */
static void *reserve_cells(Table *table, guint n, ReticleError *error)
{
    return reticle_scratch_reserve(&table->cells, MAX(n, 1), sizeof(gint64), error);
}

static bool append_repeated(Table *table, const char *group, const char *name, guint64 value,
                            guint n, ReticleError *error)
{
    guint64 *cells = reserve_cells(table, n, error);
    if (!cells)
        return false;
    for (guint i = 0; i < n; i++)
        cells[i] = value;
    return append(table, group, name, H5T_NATIVE_INT64, 0, n, cells, error);
}

/* Appends `n` times to the two columns that say which buffer a row is about. */
static bool append_origin(Table *table, const char *group, GstBuffer *buffer, guint64 row, guint n,
                          ReticleError *error)
{
    const guint64 number = gst_reticle_series_frame_number(buffer, row);
    return append_repeated(table, group, "row", row, n, error) &&
           append_repeated(table, group, "frame_id", number, n, error);
}

/* An absent double is NaN, and any other absent field is 0. A flag that is null becomes -1. */
static void read_cell(const GstStructure *record, const Column *column, void *cells, guint index)
{
    const GValue *field = gst_structure_get_value(record, column->field);
    g_auto(GValue) value = G_VALUE_INIT;
    g_value_init(&value, column->type);
    const bool is_present = field && g_value_transform(field, &value);
    if (column->type == G_TYPE_DOUBLE)
        ((double *)cells)[index] = is_present ? g_value_get_double(&value) : NAN;
    else if (column->type == G_TYPE_INT64)
        ((gint64 *)cells)[index] = g_value_get_int64(&value);
    else if (field && !G_VALUE_HOLDS_BOOLEAN(field))
        ((gint8 *)cells)[index] = -1;
    else
        ((gint8 *)cells)[index] = g_value_get_boolean(&value) ? 1 : 0;
}

static hid_t stored_type(const Column *column)
{
    if (column->type == G_TYPE_DOUBLE)
        return H5T_NATIVE_DOUBLE;
    return column->type == G_TYPE_INT64 ? H5T_NATIVE_INT64 : H5T_NATIVE_INT8;
}

/* Appends a row for each of `n` records. */
static bool append_records(Table *table, const char *group, const Column *columns,
                           const GstStructure *const *records, guint n, bool is_first,
                           ReticleError *error)
{
    void *cells = reserve_cells(table, n, error);
    if (!cells)
        return false;
    for (const Column *column = columns; column->field; column++) {
        for (guint i = 0; i < n; i++)
            read_cell(records[i], column, cells, i);
        g_autofree char *path = g_strconcat(group, "/", column->name, NULL);
        if (!output_append_rows(table->output, path, stored_type(column), 0, n, cells, error) ||
            (is_first && column->units &&
             !output_write_text_attribute(table->output, path, "units", column->units, error)))
            return false;
    }
    return true;
}

static bool add_list(Table *table, const GValue *list, GstBuffer *buffer, guint64 row,
                     ReticleError *error)
{
    const guint n = gst_value_array_get_size(list);
    const GstStructure **spots =
        reticle_scratch_reserve(&table->records, MAX(n, 1), sizeof *spots, error);
    if (!spots)
        return false;
    for (guint i = 0; i < n; i++)
        spots[i] = gst_value_get_structure(gst_value_array_get_value(list, i));
    const bool is_first = !table->has_list;
    table->has_list = true;
    return (!is_first || output_add_group(table->output, LIST_GROUP, "NXcollection", error)) &&
           append_origin(table, LIST_GROUP, buffer, row, n, error) &&
           append_records(table, LIST_GROUP, list_columns, spots, n, is_first, error);
}

static bool add_spots(Table *table, const GstStructure *spots, GstBuffer *buffer, guint64 row,
                      ReticleError *error)
{
    const bool is_first = !table->has_spots;
    table->has_spots = true;
    if (is_first &&
        (!add_plot(table, SPOTS_GROUP, "count", error) ||
         !output_write_text_attribute(table->output, SPOTS_GROUP, "axes", "frame_id", error)))
        return false;
    const GValue *list = gst_structure_get_value(spots, "list");
    return append_origin(table, SPOTS_GROUP, buffer, row, 1, error) &&
           append_records(table, SPOTS_GROUP, spots_columns, &spots, 1, is_first, error) &&
           (!list || add_list(table, list, buffer, row, error));
}

static bool write_axis(Table *table, ReticleError *error)
{
    const GstReticleBins bins = table->bins;
    const GstReticleUnitNames *unit = gst_reticle_unit_names(bins.unit);
    double *centres = reserve_cells(table, bins.n_bins, error);
    if (!centres)
        return false;
    for (guint bin = 0; bin < bins.n_bins; bin++)
        centres[bin] = gst_reticle_bin_centre(bins, bin);
    g_autofree char *path = g_strconcat(table->profile_group, "/", unit->quantity, NULL);
    char axes[2][16] = {"frame_id"};
    g_strlcpy(axes[1], unit->quantity, sizeof axes[1]);
    g_auto(H5Id) name_type = H5Tcopy(H5T_C_S1);
    H5Tset_size(name_type, sizeof axes[0]);
    return output_write_array(table->output, path, H5T_NATIVE_DOUBLE, 1, (hsize_t[]){bins.n_bins},
                              centres, error) &&
           output_write_text_attribute(table->output, path, "units", unit->units, error) &&
           output_write_attribute(table->output, table->profile_group, "axes", name_type, 1,
                                  (hsize_t[]){2}, axes, error);
}

static bool start_profile_group(Table *table, GstReticleBins bins, ReticleError *error)
{
    if (table->profile_group)
        output_close_rows(table->output, table->profile_group);
    g_free(table->profile_group);
    if (++table->n_profile_groups == 1)
        table->profile_group = g_strdup(TABLE_GROUP "/profile");
    else
        table->profile_group = g_strdup_printf(TABLE_GROUP "/profile_%u", table->n_profile_groups);
    table->bins = bins;
    return add_plot(table, table->profile_group, "intensity", error) && write_axis(table, error);
}

/* NeXus looks for a signal's errors under its name with "_errors" added. */
static bool link_errors(Table *table, ReticleError *error)
{
    g_autofree char *sigma = g_strconcat(table->profile_group, "/sigma", NULL);
    g_autofree char *link = g_strconcat(table->profile_group, "/intensity_errors", NULL);
    return output_add_link(table->output, link, sigma, error);
}

static bool add_profile(Table *table, const GstReticleProfile *profile, GstBuffer *buffer,
                        guint64 row, ReticleError *error)
{
    const bool is_first =
        !table->profile_group || !gst_reticle_bins_equal(table->bins, profile->bins);
    if (is_first && !start_profile_group(table, profile->bins, error))
        return false;
    const char *group = table->profile_group;
    const hsize_t n_bins = profile->bins.n_bins;
    return append_origin(table, group, buffer, row, 1, error) &&
           append(table, group, "intensity", H5T_NATIVE_DOUBLE, n_bins, 1, profile->intensity,
                  error) &&
           append(table, group, "sigma", H5T_NATIVE_DOUBLE, n_bins, 1, profile->sigma, error) &&
           (!is_first || link_errors(table, error));
}

bool table_add(Table *table, GstBuffer *buffer, guint64 row, ReticleError *error)
{
    const GstStructure *spots = gst_reticle_spots_get(buffer);
    g_auto(GstReticleProfile) profile = {0};
    const bool has_profile = gst_reticle_profile_get(buffer, &profile);
    if (!spots && !has_profile)
        return true;
    H5_LOCK_SCOPE;
    return (!spots || add_spots(table, spots, buffer, row, error)) &&
           (!has_profile || add_profile(table, &profile, buffer, row, error));
}
