/* A search through a calibration. It runs in the pixels of the top view, whose pyramid is warped
 * from the frame's. Only the probes of level 0 read the frame itself, so level 0 of the top view is
 * made only for a model so small that the descent needs it. */
#pragma once

#include "pm2d/search/state.h"

/* Returns the planes of the frame's own pyramid that such a search reads. */
ReticlePm2dPlanes pm2d_calibrated_planes(void);

/* Makes the top view's pyramid in `memory`, with the `wanted` planes. `of_frame` is the frame's
 * pyramid, with pm2d_calibrated_planes(). */
bool pm2d_warp_pyramid(const ReticleTopView *view, const ReticlePm2dPyramid *of_frame,
                       ReticlePm2dPlanes wanted, ReticleScratch memory[2],
                       ReticlePm2dPyramid *pyramid, int n_threads, ReticleError *error);
