#include "memory/frame.h"

#include "core/convert.h"
#include "memory/cuda.h"

static bool wrong_size(const GstReticleLayout *layout, gsize size, gsize wanted,
                       ReticleError *error)
{
    return RETICLE_FAIL(
        error, DAMAGED, "the buffer holds %zu bytes, but the caps' %dx%d %s takes %zu", size,
        layout->width, layout->height, reticle_format_info(layout->format)->name, wanted);
}

static bool cannot_map(GstBuffer *buffer, ReticleError *error)
{
    return gst_reticle_cuda_context_of(buffer)
               ? RETICLE_FAIL(error, DEVICE, "CUDA: the buffer cannot be copied to or from the GPU")
               : RETICLE_FAIL(error, READ, "the buffer cannot be mapped");
}

void *gst_reticle_bytes_map_or_fail(GstReticleBytes *bytes, GstBuffer *buffer, GstMapFlags flags,
                                    ReticleError *error)
{
    if (!gst_reticle_bytes_map(bytes, buffer, flags))
        cannot_map(buffer, error);
    return bytes->buffer ? bytes->map.data : NULL;
}

/* A GstVideoMeta can claim any size, stride and offset. */
static bool check_video(const GstReticleLayout *layout, GstBuffer *buffer, ReticleError *error)
{
    const gsize size = gst_buffer_get_size(buffer);
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    if (!meta)
        return size >= layout->video.size || wrong_size(layout, size, layout->video.size, error);
    const gsize row_size = (gsize)layout->width * gst_reticle_layout_pixel_size(layout);
    if (meta->format != GST_VIDEO_INFO_FORMAT(&layout->video) ||
        meta->width < (guint)layout->width || meta->height < (guint)layout->height ||
        meta->stride[0] < (gssize)row_size)
        return RETICLE_FAIL(
            error, DAMAGED,
            "the buffer's video meta (%ux%u, stride %d) disagrees with the caps (%dx%d)",
            meta->width, meta->height, meta->stride[0], layout->width, layout->height);
    const gsize wanted =
        meta->offset[0] + (gsize)meta->stride[0] * (gsize)(layout->height - 1) + row_size;
    return size >= wanted || wrong_size(layout, size, wanted, error);
}

static bool map_video(GstReticleFrame *frame, const GstReticleLayout *layout, GstBuffer *buffer,
                      GstMapFlags flags, ReticleScratch *swap, ReticleError *error)
{
    if (!check_video(layout, buffer, error))
        return false;
    if (!gst_video_frame_map(&frame->video, &layout->video, buffer,
                             flags | GST_VIDEO_FRAME_MAP_FLAG_NO_REF))
        return cannot_map(buffer, error);
    frame->buffer = buffer;
    frame->is_video = true;
    frame->image = (ReticleImage){GST_VIDEO_FRAME_PLANE_DATA(&frame->video, 0),
                                  GST_VIDEO_FRAME_PLANE_STRIDE(&frame->video, 0), layout->width,
                                  layout->height, layout->format};
    if (GST_VIDEO_INFO_FORMAT(&layout->video) != GST_VIDEO_FORMAT_GRAY16_BE || !swap)
        return true;

    const ReticleImage big_endian = frame->image;
    frame->image = reticle_image_packed(
        reticle_scratch_reserve(swap, gst_reticle_layout_pixels(layout), 2, error), layout->width,
        layout->height, layout->format);
    if (frame->image.data)
        reticle_convert_swap16(&big_endian, &frame->image);
    return frame->image.data != NULL;
}

static bool map_own(GstReticleFrame *frame, const GstReticleLayout *layout, GstBuffer *buffer,
                    GstMapFlags flags, ReticleError *error)
{
    /* A projection's last plane may be padded like the others. Any more would be data lost, but
     * for the padding that the copy of a device buffer gains. */
    const gsize size = gst_buffer_get_size(buffer), wanted = gst_reticle_layout_size(layout);
    const gsize most = gst_reticle_cuda_context_of(buffer)             ? G_MAXSIZE
                       : layout->media == GST_RETICLE_MEDIA_PROJECTION ? GST_ROUND_UP_64(wanted)
                                                                       : wanted;
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4 && (size < wanted || size > most))
        return wrong_size(layout, size, wanted, error);
    if (!gst_buffer_map(buffer, &frame->map, flags))
        return cannot_map(buffer, error);
    frame->buffer = buffer;
    if (layout->media == GST_RETICLE_MEDIA_SCALAR)
        frame->image =
            reticle_image_packed(frame->map.data, layout->width, layout->height, layout->format);
    if (layout->media != GST_RETICLE_MEDIA_PROJECTION)
        return true;
    if ((guintptr)frame->map.data % sizeof(int64_t) != 0)
        return RETICLE_FAIL(error, INVALID, "the projection's memory is not aligned to 8 bytes");
    frame->projection =
        reticle_projection_view(frame->map.data, layout->width, layout->height, layout->format);
    return true;
}

bool gst_reticle_frame_map(GstReticleFrame *frame, const GstReticleLayout *layout,
                           GstBuffer *buffer, GstMapFlags flags, ReticleScratch *swap,
                           ReticleError *error)
{
    *frame = (GstReticleFrame){0};
    if (layout->media == GST_RETICLE_MEDIA_NONE)
        return RETICLE_FAIL(error, INVALID,
                            "a buffer came before any caps; give them in a caps filter");
    const bool mapped = layout->media == GST_RETICLE_MEDIA_VIDEO
                            ? map_video(frame, layout, buffer, flags, swap, error)
                            : map_own(frame, layout, buffer, flags, error);
    if (!mapped)
        gst_reticle_frame_unmap(frame);
    return mapped;
}

void gst_reticle_frame_unmap(GstReticleFrame *frame)
{
    if (frame->buffer && frame->is_video)
        gst_video_frame_unmap(&frame->video);
    else if (frame->buffer)
        gst_buffer_unmap(frame->buffer, &frame->map);
    frame->buffer = NULL;
}
