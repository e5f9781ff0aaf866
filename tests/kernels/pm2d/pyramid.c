/* The per-pixel maps against their definitions, and the pyramid that is built from them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "pm2d/pyramid.h"

#define FOR_PIXELS(image)                    \
    for (int y = 0; y < (image).height; y++) \
        for (int x = 0; x < (image).width; x++)

/* Returns a random image. Some are wide enough for several chunks, and large enough for several
 * threads. */
static ReticleImage any_image(Check *check, ReticleFormat format)
{
    if (check->round % 20 == 19)
        return check_image(check, check_int(check, 2050, 2200), 130, format);
    const int width = check_awkward(check, 200);
    return check_image(check, width, check_awkward(check, 24), format);
}

static ReticleImage like(Check *check, const ReticleImage *image, ReticleFormat format)
{
    return check_image(check, image->width, image->height, format);
}

static int clamped(const ReticleImage *grey, int x, int y)
{
    return PIXEL(grey, uint8_t, clamp_int(x, 0, grey->width - 1),
                 clamp_int(y, 0, grey->height - 1));
}

/* Returns a pixel's bits, or 0 outside the image. */
static unsigned bits_at(const ReticleImage *bits, int x, int y)
{
    if (x < 0 || y < 0 || x >= bits->width || y >= bits->height)
        return 0;
    return bits->format == RETICLE_FORMAT_U16 ? PIXEL(bits, uint16_t, x, y)
                                              : PIXEL(bits, uint8_t, x, y);
}

static ReticleFormat any_form(const Check *check)
{
    return check->round % 3 ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8;
}

static void halve_is_the_rounded_mean(Check *check)
{
    const ReticleImage grey = any_image(check, RETICLE_FORMAT_U8);
    const ReticleImage half =
        check_image(check, (grey.width + 1) / 2, (grey.height + 1) / 2, RETICLE_FORMAT_U8);
    reticle_pm2d_halve(&grey, &half, check->n_threads);
    check_record_image(&half);
    if (check->is_reference)
        FOR_PIXELS (half)
            CHECK(PIXEL(&half, uint8_t, x, y) ==
                  (clamped(&grey, 2 * x, 2 * y) + clamped(&grey, 2 * x + 1, 2 * y) +
                   clamped(&grey, 2 * x, 2 * y + 1) + clamped(&grey, 2 * x + 1, 2 * y + 1) + 2) /
                      4);
}

static void check_direction(const ReticleImage *grey, int x, int y, float contrast, int direction)
{
    int gx = 0, gy = 0;
    for (int k = -1; k <= 1; k++) {
        gx += (2 - abs(k)) * (clamped(grey, x + 1, y + k) - clamped(grey, x - 1, y + k));
        gy += (2 - abs(k)) * (clamped(grey, x + k, y + 1) - clamped(grey, x + k, y - 1));
    }
    const int length = max_int(abs(gx), abs(gy)) + 3 * min_int(abs(gx), abs(gy)) / 8;
    CHECK((direction == RETICLE_PM2D_NO_EDGE) == ((float)length < max_float(4 * contrast, 1)));
    if (direction != RETICLE_PM2D_NO_EDGE)
        CHECK(direction < 64 &&
              fabs(remainder(atan2(gy, gx) * 32 / M_PI - (direction + 0.5), 64)) < 0.501);
}

static void orient_is_the_sobel_direction(Check *check)
{
    const ReticleImage grey = any_image(check, RETICLE_FORMAT_U8),
                       directions = like(check, &grey, RETICLE_FORMAT_U8);
    /* Black and white pixels give the largest gradients, and a few grey levels give ties. */
    FOR_PIXELS (grey) {
        uint8_t *pixel = &PIXEL(&grey, uint8_t, x, y);
        *pixel = check->round % 3 == 0   ? *pixel
                 : check->round % 3 == 1 ? *pixel % 2 * 255
                                         : *pixel % 4;
    }
    const float contrast = (float)check_int(check, 0, check->round % 3 == 2 ? 6 : 400) / 3;
    reticle_pm2d_orient(&grey, contrast, &directions, check->n_threads);
    check_record_image(&directions);
    if (check->is_reference)
        FOR_PIXELS (grey)
            check_direction(&grey, x, y, contrast, PIXEL(&directions, uint8_t, x, y));
}

static void quantise_sets_the_nearest_bin(Check *check)
{
    const ReticleImage directions = any_image(check, RETICLE_FORMAT_U8),
                       bits = like(check, &directions, any_form(check));
    const int n_bins = bits.format == RETICLE_FORMAT_U16 ? 16 : 8;
    const bool neighbours = check_int(check, 0, 1);
    FOR_PIXELS (directions) {
        uint8_t *direction = &PIXEL(&directions, uint8_t, x, y);
        *direction = *direction >= 192 ? RETICLE_PM2D_NO_EDGE : *direction % 64;
    }
    reticle_pm2d_quantise(&directions, neighbours, &bits, check->n_threads);
    check_record_image(&bits);
    if (!check->is_reference)
        return;
    FOR_PIXELS (directions) {
        const int direction = PIXEL(&directions, uint8_t, x, y),
                  bin = (int)lround((direction + 0.5) / 4);
        unsigned expected = 0;
        for (int k = -neighbours; direction != RETICLE_PM2D_NO_EDGE && k <= neighbours; k++)
            expected |= 1U << (bin + k + 16) % n_bins;
        CHECK(bits_at(&bits, x, y) == expected);
    }
}

static void spread_is_the_or_within_the_radius(Check *check)
{
    const ReticleImage bits = any_image(check, any_form(check)),
                       spread = like(check, &bits, bits.format);
    const int radius = check_int(check, 0, bits.width > 1000 ? 2 : RETICLE_PM2D_MAX_SPREAD_RADIUS);
    const int allowed = check_int(check, 0, 0xffff), rarity = 1 + 4 * radius * radius;
    unsigned active = 0;
    FOR_PIXELS (bits) {
        const uint16_t value =
            check_int(check, 0, rarity) ? 0 : (uint16_t)(allowed & 1 << check_int(check, 0, 15));
        memcpy(reticle_image_crop(&bits, x, y, 1, 1).data, &value,
               reticle_format_info(bits.format)->size);
        active |= bits_at(&bits, x, y);
    }
    CHECK(reticle_pm2d_spread(&bits, radius, &spread, check->n_threads) == active);
    check_record_image(&spread);
    if (!check->is_reference)
        return;
    FOR_PIXELS (bits) {
        unsigned expected = 0;
        for (int dy = -radius; dy <= radius; dy++)
            for (int dx = -radius; dx <= radius; dx++)
                expected |= bits_at(&bits, x + dx, y + dy);
        CHECK(bits_at(&spread, x, y) == expected);
    }
}

static void density_counts_bits(Check *check)
{
    const ReticleImage spread = any_image(check, any_form(check)),
                       density = like(check, &spread, RETICLE_FORMAT_U8);
    reticle_pm2d_density(&spread, &density, check->n_threads);
    check_record_image(&density);
    if (check->is_reference)
        FOR_PIXELS (spread)
            CHECK(PIXEL(&density, uint8_t, x, y) == __builtin_popcount(bits_at(&spread, x, y)));
}

static void a_background_smaller_than_the_density_is_refused(Check *check)
{
    const ReticleImage density = check_image(check, 9, 9, RETICLE_FORMAT_U8),
                       background = check_image(check, 9, 8, RETICLE_FORMAT_F32);
    ReticleError error;
    CHECK(!reticle_pm2d_background(&density, 8, 3, 3, &background, 1, &error) &&
          error.code == RETICLE_ERROR_INVALID);
}

static void background_is_the_box_mean(Check *check)
{
    const ReticleImage density = any_image(check, RETICLE_FORMAT_U8),
                       background = like(check, &density, RETICLE_FORMAT_F32);
    const int most = density.width > 1000 ? 5 : 40, box_width = check_awkward(check, most),
              box_height = check_awkward(check, most);
    const int n_bins = check->round % 2 ? 16 : 8;
    FOR_PIXELS (density)
        PIXEL(&density, uint8_t, x, y) %= n_bins + 1;
    CHECK(reticle_pm2d_background(&density, n_bins, box_width, box_height, &background,
                                  check->n_threads, NULL));
    check_record_image(&background);
    if (!check->is_reference)
        return;
    FOR_PIXELS (density) {
        unsigned sum = 0;
        for (int dy = 0; dy < box_height; dy++)
            for (int dx = 0; dx < box_width; dx++)
                sum += bits_at(&density, x - box_width / 2 + dx, y - box_height / 2 + dy);
        CHECK(PIXEL(&background, float, x, y) ==
              (float)sum / (float)(box_width * box_height * n_bins));
    }
}

static void build(Check *check, ReticlePm2dPyramid *pyramid, const ReticleImage *frame,
                  ReticlePm2dPlanes planes)
{
    reticle_pm2d_pyramid_build(pyramid, frame, planes,
                               check_alloc(check, reticle_pm2d_pyramid_size(pyramid, planes)),
                               check->n_threads);
    CHECK(reticle_pm2d_pyramid_size(pyramid, planes) == 0);
}

static void a_completed_pyramid_equals_a_whole_one(Check *check)
{
    const ReticleImage frame =
        any_image(check, check->round % 3 ? RETICLE_FORMAT_U8 : RETICLE_FORMAT_U16);
    const ReticlePm2dSpreadSettings settings = {check->round % 4 - 1,
                                                (float)(check->round % 2 * 9)};
    const ReticlePm2dPlanes all = {{15, 15, 15, 15}};
    ReticlePm2dPlanes some;
    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++)
        some.levels[kind] = (uint16_t)(1 << check_int(check, 0, 5) & 15);
    ReticlePm2dPyramid whole, part, reopened;
    CHECK(reticle_pm2d_pyramid_init(&whole, &frame, settings, NULL) &&
          reticle_pm2d_pyramid_init(&part, &frame, settings, NULL));
    build(check, &whole, &frame, all);
    void *block = check_alloc(check, reticle_pm2d_pyramid_size(&part, some));
    reticle_pm2d_pyramid_build(&part, &frame, some, block, check->n_threads);
    reticle_pm2d_pyramid_open(&reopened, &part.info, &frame, block);
    build(check, &reopened, &frame, all);

    for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++) {
        for (int level = 0; level < 4; level++) {
            const ReticleImage *plane = &whole.planes[kind][level];
            check_record_image(plane);
            CHECK(whole.info.bit_active[kind][level] == reopened.info.bit_active[kind][level]);
            for (int y = 0; y < plane->height; y++)
                CHECK(memcmp(reticle_image_row(plane, y),
                             reticle_image_row(&reopened.planes[kind][level], y),
                             (size_t)plane->width * reticle_format_info(plane->format)->size) == 0);
        }
    }
}

static void noise_is_measured_past_edges_and_shading(Check *check)
{
    const ReticleImage grey = check_image(check, 400, 300, RETICLE_FORMAT_U8);
    for (int deviation = 2; deviation < 20; deviation *= 2) {
        FOR_PIXELS (grey)
            PIXEL(&grey, uint8_t, x, y) =
                (uint8_t)lrintf((float)(70 + (x + y > 350) * 60) + (float)x * 0.1F +
                                (float)deviation * reticle_random_normal(&check->random));
        CHECK(fabsf(reticle_pm2d_noise(&grey) / (float)deviation - 1) < 0.15F);
    }
}

static const CheckCase maps_cases[] = {
    {"pm2d: halve is the rounded mean", halve_is_the_rounded_mean, 60},
    {"pm2d: orient is the Sobel direction", orient_is_the_sobel_direction, 60},
    {"pm2d: quantise sets the nearest bin", quantise_sets_the_nearest_bin, 60},
    {"pm2d: spread is the OR within the radius", spread_is_the_or_within_the_radius, 60},
    {"pm2d: density counts bits", density_counts_bits, 60},
    {"pm2d: background is the box mean", background_is_the_box_mean, 60},
    {"pm2d: a background smaller than the density is refused",
     a_background_smaller_than_the_density_is_refused, 0},
    {"pm2d: a completed pyramid equals a whole one", a_completed_pyramid_equals_a_whole_one, 24},
    {"pm2d: noise is measured past edges and shading", noise_is_measured_past_edges_and_shading, 0},
    {0},
};
CHECK_REGISTER(maps_cases)

void bench_maps(Check *check)
{
    const ReticleImage grey = check_image(check, 1280, 1024, RETICLE_FORMAT_U8),
                       half = check_image(check, 640, 512, RETICLE_FORMAT_U8);
    const ReticleImage bytes = like(check, &grey, RETICLE_FORMAT_U8),
                       bits = like(check, &grey, RETICLE_FORMAT_U16),
                       spread = like(check, &grey, RETICLE_FORMAT_U16);
    const ReticleImage background = like(check, &grey, RETICLE_FORMAT_F32);
    BENCH("halve, 1280x1024", reticle_pm2d_halve(&grey, &half, 1))
    BENCH("orient, 1280x1024", reticle_pm2d_orient(&grey, 20, &bytes, 1))
    BENCH("quantise, signed, 1280x1024", reticle_pm2d_quantise(&bytes, true, &bits, 1))
    BENCH("spread, signed, radius 1, 1280x1024", reticle_pm2d_spread(&bits, 1, &spread, 1))
    BENCH("density, signed, 1280x1024", reticle_pm2d_density(&spread, &bytes, 1))
    BENCH("background, 1280x1024",
          reticle_pm2d_background(&bytes, 16, 25, 25, &background, 1, NULL))
}
