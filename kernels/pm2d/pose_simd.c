/* The pose kernels. In a probe each lane is one point, and does the reference's arithmetic in the
 * same order. */
#ifdef __aarch64__
#include "pm2d/pose_neon.h"
#else
#include "pm2d/pose_x86.h"
#endif

static void make_quads(const uint8_t *const rows[4], uint32_t *quads, int n)
{
    if (n < VEC_BYTES) {
        pm2d_pose_c.make_quads(rows, quads, n);
        return;
    }
    for (int done = 0; done < n; done += VEC_BYTES) {
        const int x = min_int(done, n - VEC_BYTES);
        Vec upper[2], lower[2], out[4];
        vec_zip(1, vec_load(rows[0] + x), vec_load(rows[1] + x), &upper[0], &upper[1]);
        vec_zip(1, vec_load(rows[2] + x), vec_load(rows[3] + x), &lower[0], &lower[1]);
        vec_zip(2, upper[0], lower[0], &out[0], &out[1]);
        vec_zip(2, upper[1], lower[1], &out[2], &out[3]);
        for (ptrdiff_t k = 0; k < 4; k++)
            vec_store(quads + x + k * VEC_32, out[k]);
    }
}

ALWAYS_INLINE void probe_vector(const ReticleImage *grey, Pm2dProbes *probes, int i, int reach,
                                bool near_border)
{
    static const float nearness[] = PM2D_NEARNESS;
    const VecF nx = vec_loadf(probes->nx + i), ny = vec_loadf(probes->ny + i), zero = vec_setf(0);
    const int centre = reach + 2;
    VecF sum[2 * PM2D_MAX_REACH + 5], difference[2 * PM2D_MAX_REACH + 5],
        rise[2 * PM2D_MAX_REACH + 5];
    for (int t = 0; t <= 2 * centre; t++) {
        const VecF x = vec_loadf(probes->x + i) + (float)(t - centre) * nx,
                   y = vec_loadf(probes->y + i) + (float)(t - centre) * ny;
        const VecF a =
            sample(grey, x - PM2D_PROBE_SIDE * ny, y + PM2D_PROBE_SIDE * nx, near_border);
        const VecF b =
            sample(grey, x + PM2D_PROBE_SIDE * ny, y - PM2D_PROBE_SIDE * nx, near_border);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++) {
        rise[t] = sum[t + 1] - sum[t - 1];
        if (probes->either_sign)
            rise[t] = vec_absf(rise[t]);
    }

    VecF best = zero, offset = vec_setf(PM2D_NO_PEAK), along = rise[centre],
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
    vec_storef(probes->across + i, across * (0.125F / PM2D_PROBE_SIDE));
    vec_storef(probes->step + i, (sum[centre + 2] - sum[centre - 2]) * 0.5F);
}

/* Whether a vector of probes may come so near the border that four bytes from a sample on are not
 * all pixels. */
static bool is_near_border(const ReticleImage *grey, const Pm2dProbes *probes, int i)
{
    const float margin = (float)probes->reach + 3;
    const VecF x = vec_loadf(probes->x + i), y = vec_loadf(probes->y + i);
    return vec_nonzero_bytes(vec_greaterf(vec_setf(margin), vec_minf(x, y)) |
                             vec_greaterf(x, vec_setf((float)grey->width - margin - 4)) |
                             vec_greaterf(y, vec_setf((float)grey->height - margin - 2))) != 0;
}

static void probe(const ReticleImage *grey, Pm2dProbes *probes)
{
    if (grey->width < 4 || grey->height < 2) {
        pm2d_pose_c.probe(grey, probes);
        return;
    }
    const ReticleImage image = *grey; /* which no store can change */
    for (int i = 0; i < probes->n; i += VEC_32) {
        if (is_near_border(&image, probes, i))
            probe_vector(&image, probes, i, probes->reach, true);
        else if (probes->reach == 1)
            probe_vector(&image, probes, i, 1, false);
        else
            probe_vector(&image, probes, i, probes->reach, false);
    }
}

typedef float Lanes
    __attribute__((vector_size(PM2D_LANES * sizeof(float)), aligned(sizeof(float)), may_alias));

static void normal_equations(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system)
{
#pragma GCC unroll 4
    for (int row = 0; row < PM2D_UNKNOWNS; row++) {
        Lanes parts[PM2D_UNKNOWNS + 1] = {0};
        for (int i = 0; i < n; i += PM2D_LANES) {
            const Lanes weighted = *(const Lanes *)(weights + i) * *(const Lanes *)(rows[row] + i);
            for (int column = row; column <= PM2D_UNKNOWNS; column++)
                parts[column] += weighted * *(const Lanes *)(rows[column] + i);
        }
        for (int column = row; column <= PM2D_UNKNOWNS; column++) {
            system[row][column] = 0;
            for (int lane = 0; lane < PM2D_LANES; lane++)
                system[row][column] += parts[column][lane];
        }
    }
}

void TIER(pm2d_pose_dsp_init)(Pm2dPoseDsp *dsp)
{
    *dsp = (Pm2dPoseDsp){make_quads, window, probe, normal_equations};
}
