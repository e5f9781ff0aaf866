/* Edge detection and the probe and warp kernels. */
#include <math.h>

#include "check.h"
#include "edges/edges.h"
#include "edges/probe.h"
#include "edges/warp.h"

/* In some rounds the image is upside down, so that its stride is negative. */
static ReticleImage some_grey(Check *check, int width, int height)
{
    ReticleImage grey = check_image(check, width, height, RETICLE_FORMAT_U8);
    if (check->round % 5 == 4) {
        grey.data = reticle_image_row(&grey, height - 1);
        grey.stride = -grey.stride;
    }
    return grey;
}

/* Some probes lie outside the image, and the pages beside it are inaccessible. */
static void probes_agree_and_stay_inside(Check *check)
{
    const int width = check_awkward(check, 60);
    const ReticleImage grey = some_grey(check, width, check_awkward(check, 60));
    EdgeProbes probes = {.n = check_awkward(check, EDGE_MAX_PROBES),
                         .reach = 1 + check->round % EDGE_MAX_REACH,
                         .either_sign = check->round % 2};
    /* In some rounds the probes cluster, as on a contour. Whole vectors of them then lie inside the
     * image, and need the same samples. */
    const bool clustered = check->round % 4 >= 2;
    for (int i = 0; i < probes.n; i++) {
        double angle = reticle_random_uniform(&check->random, 0, 2 * M_PI);
        probes.x[i] = (float)reticle_random_uniform(&check->random, -8, grey.width + 8);
        probes.y[i] = (float)reticle_random_uniform(&check->random, -8, grey.height + 8);
        if (clustered && i % 16 > 0) {
            probes.x[i] = probes.x[i - 1] + 0.01F;
            probes.y[i] = probes.y[i - 1] - 0.01F;
            angle = atan2f(probes.ny[i - 1], probes.nx[i - 1]) + 0.01;
        }
        probes.nx[i] = (float)cos(angle);
        probes.ny[i] = (float)sin(angle);
    }
    EdgeDsp dsp;
    edge_dsp_init(&dsp);
    dsp.probe(&grey, &probes);
    const float *results[] = {probes.offset, probes.along, probes.across, probes.step};
    for (size_t i = 0; i < N_ELEMENTS(results); i++)
        check_record(results[i], (size_t)probes.n * sizeof(float));
}

/* The row wanders in and out of the image, with cells that are magnified, reduced and steep. */
static void a_warp_samples_bilinearly_and_stays_inside(Check *check)
{
    enum {
        MAX_CELLS = 150
    };
    const int sizes[2] = {check_awkward(check, 90), check_awkward(check, 40)};
    const ReticleImage grey = some_grey(check, sizes[0], sizes[1]);
    int32_t nodes[2][MAX_CELLS + 1];
    for (int axis = 0; axis < 2; axis++) {
        const int outside = (check->round % 4 ? 4 : EDGE_WARP_MARGIN) * EDGE_WARP_ONE,
                  end = sizes[axis] * EDGE_WARP_ONE + outside,
                  step = (axis == 0 || check->round % 2 ? 18 : 2) * EDGE_WARP_ONE;
        nodes[axis][0] = check_int(check, -outside, end);
        for (int k = 1; k <= MAX_CELLS; k++)
            nodes[axis][k] =
                clamp_int(nodes[axis][k - 1] + check_int(check, -step, step), -outside, end);
    }
    const int n = check_awkward(check, MAX_CELLS * EDGE_WARP_CELL);
    uint8_t *out = check_alloc(check, (size_t)n);
    edge_warp_row_choose()(&grey, nodes[0], nodes[1], out, n);
    for (int i = 0; i < n; i++) {
        float at[2];
        for (int axis = 0; axis < 2; axis++) {
            const int32_t *cell = nodes[axis] + i / EDGE_WARP_CELL;
            const double along = (double)(i % EDGE_WARP_CELL) / EDGE_WARP_CELL;
            at[axis] = (float)floor(cell[0] + along * (cell[1] - cell[0]) + 0.5) / EDGE_WARP_ONE;
        }
        CHECK(fabsf((float)out[i] - edge_sample(&grey, at[0], at[1])) <= 0.5F);
    }
    check_record(out, (size_t)n);
}

static void a_discs_outline_is_found_to_a_fraction_of_a_pixel(Check *check)
{
    const int side = 64, margin = 3;
    const double radius = reticle_random_uniform(&check->random, 15, 24);
    const double cx = reticle_random_uniform(&check->random, 31, 33);
    const double cy = reticle_random_uniform(&check->random, 31, 33);
    const ReticleImage grey = check_image(check, side, side, RETICLE_FORMAT_U8);
    for (int y = 0; y < side; y++)
        for (int x = 0; x < side; x++)
            PIXEL(&grey, uint8_t, x, y) =
                (uint8_t)lrint(125 + 75 * erf((radius - hypot(x - cx, y - cy)) / 1.4));
    const EdgeSearch search = {.grey = &grey,
                               .left = margin,
                               .top = margin,
                               .width = side - 2 * margin,
                               .height = side - 2 * margin,
                               .min_slope = 10};
    EdgeContours contours;
    CHECK(edge_find_contours(&search, &contours, NULL));
    CHECK(contours.n > 5 * radius && contours.n < 7 * radius);

    /* Each probe starts 0.8 pixels outside its edge. */
    EdgeProbes probes = {.n = contours.n, .reach = 1};
    for (int i = 0; i < contours.n; i++) {
        const Edge *edge = &contours.edges[i];
        const double dx = edge->x - cx, dy = edge->y - cy;
        CHECK(fabs(hypot(dx, dy) - radius) < 0.15 &&
              dx * edge->nx + dy * edge->ny < -0.99 * radius);
        probes.x[i] = edge->x - 0.8F * edge->nx;
        probes.y[i] = edge->y - 0.8F * edge->ny;
        probes.nx[i] = edge->nx;
        probes.ny[i] = edge->ny;
    }
    reticle_free(contours.edges);
    EdgeDsp dsp;
    edge_dsp_init(&dsp);
    dsp.probe(&grey, &probes);
    for (int i = 0; i < probes.n; i++)
        CHECK(fabs(hypot(probes.x[i] - cx, probes.y[i] - cy) - probes.offset[i] - radius) < 0.15);
}

static const CheckCase edge_cases[] = {
    {"edges: probes agree and stay inside", probes_agree_and_stay_inside, 60},
    {"edges: a warp samples bilinearly and stays inside",
     a_warp_samples_bilinearly_and_stays_inside, 80},
    {"edges: a disc's outline is found to a fraction of a pixel",
     a_discs_outline_is_found_to_a_fraction_of_a_pixel, 4},
    {0},
};
CHECK_REGISTER(edge_cases)
