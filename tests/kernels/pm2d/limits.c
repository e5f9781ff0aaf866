/* The trace of a search, and how the work limit and the timeout bound its later stages. */
#include <math.h>

#include "shapes.h"
#include "stages.h"

typedef struct {
    WheelScene scene;
    ReticlePm2dModel *model;
    ReticlePm2dMatcher *matcher;
    StageLog log;
} Fixture;

static void set_up(Check *check, Fixture *fixture, int n_columns, int n_rows)
{
    const ReticleImage picture = wheel_picture(check, &keyed_ring);
    *fixture = (Fixture){.scene = wheel_scene(check, &keyed_ring, n_columns, n_rows),
                         .model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL)};
    CHECK(fixture->model);
    fixture->matcher = reticle_pm2d_matcher_new(
        &(ReticlePm2dTarget){fixture->model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    CHECK(fixture->matcher);
    reticle_pm2d_matcher_set_trace(fixture->matcher, log_stage, &fixture->log);
}

static void tear_down(Fixture *fixture)
{
    reticle_pm2d_matcher_free(fixture->matcher);
    reticle_pm2d_model_free(fixture->model);
}

static ReticlePm2dResult search(Check *check, Fixture *fixture, ReticlePm2dOptions options)
{
    ReticlePm2dResult result;
    fixture->log.n = 0;
    CHECK(reticle_pm2d_matcher_find(fixture->matcher, &fixture->scene.frame, NULL, &options,
                                    &result, check->n_threads, NULL));
    return result;
}

static void the_trace_follows_the_candidates_through_every_stage(Check *check)
{
    static const char *const names[] = {"pyramid",
                                        "top level",
                                        "descent",
                                        "fit",
                                        "suppression per model",
                                        "pose disambiguation",
                                        "suppression",
                                        "selection",
                                        "refinement"};
    Fixture fixture;
    set_up(check, &fixture, 2, 2);
    const ReticlePm2dResult result =
        search(check, &fixture, (ReticlePm2dOptions){.max_matches = 3});
    const StageLog *log = &fixture.log;
    CHECK_THAT(log->n == N_ELEMENTS(names), "%zu stages", log->n);

    double work = 0;
    for (size_t i = 0; i < log->n; i++) {
        const ReticlePm2dStage *stage = &log->stages[i];
        CHECK_THAT(strcmp(stage->name, names[i]) == 0, "stage %zu is %s", i, stage->name);
        CHECK(stage->n_out <= stage->n_in && (i < 2 || stage->n_in == stage[-1].n_out));
        /* Exactly the stages that read pixels, after the pyramid, count work. */
        CHECK((stage->work > 0) == (i > 0 && stage->level >= 0));
        work += stage->work;
        check_record(&stage->n_out, sizeof stage->n_out);
        check_record(&stage->work, sizeof stage->work);
    }
    CHECK(fabs(work - result.work) < 1e-9);
    const int top = reticle_pm2d_model_info(fixture.model).levels - 1;
    CHECK(stage_total(log, "top level").level == top &&
          stage_total(log, "descent").level == top - 1);
    CHECK(stage_total(log, "selection").n_in == 4 && result.n_matches == 3 &&
          stage_total(log, "refinement").n_out == 3);

    const double traced_work = result.work;
    reticle_pm2d_matcher_set_trace(fixture.matcher, NULL, NULL);
    CHECK(search(check, &fixture, (ReticlePm2dOptions){.max_matches = 3}).work == traced_work);
    CHECK(log->n == 0);
    tear_down(&fixture);
}

/* Each stage's time is a part of the call's, and the callback's own time is not among them. */
static void stage_times_leave_out_the_callback(Check *check)
{
    Fixture fixture;
    set_up(check, &fixture, 1, 1);
    fixture.log.hold_after = "top level";
    fixture.log.hold_time = 5000000;
    const uint64_t start = reticle_clock_now();
    search(check, &fixture, RETICLE_PM2D_OPTIONS_DEFAULTS);
    const uint64_t elapsed = reticle_clock_now() - start;
    uint64_t total = 0;
    for (size_t i = 0; i < fixture.log.n; i++)
        total += fixture.log.stages[i].nanoseconds;
    CHECK(total > 0 && total + fixture.log.hold_time <= elapsed);
    tear_down(&fixture);
}

static void the_work_limit_covers_pose_disambiguation(Check *check)
{
    Fixture fixture;
    set_up(check, &fixture, 6, 5);
    const int n = fixture.scene.n;
    ReticlePm2dResult result = search(check, &fixture, RETICLE_PM2D_OPTIONS_DEFAULTS);
    CHECK(!result.over_budget && count_right_angles(&fixture.scene, &result, 360) == n);

    /* This limit is enough to find every ring, but not to scan them all. */
    const double full = stage_total(&fixture.log, "pose disambiguation").work;
    const size_t n_fits = stage_total(&fixture.log, "fit").n_in;
    const double limit = result.work - full;
    CHECK_THAT(limit < 0.7 * full, "disambiguation took only %g of %g", full, result.work);
    result = search(check, &fixture, (ReticlePm2dOptions){.work_limit = limit});
    const ReticlePm2dStage stage = stage_total(&fixture.log, "pose disambiguation");
    CHECK(stage_total(&fixture.log, "fit").n_in == n_fits && result.n_matches == (size_t)n);
    CHECK_THAT(stage.work < 0.85 * full && stage.n_out < stage.n_in, "work %g of %g", stage.work,
               full);
    CHECK(result.over_budget && !result.timed_out);
    const int n_right = count_right_angles(&fixture.scene, &result, 360);
    CHECK(n_right >= (int)stage.n_out && n_right < n);
    check_record(result.matches, result.n_matches * sizeof *result.matches);
    check_record(&result.work, sizeof result.work);
    tear_down(&fixture);
}

/* The callback holds the search until the deadline has passed. The timeout is raised until the
 * earlier stages get through before it, so the machine's speed does not matter. */
static void the_timeout_covers_pose_disambiguation(Check *check)
{
    Fixture fixture;
    set_up(check, &fixture, 5, 4);
    ReticlePm2dResult result = search(check, &fixture, RETICLE_PM2D_OPTIONS_DEFAULTS);
    const double full = stage_total(&fixture.log, "pose disambiguation").work,
                 fit_work = stage_total(&fixture.log, "fit").work;
    fixture.log.hold_after = "suppression per model";
    fixture.log.hold_time = 10000000;
    do {
        fixture.log.hold_time *= 2;
        result = search(check, &fixture, (ReticlePm2dOptions){.timeout = fixture.log.hold_time});
    } while (stage_total(&fixture.log, "fit").work < fit_work);

    const ReticlePm2dStage stage = stage_total(&fixture.log, "pose disambiguation");
    CHECK(result.timed_out && !result.over_budget && result.n_matches == (size_t)fixture.scene.n);
    CHECK(stage.work < 0.6 * full && stage.n_out > 0 && stage.n_out < stage.n_in);
    CHECK(count_right_angles(&fixture.scene, &result, 360) >= (int)stage.n_out);
    tear_down(&fixture);
}

static void a_pyramid_of_another_frame_is_refused(Check *check)
{
    Fixture fixture;
    set_up(check, &fixture, 1, 1);
    const ReticleImage *frame = &fixture.scene.frame;
    const ReticleImage others[] = {
        reticle_image_crop(frame, 0, 0, frame->width - 1, frame->height),
        check_image(check, frame->width, frame->height, RETICLE_FORMAT_U16)};
    for (size_t i = 0; i < N_ELEMENTS(others); i++) {
        ReticlePm2dPyramid pyramid;
        ReticlePm2dResult result;
        ReticleError error;
        CHECK(reticle_pm2d_pyramid_init(&pyramid, &others[i], RETICLE_PM2D_SPREAD_DEFAULTS, NULL));
        CHECK(!reticle_pm2d_matcher_find(fixture.matcher, frame, &pyramid,
                                         &RETICLE_PM2D_OPTIONS_DEFAULTS, &result, 1, &error));
        CHECK(strstr(error.message, "not that of the frame"));
    }
    tear_down(&fixture);
}

static const CheckCase limit_cases[] = {
    {"pm2d: the trace follows the candidates through every stage",
     the_trace_follows_the_candidates_through_every_stage, 1},
    {"pm2d: stage times leave out the callback", stage_times_leave_out_the_callback, 0},
    {"pm2d: the work limit covers pose disambiguation", the_work_limit_covers_pose_disambiguation,
     1},
    {"pm2d: the timeout covers pose disambiguation", the_timeout_covers_pose_disambiguation, 0},
    {"pm2d: a pyramid of another frame is refused", a_pyramid_of_another_frame_is_refused, 0},
    {0},
};
CHECK_REGISTER(limit_cases)
