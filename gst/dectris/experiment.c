/* Turns the settings in a start message into the `experiment` of the series' metadata, from which
 * hdf5sink builds an NXmx description. A value of the wrong type counts as absent. */
#include "experiment.h"

#include <math.h>

#include "cbortree.h"

/* The longest text that is kept, in bytes. Real ones are names and dates. */
#define MAX_TEXT_SIZE 256

typedef enum {
    TEXT,
    POSITIVE, /* a number, which is 0 if it was never configured */
    FLAG,
} Type;

static void read_setting(GstStructure *experiment, const char *field, Type type,
                         const json_t *value)
{
    gint64 tag;
    const json_t *content = cbor_tree_untag(value, &tag);
    const char *text = json_string_value(content ? content : value);
    if (type == TEXT && text && *text && strlen(text) <= MAX_TEXT_SIZE &&
        g_utf8_validate(text, -1, NULL))
        gst_structure_set(experiment, field, G_TYPE_STRING, text, NULL);
    if (type == POSITIVE && json_number_value(value) > 0)
        gst_structure_set(experiment, field, G_TYPE_DOUBLE, json_number_value(value), NULL);
    /* Older firmware sends 0 and 1 for booleans. */
    if (type == FLAG && (json_is_boolean(value) || json_is_integer(value)))
        gst_structure_set(experiment, field, G_TYPE_BOOLEAN,
                          json_is_true(value) || json_integer_value(value) != 0, NULL);
}

static void read_settings(GstStructure *experiment, const json_t *fields, int version)
{
    static const struct {
        const char *field;
        Type type;
        const char *names[2]; /* in version 1, and in version 2 */
    } settings[] = {
        {"description", TEXT, {"description", "detector_description"}},
        {"serial-number", TEXT, {"detector_number", "detector_serial_number"}},
        {"arm-date", TEXT, {"data_collection_date", "arm_date"}},
        {"sensor-material", TEXT, {"sensor_material", "sensor_material"}},
        {"sensor-thickness", POSITIVE, {"sensor_thickness", "sensor_thickness"}},
        {"energy", POSITIVE, {"photon_energy", "incident_energy"}},
        {"threshold-energy", POSITIVE, {"threshold_energy", "threshold_energy"}},
        {"readout-time", POSITIVE, {"detector_readout_time", "detector_readout_time"}},
        {"counter-bits", POSITIVE, {"bit_depth_readout", "bit_depth_readout"}},
        {"countrate-corrected",
         FLAG,
         {"countrate_correction_applied", "countrate_correction_enabled"}},
        {"flatfield-applied", FLAG, {"flatfield_correction_applied", "flatfield_enabled"}},
        {"pixel-mask-applied", FLAG, {"pixel_mask_applied", "pixel_mask_enabled"}},
        {"virtual-pixels-interpolated",
         FLAG,
         {"virtual_pixel_correction_applied", "virtual_pixel_interpolation_enabled"}},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++)
        read_setting(experiment, settings[i].field, settings[i].type,
                     json_object_get(fields, settings[i].names[version - 1]));
    /* Version 2 has a threshold for each channel. Only that of a sole channel is sure to apply. */
    json_t *thresholds = json_object_get(fields, "threshold_energy");
    if (json_object_size(thresholds) == 1 &&
        json_array_size(json_object_get(fields, "channels")) <= 1)
        read_setting(experiment, "threshold-energy", POSITIVE,
                     json_object_iter_value(json_object_iter(thresholds)));
}

/* Returns false unless `array` is exactly `n` numbers. */
static bool read_numbers(const json_t *array, size_t n, double *numbers)
{
    if (json_array_size(array) != n)
        return false;
    for (size_t i = 0; i < n; i++)
        if (!json_is_number(json_array_get(array, i)))
            return false;
    for (size_t i = 0; i < n; i++)
        numbers[i] = json_number_value(json_array_get(array, i));
    return true;
}

static void set_vector(GstStructure *structure, const char *field, const double vector[3])
{
    GValue array = G_VALUE_INIT;
    gst_value_array_init(&array, 3);
    for (int i = 0; i < 3; i++) {
        GValue number = G_VALUE_INIT;
        g_value_set_double(g_value_init(&number, G_TYPE_DOUBLE), vector[i]);
        gst_value_array_append_and_take_value(&array, &number);
    }
    gst_structure_take_value(structure, field, &array);
}

/* Returns a member of an axis: `AXIS_MEMBER` in version 1, and goniometer.AXIS.MEMBER in version 2.
 */
static const json_t *axis_member(const json_t *fields, int version, const char *axis,
                                 const char *member)
{
    if (version == 2)
        return json_object_get(json_object_get(json_object_get(fields, "goniometer"), axis),
                               member);
    g_autofree char *name = g_strconcat(axis, "_", member, NULL);
    return json_object_get(fields, name);
}

/* Adds each axis that is in use. A detector reports 0 and 0 for one that was never configured. */
static void read_axes(GstStructure *axes, const json_t *fields, int version)
{
    static const char *const names[] = {"omega", "kappa", "chi", "phi", "two_theta"};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        const json_t *start = axis_member(fields, version, names[i], "start"),
                     *increment = axis_member(fields, version, names[i], "increment");
        if (!json_is_number(start) || !json_is_number(increment) ||
            (json_number_value(start) == 0 && json_number_value(increment) == 0))
            continue;
        g_autoptr(GstStructure) axis =
            gst_structure_new("axis", "start", G_TYPE_DOUBLE, json_number_value(start), "increment",
                              G_TYPE_DOUBLE, json_number_value(increment), NULL);
        double vector[3];
        if (read_numbers(axis_member(fields, version, names[i], "axis"), 3, vector)) {
            const double length = hypot(hypot(vector[0], vector[1]), vector[2]);
            if (length > 0 && isfinite(length))
                set_vector(axis, "vector",
                           (double[]){vector[0] / length, vector[1] / length, vector[2] / length});
        }
        gst_structure_set(axes, names[i], GST_TYPE_STRUCTURE, axis, NULL);
    }
}

static double number_of(const GstStructure *metadata, const char *field)
{
    double number = 0;
    gst_structure_get_double(metadata, field, &number);
    return number;
}

/* Sets the position of the first pixel's corner, in metres, and the directions of rows and columns.
 *
 * `detector_translation` is that corner. Some firmware has z pointing at the source, and some
 * leaves x and y at 0, which then follow from the beam centre. Version 2 has no orientation, so the
 * default holds unless the translation and the beam centre contradict it. */
static void read_position(GstStructure *experiment, const GstStructure *metadata,
                          const json_t *fields)
{
    double axes[6] = {-1, 0, 0, 0, -1, 0}, corner[3] = {0};
    const bool has_orientation =
        read_numbers(json_object_get(fields, "detector_orientation"), 6, axes);
    const bool has_translation =
        read_numbers(json_object_get(fields, "detector_translation"), 3, corner);
    if (corner[2] < 0) {
        corner[2] = -corner[2];
        axes[2] = -axes[2];
        axes[5] = -axes[5];
    }
    const double pixel_size = number_of(metadata, "pixel-size-x"),
                 beam_x = number_of(metadata, "beam-x") * pixel_size,
                 beam_y = number_of(metadata, "beam-y") * number_of(metadata, "pixel-size-y"),
                 distance = corner[2] > 0 ? corner[2] : number_of(metadata, "distance");
    const bool has_centre = beam_x != 0 || beam_y != 0;
    if (!has_translation && !(has_centre && distance > 0))
        return;
    double by_centre[3] = {0, 0, MAX(distance, 0)};
    for (int i = 0; i < 3; i++)
        by_centre[i] -= beam_x * axes[i] + beam_y * axes[3 + i];
    if (corner[0] == 0 && corner[1] == 0)
        memcpy(corner, by_centre, sizeof corner);
    else if (!has_orientation && has_centre &&
             hypot(corner[0] - by_centre[0], corner[1] - by_centre[1]) > pixel_size)
        return;
    if (corner[2] == 0)
        corner[2] = by_centre[2];
    set_vector(experiment, "corner", corner);
    set_vector(experiment, "fast-axis", axes);
    set_vector(experiment, "slow-axis", axes + 3);
}

void experiment_read(GstStructure *metadata, const json_t *fields, int version)
{
    g_autoptr(GstStructure) experiment = gst_structure_new_empty("experiment");
    g_autoptr(GstStructure) axes = gst_structure_new_empty("goniometer");
    read_settings(experiment, fields, version);
    read_axes(axes, fields, version);
    if (gst_structure_n_fields(axes) > 0)
        gst_structure_set(experiment, "goniometer", GST_TYPE_STRUCTURE, axes, NULL);
    /* A detector on a two-theta arm is not where its translation says. */
    if (!gst_structure_has_field(axes, "two_theta"))
        read_position(experiment, metadata, fields);
    if (gst_structure_n_fields(experiment) > 0)
        gst_structure_set(metadata, "experiment", GST_TYPE_STRUCTURE, experiment, NULL);
}
