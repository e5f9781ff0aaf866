/* Scores variants of a model at every position of one pyramid level.
 *
 * score     hits / N. A feature hits where its bin is in `bit_active`, it lies inside the frame
 *           and that pixel has its bit. It counts in N either way.
 * rescored  max(0, (score - background) / (1 - background + 1e-6)), or 0 where the background is 1.
 *
 * Both are single precision, and every tier and thread count gives the same bits. */
#pragma once

#include "../core/image.h"

#define RETICLE_PM2D_MAX_FEATURES 32767 /* per variant */

/* The model at several angles and scales. Variant v has the features from offsets[v] up to
 * offsets[v + 1], and its background is that of scale_index[v]. */
typedef struct {
    int n_variants;
    const int32_t *offsets;
    const uint16_t *scale_index;
    const int16_t *dx, *dy;
    const uint8_t *bin;
} ReticlePm2dVariants;

typedef struct {
    ReticleImage spread; /* U8 for the unsigned form, U16 for the signed one */
    uint16_t bit_active;
    const ReticleImage *backgrounds; /* F32, one per scale */
    int n_scales;
} ReticlePm2dLevel;

/* The size of a background's box. */
typedef struct {
    int width, height;
} ReticlePm2dBox;

typedef struct {
    int variant, x, y;
    float score; /* rescored */
} ReticlePm2dPeak;

typedef struct {
    float min_score, min_rescored; /* a peak has both, and a rescored score above 0 */
    /* Unless it is 0, a variant with more passing positions is searched again with min_rescored
     * raised by 1/4, 1/2, 3/4 and 15/16 of the way to 1. If that is not enough, it has no peaks. */
    size_t max_passing;
    bool batch_top;
    uint64_t deadline; /* CLOCK_MONOTONIC nanoseconds after which no variant is begun; 0: none */
} ReticlePm2dPeakQuery;

typedef struct {
    const ReticlePm2dPeak *peaks; /* by variant, y and x; they last until the scorer's next use */
    size_t n_peaks;
    size_t n_passed; /* positions, with max_passing for each search that was given up */
    bool raised;     /* some variant's threshold was */
} ReticlePm2dPeaks;

/* Scratch memory for scoring. One thread at a time may use it. */
typedef struct ReticlePm2dScorer ReticlePm2dScorer;

RETICLE_API ReticlePm2dScorer *reticle_pm2d_scorer_new(ReticleError *error);
RETICLE_API void reticle_pm2d_scorer_free(ReticlePm2dScorer *scorer);

/* One variant's F32 map, which is 0 if it has no features. The plain score needs no backgrounds. */
RETICLE_API bool reticle_pm2d_score(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                    const ReticlePm2dVariants *variants, int variant,
                                    const ReticleImage *scores, int n_threads, ReticleError *error);
RETICLE_API bool reticle_pm2d_rescored(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                       const ReticlePm2dVariants *variants, int variant,
                                       const ReticleImage *scores, int n_threads,
                                       ReticleError *error);

/* The maximum of each variant's rescored map, or -1 for a variant with no features. With
 * `batch_top` threads share out the variants, and without it each variant's map. */
RETICLE_API bool reticle_pm2d_top_max(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                      const ReticlePm2dVariants *variants, bool batch_top,
                                      float *maxima, int n_threads, ReticleError *error);

/* The same pass with the threshold inside: the positions that pass it and that none of their eight
 * passing neighbours beats (an equal one does if it comes first in row order). A variant whose
 * maximum is too low has none. */
RETICLE_API bool reticle_pm2d_top_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                        const ReticlePm2dVariants *variants,
                                        const ReticlePm2dPeakQuery *query, ReticlePm2dPeaks *peaks,
                                        int n_threads, ReticleError *error);
