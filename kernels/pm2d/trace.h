/* Follows a search stage by stage, for logs and profiles.
 *
 * The plugins use this header. It is not installed, and its declarations may change. */
#pragma once

#include "pm2d/matcher.h"

/* What one stage did. A search reports these stages, in this order:
 *
 *     name                      in                              out
 *     "pyramid"                 0                               0
 *     "top level"               poses: variants x positions     peaks
 *     "descent"                 peaks                           distinct candidates
 *     "fit"                     candidates                      accepted fits
 *     "suppression per model"   fits                            fits
 *     "pose disambiguation"     fits                            fits whose pose is not in doubt
 *     "suppression"             fits                            fits
 *     "selection"               fits                            fits within the region
 *     "refinement"              fits                            matches, up to max-matches
 *
 * "top level" comes once for each target and octave of scales. "descent" and "fit" alternate, once
 * for each wave of peaks. "suppression per model" and "pose disambiguation" come only if a model is
 * symmetric or nearly so. */
typedef struct {
    const char *name; /* a static string */
    /* The pyramid level that the stage reads, or the coarsest one if that differs between targets.
     * "pyramid" gives its highest level, and a stage that reads no pixels gives -1. */
    int level;
    size_t n_in, n_out;
    double work; /* in the unit of work-limit; the stages add up to the result's `work` */
    /* Elapsed time, without the time spent in the callback. A GPU descends from the peaks of later
     * waves together with the first, so their time is part of the first "descent". */
    uint64_t nanoseconds;
} ReticlePm2dStage;

/* Runs in the thread that started the search, and must not use the matcher. The time that it takes
 * counts towards the timeout. */
typedef void (*ReticlePm2dTrace)(void *context, const ReticlePm2dStage *stage);

/* Has `trace` called after each stage of the matcher's searches, on the CPU and through any
 * ReticleGpuPm2dMatcher made from it. NULL turns tracing off. Call it between searches; it only
 * stores the two pointers, so it may be called for every frame. */
RETICLE_API void reticle_pm2d_matcher_set_trace(ReticlePm2dMatcher *matcher, ReticlePm2dTrace trace,
                                                void *context);
