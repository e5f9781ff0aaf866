/* Fills a FrameHeader: the checks and the geometry that the formats share. */
#include "frameio/header.h"

#include <math.h>

/* An angle of the detector's arm, in degrees, below which it counts as 0. At a distance of 1 m, it
 * moves the centre by one pixel of a PILATUS. */
#define MAX_ZERO_TWO_THETA 0.01

void frame_header_init(FrameHeader *header)
{
    *header = (FrameHeader){.beam_x = NAN,
                            .beam_y = NAN,
                            .distance = NAN,
                            .pixel_size_x = NAN,
                            .pixel_size_y = NAN,
                            .wavelength = NAN,
                            .count_time = NAN,
                            .frame_time = NAN,
                            .saturation_value = NAN,
                            .underload_value = NAN};
}

bool frame_header_set_size(FrameHeader *header, int64_t width, int64_t height, ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error)) {
        error->code = RETICLE_ERROR_DAMAGED;
        return RETICLE_FAIL_IN(error, "its header");
    }
    header->width = (int)width;
    header->height = (int)height;
    return true;
}

bool frame_header_set_format(FrameHeader *header, char kind, size_t size)
{
    header->storage.is_64_bit = kind != 'f' && size == 8;
    if (header->storage.is_64_bit)
        size = 4;
    g_autofree char *name =
        g_strdup_printf("%c%zu", kind == 'i' ? 'S' : g_ascii_toupper(kind), 8 * size);
    return reticle_format_from_name(name, &header->format);
}

size_t frame_header_stored_size(const FrameHeader *header)
{
    return (size_t)header->width * (size_t)header->height *
           reticle_stored_pixel_size(header->format, header->storage);
}

bool frame_header_set_raw_data(FrameHeader *header, ByteSpan data, size_t max_padding,
                               ReticleError *error)
{
    const size_t needed = frame_header_stored_size(header);
    if (data.size < needed || data.size - needed > max_padding)
        return RETICLE_FAIL(
            error, DAMAGED, "%s: its %dx%d pixels of %zu bits take %zu bytes, and there are %zu",
            data.size < needed ? "it is cut off, or its header is wrong"
                               : "its header disagrees with its data",
            header->width, header->height,
            8 * reticle_stored_pixel_size(header->format, header->storage), needed, data.size);
    header->packing = PACKING_NONE;
    header->data = (ByteSpan){data.data, needed};
    return true;
}

void frame_header_warn(FrameHeader *header, const char *format, ...)
{
    if (header->warning.code != RETICLE_ERROR_NONE)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    reticle_error_set(&header->warning, RETICLE_ERROR_UNSUPPORTED, "%s", message);
}

static bool has_word_starting(const char *text, const char *start)
{
    for (const char *at = strstr(text, start); at; at = strstr(at + 1, start))
        if (at == text || !g_ascii_isalpha(at[-1]))
            return true;
    return false;
}

void frame_header_note_detector(FrameHeader *header, const char *text)
{
    g_autofree char *lower = g_ascii_strdown(text ? text : "", -1);
    /* A frame of floats has been processed, and a negative value may be a difference. */
    if (reticle_format_info(header->format)->is_integer &&
        (has_word_starting(lower, "pilatus") || has_word_starting(lower, "eiger")))
        header->underload_value = 0;
}

void frame_header_note_integrating(FrameHeader *header)
{
    const ReticleFormatInfo *format = reticle_format_info(header->format);
    if (!format->is_integer || format->size != 2)
        return;
    header->has_sentinel = true;
    header->sentinel = (ReticleSentinel){0};
    header->saturation_value = fmin(header->saturation_value, (double)format->highest - 1);
}

void frame_header_note_two_theta(FrameHeader *header, double two_theta)
{
    if (!(fabs(two_theta) > MAX_ZERO_TWO_THETA) || isnan(header->beam_x))
        return;
    header->beam_x = header->beam_y = NAN;
    frame_header_warn(header, "the detector's 2-theta angle is not 0, so the header's beam centre "
                              "is not used; set beam-x and beam-y");
}

/* Geometry */

Vector3 vector3_add_scaled(Vector3 base, double factor, Vector3 direction)
{
    return (Vector3){base.x + factor * direction.x, base.y + factor * direction.y,
                     base.z + factor * direction.z};
}

static double dot(Vector3 a, Vector3 b)
{
    return a.x * b.x + a.y * b.y + a.z * b.z;
}

static Vector3 cross(Vector3 a, Vector3 b)
{
    return (Vector3){a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
}

Vector3 vector3_normalize(Vector3 v)
{
    return vector3_add_scaled((Vector3){0}, 1 / sqrt(dot(v, v)), v);
}

/* Rodrigues' rotation formula. */
static Vector3 rotate(Vector3 v, Vector3 axis, double radians)
{
    Vector3 result = vector3_add_scaled((Vector3){0}, cos(radians), v);
    result = vector3_add_scaled(result, sin(radians), cross(axis, v));
    return vector3_add_scaled(result, (1 - cos(radians)) * dot(axis, v), axis);
}

void detector_plane_rotate(DetectorPlane *plane, Vector3 axis, double degrees)
{
    const double radians = degrees * G_PI / 180;
    *plane =
        (DetectorPlane){rotate(plane->corner, axis, radians), rotate(plane->fast, axis, radians),
                        rotate(plane->slow, axis, radians)};
}

void frame_header_set_plane(FrameHeader *header, const DetectorPlane *plane, Vector3 beam)
{
    const Vector3 normal = cross(plane->fast, plane->slow);
    const double distance = fabs(dot(plane->corner, vector3_normalize(normal)));
    if (!isfinite(distance)) {
        frame_header_warn(header, "the axes in its header do not give the detector's position");
        return;
    }
    header->pixel_size_x = sqrt(dot(plane->fast, plane->fast)) / 1e3;
    header->pixel_size_y = sqrt(dot(plane->slow, plane->slow)) / 1e3;
    header->distance = distance / 1e3;
    /* Cramer's rule solves corner + x * fast + y * slow = t * beam. */
    header->beam_x = dot(cross(plane->slow, plane->corner), beam) / dot(normal, beam);
    header->beam_y = dot(cross(plane->corner, plane->fast), beam) / dot(normal, beam);
}

/* Spans */

size_t byte_span_find(ByteSpan span, const char *text)
{
    const uint8_t *found = memmem(span.data, span.size, text, strlen(text));
    return found ? (size_t)(found - span.data) : span.size;
}

bool byte_span_has_prefix(ByteSpan span, const char *prefix)
{
    return span.size >= strlen(prefix) && memcmp(span.data, prefix, strlen(prefix)) == 0;
}

char *gst_reticle_byte_span_to_text(ByteSpan span, size_t size)
{
    size = MIN(MIN(size, span.size), FRAME_HEADER_MAX_TEXT);
    char *text = g_malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = (char)(span.data[i] ? span.data[i] : ' ');
    text[size] = '\0';
    return text;
}
