/* Calibrates a camera from several views of a board. */
#pragma once

#include "views.h"

/* Fills `outcome`. The calibration has a homography if the first view is of the plane. Views and
 * corners that disagree with the rest are removed from `views`. */
bool lens_fit(GArray *views, Outcome *outcome, ReticleError *error);

/* Returns how far the lens moves the frame's corners, as a fraction of their distance from the
 * centre. That is infinite if the model folds back before a corner, as a polynomial that was fitted
 * to the middle of the frame may. */
double lens_distortion(const ReticleCalibration *calibration);
