/* The arguments of the kernels in lists.cu. */
#pragma once

#include "pm2d/cuda/pose_cuda.h"

/* The most candidates or fits that one thread block can decide on: 32 for each thread. */
#define PM2D_CUDA_MAX_ITEMS (32 * GPU_THREADS)

/* An item's place in its list's order, and the range of the pairs in which it is the later one. */
typedef struct {
    uint32_t rank, first_pair, n_pairs;
} Pm2dCudaPlace;

/* Two items, of which the earlier may make the later a duplicate. */
typedef struct {
    uint16_t earlier, later;
} Pm2dCudaPair;

/* What the earlier fit of a pair means for the later, if it becomes a match. */
typedef struct {
    uint64_t explained[PM2D_SCORE_POINTS / 64]; /* bits of the later fit's evidence */
    bool is_within_radius, is_other_pose;
} Pm2dCudaRelation;

/* A list from which duplicates are removed. What is kept goes to `out`, in order. If the items or
 * the pairs exceed their limit, nothing is kept. */
typedef struct {
    void *in, *out;
    const uint32_t *n_in;
    uint32_t *n_out, *n_pairs; /* both start as 0 */
    Pm2dCudaPlace *places;
    Pm2dCudaPair *pairs;
    uint32_t max_in, max_pairs;
} Pm2dCudaSelection;

typedef struct {
    Pm2dCudaSelection list; /* of Pm2dCandidate */
    const Pm2dPlan *plans;
    const Pm2dCudaDescended *descended; /* from which the list is made */
    const uint64_t *peak_keys;
    const uint32_t *n_peaks;
    uint32_t *waves; /* by candidate */
    size_t megapixels;
} Pm2dSiftJob;

typedef struct {
    Pm2dCudaSelection list; /* of Pm2dFit */
    const Pm2dContext *context;
    Pm2dCudaRelation *relations; /* by pair */
    uint64_t *max_scan_work;     /* is raised to pm2d_scan_work() of each fit that is kept */
    size_t across_models;        /* 0 or 1 */
} Pm2dSuppressJob;
