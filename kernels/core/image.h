/* Pixel formats, and a view of one plane of pixels. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "error.h"

/* The maximum number of pixels in a frame, with all channels counted. */
#define RETICLE_MAX_PIXELS ((int64_t)1 << 30)

typedef enum {
    RETICLE_FORMAT_U8,
    RETICLE_FORMAT_U16,
    RETICLE_FORMAT_U32,
    RETICLE_FORMAT_S8,
    RETICLE_FORMAT_S16,
    RETICLE_FORMAT_S32,
    RETICLE_FORMAT_F32,
    RETICLE_FORMAT_F64,
} ReticleFormat;

#define RETICLE_N_INTEGER_FORMATS 6
#define RETICLE_N_FORMATS 8

typedef struct {
    const char *name; /* as written in GStreamer caps */
    size_t size;      /* bytes per pixel */
    bool is_integer;
    int64_t lowest, highest; /* the range of an integer format */
} ReticleFormatInfo;

/* Describes `format`, which must be one of the ReticleFormat values. */
RETICLE_API const ReticleFormatInfo *reticle_format_info(ReticleFormat format);
RETICLE_API bool reticle_format_from_name(const char *name, ReticleFormat *format);

/* The pixel value that stands for "no reading". */
typedef struct {
    bool enabled;
    int64_t value;
} ReticleSentinel;

RETICLE_INLINE bool reticle_sentinel_equal(ReticleSentinel a, ReticleSentinel b)
{
    return a.enabled == b.enabled && (!a.enabled || a.value == b.value);
}

/* Returns the largest value for an unsigned format, the smallest for a signed one, and a disabled
 * sentinel for floating point. */
RETICLE_API ReticleSentinel reticle_sentinel_default(ReticleFormat format);

/* Parses "none", or a decimal number that the format can hold. */
RETICLE_API bool reticle_sentinel_parse(const char *text, ReticleFormat format,
                                        ReticleSentinel *sentinel, ReticleError *error);

/* A view of one plane of pixels. The view does not own the memory. */
typedef struct {
    void *data;
    ptrdiff_t stride; /* bytes from one row to the next */
    int width, height;
    ReticleFormat format;
} ReticleImage;

RETICLE_INLINE void *reticle_image_row(const ReticleImage *image, int y)
{
    return (uint8_t *)image->data + y * image->stride;
}

typedef struct {
    int x, y, width, height;
} ReticleRect;

RETICLE_INLINE ReticleRect reticle_image_bounds(const ReticleImage *image)
{
    return RETICLE_VALUE(ReticleRect, 0, 0, image->width, image->height);
}

RETICLE_INLINE bool reticle_rect_is_empty(ReticleRect rect)
{
    return rect.width <= 0 || rect.height <= 0;
}

RETICLE_INLINE bool reticle_rect_contains(ReticleRect rect, int x, int y)
{
    return (x >= rect.x) & (y >= rect.y) & (x - rect.x < rect.width) & (y - rect.y < rect.height);
}

RETICLE_INLINE ReticleRect reticle_rect_grow(ReticleRect rect, int margin)
{
    return RETICLE_VALUE(ReticleRect, rect.x - margin, rect.y - margin, rect.width + 2 * margin,
                         rect.height + 2 * margin);
}

/* Returns the distance from `start` to the smaller of the two ends, or 0 if that is negative. */
RETICLE_INLINE int reticle_overlap(int start, int64_t end, int64_t other_end)
{
    const int64_t length = (end < other_end ? end : other_end) - start;
    return length > 0 ? (int)length : 0;
}

/* Returns the intersection, which is empty if the rectangles do not overlap. */
RETICLE_INLINE ReticleRect reticle_rect_intersect(ReticleRect a, ReticleRect b)
{
    const int x = a.x > b.x ? a.x : b.x, y = a.y > b.y ? a.y : b.y;
    return RETICLE_VALUE(ReticleRect, x, y,
                         reticle_overlap(x, (int64_t)a.x + a.width, (int64_t)b.x + b.width),
                         reticle_overlap(y, (int64_t)a.y + a.height, (int64_t)b.y + b.height));
}

/* Fails for an empty frame, and for one of more than RETICLE_MAX_PIXELS. */
RETICLE_API bool reticle_image_check_size(int64_t width, int64_t height, ReticleError *error);

/* Returns a view of rows with no padding between them. */
RETICLE_API ReticleImage reticle_image_packed(void *data, int width, int height,
                                              ReticleFormat format);

/* Allocates a packed image. The caller frees `image->data` with reticle_free(). */
RETICLE_API bool reticle_image_alloc(ReticleImage *image, int width, int height,
                                     ReticleFormat format, ReticleError *error);

/* Returns a view of the rectangle whose top left corner is (x, y). The rectangle must lie inside
 * the image. */
RETICLE_API ReticleImage reticle_image_crop(const ReticleImage *image, int x, int y, int width,
                                            int height);
