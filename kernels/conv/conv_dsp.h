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
} ConvSmall;

/* Those with an index go by the job's `wide`. */
typedef struct {
    /* To the job's precision. Returns whether a pixel is the sentinel. */
    bool (*load[2])(const ConvJob *job, const void *in, void *out, int n);
    void (*contract[2])(const ConvJob *job, const ConvRun *run);
    /* Adds the offset to a gemm's products, and stores them. */
    void (*finish[2])(const ConvJob *job, const void *products, const ConvRun *run);
    /* Reads a pixel before and after each row, and needs `n` of CONV_SMALL_LEAST. May be NULL. */
    void (*contract_small)(const uint8_t *const rows[3], const ConvSmall *kernel, uint8_t *out, int n);
} ConvDsp;

#define CONV_SMALL_LEAST 64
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
