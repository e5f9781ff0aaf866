#include "payload.h"

#include "memory/codec.h"
#include "memory/frame.h"
#include "memory/pool.h"

GstBuffer *unpacker_take(Unpacker *unpacker, Array *array, bool may_stay_compressed,
                         ReticleError *error)
{
    const ReticlePacked *packed = &array->packed;
    if (may_stay_compressed && packed->packing == RETICLE_PACKING_BSLZ4 && !packed->big_endian &&
        reticle_format_info(array->layout.format)->is_integer)
        array->layout.media = GST_RETICLE_MEDIA_BSLZ4;
    if (array->layout.media == GST_RETICLE_MEDIA_BSLZ4 ||
        (packed->packing == RETICLE_PACKING_RAW && !packed->big_endian))
        return gst_buffer_new_wrapped_bytes(array->bytes);

    if (!gst_reticle_codec_ensure(&unpacker->codec, error))
        return NULL;
    g_autoptr(GstBuffer) buffer =
        gst_reticle_pool_acquire(&unpacker->pool, gst_reticle_layout_size(&array->layout), error);
    g_auto(GstReticleBytes) held = {0};
    return gst_reticle_bytes_map(&held, buffer, GST_MAP_WRITE) &&
                   reticle_packed_decode(unpacker->codec, packed,
                                         g_bytes_get_data(array->bytes, NULL),
                                         g_bytes_get_size(array->bytes), held.map.data, 1, error)
               ? g_steal_pointer(&buffer)
               : NULL;
}

void unpacker_clear(Unpacker *unpacker)
{
    gst_reticle_pool_clear(&unpacker->pool);
    g_clear_pointer(&unpacker->codec, reticle_bslz4_free);
}
