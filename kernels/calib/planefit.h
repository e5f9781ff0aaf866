/* Makes a calibration from points whose place is known both in the frame and on the plane: those
 * that a robot has touched, or the corners of a checkerboard in one view. */
#pragma once

#include "calibration.h"

/* The most pairs of one fit. */
#define RETICLE_PLANE_FIT_MAX_PAIRS 200000

typedef struct ReticlePlaneFit ReticlePlaneFit;

/* Fits a homography to four or more pairs, and as many coefficients of distortion as the pairs show
 * clearly. One plane does not tell the focal length, so the camera matrix is then nominal, and the
 * calibration refuses a part's height. If `lens` is not NULL, its camera matrix and distortion are
 * kept, and only the homography is fitted. Of seven pairs or more, up to a quarter are left out if
 * they disagree with the rest.
 *
 * `numbers` has pixel x, y and world x, y of each pair. `width` and `height` are the frames' size.
 * 0 by 0 means the size of `lens`, or else any size. */
RETICLE_API ReticlePlaneFit *reticle_plane_fit_new(const double *numbers, size_t n_pairs, int width,
                                                   int height, const ReticleCalibration *lens,
                                                   ReticleError *error);
RETICLE_API void reticle_plane_fit_free(ReticlePlaneFit *fit);

/* Returns the result, which is valid as long as the fit. */
RETICLE_API const ReticleCalibration *reticle_plane_fit_calibration(const ReticlePlaneFit *fit);

/* Returns the root mean square distance, in pixels, between the pixels of the pairs that were used
 * and where the calibration puts their world points. */
RETICLE_API double reticle_plane_fit_rms(const ReticlePlaneFit *fit);

/* Returns whether the pair of this index was used, and not left out. */
RETICLE_API bool reticle_plane_fit_uses(const ReticlePlaneFit *fit, size_t pair);

/* Returns why the calibration may be wrong, or NULL. The text is valid as long as the fit. */
RETICLE_API const char *reticle_plane_fit_doubt(const ReticlePlaneFit *fit);
