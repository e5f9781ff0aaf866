/* Holds a calibration, and moves its plane to a part's height. */
#include "calib/calibration.h"

#include <string.h>

#include "calib/calibration_private.h"
#include "calib/lens.h"
#include "core/memory.h"

struct ReticleCalibration {
    int width, height;
    bool has_plane, is_nominal;
    double table_homography[9]; /* of the calibrated plane itself */
    ReticlePm2dWorld world;     /* at the part's height */
    double from_world[9];       /* the inverse of its homography */
};

ReticleCalibration *reticle_calibration_new(int width, int height, ReticleNumbers homography,
                                            ReticleNumbers camera_matrix, ReticleNumbers distortion,
                                            ReticleError *error)
{
    ReticleCalibration calibration = {
        .width = width, .height = height, .has_plane = homography.n > 0};
    if (width < 0 || height < 0 || (width == 0) != (height == 0)) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "a calibration cannot be for frames of %dx%d pixels", width, height);
        return NULL;
    }
    if (!reticle_pm2d_world_init(&calibration.world, homography, camera_matrix, distortion, error))
        return NULL;
    memcpy(calibration.table_homography, calibration.world.homography,
           sizeof calibration.table_homography);
    geo_invert(calibration.world.homography, calibration.from_world);
    return reticle_calibration_copy(&calibration, error);
}

ReticleCalibration *reticle_calibration_copy(const ReticleCalibration *calibration,
                                             ReticleError *error)
{
    ReticleCalibration *copy = reticle_alloc(1, sizeof *copy, error);
    if (copy)
        *copy = *calibration;
    return copy;
}

void reticle_calibration_free(ReticleCalibration *calibration)
{
    reticle_free(calibration);
}

int reticle_calibration_width(const ReticleCalibration *calibration)
{
    return calibration->width;
}

int reticle_calibration_height(const ReticleCalibration *calibration)
{
    return calibration->height;
}

bool reticle_calibration_has_plane(const ReticleCalibration *calibration)
{
    return calibration->has_plane;
}

bool reticle_calibration_has_focal_length(const ReticleCalibration *calibration)
{
    return calibration->world.fx != 0 && !calibration->is_nominal;
}

void calibration_mark_nominal(ReticleCalibration *calibration)
{
    calibration->is_nominal = true;
}

const double *calibration_table_homography(const ReticleCalibration *calibration)
{
    return calibration->table_homography;
}

double reticle_calibration_pixel_size(const ReticleCalibration *calibration)
{
    const double x = calibration->width > 0 ? (calibration->width - 1) / 2.0 : 320,
                 y = calibration->height > 0 ? (calibration->height - 1) / 2.0 : 240;
    GeoPoint at[3] = {{x, y}, {x + 1, y}, {x, y + 1}};
    for (int i = 0; i < 3; i++)
        reticle_calibration_to_world(calibration, &at[i].x, &at[i].y);
    return sqrt(fabs((at[1].x - at[0].x) * (at[2].y - at[0].y) -
                     (at[2].x - at[0].x) * (at[1].y - at[0].y)));
}

bool reticle_calibration_check_size(const ReticleCalibration *calibration, int width, int height,
                                    ReticleError *error)
{
    if (calibration->width == 0 || (width == calibration->width && height == calibration->height))
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the calibration is for frames of %dx%d, and these are %dx%d; calibrate "
                        "at this size, or remove what scales or crops the frames",
                        calibration->width, calibration->height, width, height);
}

/* Moves the plane of `pose` by `height` towards the camera. The columns of `pose` are the plane's
 * two axes and its origin in the camera's coordinates, times any common factor. Returns the
 * camera's height above the plane before the move. */
static double raise_plane(double *pose, double height)
{
    double normal[3], length = 0, distance = 0;
    for (size_t k = 0; k < 3; k++) {
        const double *next = pose + 3 * ((k + 1) % 3), *last = pose + 3 * ((k + 2) % 3);
        normal[k] = next[0] * last[1] - last[0] * next[1];
        length += normal[k] * normal[k];
        distance += normal[k] * pose[3 * k + 2];
    }
    /* The normal's length is the square of the common factor. */
    length = sqrt(length);
    const double factor = sqrt(length), step = height * factor / length;
    for (size_t k = 0; k < 3; k++)
        pose[3 * k + 2] -= copysign(1, distance) * step * normal[k];
    return fabs(distance) / length / factor;
}

bool reticle_calibration_set_part_height(ReticleCalibration *calibration, double height,
                                         ReticleError *error)
{
    ReticlePm2dWorld *world = &calibration->world;
    double from_world[9];
    geo_invert(calibration->table_homography, from_world);
    if (height != 0) {
        if (!calibration->has_plane || !reticle_calibration_has_focal_length(calibration))
            return RETICLE_FAIL(
                error, INVALID,
                "part-height needs a calibration with a measured camera matrix and a "
                "homography; calibrate with views of a board and one of the plane");
        const double camera[9] = {world->fx, world->skew, world->cx, 0, world->fy,
                                  world->cy, 0,           0,         1};
        double to_rays[9], pose[9];
        geo_invert(camera, to_rays);
        geo_multiply(to_rays, from_world, pose);
        const double camera_height = raise_plane(pose, height);
        if (!(fabs(height) < camera_height))
            return RETICLE_FAIL(error, INVALID,
                                "part-height %g is not within the camera's own height of %.4g; "
                                "give it in the calibration's units",
                                height, camera_height);
        geo_multiply(camera, pose, from_world);
    }
    memcpy(calibration->from_world, from_world, sizeof from_world);
    geo_invert(from_world, world->homography);
    return true;
}

const ReticlePm2dWorld *reticle_calibration_world(const ReticleCalibration *calibration)
{
    return &calibration->world;
}

void reticle_calibration_to_world(const ReticleCalibration *calibration, double *x, double *y)
{
    const ReticlePm2dWorld *world = &calibration->world;
    const GeoPoint at = geo_project(world->homography, lens_undistort(world, (GeoPoint){*x, *y}));
    *x = at.x;
    *y = at.y;
}

void reticle_calibration_to_pixel(const ReticleCalibration *calibration, double *x, double *y)
{
    const GeoPoint at =
        lens_distort(&calibration->world, geo_project(calibration->from_world, (GeoPoint){*x, *y}));
    *x = at.x;
    *y = at.y;
}
