/* Maps a buffer, and presents its contents as the kernels' image and projection views. */
#pragma once

#include "core/memory.h"
#include "fold/projection.h"
#include "meta/layout.h"

typedef struct {
    GstBuffer *buffer; /* NULL when nothing is mapped */
    bool is_video;
    GstVideoFrame video;
    GstMapInfo map; /* for every media type but video */

    ReticleImage image;           /* the first plane of video, or the first channel */
    ReticleProjection projection; /* for a projection */
} GstReticleFrame;

/* Checks the buffer's size against the layout, and maps it. The caller keeps the buffer alive. A
 * crop meta is applied.
 *
 * For big-endian and bottom-up frames, `image` is a little-endian, top-down copy in `scratch`. If
 * `scratch` is NULL, it shows the buffer's bytes as they are. */
RETICLE_API bool gst_reticle_frame_map(GstReticleFrame *frame, const GstReticleLayout *layout,
                                       GstBuffer *buffer, GstMapFlags flags,
                                       ReticleScratch *scratch, ReticleError *error);

/* Channels lie one below the other in a scalar frame. */
static inline ReticleImage gst_reticle_frame_channel(const GstReticleFrame *frame, int channel)
{
    ReticleImage image = frame->image;
    image.data = reticle_image_row(&image, channel * image.height);
    return image;
}

/* The start of a mapped buffer. */
static inline void *gst_reticle_frame_bytes(const GstReticleFrame *frame)
{
    return frame->is_video ? frame->video.map[0].data : frame->map.data;
}

/* Does nothing to a frame that is not mapped. */
RETICLE_API void gst_reticle_frame_unmap(GstReticleFrame *frame);

/* The mapped bytes of a buffer. Declare it with g_auto() after the variable that owns the buffer,
 * so that it is unmapped first. */
typedef struct {
    GstBuffer *buffer;
    GstMapInfo map;
} GstReticleBytes;

/* Returns the bytes, or NULL if `buffer` is NULL or cannot be mapped. */
static inline void *gst_reticle_bytes_map(GstReticleBytes *bytes, GstBuffer *buffer,
                                          GstMapFlags flags)
{
    bytes->buffer = buffer && gst_buffer_map(buffer, &bytes->map, flags) ? buffer : NULL;
    return bytes->buffer ? bytes->map.data : NULL;
}

/* The same for a buffer that is not NULL, with an error on failure. */
RETICLE_API void *gst_reticle_bytes_map_or_fail(GstReticleBytes *bytes, GstBuffer *buffer,
                                                GstMapFlags flags, ReticleError *error);

static inline void gst_reticle_bytes_unmap(GstReticleBytes *bytes)
{
    if (bytes->buffer)
        gst_buffer_unmap(bytes->buffer, &bytes->map);
    bytes->buffer = NULL;
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticleBytes, gst_reticle_bytes_unmap)
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticleFrame, gst_reticle_frame_unmap)
