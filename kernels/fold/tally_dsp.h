/* A tally: the fold of one block over a batch of frames, worked out on the bit planes that the
 * block inflates to. Its sums, maxima and counts are bit planes too, so no frame is ever
 * un-transposed: only the tally is, once per batch. */
#pragma once

#include "core/image.h"

#define TALLY_MAX_FRAMES 64
/* A pixel's sum in two's complement, and its count, take so many planes. */
#define TALLY_SUM_PLANES 40
#define TALLY_COUNT_PLANES 8

typedef struct {
    void *columns;     /* `size` bytes, aligned */
    size_t plane_size; /* bytes: an eighth of the block's pixels */
    ReticleFormat format;
    ReticleSentinel sentinel;
} Tally;

/* Where a tally's planes go, `stride` bytes apart: a multiple of 64. */
typedef struct {
    uint8_t *sum, *count, *max;
    size_t stride;
} TallyPlanes;

/* The C tier has none: its reference decodes each block, and folds the pixels. */
typedef struct {
    size_t (*size)(size_t plane_size);
    void (*begin)(const Tally *tally, int n_frames);
    /* The pixels' further planes equal the last of `n_planes`, which are six or more. May read a
     * vector past that. */
    void (*add)(const Tally *tally, const uint8_t *planes, int n_planes);
    /* Returns how many bytes a pixel it wrote of the sum. The rest repeat the sign. */
    size_t (*end)(const Tally *tally, TallyPlanes out);
} TallyDsp;

extern const TallyDsp tally_dsp_neon, tally_dsp_avx2, tally_dsp_avx512;
