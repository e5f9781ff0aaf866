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

/* The constants below make a calibration. The tuning benchmark does not vary them. They were chosen
 * on simulated cells and on two real boards, and `./run bench calibrate` measures the result. */

/* How far a corner's edges are followed, in squares. If it is lower, noise moves the corner more.
 * If it is higher, the blur of the next corner does. */
#define CORNER_REACH 0.45

/* The half-width of the band that is sampled along an edge: in squares, and at least in pixels. If
 * it is lower, a blurred edge does not fit into it. If it is higher, markers in the squares do. */
#define CORNER_BAND 0.1
#define CORNER_MIN_BAND 3.0

/* The least area of a square, in pixels. Smaller squares are all blur. */
#define CORNER_MIN_SQUARE_AREA 20.0

/* How far a corner may lie from where it is expected, in squares. At 0.5 it could be the next. */
#define CORNER_MAX_SHIFT 0.3

/* A corner's iteration ends with a step of this many pixels, and fails after this many steps. */
#define CORNER_TOLERANCE 1e-3
#define CORNER_MAX_ITERATIONS 20

/* The least correlation of a corner's samples with an ideal corner. Where a board ends, it is 0.58
 * at the most. If it is higher, blurred corners are lost. */
#define CORNER_MIN_CONTRAST 0.6

/* The most that opposite samples may differ, in standard deviations of all samples. If it is lower,
 * noisy corners are lost. If it is higher, corners under dirt or glare are kept. */
#define CORNER_MAX_ASYMMETRY 0.2

/* Points count as collinear if they spread across their line by less than this fraction of their
 * spread along it. If it is higher, the points of a narrow belt are refused. */
#define PLANE_MIN_WIDTH 0.02

/* A pair is left out if its error is this many times the median, and at least this many pixels.
 * With normal noise, 4 medians are exceeded by 1 pair in 65,000. */
#define PLANE_OUTLIER_RATIO 4.0
#define PLANE_MIN_OUTLIER 0.5

/* Before the lens is fitted, a pair is also kept if its error is within this fraction of the
 * points' radius. If it is lower, distortion passes for wrong points. */
#define PLANE_FIRST_LIMIT 0.05

/* The F statistic that further terms of distortion must reach, and the least noise in pixels that
 * it assumes. With many points, noise reaches 10 in 1 fit of 600. */
#define PLANE_MIN_F 10.0
#define PLANE_MIN_NOISE 1e-3

/* The same for k3, which grows fastest outside the points. If it is lower, k3 fits the bumps of a
 * paper board. */
#define PLANE_MIN_F_OF_K3 100.0

/* A fit is doubtful past this RMS error in pixels, and is refused past this fraction of the points'
 * radius. */
#define PLANE_DOUBTFUL_RMS 1.0
#define PLANE_MAX_RMS 0.05
