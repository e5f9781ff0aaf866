/* The bit-sliced fold: the fold of one block over a batch of frames, computed directly on the bit
 * planes that the block decompresses to. The sums, maxima and counts are bit planes too. No frame
 * is ever un-transposed; only the result is, once per batch. */
#pragma once

#include "fold/fold_limits.h"

#define BITSLICED_MAX_FRAMES 64
/* The number of planes that a pixel's two's-complement sum and its count can need. */
#define BITSLICED_SUM_PLANES 40
#define BITSLICED_COUNT_PLANES 8

typedef struct {
    void *columns;     /* the accumulators: size() bytes, aligned to a vector */
    size_t plane_size; /* bytes per plane: an eighth of the block's pixels */
    ReticleFormat format;
    const FoldLimits *limits;
} BitslicedBlock;

/* The destination of the result's planes. They are `stride` bytes apart, a multiple of 64. */
typedef struct {
    uint8_t *sum, *count, *max;
    size_t stride;
} BitslicedPlanes;

/* Only the vector tiers have these kernels. The C reference decodes each block and folds its
 * pixels. */
typedef struct {
    /* Returns the bytes that `columns` needs. */
    size_t (*size)(size_t plane_size);
    void (*begin)(const BitslicedBlock *block, int n_frames);
    /* Adds one frame's block. The planes that were not decompressed equal the last of the
     * `n_planes`, of which there are at least six. Up to a vector past the last plane may be
     * read. Only the sentinel is left out, whatever the limits are. */
    void (*add)(const BitslicedBlock *block, const uint8_t *planes, int n_planes);
    /* The same, but leaves out the pixels outside the limits too, and returns the number of
     * overloads. */
    uint64_t (*add_limited)(const BitslicedBlock *block, const uint8_t *planes, int n_planes);
    /* Returns false if no pixel that was added is above the upper limit, which must not be
     * negative. */
    bool (*may_have_overloads)(const BitslicedBlock *block);
    /* Writes the result, and returns the number of bytes per pixel of the sum that it wrote. The
     * remaining bytes are the sign extension. */
    size_t (*end)(const BitslicedBlock *block, BitslicedPlanes out);
} BitslicedDsp;

extern const BitslicedDsp bitsliced_dsp_neon, bitsliced_dsp_avx2, bitsliced_dsp_avx512;
