/* Pictures of scalar frames and projections. */
#pragma once

#include "fold/projection.h"

typedef enum {
    RETICLE_VIEW_MEAN,
    RETICLE_VIEW_SUM,
    RETICLE_VIEW_MAX,
    RETICLE_VIEW_COUNT,
} ReticleViewPlane;

typedef enum {
    RETICLE_VIEW_LINEAR,
    RETICLE_VIEW_LOG,
} ReticleViewScale;

typedef enum {
    RETICLE_COLORMAP_GRAY,
    RETICLE_COLORMAP_VIRIDIS,
    RETICLE_COLORMAP_INFERNO,
} ReticleColormap;

typedef struct {
    /* The values at the colour map's ends. One that is not finite is chosen so that 0.1% of the
     * pixels lie beyond it, which keeps hot pixels from flattening the picture. */
    double min, max;
    ReticleViewScale scale;
    ReticleColormap colormap;
    bool blue_first; /* BGRA instead of RGBA */
} ReticleViewSettings;

/* Both fill a U32 picture of the input's size. Pixels with no reading (sentinels, NaN, a count of
 * 0) get a slate blue that no colour map has. */
RETICLE_API void reticle_view_frame(const ReticleImage *frame, ReticleSentinel sentinel,
                                    const ReticleViewSettings *settings,
                                    const ReticleImage *picture, int n_threads);
RETICLE_API void reticle_view_projection(const ReticleProjection *projection,
                                         ReticleViewPlane plane,
                                         const ReticleViewSettings *settings,
                                         const ReticleImage *picture, int n_threads);

/* Draws a cyan line along the border of the marked pixels, one byte each, thick enough to
 * survive scaling the picture to a screen. */
RETICLE_API void reticle_view_outline(const uint8_t *marks, bool blue_first,
                                      const ReticleImage *picture);

/* Tints a U32 BGRx picture with a spread bitmap of either form, whose pixels are 2^level times as
 * large. A bin's hue is its direction, and where there are no bits the picture only darkens. */
RETICLE_API void reticle_view_orientations(const ReticleImage *spread, int level,
                                           const ReticleImage *picture);
