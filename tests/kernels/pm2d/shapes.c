/* Rasterises the parts of shapes.h from their signed distance, so that no picture is resampled. */
#include "shapes.h"

#include <math.h>

#define BACKGROUND 50
#define CONTRAST 150
#define MARGIN 8       /* pixels round a wheel */
#define EDGE_WIDTH 1.5 /* pixels over which the grey level rises */

const Wheel keyed_ring = {.radius = 56, .hole_radius = 36, .key_radius = 1.8};

/* Returns how far a point of the wheel's own coordinates lies inside it, in pixels. */
static double depth_in(const Wheel *wheel, double u, double v)
{
    const double distance = hypot(u, v);
    double depth =
        wheel->radius + wheel->tooth_height * cos(wheel->n_teeth * atan2(v, u)) - distance;
    if (wheel->hole_radius > 0)
        depth = fmin(depth, distance - wheel->hole_radius);
    if (wheel->key_radius > 0)
        depth =
            fmin(depth, hypot(u - (wheel->radius + wheel->hole_radius) / 2, v) - wheel->key_radius);
    return depth;
}

static int side_of(const Wheel *wheel)
{
    return 2 * (int)ceil(wheel->radius + wheel->tooth_height + MARGIN);
}

/* Fills `tile` with the wheel, whose centre is (x, y) in the tile's pixels. */
static void draw_wheel(const ReticleImage *tile, const Wheel *wheel, double x, double y,
                       double degrees)
{
    const double cosine = cos(degrees * M_PI / 180), sine = sin(degrees * M_PI / 180);
    for (int row = 0; row < tile->height; row++) {
        for (int column = 0; column < tile->width; column++) {
            const double dx = column - x, dy = row - y;
            const double depth = depth_in(wheel, dx * cosine - dy * sine, dx * sine + dy * cosine);
            const double coverage = fmin(fmax(0.5 + depth / EDGE_WIDTH, 0), 1);
            PIXEL(tile, uint8_t, column, row) = (uint8_t)lrint(BACKGROUND + CONTRAST * coverage);
        }
    }
}

ReticleImage wheel_picture(Check *check, const Wheel *wheel)
{
    const int side = side_of(wheel);
    const ReticleImage picture = check_image(check, side, side, RETICLE_FORMAT_U8);
    draw_wheel(&picture, wheel, (side - 1) / 2.0, (side - 1) / 2.0, 0);
    return picture;
}

WheelScene wheel_scene(Check *check, const Wheel *wheel, int n_columns, int n_rows)
{
    const int side = side_of(wheel);
    WheelScene scene = {check_image(check, n_columns * side, n_rows * side, RETICLE_FORMAT_U8),
                        n_columns * n_rows,
                        {{0, 0, 0}}};
    CHECK(scene.n <= MAX_WHEELS);
    for (int i = 0; i < scene.n; i++) {
        const int left = i % n_columns * side, top = i / n_columns * side;
        const ReticleImage tile = reticle_image_crop(&scene.frame, left, top, side, side);
        const double x = side / 2.0 + reticle_random_uniform(&check->random, -2, 2);
        const double y = side / 2.0 + reticle_random_uniform(&check->random, -2, 2);
        scene.poses[i].x = left + x;
        scene.poses[i].y = top + y;
        scene.poses[i].angle = reticle_random_uniform(&check->random, -180, 180);
        draw_wheel(&tile, wheel, x, y, scene.poses[i].angle);
    }
    return scene;
}

int count_right_angles(const WheelScene *scene, const ReticlePm2dResult *result, double period)
{
    int n_right = 0;
    for (size_t k = 0; k < result->n_matches; k++) {
        const ReticlePm2dMatch *match = &result->matches[k];
        int i = 0;
        while (i < scene->n &&
               hypot(match->x - scene->poses[i].x, match->y - scene->poses[i].y) > 0.2)
            i++;
        CHECK_THAT(i < scene->n, "a false match at (%.2f, %.2f)", match->x, match->y);
        n_right += fabs(remainder(match->angle - scene->poses[i].angle, period)) < 2;
    }
    return n_right;
}
