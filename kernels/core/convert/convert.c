/* The plain C conversions of core/convert.h. */
#include "core/convert.h"

#include <assert.h>
#include <string.h>

#include "core/util.h"

static inline bool same_size(const ReticleImage *a, const ReticleImage *b)
{
    return a->width == b->width && a->height == b->height;
}

static inline size_t pixel_size(const ReticleImage *image)
{
    return reticle_format_info(image->format)->size;
}

void reticle_convert_copy(const ReticleImage *source, const ReticleImage *destination)
{
    assert(same_size(source, destination) && pixel_size(source) == pixel_size(destination));
    const size_t bytes = (size_t)source->width * pixel_size(source);
    for (int y = 0; y < source->height; y++)
        memcpy(reticle_image_row(destination, y), reticle_image_row(source, y), bytes);
}

void reticle_convert_fill_blank(const ReticleImage *image, ReticleSentinel sentinel)
{
    const ReticleFormatInfo *format = reticle_format_info(image->format);
    int64_t value = -1; /* all ones is a NaN in both floating-point formats */
    if (format->is_integer)
        value = sentinel.enabled ? sentinel.value : 0;
    for (size_t x = 0; x < (size_t)image->width; x++)
        memcpy((uint8_t *)image->data + x * format->size, &value, format->size);
    for (int y = 1; y < image->height; y++)
        memcpy(reticle_image_row(image, y), image->data, (size_t)image->width * format->size);
}

/* `size` is a constant at each call, so that the compiler makes one plain loop for each size. */
static inline void or_bits(const uint8_t *integers, size_t size, uint32_t *masks, size_t n)
{
    for (size_t i = 0; i < n; i++) {
        uint32_t bits = 0;
        memcpy(&bits, integers + i * size, size < sizeof bits ? size : sizeof bits);
        masks[i] |= bits;
    }
}

void reticle_convert_or_bits(const void *integers, size_t size, uint32_t *masks, size_t n)
{
    switch (size) {
    case 1:
        or_bits(integers, 1, masks, n);
        break;
    case 2:
        or_bits(integers, 2, masks, n);
        break;
    case 4:
        or_bits(integers, 4, masks, n);
        break;
    default:
        assert(size == 8);
        or_bits(integers, 8, masks, n);
    }
}

void reticle_convert_swap16(const ReticleImage *source, const ReticleImage *destination)
{
    assert(same_size(source, destination));
    assert(pixel_size(source) == 2 && pixel_size(destination) == 2);
    const int width = source->width;
    for (int y = 0; y < source->height; y++) {
        const UnalignedU16 *in = reticle_image_row(source, y);
        UnalignedU16 *out = reticle_image_row(destination, y);
        for (int x = 0; x < width; x++)
            out[x] = (uint16_t)(in[x] << 8 | in[x] >> 8);
    }
}

void reticle_convert_grey_to_colour(const ReticleImage *source, const ReticleImage *destination)
{
    assert(same_size(source, destination));
    const int width = source->width;
    for (int y = 0; y < source->height; y++) {
        const uint8_t *in = reticle_image_row(source, y);
        UnalignedU32 *out = reticle_image_row(destination, y);
        for (int x = 0; x < width; x++)
            out[x] = 0xff000000 | in[x] * 0x010101U;
    }
}
