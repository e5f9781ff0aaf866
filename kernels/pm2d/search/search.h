/* One frame's search. search.c runs these stages in order, on either back end:
 *
 *   top.c           scores every coarse variant at every position of the top level  -> peaks
 *   descend.c       rescores the best peaks in small windows of the middle level    -> candidates
 *   fit.c           aligns each by least squares; rate.c scores and verifies it     -> fits
 *   disambiguate.c  picks the rotation or translation of a nearly symmetric part, with rivals.c
 *   suppress.c      removes duplicates: the best fit claims its place and its edges
 *   report.c        has refine.c refine the rest, and measures their clutter        -> matches
 *
 * A back end is a Pm2dStages table: cpu_stages.c for the CPU's threads, cuda/gpu_stages.c for a
 * GPU. decisions.h holds the decisions between the stages, and pm2d/tuning.h their constants. */
#pragma once

#include "pm2d/search/state.h"

/* What the next search expects. All zeros is a valid state that expects nothing. */
typedef struct {
    ReticleScratch parts; /* expected.c's ExpectedPart */
    size_t n_parts;
    GeoPoint travel;  /* in the frame's pixels */
    bool was_partial; /* describes the last search */
} Pm2dExpectation;

struct ReticlePm2dMatcher {
    ReticlePm2dPlanes planes; /* those that the search reads */
    Pm2dSearch search;
    Pm2dDemands *demands;      /* by target; each search sets their criteria */
    ReticleScratch own_planes; /* the planes that the caller's pyramid lacks */
    ReticleScratch matches, details;
    size_t n_matches;
    Pm2dExpectation expectation;

    /* A calibrated search. Its scene gets `view`, and the frame's own pixels. */
    const ReticleTopView *view;
    const ReticleImage *frame;
    ReticleScratch view_planes[2];
};

/* Returns a target's first plan. The plans are in the order of their targets, and each target has
 * at least one. */
static inline const Pm2dPlan *pm2d_first_plan(const Pm2dSearch *search, size_t target)
{
    const Pm2dPlan *plan = &search->plans[target];
    while (plan->model_index != target)
        plan++;
    return plan;
}

/* Fails unless the caller's frame and pyramid belong together. Either may be NULL, but not both. */
bool pm2d_search_check_input(const ReticleImage *frame, const ReticlePm2dPyramid *pyramid,
                             ReticleError *error);

/* Starts the clock of the timeout, and chooses the back end. Call it before completing the pyramid,
 * since that time counts too. `device` is passed on to the stages. */
void pm2d_search_start(ReticlePm2dMatcher *matcher, const ReticlePm2dOptions *options,
                       const Pm2dStages *stages, void *device, int n_threads);

/* Searches a pyramid that has all of `matcher->planes`. */
bool pm2d_search_run(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                     const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                     ReticleError *error);

/* Frees the search's plans and scratch memory. */
void pm2d_search_clear(Pm2dSearch *search);
