/* The table of kernels that fold a run of pixels. */
#pragma once

#include "core/image.h"

/* The maximum number of frames per call of a kernel. The vector kernels keep a batch's partial sums
 * in 32-bit lanes. */
#define FOLD_MAX_BATCH 64

/* A run of pixels in a projection's three planes. */
typedef struct {
    int64_t *sum;
    uint32_t *count;
    void *max;
} FoldRun;

/* Both kernels process pixels [first, end) of every array. A FoldAdd takes at most FOLD_MAX_BATCH
 * frames. */
typedef void (*FoldAdd)(FoldRun run, const void *const *frames, int n_frames, size_t first,
                        size_t end, ReticleSentinel sentinel);
typedef void (*FoldMerge)(FoldRun run, FoldRun other, size_t first, size_t end);

/* Both arrays are indexed by ReticleFormat. */
typedef struct {
    FoldAdd add[RETICLE_N_INTEGER_FORMATS];
    FoldMerge merge[RETICLE_N_INTEGER_FORMATS];
} FoldDsp;

/* The C reference. The vector kernels call it for their remainders. */
extern const FoldDsp fold_dsp_c;

void fold_dsp_init(FoldDsp *dsp);
void fold_dsp_init_orc(FoldDsp *dsp);
void fold_dsp_init_avx2(FoldDsp *dsp);
void fold_dsp_init_avx512(FoldDsp *dsp);
