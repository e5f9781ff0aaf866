#include "meta/layout.h"

#include "bslz4/bslz4.h"
#include "fold/projection.h"

static const char *const media_names[] = {
    [GST_RETICLE_MEDIA_VIDEO] = "video/x-raw",
    [GST_RETICLE_MEDIA_SCALAR] = "video/x-scalar",
    [GST_RETICLE_MEDIA_BSLZ4] = "video/x-bslz4",
    [GST_RETICLE_MEDIA_PROJECTION] = "video/x-frame-projection",
    [GST_RETICLE_MEDIA_BAYER] = "video/x-bayer",
};

static bool read_sentinel(GstReticleLayout *layout, const GstStructure *fields, ReticleError *error)
{
    const GValue *value = gst_structure_get_value(fields, "sentinel");
    if (!value)
        return true;
    /* A launch line turns an unquoted sentinel into a number, so any type is accepted. */
    gdouble number;
    g_autofree char *text =
        G_VALUE_HOLDS_STRING(value) ? g_value_dup_string(value) : gst_value_serialize(value);
    if (gst_structure_get_double(fields, "sentinel", &number) && ABS(number) < 1e18 &&
        number == (double)(gint64)number) {
        g_free(text);
        text = g_strdup_printf("%" G_GINT64_FORMAT, (gint64)number);
    }
    if (!reticle_sentinel_parse(text ? text : "", layout->format, &layout->sentinel, error))
        return RETICLE_FAIL_IN(error, "caps");
    return true;
}

static bool read_video(GstReticleLayout *layout, const GstCaps *caps, ReticleError *error)
{
    if (!gst_video_info_from_caps(&layout->video, caps))
        return RETICLE_FAIL(
            error, INVALID,
            "the caps do not describe a video frame of a size that GStreamer handles");
    switch (GST_VIDEO_INFO_COMP_PSTRIDE(&layout->video, 0)) {
    case 1:
    case 3:
        layout->format = RETICLE_FORMAT_U8;
        break;
    case 2:
    case 8:
        layout->format = RETICLE_FORMAT_U16;
        break;
    default:
        layout->format = RETICLE_FORMAT_U32; /* packed colour */
    }
    return true;
}

static bool read_bayer(GstReticleLayout *layout, const GstStructure *fields, ReticleError *error)
{
    const char *name = gst_structure_get_string(fields, "format");
    if (!name || strlen(name) < 4)
        return RETICLE_FAIL(error, INVALID, "the caps give no known format");
    g_strlcpy(layout->bayer_pattern, name, sizeof layout->bayer_pattern);
    GstVideoFormat grey = GST_VIDEO_FORMAT_GRAY8;
    if (name[4])
        grey =
            g_str_has_suffix(name, "be") ? GST_VIDEO_FORMAT_GRAY16_BE : GST_VIDEO_FORMAT_GRAY16_LE;
    layout->format = name[4] ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8;
    if (!gst_video_info_set_format(&layout->video, grey, (guint)layout->width,
                                   (guint)layout->height))
        return RETICLE_FAIL(error, INVALID, "the caps give a size that GStreamer does not handle");
    gst_structure_get_fraction(fields, "pixel-aspect-ratio", &layout->video.par_n,
                               &layout->video.par_d);
    return true;
}

static bool read_own_media(GstReticleLayout *layout, const GstStructure *fields,
                           ReticleError *error)
{
    if (!reticle_format_from_name(gst_structure_get_string(fields, "format"), &layout->format))
        return RETICLE_FAIL(error, INVALID, "the caps give no known format");
    layout->sentinel = reticle_sentinel_default(layout->format);
    if (layout->media == GST_RETICLE_MEDIA_SCALAR)
        gst_structure_get_int(fields, "channels", &layout->channels);
    return reticle_image_check_size(layout->width, (int64_t)layout->height * layout->channels,
                                    error);
}

static bool read_media(GstReticleLayout *layout, const GstCaps *caps, ReticleError *error)
{
    switch (layout->media) {
    case GST_RETICLE_MEDIA_VIDEO:
        return read_video(layout, caps, error);
    case GST_RETICLE_MEDIA_BAYER:
        return read_bayer(layout, gst_caps_get_structure(caps, 0), error);
    default:
        return read_own_media(layout, gst_caps_get_structure(caps, 0), error);
    }
}

bool gst_reticle_layout_from_caps(GstReticleLayout *layout, const GstCaps *caps,
                                  ReticleError *error)
{
    const GstStructure *fields = gst_caps_get_structure(caps, 0);
    GstReticleLayout read = {.channels = 1, .fps_d = 1};
    gst_video_info_init(&read.video);
    read.on_device =
        gst_caps_features_contains(gst_caps_get_features(caps, 0), GST_RETICLE_CUDA_FEATURE);
    for (guint media = GST_RETICLE_MEDIA_VIDEO; media < G_N_ELEMENTS(media_names); media++)
        if (gst_structure_has_name(fields, media_names[media]))
            read.media = (GstReticleMedia)media;
    if (!read.media || !gst_structure_get_int(fields, "width", &read.width) ||
        !gst_structure_get_int(fields, "height", &read.height))
        return RETICLE_FAIL(error, INVALID, "the caps give no frames with a width and a height");
    gst_structure_get_fraction(fields, "framerate", &read.fps_n, &read.fps_d);

    if (!reticle_image_check_size(read.width, read.height, error) ||
        !read_media(&read, caps, error) || !read_sentinel(&read, fields, error))
        return false;
    *layout = read;
    return true;
}

char *gst_reticle_sentinel_to_string(ReticleSentinel sentinel)
{
    return sentinel.enabled ? g_strdup_printf("%" G_GINT64_FORMAT, sentinel.value)
                            : g_strdup("none");
}

GstCaps *gst_reticle_layout_to_caps(const GstReticleLayout *layout)
{
    GstCaps *caps =
        gst_caps_new_simple(media_names[layout->media], "format", G_TYPE_STRING,
                            reticle_format_info(layout->format)->name, "width", G_TYPE_INT,
                            layout->width, "height", G_TYPE_INT, layout->height, NULL);
    if (layout->media == GST_RETICLE_MEDIA_SCALAR)
        gst_caps_set_simple(caps, "channels", G_TYPE_INT, layout->channels, NULL);
    if (layout->media != GST_RETICLE_MEDIA_PROJECTION)
        gst_caps_set_simple(caps, "framerate", GST_TYPE_FRACTION, layout->fps_n, layout->fps_d,
                            NULL);
    g_autofree char *sentinel = gst_reticle_sentinel_to_string(layout->sentinel);
    if (!reticle_sentinel_equal(layout->sentinel, reticle_sentinel_default(layout->format)))
        gst_caps_set_simple(caps, "sentinel", G_TYPE_STRING, sentinel, NULL);
    return caps;
}

gsize gst_reticle_layout_size(const GstReticleLayout *layout)
{
    const size_t pixels = gst_reticle_layout_pixels(layout),
                 pixel_size = gst_reticle_layout_pixel_size(layout);
    switch (layout->media) {
    case GST_RETICLE_MEDIA_VIDEO:
    case GST_RETICLE_MEDIA_BAYER:
        return layout->video.size;
    case GST_RETICLE_MEDIA_BSLZ4:
        return reticle_bslz4_bound(pixels, pixel_size, 0);
    case GST_RETICLE_MEDIA_PROJECTION:
        return reticle_projection_size(layout->width, layout->height, layout->format);
    default:
        return pixels * pixel_size * (size_t)layout->channels;
    }
}

bool gst_reticle_layout_same_shape(const GstReticleLayout *a, const GstReticleLayout *b)
{
    return a->format == b->format && a->width == b->width && a->height == b->height &&
           a->channels == b->channels;
}

bool gst_reticle_layout_can_upload(const GstReticleLayout *layout)
{
    if (layout->media == GST_RETICLE_MEDIA_BAYER)
        return false;
    return layout->media != GST_RETICLE_MEDIA_VIDEO ||
           GST_VIDEO_INFO_FORMAT(&layout->video) == GST_VIDEO_FORMAT_GRAY8 ||
           GST_VIDEO_INFO_FORMAT(&layout->video) == GST_VIDEO_FORMAT_GRAY16_LE;
}

bool gst_reticle_layout_set_period(GstReticleLayout *layout, double seconds)
{
    if (!(seconds >= 1e-7 && seconds <= 1e5))
        return false;
    /* Detectors store times in single precision, so only six significant digits are meaningful. */
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    gst_util_double_to_fraction(
        g_ascii_strtod(g_ascii_formatd(digits, sizeof digits, "%.6g", seconds), NULL),
        &layout->fps_d, &layout->fps_n);
    return true;
}

GstClockTime gst_reticle_layout_time(const GstReticleLayout *layout, guint64 n)
{
    if (layout->fps_n <= 0)
        return GST_CLOCK_TIME_NONE;
    /* The time is rounded down, as in GStreamer's own sources. */
    return gst_util_uint64_scale(n, GST_SECOND * (guint64)layout->fps_d, (guint64)layout->fps_n);
}

guint64 gst_reticle_layout_frame_at(const GstReticleLayout *layout, GstClockTime time)
{
    /* This is the last frame whose rounded-down time is not after `time`. */
    return layout->fps_n > 0 ? gst_util_uint64_scale_ceil(time + 1, (guint64)layout->fps_n,
                                                          GST_SECOND * (guint64)layout->fps_d) -
                                   1
                             : 0;
}

void gst_reticle_layout_stamp(const GstReticleLayout *layout, GstBuffer *buffer, guint64 n)
{
    GST_BUFFER_OFFSET(buffer) = n;
    GST_BUFFER_OFFSET_END(buffer) = n + 1;
    GST_BUFFER_PTS(buffer) = gst_reticle_layout_time(layout, n);
    if (GST_BUFFER_PTS_IS_VALID(buffer))
        GST_BUFFER_DURATION(buffer) =
            gst_reticle_layout_time(layout, n + 1) - GST_BUFFER_PTS(buffer);
}
