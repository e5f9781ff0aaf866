/* Reads a run's metadata from the places where NXmx and DECTRIS's firmware keep it. */
#include "metadata.h"

#include <math.h>

#include "base/runsrc.h"
#include "core/convert.h"
#include "datasets.h"
#include "memory/pool.h"
#include "meta/series.h"
#include "units.h"

/* DECTRIS's firmware keeps what NXmx has no place for in this group of the detector. */
#define SPECIFIC "detectorSpecific"
#define MASK "pixel_mask"

typedef struct {
    const Node *root;
    const NexusPaths *paths;
    const InnerAxis *axis;
    int width, height; /* of a plane */
    int n_threads;
    const char *channel_group; /* the path of the channel's own group; NULL if it has no name */
    GstStructure *metadata;    /* what has been read so far */
    GArray *warnings;
} Context;

/* Opens `name` in the group at `group`, which may be NULL. */
static bool open_in(Node *node, const Node *root, const char *group, const char *name)
{
    g_autofree char *path = group ? g_build_path("/", group, name, NULL) : NULL;
    return path && node_open_at(node, root, path, NULL);
}

static bool read_number(const Node *root, const char *group, const char *name, double *value)
{
    g_auto(Node) field = {0};
    return open_in(&field, root, group, name) && h5_read_number(field.id, ".", value);
}

/* Whether the detector describes its frames as three-dimensional, by the position of a module or by
 * the shape of its mask. `shape` is the last three dimensions of the frames. */
static bool has_module_axis(const Node *detector, const hsize_t *shape)
{
    hsize_t size[H5S_MAX_RANK];
    g_auto(GStrv) modules = nexus_find_groups(detector, "NXdetector_module", NULL);
    if (modules[0]) {
        g_auto(Node) origin = {0};
        if (open_in(&origin, detector, modules[0], "data_origin") && node_shape(&origin, size) == 1)
            return size[0] == 3;
    }
    g_auto(Node) mask = {0};
    return node_open_at(&mask, detector, MASK, NULL) && node_shape(&mask, size) == 3 &&
           memcmp(size, shape, 3 * sizeof *size) == 0;
}

/* `shape` is the last three dimensions of the frames. */
static AxisKind classify_axis(const Node *root, const NexusPaths *paths, const hsize_t *shape)
{
    g_auto(Node) detector = {0};
    if (!open_in(&detector, root, paths->detector, "."))
        return AXIS_SCAN;
    g_auto(GStrv) channels = nexus_find_groups(&detector, "NXdetector_channel", NULL);
    if (g_strv_length(channels) == shape[0])
        return AXIS_CHANNEL;
    return has_module_axis(&detector, shape) ? AXIS_MODULE : AXIS_SCAN;
}

static bool choose_channel(GStrv names, const char *requested, InnerAxis *axis, ReticleError *error)
{
    const guint n_names = g_strv_length(names);
    guint64 index = 0;
    if (requested) {
        while (index < n_names && !g_str_equal(names[index], requested))
            index++;
        if (index == n_names &&
            !g_ascii_string_to_unsigned(requested, 10, 0, G_MAXUINT16, &index, NULL)) {
            g_autofree char *list = g_strjoinv(", ", names);
            return RETICLE_FAIL(error, INVALID, "channel \"%s\" is no index from 0, and %s%s",
                                requested, n_names ? "none of " : "the file names no channels",
                                list);
        }
    }
    axis->channel = index;
    axis->channel_name = index < n_names ? g_strdup(names[index]) : NULL;
    return true;
}

bool metadata_find_axis(const Node *root, const NexusPaths *paths, const Node *frames,
                        const char *channel, InnerAxis *axis, GArray *warnings, ReticleError *error)
{
    hsize_t size[H5S_MAX_RANK];
    const int rank = node_shape(frames, size);
    *axis = (InnerAxis){.kind = AXIS_CHANNEL, .length = rank > 3 ? size[rank - 3] : 1};
    g_auto(Node) beside = {0};
    g_auto(Node) usual = {0};
    const bool is_beside = open_in(&beside, root, paths->data, "channel");
    open_in(&usual, root, paths->entry, "data/channel");
    g_auto(GStrv) names = h5_read_strings(is_beside ? beside.id : usual.id, ".");
    if (!choose_channel(names, channel, axis, error))
        return false;
    if (channel || is_beside || rank < 4 || g_strv_length(names) == axis->length)
        return true;
    g_clear_pointer(&axis->channel_name, g_free);
    axis->kind = classify_axis(root, paths, size + rank - 3);
    g_auto(Node) data = {0};
    open_in(&data, root, paths->data, ".");
    const bool names_its_axes = H5Aexists(data.id, "axes") > 0 || H5Aexists(frames->id, "axes") > 0;
    if (axis->kind == AXIS_SCAN && rank == 4 && axis->length > 1 && !names_its_axes) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_INVALID,
                          "%s: nothing says what the second of the four dimensions of %s is, so "
                          "each image is read as a frame; if it counts channels, set channel",
                          root->file_name, frames->path);
        g_array_append_val(warnings, warning);
    }
    return true;
}

guint64 metadata_planned_frames(const Node *root, const NexusPaths *paths)
{
    double images, triggers = 1;
    read_number(root, paths->detector, SPECIFIC "/ntrigger", &triggers);
    if (!read_number(root, paths->detector, SPECIFIC "/nimages", &images))
        return 0;
    const double frames = images * triggers;
    return frames >= 0 && frames <= (double)GST_RETICLE_RUN_MAX_FRAMES ? (guint64)frames : 0;
}

static void add_warning(const Context *context, const char *path, ReticleError *cause)
{
    reticle_error_prefix(cause, "%s: %s is ignored", context->root->file_name, path);
    g_array_append_vals(context->warnings, cause, 1);
}

/* Converts `*value` from `unit`, which the file names, to the quantity's own unit. */
static bool convert(const Context *context, const GstReticleQuantity *quantity, Unit unit,
                    double *value, ReticleError *error)
{
    Unit wanted;
    if (!unit_parse(quantity->units, &wanted, error))
        return false;
    /* Files with no units give lengths in metres, millimetres, micrometres or nanometres, and a
     * wrong geometry is worse than none. Their times are in seconds, and beam centres in pixels. */
    if (unit.kind == UNIT_UNSPECIFIED) {
        if (wanted.kind == UNIT_LENGTH)
            return RETICLE_FAIL(error, UNSUPPORTED, "it has no units attribute that names a unit");
        /* hdf5sink writes such a value with no unit again. */
        g_autofree char *flag = g_strconcat(quantity->field, "-unit-assumed", NULL);
        gst_structure_set(context->metadata, flag, G_TYPE_BOOLEAN, TRUE, NULL);
        return true;
    }
    /* NXmx allows the beam centre to be a length. */
    if (wanted.kind == UNIT_PIXEL && unit.kind == UNIT_LENGTH) {
        const char *field =
            g_str_equal(quantity->field, "beam-x") ? "pixel-size-x" : "pixel-size-y";
        wanted.kind = UNIT_LENGTH;
        if (!gst_structure_get_double(context->metadata, field, &wanted.size) || wanted.size <= 0)
            return RETICLE_FAIL(error, NOT_FOUND, "the pixel size is not known");
    }
    if (unit.kind != wanted.kind)
        return RETICLE_FAIL(error, UNSUPPORTED, "the unit cannot be converted to %s",
                            quantity->units);
    *value *= unit.size / wanted.size;
    if (!isfinite(*value))
        return RETICLE_FAIL(error, TOO_LARGE, "the value is too large");
    return true;
}

/* Brings `*value`, which was read from the dataset `field`, into the quantity's own unit. */
static bool apply_unit(const Context *context, const GstReticleQuantity *quantity, hid_t field,
                       double *value, ReticleError *error)
{
    /* A count needs no conversion, whatever the file calls its unit. Nor does 0, which detectors
     * write for a value that was never configured. */
    if (!quantity->units || *value == 0)
        return true;
    if (context->axis->kind == AXIS_MODULE && g_str_has_prefix(quantity->field, "beam-"))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the frames' modules are stacked, and not placed as in the detector");
    g_autofree char *text = h5_read_string_attribute(field, "units");
    Unit unit;
    if (unit_parse(text, &unit, error) && convert(context, quantity, unit, value, error))
        return true;
    if (text)
        reticle_error_prefix(error, "units \"%.40s\"", text);
    return false;
}

static void add_path(GPtrArray *paths, const char *group, const char *name)
{
    if (group)
        g_ptr_array_add(paths, g_build_path("/", group, name, NULL));
}

/* The places outside the detector that may have the wavelength, in order of preference. Each is a
 * field of a group that lies in one of the entry's groups. */
static const struct {
    const char *parent_class, *usual_parent, *group_class, *usual_group, *field;
} wavelength_places[] = {
    {"NXinstrument", "instrument", "NXbeam", "beam", "incident_wavelength"},
    {"NXsample", "sample", "NXbeam", "beam", "incident_wavelength"},
    {"NXinstrument", "instrument", "NXmonochromator", "monochromator", "wavelength"},
};

static void add_wavelength_paths(const Context *context, GPtrArray *paths)
{
    g_auto(Node) entry = {0};
    open_in(&entry, context->root, context->paths->entry, ".");
    for (size_t i = 0; i < G_N_ELEMENTS(wavelength_places); i++) {
        g_autofree char *parent_name = nexus_choose_group(&entry, wavelength_places[i].parent_class,
                                                          wavelength_places[i].usual_parent);
        g_auto(Node) parent = {0};
        open_in(&parent, &entry, parent_name, ".");
        g_autofree char *name = nexus_choose_group(&parent, wavelength_places[i].group_class,
                                                   wavelength_places[i].usual_group);
        if (name)
            g_ptr_array_add(paths, g_build_path("/", context->paths->entry, parent_name, name,
                                                wavelength_places[i].field, NULL));
    }
}

/* Returns the paths where a quantity may be, in order of preference. */
static GPtrArray *paths_of(const Context *context, const GstReticleQuantity *quantity)
{
    /* Older firmware uses these paths in the detector's group. */
    static const struct {
        const char *field, *path;
    } others[] = {
        {"distance", "detector_distance"},
        {"saturation-value", SPECIFIC "/countrate_correction_count_cutoff"},
        {"saturation-value", SPECIFIC "/detectorModule_000/countrate_correction_count_cutoff"},
    };
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    const char *name = strchr(quantity->nexus, '/') + 1, *detector = context->paths->detector;
    /* The saturation_value and underload_value of our own projections are those of their sum. */
    if (g_str_equal(quantity->field, "saturation-value"))
        add_path(paths, detector, NEXUS_FRAME_SATURATION);
    if (g_str_equal(quantity->field, "underload-value"))
        add_path(paths, detector, NEXUS_FRAME_UNDERLOAD);
    add_path(paths, context->channel_group, name);
    add_path(paths, detector, name);
    if (g_str_equal(quantity->field, "wavelength"))
        add_wavelength_paths(context, paths);
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(others[i].field, quantity->field))
            add_path(paths, detector, others[i].path);
    return paths;
}

/* Takes the first usable value. If the file has only unusable ones, warns of the last. */
static void read_quantity(const Context *context, const GstReticleQuantity *quantity)
{
    g_autoptr(GPtrArray) paths = paths_of(context, quantity);
    const char *unusable = NULL;
    ReticleError error;
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        g_auto(Node) field = {0};
        double value;
        if (!node_open_at(&field, context->root, path, NULL) ||
            !h5_read_number(field.id, ".", &value))
            continue;
        if (apply_unit(context, quantity, field.id, &value, &error)) {
            gst_structure_set(context->metadata, quantity->field, G_TYPE_DOUBLE, value, NULL);
            return;
        }
        unusable = path;
    }
    if (unusable)
        add_warning(context, unusable, &error);
}

static void read_quantities(const Context *context)
{
    /* The pixel sizes come first, because the beam centre may depend on them. */
    const GstReticleQuantity *quantity;
    for (quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (g_str_has_prefix(quantity->field, "pixel-size-"))
            read_quantity(context, quantity);
    for (quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (!g_str_has_prefix(quantity->field, "pixel-size-"))
            read_quantity(context, quantity);
}

static guint64 planes_per_frame(const Context *context)
{
    return context->axis->kind == AXIS_MODULE ? context->axis->length : 1;
}

/* Finds the plane of a mask that belongs to a frame's first plane. */
static bool find_mask_plane(const Context *context, const Stack *mask, guint64 *plane,
                            ReticleError *error)
{
    const InnerAxis *axis = context->axis;
    if (mask->layout.width != context->width || mask->layout.height != context->height)
        return RETICLE_FAIL(error, DAMAGED, "it does not have the frames' size, %dx%d",
                            context->width, context->height);
    *plane = 0;
    if (mask->n_planes == planes_per_frame(context))
        return true;
    *plane = axis->channel;
    if (axis->kind == AXIS_CHANNEL && mask->n_planes == axis->length)
        return true;
    return RETICLE_FAIL(error, UNSUPPORTED,
                        "it has %" G_GUINT64_FORMAT " images, and a series has one mask for all "
                        "of its frames",
                        mask->n_planes);
}

/* Reads a mask into one uint32 for each pixel of a frame. A mask is read as a stack, because
 * detectors compress it and map it as they do their frames. */
static bool read_mask(const Context *context, const char *path, guint32 *bits, ReticleError *error)
{
    g_auto(Stack) mask = {0};
    guint64 first;
    if (!datasets_open(&mask, context->root->file_name, path, (StackOptions){.is_mask = true},
                       error) ||
        !find_mask_plane(context, &mask, &first, error))
        return false;
    GstBufferPool *pool = NULL;
    Reader reader = {.frame_pool = &pool, .n_threads = context->n_threads};
    bool was_read = true;
    for (guint64 i = 0; i < planes_per_frame(context) && was_read; i++)
        was_read = stack_read_pixels(&mask, first + i, &reader,
                                     bits + i * gst_reticle_layout_pixels(&mask.layout), error);
    reader_clear(&reader);
    gst_reticle_pool_clear(&pool);
    return was_read;
}

/* Returns the paths of the first pixel_mask and of every pixel_mask_N, whose OR NXmx defines as the
 * mask. A channel's own pixel_mask takes the place of the detector's. */
static GPtrArray *mask_paths(const Context *context)
{
    const char *detector = context->paths->detector;
    g_autofree char *specific = detector ? g_build_path("/", detector, SPECIFIC, NULL) : NULL;
    const char *const groups[] = {context->channel_group, detector, specific};
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    bool has_first = false;
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        g_auto(Node) group = {0};
        open_in(&group, context->root, groups[i], ".");
        g_auto(GStrv) names = node_list(&group);
        if (!has_first && node_has_link(&group, MASK)) {
            add_path(paths, groups[i], MASK);
            has_first = true;
        }
        for (char **name = names; name && *name; name++)
            if (g_str_has_prefix(*name, MASK "_") &&
                g_ascii_string_to_unsigned(*name + strlen(MASK "_"), 10, 0, G_MAXUINT64, NULL,
                                           NULL))
                add_path(paths, groups[i], *name);
    }
    return paths;
}

static void read_masks(const Context *context)
{
    g_autoptr(GPtrArray) paths = mask_paths(context);
    const size_t n_pixels =
        (size_t)context->width * (size_t)context->height * planes_per_frame(context);
    guint32 *combined = NULL;
    for (guint i = 0; i < paths->len; i++) {
        ReticleError error;
        guint32 *bits = reticle_alloc(n_pixels, sizeof *bits, &error);
        if (!bits || !read_mask(context, paths->pdata[i], bits, &error))
            add_warning(context, paths->pdata[i], &error);
        else if (combined)
            reticle_convert_or_bits(bits, sizeof *bits, combined, n_pixels);
        else
            combined = g_steal_pointer(&bits);
        reticle_free(bits);
    }
    if (!combined)
        return;
    const size_t size = n_pixels * sizeof *combined;
    g_autoptr(GstBuffer) mask =
        gst_buffer_new_wrapped_full(0, combined, size, 0, size, combined, reticle_free);
    gst_structure_set(context->metadata, "pixel-mask", GST_TYPE_BUFFER, mask, NULL);
}

GstStructure *metadata_read(const Node *root, const NexusPaths *paths, const InnerAxis *axis,
                            int width, int height, int n_threads, GArray *warnings)
{
    g_autofree char *channel_group =
        paths->detector && axis->channel_name
            ? g_strconcat(paths->detector, "/", axis->channel_name, "_channel", NULL)
            : NULL;
    const Context context = {.root = root,
                             .paths = paths,
                             .axis = axis,
                             .width = width,
                             .height = height,
                             .n_threads = n_threads,
                             .channel_group = channel_group,
                             .metadata = gst_structure_new_empty(GST_RETICLE_SERIES_START),
                             .warnings = warnings};
    read_quantities(&context);
    read_masks(&context);
    return context.metadata;
}
