/* Works out where an element such as videoscale, videocrop or videoflip has moved the pixels, from
 * the arguments with which it transforms a buffer's metas. */
#pragma once

#include <gst/video/video.h>
#include <stdbool.h>

#include "core/api.h"

/* Takes the pixel (x, y) to (xx * x + xy * y + x0, yx * x + yy * y + y0). Pixel centres lie at
 * whole coordinates on both sides. */
typedef struct {
    double xx, xy, x0;
    double yx, yy, y0;
} GstReticleAffine;

static inline bool gst_reticle_affine_is_identity(const GstReticleAffine *map)
{
    return map->xx == 1 && map->xy == 0 && map->x0 == 0 && map->yx == 0 && map->yy == 1 &&
           map->y0 == 0;
}

/* Reads the `type` and `data` of a GstMetaTransformFunction that is called for the buffer `from`.
 * Returns false if they do not say where the pixels went; coordinates must then be dropped. */
bool gst_reticle_video_transform_parse(GstReticleAffine *map, GQuark type, gconstpointer data,
                                       GstBuffer *from);

/* Notes on a writable buffer that `element` has put coordinates on it. Before GStreamer 1.28, a
 * scaler does not say whether it adds borders, so it is looked up in that element's pipeline. */
RETICLE_API void gst_reticle_video_transform_prepare(GstBuffer *buffer, GstElement *element);

/* The rectangle of its output that a scaler such as videoscale fills with the picture. */
RETICLE_API GstVideoRectangle gst_reticle_scaled_picture(GstElement *scaler, const GstVideoInfo *in,
                                                         const GstVideoInfo *out);
