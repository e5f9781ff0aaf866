/* Chooses the name of an output file, and decides whether the file that has that name may go.
 *
 * The partial file is NAME.000000.partial, or has the next free number. It is in the same folder as
 * NAME, so that renaming it is atomic. Its writer holds a lock on it, which tells it from the
 * partial file of a run that has died. */
#include "target.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "../links.h"
#include "base/files.h"
#include "meta/toplevel.h"

#define PARTIAL_SUFFIX ".partial"
/* The number of bytes by which a partial file's name is longer than its file's. */
#define PARTIAL_LENGTH (sizeof(".000000" PARTIAL_SUFFIX) - 1)
#define MAX_PARTIAL_NUMBER 999999

/* Returns the paths of the partial files of `path`. */
static GStrv list_partial_files(const char *path)
{
    g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);
    const size_t length = strlen(name);
    for (const char *entry; entries && (entry = g_dir_read_name(entries));) {
        if (strlen(entry) != length + PARTIAL_LENGTH || !g_str_has_prefix(entry, name) ||
            entry[length] != '.' || !g_str_has_suffix(entry, PARTIAL_SUFFIX))
            continue;
        g_autofree char *partial_path = g_strconcat(path, entry + length, NULL);
        g_strv_builder_add(found, partial_path);
    }
    return g_strv_builder_end(found);
}

static bool exists(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0;
}

static bool is_taken(const char *path)
{
    if (exists(path))
        return true;
    g_auto(GStrv) partial_paths = list_partial_files(path);
    return partial_paths[0] != NULL;
}

void target_clear(Target *target)
{
    if (target->partial_path)
        close(target->descriptor);
    g_clear_pointer(&target->name, g_free);
    g_clear_pointer(&target->path, g_free);
    g_clear_pointer(&target->partial_path, g_free);
}

void target_choose(Target *target, const char *location, guint *number)
{
    for (;; ++*number) {
        target_clear(target);
        target->is_numbered = number != NULL;
        target->name = number ? gst_reticle_numbered_name(location, *number) : g_strdup(location);
        target->path = gst_reticle_follow_links(target->name);
        if (!number || !is_taken(target->path))
            return;
    }
}

/* The writer's lock is of another kind than the flock() of HDF5, so that a reader is neither locked
 * out nor taken for a writer. It belongs to the open file, so two sinks in one process see each
 * other's. */
static bool has_writer(const char *path)
{
    const int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0)
        return false;
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    const bool locked = fcntl(descriptor, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    close(descriptor);
    return locked;
}

/* Returns false and sets errno on failure. On a file system with no locks, the file has none. */
static bool create_partial_file(Target *target, int number)
{
    char *path = g_strdup_printf("%s.%06d" PARTIAL_SUFFIX, target->path, number);
    target->descriptor = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (target->descriptor < 0) {
        const int cause = errno;
        g_free(path);
        errno = cause;
        return false;
    }
    target->partial_path = path;
    fcntl(target->descriptor, F_OFD_SETLK,
          &(struct flock){.l_type = F_RDLCK, .l_whence = SEEK_SET});
    /* This keeps other HDF5 programs from opening the file for writing. */
    flock(target->descriptor, LOCK_SH | LOCK_NB);
    return true;
}

static bool fail_to_create(ReticleError *error)
{
    return RETICLE_FAIL(error, WRITE, "it cannot be created (%s)", g_strerror(errno));
}

/* All who want a number try to create the same partial file, which only one can. That one may still
 * be too late, if another has finished the file since the number was found free. */
static bool create_numbered(Target *target, const char *location, guint *number,
                            ReticleError *error)
{
    for (;;) {
        target_choose(target, location, number);
        ++*number;
        if (!create_partial_file(target, 0)) {
            if (errno != EEXIST)
                return fail_to_create(error);
        } else if (exists(target->path)) {
            unlink(target->partial_path);
        } else {
            return true;
        }
    }
}

bool target_create(Target *target, const char *location, guint *number, ReticleError *error)
{
    if (number)
        return create_numbered(target, location, number, error);
    target_choose(target, location, NULL);
    for (int i = 0; !create_partial_file(target, i); i++)
        if (errno != EEXIST || i == MAX_PARTIAL_NUMBER)
            return fail_to_create(error);
    /* What replaces a private file must not be readable by others while it is written. */
    return gst_reticle_copy_mode(target->path, target->descriptor, error);
}

static bool check_other_writers(const Target *target, ReticleError *error)
{
    g_auto(GStrv) partial_paths = list_partial_files(target->path);
    for (char **path = partial_paths; *path; path++)
        if (g_strcmp0(*path, target->partial_path) != 0 && has_writer(*path))
            return RETICLE_FAIL(error, WRITE, "another sink is writing it, as %s", *path);
    return true;
}

/* `is_hdf5` says that the input may lead to further files. Looking for them opens every data file,
 * so it is done only if there is a file to lose. */
static bool check_input(const Target *target, const char *input, bool is_hdf5, ReticleError *error)
{
    if (gst_reticle_is_same_file(input, target->path))
        return RETICLE_FAIL(error, WRITE, "it is an input, and would be overwritten");
    if (!is_hdf5 || !exists(target->path))
        return true;
    g_auto(GStrv) files = links_list_files(input);
    for (char **file = files; *file; file++)
        if (gst_reticle_is_same_file(*file, target->path))
            return RETICLE_FAIL(error, WRITE,
                                "it is a part of the input %s, and would be overwritten", input);
    return true;
}

static bool has_property(GstElement *element, const char *name, GType type)
{
    const GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), name);
    return spec && spec->value_type == type && (spec->flags & G_PARAM_READABLE);
}

/* Returns the file that an element names in one of GStreamer's usual properties, or NULL. */
static char *file_of(GstElement *element)
{
    char *text = NULL;
    if (has_property(element, "location", G_TYPE_STRING)) {
        g_object_get(element, "location", &text, NULL);
        return text;
    }
    if (has_property(element, "uri", G_TYPE_STRING)) {
        g_object_get(element, "uri", &text, NULL);
        g_autofree char *uri = text;
        return uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
    }
    int descriptor = -1;
    if (has_property(element, "fd", G_TYPE_INT))
        g_object_get(element, "fd", &descriptor, NULL);
    return descriptor >= 0 ? g_strdup_printf("/proc/self/fd/%d", descriptor) : NULL;
}

static bool check_element(const Target *target, GstElement *element, ReticleError *error)
{
    for (const char *const *input = gst_reticle_get_inputs(element); input && *input; input++)
        if (!check_input(target, *input, true, error))
            return false;
    g_autofree char *file = file_of(element);
    if (!file)
        return true;
    GST_OBJECT_LOCK(element);
    const bool is_sink = GST_OBJECT_FLAG_IS_SET(element, GST_ELEMENT_FLAG_SINK);
    GST_OBJECT_UNLOCK(element);
    if (!is_sink)
        return check_input(target, file, g_str_equal(G_OBJECT_TYPE_NAME(element), "GstHdf5Src"),
                           error);
    if (gst_reticle_is_same_file(file, target->path))
        return RETICLE_FAIL(error, WRITE, "another sink is writing it, %s",
                            GST_OBJECT_NAME(element));
    return true;
}

static void append_element(const GValue *element, gpointer elements)
{
    g_ptr_array_add(elements, g_value_dup_object(element));
}

/* Checks every other element in the sink's pipeline, on any branch and in any bin. */
static bool check_pipeline(const Target *target, GstElement *sink, ReticleError *error)
{
    GstObject *top = gst_reticle_get_toplevel(sink);
    g_autoptr(GPtrArray) elements = g_ptr_array_new_with_free_func(gst_object_unref);
    g_ptr_array_add(elements, top);
    if (GST_IS_BIN(top)) {
        GstIterator *iterator = gst_bin_iterate_recurse(GST_BIN(top));
        while (gst_iterator_foreach(iterator, append_element, elements) == GST_ITERATOR_RESYNC)
            gst_iterator_resync(iterator);
        gst_iterator_free(iterator);
    }
    for (guint i = 0; i < elements->len; i++)
        if (elements->pdata[i] != sink && !check_element(target, elements->pdata[i], error))
            return false;
    return true;
}

static bool check_contents(const char *path, Kind kinds, ReticleError *error)
{
    struct stat status;
    if (stat(path, &status) != 0 || status.st_size == 0)
        return true;
    H5_LOCK_SCOPE;
    g_auto(H5Id) file = h5_open_file(path, NULL, NULL);
    const int version = file ? h5_read_int_attribute(file, H5_VERSION_ATTRIBUTE, 0) : 0;
    const char *cause = NULL;
    if (version < 1)
        cause = "is not a file that hdf5sink wrote, or is damaged";
    else if (version > H5_FORMAT_VERSION)
        cause = "was written by a later release";
    else if (h5_read_int_attribute(file, H5_COMPLETE_ATTRIBUTE, 1) == 0)
        cause = "holds what an interrupted run has left";
    else if (H5Lexists(file, "/entry/data", H5P_DEFAULT) <= 0)
        cause =
            kinds & KIND_RESULTS ? NULL : "holds a table of results, which only a table replaces";
    else if (kinds == KIND_RESULTS)
        cause = "holds pixels, which a table of results never replaces";
    else if (H5Lexists(file, "/entry/data/sum", H5P_DEFAULT) > 0)
        cause = kinds & KIND_PROJECTIONS ? NULL : "holds projections, which frames never replace";
    else if (!(kinds & KIND_FRAMES))
        cause = "holds frames, which a projection never replaces";
    if (cause)
        return RETICLE_FAIL(error, WRITE, "it exists and %s; choose another name, or delete it",
                            cause);
    return true;
}

bool target_check(const Target *target, GstElement *sink, Kind kinds, ReticleError *error)
{
    if (!gst_reticle_check_writable(target->path, PARTIAL_LENGTH, error) ||
        !check_pipeline(target, sink, error))
        return false;
    /* If another writer takes a number first, the sink goes on to the next. */
    if (target->is_numbered)
        return true;
    return check_contents(target->path, kinds, error) && check_other_writers(target, error);
}

/* Other writers are not looked for, because one that started later has been refused. */
bool target_rename(const Target *target, GstElement *sink, Kind kind, ReticleError *error)
{
    const bool replaces = !target->is_numbered && exists(target->path);
    if (replaces &&
        (!gst_reticle_check_writable(target->path, 0, error) ||
         !check_pipeline(target, sink, error) || !check_contents(target->path, kind, error)))
        return false;
    return gst_reticle_rename_finished(target->descriptor, target->partial_path, target->path,
                                       replaces, error);
}
