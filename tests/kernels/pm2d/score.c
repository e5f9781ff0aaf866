/* Score maps, their maxima and their peaks, against the definitions in pm2d/score.h. */
#include <string.h>

#include "check.h"
#include "pm2d/score/peaks.h"

#define N_SCALES 2

typedef struct {
    ReticlePm2dLevel level;
    ReticleImage backgrounds[N_SCALES];
    ReticlePm2dVariants variants;
    Pm2dScreen screen;
} Scene;

static void make_level(Check *check, Scene *scene, int width, int height, bool wide)
{
    const ReticleImage spread =
        check_image(check, width, height, wide ? RETICLE_FORMAT_U16 : RETICLE_FORMAT_U8);
    scene->level = (ReticlePm2dLevel){
        spread, check->round % 4 == 3 ? (uint16_t)check_int(check, 0, 0xffff) : 0xffff,
        scene->backgrounds, N_SCALES};
    /* Where every bit is set, the counts reach their top digit. */
    for (int y = 0; check->round % 5 == 4 && y < height; y++)
        memset(reticle_image_row(&spread, y), 0xff, (size_t)width << wide);
    for (int scale = 0; scale < N_SCALES; scale++) {
        scene->backgrounds[scale] = check_image(check, width, height, RETICLE_FORMAT_F32);
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                PIXEL(&scene->backgrounds[scale], float, x, y) =
                    check_int(check, 0, 20) ? (float)check_int(check, 0, 40) / 100 : 1;
    }
}

/* With `even`, every variant has `max_features` features. */
static void make_variants(Check *check, Scene *scene, int n_variants, int max_features, bool even,
                          int reach)
{
    const size_t room = (size_t)n_variants * (size_t)max_features;
    int32_t *offsets = check_alloc(check, ((size_t)n_variants + 1) * sizeof *offsets);
    uint16_t *scale_index = check_alloc(check, (size_t)n_variants * sizeof *scale_index);
    int16_t *dx = check_alloc(check, room * sizeof *dx),
            *dy = check_alloc(check, room * sizeof *dy);
    uint8_t *bin = check_alloc(check, room);
    offsets[0] = 0;
    for (int variant = 0; variant < n_variants; variant++) {
        offsets[variant + 1] =
            offsets[variant] + (even ? max_features : check_awkward(check, max_features + 1) - 1);
        scale_index[variant] %= N_SCALES;
    }
    for (size_t i = 0; i < room; i++) {
        dx[i] = (int16_t)check_int(check, -reach, reach);
        dy[i] = (int16_t)check_int(check, -reach, reach);
        bin[i] %= scene->level.spread.format == RETICLE_FORMAT_U16 ? 16 : 8;
    }
    scene->variants = (ReticlePm2dVariants){n_variants, offsets, scale_index, dx, dy, bin};
}

static void make_scene(Check *check, Scene *scene)
{
    const bool broad = check->round % 12 == 11;
    const int width = broad ? check_int(check, 1020, 1100) : check_awkward(check, 140);
    make_level(check, scene, width, check_awkward(check, broad ? 12 : 40), check->round % 2);
    const int n_variants = check_int(check, 1, 4), max_features = check->round % 7 == 4 ? 300 : 70;
    make_variants(check, scene, n_variants, max_features, check->round % 3 == 0,
                  check_awkward(check, check->round % 6 == 5 ? 200 : 6));
}

static int n_features(const Scene *scene, int variant)
{
    return scene->variants.offsets[variant + 1] - scene->variants.offsets[variant];
}

/* Returns how many of a variant's first `n` features hit. */
static int hits_at(const Scene *scene, int variant, int n, int x, int y)
{
    const ReticlePm2dVariants *variants = &scene->variants;
    const ReticleImage *spread = &scene->level.spread;
    int hits = 0;
    for (int i = variants->offsets[variant]; i < variants->offsets[variant] + n; i++) {
        const int u = x + variants->dx[i], v = y + variants->dy[i];
        if (u < 0 || v < 0 || u >= spread->width || v >= spread->height)
            continue;
        const int bits = spread->format == RETICLE_FORMAT_U16 ? PIXEL(spread, uint16_t, u, v)
                                                              : PIXEL(spread, uint8_t, u, v);
        hits += (bits & scene->level.bit_active) >> variants->bin[i] & 1;
    }
    return hits;
}

static float score_at(const Scene *scene, int variant, int x, int y)
{
    const int hits = hits_at(scene, variant, n_features(scene, variant), x, y);
    return hits ? (float)hits / (float)n_features(scene, variant) : 0;
}

static float rescore(const Scene *scene, int variant, int x, int y, float score)
{
    const float background =
        PIXEL(&scene->backgrounds[scene->variants.scale_index[variant]], float, x, y);
    return background < 1 ? max_float((score - background) / (1 - background + 1e-6F), 0) : 0;
}

static void maps_and_maxima_follow_the_definition(Check *check)
{
    Scene scene;
    make_scene(check, &scene);
    const int width = scene.level.spread.width, height = scene.level.spread.height,
              n = scene.variants.n_variants;
    const ReticleImage scores = check_image(check, width, height, RETICLE_FORMAT_F32),
                       rescored = check_image(check, width, height, RETICLE_FORMAT_F32);
    float *batched = check_alloc(check, (size_t)n * sizeof(float)),
          *unbatched = check_alloc(check, (size_t)n * sizeof(float));
    ReticlePm2dScorer *scorer = reticle_pm2d_scorer_new(NULL);
    CHECK(reticle_pm2d_top_max(scorer, &scene.level, &scene.variants, true, batched,
                               check->n_threads, NULL));
    CHECK(reticle_pm2d_top_max(scorer, &scene.level, &scene.variants, false, unbatched,
                               check->n_threads, NULL));
    check_record(batched, (size_t)n * sizeof(float));

    for (int variant = 0; variant < n; variant++) {
        CHECK(reticle_pm2d_score(scorer, &scene.level, &scene.variants, variant, &scores,
                                 check->n_threads, NULL));
        CHECK(reticle_pm2d_rescored(scorer, &scene.level, &scene.variants, variant, &rescored,
                                    check->n_threads, NULL));
        check_record_image(&scores);
        check_record_image(&rescored);
        float maximum = -1;
        for (int y = 0; y < height; y++) {
            for (int x = 0; x < width; x++) {
                CHECK(!check->is_reference ||
                      PIXEL(&scores, float, x, y) == score_at(&scene, variant, x, y));
                CHECK(PIXEL(&rescored, float, x, y) ==
                      rescore(&scene, variant, x, y, PIXEL(&scores, float, x, y)));
                maximum = max_float(maximum, PIXEL(&rescored, float, x, y));
            }
        }
        CHECK(batched[variant] == (n_features(&scene, variant) ? maximum : -1) &&
              unbatched[variant] == batched[variant]);
    }
    reticle_pm2d_scorer_free(scorer);
}

static bool is_peak(const ReticleImage *passing, int x, int y)
{
    const float own = PIXEL(passing, float, x, y);
    for (int k = 0; k < 9; k++) {
        const int u = x + k % 3 - 1, v = y + k / 3 - 1;
        if (u >= 0 && v >= 0 && u < passing->width && v < passing->height &&
            (k < 4 ? PIXEL(passing, float, u, v) >= own : PIXEL(passing, float, u, v) > own))
            return false;
    }
    return own > 0;
}

static size_t mark_passing(const Scene *scene, int variant, float min_score, float min_rescored,
                           const ReticleImage *passing)
{
    size_t n = 0;
    for (int y = 0; y < passing->height; y++) {
        for (int x = 0; x < passing->width; x++) {
            const float score = score_at(scene, variant, x, y),
                        rescored = rescore(scene, variant, x, y, score);
            const bool screened =
                hits_at(scene, variant, scene->screen.n_features, x, y) >= scene->screen.min_hits;
            PIXEL(passing, float, x, y) =
                screened && score >= min_score && rescored >= min_rescored ? rescored : 0;
            n += PIXEL(passing, float, x, y) > 0;
        }
    }
    return n;
}

static void check_peaks(const Scene *scene, const ReticlePm2dPeakQuery *query,
                        const ReticleImage *passing, const ReticlePm2dPeaks *found)
{
    static const float raises[] = {0, 0.25F, 0.5F, 0.75F, 0.9375F};
    const size_t max_features = query->max_passing ? query->max_passing : SIZE_MAX;
    size_t next = 0;
    bool raised = false;
    for (int variant = 0; variant < scene->variants.n_variants; variant++) {
        size_t round = 0;
        while (round < N_ELEMENTS(raises) &&
               mark_passing(scene, variant, query->min_score,
                            query->min_rescored + raises[round] * (1 - query->min_rescored),
                            passing) > max_features)
            round++;
        raised |= round > 0;
        for (int y = 0; round < N_ELEMENTS(raises) && y < passing->height; y++) {
            for (int x = 0; x < passing->width; x++) {
                if (!is_peak(passing, x, y))
                    continue;
                CHECK(next < found->n_peaks);
                const ReticlePm2dPeak *peak = &found->peaks[next++];
                CHECK(peak->variant == variant && peak->x == x && peak->y == y &&
                      peak->score == PIXEL(passing, float, x, y));
            }
        }
    }
    CHECK(next == found->n_peaks && raised == found->raised);
}

static void peaks_are_the_passing_local_maxima(Check *check)
{
    ReticlePm2dScorer *scorer = reticle_pm2d_scorer_new(NULL);
    /* One scorer serves scenes of different sizes in turn. */
    for (int batch_top = 0; batch_top < 2; batch_top++) {
        Scene scene;
        make_scene(check, &scene);
        const ReticleImage passing = check_image(check, scene.level.spread.width,
                                                 scene.level.spread.height, RETICLE_FORMAT_F32);
        ReticlePm2dPeakQuery query = {.min_score = (float)check_int(check, 0, 40) / 70,
                                      .batch_top = batch_top};
        query.min_rescored = (float)check_int(check, 0, 40) / 100;
        query.max_passing = check_int(check, 0, 1) ? (size_t)check_awkward(check, 200) : 0;
        ReticlePm2dPeaks found;
        /* A screen needs variants with enough features, and every third round has those. */
        const int n_screened = check->round % 3 == 0 ? 8 * check_int(check, 1, 8) : 0;
        scene.screen =
            (Pm2dScreen){n_screened, n_screened ? check_int(check, 0, n_screened * 3 / 4) : 0};
        if (n_screened)
            CHECK(pm2d_find_peaks(scorer, &scene.level, &scene.variants, &query,
                                  &(Pm2dPeakOptions){.screen = scene.screen}, &found,
                                  check->n_threads, NULL));
        else
            CHECK(reticle_pm2d_top_peaks(scorer, &scene.level, &scene.variants, &query, &found,
                                         check->n_threads, NULL));
        check_record(found.peaks, found.n_peaks * sizeof *found.peaks);
        check_record(&found.n_passed, sizeof found.n_passed);
        if (check->is_reference)
            check_peaks(&scene, &query, &passing, &found);
    }
    reticle_pm2d_scorer_free(scorer);
}

static void bad_variants_are_refused(Check *check)
{
    Scene scene;
    make_level(check, &scene, 20, 20, false);
    make_variants(check, &scene, 2, 10, true, 3);
    ReticlePm2dScorer *scorer = reticle_pm2d_scorer_new(NULL);
    ReticleError error;
    float maxima[2];
    CHECK(!reticle_pm2d_score(scorer, &scene.level, &scene.variants, 2, &scene.backgrounds[0], 1,
                              &error) &&
          strstr(error.message, "no variant 2"));
    const ReticleImage narrow = reticle_image_crop(&scene.backgrounds[0], 0, 0, 19, 20);
    CHECK(!reticle_pm2d_score(scorer, &scene.level, &scene.variants, 0, &narrow, 1, &error) &&
          strstr(error.message, "too small"));
    ((uint8_t *)scene.variants.bin)[15] = 8;
    CHECK(!reticle_pm2d_top_max(scorer, &scene.level, &scene.variants, true, maxima, 1, &error) &&
          strstr(error.message, "variant 1 names a bin"));
    ((uint16_t *)scene.variants.scale_index)[0] = N_SCALES;
    CHECK(!reticle_pm2d_top_max(scorer, &scene.level, &scene.variants, true, maxima, 1, &error) &&
          strstr(error.message, "variant 0 names a scale"));
    reticle_pm2d_scorer_free(scorer);
}

static const CheckCase score_cases[] = {
    {"pm2d: score, rescored and top max follow the definition",
     maps_and_maxima_follow_the_definition, 120},
    {"pm2d: peaks are the passing local maxima", peaks_are_the_passing_local_maxima, 84},
    {"pm2d: bad variants are refused", bad_variants_are_refused, 0},
    {0},
};
CHECK_REGISTER(score_cases)

void bench_score(Check *check)
{
    Scene scene;
    make_level(check, &scene, 160, 128, true);
    make_variants(check, &scene, 180, 32, true, 12);
    ReticlePm2dScorer *scorer = reticle_pm2d_scorer_new(NULL);
    const ReticlePm2dPeakQuery batched = {0.85F, 0.5F, .batch_top = true},
                               unbatched = {0.85F, 0.5F, .batch_top = false};
    ReticlePm2dPeaks peaks;
    float maxima[180];
    BENCH("top max, 180 x 32 features, 160x128",
          reticle_pm2d_top_max(scorer, &scene.level, &scene.variants, true, maxima, 1, NULL))
    BENCH("top peaks, the same",
          reticle_pm2d_top_peaks(scorer, &scene.level, &scene.variants, &batched, &peaks, 1, NULL))
    BENCH("top peaks, 2 threads, batch-top",
          reticle_pm2d_top_peaks(scorer, &scene.level, &scene.variants, &batched, &peaks, 2, NULL))
    BENCH(
        "top peaks, 2 threads, no batch-top",
        reticle_pm2d_top_peaks(scorer, &scene.level, &scene.variants, &unbatched, &peaks, 2, NULL))
    reticle_pm2d_scorer_free(scorer);
}
