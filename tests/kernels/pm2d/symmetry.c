/* Symmetry analysis in training, and the poses that the search then reports. */
#include <math.h>

#include "pm2d/model/model_private.h"
#include "shapes.h"

static ReticlePm2dModel *train(const ReticleImage *picture, int symmetry)
{
    ReticleError error;
    ReticlePm2dModel *model = reticle_pm2d_model_train(
        picture, NULL, &(ReticlePm2dTraining){.symmetry = symmetry}, &error);
    CHECK_THAT(model, "%s", error.message);
    return model;
}

static int symmetry_of(Check *check, Wheel wheel, int asked)
{
    const ReticleImage picture = wheel_picture(check, &wheel);
    ReticlePm2dModel *model = train(&picture, asked);
    const int symmetry = reticle_pm2d_model_info(model).symmetry;
    reticle_pm2d_model_free(model);
    return symmetry;
}

static void training_finds_the_order_of_symmetry(Check *check)
{
    const int orders[] = {2, 3, 5, 6, 17, 36};
    const int order = orders[check->round];
    Wheel gear = {.radius = check_int(check, 50, 80),
                  .n_teeth = order,
                  .tooth_height = order < 10 ? 9 : 3,
                  .hole_radius = 20};
    const int found = symmetry_of(check, gear, 0);
    CHECK_THAT(found == order, "a gear of %d teeth has a symmetry of %d", order, found);
    gear.key_radius = 4;
    CHECK(symmetry_of(check, gear, 0) == 1);
}

static void a_plain_ring_is_round_unless_the_user_says_otherwise(Check *check)
{
    const Wheel ring = {.radius = 56, .hole_radius = 36};
    CHECK(symmetry_of(check, ring, 0) == RETICLE_PM2D_ROUND);
    CHECK(symmetry_of(check, ring, 4) == 4);
}

static void the_keyway_of_a_ring_breaks_its_symmetry(Check *check)
{
    const ReticleImage picture = wheel_picture(check, &keyed_ring);
    ReticlePm2dModel *model = train(&picture, 0);
    const Pm2dAmbiguity *rotations = &model->rotations;
    const double centre = (picture.width - 1) / 2.0;
    CHECK(model->info.symmetry == 1 && rotations->n_motions > 100 &&
          model->translations.n_motions == 0);
    CHECK(hypot(model->anchor.x + rotations->axis.x - centre,
                model->anchor.y + rotations->axis.y - centre) < 0.1);

    const double key_x = centre + (keyed_ring.radius + keyed_ring.hole_radius) / 2;
    CHECK(rotations->breaking_edges.n >= 4);
    for (int i = 0; i < rotations->breaking_edges.n; i++) {
        const Edge *edge = &rotations->breaking_edges.edges[i];
        CHECK(hypot(model->anchor.x + edge->x - key_x, model->anchor.y + edge->y - centre) <
              keyed_ring.key_radius + 1.5);
    }
    reticle_pm2d_model_free(model);
}

static void the_ends_of_a_bar_tell_its_translations_apart(Check *check)
{
    const int length = 300, width = 24, margin = 8;
    const ReticleImage picture =
        check_image(check, length + 2 * margin, width + 2 * margin, RETICLE_FORMAT_U8);
    const ReticleRect bar = {margin, margin, length, width};
    for (int y = 0; y < picture.height; y++)
        for (int x = 0; x < picture.width; x++)
            PIXEL(&picture, uint8_t, x, y) = reticle_rect_contains(bar, x, y) ? 200 : 50;
    ReticlePm2dModel *model = train(&picture, 0);
    const Pm2dAmbiguity *translations = &model->translations;
    CHECK(model->info.symmetry == 2 && translations->n_motions > 0 &&
          fabs(translations->axis.y) < 0.01);
    CHECK(translations->breaking_edges.n >= 4);
    for (int i = 0; i < translations->breaking_edges.n; i++)
        CHECK(fabsf(translations->breaking_edges.edges[i].x) > 0.48 * length);
    reticle_pm2d_model_free(model);
}

static void a_symmetric_part_is_reported_at_its_smallest_angle(Check *check)
{
    const Wheel gear = {.radius = 50, .n_teeth = 5, .tooth_height = 9, .hole_radius = 15};
    const double period = 360.0 / gear.n_teeth;
    const ReticleImage picture = wheel_picture(check, &gear);
    const WheelScene scene = wheel_scene(check, &gear, 3, 2);
    ReticlePm2dTarget target = {train(&picture, 0), RETICLE_PM2D_RANGE_DEFAULTS};
    /* In odd rounds the range leaves out 0, so the smallest angles lie at its lower end. */
    const double lowest = check->round % 2 ? 40 : -period / 2;
    if (check->round % 2)
        target.range.angle_min = lowest;
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(&target, 1, NULL);
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &scene.frame, NULL, &RETICLE_PM2D_OPTIONS_DEFAULTS,
                                    &result, check->n_threads, NULL));
    CHECK(result.n_matches == (size_t)scene.n &&
          count_right_angles(&scene, &result, period) == scene.n);
    for (size_t i = 0; i < result.n_matches; i++)
        CHECK_THAT(fabs(result.matches[i].angle - lowest - period / 2) < period / 2 + 0.6,
                   "an angle of %g", result.matches[i].angle);
    check_record(result.matches, result.n_matches * sizeof *result.matches);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free((ReticlePm2dModel *)target.model);
}

static const CheckCase symmetry_cases[] = {
    {"pm2d: training finds the order of symmetry", training_finds_the_order_of_symmetry, 6},
    {"pm2d: a plain ring is round, unless the user says otherwise",
     a_plain_ring_is_round_unless_the_user_says_otherwise, 0},
    {"pm2d: the keyway of a ring breaks its symmetry", the_keyway_of_a_ring_breaks_its_symmetry, 0},
    {"pm2d: the ends of a bar tell its translations apart",
     the_ends_of_a_bar_tell_its_translations_apart, 0},
    {"pm2d: a symmetric part is reported at its smallest angle",
     a_symmetric_part_is_reported_at_its_smallest_angle, 2},
    {0},
};
CHECK_REGISTER(symmetry_cases)
