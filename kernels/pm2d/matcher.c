/* Runs the stages of search.h. */
#include "pm2d/matcher.h"

#include "core/clock.h"
#include "core/parallel.h"
#include "pm2d/search.h"

struct ReticlePm2dMatcher {
    Pm2dPlan *plans;
    size_t n_plans;
    ReticlePm2dPlanes planes;
    Pm2dSearch search;
    ReticleScratch own_planes, fits, matches;
};

static bool check_range(const ReticlePm2dRange *range, ReticleError *error)
{
    if (!(range->angle_min <= range->angle_max) || !isfinite(range->angle_min) ||
        !isfinite(range->angle_max))
        return RETICLE_FAIL(error, INVALID,
                            "angle-min %g is above angle-max %g; for a range across 180 degrees, "
                            "write one such as 170 to 190",
                            range->angle_min, range->angle_max);
    if (!(range->scale_min <= range->scale_max))
        return RETICLE_FAIL(error, INVALID, "scale-min %g is above scale-max %g", range->scale_min,
                            range->scale_max);
    if (range->scale_min < RETICLE_PM2D_MIN_SCALE || range->scale_max > RETICLE_PM2D_MAX_SCALE)
        return RETICLE_FAIL(error, INVALID, "scale-min and scale-max lie within %g to %g",
                            RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE);
    if (range->coarse_angle_factor < 1 ||
        range->coarse_angle_factor > RETICLE_PM2D_MAX_COARSE_FACTOR)
        return RETICLE_FAIL(error, INVALID, "coarse-angle-factor lies within 1 to %d",
                            RETICLE_PM2D_MAX_COARSE_FACTOR);
    return true;
}

static ReticlePm2dPlanes planes_of(const Pm2dPlan *plan)
{
    ReticlePm2dPlanes planes = {0};
    planes.levels[pm2d_plan_spread_kind(plan)] = (uint16_t)(1U << plan->top);
    planes.levels[RETICLE_PM2D_DIRECTION] = (uint16_t)(1U << plan->middle);
    planes.levels[RETICLE_PM2D_GREY] = (uint16_t)((2U << plan->fit) - 1);
    return planes;
}

ReticlePm2dMatcher *reticle_pm2d_matcher_new(const ReticlePm2dModel *const *models, size_t n_models,
                                             const ReticlePm2dRange *range, ReticleError *error)
{
    ReticlePm2dMatcher *matcher =
        check_range(range, error) ? reticle_alloc_zeroed(1, sizeof *matcher, error) : NULL;
    if (!matcher)
        return NULL;
    /* Each octave of scales has its own top level. */
    const int n_octaves = max_int((int)ceil(log2(range->scale_max / range->scale_min)), 1);
    const double ratio = pow(range->scale_max / range->scale_min, 1.0 / n_octaves);
    matcher->plans = reticle_alloc(n_models, (size_t)n_octaves * sizeof *matcher->plans, error);
    matcher->search.scorer = reticle_pm2d_scorer_new(error);
    if (!matcher->plans || !matcher->search.scorer)
        goto fail;
    for (size_t model = 0; model < n_models; model++) {
        for (int octave = 0; octave < n_octaves; octave++) {
            Pm2dPlan *plan = &matcher->plans[matcher->n_plans++];
            const double scale_min = range->scale_min * pow(ratio, octave);
            if (!pm2d_plan_init(plan, models[model], model, range, scale_min, scale_min * ratio,
                                error))
                goto fail;
            matcher->planes = reticle_pm2d_planes_union(matcher->planes, planes_of(plan));
        }
    }
    return matcher;

fail:
    reticle_pm2d_matcher_free(matcher);
    return NULL;
}

void reticle_pm2d_matcher_free(ReticlePm2dMatcher *matcher)
{
    if (!matcher)
        return;
    Pm2dSearch *search = &matcher->search;
    ReticleScratch *blocks[] = {&matcher->own_planes, &matcher->fits,
                                &matcher->matches,    &search->density,
                                &search->backgrounds, &search->background_views,
                                &search->quads,       &search->candidates,
                                &search->beaten,      &search->buckets.memory};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_scratch_clear(blocks[i]);
    reticle_pm2d_scorer_free(search->scorer);
    for (size_t i = 0; i < matcher->n_plans; i++)
        pm2d_plan_clear(&matcher->plans[i]);
    reticle_free(matcher->plans);
    reticle_free(matcher);
}

ReticlePm2dPlanes reticle_pm2d_matcher_planes(const ReticlePm2dMatcher *matcher)
{
    return matcher->planes;
}

bool pm2d_search_is_late(Pm2dSearch *search)
{
    if (!search->timed_out && reticle_clock_passed(search->deadline))
        search->timed_out = true;
    return search->timed_out;
}

static bool complete_pyramid(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                             const ReticlePm2dPyramid *given, ReticlePm2dPyramid *pyramid,
                             int n_threads, ReticleError *error)
{
    if (given && (given->info.width != frame->width || given->info.height != frame->height))
        return RETICLE_FAIL(error, INVALID, "the pyramid is not that of the frame");
    if (given)
        *pyramid = *given;
    else if (!reticle_pm2d_pyramid_init(pyramid, frame, RETICLE_PM2D_SPREAD_DEFAULTS, error))
        return false;
    void *block = reticle_scratch_reserve(
        &matcher->own_planes, reticle_pm2d_pyramid_size(pyramid, matcher->planes), 1, error);
    if (block)
        reticle_pm2d_pyramid_build(pyramid, frame, matcher->planes, block, n_threads);
    return block != NULL;
}

typedef struct {
    Pm2dSearch *search;
    const Pm2dPlan *plan;
    const Pm2dCandidate *candidates;
    Pm2dFit *fits;
} Fitting;

static void fit_one(void *context, size_t index, int slot)
{
    const Fitting *fitting = context;
    if (pm2d_search_is_late(fitting->search))
        fitting->fits[index].score = -1;
    else
        pm2d_fit_candidate(fitting->search, fitting->plan, &fitting->candidates[index],
                           &fitting->fits[index]);
}

static void polish_one(void *context, size_t index, int slot)
{
    const Fitting *fitting = context;
    pm2d_polish_fit(fitting->search, &fitting->fits[index]);
}

/* Appends the plan's fits. */
static bool run_plan(ReticlePm2dMatcher *matcher, Pm2dPlan *plan, size_t *n_fits,
                     ReticleError *error)
{
    Fitting fitting = {.search = &matcher->search, .plan = plan};
    size_t n;
    if (!pm2d_find_candidates(fitting.search, plan, &fitting.candidates, &n, error))
        return false;
    Pm2dFit *fits = reticle_scratch_extend(&matcher->fits, *n_fits + n, sizeof *fits, error);
    if (!fits)
        return false;
    fitting.fits = fits + *n_fits;
    reticle_parallel_for(fitting.search->n_threads, n, fit_one, &fitting);
    for (size_t i = 0; i < n; i++)
        if (fitting.fits[i].score >= 0)
            fits[(*n_fits)++] = fitting.fits[i];
    return true;
}

static ReticlePm2dMatch match_of(const Pm2dFit *fit)
{
    const Pm2dPoint origin = pm2d_fit_origin(fit);
    const double angle = remainder(fit->pose.angle * (180 / M_PI), 360);
    return (ReticlePm2dMatch){fit->plan->model_index,      origin.x,        origin.y,
                              angle <= -180 ? 180 : angle, fit->pose.scale, fit->score};
}

bool reticle_pm2d_matcher_find(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                               const ReticlePm2dPyramid *pyramid, const ReticlePm2dOptions *options,
                               ReticlePm2dResult *result, int n_threads, ReticleError *error)
{
    Pm2dSearch *search = &matcher->search;
    search->deadline = 0;
    if (options->timeout &&
        __builtin_add_overflow(reticle_clock_now(), options->timeout, &search->deadline))
        search->deadline = 0;
    ReticlePm2dPyramid complete;
    if (!complete_pyramid(matcher, frame, pyramid, &complete, n_threads, error) ||
        !reticle_scratch_extend(&matcher->fits, 1, sizeof(Pm2dFit), error))
        return false;
    pm2d_pose_dsp_init(&search->dsp);
    search->pyramid = &complete;
    search->options = options;
    search->n_threads = n_threads;
    search->timed_out = false;

    size_t n = 0;
    for (size_t i = 0; i < matcher->n_plans && !pm2d_search_is_late(search); i++)
        if (!run_plan(matcher, &matcher->plans[i], &n, error))
            return false;
    Fitting fitting = {.search = search, .fits = matcher->fits.data};
    if (!pm2d_suppress(search, fitting.fits, &n, error))
        return false;
    reticle_parallel_for(n_threads, n, polish_one, &fitting);

    ReticlePm2dMatch *matches =
        reticle_scratch_extend(&matcher->matches, n, sizeof *matches, error);
    if (!matches)
        return false;
    for (size_t i = 0; i < n; i++)
        matches[i] = match_of(&fitting.fits[i]);
    *result = (ReticlePm2dResult){matches, n, search->timed_out};
    return true;
}
