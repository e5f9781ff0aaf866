/* From pixels to a plane in the world: lens distortion as OpenCV models it, then a homography. */
#pragma once

#include <stddef.h>

#include "../core/error.h"

#define RETICLE_PM2D_MAX_DISTORTION 14

typedef struct {
    double homography[9];
    double fx, fy, cx, cy, skew;
    double distortion[RETICLE_PM2D_MAX_DISTORTION];
    bool distorted;
} ReticlePm2dWorld;

/* Some numbers, or none. */
typedef struct {
    const double *values;
    size_t n;
} ReticleNumbers;

/* `homography` takes undistorted pixels to the world, row by row; with none they are the world.
 * `camera_matrix` is fx, 0, cx, 0, fy, cy, 0, 0, 1. `distortion` needs it, and has the first 4, 5,
 * 8, 12 or 14 of k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4, tau x and tau y. */
RETICLE_API bool reticle_pm2d_world_init(ReticlePm2dWorld *world, ReticleNumbers homography,
                                         ReticleNumbers camera_matrix, ReticleNumbers distortion,
                                         ReticleError *error);

/* The angle is in degrees from the +x axis, counter-clockwise as the camera sees it. */
typedef struct {
    double x, y, angle;
} ReticlePm2dPlace;

/* All NaN for a pixel on the plane's horizon, or one that no ray reaches through this lens. */
RETICLE_API ReticlePm2dPlace reticle_pm2d_world_place(const ReticlePm2dWorld *world,
                                                      ReticlePm2dPlace pixel);
