/* Tests of the radial profile against its definition, on every tier and on the GPU. */
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "check.h"
#include "core/pixel.h"
#include "core/validrange.h"
#include "radial/gpu.h"

typedef struct {
    int width, height, n_bins;
    ReticleRadialUnit unit;
    bool solid_angle;
    double polarization;
    uint8_t *mask;
    ReticleGeometry *geometry;
    ReticleRadial *radial;
} Setup;

/* Some rounds have frames large enough for several bands, and some have bins so wide or so narrow
 * that a run is a whole row or one pixel. */
static Setup random_setup(Check *check)
{
    const bool is_large = check->round % 16 == 5;
    Setup setup = {
        .width = is_large ? check_int(check, 300, 400) : 3 + check_awkward(check, 200),
        .height = is_large ? check_int(check, 250, 300) : 3 + check_awkward(check, 70),
        .n_bins = check_awkward(check, check->round % 3 == 0 ? 2000 : 40),
        .unit = (ReticleRadialUnit)check_int(check, 0, RETICLE_RADIAL_PIXELS),
        .solid_angle = check_int(check, 0, 1),
        .polarization = check_int(check, 0, 1) ? NAN : check_int(check, -100, 100) / 100.0,
    };
    char poni[512];
    const int length = snprintf(
        poni, sizeof poni,
        "Detector_config: {\"pixel1\": 1e-4, \"pixel2\": 2e-4, \"orientation\": %d}\nDistance: "
        "0.03\n"
        "Poni1: %de-4\nPoni2: %de-4\nRot1: %de-2\nRot2: %de-2\nRot3: 1\nWavelength: 1e-10\n",
        check_int(check, 1, 4), check_int(check, -9, setup.height),
        check_int(check, -9, setup.width), check_int(check, -30, 30), check_int(check, -30, 30));
    setup.geometry = reticle_geometry_new_from_poni(poni, (size_t)length, NULL);
    CHECK(reticle_geometry_set_frame_size(setup.geometry, setup.width, setup.height, NULL));

    /* The first and the last pixel stay open, so that the range is never empty. */
    const int n_pixels = setup.width * setup.height;
    if (check_int(check, 0, 1)) {
        setup.mask = check_alloc(check, (size_t)n_pixels);
        for (int i = 0; i < n_pixels; i++)
            setup.mask[i] =
                i > 0 && i < n_pixels - 1 && (setup.mask[i] < 50 || i / setup.width == 1);
    }
    const double corner = reticle_geometry_radial(setup.geometry, setup.unit, 0, 0);
    const bool has_range = check_int(check, 0, 1);
    setup.radial = reticle_radial_new(NULL);
    CHECK(reticle_radial_set_bins(setup.radial, setup.unit, setup.n_bins,
                                  has_range ? corner / 2 : NAN, has_range ? corner * 1.1 : NAN,
                                  NULL));
    CHECK(
        reticle_radial_set_corrections(setup.radial, setup.solid_angle, setup.polarization, NULL));
    CHECK(reticle_radial_prepare(setup.radial, setup.geometry, setup.width, setup.height,
                                 setup.mask, check->n_threads, NULL));
    return setup;
}

static void clear_setup(Setup *setup)
{
    reticle_radial_free(setup->radial);
    reticle_geometry_free(setup->geometry);
}

/* The values have a random number of bits, up to the type's limit. Floats include NaN. */
static ReticleImage random_frame(Check *check, const Setup *setup, ReticleFormat format,
                                 ReticleValidRange *range)
{
    const ReticleImage frame = check_image(check, setup->width, setup->height, format);
    const ReticleFormatInfo *info = reticle_format_info(format);
    const double divisor = ldexp(1, check_int(check, 0, (int)min_size(info->size, 4) * 8 - 3));
    for (int y = 0; y < frame.height; y++) {
        void *row = reticle_image_row(&frame, y);
        for (int x = 0; x < frame.width; x++) {
            double value = pixel_read(format, row, x) / divisor;
            if (!info->is_integer)
                value = check_int(check, 0, 30) ? check_int(check, -20, 4000) / 10.0 : NAN;
            WITH_FORMAT(format, ((Pixel *)row)[x] = (Pixel)value)
        }
    }
    const double sample = pixel_read(format, frame.data, 1);
    const ReticleSentinel sentinel = {check_int(check, 0, 1), isnan(sample) ? 0 : (int64_t)sample};
    *range = reticle_valid_range_all(sentinel);
    if (check_int(check, 0, 1))
        range->min = check_int(check, -10, 30) / 10.0;
    if (check_int(check, 0, 1))
        range->max = info->is_integer ? (double)info->highest / divisor / 2 : 300.1;
    return frame;
}

typedef struct {
    double *sums, *magnitudes, *corrections;
} Expected;

static Expected new_expected(Check *check, const Setup *setup)
{
    const size_t n = (size_t)setup->n_bins;
    double *memory = memset(check_alloc(check, 3 * n * sizeof(double)), 0, 3 * n * sizeof(double));
    return (Expected){memory, memory + n, memory + 2 * n};
}

static void expect_readings(const Setup *setup, const Expected *expected, int x, int y, double sum,
                            double count)
{
    const double min = reticle_radial_min(setup->radial);
    const double max = reticle_radial_max(setup->radial) * (1 + (double)FLT_EPSILON);
    const double at = reticle_geometry_radial(setup->geometry, setup->unit, x, y);
    if ((setup->mask && setup->mask[y * setup->width + x]) || at < min || at >= max)
        return;
    const int bin = min_int((int)((at - min) * (setup->n_bins / (max - min))), setup->n_bins - 1);
    double correction =
        setup->solid_angle ? reticle_geometry_solid_angle(setup->geometry, x, y) : 1;
    if (!isnan(setup->polarization))
        correction *= reticle_geometry_polarization(setup->geometry, setup->polarization, x, y);
    expected->sums[bin] += sum;
    expected->magnitudes[bin] += fabs(sum);
    expected->corrections[bin] += count * correction;
}

static void compare_and_record(const Setup *setup, const Expected *expected)
{
    const double *intensity = reticle_radial_intensity(setup->radial);
    const double *sigma = reticle_radial_sigma(setup->radial);
    for (int bin = 0; bin < setup->n_bins; bin++) {
        const double sum = expected->sums[bin], correction = expected->corrections[bin];
        if (correction == 0) {
            CHECK(isnan(intensity[bin]) && isnan(sigma[bin]));
            continue;
        }
        CHECK_THAT(fabs(intensity[bin] * correction - sum) <= 1e-6 * expected->magnitudes[bin],
                   "bin %d has %g, not %g", bin, intensity[bin], sum / correction);
        if (sum > 1e-3)
            CHECK(fabs(sigma[bin] * correction / sqrt(sum) - 1) < 1e-6);
        CHECK(sum > -1e-3 || isnan(sigma[bin]));
    }
    check_record(intensity, (size_t)setup->n_bins * sizeof *intensity);
    check_record(sigma, (size_t)setup->n_bins * sizeof *sigma);
}

/* The frames of one round differ in format and in which pixels are valid, so nothing that the
 * kernel keeps from one frame may show in the next. */
static void each_frame_follows_the_definition(Check *check)
{
    Setup setup = random_setup(check);
    for (int i = 0; i < 3; i++) {
        ReticleValidRange range;
        const ReticleFormat format = (ReticleFormat)check_int(check, 0, RETICLE_N_FORMATS - 1);
        const ReticleImage frame = random_frame(check, &setup, format, &range);
        CHECK(reticle_radial_integrate(setup.radial, &frame, range.min, range.max, range.sentinel,
                                       check->n_threads, NULL));
        const Expected expected = new_expected(check, &setup);
        for (int y = 0; y < frame.height; y++) {
            for (int x = 0; x < frame.width; x++) {
                const double value = pixel_read(format, reticle_image_row(&frame, y), x);
                if (reticle_is_valid(range, value))
                    expect_readings(&setup, &expected, x, y, value, 1);
            }
        }
        compare_and_record(&setup, &expected);
    }
    clear_setup(&setup);
}

static void a_projection_counts_every_reading_once(Check *check)
{
    Setup setup = random_setup(check);
    const size_t n_pixels = (size_t)setup.width * (size_t)setup.height;
    const ReticleProjection projection = {
        .sum = check_alloc(check, n_pixels * sizeof(int64_t)),
        .count = check_alloc(check, n_pixels * sizeof(uint32_t)),
        .width = setup.width,
        .height = setup.height,
        .format = RETICLE_FORMAT_S32,
    };
    const Expected expected = new_expected(check, &setup);
    for (int i = 0; i < (int)n_pixels; i++) {
        const int count = check_int(check, 0, 5), mean = check_int(check, -2, 50);
        projection.count[i] = (uint32_t)count;
        projection.sum[i] = (int64_t)count * mean;
        if (mean >= 0)
            expect_readings(&setup, &expected, i % setup.width, i / setup.width, count * mean,
                            count);
    }
    const ReticleValidRange range = {.min = 0, .max = 1e9};
    CHECK(reticle_radial_integrate_projection(setup.radial, &projection, range.min, range.max,
                                              range.sentinel, check->n_threads, NULL));
    compare_and_record(&setup, &expected);
    clear_setup(&setup);
}

/* One run of `width` pixels at the value for which the sum just does or does not fit 32 bits. */
static void a_run_whose_sum_passes_32_bits_is_exact(Check *check)
{
    const int width = 64 + check->round % 2;
    const int32_t value =
        check->round / 2 % 2 ? (1 << 25) - check->round / 4 : -(1 << 25) - check->round / 4;
    const ReticleImage frame = check_image(check, width, 1, RETICLE_FORMAT_S32);
    for (int x = 0; x < width; x++)
        PIXEL(&frame, UnalignedS32, x, 0) = value;
    ReticleGeometry *geometry = reticle_geometry_new(0, 0, 0, 0, 0, 0, NULL);
    ReticleRadial *radial = reticle_radial_new(NULL);
    CHECK(reticle_radial_set_bins(radial, RETICLE_RADIAL_PIXELS, 1, NAN, NAN, NULL) &&
          reticle_radial_set_corrections(radial, false, NAN, NULL) &&
          reticle_radial_prepare(radial, geometry, width, 1, NULL, 1, NULL) &&
          reticle_radial_integrate(radial, &frame, -INFINITY, INFINITY, (ReticleSentinel){0}, 1,
                                   NULL));
    CHECK(reticle_radial_intensity(radial)[0] == value);
    reticle_radial_free(radial);
    reticle_geometry_free(geometry);
}

#define CHECK_REFUSED(call, text) \
    CHECK_THAT(!(call) && strstr(error.message, text), "%s", error.message)

static void bad_arguments_are_named(Check *check)
{
    ReticleError error = {0};
    const uint8_t all_masked[4] = {1, 1, 1, 1};
    const ReticleImage frame = check_image(check, 3, 2, RETICLE_FORMAT_U8);
    const ReticleValidRange range = reticle_valid_range_all((ReticleSentinel){0});
    ReticleGeometry *geometry = reticle_geometry_new(0, 0, 0, 0, 0, 0, NULL);
    ReticleRadial *radial = reticle_radial_new(NULL);
    CHECK_REFUSED(
        reticle_radial_integrate(radial, &frame, range.min, range.max, range.sentinel, 1, &error),
        "prepare");
    CHECK_REFUSED(reticle_radial_set_bins(radial, RETICLE_RADIAL_Q_NM, 0, 0, 1, &error), "bins=0");
    CHECK_REFUSED(reticle_radial_set_bins(radial, RETICLE_RADIAL_Q_NM, 9, 2, 2, &error), "empty");
    CHECK_REFUSED(reticle_radial_set_corrections(radial, true, 1.5, &error), "polarization");
    CHECK_REFUSED(reticle_radial_prepare(radial, NULL, 2, 2, NULL, 1, &error), "geometry");
    CHECK_REFUSED(reticle_radial_prepare(radial, geometry, 2, 2, NULL, 1, &error), "distance");
    CHECK(reticle_radial_set_bins(radial, RETICLE_RADIAL_PIXELS, 9, 50, 60, NULL));
    CHECK_REFUSED(reticle_radial_prepare(radial, geometry, 2, 2, NULL, 1, &error), "solid angle");
    CHECK(reticle_radial_set_corrections(radial, false, NAN, NULL));
    CHECK_REFUSED(reticle_radial_prepare(radial, geometry, 2, 2, NULL, 1, &error),
                  "max=60 is empty");
    CHECK(reticle_radial_set_bins(radial, RETICLE_RADIAL_PIXELS, 9, NAN, NAN, NULL));
    CHECK_REFUSED(reticle_radial_prepare(radial, geometry, 2, 2, all_masked, 1, &error), "masked");
    CHECK(reticle_radial_prepare(radial, geometry, 2, 2, NULL, 1, NULL));
    CHECK_REFUSED(
        reticle_radial_integrate(radial, &frame, range.min, range.max, range.sentinel, 1, &error),
        "3x2");
    reticle_radial_free(radial);
    reticle_geometry_free(geometry);
}

/* One device object serves two preparations, so it must notice the second. */
static void the_gpu_gives_the_bits_of_the_cpu(Check *check)
{
    CHECK(reticle_gpu_radial_check(check->gpu, NULL));
    ReticleGpuRadial *device = reticle_gpu_radial_new(check->gpu, NULL);
    for (int i = 0; i < 2; i++) {
        Setup setup = random_setup(check);
        ReticleValidRange range;
        const ReticleFormat format =
            (ReticleFormat)((check->round + i) % RETICLE_N_INTEGER_FORMATS);
        const ReticleImage frame = random_frame(check, &setup, format, &range);
        const ReticleImage on_device = check_gpu_image(check, &frame);
        const size_t size = (size_t)setup.n_bins * sizeof(double);
        CHECK(reticle_gpu_radial_integrate(device, setup.radial, &on_device, range.min, range.max,
                                           range.sentinel, NULL));
        const void *intensity =
            memcpy(check_alloc(check, size), reticle_radial_intensity(setup.radial), size);
        const void *sigma =
            memcpy(check_alloc(check, size), reticle_radial_sigma(setup.radial), size);
        CHECK(reticle_radial_integrate(setup.radial, &frame, range.min, range.max, range.sentinel,
                                       1, NULL));
        CHECK(!memcmp(intensity, reticle_radial_intensity(setup.radial), size));
        CHECK(!memcmp(sigma, reticle_radial_sigma(setup.radial), size));
        clear_setup(&setup);
    }
    reticle_gpu_radial_free(device);
}

static const CheckCase cases[] = {
    {"radial: each frame follows the definition", each_frame_follows_the_definition, 64},
    {"radial: a projection counts every reading once", a_projection_counts_every_reading_once, 8},
    {"radial: a run whose sum passes 32 bits is exact", a_run_whose_sum_passes_32_bits_is_exact,
     12},
    {"radial: bad arguments are named", bad_arguments_are_named, 0},
    {0},
};
CHECK_REGISTER(cases)

static const CheckCase gpu_cases[] = {
    {"radial: the GPU gives the bits of the CPU", the_gpu_gives_the_bits_of_the_cpu, 12},
    {0},
};
CHECK_REGISTER_GPU(gpu_cases)
