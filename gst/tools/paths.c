#include "paths.h"

#include <sys/stat.h>

bool path_has_extension(const char *path, const char *extensions)
{
    const char *dot = strrchr(path, '.');
    g_autofree char *own = g_ascii_strdown(dot ? dot + 1 : "", -1);
    g_auto(GStrv) list = g_strsplit(extensions, " ", 0);
    return g_strv_contains((const char *const *)list, own);
}

char *path_stem(const char *path)
{
    char *stem = g_path_get_basename(path), *dot = strrchr(stem, '.');
    if (dot && dot != stem)
        *dot = '\0';
    return stem;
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

bool path_check_names(char *const *paths, ReticleError *error)
{
    for (; paths && *paths; paths++)
        if (!g_utf8_validate(*paths, -1, NULL))
            return RETICLE_FAIL(error, INVALID,
                                "%s: the name is not UTF-8; rename the file, or link to it",
                                *paths);
    return true;
}
