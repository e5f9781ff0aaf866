/* Our caps, and GstReticleLayout: the size, pixel format and frame rate that caps give a buffer. */
#pragma once

#include <gst/video/video.h>

#include "core/image.h"

/* The caps feature of buffers on a GPU. */
#define GST_RETICLE_CUDA_FEATURE "memory:CUDAMemory"

/* Templates leave `framerate` out, so that the caps which a user types after a filesrc need not
 * give it. */
#define GST_RETICLE_SIZE "width = (int) [ 1, MAX ], height = (int) [ 1, MAX ]"
#define GST_RETICLE_INTEGER_FORMATS "format = (string) { U8, U16, U32, S8, S16, S32 }"
#define GST_RETICLE_ALL_FORMATS "format = (string) { U8, U16, U32, S8, S16, S32, F32, F64 }"

/* Formats whose first plane is the grey picture. */
#define GST_RETICLE_LUMA_FORMATS \
    "GRAY8, GRAY16_LE, GRAY16_BE, I420, YV12, NV12, NV21, NV16, NV61, NV24, Y41B, Y42B, Y444"
#define GST_RETICLE_VIDEO_CAPS(formats) \
    "video/x-raw, format = (string) { " formats " }, " GST_RETICLE_SIZE
#define GST_RETICLE_GREY_CAPS GST_RETICLE_VIDEO_CAPS(GST_RETICLE_LUMA_FORMATS)
/* GStreamer 1.22 names Bayer formats of 8 bits only. The deeper ones have the names that 1.24 gives
 * them, and keep each sample in the low bits of 16. */
#define GST_RETICLE_BAYER_DEPTHS(p) \
    p ", " p "10le, " p "10be, " p "12le, " p "12be, " p "14le, " p "14be, " p "16le, " p "16be"
/* All that the matching elements take in system memory. */
// clang-format off
#define GST_RETICLE_CAMERA_CAPS                                                                   \
    GST_RETICLE_VIDEO_CAPS(GST_RETICLE_LUMA_FORMATS ", YUY2, UYVY, YVYU, BGRx, RGBx, BGRA, RGBA, " \
                           "xRGB, xBGR, ARGB, ABGR, RGB, BGR, GBR, RGBA64_LE")                    \
    "; video/x-bayer, format = (string) { " GST_RETICLE_BAYER_DEPTHS("bggr") ", "                 \
    GST_RETICLE_BAYER_DEPTHS("gbrg") ", " GST_RETICLE_BAYER_DEPTHS("grbg") ", "                   \
    GST_RETICLE_BAYER_DEPTHS("rggb") " }, " GST_RETICLE_SIZE
// clang-format on
#define GST_RETICLE_DEVICE_GREY_CAPS \
    GST_RETICLE_VIDEO_CAPS("GRAY8, GRAY16_LE, I420, YV12, NV12, NV21, Y42B, Y444")
#define GST_RETICLE_SCALAR_CAPS(formats) "video/x-scalar, " formats ", " GST_RETICLE_SIZE
#define GST_RETICLE_PLANE_CAPS(formats) GST_RETICLE_SCALAR_CAPS(formats) ", channels = (int) 1"
#define GST_RETICLE_BSLZ4_CAPS "video/x-bslz4, " GST_RETICLE_INTEGER_FORMATS ", " GST_RETICLE_SIZE
#define GST_RETICLE_PROJECTION_CAPS \
    "video/x-frame-projection, " GST_RETICLE_ALL_FORMATS ", " GST_RETICLE_SIZE

typedef enum {
    GST_RETICLE_MEDIA_NONE, /* no caps yet */
    GST_RETICLE_MEDIA_VIDEO,
    GST_RETICLE_MEDIA_SCALAR,
    GST_RETICLE_MEDIA_BSLZ4,
    GST_RETICLE_MEDIA_PROJECTION,
    GST_RETICLE_MEDIA_BAYER,
} GstReticleMedia;

typedef struct {
    GstReticleMedia media;
    ReticleFormat
        format; /* for video, that of the first plane's pixels, or else of their samples */
    int width, height, channels;
    int fps_n, fps_d;         /* 0/1 if unknown */
    ReticleSentinel sentinel; /* from the caps, or the format's default */
    GstVideoInfo video;       /* for video; a Bayer frame is described as grey video */
    char bayer_pattern[5];    /* the colours of the first two rows, such as "rggb" */
    bool on_device;           /* the caps have memory:CUDAMemory */
} GstReticleLayout;

/* Reads fixed caps, and checks them against the size limits. */
RETICLE_API bool gst_reticle_layout_from_caps(GstReticleLayout *layout, const GstCaps *caps,
                                              ReticleError *error);

/* Caps for a layout of one of our own media types, naming its sentinel unless that is the default.
 */
RETICLE_API GstCaps *gst_reticle_layout_to_caps(const GstReticleLayout *layout);

/* The sentinel as the caps field spells it: a number, or "none". */
RETICLE_API char *gst_reticle_sentinel_to_string(ReticleSentinel sentinel);

/* A buffer's size in bytes. For bslz4, it is the most that our encoder writes. */
RETICLE_API gsize gst_reticle_layout_size(const GstReticleLayout *layout);

/* Whether two layouts have the same pixel format, size and channels, whatever their media types. */
RETICLE_API bool gst_reticle_layout_same_shape(const GstReticleLayout *a,
                                               const GstReticleLayout *b);

/* Sets the frame rate from the seconds per frame. Returns false unless those are between 100 ns and
 * 100,000 s. */
RETICLE_API bool gst_reticle_layout_set_period(GstReticleLayout *layout, double seconds);

/* The time from frame 0 to frame `n`, or GST_CLOCK_TIME_NONE without a frame rate. */
RETICLE_API GstClockTime gst_reticle_layout_time(const GstReticleLayout *layout, guint64 n);

/* The frame that is current at `time`, or 0 without a frame rate. */
RETICLE_API guint64 gst_reticle_layout_frame_at(const GstReticleLayout *layout, GstClockTime time);

/* Gives a source's buffer the offsets and times of frame `n`. */
RETICLE_API void gst_reticle_layout_stamp(const GstReticleLayout *layout, GstBuffer *buffer,
                                          guint64 n);

/* Whether we upload buffers of this layout ourselves. We do not for the colour formats that
 * GStreamer's CUDA elements know, because those expect their own plane layout. */
RETICLE_API bool gst_reticle_layout_can_upload(const GstReticleLayout *layout);

static inline size_t gst_reticle_layout_pixels(const GstReticleLayout *layout)
{
    return (size_t)layout->width * (size_t)layout->height;
}

static inline size_t gst_reticle_layout_pixel_size(const GstReticleLayout *layout)
{
    return reticle_format_info(layout->format)->size;
}
