/* FrameHeader: what the header of a frame file says, in the same terms for every format. */
#pragma once

#include <glib.h>

#include "framecodec/framecodec.h"

/* Bytes that something else owns. */
typedef struct {
    const uint8_t *data;
    size_t size;
} ByteSpan;

typedef enum {
    PACKING_NONE,
    PACKING_BYTE_OFFSET,
    PACKING_GZIP,
    PACKING_ZLIB,
    PACKING_BZIP2,
    PACKING_TIFF, /* the data is the whole file, which libtiff decodes */
} Packing;

typedef struct {
    int width, height;
    ReticleFormat format;
    Packing packing;
    ReticlePixelStorage storage;
    ByteSpan data; /* the packed pixels */
    ByteSpan text; /* the header as it is stored, which tells one exposure from another */
    bool has_md5;
    uint8_t md5[RETICLE_MD5_SIZE]; /* of `data` */

    /* These are the quantities of meta/series.h, in its units, or NaN if they are not known. The
     * beam centre counts pixels from the outer corner of the first stored pixel. */
    double beam_x, beam_y, distance, pixel_size_x, pixel_size_y, wavelength, count_time, frame_time;
    double saturation_value, underload_value;
    bool has_sentinel; /* the header overrides the default sentinel of the format */
    ReticleSentinel sentinel;

    /* The first thing in the header that could not be used. Its code is RETICLE_ERROR_NONE if there
     * is none. */
    ReticleError warning;
} FrameHeader;

void frame_header_init(FrameHeader *header);

/* Sets the size, if it is within the limits. */
bool frame_header_set_size(FrameHeader *header, int64_t width, int64_t height, ReticleError *error);

/* Sets the format from NumPy's kind of number ('u', 'i' or 'f') and its size in bytes. Returns
 * false if there is no such format. */
bool frame_header_set_format(FrameHeader *header, char kind, size_t size);

/* Returns the size in bytes of the pixels as they are stored, before any packing. */
size_t frame_header_stored_size(const FrameHeader *header);

/* Takes `data` as uncompressed pixels, which may be followed by up to `max_padding` other bytes. */
bool frame_header_set_raw_data(FrameHeader *header, ByteSpan data, size_t max_padding,
                               ReticleError *error);

RETICLE_PRINTF(2) void frame_header_warn(FrameHeader *header, const char *format, ...);

/* If `text` names a PILATUS or an EIGER, takes negative integers as marks. */
void frame_header_note_detector(FrameHeader *header, const char *text);

/* Describes a CCD or an image plate, whose highest value is an overload and not a sentinel. */
void frame_header_note_integrating(FrameHeader *header);

/* Leaves out the beam centre if the detector is swung out by `two_theta` degrees. Beamlines differ
 * on whether their header's centre then holds for that angle or for 0. */
void frame_header_note_two_theta(FrameHeader *header, double two_theta);

/* A point or a direction in the laboratory. The sample is at the origin, and lengths are in mm. */
typedef struct {
    double x, y, z;
} Vector3;

/* The outer corner of the first pixel, and the steps to the next pixel in a row and in a column. */
typedef struct {
    Vector3 corner, fast, slow;
} DetectorPlane;

/* Returns `base + factor * direction`. */
Vector3 vector3_add_scaled(Vector3 base, double factor, Vector3 direction);
Vector3 vector3_normalize(Vector3 v);

/* Rotates the plane about a unit vector through the origin, by the right-hand rule. */
void detector_plane_rotate(DetectorPlane *plane, Vector3 axis, double degrees);

/* Sets the pixel size, the distance along the plane's normal, and the centre: the point where a
 * line along `beam` meets the plane. */
void frame_header_set_plane(FrameHeader *header, const DetectorPlane *plane, Vector3 beam);

static inline ByteSpan byte_span_from(ByteSpan span, size_t offset)
{
    return (ByteSpan){span.data + offset, span.size - offset};
}

/* Returns the offset of the first `text` in the span, or the span's size if there is none. */
size_t byte_span_find(ByteSpan span, const char *text);
bool byte_span_has_prefix(ByteSpan span, const char *prefix);

/* Returns the first `size` bytes as a string, with a space for each NUL. Free it with g_free(). */
RETICLE_API char *gst_reticle_byte_span_to_text(ByteSpan span, size_t size);

/* The most bytes of text in a header. It bounds the memory that parsing takes. */
#define FRAME_HEADER_MAX_TEXT ((size_t)16 << 20)
