/* The meta that carries pm2dspread's pyramid on a frame, and the requests by which matchers ask for
 * planes. */
#pragma once

#include <gst/gst.h>

#include "camera/mix.h"

/* The meta never changes once attached, so the branches of a tee share one pyramid. */
typedef struct {
    GstMeta meta;
    ReticlePm2dPyramidInfo info; /* on a GPU it may be incomplete: see pm2d/gpu_queued.h */
    GstBuffer *block;            /* the planes, in whichever kind of memory they were made */
    ReticlePm2dSpreadSettings settings;

    /* The pyramid is that of a grey frame with square pixels. `grey` holds that frame's packed
     * rows, or is NULL if it is the first plane of the camera's frame. */
    GstBuffer *grey;
    ReticleMix mix; /* luma for a grey camera */
    int frame_width;
    double pixel_aspect;

    /* The frame's memory, locked as shared. An element that writes to the frame in place then gets
     * a copy of it, and the different pointer shows that the pyramid is out of date. */
    GstMemory *pixels;
} GstReticlePyramidMeta;

RETICLE_API GType gst_reticle_pyramid_meta_api_get_type(void);

/* Attaches a pyramid in place of any other. The buffer must be writable and not mapped. The members
 * `meta` and `pixels` of `source` are not read. */
RETICLE_API void gst_reticle_pyramid_attach(GstBuffer *buffer, const GstReticlePyramidMeta *source);

/* The buffer's pyramid, unless its pixels or its size have changed since. */
RETICLE_API const GstReticlePyramidMeta *gst_reticle_pyramid_get(GstBuffer *buffer, int width,
                                                                 int height);

typedef struct {
    ReticlePm2dPyramid pyramid;
    GstBuffer *block; /* NULL when nothing is mapped */
    GstMapInfo map;
} GstReticlePyramidView;

/* Maps the buffer's pyramid for reading on the host, and returns false if it has none with
 * the frame's own pixels. `frame` is the buffer's grey frame, in the pyramid's mix. */
RETICLE_API bool gst_reticle_pyramid_map(GstReticlePyramidView *view, GstBuffer *buffer,
                                         const ReticleImage *frame);
RETICLE_API void gst_reticle_pyramid_unmap(GstReticlePyramidView *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(GstReticlePyramidView, gst_reticle_pyramid_unmap)

/* What a matcher asks of pm2dspread. A request for no planes says nothing of the mix. */
typedef struct {
    ReticlePm2dPlanes planes;
    ReticleMix mix;
} GstReticlePyramidRequest;

/* These add to, and read, the request of an allocation query. Planes add up, and the last mix
 * counts.
 */
RETICLE_API void gst_reticle_pyramid_query_add(GstQuery *query, GstReticlePyramidRequest request);
RETICLE_API GstReticlePyramidRequest gst_reticle_pyramid_query_parse(GstQuery *query);

/* The same request as an upstream event. It is needed because a tee with several branches drops the
 * parameters of an allocation query, and because the model may change after the query. */
RETICLE_API GstEvent *gst_reticle_pyramid_event_new(GstReticlePyramidRequest request);
RETICLE_API bool gst_reticle_pyramid_event_parse(GstEvent *event,
                                                 GstReticlePyramidRequest *request);
