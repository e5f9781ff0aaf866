/* The window kernel, and whole searches of the simulated belt, whose parts have known poses. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/matcher.h"
#include "pm2d/search/decisions.h"
#include "pm2d/search/search.h"
#include "pm2d/search/top.h"
#include "sim/belt.h"

static void windows_agree(Check *check)
{
    enum {
        HEIGHT = 12
    };
    const int width = check_awkward(check, 200) + 3, n = 4 * check_awkward(check, 100);
    const ReticleImage directions = check_image(check, width, HEIGHT + 3, RETICLE_FORMAT_U8);
    uint32_t *interleaved = check_alloc(check, (size_t)width * HEIGHT * sizeof *interleaved);
    int32_t *offsets = check_alloc(check, (size_t)n * sizeof *offsets);
    uint8_t *expected = check_alloc(check, (size_t)n);
    Pm2dPoseDsp dsp;
    pm2d_pose_dsp_init(&dsp);
    for (int y = 0; y < directions.height; y++)
        for (int x = 0; x < width; x++)
            PIXEL(&directions, uint8_t, x, y) =
                check_int(check, 0, 4) ? (uint8_t)check_int(check, 0, 63) : RETICLE_PM2D_NO_EDGE;
    for (int y = 0; y < HEIGHT; y++) {
        const uint8_t *rows[4] = {
            reticle_image_row(&directions, y), reticle_image_row(&directions, y + 1),
            reticle_image_row(&directions, y + 2), reticle_image_row(&directions, y + 3)};
        dsp.interleave(rows, interleaved + (ptrdiff_t)y * width, width);
    }
    check_record(interleaved, (size_t)width * HEIGHT * sizeof *interleaved);

    /* The features copy the directions at window position (1, 2), so they agree fully there. Odd
     * rounds reverse their polarity. */
    const uint8_t reversal = check->round % 2 * 32;
    int n_edges = 0;
    for (int i = 0; i < n; i++) {
        const int x = check_int(check, 0, width - 4), y = check_int(check, 0, HEIGHT - 1),
                  there = PIXEL(&directions, uint8_t, x + 1, y + 2);
        offsets[i] = y * width + x;
        expected[i] = (there + reversal) % 64;
        n_edges += there != RETICLE_PM2D_NO_EDGE;
    }
    Pm2dWindowFeatures features = {offsets, expected, n, reversal, check->round % 3 ? 63 : 31};
    int best = dsp.window(interleaved, &features);
    check_record(&best, sizeof best);
    CHECK(best >= (n_edges * PM2D_FULL_AGREEMENT << 4 | (4 * 1 + 2)));
    CHECK(n_edges < 16 || best == (n_edges * PM2D_FULL_AGREEMENT << 4 | (4 * 1 + 2)));

    /* With other directions, any position may be the best, and every agreement counts. */
    for (int i = 0; i < n; i++)
        expected[i] = (uint8_t)check_int(check, 0, 63);
    best = dsp.window(interleaved, &features);
    check_record(&best, sizeof best);
}

typedef struct {
    ReticleBelt belt;
    ReticleImage frame;
    ReticleBeltPart parts[256];
    int n_parts;
} Scene;

static void note_part(void *context, const ReticleBeltPart *part)
{
    Scene *scene = context;
    CHECK(scene->n_parts < (int)N_ELEMENTS(scene->parts));
    scene->parts[scene->n_parts++] = *part;
}

static Scene make_scene(Check *check, int part_size, int width, int height, double fill)
{
    Scene scene = {.belt = {reticle_random_bits(&check->random), part_size, fill, 1, 2, 0}};
    scene.frame = check_image(check, width, height, RETICLE_FORMAT_U8);
    reticle_belt_draw(&scene.belt, 0, &scene.frame, check->n_threads);
    reticle_belt_parts(&scene.belt, 0, width, height, note_part, &scene);
    return scene;
}

static ReticleImage model_picture(Check *check, int part_size)
{
    const ReticleImage picture = check_image(check, part_size, part_size, RETICLE_FORMAT_U8);
    reticle_belt_draw_model(&(ReticleBelt){.part_size = part_size}, &picture);
    return picture;
}

typedef struct {
    ReticlePm2dMatch matches[256];
    size_t n;
    bool timed_out, over_budget;
    double work;
} Found;

typedef struct {
    ReticlePm2dRange range;
    ReticlePm2dCriteria criteria;
    ReticlePm2dOptions options;
} Settings;

#define DEFAULT_SETTINGS                                                     \
    ((Settings){RETICLE_PM2D_RANGE_DEFAULTS, RETICLE_PM2D_CRITERIA_DEFAULTS, \
                RETICLE_PM2D_OPTIONS_DEFAULTS})

static Found search(Check *check, const ReticleImage *picture, const ReticleImage *frame,
                    Settings settings)
{
    ReticleError error;
    ReticlePm2dModel *model = reticle_pm2d_model_train(picture, NULL, NULL, &error);
    CHECK_THAT(model, "%s", error.message);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, settings.range}, 1, &error);
    ReticlePm2dResult result;
    settings.options.criteria = &settings.criteria;
    CHECK_THAT(matcher && reticle_pm2d_matcher_find(matcher, frame, NULL, &settings.options,
                                                    &result, check->n_threads, &error),
               "%s", error.message);
    Found found = {.n = min_size(result.n_matches, N_ELEMENTS(found.matches)),
                   .timed_out = result.timed_out,
                   .over_budget = result.over_budget,
                   .work = result.work};
    memcpy(found.matches, result.matches, found.n * sizeof *found.matches);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    check_record(found.matches, found.n * sizeof *found.matches);
    check_record(&found.work, sizeof found.work);
    return found;
}

static bool is_at(const ReticlePm2dMatch *match, const ReticleBeltPart *part, double pixels,
                  double degrees)
{
    return hypot(match->x - part->x, match->y - part->y) < pixels &&
           fabs(remainder(match->angle - part->angle, 360)) < degrees;
}

static void check_no_false_match(const Scene *scene, const Found *found)
{
    for (size_t i = 0; i < found->n; i++) {
        int n = 0;
        for (int part = 0; part < scene->n_parts; part++)
            n += is_at(&found->matches[i], &scene->parts[part], 1, 3);
        CHECK_THAT(n == 1, "a false match at (%.2f, %.2f), score %.2f", found->matches[i].x,
                   found->matches[i].y, found->matches[i].score);
        CHECK(i == 0 || found->matches[i].score <= found->matches[i - 1].score);
    }
}

/* Checks that every whole part is found exactly once and accurately, and that every match is a
 * part. */
static void check_found(const Scene *scene, const Found *found, double scale)
{
    const double degrees = 25.0 / scene->belt.part_size;
    for (int part = 0; part < scene->n_parts; part++) {
        int n = 0;
        for (size_t i = 0; i < found->n; i++)
            n += is_at(&found->matches[i], &scene->parts[part], 0.2, degrees) &&
                 fabs(found->matches[i].scale / scale - 1) < 0.006 &&
                 found->matches[i].score > 0.85;
        CHECK_THAT(n == 1 || scene->parts[part].visible < 1,
                   "the part of size %d at (%.2f, %.2f) was found %d times", scene->belt.part_size,
                   scene->parts[part].x, scene->parts[part].y, n);
    }
    check_no_false_match(scene, found);
}

static void invert(const ReticleImage *image)
{
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            PIXEL(image, uint8_t, x, y) ^= 0xff;
}

static void the_search_finds_every_part(Check *check)
{
    const int size = check_int(check, 70, 220), width = check_int(check, 400, 560);
    const Scene scene = make_scene(check, size, width, check_int(check, 260, 400), 0.8);
    const int model_size = check->round % 4 == 3
                               ? (int)(size * reticle_random_uniform(&check->random, 0.85, 1.6))
                               : size;
    const ReticleImage picture = model_picture(check, model_size);
    Settings settings = DEFAULT_SETTINGS;
    settings.range.polarity = (ReticlePm2dPolarity)(check->round % 3);
    settings.range.coarse_angle_factor = 1 + check->round / 3 % 3;
    settings.options.batch_top = check->round % 2;
    settings.criteria.min_score = 0.6;
    if (model_size != size) {
        settings.range.scale_min = 0.55;
        settings.range.scale_max = 1.25;
    }
    if (settings.range.polarity != RETICLE_PM2D_POLARITY_SAME)
        invert(&scene.frame);
    const Found found = search(check, &picture, &scene.frame, settings);
    check_found(&scene, &found, (double)size / model_size);
}

static void any_frame_size_is_searched(Check *check)
{
    const int width = check->round < 3 ? 1 : check_awkward(check, 90),
              height = check->round % 3 == 0 ? 1 : check_awkward(check, 90);
    const ReticleImage frame = check_image(
        check, width, height, check->round % 2 ? RETICLE_FORMAT_U8 : RETICLE_FORMAT_U16);
    const ReticleImage picture = model_picture(check, check_int(check, 20, 150));
    Settings settings = DEFAULT_SETTINGS;
    settings.criteria = (ReticlePm2dCriteria){.min_score = 0.1, .max_overlap = 1};
    settings.options.work_limit = 2;
    const Found found = search(check, &picture, &frame, settings);
    for (size_t i = 0; i < found.n; i++)
        CHECK(isfinite(found.matches[i].x) && isfinite(found.matches[i].y) &&
              fabs(found.matches[i].angle) <= 180 && found.matches[i].score <= 1);
}

static void the_range_and_the_criteria_narrow_the_result(Check *check)
{
    const Scene scene = make_scene(check, 120, 1380, 690, 1);
    const ReticleImage picture = model_picture(check, 120);
    const Found all = search(check, &picture, &scene.frame, DEFAULT_SETTINGS);
    CHECK(all.n == 50 && !all.timed_out && !all.over_budget);

    Settings settings = DEFAULT_SETTINGS;
    for (int centre = 0; centre <= 180; centre += 180) {
        settings.range.angle_min = centre - 40;
        settings.range.angle_max = centre + 40;
        size_t n_inside = 0, n_near = 0;
        for (int i = 0; i < scene.n_parts; i++) {
            n_inside += fabs(remainder(scene.parts[i].angle - centre, 360)) <= 40;
            n_near += fabs(remainder(scene.parts[i].angle - centre, 360)) <= 40.6;
        }
        const size_t n = search(check, &picture, &scene.frame, settings).n;
        CHECK(n >= n_inside && n <= n_near);
    }

    settings = DEFAULT_SETTINGS;
    const ReticleRect region = {check_int(check, -50, 600), check_int(check, -50, 300), 500, 330};
    settings.criteria.region = region;
    size_t n_inside = 0;
    for (size_t i = 0; i < all.n; i++)
        n_inside += reticle_rect_contains(region, (int)lround(all.matches[i].x),
                                          (int)lround(all.matches[i].y));
    CHECK(n_inside >= 4 && search(check, &picture, &scene.frame, settings).n == n_inside);

    settings = DEFAULT_SETTINGS;
    settings.options.max_matches = 3;
    const Found best = search(check, &picture, &scene.frame, settings);
    CHECK(best.n == 3 && best.matches[2].x == all.matches[2].x);
    settings = DEFAULT_SETTINGS;
    settings.criteria.nms_radius = 5000;
    CHECK(search(check, &picture, &scene.frame, settings).n == 1);
    settings = DEFAULT_SETTINGS;
    settings.options.timeout = 1;
    CHECK(search(check, &picture, &scene.frame, settings).timed_out);
    invert(&scene.frame);
    CHECK(search(check, &picture, &scene.frame, DEFAULT_SETTINGS).n == 0);
}

/* The matches found within the limit are true parts, and the same on every tier and thread
 * count. */
static void the_work_limit_ends_a_search(Check *check)
{
    const Scene scene = make_scene(check, 50, 900, 700, 1);
    const ReticleImage picture = model_picture(check, 50);
    Settings settings = DEFAULT_SETTINGS;
    settings.options.work_limit = 1.5;
    settings.options.batch_top = check->round % 2;
    const Found found = search(check, &picture, &scene.frame, settings);
    CHECK_THAT(found.over_budget && found.n >= 20 && found.n < (size_t)scene.n_parts,
               "%zu of %d parts, work %.2f", found.n, scene.n_parts, found.work);
    CHECK(found.work < 4 * settings.options.work_limit);
    check_no_false_match(&scene, &found);
}

/* The timeout is raised until the search completes, so the machine's speed does not matter. */
static void a_timeout_gives_the_best_so_far(Check *check)
{
    const Scene scene = make_scene(check, 80, 1400, 1000, 1);
    const ReticleImage picture = model_picture(check, 80);
    Settings settings = DEFAULT_SETTINGS;
    const size_t n_all = search(check, &picture, &scene.frame, settings).n;
    int n_partial = 0;
    Found found = {.timed_out = true};
    for (settings.options.timeout = 100000; found.timed_out;
         settings.options.timeout += settings.options.timeout / 4) {
        found = search(check, &picture, &scene.frame, settings);
        check_no_false_match(&scene, &found);
        n_partial += found.n > 0 && found.n < n_all;
    }
    CHECK(n_partial > 0 && found.n == n_all);
}

static void a_warm_matcher_allocates_no_plane(Check *check)
{
    const Scene scene = make_scene(check, 120, 700, 500, 1);
    const ReticleImage picture = model_picture(check, 120);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    ReticlePm2dResult result = {0};
    size_t allocated[2];
    for (size_t frame = 0; frame < N_ELEMENTS(allocated); frame++) {
        const size_t before = check_allocated();
        CHECK(reticle_pm2d_matcher_find(matcher, &scene.frame, NULL, &RETICLE_PM2D_OPTIONS_DEFAULTS,
                                        &result, 1, NULL));
        allocated[frame] = check_allocated() - before;
    }
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    CHECK(result.n_matches > 10 && allocated[0] > 100000 && allocated[1] < 4000);
}

static void the_scale_penalty_lowers_the_score(Check *check)
{
    const ReticleImage frame = model_picture(check, 180), picture = model_picture(check, 150);
    Settings settings = DEFAULT_SETTINGS;
    settings.range.scale_max = 1.3;
    const Found plain = search(check, &picture, &frame, settings);
    settings.criteria.scale_penalty = 1.5;
    const Found penalised = search(check, &picture, &frame, settings);
    CHECK(plain.n == 1 && penalised.n == 1 &&
          fabs(plain.matches[0].score - penalised.matches[0].score - 0.3) < 0.01);
    settings.criteria.scale_penalty = 3;
    CHECK(search(check, &picture, &frame, settings).n == 0);
}

static void a_cut_part_scores_its_visible_fraction_and_obeys_min_visible(Check *check)
{
    const ReticleImage picture = model_picture(check, 200),
                       cut = reticle_image_crop(&picture, 0, 0, 140, 200);
    Settings settings = DEFAULT_SETTINGS;
    const Found found = search(check, &picture, &cut, settings);
    CHECK(found.n == 1 && found.matches[0].score > 0.6 && found.matches[0].score < 0.8 &&
          fabs(found.matches[0].visible - found.matches[0].score) < 0.03 &&
          hypot(found.matches[0].x - 99.5, found.matches[0].y - 99.5) < 0.05);
    settings.criteria.min_visible = 0.85;
    CHECK(search(check, &picture, &cut, settings).n == 0);
}

static void verification_refuses_other_grey_steps(Check *check)
{
    /* The frame has the model's edges, but nearly all its contrast is on a few of them. */
    const ReticleImage picture = model_picture(check, 200), frame = model_picture(check, 200);
    for (int y = 0; y < 200; y++)
        for (int x = 0; x < 200; x++)
            PIXEL(&frame, uint8_t, x, y) =
                (uint8_t)((PIXEL(&picture, uint8_t, x, y) - 70) * (y < 45 ? 20 : 1) / 10);
    Settings settings = DEFAULT_SETTINGS;
    settings.criteria.verify_threshold = 0;
    CHECK(search(check, &picture, &frame, settings).n == 1);
    settings.criteria.verify_threshold = 0.8;
    CHECK(search(check, &picture, &frame, settings).n == 0);
    CHECK(search(check, &picture, &picture, settings).n == 1);
}

/* Returns the picture resampled such that its pixel (x, y) lands on (x + stretch * (x - 100), y).
 */
static ReticleImage stretched(Check *check, const ReticleImage *picture, double stretch)
{
    const ReticleImage frame =
        check_image(check, picture->width, picture->height, RETICLE_FORMAT_U8);
    for (int y = 0; y < frame.height; y++)
        for (int x = 0; x < frame.width; x++)
            PIXEL(&frame, uint8_t, x, y) = (uint8_t)lrintf(
                edge_sample(picture, (float)(100 + (x - 100) / (1 + stretch)), (float)y));
    return frame;
}

static void a_stretched_part_is_followed_within_the_limits(Check *check)
{
    const double stretch =
        reticle_random_uniform(&check->random, 0.02, 0.05) * (check->round % 2 ? 1 : -1);
    const ReticleImage picture = model_picture(check, 200),
                       frame = stretched(check, &picture, stretch);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dResult result;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &result, check->n_threads,
                                    NULL));
    CHECK(result.n_matches == 1 && result.matches[0].residual > 0.4);
    const double *transform = reticle_pm2d_matcher_transform(matcher, 0);
    check_record(transform, 9 * sizeof *transform);
    CHECK(fabs(transform[0] - 1 - stretch) < 0.001 && fabs(transform[4] - 1) < 0.001 &&
          fabs(transform[2] + 100 * stretch) < 0.1);
    CHECK(fabs(reticle_pm2d_matcher_growth(matcher, 0)) < 0.05 &&
          reticle_pm2d_matcher_margin(matcher, 0) > 0.3);
    CHECK(!reticle_pm2d_matcher_transform(matcher, 1) &&
          isnan(reticle_pm2d_matcher_growth(matcher, 1)));

    CHECK(reticle_pm2d_matcher_set_limits(matcher, 0, 1, 0.4, NULL));
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &result, 1, NULL) &&
          result.n_matches == 0);
    CHECK(reticle_pm2d_matcher_set_fit(matcher, 0, RETICLE_PM2D_FIT_AFFINE, 0, NULL));
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &result, 1, NULL) &&
          result.n_matches == 1);

    ReticleError error;
    CHECK(!reticle_pm2d_matcher_set_fit(matcher, 1, RETICLE_PM2D_FIT_AUTO, 0, &error) &&
          strstr(error.message, "no target 1"));
    CHECK(!reticle_pm2d_matcher_set_fit(matcher, 0, RETICLE_PM2D_FIT_AUTO, NAN, &error) &&
          strstr(error.message, "tolerance"));
    CHECK(!reticle_pm2d_matcher_set_limits(matcher, 0, 2, 0, &error) &&
          strstr(error.message, "max-clutter"));
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
}

static int compare_peaks(const void *first, const void *second)
{
    return pm2d_compare_candidates(first, second);
}

/* A top level's stage that searches in tiles and then in one piece, and compares the two. */
static bool find_peaks_both_ways(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error)
{
    Pm2dTopJob tiled = *job, whole = *job;
    tiled.tile = (ReticlePm2dBox){1, 1};
    whole.tile = (ReticlePm2dBox){job->window.width, job->window.height};
    CHECK(pm2d_find_top_peaks(search, &tiled, error));
    const size_t n = search->n_peaks;
    const uint64_t spent = search->spent;
    const bool over_budget = search->over_budget;
    search->spent = 0;
    search->over_budget = false;
    CHECK(pm2d_find_top_peaks(search, &whole, error));
    CHECK(n > 0 && search->n_peaks == 2 * n);
    CHECK(search->spent == spent && search->over_budget == over_budget);
    Pm2dCandidate *peaks = search->peaks.data;
    qsort(peaks, n, sizeof *peaks, compare_peaks);
    qsort(peaks + n, n, sizeof *peaks, compare_peaks);
    for (size_t i = 0; i < n; i++)
        CHECK(pm2d_compare_candidates(&peaks[i], &peaks[n + i]) == 0);
    check_record(&n, sizeof n);
    search->n_peaks = 0;
    return true;
}

/* In the odd round, the work limit raises the thresholds. */
static void tiles_give_the_peaks_of_the_whole_level(Check *check)
{
    const Scene scene = make_scene(check, 40, 1000, 700, 0.3);
    const ReticleImage picture = model_picture(check, 40);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
    ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.angle_min = -12;
    target.range.angle_max = 12;
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(&target, 1, NULL);
    ReticlePm2dPyramid pyramid;
    CHECK(matcher &&
          reticle_pm2d_pyramid_init(&pyramid, &scene.frame, RETICLE_PM2D_SPREAD_DEFAULTS, NULL));
    reticle_pm2d_pyramid_build(
        &pyramid, &scene.frame, matcher->planes,
        check_alloc(check, reticle_pm2d_pyramid_size(&pyramid, matcher->planes)), check->n_threads);
    ReticlePm2dCriteria criteria = RETICLE_PM2D_CRITERIA_DEFAULTS;
    criteria.min_score = 0.35;
    const ReticlePm2dOptions options = {
        .criteria = &criteria, .work_limit = check->round % 2 ? 0.01 : 0, .batch_top = true};
    Pm2dStages stages = pm2d_cpu_stages;
    stages.find_peaks = find_peaks_both_ways;
    ReticlePm2dResult result;
    pm2d_search_start(matcher, &options, &stages, NULL, check->n_threads);
    CHECK(pm2d_search_run(matcher, &pyramid, &options, &result, NULL));
    CHECK(result.over_budget == check->round % 2);
    CHECK(matcher->search.tiles.data); /* the level was large enough for several tiles */
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
}

static bool cannot_train(const ReticleImage *picture, const ReticleImage *mask, const char *cause)
{
    ReticleError error;
    return !reticle_pm2d_model_train(picture, mask, NULL, &error) && strstr(error.message, cause);
}

static void unusable_models_and_ranges_are_refused(Check *check)
{
    const ReticleImage picture = model_picture(check, 100),
                       flat = check_image(check, 100, 100, RETICLE_FORMAT_U8);
    const ReticleImage dot = reticle_image_crop(&picture, 0, 0, 1, 1);
    for (int y = 0; y < 100; y++)
        for (int x = 0; x < 100; x++)
            PIXEL(&flat, uint8_t, x, y) =
                (uint8_t)lrintf(100 + 3 * reticle_random_normal(&check->random));
    CHECK(cannot_train(&flat, NULL, "too few edges") && cannot_train(&dot, NULL, "too few edges"));
    for (int y = 0; y < 100; y++)
        memset(reticle_image_row(&flat, y), 0, 100);
    CHECK(cannot_train(&picture, &flat, "mask"));

    ReticleError error;
    ReticlePm2dTarget target = {NULL, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.angle_min = 200;
    CHECK(!reticle_pm2d_matcher_new(&target, 1, &error) && strstr(error.message, "angle-min"));
    target.range = RETICLE_PM2D_RANGE_DEFAULTS;
    target.range.scale_min = 2;
    CHECK(!reticle_pm2d_matcher_new(&target, 1, &error) && strstr(error.message, "scale-min"));
}

static const CheckCase search_cases[] = {
    {"pm2d: windows agree", windows_agree, 60},
    {"pm2d: the search finds every part", the_search_finds_every_part, 12},
    {"pm2d: any frame size is searched", any_frame_size_is_searched, 16},
    {"pm2d: the range and the criteria narrow the result",
     the_range_and_the_criteria_narrow_the_result, 0},
    {"pm2d: the work limit ends a search", the_work_limit_ends_a_search, 2},
    {"pm2d: tiles give the peaks of the whole level", tiles_give_the_peaks_of_the_whole_level, 2},
    {"pm2d: a timeout gives the best so far", a_timeout_gives_the_best_so_far, 0},
    {"pm2d: a warm matcher allocates no plane", a_warm_matcher_allocates_no_plane, 0},
    {"pm2d: the scale penalty lowers the score", the_scale_penalty_lowers_the_score, 0},
    {"pm2d: a cut part scores its visible fraction and obeys min-visible",
     a_cut_part_scores_its_visible_fraction_and_obeys_min_visible, 0},
    {"pm2d: verification refuses other grey steps", verification_refuses_other_grey_steps, 0},
    {"pm2d: a stretched part is followed within the limits",
     a_stretched_part_is_followed_within_the_limits, 4},
    {"pm2d: unusable models and ranges are refused", unusable_models_and_ranges_are_refused, 0},
    {0},
};
CHECK_REGISTER(search_cases)

void bench_search(Check *check)
{
    const Scene scene = make_scene(check, 200, 1280, 1024, 0.2);
    const ReticleImage picture = model_picture(check, 200);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
    ReticlePm2dMatcher *matcher =
        reticle_pm2d_matcher_new(&(ReticlePm2dTarget){model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    ReticlePm2dResult result;
    BENCH("training, 200x200",
          reticle_pm2d_model_free(reticle_pm2d_model_train(&picture, NULL, NULL, NULL)))
    BENCH("the whole search, 1280x1024",
          reticle_pm2d_matcher_find(matcher, &scene.frame, NULL, &RETICLE_PM2D_OPTIONS_DEFAULTS,
                                    &result, 1, NULL))
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
}
