/* A top view: the picture that a distortion-free camera would take of a calibration's plane from
 * straight above. Parts have the same size and shape everywhere in it.
 *
 * At the frame's centre, the top view has the frame's orientation and as many pixels per area. It
 * covers the frame, except where the plane lies so far away that a pixel of the frame would cover
 * more than 16 of its own. */
#pragma once

#include "../core/image.h"
#include "calibration.h"

/* A top view never changes, so any number of threads may share it. It holds no picture. */
typedef struct ReticleTopView ReticleTopView;

/* Makes the top view for frames of this size. It keeps a copy of the calibration. */
RETICLE_API ReticleTopView *reticle_top_view_new(const ReticleCalibration *calibration, int width,
                                                 int height, ReticleError *error);
RETICLE_API void reticle_top_view_free(ReticleTopView *view);

RETICLE_API const ReticleCalibration *reticle_top_view_calibration(const ReticleTopView *view);

/* Returns the rectangle of all the top view's pixels. It starts at (0, 0). */
RETICLE_API ReticleRect reticle_top_view_bounds(const ReticleTopView *view);

/* Returns the rectangle of all the frame's pixels. */
RETICLE_API ReticleRect reticle_top_view_frame(const ReticleTopView *view);

/* Returns the side of a pixel of the top view, in world units. */
RETICLE_API double reticle_top_view_pixel_size(const ReticleTopView *view);

/* These move a point from the top view's pixels to the frame's, and back. */
RETICLE_API void reticle_top_view_to_frame(const ReticleTopView *view, double *x, double *y);
RETICLE_API void reticle_top_view_from_frame(const ReticleTopView *view, double *x, double *y);

/* Takes a pose in the top view's pixels to the world. It may lie any distance outside the frame. */
RETICLE_API ReticlePm2dPlace reticle_top_view_place(const ReticleTopView *view,
                                                    ReticlePm2dPlace pose);

/* Returns the smallest rectangle of the top view that holds what the frame shows of a rectangle. */
RETICLE_API ReticleRect reticle_top_view_cover(const ReticleTopView *view, ReticleRect in_frame);

/* Resamples a U8 or U16 frame bilinearly. `out` has the frame's format, and becomes the part of the
 * top view whose top left pixel is (left, top). Outside the frame, its border pixels repeat. */
RETICLE_API bool reticle_top_view_resample(const ReticleTopView *view, const ReticleImage *frame,
                                           int left, int top, const ReticleImage *out,
                                           ReticleError *error);
