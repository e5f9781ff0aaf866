/* What the search needs of the peak finder, beyond pm2d/score.h. */
#pragma once

#include "pm2d/score.h"

/* A further condition on a passing position: at least `min_hits` of the variant's first
 * `n_features` hit. The vector tiers then skip the other features wherever none passes.
 * `n_features` is a multiple of PM2D_FEATURE_GROUP that no variant falls short of. A `min_hits` of
 * 0 sets no condition. */
typedef struct {
    int n_features, min_hits;
} Pm2dScreen;

/* A variant's progress through the tiles of a large level. */
typedef struct {
    int round;        /* which threshold applies; from PM2D_PEAK_ROUNDS on, it is not searched */
    size_t n_passing; /* in the tiles so far; past max_passing, it is not searched either */
} Pm2dTally;

typedef struct {
    Pm2dScreen screen;
    /* Unless `tallies` is NULL, the level is `tile` with a margin. No threshold is then raised, and
     * each variant's passing positions within `tile` are added to its tally. */
    Pm2dTally *tallies;
    ReticleRect tile;
} Pm2dPeakOptions;

/* Does reticle_pm2d_top_peaks(), with options. */
bool pm2d_find_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                     const ReticlePm2dVariants *variants, const ReticlePm2dPeakQuery *query,
                     const Pm2dPeakOptions *options, ReticlePm2dPeaks *peaks, int n_threads,
                     ReticleError *error);
