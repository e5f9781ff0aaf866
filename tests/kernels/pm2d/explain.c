/* The explanation of a missed part, through the C interface. */
#include <math.h>
#include <string.h>

#include "pm2d/explanation.h"
#include "shapes.h"

static const Wheel large_gear = {.radius = 40, .n_teeth = 5, .tooth_height = 8, .hole_radius = 12};
static const Wheel small_gear = {.radius = 30, .n_teeth = 5, .tooth_height = 6, .hole_radius = 9};

/* The first target fits nothing, so the explanation must also choose the model. */
static void the_advice_finds_a_part_of_another_size(Check *check)
{
    const ReticleImage other = wheel_picture(check, &(Wheel){60, 3, 25, 0, 0}),
                       picture = wheel_picture(check, &large_gear);
    ReticlePm2dModel *models[] = {reticle_pm2d_model_train(&other, NULL, NULL, NULL),
                                  reticle_pm2d_model_train(&picture, NULL, NULL, NULL)};
    CHECK(models[0] && models[1]);
    const WheelScene scene = wheel_scene(check, &small_gear, 2, 1);
    ReticlePm2dTarget targets[] = {{models[0], RETICLE_PM2D_RANGE_DEFAULTS},
                                   {models[1], RETICLE_PM2D_RANGE_DEFAULTS}};
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(targets, 2, NULL);
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticleError error;
    CHECK(!reticle_pm2d_explain(matcher, &scene.frame, NULL, &options, NAN, 0, 1, NULL));
    CHECK(!reticle_pm2d_explain(matcher, &scene.frame, NULL, &options, scene.frame.width, 0, 1,
                                &error) &&
          strstr(error.message, "outside the frame"));
    ReticlePm2dExplanation *explanation =
        reticle_pm2d_explain(matcher, &scene.frame, NULL, &options, scene.poses[1].x + 9,
                             scene.poses[1].y - 7, check->n_threads, NULL);
    reticle_pm2d_matcher_free(matcher);

    CHECK(explanation &&
          reticle_pm2d_explanation_lost_at(explanation) == RETICLE_PM2D_LOST_AT_SCALE);
    const ReticlePm2dMatch *pose = reticle_pm2d_explanation_match(explanation);
    CHECK(pose->model == 1 && fabs(pose->scale - 0.75) < 0.01 &&
          hypot(pose->x - scene.poses[1].x, pose->y - scene.poses[1].y) < 0.3);
    double values[4];
    CHECK(!reticle_pm2d_explanation_advice(explanation, 1, values));
    CHECK(strcmp(reticle_pm2d_explanation_advice(explanation, 0, values), "scale-min") == 0);
    CHECK(reticle_pm2d_explanation_other_matches(explanation) == 1);
    reticle_pm2d_explanation_free(explanation);

    targets[1].range.scale_min = values[0];
    matcher = reticle_pm2d_matcher_new(targets, 2, NULL);
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &scene.frame, NULL, &options, &result, 1, NULL));
    CHECK(result.n_matches == 2);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(models[0]);
    reticle_pm2d_model_free(models[1]);
}

static const CheckCase explain_cases[] = {
    {"explain: the advice finds a part of another size", the_advice_finds_a_part_of_another_size,
     0},
    {0},
};
CHECK_REGISTER(explain_cases)
