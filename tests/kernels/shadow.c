/* The shadow finder, on projections that are drawn here, so that their shadow is known exactly. */
#include <math.h>
#include <string.h>

#include "check.h"
#include "shadow/shadow.h"

#define N_FRAMES 20

/* Scattering that falls with the distance from the beam, behind a round beam stop on a holder that
 * runs to the right edge. Lengths are in pixels. */
typedef struct {
    int width, height;
    ReticleFormat format;
    double beam_x, beam_y;
    double stop_radius;       /* 0 for no beam stop and no holder. */
    double penumbra;          /* The width of the shadow's soft edge. */
    double stop_transmission; /* The fraction of the photons that pass through the beam stop. */
} Scene;

static const Scene usual_scene = {300, 260, RETICLE_FORMAT_U16, 140.3, 120.8, 16, 2, 0.02};

/* Returns the signed distance from the shadow's outline, which is negative inside. */
static double distance_to_outline(const Scene *scene, int x, int y)
{
    if (scene->stop_radius == 0)
        return INFINITY;
    const double dx = x - scene->beam_x, dy = y - scene->beam_y;
    return fmin(hypot(dx, dy) - scene->stop_radius, fmax(fabs(dy) - scene->stop_radius / 3, -dx));
}

static void set_max(const ReticleProjection *projection, size_t pixel, uint32_t value)
{
    switch (reticle_format_info(projection->format)->size) {
    case 1:
        ((uint8_t *)projection->max)[pixel] = (uint8_t)value;
        break;
    case 2:
        ((uint16_t *)projection->max)[pixel] = (uint16_t)value;
        break;
    default:
        ((uint32_t *)projection->max)[pixel] = value;
    }
}

/* Returns the projection of N_FRAMES frames, with photon noise and no spots. */
static ReticleProjection draw(Check *check, const Scene *scene)
{
    const size_t size = reticle_projection_size(scene->width, scene->height, scene->format);
    const ReticleProjection projection = reticle_projection_view(
        check_alloc(check, round_up(size, 64)), scene->width, scene->height, scene->format);
    size_t pixel = 0;
    for (int y = 0; y < scene->height; y++) {
        for (int x = 0; x < scene->width; x++, pixel++) {
            const double radius = hypot(x - scene->beam_x, y - scene->beam_y) / 100;
            const double lit =
                fmin(fmax(0.5 + distance_to_outline(scene, x, y) / scene->penumbra, 0), 1);
            const double mean = N_FRAMES * 10 / (1 + radius * radius) *
                                (scene->stop_transmission + (1 - scene->stop_transmission) * lit);
            const double sum = fmax(mean + sqrt(mean) * reticle_random_normal(&check->random), 0);
            projection.sum[pixel] = lrint(sum);
            projection.count[pixel] = N_FRAMES;
            set_max(&projection, pixel, (uint32_t)ceil(sum / N_FRAMES));
        }
    }
    return projection;
}

static ReticleShadowHints true_centre(const Scene *scene)
{
    return (ReticleShadowHints){true, scene->beam_x, scene->beam_y, NULL};
}

/* Finds the shadow, and checks every pixel that lies over `tolerance` pixels from its outline. */
static ReticleShadow expect_shadow(Check *check, const Scene *scene,
                                   const ReticleProjection *projection, ReticleShadowHints hints,
                                   double tolerance)
{
    const size_t n = (size_t)scene->width * (size_t)scene->height;
    uint8_t *marks = check_alloc(check, n);
    ReticleShadow shadow;
    CHECK(reticle_shadow_find(projection, &hints, marks, &shadow, check->n_threads, NULL));
    uint64_t n_marked = 0;
    for (int y = 0; y < scene->height; y++) {
        for (int x = 0; x < scene->width; x++) {
            const int mark = marks[(size_t)y * (size_t)scene->width + (size_t)x];
            const double distance = distance_to_outline(scene, x, y);
            CHECK_THAT(mark == (distance < 0) || (mark <= 1 && fabs(distance) <= tolerance),
                       "(%d, %d), %g pixels outside the shadow, is marked %d", x, y, distance,
                       mark);
            n_marked += (uint64_t)mark;
        }
    }
    CHECK(shadow.n_pixels == n_marked);
    check_record(marks, n);
    check_record(&shadow, sizeof shadow);
    return shadow;
}

/* Gives the pixels of `rect` a sum of 0, as if they were broken. */
static void blank(const ReticleProjection *projection, ReticleRect rect)
{
    for (int y = rect.y; y < rect.y + rect.height; y++) {
        for (int x = rect.x; x < rect.x + rect.width; x++) {
            const size_t pixel = (size_t)y * (size_t)projection->width + (size_t)x;
            projection->sum[pixel] = 0;
            set_max(projection, pixel, 0);
        }
    }
}

static void the_stop_and_holder_are_found_in_every_format(Check *check)
{
    Scene scene = usual_scene;
    scene.format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    scene.width = check_int(check, 200, 300);
    scene.height = check_int(check, 180, 260);
    const ReticleProjection projection = draw(check, &scene);
    const ReticleShadow shadow =
        expect_shadow(check, &scene, &projection, true_centre(&scene), 1.5);
    CHECK(shadow.beam_x == scene.beam_x && shadow.beam_y == scene.beam_y);
}

static void an_unknown_centre_is_estimated(Check *check)
{
    Scene scene = usual_scene;
    scene.beam_x = reticle_random_uniform(&check->random, 80, 220);
    scene.beam_y = reticle_random_uniform(&check->random, 80, 180);
    const ReticleProjection projection = draw(check, &scene);
    const ReticleShadow shadow =
        expect_shadow(check, &scene, &projection, (ReticleShadowHints){0}, 1.5);
    CHECK(hypot(shadow.beam_x - scene.beam_x, shadow.beam_y - scene.beam_y) < 1.5);
}

static void a_centre_off_the_detector_is_estimated(Check *check)
{
    Scene scene = usual_scene;
    scene.beam_x = -60;
    scene.stop_radius = 0;
    const ReticleProjection projection = draw(check, &scene);
    const ReticleShadow shadow =
        expect_shadow(check, &scene, &projection, (ReticleShadowHints){0}, 0);
    CHECK(hypot(shadow.beam_x - scene.beam_x, shadow.beam_y - scene.beam_y) < 10);
}

static void the_outline_of_a_leaky_stop_is_half_way_up_its_edge(Check *check)
{
    /* An outline at half of the background would lie 1 pixel inside. */
    Scene scene = usual_scene;
    scene.stop_radius = 24;
    scene.penumbra = 8;
    scene.stop_transmission = 0.2;
    const ReticleProjection projection = draw(check, &scene);
    const ReticleShadow shadow = expect_shadow(check, &scene, &projection, true_centre(&scene), 3);
    double area = 0;
    for (int y = 0; y < scene.height; y++)
        for (int x = 0; x < scene.width; x++)
            area += distance_to_outline(&scene, x, y) < 0;
    CHECK_THAT(fabs((double)shadow.n_pixels / area - 1) < 0.04, "%g of the area",
               (double)shadow.n_pixels / area);
}

static void a_spot_in_one_frame_makes_no_hole(Check *check)
{
    Scene scene = usual_scene;
    scene.format = (ReticleFormat)(check->round % RETICLE_N_INTEGER_FORMATS);
    scene.beam_x = 40;
    const ReticleProjection projection = draw(check, &scene);
    for (int y = 117; y < 125; y++) {
        for (int x = 230; x < 238; x++) {
            const size_t pixel = (size_t)y * (size_t)scene.width + (size_t)x;
            projection.sum[pixel] += 120;
            set_max(&projection, pixel, 120);
        }
    }
    expect_shadow(check, &scene, &projection, true_centre(&scene), 1.5);
}

static void a_hot_pixel_makes_no_hole(Check *check)
{
    const ReticleProjection projection = draw(check, &usual_scene);
    const size_t pixel = 120 * (size_t)usual_scene.width + 140;
    projection.sum[pixel] = (int64_t)N_FRAMES * 60000;
    set_max(&projection, pixel, 60000);
    expect_shadow(check, &usual_scene, &projection, true_centre(&usual_scene), 1.5);
}

static void gaps_and_broken_pixels_are_no_shadow(Check *check)
{
    Scene scene = usual_scene;
    scene.stop_radius = 0;
    const ReticleProjection projection = draw(check, &scene);
    const size_t n = (size_t)scene.width * (size_t)scene.height;
    uint32_t *mask = memset(check_alloc(check, n * sizeof *mask), 0, n * sizeof *mask);
    /* Nothing marks these: a gap each way, and a cluster too small to be a beam stop. */
    blank(&projection, (ReticleRect){0, 200, scene.width, 12});
    blank(&projection, (ReticleRect){250, 0, 12, scene.height});
    blank(&projection, (ReticleRect){100, 100, 4, 2});
    /* One patch is marked in the mask, and another held the sentinel in every frame. */
    blank(&projection, (ReticleRect){20, 20, 20, 20});
    blank(&projection, (ReticleRect){60, 20, 20, 20});
    for (size_t y = 20; y < 40; y++) {
        for (size_t x = 20; x < 40; x++) {
            mask[y * (size_t)scene.width + x] = 2;
            projection.count[y * (size_t)scene.width + x + 40] = 0;
        }
    }
    ReticleShadowHints hints = true_centre(&scene);
    hints.pixel_mask = mask;
    expect_shadow(check, &scene, &projection, hints, 0);
}

static void an_earlier_shadow_in_the_mask_is_found_again(Check *check)
{
    const ReticleProjection projection = draw(check, &usual_scene);
    const size_t n = (size_t)usual_scene.width * (size_t)usual_scene.height;
    uint8_t *marks = check_alloc(check, n);
    uint32_t *mask = check_alloc(check, n * sizeof *mask);
    ReticleShadowHints hints = true_centre(&usual_scene);
    ReticleShadow first;
    CHECK(reticle_shadow_find(&projection, &hints, marks, &first, 1, NULL));
    reticle_shadow_to_mask(NULL, marks, mask, n);
    hints.pixel_mask = mask;
    CHECK(expect_shadow(check, &usual_scene, &projection, hints, 1.5).n_pixels == first.n_pixels);
}

static void a_frame_of_any_size_with_no_stop_has_no_shadow(Check *check)
{
    Scene scene = usual_scene;
    scene.width = check_awkward(check, 100);
    scene.height = check_awkward(check, 100);
    scene.stop_radius = 0;
    const ReticleProjection projection = draw(check, &scene);
    ReticleShadowHints hints = true_centre(&scene);
    hints.has_beam = check->round % 2;
    expect_shadow(check, &scene, &projection, hints, 0);
}

static void a_float_projection_gives_the_shadow_in_any_unit(Check *check)
{
    Scene scene = usual_scene;
    scene.format = RETICLE_FORMAT_F32;
    const ReticleProjection projection = draw(check, &scene);
    const double gain = pow(10, check_int(check, -12, 12)),
                 offset = check_int(check, -30, 300) * gain;
    double *sums = reticle_projection_float_sums(&projection);
    for (size_t i = 0; i < (size_t)scene.width * (size_t)scene.height; i++) {
        int64_t photons;
        memcpy(&photons, &sums[i], sizeof photons);
        const double sum = N_FRAMES * offset + gain * (double)photons;
        const float largest = (float)(sum / N_FRAMES);
        memcpy(&sums[i], &sum, sizeof sum);
        memcpy((float *)projection.max + i, &largest, sizeof largest);
    }
    expect_shadow(check, &scene, &projection, true_centre(&scene), 1.5);
}

/* Half of the rounds have random bytes. The others have a shadow, and random bytes in a few pixels.
 */
static void any_projection_gives_marks_that_match_their_count(Check *check)
{
    Scene scene = usual_scene;
    scene.width = check_awkward(check, 130);
    scene.height = check_awkward(check, 130);
    scene.beam_x = check_int(check, -20, scene.width + 20);
    scene.beam_y = check_int(check, -20, scene.height + 20);
    scene.stop_radius = check_int(check, 1, 30);
    scene.format = (ReticleFormat)check_int(check, 0, RETICLE_N_FORMATS - 1);
    const ReticleProjection projection = draw(check, &scene);
    const size_t n = (size_t)scene.width * (size_t)scene.height,
                 size = reticle_projection_size(scene.width, scene.height, scene.format);
    const uint8_t *noise = check_alloc(check, size);
    for (size_t i = 0; i < size; i += check->round % 2 ? 1 : (size_t)check_int(check, 1, 3000))
        ((uint8_t *)projection.sum)[i] = noise[i];
    ReticleShadowHints hints = true_centre(&scene);
    hints.has_beam = check_int(check, 0, 1);
    hints.beam_x *= check_int(check, 0, 3) ? 1 : 5e4;
    uint8_t *marks = check_alloc(check, n);
    ReticleShadow shadow;
    CHECK(reticle_shadow_find(&projection, &hints, marks, &shadow, check->n_threads, NULL));
    uint64_t n_marked = 0;
    for (size_t i = 0; i < n; i++) {
        CHECK(marks[i] <= 1);
        n_marked += marks[i];
    }
    CHECK(shadow.n_pixels == n_marked && isfinite(shadow.beam_x) && isfinite(shadow.beam_y));
    check_record(marks, n);
}

static void a_finder_reports_its_estimates_and_doubts(Check *check)
{
    const ReticleProjection projection = draw(check, &usual_scene);
    uint8_t *marks = check_alloc(check, (size_t)usual_scene.width * (size_t)usual_scene.height);
    ReticleShadowFinder *finder = reticle_shadow_finder_new(NULL);
    CHECK(finder && !reticle_shadow_finder_set_gain(finder, -1, NULL));
    CHECK(!reticle_shadow_finder_set_offset(finder, INFINITY, NULL));
    CHECK(!reticle_shadow_finder_set_max_transmission(finder, NAN, NULL));
    ReticleShadowHints hints = true_centre(&usual_scene);
    hints.beam_x += 60;
    ReticleShadow shadow;
    CHECK(reticle_shadow_finder_find(finder, &projection, &hints, marks, &shadow, 1, NULL));
    double x, y, offset, gain;
    reticle_shadow_finder_get_estimated_beam(finder, &x, &y);
    reticle_shadow_finder_get_response(finder, &offset, &gain);
    CHECK(hypot(x - usual_scene.beam_x, y - usual_scene.beam_y) < 1.5 &&
          shadow.beam_x == hints.beam_x);
    CHECK(offset == 0 && gain == 1);
    CHECK(reticle_shadow_finder_get_doubts(finder) == RETICLE_SHADOW_DOUBT_CENTRE);
    CHECK(strstr(reticle_shadow_finder_describe_doubts(finder), "beam centre"));

    hints = true_centre(&usual_scene);
    CHECK(reticle_shadow_finder_find(finder, &projection, &hints, marks, &shadow, 1, NULL));
    CHECK(!reticle_shadow_finder_get_doubts(finder) &&
          !reticle_shadow_finder_describe_doubts(finder));
    reticle_shadow_finder_free(finder);
}

static void the_mask_keeps_its_other_bits(Check *check)
{
    const uint32_t mask[3] = {0, 0x80000001, 2};
    const uint8_t marks[3] = {1, 255, 0};
    uint32_t out[3];
    reticle_shadow_to_mask(mask, marks, out, 3);
    CHECK(out[0] == 0x100 && out[1] == 0x80000101 && out[2] == 2);
    reticle_shadow_to_mask(mask, NULL, out, 3);
    CHECK(memcmp(out, mask, sizeof out) == 0);
}

static void bad_arguments_are_refused(Check *check)
{
    const Scene scene = {8, 8, RETICLE_FORMAT_U32, 4, 4, 0, 1, 0};
    ReticleProjection projection = draw(check, &scene);
    uint8_t marks[64];
    ReticleShadow shadow;
    ReticleError error;
    const double coordinates[] = {NAN, INFINITY, -2e7};
    for (size_t i = 0; i < N_ELEMENTS(coordinates); i++) {
        const ReticleShadowHints hints = {true, 4, coordinates[i], NULL};
        CHECK(!reticle_shadow_find(&projection, &hints, marks, &shadow, 1, &error));
        CHECK(error.code == RETICLE_ERROR_INVALID && strstr(error.message, "beam centre"));
    }
    const ReticleShadowHints hints = true_centre(&scene);
    projection.format = (ReticleFormat)RETICLE_N_FORMATS;
    CHECK(!reticle_shadow_find(&projection, &hints, marks, &shadow, 1, &error));
    CHECK(error.code == RETICLE_ERROR_INVALID && strstr(error.message, "format"));
    projection.format = RETICLE_FORMAT_U32;
    projection.width = 0;
    CHECK(!reticle_shadow_find(&projection, &hints, marks, &shadow, 1, &error));
}

static const CheckCase shadow_cases[] = {
    {"shadow: the stop and its holder are found in every format",
     the_stop_and_holder_are_found_in_every_format, RETICLE_N_INTEGER_FORMATS},
    {"shadow: an unknown centre is estimated", an_unknown_centre_is_estimated, 3},
    {"shadow: a centre off the detector is estimated", a_centre_off_the_detector_is_estimated, 0},
    {"shadow: the outline of a leaky stop is half way up its edge",
     the_outline_of_a_leaky_stop_is_half_way_up_its_edge, 0},
    {"shadow: a spot in one frame makes no hole", a_spot_in_one_frame_makes_no_hole,
     RETICLE_N_INTEGER_FORMATS},
    {"shadow: a hot pixel makes no hole", a_hot_pixel_makes_no_hole, 0},
    {"shadow: gaps and broken pixels are no shadow", gaps_and_broken_pixels_are_no_shadow, 0},
    {"shadow: an earlier shadow in the mask is found again",
     an_earlier_shadow_in_the_mask_is_found_again, 0},
    {"shadow: a frame of any size with no stop has no shadow",
     a_frame_of_any_size_with_no_stop_has_no_shadow, 30},
    {"shadow: a float projection gives the shadow in any unit",
     a_float_projection_gives_the_shadow_in_any_unit, 4},
    {"shadow: any projection gives marks that match their count",
     any_projection_gives_marks_that_match_their_count, 24},
    {"shadow: a finder reports its estimates and doubts", a_finder_reports_its_estimates_and_doubts,
     0},
    {"shadow: the mask keeps its other bits", the_mask_keeps_its_other_bits, 0},
    {"shadow: bad arguments are refused", bad_arguments_are_refused, 0},
    {0},
};
CHECK_REGISTER(shadow_cases)
