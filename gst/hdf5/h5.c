/* Helpers around the HDF5 library that the reader and the writer share. */
#include "h5.h"

#include <errno.h>
#include <math.h>
#include <unistd.h>

#include "base/files.h"

/* These limits keep a damaged header from causing a huge allocation. */
#define MAX_STRINGS 4096
#define MAX_STRING_SIZE 4096

static GRecMutex library_lock;

H5Lock h5_lock(void)
{
    g_rec_mutex_lock(&library_lock);
    H5Lock lock = {0};
    H5Eget_auto2(H5E_DEFAULT, &lock.handler, &lock.handler_data);
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    return lock;
}

void h5_unlock(H5Lock *lock)
{
    H5Eclear2(H5E_DEFAULT);
    H5Eset_auto2(H5E_DEFAULT, lock->handler, lock->handler_data);
    g_rec_mutex_unlock(&library_lock);
}

void h5_close(H5Id *id)
{
    if (*id > 0)
        H5Idec_ref(*id);
    *id = 0;
}

static herr_t copy_innermost_cause(unsigned depth, const H5E_error2_t *entry, void *cause)
{
    if (depth == 0)
        *(char **)cause = g_strdup(entry->desc);
    return 0;
}

/* Returns the most specific message on HDF5's error stack, or NULL. */
static char *last_cause(void)
{
    char *cause = NULL;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, copy_innermost_cause, &cause);
    return cause;
}

void h5_set_error_at(ReticleError *error, const char *file, int line, const char *function,
                     ReticleErrorCode code, const char *what)
{
    g_autofree char *cause = last_cause();
    const char *text = cause ? cause : "HDF5 gives no cause";
    /* For a failed system call, HDF5's message is a dump of all its arguments. Keep only errno. */
    const char *system_error = strstr(text, "errno = ");
    const int number = system_error ? (int)strtol(system_error + strlen("errno = "), NULL, 10) : 0;
    if (number != 0)
        text = g_strerror(number);
    reticle_error_set_at(error, file, line, function, code, "%s (%s)", what, text);
}

/* Whether the H5Fopen() that has just failed did so because a writer has the file open. */
static bool failed_for_writer(void)
{
    g_autofree char *cause = last_cause();
    return cause && (strstr(cause, "already open for write") || strstr(cause, "SWMR"));
}

H5Id h5_open_file(const char *path, bool *being_written, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return 0;
    /* Without this check, a file that we may not read would be reported as damaged. */
    if (access(path, R_OK) != 0)
        return RETICLE_FAIL(error, READ, "%s", g_strerror(errno));
    H5Id file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    /* In SWMR mode HDF5 does not notice that a file is truncated, so that mode is a last resort. */
    if (file < 0 && failed_for_writer())
        file = H5Fopen(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, H5P_DEFAULT);
    if (file < 0)
        return H5_FAIL(error, DAMAGED, "the file is cut off, damaged, in use or not HDF5");
    /* The mode is read back, because a file that is already open in this process keeps the mode of
     * its first opening. */
    unsigned intent = 0;
    if (being_written && H5Fget_intent(file, &intent) >= 0)
        *being_written = intent & H5F_ACC_SWMR_READ;
    return file;
}

/* HDF5's candidate search ends in the current folder, where another run may have a file of the same
 * name. This search looks only beside the referrer, and beside its target if it is a symbolic link.
 */
char *h5_resolve_file(const char *referrer, const char *name)
{
    if (g_path_is_absolute(name) && g_file_test(name, G_FILE_TEST_EXISTS))
        return g_strdup(name);
    g_autofree char *relative =
        g_path_is_absolute(name) ? g_path_get_basename(name) : g_strdup(name);
    g_autofree char *folder = g_path_get_dirname(referrer);
    g_autofree char *beside = g_build_filename(folder, relative, NULL);
    g_autofree char *real_referrer = realpath(referrer, NULL);
    if (real_referrer && !g_file_test(beside, G_FILE_TEST_EXISTS)) {
        g_autofree char *real_folder = g_path_get_dirname(real_referrer);
        g_autofree char *beside_real = g_build_filename(real_folder, relative, NULL);
        if (g_file_test(beside_real, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&beside_real);
    }
    return g_steal_pointer(&beside);
}

bool h5_read_external_link(hid_t file, const char *file_name, const char *path, char **target_file,
                           char **target_path)
{
    H5L_info_t link;
    if (H5Lget_info(file, path, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL)
        return false;
    g_autofree char *value = g_malloc0(link.u.val_size + 1);
    const char *name, *object;
    if (H5Lget_val(file, path, value, link.u.val_size, H5P_DEFAULT) < 0 ||
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &name, &object) < 0)
        return false;
    *target_file = h5_resolve_file(file_name, name);
    *target_path = g_strdup(object);
    return true;
}

hid_t h5_type_of(ReticleFormat format)
{
    const hid_t types[RETICLE_N_FORMATS] = {H5T_STD_U8LE,   H5T_STD_U16LE, H5T_STD_U32LE,
                                            H5T_STD_I8LE,   H5T_STD_I16LE, H5T_STD_I32LE,
                                            H5T_IEEE_F32LE, H5T_IEEE_F64LE};
    return types[format];
}

bool h5_format_of(hid_t type, ReticleFormat *format)
{
    for (int i = 0; i < RETICLE_N_FORMATS; i++) {
        const hid_t candidate = h5_type_of((ReticleFormat)i);
        if (H5Tget_class(type) == H5Tget_class(candidate) &&
            H5Tget_size(type) == H5Tget_size(candidate) &&
            (H5Tget_class(candidate) == H5T_FLOAT || H5Tget_sign(type) == H5Tget_sign(candidate))) {
            *format = (ReticleFormat)i;
            return true;
        }
    }
    return false;
}

bool h5_read_number(hid_t file, const char *path, double *value)
{
    g_auto(H5Id) dataset = H5Dopen2(file, path, H5P_DEFAULT);
    g_auto(H5Id) space = dataset > 0 ? H5Dget_space(dataset) : 0;
    return space > 0 && H5Sget_simple_extent_npoints(space) == 1 &&
           H5Dread(dataset, H5T_NATIVE_DOUBLE, H5S_ALL, H5S_ALL, H5P_DEFAULT, value) >= 0 &&
           isfinite(*value);
}

/* Creates the two dataspaces for transferring a hyperslab. The caller closes both. */
static bool select_block(hid_t dataset, const hsize_t *start, const hsize_t *count, H5Id *in_file,
                         H5Id *in_memory)
{
    *in_file = H5Dget_space(dataset);
    *in_memory = H5Screate_simple(H5Sget_simple_extent_ndims(*in_file), count, NULL);
    return H5Sselect_hyperslab(*in_file, H5S_SELECT_SET, start, NULL, count, NULL) >= 0;
}

bool h5_read_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                   void *values, ReticleError *error)
{
    g_auto(H5Id) in_file = 0;
    g_auto(H5Id) in_memory = 0;
    if (!select_block(dataset, start, count, &in_file, &in_memory) ||
        H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, values) < 0)
        return H5_FAIL(error, DAMAGED, "it is cut off or damaged");
    return true;
}

bool h5_write_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                    const void *values, ReticleError *error)
{
    g_auto(H5Id) in_file = 0;
    g_auto(H5Id) in_memory = 0;
    if (!select_block(dataset, start, count, &in_file, &in_memory) ||
        H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, values) < 0)
        return H5_FAIL(error, WRITE, "writing failed");
    return true;
}

/* Reads the strings of a dataset or of an attribute, without their trailing spaces. */
static GStrv read_strings(hid_t object, bool is_attribute)
{
    g_auto(H5Id) type = (is_attribute ? H5Aget_type : H5Dget_type)(object);
    g_auto(H5Id) space = (is_attribute ? H5Aget_space : H5Dget_space)(object);
    g_autoptr(GStrvBuilder) strings = g_strv_builder_new();
    const hssize_t n = H5Sget_simple_extent_npoints(space);
    const size_t size = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_STRING || n <= 0 || n > MAX_STRINGS || size > MAX_STRING_SIZE)
        return g_strv_builder_end(strings);
    const bool variable = H5Tis_variable_str(type) > 0;
    void *items = g_malloc0_n((size_t)n, MAX(size, sizeof(char *)));
    const herr_t status = is_attribute
                              ? H5Aread(object, type, items)
                              : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, items);
    for (size_t i = 0; status >= 0 && i < (size_t)n; i++) {
        g_autofree char *text =
            variable ? g_strdup(((char **)items)[i]) : g_strndup((char *)items + i * size, size);
        g_strv_builder_add(strings, text ? g_strchomp(text) : "");
        if (variable)
            H5free_memory(((char **)items)[i]);
    }
    g_free(items);
    return g_strv_builder_end(strings);
}

GStrv h5_read_strings(hid_t file, const char *path)
{
    g_auto(H5Id) dataset = H5Dopen2(file, path, H5P_DEFAULT);
    return read_strings(dataset, false);
}

char *h5_read_string_attribute(hid_t object, const char *name)
{
    g_auto(H5Id) attribute = H5Aopen(object, name, H5P_DEFAULT);
    g_auto(GStrv) strings = read_strings(attribute, true);
    return g_strv_length(strings) == 1 ? g_strdup(strings[0]) : NULL;
}

int h5_read_int_attribute(hid_t object, const char *name, int fallback)
{
    g_auto(H5Id) attribute = H5Aopen(object, name, H5P_DEFAULT);
    g_auto(H5Id) space = H5Aget_space(attribute);
    int value;
    if (H5Sget_simple_extent_npoints(space) != 1 || H5Aread(attribute, H5T_NATIVE_INT, &value) < 0)
        return fallback;
    return value;
}

bool h5_read_chunk(hid_t dataset, const hsize_t *offset, uint32_t *skipped, void *bytes,
                   size_t size, ReticleError *error)
{
#if H5_VERSION_GE(2, 0, 0)
    const size_t capacity = size;
    /* If the chunk does not fit, this reads nothing and only gives its size. */
    const bool was_read =
        H5Dread_chunk2(dataset, H5P_DEFAULT, offset, skipped, bytes, &size) >= 0 &&
        size <= capacity;
#else
    const bool was_read = H5Dread_chunk(dataset, H5P_DEFAULT, offset, skipped, bytes) >= 0;
#endif
    if (!was_read)
        return H5_FAIL(error, DAMAGED, "its chunk cannot be read");
    return true;
}
