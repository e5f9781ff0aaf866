/* Checks the file names on a command line. */
#include "paths.h"

#include <sys/stat.h>

bool path_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *own = g_ascii_strdown(dot ? dot + 1 : "", -1);
    g_auto(GStrv) list = g_strsplit(extensions, " ", 0);
    return g_strv_contains((const char *const *)list, own);
}

bool path_check_output(const char *path, char *const *inputs, ReticleError *error)
{
    struct stat output, input;
    if (stat(path, &output) != 0)
        return true;
    for (; inputs && *inputs; inputs++)
        if (stat(*inputs, &input) == 0 && input.st_dev == output.st_dev &&
            input.st_ino == output.st_ino)
            return RETICLE_FAIL(error, WRITE, "%s is an input, and would be overwritten", path);
    return true;
}

bool path_check_utf8(char *const *paths, ReticleError *error)
{
    for (; paths && *paths; paths++)
        if (!g_utf8_validate(*paths, -1, NULL))
            return RETICLE_FAIL(error, INVALID,
                                "%s: the name is not UTF-8; rename the file, or link to it",
                                *paths);
    return true;
}
