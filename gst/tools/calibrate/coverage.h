/* How much of the frame a calibration's points cover, as a number and as a picture. */
#pragma once

#include "outcome.h"

/* Returns the share of the frame that lies within the outline of the used points. Outside it, the
 * lens model is extrapolated. Returns NaN if the calibration states no frame size. */
double coverage_share(const Outcome *outcome);

/* Draws the points with their errors, the part of the frame that they do not cover, and the world's
 * axes. Returns raw video, or NULL if there is no memory for it. */
GstSample *coverage_draw(const Outcome *outcome);
