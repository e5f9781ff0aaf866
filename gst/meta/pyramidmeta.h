/* The spread pyramid on a frame, and how matchers ask for its planes. */
#pragma once

#include <gst/gst.h>

#include "pm2d/pyramid.h"

/* It never changes once attached, so the branches of a tee share it. */
typedef struct {
    GstMeta meta;
    ReticlePm2dPyramidInfo info;
    GstBuffer *block; /* the planes, in whichever kind of memory they were made */

    /* The frame's memory, held as shared. An element that writes to the frame in place then gets a
     * copy, which shows that the pyramid is out of date. */
    GstMemory *pixels;
} GstReticlePyramidMeta;

RETICLE_API GType gst_reticle_pyramid_meta_api_get_type(void);

/* Replaces any pyramid on the writable buffer, which is not mapped. */
RETICLE_API void gst_reticle_pyramid_attach(GstBuffer *buffer, const ReticlePm2dPyramidInfo *info,
                                            GstBuffer *block);

/* The buffer's pyramid, unless its pixels or its size have changed since. */
RETICLE_API const GstReticlePyramidMeta *gst_reticle_pyramid_get(GstBuffer *buffer, int width,
                                                                 int height);

typedef struct {
    ReticlePm2dPyramid pyramid;
    GstBuffer *block; /* NULL when nothing is mapped */
    GstMapInfo map;
} GstReticlePyramidView;

/* Maps the buffer's pyramid for reading, if it has one, and brings it down if it is on a GPU.
 * `frame` is the buffer's grey plane. */
RETICLE_API bool gst_reticle_pyramid_map(GstReticlePyramidView *view, GstBuffer *buffer,
                                         const ReticleImage *frame);
RETICLE_API void gst_reticle_pyramid_unmap(GstReticlePyramidView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticlePyramidView, gst_reticle_pyramid_unmap)

/* Adds to, and reads, the planes that an allocation query asks for. */
RETICLE_API void gst_reticle_pyramid_query_add(GstQuery *query, ReticlePm2dPlanes planes);
RETICLE_API ReticlePm2dPlanes gst_reticle_pyramid_query_parse(GstQuery *query);

/* The same request as an upstream event. A tee with several branches drops the parameters of an
 * allocation query, and a change of model comes after it. */
RETICLE_API GstEvent *gst_reticle_pyramid_event_new(ReticlePm2dPlanes planes);
RETICLE_API bool gst_reticle_pyramid_event_parse(GstEvent *event, ReticlePm2dPlanes *planes);
