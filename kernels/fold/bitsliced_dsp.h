/* The bit-sliced fold: the fold of one block over a batch of frames, computed directly on the bit
 * planes that the block decompresses to. The sums, maxima and counts are bit planes too. No frame
 * is ever un-transposed; only the result is, once per batch. */
#pragma once

#include "fold/fold_dsp.h"

#define BITSLICED_MAX_FRAMES 64
/* The number of frames that are added in one pass over the accumulators. */
#define BITSLICED_PASS_FRAMES 4
/* The number of planes that a pixel's two's-complement sum can need. */
#define BITSLICED_SUM_PLANES 40

typedef struct {
    void *columns;     /* the accumulators: size() bytes, aligned to a vector */
    size_t plane_size; /* bytes per plane: an eighth of the block's pixels */
    ReticleFormat format;
    const FoldLimits *limits;
    int n_frames; /* of the whole batch */
    FoldRun run;  /* the block's part of the projection */
} BitslicedBlock;

/* The decompressed block of each frame of a pass. There is room for all planes of
 * BITSLICED_PASS_FRAMES frames, even if the pass has fewer, and for a vector after them. */
typedef struct {
    uint8_t *planes;
    size_t stride; /* the bytes from one frame to the next */
    int first_frame, n_frames;
    /* The planes that each frame has, at least one. Its further planes equal the last of those. */
    int n_planes[BITSLICED_PASS_FRAMES];
} BitslicedPass;

/* A block's sums, maxima and counts of the pixels that were left out, as planes or as numbers. A
 * count has one byte. The sums are in two's complement, and so are the maxima of a signed format.
 */
typedef struct {
    uint8_t *sum, *max, *left_out;
    size_t sum_size, max_size; /* bytes per pixel, which are only as many as this block needs */
} BitslicedResult;

/* Only the vector tiers have these kernels. The C reference decodes each block and folds its
 * pixels. */
typedef struct {
    /* Returns the bytes that `columns` needs. */
    size_t (*size)(size_t plane_size);
    void (*begin)(const BitslicedBlock *block);
    /* Adds the frames of a pass, and may fill in their further planes. Only the sentinel is left
     * out, whatever the limits are. */
    void (*add)(const BitslicedBlock *block, const BitslicedPass *pass);
    /* The same, but leaves out the pixels outside the limits too, and returns the number of
     * overloads. */
    uint64_t (*add_limited)(const BitslicedBlock *block, const BitslicedPass *pass);
    /* Returns false if no pixel that was added is above the upper limit, which must not be
     * negative. */
    bool (*may_have_overloads)(const BitslicedBlock *block);
    /* Writes the result as planes that are `stride` bytes apart, a multiple of 64, and sets its
     * sizes. The sums have 2, 4 or 8 bytes, and the maxima 1, 2 or 4. */
    void (*end)(const BitslicedBlock *block, BitslicedResult *planes, size_t stride);
    /* Adds the result, as numbers, to the projection. */
    void (*merge)(const BitslicedBlock *block, const BitslicedResult *numbers);
} BitslicedDsp;

extern const BitslicedDsp bitsliced_dsp_neon, bitsliced_dsp_avx2, bitsliced_dsp_avx512;
