/* Finds a run's datasets in the layouts that DECTRIS and NeXus files use, and opens each as the
 * right kind of stack. */
#include "datasets.h"

#include "base/runsrc.h"
#include "elements.h"
#include "nexus.h"

#define GST_CAT_DEFAULT hdf5src_debug

#define USUAL_GROUP "/entry/data"
/* A master file links to its data files as data_000001, data_000002 and so on. */
#define LINK_PREFIX "data_"
/* The most datasets that a message lists. */
#define MAX_LISTED 12
/* The deepest nesting of groups that the search for stacks descends into. */
#define MAX_GROUP_DEPTH 64
/* The rank of a dataset in a file that cannot be opened. It may be a stack of frames. */
#define UNKNOWN_RANK H5S_MAX_RANK

static GPtrArray *paths_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

/* Returns the rank of the dataset at `path`, or -1 if that is a group or a link to nothing. */
static int rank_at(const Node *parent, const char *path)
{
    g_auto(Node) node = {0};
    ReticleError error;
    if (node_open_at(&node, parent, path, &error))
        return node_shape(&node, NULL);
    const bool is_dangling =
        error.code == RETICLE_ERROR_NOT_FOUND && g_str_equal(node.file_name, parent->file_name);
    return is_dangling ? -1 : UNKNOWN_RANK;
}

static bool has_own_virtual_dataset(const Node *group, const char *name)
{
    g_auto(Node) place = {0};
    g_auto(Node) dataset = {0};
    if (!node_locate(&place, group, name, NULL) ||
        !g_str_equal(place.file_name, group->file_name) ||
        !node_open_at(&dataset, group, name, NULL))
        return false;
    g_auto(H5Id) properties = H5Dget_create_plist(dataset.id);
    return properties > 0 && H5Pget_layout(properties) == H5D_VIRTUAL;
}

static bool is_numbered(const char *name)
{
    return g_str_has_prefix(name, LINK_PREFIX) &&
           g_ascii_string_to_unsigned(name + strlen(LINK_PREFIX), 10, 0, G_MAXUINT64, NULL, NULL);
}

static int compare_numbered(const void *first, const void *second)
{
    const guint64 a = g_ascii_strtoull(*(char *const *)first + strlen(LINK_PREFIX), NULL, 10);
    const guint64 b = g_ascii_strtoull(*(char *const *)second + strlen(LINK_PREFIX), NULL, 10);
    return (a > b) - (a < b);
}

/* Returns the name of the group's signal if it is other than `data` or a numbered link, and holds
 * frames. A single image, such as a preview, does not take the place of a stack. */
static char *other_signal(const Node *group, bool has_numbered)
{
    /* The search for an old-style signal would open every data file. */
    if (has_numbered && H5Aexists(group->id, "signal") <= 0)
        return NULL;
    g_autofree char *signal = nexus_signal(group);
    if (!signal || g_str_equal(signal, "data") || is_numbered(signal))
        return NULL;
    const bool has_stack =
        has_numbered || (node_has_link(group, "data") && rank_at(group, "data") > 2);
    return rank_at(group, signal) >= (has_stack ? 3 : 2) ? g_steal_pointer(&signal) : NULL;
}

/* Returns the paths of the frames in the group at `path`. The first of these that exists is used:
 *
 * 1. The field that `signal` names, if it is none of the following.
 * 2. `data`, if it is virtual, because its mappings say which frames belong to the run.
 * 3. data_000001, data_000002 and so on. A plain `data` beside them only repeats their frames.
 * 4. Any other `data`.
 *
 * There are none if there is no such group. Returns NULL if a link to the group leads to a file
 * that cannot be opened, or if the group is damaged. */
static GPtrArray *frames_in_group(const Node *root, const char *path, ReticleError *error)
{
    g_auto(Node) group = {0};
    if (!node_open_at(&group, root, path, error)) {
        const bool has_no_link =
            error->code == RETICLE_ERROR_NOT_FOUND && g_str_equal(group.file_name, root->file_name);
        return has_no_link ? paths_new() : NULL;
    }
    g_auto(GStrv) links = node_list(&group);
    if (!links) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED, "the list of its data files is damaged");
        return NULL;
    }
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (char **name = links; *name; name++)
        if (is_numbered(*name))
            g_ptr_array_add(names, *name);
    g_ptr_array_sort(names, compare_numbered);
    g_autofree char *signal = other_signal(&group, names->len > 0);
    if (signal || has_own_virtual_dataset(&group, "data"))
        g_ptr_array_set_size(names, 0);
    if (names->len == 0 && (signal || node_has_link(&group, "data")))
        g_ptr_array_add(names, signal ? signal : "data");
    GPtrArray *paths = paths_new();
    for (guint i = 0; i < names->len; i++)
        g_ptr_array_add(paths, g_build_path("/", "/", path, names->pdata[i], NULL));
    return paths;
}

/* The places that a search has found frames in. Several links to one object count once. */
typedef struct {
    const Node *root;
    int min_rank;
    GHashTable *seen; /* of node_identity() */
    GPtrArray *paths;
    char *broken_link; /* says why a link to another file could not be followed, or is NULL */
} Search;

static Search search_new(const Node *root, int min_rank)
{
    return (Search){root, min_rank, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                    paths_new(), NULL};
}

static void search_clear(Search *search)
{
    g_hash_table_unref(search->seen);
    g_ptr_array_unref(search->paths);
    g_free(search->broken_link);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Search, search_clear)

/* Some scans store one number for each point, such as a frame's sum, as images of one pixel. */
static bool holds_images(const Node *dataset, int min_rank)
{
    hsize_t size[H5S_MAX_RANK];
    const int rank = node_shape(dataset, size);
    return rank >= min_rank && (size[rank - 1] > 1 || size[rank - 2] > 1);
}

/* Adds the group at `path` if it has frames that the search has not seen. */
static void search_group(Search *search, const char *path)
{
    ReticleError ignored;
    g_autoptr(GPtrArray) frames = frames_in_group(search->root, path, &ignored);
    if (!frames || frames->len == 0)
        return;
    g_auto(Node) first = {0};
    const bool opened = node_open_at(&first, search->root, frames->pdata[0], NULL);
    if (opened && !holds_images(&first, search->min_rank))
        return;
    /* A dangling link within the file is no frames, but one to an absent file may be. */
    if (!opened && g_str_equal(first.file_name, search->root->file_name))
        return;
    if (g_hash_table_add(search->seen, opened ? node_identity(&first) : g_strdup(first.file_name)))
        g_ptr_array_add(search->paths, g_strdup(path));
}

/* Searches the NXdata groups of the group at `path`, and of the entries and subentries in it. */
static void search_nexus(Search *search, const char *path, int depth)
{
    g_auto(Node) parent = {0};
    node_open_at(&parent, search->root, path, NULL);
    g_auto(GStrv) groups = nexus_find_groups(&parent, "NXdata", NULL);
    for (char **name = groups; *name; name++) {
        g_autofree char *child = g_build_path("/", path, *name, NULL);
        search_group(search, child);
    }
    if (depth == 2)
        return;
    const char *nexus_class = g_str_equal(path, "/") ? "NXentry" : "NXsubentry";
    g_auto(GStrv) entries = nexus_find_groups(&parent, nexus_class, NULL);
    for (char **name = entries; *name; name++) {
        g_autofree char *child = g_build_path("/", path, *name, NULL);
        search_nexus(search, child, depth + 1);
    }
}

/* Adds every dataset below `group` that has enough dimensions, whatever NeXus says of it. */
static void search_all(Search *search, const Node *group, const char *path, bool leave_file,
                       int depth)
{
    g_auto(GStrv) names = depth < MAX_GROUP_DEPTH ? node_list(group) : NULL;
    for (char **name = names; name && *name; name++) {
        g_auto(Node) place = {0};
        g_auto(Node) child = {0};
        if (!node_locate(&place, group, *name, NULL))
            continue;
        const bool is_external = !g_str_equal(place.file_name, group->file_name);
        if (is_external && !leave_file)
            continue;
        g_autofree char *child_path = g_build_path("/", path, *name, NULL);
        ReticleError error;
        if (!node_open_at(&child, group, *name, &error)) {
            if (is_external && !search->broken_link)
                search->broken_link = g_strdup_printf("%s leads to %s", child_path, error.message);
            continue;
        }
        if (!g_hash_table_add(search->seen, node_identity(&child)))
            continue;
        if (node_is_group(&child))
            search_all(search, &child, child_path, leave_file, depth + 1);
        else if (node_shape(&child, NULL) >= search->min_rank)
            g_ptr_array_add(search->paths, g_steal_pointer(&child_path));
    }
}

/* Returns the paths from index `first` on, for a message. */
static char *join_paths(const GPtrArray *paths, guint first)
{
    GString *text = g_string_new(NULL);
    for (guint i = first; i < MIN(paths->len, first + MAX_LISTED); i++)
        g_string_append_printf(text, "%s%s", i > first ? ", " : "", (const char *)paths->pdata[i]);
    return g_string_free(text, FALSE);
}

/* `search` has found the frames that will be read, and after them any others. */
static void warn_of_others(const Search *search, GArray *warnings)
{
    if (search->paths->len < 2)
        return;
    g_autofree char *others = join_paths(search->paths, 1);
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                      "%s: only %s is read; set dataset to read the frames in %s",
                      search->root->file_name, (const char *)search->paths->pdata[0], others);
    g_array_append_val(warnings, warning);
}

static void fail_with_candidates(const Node *root, const char *requested, ReticleError *error)
{
    g_auto(Search) search = search_new(root, 3);
    search_all(&search, root, "/", true, 0);
    g_autofree char *list = join_paths(search.paths, 0);
    const char *otherwise =
        search.broken_link ? search.broken_link : "the file has no [n, y, x] dataset";
    reticle_error_set(error, RETICLE_ERROR_NOT_FOUND, "no frames in %s; %s%s", requested,
                      *list ? "set dataset to one of " : otherwise, list);
}

/* Returns the frames of the dataset or the group at `path`. */
static GPtrArray *find_requested(const Node *root, const char *path, ReticleError *error)
{
    g_auto(Node) node = {0};
    g_auto(Node) place = {0};
    const bool opened = node_open_at(&node, root, path, NULL);
    g_autoptr(GPtrArray) paths = NULL;
    if (opened ? !node_is_group(&node) : node_locate(&place, root, path, NULL)) {
        paths = paths_new();
        g_ptr_array_add(paths, g_build_path("/", "/", path, NULL));
    } else {
        paths = frames_in_group(root, path, error);
    }
    if (!paths || paths->len > 0)
        return g_steal_pointer(&paths);
    fail_with_candidates(root, path, error);
    return NULL;
}

/* Returns the frames of the one place that a search has found. */
static GPtrArray *find_only(const Search *search, ReticleError *error)
{
    if (search->paths->len == 1)
        return find_requested(search->root, search->paths->pdata[0], error);
    g_autofree char *list = join_paths(search->paths, 0);
    reticle_error_set(error, RETICLE_ERROR_NOT_FOUND,
                      "it has several sets of frames and no default; set dataset to one of %s",
                      list);
    return NULL;
}

/* Returns the path of the group at the top of `path`, which in a NeXus file is its entry. */
static char *top_group(const char *path)
{
    return g_strndup(path, 1 + strcspn(path + 1, "/"));
}

/* For a file whose NXdata groups have no stack: its only stack, or else the only image that they
 * have. If they have an image, a stack outside that entry is taken to be something else. */
static GPtrArray *find_anywhere(const Node *root, const char *default_path, GArray *warnings,
                                ReticleError *error)
{
    g_auto(Search) images = search_new(root, 2);
    if (!g_str_equal(default_path, "/"))
        search_group(&images, default_path);
    if (images.paths->len == 0)
        search_nexus(&images, "/", 0);
    g_autofree char *top = top_group(images.paths->len == 1 ? images.paths->pdata[0] : "/");
    g_auto(Node) group = {0};
    node_open_at(&group, root, top, NULL);
    g_auto(Search) own = search_new(root, 3);
    g_auto(Search) all = search_new(root, 3);
    search_all(&own, &group, top, false, 0);
    search_all(&all, &group, top, true, 0);
    /* The file's only stack of its own comes before those that it links to. */
    if (own.paths->len == 1) {
        for (guint i = 0; i < all.paths->len; i++)
            if (!g_str_equal(all.paths->pdata[i], own.paths->pdata[0]))
                g_ptr_array_add(own.paths, g_strdup(all.paths->pdata[i]));
        warn_of_others(&own, warnings);
        return find_requested(root, own.paths->pdata[0], error);
    }
    if (all.paths->len > 0 || images.paths->len > 0)
        return find_only(all.paths->len > 0 ? &all : &images, error);
    fail_with_candidates(root, USUAL_GROUP, error);
    return NULL;
}

/* Searches the group that the `default` attributes lead to. If that is an entry, or plots a curve,
 * searches the rest of the entry that the root names. Fails if a link on the way is broken. */
static bool search_default(Search *search, const char *default_path, ReticleError *error)
{
    const Node *root = search->root;
    if (g_str_equal(default_path, "/") || g_str_equal(default_path, USUAL_GROUP))
        return true;
    g_autoptr(GPtrArray) reachable = frames_in_group(root, default_path, error);
    g_auto(Node) first = {0};
    if (!reachable)
        return false;
    if (reachable->len > 0 && rank_at(root, reachable->pdata[0]) == UNKNOWN_RANK &&
        !node_open_at(&first, root, reachable->pdata[0], error))
        return false;
    g_autofree char *entry = top_group(default_path);
    if (!g_str_equal(entry, default_path))
        search_group(search, default_path);
    if (search->paths->len == 0 && H5Aexists(root->id, "default") > 0 &&
        !g_str_equal(entry, "/entry"))
        search_nexus(search, entry, 1);
    return true;
}

/* Takes the first of these that has frames: what the `default` attributes lead to, /entry/data, all
 * NXdata groups, and all datasets. */
static GPtrArray *find_stacks(const Node *root, const char *default_path, GArray *warnings,
                              ReticleError *error)
{
    g_auto(Search) search = search_new(root, 3);
    ReticleError broken;
    const bool has_sound_default = search_default(&search, default_path, &broken);
    if (search.paths->len > 0)
        return find_only(&search, error);
    g_autoptr(GPtrArray) usual = frames_in_group(root, USUAL_GROUP, error);
    if (!usual)
        return NULL;
    /* Frames that cannot be opened count too, so that the error names them. */
    g_auto(Node) first = {0};
    const bool has_usual = usual->len > 0 && (!node_open_at(&first, root, usual->pdata[0], NULL) ||
                                              node_shape(&first, NULL) >= 2);
    if (!has_sound_default) {
        /* Beside /entry/data, the default is likely to be a plot that was made from those frames.
         */
        if (!has_usual || !g_str_has_prefix(default_path, "/entry/")) {
            *error = broken;
            return NULL;
        }
        reticle_error_prefix(&broken, "%s: the default, %s, is ignored", root->file_name,
                             default_path);
        g_array_append_val(warnings, broken);
    }
    if (has_usual) {
        g_auto(GStrv) entries = nexus_find_groups(root, "NXentry", "entry");
        if (H5Aexists(root->id, "default") <= 0 && g_strv_length(entries) > 1) {
            search_group(&search, USUAL_GROUP);
            search_nexus(&search, "/", 0);
            warn_of_others(&search, warnings);
        }
        return g_steal_pointer(&usual);
    }
    search_nexus(&search, "/", 0);
    if (search.paths->len > 0)
        return find_only(&search, error);
    return find_anywhere(root, default_path, warnings, error);
}

/* A default of two dimensions may be an image, but may as well be a preview or a spectrum for each
 * frame. Frames elsewhere therefore take precedence over it, with a warning. */
static GPtrArray *find_default(const Node *root, GArray *warnings, ReticleError *error)
{
    g_autofree char *default_path = nexus_default_path(root);
    GPtrArray *paths = find_stacks(root, default_path, warnings, error);
    if (!paths)
        return NULL;
    g_autofree char *group = g_path_get_dirname(paths->pdata[0]);
    g_auto(Node) plot = {0};
    if (g_str_equal(group, default_path) || !node_open_at(&plot, root, default_path, NULL) ||
        !nexus_is_class(&plot, "NXdata") || warnings->len > 0)
        return paths;
    g_auto(Search) search = search_new(root, 2);
    g_ptr_array_add(search.paths, g_strdup(paths->pdata[0]));
    g_auto(Node) first = {0};
    if (node_open_at(&first, root, paths->pdata[0], NULL))
        g_hash_table_add(search.seen, node_identity(&first));
    search_group(&search, default_path);
    warn_of_others(&search, warnings);
    return paths;
}

static void entry_clear(gpointer data)
{
    DatasetEntry *entry = data;
    g_free(entry->file);
    g_free(entry->path);
}

GArray *datasets_find(const Node *root, const char *dataset, char **first_path, GArray *warnings,
                      ReticleError *error)
{
    g_autoptr(GPtrArray) paths =
        dataset ? find_requested(root, dataset, error) : find_default(root, warnings, error);
    if (!paths)
        return NULL;
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(DatasetEntry));
    g_array_set_clear_func(entries, entry_clear);
    for (guint i = 0; i < paths->len; i++) {
        g_auto(Node) place = {0};
        if (!node_locate(&place, root, paths->pdata[i], error))
            return NULL;
        const DatasetEntry entry = {g_strdup(place.file_name), g_strdup(place.path), 0};
        g_array_append_val(entries, entry);
    }
    *first_path = g_strdup(paths->pdata[0]);
    return g_steal_pointer(&entries);
}

bool datasets_file_is_absent(const DatasetEntry *entry)
{
    g_auto(Node) node = {0};
    return !node_open(&node, entry->file, entry->path, NULL) &&
           !g_file_test(node.file_name, G_FILE_TEST_EXISTS);
}

static bool read_shape(Stack *stack, ReticleError *error)
{
    if (H5Iget_type(stack->dataset) != H5I_DATASET)
        return RETICLE_FAIL(error, UNSUPPORTED, "it is no dataset");
    g_auto(H5Id) space = H5Dget_space(stack->dataset);
    if (space < 0)
        return H5_FAIL(error, DAMAGED, "its shape cannot be read");
    hsize_t max_size[H5S_MAX_RANK];
    const int rank = stack->rank = H5Sget_simple_extent_dims(space, stack->size, max_size);
    if (rank < 2)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "it has %d dimensions, where frames have [..., y, x]", rank);
    const hsize_t width = stack->size[rank - 1], height = stack->size[rank - 2];
    if (!reticle_image_check_size((int64_t)MIN(width, G_MAXINT64), (int64_t)MIN(height, G_MAXINT64),
                                  error))
        return false;
    /* The limit holds for each product of the later dimensions too, in case the first is empty. */
    stack->n_planes = 1;
    for (int i = rank - 3; i >= 0; i--) {
        stack->extendible |= max_size[i] > stack->size[i];
        if (!g_uint64_checked_mul(&stack->n_planes, stack->n_planes, stack->size[i]) ||
            stack->n_planes > GST_RETICLE_RUN_MAX_FRAMES)
            return RETICLE_FAIL(error, TOO_LARGE, "it announces over %" G_GUINT64_FORMAT " frames",
                                GST_RETICLE_RUN_MAX_FRAMES);
    }
    stack->layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                       .width = (int)width,
                                       .height = (int)height,
                                       .channels = 1};
    return true;
}

static bool init_stack(Stack *stack, ReticleError *error)
{
    if (!read_shape(stack, error))
        return false;
    unsigned intent = 0;
    H5Fget_intent(stack->file, &intent);
    stack->being_written = intent & H5F_ACC_SWMR_READ;
    GST_DEBUG("opened %s in %s: %d dimensions, %" G_GUINT64_FORMAT " images of %dx%d", stack->path,
              stack->file_name, stack->rank, stack->n_planes, stack->layout.width,
              stack->layout.height);
    g_auto(H5Id) properties = H5Dget_create_plist(stack->dataset);
    if (H5Pget_layout(properties) == H5D_VIRTUAL)
        return virtual_stack_init(stack, properties, datasets_open, error);
    return plain_stack_init(stack, properties, error);
}

bool datasets_open(Stack *stack, const char *file, const char *path, StackOptions options,
                   ReticleError *error)
{
    *stack = (Stack){0};
    Node node;
    if (!node_open(&node, file, path, error)) {
        /* Only an absent file can mean that a run was aborted. */
        if (error && error->code == RETICLE_ERROR_NOT_FOUND &&
            g_file_test(node.file_name, G_FILE_TEST_EXISTS)) {
            error->code = RETICLE_ERROR_DAMAGED;
            reticle_error_prefix(error, "dataset %s", path);
        }
        node_close(&node);
        return false;
    }
    *stack = (Stack){.file_name = node.file_name,
                     .path = node.path,
                     .file = node.file,
                     .dataset = node.id,
                     .options = options};
    if (init_stack(stack, error))
        return true;
    reticle_error_prefix(error, "dataset %s", stack->path);
    if (!g_str_equal(stack->file_name, file))
        reticle_error_prefix(error, "%s", stack->file_name);
    stack_close(stack);
    return false;
}
