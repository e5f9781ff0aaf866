/* Runs reticle-opencv, the program beside this one that has OpenCV. */
#pragma once

#include "calib/calibrator.h"

/* A ReticleBoardFinder for packed pictures, and a ReticleCameraFitter. The error is INVALID if
 * OpenCV refuses the input. reticle_opencv.cpp describes the two jobs. */
bool opencv_find(void *data, const ReticleImage *grey, int longer_side, int grid[2],
                 double *corners, ReticleError *error);
bool opencv_fit(void *data, ReticleNumbers views, int width, int height, int n_terms,
                bool has_square_pixels, double *answer, size_t n_answer, ReticleError *error);

/* Whether one of those failed because the program or its libraries are not installed. */
bool opencv_is_missing(const ReticleError *error);
