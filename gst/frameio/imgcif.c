/* Works out the geometry of a full imgCIF header.
 *
 * Each index of the pixel array moves along an axis, and each axis is mounted on another, down to
 * the laboratory. The detector's position is that chain of translations and rotations, at the
 * frame's settings. */
#include "frameio/imgcif.h"

#include <math.h>

/* A longer chain of axes is taken to be a circle. */
#define MAX_AXES 64

static int dimension_row(const Cif *cif, int precedence)
{
    return cif_find_row(cif, "_array_structure_list.precedence", precedence == 1 ? "1" : "2");
}

int64_t imgcif_dimension(const Cif *cif, int precedence)
{
    const double size =
        cif_get_number(cif, "_array_structure_list.dimension", dimension_row(cif, precedence), 0);
    return size >= 1 && size <= INT32_MAX ? (int64_t)size : 0;
}

static Vector3 axis_vector(const Cif *cif, int row)
{
    return vector3_normalize((Vector3){cif_get_number(cif, "_axis.vector[1]", row, 0),
                                       cif_get_number(cif, "_axis.vector[2]", row, 0),
                                       cif_get_number(cif, "_axis.vector[3]", row, 0)});
}

static Vector3 axis_offset(const Cif *cif, int row)
{
    return (Vector3){cif_get_number(cif, "_axis.offset[1]", row, 0),
                     cif_get_number(cif, "_axis.offset[2]", row, 0),
                     cif_get_number(cif, "_axis.offset[3]", row, 0)};
}

static bool has_value(const Cif *cif, const char *name, int row, const char *wanted)
{
    const char *value = cif_get(cif, name, row);
    return value && g_ascii_strcasecmp(value, wanted) == 0;
}

/* Returns the axis's angle in degrees or its displacement in mm: that of the frame, or else that of
 * the scan's start. */
static double axis_setting(const Cif *cif, const char *id, bool is_rotation)
{
    const double at_start = cif_get_number(
        cif, is_rotation ? "_diffrn_scan_axis.angle_start" : "_diffrn_scan_axis.displacement_start",
        cif_find_row(cif, "_diffrn_scan_axis.axis_id", id), 0);
    return cif_get_number(
        cif, is_rotation ? "_diffrn_scan_frame_axis.angle" : "_diffrn_scan_frame_axis.displacement",
        cif_find_row(cif, "_diffrn_scan_frame_axis.axis_id", id), at_start);
}

/* The axis along which one index of the array moves. */
typedef struct {
    int row;            /* among the axes; -1 if there is none */
    double start, step; /* in mm: the first stored pixel, and the distance to the next */
} PixelAxis;

static PixelAxis find_pixel_axis(const Cif *cif, int precedence, FrameHeader *header)
{
    const int dimension = dimension_row(cif, precedence);
    const char *set = cif_get(cif, "_array_structure_list.axis_set_id", dimension);
    int row = cif_find_row(cif, "_array_structure_list_axis.axis_set_id", set);
    if (row < 0)
        row = cif_find_row(cif, "_array_structure_list_axis.axis_id", set);
    PixelAxis axis = {
        cif_find_row(cif, "_axis.id", cif_get(cif, "_array_structure_list_axis.axis_id", row)),
        cif_get_number(cif, "_array_structure_list_axis.displacement", row, 0),
        cif_get_number(cif, "_array_structure_list_axis.displacement_increment", row, NAN)};
    if (axis.row >= 0 && has_value(cif, "_array_structure_list.direction", dimension, "decreasing"))
        frame_header_warn(header,
                          "an index of its pixels is said to decrease, which is ignored as in "
                          "DIALS; if the beam centre is mirrored, set beam-x and beam-y");
    return axis;
}

/* Follows the chain from the axis in `row` down to the laboratory. Returns false unless it passes
 * both pixel axes and ends. */
static bool follow_axes(const Cif *cif, int row, PixelAxis fast, PixelAxis slow,
                        DetectorPlane *plane)
{
    *plane = (DetectorPlane){0};
    int n_pixel_axes = 0;
    for (int n = 0; row >= 0 && n < MAX_AXES; n++) {
        const char *id = cif_get(cif, "_axis.id", row);
        const Vector3 vector = axis_vector(cif, row);
        const bool is_rotation = has_value(cif, "_axis.type", row, "rotation");
        if (row == fast.row || row == slow.row) {
            /* A pixel axis that rotates belongs to a curved or a spiral detector. */
            if (is_rotation)
                return false;
            const PixelAxis axis = row == fast.row ? fast : slow;
            plane->corner = vector3_add_scaled(plane->corner, axis.start, vector);
            *(row == fast.row ? &plane->fast : &plane->slow) =
                vector3_add_scaled((Vector3){0}, axis.step, vector);
            n_pixel_axes++;
        } else if (is_rotation) {
            detector_plane_rotate(plane, vector, axis_setting(cif, id, true));
        } else if (has_value(cif, "_axis.type", row, "translation")) {
            plane->corner = vector3_add_scaled(plane->corner, axis_setting(cif, id, false), vector);
        }
        plane->corner = vector3_add_scaled(plane->corner, 1, axis_offset(cif, row));
        const char *parent = cif_get(cif, "_axis.depends_on", row);
        if (!parent)
            return n_pixel_axes == 2;
        row = cif_find_row(cif, "_axis.id", parent);
    }
    return false;
}

/* The position of the first pixel is taken as that of its outer corner, as DIALS takes it. The
 * dictionary means its middle, but beamlines write their headers to suit DIALS. */
static void read_position(const Cif *cif, FrameHeader *header)
{
    const PixelAxis fast = find_pixel_axis(cif, 1, header), slow = find_pixel_axis(cif, 2, header);
    if (fast.row < 0 || slow.row < 0)
        return;
    DetectorPlane plane;
    if (!follow_axes(cif, slow.row, fast, slow, &plane) &&
        !follow_axes(cif, fast.row, fast, slow, &plane)) {
        frame_header_warn(header, "the axes in its header do not describe one flat detector, and "
                                  "are not used");
        return;
    }
    const int source = cif_find_row(cif, "_axis.equipment", "source");
    frame_header_set_plane(header, &plane,
                           source >= 0 ? axis_vector(cif, source) : (Vector3){0, 0, 1});
}

static void override(double *quantity, double value)
{
    if (isfinite(value))
        *quantity = value;
}

static void read_valid_range(const Cif *cif, FrameHeader *header)
{
    const ReticleFormatInfo *format = reticle_format_info(header->format);
    /* imgCIF's overload is the lowest value that is not valid. Writers that know none give 0. */
    const double overload = cif_get_number(cif, "_array_intensities.overload", 0, NAN);
    if (overload > 0)
        header->saturation_value = format->is_integer ? overload - 1 : nextafter(overload, 0);
    const double undefined = cif_get_number(cif, "_array_intensities.undefined_value", 0, NAN);
    double underload = cif_get_number(cif, "_array_intensities.underload", 0, NAN);
    if (format->is_integer && undefined < 0 && isnan(underload))
        underload = undefined + 1;
    /* A detector that counts photons has no negative reading, whatever the items say. */
    header->underload_value = fmax(header->underload_value, underload);
    if (format->is_integer && undefined >= 0 && undefined <= (double)format->highest &&
        header->underload_value != 0) {
        header->has_sentinel = true;
        header->sentinel = (ReticleSentinel){true, (int64_t)undefined};
    }
}

void imgcif_read_header(const Cif *cif, FrameHeader *header)
{
    for (int precedence = 1; precedence <= 2; precedence++) {
        const char *index =
            cif_get(cif, "_array_structure_list.index", dimension_row(cif, precedence));
        const int row = cif_find_row(cif, "_array_element_size.index", index);
        override(precedence == 1 ? &header->pixel_size_x : &header->pixel_size_y,
                 cif_get_number(cif, "_array_element_size.size", row, NAN));
    }
    override(&header->distance,
             cif_get_number(cif, "_diffrn_measurement.sample_detector_distance", 0, NAN) / 1e3);
    read_position(cif, header);

    const int row = MAX(cif_find_row(cif, "_diffrn_radiation_wavelength.id",
                                     cif_get(cif, "_diffrn_radiation.wavelength_id", 0)),
                        0);
    override(&header->wavelength,
             cif_get_number(cif, "_diffrn_radiation_wavelength.value", row, NAN));
    override(&header->wavelength,
             cif_get_number(cif, "_diffrn_radiation_wavelength.wavelength", row, NAN));
    override(&header->count_time,
             cif_get_number(cif, "_diffrn_scan_frame.integration_time", 0, NAN));
    override(&header->frame_time, cif_get_number(cif, "_diffrn_scan_frame.time_period", 0, NAN));
    frame_header_note_detector(header, cif_get(cif, "_diffrn_detector.type", 0));
    read_valid_range(cif, header);
}
