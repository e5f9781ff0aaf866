/* Builds the detector, its module and the sample's axes from what a stream's start message says.
 * Positions are in NeXus's frame: z runs along the beam, y points up, and the sample is at 0. */
#include "nxstream.h"

#include <math.h>

#include "nxmetadata.h"

#define SPECIFIC NX_DETECTOR "/detectorSpecific"
#define MODULE NX_DETECTOR "/module"
#define TRANSLATION NX_DETECTOR "/transformations/translation"
#define SAMPLE "/sample"

/* Returns a field of three numbers, or false. */
static bool get_vector(const GstStructure *structure, const char *name, double vector[3])
{
    const GValue *array = gst_structure_get_value(structure, name);
    if (!array || !GST_VALUE_HOLDS_ARRAY(array) || gst_value_array_get_size(array) != 3)
        return false;
    for (guint i = 0; i < 3; i++) {
        const GValue *number = gst_value_array_get_value(array, i);
        if (!G_VALUE_HOLDS_DOUBLE(number))
            return false;
        vector[i] = g_value_get_double(number);
    }
    return true;
}

static const GstStructure *get_structure(const GstStructure *structure, const char *name)
{
    const GValue *value = gst_structure_get_value(structure, name);
    return value && GST_VALUE_HOLDS_STRUCTURE(value) ? gst_value_get_structure(value) : NULL;
}

static void add_settings(NxTree *tree, const GstStructure *experiment)
{
    static const struct {
        const char *field, *path, *units;
    } settings[] = {
        {"description", NX_DETECTOR "/description", NULL},
        {"serial-number", NX_DETECTOR "/serial_number", NULL},
        {"sensor-material", NX_DETECTOR "/sensor_material", NULL},
        {"sensor-thickness", NX_DETECTOR "/sensor_thickness", "m"},
        {"threshold-energy", NX_DETECTOR "/threshold_energy", "eV"},
        {"readout-time", NX_DETECTOR "/detector_readout_time", "s"},
        {"countrate-corrected", NX_DETECTOR "/countrate_correction_applied", NULL},
        {"flatfield-applied", NX_DETECTOR "/flatfield_applied", NULL},
        {"pixel-mask-applied", NX_DETECTOR "/pixel_mask_applied", NULL},
        {"virtual-pixels-interpolated", NX_DETECTOR "/virtual_pixel_interpolation_applied", NULL},
        {"arm-date", SPECIFIC "/data_collection_date", NULL},
        {"counter-bits", SPECIFIC "/bit_depth_readout", NULL},
        {"energy", NX_BEAM "/incident_energy", "eV"},
    };
    nx_tree_add_group(tree, SPECIFIC, "NXcollection");
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        const char *field = settings[i].field;
        const char *text = gst_structure_get_string(experiment, field);
        double number;
        gboolean flag;
        NxValue value;
        if (text)
            value = nx_text(text);
        else if (gst_structure_get_double(experiment, field, &number))
            value = nx_double(number);
        else if (gst_structure_get_boolean(experiment, field, &flag))
            value = nx_numbers(H5T_NATIVE_UINT8, 0, &(guint8){flag != FALSE});
        else
            continue;
        nx_tree_add_field(tree, settings[i].path, value, settings[i].units);
    }
}

/* Readers take the largest value of `bit_depth_readout` bits for the sentinel, so that field has
 * the bits that the detector sends for each pixel. A signed sentinel does not follow that rule. */
static void add_bit_depth(NxTree *tree, const GstReticleLayout *layout)
{
    const int bits = 8 * (int)gst_reticle_layout_pixel_size(layout);
    nx_tree_add_field(tree, NX_DETECTOR "/bit_depth_image", nx_numbers(H5T_NATIVE_INT, 0, &bits),
                      NULL);
    if (H5Tget_sign(h5_type_of(layout->format)) == H5T_SGN_NONE)
        nx_tree_add_field(tree, NX_DETECTOR "/bit_depth_readout",
                          nx_numbers(H5T_NATIVE_INT, 0, &bits), NULL);
}

/* `depends_on` is a path of the tree, or NULL for the end of the chain. */
static void make_transformation(NxItem *item, const char *type, const double vector[3],
                                const char *depends_on)
{
    nx_item_set(item, "transformation_type", nx_text(type));
    nx_item_set(item, "vector", nx_numbers(H5T_NATIVE_DOUBLE, 3, vector));
    nx_item_set(item, "depends_on", depends_on ? nx_reference(depends_on) : nx_text("."));
}

static void add_translation(NxTree *tree, const char *path, double metres, const double vector[3],
                            const char *depends_on)
{
    make_transformation(nx_tree_add_field(tree, path, nx_double(metres), "m"), "translation",
                        vector, depends_on);
}

/* Returns false if the stream does not say where the pixels are. */
static bool add_module(NxTree *tree, const GstStructure *metadata, const GstStructure *experiment,
                       const GstReticleLayout *layout)
{
    double corner[3], fast[3], slow[3], pixel_x, pixel_y;
    if (!get_vector(experiment, "corner", corner) || !get_vector(experiment, "fast-axis", fast) ||
        !get_vector(experiment, "slow-axis", slow) ||
        !gst_structure_get_double(metadata, "pixel-size-x", &pixel_x) ||
        !gst_structure_get_double(metadata, "pixel-size-y", &pixel_y))
        return false;
    nx_tree_add_group(tree, NX_DETECTOR "/transformations", "NXtransformations");
    add_translation(tree, TRANSLATION, corner[2], (double[]){0, 0, 1}, NULL);
    nx_tree_add_field(tree, NX_DETECTOR "/depends_on", nx_reference(TRANSLATION), NULL);

    nx_tree_add_group(tree, MODULE, "NXdetector_module");
    nx_tree_add_field(tree, MODULE "/data_origin", nx_numbers(H5T_NATIVE_INT, 2, (int[]){0, 0}),
                      NULL);
    nx_tree_add_field(tree, MODULE "/data_size",
                      nx_numbers(H5T_NATIVE_INT, 2, (int[]){layout->height, layout->width}), NULL);
    const double offset = hypot(corner[0], corner[1]);
    double direction[3] = {1, 0, 0};
    if (offset > 0) {
        direction[0] = corner[0] / offset;
        direction[1] = corner[1] / offset;
    }
    add_translation(tree, MODULE "/module_offset", offset, direction, TRANSLATION);
    add_translation(tree, MODULE "/fast_pixel_direction", pixel_x, fast, MODULE "/module_offset");
    add_translation(tree, MODULE "/slow_pixel_direction", pixel_y, slow, MODULE "/module_offset");
    return true;
}

static NxItem *add_angles(NxTree *tree, const char *path, double start, double increment)
{
    NxItem *item = nx_tree_add(tree, path, NX_LINEAR);
    item->start = start;
    item->increment = increment;
    nx_item_set(item, "units", nx_text("deg"));
    return item;
}

/* Adds the angle of each frame. The axis becomes the sample's transformation only if the stream
 * gives its direction and it is the only one, because no stream says which axis carries which. */
static void add_axis(NxTree *tree, const char *name, const GstStructure *axis, bool is_only)
{
    double start, increment, vector[3];
    if (!axis || strchr(name, '/') || !gst_structure_get_double(axis, "start", &start) ||
        !gst_structure_get_double(axis, "increment", &increment))
        return;
    const bool moves_detector = g_str_equal(name, "two_theta");
    const bool is_complete = is_only && !moves_detector && get_vector(axis, "vector", vector);
    g_autofree char *group = g_strconcat(moves_detector ? NX_DETECTOR : SAMPLE,
                                         is_complete ? "/transformations" : "/goniometer", NULL);
    nx_tree_add_group(tree, group, is_complete ? "NXtransformations" : "NXcollection");
    g_autofree char *path = g_strconcat(group, "/", name, NULL);
    g_autofree char *end_path = g_strconcat(path, "_end", NULL);
    g_autofree char *increment_path = g_strconcat(path, "_increment_set", NULL);
    NxItem *angles = add_angles(tree, path, start, increment);
    add_angles(tree, end_path, start + increment, increment);
    nx_tree_add_field(tree, increment_path, nx_double(increment), "deg");
    if (!is_complete)
        return;
    make_transformation(angles, "rotation", vector, NULL);
    nx_tree_add_field(tree, SAMPLE "/depends_on", nx_reference(path), NULL);
}

NxTree *nx_describe_stream(const GstStructure *metadata, const GstReticleLayout *layout)
{
    const GstStructure *experiment = get_structure(metadata, "experiment");
    if (!experiment)
        return NULL;
    NxTree *tree = nx_tree_new();
    nx_add_instrument(tree);
    nx_tree_add_group(tree, SAMPLE, "NXsample");
    add_settings(tree, experiment);
    add_bit_depth(tree, layout);

    const GstStructure *axes = get_structure(experiment, "goniometer");
    const int n_axes = axes ? gst_structure_n_fields(axes) : 0;
    for (int i = 0; i < n_axes; i++) {
        const char *name = gst_structure_nth_field_name(axes, (guint)i);
        add_axis(tree, name, get_structure(axes, name), n_axes == 1);
    }

    /* The file claims to be NXmx only if it has all that a reader needs to model the detector and
     * the beam. */
    if (add_module(tree, metadata, experiment, layout) &&
        gst_structure_has_field(metadata, "wavelength") &&
        gst_structure_has_field(experiment, "sensor-material") &&
        gst_structure_has_field(experiment, "sensor-thickness"))
        nx_tree_add_field(tree, "/definition", nx_text("NXmx"), NULL);
    return tree;
}
