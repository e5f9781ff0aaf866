/* The search settings that a model file keeps. A property that the user has set is saved with the
 * model, and one that the user has not set takes the file's value. */
#pragma once

#include "matchsettings.h"
#include "pm2d/trainer.h"

/* Gives each property that the user has not set the value that the trainer stores, if any. */
bool pm2d_stored_settings_apply(const ReticlePm2dTrainer *trainer, Pm2dModelSettings *model,
                                ReticleError *error);

/* Stores the properties that the user has set in the trainer. */
bool pm2d_stored_settings_keep(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *model,
                               ReticleError *error);

/* Returns the properties that the user has set or the file has, as in a launch line. */
char *pm2d_stored_settings_describe(const ReticlePm2dTrainer *trainer,
                                    const Pm2dModelSettings *model);
