/* Tells a part's contours from what belongs to one picture of it: grain, glints and noise. */
#pragma once

#include "pm2d/train/levels.h"

/* Drops the edges that are not salient from each level's contours. `n_samples` is the number of
 * pictures that share those edges, or 0. */
bool pm2d_keep_salient(EdgeContours *contours, const Pm2dLevels *pyramid, size_t n_samples,
                       ReticleError *error);
