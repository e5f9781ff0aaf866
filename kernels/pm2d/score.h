/* Scores variants of a model at every position of one pyramid level.
 *
 * score     hits / N, for a variant of N features. A feature hits if it lies inside the frame, its
 *           bin is in `bit_active`, and the pixel under it has that bin's bit set.
 * rescored  max(0, (score - background) / (1 - background + 1e-6)), or 0 where the background is 1.
 *
 * Both are single precision, and every instruction set and thread count gives the same bits. */
#pragma once

#include "../core/image.h"

#define RETICLE_PM2D_MAX_FEATURES 32767 /* per variant */

/* The variants of a model: its copies at several angles and scales. A feature is an offset (dx, dy)
 * from the scored position, with an orientation bin. Variant v has the features from offsets[v] up
 * to offsets[v + 1], and uses the background of scale_index[v]. */
typedef struct {
    int n_variants;
    const int32_t *offsets;
    const uint16_t *scale_index;
    const int16_t *dx, *dy;
    const uint8_t *bin;
} ReticlePm2dVariants;

/* One pyramid level, as scoring reads it. maps.h computes these. */
typedef struct {
    ReticleImage spread; /* U8 for the unsigned form, U16 for the signed one */
    uint16_t bit_active;
    const ReticleImage *backgrounds; /* F32, one per scale */
    int n_scales;
} ReticlePm2dLevel;

/* The size of the box that a background is the mean over, in pixels. */
typedef struct {
    int width, height;
} ReticlePm2dBox;

typedef struct {
    int variant, x, y;
    float score; /* rescored */
} ReticlePm2dPeak;

typedef struct {
    float min_score, min_rescored; /* a peak reaches both, and its rescored score is above 0 */
    /* The most positions of one variant that may pass the thresholds, or 0 for no limit. A variant
     * with more is searched again with min_rescored raised by 1/4, 1/2, 3/4 and then 15/16 of the
     * way to 1. If that is not enough, the variant gets no peaks. */
    size_t max_passing;
    bool batch_top;    /* as for reticle_pm2d_top_max() */
    uint64_t deadline; /* CLOCK_MONOTONIC nanoseconds after which no variant is begun; 0: none */
} ReticlePm2dPeakQuery;

typedef struct {
    const ReticlePm2dPeak *peaks; /* ordered by variant, y and x; valid until the next call */
    size_t n_peaks;
    size_t n_passed; /* the passing positions, counting max_passing for each abandoned search */
    bool raised;     /* the threshold of at least one variant was raised */
} ReticlePm2dPeaks;

/* Scratch memory for scoring. Only one thread at a time may use a scorer. */
typedef struct ReticlePm2dScorer ReticlePm2dScorer;

RETICLE_API ReticlePm2dScorer *reticle_pm2d_scorer_new(ReticleError *error);
RETICLE_API void reticle_pm2d_scorer_free(ReticlePm2dScorer *scorer);

/* These compute one variant's F32 map of scores, or of rescored scores. `scores` has the level's
 * size. The map of a variant with no features is 0. The plain score needs no backgrounds. */
RETICLE_API bool reticle_pm2d_score(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                    const ReticlePm2dVariants *variants, int variant,
                                    const ReticleImage *scores, int n_threads, ReticleError *error);
RETICLE_API bool reticle_pm2d_rescored(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                       const ReticlePm2dVariants *variants, int variant,
                                       const ReticleImage *scores, int n_threads,
                                       ReticleError *error);

/* Gives the maximum of each variant's rescored map, or -1 for a variant with no features. With
 * `batch_top`, each thread takes whole variants. Without it, the threads divide each variant's map.
 * The results are the same. */
RETICLE_API bool reticle_pm2d_top_max(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                      const ReticlePm2dVariants *variants, bool batch_top,
                                      float *maxima, int n_threads, ReticleError *error);

/* Finds the peaks of each variant's rescored map, without storing the map. A peak is a position
 * that passes the query's thresholds, and that none of its eight neighbours both passes and beats.
 * Of equal neighbours, the first in row order wins. */
RETICLE_API bool reticle_pm2d_top_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                                        const ReticlePm2dVariants *variants,
                                        const ReticlePm2dPeakQuery *query, ReticlePm2dPeaks *peaks,
                                        int n_threads, ReticleError *error);
