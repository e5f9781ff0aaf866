/* The table of the convolution's row kernels, and the entry points of its two methods. */
#pragma once

#include "conv/job.h"

/* A run of adjacent pixels in one row of one result. The input pixels are in the job's
 * precision. */
typedef struct {
    const void *pixels[RETICLE_CONV_TAPS]; /* the input under each tap; finite where the tap is 0 */
    const void *taps;
    const void *centre; /* the centre pixels if any patch may hold a sentinel, or else NULL */
    void *out;
    int n;
} ConvRun;

/* A kernel for U8 frames in fixed point: integer taps over 2^shift, whose sums fit 16 bits. */
typedef struct {
    int8_t taps[3][3];
    int16_t offset; /* before the shift */
    int shift;
    bool replicate; /* the border rule for the first and the last column */
} ConvFixedPoint;

/* A band is this many result rows that are computed together, so that they share their loads. */
#define CONV_BAND_ROWS 4

/* The arrays are indexed by the job's `is_double`. The last two kernels may be NULL, and need rows
 * of at least CONV_MIN_VECTOR_WIDTH pixels. */
typedef struct {
    void (*pixel[2])(const ConvJob *job, int x, int y);
    /* Converts `n` input pixels to the job's precision. */
    void (*load[2])(const ConvJob *job, const void *in, void *out, int n);
    bool (*has_sentinel[2])(const ConvJob *job, const void *in, int n);
    void (*convolve[2])(const ConvJob *job, const ConvRun *run);
    /* Adds the offset to the products of a matrix multiplication, and stores them. */
    void (*finish[2])(const ConvJob *job, const void *products, const ConvRun *run);

    void (*convolve_fixed_point)(const uint8_t *const rows[3], const ConvFixedPoint *kernel,
                                 uint8_t *out, int width);
    /* Computes the band that starts at row `y`, from U8, U16 or F32 rows that hold no sentinel.
     * Returns false if a NaN under a tap of 0 may have reached the result; the caller then redoes
     * the band. */
    bool (*convolve_band)(const ConvJob *job, const void *const rows[CONV_BAND_ROWS + 2],
                          int kernel, int y);
} ConvDsp;

/* The initialisers of the kernels that rows.h defines. */
#define CONV_ROW_KERNELS                                                     \
    .pixel = {conv_pixel_f32, conv_pixel_f64}, .load = {load_f32, load_f64}, \
    .has_sentinel = {has_sentinel_f32, has_sentinel_f64},                    \
    .convolve = {convolve_f32, convolve_f64}, .finish = {finish_f32, finish_f64}

/* One 64-byte vector of pixels, plus a border pixel on each side. */
#define CONV_MIN_VECTOR_WIDTH 66
/* The maximum size in bytes of a run's pixels, so that three rows of them stay in the L1 cache. */
#define CONV_RUN_SIZE 8192

extern const ConvDsp conv_dsp_c;

/* Fills the table. Returns false for the C tier, whose direct method runs the reference pixel by
 * pixel. */
bool conv_dsp_init(ConvDsp *dsp);
void conv_dsp_init_orc(ConvDsp *dsp);
void conv_dsp_init_neon(ConvDsp *dsp);
void conv_dsp_init_avx2(ConvDsp *dsp);
void conv_dsp_init_avx512(ConvDsp *dsp);

void conv_direct(const ConvJob *job, int n_threads);
bool conv_by_gemm(const ConvJob *job, int n_threads, ReticleError *error);

/* Loads OpenBLAS at the first call. Fails with the reason if it is not available. */
bool conv_has_gemm(ReticleError *error);
