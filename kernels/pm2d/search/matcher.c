/* The public matcher on the CPU: checks the ranges, makes the plans, completes each frame's pyramid
 * and starts the search. */
#include "pm2d/matcher.h"

#include <math.h>

#include "pm2d/search/calibrated.h"
#include "pm2d/search/expected.h"

static bool check_step(const char *name, double step, double lowest, double highest,
                       ReticleError *error)
{
    if (step == 0 || (step >= lowest && step <= highest))
        return true;
    return RETICLE_FAIL(error, INVALID, "%s %g is not within %g to %g; 0 leaves it to the model",
                        name, step, lowest, highest);
}

bool reticle_pm2d_range_check(const ReticlePm2dRange *range, ReticleError *error)
{
    if (!(range->angle_min <= range->angle_max) || !isfinite(range->angle_min) ||
        !isfinite(range->angle_max))
        return RETICLE_FAIL(error, INVALID,
                            "angle-min %g is above angle-max %g; for a range across 180 degrees, "
                            "write one such as 170 to 190",
                            range->angle_min, range->angle_max);
    if (!(range->scale_min <= range->scale_max))
        return RETICLE_FAIL(error, INVALID,
                            "scale-min %g is above scale-max %g; swap them, or set both",
                            range->scale_min, range->scale_max);
    if (range->scale_min < RETICLE_PM2D_MIN_SCALE || range->scale_max > RETICLE_PM2D_MAX_SCALE)
        return RETICLE_FAIL(error, INVALID, "scale-min and scale-max lie within %g to %g",
                            RETICLE_PM2D_MIN_SCALE, RETICLE_PM2D_MAX_SCALE);
    if (range->coarse_angle_factor < 1 ||
        range->coarse_angle_factor > RETICLE_PM2D_MAX_COARSE_FACTOR)
        return RETICLE_FAIL(error, INVALID, "coarse-angle-factor lies within 1 to %d",
                            RETICLE_PM2D_MAX_COARSE_FACTOR);
    return check_step("angle-step", range->angle_step, RETICLE_PM2D_MIN_ANGLE_STEP,
                      RETICLE_PM2D_MAX_ANGLE_STEP, error) &&
           check_step("scale-step", range->scale_step, RETICLE_PM2D_MIN_SCALE_STEP,
                      RETICLE_PM2D_MAX_SCALE_STEP, error);
}

static ReticlePm2dPlanes planes_of(const Pm2dPlan *plan)
{
    ReticlePm2dPlanes planes = {0};
    planes.levels[pm2d_plan_spread_kind(plan)] = (uint16_t)(1U << plan->top);
    planes.levels[RETICLE_PM2D_DIRECTION] = (uint16_t)(1U << plan->middle);
    planes.levels[RETICLE_PM2D_GREY] = (uint16_t)((2U << plan->top) - 1);
    return planes;
}

/* Returns the number of plans that a range needs. Each octave of scales has its own top level. */
static int count_octaves(const ReticlePm2dRange *range)
{
    return max_int((int)ceil(log2(range->scale_max / range->scale_min)), 1);
}

static bool add_plans(ReticlePm2dMatcher *matcher, const ReticlePm2dTarget *target, size_t index,
                      ReticleError *error)
{
    const int n_octaves = count_octaves(&target->range);
    const double ratio = pow(target->range.scale_max / target->range.scale_min, 1.0 / n_octaves);
    for (int octave = 0; octave < n_octaves; octave++) {
        Pm2dPlan *plan = &matcher->search.plans[matcher->search.n_plans++];
        const double scale_min = target->range.scale_min * pow(ratio, octave);
        if (!pm2d_plan_init(plan, target, index, scale_min, scale_min * ratio, error))
            return false;
        matcher->planes = reticle_pm2d_planes_union(matcher->planes, planes_of(plan));
    }
    matcher->demands[index].fit = RETICLE_PM2D_FIT_DEFAULTS;
    return true;
}

ReticlePm2dMatcher *reticle_pm2d_matcher_new(const ReticlePm2dTarget *targets, size_t n_targets,
                                             ReticleError *error)
{
    size_t n_plans = 0;
    for (size_t i = 0; i < n_targets; i++) {
        if (!reticle_pm2d_range_check(&targets[i].range, error))
            return NULL;
        n_plans += (size_t)count_octaves(&targets[i].range);
    }
    ReticlePm2dMatcher *matcher = reticle_alloc_zeroed(1, sizeof *matcher, error);
    if (!matcher)
        return NULL;
    Pm2dSearch *search = &matcher->search;
    search->n_targets = n_targets;
    search->plans = reticle_alloc(n_plans, sizeof *search->plans, error);
    matcher->demands = reticle_alloc_zeroed(n_targets, sizeof *matcher->demands, error);
    bool made = search->plans && matcher->demands;
    for (size_t i = 0; made && i < n_targets; i++)
        made = add_plans(matcher, &targets[i], i, error);
    if (made)
        return matcher;
    reticle_pm2d_matcher_free(matcher);
    return NULL;
}

void reticle_pm2d_matcher_free(ReticlePm2dMatcher *matcher)
{
    if (!matcher)
        return;
    pm2d_search_clear(&matcher->search);
    reticle_scratch_clear(&matcher->own_planes);
    reticle_scratch_clear(&matcher->matches);
    reticle_scratch_clear(&matcher->details);
    reticle_scratch_clear(&matcher->expectation.parts);
    reticle_scratch_clear(&matcher->view_planes[0]);
    reticle_scratch_clear(&matcher->view_planes[1]);
    reticle_free(matcher->demands);
    reticle_free(matcher);
}

ReticlePm2dPlanes reticle_pm2d_matcher_planes(const ReticlePm2dMatcher *matcher)
{
    return matcher->view ? pm2d_calibrated_planes() : matcher->planes;
}

void reticle_pm2d_matcher_set_top_view(ReticlePm2dMatcher *matcher, const ReticleTopView *view)
{
    matcher->view = view;
}

ReticlePm2dRange reticle_pm2d_matcher_range(const ReticlePm2dMatcher *matcher, size_t target)
{
    ReticlePm2dRange range = {0};
    double angle_step = INFINITY, scale_ratio = INFINITY;
    for (size_t i = 0; i < matcher->search.n_plans; i++) {
        const Pm2dPlan *plan = &matcher->search.plans[i];
        if (plan->model_index != target)
            continue;
        range = plan->range;
        angle_step = fmin(angle_step, plan->angle_step);
        scale_ratio = fmin(scale_ratio, plan->scale_ratio);
    }
    range.angle_step = angle_step * (180 / M_PI);
    range.scale_step = scale_ratio - 1;
    return range;
}

bool reticle_pm2d_fit_settings_check(const ReticlePm2dFitSettings *settings,
                                     const ReticlePm2dTarget *target, ReticleError *error)
{
    if ((unsigned)settings->fit > RETICLE_PM2D_FIT_PERSPECTIVE)
        return RETICLE_FAIL(error, INVALID, "fit %d is not auto, rigid, affine or perspective",
                            (int)settings->fit);
    if (!(settings->max_clutter >= 0 && settings->max_clutter <= 1))
        return RETICLE_FAIL(error, INVALID, "max-clutter %g is not within 0 to 1",
                            settings->max_clutter);
    if (!(settings->max_residual >= 0))
        return RETICLE_FAIL(error, INVALID, "max-residual %g is no length; 0 sets no limit",
                            settings->max_residual);
    if (!(settings->tolerance >= 0))
        return RETICLE_FAIL(error, INVALID, "tolerance %g is no length; 0 leaves it to the model",
                            settings->tolerance);
    const ReticlePm2dModelInfo *model = &target->model->info;
    const double side = fmax(model->part_width, model->part_height) * target->range.scale_max;
    if (settings->tolerance > side / 4)
        return RETICLE_FAIL(
            error, INVALID,
            "tolerance %g is too large for a model of %.0f pixels, which would then "
            "match almost anything; give at most %.1f, or 0 to leave it to the model",
            settings->tolerance, side, floor(side / 4 * 10) / 10);
    return true;
}

static bool check_target(const ReticlePm2dMatcher *matcher, size_t target, ReticleError *error)
{
    if (target < matcher->search.n_targets)
        return true;
    return RETICLE_FAIL(error, INVALID, "there is no target %zu; the matcher has %zu", target,
                        matcher->search.n_targets);
}

bool reticle_pm2d_matcher_set_fit_settings(ReticlePm2dMatcher *matcher, size_t target,
                                           const ReticlePm2dFitSettings *settings,
                                           ReticleError *error)
{
    if (!check_target(matcher, target, error))
        return false;
    const Pm2dPlan *plan = pm2d_first_plan(&matcher->search, target);
    if (!reticle_pm2d_fit_settings_check(settings, &(ReticlePm2dTarget){plan->model, plan->range},
                                         error))
        return false;
    matcher->demands[target].fit = *settings;
    return true;
}

bool reticle_pm2d_matcher_set_fit(ReticlePm2dMatcher *matcher, size_t target, ReticlePm2dFit fit,
                                  double tolerance, ReticleError *error)
{
    if (!check_target(matcher, target, error))
        return false;
    ReticlePm2dFitSettings settings = matcher->demands[target].fit;
    settings.fit = fit;
    settings.tolerance = tolerance;
    return reticle_pm2d_matcher_set_fit_settings(matcher, target, &settings, error);
}

bool reticle_pm2d_matcher_set_limits(ReticlePm2dMatcher *matcher, size_t target, double max_clutter,
                                     double max_residual, ReticleError *error)
{
    if (!check_target(matcher, target, error))
        return false;
    ReticlePm2dFitSettings settings = matcher->demands[target].fit;
    settings.max_clutter = max_clutter;
    settings.max_residual = max_residual;
    return reticle_pm2d_matcher_set_fit_settings(matcher, target, &settings, error);
}

const ReticlePm2dDetails *reticle_pm2d_matcher_details(const ReticlePm2dMatcher *matcher)
{
    return matcher->details.data;
}

const double *reticle_pm2d_matcher_transform(const ReticlePm2dMatcher *matcher, size_t match)
{
    return match < matcher->n_matches ? reticle_pm2d_matcher_details(matcher)[match].transform
                                      : NULL;
}

const double *reticle_pm2d_matcher_top_view_transform(const ReticlePm2dMatcher *matcher,
                                                      size_t match)
{
    if (match >= matcher->n_matches)
        return NULL;
    return reticle_pm2d_matcher_details(matcher)[match].top_view_transform;
}

ReticlePm2dPlace reticle_pm2d_matcher_world(const ReticlePm2dMatcher *matcher, size_t match)
{
    return matcher->view && match < matcher->n_matches
               ? reticle_pm2d_matcher_details(matcher)[match].world
               : (ReticlePm2dPlace){NAN, NAN, NAN};
}

double reticle_pm2d_matcher_growth(const ReticlePm2dMatcher *matcher, size_t match)
{
    return match < matcher->n_matches ? reticle_pm2d_matcher_details(matcher)[match].growth : NAN;
}

double reticle_pm2d_matcher_margin(const ReticlePm2dMatcher *matcher, size_t match)
{
    return match < matcher->n_matches ? reticle_pm2d_matcher_details(matcher)[match].margin : NAN;
}

void reticle_pm2d_matcher_set_trace(ReticlePm2dMatcher *matcher, ReticlePm2dTrace trace,
                                    void *context)
{
    matcher->search.trace.callback = trace;
    matcher->search.trace.context = context;
}

/* Makes `pyramid` a view that has every plane the search reads: those of `given`, which may be
 * NULL, and the rest in the matcher's own memory. */
static bool complete_pyramid(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                             const ReticlePm2dPyramid *given, ReticlePm2dPyramid *pyramid,
                             int n_threads, ReticleError *error)
{
    if (given && !given->planes[RETICLE_PM2D_GREY][0].data && frame->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, INVALID,
                            "the pyramid is not that of the frame: it was started on a U16 frame");
    if (given)
        *pyramid = *given;
    else if (!reticle_pm2d_pyramid_init(pyramid, frame, RETICLE_PM2D_SPREAD_DEFAULTS, error))
        return false;
    const ReticlePm2dPlanes wanted = reticle_pm2d_matcher_planes(matcher);
    void *block = reticle_scratch_reserve(&matcher->own_planes,
                                          reticle_pm2d_pyramid_size(pyramid, wanted), 1, error);
    if (block)
        reticle_pm2d_pyramid_build(pyramid, frame, wanted, block, n_threads);
    return block != NULL;
}

ReticleRect reticle_pm2d_match_bounds(const ReticlePm2dMatch *match)
{
    return pm2d_bounds_at(match, 0);
}

bool reticle_pm2d_matcher_find(ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                               const ReticlePm2dPyramid *pyramid, const ReticlePm2dOptions *options,
                               ReticlePm2dResult *result, int n_threads, ReticleError *error)
{
    if (!pm2d_search_check_input(frame, pyramid, error))
        return false;
    pm2d_search_start(matcher, options, &pm2d_cpu_stages, NULL, n_threads);
    ReticlePm2dPyramid complete, warped;
    if (!complete_pyramid(matcher, frame, pyramid, &complete, n_threads, error))
        return false;
    if (!matcher->view)
        return pm2d_search_expected_first(matcher, &complete, options, result, error);
    matcher->frame = frame && frame->data ? frame : &complete.planes[RETICLE_PM2D_GREY][0];
    return top_view_check_frame(matcher->view, complete.info.width, complete.info.height, error) &&
           pm2d_warp_pyramid(matcher->view, &complete, matcher->planes, matcher->view_planes,
                             &warped, n_threads, error) &&
           pm2d_search_expected_first(matcher, &warped, options, result, error);
}
