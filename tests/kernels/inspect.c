/* The inspection's loops, and whole inspections of drawn rings. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "inspect/fit.h"
#include "inspect/inspect_dsp.h"
#include "inspect/inspector.h"

#define SIDE 112
#define OUTER 80.0
#define INNER 24.0
/* The centre of the ring's model picture, which has a margin of 4 pixels. */
#define MODEL_CENTRE ((OUTER + 8 - 1) / 2)

static double uniform(Check *check, double low, double high)
{
    return reticle_random_uniform(&check->random, low, high);
}

static ReticleImage random_frame(Check *check)
{
    const int width = check_awkward(check, 120);
    return check_image(check, width, check_awkward(check, 120),
                       check->round % 2 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
}

/* Some probes lie outside the frame, and the pages beside it are inaccessible. */
static void probes_agree_and_stay_inside(Check *check)
{
    const ReticleImage frame = random_frame(check);
    InspectProbes probes = {.reach = check_awkward(check, INSPECT_MAX_REACH)};
    const double x = uniform(check, -4, frame.width + 4), y = uniform(check, -4, frame.height + 4);
    for (int i = 0; i < INSPECT_LANES; i++) {
        probes.x[i] = (float)(x + uniform(check, -2, 2));
        probes.y[i] = (float)(y + uniform(check, -2, 2));
        probes.dx[i] = (float)uniform(check, -1, 1);
        probes.dy[i] = (float)uniform(check, -1, 1);
        probes.min_share[i] = (float)uniform(check, 0.1, 1);
    }
    InspectDsp dsp;
    inspect_dsp_init(&dsp);
    dsp.probe(&frame, &probes);
    for (int i = 0; i < INSPECT_LANES; i++)
        for (int direction = 0; direction < 2; direction++)
            CHECK(probes.edges[direction].slope[i] >= 0 &&
                  fabsf(probes.edges[direction].offset[i]) <= (float)probes.reach + 0.5F);
    check_record(probes.edges, sizeof probes.edges);
    check_record(probes.middle, sizeof probes.middle);
}

static void warps_agree_and_stay_inside(Check *check)
{
    const ReticleImage frame = random_frame(check);
    float xs[9], ys[9];
    for (size_t k = 0; k < N_ELEMENTS(xs); k++) {
        xs[k] = (float)check_int(check, -4, frame.width + 4);
        ys[k] = (float)check_int(check, -4, frame.height + 4);
    }
    const int n_cells = check_int(check, 1, 8), gain = check->round % 2 ? 256 : 1;
    uint8_t *out = check_alloc(check, (size_t)n_cells * INSPECT_LANES);
    InspectDsp dsp;
    inspect_dsp_init(&dsp);
    dsp.warp_row(&frame, xs, ys, (InspectShading){{128.0F * (float)gain}, {(float)gain}}, out,
                 n_cells);
    for (ptrdiff_t k = 0; k < n_cells; k++) {
        const int x = clamp_int((int)xs[k], 0, frame.width - 1),
                  y = clamp_int((int)ys[k], 0, frame.height - 1);
        const int grey =
            gain > 1 ? PIXEL(&frame, UnalignedU16, x, y) : PIXEL(&frame, uint8_t, x, y);
        CHECK(out[k * INSPECT_LANES] == min_int((grey + gain / 2) / gain, UINT8_MAX));
    }
    check_record(out, (size_t)n_cells * INSPECT_LANES);
}

static void a_circle_is_fitted_past_outliers(Check *check)
{
    const InspectCircle real = {uniform(check, -50, 50), uniform(check, -50, 50),
                                uniform(check, 8, 90)};
    GeoPoint points[60];
    for (int k = 0; k < 60; k++) {
        const double radius = real.radius + (k < 6 ? 3 : uniform(check, -0.05, 0.05));
        points[k] =
            (GeoPoint){real.x + radius * cos(k * M_PI / 30), real.y + radius * sin(k * M_PI / 30)};
    }
    InspectCircle fitted;
    CHECK(inspect_guess_circle(points, 60, &fitted));
    inspect_fit_circle(points, 60, 0.1F, &fitted);
    CHECK(hypot(fitted.x - real.x, fitted.y - real.y) < 0.03 &&
          fabs(fitted.radius - real.radius) < 0.02);
}

typedef enum {
    GOOD,
    CHIPPED,
    BURRED,
    STAINED,
    PLUGGED,
    N_STATES,
} State;

typedef struct {
    State state;
    double x, y, outer, inner, blur;
    double flaw_x, flaw_y; /* from the centre */
} Ring;

static double grey_of(const Ring *ring, double x, double y)
{
    const bool in_flaw = hypot(x - ring->flaw_x, y - ring->flaw_y) < 3;
    const double diameter = 2 * hypot(x, y);
    if (in_flaw && ring->state != GOOD && ring->state != PLUGGED)
        return ring->state == CHIPPED ? 0 : ring->state == BURRED ? 1 : 0.5;
    return diameter < ring->outer && (diameter > ring->inner || ring->state == PLUGGED);
}

/* Blurs along rows, and transposes. */
static void blur_rows(double from[SIDE][SIDE], double to[SIDE][SIDE], double sigma)
{
    double weights[13], total = 0;
    for (int k = -6; k <= 6; k++)
        total += weights[k + 6] = exp(-0.5 * k * k / (sigma * sigma));
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            to[x][y] = 0;
            for (int k = -6; k <= 6; k++)
                to[x][y] += weights[k + 6] / total * from[y][clamp_int(x + k, 0, SIDE - 1)];
        }
    }
}

/* Odd rounds are 16 bits deep, with a contrast that 8 bits would lose. */
static ReticleImage draw_ring(Check *check, const Ring *ring)
{
    static double greys[SIDE][SIDE], spare[SIDE][SIDE];
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            const double u = x - ring->x, v = y - ring->y;
            greys[y][x] = grey_of(ring, u, v);
            bool is_even = true;
            for (int corner = 0; corner < 4; corner++)
                is_even &=
                    grey_of(ring, u + (corner & 1) - 0.5, v + (corner >> 1) - 0.5) == greys[y][x];
            for (int k = 0; !is_even && k < 55; k++)
                greys[y][x] +=
                    (grey_of(ring, u + (k + 0.5) / 55 - 0.5, v + (k * 34 % 55 + 0.5) / 55 - 0.5) -
                     greys[y][x]) /
                    (k + 1);
        }
    }
    blur_rows(greys, spare, ring->blur);
    blur_rows(spare, greys, ring->blur);
    const bool is_deep = check->round % 2, is_dark = check->round % 3 == 0;
    const ReticleImage frame =
        check_image(check, SIDE, SIDE, is_deep ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    for (int y = 0; y < SIDE; y++) {
        for (int x = 0; x < SIDE; x++) {
            const double grey = 50 + 150 * (is_dark ? 1 - greys[y][x] : greys[y][x]) + 0.1 * x +
                                reticle_random_normal(&check->random);
            if (is_deep)
                PIXEL(&frame, UnalignedU16, x, y) = (uint16_t)(40000 + lrint(grey));
            else
                PIXEL(&frame, uint8_t, x, y) = (uint8_t)lrint(grey);
        }
    }
    return frame;
}

static ReticleInspector *ring_inspector(void)
{
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(NULL);
    CHECK(reticle_pm2d_trainer_set_shape(trainer, RETICLE_PM2D_SHAPE_RING, OUTER, INNER, NULL));
    ReticleInspector *inspector = reticle_inspector_new(trainer, NULL, NULL);
    reticle_pm2d_trainer_free(trainer);
    CHECK(inspector);
    return inspector;
}

/* Runs with a transform that is a little off, and that enlarges the model by `stretch`. */
static void inspect_ring(ReticleInspector *inspector, const ReticleImage *frame, const Ring *ring,
                         double stretch)
{
    const double transform[9] = {stretch, 0,       ring->x + 0.3 - stretch * MODEL_CENTRE,
                                 0,       stretch, ring->y - 0.2 - stretch * MODEL_CENTRE,
                                 0,       0,       1};
    CHECK(reticle_inspector_run(inspector, frame, transform, 1, NULL));
}

static const ReticleFinding *circle_at(const ReticleInspector *inspector, size_t index)
{
    return reticle_inspector_finding(inspector, RETICLE_FINDINGS_CIRCLES, index);
}

static void rings_are_measured_and_their_flaws_found(Check *check)
{
    static const char *const kinds[N_STATES] = {NULL, "missing", "extra", "surface", "extra"};
    Ring ring = {.state = check->round % N_STATES};
    ring.x = uniform(check, 54, 58);
    ring.y = uniform(check, 54, 58);
    ring.outer = OUTER + uniform(check, -0.5, 0.5);
    ring.inner = INNER + uniform(check, -1.5, 1.5);
    ring.blur = uniform(check, 0.7, 1.4);
    const double angle = uniform(check, 0, 2 * M_PI), radius = ring.state == PLUGGED   ? 0
                                                               : ring.state == STAINED ? 26
                                                                                       : OUTER / 2;
    ring.flaw_x = radius * cos(angle);
    ring.flaw_y = radius * sin(angle);
    const ReticleImage frame = draw_ring(check, &ring);
    ReticleInspector *inspector = ring_inspector();
    inspect_ring(inspector, &frame, &ring, 1);

    const double diameters[] = {reticle_finding_value(circle_at(inspector, 0)),
                                reticle_finding_value(circle_at(inspector, 1))};
    CHECK_THAT(fabs(diameters[0] - ring.outer) < 0.05, "%f for %f", diameters[0], ring.outer);
    CHECK_THAT(ring.state == PLUGGED ? isnan(diameters[1]) : fabs(diameters[1] - ring.inner) < 0.05,
               "%f for %f", diameters[1], ring.inner);
    CHECK(reticle_inspector_passed(inspector) == (ring.state == GOOD));
    const ReticleFinding *flaw = reticle_inspector_finding(inspector, RETICLE_FINDINGS_FLAWS, 0);
    CHECK(!flaw == (ring.state == GOOD) &&
          !reticle_inspector_finding(inspector, RETICLE_FINDINGS_FLAWS, 1));
    if (flaw) {
        double x, y;
        reticle_finding_position(flaw, &x, &y);
        CHECK(strcmp(reticle_finding_name(flaw), kinds[ring.state]) == 0);
        CHECK(hypot(x - ring.flaw_x, y - ring.flaw_y) < 1.5);
        CHECK(fabs(reticle_finding_value(flaw) - (ring.state == PLUGGED ? INNER : 6)) < 2.5);
        check_record(reticle_finding_pixels(flaw), 4 * sizeof(double));
    }
    check_record(diameters, sizeof diameters);
    reticle_inspector_free(inspector);
}

static void a_stretched_transform_hides_no_size(Check *check)
{
    const Ring ring = {GOOD, 56, 55, 1.04 * OUTER, 1.04 * INNER, 1, 0, 0};
    const ReticleImage frame = draw_ring(check, &ring);
    ReticleInspector *inspector = ring_inspector();
    inspect_ring(inspector, &frame, &ring, 1.04);
    CHECK(fabs(reticle_finding_value(circle_at(inspector, 0)) - ring.outer) < 0.05);
    CHECK(!reticle_inspector_passed(inspector) && !reticle_finding_passed(circle_at(inspector, 0)));
    CHECK(reticle_inspector_set(inspector, RETICLE_INSPECT_DIAMETER_TOLERANCE, 4, NULL));
    inspect_ring(inspector, &frame, &ring, 1.04);
    CHECK(reticle_inspector_passed(inspector));
    reticle_inspector_free(inspector);
}

/* The frame is noise, and the ring lies anywhere, mostly not within it. */
static void no_frame_of_noise_passes(Check *check)
{
    const ReticleImage frame = random_frame(check);
    Ring ring = {.x = uniform(check, -100, 200)};
    ring.y = uniform(check, -100, 200);
    ReticleInspector *inspector = ring_inspector();
    CHECK(reticle_inspector_add_gauge(inspector, "wall", RETICLE_GAUGE_WIDTH,
                                      (double[]){INNER / 2, 0, OUTER / 2, 0}, -1, 1, true, NULL));
    inspect_ring(inspector, &frame, &ring, uniform(check, 0.5, 2));
    const double inspected = reticle_inspector_inspected(inspector);
    CHECK(!reticle_inspector_passed(inspector) && inspected >= 0 && inspected <= 1);
    check_record(&inspected, sizeof inspected);
    reticle_inspector_free(inspector);
}

static void bad_arguments_are_refused(Check *check)
{
    ReticleInspector *inspector = ring_inspector();
    ReticleError error;
    CHECK(!reticle_inspector_set(inspector, RETICLE_INSPECT_EDGE_TOLERANCE, 61, &error));
    CHECK(strstr(error.message, "edge-tolerance is 61"));
    CHECK(!reticle_inspector_set(inspector, RETICLE_INSPECT_MIN_FLAW_SIZE, NAN, NULL));
    CHECK(reticle_inspector_get(inspector, RETICLE_INSPECT_DIAMETER_TOLERANCE) == 2);
    CHECK(!reticle_inspector_add_gauge(inspector, "a", RETICLE_GAUGE_ANGLE,
                                       (double[]){40, 0, 0, 40}, 0, 1, false, &error));
    CHECK(strstr(error.message, "no straight edge near (40, 0)"));
    CHECK(!reticle_inspector_add_gauge(inspector, "a", RETICLE_GAUGE_DIAMETER,
                                       (double[]){NAN, 0, 0, 0}, 0, 1, false, NULL));

    ReticleImage frame = check_image(check, 8, 8, RETICLE_FORMAT_F32);
    double transform[9] = {1, 0, 0, 0, 1, 0, 0, 0, 1};
    CHECK(!reticle_inspector_run(inspector, &frame, transform, 1, NULL));
    frame = check_image(check, 8, 8, RETICLE_FORMAT_U8);
    CHECK(!reticle_inspector_run(inspector, &frame, transform, 0, NULL));
    transform[6] = -0.1;
    CHECK(!reticle_inspector_run(inspector, &frame, transform, 1, NULL));
    CHECK(!reticle_inspector_passed(inspector) && !circle_at(inspector, 0));
    reticle_inspector_free(inspector);
}

static const CheckCase inspect_cases[] = {
    {"inspect: probes agree and stay inside", probes_agree_and_stay_inside, 100},
    {"inspect: warps agree and stay inside", warps_agree_and_stay_inside, 60},
    {"inspect: a circle is fitted past outliers", a_circle_is_fitted_past_outliers, 10},
    {"inspect: rings are measured and their flaws found", rings_are_measured_and_their_flaws_found,
     10},
    {"inspect: a stretched transform hides no size", a_stretched_transform_hides_no_size, 0},
    {"inspect: no frame of noise passes", no_frame_of_noise_passes, 20},
    {"inspect: bad arguments are refused", bad_arguments_are_refused, 0},
    {0},
};
CHECK_REGISTER(inspect_cases)
