#include "destination.h"

#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <stdlib.h>
#include <unistd.h>

#define DIGITS "0123456789"

/* Finds the first %d, with up to two digits of width. */
static const char *find_number(const char *location, const char **after)
{
    for (const char *at = strchr(location, '%'); at; at = strchr(at + 1, '%')) {
        const size_t n_digits = strspn(at + 1, DIGITS);
        if (n_digits <= 2 && at[1 + n_digits] == 'd') {
            *after = at + n_digits + 2;
            return at;
        }
    }
    return NULL;
}

bool destination_is_numbered(const char *location)
{
    const char *after;
    return find_number(location, &after) != NULL;
}

char *destination_name(const char *location, guint series)
{
    const char *after, *number = find_number(location, &after);
    if (!number)
        return g_strdup(location);
    return g_strdup_printf("%.*s%0*u%s", (int)(number - location), location,
                           (int)strtol(number + 1, NULL, 10), series, after);
}

static bool fail_with_errno(ReticleError *error, const char *what)
{
    return RETICLE_FAIL(error, WRITE, "%s (%s)", what, g_strerror(errno));
}

/* The file behind a symbolic link is the one to replace. */
static char *real_name(const char *path)
{
    g_autofree char *real = realpath(path, NULL);
    return g_strdup(real ? real : path);
}

bool destination_check(const char *path, ReticleError *error)
{
    g_autofree char *real = real_name(path);
    g_autofree char *folder = g_path_get_dirname(real);
    if (g_file_test(real, G_FILE_TEST_EXISTS) && !g_file_test(real, G_FILE_TEST_IS_REGULAR))
        return RETICLE_FAIL(error, WRITE, "it exists and is not a regular file");
    if (access(real, W_OK) != 0 && errno != ENOENT)
        return fail_with_errno(error, "it cannot be written");
    return access(folder, W_OK | X_OK) == 0 ||
           fail_with_errno(error, "its folder cannot be written");
}

bool destination_open(Destination *destination, const char *path, ReticleError *error)
{
    destination->path = real_name(path);
    destination->partial_path = g_strconcat(destination->path, ".XXXXXX.partial", NULL);
    const int descriptor = g_mkstemp_full(destination->partial_path, O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return fail_with_errno(error, "it cannot be created");
    close(descriptor);
    return true;
}

bool destination_commit(const Destination *destination, ReticleError *error)
{
    if (!destination_check(destination->path, error))
        return false;
    return g_rename(destination->partial_path, destination->path) == 0 ||
           fail_with_errno(error, "it cannot be given its name");
}

void destination_delete(const Destination *destination)
{
    g_unlink(destination->partial_path);
}

void destination_clear(Destination *destination)
{
    g_clear_pointer(&destination->path, g_free);
    g_clear_pointer(&destination->partial_path, g_free);
}
