/* The table of kernels that add one row of a frame to the bins' sums. */
#pragma once

#include "core/validrange.h"

/* A bitmap has a bit for each pixel, lowest bit first, and each row starts a new word. */
#define RADIAL_WORD_BITS 64

/* The valid values, in the form that each kind of loop compares with. */
typedef struct {
    ReticleValidRange range;
    int64_t lowest, highest; /* for an integer format; lowest <= highest */
} RadialLimits;

/* A pixel is *open* if it lies in a bin and is not masked. A *run* is a stretch of the row whose
 * open pixels share a bin. The runs cover the row. */
typedef struct {
    const void *pixels;
    int width;
    const uint16_t *bins;     /* of each pixel's run */
    const uint64_t *open;     /* a bitmap */
    const uint64_t *run_ends; /* a bitmap of each run's last pixel */
    const uint16_t *run_bins;
    size_t n_runs;
    int longest_run; /* in open pixels */

    uint64_t *counted; /* output: a bitmap of the open pixels that are valid */
    void *scratch;     /* 4 bytes for each bit of a bitmap's row, and a vector more */
} RadialRow;

/* A bin's sum is an integer for the integer formats, and a double for the others. */
typedef union {
    int64_t integer;
    double real;
} RadialSum;

/* Adds each open, valid pixel to its bin's sum. Floating-point pixels are added from left to
 * right. */
typedef void (*RadialAddRow)(const RadialRow *row, const RadialLimits *limits, RadialSum *sums);

/* Indexed by ReticleFormat. */
typedef struct {
    RadialAddRow add_row[RETICLE_N_FORMATS];
} RadialDsp;

/* The C reference. The vector kernels call it for a row whose runs could overflow 32 bits. */
extern const RadialDsp radial_dsp_c;

void radial_dsp_init(RadialDsp *dsp);
void radial_dsp_init_avx2(RadialDsp *dsp);
void radial_dsp_init_avx512(RadialDsp *dsp);
void radial_dsp_init_neon(RadialDsp *dsp);
