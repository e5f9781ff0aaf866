/* What the Python package may call: the installed headers, a few private ones, and the loops that
 * would be too slow in Python. generate.py makes the extension module from this file. */
#pragma once

#include <math.h>

#include "camera/mix.h"
#include "config.h"
#include "core/fletcher32.h"
#include "core/validrange.h"
#include "pm2d/results.h"
#include "reticle/reticle.h"

/* One row of the NumPy array of a frame's spots. */
typedef struct {
    double x, y;
    int64_t size;
    double intensity, resolution;
} ReticlePythonSpot;

/* Fills reticle_spot_finder_list_length() rows. Without a geometry, the resolution is NaN. */
static inline void reticle_python_list_spots(const ReticleSpotFinder *finder,
                                             const ReticleGeometry *geometry,
                                             ReticlePythonSpot *spots)
{
    ReticlePythonSpot spot = {.resolution = NAN};
    size_t size;
    for (size_t i = 0;
         reticle_spot_finder_spot(finder, i, &spot.x, &spot.y, &size, &spot.intensity); i++) {
        spot.size = (int64_t)size;
        if (geometry)
            spot.resolution = reticle_geometry_resolution(geometry, spot.x, spot.y);
        spots[i] = spot;
    }
}

/* Moves `n` pairs of x and y from the frame's pixels to the world, or back. */
static inline void reticle_python_move_points(const ReticleCalibration *calibration, bool to_world,
                                              double *points, size_t n)
{
    for (double *x = points; x < points + 2 * n; x += 2)
        (to_world ? reticle_calibration_to_world : reticle_calibration_to_pixel)(calibration, x,
                                                                                 x + 1);
}
