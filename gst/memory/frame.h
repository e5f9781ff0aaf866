/* Maps a buffer as the kernels' views. */
#pragma once

#include "core/memory.h"
#include "fold/projection.h"
#include "meta/layout.h"

typedef struct {
    GstBuffer *buffer; /* NULL when nothing is mapped */
    bool is_video;
    GstVideoFrame video;
    GstMapInfo map; /* unless it is video */

    ReticleImage image;           /* the grey plane, or the first channel */
    ReticleProjection projection; /* for a projection */
} GstReticleFrame;

/* Checks the buffer's size against the layout, and maps it. The caller keeps the buffer alive.
 * Big-endian pixels are read from a swapped copy in `swap`, or with none are left as they are. */
RETICLE_API bool gst_reticle_frame_map(GstReticleFrame *frame, const GstReticleLayout *layout,
                                       GstBuffer *buffer, GstMapFlags flags, ReticleScratch *swap,
                                       ReticleError *error);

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

/* The bytes of a buffer, which g_auto() unmaps. It is declared after whatever owns the buffer. */
typedef struct {
    GstBuffer *buffer;
    GstMapInfo map;
} GstReticleBytes;

/* NULL if `buffer` is, or cannot be mapped. */
static inline void *gst_reticle_bytes_map(GstReticleBytes *bytes, GstBuffer *buffer,
                                          GstMapFlags flags)
{
    bytes->buffer = buffer && gst_buffer_map(buffer, &bytes->map, flags) ? buffer : NULL;
    return bytes->buffer ? bytes->map.data : NULL;
}

/* The same for a buffer that is there. */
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
