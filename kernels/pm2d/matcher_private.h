/* What matcher.c shares with gpu_matcher.c. */
#pragma once

#include "pm2d/search.h"

struct ReticlePm2dMatcher {
    ReticlePm2dPlanes planes;
    Pm2dSearch search;
    ReticlePm2dCriteria *default_criteria;
    ReticleScratch own_planes, matches;
};

/* Starts the clock of the timeout, and chooses the back end. */
void pm2d_matcher_start(ReticlePm2dMatcher *matcher, const ReticlePm2dOptions *options,
                        const Pm2dStages *stages, void *device, int n_threads);

/* Searches a pyramid that has all the planes. */
bool pm2d_matcher_search(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                         const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                         ReticleError *error);
