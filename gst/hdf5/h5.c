#include "h5.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_TEXTS 4096
#define MAX_TEXT_SIZE 4096

static GRecMutex library_lock;

H5Lock h5_lock(void)
{
    static bool used;
    g_rec_mutex_lock(&library_lock);
    /* After a failed write, HDF5's clean-up at exit crashes on the file that would not close. */
    if (!used)
        H5dont_atexit();
    used = true;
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

static herr_t keep_innermost(unsigned depth, const H5E_error2_t *entry, void *cause)
{
    if (depth == 0)
        *(char **)cause = g_strdup(entry->desc);
    return 0;
}

void h5_set_error(ReticleError *error, ReticleErrorCode code, const char *what)
{
    g_autofree char *cause = NULL;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
    /* A failed system call comes with a dump of its arguments. */
    const char *system_error = cause ? strstr(cause, "errno = ") : NULL;
    const int number = system_error ? (int)strtol(system_error + strlen("errno = "), NULL, 10) : 0;
    reticle_error_set(error, code, "%s (%s)", what,
                      number  ? g_strerror(number)
                      : cause ? cause
                              : "HDF5 gives no cause");
}

/* HDF5 does not check that such a file is as long as it says, so this is not for any other. */
static H5Id open_beside_writer(const char *path)
{
    g_autofree char *cause = NULL;
    H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, keep_innermost, &cause);
    if (!cause || (!strstr(cause, "already open for write") && !strstr(cause, "SWMR")))
        return -1;
    return H5Fopen(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ, H5P_DEFAULT);
}

H5Id h5_open_file(const char *path, bool *being_written, ReticleError *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || access(path, R_OK) != 0) {
        const int cause = errno;
        reticle_error_set(error, cause == ENOENT ? RETICLE_ERROR_NOT_FOUND : RETICLE_ERROR_READ,
                          "%s", g_strerror(cause));
        return 0;
    }
    if (!S_ISREG(status.st_mode)) {
        reticle_error_set(error, RETICLE_ERROR_READ, "it is not a regular file");
        return 0;
    }
    H5Id file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
    if (file < 0)
        file = open_beside_writer(path);
    /* A file that this process has open already keeps the way in which it was opened first. */
    unsigned intent = 0;
    if (being_written && file >= 0 && H5Fget_intent(file, &intent) >= 0)
        *being_written = intent & H5F_ACC_SWMR_READ;
    if (file < 0)
        h5_set_error(error, RETICLE_ERROR_DAMAGED,
                     "the file is cut off, damaged, in use or not HDF5");
    return MAX(file, 0);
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
        const hid_t own = h5_type_of((ReticleFormat)i);
        if (H5Tget_class(type) == H5Tget_class(own) && H5Tget_size(type) == H5Tget_size(own) &&
            (H5Tget_class(own) == H5T_FLOAT || H5Tget_sign(type) == H5Tget_sign(own))) {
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

static bool transfer(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                     void *to, const void *from, ReticleError *error)
{
    g_auto(H5Id) in_file = H5Dget_space(dataset);
    g_auto(H5Id) in_memory = H5Screate_simple(H5Sget_simple_extent_ndims(in_file), count, NULL);
    if (H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, count, NULL) >= 0 &&
        (to ? H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, to)
            : H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, from)) >= 0)
        return true;
    return to ? H5_FAIL(error, DAMAGED, "it is cut off or damaged")
              : H5_FAIL(error, WRITE, "writing failed");
}

bool h5_read_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                   void *values, ReticleError *error)
{
    return transfer(dataset, start, count, type, values, NULL, error);
}

bool h5_write_block(hid_t dataset, const hsize_t *start, const hsize_t *count, hid_t type,
                    const void *values, ReticleError *error)
{
    return transfer(dataset, start, count, type, NULL, values, error);
}

/* Of a dataset or an attribute. */
static GStrv read_texts(hid_t object, bool is_attribute)
{
    g_auto(H5Id) type = (is_attribute ? H5Aget_type : H5Dget_type)(object);
    g_auto(H5Id) space = (is_attribute ? H5Aget_space : H5Dget_space)(object);
    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    const hssize_t n = H5Sget_simple_extent_npoints(space);
    const size_t size = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_STRING || n <= 0 || n > MAX_TEXTS || size > MAX_TEXT_SIZE)
        return g_strv_builder_end(texts);
    const bool variable = H5Tis_variable_str(type) > 0;
    void *items = g_malloc0_n((size_t)n, MAX(size, sizeof(char *)));
    const herr_t status = is_attribute
                              ? H5Aread(object, type, items)
                              : H5Dread(object, type, H5S_ALL, H5S_ALL, H5P_DEFAULT, items);
    for (size_t i = 0; status >= 0 && i < (size_t)n; i++) {
        g_autofree char *text =
            variable ? g_strdup(((char **)items)[i]) : g_strndup((char *)items + i * size, size);
        g_strv_builder_add(texts, text ? g_strchomp(text) : "");
        if (variable)
            H5free_memory(((char **)items)[i]);
    }
    g_free(items);
    return g_strv_builder_end(texts);
}

GStrv h5_read_texts(hid_t file, const char *path)
{
    g_auto(H5Id) dataset = H5Dopen2(file, path, H5P_DEFAULT);
    return read_texts(dataset, false);
}

char *h5_read_text_attribute(hid_t object, const char *name)
{
    g_auto(H5Id) attribute = H5Aopen(object, name, H5P_DEFAULT);
    g_auto(GStrv) texts = read_texts(attribute, true);
    return g_strv_length(texts) == 1 ? g_strdup(texts[0]) : NULL;
}

bool h5_write_attribute(hid_t object, const char *name, hid_t type, const void *value)
{
    g_auto(H5Id) space = H5Screate(H5S_SCALAR);
    g_auto(H5Id) attribute = H5Acreate2(object, name, type, space, H5P_DEFAULT, H5P_DEFAULT);
    return attribute > 0 && H5Awrite(attribute, type, value) >= 0;
}

bool h5_write_text(hid_t object, const char *name, const char *text)
{
    g_auto(H5Id) type = H5Tcopy(H5T_C_S1);
    return H5Tset_size(type, H5T_VARIABLE) >= 0 && H5Tset_cset(type, H5T_CSET_UTF8) >= 0 &&
           h5_write_attribute(object, name, type, &text);
}

H5Id h5_create_group(hid_t parent, const char *name, const char *nexus_class)
{
    H5Id group = H5Gcreate2(parent, name, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT);
    if (group > 0 && !h5_write_text(group, "NX_class", nexus_class))
        h5_close(&group);
    return group;
}
