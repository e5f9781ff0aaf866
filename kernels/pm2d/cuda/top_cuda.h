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

#include "pm2d/cuda/pose_cuda.h"
#include "pm2d/score/peaks.h"

/* The rows of a thread block and the bits of a word that can hold peaks. The outermost ones serve
 * only as neighbours. */
#define PM2D_CUDA_ROWS (GPU_THREADS - 2)
#define PM2D_CUDA_COLUMNS 30

typedef struct {
    const ReticleImage *spread; /* in device memory */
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
    int n, n_features, n_angles, wraps;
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

/* A slot of the hash table that holds the best entry of search/nms.h for each angle and position.
 * Both members have the stamp of the round that wrote them in their top 16 bits. A slot with an
 * earlier stamp is free, so the table is cleared only when the stamps run out. */
typedef struct {
    unsigned long long key, entry;
} Pm2dCudaSlot;

#define PM2D_CUDA_MAX_STAMP 0xffff

/* The peaks of all plans, in any order, ready for the descent. In the order of their keys they are
 * the host's candidates: a key holds the score's class, the variant's number among all plans' and
 * the position. */
typedef struct {
    Pm2dCudaSeed *seeds;
    uint64_t *keys;
    Pm2dCudaSummary *summary;
    size_t capacity;
} Pm2dCudaPeakList;

#define PM2D_CUDA_VARIANT_BITS 22
#define PM2D_CUDA_MAX_VARIANTS ((size_t)1 << PM2D_CUDA_VARIANT_BITS)

typedef struct {
    Pm2dCudaLevel level;
    Pm2dCudaVariants variants;
    ReticleRect area;
    float min_score, min_rescored;
    Pm2dScreen screen;
    uint32_t max_passing, round, blocks_per_variant;
    uint32_t capacity; /* of `found` and `kept`; a power of two */

    Pm2dCudaCounters *counters;
    /* Both are indexed by variant. `done_in` is 1 plus the round that completed the variant, or
     * 0. */
    uint32_t *n_passing, *done_in;
    Pm2dCudaPeak *found, *kept;
    uint8_t *found_in;   /* the round in which each of `found` was found */
    Pm2dCudaSlot *table; /* of twice the capacity */
    uint32_t *stamp;     /* the rounds since the table was cleared */

    /* Unless `list.seeds` is NULL, there is only one round, and the peaks go there and not to
     * `kept`. */
    Pm2dCudaPeakList list;
    const Pm2dPlan *plans;
    uint32_t plan, first_variant;
} Pm2dPeaksJob;
