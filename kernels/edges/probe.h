/* Edge probes: each samples the grey levels along a normal through a point, and finds the nearby
 * edge to a fraction of a pixel.
 *
 * A probe is two parallel profiles, PROBE_SIDE_OFFSET to each side of the normal. Their sum gives
 * the slope along the normal, and their difference the slope across it. The inline functions here
 * are the definition, which the C reference and the CUDA kernels both compile. */
#pragma once

#include <math.h>

#include "core/image.h"
#include "core/thread_block.h"
#include "edges/gradient.h"
#include "edges/tuning.h"

/* The most probes in one call, and the most that one thread of a thread block holds. */
#define EDGE_MAX_PROBES 512
#define EDGE_OWN_PROBES (EDGE_MAX_PROBES / THREAD_BLOCK_SIZE)

/* The longest reach in pixels, and the samples of one profile at that reach. */
#define EDGE_MAX_REACH 3
#define EDGE_MAX_SAMPLES (2 * EDGE_MAX_REACH + 5)

/* The offset of a probe whose slope peaks nowhere within reach. Its slopes are then those at the
 * point itself. */
#define EDGE_NO_PEAK 64.0F

/* A set of probes, and their results. The vector kernels read and write whole vectors, so the
 * points from `n` up to the next multiple of 16 must hold finite numbers too. */
typedef struct {
    int n;
    int reach;        /* an edge is found up to `reach` + 0.5 pixels from the point */
    bool either_sign; /* if false, the grey level must rise along the normal */
    float x[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED, y[EDGE_OWN_PROBES];
    float nx[EDGE_OWN_PROBES], ny[EDGE_OWN_PROBES]; /* a unit normal */

    float offset[EDGE_OWN_PROBES]; /* from the point to the edge along the normal, in pixels */
    float along[EDGE_OWN_PROBES];  /* the edge's slope along the normal, in grey levels per pixel */
    float across[EDGE_OWN_PROBES]; /* its slope at right angles to the normal */
    float step[EDGE_OWN_PROBES];   /* the rise in grey level over the point: PROBE_STEP_DISTANCE */
} EdgeProbes;

typedef struct {
    /* Runs the probes on a U8 image that spans less than 2 GiB. */
    void (*probe)(const ReticleImage *grey, EdgeProbes *probes);
} EdgeDsp;

/* Names a table's kernel in portable code. The GPU has one version of each, and no tables. */
#ifdef RETICLE_ON_GPU
#define EDGE_DSP(table, name) edge_##name
#else
#define EDGE_DSP(table, name) (table).name
#endif

/* The C reference. */
extern const EdgeDsp edge_dsp_c;

/* Runs the probes on a U16 image, in plain C. */
void edge_probe_deep(const ReticleImage *grey, EdgeProbes *probes);

/* Fills the table for this CPU. */
void edge_dsp_init(EdgeDsp *dsp);
void edge_dsp_init_neon(EdgeDsp *dsp);
void edge_dsp_init_avx2(EdgeDsp *dsp);
void edge_dsp_init_avx512(EdgeDsp *dsp);

/* Returns the bilinear interpolation at (x, y) of a U8 image, or with `is_deep` of a U16 one.
 * Outside the image, the border pixels repeat. */
RETICLE_INLINE float edge_sample_of(bool is_deep, const ReticleImage *grey, float x, float y)
{
    x = min_float(max_float(x, 0), (float)(grey->width - 1));
    y = min_float(max_float(y, 0), (float)(grey->height - 1));
    const int left = min_int((int)x, max_int(grey->width - 2, 0)),
              right = min_int(left + 1, grey->width - 1);
    const int top = min_int((int)y, max_int(grey->height - 2, 0));
    const float fx = x - (float)left, fy = y - (float)top;
    float rows[2];
    for (int k = 0; k < 2; k++) {
        const void *row = reticle_image_row(grey, min_int(top + k, grey->height - 1));
        const UnalignedU16 *deep = (const UnalignedU16 *)row;
        const uint8_t *narrow = (const uint8_t *)row;
        const float a = (float)(is_deep ? deep[left] : narrow[left]),
                    b = (float)(is_deep ? deep[right] : narrow[right]);
        rows[k] = a + fx * (b - a);
    }
    return rows[0] + fy * (rows[1] - rows[0]);
}

RETICLE_INLINE float edge_sample(const ReticleImage *grey, float x, float y)
{
    return edge_sample_of(false, grey, x, y);
}

/* Runs probe `i`. Sample t of a profile lies t - `centre` pixels along the normal. */
RETICLE_INLINE void edge_probe_point(bool is_deep, const ReticleImage *grey, EdgeProbes *probes,
                                     int i)
{
    const float nearness[] = {1, PROBE_WEIGHT_AT_1, PROBE_WEIGHT_AT_2, PROBE_WEIGHT_AT_3};
    const float nx = probes->nx[i], ny = probes->ny[i];
    const int centre = probes->reach + 2;
    float sum[EDGE_MAX_SAMPLES] = {0}, difference[EDGE_MAX_SAMPLES] = {0};
    float rise[EDGE_MAX_SAMPLES] = {0};
    for (int t = 0; t <= 2 * centre; t++) {
        const float x = probes->x[i] + (float)(t - centre) * nx,
                    y = probes->y[i] + (float)(t - centre) * ny;
        const float a =
            edge_sample_of(is_deep, grey, x - PROBE_SIDE_OFFSET * ny, y + PROBE_SIDE_OFFSET * nx);
        const float b =
            edge_sample_of(is_deep, grey, x + PROBE_SIDE_OFFSET * ny, y - PROBE_SIDE_OFFSET * nx);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++)
        rise[t] = probes->either_sign ? fabsf(sum[t + 1] - sum[t - 1]) : sum[t + 1] - sum[t - 1];

    /* Of the local maxima of the slope, take the largest after weighting by distance. */
    float best = 0;
    int at = centre;
    probes->offset[i] = EDGE_NO_PEAK;
    for (int t = 2; t <= 2 * centre - 2; t++) {
        const float merit = rise[t] * nearness[t < centre ? centre - t : t - centre];
        if (rise[t - 1] > rise[t] || !(rise[t] > rise[t + 1]) || !(merit > best))
            continue;
        best = merit;
        at = t;
        probes->offset[i] =
            (float)(t - centre) + edge_parabola_peak(rise[t] - rise[t - 1], rise[t] - rise[t + 1]);
    }
    /* `rise` spans two pixels of two profiles. The sum of differences has a weight of four, and
     * spans twice the side offset. */
    probes->along[i] = rise[at] * 0.25F;
    probes->across[i] = (difference[at - 1] + 2.0F * difference[at] + difference[at + 1]) *
                        (0.125F / PROBE_SIDE_OFFSET);
    probes->step[i] =
        (sum[centre + PROBE_STEP_DISTANCE] - sum[centre - PROBE_STEP_DISTANCE]) * 0.5F;
}

RETICLE_INLINE void edge_probe(const ReticleImage *grey, EdgeProbes *probes)
{
    for (int i = 0; i < thread_block_n_own(probes->n); i++)
        edge_probe_point(false, grey, probes, i);
}
