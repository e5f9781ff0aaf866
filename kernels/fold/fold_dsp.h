/* The fold's kernels, on a run of pixels. */
#pragma once

#include "core/image.h"

/* The most frames in one call. The vector kernels keep a batch's sums in 32 bits. */
#define FOLD_MAX_BATCH 64

/* A run of pixels in a projection's three planes. */
typedef struct {
    int64_t *sum;
    uint32_t *count;
    void *max;
} FoldRun;

/* Both work on pixels [first, end) of every pointer. */
typedef void (*FoldAdd)(FoldRun run, const void *const *frames, int n_frames, size_t first,
                        size_t end, ReticleSentinel sentinel);
typedef void (*FoldMerge)(FoldRun run, FoldRun other, size_t first, size_t end);

/* Indexed by format. */
typedef struct {
    FoldAdd add[RETICLE_N_INTEGER_FORMATS];
    FoldMerge merge[RETICLE_N_INTEGER_FORMATS];
} FoldDsp;

/* The reference, which also takes what the vector loops leave over. */
extern const FoldDsp fold_dsp_c;

void fold_dsp_init(FoldDsp *dsp);
void fold_dsp_init_orc(FoldDsp *dsp);
void fold_dsp_init_avx2(FoldDsp *dsp);
void fold_dsp_init_avx512(FoldDsp *dsp);
