/* Writes groups, datasets and attributes by their paths, each in a form that has a checksum.
 *
 * HDF5 has checksums on object headers and, through a filter, on chunks. It has none on contiguous
 * datasets, nor on the global heap that holds strings of variable length. So a small dataset is
 * stored in its header, a large one in chunks, and every string has a fixed length. */
#include "output.h"

/* The size in bytes of the largest dataset that is stored in its header. */
#define MAX_COMPACT_SIZE 16384
/* The size in bytes that the chunks of a growing dataset aim at. The last chunk is rewritten in
 * each commit. */
#define ROWS_CHUNK_SIZE 1024

/* A dataset that output_append_rows() keeps open. */
typedef struct {
    H5Id dataset;
    hsize_t n_rows;
} Rows;

struct Output {
    Driver *driver;
    H5Id file;
    GHashTable *rows; /* the Rows for each path */
};

static void rows_free(gpointer rows)
{
    h5_close(&((Rows *)rows)->dataset);
    g_free(rows);
}

Output *output_new(int descriptor, ReticleError *error)
{
    H5_LOCK_SCOPE;
    Output *output = g_new0(Output, 1);
    output->driver = driver_new(descriptor);
    output->rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, rows_free);
    g_auto(H5Id) properties = object_properties_new(H5P_FILE_CREATE);
    output->file = driver_create_file(output->driver, properties, error);
    if (output->file)
        return output;
    output_free(output);
    return NULL;
}

static bool flush(Output *output, ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (H5Fflush(output->file, H5F_SCOPE_LOCAL) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

bool output_commit(Output *output, ReticleError *error)
{
    return flush(output, error) && driver_commit(output->driver, error);
}

static void close_file(Output *output)
{
    H5_LOCK_SCOPE;
    g_hash_table_unref(output->rows);
    h5_close(&output->file);
}

void output_free(Output *output)
{
    close_file(output);
    driver_free(output->driver);
    g_free(output);
}

bool output_exists(Output *output, const char *path)
{
    H5_LOCK_SCOPE;
    return H5Lexists(output->file, path, H5P_DEFAULT) > 0;
}

bool output_add_group(Output *output, const char *path, const char *nexus_class,
                      ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (output_exists(output, path))
        return true;
    g_auto(H5Id) properties = object_properties_new(H5P_GROUP_CREATE);
    g_auto(H5Id) group = H5Gcreate2(output->file, path, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (group <= 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return !nexus_class ||
           output_write_text_attribute(output, path, "NX_class", nexus_class, error);
}

bool output_add_link(Output *output, const char *path, const char *target, ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (H5Lcreate_hard(output->file, target, output->file, path, H5P_DEFAULT, H5P_DEFAULT) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

static bool remove_object(Output *output, const char *path, ReticleError *error)
{
    g_hash_table_remove(output->rows, path);
    if (output_exists(output, path) && H5Ldelete(output->file, path, H5P_DEFAULT) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

static gboolean is_below(gpointer path, gpointer rows, gpointer prefix)
{
    return g_str_has_prefix(path, prefix);
}

void output_close_rows(Output *output, const char *group)
{
    H5_LOCK_SCOPE;
    g_autofree char *prefix = g_strconcat(group, "/", NULL);
    g_hash_table_foreach_remove(output->rows, is_below, prefix);
}

bool output_remove(Output *output, const char *path, ReticleError *error)
{
    H5_LOCK_SCOPE;
    output_close_rows(output, path);
    return remove_object(output, path, error);
}

bool output_add_chunked(Output *output, const char *path, const ChunkedOptions *options,
                        Chunked *chunked, ReticleError *error)
{
    H5_LOCK_SCOPE;
    return remove_object(output, path, error) &&
           chunked_create(chunked, output->driver, output->file, path, options, error);
}

static size_t size_of(hid_t type, int rank, const hsize_t *shape)
{
    size_t size = H5Tget_size(type);
    for (int i = 0; i < rank; i++)
        size *= shape[i];
    return size;
}

bool output_write_array(Output *output, const char *path, hid_t type, int rank,
                        const hsize_t *shape, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const size_t size = size_of(type, rank, shape);
    if (size > MAX_COMPACT_SIZE) {
        /* A scalar cannot have chunks, so a very long text becomes an array of one. */
        const ChunkedOptions options = {
            .type = type, .rank = MAX(rank, 1), .shape = rank ? shape : (hsize_t[]){1}};
        g_auto(Chunked) chunked = {0};
        return output_add_chunked(output, path, &options, &chunked, error) &&
               chunked_write(&chunked, values, error);
    }
    if (!remove_object(output, path, error))
        return false;
    g_auto(H5Id) space = H5Screate_simple(rank, shape, NULL);
    g_auto(H5Id) properties = object_properties_new(H5P_DATASET_CREATE);
    H5Pset_layout(properties, H5D_COMPACT);
    g_auto(H5Id) dataset =
        H5Dcreate2(output->file, path, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    if (dataset <= 0 ||
        (size > 0 && H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0))
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

bool output_write_scalar(Output *output, const char *path, hid_t type, const void *value,
                         ReticleError *error)
{
    return output_write_array(output, path, type, 0, NULL, value, error);
}

static H5Id text_type(const char *text)
{
    const H5Id type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, strlen(text) + 1);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return type;
}

bool output_write_text(Output *output, const char *path, const char *text, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) type = text_type(text);
    return output_write_scalar(output, path, type, text, error);
}

/* Returns the attribute if it exists with this type and shape, and otherwise creates it anew.
 * Overwriting a value changes a single block of the file. */
static H5Id prepare_attribute(hid_t object, const char *name, hid_t type, hid_t space)
{
    if (H5Aexists(object, name) > 0) {
        H5Id attribute = H5Aopen(object, name, H5P_DEFAULT);
        g_auto(H5Id) old_type = H5Aget_type(attribute);
        g_auto(H5Id) old_space = H5Aget_space(attribute);
        if (H5Tequal(old_type, type) > 0 && H5Sextent_equal(old_space, space) > 0)
            return attribute;
        h5_close(&attribute);
        H5Adelete(object, name);
    }
    return H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
}

bool output_write_attribute(Output *output, const char *path, const char *name, hid_t type,
                            int rank, const hsize_t *shape, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const size_t size = size_of(type, rank, shape);
    if (size > OUTPUT_MAX_ATTRIBUTE_SIZE)
        return RETICLE_FAIL(error, TOO_LARGE, "the attribute %s of %s has over %d bytes", name,
                            path, OUTPUT_MAX_ATTRIBUTE_SIZE);
    g_auto(H5Id) object = H5Oopen(output->file, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Screate_simple(rank, shape, NULL);
    g_auto(H5Id) attribute = prepare_attribute(object, name, type, space);
    if (attribute <= 0 || (size > 0 && H5Awrite(attribute, type, values) < 0))
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

bool output_write_text_attribute(Output *output, const char *path, const char *name,
                                 const char *text, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) type = text_type(text);
    return output_write_attribute(output, path, name, type, 0, NULL, text, error);
}

static Rows *add_rows(Output *output, const char *path, hid_t type, hsize_t n_columns,
                      ReticleError *error)
{
    const int rank = n_columns ? 2 : 1;
    const hsize_t chunk_rows = MAX(ROWS_CHUNK_SIZE / size_of(type, rank - 1, &n_columns), 1);
    g_auto(H5Id) space =
        H5Screate_simple(rank, (hsize_t[]){0, n_columns}, (hsize_t[]){H5S_UNLIMITED, n_columns});
    g_auto(H5Id) properties = object_properties_new(H5P_DATASET_CREATE);
    H5Pset_chunk(properties, rank, (hsize_t[]){chunk_rows, n_columns});
    H5Pset_fletcher32(properties);
    /* Only the last chunk is used again. HDF5's default cache would fill with a MiB of the others.
     */
    g_auto(H5Id) access = H5Pcreate(H5P_DATASET_ACCESS);
    H5Pset_chunk_cache(access, 1, chunk_rows * size_of(type, rank - 1, &n_columns), 1);
    const H5Id dataset =
        H5Dcreate2(output->file, path, type, space, H5P_DEFAULT, properties, access);
    if (dataset <= 0) {
        (void)H5_FAIL(error, WRITE, "writing failed");
        return NULL;
    }
    Rows *rows = g_new0(Rows, 1);
    rows->dataset = dataset;
    g_hash_table_insert(output->rows, g_strdup(path), rows);
    return rows;
}

bool output_append_rows(Output *output, const char *path, hid_t type, hsize_t n_columns,
                        hsize_t n_rows, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    Rows *rows = g_hash_table_lookup(output->rows, path);
    if (!rows)
        rows = add_rows(output, path, type, n_columns, error);
    if (!rows || n_rows == 0)
        return rows != NULL;
    const hsize_t start[2] = {rows->n_rows}, count[2] = {n_rows, n_columns};
    rows->n_rows += n_rows;
    if (H5Dset_extent(rows->dataset, (hsize_t[]){rows->n_rows, n_columns}) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return h5_write_block(rows->dataset, start, count, type, values, error);
}
