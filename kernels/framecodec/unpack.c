/* Turns the uncompressed pixels of a file into an image. */
#include <string.h>

#include "core/util.h"
#include "framecodec/framecodec.h"

size_t reticle_stored_pixel_size(ReticleFormat format, ReticlePixelStorage storage)
{
    return storage.is_64_bit ? 8 : reticle_format_info(format)->size;
}

ALWAYS_INLINE uint64_t load(const uint8_t *bytes, size_t size, bool big_endian)
{
    uint64_t bits = 0;
    memcpy(&bits, bytes, size);
    return big_endian ? __builtin_bswap64(bits) >> (64 - 8 * size) : bits;
}

static void swap16(const UnalignedU16 *from, UnalignedU16 *to, size_t n)
{
    for (size_t i = 0; i < n; i++)
        to[i] = __builtin_bswap16(from[i]);
}

static void swap32(const UnalignedU32 *from, UnalignedU32 *to, size_t n)
{
    for (size_t i = 0; i < n; i++)
        to[i] = __builtin_bswap32(from[i]);
}

/* Handles every storage, one pixel at a time. Detectors write only those that have faster paths. */
static bool unpack_any(const uint8_t *bytes, ReticlePixelStorage storage, const ReticleImage *image,
                       ReticleError *error)
{
    const size_t width = (size_t)image->width, height = (size_t)image->height;
    const size_t size = reticle_format_info(image->format)->size,
                 stored_size = reticle_stored_pixel_size(image->format, storage);
    /* Adding this maps the format's range onto that of U32. */
    const uint64_t bias = image->format == RETICLE_FORMAT_S32 ? (uint64_t)1 << 31 : 0;
    for (size_t y = 0; y < height; y++) {
        uint8_t *row = reticle_image_row(image, (int)y);
        for (size_t x = 0; x < width; x++) {
            const size_t index = storage.by_columns ? x * height + y : y * width + x;
            const uint64_t bits =
                load(bytes + index * stored_size, stored_size, storage.big_endian);
            if (storage.is_64_bit && bits + bias > UINT32_MAX)
                return RETICLE_FAIL(error, UNSUPPORTED,
                                    "the 64-bit pixel at (%zu, %zu) does not fit in 32 bits", x, y);
            memcpy(row + x * size, &bits, size);
        }
    }
    return true;
}

bool reticle_unpack_pixels(const void *bytes, ReticlePixelStorage storage,
                           const ReticleImage *image, ReticleError *error)
{
    const ReticleFormatInfo *format = reticle_format_info(image->format);
    if (image->stride != image->width * (ptrdiff_t)format->size ||
        (storage.is_64_bit && (!format->is_integer || format->size != 4)))
        return RETICLE_FAIL(error, INVALID,
                            "the image must be packed, and S32 or U32 for 64-bit integers");
    const size_t n = (size_t)image->width * (size_t)image->height;
    if (storage.by_columns || storage.is_64_bit || (storage.big_endian && format->size == 8))
        return unpack_any(bytes, storage, image, error);
    if (!storage.big_endian || format->size == 1)
        memcpy(image->data, bytes, n * format->size);
    else if (format->size == 2)
        swap16(bytes, image->data, n);
    else
        swap32(bytes, image->data, n);
    return true;
}

void reticle_unpack_bits(const void *bytes, const ReticleImage *image)
{
    const uint8_t *bits = bytes;
    for (int y = 0; y < image->height; y++, bits += divide_up((size_t)image->width, 8)) {
        uint8_t *row = reticle_image_row(image, y);
        for (int x = 0; x < image->width; x++)
            row[x] = bits[x / 8] >> (7 - x % 8) & 1;
    }
}
