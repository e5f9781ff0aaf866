/* Converts the arrays of stream messages to buffers. */
#include "array.h"

#include "core/convert.h"
#include "memory/codec.h"
#include "memory/frame.h"
#include "memory/pool.h"

size_t array_element_size(int type)
{
    return type == ARRAY_INT64 ? sizeof(gint64) : reticle_format_info((ReticleFormat)type)->size;
}

static bool has_integers(const Array *array)
{
    return array->type == ARRAY_INT64 ||
           reticle_format_info((ReticleFormat)array->type)->is_integer;
}

static bool is_shuffled_by_pixel(const Array *array)
{
    return array->shuffle_size == 0 || array->shuffle_size == array->packed.element_size;
}

/* Describes the stored bytes in the elements of the bit shuffle. If those are not the pixels, the
 * byte order is left for a second pass. */
static ReticlePacked stored_packing(const Array *array)
{
    ReticlePacked stored = array->packed;
    if (!is_shuffled_by_pixel(array)) {
        stored.n_elements = stored.n_elements * stored.element_size / array->shuffle_size;
        stored.element_size = array->shuffle_size;
        stored.big_endian = false;
    }
    return stored;
}

bool array_set_size(Array *array, gint64 width, gint64 height, ReticleError *error)
{
    if (!reticle_image_check_size(width, height, error)) {
        /* No detector has such a size, so the message is damaged, and may be skipped. */
        error->code = RETICLE_ERROR_DAMAGED;
        return false;
    }
    array->width = (int)width;
    array->height = (int)height;
    ReticlePacked *packed = &array->packed;
    packed->n_elements = (size_t)width * (size_t)height;
    packed->element_size = array_element_size(array->type);
    packed->big_endian &= packed->element_size > 1;
    const ReticlePacked stored = stored_packing(array);
    if (stored.element_size > sizeof(guint64) ||
        stored.n_elements * stored.element_size != packed->n_elements * packed->element_size)
        return RETICLE_FAIL(error, DAMAGED,
                            "it is shuffled for an element size of %zu, which does not fit its %zu "
                            "pixels of %zu bytes",
                            stored.element_size, packed->n_elements, packed->element_size);
    return reticle_packed_check(&stored, g_bytes_get_data(array->bytes, NULL),
                                g_bytes_get_size(array->bytes), error);
}

static bool decode_into(const Array *array, ReticleBslz4 *codec, void *pixels, ReticleError *error)
{
    const ReticlePacked stored = stored_packing(array);
    gsize size;
    const void *bytes = g_bytes_get_data(array->bytes, &size);
    if (!reticle_packed_decode(codec, &stored, bytes, size, pixels, 1, error))
        return false;
    if (stored.big_endian == array->packed.big_endian)
        return true;
    ReticlePacked raw = array->packed;
    raw.packing = RETICLE_PACKING_RAW;
    const size_t raw_size = raw.n_elements * raw.element_size;
    void *unswapped = reticle_alloc(raw_size, 1, error);
    if (!unswapped)
        return false;
    memcpy(unswapped, pixels, raw_size);
    const bool swapped = reticle_packed_decode(codec, &raw, unswapped, raw_size, pixels, 1, error);
    reticle_free(unswapped);
    return swapped;
}

/* Returns the elements, uncompressed and little-endian. */
static GstBuffer *decode(const Array *array, GstBufferPool **pool, ReticleBslz4 **codec,
                         ReticleError *error)
{
    const ReticlePacked *packed = &array->packed;
    if (packed->packing == RETICLE_PACKING_RAW && !packed->big_endian)
        return gst_buffer_new_wrapped_bytes(array->bytes);
    if (!gst_reticle_codec_ensure(codec, error))
        return NULL;
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(pool, packed->n_elements * packed->element_size, error);
    g_auto(GstReticleBytes) mapped = {0};
    if (!buffer || !gst_reticle_bytes_map_or_fail(&mapped, buffer, GST_MAP_WRITE, error) ||
        !decode_into(array, *codec, mapped.map.data, error))
        return NULL;
    return g_steal_pointer(&buffer);
}

GstBuffer *array_to_frame(const Array *array, GstBufferPool **pool, ReticleBslz4 **codec,
                          GstReticleLayout *layout, ReticleError *error)
{
    if (array->type == ARRAY_INT64) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          "its pixels are integers of 64 bits, which only a mask may have");
        return NULL;
    }
    const ReticleFormat format = (ReticleFormat)array->type;
    *layout = (GstReticleLayout){.media = GST_RETICLE_MEDIA_SCALAR,
                                 .format = format,
                                 .width = array->width,
                                 .height = array->height,
                                 .channels = 1,
                                 .fps_d = 1,
                                 .sentinel = reticle_sentinel_default(format)};
    if (array->packed.packing == RETICLE_PACKING_BSLZ4 && !array->packed.big_endian &&
        is_shuffled_by_pixel(array) && has_integers(array)) {
        layout->media = GST_RETICLE_MEDIA_BSLZ4;
        return gst_buffer_new_wrapped_bytes(array->bytes);
    }
    return decode(array, pool, codec, error);
}

/* Converts decoded integers to 32 bits. A mask holds flags and not numbers, so narrower integers
 * are padded with zeros even if they are signed, and wider ones keep the 32 bits that NXmx defines.
 */
static GstBuffer *resize_to_32_bits(const Array *array, GstBuffer *elements, ReticleError *error)
{
    const size_t n_pixels = array->packed.n_elements, element_size = array->packed.element_size;
    const size_t size = n_pixels * sizeof(guint32);
    g_auto(GstReticleBytes) mapped = {0};
    if (!gst_reticle_bytes_map_or_fail(&mapped, elements, GST_MAP_READ, error))
        return NULL;
    void *bits = reticle_alloc(size, 1, error);
    if (!bits)
        return NULL;
    memset(bits, 0, size);
    /* Both sides are little-endian. Seen as images with one row of bytes for each pixel, the
     * conversion is a copy of the first columns. */
    const int n_bytes = (int)MIN(element_size, sizeof(guint32));
    const ReticleImage from = {mapped.map.data, (ptrdiff_t)element_size, n_bytes, (int)n_pixels,
                               RETICLE_FORMAT_U8};
    const ReticleImage to = {bits, sizeof(guint32), n_bytes, (int)n_pixels, RETICLE_FORMAT_U8};
    reticle_convert_copy(&from, &to);
    return gst_buffer_new_wrapped_full(0, bits, size, 0, size, bits, reticle_free);
}

GstBuffer *array_to_mask(const Array *array, ReticleBslz4 **codec, ReticleError *error)
{
    if (!has_integers(array)) {
        reticle_error_set(error, RETICLE_ERROR_UNSUPPORTED,
                          "it holds floating-point numbers, and not integers");
        return NULL;
    }
    /* A mask lasts for its whole series, so it does not take a buffer from the frames' pool. */
    GstBufferPool *pool = NULL;
    g_autoptr(GstBuffer) elements = decode(array, &pool, codec, error);
    gst_reticle_pool_clear(&pool);
    if (!elements || array->packed.element_size == sizeof(guint32))
        return g_steal_pointer(&elements);
    return resize_to_32_bits(array, elements, error);
}
