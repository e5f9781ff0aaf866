/* The search's first stage: all coarse variants at every position of the top level. */
#pragma once

#include "pm2d/search/state.h"

/* About `max_passing` positions at most are to be looked at. */
Pm2dTopJob pm2d_top_job(const Pm2dSearch *search, const Pm2dPlan *plan, size_t max_passing);
bool pm2d_find_top_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error);
