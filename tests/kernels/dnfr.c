/* The graph gradient, on every tier and on the GPU. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "dnfr/angles.h"
#include "dnfr/gpu.h"
#include "numbers.h"

static ReticleError error;

static void the_angles_agree_with_libm(Check *check)
{
    for (int i = 0; i < 200000; i++) {
        const double angle = i < 17 ? (i - 8) / 8.0 : some_number(check, 1),
                     length = exp(some_number(check, 300));
        double sine, cosine;
        dnfr_sincos(angle, &sine, &cosine);
        CHECK(fabsl(sine - sinl(M_PIl * angle)) < 5e-16 &&
              fabsl(cosine - cosl(M_PIl * angle)) < 5e-16);
        CHECK(fabs(dnfr_atan2(sine * length, cosine * length) - atan2(sine, cosine) / M_PI) <
              1e-15);
    }
    CHECK(dnfr_atan2(0, 0) == 0 && isnan(dnfr_atan2(NAN, 1)) && isnan(dnfr_atan2(0, NAN)));
    CHECK(dnfr_wrap(1) == -1 && dnfr_wrap(-1) == -1 && dnfr_wrap(-1000.25) == -0.25);
}

typedef struct {
    ReticleDnfr *graph;
    ReticleDnfrEdge *edges; /* the directed edges, listed for a grid too */
    size_t n_edges;
    ReticleDnfrState state;
    ReticleDnfrWeights weights;
    ReticleImage out;
} Gradient;

static void draw_graph(Check *check, Gradient *test, int width, int height)
{
    const int kind = check->round % 4, n_nodes = width * height;
    test->edges = check_alloc(check, (size_t)n_nodes * 8 * sizeof *test->edges);
    test->n_edges = 0;
    for (int i = 0; kind < 2 && i < 9 * n_nodes; i++) {
        const int node = i / 9, x = node % width + i % 3 - 1, y = node / width + i % 9 / 3 - 1;
        if (i % 9 != 4 && (kind == 1 || i % 9 % 2) &&
            reticle_rect_contains((ReticleRect){0, 0, width, height}, x, y))
            test->edges[test->n_edges++] =
                (ReticleDnfrEdge){(uint32_t)(y * width + x), (uint32_t)node};
    }
    for (int n = kind < 2 ? 0 : check_int(check, 0, 4 * n_nodes); n > 0; n--)
        test->edges[test->n_edges++] = (ReticleDnfrEdge){
            (uint32_t)check_int(check, 0, n_nodes - 1), (uint32_t)check_int(check, 0, n_nodes - 1)};
    test->graph = kind < 2 ? reticle_dnfr_new_grid(width, height, 4 << kind, NULL)
                           : reticle_dnfr_new_graph((size_t)n_nodes, test->edges, test->n_edges,
                                                    kind == 3, NULL);
    for (size_t i = 0, n = test->n_edges; kind == 3 && i < n; i++)
        test->edges[test->n_edges++] =
            (ReticleDnfrEdge){test->edges[i].target, test->edges[i].source};
}

static void draw_gradient(Check *check, Gradient *test)
{
    const int width = check->round < 4 ? 1 : check_awkward(check, 600),
              height = check->round < 4 ? 1 : check_awkward(check, width > 40 ? 20 : 300);
    draw_graph(check, test, width, height);
    const ReticleFormat format = check_int(check, 0, 1)
                                     ? RETICLE_FORMAT_F64
                                     : (ReticleFormat)check_int(check, 0, RETICLE_FORMAT_F32);
    test->state = (ReticleDnfrState){.sentinel = some_sentinel(check, format)};
    ReticleImage *images[] = {&test->state.phase, &test->state.epi, &test->state.vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (check_int(check, 0, 5))
            *images[i] = some_image(check, width, height, format, test->state.sentinel);
    double *weights[] = {&test->weights.phase, &test->weights.epi, &test->weights.vf,
                         &test->weights.topo};
    for (size_t i = 0; i < N_ELEMENTS(weights); i++)
        *weights[i] = check_int(check, 0, 3) ? some_number(check, 1) : 0;
    test->weights.scale_by_vf = check_int(check, 0, 1);
    test->out = check_image(check, width, height,
                            format == RETICLE_FORMAT_F64 ? format : RETICLE_FORMAT_F32);
}

/* Returns a node's value in one image of the state. The phase is in radians. */
static double value_of(const Gradient *test, const ReticleImage *image, uint32_t node)
{
    if (!image->data)
        return image == &test->state.vf;
    const ReticleFormatInfo *info = reticle_format_info(image->format);
    const double value = pixel_at(image, (int)node % image->width, (int)node / image->width);
    if (image == &test->state.phase && info->is_integer)
        return 2 * M_PI * value / (double)(info->highest - info->lowest + 1);
    return test->state.sentinel.enabled && value == (double)test->state.sentinel.value ? NAN
                                                                                       : value;
}

static double term(double weight, double value)
{
    return weight == 0 ? 0 : weight * value;
}

/* Compares the output with the definition, and with `reference`. */
static void check_gradient(Check *check, const Gradient *test, const ReticleImage *reference)
{
    const ReticleDnfrState *state = &test->state;
    const uint32_t n_nodes = (uint32_t)(test->out.width * test->out.height);
    struct {
        double n, sine, cosine, epi, vf, degree;
    } *sums = memset(check_alloc(check, n_nodes * sizeof *sums), 0, n_nodes * sizeof *sums);
    for (size_t i = 0; i < test->n_edges; i++)
        sums[test->edges[i].target].n++;
    for (size_t i = 0; i < test->n_edges; i++) {
        const uint32_t u = test->edges[i].source, v = test->edges[i].target;
        sums[v].sine += sin(value_of(test, &state->phase, u));
        sums[v].cosine += cos(value_of(test, &state->phase, u));
        sums[v].epi += value_of(test, &state->epi, u);
        sums[v].vf += value_of(test, &state->vf, u);
        sums[v].degree += sums[u].n;
    }
    const double size = state->epi.data || state->vf.data
                            ? fmax(10, (double)reticle_format_info(
                                           state->epi.data ? state->epi.format : state->vf.format)
                                           ->highest)
                            : 10;
    for (uint32_t v = 0; v < n_nodes; v++) {
        const double n = sums[v].n,
                     difference = remainder(atan2(sums[v].sine, sums[v].cosine) -
                                                value_of(test, &state->phase, v),
                                            2 * M_PI),
                     factor = test->weights.scale_by_vf ? value_of(test, &state->vf, v) : 1,
                     got = pixel_at(&test->out, (int)v % test->out.width, (int)v / test->out.width);
        const double expected =
            n == 0
                ? 0
                : factor *
                      (term(test->weights.phase, difference / M_PI) +
                       term(test->weights.epi, sums[v].epi / n - value_of(test, &state->epi, v)) +
                       term(test->weights.vf, sums[v].vf / n - value_of(test, &state->vf, v)) +
                       test->weights.topo * (sums[v].degree / n - n));
        const bool is_ill_conditioned =
            n > 0 && (hypot(sums[v].sine, sums[v].cosine) < 1e-3 || fabs(difference) > M_PI - 1e-9);
        const double tolerance =
            1e-11 * size * fabs(factor) +
            (test->out.format == RETICLE_FORMAT_F32 ? FLT_EPSILON * fabs(expected) : 0);
        const double wanted[] = {
            expected, pixel_at(reference, (int)v % test->out.width, (int)v / test->out.width)};
        for (size_t i = 0; i < N_ELEMENTS(wanted); i++)
            CHECK_THAT(isnan(wanted[i]) ? isnan(got)
                                        : is_ill_conditioned || got == wanted[i] ||
                                              fabs(got - wanted[i]) <= 2 * tolerance,
                       "node %u: %g, not %g", v, got, wanted[i]);
    }
}

static void apply(const Gradient *test, const ReticleImage *out, int n_threads)
{
    CHECK(reticle_dnfr_apply(test->graph, &test->state, &test->weights, out, n_threads, NULL));
}

static void the_gradient_follows_its_definition(Check *check)
{
    Gradient test;
    draw_gradient(check, &test);
    const ReticleImage alone = check_image(check, test.out.width, test.out.height, test.out.format);
    apply(&test, &test.out, check->n_threads);
    ON_TIER(check->n_threads > 1 ? reticle_cpu_name() : "c", apply(&test, &alone, 1));
    reticle_dnfr_free(test.graph);
    if (check->n_threads > 1)
        check_same(&test.out, &alone);
    else
        check_gradient(check, &test, &alone);
}

static void the_gpu_gives_the_same_gradient(Check *check)
{
    Gradient test;
    draw_gradient(check, &test);
    ReticleDnfrState state = test.state;
    ReticleImage out = check_gpu_image(check, &test.out),
                 *images[] = {&state.phase, &state.epi, &state.vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (images[i]->data)
            *images[i] = check_gpu_image(check, images[i]);
    ReticleGpuDnfr *gpu_graph = reticle_gpu_dnfr_new(check->gpu, test.graph, &error);
    ON_TIER("avx512", apply(&test, &test.out, 1));
    CHECK_THAT(gpu_graph && reticle_gpu_dnfr_apply(gpu_graph, &state, &test.weights, &out, &error),
               "%s", error.message);
    out = download_image(check, out);
    reticle_gpu_dnfr_free(gpu_graph);
    reticle_dnfr_free(test.graph);
    if (cpu_rounds_as_gpu())
        check_same(&out, &test.out);
    else
        check_gradient(check, &test, &out);
}

static void stripes_have_twice_their_angle_as_phase(Check *check)
{
    const double angle = some_number(check, M_PI), smoothing = check_int(check, 1, 4) / 2.0;
    const ReticleImage grey = check_image(check, 41, 37, RETICLE_FORMAT_U8);
    for (int y = 0; y < grey.height; y++)
        for (int x = 0; x < grey.width; x++)
            PIXEL(&grey, uint8_t, x, y) =
                (uint8_t)(128 + 100 * sin(0.5 * (x * cos(angle) + y * sin(angle))));
    const size_t size = reticle_dnfr_orientation_size(grey.width, grey.height);
    ReticleImage phase, on_gpu;
    CHECK(reticle_dnfr_orientation(&grey, (ReticleSentinel){0}, smoothing, check_alloc(check, size),
                                   &phase, check->n_threads, NULL));
    CHECK(fabs(remainder(pixel_at(&phase, 20, 18) - 2 * angle, 2 * M_PI)) < 0.1);
    check_record_image(&phase);
    if (!check->gpu)
        return;
    const ReticleImage copy = check_gpu_image(check, &grey);
    CHECK(reticle_gpu_dnfr_orientation(check->gpu, &copy, (ReticleSentinel){0}, smoothing,
                                       check_gpu_alloc(check, size), &on_gpu, NULL));
    on_gpu = download_image(check, on_gpu);
    for (int y = 0; y < grey.height; y++)
        for (int x = 0; x < grey.width; x++)
            CHECK(fabs(pixel_at(&on_gpu, x, y) - pixel_at(&phase, x, y)) < 1e-6);
}

static void bad_arguments_are_refused(Check *check)
{
    const ReticleDnfrWeights weights = {1, 1, 1, 1, false};
    ReticleDnfrState state = {.epi = check_image(check, 5, 4, RETICLE_FORMAT_U8)};
    ReticleImage out = check_image(check, 5, 4, RETICLE_FORMAT_F32), phase;
    CHECK(!reticle_dnfr_new_graph(3, NULL, 2, false, &error) && strstr(error.message, "NULL"));
    CHECK(!reticle_dnfr_orientation(&state.epi, state.sentinel, 1, NULL, &phase, 1, &error) &&
          strstr(error.message, "NULL"));
    ReticleDnfr *grid = reticle_dnfr_new_grid(5, 4, 4, NULL);
    CHECK(reticle_dnfr_apply(grid, &state, &weights, &out, 1, &error));
    state.epi.format = 99;
    CHECK(!reticle_dnfr_apply(grid, &state, &weights, &out, 1, &error) &&
          strstr(error.message, "99 is not"));
    out.data = NULL;
    CHECK(!reticle_dnfr_apply(grid, &state, &weights, &out, 1, &error) &&
          strstr(error.message, "NULL"));
    reticle_dnfr_free(grid);
}

static const CheckCase dnfr_cases[] = {
    {"dnfr: the angles agree with libm", the_angles_agree_with_libm, 0},
    {"dnfr: the gradient follows its definition", the_gradient_follows_its_definition, 100},
    {"dnfr: bad arguments are refused", bad_arguments_are_refused, 0},
    {"dnfr: stripes have twice their angle as phase", stripes_have_twice_their_angle_as_phase, 8},
    {0},
};
CHECK_REGISTER(dnfr_cases)

static const CheckCase gpu_dnfr_cases[] = {
    {"gpu: the gradient has the same bits", the_gpu_gives_the_same_gradient, 60},
    {"gpu: stripes have the same phase", stripes_have_twice_their_angle_as_phase, 4},
    {0},
};
CHECK_REGISTER_GPU(gpu_dnfr_cases)
