/* The mapping from pixels to the world, against closed forms. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "pm2d/world.h"

#define NUMBERS(...) \
    ((ReticleNumbers){(const double[]){__VA_ARGS__}, N_ELEMENTS(((const double[]){__VA_ARGS__}))})
#define NONE ((ReticleNumbers){0})

#define FX 900.0
#define FY 950.0
#define CX 640.0
#define CY 500.0
#define CAMERA NUMBERS(FX, 0, CX, 0, FY, CY, 0, 0, 1)

static ReticlePm2dPlace place(ReticleNumbers homography, ReticleNumbers camera,
                              ReticleNumbers distortion, ReticlePm2dPlace pixel)
{
    ReticlePm2dWorld world;
    ReticleError error;
    CHECK_THAT(reticle_pm2d_world_init(&world, homography, camera, distortion, &error), "%s",
               error.message);
    return reticle_pm2d_world_place(&world, pixel);
}

static bool is_near(ReticlePm2dPlace got, double x, double y, double angle)
{
    return hypot(got.x - x, got.y - y) < 1e-9 && fabs(got.angle - angle) < 1e-6;
}

static void a_homography_maps_positions_and_angles(Check *check)
{
    const ReticlePm2dPlace pixel = {100, 40, 30};
    CHECK(is_near(place(NONE, NONE, NONE, pixel), 100, 40, 30));
    /* Angles stay counter-clockwise for the camera, whichever way the world's y axis points. */
    CHECK(is_near(place(NUMBERS(0.5, 0, 7, 0, -0.5, 3, 0, 0, 1), NONE, NONE, pixel), 57, -17, 30));
    /* This world's x axis points down the frame, 90 degrees clockwise from the frame's. */
    CHECK(is_near(place(NUMBERS(0, 1, 0, 1, 0, 0, 0, 0, 1), NONE, NONE, pixel), 40, 100, 120));
    /* Stretching y by 3 turns a slope of tan(30 degrees) into tan(60 degrees). */
    CHECK(is_near(place(NUMBERS(1, 0, 0, 0, 3, 0, 0, 0, 1), NONE, NONE, pixel), 100, 120, 60));
    const ReticlePm2dPlace far = place(NUMBERS(1, 0, 0, 0, 1, 0, 0.01, 0, 1), NONE, NONE, pixel);
    CHECK(far.x == 50 && far.y == 20);
}

/* Applies the radial, tangential and thin-prism terms of the lens model to a pixel. */
static ReticlePm2dPlace through_lens(const double *d, double column, double row)
{
    const double x = (column - CX) / FX, y = (row - CY) / FY, r = hypot(x, y);
    const double gain = (1 + d[0] * pow(r, 2) + d[1] * pow(r, 4) + d[4] * pow(r, 6)) /
                        (1 + d[5] * pow(r, 2) + d[6] * pow(r, 4) + d[7] * pow(r, 6));
    const double u = gain * x + 2 * d[2] * x * y + d[3] * (3 * x * x + y * y) + d[8] * pow(r, 2) +
                     d[9] * pow(r, 4);
    const double v = gain * y + d[2] * (x * x + 3 * y * y) + 2 * d[3] * x * y + d[10] * pow(r, 2) +
                     d[11] * pow(r, 4);
    return (ReticlePm2dPlace){CX + FX * u, CY + FY * v, 0};
}

static void undistortion_inverts_the_lens_model(Check *check)
{
    const size_t counts[] = {4, 5, 8, 12};
    for (size_t trial = 0; trial < 200; trial++) {
        const size_t n = counts[trial % N_ELEMENTS(counts)];
        double d[12] = {reticle_random_uniform(&check->random, -0.15, 0.15)};
        for (size_t i = 1; i < n; i++)
            d[i] = reticle_random_uniform(&check->random, -0.01, 0.01);
        const double x = reticle_random_uniform(&check->random, 0, 2 * CX);
        const double y = reticle_random_uniform(&check->random, 0, 2 * CY);

        /* The pixel's angle is that of a short step along +x, as the lens shows it. */
        ReticlePm2dPlace pixel = through_lens(d, x, y);
        const ReticlePm2dPlace from = through_lens(d, x - 0.1, y), to = through_lens(d, x + 0.1, y);
        pixel.angle = atan2(from.y - to.y, to.x - from.x) * 180 / M_PI;
        const ReticlePm2dPlace got = place(NONE, CAMERA, (ReticleNumbers){d, n}, pixel);
        CHECK_THAT(hypot(got.x - x, got.y - y) < 1e-8 && fabs(got.angle) < 1e-4,
                   "(%g, %g) came back as (%g, %g) at %g degrees", x, y, got.x, got.y, got.angle);
    }
}

/* A sensor tilted by t about the x axis shows the ray (0, y) at y / (cos t - y sin t). */
static void a_tilted_sensor_is_undone(Check *check)
{
    const double tilt = 0.1, y = 0.4;
    const ReticlePm2dPlace pixel = {CX, CY + FY * y / (cos(tilt) - y * sin(tilt)), 0};
    const ReticlePm2dPlace got =
        place(NONE, CAMERA, NUMBERS(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, tilt, 0), pixel);
    CHECK(is_near(got, CX, CY + FY * y, 0));
}

static void a_pixel_with_no_world_position_gives_nan(Check *check)
{
    const ReticlePm2dPlace on_horizon =
        place(NUMBERS(1, 0, 0, 0, 1, 0, 0, 1, -64), NONE, NONE, (ReticlePm2dPlace){5, 64, 0});
    CHECK(isnan(on_horizon.x) && isnan(on_horizon.y) && isnan(on_horizon.angle));

    /* r - r^3 / 2 is at most 0.544, so no ray is seen at a radius of 0.6. */
    const ReticleNumbers barrel = NUMBERS(-0.5, 0, 0, 0);
    CHECK(isfinite(place(NONE, CAMERA, barrel, (ReticlePm2dPlace){CX + 0.5 * FX, CY, 0}).x));
    CHECK(isnan(place(NONE, CAMERA, barrel, (ReticlePm2dPlace){CX + 0.6 * FX, CY, 0}).x));
}

static bool is_refused(ReticleNumbers homography, ReticleNumbers camera, ReticleNumbers distortion,
                       const char *cause)
{
    ReticlePm2dWorld world;
    ReticleError error;
    return !reticle_pm2d_world_init(&world, homography, camera, distortion, &error) &&
           error.code == RETICLE_ERROR_INVALID && strstr(error.message, cause);
}

static void an_unusable_calibration_is_refused(Check *check)
{
    CHECK(is_refused(NUMBERS(1, 0, 0, 1), NONE, NONE, "homography has 4 numbers"));
    CHECK(is_refused(NUMBERS(1, 0, 0, 0, NAN, 0, 0, 0, 1), NONE, NONE, "number 5 of homography"));
    CHECK(is_refused(NUMBERS(0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9), NONE, NONE, "singular"));
    CHECK(is_refused(NONE, NONE, NUMBERS(0, 0, 0, 0), "needs camera-matrix"));
    CHECK(is_refused(NONE, CAMERA, NUMBERS(0, 0, 0, 0, 0, 0), "distortion has 6 numbers"));
    CHECK(is_refused(NONE, NUMBERS(FX, 0, 0, 0, FY, 0, CX, CY, 1), NONE, "row by row"));
    /* A tiny determinant that comes from the world's unit is not singular. */
    CHECK(!is_refused(NUMBERS(1e-9, 0, 0, 0, 1e-9, 0, 0, 0, 1), NONE, NONE, ""));
}

static const CheckCase calib_cases[] = {
    {"calib: a homography maps positions and angles", a_homography_maps_positions_and_angles, 0},
    {"calib: undistortion inverts the lens model", undistortion_inverts_the_lens_model, 0},
    {"calib: a tilted sensor is undone", a_tilted_sensor_is_undone, 0},
    {"calib: a pixel with no world position gives NaN", a_pixel_with_no_world_position_gives_nan,
     0},
    {"calib: an unusable calibration is refused", an_unusable_calibration_is_refused, 0},
    {0},
};
CHECK_REGISTER(calib_cases)
