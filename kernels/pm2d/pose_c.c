/* The plain C reference of the kernels that settle a candidate's pose. */
#include <math.h>

#include "core/util.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

static void make_quads(const uint8_t *const rows[4], uint32_t *quads, int n)
{
    for (int x = 0; x < n; x++)
        for (int k = 0; k < 4; k++)
            ((uint8_t *)&quads[x])[k] = rows[k][x];
}

static void window(const uint32_t *origin, const Pm2dWindowFeatures *features, uint16_t sums[16])
{
    static const uint8_t agreement[16] = PM2D_AGREEMENT;
    for (int position = 0; position < 16; position++) {
        unsigned sum = 0;
        for (int i = 0; i < features->n; i++) {
            const int found = ((const uint8_t *)(origin + features->offsets[i]))[position];
            const int difference =
                (found - features->directions[i] - features->turn + PM2D_AGREEMENT_CENTRE) &
                features->mask;
            sum += found & RETICLE_PM2D_NO_EDGE ? 0 : agreement[min_int(difference, 15)];
        }
        sums[position] = (uint16_t)sum;
    }
}

static float sample(const ReticleImage *grey, float x, float y)
{
    x = min_float(max_float(x, 0), (float)(grey->width - 1));
    y = min_float(max_float(y, 0), (float)(grey->height - 1));
    const int left = min_int((int)x, max_int(grey->width - 2, 0)),
              right = min_int(left + 1, grey->width - 1);
    const int top = min_int((int)y, max_int(grey->height - 2, 0));
    const uint8_t *upper = reticle_image_row(grey, top),
                  *lower = reticle_image_row(grey, min_int(top + 1, grey->height - 1));
    const float fx = x - (float)left, fy = y - (float)top;
    const float above = (float)upper[left] + fx * ((float)upper[right] - (float)upper[left]);
    const float below = (float)lower[left] + fx * ((float)lower[right] - (float)lower[left]);
    return above + fy * (below - above);
}

static void probe_point(const ReticleImage *grey, Pm2dProbes *probes, int i)
{
    static const float nearness[] = PM2D_NEARNESS;
    const float nx = probes->nx[i], ny = probes->ny[i];
    const int centre = probes->reach + 2;
    float sum[2 * PM2D_MAX_REACH + 5] = {0}, difference[2 * PM2D_MAX_REACH + 5] = {0},
                                   rise[2 * PM2D_MAX_REACH + 5] = {0};
    for (int t = 0; t <= 2 * centre; t++) {
        const float x = probes->x[i] + (float)(t - centre) * nx,
                    y = probes->y[i] + (float)(t - centre) * ny;
        const float a = sample(grey, x - PM2D_PROBE_SIDE * ny, y + PM2D_PROBE_SIDE * nx);
        const float b = sample(grey, x + PM2D_PROBE_SIDE * ny, y - PM2D_PROBE_SIDE * nx);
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

static void probe(const ReticleImage *grey, Pm2dProbes *probes)
{
    for (int i = 0; i < probes->n; i++)
        probe_point(grey, probes, i);
}

static double weighted_product(const float *weights, const float *a, const float *b, int n)
{
    float parts[PM2D_LANES] = {0};
    for (int i = 0; i + PM2D_LANES <= n; i += PM2D_LANES)
        for (int lane = 0; lane < PM2D_LANES; lane++)
            parts[lane] += weights[i + lane] * a[i + lane] * b[i + lane];
    double sum = 0;
    for (int lane = 0; lane < PM2D_LANES; lane++)
        sum += parts[lane];
    return sum;
}

static void normal_equations(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system)
{
    for (int row = 0; row < PM2D_UNKNOWNS; row++)
        for (int column = row; column <= PM2D_UNKNOWNS; column++)
            system[row][column] = weighted_product(weights, rows[row], rows[column], n);
}

const Pm2dPoseDsp pm2d_pose_c = {make_quads, window, probe, normal_equations};
