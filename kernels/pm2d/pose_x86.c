/* The pose kernels with AVX2 and AVX-512.
 *
 * window: each 128-bit lane holds the 4x4 window of one feature.
 * probe:  each lane is one probe, and does the reference's arithmetic in the same order. */
#include "core/x86.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

#define WINDOWS_PER_VEC (VEC_BYTES / 16)
/* So many features' agreement fits the byte counters. */
#define FEATURES_PER_ROUND (UINT8_MAX / PM2D_FULL_AGREEMENT * WINDOWS_PER_VEC)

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

ALWAYS_INLINE __m256i load_two_windows(const uint32_t *origin, const int32_t *offsets)
{
    return _mm256_loadu2_m128i((const __m128i *)(origin + offsets[1]),
                               (const __m128i *)(origin + offsets[0]));
}

#if VEC_BYTES == 64
#define load_windows(origin, offsets) \
    vec_join_halves(load_two_windows(origin, offsets), load_two_windows(origin, (offsets) + 2))
#define load_directions(directions) _mm512_set1_epi32(*(const LooseS32 *)(directions))
#define sum_windows(words) _mm256_add_epi16(vec_low_half(words), vec_high_half(words))
#else
#define load_windows load_two_windows
#define load_directions(directions) _mm256_set1_epi16(*(const LooseS16 *)(directions))
#define sum_windows(words) (words)
#endif

static void window(const uint32_t *origin, const Pm2dWindowFeatures *features, uint16_t sums[16])
{
    static const uint8_t agreement[16] = PM2D_AGREEMENT;
    static const uint64_t lanes[8] = {0,
                                      0,
                                      0x0101010101010101,
                                      0x0101010101010101,
                                      0x0202020202020202,
                                      0x0202020202020202,
                                      0x0303030303030303,
                                      0x0303030303030303};
    const Vec table = vec_repeat128(_mm_loadu_si128((const __m128i *)agreement)),
              own_lane = vec_load(lanes);
    const Vec bias = MM(set1_epi8)((char)(PM2D_AGREEMENT_CENTRE - features->turn)),
              mask = MM(set1_epi8)((char)features->mask);
    Vec totals = vec_zero();
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (int i = first; i < end; i += WINDOWS_PER_VEC) {
            const Vec found = load_windows(origin, features->offsets + i);
            const Vec expected =
                MM(shuffle_epi8)(load_directions(features->directions + i), own_lane);
            const Vec difference = MM(sub_epi8)(MM(add_epi8)(found, bias), expected) & mask;
            const Vec index = MM(min_epu8)(difference, MM(set1_epi8)(15)) |
                              (found & MM(set1_epi8)((char)RETICLE_PM2D_NO_EDGE));
            counters = MM(add_epi8)(counters, MM(shuffle_epi8)(table, index));
        }
        totals = MM(add_epi16)(totals, MM(add_epi16)(MM(cvtepu8_epi16)(vec_low_half(counters)),
                                                     MM(cvtepu8_epi16)(vec_high_half(counters))));
    }
    _mm256_storeu_si256((__m256i *)sums, sum_windows(totals));
}

/* Between the two lowest bytes of each lane. */
ALWAYS_INLINE VecF interpolate(Vec pixels, VecF fraction)
{
    const Vec byte = MM(set1_epi32)(0xff);
    const VecF left = MM(cvtepi32_ps)(pixels & byte),
               right = MM(cvtepi32_ps)(MM(srli_epi32)(pixels, 8) & byte);
    return left + fraction * (right - left);
}

ALWAYS_INLINE VecF sample(const ReticleImage *grey, VecF x, VecF y)
{
    x = MM(min_ps)(MM(max_ps)(x, MM(setzero_ps)()), MM(set1_ps)((float)(grey->width - 1)));
    y = MM(min_ps)(MM(max_ps)(y, MM(setzero_ps)()), MM(set1_ps)((float)(grey->height - 1)));
    const Vec left = MM(min_epi32)(MM(cvttps_epi32)(x), MM(set1_epi32)(grey->width - 2));
    const Vec top = MM(min_epi32)(MM(cvttps_epi32)(y), MM(set1_epi32)(grey->height - 2));
    /* A gather reads four bytes, which must lie within the row. */
    const Vec start = MM(min_epi32)(left, MM(set1_epi32)(grey->width - 4));
    const Vec shift = MM(slli_epi32)(MM(sub_epi32)(left, start), 3);
    const Vec offsets =
        MM(add_epi32)(MM(mullo_epi32)(top, MM(set1_epi32)((int)grey->stride)), start);
    const VecF fx = x - MM(cvtepi32_ps)(left), fy = y - MM(cvtepi32_ps)(top);
    const VecF above = interpolate(MM(srlv_epi32)(vec_gather32(grey->data, offsets), shift), fx);
    const VecF below =
        interpolate(MM(srlv_epi32)(vec_gather32(reticle_image_row(grey, 1), offsets), shift), fx);
    return above + fy * (below - above);
}

static void probe_vector(const ReticleImage *grey, Pm2dProbes *probes, int i)
{
    static const float nearness[] = PM2D_NEARNESS;
    const VecF nx = MM(loadu_ps)(probes->nx + i), ny = MM(loadu_ps)(probes->ny + i),
               zero = MM(setzero_ps)();
    const int centre = probes->reach + 2;
    VecF sum[2 * PM2D_MAX_REACH + 5], difference[2 * PM2D_MAX_REACH + 5],
        rise[2 * PM2D_MAX_REACH + 5];
    for (int t = 0; t <= 2 * centre; t++) {
        const VecF x = MM(loadu_ps)(probes->x + i) + (float)(t - centre) * nx,
                   y = MM(loadu_ps)(probes->y + i) + (float)(t - centre) * ny;
        const VecF a = sample(grey, x - PM2D_PROBE_SIDE * ny, y + PM2D_PROBE_SIDE * nx);
        const VecF b = sample(grey, x + PM2D_PROBE_SIDE * ny, y - PM2D_PROBE_SIDE * nx);
        sum[t] = a + b;
        difference[t] = a - b;
    }
    for (int t = 1; t < 2 * centre; t++) {
        rise[t] = sum[t + 1] - sum[t - 1];
        if (probes->either_sign)
            rise[t] = MM(andnot_ps)(MM(set1_ps)(-0.0F), rise[t]);
    }

    VecF best = zero, offset = MM(set1_ps)(PM2D_NO_PEAK), along = rise[centre],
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
    MM(storeu_ps)(probes->offset + i, offset);
    MM(storeu_ps)(probes->along + i, along * 0.25F);
    MM(storeu_ps)(probes->across + i, across * (0.125F / PM2D_PROBE_SIDE));
    MM(storeu_ps)(probes->step + i, (sum[centre + 2] - sum[centre - 2]) * 0.5F);
}

static void probe(const ReticleImage *grey, Pm2dProbes *probes)
{
    if (grey->width < 4 || grey->height < 2) {
        pm2d_pose_c.probe(grey, probes);
        return;
    }
    for (int i = 0; i < probes->n; i += VEC_32)
        probe_vector(grey, probes, i);
}

void TIER(pm2d_pose_dsp_init)(Pm2dPoseDsp *dsp)
{
    *dsp = (Pm2dPoseDsp){make_quads, window, probe};
}
