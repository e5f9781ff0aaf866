/* The arguments of the top level's CUDA kernels.
 *
 * The window is sliced into one bit plane per bin, with margins of zeros as far as any feature
 * reaches. Words lie by column, so that a warp's threads, which take one row each, read neighbours:
 *
 *     planes[bin][word][row], bit k  =  bit `bin` of window(32 * word + k - margin, row - margin)
 *
 * A thread counts hits at 32 positions at once, one word per binary digit. */
#pragma once

#include "core/cuda/launch.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/search/plan.h"

/* A thread block's outer rows and a word's outer bits only serve as neighbours. */
#define PM2D_CUDA_ROWS (GPU_THREADS - 2)
#define PM2D_CUDA_COLUMNS 30

typedef struct {
    ReticleImage spread;
    ReticleRect window;
    int n_bins, margin, n_words, n_rows;
    uint32_t *planes;
    uint32_t *integral; /* of the density, with a row and a column of zeros in front */
} Pm2dCudaLevel;

typedef struct __attribute__((aligned(8))) {
    int16_t dx, dy;
    int32_t bin;
} Pm2dCudaFeature;

typedef struct {
    Pm2dCudaLevel level;
    const Pm2dCudaFeature *features;
    int n_features;
    ReticlePm2dBox box; /* empty for the plain score */
    ReticleImage scores;
} Pm2dScoreJob;

/* A plan's top variants, which all have as many features. */
typedef struct {
    const Pm2dCudaFeature *features;
    const Pm2dCell *cells;
    const ReticlePm2dBox *boxes;
    int n, n_features, n_angles;
    bool wraps;
} Pm2dCudaVariants;

typedef struct {
    int32_t variant;
    uint32_t position; /* in the window, in row order */
    float score;
} Pm2dCudaPeak;

/* All that the host has to wait for. */
typedef struct {
    uint64_t n_passed;
    uint32_t n_found, n_kept; /* the first may be past the capacity */
    uint32_t n_given_up[PM2D_PEAK_ROUNDS];
} Pm2dCudaCounters;

typedef struct {
    Pm2dCudaLevel level;
    Pm2dCudaVariants variants;
    ReticleRect area;
    float min_score, min_rescored;
    uint32_t max_passing, round, blocks_per_variant;

    Pm2dCudaCounters *counters;
    uint32_t *n_passing, *done_in; /* by variant; the second is the round plus one, or 0 */
    uint32_t capacity;             /* of the lists; a power of two */
    Pm2dCudaPeak *found, *kept;
    uint8_t *found_in; /* the round */
    /* A hash table of twice that size: the best entry at each angle and position. */
    uint64_t *keys;
    uint32_t *entries;
} Pm2dPeaksJob;
