#include "pm2d/explain/trial.h"

#include <assert.h>
#include <string.h>

#include "pm2d/explain/tuning.h"
#include "pm2d/search/search.h"

/* The user's pyramid, the automatic one, and one for fainter edges. */
#define MAX_PYRAMIDS 3
/* Each block adds at least one plane to its pyramid. */
#define MAX_BLOCKS (RETICLE_PM2D_N_KINDS * RETICLE_PM2D_LEVELS)

/* A pyramid that gains planes as the trials need them. */
typedef struct {
    double setting; /* its value of SETTING_MIN_CONTRAST */
    ReticlePm2dPyramid pyramid;
    void *blocks[MAX_BLOCKS];
    int n_blocks;
} Pyramid;

/* The targets of a search, with each one's settings. */
typedef struct {
    ReticlePm2dTarget *targets;
    ReticlePm2dCriteria *criteria;
    ReticlePm2dFitSettings *fits;
} Targets;

struct Pm2dTrials {
    const ReticleImage *frame;
    ReticlePm2dOptions options;
    int n_threads;
    size_t n_targets;
    Targets users, tried;

    Pyramid pyramids[MAX_PYRAMIDS];
    int n_pyramids;

    /* The last trial's matcher, and what it was made for. */
    ReticlePm2dMatcher *matcher;
    Pm2dTrialSettings made_for;
    bool made_alone;
};

static bool targets_alloc(Targets *targets, size_t n, ReticleError *error)
{
    *targets = (Targets){reticle_alloc(n, sizeof *targets->targets, error),
                         reticle_alloc(n, sizeof *targets->criteria, error),
                         reticle_alloc(n, sizeof *targets->fits, error)};
    return targets->targets && targets->criteria && targets->fits;
}

static void targets_free(const Targets *targets)
{
    reticle_free(targets->targets);
    reticle_free(targets->criteria);
    reticle_free(targets->fits);
}

Pm2dTrials *pm2d_trials_new(const ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                            const ReticlePm2dPyramid *pyramid, const ReticlePm2dOptions *options,
                            int n_threads, ReticleError *error)
{
    if (!pm2d_search_check_input(frame, pyramid, error))
        return NULL;
    Pm2dTrials *trials = reticle_alloc_zeroed(1, sizeof *trials, error);
    if (!trials)
        return NULL;
    trials->frame = frame;
    trials->options = *options;
    trials->n_threads = n_threads;
    trials->n_targets = matcher->search.n_targets;
    Pyramid *users = &trials->pyramids[trials->n_pyramids++];
    users->setting = USERS_CONTRAST;
    if (pyramid)
        users->pyramid = *pyramid;
    if ((!pyramid &&
         !reticle_pm2d_pyramid_init(&users->pyramid, frame, RETICLE_PM2D_SPREAD_DEFAULTS, error)) ||
        !targets_alloc(&trials->users, trials->n_targets, error) ||
        !targets_alloc(&trials->tried, trials->n_targets, error)) {
        pm2d_trials_free(trials);
        return NULL;
    }
    for (size_t i = 0; i < matcher->search.n_plans; i++) {
        const Pm2dPlan *plan = &matcher->search.plans[i];
        const size_t target = plan->model_index;
        trials->users.targets[target] = (ReticlePm2dTarget){plan->model, plan->range};
        trials->users.criteria[target] =
            options->criteria ? options->criteria[target] : RETICLE_PM2D_CRITERIA_DEFAULTS;
        trials->users.fits[target] = matcher->demands[target].fit;
    }
    return trials;
}

void pm2d_trials_free(Pm2dTrials *trials)
{
    for (int i = 0; i < trials->n_pyramids; i++)
        for (int block = 0; block < trials->pyramids[i].n_blocks; block++)
            reticle_free(trials->pyramids[i].blocks[block]);
    reticle_pm2d_matcher_free(trials->matcher);
    targets_free(&trials->users);
    targets_free(&trials->tried);
    reticle_free(trials);
}

size_t pm2d_trials_n_targets(const Pm2dTrials *trials)
{
    return trials->n_targets;
}

const ReticlePm2dModel *pm2d_trials_model(const Pm2dTrials *trials, size_t target)
{
    return trials->users.targets[target].model;
}

ReticleRect pm2d_trials_frame(const Pm2dTrials *trials)
{
    return reticle_image_bounds(trials->frame);
}

/* ---- Settings as numbers, and back ---- */

Pm2dTrialSettings pm2d_trials_settings(const Pm2dTrials *trials, size_t target)
{
    const ReticlePm2dRange *range = &trials->users.targets[target].range;
    const ReticlePm2dCriteria *criteria = &trials->users.criteria[target];
    const ReticlePm2dFitSettings *fit = &trials->users.fits[target];
    const size_t max_matches =
        criteria->max_matches ? criteria->max_matches : trials->options.max_matches;
    return (Pm2dTrialSettings){.target = target,
                               .region = criteria->region,
                               .values = {
                                   [SETTING_MIN_CONTRAST] = USERS_CONTRAST,
                                   [SETTING_POLARITY] = range->polarity,
                                   [SETTING_SCALE_MIN] = range->scale_min,
                                   [SETTING_SCALE_MAX] = range->scale_max,
                                   [SETTING_ANGLE_MIN] = range->angle_min,
                                   [SETTING_ANGLE_MAX] = range->angle_max,
                                   [SETTING_ANGLE_STEP] = range->angle_step,
                                   [SETTING_SCALE_STEP] = range->scale_step,
                                   [SETTING_COARSE_FACTOR] = range->coarse_angle_factor,
                                   [SETTING_FIT] = fit->fit,
                                   [SETTING_TOLERANCE] = fit->tolerance,
                                   [SETTING_MIN_VISIBLE] = criteria->min_visible,
                                   [SETTING_SCALE_PENALTY] = criteria->scale_penalty,
                                   [SETTING_MIN_SCORE] = criteria->min_score,
                                   [SETTING_VERIFY_THRESHOLD] = criteria->verify_threshold,
                                   [SETTING_NMS_RADIUS] = criteria->nms_radius,
                                   [SETTING_MAX_OVERLAP] = criteria->max_overlap,
                                   [SETTING_MAX_RESIDUAL] = fit->max_residual,
                                   [SETTING_MAX_CLUTTER] = fit->max_clutter,
                                   [SETTING_MAX_MATCHES] = (double)max_matches,
                                   [SETTING_TIMEOUT] = (double)trials->options.timeout,
                                   [SETTING_WORK_LIMIT] = trials->options.work_limit,
                               }};
}

/* Fills `trials->tried` with the user's targets and one changed one. Returns the options. */
static ReticlePm2dOptions apply(Pm2dTrials *trials, const Pm2dTrialSettings *settings)
{
    const Targets *users = &trials->users, *tried = &trials->tried;
    const size_t n = trials->n_targets, target = settings->target;
    memcpy(tried->targets, users->targets, n * sizeof *users->targets);
    memcpy(tried->criteria, users->criteria, n * sizeof *users->criteria);
    memcpy(tried->fits, users->fits, n * sizeof *users->fits);

    const double *values = settings->values;
    tried->targets[target].range = (ReticlePm2dRange){
        .angle_min = values[SETTING_ANGLE_MIN],
        .angle_max = values[SETTING_ANGLE_MAX],
        .scale_min = values[SETTING_SCALE_MIN],
        .scale_max = values[SETTING_SCALE_MAX],
        .polarity = (ReticlePm2dPolarity)values[SETTING_POLARITY],
        .coarse_angle_factor = (int)values[SETTING_COARSE_FACTOR],
        .angle_step = values[SETTING_ANGLE_STEP],
        .scale_step = values[SETTING_SCALE_STEP],
    };
    tried->criteria[target] = (ReticlePm2dCriteria){
        .min_score = values[SETTING_MIN_SCORE],
        .min_visible = values[SETTING_MIN_VISIBLE],
        .verify_threshold = values[SETTING_VERIFY_THRESHOLD],
        .scale_penalty = values[SETTING_SCALE_PENALTY],
        .nms_radius = values[SETTING_NMS_RADIUS],
        .max_overlap = values[SETTING_MAX_OVERLAP],
        .max_matches = users->criteria[target].max_matches,
        .region = settings->region,
    };
    tried->fits[target] = (ReticlePm2dFitSettings){
        .fit = (ReticlePm2dFit)values[SETTING_FIT],
        .tolerance = values[SETTING_TOLERANCE],
        .max_clutter = values[SETTING_MAX_CLUTTER],
        .max_residual = values[SETTING_MAX_RESIDUAL],
    };

    ReticlePm2dOptions options = trials->options;
    options.work_limit = values[SETTING_WORK_LIMIT];
    /* These two are only ever kept or turned off, and a double would round a large one. */
    if (values[SETTING_TIMEOUT] == 0)
        options.timeout = 0;
    if (values[SETTING_MAX_MATCHES] == 0)
        options.max_matches = tried->criteria[target].max_matches = 0;
    return options;
}

/* ---- Pyramids ---- */

static Pyramid *find_pyramid(Pm2dTrials *trials, double setting, ReticleError *error)
{
    for (int i = 0; i < trials->n_pyramids; i++)
        if (trials->pyramids[i].setting == setting)
            return &trials->pyramids[i];
    assert(trials->n_pyramids < MAX_PYRAMIDS);
    Pyramid *added = &trials->pyramids[trials->n_pyramids++];
    added->setting = setting;
    const ReticlePm2dSpreadSettings spread = {trials->pyramids[0].pyramid.info.spread_radius,
                                              (float)setting};
    return reticle_pm2d_pyramid_init(&added->pyramid, trials->frame, spread, error) ? added : NULL;
}

/* Returns the pyramid for a value of SETTING_MIN_CONTRAST, with at least these planes. */
static const ReticlePm2dPyramid *pyramid_with(Pm2dTrials *trials, double setting,
                                              ReticlePm2dPlanes planes, ReticleError *error)
{
    Pyramid *own = find_pyramid(trials, setting, error);
    if (!own)
        return NULL;
    const size_t size = reticle_pm2d_pyramid_size(&own->pyramid, planes);
    if (size == 0)
        return &own->pyramid;
    assert(own->n_blocks < MAX_BLOCKS);
    void *block = reticle_alloc(size, 1, error);
    if (!block)
        return NULL;
    own->blocks[own->n_blocks++] = block;
    reticle_pm2d_pyramid_build(&own->pyramid, trials->frame, planes, block, trials->n_threads);
    return &own->pyramid;
}

bool pm2d_trials_contrast(Pm2dTrials *trials, double setting, double *contrast, ReticleError *error)
{
    const ReticlePm2dPlanes level_0 = {.levels[RETICLE_PM2D_GREY] = 1};
    const ReticlePm2dPyramid *pyramid = pyramid_with(trials, setting, level_0, error);
    if (pyramid)
        *contrast = pyramid->info.min_contrast[0] / pyramid->info.gain;
    return pyramid != NULL;
}

/* ---- Searching ---- */

static bool has_matcher_for(const Pm2dTrials *trials, const Pm2dTrialSettings *settings, bool alone)
{
    if (!trials->matcher || trials->made_alone != alone ||
        trials->made_for.target != settings->target)
        return false;
    for (int i = SETTING_POLARITY; i <= SETTING_COARSE_FACTOR; i++)
        if (trials->made_for.values[i] != settings->values[i])
            return false;
    return true;
}

/* Makes `trials->matcher` ready for the tried targets. */
static bool prepare_matcher(Pm2dTrials *trials, const Pm2dTrialSettings *settings, bool alone,
                            ReticleError *error)
{
    const size_t first = alone ? settings->target : 0, n = alone ? 1 : trials->n_targets;
    if (!has_matcher_for(trials, settings, alone)) {
        reticle_pm2d_matcher_free(trials->matcher);
        trials->matcher = reticle_pm2d_matcher_new(trials->tried.targets + first, n, error);
        trials->made_for = *settings;
        trials->made_alone = alone;
    }
    for (size_t i = 0; trials->matcher && i < n; i++)
        if (!reticle_pm2d_matcher_set_fit_settings(trials->matcher, i,
                                                   &trials->tried.fits[first + i], error))
            return false;
    return trials->matcher != NULL;
}

bool pm2d_trial_run(Pm2dTrials *trials, const Pm2dTrialSettings *settings, bool alone,
                    Pm2dTrialResult *outcome, ReticleError *error)
{
    *outcome = (Pm2dTrialResult){0};
    ReticlePm2dOptions options = apply(trials, settings);
    options.criteria = trials->tried.criteria + (alone ? settings->target : 0);
    ReticleError refusal = {0};
    if (!prepare_matcher(trials, settings, alone, &refusal)) {
        if (refusal.code == RETICLE_ERROR_NO_MEMORY && error)
            *error = refusal;
        return refusal.code != RETICLE_ERROR_NO_MEMORY;
    }
    const ReticlePm2dPyramid *pyramid =
        pyramid_with(trials, settings->values[SETTING_MIN_CONTRAST],
                     reticle_pm2d_matcher_planes(trials->matcher), error);
    if (!pyramid || !reticle_pm2d_matcher_find(trials->matcher, trials->frame, pyramid, &options,
                                               &outcome->result, trials->n_threads, error))
        return false;
    outcome->details = reticle_pm2d_matcher_details(trials->matcher);
    return true;
}

/* Returns where a match puts the centre of the model's edges. The origin may lie far outside. */
static GeoPoint centre_of(const ReticlePm2dModel *model, const ReticlePm2dMatch *match)
{
    return geo_transform((GeoPose){match->x, match->y, geo_radians(match->angle), match->scale},
                         (GeoPoint){-model->origin.x, -model->origin.y});
}

bool pm2d_is_same_place(const ReticlePm2dModel *model, const ReticlePm2dMatch *a,
                        const ReticlePm2dMatch *b)
{
    const GeoPoint first = centre_of(model, a), second = centre_of(model, b);
    return a->model == b->model && fabs(log(a->scale / b->scale)) <= EXPLAIN_SAME_SCALE &&
           hypot(first.x - second.x, first.y - second.y) <=
               fmax(EXPLAIN_SAME_PLACE * pm2d_longer_side(model) * a->scale, EXPLAIN_SAME_PIXELS);
}

/* Returns a rotation in degrees, less the rotations that leave the model as it is. */
static double reduced(const ReticlePm2dModel *model, double rotation)
{
    const int symmetry = model->info.symmetry;
    return symmetry == RETICLE_PM2D_ROUND ? 0 : remainder(rotation, 360.0 / symmetry);
}

double pm2d_nearest_angle(const ReticlePm2dModel *model, const Pm2dTrialSettings *settings,
                          const ReticlePm2dMatch *pose)
{
    const double middle =
        (settings->values[SETTING_ANGLE_MIN] + settings->values[SETTING_ANGLE_MAX]) / 2;
    return middle + reduced(model, pose->angle - middle);
}

bool pm2d_is_match_of(const ReticlePm2dModel *model, const Pm2dTrialSettings *settings,
                      const ReticlePm2dMatch *match, const ReticlePm2dMatch *pose, double max_loss)
{
    if (!pm2d_is_same_place(model, match, pose))
        return false;
    if (fabs(reduced(model, match->angle - pose->angle)) <= EXPLAIN_SAME_ANGLE)
        return true;
    const double angle = pm2d_nearest_angle(model, settings, pose);
    return angle >= settings->values[SETTING_ANGLE_MIN] &&
           angle <= settings->values[SETTING_ANGLE_MAX] && match->score >= pose->score - max_loss;
}
