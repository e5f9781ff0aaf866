/* The search's first stage: all coarse variants at every position of the top level. */
#pragma once

#include "pm2d/search/state.h"

/* Describes the top level's job for one plan. About `max_passing` positions at most, over all its
 * variants, may pass the thresholds in one round. */
Pm2dTopJob pm2d_top_job(const Pm2dSearch *search, const Pm2dPlan *plan, size_t max_passing);

/* The CPU's Pm2dStages.find_peaks. */
bool pm2d_find_top_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);

/* Frees that stage's scratch memory. */
void pm2d_top_clear(Pm2dSearch *search);
