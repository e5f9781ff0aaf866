/* Draws an ideal shape as a sharp camera would see it, and outlines the model of a drawing. */
#pragma once

#include "pm2d/train/trainer_private.h"
#include "pm2d/train/view.h"

/* Fills an empty view. The shape's centre is the picture's. */
bool pm2d_draw_shape(const Pm2dShape *shape, Pm2dView *view, ReticleError *error);

/* Returns the shape's order of rotational symmetry, or RETICLE_PM2D_ROUND. */
int pm2d_shape_symmetry(const Pm2dShape *shape);

/* Moves the strokes of each level's outline onto the drawing's contours. A coarse level rounds
 * corners and widens small holes, which would look like a misread drawing. The search's edge points
 * stay where they are, because a frame's levels have the same distortion. */
bool pm2d_trace_drawing(const ReticleDrawing *drawing, const DrawingLayout *layout,
                        ReticlePm2dModel *model, ReticleError *error);
