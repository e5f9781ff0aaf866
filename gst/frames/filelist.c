/* Numbers the files of a run, and finds the gaps among them. */
#include "filelist.h"

#include "base/runsrc.h"
#include "frameio/filenames.h"

struct FileList {
    GStrv locations;
    guint n_listed; /* the locations before this one are done with */
    GArray *files;  /* of ListedFile, by number */
    /* Every path that was met, by its absolute name without ".gz" or ".bz2". It owns the paths. */
    GHashTable *known;
    char *folder; /* the working directory */
    guint64 first_open_gap;
    const char *late_path; /* the first file that appeared after its gap was given up */
    gint64 updated_at;
};

FileList *file_list_new(char *const *locations)
{
    FileList *list = g_new(FileList, 1);
    *list = (FileList){.locations = g_strdupv((GStrv)locations),
                       .files = g_array_new(FALSE, FALSE, sizeof(ListedFile)),
                       .known = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                       .folder = g_get_current_dir()};
    return list;
}

void file_list_free(FileList *list)
{
    g_strfreev(list->locations);
    g_array_unref(list->files);
    g_hash_table_unref(list->known);
    g_free(list->folder);
    g_free(list);
}

static const ListedFile *file_at(const FileList *list, guint index)
{
    return &g_array_index(list->files, ListedFile, index);
}

/* Returns the list's own copy of a new path. If the file is known, compressed or not, it returns
 * NULL and points `*known_as` at the earlier path. */
static const char *remember(FileList *list, const char *path, const char **known_as)
{
    g_autofree char *plain = g_strndup(path, gst_reticle_file_name_uncompressed_length(path));
    g_autofree char *key = g_canonicalize_filename(plain, list->folder);
    *known_as = g_hash_table_lookup(list->known, key);
    if (*known_as)
        return NULL;
    char *copy = g_strdup(path);
    g_hash_table_insert(list->known, g_steal_pointer(&key), copy);
    return copy;
}

static gint64 step_from_last(const FileList *list, const char *path, bool any_number)
{
    if (list->files->len == 0)
        return 0;
    return gst_reticle_file_name_counter_step(file_at(list, list->files->len - 1)->path, path,
                                              any_number);
}

/* `step` is the distance from the last file, and counts as 1 if it is less. */
static bool append(FileList *list, const char *path, gint64 step, ReticleError *error)
{
    ListedFile file = {path, 0, list->updated_at};
    if (list->files->len > 0)
        file.number = file_at(list, list->files->len - 1)->number + (guint64)MAX(step, 1);
    if (file.number >= GST_RETICLE_RUN_MAX_FRAMES)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "%s: its number makes the run longer than %" G_GUINT64_FORMAT " frames",
                            path, GST_RETICLE_RUN_MAX_FRAMES);
    g_array_append_val(list->files, file);
    return true;
}

/* Returns false unless the file belongs in a gap, as when files are copied out of order. */
static bool fill_gap(FileList *list, const char *path, bool any_number)
{
    guint next = list->files->len;
    while (next > 0 && gst_reticle_file_name_compare(file_at(list, next - 1)->path, path) > 0)
        next--;
    if (next == 0 || next == list->files->len)
        return false;
    const ListedFile *before = file_at(list, next - 1), *after = file_at(list, next);
    const gint64 step = gst_reticle_file_name_counter_step(before->path, path, any_number);
    if (step <= 0 || (guint64)step >= after->number - before->number)
        return false;
    const ListedFile file = {path, before->number + (guint64)step, list->updated_at};
    if (file.number >= list->first_open_gap)
        g_array_insert_val(list->files, next, file);
    else if (!list->late_path)
        list->late_path = path;
    return true;
}

/* A file that lies beside its compressed copy is listed once. */
static bool add_matches(FileList *list, const char *location, bool is_template, ReticleError *error)
{
    g_auto(GStrv) matches = gst_reticle_location_expand(location, error);
    if (!matches)
        return false;
    for (char **match = matches; *match; match++) {
        const char *known_as, *path = remember(list, *match, &known_as);
        if (path && !fill_gap(list, path, is_template) &&
            !append(list, path, step_from_last(list, path, is_template), error))
            return false;
    }
    return true;
}

/* Adds the next locations, as far as they are files that differ only in a counter. They keep their
 * order, and have gaps only if that order is the counter's. */
static bool add_named_files(FileList *list, ReticleError *error)
{
    char **names = list->locations + list->n_listed;
    guint n = 1;
    bool ascends = true;
    for (; names[n] && gst_reticle_location_kind(names[n]) == LOCATION_FILE; n++) {
        const gint64 step = gst_reticle_file_name_counter_step(names[n - 1], names[n], false);
        if (step == 0)
            break;
        ascends &= step > 0;
    }
    for (guint i = 0; i < n; i++) {
        const char *known_as, *path = remember(list, names[i], &known_as);
        if (!path && g_str_equal(names[i], known_as))
            return RETICLE_FAIL(error, INVALID, "%s is given twice", names[i]);
        if (!path)
            return RETICLE_FAIL(error, INVALID, "%s is the same frame as %s", names[i], known_as);
        if (!append(list, path, ascends && i > 0 ? step_from_last(list, path, false) : 1, error))
            return false;
    }
    list->n_listed += n;
    return true;
}

bool file_list_update(FileList *list, ReticleError *error)
{
    list->updated_at = g_get_monotonic_time();
    while (list->locations[list->n_listed]) {
        const char *location = list->locations[list->n_listed];
        const LocationKind kind = gst_reticle_location_kind(location);
        if (kind == LOCATION_FILE) {
            if (!add_named_files(list, error))
                return false;
            continue;
        }
        if (!add_matches(list, location, kind == LOCATION_TEMPLATE, error))
            return false;
        if (!list->locations[list->n_listed + 1])
            break;
        list->n_listed++;
    }
    return true;
}

bool file_list_may_grow(const FileList *list)
{
    return list->locations[list->n_listed] != NULL;
}

guint64 file_list_n_frames(const FileList *list)
{
    return file_at(list, list->files->len - 1)->number + 1;
}

const ListedFile *file_list_from(const FileList *list, guint64 number)
{
    guint low = 0, high = list->files->len;
    while (low < high) {
        const guint middle = low + (high - low) / 2;
        if (file_at(list, middle)->number < number)
            low = middle + 1;
        else
            high = middle;
    }
    return low < list->files->len ? file_at(list, low) : NULL;
}

const char *file_list_path(const FileList *list, guint64 number)
{
    const ListedFile *file = file_list_from(list, number);
    return file && file->number == number ? file->path : NULL;
}

gint64 file_list_age(const FileList *list, const ListedFile *file)
{
    return list->updated_at - file->listed_at;
}

void file_list_give_up_before(FileList *list, guint64 number)
{
    list->first_open_gap = MAX(list->first_open_gap, number);
}

bool file_list_describe_gaps(const FileList *list, ReticleError *warning)
{
    const guint64 n_missing = file_list_n_frames(list) - list->files->len;
    if (n_missing == 0)
        return false;
    guint after = 1;
    while (file_at(list, after)->number == after)
        after++;
    g_autofree char *late =
        list->late_path ? g_strdup_printf("; %s came too late", list->late_path) : g_strdup("");
    reticle_error_set(warning, RETICLE_ERROR_NOT_FOUND,
                      "%" G_GUINT64_FORMAT " of the run's %" G_GUINT64_FORMAT
                      " files %s missing; the first gap is between %s and %s%s",
                      n_missing, file_list_n_frames(list), n_missing == 1 ? "is" : "are",
                      file_at(list, after - 1)->path, file_at(list, after)->path, late);
    return true;
}
