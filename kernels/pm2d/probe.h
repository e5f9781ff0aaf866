/* The definition of a probe, for the C reference and the CUDA kernels. */
#pragma once

#include <math.h>

#include "pm2d/pm2d_dsp.h"

RETICLE_INLINE float pm2d_sample(const ReticleImage *grey, float x, float y)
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

RETICLE_INLINE void pm2d_probe_point(const ReticleImage *grey, Pm2dProbes *probes, int i)
{
    const float nearness[] = PM2D_NEARNESS;
    const float nx = probes->nx[i], ny = probes->ny[i];
    const int centre = probes->reach + 2;
    float sum[2 * PM2D_MAX_REACH + 5] = {0}, difference[2 * PM2D_MAX_REACH + 5] = {0},
                                   rise[2 * PM2D_MAX_REACH + 5] = {0};
    for (int t = 0; t <= 2 * centre; t++) {
        const float x = probes->x[i] + (float)(t - centre) * nx,
                    y = probes->y[i] + (float)(t - centre) * ny;
        const float a = pm2d_sample(grey, x - PM2D_PROBE_SIDE * ny, y + PM2D_PROBE_SIDE * nx);
        const float b = pm2d_sample(grey, x + PM2D_PROBE_SIDE * ny, y - PM2D_PROBE_SIDE * nx);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++)
        rise[t] = probes->either_sign ? fabsf(sum[t + 1] - sum[t - 1]) : sum[t + 1] - sum[t - 1];

    float best = 0;
    int at = centre;
    probes->offset[i] = PM2D_NO_PEAK;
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
                        (0.125F / PM2D_PROBE_SIDE);
    probes->step[i] = (sum[centre + 2] - sum[centre - 2]) * 0.5F;
}

RETICLE_INLINE void pm2d_probe(const ReticleImage *grey, Pm2dProbes *probes)
{
    for (int i = 0; i < team_share(probes->n); i++)
        pm2d_probe_point(grey, probes, i);
}
