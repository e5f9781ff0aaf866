/* Parses SMV files: "{ HEADER_BYTES=512; NAME=value; ... }", padded to that size, and the pixels.
 * ADSC's detectors and Rigaku's d*TREK describe the experiment in different keywords. Both are read
 * as DIALS reads them. */
#include <math.h>

#include "frameio/formats.h"
#include "frameio/keywords.h"

#define MAX_GONIOMETER_AXES 16

static bool read_layout(const Keywords *keywords, FrameHeader *header, ReticleError *error)
{
    static const PixelType types[] = {
        {"unsigned_short", 'u', 2},
        {"mad", 'u', 2},
        {"signed_short", 'i', 2},
        {"unsigned_long", 'u', 4},
        {"signed_long", 'i', 4},
        {"long_integer", 'i', 4},
        {"float", 'f', 4},
        {"signed char", 'i', 1},
        {"unsigned char", 'u', 1},
        {"short int", 'i', 2},
        {"long int", 'i', 4},
        {"unsigned short int", 'u', 2},
        {"float IEEE", 'f', 4},
        {"unsigned long int", 'u', 4},
        {0},
    };
    int64_t width, height, depth = 1;
    if (!keywords_require_count(keywords, "SIZE1", &width, error) ||
        !keywords_require_count(keywords, "SIZE2", &height, error) ||
        !keywords_get_count(keywords, "SIZE3", &depth, error))
        return false;
    if (depth > 1)
        return RETICLE_FAIL(error, UNSUPPORTED, SEVERAL_FRAMES);
    const char *packing = keywords_get(keywords, "COMPRESSION");
    if (packing && *packing && !keywords_is(keywords, "COMPRESSION", "None"))
        return RETICLE_FAIL(error, UNSUPPORTED, "its packing, %.40s, cannot be read", packing);
    header->storage.big_endian = keywords_is(keywords, "BYTE_ORDER", "big_endian");
    if (!header->storage.big_endian && keywords_get(keywords, "BYTE_ORDER") &&
        !keywords_is(keywords, "BYTE_ORDER", "little_endian"))
        return RETICLE_FAIL(error, DAMAGED,
                            "its header's BYTE_ORDER is neither little_endian nor big_endian");
    const char *type = keywords_get(keywords, "Data_type");
    if (!type)
        type = keywords_get(keywords, "TYPE");
    return frame_header_set_size(header, width, height, error) &&
           pixel_type_parse(types, type ? type : "unsigned_short", header, error);
}

/* The centre is in mm, and in MOSFLM's order: its X counts rows, and its Y columns. Beamlines that
 * use another convention for BEAM_CENTER add DENZO keywords in that one. */
static void read_adsc_centre(const Keywords *keywords, double pixel_size, FrameHeader *header)
{
    static const char *const names[][2] = {{"DENZO_X_BEAM", "DENZO_Y_BEAM"},
                                           {"DENZO_XBEAM", "DENZO_YBEAM"},
                                           {"DENZO_BEAM_CENTER_X", "DENZO_BEAM_CENTER_Y"},
                                           {"BEAM_CENTER_X", "BEAM_CENTER_Y"}};
    /* James Holton's simulators call their beamline "fake", and use the convention of ADXV. */
    const bool is_adxv = keywords_is(keywords, "BEAMLINE", "fake");
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(names) && (is_adxv || !keywords_get(keywords, names[i][0])))
        i++;
    const double x = keywords_get_quantity(keywords, names[i][0], "mm", header) / pixel_size,
                 y = keywords_get_quantity(keywords, names[i][1], "mm", header) / pixel_size;
    header->beam_x = is_adxv ? x + 1 : y;
    header->beam_y = is_adxv ? header->height - y + 1 : x;
}

static void read_adsc(const Keywords *keywords, FrameHeader *header)
{
    const double pixel_size = keywords_get_quantity(keywords, "PIXEL_SIZE", "mm", header);
    header->pixel_size_x = header->pixel_size_y = pixel_size / 1e3;
    header->distance = keywords_get_quantity(keywords, "DISTANCE", "mm", header) / 1e3;
    header->wavelength = keywords_get_quantity(keywords, "WAVELENGTH", "A", header);
    header->count_time = keywords_get_quantity(keywords, "TIME", "s", header);
    read_adsc_centre(keywords, pixel_size, header);
    frame_header_note_two_theta(header, keywords_get_quantity(keywords, "TWOTHETA", "deg", header));
    /* Every reading has the pedestal added, and the gaps between the modules are 0. */
    if (keywords_get_quantity(keywords, "IMAGE_PEDESTAL", NULL, header) > 0)
        header->underload_value = 1;
}

/* The names of a d*TREK detector's keywords start with its own name. */
static const char *detector_keyword(const Keywords *keywords, const char *name)
{
    const char *detectors = keywords_get(keywords, "DETECTOR_NAMES");
    g_autofree char *full =
        g_strdup_printf("%.*s%s", (int)strcspn(detectors, " \t"), detectors, name);
    return keywords_get(keywords, full);
}

static Vector3 vector_at(const double *numbers, size_t index)
{
    return (Vector3){numbers[3 * index], numbers[3 * index + 1], numbers[3 * index + 2]};
}

/* Moves the plane by the detector's goniometer, whose last axis carries the detector. */
static bool apply_goniometer(const Keywords *keywords, DetectorPlane *plane)
{
    double values[MAX_GONIOMETER_AXES], vectors[3 * MAX_GONIOMETER_AXES];
    const int n =
        numbers_parse(detector_keyword(keywords, "GONIO_VALUES"), values, MAX_GONIOMETER_AXES);
    const char *unit_list = detector_keyword(keywords, "GONIO_UNITS");
    g_auto(GStrv) units = g_regex_split_simple("\\s+", unit_list ? unit_list : "", G_REGEX_RAW, 0);
    if (n == 0 || g_strv_length(units) != (guint)n ||
        numbers_parse(detector_keyword(keywords, "GONIO_VECTORS"), vectors, 3 * n) != 3 * n)
        return false;
    for (int i = n - 1; i >= 0; i--) {
        const Vector3 axis = vector_at(vectors, (size_t)i);
        if (g_str_equal(units[i], "deg"))
            detector_plane_rotate(plane, vector3_normalize(axis), values[i]);
        else if (g_str_equal(units[i], "mm"))
            plane->corner = vector3_add_scaled(plane->corner, values[i], axis);
        else
            return false;
    }
    return true;
}

static void read_dtrek_position(const Keywords *keywords, FrameHeader *header)
{
    /* The first holds the centre in pixels with the goniometer at 0, and the pixel size in mm. */
    double spatial[4], axes[6] = {1, 0, 0, 0, 1, 0}, turn[4] = {1, 0, 0, 1}, beam[3] = {0, 0, 1};
    if (numbers_parse(detector_keyword(keywords, "SPATIAL_DISTORTION_INFO"), spatial, 4) != 4)
        return;
    header->pixel_size_x = spatial[2] / 1e3;
    header->pixel_size_y = spatial[3] / 1e3;
    numbers_parse(detector_keyword(keywords, "DETECTOR_VECTORS"), axes, 6);
    numbers_parse(detector_keyword(keywords, "SPATIAL_DISTORTION_VECTORS"), turn, 4);
    numbers_parse(keywords_get(keywords, "SOURCE_VECTORS"), beam, 3);
    DetectorPlane plane = {0};
    for (size_t i = 0; i < 2; i++) {
        plane.fast = vector3_add_scaled(plane.fast, spatial[2] * turn[i], vector_at(axes, i));
        plane.slow = vector3_add_scaled(plane.slow, spatial[3] * turn[2 + i], vector_at(axes, i));
    }
    plane.corner = vector3_add_scaled(plane.corner, -spatial[0], plane.fast);
    plane.corner = vector3_add_scaled(plane.corner, -spatial[1], plane.slow);
    if (apply_goniometer(keywords, &plane))
        frame_header_set_plane(header, &plane, vector_at(beam, 0));
}

static void read_dtrek(const Keywords *keywords, FrameHeader *header)
{
    read_dtrek_position(keywords, header);
    double numbers[4];
    /* The first number counts the wavelengths. */
    if (numbers_parse(keywords_get(keywords, "SOURCE_WAVELENGTH"), numbers, 2) == 2)
        header->wavelength = numbers[1];
    if (numbers_parse(keywords_get(keywords, "SCAN_WAVELENGTH"), numbers, 1) == 1)
        header->wavelength = numbers[0];
    /* The start, the end and the step of the rotation come before the exposure time. */
    if (numbers_parse(keywords_get(keywords, "ROTATION"), numbers, 4) == 4)
        header->count_time = numbers[3];
    frame_header_note_detector(header, detector_keyword(keywords, "DETECTOR_DESCRIPTION"));
    frame_header_note_detector(header, detector_keyword(keywords, "DETECTOR_IDENTIFICATION"));
}

static void read_experiment(const Keywords *keywords, FrameHeader *header)
{
    read_adsc(keywords, header);
    if (keywords_get(keywords, "DETECTOR_NAMES"))
        read_dtrek(keywords, header);
    frame_header_note_detector(header, keywords_get(keywords, "DETECTOR_TYPE"));
    header->saturation_value = keywords_get_quantity(keywords, "SATURATED_VALUE", NULL, header);
    if (keywords_get_quantity(keywords, "RAXIS_COMPRESSION_RATIO", NULL, header) > 1) {
        header->saturation_value = INT16_MAX;
        frame_header_warn(header, "its pixels above 32767 are compressed as an R-AXIS does it, and "
                                  "count as overloads");
    }
    if (header->underload_value != 0)
        frame_header_note_integrating(header);
}

bool smv_parse(ByteSpan file, FrameHeader *header, ReticleError *error)
{
    const size_t text_size = byte_span_find(file, "}");
    if (text_size == file.size)
        return RETICLE_FAIL(error, DAMAGED, "it is cut off in its header");
    g_autoptr(Keywords) keywords = keywords_new();
    g_autofree char *start = gst_reticle_byte_span_to_text(byte_span_from(file, 1), text_size - 1);
    keywords_add(keywords, start, '=', ";");
    int64_t header_size, bitmap_size = 0;
    if (!keywords_require_count(keywords, "HEADER_BYTES", &header_size, error))
        return false;
    if ((size_t)header_size > file.size)
        return RETICLE_FAIL(error, DAMAGED, "it is cut off in its header");
    if ((size_t)header_size <= text_size)
        return RETICLE_FAIL(error, DAMAGED, "its header is longer than its HEADER_BYTES");
    header->text = (ByteSpan){file.data, (size_t)header_size};
    /* A brace inside a value does not end the header: only one at the start of a line does. */
    if (file.data[text_size - 1] != '\n') {
        g_autofree char *whole = gst_reticle_byte_span_to_text(
            byte_span_from(file, 1), byte_span_find(header->text, "\n}") - 1);
        keywords_add(keywords, whole, '=', ";");
    }

    /* d*TREK may append a mask to the pixels. */
    if (!read_layout(keywords, header, error) ||
        !keywords_get_count(keywords, "BitmapSize", &bitmap_size, error) ||
        !frame_header_set_raw_data(header, byte_span_from(file, header->text.size),
                                   (size_t)bitmap_size, error))
        return false;
    read_experiment(keywords, header);
    return true;
}
