/* Follows HDF5 links one name at a time, and lists the files that they lead to. */
#include "links.h"

#include <sys/stat.h>

/* The most soft and external links in one path, as in HDF5. The limit also ends a circle. */
#define MAX_LINKS 16
/* The deepest nesting of groups and sources that links_list_files() descends into. */
#define MAX_LISTING_DEPTH 64
/* At the start of HDF5_VDS_PREFIX, this stands for the folder of the virtual dataset's file. */
#define ORIGIN "${ORIGIN}"

/* The state of following one path. */
typedef struct {
    int n_links;
    bool stop_at_external;
    ReticleError *error;
} Traversal;

static char *existing_file(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS) ? g_steal_pointer(&path) : NULL;
}

/* Searches in HDF5's order, without the current folder: an absolute name as it is, the folders in
 * the environment variable, the referrer's folder, and that of its target if it is a symbolic link.
 * A file that is nowhere is taken to be beside the referrer. */
static char *resolve_file(const char *referrer, const char *name, bool is_source)
{
    if (g_path_is_absolute(name) && g_file_test(name, G_FILE_TEST_EXISTS))
        return g_strdup(name);
    g_autofree char *relative =
        g_path_is_absolute(name) ? g_path_get_basename(name) : g_strdup(name);
    g_autofree char *folder = g_path_get_dirname(referrer);
    const char *variable = g_getenv(is_source ? "HDF5_VDS_PREFIX" : "HDF5_EXT_PREFIX");
    g_auto(GStrv) prefixes = g_strsplit(variable ? variable : "", ":", -1);
    char *found = NULL;
    for (char **prefix = prefixes; *prefix && !found; prefix++) {
        g_autofree char *expanded = is_source && g_str_has_prefix(*prefix, ORIGIN)
                                        ? g_build_filename(folder, *prefix + strlen(ORIGIN), NULL)
                                        : g_strdup(*prefix);
        if (*expanded)
            found = existing_file(expanded, relative);
    }
    if (!found)
        found = existing_file(folder, relative);
    g_autofree char *real_referrer = found ? NULL : realpath(referrer, NULL);
    if (real_referrer) {
        g_autofree char *real_folder = g_path_get_dirname(real_referrer);
        found = existing_file(real_folder, relative);
    }
    return found ? found : g_build_filename(folder, relative, NULL);
}

char *links_resolve_source(const char *referrer, const char *name)
{
    /* HDF5 writes "." for the file that holds the virtual dataset. */
    return g_str_equal(name, ".") ? g_strdup(referrer) : resolve_file(referrer, name, true);
}

void node_close(Node *node)
{
    h5_close(&node->id);
    h5_close(&node->file);
    g_clear_pointer(&node->file_name, g_free);
    g_clear_pointer(&node->path, g_free);
}

/* Moves the node along the hard link `name`, or to its file's root if `name` is "/". */
static bool enter(Node *node, const char *name, ReticleError *error)
{
    const bool to_root = g_str_equal(name, "/");
    char *path = to_root ? g_strdup(name) : g_build_path("/", node->path, name, NULL);
    g_free(node->path);
    node->path = path;
    const H5Id object = H5Oopen(to_root ? node->file : node->id, name, H5P_DEFAULT);
    if (object < 0) {
        (void)H5_FAIL(error, DAMAGED, "it cannot be opened");
        return RETICLE_FAIL_IN(error, "%s", path);
    }
    h5_close(&node->id);
    node->id = object;
    return true;
}

/* Moves the node to the root of another file. */
static bool enter_file(Node *node, const char *file_name, ReticleError *error)
{
    node_close(node);
    node->file_name = g_strdup(file_name);
    if (node->files_seen)
        g_hash_table_add(node->files_seen, g_strdup(file_name));
    node->file = h5_open_file(file_name, NULL, error);
    return node->file > 0 && enter(node, "/", error);
}

static bool follow_path(Node *node, const char *path, Traversal *traversal);

static bool follow_external(Node *node, const char *value, size_t size, Traversal *traversal)
{
    const char *name, *path;
    if (H5Lunpack_elink_val(value, size, NULL, &name, &path) < 0)
        return H5_FAIL(traversal->error, DAMAGED, "an external link cannot be read");
    g_autofree char *file_name = resolve_file(node->file_name, name, false);
    if (traversal->stop_at_external) {
        node_close(node);
        node->file_name = g_steal_pointer(&file_name);
        node->path = g_build_path("/", "/", path, NULL);
        return true;
    }
    if (enter_file(node, file_name, traversal->error) && follow_path(node, path, traversal))
        return true;
    return RETICLE_FAIL_IN(traversal->error, "%s", file_name);
}

/* Moves the node, which is a group, along one link of any kind. */
static bool follow_link(Node *node, const char *name, Traversal *traversal)
{
    ReticleError *error = traversal->error;
    const htri_t exists = node_is_group(node) ? H5Lexists(node->id, name, H5P_DEFAULT) : 0;
    if (exists == 0) {
        g_autofree char *path = g_build_path("/", node->path, name, NULL);
        return RETICLE_FAIL(error, NOT_FOUND, "it has no %s", path);
    }
    H5L_info_t link;
    if (exists < 0 || H5Lget_info(node->id, name, &link, H5P_DEFAULT) < 0)
        return H5_FAIL(error, DAMAGED, "a group's links cannot be read");
    if (link.type == H5L_TYPE_HARD)
        return enter(node, name, error);
    if (link.type != H5L_TYPE_SOFT && link.type != H5L_TYPE_EXTERNAL)
        return RETICLE_FAIL(error, UNSUPPORTED, "%s is a link of a user-defined kind", name);
    if (++traversal->n_links > MAX_LINKS)
        return RETICLE_FAIL(error, DAMAGED,
                            "over %d links lead to %s, or they go round in a circle", MAX_LINKS,
                            name);
    g_autofree char *value = g_malloc0(link.u.val_size + 1);
    if (H5Lget_val(node->id, name, value, link.u.val_size, H5P_DEFAULT) < 0)
        return H5_FAIL(error, DAMAGED, "a link cannot be read");
    if (link.type == H5L_TYPE_EXTERNAL)
        return follow_external(node, value, link.u.val_size, traversal);
    /* A relative soft link starts at the group that holds it, which is where the node still is. */
    return follow_path(node, value, traversal);
}

static bool follow_path(Node *node, const char *path, Traversal *traversal)
{
    if (*path == '/' && !enter(node, "/", traversal->error))
        return false;
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (char **name = names; *name; name++) {
        if (**name == '\0' || g_str_equal(*name, "."))
            continue;
        if (node->id > 0) {
            if (!follow_link(node, *name, traversal))
                return false;
            continue;
        }
        /* node_locate() has met an external link, and the rest of the path is in that file. */
        g_autofree char *start = node->path;
        node->path = g_build_path("/", start, *name, NULL);
    }
    return true;
}

static bool traverse(Node *node, const Node *parent, const char *path, Traversal traversal)
{
    *node = (Node){.file_name = g_strdup(parent->file_name),
                   .path = g_strdup(parent->path),
                   .files_seen = parent->files_seen};
    if (parent->id <= 0)
        return RETICLE_FAIL(traversal.error, NOT_FOUND, "it has no %s", path);
    H5Iinc_ref(node->id = parent->id);
    H5Iinc_ref(node->file = parent->file);
    const bool found = follow_path(node, path, &traversal);
    if (!found || traversal.stop_at_external) {
        h5_close(&node->id);
        h5_close(&node->file);
    }
    return found;
}

bool node_open_at(Node *node, const Node *parent, const char *path, ReticleError *error)
{
    return traverse(node, parent, path, (Traversal){.error = error});
}

bool node_locate(Node *node, const Node *parent, const char *path, ReticleError *error)
{
    return traverse(node, parent, path, (Traversal){.stop_at_external = true, .error = error});
}

static bool open_noting_files(Node *node, const char *file_name, const char *path,
                              GHashTable *files_seen, ReticleError *error)
{
    *node = (Node){.files_seen = files_seen};
    if (enter_file(node, file_name, error) && follow_path(node, path, &(Traversal){.error = error}))
        return true;
    h5_close(&node->id);
    h5_close(&node->file);
    return false;
}

bool node_open(Node *node, const char *file_name, const char *path, ReticleError *error)
{
    return open_noting_files(node, file_name, path, NULL, error);
}

bool node_is_group(const Node *node)
{
    return node->id > 0 && H5Iget_type(node->id) == H5I_GROUP;
}

int node_shape(const Node *node, hsize_t size[H5S_MAX_RANK])
{
    if (node->id <= 0 || H5Iget_type(node->id) != H5I_DATASET)
        return -1;
    g_auto(H5Id) space = H5Dget_space(node->id);
    return H5Sget_simple_extent_dims(space, size, NULL);
}

bool node_has_link(const Node *group, const char *name)
{
    return node_is_group(group) && !strchr(name, '/') &&
           H5Lexists(group->id, name, H5P_DEFAULT) > 0;
}

static herr_t collect_name(hid_t group, const char *name, const H5L_info_t *link, void *names)
{
    g_strv_builder_add(names, name);
    return 0;
}

GStrv node_list(const Node *group)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (node_is_group(group) &&
        H5Literate(group->id, H5_INDEX_NAME, H5_ITER_INC, NULL, collect_name, names) < 0)
        return NULL;
    return g_strv_builder_end(names);
}

char *node_identity(const Node *node)
{
#if H5_VERSION_GE(1, 12, 0)
    H5O_info2_t info = {0};
    H5Oget_info3(node->id, &info, H5O_INFO_BASIC);
    g_autofree char *address = g_base64_encode((const guchar *)&info.token, sizeof info.token);
#else
    H5O_info_t info = {0};
    H5Oget_info2(node->id, &info, H5O_INFO_BASIC);
    g_autofree char *address = g_strdup_printf("%llu", (unsigned long long)info.addr);
#endif
    /* HDF5's own number for a file changes each time that the file is opened. */
    struct stat status = {0};
    stat(node->file_name, &status);
    return g_strdup_printf("%llu:%llu:%s", (unsigned long long)status.st_dev,
                           (unsigned long long)status.st_ino, address);
}

char *links_expand_name(const char *name, hsize_t block, bool *has_block)
{
    GString *text = g_string_new(NULL);
    for (; *name; name++) {
        if (name[0] == '%' && name[1] == 'b') {
            g_string_append_printf(text, "%llu", (unsigned long long)block);
            *has_block = true;
            name++;
            continue;
        }
        g_string_append_c(text, *name);
        if (name[0] == '%' && name[1] == '%')
            name++;
    }
    return g_string_free(text, FALSE);
}

char *links_source_name(ssize_t (*get)(hid_t, size_t, char *, size_t), hid_t properties,
                        size_t index)
{
    const size_t size = (size_t)MAX(get(properties, index, NULL, 0), 0) + 1;
    char *name = g_malloc0(size);
    get(properties, index, name, size);
    return name;
}

char *links_raw_file(hid_t dataset, unsigned index, guint64 *offset, guint64 *size)
{
    g_auto(H5Id) creation = H5Dget_create_plist(dataset);
    g_auto(H5Id) access = H5Dget_access_plist(dataset);
    char name[PATH_MAX] = "", prefix[PATH_MAX] = "";
    off_t start;
    hsize_t length;
    /* The access list has HDF5_EXTFILE_PREFIX as HDF5 has expanded it. */
    if (H5Pget_external(creation, index, sizeof name - 1, name, &start, &length) < 0 ||
        H5Pget_efile_prefix(access, prefix, sizeof prefix - 1) < 0)
        return NULL;
    *offset = (guint64)start;
    *size = length;
    return g_path_is_absolute(name) ? g_strdup(name) : g_build_filename(prefix, name, NULL);
}

static void visit(const Node *node, GHashTable *visited, int depth);

static void visit_sources(const Node *dataset, hid_t properties, GHashTable *visited, int depth)
{
    size_t n_mappings = 0;
    H5Pget_virtual_count(properties, &n_mappings);
    for (size_t i = 0; i < n_mappings; i++) {
        g_autofree char *file_pattern = links_source_name(H5Pget_virtual_filename, properties, i);
        g_autofree char *path_pattern = links_source_name(H5Pget_virtual_dsetname, properties, i);
        for (hsize_t block = 0;; block++) {
            bool has_block = false;
            g_autofree char *name = links_expand_name(file_pattern, block, &has_block);
            g_autofree char *path = links_expand_name(path_pattern, block, &has_block);
            g_autofree char *file_name = links_resolve_source(dataset->file_name, name);
            g_auto(Node) source = {0};
            if (!open_noting_files(&source, file_name, path, dataset->files_seen, NULL))
                break;
            visit(&source, visited, depth + 1);
            if (!has_block)
                break;
        }
    }
}

/* Opens everything that can be reached from `node`, which adds the files to its `files_seen`. */
static void visit(const Node *node, GHashTable *visited, int depth)
{
    if (depth > MAX_LISTING_DEPTH || !g_hash_table_add(visited, node_identity(node)))
        return;
    g_auto(GStrv) names = node_list(node);
    for (char **name = names; name && *name; name++) {
        g_auto(Node) child = {0};
        if (node_open_at(&child, node, *name, NULL))
            visit(&child, visited, depth + 1);
    }
    if (H5Iget_type(node->id) != H5I_DATASET)
        return;
    g_auto(H5Id) properties = H5Dget_create_plist(node->id);
    if (H5Pget_layout(properties) == H5D_VIRTUAL)
        visit_sources(node, properties, visited, depth);
    for (int i = 0; i < H5Pget_external_count(properties); i++) {
        guint64 offset, size;
        char *raw_file = links_raw_file(node->id, (unsigned)i, &offset, &size);
        if (raw_file)
            g_hash_table_add(node->files_seen, raw_file);
    }
}

GStrv links_list_files(const char *location)
{
    H5_LOCK_SCOPE;
    g_autoptr(GHashTable) files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) visited = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Node) root = {0};
    if (open_noting_files(&root, location, "/", files, NULL))
        visit(&root, visited, 0);
    g_autofree gpointer *names = g_hash_table_get_keys_as_array(files, NULL);
    return g_strdupv((char **)names);
}
