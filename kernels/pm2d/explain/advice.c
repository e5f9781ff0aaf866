/* Each setting gets a short list of values, from the user's own to the most permissive one. The
 * advice is then found in three passes, in which each step is a search of the whole frame:
 *
 *   1. Change the settings that the pose plainly violates.
 *   2. While the pose is not found, relax the other settings too, one after another.
 *   3. Take back each change that the search can do without, the most harmful first. */
#include "pm2d/explain/advice.h"

#include <assert.h>

#include "pm2d/explain/tuning.h"

#define MAX_CHOICES 6

typedef struct {
    double values[MAX_CHOICES]; /* the first is the user's */
    int n, chosen;
} Choices;

typedef struct {
    Pm2dTrials *trials;
    const ReticlePm2dMatch *pose;
    const ReticlePm2dModel *model;
    double max_loss; /* see pm2d_is_match_of() */
    Pm2dTrialSettings users;
    Choices choices[N_SETTINGS];
    ReticleRect regions[3]; /* the values of SETTING_REGION are indices into this */
    Pm2dAdvice *advice;
    bool found;                  /* by the last trial */
    bool timed_out, over_budget; /* the last trial was cut short */
} Job;

/* Pass 2 relaxes the settings in this order, and pass 3 restores them in the reverse order. The
 * settings that remove a cause come before those that only let weaker matches through. */
static const Pm2dSetting order[] = {
    SETTING_TIMEOUT,      SETTING_WORK_LIMIT,    SETTING_MAX_MATCHES,
    SETTING_MIN_CONTRAST, SETTING_POLARITY,      SETTING_ANGLE_MIN,
    SETTING_ANGLE_MAX,    SETTING_SCALE_MIN,     SETTING_SCALE_MAX,
    SETTING_ANGLE_STEP,   SETTING_SCALE_STEP,    SETTING_COARSE_FACTOR,
    SETTING_FIT,          SETTING_TOLERANCE,     SETTING_NMS_RADIUS,
    SETTING_MIN_VISIBLE,  SETTING_SCALE_PENALTY, SETTING_MAX_RESIDUAL,
    SETTING_MAX_CLUTTER,  SETTING_MIN_SCORE,     SETTING_VERIFY_THRESHOLD,
    SETTING_MAX_OVERLAP,  SETTING_REGION};
static_assert(N_ELEMENTS(order) == N_SETTINGS, "each setting has its place in the order");

/* ---- The choices ---- */

/* These round to two decimals, so that the advice is easy to read and to type. */
static double round_down(double value)
{
    return floor(value * 100 + 1e-6) / 100;
}

static double round_upwards(double value)
{
    return ceil(value * 100 - 1e-6) / 100;
}

static double last_choice(const Job *job, Pm2dSetting setting)
{
    return job->choices[setting].values[job->choices[setting].n - 1];
}

/* Adds a value unless it is the last one. If it is `needed`, pass 1 starts with it. */
static void offer(Job *job, Pm2dSetting setting, double value, bool needed)
{
    Choices *choices = &job->choices[setting];
    if (value == last_choice(job, setting))
        return;
    assert(choices->n < MAX_CHOICES);
    if (needed)
        choices->chosen = choices->n;
    choices->values[choices->n++] = value;
}

static void offer_lower(Job *job, Pm2dSetting setting, double value, bool needed)
{
    if (value < last_choice(job, setting))
        offer(job, setting, value, needed);
}

static void offer_higher(Job *job, Pm2dSetting setting, double value, bool needed)
{
    if (value > last_choice(job, setting))
        offer(job, setting, value, needed);
}

/* Offers to move the nearer end of the angle range past the pose, or past one that looks the same.
 */
static void offer_angles(Job *job)
{
    const double low = job->users.values[SETTING_ANGLE_MIN],
                 high = job->users.values[SETTING_ANGLE_MAX];
    if (job->model->info.symmetry == RETICLE_PM2D_ROUND || high - low >= 360)
        return;
    double angle = pm2d_nearest_angle(job->model, &job->users, job->pose);
    /* The properties end at 720 degrees either way. */
    if (fabs(angle) + EXPLAIN_ANGLE_MARGIN > 720)
        angle -= copysign(360, angle);
    offer_lower(job, SETTING_ANGLE_MIN, floor(angle - EXPLAIN_ANGLE_MARGIN), angle < low);
    offer_higher(job, SETTING_ANGLE_MAX, ceil(angle + EXPLAIN_ANGLE_MARGIN), angle > high);
}

static void offer_scales(Job *job)
{
    const double scale = job->pose->scale;
    const double low = job->users.values[SETTING_SCALE_MIN],
                 high = job->users.values[SETTING_SCALE_MAX];
    /* A pose at the end of its trial's range was held there, and may lie a little further out. */
    for (int i = 0; i < 2; i++) {
        const double factor = 1 + EXPLAIN_SCALE_MARGIN * (i == 0 ? 1 : 4);
        offer_lower(job, SETTING_SCALE_MIN,
                    fmax(round_down(scale / factor), RETICLE_PM2D_MIN_SCALE),
                    i == 0 && scale < low - 1e-6);
        offer_higher(job, SETTING_SCALE_MAX,
                     fmin(round_upwards(scale * factor), RETICLE_PM2D_MAX_SCALE),
                     i == 0 && scale > high + 1e-6);
    }
}

/* Offers the user's region grown to hold the pose, and last a small one round the pose, which
 * leaves the whole work limit to it. */
static void offer_regions(Job *job)
{
    const ReticleRect users = job->users.region;
    const int margin = (int)ceil(EXPLAIN_BORDER * pm2d_longer_side(job->model) * job->pose->scale);
    const ReticleRect near = reticle_rect_grow(
        (ReticleRect){(int)lround(job->pose->x), (int)lround(job->pose->y), 1, 1}, margin);
    const int left = min_int(users.x, near.x), top = min_int(users.y, near.y);
    job->regions[0] = users;
    job->regions[2] = near;
    if (!reticle_rect_is_empty(users) &&
        !reticle_rect_contains(users, near.x + margin, near.y + margin)) {
        job->regions[1] =
            (ReticleRect){left, top, max_int(users.x + users.width, near.x + near.width) - left,
                          max_int(users.y + users.height, near.y + near.height) - top};
        offer(job, SETTING_REGION, 1, true);
    }
    offer(job, SETTING_REGION, 2, false);
}

static void offer_gates(Job *job)
{
    const ReticlePm2dMatch *pose = job->pose;
    const double *users = job->users.values;
    const double penalised = pose->score - users[SETTING_SCALE_PENALTY] * fabs(pose->scale - 1);
    offer(job, SETTING_SCALE_PENALTY, 0, penalised < users[SETTING_MIN_SCORE]);

    /* The coarse levels derive their thresholds from min-score, so it may have to lie well below
     * the pose's score. */
    const double score = fmin(pose->score, users[SETTING_MIN_SCORE]);
    for (int i = 0; i < 4; i++)
        offer_lower(job, SETTING_MIN_SCORE,
                    round_down(fmax(score - EXPLAIN_SCORE_MARGIN * (1 + 2 * i * i),
                                    EXPLAIN_MIN_SCORE - EXPLAIN_SCORE_MARGIN)),
                    i == 0 && pose->score < users[SETTING_MIN_SCORE]);
    offer_lower(job, SETTING_MIN_VISIBLE, fmax(round_down(pose->visible - 0.05), 0),
                pose->visible < users[SETTING_MIN_VISIBLE]);
    offer_lower(job, SETTING_VERIFY_THRESHOLD, RETICLE_PM2D_CRITERIA_DEFAULTS.verify_threshold,
                false);
    offer_lower(job, SETTING_VERIFY_THRESHOLD, RETICLE_PM2D_CRITERIA_DEFAULTS.verify_threshold / 2,
                false);
    offer_lower(job, SETTING_VERIFY_THRESHOLD, 0, false);
    offer_higher(job, SETTING_MAX_CLUTTER, fmin(round_upwards(pose->clutter + 0.05), 1),
                 pose->clutter > users[SETTING_MAX_CLUTTER]);
    offer(job, SETTING_MAX_CLUTTER, 1, false);
    if (users[SETTING_MAX_RESIDUAL] > 0)
        offer_higher(job, SETTING_MAX_RESIDUAL, round_upwards(1.2 * pose->residual),
                     pose->residual > users[SETTING_MAX_RESIDUAL]);
    offer(job, SETTING_MAX_RESIDUAL, 0, false);
    offer(job, SETTING_NMS_RADIUS, 0, false);
    offer_higher(job, SETTING_MAX_OVERLAP, RETICLE_PM2D_CRITERIA_DEFAULTS.max_overlap, false);
    offer_higher(job, SETTING_MAX_OVERLAP, 0.75, false);
    offer_higher(job, SETTING_MAX_OVERLAP, 1, false);
}

/* `tried` are the settings of the trial that gave the pose. */
static void make_choices(Job *job, const double *tried)
{
    for (int i = 0; i < N_SETTINGS; i++)
        job->choices[i] = (Choices){.values = {job->users.values[i]}, .n = 1};
    offer_angles(job);
    offer_scales(job);
    offer_regions(job);
    offer_gates(job);
    if (tried[SETTING_POLARITY] > job->users.values[SETTING_POLARITY]) {
        offer_higher(job, SETTING_POLARITY, RETICLE_PM2D_POLARITY_EITHER, true);
        offer_higher(job, SETTING_POLARITY, tried[SETTING_POLARITY], true);
    }
    static const Pm2dSetting as_tried[] = {SETTING_MIN_CONTRAST, SETTING_FIT, SETTING_TOLERANCE,
                                           SETTING_ANGLE_STEP, SETTING_SCALE_STEP};
    for (size_t i = 0; i < N_ELEMENTS(as_tried); i++)
        offer(job, as_tried[i], tried[as_tried[i]], true);
    offer_lower(job, SETTING_COARSE_FACTOR, RETICLE_PM2D_RANGE_DEFAULTS.coarse_angle_factor, true);
    offer_lower(job, SETTING_COARSE_FACTOR, 1, false);
    offer(job, SETTING_MAX_MATCHES, 0, false);
    offer(job, SETTING_TIMEOUT, 0, false);
    if (job->users.values[SETTING_WORK_LIMIT] > 0) {
        offer_higher(job, SETTING_WORK_LIMIT, RETICLE_PM2D_OPTIONS_DEFAULTS.work_limit, false);
        offer_higher(job, SETTING_WORK_LIMIT, 4 * RETICLE_PM2D_OPTIONS_DEFAULTS.work_limit, false);
    }
}

/* ---- The three passes ---- */

/* Searches with the chosen values. If that finds the pose, they become the advice. */
static bool try_chosen(Job *job, ReticleError *error)
{
    Pm2dTrialSettings settings = job->users;
    for (int i = 0; i < N_SETTINGS; i++)
        settings.values[i] = job->choices[i].values[job->choices[i].chosen];
    settings.region = job->regions[(int)settings.values[SETTING_REGION]];
    Pm2dTrialResult outcome;
    if (!pm2d_trial_run(job->trials, &settings, false, &outcome, error))
        return false;
    job->timed_out = outcome.result.timed_out;
    job->over_budget = outcome.result.over_budget;
    job->found = false;
    /* What a search finds before its timeout is a matter of luck, so it does not count. */
    for (size_t i = 0; i < outcome.result.n_matches && !job->timed_out; i++)
        job->found |= pm2d_is_match_of(job->model, &settings, &outcome.result.matches[i], job->pose,
                                       job->max_loss);
    if (!job->found)
        return true;
    *job->advice =
        (Pm2dAdvice){.exists = true, .settings = settings, .n_matches = outcome.result.n_matches};
    for (int i = 0; i < N_SETTINGS; i++)
        job->advice->changed[i] = job->choices[i].chosen > 0;
    return true;
}

/* Moves a setting on to its next value, and returns whether it had one. */
static bool relax(Job *job, Pm2dSetting setting)
{
    Choices *choices = &job->choices[setting];
    if (choices->chosen + 1 == choices->n)
        return false;
    choices->chosen++;
    return true;
}

/* Like try_chosen(), and raises a limit for as long as it cuts the search short of the pose. */
static bool try_within_limits(Job *job, ReticleError *error)
{
    do {
        if (!try_chosen(job, error))
            return false;
    } while (!job->found && ((job->timed_out && relax(job, SETTING_TIMEOUT)) ||
                             (job->over_budget && relax(job, SETTING_WORK_LIMIT))));
    return true;
}

static bool relax_until_found(Job *job, ReticleError *error)
{
    if (!try_within_limits(job, error))
        return false;
    for (size_t i = 0; i < N_ELEMENTS(order); i++) {
        if (order[i] == SETTING_TIMEOUT || order[i] == SETTING_WORK_LIMIT)
            continue;
        while (!job->found && relax(job, order[i]))
            if (!try_within_limits(job, error))
                return false;
    }
    return true;
}

/* Gives each setting its first value with which the pose is still found. */
static bool restore_needless(Job *job, ReticleError *error)
{
    for (size_t i = N_ELEMENTS(order); i-- > 0;) {
        Choices *choices = &job->choices[order[i]];
        const int known_good = choices->chosen;
        for (choices->chosen = 0; choices->chosen < known_good; choices->chosen++) {
            if (!try_chosen(job, error))
                return false;
            if (job->found)
                break;
        }
    }
    return true;
}

bool pm2d_advise(Pm2dTrials *trials, const Pm2dNearest *nearest, Pm2dAdvice *advice,
                 ReticleError *error)
{
    const ReticlePm2dMatch *pose = &nearest->pose.match;
    *advice = (Pm2dAdvice){0};
    Job job = {.trials = trials,
               .pose = pose,
               .model = pm2d_trials_model(trials, pose->model),
               .users = pm2d_trials_settings(trials, pose->model),
               .max_loss = nearest->has_rival ? EXPLAIN_MAX_SCORE_LOSS : EXPLAIN_MAX_NEW_SCORE_LOSS,
               .advice = advice};
    make_choices(&job, nearest->settings.values);
    if (!relax_until_found(&job, error))
        return false;
    return !job.found || restore_needless(&job, error);
}
