/* Searches round the point once for each octave of scales and each polarity, and keeps the pose
 * with the highest merit.
 *
 * With no gates, some pose fits almost anywhere, and more freedom only raises its score. So the
 * merit is the score less a deduction for each freedom that the user's settings lack. A search is
 * left out if its deductions alone keep it from winning. */
#include "pm2d/explain/nearest.h"

#include "pm2d/explain/tuning.h"

typedef struct {
    Pm2dTrials *trials;
    GeoPoint point;
    Pm2dNearest *best;
    Pm2dPose *found; /* the matches of the user's own search that lie near the point */
    size_t n_found;
} Job;

ReticleRect pm2d_region_round(const ReticlePm2dModel *model, GeoPoint point, double scale)
{
    const double reach =
        (EXPLAIN_REACH * model->radius + hypot(model->origin.x, model->origin.y)) * scale;
    const int radius = (int)ceil(reach) + 1;
    return (ReticleRect){(int)point.x - radius, (int)point.y - radius, 2 * radius + 1,
                         2 * radius + 1};
}

/* Returns how far the point lies from the middle of the match's part: 0 at its centre or its
 * origin, and about 1 at the border of its bounding box. */
static double offset_of(const Job *job, const ReticlePm2dMatch *match)
{
    const ReticlePm2dModel *model = pm2d_trials_model(job->trials, match->model);
    const GeoPoint from_origin =
        geo_transform((GeoPose){0, 0, -geo_radians(match->angle), 1 / match->scale},
                      (GeoPoint){job->point.x - match->x, job->point.y - match->y});
    const double side = pm2d_longer_side(model), border = EXPLAIN_BORDER * side;
    const double x = (from_origin.x + model->origin.x) / (model->info.part_width / 2 + border),
                 y = (from_origin.y + model->origin.y) / (model->info.part_height / 2 + border);
    return fmin(fmax(fabs(x), fabs(y)), hypot(from_origin.x, from_origin.y) / (2 * border));
}

/* Returns the deduction for a scale outside the user's range. */
static double scale_deduction(const Pm2dTrialSettings *users, double scale)
{
    return EXPLAIN_SMALLER_COST * fmax(log2(users->values[SETTING_SCALE_MIN] / scale), 0) +
           EXPLAIN_LARGER_COST * fmax(log2(scale / users->values[SETTING_SCALE_MAX]), 0);
}

static const Pm2dPose *found_pose(const Job *job, const ReticlePm2dMatch *match)
{
    const ReticlePm2dModel *model = pm2d_trials_model(job->trials, match->model);
    const Pm2dTrialSettings users = pm2d_trials_settings(job->trials, match->model);
    for (size_t i = 0; i < job->n_found; i++)
        if (pm2d_is_match_of(model, &users, &job->found[i].match, match, EXPLAIN_MAX_SCORE_LOSS))
            return &job->found[i];
    return NULL;
}

/* Makes the pose the best one if its merit is the highest so far. */
static void consider(Job *job, const Pm2dPose *pose, const Pm2dTrialSettings *settings,
                     double deduction)
{
    const ReticlePm2dMatch *match = &pose->match;
    const double offset = offset_of(job, match);
    if (offset > 1)
        return;
    /* A user asks about a miss, so a neighbour that was found must lie nearer to be meant. */
    const Pm2dPose *found = found_pose(job, match);
    const Pm2dTrialSettings users = pm2d_trials_settings(job->trials, match->model);
    const double strength = match->score - deduction - scale_deduction(&users, match->scale) -
                            EXPLAIN_CLUTTER_COST * match->clutter;
    const double merit =
        strength - (found ? EXPLAIN_FOUND_OFFSET_COST : EXPLAIN_OFFSET_COST) * offset * offset;
    Pm2dNearest *best = job->best;
    if (best->exists && merit <= best->merit)
        return;
    best->exists = true;
    best->pose = found ? *found : *pose;
    best->merit = merit;
    best->strength = strength;
    best->is_found = found != NULL;
    best->settings = *settings;
}

static bool can_win(const Job *job, double deduction)
{
    return !job->best->exists || 1 - deduction > job->best->merit;
}

static bool try_settings(Job *job, const Pm2dTrialSettings *settings, double deduction,
                         ReticleError *error)
{
    Pm2dTrialResult outcome;
    if (!pm2d_trial_run(job->trials, settings, true, &outcome, error))
        return false;
    for (size_t i = 0; i < outcome.result.n_matches; i++) {
        Pm2dPose pose = {outcome.result.matches[i], outcome.details[i]};
        pose.match.model = settings->target;
        consider(job, &pose, settings, deduction);
    }
    return true;
}

/* Returns a target's settings with every gate off, at any angle. */
static Pm2dTrialSettings without_gates(const Job *job, size_t target, double contrast)
{
    Pm2dTrialSettings settings = pm2d_trials_settings(job->trials, target);
    static const Pm2dSetting zero[] = {
        SETTING_ANGLE_STEP,    SETTING_SCALE_STEP,       SETTING_TOLERANCE,  SETTING_MIN_VISIBLE,
        SETTING_SCALE_PENALTY, SETTING_VERIFY_THRESHOLD, SETTING_NMS_RADIUS, SETTING_MAX_RESIDUAL,
        SETTING_MAX_MATCHES,   SETTING_TIMEOUT};
    double *values = settings.values;
    for (size_t i = 0; i < N_ELEMENTS(zero); i++)
        values[zero[i]] = 0;
    values[SETTING_MIN_CONTRAST] = contrast;
    values[SETTING_ANGLE_MIN] = -180;
    values[SETTING_ANGLE_MAX] = 180;
    values[SETTING_COARSE_FACTOR] = 1;
    values[SETTING_FIT] = RETICLE_PM2D_FIT_AUTO;
    values[SETTING_MIN_SCORE] = EXPLAIN_MIN_SCORE;
    values[SETTING_MAX_OVERLAP] = RETICLE_PM2D_CRITERIA_DEFAULTS.max_overlap;
    values[SETTING_MAX_CLUTTER] = 1;
    values[SETTING_WORK_LIMIT] = EXPLAIN_WORK_LIMIT;
    settings.region = pm2d_region_round(pm2d_trials_model(job->trials, target), job->point,
                                        values[SETTING_SCALE_MAX]);
    return settings;
}

/* Tries the settings with each polarity from the user's on. */
static bool try_polarities(Job *job, Pm2dTrialSettings settings, double deduction,
                           ReticleError *error)
{
    const double costs[] = {0, EXPLAIN_EITHER_COST, EXPLAIN_ANY_COST};
    const int users = (int)settings.values[SETTING_POLARITY];
    for (int polarity = users; polarity <= RETICLE_PM2D_POLARITY_ANY; polarity++) {
        const double own = deduction + costs[polarity] - costs[users];
        const Pm2dTrialSettings all = pm2d_trials_settings(job->trials, settings.target);
        const double least = fmin(scale_deduction(&all, settings.values[SETTING_SCALE_MIN]),
                                  scale_deduction(&all, settings.values[SETTING_SCALE_MAX]));
        settings.values[SETTING_POLARITY] = polarity;
        if (can_win(job, own + least) && !try_settings(job, &settings, own, error))
            return false;
    }
    return true;
}

/* Tries the octaves of scale on both sides of the user's range, the nearest first. */
static bool try_other_scales(Job *job, const Pm2dTrialSettings *ungated, ReticleError *error)
{
    const ReticlePm2dModel *model = pm2d_trials_model(job->trials, ungated->target);
    const ReticleRect frame = pm2d_trials_frame(job->trials);
    const double side = pm2d_longer_side(model);
    const double smallest = fmax(EXPLAIN_MIN_SIDE / side, RETICLE_PM2D_MIN_SCALE),
                 largest = fmin(hypot(frame.width, frame.height) / side, RETICLE_PM2D_MAX_SCALE);
    double low = ungated->values[SETTING_SCALE_MIN], high = ungated->values[SETTING_SCALE_MAX];
    while (low > smallest || high < largest) {
        const double ends[2][2] = {{high, fmin(2 * high, largest)}, {fmax(low / 2, smallest), low}};
        for (int i = 0; i < 2; i++) {
            Pm2dTrialSettings settings = *ungated;
            settings.values[SETTING_SCALE_MIN] = ends[i][0];
            settings.values[SETTING_SCALE_MAX] = ends[i][1];
            settings.region = pm2d_region_round(model, job->point, ends[i][1]);
            if (ends[i][0] < ends[i][1] &&
                !try_polarities(job, settings, EXPLAIN_SCALE_COST, error))
                return false;
        }
        low /= 2;
        high *= 2;
    }
    return true;
}

/* Tries the user's range of scales with each further freedom in turn. */
static bool try_freedoms(Job *job, const Pm2dTrialSettings *ungated, double faint,
                         ReticleError *error)
{
    const Pm2dTrialSettings users = pm2d_trials_settings(job->trials, ungated->target);
    const double size = pm2d_longer_side(pm2d_trials_model(job->trials, ungated->target)) *
                        users.values[SETTING_SCALE_MIN];
    const struct {
        Pm2dSetting setting;
        double value, deduction;
    } freedoms[] = {
        {SETTING_FIT, users.values[SETTING_FIT], 0},
        {SETTING_TOLERANCE, users.values[SETTING_TOLERANCE], 0},
        {SETTING_FIT, RETICLE_PM2D_FIT_PERSPECTIVE, EXPLAIN_FREEDOM_COST},
        {SETTING_TOLERANCE, ceil(EXPLAIN_WIDE_TOLERANCE * size), EXPLAIN_FREEDOM_COST},
        {SETTING_MIN_CONTRAST, faint, EXPLAIN_FREEDOM_COST},
        {SETTING_MAX_OVERLAP, 1, EXPLAIN_FREEDOM_COST},
    };
    for (size_t i = 0; i < N_ELEMENTS(freedoms); i++) {
        Pm2dTrialSettings settings = *ungated;
        settings.values[freedoms[i].setting] = freedoms[i].value;
        if (freedoms[i].value != ungated->values[freedoms[i].setting] &&
            can_win(job, freedoms[i].deduction) &&
            !try_settings(job, &settings, freedoms[i].deduction, error))
            return false;
    }
    return true;
}

static bool try_targets(Job *job, ReticleError *error)
{
    double users, automatic;
    if (!pm2d_trials_contrast(job->trials, USERS_CONTRAST, &users, error) ||
        !pm2d_trials_contrast(job->trials, 0, &automatic, error))
        return false;
    const double contrast = automatic < users ? 0 : USERS_CONTRAST;
    const double faint = ceil(fmin(users, automatic) * EXPLAIN_FAINT_FRACTION * 10) / 10;
    const size_t n_targets = pm2d_trials_n_targets(job->trials);
    /* The likeliest searches come first for all targets, so that they rule out more of the rest. */
    for (size_t i = 0; i < n_targets; i++)
        if (!try_polarities(job, without_gates(job, i, contrast), 0, error))
            return false;
    for (size_t i = 0; i < n_targets; i++) {
        const Pm2dTrialSettings ungated = without_gates(job, i, contrast);
        if (!try_other_scales(job, &ungated, error) || !try_freedoms(job, &ungated, faint, error))
            return false;
    }
    return true;
}

bool pm2d_find_nearest(Pm2dTrials *trials, GeoPoint point, Pm2dNearest *nearest,
                       ReticleError *error)
{
    *nearest = (Pm2dNearest){0};
    if (pm2d_trials_n_targets(trials) == 0)
        return true;
    const Pm2dTrialSettings users = pm2d_trials_settings(trials, 0);
    Pm2dTrialResult outcome;
    if (!pm2d_trial_run(trials, &users, false, &outcome, error))
        return false;
    nearest->n_found = outcome.result.n_matches;
    Job job = {trials, point, nearest,
               reticle_alloc(nearest->n_found + 1, sizeof *job.found, error), 0};
    if (!job.found)
        return false;
    for (size_t i = 0; i < nearest->n_found; i++)
        if (offset_of(&job, &outcome.result.matches[i]) <= EXPLAIN_REACH)
            job.found[job.n_found++] = (Pm2dPose){outcome.result.matches[i], outcome.details[i]};
    for (size_t i = 0; i < job.n_found; i++)
        consider(&job, &job.found[i], &users, -EXPLAIN_SCALE_COST);
    const bool done = try_targets(&job, error);
    const ReticlePm2dMatch *pose = &nearest->pose.match;
    for (size_t i = 0; nearest->exists && i < job.n_found; i++)
        nearest->has_rival |=
            pm2d_is_same_place(pm2d_trials_model(trials, pose->model), &job.found[i].match, pose);
    reticle_free(job.found);
    return done;
}
