/* The leaf kernels of shape matching, in three tables: the per-pixel maps, scoring, and poses. The
 * *_c.c files are the reference, and dispatch.c overrides it with what this CPU supports. */
#pragma once

#include "core/image.h"
#include "edges/probe.h"
#include "pm2d/tuning.h"

/* The boundaries between the directions of one octant: tan(k * 45 / 8 degrees) in 65536ths, for k =
 * 1 to 7. */
#define PM2D_TANGENTS                                  \
    {                                                  \
        6455, 13036, 19880, 27146, 35030, 43790, 53784 \
    }

/* For each bin, the low byte of its signed form: first without the neighbouring bins, then with
 * them. */
#define PM2D_LOW_BITS                                                 \
    {                                                                 \
        {1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0},        \
        {                                                             \
            3, 7, 14, 28, 56, 112, 224, 192, 128, 0, 0, 0, 0, 0, 0, 1 \
        }                                                             \
    }

/* The 1e-6 in the definition of the rescored score: see pm2d/score.h. */
#define PM2D_EPSILON 1e-6F

/* The row kernels of pm2d/maps.h. Each writes `n` pixels. An array of two holds the kernel for the
 * unsigned form, and then the one for the signed form. */
typedef struct {
    void (*halve)(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n);
    /* Reads one pixel before and one after each row. `threshold` is in Sobel units, and at least
     * 1. */
    void (*orient)(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                   int n, int threshold);
    void (*quantise[2])(const uint8_t *directions, void *bits, int n, bool neighbours);
    /* Computes into |= a | b on `n` bytes, so it serves both forms. */
    void (*gather_bits)(uint8_t *into, const uint8_t *a, const uint8_t *b, int n);
    /* Returns the OR of the even bytes in the low byte, and that of the odd bytes in the high
     * byte. */
    uint16_t (*any_bits)(const uint8_t *bytes, int n);
    void (*density[2])(const void *bits, uint8_t *out, int n);
    /* Computes sums += entering - leaving. */
    void (*slide_sums)(uint32_t *sums, const uint8_t *entering, const uint8_t *leaving, int n);
    /* Sets sums[x] to the sum of the values up to and including values[x]. */
    void (*running_sums)(const uint32_t *values, uint32_t *sums, int n);
    /* Computes out = (end - start) / divisor. */
    void (*box_means)(const uint32_t *start, const uint32_t *end, float divisor, float *out, int n);
} Pm2dMapsDsp;

/* Hits are counted for PM2D_CHUNK bytes of a plane at a time, and for PM2D_FEATURE_GROUP features
 * at a time. A count has from PM2D_MIN_DIGITS to PM2D_MAX_DIGITS binary digits. */
#define PM2D_CHUNK 1024
#define PM2D_MIN_DIGITS 7
#define PM2D_MAX_DIGITS 16
#define PM2D_FEATURE_GROUP 8
/* A vector kernel may read or write this many bytes past those that were asked for. */
#define PM2D_OVERRUN 64

/* Bit-sliced hit counts: one plane for each binary digit, the lowest first. */
typedef struct {
    uint8_t digit[PM2D_MAX_DIGITS][PM2D_CHUNK] __attribute__((aligned(64)));
    int n_digits;
} Pm2dCounts;

/* The thresholds of a peak, from which the `biases` kernel finds the hits that a position needs. */
typedef struct {
    float n_features, min_score, min_rescored;
    int n_digits;
    int start; /* the value from which a count starts */
} Pm2dThresholds;

/* One variant, as the `find_enough` kernel reads it. The counts start from `start`. After the first
 * `n_screened` features, a position is given up unless its highest digit is set. */
typedef struct {
    const ptrdiff_t *offsets;
    int n_offsets, n_screened; /* multiples of PM2D_FEATURE_GROUP; `n_screened` may be 0 */
    int n_digits, start;
} Pm2dScreenedFeatures;

/* The entries of one position in non-maximum suppression, for four consecutive angles. */
typedef struct {
    uint32_t by_angle[4];
} Pm2dEntries;

typedef struct {
    /* Adds bit `bin` of each pixel to `hits`. This is the definition of the score. */
    void (*add_hits[2])(const void *bits, int bin, uint16_t *hits, int n);
    /* Converts a row of hits to scores, rescored unless `background` is NULL. Returns the
     * largest. */
    float (*score_row)(const uint16_t *hits, int n_features, const float *background, float *scores,
                       int n);
    /* Sets best[i] to each angle's largest entry in the 3x3 block whose top left is map[at[i]]. */
    void (*best_entries)(const Pm2dEntries *map, size_t stride, const size_t *at, Pm2dEntries *best,
                         int n);

    /* The rest are the bit-sliced kernels, whose layout score/sliced.h describes. They are NULL in
     * a tier that does not slice. */

    /* Sets bit k of plane b to bit b of rows[k], or to 0 for a NULL row. Writes exactly `n` bytes
     * of each plane. */
    void (*slice[2])(const void *const rows[8], uint8_t *planes, size_t plane_size, int n);
    /* Converts `n` features to their offsets in the planes. */
    void (*locate)(const int16_t *dx, const int16_t *dy, const uint8_t *bins, int stride,
                   size_t plane_size, ptrdiff_t *offsets, int n);
    /* Counts the set bits at origin + offsets[i]. `n_offsets` is a multiple of
     * PM2D_FEATURE_GROUP. */
    void (*count)(const uint8_t *origin, const ptrdiff_t *offsets, int n_offsets, int n_bytes,
                  Pm2dCounts *counts);
    /* Converts the counts of one strip to numbers. `hits` needs room for whole vectors. */
    void (*unslice)(const Pm2dCounts *counts, int strip, uint16_t *hits, int n);
    /* Computes the bias whose addition makes a position's count overflow if it has enough hits. It
     * may ask for one hit too few, but never for too many. */
    void (*biases)(const Pm2dThresholds *thresholds, const float *background, uint16_t *biases,
                   int n);
    /* Counts as `count` does, and lists the positions that pass the screen and overflow when the
     * bit-sliced `bias` is added. They come in rising order, each as 8 * byte + strip, and with its
     * hits. Returns their number. `positions` needs room for PM2D_OVERRUN more bytes. */
    int (*find_enough)(const uint8_t *origin, const Pm2dScreenedFeatures *features,
                       const uint8_t *bias, size_t plane_size, int n_bytes, uint16_t *positions,
                       uint16_t *hits);
} Pm2dScoreDsp;

/* The index and the value of the peak of DESCENT_AGREEMENT. */
#define PM2D_AGREEMENT_CENTRE 7
#define PM2D_FULL_AGREEMENT 15

/* A middle-level variant, as the window kernel reads it. */
typedef struct {
    const int32_t *offsets;    /* in words of the interleaved directions */
    const uint8_t *directions; /* 0 to 63 */
    int n;                     /* a multiple of 4, at most 4096 */
    uint8_t reversal;          /* added to each direction: 0, or 32 to reverse the polarity */
    uint8_t mask;              /* differences count modulo mask + 1: 63, or 31 for any polarity */
} Pm2dWindowFeatures;

/* The unknowns of an alignment are x, y, and the distances that rotation and scaling move the
 * model's rim. */
#define PM2D_UNKNOWNS 4
/* Sums are kept in this many partial sums, so that every instruction set rounds alike. */
#define PM2D_LANES 8

#ifndef RETICLE_ON_GPU
typedef float Pm2dLanes
    __attribute__((vector_size(PM2D_LANES * sizeof(float)), aligned(sizeof(float)), may_alias));
#endif

/* Adds up the partial sums, pairwise. */
RETICLE_INLINE float pm2d_sum_lanes(const float parts[PM2D_LANES])
{
    return ((parts[0] + parts[4]) + (parts[2] + parts[6])) +
           ((parts[1] + parts[5]) + (parts[3] + parts[7]));
}

/* For each unknown, the derivative of every probe's offset; the last row holds the offsets. */
typedef float Pm2dJacobian[PM2D_UNKNOWNS + 1][EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
/* The normal equations, with their right-hand side in the last column. */
typedef double Pm2dSystem[PM2D_UNKNOWNS][PM2D_UNKNOWNS + 1];

/* A non-rigid alignment has five more unknowns: see model/nonrigid.c. Its system has a further row,
 * which ends with the weighted sum of the squared offsets. */
#define PM2D_NONRIGID_UNKNOWNS 9
typedef float Pm2dNonrigidJacobian[PM2D_NONRIGID_UNKNOWNS + 1][EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
typedef double Pm2dNonrigidSystem[PM2D_NONRIGID_UNKNOWNS + 1][PM2D_NONRIGID_UNKNOWNS + 1];

typedef struct {
    /* Interleaves four rows of directions: word x gets pixel x of each. A 4x4 window is then 16
     * consecutive bytes. */
    void (*interleave)(const uint8_t *const rows[4], uint32_t *interleaved, int n);
    /* Places the variant at origin + (x, y) for x and y from 0 to 3, and totals the agreement of
     * its features with the directions. Returns the largest of total << 4 | 4 * x + y. */
    int (*window)(const uint32_t *origin, const Pm2dWindowFeatures *features);
    /* Computes the upper triangle of the weighted normal equations. `n` is a multiple of
     * PM2D_LANES. */
    void (*normal_equations)(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system);
    void (*nonrigid_equations)(const float *weights, Pm2dNonrigidJacobian rows, int n,
                               Pm2dNonrigidSystem system);
} Pm2dPoseDsp;

/* Names a table's kernel in portable code. The GPU has one version of each, and no tables. */
#ifdef RETICLE_ON_GPU
#define PM2D_DSP(table, name) pm2d_##name
#else
#define PM2D_DSP(table, name) (table).name
#endif

/* The C references. The vector kernels also call them for rows shorter than a vector. */
extern const Pm2dMapsDsp pm2d_maps_c;
extern const Pm2dScoreDsp pm2d_score_c;
extern const Pm2dPoseDsp pm2d_pose_c;

/* The second of these calls the first for rows shorter than its vector. */
void pm2d_orient_avx2(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                      int n, int threshold);
void pm2d_orient_avx512(const uint8_t *above, const uint8_t *row, const uint8_t *below,
                        uint8_t *out, int n, int threshold);

/* The functions without a suffix fill a table for this CPU, by calling the others. */
void pm2d_maps_dsp_init(Pm2dMapsDsp *dsp);
void pm2d_maps_dsp_init_neon(Pm2dMapsDsp *dsp);
void pm2d_maps_dsp_init_avx2(Pm2dMapsDsp *dsp);
void pm2d_maps_dsp_init_avx512(Pm2dMapsDsp *dsp);
void pm2d_score_dsp_init(Pm2dScoreDsp *dsp);
void pm2d_score_dsp_init_neon(Pm2dScoreDsp *dsp);
void pm2d_score_dsp_init_avx2(Pm2dScoreDsp *dsp);
void pm2d_score_dsp_init_avx512(Pm2dScoreDsp *dsp);
void pm2d_pose_dsp_init(Pm2dPoseDsp *dsp);
void pm2d_pose_dsp_init_neon(Pm2dPoseDsp *dsp);
void pm2d_pose_dsp_init_avx2(Pm2dPoseDsp *dsp);
void pm2d_pose_dsp_init_avx512(Pm2dPoseDsp *dsp);

/* Returns the rescored score that pm2d/score.h defines. */
RETICLE_INLINE float pm2d_rescore(float score, float background)
{
    const float rescored = (score - background) / (1 - background + PM2D_EPSILON);
    return background < 1 && rescored > 0 ? rescored : 0;
}

/* The most times that a variant is searched for peaks: see ReticlePm2dPeakQuery.max_passing. */
#define PM2D_PEAK_ROUNDS 5

/* Returns the threshold on the rescored score in one of those rounds. */
static inline float pm2d_raised_threshold(float min_rescored, int round)
{
    static const float raises[PM2D_PEAK_ROUNDS] = {0, 0.25F, 0.5F, 0.75F, 0.9375F};
    return min_rescored + raises[round] * (1 - min_rescored);
}

/* Returns a direction's bin in the signed form. Its bin in the unsigned form is that modulo 8. */
RETICLE_INLINE int pm2d_bin(int direction)
{
    return (direction + 2) >> 2 & 15;
}
