/* Picks the marks among a level's faintest edges: dots, notches and print that stand out from the
 * surface round them, however weak they are beside the part's outline. */
#pragma once

#include "edges/edges.h"

/* Keeps the edges of such marks, in order along each. `grey` is the level that they lie in. */
bool pm2d_keep_marks(EdgeContours *contours, const ReticleImage *grey, ReticleError *error);
