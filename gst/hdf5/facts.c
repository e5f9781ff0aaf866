#include "facts.h"

#include "meta/series.h"

#define INSTRUMENT "/entry/instrument/"
#define DETECTOR INSTRUMENT "detector/"
#define SPECIFIC DETECTOR "detectorSpecific/"

bool facts_find_channel(hid_t master, const char *asked, guint64 *index, char **name,
                        ReticleError *error)
{
    g_auto(GStrv) names = h5_read_texts(master, "/entry/data/channel");
    const guint n_names = g_strv_length(names);
    for (*index = 0; asked && *index < n_names && !g_str_equal(names[*index], asked);)
        ++*index;
    if (asked && *index == n_names &&
        !g_ascii_string_to_unsigned(asked, 10, 0, G_MAXUINT16, index, NULL)) {
        g_autofree char *list = g_strjoinv(", ", names);
        return RETICLE_FAIL(error, INVALID, "channel \"%s\" is no index from 0, and %s%s", asked,
                            n_names ? "none of " : "the file names no channels", list);
    }
    *name = *index < n_names ? g_strdup(names[*index]) : NULL;
    return true;
}

guint64 facts_planned_frames(hid_t master)
{
    double images, triggers = 1;
    h5_read_number(master, SPECIFIC "ntrigger", &triggers);
    if (!h5_read_number(master, SPECIFIC "nimages", &images) ||
        !(images * triggers >= 0 && images * triggers <= (double)H5_MAX_FRAMES))
        return 0;
    return (guint64)(images * triggers);
}

/* In metres or seconds; 0 for any other unit. */
static double size_of_unit(const char *unit)
{
    static const struct {
        const char *name;
        double size;
    } units[] = {{"m", 1},          {"cm", 1e-2}, {"mm", 1e-3},        {"um", 1e-6},
                 {"microns", 1e-6}, {"nm", 1e-9}, {"angstrom", 1e-10}, {"A", 1e-10},
                 {"s", 1},          {"ms", 1e-3}, {"us", 1e-6},        {"ns", 1e-9}};
    for (size_t i = 0; unit && i < G_N_ELEMENTS(units); i++)
        if (g_ascii_strcasecmp(unit, units[i].name) == 0)
            return units[i].size;
    return 0;
}

/* `wanted` is the size of the unit to give it in. */
static bool read_quantity(hid_t master, const char *path, double wanted, GstStructure *facts,
                          const char *field)
{
    double value;
    if (!h5_read_number(master, path, &value))
        return false;
    g_auto(H5Id) dataset = H5Dopen2(master, path, H5P_DEFAULT);
    g_autofree char *unit = h5_read_text_attribute(dataset, "units");
    if (size_of_unit(unit) > 0 && wanted <= 0)
        return false;
    gst_structure_set(facts, field, G_TYPE_DOUBLE,
                      size_of_unit(unit) > 0 ? value * (size_of_unit(unit) / wanted) : value, NULL);
    return true;
}

static void read_quantities(hid_t master, const char *channel_group, GstStructure *facts)
{
    /* Where older firmware and other writers keep them, in order of preference. */
    static const char *const others[][2] = {
        {"distance", DETECTOR "detector_distance"},
        {"wavelength", "/entry/sample/beam/incident_wavelength"},
        {"saturation-value", SPECIFIC "countrate_correction_count_cutoff"},
        {"saturation-value", SPECIFIC "detectorModule_000/countrate_correction_count_cutoff"},
    };
    double pixel_sizes[2] = {0};
    read_quantity(master, DETECTOR "x_pixel_size", 1, facts, "pixel-size-x");
    read_quantity(master, DETECTOR "y_pixel_size", 1, facts, "pixel-size-y");
    gst_structure_get(facts, "pixel-size-x", G_TYPE_DOUBLE, &pixel_sizes[0], "pixel-size-y",
                      G_TYPE_DOUBLE, &pixel_sizes[1], NULL);
    for (const GstReticleQuantity *quantity = gst_reticle_quantities(); quantity->field;
         quantity++) {
        /* A beam centre may be given as a length. */
        const double unit = g_strcmp0(quantity->units, "pixel") == 0
                                ? pixel_sizes[g_str_equal(quantity->field, "beam-y")]
                                : size_of_unit(quantity->units);
        g_autofree char *own = g_strconcat(channel_group, strchr(quantity->nexus, '/') + 1, NULL);
        g_autofree char *usual = g_strconcat(INSTRUMENT, quantity->nexus, NULL);
        bool found = read_quantity(master, own, unit, facts, quantity->field) ||
                     read_quantity(master, usual, unit, facts, quantity->field);
        for (size_t i = 0; !found && i < G_N_ELEMENTS(others); i++)
            found = g_str_equal(others[i][0], quantity->field) &&
                    read_quantity(master, others[i][1], unit, facts, quantity->field);
    }
}

/* Any integers become uint32. Masks of 32 bits may have the frames' filters. */
static bool read_mask(const char *location, hid_t master, const char *path, int width, int height,
                      void *bits, ReticleError *error)
{
    g_auto(H5Id) dataset = H5Dopen2(master, path, H5P_DEFAULT);
    g_auto(H5Id) space = H5Dget_space(dataset);
    g_auto(H5Id) type = H5Dget_type(dataset);
    hsize_t size[H5S_MAX_RANK];
    const int rank = H5Sget_simple_extent_dims(space, size, NULL);
    if (rank < 2 || size[rank - 1] != (hsize_t)width || size[rank - 2] != (hsize_t)height ||
        H5Sget_simple_extent_npoints(space) != (hssize_t)width * height)
        return RETICLE_FAIL(error, DAMAGED, "it does not have the frames' size, %dx%d", width,
                            height);
    if (H5Tget_class(type) != H5T_INTEGER || H5Tget_size(type) != sizeof(guint32))
        return H5Dread(dataset, H5T_NATIVE_UINT32, H5S_ALL, H5S_ALL, H5P_DEFAULT, bits) >= 0 ||
               H5_FAIL(error, DAMAGED, "it cannot be read");
    g_auto(Stack) stack = {0};
    Reader reader = {0};
    const bool read =
        stack_open(&stack, location, path, 0, error) &&
        (stack.mappings ? RETICLE_FAIL(error, UNSUPPORTED, "it is a virtual dataset")
                        : stack_read_pixels(&stack, (Plane){0}, &reader, bits, error));
    reader_clear(&reader);
    return read;
}

GstStructure *facts_read(const char *location, hid_t master, const char *channel_name, int width,
                         int height, ReticleError *warning)
{
    GstStructure *facts = gst_structure_new_empty(GST_RETICLE_SERIES_START);
    g_autofree char *channel_group =
        channel_name ? g_strconcat(DETECTOR, channel_name, "_channel/", NULL) : g_strdup(DETECTOR);
    read_quantities(master, channel_group, facts);

    const char *const groups[] = {channel_group, DETECTOR, SPECIFIC};
    for (size_t i = 0; i < G_N_ELEMENTS(groups); i++) {
        g_autofree char *path = g_strconcat(groups[i], "pixel_mask", NULL);
        if (H5Lexists(master, path, H5P_DEFAULT) <= 0)
            continue;
        const size_t size = (size_t)width * (size_t)height * sizeof(guint32);
        ReticleError error;
        void *bits = reticle_alloc(size, 1, &error);
        g_autoptr(GstBuffer) mask =
            bits ? gst_buffer_new_wrapped_full(0, bits, size, 0, size, bits, reticle_free) : NULL;
        if (mask && read_mask(location, master, path, width, height, bits, &error))
            gst_structure_set(facts, "pixel-mask", GST_TYPE_BUFFER, mask, NULL);
        else
            reticle_error_set(warning, error.code, "%s: %s is ignored: %s", location, path,
                              error.message);
        break;
    }
    return facts;
}
