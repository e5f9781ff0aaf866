/* The loops of inspect_dsp.h in plain C. Each tier compiles them with its own way of sampling, and
 * the compiler vectorises the rest over the lanes. */
#pragma once

#include <assert.h>
#include <math.h>

#include "core/util.h"
#include "edges/probe.h"
#include "inspect/inspect_dsp.h"

/* Samples INSPECT_LANES points. */
typedef void (*InspectSampler)(const ReticleImage *frame, const float *x, const float *y,
                               float *out);

static inline void inspect_sample_plainly(const ReticleImage *frame, const float *x, const float *y,
                                          float *out)
{
    for (int i = 0; i < INSPECT_LANES; i++)
        out[i] = edge_sample_of(frame->format == RETICLE_FORMAT_U16, frame, x[i], y[i]);
}

typedef float InspectLanes[INSPECT_LANES];

/* Chooses among the peaks of `sign` times the slope. Both profiles are indexed from the point. */
ALWAYS_INLINE void inspect_find_edges(InspectLanes *slopes, InspectLanes *greys,
                                      InspectDirection direction, InspectProbes *probes)
{
    const int reach = probes->reach;
    const float sign = direction == INSPECT_RISING ? 1 : -1;
    InspectEdgeLanes *edges = &probes->edges[direction];
    InspectLanes enough = {0}, best = {0}, at = {0}, before = {0}, peak = {0}, after = {0},
                 level = {0};
    for (int t = -reach; t <= reach; t++)
        for (int i = 0; i < INSPECT_LANES; i++)
            enough[i] = max_float(enough[i], probes->min_share[i] * sign * slopes[t][i]);
    for (int t = -reach; t <= reach; t++) {
        /* This only breaks the ties among the peaks that are steep enough. */
        const float nearness = 1 - 1e-3F * fabsf((float)t);
        for (int i = 0; i < INSPECT_LANES; i++) {
            const float left = sign * slopes[t - 1][i], slope = sign * slopes[t][i],
                        right = sign * slopes[t + 1][i];
            const float merit = min_float(slope, enough[i]) * nearness,
                        grey = 0.5F * (greys[t][i] + greys[t + 1][i]);
            const bool is_better = (slope >= left) & (slope > right) & (merit > best[i]);
            best[i] = is_better ? merit : best[i];
            at[i] = is_better ? (float)t : at[i];
            before[i] = is_better ? left : before[i];
            peak[i] = is_better ? slope : peak[i];
            after[i] = is_better ? right : after[i];
            level[i] = is_better ? grey : level[i];
        }
    }
    for (int i = 0; i < INSPECT_LANES; i++) {
        const float bend = (peak[i] - before[i]) + (peak[i] - after[i]),
                    shift = 0.5F * (after[i] - before[i]) / max_float(bend, 1e-12F);
        edges->offset[i] = at[i] + shift;
        edges->slope[i] = peak[i];
        edges->bend[i] = bend;
        edges->level[i] = level[i] + sign * shift * peak[i];
    }
}

/* greys[t] lies t - 0.5 steps from the point, and slopes[t] at t steps. The slope is the difference
 * of neighbouring samples, smoothed with the weights 1, 2, 1. */
ALWAYS_INLINE void inspect_probe_with(InspectSampler sample_lanes, const ReticleImage *frame,
                                      InspectProbes *probes)
{
    const int reach = probes->reach;
    assert(reach >= 1 && reach <= INSPECT_MAX_REACH);
    InspectLanes grey_memory[2 * INSPECT_MAX_REACH + 6], slope_memory[2 * INSPECT_MAX_REACH + 3];
    InspectLanes *greys = grey_memory + reach + 2, *slopes = slope_memory + reach + 1;
    for (int t = -reach - 2; t <= reach + 3; t++) {
        InspectLanes x, y;
        for (int i = 0; i < INSPECT_LANES; i++) {
            x[i] = probes->x[i] + ((float)t - 0.5F) * probes->dx[i];
            y[i] = probes->y[i] + ((float)t - 0.5F) * probes->dy[i];
        }
        sample_lanes(frame, x, y, greys[t]);
    }
    for (int t = -reach - 1; t <= reach + 1; t++)
        for (int i = 0; i < INSPECT_LANES; i++)
            slopes[t][i] =
                0.25F * ((greys[t + 2][i] + greys[t + 1][i]) - (greys[t][i] + greys[t - 1][i]));
    inspect_find_edges(slopes, greys, INSPECT_RISING, probes);
    inspect_find_edges(slopes, greys, INSPECT_FALLING, probes);
    for (int i = 0; i < INSPECT_LANES; i++)
        probes->middle[i] = 0.5F * (greys[0][i] + greys[1][i]);
}

ALWAYS_INLINE void inspect_warp_row_with(InspectSampler sample_lanes, const ReticleImage *frame,
                                         const float *xs, const float *ys, InspectShading shading,
                                         uint8_t *out, int n_cells)
{
    for (ptrdiff_t cell = 0; cell < n_cells; cell++) {
        InspectLanes x, y;
        for (int i = 0; i < INSPECT_LANES; i++) {
            const float along = (float)i / INSPECT_LANES;
            x[i] = xs[cell] + along * (xs[cell + 1] - xs[cell]);
            y[i] = ys[cell] + along * (ys[cell + 1] - ys[cell]);
        }
        InspectLanes greys;
        sample_lanes(frame, x, y, greys);
        for (int i = 0; i < INSPECT_LANES; i++) {
            const float at = (float)(cell * INSPECT_LANES) + (float)i,
                        base = shading.base[0] + at * (shading.base[1] + at * shading.base[2]),
                        grey = (greys[i] - base) / (shading.gain[0] + at * shading.gain[1]);
            /* The order of the bounds turns NaN into 0. */
            out[cell * INSPECT_LANES + i] =
                (uint8_t)(int)min_float(max_float(grey + 128.5F, 0), UINT8_MAX);
        }
    }
}
