/* The convolution, on every tier and on the GPU. */
#include <math.h>
#include <string.h>

#include "config.h"
#include "conv/gpu.h"
#include "numbers.h"

#define MAX_KERNELS 5

static ReticleError error;

typedef struct {
    double taps[MAX_KERNELS * RETICLE_CONV_TAPS];
    ReticleConv conv;
    ReticleImage in, all; /* `all` holds every result, one below the other */
} Convolution;

static void draw_convolution(Check *check, Convolution *test)
{
    const bool small = check->round % 4 == 1;
    const ReticleFormat format =
        small ? RETICLE_FORMAT_U8 : (ReticleFormat)check_int(check, 0, RETICLE_N_FORMATS - 1);
    test->conv = (ReticleConv){
        test->taps,
        check_int(check, 0, 2) ? 1 : check_int(check, 2, MAX_KERNELS),
        small ? 1 << check_int(check, 0, 7) : 1 + check_int(check, 0, 1) * 2,
        check_int(check, 0, 1) * (small ? check_int(check, -20, 200) : 0.37),
        {check_int(check, 0, 1), small ? (ReticleSentinel){0} : some_sentinel(check, format)},
        RETICLE_CONV_DIRECT,
        RETICLE_CONV_DEFAULT_BUDGET};
    const int max_tap = check_int(check, 1, 30);
    for (size_t i = 0; i < N_ELEMENTS(test->taps); i++)
        test->taps[i] = !check_int(check, 0, 4) ? 0
                        : small                 ? check_int(check, -max_tap / 2, max_tap)
                                                : some_number(check, 0.5);
    const bool wide = check->round % 16 == 7;
    const int width = check->round < 3 ? 1 + check->round
                      : wide           ? check_int(check, 2040, 2060)
                                       : check_awkward(check, 200),
              height = check->round == 0 ? 1 : check_awkward(check, wide ? 20 : 40);
    test->in = some_image(check, width, height, format, test->conv.border.sentinel);
    test->all = check_image(check, width, height * test->conv.n_kernels,
                            small || check_int(check, 0, 2) ? format : RETICLE_FORMAT_F32);
}

/* Compares one result pixel with `reference`, or with the definition if that is NULL. */
static void check_result(const Convolution *test, const ReticleImage *all,
                         const ReticleImage *reference, int k, int x, int y)
{
    const ReticleImage *in = &test->in;
    const ReticleSentinel sentinel = test->conv.border.sentinel;
    long double sum = test->conv.offset, size = 1;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
        const int column = x + i % 3 - 1, row = y + i / 3 - 1;
        const double tap = test->taps[k * RETICLE_CONV_TAPS + i] / test->conv.divisor,
                     value = pixel_at(in, clamp_int(column, 0, in->width - 1),
                                      clamp_int(row, 0, in->height - 1));
        if (tap == 0 || !(test->conv.border.replicate ||
                          reticle_rect_contains(reticle_image_bounds(in), column, row)))
            continue;
        const double used =
            sentinel.enabled && value == (double)sentinel.value ? pixel_at(in, x, y) : value;
        sum += (long double)tap * used;
        size += fabs(tap * used);
    }
    const ReticleFormatInfo *info = reticle_format_info(all->format);
    const double got = pixel_at(all, x, k * in->height + y);
    double expected = (double)sum,
           tolerance = (double)size *
                       (info->size == 8 || (info->size == 4 && info->is_integer) ? 1e-14 : 1e-6);
    if (info->is_integer) {
        expected = fmin(fmax(expected, (double)info->lowest), (double)info->highest);
        tolerance += 0.5 + (sentinel.enabled && fabs(expected - (double)sentinel.value) < 0.6);
        CHECK(!sentinel.enabled ||
              (got == (double)sentinel.value) == (pixel_at(in, x, y) == (double)sentinel.value));
    }
    if (sentinel.enabled && pixel_at(in, x, y) == (double)sentinel.value)
        expected = info->is_integer ? (double)sentinel.value : NAN;
    if (reference) {
        expected = pixel_at(reference, x, k * in->height + y);
        tolerance *= 2;
    }
    CHECK_THAT(isnan(expected) ? isnan(got) : fabs(got - expected) <= tolerance,
               "kernel %d at %d, %d: %g, not %g", k, x, y, got, expected);
}

static void check_results(const Convolution *test, const ReticleImage *all,
                          const ReticleImage *reference)
{
    for (int i = 0; i < all->width * all->height; i++)
        check_result(test, all, reference, i / all->width / test->in.height, i % all->width,
                     i / all->width % test->in.height);
}

static ReticleImage first_of(const Convolution *test, ReticleImage all)
{
    all.height = test->in.height;
    return all;
}

static ReticleImage convolved(Check *check, const Convolution *test, int n_threads)
{
    const ReticleImage all =
                           check_image(check, test->all.width, test->all.height, test->all.format),
                       out = first_of(test, all);
    CHECK_THAT(reticle_conv_apply(&test->conv, &test->in, &out, n_threads, &error), "%s",
               error.message);
    return all;
}

/* The tiers may round differently, so this compares with a tolerance and records nothing. */
static void check_method(Check *check, Convolution *test)
{
    const ReticleImage results = convolved(check, test, check->n_threads);
    ReticleImage other;
    if (check->n_threads > 1) {
        other = convolved(check, test, 1);
        check_same(&results, &other);
        return;
    }
    check_results(test, &results, NULL);
    test->conv.method = RETICLE_CONV_DIRECT;
    ON_TIER("c", other = convolved(check, test, 1));
    check_results(test, &results, &other);
}

static void the_direct_method_follows_its_definition(Check *check)
{
    Convolution test;
    draw_convolution(check, &test);
    check_method(check, &test);
}

/* The largest offsets and taps give sums that do not fit 32 bits. */
static void huge_sums_saturate(Check *check)
{
    const ReticleFormat format = check->round % 2 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8;
    Convolution test = {.conv = RETICLE_CONV_DEFAULTS};
    test.conv.kernels = test.taps;
    const double size = pow(10, 1 + check->round) / 3;
    for (int i = 0; i < RETICLE_CONV_TAPS; i++)
        test.taps[i] = check->round % 3 ? size : 0.1;
    test.conv.offset = check->round % 3 ? 0 : size;
    test.conv.border.sentinel =
        (ReticleSentinel){check->round % 4 > 1, reticle_format_info(format)->highest};
    test.in = some_image(check, 100, 12, format, (ReticleSentinel){0});
    test.all = test.in;
    check_method(check, &test);
}

static void use_strips(Check *check, Convolution *test)
{
    test->conv.method = RETICLE_CONV_IM2COL;
    test->conv.memory_budget = (size_t)test->in.width * (RETICLE_CONV_TAPS + MAX_KERNELS) *
                               sizeof(double) * (size_t)check_int(check, 1, 9);
}

static void im2col_agrees_with_the_direct_method(Check *check)
{
    Convolution test;
    draw_convolution(check, &test);
    use_strips(check, &test);
    if (!HAVE_BLAS) {
        CHECK(!reticle_conv_apply(&test.conv, &test.in, &test.in, 1, &error) &&
              strstr(error.message, "OpenBLAS"));
        return;
    }
    const size_t before = check_allocated();
    convolved(check, &test, check->n_threads);
    CHECK(check_allocated() - before <= round_up(test.conv.memory_budget, 4096));
    check_method(check, &test);
}

static void the_patch_matrix_is_in_row_order(Check *check)
{
    const ReticleImage in =
        reticle_image_packed((uint8_t[]){1, 2, 3, 4, 5, 6}, 3, 2, RETICLE_FORMAT_U8);
    float matrix[3][RETICLE_CONV_TAPS];
    const float zero[] = {0, 1, 2, 0, 4, 5, 0, 0, 0}, replicated[] = {2, 3, 3, 5, 6, 6, 5, 6, 6};
    for (int replicate = 0; replicate < 2; replicate++) {
        CHECK(reticle_conv_im2col(&in, (ReticleConvBorder){replicate, {0}}, 1, 1,
                                  RETICLE_FORMAT_F32, matrix, NULL));
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            CHECK(replicate ? matrix[2][i] == replicated[i] : matrix[0][i] == zero[i]);
    }
    CHECK(
        !reticle_conv_im2col(&in, (ReticleConvBorder){0}, 1, 2, RETICLE_FORMAT_F32, matrix, NULL));
}

static void a_shape_that_overflows_or_a_small_budget_is_refused(Check *check)
{
    const double taps[8 * RETICLE_CONV_TAPS] = {0};
    ReticleConv conv = {taps, 8, 1,
                        .memory_budget = sizeof(float) * 100 * (RETICLE_CONV_TAPS + 8) - 1};
    ReticleConvMethod method;
    CHECK(
        !reticle_conv_choose(&conv, INT64_MAX, INT64_MAX, RETICLE_FORMAT_U8, false, &method, NULL));
    CHECK(!reticle_conv_choose(&conv, 20000, 20000, RETICLE_FORMAT_U8, false, &method, &error) &&
          strstr(error.message, "8 kernels"));
    CHECK(reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, false, &method, NULL) &&
          method == RETICLE_CONV_DIRECT);
    CHECK(reticle_conv_choose(&conv, 16, 16, RETICLE_FORMAT_U8, false, &method, NULL) &&
          method == (HAVE_BLAS ? RETICLE_CONV_IM2COL : RETICLE_CONV_DIRECT));
    conv.method = RETICLE_CONV_IM2COL;
    CHECK(!reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, true, &method, &error) &&
          strstr(error.message, "memory-budget"));
    conv.memory_budget++;
    CHECK(reticle_conv_choose(&conv, 100, 9, RETICLE_FORMAT_U8, true, &method, NULL) &&
          method == RETICLE_CONV_IM2COL);
}

static void bad_arguments_are_refused(Check *check)
{
    ReticleConv conv = RETICLE_CONV_DEFAULTS;
    ReticleImage in = check_image(check, 70, 5, RETICLE_FORMAT_U8);
    const ReticleImage out = check_image(check, 70, 5, RETICLE_FORMAT_F32);
    CHECK(!reticle_conv_apply(&conv, &in, &out, 1, &error) && strstr(error.message, "kernel"));
    conv.kernels = (const double[RETICLE_CONV_TAPS]){1};
    conv.method = 99;
    CHECK(!reticle_conv_apply(&conv, &in, &out, 1, &error) && strstr(error.message, "method"));
    conv.method = RETICLE_CONV_DIRECT;
    CHECK(reticle_conv_apply(&conv, &in, &out, 1, &error));
    CHECK(!reticle_conv_im2col(&in, conv.border, 0, 1, RETICLE_FORMAT_F32, NULL, &error) &&
          strstr(error.message, "NULL"));
    in.data = NULL;
    CHECK(!reticle_conv_apply(&conv, &in, &out, 1, &error) && strstr(error.message, "NULL"));
    in.format = 99;
    CHECK(!reticle_conv_apply(&conv, &in, &out, 1, &error) && strstr(error.message, "99 is not"));
}

static void the_gpu_convolves_as_the_cpu_does(Check *check)
{
    Convolution test;
    draw_convolution(check, &test);
    ON_TIER("avx512", test.all = convolved(check, &test, 1));
    const ReticleImage in = check_gpu_image(check, &test.in);
    for (int by_gemm = 0; by_gemm < 2; by_gemm++) {
        const ReticleImage garbage =
                               check_image(check, test.all.width, test.all.height, test.all.format),
                           all = check_gpu_image(check, &garbage), out = first_of(&test, all);
        if (by_gemm)
            use_strips(check, &test);
        CHECK_THAT(reticle_gpu_conv_apply(check->gpu, &test.conv, &in, &out, &error), "%s",
                   error.message);
        const ReticleImage results = download_image(check, all);
        if (by_gemm || !cpu_rounds_as_gpu())
            check_results(&test, &results, NULL);
        else
            check_same(&results, &test.all);
    }
}

static const CheckCase conv_cases[] = {
    {"conv: huge sums saturate", huge_sums_saturate, 12},
    {"conv: the direct method follows its definition", the_direct_method_follows_its_definition,
     160},
    {"conv: im2col agrees with the direct method", im2col_agrees_with_the_direct_method, 40},
    {"conv: the patch matrix is in row order", the_patch_matrix_is_in_row_order, 0},
    {"conv: bad arguments are refused", bad_arguments_are_refused, 0},
    {"conv: a shape that overflows or a small budget is refused",
     a_shape_that_overflows_or_a_small_budget_is_refused, 0},
    {0},
};
CHECK_REGISTER(conv_cases)

static const CheckCase gpu_conv_cases[] = {
    {"gpu: both methods convolve as the CPU does", the_gpu_convolves_as_the_cpu_does, 80},
    {0},
};
CHECK_REGISTER_GPU(gpu_conv_cases)
