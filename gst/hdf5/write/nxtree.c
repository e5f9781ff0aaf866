/* Keeps a NeXus description in memory, and writes it to an output file. */
#include "nxtree.h"

#include <math.h>

bool nx_matches_any(const char *text, const char *const *patterns)
{
    for (; text && *patterns; patterns++)
        if (g_pattern_match_simple(*patterns, text))
            return true;
    return false;
}

/* Values */

void nx_value_clear(NxValue *value)
{
    h5_close(&value->type);
    g_clear_pointer(&value->bytes, g_bytes_unref);
    g_clear_pointer(&value->reference, g_free);
}

static void value_free(gpointer value)
{
    nx_value_clear(value);
    g_free(value);
}

NxValue nx_numbers(hid_t type, hsize_t length, const void *numbers)
{
    return (NxValue){.type = H5Tcopy(type),
                     .rank = length > 0,
                     .shape = {length},
                     .bytes = g_bytes_new(numbers, MAX(length, 1) * H5Tget_size(type))};
}

NxValue nx_double(double number)
{
    return nx_numbers(H5T_NATIVE_DOUBLE, 0, &number);
}

NxValue nx_text(const char *text)
{
    g_auto(H5Id) type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return nx_numbers(type, 0, text);
}

NxValue nx_reference(const char *path)
{
    return (NxValue){.reference = g_strdup(path)};
}

char *nx_value_text(const NxValue *value)
{
    if (!value || !value->bytes || H5Tget_class(value->type) != H5T_STRING ||
        g_bytes_get_size(value->bytes) != H5Tget_size(value->type))
        return NULL;
    return g_strchomp(g_strndup(g_bytes_get_data(value->bytes, NULL), H5Tget_size(value->type)));
}

/* Building a tree */

static void item_free(gpointer data)
{
    NxItem *item = data;
    g_hash_table_unref(item->attributes);
    nx_value_clear(&item->value);
    g_free(item->path);
    g_free(item->target);
    g_free(item->written_at);
    g_free(item);
}

NxTree *nx_tree_new(void)
{
    NxTree *tree = g_new0(NxTree, 1);
    tree->items = g_ptr_array_new_with_free_func(item_free);
    tree->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    tree->per_frame = g_ptr_array_new();
    nx_tree_add(tree, "", NX_GROUP);
    return tree;
}

void nx_tree_free(NxTree *tree)
{
    g_ptr_array_unref(tree->per_frame);
    g_hash_table_unref(tree->by_path);
    g_ptr_array_unref(tree->items);
    g_free(tree);
}

NxItem *nx_tree_find(const NxTree *tree, const char *path)
{
    return g_hash_table_lookup(tree->by_path, path);
}

static void remove_one(NxTree *tree, NxItem *item)
{
    g_hash_table_remove(tree->by_path, item->path);
    item->is_removed = true;
}

void nx_tree_remove(NxTree *tree, NxItem *item)
{
    if (item->is_removed)
        return;
    remove_one(tree, item);
    if (item->kind != NX_GROUP)
        return;
    g_autofree char *prefix = g_strconcat(item->path, "/", NULL);
    for (guint i = 0; i < tree->items->len; i++) {
        NxItem *other = tree->items->pdata[i];
        if (!other->is_removed && g_str_has_prefix(other->path, prefix))
            remove_one(tree, other);
    }
}

NxItem *nx_tree_add(NxTree *tree, const char *path, NxKind kind)
{
    NxItem *replaced = nx_tree_find(tree, path);
    if (replaced)
        nx_tree_remove(tree, replaced);
    NxItem *item = g_new0(NxItem, 1);
    item->kind = kind;
    item->path = g_strdup(path);
    item->attributes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, value_free);
    g_ptr_array_add(tree->items, item);
    g_hash_table_insert(tree->by_path, item->path, item);
    return item;
}

NxItem *nx_tree_add_group(NxTree *tree, const char *path, const char *nexus_class)
{
    NxItem *group = nx_tree_find(tree, path);
    if (!group || group->kind != NX_GROUP)
        group = nx_tree_add(tree, path, NX_GROUP);
    if (!nx_item_get(group, "NX_class"))
        nx_item_set(group, "NX_class", nx_text(nexus_class));
    return group;
}

NxItem *nx_tree_add_field(NxTree *tree, const char *path, NxValue value, const char *units)
{
    NxItem *field = nx_tree_add(tree, path, NX_FIELD);
    field->value = value;
    if (units)
        nx_item_set(field, "units", nx_text(units));
    return field;
}

void nx_item_set(NxItem *item, const char *name, NxValue value)
{
    g_hash_table_insert(item->attributes, g_strdup(name), g_memdup2(&value, sizeof value));
}

NxValue *nx_item_get(const NxItem *item, const char *name)
{
    return g_hash_table_lookup(item->attributes, name);
}

/* Writing a tree */

/* Writes the field at `path`, or its attribute `name` if that is not NULL. */
static bool write_value(Output *output, const char *entry, const char *path, const char *name,
                        const NxValue *value, ReticleError *error)
{
    g_auto(NxValue) text = {0};
    if (value->reference) {
        g_autofree char *absolute = g_strconcat(entry, value->reference, NULL);
        text = nx_text(absolute);
        value = &text;
    }
    const void *bytes = g_bytes_get_data(value->bytes, NULL);
    if (name)
        return output_write_attribute(output, path, name, value->type, value->rank, value->shape,
                                      bytes, error);
    return output_write_array(output, path, value->type, value->rank, value->shape, bytes, error);
}

/* Appends `n_rows` rows to a per-frame field. A row of several dimensions is stored as one element
 * of an HDF5 array type, because output_append_rows() takes rows of one dimension at most. */
static bool append_rows(Output *output, const char *path, const NxItem *item, hsize_t n_rows,
                        const void *rows, ReticleError *error)
{
    const NxValue *value = &item->value;
    if (item->kind == NX_LINEAR)
        return output_append_rows(output, path, H5T_NATIVE_DOUBLE, 0, n_rows, rows, error);
    if (value->rank <= 2)
        return output_append_rows(output, path, value->type, value->rank == 2 ? value->shape[1] : 0,
                                  n_rows, rows, error);
    g_auto(H5Id) type = H5Tarray_create2(value->type, (unsigned)value->rank - 1, value->shape + 1);
    return output_append_rows(output, path, type, 0, n_rows, rows, error);
}

static bool write_field(NxItem *item, Output *output, const char *entry, const char *path,
                        ReticleError *error)
{
    if (!write_value(output, entry, path, NULL, &item->value, error))
        return false;
    if (item->value.bytes && g_bytes_get_size(item->value.bytes) > NX_LARGE_SIZE) {
        nx_value_clear(&item->value);
        item->written_at = g_strdup(path);
    }
    return true;
}

static bool write_item(NxTree *tree, NxItem *item, Output *output, const char *entry,
                       ReticleError *error)
{
    g_autofree char *path = g_strconcat(entry, item->path, NULL);
    if (item->written_at)
        return output_add_link(output, path, item->written_at, error);
    bool written;
    if (item->kind == NX_GROUP) {
        written = output_add_group(output, path, NULL, error);
    } else if (item->kind == NX_FIELD) {
        written = write_field(item, output, entry, path, error);
    } else {
        nx_item_set(item, NX_PER_FRAME_ATTRIBUTE, nx_numbers(H5T_NATIVE_INT8, 0, &(gint8){1}));
        item->has_ended = false;
        g_ptr_array_add(tree->per_frame, item);
        written = append_rows(output, path, item, 0, NULL, error);
    }

    GHashTableIter iterator;
    gpointer name, value;
    g_hash_table_iter_init(&iterator, item->attributes);
    while (written && g_hash_table_iter_next(&iterator, &name, &value))
        written = write_value(output, entry, path, name, value, error);
    return written;
}

bool nx_tree_write(NxTree *tree, Output *output, const char *entry, ReticleError *error)
{
    g_ptr_array_set_size(tree->per_frame, 0);
    for (guint i = 0; i < tree->items->len; i++) {
        NxItem *item = tree->items->pdata[i];
        if (!item->is_removed && item->kind != NX_LINK &&
            !write_item(tree, item, output, entry, error))
            return false;
    }
    /* The links come last, because their targets must exist. */
    for (guint i = 0; i < tree->items->len; i++) {
        const NxItem *item = tree->items->pdata[i];
        if (item->is_removed || item->kind != NX_LINK)
            continue;
        g_autofree char *path = g_strconcat(entry, item->path, NULL);
        g_autofree char *target = g_strconcat(entry, item->target, NULL);
        if (output_exists(output, target) && !output_add_link(output, path, target, error))
            return false;
    }
    return true;
}

/* Returns a new row of NaN for a field of real numbers, and NULL for any other field. */
static void *make_unknown_row(const NxValue *value, size_t row_size)
{
    if (H5Tget_class(value->type) != H5T_FLOAT)
        return NULL;
    const size_t n = row_size / H5Tget_size(value->type);
    g_autofree double *row = g_malloc0(MAX(row_size, n * sizeof(double)));
    for (size_t i = 0; i < n; i++)
        row[i] = NAN;
    if (H5Tconvert(H5T_NATIVE_DOUBLE, value->type, n, row, NULL, H5P_DEFAULT) < 0)
        return NULL;
    return g_steal_pointer(&row);
}

static bool append_stored_row(NxItem *item, Output *output, const char *path, guint64 position,
                              const char **lacking, ReticleError *error)
{
    const guint64 n_rows = item->value.shape[0];
    gsize size;
    const char *rows = g_bytes_get_data(item->value.bytes, &size);
    const size_t row_size = size / n_rows;
    guint64 index = position;
    if (item->frames_per_row > 0 && position != NX_UNKNOWN_POSITION)
        index = position / item->frames_per_row % n_rows;
    if (index < n_rows)
        return append_rows(output, path, item, 1, rows + index * row_size, error);

    *lacking = item->path;
    g_autofree void *unknown = make_unknown_row(&item->value, row_size);
    item->has_ended = !unknown;
    return item->has_ended || append_rows(output, path, item, 1, unknown, error);
}

bool nx_tree_append(NxTree *tree, Output *output, const char *entry, guint64 position,
                    const char **lacking, ReticleError *error)
{
    for (guint i = 0; i < tree->per_frame->len; i++) {
        NxItem *item = tree->per_frame->pdata[i];
        if (item->has_ended)
            continue;
        g_autofree char *path = g_strconcat(entry, item->path, NULL);
        if (item->kind == NX_PER_FRAME) {
            if (!append_stored_row(item, output, path, position, lacking, error))
                return false;
            continue;
        }
        double value = item->start + (double)position * item->increment;
        if (position == NX_UNKNOWN_POSITION) {
            *lacking = item->path;
            value = NAN;
        }
        if (!append_rows(output, path, item, 1, &value, error))
            return false;
    }
    return true;
}

bool nx_tree_has_rotation(const NxTree *tree)
{
    for (guint i = 0; i < tree->per_frame->len; i++) {
        g_autofree char *type =
            nx_value_text(nx_item_get(tree->per_frame->pdata[i], "transformation_type"));
        if (g_strcmp0(type, "rotation") == 0)
            return true;
    }
    return false;
}

static bool erase_item(const NxItem *item, Output *output, const char *entry, ReticleError *error)
{
    g_autofree char *path = g_strconcat(entry, item->path, NULL);
    return output_remove(output, path, error);
}

bool nx_tree_drop_whole_run_fields(NxTree *tree, Output *output, const char *entry,
                                   ReticleError *error)
{
    for (guint i = 0; i < tree->items->len; i++) {
        NxItem *item = tree->items->pdata[i];
        if (!item->whole_run_only || item->is_removed)
            continue;
        nx_tree_remove(tree, item);
        if (!erase_item(item, output, entry, error))
            return false;
    }
    return true;
}

bool nx_tree_erase(const NxTree *tree, Output *output, const char *entry, ReticleError *error)
{
    for (guint i = 1; i < tree->items->len; i++) {
        const NxItem *item = tree->items->pdata[i];
        const char *name = item->path;
        if (g_str_has_prefix(name, "/data/"))
            name += strlen("/data");
        const bool is_outermost = !strchr(name + 1, '/') && !g_str_equal(item->path, "/data");
        if (is_outermost && !item->is_removed && !erase_item(item, output, entry, error))
            return false;
    }
    return true;
}
