/* What pyramid.c shares with gpu_pyramid.c. Neither function reads a pixel. */
#pragma once

#include "pm2d/pyramid.h"

/* Checks the frame and the settings, and starts a pyramid with no planes. Until its contrasts are
 * settled, that of level 0 is the one that was asked for, and the others are 0. */
bool pm2d_pyramid_start(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                        ReticlePm2dSpreadSettings settings, ReticleError *error);

/* Points the missing planes into the block, lists them in `info.stored`, and returns their size. */
size_t pm2d_pyramid_place(ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted, void *block);

/* Fails for a background box that is empty or too large. */
bool pm2d_check_box(int width, int height, ReticleError *error);
