/* Copies a source's NXentry into a tree that stands alone.
 *
 * Links are followed into other files. The instrument, the beam and the detector get the names that
 * docs/formats.md promises, and each `depends_on` is pointed at its target's place in the copy. A
 * group or a large field with several names is stored once. A small field is stored once for each
 * name, so that converting one of them to SI units leaves the others as they were. */
#include "nxcopy.h"

#include "../nexus.h"
#include "meta/series.h"
#include "nxread.h"
#include "nxscan.h"

/* These limits bound the time and the memory that any source can take. The bytes hold the flat
 * field and the mask of a 16M detector, and the objects the geometry of thousands of modules. */
#define MAX_BYTES ((guint64)256 << 20)
#define MAX_CHUNKS ((guint64)2 << 20)
#define MAX_OBJECTS 100000 /* links and attributes */
#define MAX_ATTRIBUTES 256 /* of one object */
#define MAX_DEPTH 32

/* Where an item of the tree came from. */
typedef struct {
    NxItem *item;
    char *origin;           /* the path from the master's root by which the object was reached */
    char *file_name, *path; /* where the object really is */
    char *identity;
    guint64 size;       /* of a field, in bytes */
    int n_frame_axes;   /* the leading dimensions of a per-frame field that count frames */
    bool is_deferred;   /* a large field, which is read after all the small ones */
    bool is_being_read; /* a group whose members are being added */
} Source;

typedef struct {
    GstStructure *metadata; /* a copy of the series' */
    const GstReticleLayout *layout;
    Node root, data;
    NxTree *tree;
    GPtrArray *omitted;
    GPtrArray *sources;
    GHashTable *by_origin, *by_identity; /* of Source */
    NxBudget budget;
    guint n_objects, n_adopted;

    NxScan scan;
    bool is_ours; /* hdf5sink wrote the source */
} Copy;

static void source_free(gpointer data)
{
    Source *source = data;
    g_free(source->origin);
    g_free(source->file_name);
    g_free(source->path);
    g_free(source->identity);
    g_free(source);
}

static void omit(Copy *copy, const char *origin, const char *cause)
{
    g_ptr_array_add(copy->omitted, g_strdup_printf("%s (%s)", origin, cause));
}

/* Counts one more link or attribute, and returns false once there have been too many. */
static bool count_object(Copy *copy, const char *origin)
{
    if (copy->n_objects++ == MAX_OBJECTS)
        omit(copy, origin, "the source has too many objects, so this and all later ones");
    return copy->n_objects <= MAX_OBJECTS;
}

static const char *base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

/* Walking the source */

static Source *add_source(Copy *copy, const Node *node, const char *origin, const char *path,
                          NxKind kind)
{
    Source *source = g_new0(Source, 1);
    source->item = *path ? nx_tree_add(copy->tree, path, kind) : nx_tree_find(copy->tree, "");
    source->origin = g_strdup(origin);
    source->file_name = g_strdup(node->file_name);
    source->path = g_strdup(node->path);
    source->identity = node_identity(node);
    g_ptr_array_add(copy->sources, source);
    g_hash_table_insert(copy->by_origin, source->origin, source);
    if (!g_hash_table_contains(copy->by_identity, source->identity))
        g_hash_table_insert(copy->by_identity, source->identity, source);
    return source;
}

/* Returns the first item that was made from the same object, or NULL. */
static Source *find_source(const Copy *copy, const Node *node)
{
    g_autofree char *identity = node_identity(node);
    Source *source = g_hash_table_lookup(copy->by_identity, identity);
    return source && !source->item->is_removed ? source : NULL;
}

static void add_attributes(Copy *copy, const Node *node, const Source *source)
{
    g_auto(GStrv) names = nx_list_attributes(node);
    if (!names)
        omit(copy, source->origin, "only its attributes: their list is damaged");
    for (char **name = names; name && *name && count_object(copy, source->origin); name++) {
        if (name - names == MAX_ATTRIBUTES) {
            omit(copy, source->origin, "only some of its attributes: it has too many");
            return;
        }
        /* `target` is the object's path in the source, and the writer sets the entry's own. */
        if (g_str_equal(*name, "target") ||
            (!*source->item->path &&
             NX_MATCHES(*name, "NX_class", "default", "source", "reticle_*")))
            continue;
        g_auto(NxValue) value = {0};
        ReticleError error;
        if (!nx_read_attribute(node, *name, &copy->budget, &value, &error)) {
            g_autofree char *origin = g_strconcat(source->origin, "@", *name, NULL);
            omit(copy, origin, error.message);
        } else if (value.bytes) {
            nx_item_set(source->item, *name, value);
            value = (NxValue){0};
        }
    }
}

/* Reads a field's values, or else removes the field from the tree. */
static void load_field(Copy *copy, const Node *field, const Source *source)
{
    NxValue *value = &source->item->value;
    ReticleError error;
    if (!nx_read_field(field, &copy->budget, value, &error)) {
        omit(copy, source->origin, error.message);
        nx_value_clear(value);
    }
    if (!value->bytes || value->rank < source->n_frame_axes) {
        nx_tree_remove(copy->tree, source->item);
        return;
    }
    nx_scan_reshape(&copy->scan, base_name(source->origin), source->n_frame_axes, value);
    /* An axis may have one more value than there are frames, for the end of the last. */
    if (source->n_frame_axes > 0 && value->shape[0] > copy->scan.n_planned + 1 &&
        !copy->scan.is_growing && !copy->is_ours)
        omit(copy, source->origin, "only its last values: it has more than there are frames");
}

static void add_field(Copy *copy, const Node *group, const Node *field, const char *origin,
                      const char *path)
{
    if (nx_scan_holds_frames(&copy->scan, field))
        return;
    const Source *same = find_source(copy, field);
    Source *source = add_source(copy, field, origin, path, NX_FIELD);
    NxItem *item = source->item;
    ReticleError error;
    if (!nx_scan_classify(&copy->scan, group, field, base_name(origin), &source->n_frame_axes,
                          &item->frames_per_row, &error)) {
        omit(copy, origin, error.message);
        nx_tree_remove(copy->tree, item);
        return;
    }
    /* The other fields of an NXdata group belong to the source's layout of the frames. */
    if (group == &copy->data && source->n_frame_axes == 0 && !nx_is_axis(group, field) &&
        !NX_MATCHES(base_name(origin), "data_scale_factor", "data_offset", "title")) {
        nx_tree_remove(copy->tree, item);
        return;
    }

    source->size = nx_field_size(field);
    if (source->n_frame_axes > 0) {
        item->kind = NX_PER_FRAME;
    } else if (same && source->size > NX_LARGE_SIZE) {
        item->kind = NX_LINK;
        item->target = g_strdup(same->item->path);
        return;
    } else {
        item->whole_run_only = nx_sums_up_an_axis(group, base_name(origin));
    }
    add_attributes(copy, field, source);
    source->is_deferred = source->size > NX_LARGE_SIZE;
    if (!source->is_deferred)
        load_field(copy, field, source);
}

/* Whether a member of the group at `path` in the copy is left out by its name alone. */
static bool is_unwanted_name(const Copy *copy, const char *path, const char *name)
{
    /* These are the frames, or links to the files that hold them. */
    if (NX_MATCHES(path, "/data", NX_DETECTOR) &&
        (g_str_equal(name, "data") || g_regex_match_simple("^data_[0-9]+$", name, 0, 0)))
        return true;
    /* This names the source's channels, of which the copy has one. */
    if (g_str_equal(path, "/data") && g_str_equal(name, "channel"))
        return true;
    /* These record which frames our own file holds and what was found in them. The copy gets its
     * own. */
    if (copy->is_ours && !*path)
        return NX_MATCHES(name, "accounting", "frame_analysis", "series_*");
    /* These count the source's frames, and readers take them for the number in the file. */
    if (g_str_equal(path, NX_DETECTOR "/detectorSpecific"))
        return NX_MATCHES(name, "nimages", "ntrigger");
    return false;
}

/* A hard link can give a file's root group another path. */
static bool is_root(const Node *group)
{
    g_auto(Node) root = {0};
    if (!node_open_at(&root, group, "/", NULL))
        return false;
    g_autofree char *identity = node_identity(group);
    g_autofree char *root_identity = node_identity(&root);
    return g_str_equal(identity, root_identity);
}

/* Whether a group describes frames that the copy does not hold. Readers take the first NXdata and
 * the first NXdetector that they find for those of the frames. */
static bool is_about_other_frames(const Copy *copy, const Node *group, const char *name,
                                  bool is_in_entry)
{
    g_autofree char *nexus_class = h5_read_string_attribute(group->id, "NX_class");
    if (NX_MATCHES(nexus_class, "NXroot", "NXentry", "NXsubentry") || is_root(group) ||
        (is_in_entry && NX_MATCHES(nexus_class, "NXdata")))
        return true;
    if (NX_MATCHES(nexus_class, "NXdetector")) {
        g_auto(GStrv) modules = nexus_find_groups(group, "NXdetector_module", NULL);
        return modules && *modules;
    }
    const char *channel = gst_structure_get_string(copy->metadata, "nexus-channel");
    if (!channel || !NX_MATCHES(nexus_class, "NXdetector_channel"))
        return false;
    g_autofree char *own_name = g_strconcat(channel, "_channel", NULL);
    return !g_str_equal(name, own_name);
}

/* Returns the path in the copy for a member of the group at `path`. A name that the copy uses for
 * something else gets underscores after it. */
static char *make_free_path(const Copy *copy, const char *path, const char *name)
{
    GString *free_path = g_string_new(path);
    g_string_append_printf(free_path, "/%s", name);
    if (NX_MATCHES(free_path->str, "/accounting", "/frame_analysis", "/series_*") && !*path)
        g_string_insert(free_path, 1, "source_");
    while (nx_tree_find(copy->tree, free_path->str))
        g_string_append_c(free_path, '_');
    return g_string_free(free_path, FALSE);
}

static void add_members(Copy *copy, const Node *group, Source *source, int depth);

static void add_member(Copy *copy, const Node *group, const Source *parent, const char *name,
                       int depth)
{
    g_autofree char *origin = g_build_path("/", parent->origin, name, NULL);
    const char *parent_path = parent->item->path;
    if (!count_object(copy, origin) || g_hash_table_contains(copy->by_origin, origin) ||
        is_unwanted_name(copy, parent_path, name))
        return;
    g_auto(Node) node = {0};
    ReticleError error;
    if (!node_open_at(&node, group, name, &error)) {
        omit(copy, origin, error.message);
        return;
    }
    g_autofree char *path = make_free_path(copy, parent_path, name);
    if (!node_is_group(&node)) {
        if (node_shape(&node, NULL) >= 0)
            add_field(copy, group, &node, origin, path);
        return;
    }

    const Source *same = find_source(copy, &node);
    if (group == &copy->data || (same && same->is_being_read))
        return;
    if (same && !g_str_equal(same->item->path, "/data")) {
        add_source(copy, &node, origin, path, NX_LINK)->item->target = g_strdup(same->item->path);
    } else if (depth == MAX_DEPTH) {
        omit(copy, origin, "it is nested too deeply");
    } else if (!same && !is_about_other_frames(copy, &node, name, !*parent_path)) {
        add_members(copy, &node, add_source(copy, &node, origin, path, NX_GROUP), depth + 1);
    }
}

static void add_members(Copy *copy, const Node *group, Source *source, int depth)
{
    if (group != &copy->data)
        add_attributes(copy, group, source);
    g_auto(GStrv) names = node_list(group);
    if (!names)
        omit(copy, source->origin, "its list of members is damaged");
    const bool was_being_read = source->is_being_read;
    source->is_being_read = true;
    for (char **name = names; name && *name; name++)
        add_member(copy, group, source, *name, depth);
    source->is_being_read = was_being_read;
}

/* Following depends_on */

/* Opens the transformation that `text` names, where `holder` is a field or a group that has it as
 * its depends_on. `*origin` gets the target's path from the root of the file that it was found in.
 */
static bool open_dependency(const Copy *copy, const Source *holder, const char *text, Node *target,
                            char **origin)
{
    const bool is_group = holder->item->kind == NX_GROUP;
    g_autofree char *folder =
        is_group ? g_strdup(holder->origin) : g_path_get_dirname(holder->origin);
    g_autofree char *real_folder =
        is_group ? g_strdup(holder->path) : g_path_get_dirname(holder->path);
    const char *master = copy->root.file_name;
    /* An absolute path starts in the file that holds it, and a relative one in the group through
     * which it was reached. Real files also have the other cases, and omit the first slash. */
    const char *const starts[][2] = {{*text == '/' ? holder->file_name : master, folder},
                                     {holder->file_name, real_folder},
                                     {master, "/"}};
    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++) {
        g_autofree char *path = g_canonicalize_filename(text, starts[i][1]);
        if (node_open(target, starts[i][0], path, NULL) && node_shape(target, NULL) >= 0) {
            *origin = g_steal_pointer(&path);
            return true;
        }
        node_close(target);
    }
    return false;
}

/* Adds a transformation from outside the entry, with the fields that go with it, to a group of its
 * own. */
static void adopt(Copy *copy, const Node *axis)
{
    g_autofree char *folder = g_path_get_dirname(axis->path);
    g_auto(Node) group = {0};
    if (!node_open(&group, axis->file_name, folder, NULL))
        return;
    g_autofree char *group_name = g_strdup_printf("transformations_%u", ++copy->n_adopted);
    g_autofree char *group_path = make_free_path(copy, "", group_name);
    nx_tree_add_group(copy->tree, group_path, "NXtransformations");
    static const char *const suffixes[] = {"", "_end", "_increment_set"};
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        g_autofree char *name = g_strconcat(base_name(axis->path), suffixes[i], NULL);
        g_autofree char *origin = g_build_path("/", folder, name, NULL);
        g_autofree char *path = g_strconcat(group_path, "/", name, NULL);
        g_auto(Node) field = {0};
        if (count_object(copy, origin) && node_open_at(&field, &group, name, NULL) &&
            node_shape(&field, NULL) >= 0)
            add_field(copy, &group, &field, origin, path);
    }
}

/* Points a depends_on at its target in the copy. One that leads nowhere in the source stays as it
 * is. */
static void resolve_dependency(Copy *copy, const Source *holder, NxValue *value)
{
    g_autofree char *text = nx_value_text(value);
    g_auto(Node) target = {0};
    g_autofree char *origin = NULL;
    if (!text || !*text || g_str_equal(text, ".") ||
        !open_dependency(copy, holder, text, &target, &origin))
        return;
    /* Of a field's names, the one in the text is preferred, because AXIS_end lies beside it. */
    g_autofree char *identity = node_identity(&target);
    const Source *found = g_hash_table_lookup(copy->by_origin, origin);
    if (!found || found->item->is_removed || !g_str_equal(found->identity, identity)) {
        if (!g_hash_table_contains(copy->by_identity, identity))
            adopt(copy, &target);
        found = find_source(copy, &target);
    }
    if (!found)
        return;
    nx_value_clear(value);
    *value = nx_reference(found->item->path);
}

/* The list of sources grows during this loop, so that adopted transformations are resolved too. */
static void resolve_dependencies(Copy *copy)
{
    for (guint i = 0; i < copy->sources->len; i++) {
        const Source *source = copy->sources->pdata[i];
        NxItem *item = source->item;
        if (item->is_removed)
            continue;
        resolve_dependency(copy, source, nx_item_get(item, "depends_on"));
        if (item->kind == NX_FIELD && g_str_equal(base_name(item->path), "depends_on"))
            resolve_dependency(copy, source, &item->value);
    }
}

/* The whole entry */

static int compare_sizes(const void *first, const void *second)
{
    const guint64 a = (*(Source *const *)first)->size, b = (*(Source *const *)second)->size;
    return (a > b) - (a < b);
}

/* Reads the large fields from the smallest up, so that a huge one cannot crowd out the angles. */
static void load_deferred_fields(Copy *copy)
{
    const bool has_mask = gst_reticle_series_mask(copy->metadata, copy->layout) != NULL;
    g_ptr_array_sort(copy->sources, compare_sizes);
    for (guint i = 0; i < copy->sources->len; i++) {
        const Source *source = copy->sources->pdata[i];
        if (!source->is_deferred || source->item->is_removed)
            continue;
        /* The series' own mask takes the place of this one. */
        if (has_mask && g_str_equal(source->item->path, NX_DETECTOR "/pixel_mask")) {
            nx_tree_remove(copy->tree, source->item);
            continue;
        }
        g_auto(Node) field = {0};
        ReticleError error;
        if (node_open(&field, source->file_name, source->path, &error)) {
            load_field(copy, &field, source);
            continue;
        }
        omit(copy, source->origin, error.message);
        nx_tree_remove(copy->tree, source->item);
    }
}

/* Returns the path of the parent's group of a class, or NULL if there is none or no way to choose.
 */
static char *find_group(const Copy *copy, const char *parent_origin, const char *nexus_class,
                        const char *usual_name)
{
    g_auto(Node) parent = {0};
    if (!parent_origin || !node_open_at(&parent, &copy->root, parent_origin, NULL))
        return NULL;
    g_auto(GStrv) names = nexus_find_groups(&parent, nexus_class, usual_name);
    return names && *names ? g_build_path("/", parent_origin, names[0], NULL) : NULL;
}

/* Returns the path of the instrument that holds the detector, or else of the entry's first. */
static char *find_instrument(const Copy *copy, const char *entry, const char *detector)
{
    g_autofree char *parent_origin = detector ? g_path_get_dirname(detector) : NULL;
    g_auto(Node) parent = {0};
    if (parent_origin && node_open_at(&parent, &copy->root, parent_origin, NULL) &&
        nexus_is_class(&parent, "NXinstrument"))
        return g_steal_pointer(&parent_origin);
    return find_group(copy, entry, "NXinstrument", "instrument");
}

static void add_entry(Copy *copy)
{
    const char *entry = gst_structure_get_string(copy->metadata, "nexus-entry");
    const char *detector = gst_structure_get_string(copy->metadata, "nexus-detector");
    g_autofree char *instrument = find_instrument(copy, entry, detector);
    g_autofree char *beam = find_group(copy, instrument, "NXbeam", "beam");
    Node nodes[4] = {0};
    /* These groups get their places before any member is added, so that they are renamed under
     * whichever name they are met first. */
    struct {
        const char *origin, *path;
        Node *node;
    } groups[] = {{entry, "", &nodes[0]},
                  {instrument, NX_INSTRUMENT, &nodes[1]},
                  {detector, NX_DETECTOR, &nodes[2]},
                  {beam, NX_BEAM, &nodes[3]},
                  {gst_structure_get_string(copy->metadata, "nexus-data"), "/data", &copy->data}};
    Source *sources[G_N_ELEMENTS(groups)] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        Node *node = groups[i].node;
        if (groups[i].origin && node != &copy->data)
            node_open_at(node, &copy->root, groups[i].origin, NULL);
        if (node_is_group(node) && !find_source(copy, node))
            sources[i] = add_source(copy, node, groups[i].origin, groups[i].path, NX_GROUP);
        else if (*groups[i].path)
            nx_tree_add(copy->tree, groups[i].path, NX_GROUP);
    }
    /* A link from a member back to the entry or the instrument would be a cycle. */
    for (size_t i = 0; i < 2; i++)
        if (sources[i])
            sources[i]->is_being_read = true;
    /* The geometry comes first, in case the source exceeds the limits. */
    static const int order[] = {2, 3, 1, 0, 4};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
        if (sources[order[i]])
            add_members(copy, groups[order[i]].node, sources[order[i]], 0);
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++)
        node_close(&nodes[i]);
}

/* Opens the source, and checks that its description fits the frames that are written. */
static bool open_source(Copy *copy, ReticleError *error)
{
    GstStructure *metadata = copy->metadata;
    NxScan *scan = &copy->scan;
    guint series = 0;
    gst_structure_get(metadata, "nexus-width", G_TYPE_INT, &scan->width, "nexus-height", G_TYPE_INT,
                      &scan->height, "nexus-modules", G_TYPE_INT, &scan->n_modules, "nexus-frames",
                      G_TYPE_UINT64, &scan->n_frames, "nexus-planned", G_TYPE_UINT64,
                      &scan->n_planned, "nexus-series", G_TYPE_UINT, &series, NULL);
    const gint64 height = (gint64)scan->height * scan->n_modules;
    if (scan->width != copy->layout->width || height != copy->layout->height || scan->n_modules < 1)
        return RETICLE_FAIL(error, INVALID,
                            "it describes frames of %dx%" G_GINT64_FORMAT ", and these are %dx%d",
                            scan->width, height, copy->layout->width, copy->layout->height);
    scan->is_growing = gst_reticle_series_flag(metadata, "nexus-followed");
    scan->is_later_part = gst_reticle_series_flag(metadata, "nexus-later-part");
    const char *uri = gst_structure_get_string(metadata, "nexus-file");
    g_autofree char *location = uri ? g_filename_from_uri(uri, NULL, NULL) : NULL;
    if (!location)
        return RETICLE_FAIL(error, INVALID, "the series does not name its file");
    if (!node_open(&copy->root, location, "/", error))
        return false;
    copy->is_ours = H5Aexists(copy->root.id, H5_VERSION_ATTRIBUTE) > 0;
    /* A recording that is still being written moves its first series when it gets a second. */
    g_auto(NexusPaths) paths = {0};
    if (gst_structure_has_field(metadata, "nexus-first-row") &&
        nexus_find_series(&paths, &copy->root, series))
        nexus_set_origin(metadata, location, &paths);
    g_auto(Node) entry = {0};
    if (!nexus_open_origin(&entry, metadata, "nexus-entry", error))
        return false;
    nexus_open_origin(&copy->data, metadata, "nexus-data", NULL);
    return true;
}

NxTree *nx_copy(const GstStructure *metadata, const GstReticleLayout *layout, GPtrArray *omitted)
{
    const char *entry = gst_structure_get_string(metadata, "nexus-entry");
    if (!entry)
        return NULL;
    g_autoptr(GPtrArray) sources = g_ptr_array_new_with_free_func(source_free);
    g_autoptr(GHashTable) by_origin = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GHashTable) by_identity = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GstStructure) own_metadata = gst_structure_copy(metadata);
    Copy copy = {.metadata = own_metadata,
                 .layout = layout,
                 .omitted = omitted,
                 .sources = sources,
                 .by_origin = by_origin,
                 .by_identity = by_identity,
                 .budget = {MAX_BYTES, MAX_CHUNKS}};
    ReticleError error;
    if (open_source(&copy, &error)) {
        copy.tree = nx_tree_new();
        copy.tree->n_frames = copy.scan.n_planned;
        nx_scan_read_shape(&copy.scan, &copy.data);
        add_entry(&copy);
        resolve_dependencies(&copy);
        load_deferred_fields(&copy);
    } else {
        omit(&copy, entry, error.message);
    }
    node_close(&copy.data);
    node_close(&copy.root);
    return copy.tree;
}
