/* Finds the smallest change of the user's settings with which a search gives a pose. */
#pragma once

#include "pm2d/explain/nearest.h"

typedef struct {
    bool exists;                /* a trial has found the pose with `settings` */
    Pm2dTrialSettings settings; /* the user's, with the changes */
    bool changed[N_SETTINGS];
    size_t n_matches; /* of that trial */
} Pm2dAdvice;

bool pm2d_advise(Pm2dTrials *trials, const Pm2dNearest *nearest, Pm2dAdvice *advice,
                 ReticleError *error);
