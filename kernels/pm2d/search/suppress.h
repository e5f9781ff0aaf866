/* Removes duplicate fits. */
#pragma once

#include "pm2d/search/state.h"

/* Keeps the fits that stand on their own. Unless `across_models`, a fit only yields to others of
 * its target. */
bool pm2d_suppress(Pm2dSearch *search, bool across_models, ReticleError *error);
