/* The partial search, on frames that are cut from one long picture of a belt. */
#include <math.h>

#include "shapes.h"

static const Wheel gear = {.radius = 40, .n_teeth = 5, .tooth_height = 8, .hole_radius = 14};

typedef struct {
    ReticlePm2dModel *model;
    ReticlePm2dMatcher *matcher;
    WheelScene belt;
    int pitch; /* from one wheel to the next, in pixels */
} Line;

static ReticlePm2dMatcher *new_matcher(const ReticlePm2dModel *model)
{
    const ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(&target, 1, NULL);
    CHECK(matcher);
    return matcher;
}

static Line make_line(Check *check, const Wheel *wheel, int n_columns, int n_rows)
{
    const ReticleImage picture = wheel_picture(check, wheel);
    Line line = {.model = reticle_pm2d_model_train(&picture, NULL, &(ReticlePm2dTraining){0}, NULL),
                 .belt = wheel_scene(check, wheel, n_columns, n_rows)};
    CHECK(line.model);
    line.matcher = new_matcher(line.model);
    line.pitch = line.belt.frame.width / n_columns;
    return line;
}

static void line_clear(Line *line)
{
    reticle_pm2d_matcher_free(line->matcher);
    reticle_pm2d_model_free(line->model);
}

static ReticlePm2dResult search(Check *check, ReticlePm2dMatcher *matcher, ReticleImage frame)
{
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &RETICLE_PM2D_OPTIONS_DEFAULTS, &result,
                                    check->n_threads, NULL));
    return result;
}

static bool has_pose(const ReticlePm2dResult *result, const ReticlePm2dMatch *pose)
{
    for (const ReticlePm2dMatch *m = result->matches; m < result->matches + result->n_matches; m++)
        if (hypot(m->x - pose->x, m->y - pose->y) < 0.1 &&
            fabs(remainder(m->angle - pose->angle, 360)) < 2)
            return true;
    return false;
}

/* Each round has another direction. The travel that is given is up to 3 pixels off. */
static void parts_are_found_as_by_a_full_search(Check *check)
{
    const int directions[][2] = {{1, 0}, {0, -1}, {-1, 1}, {0, 0}};
    const int *direction = directions[check->round];
    Line line = make_line(check, check->round % 2 ? &keyed_ring : &gear, 4, 4);
    ReticlePm2dMatcher *full = new_matcher(line.model);
    const int side = line.pitch * 11 / 4, room = line.belt.frame.width - side, step = room / 5;
    for (int i = 0; i <= 5; i++) {
        const ReticleImage frame = reticle_image_crop(
            &line.belt.frame, (direction[0] > 0) * room - direction[0] * i * step,
            (direction[1] > 0) * room - direction[1] * i * step, side, side);
        const int travel = step + check_int(check, -3, 3);
        CHECK(reticle_pm2d_matcher_expect(line.matcher, direction[0] * travel,
                                          direction[1] * travel, NULL));
        const ReticlePm2dResult found = search(check, line.matcher, frame),
                                wanted = search(check, full, frame);
        CHECK(reticle_pm2d_matcher_was_partial(line.matcher) == (i > 0));
        CHECK(wanted.n_matches >= 4);
        for (size_t k = 0; k < wanted.n_matches; k++)
            CHECK_THAT(wanted.matches[k].visible < 1 || has_pose(&found, &wanted.matches[k]),
                       "frame %d lacks the part at (%.1f, %.1f)", i, wanted.matches[k].x,
                       wanted.matches[k].y);
        check_record(found.matches, found.n_matches * sizeof *found.matches);
    }
    reticle_pm2d_matcher_free(full);
    line_clear(&line);
}

static void a_wrong_travel_gives_the_full_search(Check *check)
{
    Line line = make_line(check, &gear, 5, 1);
    const int width = 4 * line.pitch;
    search(check, line.matcher, reticle_image_crop(&line.belt.frame, 0, 0, width, line.pitch));
    CHECK(reticle_pm2d_matcher_expect(line.matcher, 0.45 * line.pitch, 0, NULL));
    const ReticleImage next = reticle_image_crop(&line.belt.frame, 4, 0, width, line.pitch);
    CHECK(search(check, line.matcher, next).n_matches == 4);
    CHECK(!reticle_pm2d_matcher_was_partial(line.matcher));
    line_clear(&line);
}

static void an_expectation_holds_for_one_search(Check *check)
{
    Line line = make_line(check, &gear, 3, 1);
    const ReticleImage *belt = &line.belt.frame;
    search(check, line.matcher, reticle_image_crop(belt, 0, 0, 2 * line.pitch, line.pitch));
    CHECK(reticle_pm2d_matcher_expect(line.matcher, 0, 0, NULL));
    CHECK(search(check, line.matcher, *belt).n_matches == 2);
    CHECK(reticle_pm2d_matcher_was_partial(line.matcher));
    CHECK(search(check, line.matcher, *belt).n_matches == 3);
    CHECK(!reticle_pm2d_matcher_was_partial(line.matcher));

    ReticleError error;
    CHECK(!reticle_pm2d_matcher_expect(line.matcher, NAN, 0, &error));
    CHECK(error.code == RETICLE_ERROR_INVALID);
    CHECK(reticle_pm2d_matcher_expect(line.matcher, 1e300, 0, NULL));
    CHECK(search(check, line.matcher, *belt).n_matches == 3);
    line_clear(&line);
}

static const CheckCase expected_cases[] = {
    {"pm2d: a partial search finds the parts that a full search finds",
     parts_are_found_as_by_a_full_search, 4},
    {"pm2d: a partial search with a wrong travel becomes a full one",
     a_wrong_travel_gives_the_full_search, 0},
    {"pm2d: a partial search is asked for once", an_expectation_holds_for_one_search, 0},
    {0},
};
CHECK_REGISTER(expected_cases)
