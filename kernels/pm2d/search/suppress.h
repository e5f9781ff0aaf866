/* Removes duplicate fits. */
#pragma once

#include "pm2d/search/state.h"

/* Removes the duplicates from `search->fits`, and leaves the rest in falling order of priority.
 * Unless `across_models` is set, only fits of the same target suppress each other. */
bool pm2d_suppress(Pm2dSearch *search, bool across_models, ReticleError *error);
