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
    if (gst_reticle_cuda_context_of(buffer))
        return RETICLE_FAIL(error, DEVICE, "CUDA: the buffer cannot be copied to or from the GPU");
    return RETICLE_FAIL(error, READ, "the buffer cannot be mapped");
}

void *gst_reticle_bytes_map_or_fail(GstReticleBytes *bytes, GstBuffer *buffer, GstMapFlags flags,
                                    ReticleError *error)
{
    if (!gst_reticle_bytes_map(bytes, buffer, flags))
        cannot_map(buffer, error);
    return bytes->buffer ? bytes->map.data : NULL;
}

/* The part of the buffer's picture that the caps describe. A crop meta of the caps' size selects
 * it; one of another size is only a hint for display. */
static GstVideoRectangle picture_area(const GstReticleLayout *layout, GstBuffer *buffer)
{
    const GstVideoCropMeta *crop = gst_buffer_get_video_crop_meta(buffer);
    if (crop && crop->width == (guint)layout->width && crop->height == (guint)layout->height)
        return (GstVideoRectangle){(int)MIN(crop->x, G_MAXINT), (int)MIN(crop->y, G_MAXINT),
                                   layout->width, layout->height};
    return (GstVideoRectangle){0, 0, layout->width, layout->height};
}

/* A GstVideoMeta can claim any size, offset and stride. The stride is negative for a bottom-up
 * frame, whose offset is that of its top row. */
static bool check_video(const GstReticleLayout *layout, GstBuffer *buffer, GstVideoRectangle area,
                        ReticleError *error)
{
    const gsize size = gst_buffer_get_size(buffer);
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    const gint64 right = (gint64)area.x + area.w, bottom = (gint64)area.y + area.h;
    if ((area.x > 0 || area.y > 0) && (!meta || meta->width < right || meta->height < bottom))
        return RETICLE_FAIL(error, DAMAGED,
                            "the buffer's crop meta (%dx%d at %d,%d) reaches outside its picture",
                            area.w, area.h, area.x, area.y);
    if (!meta) {
        if (size < layout->video.size)
            return wrong_size(layout, size, layout->video.size, error);
        return true;
    }
    const gint64 row_size = right * GST_VIDEO_INFO_COMP_PSTRIDE(&layout->video, 0);
    const gint64 stride = meta->stride[0], to_last_row = stride * (bottom - 1);
    if (meta->format != GST_VIDEO_INFO_FORMAT(&layout->video) || meta->width < right ||
        meta->height < bottom || ABS(stride) < row_size ||
        (to_last_row < 0 && (gsize)-to_last_row > meta->offset[0]))
        return RETICLE_FAIL(error, DAMAGED,
                            "the buffer's video meta (%ux%u, offset %zu, stride %d) disagrees with "
                            "the caps (%dx%d)",
                            meta->width, meta->height, meta->offset[0], meta->stride[0],
                            layout->width, layout->height);
    const gsize wanted = meta->offset[0] + (gsize)(MAX(to_last_row, 0) + row_size);
    if (meta->offset[0] > size || size < wanted)
        return wrong_size(layout, size, wanted, error);
    return true;
}

/* Narrows every plane of a mapped frame to `area`. */
static void crop_planes(GstVideoFrame *video, GstVideoRectangle area)
{
    const GstVideoFormatInfo *format = video->info.finfo;
    for (guint plane = 0; plane < GST_VIDEO_FRAME_N_PLANES(video); plane++) {
        gint components[GST_VIDEO_MAX_COMPONENTS];
        gst_video_format_info_component(format, plane, components);
        const gint first = components[0];
        const ptrdiff_t skipped =
            (ptrdiff_t)(area.y >> format->h_sub[first]) * video->info.stride[plane] +
            (ptrdiff_t)(area.x >> format->w_sub[first]) * format->pixel_stride[first];
        video->data[plane] = (char *)video->data[plane] + skipped;
        video->info.offset[plane] += (gsize)skipped;
    }
    video->info.width = area.w;
    video->info.height = area.h;
}

/* GStreamer maps only the memory in which a plane starts, and a buffer may have several. */
static bool is_inside_mapping(const ReticleImage *image, const GstMapInfo *map)
{
    const uintptr_t top = (uintptr_t)image->data,
                    last = (uintptr_t)reticle_image_row(image, image->height - 1);
    const size_t row_size = (size_t)image->width * reticle_format_info(image->format)->size;
    return MIN(top, last) >= (uintptr_t)map->data &&
           MAX(top, last) + row_size <= (uintptr_t)map->data + map->size;
}

/* Replaces a big-endian or bottom-up image by a copy in `scratch`, unless that is NULL. */
static bool normalise(ReticleImage *image, const GstReticleLayout *layout, ReticleScratch *scratch,
                      ReticleError *error)
{
    const ReticleImage mapped = *image;
    const bool big_endian = GST_VIDEO_INFO_FORMAT(&layout->video) == GST_VIDEO_FORMAT_GRAY16_BE;
    if (!scratch || (!big_endian && mapped.stride > 0))
        return true;
    *image = reticle_image_packed(NULL, mapped.width, mapped.height, mapped.format);
    image->data =
        reticle_scratch_reserve(scratch, (size_t)image->height, (size_t)image->stride, error);
    if (!image->data)
        return false;
    if (big_endian)
        reticle_convert_swap16(&mapped, image);
    else
        reticle_convert_copy(&mapped, image);
    return true;
}

/* Returns the width of a video frame's first plane, in items of the layout's format. A row of
 * packed 4:2:2 holds whole pairs of pixels. */
static int plane_width(const GstReticleLayout *layout)
{
    const GstVideoFormatInfo *format = layout->video.finfo;
    if (format->n_planes == 1 && format->w_sub[1] > 0)
        return GST_ROUND_UP_2(layout->width);
    return layout->width * (format->pixel_stride[0] / (int)gst_reticle_layout_pixel_size(layout));
}

static bool map_video(GstReticleFrame *frame, const GstReticleLayout *layout, GstBuffer *buffer,
                      GstMapFlags flags, ReticleScratch *scratch, ReticleError *error)
{
    const GstVideoRectangle area = picture_area(layout, buffer);
    if (!check_video(layout, buffer, area, error))
        return false;
    if (!gst_video_frame_map(&frame->video, &layout->video, buffer,
                             flags | GST_VIDEO_FRAME_MAP_FLAG_NO_REF))
        return cannot_map(buffer, error);
    frame->buffer = buffer;
    frame->is_video = true;
    crop_planes(&frame->video, area);
    const ReticleImage mapped = {GST_VIDEO_FRAME_PLANE_DATA(&frame->video, 0),
                                 GST_VIDEO_FRAME_PLANE_STRIDE(&frame->video, 0),
                                 plane_width(layout), layout->height, layout->format};
    if ((gst_buffer_n_memory(buffer) > 1 || mapped.width != layout->width) &&
        !is_inside_mapping(&mapped, &frame->video.map[0]))
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "the buffer's first plane is spread over several memories, or cut off");
    frame->image = mapped;
    return normalise(&frame->image, layout, scratch, error);
}

/* Bayer caps give no stride. Sources pad a row to four bytes, to four pixels or not at all, and the
 * buffer's size tells which. */
static gsize bayer_stride(const GstReticleLayout *layout, gsize size)
{
    const gsize width = (gsize)layout->width, pixel_size = gst_reticle_layout_pixel_size(layout);
    const gsize strides[] = {width * pixel_size, GST_ROUND_UP_4(width) * pixel_size};
    for (size_t i = 0; i < G_N_ELEMENTS(strides); i++)
        if (size == strides[i] * (gsize)layout->height)
            return strides[i];
    return (gsize)layout->video.stride[0];
}

static bool map_bayer(GstReticleFrame *frame, const GstReticleLayout *layout, GstBuffer *buffer,
                      GstMapFlags flags, ReticleScratch *scratch, ReticleError *error)
{
    const GstVideoMeta *meta = gst_buffer_get_video_meta(buffer);
    const gsize size = gst_buffer_get_size(buffer), offset = meta ? meta->offset[0] : 0;
    const gsize row_size = (gsize)layout->width * gst_reticle_layout_pixel_size(layout);
    if (meta && (meta->stride[0] < 0 || (meta->stride[0] > 0 && (gsize)meta->stride[0] < row_size)))
        return RETICLE_FAIL(error, DAMAGED,
                            "the buffer's video meta (stride %d) disagrees with the caps (%dx%d)",
                            meta->stride[0], layout->width, layout->height);
    const gsize stride =
        meta && meta->stride[0] > 0 ? (gsize)meta->stride[0] : bayer_stride(layout, size);
    const gsize wanted = offset + stride * (gsize)(layout->height - 1) + row_size;
    if (offset > size || size < wanted)
        return wrong_size(layout, size, wanted, error);
    if (!gst_buffer_map(buffer, &frame->map, flags))
        return cannot_map(buffer, error);
    frame->buffer = buffer;
    frame->image = (ReticleImage){frame->map.data + offset, (ptrdiff_t)stride, layout->width,
                                  layout->height, layout->format};
    return normalise(&frame->image, layout, scratch, error);
}

static bool map_own_media(GstReticleFrame *frame, const GstReticleLayout *layout, GstBuffer *buffer,
                          GstMapFlags flags, ReticleError *error)
{
    /* Extra bytes would be data that nobody reads, so they are an error. The exceptions are
     * padding: after a projection's last plane, and in the copy that GStreamer makes of a device
     * buffer. */
    const gsize size = gst_buffer_get_size(buffer), wanted = gst_reticle_layout_size(layout);
    gsize max_size = wanted;
    if (gst_reticle_cuda_context_of(buffer))
        max_size = G_MAXSIZE;
    else if (layout->media == GST_RETICLE_MEDIA_PROJECTION)
        max_size = GST_ROUND_UP_64(wanted);
    if (layout->media != GST_RETICLE_MEDIA_BSLZ4 && (size < wanted || size > max_size))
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
                           GstBuffer *buffer, GstMapFlags flags, ReticleScratch *scratch,
                           ReticleError *error)
{
    *frame = (GstReticleFrame){0};
    if (layout->media == GST_RETICLE_MEDIA_NONE)
        return RETICLE_FAIL(error, INVALID,
                            "a buffer came before any caps; give them in a caps filter");
    bool mapped;
    if (layout->media == GST_RETICLE_MEDIA_VIDEO)
        mapped = map_video(frame, layout, buffer, flags, scratch, error);
    else if (layout->media == GST_RETICLE_MEDIA_BAYER)
        mapped = map_bayer(frame, layout, buffer, flags, scratch, error);
    else
        mapped = map_own_media(frame, layout, buffer, flags, error);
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
