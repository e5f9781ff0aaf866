/* Searches through a tilted camera with a distorting lens, and the top view that they use. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "geometry/geometry.h"
#include "pm2d/matcher.h"

enum {
    WIDTH = 400,
    HEIGHT = 320,
};

#define FOCAL_LENGTH 520.0 /* pixels */
#define DISTANCE 100.0     /* world units from the camera to the plane's origin */

/* A camera that looks down on a plane whose y axis points up. */
typedef struct {
    double matrix[9], distortion[5];
    double axes[9]; /* the columns are the world's x, y and z axes in the camera's coordinates */
} Camera;

static Camera some_camera(Check *check)
{
    const double tilt = geo_radians(reticle_random_uniform(&check->random, 15, 30)),
                 turn = reticle_random_uniform(&check->random, -M_PI, M_PI);
    const double leaning[9] = {1, 0, 0, 0, -cos(tilt), sin(tilt), 0, -sin(tilt), -cos(tilt)},
                 turning[9] = {cos(turn), -sin(turn), 0, sin(turn), cos(turn), 0, 0, 0, 1};
    Camera camera = {{FOCAL_LENGTH, 0, 203, 0, FOCAL_LENGTH, 155, 0, 0, 1},
                     {reticle_random_uniform(&check->random, -0.3, -0.1), 0.05, 1e-3, -1e-3, 0},
                     {0}};
    geo_multiply(turning, leaning, camera.axes);
    return camera;
}

/* Returns the calibration of the plane that lies `height` above the world's origin. */
static ReticleCalibration *calibration_of(const Camera *camera, double height)
{
    double pose[9], to_pixels[9], homography[9];
    memcpy(pose, camera->axes, sizeof pose);
    for (int k = 2; k < 9; k += 3)
        pose[k] = height * camera->axes[k] + (k == 8 ? DISTANCE : 0);
    geo_multiply(camera->matrix, pose, to_pixels);
    geo_invert(to_pixels, homography);
    return reticle_calibration_new(WIDTH, HEIGHT, (ReticleNumbers){homography, 9},
                                   (ReticleNumbers){camera->matrix, 9},
                                   (ReticleNumbers){camera->distortion, 5}, NULL);
}

/* Returns how far a point lies inside a drilled plate with a lug, whose length is about `size`. */
static double depth_in_plate(double size, double x, double y)
{
    const double plate = fmin(0.4 * size - fabs(x), 0.25 * size - fabs(y));
    const double lug = 0.17 * size - hypot(x - 0.3 * size, y - 0.28 * size);
    return fmin(fmax(plate, lug), hypot(x + 0.2 * size, y + 0.05 * size) - 0.1 * size);
}

static double coverage_of(double depth_in_pixels)
{
    return 0.5 + 0.5 * tanh(depth_in_pixels);
}

static ReticlePm2dModel *plate_model(Check *check, const ReticleTopView *view, int size)
{
    const int side = size + 21;
    const double pixel = reticle_top_view_pixel_size(view), centre = (side - 1) / 2.0;
    const ReticleImage picture = check_image(check, side, side, RETICLE_FORMAT_U8);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            PIXEL(&picture, uint8_t, x, y) = (uint8_t)lrint(
                50 + 150 * coverage_of(depth_in_plate(size * pixel, (x - centre) * pixel,
                                                      (centre - y) * pixel) /
                                       pixel));
    return reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
}

/* Draws a plate at each place. A U16 frame gets a white corner, which leaves the plates few of 256
 * grey levels. */
static ReticleImage plate_frame(Check *check, const ReticleTopView *view, int size,
                                const ReticlePm2dPlace *places, int n, ReticleFormat format)
{
    const ReticleImage frame = check_image(check, WIDTH, HEIGHT, format);
    const double pixel = reticle_top_view_pixel_size(view);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            double u = x, v = y, depth = -INFINITY;
            reticle_calibration_to_world(reticle_top_view_calibration(view), &u, &v);
            for (int i = 0; i < n; i++) {
                const double angle = geo_radians(places[i].angle), dx = u - places[i].x,
                             dy = v - places[i].y;
                if (fabs(dx) + fabs(dy) < 2 * size * pixel)
                    depth =
                        fmax(depth, depth_in_plate(size * pixel, dx * cos(angle) + dy * sin(angle),
                                                   dy * cos(angle) - dx * sin(angle)));
            }
            const double grey = 50 + 150 * coverage_of(depth / pixel);
            if (format == RETICLE_FORMAT_U8)
                PIXEL(&frame, uint8_t, x, y) = (uint8_t)lrint(grey);
            else
                PIXEL(&frame, UnalignedU16, x, y) =
                    (uint16_t)(x < 40 && y > 290 ? 8000 : lrint(4 * grey));
        }
    }
    return frame;
}

static ReticlePm2dPlace place_at(Check *check, const ReticleCalibration *calibration, double x,
                                 double y)
{
    reticle_calibration_to_world(calibration, &x, &y);
    return (ReticlePm2dPlace){x, y, reticle_random_uniform(&check->random, -180, 180)};
}

static void parts_are_measured_on_the_plane(Check *check)
{
    const Camera camera = some_camera(check);
    ReticleCalibration *calibration = calibration_of(&camera, 0);
    ReticleTopView *view = reticle_top_view_new(calibration, WIDTH, HEIGHT, NULL);
    /* The small plate's descent reads level 0 of the top view. */
    const int size = check->round % 3 == 2 ? 32 : 110;
    const ReticlePm2dPlace places[] = {place_at(check, calibration, 95, 90),
                                       place_at(check, calibration, 305, 225)};
    const ReticleImage frame =
        plate_frame(check, view, size, places, 2,
                    check->round % 3 == 1 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    ReticlePm2dModel *model = plate_model(check, view, size);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    reticle_pm2d_matcher_set_top_view(matcher, view);
    ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &result, check->n_threads,
                                    NULL));
    check_record(result.matches, result.n_matches * sizeof *result.matches);
    CHECK_THAT(result.n_matches == 2, "%zu matches", result.n_matches);
    for (size_t i = 0; i < 2; i++) {
        const ReticlePm2dMatch *match = &result.matches[i];
        const ReticlePm2dPlace *truth = &places[match->x > 200],
                               found = reticle_pm2d_world_place(
                                   reticle_calibration_world(calibration),
                                   (ReticlePm2dPlace){match->x, match->y, match->angle});
        const double off = hypot(found.x - truth->x, found.y - truth->y) /
                           reticle_top_view_pixel_size(view),
                     turn = fabs(remainder(found.angle - truth->angle, 360));
        CHECK_THAT(off < 0.04 && turn < 4.0 / size && match->score > 0.9,
                   "%g pixels and %g degrees off, with score %g", off, turn, match->score);
        const double centre = (size + 20) / 2.0,
                     *transform = reticle_pm2d_matcher_transform(matcher, i);
        const GeoPoint origin = geo_project(transform, (GeoPoint){centre, centre}),
                       corner = geo_project(transform, (GeoPoint){-0.5, -0.5});
        CHECK(hypot(origin.x - match->x, origin.y - match->y) < 1e-6 &&
              hypot(corner.x - match->corners[0][0], corner.y - match->corners[0][1]) < 2);
    }

    ReticlePm2dCriteria criteria = RETICLE_PM2D_CRITERIA_DEFAULTS;
    criteria.region = (ReticleRect){300, 220, 10, 10};
    options.criteria = &criteria;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &result, 1, NULL) &&
          result.n_matches == 1 && result.matches[0].x > 200);
    ReticleError error;
    const ReticleImage narrower = reticle_image_crop(&frame, 0, 0, WIDTH - 1, HEIGHT);
    CHECK(!reticle_pm2d_matcher_find(matcher, &narrower, NULL, &options, &result, 1, &error) &&
          strstr(error.message, "399x320"));
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    reticle_top_view_free(view);
    reticle_calibration_free(calibration);
}

static void edges_outside_the_frame_are_not_visible(Check *check)
{
    const Camera camera = some_camera(check);
    ReticleCalibration *calibration = calibration_of(&camera, 0);
    ReticleTopView *view = reticle_top_view_new(calibration, WIDTH, HEIGHT, NULL);
    const ReticlePm2dPlace place = place_at(check, calibration, 14, 160);
    const ReticleImage frame = plate_frame(check, view, 110, &place, 1, RETICLE_FORMAT_U8);
    ReticlePm2dModel *model = plate_model(check, view, 110);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    reticle_pm2d_matcher_set_top_view(matcher, view);
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &RETICLE_PM2D_OPTIONS_DEFAULTS, &result,
                                    1, NULL) &&
          result.n_matches == 1);
    const ReticlePm2dMatch *match = result.matches;
    CHECK_THAT(match->visible < 0.9 && match->score <= match->visible &&
                   hypot(match->x - 14, match->y - 160) < 0.1,
               "%g visible, score %g, at %g, %g", match->visible, match->score, match->x, match->y);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    reticle_top_view_free(view);
    reticle_calibration_free(calibration);
}

static void a_part_height_moves_the_plane_towards_the_camera(Check *check)
{
    const Camera camera = some_camera(check);
    ReticleCalibration *table = calibration_of(&camera, 0), *raised = calibration_of(&camera, 12);
    CHECK(reticle_calibration_set_part_height(table, 5, NULL) &&
          reticle_calibration_set_part_height(table, 12, NULL));
    double x = 30, y = 290, u = x, v = y;
    reticle_calibration_to_world(table, &x, &y);
    reticle_calibration_to_world(raised, &u, &v);
    CHECK(hypot(x - u, y - v) < 1e-9);
    reticle_calibration_to_pixel(table, &x, &y);
    CHECK(hypot(x - 30, y - 290) < 1e-6);
    ReticleError error;
    CHECK(!reticle_calibration_set_part_height(table, DISTANCE, &error) &&
          strstr(error.message, "camera's own height"));
    CHECK(!reticle_top_view_new(table, 640, 480, &error) && strstr(error.message, "400x320"));
    reticle_calibration_free(table);
    reticle_calibration_free(raised);
}

static void a_top_view_ends_short_of_the_horizon(Check *check)
{
    /* The horizon is row 50. */
    const double homography[9] = {1, 0, -200, 0, 0, 300, 0, 1, -50};
    ReticleCalibration *calibration = reticle_calibration_new(
        0, 0, (ReticleNumbers){homography, 9}, (ReticleNumbers){0}, (ReticleNumbers){0}, NULL);
    ReticleTopView *view = reticle_top_view_new(calibration, WIDTH, HEIGHT, NULL);
    CHECK(view);
    const ReticleRect bounds = reticle_top_view_bounds(view);
    double x = 200, y = 300;
    reticle_top_view_from_frame(view, &x, &y);
    CHECK(bounds.width < 3 * WIDTH && bounds.height < 3 * HEIGHT &&
          reticle_rect_contains(bounds, (int)x, (int)y));

    /* In a frame that holds its own row numbers, the top view's pixels show where they come from.
     */
    const ReticleImage frame = check_image(check, WIDTH, HEIGHT, RETICLE_FORMAT_U16),
                       out = check_image(check, 1, 1, RETICLE_FORMAT_U16);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        PIXEL(&frame, UnalignedU16, i % WIDTH, i / WIDTH) = (uint16_t)(i / WIDTH * 100);
    x = floor(bounds.width / 2.0);
    y = floor(bounds.height / 3.0);
    CHECK(reticle_top_view_resample(view, &frame, (int)x, (int)y, &out, NULL));
    reticle_top_view_to_frame(view, &x, &y);
    CHECK(fabs(PIXEL(&out, UnalignedU16, 0, 0) - 100 * y) < 5);
    reticle_top_view_free(view);
    reticle_calibration_free(calibration);
}

static const CheckCase calibrated_cases[] = {
    {"pm2d: calibrated parts are measured on the plane", parts_are_measured_on_the_plane, 3},
    {"pm2d: calibrated edges outside the frame are not visible",
     edges_outside_the_frame_are_not_visible, 0},
    {"calib: a part height moves the plane towards the camera",
     a_part_height_moves_the_plane_towards_the_camera, 0},
    {"calib: a top view ends short of the horizon", a_top_view_ends_short_of_the_horizon, 0},
    {0},
};
CHECK_REGISTER(calibrated_cases)
