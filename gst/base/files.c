#include "base/files.h"

#include <errno.h>
#include <glib.h>

bool gst_reticle_check_regular_file(const char *path, struct stat *status, ReticleError *error)
{
    struct stat own_status;
    if (!status)
        status = &own_status;
    if (stat(path, status) != 0) {
        const int cause = errno;
        reticle_error_set(error, cause == ENOENT ? RETICLE_ERROR_NOT_FOUND : RETICLE_ERROR_READ,
                          "%s", g_strerror(cause));
        return false;
    }
    if (!S_ISREG(status->st_mode))
        return RETICLE_FAIL(error, READ, "it is not a regular file");
    return true;
}

char *gst_reticle_path_stem(const char *path)
{
    char *stem = g_path_get_basename(path), *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
}
