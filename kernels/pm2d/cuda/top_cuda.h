/* The arguments of the top level's CUDA kernels.
 *
 * The window is sliced into one bit plane per bin, with margins of zeros as far as any feature
 * reaches. Words are stored by column, so that a warp, whose threads take one row each, reads
 * consecutive words:
 *
 *     planes[bin][word][row], bit k  =  bit `bin` of window(32 * word + k - margin, row - margin)
 *
 * A thread counts hits at 32 positions at once, one word per binary digit. */
#pragma once

#include "core/cuda/launch.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/search/plan.h"

/* The rows of a thread block and the bits of a word that can hold peaks. The outermost ones serve
 * only as neighbours. */
#define PM2D_CUDA_ROWS (GPU_THREADS - 2)
#define PM2D_CUDA_COLUMNS 30

typedef struct {
    ReticleImage spread;
    ReticleRect window;
    int n_bins, margin, n_words, n_rows;
    uint32_t *planes;
    uint32_t *integral; /* the density's summed-area table, led by a zero row and column */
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

/* A plan's top variants. Each has `n_features` features. */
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

/* The counters that the host downloads after each round. */
typedef struct {
    uint64_t n_passed;
    uint32_t n_found, n_kept; /* `n_found` may exceed the lists' capacity */
    uint32_t n_given_up[PM2D_PEAK_ROUNDS];
} Pm2dCudaCounters;

typedef struct {
    Pm2dCudaLevel level;
    Pm2dCudaVariants variants;
    ReticleRect area;
    float min_score, min_rescored;
    uint32_t max_passing, round, blocks_per_variant;

    Pm2dCudaCounters *counters;
    /* Both are indexed by variant. `done_in` is 1 plus the round that completed the variant, or
     * 0. */
    uint32_t *n_passing, *done_in;
    uint32_t capacity; /* of the lists; a power of two */
    Pm2dCudaPeak *found, *kept;
    uint8_t *found_in; /* the round in which each of `found` was found */
    /* A hash table of twice that capacity, which holds the best entry of search/nms.h for each
     * angle and position. */
    uint64_t *keys;
    uint32_t *entries;
} Pm2dPeaksJob;
