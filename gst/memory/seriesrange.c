/* The valid range of a series. */
#include "memory/seriesrange.h"

#include "bslz4/bslz4.h"
#include "core/marks.h"
#include "memory/frame.h"

static bool chunk_has_negative_marks(const GstMapInfo *chunk, const GstReticleLayout *layout)
{
    const size_t n_pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    ReticleImage image;
    if (!reticle_bslz4_check(chunk->data, chunk->size, n_pixels, pixel_size, NULL) ||
        !reticle_image_alloc(&image, layout->width, layout->height, layout->format, NULL))
        return false;
    ReticleBslz4 *codec = reticle_bslz4_new(NULL);
    const bool has_marks = codec &&
                           reticle_bslz4_decode(codec, chunk->data, chunk->size, image.data,
                                                n_pixels, pixel_size, 1, NULL) &&
                           reticle_has_negative_marks(&image, layout->sentinel);
    reticle_bslz4_free(codec);
    reticle_free(image.data);
    return has_marks;
}

/* A damaged frame has no marks. The element that goes on to process it reports the damage. */
static bool has_negative_marks(GstBuffer *buffer, const GstReticleLayout *layout)
{
    const ReticleFormatInfo *format = reticle_format_info(layout->format);
    g_auto(GstReticleFrame) frame = {0};
    if ((format->is_integer && format->lowest == 0) ||
        layout->media == GST_RETICLE_MEDIA_PROJECTION ||
        !gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_READ, NULL, NULL))
        return false;
    if (layout->media == GST_RETICLE_MEDIA_BSLZ4)
        return chunk_has_negative_marks(&frame.map, layout);
    return reticle_has_negative_marks(&frame.image, layout->sentinel);
}

ReticleValidRange gst_reticle_series_valid_range(const GstStructure *metadata,
                                                 const GstReticleLayout *layout,
                                                 GstBuffer *first_frame)
{
    ReticleValidRange range = reticle_valid_range_all(layout->sentinel);
    if (metadata)
        gst_structure_get_double(metadata, "saturation-value", &range.max);
    if (metadata && gst_structure_get_double(metadata, "underload-value", &range.min))
        return range;
    if (first_frame && has_negative_marks(first_frame, layout))
        range.min = 0;
    return range;
}
