/* Maps pixels to a plane in the world: removes lens distortion as OpenCV models it, then applies a
 * homography. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

#define RETICLE_PM2D_MAX_DISTORTION 14

/* A calibration. reticle_pm2d_world_init() fills it. */
typedef struct {
    double homography[9];
    double fx, fy, cx, cy, skew;
    double distortion[RETICLE_PM2D_MAX_DISTORTION];
    bool distorted;
} ReticlePm2dWorld;

/* An array of numbers. An `n` of 0 means that the argument is absent. */
typedef struct {
    const double *values;
    size_t n;
} ReticleNumbers;

/* Checks a calibration and stores it. `homography` is a 3x3 matrix, row by row, from undistorted
 * pixels to the world; without one, those pixels are the world's coordinates. `camera_matrix` is
 * fx, 0, cx, 0, fy, cy, 0, 0, 1. `distortion` needs a camera matrix, and holds the first 4, 5, 8,
 * 12 or 14 of k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tau x and tau y. */
RETICLE_API bool reticle_pm2d_world_init(ReticlePm2dWorld *world, ReticleNumbers homography,
                                         ReticleNumbers camera_matrix, ReticleNumbers distortion,
                                         ReticleError *error);

/* A position with an angle. The angle is in degrees from the +x axis, counter-clockwise as the
 * camera sees it. */
typedef struct {
    double x, y, angle;
} ReticlePm2dPlace;

/* Maps a position and an angle from pixels to the world. All three results are NaN for a pixel on
 * the plane's horizon, and for one that no ray reaches through this lens. */
RETICLE_API ReticlePm2dPlace reticle_pm2d_world_place(const ReticlePm2dWorld *world,
                                                      ReticlePm2dPlace pixel);
