/* Finds a run's datasets in the layouts that DECTRIS and NeXus files use, and opens each as the
 * right kind of stack. */
#include "datasets.h"

#include "base/runsrc.h"
#include "elements.h"
#include "plainstack.h"
#include "virtualstack.h"

#define GST_CAT_DEFAULT hdf5src_debug

#define DEFAULT_GROUP "/entry/data"
/* A master file links to its data files as data_000001, data_000002 and so on. */
#define LINK_PREFIX "data_"
/* The most datasets that an error message lists. */
#define MAX_LISTED 12
/* The longest chain of external links. The limit also ends a circle of them. */
#define MAX_LINKS 16

static void entry_clear(gpointer data)
{
    DatasetEntry *entry = data;
    g_free(entry->file);
    g_free(entry->path);
}

/* Adds the dataset at `path`, or its target if `path` is an external link. */
static void add_entry(GArray *entries, hid_t master, const char *master_path, const char *path)
{
    DatasetEntry entry = {0};
    if (!h5_read_external_link(master, master_path, path, &entry.file, &entry.path))
        entry = (DatasetEntry){g_strdup(master_path), g_strdup(path), 0};
    g_array_append_val(entries, entry);
}

static bool is_virtual(hid_t group, const char *name)
{
    H5L_info_t link;
    if (H5Lget_info(group, name, &link, H5P_DEFAULT) < 0 || link.type == H5L_TYPE_EXTERNAL)
        return false;
    g_auto(H5Id) dataset = H5Dopen2(group, name, H5P_DEFAULT);
    g_auto(H5Id) properties = dataset > 0 ? H5Dget_create_plist(dataset) : 0;
    return properties > 0 && H5Pget_layout(properties) == H5D_VIRTUAL;
}

static herr_t collect_numbered(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    if (g_str_has_prefix(name, LINK_PREFIX) &&
        g_ascii_string_to_unsigned(name + strlen(LINK_PREFIX), 10, 0, G_MAXUINT64, NULL, NULL))
        g_ptr_array_add(names, g_strdup(name));
    return 0;
}

static int compare_numbered(const void *first, const void *second)
{
    const guint64 a = g_ascii_strtoull(*(char *const *)first + strlen(LINK_PREFIX), NULL, 10);
    const guint64 b = g_ascii_strtoull(*(char *const *)second + strlen(LINK_PREFIX), NULL, 10);
    return (a > b) - (a < b);
}

/* Adds the frames of the group at `path`, if there is such a group. The first of these that exists
 * is used:
 *
 * 1. `data`, if it is virtual, because its mappings say which frames belong to the run.
 * 2. data_000001, data_000002 and so on. A plain `data` beside them only repeats their frames.
 * 3. Any other `data`.
 *
 * Returns false if the group's list of links is damaged. */
static bool add_group(GArray *entries, hid_t master, const char *master_path, const char *path)
{
    g_auto(H5Id) group = H5Gopen2(master, path, H5P_DEFAULT);
    g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
    if (group < 0)
        return true;
    if (!is_virtual(group, "data") &&
        H5Literate(group, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, collect_numbered, names) < 0)
        return false;
    g_ptr_array_sort(names, compare_numbered);
    if (names->len == 0 && H5Lexists(group, "data", H5P_DEFAULT) > 0)
        g_ptr_array_add(names, g_strdup("data"));
    for (guint i = 0; i < names->len; i++) {
        g_autofree char *member = g_build_path("/", path, names->pdata[i], NULL);
        add_entry(entries, master, master_path, member);
    }
    return true;
}

static herr_t collect_stacks(hid_t file, const char *name, const H5L_info_t *link, void *paths)
{
    g_auto(H5Id) dataset = link->type == H5L_TYPE_HARD ? H5Dopen2(file, name, H5P_DEFAULT) : 0;
    g_auto(H5Id) space = dataset > 0 ? H5Dget_space(dataset) : 0;
    if (space > 0 &&
        (H5Sget_simple_extent_ndims(space) == 3 || H5Sget_simple_extent_ndims(space) == 4))
        g_ptr_array_add(paths, g_strconcat("/", name, NULL));
    return 0;
}

/* Adds the file's only dataset of three or four dimensions. If there are none or several, or the
 * user requested another path, fails with a message that lists the candidates. */
static bool add_only_stack(GArray *entries, hid_t master, const char *master_path,
                           const char *requested, ReticleError *error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    H5Lvisit(master, H5_INDEX_NAME, H5_ITER_INC, collect_stacks, paths);
    if (paths->len == 1 && !requested) {
        add_entry(entries, master, master_path, paths->pdata[0]);
        return true;
    }
    g_autoptr(GString) advice =
        g_string_new(paths->len ? "set dataset to one of" : "the file has no [n, y, x] dataset");
    for (guint i = 0; i < MIN(paths->len, MAX_LISTED); i++)
        g_string_append_printf(advice, "%s %s", i ? "," : "", (const char *)paths->pdata[i]);
    return RETICLE_FAIL(error, NOT_FOUND, "no frames in %s; %s",
                        requested ? requested : DEFAULT_GROUP, advice->str);
}

GArray *datasets_find(hid_t master, const char *master_path, const char *dataset,
                      ReticleError *error)
{
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(DatasetEntry));
    g_array_set_clear_func(entries, entry_clear);
    if (!add_group(entries, master, master_path, dataset ? dataset : DEFAULT_GROUP)) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the list of its data files is damaged");
        return NULL;
    }
    if (entries->len == 0 && dataset && H5Lexists(master, dataset, H5P_DEFAULT) > 0)
        add_entry(entries, master, master_path, dataset);
    if (entries->len == 0 && !add_only_stack(entries, master, master_path, dataset, error))
        return NULL;
    return g_steal_pointer(&entries);
}

static bool read_shape(Stack *stack, ReticleError *error)
{
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    if (space < 0)
        return H5_FAIL(error, DAMAGED, "its shape cannot be read");
    stack->rank = H5Sget_simple_extent_ndims(space);
    if (stack->rank < 2 || stack->rank > N_AXES)
        return RETICLE_FAIL(
            error, UNSUPPORTED,
            "it has %d dimensions, where frames have [y, x], [n, y, x] or [n, channels, y, x]",
            stack->rank);
    hsize_t size[N_AXES], max_size[N_AXES];
    H5Sget_simple_extent_dims(space, size, max_size);
    stack_to_axes(stack->rank, size, 1, stack->size);
    stack->extendible = stack->rank > 2 && max_size[0] > size[0];
    if (!reticle_image_check_size((int64_t)MIN(stack->size[COLUMN], G_MAXINT64),
                                  (int64_t)MIN(stack->size[ROW], G_MAXINT64), error))
        return false;
    if (stack->size[FRAME] > GST_RETICLE_RUN_MAX_FRAMES || stack->size[CHANNEL] > G_MAXUINT16)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "it announces over %" G_GUINT64_FORMAT " frames or %d channels",
                            GST_RETICLE_RUN_MAX_FRAMES, G_MAXUINT16);
    stack->layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                       .width = (int)stack->size[COLUMN],
                                       .height = (int)stack->size[ROW],
                                       .channels = 1};
    return true;
}

/* Opens the file that really holds the dataset at `*path`, by following external links. Replaces
 * `*path` by the dataset's path in that file. */
static bool open_file(Stack *stack, char **path, ReticleError *error)
{
    for (int n_links = 0; n_links < MAX_LINKS; n_links++) {
        stack->file = h5_open_file(stack->file_name, &stack->being_written, error);
        if (!stack->file) {
            if (n_links > 0)
                reticle_error_prefix(error, "%s", stack->file_name);
            return false;
        }
        char *target_file, *target_path;
        if (!h5_read_external_link(stack->file, stack->file_name, *path, &target_file,
                                   &target_path))
            return true;
        stack_close(stack);
        g_free(*path);
        stack->file_name = target_file;
        *path = target_path;
    }
    return RETICLE_FAIL(error, DAMAGED, "its external links go round in a circle");
}

static bool open_dataset(Stack *stack, const char *path, ReticleError *error)
{
    stack->dataset = H5Dopen2(stack->file, path, H5P_DEFAULT);
    if (stack->dataset <= 0)
        return H5_FAIL(error, DAMAGED, "it cannot be opened");
    if (!read_shape(stack, error))
        return false;
    GST_DEBUG("opened %s in %s: %llu frames of %llu channels, %dx%d", path, stack->file_name,
              (unsigned long long)stack->size[FRAME], (unsigned long long)stack->size[CHANNEL],
              stack->layout.width, stack->layout.height);
    g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
    if (H5Pget_layout(properties) == H5D_VIRTUAL)
        return virtual_stack_init(stack, properties, datasets_open, error);
    return plain_stack_init(stack, properties, path, error);
}

bool datasets_open(Stack *stack, const char *file, const char *path, int depth, ReticleError *error)
{
    *stack = (Stack){.file_name = g_strdup(file), .depth = depth};
    g_autofree char *real_path = g_strdup(path);
    if (open_file(stack, &real_path, error)) {
        if (open_dataset(stack, real_path, error))
            return true;
        reticle_error_prefix(error, "dataset %s", real_path);
    }
    stack_close(stack);
    return false;
}
