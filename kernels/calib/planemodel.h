/* A homography and a lens, and their fit to pairs of points by least squares. */
#pragma once

#include "calib/pointpair.h"
#include "geometry/geometry.h"
#include "pm2d/world.h"

#define PLANE_HOMOGRAPHY_TERMS 8
#define PLANE_MAX_LENS_TERMS 7

/* Coordinates less `centre` and divided by `size` are near 1, which keeps the equations well
 * conditioned. */
typedef struct {
    GeoPoint centre;
    double size;
} PlaneScale;

typedef struct {
    ReticlePm2dWorld lens; /* its homography is not used */
    PlaneScale world, pixels;
    double homography[9]; /* from scaled world points to scaled undistorted pixels */
    int n_lens_terms;     /* how many of k1, p1, p2, k2, cx, cy and k3 are fitted, in this order */
} PlaneModel;

/* Returns the distance in pixels between the pair's pixel and where the model shows its world
 * point. That is infinite for a point behind the camera. */
double plane_model_error(const PlaneModel *model, ReticlePointPair pair);

/* Sets the homography by the direct linear transform, as a start for plane_model_refine(). Returns
 * false if the pairs do not determine it. */
bool plane_model_start(PlaneModel *model, const ReticlePointPair *pairs, size_t n);

/* Minimises the sum of the squared errors, and returns it. */
double plane_model_refine(PlaneModel *model, const ReticlePointPair *pairs, size_t n);

/* Writes the homography from undistorted pixels to the world. */
void plane_model_to_world(const PlaneModel *model, double homography[9]);
