/* Puts an explanation together: nearest.c finds the pose, advice.c the settings, and the earliest
 * stage that those settings belong to is the one that lost the part. */
#include "pm2d/explanation.h"

#include <stdio.h>
#include <string.h>

#include "core/memory.h"
#include "pm2d/explain/advice.h"
#include "pm2d/explain/tuning.h"

struct ReticlePm2dExplanation {
    Pm2dNearest nearest;
    Pm2dAdvice advice;
    ReticlePm2dLoss loss;
    char reason[320];
};

/* Each setting's property, and the stage at which it can lose a part. */
static const struct {
    const char *name;
    ReticlePm2dLoss loss;
} settings[N_SETTINGS] = {
    [SETTING_MIN_CONTRAST] = {"min-contrast", RETICLE_PM2D_LOST_AT_CONTRAST},
    [SETTING_POLARITY] = {"polarity", RETICLE_PM2D_LOST_AT_POLARITY},
    [SETTING_SCALE_MIN] = {"scale-min", RETICLE_PM2D_LOST_AT_SCALE},
    [SETTING_SCALE_MAX] = {"scale-max", RETICLE_PM2D_LOST_AT_SCALE},
    [SETTING_ANGLE_MIN] = {"angle-min", RETICLE_PM2D_LOST_AT_ANGLE},
    [SETTING_ANGLE_MAX] = {"angle-max", RETICLE_PM2D_LOST_AT_ANGLE},
    [SETTING_ANGLE_STEP] = {"angle-step", RETICLE_PM2D_LOST_AT_COARSE},
    [SETTING_SCALE_STEP] = {"scale-step", RETICLE_PM2D_LOST_AT_COARSE},
    [SETTING_COARSE_FACTOR] = {"coarse-angle-factor", RETICLE_PM2D_LOST_AT_COARSE},
    [SETTING_FIT] = {"fit", RETICLE_PM2D_LOST_AT_FIT},
    [SETTING_TOLERANCE] = {"tolerance", RETICLE_PM2D_LOST_AT_FIT},
    [SETTING_MIN_VISIBLE] = {"min-visible", RETICLE_PM2D_LOST_AT_VISIBILITY},
    [SETTING_SCALE_PENALTY] = {"scale-penalty", RETICLE_PM2D_LOST_AT_SCORE},
    [SETTING_MIN_SCORE] = {"min-score", RETICLE_PM2D_LOST_AT_SCORE},
    [SETTING_VERIFY_THRESHOLD] = {"verify-threshold", RETICLE_PM2D_LOST_AT_VERIFICATION},
    [SETTING_NMS_RADIUS] = {"nms-radius", RETICLE_PM2D_LOST_AT_SUPPRESSION},
    [SETTING_MAX_OVERLAP] = {"max-overlap", RETICLE_PM2D_LOST_AT_SUPPRESSION},
    [SETTING_MAX_RESIDUAL] = {"max-residual", RETICLE_PM2D_LOST_AT_RESIDUAL},
    [SETTING_MAX_CLUTTER] = {"max-clutter", RETICLE_PM2D_LOST_AT_CLUTTER},
    [SETTING_MAX_MATCHES] = {"max-matches", RETICLE_PM2D_LOST_AT_SELECTION},
    [SETTING_TIMEOUT] = {"timeout", RETICLE_PM2D_LOST_AT_LIMIT},
    [SETTING_WORK_LIMIT] = {"work-limit", RETICLE_PM2D_LOST_AT_LIMIT},
    [SETTING_REGION] = {"region", RETICLE_PM2D_LOST_AT_REGION},
};

/* Each stage's name, and its reason. */
static const struct {
    const char *name, *reason;
} losses[] = {
    [RETICLE_PM2D_NOT_LOST] = {NULL, "The search finds this part."},
    [RETICLE_PM2D_LOST_AT_EDGES] = {"edges", "No pose of the model fits the edges at this point."},
    [RETICLE_PM2D_LOST_AT_CONTRAST] = {"contrast", "The part's edges are below min-contrast."},
    [RETICLE_PM2D_LOST_AT_POLARITY] = {"polarity", "Bright and dark differ from the model's."},
    [RETICLE_PM2D_LOST_AT_SCALE] = {"scale", "The part's scale is outside the range."},
    [RETICLE_PM2D_LOST_AT_ANGLE] = {"angle", "The part's angle is outside the range."},
    [RETICLE_PM2D_LOST_AT_REGION] = {"region", "The part's origin is outside the region."},
    [RETICLE_PM2D_LOST_AT_LIMIT] = {"limit", "The search ends before it reaches the part."},
    [RETICLE_PM2D_LOST_AT_COARSE] = {"coarse-search",
                                     "The coarse levels give no candidate that leads to the part."},
    [RETICLE_PM2D_LOST_AT_FIT] = {"fit", "The part's shape is too far from the model's."},
    [RETICLE_PM2D_LOST_AT_VISIBILITY] = {"visibility", "Too little of the part is in the frame."},
    [RETICLE_PM2D_LOST_AT_SCORE] = {"score", "The part's score is below min-score."},
    [RETICLE_PM2D_LOST_AT_VERIFICATION] =
        {"verification", "The contrasts along its edges differ from the model's."},
    [RETICLE_PM2D_LOST_AT_SUPPRESSION] = {"suppression",
                                          "A better match takes the part's place or its edges."},
    [RETICLE_PM2D_LOST_AT_RESIDUAL] = {"residual", "The part's residual is above max-residual."},
    [RETICLE_PM2D_LOST_AT_CLUTTER] = {"clutter", "The part's clutter is above max-clutter."},
    [RETICLE_PM2D_LOST_AT_SELECTION] = {"selection", "Better matches use up max-matches."},
};

const char *reticle_pm2d_loss_name(ReticlePm2dLoss loss)
{
    return (size_t)loss < N_ELEMENTS(losses) ? losses[loss].name : NULL;
}

bool reticle_pm2d_explain_check(double x, double y, int width, int height, ReticleError *error)
{
    if (x >= -0.5 && y >= -0.5 && x <= width - 0.5 && y <= height - 0.5)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the point of explain, (%.0f, %.0f), is outside the frame of %dx%d; give a "
                        "pixel on the part, with x from 0 to %d and y from 0 to %d",
                        x, y, width, height, width - 1, height - 1);
}

/* Returns the stage that a change of one setting points to. If the pose met that setting all along,
 * the change has only helped the coarse levels, or saved work. */
static ReticlePm2dLoss loss_of(Pm2dSetting setting, const ReticlePm2dModel *model,
                               const Pm2dTrialSettings *users, const ReticlePm2dMatch *pose)
{
    const double limit = users->values[setting], angle = pm2d_nearest_angle(model, users, pose);
    bool met = false;
    switch (setting) {
    case SETTING_SCALE_MIN:
        met = pose->scale >= limit * (1 - RANGE_SCALE_SLACK);
        break;
    case SETTING_SCALE_MAX:
        met = pose->scale <= limit * (1 + RANGE_SCALE_SLACK);
        break;
    case SETTING_ANGLE_MIN:
        met = angle >= limit;
        break;
    case SETTING_ANGLE_MAX:
        met = angle <= limit;
        break;
    case SETTING_MIN_SCORE:
        met = pose->score >= limit + EXPLAIN_MAX_SCORE_LOSS;
        break;
    case SETTING_REGION:
        if (reticle_rect_is_empty(users->region) ||
            reticle_rect_contains(users->region, (int)lround(pose->x), (int)lround(pose->y)))
            return RETICLE_PM2D_LOST_AT_LIMIT;
        break;
    default:
        break;
    }
    return met ? RETICLE_PM2D_LOST_AT_COARSE : settings[setting].loss;
}

static ReticlePm2dLoss first_loss(const ReticlePm2dExplanation *explanation,
                                  const Pm2dTrials *trials)
{
    const ReticlePm2dMatch *pose = &explanation->nearest.pose.match;
    const ReticlePm2dModel *model = pm2d_trials_model(trials, pose->model);
    const Pm2dTrialSettings users = pm2d_trials_settings(trials, pose->model);
    const bool too_weak = pose->score < users.values[SETTING_MIN_SCORE];
    if (!explanation->advice.exists)
        return too_weak ? RETICLE_PM2D_LOST_AT_SCORE : RETICLE_PM2D_LOST_AT_COARSE;
    ReticlePm2dLoss first = RETICLE_PM2D_NOT_LOST;
    bool changed = false;
    for (int i = 0; i < N_SETTINGS; i++) {
        const ReticlePm2dLoss loss = loss_of((Pm2dSetting)i, model, &users, pose);
        /* A low score may need more work too, but the score is the cause. */
        const bool follows =
            too_weak && (loss == RETICLE_PM2D_LOST_AT_LIMIT || loss == RETICLE_PM2D_LOST_AT_COARSE);
        changed |= explanation->advice.changed[i];
        if (explanation->advice.changed[i] && !follows && (!first || loss < first))
            first = loss;
    }
    return changed && !first ? RETICLE_PM2D_LOST_AT_SCORE : first;
}

static void write_reason(ReticlePm2dExplanation *explanation)
{
    const bool lost = explanation->nearest.exists && explanation->loss != RETICLE_PM2D_NOT_LOST;
    snprintf(explanation->reason, sizeof explanation->reason, "%s%s%s",
             losses[explanation->loss].reason,
             reticle_pm2d_explanation_is_doubtful(explanation)
                 ? " The pose is so weak that it may be no part at all."
                 : "",
             lost && !explanation->advice.exists ? " No setting that was tried finds it." : "");
}

static bool explain(Pm2dTrials *trials, GeoPoint point, ReticlePm2dExplanation *explanation,
                    ReticleError *error)
{
    const Pm2dNearest *nearest = &explanation->nearest;
    if (!pm2d_find_nearest(trials, point, &explanation->nearest, error))
        return false;
    explanation->loss = nearest->exists ? RETICLE_PM2D_NOT_LOST : RETICLE_PM2D_LOST_AT_EDGES;
    if (nearest->exists && !nearest->is_found) {
        if (!pm2d_advise(trials, nearest, &explanation->advice, error))
            return false;
        explanation->loss = first_loss(explanation, trials);
    }
    write_reason(explanation);
    return true;
}

ReticlePm2dExplanation *reticle_pm2d_explain(const ReticlePm2dMatcher *matcher,
                                             const ReticleImage *frame,
                                             const ReticlePm2dPyramid *pyramid,
                                             const ReticlePm2dOptions *options, double x, double y,
                                             int n_threads, ReticleError *error)
{
    if (!frame || !frame->data) {
        reticle_error_set(error, RETICLE_ERROR_INVALID, "explain needs the frame's pixels");
        return NULL;
    }
    if (!reticle_pm2d_explain_check(x, y, frame->width, frame->height, error))
        return NULL;
    Pm2dTrials *trials = pm2d_trials_new(matcher, frame, pyramid, options, n_threads, error);
    if (!trials)
        return NULL;
    ReticlePm2dExplanation *explanation = reticle_alloc_zeroed(1, sizeof *explanation, error);
    if (explanation && !explain(trials, (GeoPoint){x, y}, explanation, error)) {
        reticle_free(explanation);
        explanation = NULL;
    }
    pm2d_trials_free(trials);
    return explanation;
}

void reticle_pm2d_explanation_free(ReticlePm2dExplanation *explanation)
{
    reticle_free(explanation);
}

ReticlePm2dLoss reticle_pm2d_explanation_lost_at(const ReticlePm2dExplanation *explanation)
{
    return explanation->loss;
}

const char *reticle_pm2d_explanation_reason(const ReticlePm2dExplanation *explanation)
{
    return explanation->reason;
}

const ReticlePm2dMatch *reticle_pm2d_explanation_match(const ReticlePm2dExplanation *explanation)
{
    return explanation->nearest.exists ? &explanation->nearest.pose.match : NULL;
}

const double *reticle_pm2d_explanation_transform(const ReticlePm2dExplanation *explanation)
{
    return explanation->nearest.exists ? explanation->nearest.pose.details.transform : NULL;
}

double reticle_pm2d_explanation_growth(const ReticlePm2dExplanation *explanation)
{
    return explanation->nearest.exists ? explanation->nearest.pose.details.growth : NAN;
}

double reticle_pm2d_explanation_margin(const ReticlePm2dExplanation *explanation)
{
    return explanation->nearest.exists ? explanation->nearest.pose.details.margin : NAN;
}

double reticle_pm2d_explanation_merit(const ReticlePm2dExplanation *explanation)
{
    return explanation->nearest.exists ? explanation->nearest.merit : -INFINITY;
}

bool reticle_pm2d_explanation_is_doubtful(const ReticlePm2dExplanation *explanation)
{
    const Pm2dNearest *nearest = &explanation->nearest;
    return nearest->exists && !nearest->is_found && nearest->strength < EXPLAIN_DOUBTFUL_SCORE;
}

const char *reticle_pm2d_explanation_advice(const ReticlePm2dExplanation *explanation, size_t index,
                                            double values[4])
{
    const Pm2dAdvice *advice = &explanation->advice;
    for (int i = 0; i < N_SETTINGS; i++) {
        if (!advice->changed[i] || index-- > 0)
            continue;
        const ReticleRect region = advice->settings.region;
        const double corners[] = {region.x, region.y, region.width, region.height};
        if (i == SETTING_REGION)
            memcpy(values, corners, sizeof corners);
        else
            values[0] = advice->settings.values[i];
        return settings[i].name;
    }
    return NULL;
}

size_t reticle_pm2d_explanation_other_matches(const ReticlePm2dExplanation *explanation)
{
    const size_t before = explanation->nearest.n_found + 1, after = explanation->advice.n_matches;
    return after > before ? after - before : 0;
}
