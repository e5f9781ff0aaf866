/* The CUDA kernels of shape matching against the CPU's. */
#include <math.h>
#include <string.h>

#include "pm2d/cuda/gpu_private.h"
#include "shapes.h"
#include "sim/belt.h"
#include "stages.h"

#define SUCCEEDS(call) CHECK_THAT(call, "%s", error.message)

static ReticleError error;

static ReticleBelt some_belt(Check *check)
{
    return (ReticleBelt){reticle_random_bits(&check->random),
                         check_int(check, 56, 90),
                         0.8,
                         3,
                         check_int(check, 0, 8),
                         0};
}

static ReticleImage some_scene(Check *check, const ReticleBelt *belt, int width, int height)
{
    const ReticleImage grey = check_image(check, width, height, RETICLE_FORMAT_U8);
    if (check->round % 5 != 4)
        reticle_belt_draw(belt, 0, &grey, 1);
    if (check->round % 3 != 1)
        return grey;
    const ReticleImage deep = check_image(check, width, height, RETICLE_FORMAT_U16);
    const int gain = check_int(check, 1, check->round % 2 ? 200 : 8);
    for (int i = 0; i < width * height; i++)
        PIXEL(&deep, UnalignedU16, i % width, i / width) =
            (uint16_t)(PIXEL(&grey, uint8_t, i % width, i / width) * gain + i % gain);
    /* A glint and a cluster of dead pixels. */
    for (int i = 0; check->round % 2 == 0 && i < min_int(8, width) * min_int(8, height); i++)
        PIXEL(&deep, UnalignedU16, i % min_int(8, width), i / min_int(8, width)) =
            i < 32 ? UINT16_MAX : 0;
    return deep;
}

static void pyramids_are_identical(Check *check)
{
    const ReticleBelt belt = some_belt(check);
    const ReticleImage frame = some_scene(check, &belt, check_awkward(check, 260),
                                          check_awkward(check, 150)),
                       copy = check_gpu_image(check, &frame);
    const ReticlePm2dSpreadSettings settings = {
        check_int(check, -1, 3), (float)(check_int(check, 0, 1) * check_int(check, 1, 30))};
    ReticlePm2dPyramid on_cpu, on_gpu;
    CHECK(reticle_pm2d_pyramid_init(&on_cpu, &frame, settings, NULL));
    SUCCEEDS(reticle_gpu_pm2d_pyramid_init(&on_gpu, &copy, settings, check->round % 2, &error));
    for (int part = 0; part < 2; part++) {
        ReticlePm2dPlanes wanted;
        for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++)
            wanted.levels[kind] = (uint16_t)(1 << check_int(check, 0, 5));
        reticle_pm2d_pyramid_build(&on_cpu, &frame, wanted,
                                   check_alloc(check, reticle_pm2d_pyramid_size(&on_cpu, wanted)),
                                   1);
        SUCCEEDS(reticle_gpu_pm2d_pyramid_build(
            check->gpu, &on_gpu, &copy, wanted,
            check_gpu_alloc(check, reticle_pm2d_pyramid_size(&on_gpu, wanted)), &error));
    }
    CHECK(on_cpu.info.gain == on_gpu.info.gain);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++) {
        CHECK(on_cpu.info.min_contrast[level] == on_gpu.info.min_contrast[level]);
        for (int kind = 0; kind < RETICLE_PM2D_N_KINDS; kind++) {
            CHECK(on_cpu.info.bit_active[kind][level] == on_gpu.info.bit_active[kind][level]);
            CHECK_THAT(check_gpu_same_image(check, &on_gpu.planes[kind][level],
                                            &on_cpu.planes[kind][level]),
                       "plane %d of level %d differs", kind, level);
        }
    }
}

static void hit_counts_and_backgrounds_are_identical(Check *check)
{
    const int n_bins = check->round % 2 ? 16 : 8, width = check_awkward(check, 150),
              height = check_awkward(check, 70),
              n = check->round == 0 ? 0 : check_awkward(check, 700);
    const ReticleImage spread = check_image(check, width, height,
                                            n_bins == 8 ? RETICLE_FORMAT_U8 : RETICLE_FORMAT_U16),
                       density = check_image(check, width, height, RETICLE_FORMAT_U8),
                       background = check_image(check, width, height, RETICLE_FORMAT_F32),
                       scores = check_image(check, width, height, RETICLE_FORMAT_F32),
                       spread_on_gpu = check_gpu_image(check, &spread),
                       scores_on_gpu = check_gpu_image(check, &scores);
    int16_t dx[700], dy[700];
    uint8_t bin[700];
    for (int i = 0; i < n; i++) {
        dx[i] = (int16_t)(i % 50 == 49 ? INT16_MIN : check_int(check, -40, 40));
        dy[i] = (int16_t)check_int(check, -20, 20);
        bin[i] = (uint8_t)check_int(check, 0, n_bins - 1);
    }
    const ReticlePm2dVariants variants = {1, (int32_t[]){0, n}, (uint16_t[]){0}, dx, dy, bin};
    const ReticlePm2dBox box = {check_int(check, 1, 90), check_int(check, 1, 90)};
    reticle_pm2d_density(&spread, &density, 1);
    CHECK(reticle_pm2d_background(&density, n_bins, box.width, box.height, &background, 1, NULL));
    const ReticlePm2dLevel level = {spread, UINT16_MAX, &background, 1};
    ReticlePm2dScorer *scorer = reticle_pm2d_scorer_new(NULL);
    for (int rescored = 0; rescored < 2; rescored++) {
        CHECK((rescored ? reticle_pm2d_rescored : reticle_pm2d_score)(scorer, &level, &variants, 0,
                                                                      &scores, 1, NULL));
        SUCCEEDS(reticle_gpu_pm2d_score(check->gpu, &spread_on_gpu, &variants, 0,
                                        rescored ? &box : NULL, &scores_on_gpu, &error));
        CHECK(check_gpu_same_image(check, &scores_on_gpu, &scores));
    }
    reticle_pm2d_scorer_free(scorer);
}

static void check_same_match(const ReticlePm2dMatch *a, const ReticlePm2dResult *others)
{
    const ReticlePm2dMatch *b = others->matches;
    while (b < others->matches + others->n_matches &&
           (hypot(a->x - b->x, a->y - b->y) > 0.01 || fabs(a->angle - b->angle) > 0.01))
        b++;
    CHECK_THAT(b < others->matches + others->n_matches, "no match at %g, %g", a->x, a->y);
    CHECK(a->model == b->model && fabs(a->scale - b->scale) < 1e-4 &&
          fabs(a->score - b->score) < 0.01);
    CHECK(fabs(a->clutter - b->clutter) < 0.01 && fabs(a->residual - b->residual) < 0.01);
    CHECK(memcmp(&a->evidence, &b->evidence, sizeof a->evidence) == 0);
}

/* The work figure counts every candidate position, window and probe, so equal work shows that both
 * searches took the same steps. */
static void the_search_takes_the_same_steps(Check *check)
{
    const ReticleBelt belt = some_belt(check);
    const ReticleImage picture =
                           check_image(check, belt.part_size, belt.part_size, RETICLE_FORMAT_U8),
                       frame = some_scene(check, &belt, check_int(check, 150, 260),
                                          check_int(check, 120, 200)),
                       copy = check_gpu_image(check, &frame);
    reticle_belt_draw_model(&belt, &picture);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL);
    ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.polarity = (ReticlePm2dPolarity)check_int(check, 0, 2);
    target.range.angle_min = check->round % 4 == 1 ? -50 : -180;
    target.range.scale_max = check->round % 4 == 2 ? 1.2 : 1;
    ReticlePm2dCriteria criteria = RETICLE_PM2D_CRITERIA_DEFAULTS;
    ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    options.criteria = &criteria;
    if (check->round % 4 == 3)
        criteria.region = (ReticleRect){30, 20, 90, 200};
    if (check->round % 5 == 4 || check->round == 5) {
        criteria.min_score = 0.3;
        options.work_limit = 0.5;
    }
    ReticlePm2dMatcher *matcher = reticle_pm2d_matcher_new(&target, 1, NULL),
                       *other = reticle_pm2d_matcher_new(&target, 1, NULL);
    ReticleGpuPm2dMatcher *gpu_version = reticle_gpu_pm2d_matcher_new(check->gpu, other, &error);
    ReticlePm2dResult on_cpu, on_gpu;
    CHECK(reticle_pm2d_matcher_find(matcher, &frame, NULL, &options, &on_cpu, 1, NULL));
    SUCCEEDS(gpu_version &&
             reticle_gpu_pm2d_matcher_find(gpu_version, &copy, NULL, &options, &on_gpu, &error));
    CHECK(on_cpu.n_matches > 0 || check->round != 0);
    CHECK_THAT(fabs(on_cpu.work - on_gpu.work) <= 0.01 * on_cpu.work, "work %g, not %g",
               on_gpu.work, on_cpu.work);
    CHECK(on_cpu.n_matches == on_gpu.n_matches && on_cpu.over_budget == on_gpu.over_budget);
    CHECK(on_cpu.min_contrast == on_gpu.min_contrast);
    for (size_t i = 0; i < on_cpu.n_matches; i++)
        check_same_match(&on_cpu.matches[i], &on_gpu);
    reticle_gpu_pm2d_matcher_free(gpu_version);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_matcher_free(other);
    reticle_pm2d_model_free(model);
}

/* A model with a matcher on the CPU, and a copy of that matcher on the GPU. */
typedef struct {
    ReticlePm2dModel *model;
    ReticlePm2dMatcher *matcher;
    ReticleGpuPm2dMatcher *gpu_version;
} Matchers;

static Matchers keyed_ring_matchers(Check *check)
{
    const ReticleImage picture = wheel_picture(check, &keyed_ring);
    Matchers matchers = {.model = reticle_pm2d_model_train(&picture, NULL, NULL, NULL)};
    matchers.matcher = reticle_pm2d_matcher_new(
        &(ReticlePm2dTarget){matchers.model, RETICLE_PM2D_RANGE_DEFAULTS}, 1, NULL);
    matchers.gpu_version = reticle_gpu_pm2d_matcher_new(check->gpu, matchers.matcher, &error);
    SUCCEEDS(matchers.gpu_version);
    return matchers;
}

static void matchers_clear(Matchers *matchers)
{
    reticle_gpu_pm2d_matcher_free(matchers->gpu_version);
    reticle_pm2d_matcher_free(matchers->matcher);
    reticle_pm2d_model_free(matchers->model);
}

static void the_work_limit_cuts_disambiguation_short_at_the_same_fit(Check *check)
{
    Matchers matchers = keyed_ring_matchers(check);
    const WheelScene scene = wheel_scene(check, &keyed_ring, 4, 3);
    const ReticleImage copy = check_gpu_image(check, &scene.frame);
    const ReticlePm2dOptions options = {.work_limit = 1};
    StageLog on_cpu = {0}, on_gpu = {0};
    ReticlePm2dResult result;
    reticle_pm2d_matcher_set_trace(matchers.matcher, log_stage, &on_cpu);
    CHECK(reticle_pm2d_matcher_find(matchers.matcher, &scene.frame, NULL, &options, &result, 1,
                                    NULL));
    const ReticlePm2dStage cut = stage_total(&on_cpu, "pose disambiguation");
    CHECK(cut.n_out < cut.n_in);
    const int n_right = count_right_angles(&scene, &result, 360);

    reticle_pm2d_matcher_set_trace(matchers.matcher, log_stage, &on_gpu);
    SUCCEEDS(reticle_gpu_pm2d_matcher_find(matchers.gpu_version, &copy, NULL, &options, &result,
                                           &error));
    CHECK(result.over_budget && count_right_angles(&scene, &result, 360) == n_right);
    CHECK(on_gpu.n == on_cpu.n);
    for (size_t i = 0; i < on_cpu.n; i++) {
        const ReticlePm2dStage *a = &on_cpu.stages[i], *b = &on_gpu.stages[i];
        CHECK_THAT(strcmp(a->name, b->name) == 0 && a->level == b->level && a->n_in == b->n_in &&
                       a->n_out == b->n_out && fabs(a->work - b->work) <= 0.01 * a->work,
                   "the stage %s differs: work %g, not %g", a->name, b->work, a->work);
    }
    matchers_clear(&matchers);
}

static bool same_bytes(const void *a, const void *b, size_t size)
{
    return memcmp(a, b, size) == 0;
}

/* Searches a frame twice on the GPU, and checks that the first search has the very result of the
 * second, which a timeout forces to run one stage at a time. Returns whether the first ran as one
 * graph. */
static bool compare_with_stages(Check *check, ReticleGpuPm2dMatcher *matcher,
                                const ReticleImage *frame, ReticlePm2dOptions options,
                                ReticlePm2dResult *staged)
{
    const ReticleImage copy = check_gpu_image(check, frame);
    ReticlePm2dResult first;
    SUCCEEDS(reticle_gpu_pm2d_matcher_find(matcher, &copy, NULL, &options, &first, &error));
    const bool ran_as_graph = matcher->has_reports;
    const size_t n = first.n_matches;
    ReticlePm2dMatch *matches = check_alloc(check, n * sizeof *matches);
    ReticlePm2dDetails *details = check_alloc(check, n * sizeof *details);
    for (size_t i = 0; i < n; i++) {
        matches[i] = first.matches[i];
        details[i] = reticle_pm2d_matcher_details(matcher->host)[i];
    }
    options.timeout = UINT64_MAX;
    SUCCEEDS(reticle_gpu_pm2d_matcher_find(matcher, &copy, NULL, &options, staged, &error));
    CHECK(!matcher->has_reports);
    CHECK_THAT(n == staged->n_matches && first.work == staged->work,
               "%zu matches and work %g, not %zu and %g", n, first.work, staged->n_matches,
               staged->work);
    CHECK(first.over_budget == staged->over_budget && first.min_contrast == staged->min_contrast);
    CHECK(n == 0 ||
          (same_bytes(matches, staged->matches, n * sizeof *matches) &&
           same_bytes(details, reticle_pm2d_matcher_details(matcher->host), n * sizeof *details)));
    return ran_as_graph;
}

/* Low thresholds give several waves of peaks, and many fits on each part. The second model is the
 * first at another size, so the two compete. In the last round, the fits overflow their list. */
static void one_graph_gives_the_result_of_the_stages(Check *check)
{
    static const Wheel gear = {.radius = 30, .n_teeth = 5, .tooth_height = 6, .hole_radius = 9},
                       fine_gear = {
                           .radius = 40, .n_teeth = 24, .tooth_height = 3, .key_radius = 3};
    const Wheel *wheel =
        (const Wheel *[]){NULL, &gear, NULL, &keyed_ring, NULL, &fine_gear}[check->round % 6];
    const ReticleBelt belt = {reticle_random_bits(&check->random), 56, 0.9, 3, 4, 0};
    const size_t n_targets = wheel ? 1 : 2;
    const bool overflows = check->round == 8;
    ReticlePm2dTarget targets[2];
    ReticlePm2dCriteria criteria[2];
    for (size_t i = 0; i < n_targets; i++) {
        const ReticleBelt sized = {.part_size = belt.part_size + 3 * (int)i};
        const ReticleImage picture =
            wheel ? wheel_picture(check, wheel)
                  : check_image(check, sized.part_size, sized.part_size, RETICLE_FORMAT_U8);
        if (!wheel)
            reticle_belt_draw_model(&sized, &picture);
        targets[i] = (ReticlePm2dTarget){reticle_pm2d_model_train(&picture, NULL, NULL, NULL),
                                         RETICLE_PM2D_RANGE_DEFAULTS};
        criteria[i] = RETICLE_PM2D_CRITERIA_DEFAULTS;
        if (!wheel)
            criteria[i].min_score = overflows ? 0.1 : 0.25;
        criteria[i].verify_threshold = 0;
        criteria[i].max_overlap = (double[]){0.5, 0.9, 0.2, 1}[check->round / 2 % 4];
        criteria[i].nms_radius = check->round % 5 == 4 ? 20 : 0;
    }
    targets[0].range.scale_max = check->round == 2 ? 1.1 : 1;
    const ReticlePm2dOptions options = {criteria, .max_matches = check->round == 6 ? 2 : 0};
    ReticlePm2dMatcher *host = reticle_pm2d_matcher_new(targets, n_targets, NULL);
    ReticleGpuPm2dMatcher *matcher = reticle_gpu_pm2d_matcher_new(check->gpu, host, &error);
    const ReticleImage frame = wheel ? wheel_scene(check, wheel, 2, 1).frame
                                     : check_image(check, 200, 150, RETICLE_FORMAT_U8);
    if (!wheel)
        reticle_belt_draw(&belt, 0, &frame, 1);
    ReticlePm2dResult result;
    CHECK(matcher && compare_with_stages(check, matcher, &frame, options, &result) != overflows);
    CHECK(result.n_matches > 0 && !result.over_budget);
    reticle_gpu_pm2d_matcher_free(matcher);
    reticle_pm2d_matcher_free(host);
    for (size_t i = 0; i < n_targets; i++)
        reticle_pm2d_model_free((ReticlePm2dModel *)targets[i].model);
}

static void the_stages_take_over_from_the_graph_at_a_limit_and_hand_back(Check *check)
{
    Matchers matchers = keyed_ring_matchers(check);
    const WheelScene scene = wheel_scene(check, &keyed_ring, 3, 2);
    const ReticlePm2dOptions limited = {.work_limit = check->round ? 0.5 : 0.02}, unlimited = {0};
    ReticlePm2dResult result;
    CHECK(!compare_with_stages(check, matchers.gpu_version, &scene.frame, limited, &result));
    CHECK(result.over_budget);
    const ReticleImage easy = wheel_picture(check, &keyed_ring);
    CHECK(!compare_with_stages(check, matchers.gpu_version, &easy, unlimited, &result));
    CHECK(compare_with_stages(check, matchers.gpu_version, &easy, unlimited, &result));
    matchers_clear(&matchers);
}

/* Each frame's parts lie where the last frame's did, so a stale peak would beat some of theirs. */
static void peaks_of_earlier_frames_are_forgotten_as_the_stamps_run_out(Check *check)
{
    Matchers matchers = keyed_ring_matchers(check);
    ReticleGpuPm2dMatcher *matcher = matchers.gpu_version;
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    for (int i = 0; i < 5; i++) {
        const ReticleImage frame = wheel_scene(check, &keyed_ring, 2, 1).frame,
                           copy = check_gpu_image(check, &frame);
        ReticlePm2dResult result;
        CHECK(
            reticle_pm2d_matcher_find(matchers.matcher, &frame, NULL, &options, &result, 1, NULL));
        const size_t n_peaks = matchers.matcher->search.n_peaks;
        SUCCEEDS(reticle_gpu_pm2d_matcher_find(matcher, &copy, NULL, &options, &result, &error));
        CHECK(((const Pm2dCudaSummary *)matcher->pinned_summary.data)->n_peaks == n_peaks);
        if (i > 0)
            continue;
        /* Skip to the last few stamps. */
        matcher->n_stamps_left = PM2D_PEAK_ROUNDS + 1;
        const uint32_t stamp = PM2D_CUDA_MAX_STAMP - matcher->n_stamps_left;
        reticle_gpu_upload(check->gpu,
                           (Pm2dCudaSlot *)matcher->table.data + 2 * (size_t)matcher->peak_capacity,
                           &stamp, sizeof stamp);
    }
    CHECK(matcher->n_stamps_left == PM2D_CUDA_MAX_STAMP - 2);
    matchers_clear(&matchers);
}

static void images_that_do_not_belong_together_are_refused(Check *check)
{
    Matchers matchers = keyed_ring_matchers(check);
    const ReticleImage picture = wheel_picture(check, &keyed_ring),
                       frame = check_gpu_image(check, &picture),
                       shorter = reticle_image_crop(&frame, 0, 0, frame.width, frame.height - 1);
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dPyramid pyramid;
    ReticlePm2dResult result;
    SUCCEEDS(reticle_gpu_pm2d_pyramid_init(&pyramid, &frame, RETICLE_PM2D_SPREAD_DEFAULTS, false,
                                           &error));
    CHECK(!reticle_gpu_pm2d_matcher_find(matchers.gpu_version, &shorter, &pyramid, &options,
                                         &result, &error) &&
          strstr(error.message, "not that of the frame"));
    SUCCEEDS(reticle_gpu_pm2d_matcher_find(matchers.gpu_version, NULL, &pyramid, &options, &result,
                                           &error));
    CHECK(result.n_matches == 1);

    /* This pyramid has no level 0 yet, so it needs its frame. */
    SUCCEEDS(reticle_gpu_pm2d_pyramid_init(&pyramid, &frame, RETICLE_PM2D_SPREAD_DEFAULTS, true,
                                           &error));
    CHECK(!reticle_gpu_pm2d_matcher_find(matchers.gpu_version, NULL, &pyramid, &options, &result,
                                         &error) &&
          strstr(error.message, "no frame"));
    const ReticlePm2dPlanes wanted = {{1}};
    void *block = check_gpu_alloc(check, reticle_pm2d_pyramid_size(&pyramid, wanted));
    CHECK(!reticle_gpu_pm2d_pyramid_build(check->gpu, &pyramid, &shorter, wanted, block, &error) &&
          strstr(error.message, "not that of the frame"));

    const ReticlePm2dVariants none = {.n_variants = 1, .offsets = (int32_t[]){0, 0}};
    CHECK(!reticle_gpu_pm2d_score(check->gpu, &frame, &none, 0, NULL, &shorter, &error) &&
          strstr(error.message, "too small"));
    matchers_clear(&matchers);
}

static const CheckCase gpu_pm2d_cases[] = {
    {"gpu pm2d: pyramids are identical", pyramids_are_identical, 45},
    {"gpu pm2d: hit counts and backgrounds are identical", hit_counts_and_backgrounds_are_identical,
     30},
    {"gpu pm2d: the search takes the same steps", the_search_takes_the_same_steps, 12},
    {"gpu pm2d: the work limit cuts disambiguation short at the same fit",
     the_work_limit_cuts_disambiguation_short_at_the_same_fit, 1},
    {"gpu pm2d: one graph gives the result of the stages", one_graph_gives_the_result_of_the_stages,
     9},
    {"gpu pm2d: the stages take over from the graph at a limit, and hand back",
     the_stages_take_over_from_the_graph_at_a_limit_and_hand_back, 2},
    {"gpu pm2d: peaks of earlier frames are forgotten as the stamps run out",
     peaks_of_earlier_frames_are_forgotten_as_the_stamps_run_out, 1},
    {"gpu pm2d: images that do not belong together are refused",
     images_that_do_not_belong_together_are_refused, 1},
    {0},
};
CHECK_REGISTER_GPU(gpu_pm2d_cases)
