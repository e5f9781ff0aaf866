/* The row kernels of the convolution. */
#pragma once

#include "conv/job.h"

/* A piece of a row of one result. Its pixels are in the job's precision. */
typedef struct {
    const void *pixels[RETICLE_CONV_TAPS]; /* under each tap; finite where the tap is 0 */
    const void *taps;
    const void *centre; /* the pixels themselves if any patch may hold a sentinel, else NULL */
    void *out;
    int n;
} ConvRun;

/* U8 taps that are whole numbers over a power of two, and whose sums fit 16 bits. */
typedef struct {
    int8_t taps[3][3];
    int16_t offset; /* before the shift */
    int shift;
    bool replicate; /* at the ends of the rows */
} ConvSmall;

#define CONV_BAND_ROWS 4

/* Those with an index go by the job's `wide`. The last two may be NULL, and need rows of
 * CONV_LEAST_WIDTH at least. */
typedef struct {
    void (*pixel[2])(const ConvJob *job, int x, int y);
    /* To the job's precision. */
    void (*load[2])(const ConvJob *job, const void *in, void *out, int n);
    bool (*has_sentinel[2])(const ConvJob *job, const void *in, int n);
    void (*contract[2])(const ConvJob *job, const ConvRun *run);
    /* Adds the offset to a gemm's products, and stores them. */
    void (*finish[2])(const ConvJob *job, const void *products, const ConvRun *run);

    void (*contract_small)(const uint8_t *const rows[3], const ConvSmall *kernel, uint8_t *out,
                           int width);
    /* CONV_BAND_ROWS results from `y` on, of U8, U16 or F32 rows that have no sentinel. Returns
     * false if a NaN may have come in under a tap of 0. */
    bool (*contract_band)(const ConvJob *job, const void *const rows[CONV_BAND_ROWS + 2],
                          int kernel, int y);
} ConvDsp;

/* Those of rows.h. */
#define CONV_ROW_KERNELS                                                             \
    .pixel = {conv_pixel_narrow, conv_pixel_wide}, .load = {load_narrow, load_wide}, \
    .has_sentinel = {has_sentinel_narrow, has_sentinel_wide},                        \
    .contract = {contract_narrow, contract_wide}, .finish = {finish_narrow, finish_wide}

#define CONV_LEAST_WIDTH 66
/* The most bytes of a run's pixels. */
#define CONV_RUN_SIZE 8192

extern const ConvDsp conv_dsp_c;

/* Returns false for the C tier, whose direct method is the definition itself. */
bool conv_dsp_init(ConvDsp *dsp);
void conv_dsp_init_orc(ConvDsp *dsp);
void conv_dsp_init_neon(ConvDsp *dsp);
void conv_dsp_init_avx2(ConvDsp *dsp);
void conv_dsp_init_avx512(ConvDsp *dsp);

void conv_direct(const ConvJob *job, int n_threads);
bool conv_by_gemm(const ConvJob *job, int n_threads, ReticleError *error);

/* Whether OpenBLAS is there, or else why not. */
bool conv_has_gemm(ReticleError *error);
