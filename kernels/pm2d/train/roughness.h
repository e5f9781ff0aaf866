/* Tells a ragged outline, such as that of a thresholded picture or a casting, from a smooth one. */
#pragma once

#include "edges/edges.h"

/* Finds whether most of a level's edges lie on contours that wander at random by a good part of a
 * pixel. Teeth and threads are regular, and do not count. `grey` is that level. */
bool pm2d_is_ragged(const EdgeContours *contours, const ReticleImage *grey, bool *is_ragged,
                    ReticleError *error);
