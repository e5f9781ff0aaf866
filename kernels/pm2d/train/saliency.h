/* Tells a part's contours from what belongs to one picture of it: grain, glints and noise. */
#pragma once

#include "edges/edges.h"

/* Drops the edges that are not salient from each level's contours. `grey` is the picture's pyramid,
 * and `size` the picture's longer side without padding, in pixels. */
bool pm2d_keep_salient(EdgeContours *contours, const ReticleImage *grey, int n_levels, int size,
                       ReticleError *error);
