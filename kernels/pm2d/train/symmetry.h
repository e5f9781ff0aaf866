/* Symmetry analysis: finds the rotations and translations under which a model resembles itself. */
#pragma once

#include "pm2d/model/align.h"

/* Fills the model's ambiguities, and its order of symmetry unless the user set one. `scene` is the
 * model's own picture, in which the anchor lies at `anchor`. `contours` holds all the edges of each
 * level. */
bool pm2d_analyse_symmetry(ReticlePm2dModel *model, const Pm2dScene *scene, GeoPoint anchor,
                           const Pm2dEdgeSet *contours, ReticleError *error);
