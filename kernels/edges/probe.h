/* The definition of a probe, for the C reference and the CUDA kernels. */
#pragma once

#include <math.h>

#include "core/image.h"
#include "core/thread_block.h"
#include "edges/tuning.h"

#define EDGE_MAX_PROBES 512
#define EDGE_OWN_PROBES (EDGE_MAX_PROBES / THREAD_BLOCK_SIZE)
#define EDGE_MAX_REACH 3

/* The offset where the slope peaks nowhere within reach. The slopes are then the point's own. */
#define EDGE_NO_PEAK 64.0F

/* Probes for edges, and what they find. The vector kernels read and write whole vectors, so points
 * past `n` hold finite numbers too. */
typedef struct {
    int n;
    int reach;        /* an edge may lie this many pixels away, and half a one more */
    bool either_sign; /* else the grey level must rise along the normal */
    float x[EDGE_OWN_PROBES], y[EDGE_OWN_PROBES], nx[EDGE_OWN_PROBES],
        ny[EDGE_OWN_PROBES]; /* a unit normal */

    float offset[EDGE_OWN_PROBES]; /* of the edge along the normal, in pixels */
    float along[EDGE_OWN_PROBES];  /* its slope in grey levels per pixel */
    float across[EDGE_OWN_PROBES]; /* the slope at right angles to the normal, there */
    float step[EDGE_OWN_PROBES]; /* the grey level 2 pixels ahead of the point less that 2 behind */
} EdgeProbes;

typedef struct {
    /* Samples bilinearly, with the border repeated. The image spans less than 2 GiB. */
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

/* Fills the table for this CPU. */
void edge_dsp_init(EdgeDsp *dsp);
void edge_dsp_init_neon(EdgeDsp *dsp);
void edge_dsp_init_avx2(EdgeDsp *dsp);
void edge_dsp_init_avx512(EdgeDsp *dsp);

RETICLE_INLINE float edge_sample(const ReticleImage *grey, float x, float y)
{
    x = min_float(max_float(x, 0), (float)(grey->width - 1));
    y = min_float(max_float(y, 0), (float)(grey->height - 1));
    const int left = min_int((int)x, max_int(grey->width - 2, 0)),
              right = min_int(left + 1, grey->width - 1);
    const int top = min_int((int)y, max_int(grey->height - 2, 0));
    const uint8_t *upper = (const uint8_t *)reticle_image_row(grey, top),
                  *lower =
                      (const uint8_t *)reticle_image_row(grey, min_int(top + 1, grey->height - 1));
    const float fx = x - (float)left, fy = y - (float)top;
    const float above = (float)upper[left] + fx * ((float)upper[right] - (float)upper[left]);
    const float below = (float)lower[left] + fx * ((float)lower[right] - (float)lower[left]);
    return above + fy * (below - above);
}

RETICLE_INLINE void edge_probe_point(const ReticleImage *grey, EdgeProbes *probes, int i)
{
    const float nearness[] = {1, PROBE_WEIGHT_AT_1, PROBE_WEIGHT_AT_2, PROBE_WEIGHT_AT_3};
    const float nx = probes->nx[i], ny = probes->ny[i];
    const int centre = probes->reach + 2;
    float sum[2 * EDGE_MAX_REACH + 5] = {0}, difference[2 * EDGE_MAX_REACH + 5] = {0},
                                   rise[2 * EDGE_MAX_REACH + 5] = {0};
    for (int t = 0; t <= 2 * centre; t++) {
        const float x = probes->x[i] + (float)(t - centre) * nx,
                    y = probes->y[i] + (float)(t - centre) * ny;
        const float a = edge_sample(grey, x - PROBE_SIDE_OFFSET * ny, y + PROBE_SIDE_OFFSET * nx);
        const float b = edge_sample(grey, x + PROBE_SIDE_OFFSET * ny, y - PROBE_SIDE_OFFSET * nx);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++)
        rise[t] = probes->either_sign ? fabsf(sum[t + 1] - sum[t - 1]) : sum[t + 1] - sum[t - 1];

    float best = 0;
    int at = centre;
    probes->offset[i] = EDGE_NO_PEAK;
    for (int t = 2; t <= 2 * centre - 2; t++) {
        const float merit = rise[t] * nearness[t < centre ? centre - t : t - centre];
        if (rise[t - 1] > rise[t] || !(rise[t] > rise[t + 1]) || !(merit > best))
            continue;
        best = merit;
        at = t;
        /* The top of the parabola through three slopes. */
        const float left = rise[t] - rise[t - 1], right = rise[t] - rise[t + 1];
        probes->offset[i] = (float)(t - centre) + 0.5F * (left - right) / (left + right);
    }
    probes->along[i] = rise[at] * 0.25F;
    probes->across[i] = (difference[at - 1] + 2.0F * difference[at] + difference[at + 1]) *
                        (0.125F / PROBE_SIDE_OFFSET);
    probes->step[i] =
        (sum[centre + PROBE_STEP_DISTANCE] - sum[centre - PROBE_STEP_DISTANCE]) * 0.5F;
}

RETICLE_INLINE void edge_probe(const ReticleImage *grey, EdgeProbes *probes)
{
    for (int i = 0; i < thread_block_n_own(probes->n); i++)
        edge_probe_point(grey, probes, i);
}
