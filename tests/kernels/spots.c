/* The spot finder: random frames against the definition, on every tier and on the GPU, and drawn
 * scenes for the resolution and the ice rings. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/pixel.h"
#include "core/validrange.h"
#include "sim/diffraction.h"
#include "spots/gpu.h"

#define SUCCEEDS(call) CHECK_THAT(call, "%s", error.message)

/* Random frames and settings */

typedef struct {
    ReticleImage frame;
    uint8_t *mask; /* or NULL */
    ReticleValidRange range;
    bool sentinel_is_overload;
    int radius;
    double sigma_background, sigma_strong, gain;
    size_t min_spot_size, max_spots;
} Trial;

static bool one_in(Check *check, int n)
{
    return check_int(check, 1, n) == 1;
}

#define ANY_OF(check, ...) \
    ((const double[]){     \
        __VA_ARGS__})[check_int(check, 0, (int)N_ELEMENTS(((const double[]){__VA_ARGS__})) - 1)]

static void set_pixel(const ReticleImage *frame, int x, int y, double value)
{
    const ReticleFormatInfo *info = reticle_format_info(frame->format);
    if (info->is_integer)
        value = fmin(fmax(round(value), (double)info->lowest), (double)info->highest);
    WITH_FORMAT(frame->format, ((Pixel *)reticle_image_row(frame, y))[x] = (Pixel)value)
}

static double pixel_at(const ReticleImage *frame, int x, int y)
{
    return pixel_read(frame->format, reticle_image_row(frame, y), x);
}

static ReticleRect some_rect(Check *check, const ReticleImage *frame, int max_side)
{
    const ReticleRect rect = {check_int(check, 0, frame->width - 1),
                              check_int(check, 0, frame->height - 1), check_int(check, 1, max_side),
                              check_int(check, 1, max_side)};
    return reticle_rect_intersect(rect, reticle_image_bounds(frame));
}

#define FOR_EACH_PIXEL(rect)                                  \
    for (int y = (rect).y; y < (rect).y + (rect).height; y++) \
        for (int x = (rect).x; x < (rect).x + (rect).width; x++)

/* The noise is about as wide as the threshold allows, so that many windows are near it. The levels
 * lie round the limits of the prefilter's 16-bit codes and of the format. */
static void draw_random_frame(Check *check, const Trial *trial)
{
    const ReticleImage *frame = &trial->frame;
    const ReticleFormatInfo *info = reticle_format_info(frame->format);
    const double highest = info->is_integer ? (double)info->highest : 1e30,
                 lowest = info->is_integer ? (double)info->lowest : -1e30,
                 level = fmin(ANY_OF(check, 0, 0.1, 0.5, 2, 10, 60, 100, 250, 680, 1000, 1150, 3e4,
                                     highest * 0.999),
                              highest * 0.999),
                 noise = sqrt(trial->gain * fmax(level, 0.1)) * ANY_OF(check, 1, 1, 1.4, 1.7, 3);
    FOR_EACH_PIXEL (reticle_image_bounds(frame))
        set_pixel(frame, x, y, level + noise * reticle_random_normal(&check->random));
    for (int n = check_int(check, 0, 40); n > 0; n--) {
        const ReticleRect patch = some_rect(check, frame, one_in(check, 10) ? 40 : 3);
        const double value =
            ANY_OF(check, level + 4 * noise, level + 8 * noise, level + 30 * noise, 1123, 1124,
                   1156, 1157, 8192, 32768, 65536 + 5, highest - 1, highest, lowest, lowest + 1, -1,
                   -32, -33, 0, (double)trial->range.sentinel.value);
        FOR_EACH_PIXEL (patch)
            set_pixel(frame, x, y, value - (one_in(check, 4) ? check_int(check, 0, 3) : 0));
        if (!info->is_integer && one_in(check, 5))
            set_pixel(frame, patch.x, patch.y, ANY_OF(check, NAN, INFINITY, -INFINITY));
    }
}

static Trial some_trial(Check *check)
{
    const ReticleFormat format = (ReticleFormat)(check->round % RETICLE_N_FORMATS);
    const bool is_usual = one_in(check, 2);
    Trial trial = {
        .range = reticle_valid_range_all(reticle_sentinel_default(format)),
        .sentinel_is_overload = one_in(check, 2),
        .radius = is_usual ? 3 : (int)ANY_OF(check, 1, 1, 2, 2, 3, 4, 5, 8, 31),
        .sigma_background = is_usual ? 6 : ANY_OF(check, 0, 1, 6, 20),
        .sigma_strong = is_usual ? 3 : ANY_OF(check, 0, 1.5, 3),
        .gain = is_usual ? 1 : ANY_OF(check, 1e-6, 0.3, 1, 7.5, 400),
        .min_spot_size = (size_t)check_int(check, 1, 3),
        .max_spots = (size_t)ANY_OF(check, 0, 1, 5, 1e6, 1e6),
    };
    /* The definition's time grows with the window's area. A very wide frame has more words in a row
     * of the bitmap than are taken at once. */
    int width = check_awkward(check, trial.radius > 5 ? 70 : 200),
        height = check_awkward(check, trial.radius > 5 ? 16 : 70);
    if (is_usual && one_in(check, 20)) {
        width += 4096;
        height = check_int(check, 1, 5);
    }
    trial.frame = check_image(check, width, height, format);
    if (one_in(check, 3))
        trial.range.sentinel =
            (ReticleSentinel){one_in(check, 2), (int64_t)ANY_OF(check, -1, 0, 1, 100, 1000, 65537)};
    if (one_in(check, 3))
        trial.range.min = ANY_OF(check, -5, 0, 0, 1.5, 2000);
    if (one_in(check, 3))
        trial.range.max = ANY_OF(check, -1, 120, 1100.5, 12440, 1e9);
    draw_random_frame(check, &trial);
    if (one_in(check, 2))
        return trial;

    trial.mask = memset(check_alloc(check, (size_t)width * height), 0, (size_t)width * height);
    for (int n = check_int(check, 0, 30); n > 0; n--) {
        const ReticleRect patch = some_rect(check, &trial.frame, one_in(check, 5) ? 30 : 2);
        FOR_EACH_PIXEL (patch)
            trial.mask[y * width + x] = (uint8_t)check_int(check, 0, 255);
    }
    return trial;
}

static ReticleSpotFinder *finder_for(const Trial *trial)
{
    ReticleError error;
    ReticleSpotFinder *finder = reticle_spot_finder_new(NULL);
    SUCCEEDS(reticle_spot_finder_set_threshold(finder, trial->radius, trial->sigma_background,
                                               trial->sigma_strong, trial->gain, &error));
    SUCCEEDS(reticle_spot_finder_set_mask(finder, trial->mask, trial->frame.width,
                                          trial->frame.height, &error));
    reticle_spot_finder_set_valid_range(finder, trial->range.min, trial->range.max,
                                        trial->range.sentinel, trial->sentinel_is_overload);
    reticle_spot_finder_set_min_spot_size(finder, trial->min_spot_size);
    reticle_spot_finder_set_max_spots(finder, trial->max_spots);
    return finder;
}

/* The definition */

static bool is_open(const Trial *trial, int x, int y)
{
    return reticle_rect_contains(reticle_image_bounds(&trial->frame), x, y) &&
           (!trial->mask || !trial->mask[y * trial->frame.width + x]);
}

/* Returns a valid pixel's value to the power 0, 1 or 2, and 0 for any other pixel. */
static double term(const Trial *trial, int x, int y, int power)
{
    if (!is_open(trial, x, y) || !reticle_is_valid(trial->range, pixel_at(&trial->frame, x, y)))
        return 0;
    const double value = pixel_at(&trial->frame, x, y), powers[] = {1, value, value * value};
    return powers[power];
}

/* Returns the window sums of every pixel, added in the order of SciPy's correlate1d. */
static double *window_sums(Check *check, const Trial *trial, int power)
{
    const int width = trial->frame.width, height = trial->frame.height;
    double *rows = check_alloc(check, sizeof(double) * width * height),
           *sums = check_alloc(check, sizeof(double) * width * height);
    FOR_EACH_PIXEL (reticle_image_bounds(&trial->frame)) {
        rows[y * width + x] = term(trial, x, y, power);
        for (int k = trial->radius; k > 0; k--)
            rows[y * width + x] += term(trial, x - k, y, power) + term(trial, x + k, y, power);
    }
    FOR_EACH_PIXEL (reticle_image_bounds(&trial->frame)) {
        sums[y * width + x] = rows[y * width + x];
        for (int k = trial->radius; k > 0; k--)
            sums[y * width + x] += (y - k >= 0 ? rows[(y - k) * width + x] : 0) +
                                   (y + k < height ? rows[(y + k) * width + x] : 0);
    }
    return sums;
}

static void check_strong_pixels(Check *check, const Trial *trial, const ReticleImage *strong)
{
    const double *counts = window_sums(check, trial, 0), *sums = window_sums(check, trial, 1),
                 *squares = window_sums(check, trial, 2);
    FOR_EACH_PIXEL (reticle_image_bounds(strong)) {
        const int i = y * strong->width + x;
        const double n = counts[i], sum = sums[i], value = term(trial, x, y, 1),
                     scaled = trial->gain * sum;
        const bool expected = n >= 2 && sum >= 0 && value > 0 &&
                              n * squares[i] - sum * sum - scaled * (n - 1) >
                                  scaled * trial->sigma_background * sqrt(2 * (n - 1)) &&
                              n * value - sum > trial->sigma_strong * sqrt(scaled * n);
        CHECK_THAT(PIXEL(strong, uint8_t, x, y) == expected, "pixel (%d, %d)", x, y);
    }
}

typedef struct {
    double x, y, intensity;
    size_t n_pixels;
} Spot;

/* Clears the component of the strong pixel (x, y) by a flood fill, and returns it. */
static Spot take_component(const Trial *trial, const ReticleImage *strong, int x, int y, int *stack)
{
    Spot spot = {0};
    int depth = 0;
    PIXEL(strong, uint8_t, x, y) = 0;
    stack[depth++] = y * strong->width + x;
    while (depth > 0) {
        x = stack[--depth] % strong->width;
        y = stack[depth] / strong->width;
        const double value = pixel_at(&trial->frame, x, y);
        spot = (Spot){spot.x + value * x, spot.y + value * y, spot.intensity + value,
                      spot.n_pixels + 1};
        const int neighbours[][2] = {{x - 1, y}, {x + 1, y}, {x, y - 1}, {x, y + 1}};
        for (size_t i = 0; i < N_ELEMENTS(neighbours); i++) {
            const int next_x = neighbours[i][0], next_y = neighbours[i][1];
            if (!reticle_rect_contains(reticle_image_bounds(strong), next_x, next_y) ||
                !PIXEL(strong, uint8_t, next_x, next_y))
                continue;
            PIXEL(strong, uint8_t, next_x, next_y) = 0;
            stack[depth++] = next_y * strong->width + next_x;
        }
    }
    return (Spot){spot.x / spot.intensity, spot.y / spot.intensity, spot.intensity, spot.n_pixels};
}

static Spot listed_spot(const ReticleSpotFinder *finder, size_t index)
{
    Spot spot = {0};
    reticle_spot_finder_spot(finder, index, &spot.x, &spot.y, &spot.n_pixels, &spot.intensity);
    return spot;
}

static bool same_spot(Spot a, Spot b)
{
    return a.n_pixels == b.n_pixels && fabs(a.x - b.x) < 1e-9 && fabs(a.y - b.y) < 1e-9 &&
           fabs(a.intensity - b.intensity) <= 1e-12 * a.intensity;
}

/* The list must be the most intense of the true spots, in their order. `strong` is cleared. */
static void check_spots(Check *check, const Trial *trial, const ReticleImage *strong,
                        const ReticleSpotFinder *finder)
{
    int *stack = check_alloc(check, sizeof(int) * strong->width * strong->height);
    size_t n_spots = 0, n_strong = 0, n_listed = 0;
    double weakest_listed = INFINITY, strongest_left_out = 0;
    FOR_EACH_PIXEL (reticle_image_bounds(strong)) {
        if (!PIXEL(strong, uint8_t, x, y))
            continue;
        const Spot spot = take_component(trial, strong, x, y, stack);
        n_strong += spot.n_pixels;
        if (spot.n_pixels < trial->min_spot_size)
            continue;
        n_spots++;
        if (same_spot(spot, listed_spot(finder, n_listed))) {
            n_listed++;
            weakest_listed = fmin(weakest_listed, spot.intensity);
        } else {
            strongest_left_out = fmax(strongest_left_out, spot.intensity);
        }
    }
    CHECK(reticle_spot_finder_count(finder) == n_spots);
    CHECK(reticle_spot_finder_strong_pixels(finder) == n_strong);
    CHECK(reticle_spot_finder_is_hit(finder) == (n_spots >= RETICLE_SPOTS_DEFAULT_MIN_SPOTS));
    CHECK(n_listed == min_size(n_spots, trial->max_spots));
    CHECK(reticle_spot_finder_list_length(finder) == n_listed);
    CHECK(strongest_left_out <= weakest_listed * (1 + 1e-12));
}

static void check_totals(const Trial *trial, const ReticleSpotFinder *finder)
{
    long double total = 0;
    size_t n_overloads = 0;
    FOR_EACH_PIXEL (reticle_image_bounds(&trial->frame)) {
        const double value = pixel_at(&trial->frame, x, y);
        total += fmax(fmin(term(trial, x, y, 1), 0x1p32), -0x1p32);
        n_overloads +=
            is_open(trial, x, y) &&
            (reticle_is_overload(trial->range, value) ||
             (trial->sentinel_is_overload && reticle_is_sentinel(trial->range.sentinel, value)));
    }
    CHECK(fabsl((long double)reticle_spot_finder_total(finder) - total) < 0.51L);
    CHECK(reticle_spot_finder_overloads(finder) == n_overloads);
}

/* Everything that a finder reports, in a form that can be compared byte by byte. */
typedef struct {
    struct {
        size_t count, n_strong, n_overloads, list_length;
        int64_t total, has_ice;
        double resolution;
    } counts;
    Spot *list;
    ReticleImage strong;
} Results;

static Results results_of(Check *check, const ReticleSpotFinder *finder, const ReticleImage *frame)
{
    const size_t length = reticle_spot_finder_list_length(finder);
    const Results results = {
        {reticle_spot_finder_count(finder), reticle_spot_finder_strong_pixels(finder),
         reticle_spot_finder_overloads(finder), length, reticle_spot_finder_total(finder),
         reticle_spot_finder_has_ice(finder), fmax(reticle_spot_finder_resolution(finder), 0)},
        check_alloc(check, (length + 1) * sizeof(Spot)),
        reticle_image_packed(check_alloc(check, (size_t)frame->width * frame->height), frame->width,
                             frame->height, RETICLE_FORMAT_U8)};
    for (size_t i = 0; i < length; i++)
        results.list[i] = listed_spot(finder, i);
    CHECK(reticle_spot_finder_strong_mask(finder, &results.strong, NULL));
    return results;
}

static void strong_pixels_spots_and_totals_follow_the_definition(Check *check)
{
    ReticleError error;
    const Trial trial = some_trial(check);
    ReticleSpotFinder *finder = finder_for(&trial);
    SUCCEEDS(reticle_spot_finder_find(finder, &trial.frame, check->n_threads, &error));
    const Results results = results_of(check, finder, &trial.frame);
    check_record_image(&results.strong);
    check_record(&results.counts, sizeof results.counts);
    check_record(results.list, results.counts.list_length * sizeof(Spot));
    if (check->is_reference) {
        check_strong_pixels(check, &trial, &results.strong);
        check_spots(check, &trial, &results.strong, finder);
        check_totals(&trial, finder);
    }
    reticle_spot_finder_free(finder);
}

/* A frame that is all spots */

static void a_frame_of_nothing_but_spots_needs_little_memory(Check *check)
{
    enum {
        SIDE = 600,
        MAX_SPOTS = 100
    };
    const ReticleImage frame = check_image(check, SIDE, SIDE, RETICLE_FORMAT_U16);
    FOR_EACH_PIXEL (reticle_image_bounds(&frame))
        PIXEL(&frame, uint16_t, x, y) = (x + y) % 2 ? 0 : (uint16_t)(1000 + y);
    ReticleSpotFinder *finder = reticle_spot_finder_new(NULL);
    reticle_spot_finder_set_min_spot_size(finder, 1);
    reticle_spot_finder_set_max_spots(finder, MAX_SPOTS);
    const size_t before = check_allocated();
    CHECK(reticle_spot_finder_find(finder, &frame, 1, NULL));
    CHECK(check_allocated() - before < (size_t)SIDE * SIDE);
    CHECK(reticle_spot_finder_count(finder) == SIDE * SIDE / 2);
    CHECK(reticle_spot_finder_list_length(finder) == MAX_SPOTS);
    CHECK(listed_spot(finder, 0).y == SIDE - 1);
    reticle_spot_finder_free(finder);
}

/* Scenes with a geometry */

#define SCENE_WIDTH 640
#define SCENE_HEIGHT 500
#define SCENE_DISTANCE 0.035

static ReticleDiffraction scene_of(ReticlePowder powder, double background, uint64_t seed)
{
    return (ReticleDiffraction){.seed = seed,
                                .background = background,
                                .beam_stop = true,
                                .hit_rate = 1,
                                .n_spots = 100,
                                .powder = powder,
                                .distance = SCENE_DISTANCE,
                                .wavelength = 1};
}

static ReticleImage draw_scene(Check *check, const ReticleDiffraction *scene)
{
    const ReticleImage frame = check_image(check, SCENE_WIDTH, SCENE_HEIGHT, RETICLE_FORMAT_U32);
    reticle_diffraction_draw(scene, 0, &frame, 1);
    return frame;
}

static ReticleGeometry *geometry_of(const ReticleDiffraction *scene)
{
    double x, y;
    reticle_diffraction_beam(scene, SCENE_WIDTH, SCENE_HEIGHT, &x, &y);
    return reticle_geometry_new(x, y, scene->distance, RETICLE_DIFFRACTION_PIXEL_SIZE,
                                RETICLE_DIFFRACTION_PIXEL_SIZE, scene->wavelength, NULL);
}

static ReticleSpotFinder *finder_with_geometry(const ReticleDiffraction *scene, double d_min,
                                               double d_max)
{
    ReticleError error;
    ReticleSpotFinder *finder = reticle_spot_finder_new(NULL);
    ReticleGeometry *geometry = geometry_of(scene);
    SUCCEEDS(reticle_spot_finder_set_geometry(finder, geometry, d_min, d_max, &error));
    reticle_geometry_free(geometry);
    return finder;
}

static bool finds_ice(const ReticleDiffraction *scene, const ReticleImage *frame)
{
    ReticleSpotFinder *finder = finder_with_geometry(scene, 0, 0);
    CHECK(reticle_spot_finder_find(finder, frame, 2, NULL));
    CHECK(reticle_spot_finder_can_see_ice(finder));
    const bool has_ice = reticle_spot_finder_has_ice(finder);
    reticle_spot_finder_free(finder);
    return has_ice;
}

static void smooth_ice_rings_are_told_from_water_and_from_another_powder(Check *check)
{
    const double backgrounds[] = {0.2, 1000};
    for (size_t i = 0; i < N_ELEMENTS(backgrounds); i++)
        for (ReticlePowder powder = RETICLE_POWDER_NONE; powder <= RETICLE_POWDER_LAB6; powder++) {
            ReticleDiffraction scene = scene_of(powder, backgrounds[i], i);
            const ReticleImage frame = draw_scene(check, &scene);
            /* A beamline's distance is seldom exact. */
            scene.distance *= 1.004;
            CHECK_THAT(finds_ice(&scene, &frame) == (powder == RETICLE_POWDER_ICE),
                       "powder %d on a background of %g", powder, backgrounds[i]);
        }
}

/* Adds up to `n` spots of two by two pixels, evenly spaced round the ring of that resolution. */
static void add_ring_of_spots(const ReticleImage *frame, const ReticleDiffraction *scene,
                              double resolution, int n)
{
    ReticleGeometry *geometry = geometry_of(scene);
    for (int i = 0; i < n; i++) {
        double centre_x, centre_y;
        CHECK(reticle_geometry_ring_point(geometry, resolution, 2 * M_PI * i / n + resolution,
                                          &centre_x, &centre_y));
        const ReticleRect spot =
            reticle_rect_intersect((ReticleRect){(int)floor(centre_x), (int)floor(centre_y), 2, 2},
                                   reticle_image_bounds(frame));
        FOR_EACH_PIXEL (spot)
            set_pixel(frame, x, y, 200);
    }
    reticle_geometry_free(geometry);
}

static void the_resolution_ignores_stray_spots_and_those_of_ice(Check *check)
{
    ReticleDiffraction scene = scene_of(RETICLE_POWDER_NONE, 0.5, 3);
    scene.hit_rate = 0;
    const ReticleImage frame = draw_scene(check, &scene);
    ReticleSpotFinder *finder = finder_with_geometry(&scene, 0, 0);
    add_ring_of_spots(&frame, &scene, 2.5, 2);
    CHECK(reticle_spot_finder_find(finder, &frame, 1, NULL));
    CHECK(isnan(reticle_spot_finder_resolution(finder)));

    add_ring_of_spots(&frame, &scene, 8, 20);
    add_ring_of_spots(&frame, &scene, 4.5, 20);
    for (int has_ice = 0; has_ice <= 1; has_ice++) {
        CHECK(reticle_spot_finder_find(finder, &frame, 1, NULL));
        CHECK(reticle_spot_finder_has_ice(finder) == has_ice);
        CHECK_THAT(fabs(reticle_spot_finder_resolution(finder) - 4.5) < 0.05, "%g",
                   reticle_spot_finder_resolution(finder));
        add_ring_of_spots(&frame, &scene, 3.669, 12);
        add_ring_of_spots(&frame, &scene, 2.249, 12);
    }
    reticle_spot_finder_free(finder);
}

static void a_resolution_range_acts_as_a_mask(Check *check)
{
    const ReticleDiffraction scene = scene_of(RETICLE_POWDER_NONE, 1, 4);
    const ReticleImage frame = draw_scene(check, &scene);
    ReticleGeometry *geometry = geometry_of(&scene);
    uint8_t *mask = check_alloc(check, (size_t)SCENE_WIDTH * SCENE_HEIGHT);
    FOR_EACH_PIXEL (reticle_image_bounds(&frame)) {
        const double d = reticle_geometry_resolution(geometry, x, y);
        mask[y * SCENE_WIDTH + x] = d < 4 || d > 10;
    }
    reticle_geometry_free(geometry);
    ReticleSpotFinder *ranged = finder_with_geometry(&scene, 4, 10),
                      *masked = finder_with_geometry(&scene, 0, 0);
    CHECK(reticle_spot_finder_find(masked, &frame, 1, NULL));
    const size_t n_unmasked = reticle_spot_finder_count(masked);
    CHECK(reticle_spot_finder_set_mask(masked, mask, SCENE_WIDTH, SCENE_HEIGHT, NULL));
    CHECK(reticle_spot_finder_find(masked, &frame, 1, NULL));
    CHECK(reticle_spot_finder_find(ranged, &frame, 2, NULL));
    CHECK(reticle_spot_finder_count(ranged) > 5 && reticle_spot_finder_count(ranged) < n_unmasked);
    CHECK(reticle_spot_finder_count(ranged) == reticle_spot_finder_count(masked));
    CHECK(reticle_spot_finder_total(ranged) == reticle_spot_finder_total(masked));
    CHECK(!reticle_spot_finder_can_see_ice(ranged));
    reticle_spot_finder_free(ranged);
    reticle_spot_finder_free(masked);
}

#define FAILS_WITH(call, text) \
    CHECK_THAT(!(call) && strstr(error.message, text), "%s", error.message)

static void bad_settings_are_named(Check *check)
{
    ReticleError error = {0};
    const ReticleDiffraction scene = scene_of(RETICLE_POWDER_NONE, 1, 5);
    const ReticleImage frame = check_image(check, 30, 20, RETICLE_FORMAT_U8);
    ReticleSpotFinder *finder = finder_with_geometry(&scene, 0.6, 0.7);
    FAILS_WITH(reticle_spot_finder_find(finder, &frame, 1, &error), "range is empty: no pixel");
    CHECK(reticle_spot_finder_count(finder) == 0 &&
          !reticle_spot_finder_spot(finder, 0, 0, 0, 0, 0));
    FAILS_WITH(reticle_spot_finder_set_geometry(finder, NULL, 3, 2, &error),
               "d-min=3 is not below");
    FAILS_WITH(reticle_spot_finder_set_geometry(finder, NULL, 3, 0, &error), "needs a geometry");
    FAILS_WITH(reticle_spot_finder_set_threshold(finder, 0, 6, 3, 1, &error), "kernel-radius");
    FAILS_WITH(reticle_spot_finder_set_threshold(finder, 3, NAN, 3, 1, &error), "sigma-background");
    FAILS_WITH(reticle_spot_finder_set_threshold(finder, 3, 6, 3, 0, &error), "gain");
    CHECK(reticle_spot_finder_set_mask(finder, check_alloc(check, 600), 20, 30, NULL));
    FAILS_WITH(reticle_spot_finder_find(finder, &frame, 1, &error),
               "the mask is 20x30, but the frame is 30x20");
    reticle_spot_finder_free(finder);
}

static const CheckCase cases[] = {
    {"spots: strong pixels, spots and totals follow the definition",
     strong_pixels_spots_and_totals_follow_the_definition, 640},
    {"spots: a frame of nothing but spots needs little memory",
     a_frame_of_nothing_but_spots_needs_little_memory, 0},
    {"spots: smooth ice rings are told from water and from another powder",
     smooth_ice_rings_are_told_from_water_and_from_another_powder, 0},
    {"spots: the resolution ignores stray spots and those of ice",
     the_resolution_ignores_stray_spots_and_those_of_ice, 0},
    {"spots: a resolution range acts as a mask", a_resolution_range_acts_as_a_mask, 0},
    {"spots: bad settings are named", bad_settings_are_named, 0},
    {0},
};
CHECK_REGISTER(cases)

/* The GPU */

static Results check_gpu_agrees(Check *check, ReticleGpuSpots *spots, ReticleSpotFinder *finder,
                                const ReticleImage *frame)
{
    ReticleError error;
    SUCCEEDS(reticle_spot_finder_find(finder, frame, 1, &error));
    const Results on_cpu = results_of(check, finder, frame);
    const ReticleImage on_device = check_gpu_image(check, frame);
    SUCCEEDS(reticle_gpu_spots_find(spots, finder, &on_device, &error));
    const Results on_gpu = results_of(check, finder, frame);
    CHECK(memcmp(on_cpu.strong.data, on_gpu.strong.data, (size_t)frame->width * frame->height) ==
          0);
    /* NOLINTBEGIN(bugprone-suspicious-memory-comparison,cert-*): the same bits are required. */
    CHECK(memcmp(&on_cpu.counts, &on_gpu.counts, sizeof on_cpu.counts) == 0);
    CHECK(memcmp(on_cpu.list, on_gpu.list, on_cpu.counts.list_length * sizeof(Spot)) == 0);
    /* NOLINTEND(bugprone-suspicious-memory-comparison,cert-*) */
    return on_gpu;
}

static void the_gpu_agrees_on_random_frames(Check *check)
{
    const Trial trial = some_trial(check);
    ReticleSpotFinder *finder = finder_for(&trial);
    ReticleGpuSpots *spots = reticle_gpu_spots_new(check->gpu, NULL);
    check_gpu_agrees(check, spots, finder, &trial.frame);
    reticle_gpu_spots_free(spots);
    reticle_spot_finder_free(finder);
}

static void the_gpu_sees_ice_and_follows_a_change_of_range(Check *check)
{
    const ReticleDiffraction scene = scene_of(RETICLE_POWDER_ICE, 0.3, 6);
    const ReticleImage whole = draw_scene(check, &scene),
                       frame = reticle_image_crop(&whole, 0, 0, SCENE_WIDTH / 2, SCENE_HEIGHT / 2);
    ReticleSpotFinder *finder = finder_with_geometry(&scene, 2, 0);
    ReticleGpuSpots *spots = reticle_gpu_spots_new(check->gpu, NULL);
    CHECK(check_gpu_agrees(check, spots, finder, &frame).counts.has_ice);
    ReticleGeometry *geometry = geometry_of(&scene);
    CHECK(reticle_spot_finder_set_geometry(finder, geometry, 5, 0, NULL));
    CHECK(!check_gpu_agrees(check, spots, finder, &frame).counts.has_ice);
    CHECK(reticle_gpu_spots_check(check->gpu, NULL));
    reticle_geometry_free(geometry);
    reticle_gpu_spots_free(spots);
    reticle_spot_finder_free(finder);
}

/* The strong pixels then come down in more than one piece. */
static void the_gpu_agrees_on_a_frame_of_nothing_but_spots(Check *check)
{
    const ReticleImage frame = check_image(check, 400, 340, RETICLE_FORMAT_U8);
    FOR_EACH_PIXEL (reticle_image_bounds(&frame))
        PIXEL(&frame, uint8_t, x, y) = x % 2 ? 0 : 200;
    ReticleSpotFinder *finder = reticle_spot_finder_new(NULL);
    CHECK(reticle_spot_finder_set_threshold(finder, 1, 6, 3, 1, NULL));
    ReticleGpuSpots *spots = reticle_gpu_spots_new(check->gpu, NULL);
    CHECK(check_gpu_agrees(check, spots, finder, &frame).counts.n_strong == 400 * 340 / 2);
    reticle_gpu_spots_free(spots);
    reticle_spot_finder_free(finder);
}

static const CheckCase gpu_cases[] = {
    {"gpu spots: random frames give the CPU's results", the_gpu_agrees_on_random_frames, 40},
    {"gpu spots: ice is seen, and a change of range is followed",
     the_gpu_sees_ice_and_follows_a_change_of_range, 1},
    {"gpu spots: a frame of nothing but spots gives the CPU's results",
     the_gpu_agrees_on_a_frame_of_nothing_but_spots, 1},
    {0},
};
CHECK_REGISTER_GPU(gpu_cases)
