/* What the CPU's pyramid and maps share with the GPU's. None of these functions reads a pixel. */
#pragma once

#include "pm2d/pyramid.h"

/* Checks the frame and the settings, and starts a pyramid with no planes. Until the contrasts are
 * computed, that of level 0 is the one in `settings`, and the others are 0. */
bool pm2d_pyramid_start(ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                        ReticlePm2dSpreadSettings settings, ReticleError *error);

/* Points the missing planes into the block, and lists them in `info.stored`. Returns their total
 * size in bytes. */
size_t pm2d_pyramid_place(ReticlePm2dPyramid *pyramid, ReticlePm2dPlanes wanted, void *block);

/* Returns the total size in bytes of the planes in `info->stored`. */
size_t pm2d_pyramid_stored_size(const ReticlePm2dPyramidInfo *info);

static inline bool pm2d_has_contrasts(const ReticlePm2dPyramidInfo *info)
{
    return info->min_contrast[1] > 0;
}

/* Fails for a background box that is empty or too large. */
bool pm2d_check_box(int width, int height, ReticleError *error);
