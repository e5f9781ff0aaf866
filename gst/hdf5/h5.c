/* Helpers around the HDF5 library that the reader and the writer share. */
#include "h5.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <sys/file.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/files.h"

/* These limits keep a damaged header from causing a huge allocation. */
#define MAX_STRINGS 4096
#define MAX_STRING_SIZE 4096
/* Reading the kernel's list of locks takes milliseconds, so it is read only for a file that has
 * changed within this many seconds. */
#define MAX_WRITER_PAUSE 3600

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

int h5_read_only_descriptor(hid_t file)
{
    unsigned intent;
    int *descriptor;
    if (H5Fget_intent(file, &intent) < 0 || (intent & H5F_ACC_RDWR) ||
        H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&descriptor) < 0)
        return -1;
    return *descriptor;
}

static H5Id open_unlocked(const char *path, unsigned flags)
{
    /* The list is never closed, because that call would clear the cause of a failure. */
    static hid_t access;
    if (H5Iis_valid(access) <= 0) {
        access = H5Pcreate(H5P_FILE_ACCESS);
#if H5_VERSION_GE(1, 12, 1) || (H5_VERSION_GE(1, 10, 7) && !H5_VERSION_GE(1, 11, 0))
        H5Pset_file_locking(access, false, true);
#endif
    }
    H5Id file = H5Fopen(path, flags, access);
    if (file < 0) {
        /* Newer libraries refuse a file that this process already has open with locking. */
        g_autofree char *cause = last_cause();
        if (cause && strstr(cause, "locking") && strstr(cause, "match"))
            file = H5Fopen(path, flags, H5P_DEFAULT);
    }
    /* Older libraries always lock, and so does any under HDF5_USE_FILE_LOCKING=TRUE. */
    const int descriptor = file > 0 ? h5_read_only_descriptor(file) : -1;
    if (descriptor >= 0)
        flock(descriptor, LOCK_UN);
    return file;
}

H5Id h5_open_file(const char *path, bool *being_written, ReticleError *error)
{
    if (!gst_reticle_check_regular_file(path, NULL, error))
        return 0;
    /* Without this check, a file that we may not read would be reported as damaged. */
    if (access(path, R_OK) != 0)
        return RETICLE_FAIL(error, READ, "%s", g_strerror(errno));
    H5Id file = open_unlocked(path, H5F_ACC_RDONLY);
    /* In SWMR mode HDF5 does not notice that a file is truncated, so that mode is a last resort. */
    if (file < 0 && failed_for_writer())
        file = open_unlocked(path, H5F_ACC_RDONLY | H5F_ACC_SWMR_READ);
    if (file < 0)
        return H5_FAIL(error, DAMAGED, "the file is cut off, damaged, in use or not HDF5");
    /* The mode is read back, because a file that is already open in this process keeps the mode of
     * its first opening. */
    unsigned intent = 0;
    if (being_written && H5Fget_intent(file, &intent) >= 0)
        *being_written = intent & H5F_ACC_SWMR_READ;
    return file;
}

/* Trying to take the lock would be the simpler test, but would fail a writer at that moment. */
static bool has_write_lock(int descriptor)
{
    struct stat status;
    if (fstat(descriptor, &status) != 0 || time(NULL) - status.st_mtime > MAX_WRITER_PAUSE)
        return false;
    /* NFS turns the lock of a writer on any host into one that fcntl() reports. */
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    if (fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
        return true;
    g_autofree char *locks = NULL;
    if (!g_file_get_contents("/proc/locks", &locks, NULL, NULL))
        return false;
    /* A line is like "1: FLOCK  ADVISORY  WRITE 1473 fe:00:11518373 0 EOF". */
    g_autofree char *pattern =
        g_strdup_printf("* WRITE * %02x:%02x:%llu *", major(status.st_dev), minor(status.st_dev),
                        (unsigned long long)status.st_ino);
    g_auto(GStrv) lines = g_strsplit(locks, "\n", -1);
    for (char **line = lines; *line; line++)
        if (strstr(*line, ": FLOCK ") && g_pattern_match_simple(pattern, *line))
            return true;
    return false;
}

bool h5_check_no_writer(hid_t file, ReticleError *error)
{
    /* With this setting, a user tells HDF5 to read a file whatever its lock says. */
    const char *locking = g_getenv("HDF5_USE_FILE_LOCKING");
    if (g_strcmp0(locking, "FALSE") == 0 || g_strcmp0(locking, "0") == 0)
        return true;
    const int descriptor = h5_read_only_descriptor(file);
    if (descriptor >= 0 && has_write_lock(descriptor))
        return RETICLE_FAIL(error, DAMAGED,
                            "the file is in use by a writer that does not use SWMR");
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
