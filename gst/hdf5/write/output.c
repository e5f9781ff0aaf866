/* Writes groups, datasets and attributes by their paths. */
#include "output.h"

#define ROWS_PER_CHUNK 256

struct Output {
    H5Id file;
};

Output *output_new(const char *path, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const H5Id file = H5Fcreate(path, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    if (file <= 0) {
        (void)H5_FAIL(error, WRITE, "it cannot be created");
        return NULL;
    }
    Output *output = g_new0(Output, 1);
    output->file = file;
    return output;
}

bool output_close(Output *output, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const bool closed = H5Fclose(output->file) >= 0;
    g_free(output);
    return closed ? true : H5_FAIL(error, WRITE, "writing failed");
}

hid_t output_file(const Output *output)
{
    return output->file;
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
    g_auto(H5Id) group = H5Gcreate2(output->file, path, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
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

bool output_write_array(Output *output, const char *path, hid_t type, int rank,
                        const hsize_t *shape, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    if (output_exists(output, path))
        H5Ldelete(output->file, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Screate_simple(rank, shape, NULL);
    g_auto(H5Id) dataset =
        H5Dcreate2(output->file, path, type, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (dataset <= 0 || H5Dwrite(dataset, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, values) < 0)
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

bool output_write_attribute(Output *output, const char *path, const char *name, hid_t type,
                            int rank, const hsize_t *shape, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) object = H5Oopen(output->file, path, H5P_DEFAULT);
    if (H5Aexists(object, name) > 0)
        H5Adelete(object, name);
    g_auto(H5Id) space = H5Screate_simple(rank, shape, NULL);
    g_auto(H5Id) attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    if (attribute <= 0 || H5Awrite(attribute, type, values) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

bool output_write_text_attribute(Output *output, const char *path, const char *name,
                                 const char *text, ReticleError *error)
{
    H5_LOCK_SCOPE;
    g_auto(H5Id) type = H5Tcopy(H5T_C_S1);
    H5Tset_size(type, H5T_VARIABLE);
    H5Tset_cset(type, H5T_CSET_UTF8);
    return output_write_attribute(output, path, name, type, 0, NULL, (const void *)&text, error);
}

bool output_append_rows(Output *output, const char *path, hid_t type, hsize_t n_columns,
                        hsize_t n_rows, const void *values, ReticleError *error)
{
    H5_LOCK_SCOPE;
    const int rank = n_columns ? 2 : 1;
    hsize_t size[2] = {0, n_columns};
    if (!output_exists(output, path)) {
        g_auto(H5Id) space = H5Screate_simple(rank, size, (hsize_t[]){H5S_UNLIMITED, n_columns});
        g_auto(H5Id) properties = H5Pcreate(H5P_DATASET_CREATE);
        H5Pset_chunk(properties, rank, (hsize_t[]){ROWS_PER_CHUNK, n_columns});
        G_GNUC_UNUSED g_auto(H5Id) created =
            H5Dcreate2(output->file, path, type, space, H5P_DEFAULT, properties, H5P_DEFAULT);
    }
    g_auto(H5Id) dataset = H5Dopen2(output->file, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Dget_space(dataset);
    H5Sget_simple_extent_dims(space, size, NULL);
    const hsize_t start[2] = {size[0]}, count[2] = {n_rows, n_columns};
    size[0] += n_rows;
    if (H5Dset_extent(dataset, size) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return n_rows == 0 || h5_write_block(dataset, start, count, type, values, error);
}
