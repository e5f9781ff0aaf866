/* The convolution and the graph gradient, on every tier and on the GPU. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "check.h"
#include "config.h"
#include "conv/gpu.h"
#include "core/pixel.h"
#include "dnfr/angles.h"
#include "dnfr/gpu.h"

#define MOST_KERNELS 5

static ReticleError error;

static double some_number(Check *check, double most)
{
    return reticle_random_uniform(&check->random, -most, most);
}

static double at(const ReticleImage *image, int x, int y)
{
    return pixel_read(image->format, reticle_image_row(image, y), x);
}

/* Integers are any bits. A few pixels are the sentinel, or NaN. */
static ReticleImage some_image(Check *check, int width, int height, ReticleFormat format, ReticleSentinel sentinel)
{
    const ReticleImage image = check_image(check, width, height, format);
    const bool is_integer = reticle_format_info(format)->is_integer, has_nan = check->round % 3 == 0;
    for (int i = 0; i < width * height; i++) {
        const int fate = check_int(check, 0, 300);
        const double value = fate == 0 && sentinel.enabled ? (double)sentinel.value
                             : is_integer                  ? at(&image, i % width, i / width)
                             : fate == 1 && has_nan        ? NAN
                                                           : some_number(check, 10);
        WITH_FORMAT(format, PIXEL(&image, Pixel, i % width, i / width) = (Pixel)value)
    }
    return image;
}

static ReticleSentinel some_sentinel(Check *check, ReticleFormat format)
{
    const ReticleSentinel all[] = {{0}, {0}, reticle_sentinel_default(format), {true, 0}, {true, 7}};
    return all[check_int(check, 0, N_ELEMENTS(all) - 1)];
}

/* NaNs may differ in their bits. */
static ReticleImage canonical(Check *check, const ReticleImage *image)
{
    const ReticleImage copy = check_image(check, image->width, image->height, RETICLE_FORMAT_F64);
    for (int i = 0; i < image->width * image->height; i++) {
        const double value = at(image, i % image->width, i / image->width);
        PIXEL(&copy, LooseF64, i % image->width, i / image->width) = isnan(value) ? NAN : value + 0.0;
    }
    return copy;
}

static ReticleImage fetched(Check *check, ReticleImage there)
{
    there.data = check_gpu_fetch(check, there.data,
                                 (size_t)there.stride * (size_t)(there.height - 1) +
                                     (size_t)there.width * reticle_format_info(there.format)->size);
    return there;
}

static void check_same(const ReticleImage *a, const ReticleImage *b)
{
    for (int i = 0; i < a->width * a->height; i++) {
        const double own = at(a, i % a->width, i / a->width), other = at(b, i % a->width, i / a->width);
        CHECK_THAT(own == other || (isnan(own) && isnan(other)), "pixel %d: %g, not %g", i, own, other);
    }
}

typedef struct {
    double taps[MOST_KERNELS * RETICLE_CONV_TAPS];
    ReticleConv conv;
    ReticleImage in, all; /* the results, one below the other */
} Convolution;

static void draw_convolution(Check *check, Convolution *own)
{
    const bool small = check->round % 4 == 1;
    const ReticleFormat format = small ? RETICLE_FORMAT_U8 : (ReticleFormat)check_int(check, 0, RETICLE_N_FORMATS - 1);
    own->conv = (ReticleConv){own->taps,
                              check_int(check, 0, 2) ? 1 : check_int(check, 2, MOST_KERNELS),
                              small ? 1 << check_int(check, 0, 7) : 1 + check_int(check, 0, 1) * 2,
                              check_int(check, 0, 1) * (small ? check_int(check, -20, 200) : 0.37),
                              {check_int(check, 0, 1), small ? (ReticleSentinel){0} : some_sentinel(check, format)},
                              RETICLE_CONV_DIRECT,
                              RETICLE_CONV_DEFAULT_BUDGET};
    const int most = check_int(check, 1, 30);
    for (size_t i = 0; i < N_ELEMENTS(own->taps); i++)
        own->taps[i] = !check_int(check, 0, 4) ? 0 : small ? check_int(check, -most / 2, most) : some_number(check, 0.5);
    const bool wide = check->round % 16 == 7;
    const int width = check->round < 3 ? 1 + check->round : wide ? check_int(check, 2040, 2060) : check_awkward(check, 200),
              height = check->round == 0 ? 1 : check_awkward(check, wide ? 20 : 40);
    own->in = some_image(check, width, height, format, own->conv.border.sentinel);
    own->all = check_image(check, width, height * own->conv.n_kernels, small || check_int(check, 0, 2) ? format : RETICLE_FORMAT_F32);
}

static void check_result(const Convolution *own, const ReticleImage *all, int k, int x, int y)
{
    const ReticleImage *in = &own->in;
    const ReticleSentinel sentinel = own->conv.border.sentinel;
    long double sum = own->conv.offset, size = 1;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        const int column = x + i % 3 - 1, row = y + i / 3 - 1;
        const double tap = own->taps[k * RETICLE_CONV_TAPS + i] / own->conv.divisor,
                     value = at(in, clamp_int(column, 0, in->width - 1), clamp_int(row, 0, in->height - 1));
        if (tap == 0 || !(own->conv.border.replicate || reticle_rect_contains(reticle_image_bounds(in), column, row)))
            continue;
        const double used = sentinel.enabled && value == (double)sentinel.value ? at(in, x, y) : value;
        sum += (long double)tap * used;
        size += fabs(tap * used);
    }
    const ReticleFormatInfo *info = reticle_format_info(all->format);
    const double got = at(all, x, k * in->height + y);
    double expected = (double)sum, tolerance = (double)size * (info->size == 8 || (info->size == 4 && info->is_integer) ? 1e-14 : 1e-6);
    if (info->is_integer) {
        expected = fmin(fmax(expected, (double)info->lowest), (double)info->highest);
        tolerance += 0.5 + (sentinel.enabled && fabs(expected - (double)sentinel.value) < 0.6);
        CHECK(!sentinel.enabled || (got == (double)sentinel.value) == (at(in, x, y) == (double)sentinel.value));
    }
    if (sentinel.enabled && at(in, x, y) == (double)sentinel.value)
        expected = info->is_integer ? (double)sentinel.value : NAN;
    CHECK_THAT(isnan(expected) ? isnan(got) : fabs(got - expected) <= tolerance, "kernel %d at %d, %d: %g, not %g", k, x, y, got, expected);
}

static void check_results(const Convolution *own, const ReticleImage *all)
{
    for (int i = 0; i < all->width * all->height; i++)
        check_result(own, all, i / all->width / own->in.height, i % all->width, i / all->width % own->in.height);
}

static ReticleImage first_of(const Convolution *own, ReticleImage all)
{
    all.height = own->in.height;
    return all;
}

static void convolve(Check *check, const Convolution *own)
{
    const ReticleImage out = first_of(own, own->all);
    CHECK_THAT(reticle_conv_apply(&own->conv, &own->in, &out, check->n_threads, &error), "%s", error.message);
}

static void the_direct_method_follows_its_definition(Check *check)
{
    Convolution own;
    draw_convolution(check, &own);
    convolve(check, &own);
    if (check->is_reference)
        check_results(&own, &own.all);
    const ReticleImage record = canonical(check, &own.all);
    check_record_image(&record);
}

static void use_strips(Check *check, Convolution *own)
{
    own->conv.method = RETICLE_CONV_IM2COL;
    own->conv.memory_budget = (size_t)own->in.width * (RETICLE_CONV_TAPS + MOST_KERNELS) * sizeof(double) * (size_t)check_int(check, 1, 9);
}

static void im2col_follows_the_same_definition(Check *check)
{
    Convolution own;
    draw_convolution(check, &own);
    use_strips(check, &own);
    if (!HAVE_BLAS) {
        CHECK(!reticle_conv_apply(&own.conv, &own.in, &own.in, 1, &error) && strstr(error.message, "OpenBLAS"));
        return;
    }
    const size_t before = check_allocated();
    convolve(check, &own);
    CHECK(check_allocated() - before <= round_up(own.conv.memory_budget, 4096));
    check_results(&own, &own.all);
    const ReticleImage record = canonical(check, &own.all);
    check_record_image(&record);
}

static void the_patch_matrix_is_in_row_order(Check *check)
{
    const ReticleImage in = reticle_image_packed((uint8_t[]){1, 2, 3, 4, 5, 6}, 3, 2, RETICLE_FORMAT_U8);
    float matrix[3][RETICLE_CONV_TAPS];
    const float zero[] = {0, 1, 2, 0, 4, 5, 0, 0, 0}, replicated[] = {2, 3, 3, 5, 6, 6, 5, 6, 6};
    for (int replicate = 0; replicate < 2; replicate++) {
        CHECK(reticle_conv_im2col(&in, (ReticleConvBorder){replicate, {0}}, 1, 1, RETICLE_FORMAT_F32, matrix, NULL));
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            CHECK(replicate ? matrix[2][i] == replicated[i] : matrix[0][i] == zero[i]);
    }
    CHECK(!reticle_conv_im2col(&in, (ReticleConvBorder){0}, 1, 2, RETICLE_FORMAT_F32, matrix, NULL));
}

static void a_shape_that_overflows_or_a_small_budget_is_refused(Check *check)
{
    const double taps[8 * RETICLE_CONV_TAPS] = {0};
    ReticleConv conv = {taps, 8, 1, .memory_budget = 100 * (RETICLE_CONV_TAPS + 8) * sizeof(float) - 1};
    ReticleConvMethod method;
    CHECK(!reticle_conv_choose(&conv, INT64_MAX, INT64_MAX, RETICLE_FORMAT_U8, false, &method, NULL));
    CHECK(!reticle_conv_choose(&conv, 20000, 20000, RETICLE_FORMAT_U8, false, &method, &error) && strstr(error.message, "8 kernels"));
    CHECK(reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, false, &method, NULL) && method == RETICLE_CONV_DIRECT);
    conv.method = RETICLE_CONV_IM2COL;
    CHECK(!reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, true, &method, &error) && strstr(error.message, "memory-budget"));
    conv.memory_budget++;
    CHECK(reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, true, &method, NULL) && method == RETICLE_CONV_IM2COL);
}

static void the_gpu_convolves_alike(Check *check)
{
    Convolution own;
    draw_convolution(check, &own);
    convolve(check, &own);
    const ReticleImage in = check_gpu_image(check, &own.in);
    for (int by_gemm = 0; by_gemm < 2; by_gemm++) {
        const ReticleImage garbage = check_image(check, own.all.width, own.all.height, own.all.format),
                           all = check_gpu_image(check, &garbage), out = first_of(&own, all);
        if (by_gemm)
            use_strips(check, &own);
        CHECK_THAT(reticle_gpu_conv_apply(check->gpu, &own.conv, &in, &out, &error), "%s", error.message);
        const ReticleImage results = fetched(check, all);
        if (by_gemm)
            check_results(&own, &results);
        else
            check_same(&results, &own.all);
    }
}

static void the_angles_agree_with_libm(Check *check)
{
    for (int i = 0; i < 200000; i++) {
        const double angle = i < 17 ? (i - 8) / 8.0 : some_number(check, 1), length = exp(some_number(check, 300));
        double sine, cosine;
        dnfr_sincos(angle, &sine, &cosine);
        CHECK(fabsl(sine - sinl(M_PIl * angle)) < 5e-16 && fabsl(cosine - cosl(M_PIl * angle)) < 5e-16);
        CHECK(fabs(dnfr_atan2(sine * length, cosine * length) - atan2(sine, cosine) / M_PI) < 1e-15);
    }
    CHECK(dnfr_atan2(0, 0) == 0 && isnan(dnfr_atan2(NAN, 1)) && isnan(dnfr_atan2(0, NAN)));
    CHECK(dnfr_wrap(1) == -1 && dnfr_wrap(-1) == -1 && dnfr_wrap(-1000.25) == -0.25);
}

typedef struct {
    ReticleDnfr *graph;
    ReticleDnfrEdge *edges; /* directed, of a grid too */
    size_t n_edges;
    ReticleDnfrState state;
    ReticleDnfrWeights weights;
    ReticleImage out;
} Gradient;

static void draw_graph(Check *check, Gradient *own, int width, int height)
{
    const int kind = check->round % 4, n_nodes = width * height;
    own->edges = check_alloc(check, (size_t)n_nodes * 8 * sizeof *own->edges);
    own->n_edges = 0;
    for (int i = 0; kind < 2 && i < 9 * n_nodes; i++) {
        const int node = i / 9, x = node % width + i % 3 - 1, y = node / width + i % 9 / 3 - 1;
        if (i % 9 != 4 && (kind == 1 || i % 9 % 2) && reticle_rect_contains((ReticleRect){0, 0, width, height}, x, y))
            own->edges[own->n_edges++] = (ReticleDnfrEdge){(uint32_t)(y * width + x), (uint32_t)node};
    }
    for (int n = kind < 2 ? 0 : check_int(check, 0, 4 * n_nodes); n > 0; n--)
        own->edges[own->n_edges++] = (ReticleDnfrEdge){(uint32_t)check_int(check, 0, n_nodes - 1), (uint32_t)check_int(check, 0, n_nodes - 1)};
    own->graph = kind < 2 ? reticle_dnfr_new_grid(width, height, 4 << kind, NULL)
                          : reticle_dnfr_new_graph((size_t)n_nodes, own->edges, own->n_edges, kind == 3, NULL);
    for (size_t i = 0, n = own->n_edges; kind == 3 && i < n; i++)
        own->edges[own->n_edges++] = (ReticleDnfrEdge){own->edges[i].target, own->edges[i].source};
}

static void draw_gradient(Check *check, Gradient *own)
{
    const int width = check->round < 4 ? 1 : check_awkward(check, 600), height = check->round < 4 ? 1 : check_awkward(check, width > 40 ? 20 : 300);
    draw_graph(check, own, width, height);
    const ReticleFormat format = check_int(check, 0, 1) ? RETICLE_FORMAT_F64 : (ReticleFormat)check_int(check, 0, RETICLE_FORMAT_F32);
    own->state = (ReticleDnfrState){.sentinel = some_sentinel(check, format)};
    ReticleImage *images[] = {&own->state.phase, &own->state.epi, &own->state.vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (check_int(check, 0, 5))
            *images[i] = some_image(check, width, height, format, own->state.sentinel);
    double *weights[] = {&own->weights.phase, &own->weights.epi, &own->weights.vf, &own->weights.topo};
    for (size_t i = 0; i < N_ELEMENTS(weights); i++)
        *weights[i] = check_int(check, 0, 3) ? some_number(check, 1) : 0;
    own->weights.scale_by_vf = check_int(check, 0, 1);
    own->out = check_image(check, width, height, format == RETICLE_FORMAT_F64 ? format : RETICLE_FORMAT_F32);
}

/* In radians for the phase. */
static double value_of(const Gradient *own, const ReticleImage *image, uint32_t node)
{
    if (!image->data)
        return image == &own->state.vf;
    const ReticleFormatInfo *info = reticle_format_info(image->format);
    const double value = at(image, (int)node % image->width, (int)node / image->width);
    if (image == &own->state.phase && info->is_integer)
        return 2 * M_PI * value / (double)(info->highest - info->lowest + 1);
    return own->state.sentinel.enabled && value == (double)own->state.sentinel.value ? NAN : value;
}

static double term(double weight, double value)
{
    return weight == 0 ? 0 : weight * value;
}

static void check_gradient(Check *check, const Gradient *own)
{
    const ReticleDnfrState *state = &own->state;
    const uint32_t n_nodes = (uint32_t)(own->out.width * own->out.height);
    struct {
        double n, sine, cosine, epi, vf, degree;
    } *sums = memset(check_alloc(check, n_nodes * sizeof *sums), 0, n_nodes * sizeof *sums);
    for (size_t i = 0; i < own->n_edges; i++)
        sums[own->edges[i].target].n++;
    for (size_t i = 0; i < own->n_edges; i++) {
        const uint32_t u = own->edges[i].source, v = own->edges[i].target;
        sums[v].sine += sin(value_of(own, &state->phase, u));
        sums[v].cosine += cos(value_of(own, &state->phase, u));
        sums[v].epi += value_of(own, &state->epi, u);
        sums[v].vf += value_of(own, &state->vf, u);
        sums[v].degree += sums[u].n;
    }
    const double size = state->epi.data || state->vf.data ? fmax(10, (double)reticle_format_info(state->epi.data ? state->epi.format : state->vf.format)->highest) : 10;
    for (uint32_t v = 0; v < n_nodes; v++) {
        const double n = sums[v].n, turn = remainder(atan2(sums[v].sine, sums[v].cosine) - value_of(own, &state->phase, v), 2 * M_PI),
                     factor = own->weights.scale_by_vf ? value_of(own, &state->vf, v) : 1,
                     got = at(&own->out, (int)v % own->out.width, (int)v / own->out.width);
        const double expected = n == 0 ? 0
                                       : factor * (term(own->weights.phase, turn / M_PI) +
                                                   term(own->weights.epi, sums[v].epi / n - value_of(own, &state->epi, v)) +
                                                   term(own->weights.vf, sums[v].vf / n - value_of(own, &state->vf, v)) +
                                                   own->weights.topo * (sums[v].degree / n - n));
        const bool is_open = n > 0 && (hypot(sums[v].sine, sums[v].cosine) < 1e-3 || fabs(turn) > M_PI - 1e-9);
        const double tolerance = 1e-11 * size * fabs(factor) + (own->out.format == RETICLE_FORMAT_F32 ? FLT_EPSILON * fabs(expected) : 0);
        CHECK_THAT(isnan(expected) ? isnan(got) : is_open || got == expected || fabs(got - expected) <= tolerance, "node %u: %g, not %g", v, got, expected);
    }
}

static void the_gradient_follows_its_definition(Check *check)
{
    Gradient own;
    draw_gradient(check, &own);
    CHECK(reticle_dnfr_apply(own.graph, &own.state, &own.weights, &own.out, check->n_threads, NULL));
    reticle_dnfr_free(own.graph);
    if (check->is_reference)
        check_gradient(check, &own);
    const ReticleImage record = canonical(check, &own.out);
    check_record_image(&record);
}

static void the_gpu_gives_the_same_gradient(Check *check)
{
    Gradient own;
    draw_gradient(check, &own);
    ReticleDnfrState state = own.state;
    ReticleImage out = check_gpu_image(check, &own.out), *images[] = {&state.phase, &state.epi, &state.vf};
    for (size_t i = 0; i < N_ELEMENTS(images); i++)
        if (images[i]->data)
            *images[i] = check_gpu_image(check, images[i]);
    ReticleGpuDnfr *twin = reticle_gpu_dnfr_new(check->gpu, own.graph, &error);
    CHECK(reticle_dnfr_apply(own.graph, &own.state, &own.weights, &own.out, 1, NULL));
    CHECK_THAT(twin && reticle_gpu_dnfr_apply(twin, &state, &own.weights, &out, &error), "%s", error.message);
    out = fetched(check, out);
    reticle_gpu_dnfr_free(twin);
    reticle_dnfr_free(own.graph);
    check_same(&out, &own.out);
}

static void stripes_have_twice_their_angle_as_phase(Check *check)
{
    const double angle = some_number(check, M_PI), smoothing = check_int(check, 1, 4) / 2.0;
    const ReticleImage grey = check_image(check, 41, 37, RETICLE_FORMAT_U8);
    for (int y = 0; y < grey.height; y++)
        for (int x = 0; x < grey.width; x++)
            PIXEL(&grey, uint8_t, x, y) = (uint8_t)(128 + 100 * sin(0.5 * (x * cos(angle) + y * sin(angle))));
    const size_t size = reticle_dnfr_orientation_size(grey.width, grey.height);
    ReticleImage phase, there;
    CHECK(reticle_dnfr_orientation(&grey, (ReticleSentinel){0}, smoothing, check_alloc(check, size), &phase, check->n_threads, NULL));
    CHECK(fabs(remainder(at(&phase, 20, 18) - 2 * angle, 2 * M_PI)) < 0.1);
    check_record_image(&phase);
    if (!check->gpu)
        return;
    const ReticleImage copy = check_gpu_image(check, &grey);
    CHECK(reticle_gpu_dnfr_orientation(check->gpu, &copy, (ReticleSentinel){0}, smoothing, check_gpu_alloc(check, size), &there, NULL));
    CHECK(check_gpu_same_image(check, &there, &phase));
}

const CheckCase filter_cases[] = {
    {"conv: the direct method follows its definition", the_direct_method_follows_its_definition, 160},
    {"conv: im2col follows the same definition", im2col_follows_the_same_definition, 40},
    {"conv: the patch matrix is in row order", the_patch_matrix_is_in_row_order, 0},
    {"conv: a shape that overflows or a small budget is refused", a_shape_that_overflows_or_a_small_budget_is_refused, 0},
    {"dnfr: the angles agree with libm", the_angles_agree_with_libm, 0},
    {"dnfr: the gradient follows its definition", the_gradient_follows_its_definition, 100},
    {"dnfr: stripes have twice their angle as phase", stripes_have_twice_their_angle_as_phase, 8},
    {0},
};

const CheckCase gpu_filter_cases[] = {
    {"gpu: both methods convolve alike", the_gpu_convolves_alike, 80},
    {"gpu: the gradient has the same bits", the_gpu_gives_the_same_gradient, 60},
    {"gpu: stripes have the same phase", stripes_have_twice_their_angle_as_phase, 4},
    {0},
};
