/* The points of a calibrator's fit, for drawing them. This header is not installed. */
#pragma once

#include "calib/calibrator.h"
#include "geometry/geometry.h"

/* A corner or a point that was measured. */
typedef struct {
    double x, y;   /* its pixel */
    double dx, dy; /* from there to where the calibration expects it */
    bool is_used;
    bool is_on_plane; /* it defines the world, and not only the lens */
} Residual;

RETICLE_API const Residual *reticle_calibrator_residuals(const ReticleCalibrator *calibrator,
                                                         size_t *n);

#define N_SIDES 64

/* A convex polygon around the used points: how far they reach in each direction. */
typedef struct {
    GeoPoint directions[N_SIDES];
    double reach[N_SIDES];
} Outline;

RETICLE_API Outline reticle_calibrator_outline(const ReticleCalibrator *calibrator);
