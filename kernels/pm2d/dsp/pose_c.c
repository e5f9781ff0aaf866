/* The plain C reference of the pose kernels: the descent's windows, and the normal equations of an
 * alignment. */
#include <assert.h>

#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

static void interleave(const uint8_t *const rows[4], uint32_t *interleaved, int n)
{
    for (int x = 0; x < n; x++)
        for (int k = 0; k < 4; k++)
            ((uint8_t *)&interleaved[x])[k] = rows[k][x];
}

static int window(const uint32_t *origin, const Pm2dWindowFeatures *features)
{
    assert(features->n % 4 == 0 && features->n <= 4096);
    static const uint8_t agreement[16] = DESCENT_AGREEMENT;
    int best = 0;
    for (int position = 0; position < 16; position++) {
        int sum = 0;
        for (int i = 0; i < features->n; i++) {
            const int found = ((const uint8_t *)(origin + features->offsets[i]))[position];
            const int difference =
                (found - features->directions[i] - features->reversal + PM2D_AGREEMENT_CENTRE) &
                features->mask;
            sum += found & RETICLE_PM2D_NO_EDGE ? 0 : agreement[min_int(difference, 15)];
        }
        best = max_int(best, sum << 4 | position);
    }
    return best;
}

static double weighted_product(const float *weights, const float *a, const float *b, int n)
{
    float parts[PM2D_LANES] = {0};
    for (int i = 0; i + PM2D_LANES <= n; i += PM2D_LANES)
        for (int lane = 0; lane < PM2D_LANES; lane++)
            parts[lane] += weights[i + lane] * a[i + lane] * b[i + lane];
    return pm2d_sum_lanes(parts);
}

static void normal_equations(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system)
{
    assert(n % PM2D_LANES == 0 && n <= EDGE_MAX_PROBES);
    for (int row = 0; row < PM2D_UNKNOWNS; row++)
        for (int column = row; column <= PM2D_UNKNOWNS; column++)
            system[row][column] = weighted_product(weights, rows[row], rows[column], n);
}

static void nonrigid_equations(const float *weights, Pm2dNonrigidJacobian rows, int n,
                               Pm2dNonrigidSystem system)
{
    assert(n % PM2D_LANES == 0 && n <= EDGE_MAX_PROBES);
    for (int row = 0; row <= PM2D_NONRIGID_UNKNOWNS; row++)
        for (int column = row; column <= PM2D_NONRIGID_UNKNOWNS; column++)
            system[row][column] = weighted_product(weights, rows[row], rows[column], n);
}

const Pm2dPoseDsp pm2d_pose_c = {interleave, window, normal_equations, nonrigid_equations};
