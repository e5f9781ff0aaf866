#include "hdf5/h5.h"

#include <errno.h>
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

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

H5Id h5_open_file(const char *path, ReticleError *error)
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
    const H5Id file = H5Fopen(path, H5F_ACC_RDONLY, H5P_DEFAULT);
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
