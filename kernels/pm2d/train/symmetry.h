/* Finds out, in training, how a model resembles itself when it is turned or slid. */
#pragma once

#include "pm2d/model/align.h"

/* Fills the model's symmetry, unless that is set, and its sweeps. `scene` is the model's own
 * picture, in which the anchor lies at `anchor`. `contours` has all edges of each level. */
bool pm2d_analyse_symmetry(ReticlePm2dModel *model, const Pm2dScene *scene, GeoPoint anchor,
                           const Pm2dEdgeSet *contours, ReticleError *error);
