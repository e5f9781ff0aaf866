/* Tests of a drawing's geometry and of its rendering. The pipeline tests compare what is read of
 * DXF and SVG files with other readers. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "core/memory.h"
#include "pm2d/recipe.h"
#include "pm2d/trainer.h"

/* A slot's outline round (0, 0) and (LENGTH, 0), and a hole. */
#define LENGTH 30.0
#define RADIUS 10.0
#define HOLE 4.0

static double uniform(Check *check, double low, double high)
{
    return low + (high - low) * check_int(check, 0, 1000000) / 1e6;
}

/* The hole lies at (0, 0), so that its chord and the slot's run through simple points. */
static ReticleDrawing *read_slot(double degrees)
{
    char text[400];
    const int size = snprintf(text, sizeof text,
                              "<svg><g transform='rotate(%d)'><circle r='%d'/>"
                              "<rect x='-10' y='-10' width='50' height='20' rx='10'/></g></svg>",
                              (int)-degrees, (int)HOLE);
    return reticle_drawing_read(text, (size_t)size, NULL, 1, NULL);
}

static double slot_distance(double degrees, double x, double y)
{
    const double angle = degrees * M_PI / 180, along = x * cos(angle) + y * sin(angle),
                 across = y * cos(angle) - x * sin(angle);
    return fmax(hypot(along - fmin(fmax(along, 0), LENGTH), across) - RADIUS, HOLE - hypot(x, y));
}

static void the_nearest_point_gives_the_signed_distance(Check *check)
{
    const double degrees = 15 * check_int(check, 0, 23);
    ReticleDrawing *drawing = read_slot(degrees);
    for (int i = 0; i < 200; i++) {
        /* Whole numbers put points on chords and level with vertices. */
        const double x = check_int(check, -42, 42) + (i % 2) * uniform(check, 0, 1),
                     y = i % 4 ? check_int(check, -42, 42) : 0;
        double point[2], normal[2];
        const double distance = reticle_drawing_nearest(drawing, x, y, point, normal, NULL);
        CHECK(fabs(distance - slot_distance(degrees, x, y)) < 1e-9);
        CHECK(hypot(point[0] + distance * normal[0] - x, point[1] + distance * normal[1] - y) <
              1e-9);
    }
    reticle_drawing_free(drawing);
}

static void contours_run_with_the_material_on_their_left(Check *check)
{
    const double degrees = check_int(check, 0, 359);
    const double lengths[] = {2 * M_PI * HOLE, 2 * M_PI * RADIUS + 2 * LENGTH};
    ReticleDrawing *drawing = read_slot(degrees);
    CHECK(reticle_drawing_n_contours(drawing) == 2 && reticle_drawing_n_parts(drawing) == 1);
    for (size_t contour = 0; contour < 2; contour++) {
        double circle[3], at[2], ahead[2], normal[2];
        CHECK(fabs(reticle_drawing_contour_length(drawing, contour) - lengths[contour]) < 1e-9);
        CHECK(reticle_drawing_contour_is_hole(drawing, contour) == (contour == 0));
        CHECK(reticle_drawing_contour_circle(drawing, contour, circle) == (contour == 0));
        const double distance = uniform(check, -300, 300), step = 1e-4;
        reticle_drawing_contour_point(drawing, contour, distance, at, normal);
        reticle_drawing_contour_point(drawing, contour, distance + step, ahead, NULL);
        CHECK(fabs(slot_distance(degrees, at[0] + normal[0], at[1] + normal[1]) - 1) < 1e-9);
        CHECK(hypot(at[0] - step * normal[1] - ahead[0], at[1] + step * normal[0] - ahead[1]) <
              1e-8);
    }
    reticle_drawing_free(drawing);
}

/* Blur keeps a picture's sum and its centroid, so these show where the edges were rendered. */
static void rendering_keeps_the_area_and_the_centroid(Check *check)
{
    const double degrees = check_int(check, 0, 359), pixel_size = uniform(check, 0.2, 0.6);
    ReticleDrawing *drawing = read_slot(degrees);
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(NULL);
    double m[6] = {0};
    CHECK(reticle_pm2d_trainer_set_drawing(trainer, drawing, pixel_size, check_int(check, 0, 1),
                                           NULL) &&
          reticle_pm2d_trainer_drawing_transform(trainer, m));
    size_t size;
    void *file = reticle_pm2d_trainer_write(trainer, &size, NULL);
    ReticlePm2dRecipe recipe;
    CHECK(reticle_pm2d_recipe_read(file, size, &recipe, NULL));
    double sum = 0, sum_x = 0, sum_y = 0;
    for (int y = 0; y < recipe.picture.height; y++) {
        for (int x = 0; x < recipe.picture.width; x++) {
            const double share = ((uint8_t *)reticle_image_row(&recipe.picture, y))[x] / 255.0;
            sum += share;
            sum_x += share * x;
            sum_y += share * y;
        }
    }
    const double whole = M_PI * RADIUS * RADIUS + 2 * RADIUS * LENGTH,
                 area = whole - M_PI * HOLE * HOLE, along = whole * LENGTH / 2 / area,
                 perimeter = 2 * M_PI * (RADIUS + HOLE) + 2 * LENGTH;
    CHECK(fabs(sum - area * m[0] * m[0]) < 0.004 * perimeter * m[0]);
    CHECK(hypot(sum_x / sum - (m[0] * along * cos(degrees * M_PI / 180) + m[2]),
                sum_y / sum - (m[4] * along * sin(degrees * M_PI / 180) + m[5])) < 0.004);
    CHECK(recipe.training.origin_x == m[2] && recipe.training.origin_y == m[5]);
    reticle_pm2d_recipe_clear(&recipe);
    reticle_free(file);
    reticle_pm2d_trainer_free(trainer);
    reticle_drawing_free(drawing);
}

static const CheckCase cases[] = {
    {"drawing: the nearest point gives the signed distance",
     the_nearest_point_gives_the_signed_distance, 40},
    {"drawing: contours run with the material on their left",
     contours_run_with_the_material_on_their_left, 100},
    {"drawing: rendering keeps the area and the centroid",
     rendering_keeps_the_area_and_the_centroid, 20},
    {0},
};
CHECK_REGISTER(cases)
