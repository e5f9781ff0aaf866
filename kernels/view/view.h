/* Renders scalar frames and projections as colour pictures, and draws overlays on them. */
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
    /* The values at the two ends of the colour map. An end that is not finite is chosen
     * automatically, so that 0.1% of the pixels lie beyond it. That keeps hot pixels from darkening
     * the picture. */
    double min, max;
    ReticleViewScale scale;
    ReticleColormap colormap;
    bool blue_first; /* BGRA instead of RGBA */
} ReticleViewSettings;

/* Both functions fill a U32 picture of the input's size. Pixels with no reading (a sentinel, NaN or
 * a count of 0) are drawn in a slate blue that no colour map contains. */
RETICLE_API void reticle_view_frame(const ReticleImage *frame, ReticleSentinel sentinel,
                                    const ReticleViewSettings *settings,
                                    const ReticleImage *picture, int n_threads);
RETICLE_API void reticle_view_projection(const ReticleProjection *projection,
                                         ReticleViewPlane plane,
                                         const ReticleViewSettings *settings,
                                         const ReticleImage *picture, int n_threads);

/* Draws a cyan line along the border of the marked region. `marks` has one byte per pixel of the
 * picture. The line is thick enough to stay visible when the picture is scaled to a screen. */
RETICLE_API void reticle_view_outline(const uint8_t *marks, bool blue_first,
                                      const ReticleImage *picture);

/* Tints a U32 BGRx picture with a spread orientation bitmap (U8 for 8 bins, U16 for 16) from
 * pyramid level `level`. Each bin's hue shows its direction. Where no bit is set, the picture is
 * only darkened. */
RETICLE_API void reticle_view_orientations(const ReticleImage *spread, int level,
                                           const ReticleImage *picture);
