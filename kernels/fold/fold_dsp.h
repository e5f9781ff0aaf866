/* The table of kernels that fold a run of pixels. */
#pragma once

#include "fold/fold_limits.h"

/* The maximum number of frames per call of a kernel. The vector kernels keep a batch's partial sums
 * in 32-bit lanes. */
#define FOLD_MAX_BATCH 64

/* A run of pixels in a projection's planes. */
typedef struct {
    int64_t *sum; /* doubles for a float format */
    uint32_t *count;
    void *max;
    /* The planes that fold/variance.h describes. Both are NULL if the variance is not kept, and
     * the second is if the format has only one. */
    uint64_t *squares, *upper_squares;
} FoldRun;

/* All kernels process pixels [first, end) of every array. A FoldAdd takes at most FOLD_MAX_BATCH
 * frames, and returns the number of overloads in them. */
typedef uint64_t (*FoldAdd)(FoldRun run, const void *const *frames, int n_frames, size_t first,
                            size_t end, const FoldLimits *limits);
typedef void (*FoldAddSquares)(FoldRun run, const void *const *frames, int n_frames, size_t first,
                               size_t end, const FoldLimits *limits);
typedef void (*FoldMerge)(FoldRun run, FoldRun other, size_t first, size_t end);

/* The arrays are indexed by ReticleFormat. The kernels of a float format also update the squares,
 * if the run has them, because those depend on the sum so far. */
typedef struct {
    FoldAdd add[RETICLE_N_FORMATS];
    FoldMerge merge[RETICLE_N_FORMATS];
    /* These need `limits` to have neither `has_lower` nor `has_upper`. */
    FoldAdd add_unlimited[RETICLE_N_INTEGER_FORMATS];
    FoldAddSquares add_squares[RETICLE_N_INTEGER_FORMATS];
} FoldDsp;

/* The C reference. The vector kernels call it for their remainders. */
extern const FoldDsp fold_dsp_c;

void fold_dsp_init(FoldDsp *dsp);
void fold_dsp_init_orc(FoldDsp *dsp);
void fold_dsp_init_avx2(FoldDsp *dsp);
void fold_dsp_init_avx512(FoldDsp *dsp);
void fold_dsp_init_portable_neon(FoldDsp *dsp);
void fold_dsp_init_portable_avx2(FoldDsp *dsp);
void fold_dsp_init_portable_avx512(FoldDsp *dsp);

/* These two update all planes of a run, each with the fastest kernel of `dsp` that applies. */
uint64_t fold_dsp_add(const FoldDsp *dsp, ReticleFormat format, FoldRun run,
                      const void *const *frames, int n_frames, size_t first, size_t end,
                      const FoldLimits *limits);
void fold_dsp_merge(const FoldDsp *dsp, ReticleFormat format, FoldRun run, FoldRun other,
                    size_t first, size_t end);
