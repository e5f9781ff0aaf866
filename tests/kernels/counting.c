/* The tracker's counts, on simulated belts whose parts and travel are known. */
#include <math.h>

#include "check.h"
#include "core/memory.h"
#include "pm2d/tracker.h"

#define SIZE 60.0
#define MAX_PARTS 1200
#define N_FRAMES 160

static const ReticleRect view = {0, 0, 640, 400};

typedef enum {
    SCATTERED, /* at any place and angle */
    ROUND,     /* at any place, with no angle */
    SPARSE,    /* so far apart that the view is often empty */
    EVEN,      /* identical, and evenly spaced in lanes */
} Layout;

typedef struct {
    Layout layout;
    double min_speed, max_speed; /* in mean distances between parts per frame */
    int max_dark;                /* the longest run of dark frames */
    double missed;               /* the fraction of the sightings that are left out */
    bool gives_travel;
} Scenario;

typedef struct {
    ReticlePm2dSighting at_start;
    uint64_t id;
    int n_missed, side; /* `side` of the counting line; 0 until the part is seen */
    bool crossed;
} Part;

typedef struct {
    Check *check;
    Scenario scenario;
    Part parts[MAX_PARTS];
    int n_parts;
    double direction; /* 1 or -1: along x */
    double speed, travel;
    ReticlePm2dTracker *tracker;
    uint64_t n_seen, n_crossed;
    bool wrong, doubted;
} Simulation;

static double uniform(Simulation *simulation, double low, double high)
{
    return reticle_random_uniform(&simulation->check->random, low, high);
}

static void lay_out(Simulation *simulation)
{
    const Layout layout = simulation->scenario.layout;
    const double pitch = SIZE * uniform(simulation, 1.5, 2.5);
    const int n_lanes = layout == SPARSE ? 1 : check_int(simulation->check, 1, 3);
    simulation->direction = check_int(simulation->check, 0, 1) ? 1 : -1;
    simulation->speed =
        pitch * uniform(simulation, simulation->scenario.min_speed, simulation->scenario.max_speed);
    const double step = layout == SPARSE ? 8 * pitch : pitch,
                 play = layout == EVEN ? 0 : step - SIZE;
    for (; simulation->n_parts < MAX_PARTS; simulation->n_parts++) {
        const int column = simulation->n_parts / n_lanes, lane = simulation->n_parts % n_lanes;
        const double along = 1500 - column * step + uniform(simulation, 0, play);
        simulation->parts[simulation->n_parts].at_start = (ReticlePm2dSighting){
            .x = view.width / 2.0 + simulation->direction * along,
            .y = 60 + 120 * lane + (layout == EVEN ? 0 : uniform(simulation, 0, 60)),
            .angle = layout == EVEN ? 0 : uniform(simulation, -180, 180),
            .size = SIZE,
            .period = layout == ROUND ? 0 : 360};
    }
}

static void note_sighting(Simulation *simulation, Part *part, const ReticlePm2dSighting *sighting)
{
    if (!part->id)
        part->id = ++simulation->n_seen;
    simulation->wrong |= sighting->id != part->id;
    const int side = sighting->x > view.width / 2.0 ? 1 : -1;
    if (part->side == -side && !part->crossed) {
        part->crossed = true;
        simulation->n_crossed++;
    }
    part->side = side;
}

static void show_frame(Simulation *simulation, int frame, bool dark)
{
    ReticlePm2dSighting sightings[64];
    Part *shown[64];
    size_t n = 0;
    const double shift = simulation->direction * simulation->travel;
    for (Part *part = simulation->parts; !dark && part < simulation->parts + MAX_PARTS; part++) {
        ReticlePm2dSighting sighting = part->at_start;
        sighting.x += shift;
        if (sighting.x < SIZE / 4 || sighting.x > view.width - SIZE / 4)
            continue;
        const bool missed = uniform(simulation, 0, 1) < simulation->scenario.missed;
        part->n_missed = missed && part->n_missed < 2 ? part->n_missed + 1 : 0;
        if (part->n_missed > 0)
            continue;
        sighting.x += uniform(simulation, -0.3, 0.3);
        sighting.y += uniform(simulation, -0.3, 0.3);
        sighting.angle += uniform(simulation, -0.3, 0.3);
        shown[n] = part;
        sightings[n++] = sighting;
    }
    uint8_t level = dark ? 2 : 200;
    const ReticleImage picture = reticle_image_packed(&level, 1, 1, RETICLE_FORMAT_U8);
    CHECK(reticle_pm2d_tracker_set_frame(simulation->tracker, &picture, NULL));
    /* The encoder's scale is 1% off, and its zero is elsewhere. */
    if (simulation->scenario.gives_travel)
        CHECK(reticle_pm2d_tracker_set_travel(simulation->tracker, 1e6 + 1.01 * shift, -7, NULL));
    CHECK(reticle_pm2d_tracker_update(simulation->tracker, frame, sightings, n,
                                      RETICLE_PM2D_TRACKING_DEFAULTS, NULL));
    simulation->doubted |=
        reticle_pm2d_tracker_doubt(simulation->tracker) != RETICLE_PM2D_COUNT_SURE;
    for (size_t i = 0; i < n; i++)
        note_sighting(simulation, shown[i], &sightings[i]);
}

/* Runs a belt that goes forwards, rests and jogs back for random numbers of frames. */
static void run_belt(Simulation *simulation)
{
    static const double gears[] = {1, 1, 1, 1, 0, 0, -1, -0.4};
    Check *check = simulation->check;
    double gear = 1;
    int n_dark = 0, next_change = 5, next_dark = check_int(check, 10, 60);
    for (int frame = 0; frame < N_FRAMES; frame++) {
        if (frame == next_change) {
            gear = gears[check_int(check, 0, 7)];
            next_change += check_int(check, 2, 10);
        }
        if (frame == next_dark && simulation->scenario.max_dark > 0) {
            n_dark = check_int(check, 1, simulation->scenario.max_dark);
            next_dark += n_dark + check_int(check, 10, 60);
        }
        simulation->travel += gear * simulation->speed;
        show_frame(simulation, frame, n_dark-- > 0);
    }
}

typedef struct {
    int n_belts, n_wrong, n_doubted, n_silently_wrong, n_wrong_at_line;
} Tally;

static Tally simulate(Check *check, Scenario scenario)
{
    Tally tally = {.n_belts = 8};
    Simulation *simulation = reticle_alloc(1, sizeof *simulation, NULL);
    for (int belt = 0; belt < tally.n_belts; belt++) {
        *simulation = (Simulation){
            .check = check, .scenario = scenario, .tracker = reticle_pm2d_tracker_new(NULL)};
        const double line[] = {view.width / 2.0, 0, view.width / 2.0, view.height};
        reticle_pm2d_tracker_set_view(simulation->tracker, view);
        CHECK(reticle_pm2d_tracker_set_line(simulation->tracker, line, NULL));
        lay_out(simulation);
        run_belt(simulation);
        tally.n_wrong += simulation->wrong;
        tally.n_doubted += simulation->doubted;
        tally.n_silently_wrong += simulation->wrong && !simulation->doubted;
        tally.n_wrong_at_line +=
            reticle_pm2d_tracker_line_count(simulation->tracker) != simulation->n_crossed;
        reticle_pm2d_tracker_free(simulation->tracker);
    }
    reticle_free(simulation);
    return tally;
}

/* ---- Cases ---- */

static void expect_right(Check *check, Scenario scenario)
{
    const Tally tally = simulate(check, scenario);
    CHECK_THAT(tally.n_wrong == 0, "%d belts have a wrong id", tally.n_wrong);
    if (scenario.max_dark == 0 && scenario.missed == 0)
        CHECK_THAT(tally.n_wrong_at_line == 0 && tally.n_doubted <= 1,
                   "%d belts have a wrong count at the line, and %d a doubt", tally.n_wrong_at_line,
                   tally.n_doubted);
}

static void scattered_parts_count_once_at_any_speed(Check *check)
{
    expect_right(check, (Scenario){SCATTERED, 0.05, 1.2, 0, 0, false});
    CHECK(simulate(check, (Scenario){SCATTERED, 0.05, 0.5, 0, 0.05, false}).n_wrong <= 1);
    expect_right(check, (Scenario){ROUND, 0.05, 0.8, 0, 0, false});
}

static void scattered_parts_count_once_through_darkness(Check *check)
{
    expect_right(check, (Scenario){SCATTERED, 0.05, 0.2, 12, 0, false});
}

static void evenly_spaced_parts_count_once_on_a_slow_belt(Check *check)
{
    expect_right(check, (Scenario){EVEN, 0.05, 0.25, 0, 0, false});
}

static void the_given_travel_settles_any_belt(Check *check)
{
    expect_right(check, (Scenario){EVEN, 0.3, 1.5, 0, 0, true});
    expect_right(check, (Scenario){EVEN, 0.05, 0.2, 12, 0.05, true});
    expect_right(check, (Scenario){SPARSE, 0.05, 1, 12, 0, true});
}

static void a_wrong_count_comes_with_a_doubt(Check *check)
{
    const Scenario scenarios[] = {{EVEN, 0.05, 0.3, 12, 0, false},
                                  {EVEN, 0.3, 0.55, 0, 0, false},
                                  {SCATTERED, 0.2, 1, 30, 0.05, false}};
    int n_wrong = 0;
    for (size_t i = 0; i < N_ELEMENTS(scenarios); i++) {
        const Tally tally = simulate(check, scenarios[i]);
        CHECK_THAT(tally.n_silently_wrong == 0, "scenario %zu has no doubt", i);
        n_wrong += tally.n_wrong;
    }
    CHECK(n_wrong > 0);
}

/* A belt with a few parts, which a case moves by hand. */
typedef struct {
    ReticlePm2dTracker *tracker;
    const ReticlePm2dSighting *parts;
    double time, travel;
    unsigned doubts; /* a bit for each that was raised */
} Rig;

static const ReticlePm2dSighting three_parts[] = {
    {.x = 100, .y = 80, .angle = 10, .size = SIZE, .period = 360},
    {.x = 230, .y = 300, .angle = 70, .size = SIZE, .period = 360},
    {.x = 300, .y = 170, .angle = -40, .size = SIZE, .period = 360}};

static Rig make_rig(const ReticlePm2dSighting *parts)
{
    const Rig rig = {reticle_pm2d_tracker_new(NULL), parts, 0, 0, 0};
    reticle_pm2d_tracker_set_view(rig.tracker, view);
    return rig;
}

/* Runs some frames of one brightness, which show the first `n_shown` parts if those are in view. */
static void run_rig(Rig *rig, int n_frames, double speed, size_t n_shown, uint8_t brightness)
{
    for (int frame = 0; frame < n_frames; frame++) {
        rig->travel += speed;
        ReticlePm2dSighting sightings[8];
        size_t n = 0;
        for (size_t i = 0; i < n_shown; i++) {
            sightings[n] = rig->parts[i];
            sightings[n].x += rig->travel;
            n += sightings[n].x > 0 && sightings[n].x < view.width;
        }
        const ReticleImage picture = reticle_image_packed(&brightness, 1, 1, RETICLE_FORMAT_U8);
        CHECK(reticle_pm2d_tracker_set_frame(rig->tracker, &picture, NULL));
        CHECK(reticle_pm2d_tracker_update(rig->tracker, rig->time++, sightings, n,
                                          RETICLE_PM2D_TRACKING_DEFAULTS, NULL));
        if (reticle_pm2d_tracker_doubt(rig->tracker))
            rig->doubts |= 1U << reticle_pm2d_tracker_doubt(rig->tracker);
    }
}

static void finish_rig(Rig *rig, uint64_t count, ReticlePm2dCountDoubt doubt)
{
    const uint64_t counted = reticle_pm2d_tracker_count(rig->tracker);
    reticle_pm2d_tracker_free(rig->tracker);
    CHECK_THAT(counted == count, "the count is %d, and not %d", (int)counted, (int)count);
    CHECK_THAT(doubt ? rig->doubts >> doubt & 1 : !rig->doubts, "the doubts are %#x", rig->doubts);
}

static void parts_come_back_over_an_empty_belt(Check *check)
{
    for (size_t n = 1; n <= 3; n++) {
        Rig rig = make_rig(three_parts);
        run_rig(&rig, 40, 25, n, 200);
        run_rig(&rig, 30, 0, n, 200);
        run_rig(&rig, 40, -25, n, 200);
        finish_rig(&rig, n, RETICLE_PM2D_COUNT_SURE);
    }
}

static void parts_beyond_the_longest_jog_are_forgotten(Check *check)
{
    Rig rig = make_rig(three_parts);
    CHECK(reticle_pm2d_tracker_set_max_jog(rig.tracker, 1, NULL));
    run_rig(&rig, 20, 25, 3, 200);
    run_rig(&rig, 10, 0, 3, 200);
    run_rig(&rig, 20, -25, 3, 200);
    finish_rig(&rig, 5, RETICLE_PM2D_COUNT_SURE);
}

static void darkness_keeps_the_parts_that_an_empty_tray_loses(Check *check)
{
    for (int dark = 0; dark <= 1; dark++) {
        Rig rig = make_rig(three_parts);
        run_rig(&rig, 3, 0, 3, 200);
        run_rig(&rig, 50, 0, 0, dark ? 5 : 200);
        run_rig(&rig, 3, 0, 3, 200);
        finish_rig(&rig, dark ? 3 : 6, RETICLE_PM2D_COUNT_SURE);
    }
}

static void a_part_that_was_hidden_for_too_long_raises_a_doubt(Check *check)
{
    Rig rig = make_rig(three_parts);
    run_rig(&rig, 5, 10, 3, 200);
    run_rig(&rig, 10, 10, 2, 200);
    run_rig(&rig, 5, 10, 3, 200);
    finish_rig(&rig, 4, RETICLE_PM2D_COUNT_REAPPEARED);
}

static void the_parts_overrule_a_stuck_encoder(Check *check)
{
    Rig rig = make_rig(three_parts);
    for (int frame = 0; frame < 5; frame++) {
        CHECK(reticle_pm2d_tracker_set_travel(rig.tracker, 0, 0, NULL));
        run_rig(&rig, 1, 50, 3, 200);
    }
    finish_rig(&rig, 3, RETICLE_PM2D_COUNT_TRAVEL_MISMATCH);
}

static void a_line_counts_the_parts_that_cross_it_in_the_dark(Check *check)
{
    Rig rig = make_rig(three_parts);
    /* The line ends above the second part, and the third leaves the view before the light returns.
     */
    CHECK(reticle_pm2d_tracker_set_line(rig.tracker, (double[]){400, 0, 400, 250}, NULL));
    run_rig(&rig, 3, 20, 3, 200);
    run_rig(&rig, 15, 20, 0, 0);
    CHECK(reticle_pm2d_tracker_line_count(rig.tracker) == 0);
    run_rig(&rig, 1, 20, 3, 200);
    CHECK(reticle_pm2d_tracker_crossed(rig.tracker, 0) &&
          !reticle_pm2d_tracker_crossed(rig.tracker, 1));
    run_rig(&rig, 19, -20, 3, 200);
    CHECK(reticle_pm2d_tracker_line_count(rig.tracker) == 2);
    finish_rig(&rig, 3, RETICLE_PM2D_COUNT_SURE);
}

/* Each lane has its own speed, and the last one runs the other way. */
static void lanes_keep_their_ids_at_different_speeds(Check *check)
{
    static const double speeds[] = {45, 5, -20};
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    reticle_pm2d_tracker_set_view(tracker, view);
    uint64_t ids[3][40] = {0}, n_seen = 0;
    for (int frame = 0; frame < 60; frame++) {
        ReticlePm2dSighting sightings[40];
        uint64_t *known[40];
        size_t n = 0;
        for (int i = 0; i < 120; i++) {
            const int lane = i / 40, part = i % 40;
            const double x = 190.0 * (part - 20) + 40 * sin(i) + speeds[lane] * frame;
            if (x < 0 || x > view.width)
                continue;
            known[n] = &ids[lane][part];
            sightings[n++] = (ReticlePm2dSighting){
                .x = x, .y = 70 + 130 * lane, .angle = 47 * i, .size = SIZE, .period = 360};
        }
        CHECK(reticle_pm2d_tracker_update(tracker, frame, sightings, n,
                                          RETICLE_PM2D_TRACKING_DEFAULTS, NULL));
        for (size_t i = 0; i < n; i++) {
            if (!*known[i])
                *known[i] = ++n_seen;
            CHECK_THAT(sightings[i].id == *known[i], "the id at (%.0f, %.0f) changes in frame %d",
                       sightings[i].x, sightings[i].y, frame);
        }
    }
    reticle_pm2d_tracker_free(tracker);
}

static void bad_numbers_are_refused(Check *check)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    ReticlePm2dSighting part = {.x = NAN, .size = SIZE};
    CHECK(!reticle_pm2d_tracker_update(tracker, 0, &part, 1, RETICLE_PM2D_TRACKING_DEFAULTS, NULL));
    CHECK(!reticle_pm2d_tracker_set_travel(tracker, INFINITY, 0, NULL));
    CHECK(!reticle_pm2d_tracker_set_line(tracker, (double[]){5, 5, 5, 5}, NULL));
    CHECK(!reticle_pm2d_tracker_set_max_jog(tracker, -1, NULL));
    CHECK(!reticle_pm2d_tracker_set_frame(tracker, &(ReticleImage){0}, NULL));
    reticle_pm2d_tracker_free(tracker);
}

static const CheckCase counting_cases[] = {
    {"counting: scattered parts count once at any speed", scattered_parts_count_once_at_any_speed,
     0},
    {"counting: scattered parts count once through darkness",
     scattered_parts_count_once_through_darkness, 0},
    {"counting: evenly spaced parts count once on a slow belt",
     evenly_spaced_parts_count_once_on_a_slow_belt, 0},
    {"counting: the given travel settles any belt", the_given_travel_settles_any_belt, 0},
    {"counting: a wrong count comes with a doubt", a_wrong_count_comes_with_a_doubt, 0},
    {"counting: parts come back over an empty belt", parts_come_back_over_an_empty_belt, 0},
    {"counting: parts beyond the longest jog are forgotten",
     parts_beyond_the_longest_jog_are_forgotten, 0},
    {"counting: darkness keeps the parts that an empty tray loses",
     darkness_keeps_the_parts_that_an_empty_tray_loses, 0},
    {"counting: a part that was hidden for too long raises a doubt",
     a_part_that_was_hidden_for_too_long_raises_a_doubt, 0},
    {"counting: the parts overrule a stuck encoder", the_parts_overrule_a_stuck_encoder, 0},
    {"counting: a line counts the parts that cross it in the dark",
     a_line_counts_the_parts_that_cross_it_in_the_dark, 0},
    {"counting: lanes keep their ids at different speeds", lanes_keep_their_ids_at_different_speeds,
     0},
    {"counting: bad numbers are refused", bad_numbers_are_refused, 0},
    {0},
};
CHECK_REGISTER(counting_cases)
