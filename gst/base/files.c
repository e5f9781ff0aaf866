#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-object.h>
#include <unistd.h>

/* The longest chain of symbolic links that Linux follows. */
#define MAX_LINKS 40
#define INPUTS_KEY "GstReticleInputs"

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

char *gst_reticle_follow_links(const char *name)
{
    char *path = g_strdup(name);
    for (int i = 0; i < MAX_LINKS; i++) {
        g_autofree char *target = g_file_read_link(path, NULL);
        if (!target)
            break;
        g_autofree char *folder = g_path_get_dirname(path);
        g_free(path);
        path =
            g_path_is_absolute(target) ? g_strdup(target) : g_build_filename(folder, target, NULL);
    }
    return path;
}

static bool is_same_inode(const char *first, const char *second)
{
    struct stat a, b;
    return stat(first, &a) == 0 && stat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

bool gst_reticle_is_same_file(const char *first, const char *second)
{
    if (is_same_inode(first, second))
        return true;
    g_autofree char *a = gst_reticle_follow_links(first), *b = gst_reticle_follow_links(second);
    g_autofree char *name_a = g_path_get_basename(a), *name_b = g_path_get_basename(b);
    g_autofree char *folder_a = g_path_get_dirname(a), *folder_b = g_path_get_dirname(b);
    return g_str_equal(name_a, name_b) && is_same_inode(folder_a, folder_b);
}

bool gst_reticle_check_writable(const char *path, size_t extra_length, ReticleError *error)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return RETICLE_FAIL(error, WRITE, "it exists and is not a regular file");
    const long max_length = pathconf(folder, _PC_NAME_MAX);
    if (max_length > 0 && strlen(name) + extra_length > (size_t)max_length)
        return RETICLE_FAIL(error, WRITE, "its name is too long: it may have %ld bytes",
                            max_length - (long)extra_length);
    if (strlen(path) + extra_length >= PATH_MAX)
        return RETICLE_FAIL(error, WRITE, "its path is too long");
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return RETICLE_FAIL(error, WRITE, "it cannot be written (%s)", g_strerror(errno));
    if (access(folder, W_OK | X_OK) != 0)
        return RETICLE_FAIL(error, WRITE, "its folder cannot be written (%s)", g_strerror(errno));
    return true;
}

bool gst_reticle_copy_mode(const char *path, int descriptor, ReticleError *error)
{
    struct stat old, new;
    if (stat(path, &old) != 0 || fstat(descriptor, &new) != 0)
        return true;
    /* Only root may give a file away, but any member of the old group may keep that. */
    if (fchown(descriptor, old.st_uid, old.st_gid) != 0) {
        G_GNUC_UNUSED const int ignored = fchown(descriptor, (uid_t)-1, old.st_gid);
    }
    /* A file system with no modes gives all files the same, and may refuse the call. */
    if (new.st_mode != old.st_mode && fchmod(descriptor, old.st_mode & ALLPERMS) != 0)
        return RETICLE_FAIL(error, WRITE, "it cannot keep its mode (%s)", g_strerror(errno));
    return true;
}

/* Returns false and sets errno if `path` exists. */
static bool rename_to_free_name(const char *temporary, const char *path)
{
    if (renameat2(AT_FDCWD, temporary, AT_FDCWD, path, RENAME_NOREPLACE) == 0)
        return true;
    if (errno != EINVAL && errno != ENOSYS)
        return false;
    /* NFS lacks that flag, and some other file systems lack hard links too. */
    if (link(temporary, path) == 0)
        return unlink(temporary) == 0;
    if (access(path, F_OK) != 0)
        return rename(temporary, path) == 0;
    errno = EEXIST;
    return false;
}

/* A folder that may be written but not read cannot be synced, and neither can those of some file
 * systems. The file has its name by then, so that is no failure. */
static void sync_folder_of(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path);
    const int descriptor = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (descriptor < 0)
        return;
    fsync(descriptor);
    close(descriptor);
}

bool gst_reticle_rename_finished(int descriptor, const char *temporary, const char *path,
                                 bool may_replace, ReticleError *error)
{
    if (may_replace && !gst_reticle_copy_mode(path, descriptor, error))
        return false;
    if (fsync(descriptor) != 0 && errno != EINVAL)
        return RETICLE_FAIL(error, WRITE, "writing failed (%s)", g_strerror(errno));
    const bool renamed =
        may_replace ? rename(temporary, path) == 0 : rename_to_free_name(temporary, path);
    if (!renamed)
        return RETICLE_FAIL(error, WRITE, "it cannot be given its name (%s)", g_strerror(errno));
    sync_folder_of(path);
    return true;
}

static bool write_all(int descriptor, const char *bytes, size_t size, ReticleError *error)
{
    for (size_t done = 0; done < size;) {
        const ssize_t n = write(descriptor, bytes + done, size - done);
        if (n < 0 && errno != EINTR)
            return RETICLE_FAIL(error, WRITE, "writing failed (%s)", g_strerror(errno));
        done += (size_t)MAX(n, 0);
    }
    return true;
}

bool gst_reticle_write_file(const char *name, const void *bytes, size_t size, ReticleError *error)
{
    g_autofree char *path = gst_reticle_follow_links(name);
    if (!gst_reticle_check_writable(path, 0, error))
        return false;
    g_autofree char *folder = g_path_get_dirname(path);
    g_autofree char *temporary = g_build_filename(folder, "XXXXXX.partial", NULL);
    const int descriptor = g_mkstemp_full(temporary, O_WRONLY | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return RETICLE_FAIL(error, WRITE, "it cannot be created (%s)", g_strerror(errno));
    const bool written = gst_reticle_copy_mode(path, descriptor, error) &&
                         write_all(descriptor, bytes, size, error) &&
                         gst_reticle_rename_finished(descriptor, temporary, path, true, error);
    close(descriptor);
    if (!written)
        unlink(temporary);
    return written;
}

void gst_reticle_set_inputs(gpointer pipeline, char *const *paths)
{
    g_object_set_data_full(pipeline, INPUTS_KEY, g_strdupv((char **)paths),
                           (GDestroyNotify)g_strfreev);
}

const char *const *gst_reticle_get_inputs(gpointer pipeline)
{
    return (const char *const *)g_object_get_data(pipeline, INPUTS_KEY);
}

/* Returns the position of the first %d and sets `*after` to the text after it, or returns NULL. */
static const char *find_number(const char *name, const char **after)
{
    for (const char *at = strchr(name, '%'); at; at = strchr(at + 1, '%')) {
        const size_t n_digits = strspn(at + 1, "0123456789");
        if (n_digits <= 2 && at[1 + n_digits] == 'd') {
            *after = at + n_digits + 2;
            return at;
        }
    }
    return NULL;
}

bool gst_reticle_name_has_number(const char *name)
{
    const char *after;
    return find_number(name, &after) != NULL;
}

char *gst_reticle_numbered_name(const char *name, guint64 number)
{
    const char *after = "", *at = find_number(name, &after);
    if (!at)
        return g_strdup(name);
    return g_strdup_printf("%.*s%0*" G_GUINT64_FORMAT "%s", (int)(at - name), name,
                           (int)strtol(at + 1, NULL, 10), number, after);
}
