/* The constants that change world coordinates. core/tuning.h explains TUNED(). */
#pragma once

#include "core/tuning.h"

/* The smallest determinant of a homography that is not singular, as a fraction of the sum of the
 * magnitudes of its six products. That ratio does not depend on the units of either plane. If it is
 * lower, a singular matrix passes because of rounding. If it is higher, a valid view at a grazing
 * angle is refused. Origin: 7.5e-10 and 1.25e-9 were identical. */
#define HOMOGRAPHY_MIN_DETERMINANT TUNED(HOMOGRAPHY_MIN_DETERMINANT, 1e-9)

/* The most iterations of Newton's method that inverts the lens model. If it is lower, pixels in the
 * corners of a strongly distorted frame get no world position. If it is higher, a pixel that has no
 * position takes longer to fail. Origin: 38 and 62 were identical. */
#define UNDISTORT_MAX_ITERATIONS TUNED(UNDISTORT_MAX_ITERATIONS, 50)

/* The residual at which that iteration has converged, in focal lengths. If it is lower, rounding
 * keeps the iteration from ever converging. If it is higher, positions and angles are less exact.
 * Origin: about 500 times the rounding error of a double near 1; 7.5e-14 and 1.25e-13 passed. */
#define UNDISTORT_TOLERANCE TUNED(UNDISTORT_TOLERANCE, 1e-13)

/* The step of the forward differences that give that iteration its Jacobian, in focal lengths. If
 * it is lower, rounding spoils the derivatives. If it is higher, curvature does. Either way,
 * convergence is slower. Origin: 7.5e-7 and 1.25e-6 passed. */
#define UNDISTORT_DERIVATIVE_STEP TUNED(UNDISTORT_DERIVATIVE_STEP, 1e-6)

/* A world angle is measured between two points this many pixels ahead of the position and behind
 * it. If it is lower, the error of undistortion shows in the angle. If it is higher, the mapping's
 * curvature does. Origin: 0.1875 and 0.3125 passed. */
#define WORLD_ANGLE_BASE TUNED(WORLD_ANGLE_BASE, 0.25)

/* The top view ends where a pixel of the frame covers this many of its own. calib/topview.h states
 * the value. If it is lower, far parts of a steeply tilted plane are not searched. If it is higher,
 * the top view grows quickly towards the horizon. Origin: a part there has a quarter of its size at
 * the centre. */
#define TOP_VIEW_MAX_AREA_RATIO 16.0
