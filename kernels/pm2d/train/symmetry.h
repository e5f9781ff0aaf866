/* Symmetry analysis: finds the rotations and translations under which a model resembles itself. */
#pragma once

#include "pm2d/model/align.h"

/* Fills the model's ambiguities, and its order of symmetry unless the user set one. `scene` is the
 * model's own picture, in which the anchor lies at `anchor`. `contours` holds all the edges of each
 * level. */
bool pm2d_analyse_symmetry(ReticlePm2dModel *model, const Pm2dScene *scene, GeoPoint anchor,
                           const Pm2dEdgeSet *contours, ReticleError *error);

/* Looks among `marks`, which are edges of one level, for those that tell the model's rotations
 * apart. If there are enough, it fills the model's ambiguity `marks`, and lowers its order of
 * symmetry. `grey` is the pyramid of the model's picture, and `min_contrast` the weakest that
 * counts for the model's own edges. `marks` is changed. */
bool pm2d_analyse_marks(ReticlePm2dModel *model, const ReticleImage *grey, GeoPoint anchor,
                        const Pm2dEdgeSet *contours, int level, Pm2dEdgeSet *marks,
                        float min_contrast, ReticleError *error);
