/* What this project's own code knows of a calibration beyond its public functions. */
#pragma once

#include "calib/calibration.h"

/* Records that the camera matrix only scales the distortion: its focal length was not measured. */
void calibration_mark_nominal(ReticleCalibration *calibration);

/* Returns the homography of the calibrated plane itself, whatever the part's height. */
const double *calibration_table_homography(const ReticleCalibration *calibration);

/* These give a lens as OpenCV writes it. The distortion has the fewest of 5, 8, 12 or 14
 * coefficients that hold it, or none, and points into `lens`. */
RETICLE_INLINE void calibration_camera_matrix(const ReticlePm2dWorld *lens, double matrix[9])
{
    const double values[9] = {lens->fx, lens->skew, lens->cx, 0, lens->fy, lens->cy, 0, 0, 1};
    for (int k = 0; k < 9; k++)
        matrix[k] = values[k];
}

RETICLE_INLINE ReticleNumbers calibration_distortion(const ReticlePm2dWorld *lens)
{
    static const size_t counts[] = {5, 8, 12, RETICLE_PM2D_MAX_DISTORTION};
    size_t n = RETICLE_PM2D_MAX_DISTORTION, k = 0;
    while (n > 0 && lens->distortion[n - 1] == 0)
        n--;
    while (counts[k] < n)
        k++;
    return (ReticleNumbers){lens->distortion, lens->distorted ? counts[k] : 0};
}
