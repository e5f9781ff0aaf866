/* The stages of the search, which search.c runs in this order:
 *
 *   top.c       each plan's peaks at the top level                        -> candidates
 *   descend.c   the best first: small windows of the middle level
 *   fit.c       least squares on the grey levels, score and verification  -> fits
 *   sweep.c     for rings, bars and the like: the turn or slide that the details ask for
 *   suppress.c  the best fit claims its place and its edges
 *   fit.c       the survivors are refined down to level 0
 *   report.c    corners, residual and clutter                             -> matches
 *
 * stages.c runs them on the CPU, and gpu_stages.c on a GPU. */
#pragma once

#include "pm2d/search/state.h"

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

void pm2d_search_clear(Pm2dSearch *search);
