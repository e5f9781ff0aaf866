#include "locate.h"

#define USUAL_GROUP "/entry/data"
#define LINK_PREFIX "data_"
#define MAX_LISTED 12

static void place_clear(gpointer data)
{
    Place *place = data;
    g_free(place->file);
    g_free(place->path);
}

/* HDF5's own search ends in the current folder, where another run may have a file of that name.
 * This one looks beside the master, and beside its target if it is a symbolic link. */
char *locate_file(const char *master_path, const char *name)
{
    if (g_path_is_absolute(name) && g_file_test(name, G_FILE_TEST_EXISTS))
        return g_strdup(name);
    g_autofree char *relative =
        g_path_is_absolute(name) ? g_path_get_basename(name) : g_strdup(name);
    g_autofree char *folder = g_path_get_dirname(master_path);
    g_autofree char *beside = g_build_filename(folder, relative, NULL);
    g_autofree char *real_master = realpath(master_path, NULL);
    if (real_master && !g_file_test(beside, G_FILE_TEST_EXISTS)) {
        g_autofree char *real_folder = g_path_get_dirname(real_master);
        g_autofree char *beside_real = g_build_filename(real_folder, relative, NULL);
        if (g_file_test(beside_real, G_FILE_TEST_EXISTS))
            return g_steal_pointer(&beside_real);
    }
    return g_steal_pointer(&beside);
}

bool locate_link(hid_t file, const char *file_path, const char *path, Place *target)
{
    H5L_info_t link;
    if (H5Lget_info(file, path, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL)
        return false;
    g_autofree char *value = g_malloc0(link.u.val_size + 1);
    const char *name, *object;
    if (H5Lget_val(file, path, value, link.u.val_size, H5P_DEFAULT) < 0 ||
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &name, &object) < 0)
        return false;
    *target = (Place){locate_file(file_path, name), g_strdup(object), 0};
    return true;
}

/* Adds the dataset at `path`, or the one that an external link there points at. */
static void add_place(GArray *places, hid_t master, const char *master_path, const char *path)
{
    Place place;
    if (!locate_link(master, master_path, path, &place))
        place = (Place){g_strdup(master_path), g_strdup(path), 0};
    g_array_append_val(places, place);
}

static bool is_virtual(hid_t group, const char *name)
{
    H5L_info_t link;
    g_auto(H5Id) dataset =
        H5Lget_info(group, name, &link, H5P_DEFAULT) >= 0 && link.type != H5L_TYPE_EXTERNAL
            ? H5Dopen2(group, name, H5P_DEFAULT)
            : 0;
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

/* A group's `data` if that is virtual, since it says which of the frames belong to the run. Else
 * its data_000001, data_000002 and so on, or else its `data`, which would repeat them. Returns
 * false if the group's list of links is damaged. */
static bool add_group(GArray *places, hid_t master, const char *master_path, const char *path)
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
        add_place(places, master, master_path, member);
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

/* Takes the file's only [n, y, x] dataset, unless another was asked for. Else it lists them. */
static bool add_only_stack(GArray *places, hid_t master, const char *master_path,
                           const char *asked_for, ReticleError *error)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);
    H5Lvisit(master, H5_INDEX_NAME, H5_ITER_INC, collect_stacks, paths);
    if (paths->len == 1 && !asked_for) {
        add_place(places, master, master_path, paths->pdata[0]);
        return true;
    }
    g_autoptr(GString) advice =
        g_string_new(paths->len ? "set dataset to one of" : "the file has no [n, y, x] dataset");
    for (guint i = 0; i < MIN(paths->len, MAX_LISTED); i++)
        g_string_append_printf(advice, "%s %s", i ? "," : "", (const char *)paths->pdata[i]);
    return RETICLE_FAIL(error, NOT_FOUND, "no frames in %s; %s",
                        asked_for ? asked_for : USUAL_GROUP, advice->str);
}

GArray *locate_frames(hid_t master, const char *master_path, const char *dataset,
                      ReticleError *error)
{
    g_autoptr(GArray) places = g_array_new(FALSE, FALSE, sizeof(Place));
    g_array_set_clear_func(places, place_clear);
    if (!add_group(places, master, master_path, dataset ? dataset : USUAL_GROUP)) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the list of its data files is damaged");
        return NULL;
    }
    if (places->len == 0 && dataset && H5Lexists(master, dataset, H5P_DEFAULT) > 0)
        add_place(places, master, master_path, dataset);
    if (places->len == 0 && !add_only_stack(places, master, master_path, dataset, error))
        return NULL;
    return g_steal_pointer(&places);
}
