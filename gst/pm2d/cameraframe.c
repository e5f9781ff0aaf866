#include "cameraframe.h"

double pm2d_pixel_aspect(const GstReticleLayout *layout)
{
    /* Some sources say 0/1 when they do not know. */
    const GstVideoInfo *video = &layout->video;
    return video->par_n > 0 && video->par_d > 0 ? (double)video->par_n / video->par_d : 1;
}

/* A mapped frame's first plane is little-endian whatever its caps say. */
static char *format_name(const GstReticleLayout *layout)
{
    if (layout->media == GST_RETICLE_MEDIA_BAYER)
        return g_strconcat(layout->bayer_pattern,
                           layout->format == RETICLE_FORMAT_U16 ? "16le" : "", NULL);
    switch (GST_VIDEO_INFO_FORMAT(&layout->video)) {
    case GST_VIDEO_FORMAT_GRAY16_BE:
        return g_strdup("GRAY16_LE");
    case GST_VIDEO_FORMAT_Y41B: /* its chroma is too coarse to place an edge */
        return g_strdup("GRAY8");
    default:
        return g_strdup(GST_VIDEO_INFO_NAME(&layout->video));
    }
}

static bool describe_yuv(ReticleConverter *converter, const GstVideoInfo *video,
                         ReticleError *error)
{
    double kr, kb;
    if (!gst_video_color_matrix_get_Kr_Kb(video->colorimetry.matrix, &kr, &kb))
        return true;
    return reticle_converter_set_yuv(converter, kr, kb,
                                     video->colorimetry.range == GST_VIDEO_COLOR_RANGE_0_255,
                                     video->chroma_site & GST_VIDEO_CHROMA_SITE_H_COSITED, error);
}

ReticleConverter *pm2d_converter_new(const GstReticleLayout *layout, bool to_square_pixels,
                                     ReticleError *error)
{
    g_autofree char *name = format_name(layout);
    g_autoptr(ReticleConverter) converter =
        reticle_converter_new(name, layout->width, layout->height, error);
    if (!converter || !describe_yuv(converter, &layout->video, error))
        return NULL;
    if (to_square_pixels &&
        !reticle_converter_set_pixel_aspect(converter, pm2d_pixel_aspect(layout), error)) {
        reticle_error_prefix(error, "pixel-aspect-ratio=%d/%d", layout->video.par_n,
                             layout->video.par_d);
        return NULL;
    }
    return g_steal_pointer(&converter);
}

/* Mapping a frame checks only its first plane, and only its whole pixels. A GstVideoMeta can claim
 * anything of the others. */
static bool check_components(const GstVideoFrame *video, ReticleError *error)
{
    for (guint c = 0; c < GST_VIDEO_FRAME_N_COMPONENTS(video); c++) {
        const guint plane = GST_VIDEO_FRAME_COMP_PLANE(video, c);
        const GstMapInfo *map = &video->map[video->meta ? plane : 0];
        const gint64 top = (gint64)((guintptr)video->data[plane] - (guintptr)map->data),
                     bottom = top + (gint64)video->info.stride[plane] *
                                        (GST_VIDEO_FRAME_COMP_HEIGHT(video, c) - 1);
        const gint64 row_size =
            (gint64)GST_VIDEO_FRAME_COMP_WIDTH(video, c) * GST_VIDEO_FRAME_COMP_PSTRIDE(video, c);
        if (MIN(top, bottom) < 0 || MAX(top, bottom) + row_size > (gint64)map->size)
            return RETICLE_FAIL(error, DAMAGED,
                                "plane %u of the frame (stride %d) reaches outside its memory of "
                                "%zu bytes",
                                plane, video->info.stride[plane], map->size);
    }
    return true;
}

bool pm2d_frame_to_grey(ReticleConverter *converter, const GstReticleFrame *frame, ReticleMix mix,
                        const ReticleImage *grey, int n_threads, ReticleError *error)
{
    ReticleImage planes[3] = {frame->image};
    if (frame->is_video) {
        if (!check_components(&frame->video, error))
            return false;
        for (guint i = 1; i < GST_VIDEO_FRAME_N_PLANES(&frame->video); i++)
            planes[i] =
                (ReticleImage){.data = frame->video.data[i], .stride = frame->video.info.stride[i]};
    }
    return reticle_converter_run(converter, planes, mix, grey, n_threads, error);
}

bool pm2d_frame_to_colours(ReticleConverter *converter, const GstReticleFrame *frame,
                           ReticleScratch *memory, ReticleImage planes[3], int n_threads,
                           ReticleError *error)
{
    static const ReticleChannel channels[] = {RETICLE_CHANNEL_RED, RETICLE_CHANNEL_GREEN,
                                              RETICLE_CHANNEL_BLUE};
    const ReticleImage shape = reticle_converter_grey_shape(converter);
    const size_t plane_size = (size_t)shape.stride * (size_t)shape.height;
    if (!reticle_scratch_reserve(memory, 3, plane_size, error))
        return false;
    for (size_t c = 0; c < 3; c++) {
        planes[c] = shape;
        planes[c].data = (char *)memory->data + c * plane_size;
        if (!pm2d_frame_to_grey(converter, frame, reticle_mix_of_channel(channels[c]), &planes[c],
                                n_threads, error))
            return false;
    }
    return true;
}
