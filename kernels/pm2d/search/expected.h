/* A partial search, which looks only where a belt is expected to bring the last frame's parts, and
 * where it brings new ones into view. reticle_pm2d_matcher_expect() states the rules. */
#pragma once

#include "pm2d/search/search.h"

/* Does what pm2d_search_run() does, but tries a partial search first if parts are expected. */
bool pm2d_search_expected_first(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                                const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                                ReticleError *error);
