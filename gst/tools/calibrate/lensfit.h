/* Calibrates a camera from several views of a board. */
#pragma once

#include "views.h"

/* Fills `outcome`. The calibration has a homography if the first view is of the plane. Views and
 * corners that disagree with the rest are removed from `views`. */
bool lens_fit(GArray *views, Outcome *outcome, ReticleError *error);

/* Returns whether the lens model gives every pixel on the frame's border a ray. A polynomial that
 * was fitted to the middle of the frame may fold back before the corners. */
bool lens_covers_frame(const ReticleCalibration *calibration);
