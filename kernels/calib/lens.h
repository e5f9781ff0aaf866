/* OpenCV's lens model, from undistorted pixels to the frame's and back. */
#pragma once

#include "geometry/geometry.h"
#include "pm2d/world.h"

/* Returns where the lens shows an undistorted pixel. */
GeoPoint lens_distort(const ReticlePm2dWorld *world, GeoPoint pixel);

/* The inverse of lens_distort(). Returns NaN past the radius at which the model folds back, where
 * there is no answer. */
GeoPoint lens_undistort(const ReticlePm2dWorld *world, GeoPoint pixel);
