/* Draws an ideal shape as a sharp camera would see it. */
#pragma once

#include "pm2d/train/trainer_private.h"
#include "pm2d/train/view.h"

/* Fills an empty view. The shape's centre is the picture's. */
bool pm2d_draw_shape(const Pm2dShape *shape, Pm2dView *view, ReticleError *error);

/* Returns the shape's order of rotational symmetry, or RETICLE_PM2D_ROUND. */
int pm2d_shape_symmetry(const Pm2dShape *shape);
