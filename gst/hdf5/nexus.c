/* The NeXus rules for finding groups and plottable data. */
#include "nexus.h"

/* The longest chain of `default` attributes. The limit also ends a circle of them. */
#define MAX_DEFAULTS 16

bool nexus_is_class(const Node *node, const char *nexus_class)
{
    if (!node_is_group(node))
        return false;
    g_autofree char *actual = h5_read_string_attribute(node->id, "NX_class");
    return g_strcmp0(actual, nexus_class) == 0;
}

static bool open_usual_group(Node *group, const Node *parent, const char *nexus_class,
                             const char *usual_name)
{
    if (!usual_name || !node_open_at(group, parent, usual_name, NULL) || !node_is_group(group))
        return false;
    return nexus_is_class(group, nexus_class) || H5Aexists(group->id, "NX_class") <= 0;
}

GStrv nexus_find_groups(const Node *parent, const char *nexus_class, const char *usual_name)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Node) usual = {0};
    if (open_usual_group(&usual, parent, nexus_class, usual_name)) {
        g_hash_table_add(seen, node_identity(&usual));
        g_strv_builder_add(found, usual_name);
    }
    g_auto(GStrv) names = node_list(parent);
    for (char **name = names; name && *name; name++) {
        g_auto(Node) child = {0};
        if (node_open_at(&child, parent, *name, NULL) && nexus_is_class(&child, nexus_class) &&
            g_hash_table_add(seen, node_identity(&child)))
            g_strv_builder_add(found, *name);
    }
    /* Some writers give the usual group a wrong class. NXdata groups have names of every kind. */
    if (g_hash_table_size(seen) == 0 && node_is_group(&usual) && !nexus_is_class(&usual, "NXdata"))
        g_strv_builder_add(found, usual_name);
    return g_strv_builder_end(found);
}

char *nexus_choose_group(const Node *parent, const char *nexus_class, const char *usual_name)
{
    g_auto(Node) usual = {0};
    if (open_usual_group(&usual, parent, nexus_class, usual_name))
        return g_strdup(usual_name);
    g_auto(GStrv) names = nexus_find_groups(parent, nexus_class, usual_name);
    return g_strv_length(names) == 1 ? g_strdup(names[0]) : NULL;
}

bool nexus_open_group(Node *group, const Node *parent, const char *nexus_class,
                      const char *usual_name)
{
    *group = (Node){0};
    g_autofree char *name = nexus_choose_group(parent, nexus_class, usual_name);
    return name && node_open_at(group, parent, name, NULL);
}

char *nexus_default_path(const Node *root)
{
    char *path = g_strdup("/");
    for (int i = 0; i < MAX_DEFAULTS; i++) {
        g_auto(Node) group = {0};
        if (!node_open_at(&group, root, path, NULL) || nexus_is_class(&group, "NXdata"))
            break;
        g_autofree char *name = h5_read_string_attribute(group.id, "default");
        /* Many files have a default for the entry, and none for the root. */
        if (!name && i == 0)
            name = nexus_choose_group(root, "NXentry", "entry");
        if (!name)
            break;
        /* NeXus asks for the name of a child, but some writers give a whole path. */
        char *next = g_build_path("/", *name == '/' ? "/" : path, name, NULL);
        g_auto(Node) child = {0};
        /* A link whose file is absent is kept, so that the error can name that file. */
        if (!node_has_link(&group, name) && !node_open_at(&child, root, next, NULL)) {
            g_free(next);
            break;
        }
        g_free(path);
        path = next;
    }
    return path;
}

/* Older files write the 1 as a number or as a string. */
static bool is_marked_as_signal(const Node *field)
{
    if (H5Aexists(field->id, "signal") <= 0)
        return false;
    g_autofree char *text = h5_read_string_attribute(field->id, "signal");
    if (text)
        return g_str_equal(text, "1");
    g_auto(H5Id) attribute = H5Aopen(field->id, "signal", H5P_DEFAULT);
    g_auto(H5Id) space = H5Aget_space(attribute);
    int value = 0;
    return H5Sget_simple_extent_npoints(space) == 1 &&
           H5Aread(attribute, H5T_NATIVE_INT, &value) >= 0 && value == 1;
}

char *nexus_signal(const Node *data)
{
    g_autofree char *signal = h5_read_string_attribute(data->id, "signal");
    if (signal && node_has_link(data, signal))
        return g_steal_pointer(&signal);
    g_auto(GStrv) names = node_list(data);
    for (char **name = names; name && *name; name++) {
        g_auto(Node) field = {0};
        if (node_open_at(&field, data, *name, NULL) && !node_is_group(&field) &&
            is_marked_as_signal(&field))
            return g_strdup(*name);
    }
    return NULL;
}

void nexus_paths_clear(NexusPaths *paths)
{
    g_clear_pointer(&paths->entry, g_free);
    g_clear_pointer(&paths->data, g_free);
    g_clear_pointer(&paths->detector, g_free);
}

/* Returns the paths of the detectors in an entry's instruments, or else in the entry itself. */
static GPtrArray *list_detectors(const Node *root, const char *entry_path)
{
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_auto(Node) entry = {0};
    node_open_at(&entry, root, entry_path, NULL);
    g_auto(GStrv) instruments = nexus_find_groups(&entry, "NXinstrument", "instrument");
    const guint n_instruments = g_strv_length(instruments);
    for (guint i = 0; i < n_instruments || (i == n_instruments && paths->len == 0); i++) {
        const char *parent_name = i < n_instruments ? instruments[i] : "";
        g_auto(Node) parent = {0};
        node_open_at(&parent, &entry, parent_name, NULL);
        g_auto(GStrv) names = nexus_find_groups(&parent, "NXdetector", "detector");
        for (char **name = names; *name; name++) {
            g_auto(Node) detector = {0};
            if (node_open_at(&detector, &parent, *name, NULL) &&
                g_hash_table_add(seen, node_identity(&detector)))
                g_ptr_array_add(paths, g_build_path("/", entry_path, parent_name, *name, NULL));
        }
    }
    return paths;
}

/* Returns the innermost entry around the group at `path`. An NXsubentry counts only if it has a
 * detector of its own. Frames that lie outside every entry belong to the file's only one. */
static char *find_entry(const Node *root, const char *path)
{
    g_autofree char *ancestor = g_strdup(path);
    while (strlen(ancestor) > 1) {
        g_auto(Node) group = {0};
        node_open_at(&group, root, ancestor, NULL);
        if (nexus_is_class(&group, "NXentry"))
            return g_steal_pointer(&ancestor);
        /* A file that only resembles NeXus has no classes, but has the usual names. */
        if (nexus_is_class(&group, "NXsubentry") || node_has_link(&group, "instrument")) {
            g_autoptr(GPtrArray) detectors = list_detectors(root, ancestor);
            if (detectors->len > 0)
                return g_steal_pointer(&ancestor);
        }
        *strrchr(ancestor, '/') = '\0';
    }
    g_autofree char *name = nexus_choose_group(root, "NXentry", "entry");
    return name ? g_strconcat("/", name, NULL) : NULL;
}

/* The evidence that a detector took the frames, from the weakest to the strongest. */
typedef enum {
    EVIDENCE_AGAINST, /* its own data has another shape, as that of a diode has */
    EVIDENCE_NONE,
    EVIDENCE_USUAL_NAME,
    EVIDENCE_NAME_OF_DATA, /* it has the name of the NXdata group */
    EVIDENCE_HOLDS_FRAMES,
} Evidence;

static bool holds_frames(const Node *detector, const Node *frames)
{
    g_autofree char *wanted = node_identity(frames);
    g_auto(GStrv) names = node_list(detector);
    for (char **name = names; name && *name; name++) {
        g_auto(Node) field = {0};
        if (!node_open_at(&field, detector, *name, NULL))
            continue;
        g_autofree char *identity = node_identity(&field);
        if (g_str_equal(identity, wanted))
            return true;
    }
    return false;
}

static bool has_other_data(const Node *detector, const Node *frames)
{
    g_auto(Node) data = {0};
    node_open_at(&data, detector, "data", NULL);
    hsize_t own[H5S_MAX_RANK], wanted[H5S_MAX_RANK];
    const int own_rank = node_shape(&data, own), rank = node_shape(frames, wanted);
    if (own_rank < 0 || rank < 2)
        return false;
    return own_rank < 2 || own[own_rank - 1] != wanted[rank - 1] ||
           own[own_rank - 2] != wanted[rank - 2];
}

static Evidence weigh_detector(const Node *root, const char *path, const char *data_path,
                               const Node *frames, bool has_rivals)
{
    g_auto(Node) detector = {0};
    node_open_at(&detector, root, path, NULL);
    if (has_rivals && frames->id > 0 && holds_frames(&detector, frames))
        return EVIDENCE_HOLDS_FRAMES;
    const char *name = strrchr(path, '/');
    const bool has_usual_name = g_str_equal(name, "/detector");
    if ((has_rivals || !has_usual_name) && has_other_data(&detector, frames))
        return EVIDENCE_AGAINST;
    if (g_str_equal(name, strrchr(data_path, '/')))
        return EVIDENCE_NAME_OF_DATA;
    return has_usual_name ? EVIDENCE_USUAL_NAME : EVIDENCE_NONE;
}

bool nexus_find_paths(NexusPaths *paths, const Node *root, const char *path, const Node *frames,
                      ReticleError *error)
{
    g_autofree char *absolute = g_build_path("/", "/", path, NULL);
    *paths = (NexusPaths){.data = g_path_get_dirname(absolute)};
    paths->entry = find_entry(root, paths->data);
    if (!paths->entry)
        return true;
    g_autoptr(GPtrArray) detectors = list_detectors(root, paths->entry);
    Evidence best = EVIDENCE_NONE;
    const char *chosen = NULL, *equal = NULL;
    for (guint i = 0; i < detectors->len; i++) {
        const char *detector = detectors->pdata[i];
        const Evidence evidence =
            weigh_detector(root, detector, paths->data, frames, detectors->len > 1);
        if (evidence > best || (evidence == best && !chosen)) {
            best = evidence;
            chosen = detector;
            equal = NULL;
        } else if (evidence == best) {
            equal = detector;
        }
    }
    if (equal)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the geometry and the mask are ignored, because nothing says whether "
                            "%s or %s took the frames",
                            chosen, equal);
    paths->detector = g_strdup(chosen);
    return true;
}

/* A string in a GstStructure must be UTF-8, which HDF5 does not ask of a name. */
static void set_path(GstStructure *metadata, const char *field, const char *path)
{
    if (path && g_utf8_validate(path, -1, NULL))
        gst_structure_set(metadata, field, G_TYPE_STRING, path, NULL);
}

void nexus_set_origin(GstStructure *metadata, const char *location, const NexusPaths *paths)
{
    g_autofree char *folder = g_path_is_absolute(location) ? NULL : g_get_current_dir();
    g_autofree char *absolute = g_build_filename(folder ? folder : "/", location, NULL);
    g_autofree char *uri = g_filename_to_uri(absolute, NULL, NULL);
    set_path(metadata, "nexus-file", uri);
    set_path(metadata, "nexus-entry", paths->entry);
    set_path(metadata, "nexus-data", paths->data);
    set_path(metadata, "nexus-detector", paths->detector);
}

bool nexus_open_origin(Node *group, const GstStructure *metadata, const char *field,
                       ReticleError *error)
{
    *group = (Node){0};
    const char *uri = metadata ? gst_structure_get_string(metadata, "nexus-file") : NULL;
    const char *path = uri ? gst_structure_get_string(metadata, field) : NULL;
    g_autofree char *location = path ? g_filename_from_uri(uri, NULL, NULL) : NULL;
    if (!location)
        return RETICLE_FAIL(error, NOT_FOUND, "the series has no field %s", field);
    if (!node_open(group, location, path, error))
        return RETICLE_FAIL_IN(error, "%s", location);
    return true;
}

char *nexus_series_entry(guint index)
{
    return g_strdup_printf("/entry/series_%u", index);
}

bool nexus_find_series(NexusPaths *paths, const Node *root, guint index)
{
    g_autofree char *entry = nexus_series_entry(index);
    if (H5Aexists(root->id, H5_VERSION_ATTRIBUTE) <= 0 ||
        H5Lexists(root->id, entry, H5P_DEFAULT) <= 0)
        return false;
    paths->data = g_strconcat(entry, "/data", NULL);
    paths->detector = g_strconcat(entry, "/instrument/detector", NULL);
    paths->entry = g_steal_pointer(&entry);
    return true;
}
