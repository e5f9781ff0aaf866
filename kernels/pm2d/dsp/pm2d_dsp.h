/* The leaf kernels of shape matching. */
#pragma once

#include "core/image.h"
#include "edges/probe.h"
#include "pm2d/tuning.h"

/* tan(k * 45 / 8 degrees) in 65536ths, for k = 1 to 7: the directions' borders in an octant. */
#define PM2D_TANGENTS                                  \
    {                                                  \
        6455, 13036, 19880, 27146, 35030, 43790, 53784 \
    }

/* Without and with neighbours: the low byte of the signed form for each bin. */
#define PM2D_LOW_BITS                                                 \
    {                                                                 \
        {1, 2, 4, 8, 16, 32, 64, 128, 0, 0, 0, 0, 0, 0, 0, 0},        \
        {                                                             \
            3, 7, 14, 28, 56, 112, 224, 192, 128, 0, 0, 0, 0, 0, 0, 1 \
        }                                                             \
    }

/* Added to 1 - background, as the rescored score defines. */
#define PM2D_EPSILON 1e-6F

/* Row kernels. Those indexed by `wide` take the unsigned form at 0 and the signed form at 1. */
typedef struct {
    void (*halve)(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n);
    /* Reads one pixel before and after each row. `threshold` is in Sobel units, from 1. */
    void (*orient)(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                   int n, int threshold);
    void (*quantise[2])(const uint8_t *directions, void *bits, int n, bool neighbours);
    /* into |= a | b, on bytes, so it serves both forms. */
    void (*gather_bits)(uint8_t *into, const uint8_t *a, const uint8_t *b, int n);
    /* The OR of the even bytes, and above it that of the odd bytes. */
    uint16_t (*any_bits)(const uint8_t *bytes, int n);
    void (*density[2])(const void *bits, uint8_t *out, int n);
    /* sums += entering - leaving */
    void (*slide_sums)(uint32_t *sums, const uint8_t *entering, const uint8_t *leaving, int n);
    /* out = (end - start) / divisor */
    void (*box_means)(const uint32_t *start, const uint32_t *end, float divisor, float *out, int n);
} Pm2dMapsDsp;

/* Hit counts are worked out this many bytes of a plane at a time, in at most so many binary digits.
 */
#define PM2D_CHUNK 1024
#define PM2D_MAX_DIGITS 16
#define PM2D_FEATURE_GROUP 8
/* A vector may run this far past the bytes that were asked for. */
#define PM2D_OVERRUN 64

typedef struct {
    uint8_t digit[PM2D_MAX_DIGITS][PM2D_CHUNK] __attribute__((aligned(64)));
    int n_digits;
} Pm2dCounts;

typedef struct {
    /* hits += bit `bin` of each pixel: the definition of the score. */
    void (*add_hits[2])(const void *bits, int bin, uint16_t *hits, int n);
    /* Scores of a row, rescored unless `background` is NULL. Returns the largest. */
    float (*rate)(const uint16_t *hits, int n_features, const float *background, float *scores,
                  int n);

    /* The bit-sliced kernels, which sliced.h describes. Tiers that lack them have NULL here. */
    /* Bit k of plane b is bit b of rows[k], or 0 for a NULL row. Writes exactly `n` bytes a plane.
     */
    void (*slice[2])(const void *const rows[8], uint8_t *planes, size_t plane_size, int n);
    /* Adds up the bits at origin + offsets[i]. `n_offsets` is a multiple of PM2D_FEATURE_GROUP. */
    void (*count)(const uint8_t *origin, const ptrdiff_t *offsets, int n_offsets, int n_bytes,
                  Pm2dCounts *counts);
    /* The counts of one strip, as numbers. May overrun. */
    void (*unslice)(const Pm2dCounts *counts, int strip, uint16_t *hits, int n);
    /* Lists as 8 * byte + strip the positions whose count overflows when `boost` is added. */
    int (*overflowing)(const Pm2dCounts *counts, const uint8_t *boost, size_t plane_size,
                       int n_bytes, uint16_t *positions);
} Pm2dScoreDsp;

/* The index and the value of the peak of DESCENT_AGREEMENT. */
#define PM2D_AGREEMENT_CENTRE 7
#define PM2D_FULL_AGREEMENT 15

/* A variant for the window kernel. */
typedef struct {
    const int32_t *offsets;    /* in quads */
    const uint8_t *directions; /* 0 to 63 */
    int n;                     /* a multiple of 4, at most 4096 */
    uint8_t turn;              /* added to each direction: half a turn reverses the polarity */
    uint8_t mask;              /* differences count modulo mask + 1: 63, or 31 for any polarity */
} Pm2dWindowFeatures;

#define PM2D_UNKNOWNS 4 /* x, y, and the rim's travel by rotation and by scale */
#define PM2D_LANES 8    /* sums are kept in so many parts, so that vectors round alike */
typedef float Pm2dJacobian[PM2D_UNKNOWNS + 1]
                          [EDGE_OWN_PROBES]; /* by unknown, and last the offsets */
typedef double Pm2dSystem[PM2D_UNKNOWNS][PM2D_UNKNOWNS + 1];

typedef struct {
    /* A quad is the directions of four pixels one below the other, so a 4x4 window is 16 bytes. */
    void (*interleave)(const uint8_t *const rows[4], uint32_t *interleaved, int n);
    /* sums[4 * x + y] is the features' total agreement with the variant placed at origin + (x, y).
     */
    void (*window)(const uint32_t *origin, const Pm2dWindowFeatures *features, uint16_t sums[16]);
    /* The upper triangle of weighted least squares. `n` is a multiple of PM2D_LANES. */
    void (*normal_equations)(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system);
} Pm2dPoseDsp;

/* A table's kernel in portable code. The GPU has one version of each, and no tables. */
#ifdef RETICLE_ON_GPU
#define PM2D_DSP(table, name) pm2d_##name
#else
#define PM2D_DSP(table, name) (table).name
#endif

/* The references, which also take what the vector loops leave over. */
extern const Pm2dMapsDsp pm2d_maps_c;
extern const Pm2dScoreDsp pm2d_score_c;
extern const Pm2dPoseDsp pm2d_pose_c;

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

RETICLE_INLINE float pm2d_rescore(float score, float background)
{
    const float rescored = (score - background) / (1 - background + PM2D_EPSILON);
    return background < 1 && rescored > 0 ? rescored : 0;
}

#define PM2D_PEAK_ROUNDS 5

/* The threshold of a round of the search for peaks. */
static inline float pm2d_raised_threshold(float min_rescored, int round)
{
    static const float raises[PM2D_PEAK_ROUNDS] = {0, 0.25F, 0.5F, 0.75F, 0.9375F};
    return min_rescored + raises[round] * (1 - min_rescored);
}

/* The signed form's bin of a direction. The unsigned form's is that modulo 8. */
RETICLE_INLINE int pm2d_bin(int direction)
{
    return (direction + 2) >> 2 & 15;
}
