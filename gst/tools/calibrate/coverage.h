/* How much of the frame a calibration's points cover, as a picture. */
#pragma once

#include "outcome.h"

/* Draws the points with their errors, the part of the frame that they do not cover, and the world's
 * axes. Returns raw video, or NULL if there is no memory for it. */
GstSample *coverage_draw(const Outcome *outcome);
