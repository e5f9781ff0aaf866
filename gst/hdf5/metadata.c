/* Reads a run's metadata from the places where NXmx and DECTRIS's firmware keep it. */
#include "metadata.h"

#include <math.h>

#include "base/runsrc.h"
#include "datasets.h"
#include "meta/series.h"
#include "units.h"

#define INSTRUMENT "/entry/instrument/"
#define DETECTOR INSTRUMENT "detector/"
#define SPECIFIC DETECTOR "detectorSpecific/"

typedef struct {
    const char *location;
    hid_t master;
    const char *channel_group; /* the channel's own group, or DETECTOR if channels have no names */
    GstStructure *metadata;    /* what has been read so far */
    GArray *warnings;
    /* A pixel size with no unit was too large to be in metres. The file's other lengths with no
     * unit are then not taken for metres either. */
    bool lengths_not_in_metres;
} Context;

bool metadata_find_channel(hid_t master, const char *requested, guint64 *index, char **name,
                           ReticleError *error)
{
    g_auto(GStrv) names = h5_read_strings(master, "/entry/data/channel");
    const guint n_names = g_strv_length(names);
    *index = 0;
    if (requested) {
        while (*index < n_names && !g_str_equal(names[*index], requested))
            ++*index;
        if (*index == n_names &&
            !g_ascii_string_to_unsigned(requested, 10, 0, G_MAXUINT16, index, NULL)) {
            g_autofree char *list = g_strjoinv(", ", names);
            return RETICLE_FAIL(error, INVALID, "channel \"%s\" is no index from 0, and %s%s",
                                requested, n_names ? "none of " : "the file names no channels",
                                list);
        }
    }
    *name = *index < n_names ? g_strdup(names[*index]) : NULL;
    return true;
}

guint64 metadata_planned_frames(hid_t master)
{
    double images, triggers = 1;
    h5_read_number(master, SPECIFIC "ntrigger", &triggers);
    if (!h5_read_number(master, SPECIFIC "nimages", &images))
        return 0;
    const double frames = images * triggers;
    return frames >= 0 && frames <= (double)GST_RETICLE_RUN_MAX_FRAMES ? (guint64)frames : 0;
}

static void add_warning(const Context *context, const char *path, ReticleError *cause)
{
    reticle_error_prefix(cause, "%s: %s is ignored", context->location, path);
    g_array_append_vals(context->warnings, cause, 1);
}

/* Decides whether a number with no unit may be taken to be in the quantity's own unit. Files that
 * omit the unit often use millimetres, and a wrong geometry is worse than none, so the number must
 * be plausible for an instrument. */
static bool check_unitless(Context *context, const GstReticleQuantity *quantity, double value,
                           ReticleError *error)
{
    static const struct {
        const char *field;
        double min, max; /* in the quantity's own unit */
    } ranges[] = {
        /* The coarsest pixels, those of neutron detectors, measure 8 mm. */
        {"pixel-size-x", 0, 0.01},
        {"pixel-size-y", 0, 0.01},
        /* The flight tubes of small-angle instruments are up to 40 m long. */
        {"distance", 0, 50},
        /* A wavelength in metres or millimetres lies far below this range. */
        {"wavelength", 1e-3, INFINITY},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(ranges); i++) {
        if (!g_str_equal(ranges[i].field, quantity->field))
            continue;
        const bool in_range = value >= ranges[i].min && value <= ranges[i].max;
        const bool in_metres = g_str_equal(quantity->units, "m");
        if (!in_range && g_str_has_prefix(quantity->field, "pixel-size-"))
            context->lengths_not_in_metres = true;
        if (!in_range || (in_metres && context->lengths_not_in_metres))
            return RETICLE_FAIL(error, UNSUPPORTED,
                                "it has no units attribute, and does not seem to be in %s",
                                in_metres ? "metres" : quantity->units);
    }
    return true;
}

/* Converts `*value` from `unit`, which the file names, to the quantity's own unit. */
static bool convert(const Context *context, const GstReticleQuantity *quantity, Unit unit,
                    double *value, ReticleError *error)
{
    Unit wanted;
    if (!unit_parse(quantity->units, &wanted, error))
        return false;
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

/* Brings `*value`, which was read from the dataset at `path`, into the quantity's own unit. */
static bool apply_unit(Context *context, const GstReticleQuantity *quantity, const char *path,
                       double *value, ReticleError *error)
{
    /* A count needs no conversion, whatever the file calls its unit. Nor does 0, which detectors
     * write for a value that was never configured. */
    if (!quantity->units || *value == 0)
        return true;
    g_auto(H5Id) dataset = H5Dopen2(context->master, path, H5P_DEFAULT);
    g_autofree char *text = h5_read_string_attribute(dataset, "units");
    Unit unit;
    if (!unit_parse(text, &unit, error))
        return RETICLE_FAIL_IN(error, "units \"%.40s\"", text);
    if (unit.kind == UNIT_UNSPECIFIED)
        return *value < 0 || check_unitless(context, quantity, *value, error);
    if (!convert(context, quantity, unit, value, error))
        return RETICLE_FAIL_IN(error, "units \"%.40s\"", text);
    return true;
}

/* Returns the paths where a quantity may be, in order of preference. */
static GPtrArray *paths_of(const Context *context, const GstReticleQuantity *quantity)
{
    /* Older firmware and other writers use these paths. */
    static const struct {
        const char *field, *path;
    } others[] = {
        {"distance", DETECTOR "detector_distance"},
        {"wavelength", "/entry/sample/beam/incident_wavelength"},
        {"saturation-value", SPECIFIC "countrate_correction_count_cutoff"},
        {"saturation-value", SPECIFIC "detectorModule_000/countrate_correction_count_cutoff"},
    };
    GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths,
                    g_strconcat(context->channel_group, strchr(quantity->nexus, '/') + 1, NULL));
    g_ptr_array_add(paths, g_strconcat(INSTRUMENT, quantity->nexus, NULL));
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        if (g_str_equal(others[i].field, quantity->field))
            g_ptr_array_add(paths, g_strdup(others[i].path));
    return paths;
}

/* Takes the first usable value. If the file has only unusable ones, warns of the last. */
static void read_quantity(Context *context, const GstReticleQuantity *quantity)
{
    g_autoptr(GPtrArray) paths = paths_of(context, quantity);
    const char *unusable = NULL;
    ReticleError error;
    for (guint i = 0; i < paths->len; i++) {
        const char *path = paths->pdata[i];
        double value;
        if (!h5_read_number(context->master, path, &value))
            continue;
        if (apply_unit(context, quantity, path, &value, &error)) {
            gst_structure_set(context->metadata, quantity->field, G_TYPE_DOUBLE, value, NULL);
            return;
        }
        unusable = path;
    }
    if (unusable)
        add_warning(context, unusable, &error);
}

static void read_quantities(Context *context)
{
    /* The pixel sizes come first, because the beam centre and the distance may depend on them. */
    const GstReticleQuantity *quantity;
    for (quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (g_str_has_prefix(quantity->field, "pixel-size-"))
            read_quantity(context, quantity);
    for (quantity = gst_reticle_quantities(); quantity->field; quantity++)
        if (!g_str_has_prefix(quantity->field, "pixel-size-"))
            read_quantity(context, quantity);
}

/* Reads a mask into one uint32 for each pixel. */
static bool read_mask(const Context *context, const char *path, int width, int height, void *bits,
                      ReticleError *error)
{
    g_auto(H5Id) dataset = H5Dopen2(context->master, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Dget_space(dataset);
    g_auto(H5Id) type = H5Dget_type(dataset);
    hsize_t size[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(space, size, NULL);
    if (rank < 2 || size[rank - 1] != (hsize_t)width || size[rank - 2] != (hsize_t)height ||
        H5Sget_simple_extent_npoints(space) != (hssize_t)width * height)
        return RETICLE_FAIL(error, DAMAGED, "it does not have the frames' size, %dx%d", width,
                            height);
    if (H5Tget_class(type) != H5T_INTEGER || H5Tget_size(type) != sizeof(guint32)) {
        if (H5Dread(dataset, H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, bits) < 0)
            return H5_FAIL(error, DAMAGED, "it cannot be read");
        return true;
    }
    /* A 32-bit mask is read as a stack, because detectors compress it as they do their frames. */
    g_auto(Stack) stack = {0};
    if (!datasets_open(&stack, context->location, path, 0, error))
        return false;
    Reader reader = {0};
    const bool read = stack_read_pixels(&stack, (Plane){0}, &reader, bits, error);
    reader_clear(&reader);
    return read;
}

static void add_mask(const Context *context, const char *path, int width, int height)
{
    const size_t size = (size_t)width * (size_t)height * sizeof(guint32);
    ReticleError error;
    void *bits = reticle_alloc(size, 1, &error);
    g_autoptr(GstBuffer) mask =
        bits ? gst_buffer_new_wrapped_full(0, bits, size, 0, size, bits, reticle_free) : NULL;
    if (mask && read_mask(context, path, width, height, bits, &error))
        gst_structure_set(context->metadata, "pixel-mask", GST_TYPE_BUFFER, mask, NULL);
    else
        add_warning(context, path, &error);
}

GstStructure *metadata_read(const char *location, hid_t master, const char *channel_name, int width,
                            int height, GArray *warnings)
{
    g_autofree char *channel_group =
        channel_name ? g_strconcat(DETECTOR, channel_name, "_channel/", NULL) : g_strdup(DETECTOR);
    Context context = {.location = location,
                       .master = master,
                       .channel_group = channel_group,
                       .metadata = gst_structure_new_empty(GST_RETICLE_SERIES_START),
                       .warnings = warnings};
    read_quantities(&context);

    const char *const groups[] = {channel_group, DETECTOR, SPECIFIC};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        g_autofree char *path = g_strconcat(groups[i], "pixel_mask", NULL);
        if (H5Lexists(master, path, H5P_DEFAULT) > 0) {
            add_mask(&context, path, width, height);
            break;
        }
    }
    return context.metadata;
}
