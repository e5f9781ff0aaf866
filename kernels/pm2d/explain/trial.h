/* A trial is a search of the user's frame with other settings than the user's. */
#pragma once

#include "pm2d/details.h"
#include "pm2d/model/model_private.h"

/* The settings that a trial may change. Each is a property of pm2dmatch or pm2dspread. */
typedef enum {
    SETTING_MIN_CONTRAST,
    SETTING_POLARITY,
    SETTING_SCALE_MIN,
    SETTING_SCALE_MAX,
    SETTING_ANGLE_MIN,
    SETTING_ANGLE_MAX,
    SETTING_ANGLE_STEP,
    SETTING_SCALE_STEP,
    SETTING_COARSE_FACTOR,
    SETTING_FIT,
    SETTING_TOLERANCE,
    SETTING_MIN_VISIBLE,
    SETTING_SCALE_PENALTY,
    SETTING_MIN_SCORE,
    SETTING_VERIFY_THRESHOLD,
    SETTING_NMS_RADIUS,
    SETTING_MAX_OVERLAP,
    SETTING_MAX_RESIDUAL,
    SETTING_MAX_CLUTTER,
    SETTING_MAX_MATCHES,
    SETTING_TIMEOUT,
    SETTING_WORK_LIMIT,
    SETTING_REGION, /* its value is not used: Pm2dTrialSettings.region holds it */
    N_SETTINGS,
} Pm2dSetting;

/* The value of SETTING_MIN_CONTRAST that stands for the user's own pyramid. */
#define USERS_CONTRAST (-1.0)

/* The settings of one target. They are all numbers, so that one loop can vary any of them. */
typedef struct {
    size_t target;
    double values[N_SETTINGS];
    ReticleRect region;
} Pm2dTrialSettings;

/* A match that outlives its search. */
typedef struct {
    ReticlePm2dMatch match;
    ReticlePm2dDetails details;
} Pm2dPose;

/* The outcome of a trial, valid until the next one. */
typedef struct {
    ReticlePm2dResult result;
    const ReticlePm2dDetails *details;
} Pm2dTrialResult;

/* Holds the user's search, and keeps the pyramids and the last matcher from trial to trial. */
typedef struct Pm2dTrials Pm2dTrials;

/* The arguments are those of reticle_pm2d_explain(), and must outlive the trials. */
Pm2dTrials *pm2d_trials_new(const ReticlePm2dMatcher *matcher, const ReticleImage *frame,
                            const ReticlePm2dPyramid *pyramid, const ReticlePm2dOptions *options,
                            int n_threads, ReticleError *error);
void pm2d_trials_free(Pm2dTrials *trials);

size_t pm2d_trials_n_targets(const Pm2dTrials *trials);
const ReticlePm2dModel *pm2d_trials_model(const Pm2dTrials *trials, size_t target);
ReticleRect pm2d_trials_frame(const Pm2dTrials *trials);

/* Returns the user's settings for a target. */
Pm2dTrialSettings pm2d_trials_settings(const Pm2dTrials *trials, size_t target);

/* Gives the weakest edge that a value of SETTING_MIN_CONTRAST admits, in the frame's grey levels.
 */
bool pm2d_trials_contrast(Pm2dTrials *trials, double setting, double *contrast,
                          ReticleError *error);

/* Searches for the settings' target, `alone` or beside the other targets as the user has set them.
 * Settings that the matcher refuses, such as a range with too many variants, give no matches. */
bool pm2d_trial_run(Pm2dTrials *trials, const Pm2dTrialSettings *settings, bool alone,
                    Pm2dTrialResult *outcome, ReticleError *error);

/* Returns whether two matches are the same part at the same place and scale, at any angles. */
bool pm2d_is_same_place(const ReticlePm2dModel *model, const ReticlePm2dMatch *a,
                        const ReticlePm2dMatch *b);

/* Returns whether a search with `settings` has found the pose by giving this match.
 *
 * The angle of a nearly round part is a matter of chance. So a match at another angle counts if the
 * search was free to choose the pose's angle, and it scores at most `max_loss` less. */
bool pm2d_is_match_of(const ReticlePm2dModel *model, const Pm2dTrialSettings *settings,
                      const ReticlePm2dMatch *match, const ReticlePm2dMatch *pose, double max_loss);

/* Returns the angle nearest to the middle of the settings' range at which the part looks as it does
 * in the pose, in degrees. */
double pm2d_nearest_angle(const ReticlePm2dModel *model, const Pm2dTrialSettings *settings,
                          const ReticlePm2dMatch *pose);

/* Returns the longer side of the model's edges, in its own pixels. */
static inline double pm2d_longer_side(const ReticlePm2dModel *model)
{
    return fmax(model->info.part_width, model->info.part_height);
}
