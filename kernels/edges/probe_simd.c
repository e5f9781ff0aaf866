/* The probe kernel with NEON, AVX2 and AVX-512. Each lane is one point, and does the
 * reference's arithmetic in the same order. Only bilinear sampling differs between the instruction
 * sets. */
#include <assert.h>

#include "edges/probe.h"
#include "edges/sample_simd.h"

/* Does edge_probe_point() for one vector of probes, from probe `i` on. */
ALWAYS_INLINE void probe_vector(const ReticleImage *grey, EdgeProbes *probes, int i, int reach,
                                bool near_border)
{
    const float nearness[] = {1, PROBE_WEIGHT_AT_1, PROBE_WEIGHT_AT_2, PROBE_WEIGHT_AT_3};
    const VecF nx = vec_loadf(probes->nx + i), ny = vec_loadf(probes->ny + i), zero = vec_setf(0);
    const int centre = reach + 2;
    VecF sum[EDGE_MAX_SAMPLES], difference[EDGE_MAX_SAMPLES], rise[EDGE_MAX_SAMPLES];
    for (int t = 0; t <= 2 * centre; t++) {
        const VecF x = vec_loadf(probes->x + i) + (float)(t - centre) * nx,
                   y = vec_loadf(probes->y + i) + (float)(t - centre) * ny;
        const VecF a =
            sample(grey, x - PROBE_SIDE_OFFSET * ny, y + PROBE_SIDE_OFFSET * nx, near_border);
        const VecF b =
            sample(grey, x + PROBE_SIDE_OFFSET * ny, y - PROBE_SIDE_OFFSET * nx, near_border);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++) {
        rise[t] = sum[t + 1] - sum[t - 1];
        if (probes->either_sign)
            rise[t] = vec_absf(rise[t]);
    }

    VecF best = zero, offset = vec_setf(EDGE_NO_PEAK), along = rise[centre],
         across = difference[centre - 1] + 2.0F * difference[centre] + difference[centre + 1];
    for (int t = 2; t <= 2 * centre - 2; t++) {
        const VecF merit = rise[t] * nearness[t < centre ? centre - t : t - centre];
        const Vec better = ~vec_greaterf(rise[t - 1], rise[t]) &
                           vec_greaterf(rise[t], rise[t + 1]) & vec_greaterf(merit, best);
        const VecF left = rise[t] - rise[t - 1], right = rise[t] - rise[t + 1];
        best = vec_selectf(better, merit, best);
        offset = vec_selectf(better, (float)(t - centre) + 0.5F * (left - right) / (left + right),
                             offset);
        along = vec_selectf(better, rise[t], along);
        across = vec_selectf(better, difference[t - 1] + 2.0F * difference[t] + difference[t + 1],
                             across);
    }
    vec_storef(probes->offset + i, offset);
    vec_storef(probes->along + i, along * 0.25F);
    vec_storef(probes->across + i, across * (0.125F / PROBE_SIDE_OFFSET));
    vec_storef(probes->step + i,
               (sum[centre + PROBE_STEP_DISTANCE] - sum[centre - PROBE_STEP_DISTANCE]) * 0.5F);
}

/* Returns whether any probe of a vector may sample so near the border that the four bytes loaded
 * there are not all pixels of the image. */
static bool is_near_border(const ReticleImage *grey, const EdgeProbes *probes, int i)
{
    const float margin = (float)probes->reach + 3;
    const VecF x = vec_loadf(probes->x + i), y = vec_loadf(probes->y + i);
    return vec_nonzero_bytes(vec_greaterf(vec_setf(margin), vec_minf(x, y)) |
                             vec_greaterf(x, vec_setf((float)grey->width - margin - 4)) |
                             vec_greaterf(y, vec_setf((float)grey->height - margin - 2))) != 0;
}

static void probe(const ReticleImage *grey, EdgeProbes *probes)
{
    assert(probes->n <= EDGE_MAX_PROBES && probes->reach <= EDGE_MAX_REACH);
    if (grey->width < 4 || grey->height < 2) {
        edge_dsp_c.probe(grey, probes);
        return;
    }
    const ReticleImage image = *grey; /* a local copy, which the compiler can keep in registers */
    for (int i = 0; i < probes->n; i += VEC_32) {
        if (is_near_border(&image, probes, i))
            probe_vector(&image, probes, i, probes->reach, true);
        else if (probes->reach == 1)
            probe_vector(&image, probes, i, 1, false);
        else
            probe_vector(&image, probes, i, probes->reach, false);
    }
}

void TIER(edge_dsp_init)(EdgeDsp *dsp)
{
    dsp->probe = probe;
}
