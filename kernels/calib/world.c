/* Maps pixels to a plane in the world: removes the lens distortion, then applies a homography. */
#include "pm2d/world.h"

#include <string.h>

#include "calib/lens.h"
#include "calib/tuning.h"

/* Fails unless `numbers` is empty, or has the right count and only finite values. `form` tells the
 * user what to write. */
static bool check_numbers(const char *name, ReticleNumbers numbers, bool right_count,
                          const char *form, ReticleError *error)
{
    if (numbers.n > 0 && !right_count)
        return RETICLE_FAIL(error, INVALID, "%s has %zu numbers; write %s", name, numbers.n, form);
    for (size_t i = 0; i < numbers.n; i++)
        if (!isfinite(numbers.values[i]))
            return RETICLE_FAIL(error, INVALID, "number %zu of %s is not finite", i + 1, name);
    return true;
}

/* Returns whether a 3x3 matrix's determinant vanishes beside the products that it is the sum of. */
static bool is_singular(const double *m)
{
    double determinant = 0, size = 0;
    for (int k = 0; k < 3; k++) {
        const double falling = m[k] * m[3 + (k + 1) % 3] * m[6 + (k + 2) % 3],
                     rising = m[k] * m[3 + (k + 2) % 3] * m[6 + (k + 1) % 3];
        determinant += falling - rising;
        size += fabs(falling) + fabs(rising);
    }
    return !(fabs(determinant) > HOMOGRAPHY_MIN_DETERMINANT * size);
}

bool reticle_pm2d_world_init(ReticlePm2dWorld *world, ReticleNumbers homography,
                             ReticleNumbers camera_matrix, ReticleNumbers distortion,
                             ReticleError *error)
{
    const size_t n = distortion.n;
    if (!check_numbers("homography", homography, homography.n == 9, "its 9, row by row", error) ||
        !check_numbers("camera-matrix", camera_matrix, camera_matrix.n == 9,
                       "<fx,0,cx,0,fy,cy,0,0,1>", error) ||
        !check_numbers("distortion", distortion, n == 4 || n == 5 || n == 8 || n == 12 || n == 14,
                       "4, 5, 8, 12 or 14, in OpenCV's order: k1, k2, p1, p2, k3 and so on", error))
        return false;
    *world = (ReticlePm2dWorld){.homography = {1, 0, 0, 0, 1, 0, 0, 0, 1}, .distorted = n > 0};
    if (homography.n > 0)
        memcpy(world->homography, homography.values, sizeof world->homography);
    if (is_singular(world->homography))
        return RETICLE_FAIL(error, INVALID,
                            "homography is singular: it takes the frame onto a line; "
                            "calibrate with four or more points of which no three are in line");
    if (camera_matrix.n == 0 && n > 0)
        return RETICLE_FAIL(error, INVALID,
                            "distortion needs camera-matrix, from the same calibration");
    if (camera_matrix.n == 0)
        return true;
    const double *k = camera_matrix.values;
    if (k[0] <= 0 || k[4] <= 0 || k[3] != 0 || k[6] != 0 || k[7] != 0 || k[8] != 1)
        return RETICLE_FAIL(error, INVALID,
                            "camera-matrix is not <fx,0,cx,0,fy,cy,0,0,1> with fx and fy above 0; "
                            "write it row by row");
    world->fx = k[0];
    world->skew = k[1];
    world->cx = k[2];
    world->fy = k[4];
    world->cy = k[5];
    if (n > 0)
        memcpy(world->distortion, distortion.values, n * sizeof(double));
    return true;
}

static GeoPoint to_world(const ReticlePm2dWorld *world, double x, double y)
{
    return geo_project(world->homography, lens_undistort(world, (GeoPoint){x, y}));
}

/* Returns the world vector of a short step through the pixel in the direction of `degrees`. */
static GeoPoint world_step(const ReticlePm2dWorld *world, ReticlePm2dPlace pixel, double degrees)
{
    const double dx = WORLD_ANGLE_BASE * cos(geo_radians(degrees)),
                 dy = -WORLD_ANGLE_BASE * sin(geo_radians(degrees));
    const GeoPoint from = to_world(world, pixel.x - dx, pixel.y - dy),
                   to = to_world(world, pixel.x + dx, pixel.y + dy);
    return (GeoPoint){to.x - from.x, to.y - from.y};
}

ReticlePm2dPlace reticle_pm2d_world_place(const ReticlePm2dWorld *world, ReticlePm2dPlace pixel)
{
    const GeoPoint at = to_world(world, pixel.x, pixel.y),
                   ahead = world_step(world, pixel, pixel.angle),
                   left = world_step(world, pixel, pixel.angle + 90);
    /* The sign tells whether the world's y axis is mirrored, as the camera sees it. */
    const double handedness = ahead.x * left.y - ahead.y * left.x;
    if (!isfinite(at.x + at.y + handedness))
        return (ReticlePm2dPlace){NAN, NAN, NAN};
    return (ReticlePm2dPlace){at.x, at.y,
                              geo_degrees(atan2(handedness > 0 ? ahead.y : -ahead.y, ahead.x))};
}
