/* The probe and warp kernels with NEON, AVX2 and AVX-512. Each lane is one point, and does the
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

/* The pixels of a row that are warped at a time. */
#define WARP_CHUNK 64

typedef float Cell
    __attribute__((vector_size(EDGE_WARP_CELL * sizeof(float)), aligned(sizeof(float)), may_alias));

/* Warps WARP_CHUNK pixels. */
ALWAYS_INLINE void warp_chunk(const ReticleImage *grey, const float *xs, const float *ys,
                              uint8_t *out)
{
    const Cell along = (Cell){0, 1, 2, 3, 4, 5, 6, 7} / EDGE_WARP_CELL;
    float x[WARP_CHUNK], y[WARP_CHUNK], values[WARP_CHUNK];
    for (ptrdiff_t cell = 0; cell < WARP_CHUNK / EDGE_WARP_CELL; cell++) {
        *(Cell *)(x + cell * EDGE_WARP_CELL) = xs[cell] + along * (xs[cell + 1] - xs[cell]);
        *(Cell *)(y + cell * EDGE_WARP_CELL) = ys[cell] + along * (ys[cell + 1] - ys[cell]);
    }
    const VecF right = vec_setf((float)grey->width - 4), bottom = vec_setf((float)grey->height - 2);
    for (int i = 0; i < WARP_CHUNK; i += VEC_32) {
        const VecF u = vec_loadf(x + i), v = vec_loadf(y + i);
        if (vec_nonzero_bytes(vec_greaterf(vec_setf(0), vec_minf(u, v)) | vec_greaterf(u, right) |
                              vec_greaterf(v, bottom)))
            vec_storef(values + i, sample(grey, u, v, true));
        else
            vec_storef(values + i, sample(grey, u, v, false));
    }
    for (int i = 0; i < WARP_CHUNK; i++)
        out[i] = (uint8_t)(int)(values[i] + 0.5F);
}

static void warp_row(const ReticleImage *grey, const float *xs, const float *ys, uint8_t *out,
                     int n)
{
    const ReticleImage image = *grey;
    int done = 0;
    for (; image.width >= 4 && image.height >= 2 && done + WARP_CHUNK <= n; done += WARP_CHUNK)
        warp_chunk(&image, xs + done / EDGE_WARP_CELL, ys + done / EDGE_WARP_CELL, out + done);
    /* The last whole cells are warped once more, as the end of a chunk. */
    const int whole = n / EDGE_WARP_CELL * EDGE_WARP_CELL, first = whole - WARP_CHUNK;
    if (done > 0 && done < whole) {
        warp_chunk(&image, xs + first / EDGE_WARP_CELL, ys + first / EDGE_WARP_CELL, out + first);
        done = whole;
    }
    edge_dsp_c.warp_row(grey, xs + done / EDGE_WARP_CELL, ys + done / EDGE_WARP_CELL, out + done,
                        n - done);
}

void TIER(edge_dsp_init)(EdgeDsp *dsp)
{
    dsp->probe = probe;
    dsp->warp_row = warp_row;
}
