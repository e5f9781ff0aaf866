/* The pose kernels with NEON, AVX2 and AVX-512. In the window kernel, each 128 bits of a vector
 * hold the 4x4 window of one feature. */
#include <assert.h>

#include "core/simd.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/maps.h"

#ifdef __aarch64__

/* The agreement of this many features cannot overflow the byte counters. */
#define FEATURES_PER_ROUND (UINT8_MAX / PM2D_FULL_AGREEMENT)

static int window(const uint32_t *origin, const Pm2dWindowFeatures *features)
{
    static const uint8_t agreement[16] = DESCENT_AGREEMENT;
    const Vec table = vec_load(agreement),
              bias = vdupq_n_u8((uint8_t)(PM2D_AGREEMENT_CENTRE - features->reversal)),
              mask = vdupq_n_u8(features->mask), no_edge = vdupq_n_u8(RETICLE_PM2D_NO_EDGE);
    uint16x8_t left = vdupq_n_u16(0), right = left;
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (int i = first; i < end; i++) {
            const Vec found = vec_load(origin + features->offsets[i]);
            const Vec difference = (found + bias - vld1q_dup_u8(features->directions + i)) & mask;
            /* An index past the table selects 0. */
            counters += vqtbl1q_u8(table, difference | (found & no_edge));
        }
        left = vaddw_u8(left, vget_low_u8(counters));
        right = vaddw_high_u8(right, counters);
    }
    const uint16x8_t most = vdupq_n_u16(vmaxvq_u16(vmaxq_u16(left, right))),
                     positions = {0, 1, 2, 3, 4, 5, 6, 7};
    return most[0] << 4 | vmaxvq_u16(vmaxq_u16(vceqq_u16(left, most) & positions,
                                               vceqq_u16(right, most) & (positions + 8)));
}

#else /* x86 */

#define WINDOWS_PER_VEC (VEC_BYTES / 16)
/* The agreement of this many features cannot overflow the byte counters. */
#define FEATURES_PER_ROUND (16 * WINDOWS_PER_VEC)

ALWAYS_INLINE __m256i load_two_windows(const uint32_t *origin, const int32_t *offsets)
{
    return _mm256_loadu2_m128i((const __m128i *)(origin + offsets[1]),
                               (const __m128i *)(origin + offsets[0]));
}

#if VEC_BYTES == 64
#define load_windows(origin, offsets) \
    vec_join_halves(load_two_windows(origin, offsets), load_two_windows(origin, (offsets) + 2))
#define sum_windows(words) _mm256_add_epi16(vec_low_half(words), vec_high_half(words))
#else
#define load_windows load_two_windows
#define sum_windows(words) (words)
#endif

/* Returns the largest of sum << 4 | position. */
ALWAYS_INLINE int best_of(__m256i sums)
{
    const __m128i larger =
        _mm_max_epu16(_mm256_castsi256_si128(sums), _mm256_extracti128_si256(sums, 1));
    const __m128i most = ~_mm_minpos_epu16(~larger);
    const unsigned where =
        (unsigned)_mm256_movemask_epi8(_mm256_cmpeq_epi16(sums, _mm256_broadcastw_epi16(most)));
    return _mm_extract_epi16(most, 0) << 4 | (31 - __builtin_clz(where)) / 2;
}

static int window(const uint32_t *origin, const Pm2dWindowFeatures *features)
{
    static const uint8_t agreement[16] = DESCENT_AGREEMENT;
    static const uint64_t lanes[8] = {0,
                                      0,
                                      0x0101010101010101,
                                      0x0101010101010101,
                                      0x0202020202020202,
                                      0x0202020202020202,
                                      0x0303030303030303,
                                      0x0303030303030303};
    const Vec table = vec_repeat128(_mm_loadu_si128((const __m128i *)agreement)),
              bias = MM(set1_epi8)((char)(PM2D_AGREEMENT_CENTRE - features->reversal)),
              mask = MM(set1_epi8)((char)(features->mask | RETICLE_PM2D_NO_EDGE));
    Vec totals = vec_zero();
    for (int first = 0; first < features->n; first += FEATURES_PER_ROUND) {
        const int end = min_int(first + FEATURES_PER_ROUND, features->n);
        Vec counters = vec_zero();
        for (ptrdiff_t i = first; i < end; i += 4) {
            /* This value is kept below 64, so that adding it to a direction leaves the bit of
             * RETICLE_PM2D_NO_EDGE unchanged. */
            const Vec negated =
                MM(sub_epi8)(bias,
                             MM(set1_epi32)(*(const UnalignedS32 *)(features->directions + i))) &
                MM(set1_epi8)(63);
            for (ptrdiff_t k = 0; k < 4; k += WINDOWS_PER_VEC) {
                const Vec difference =
                    MM(add_epi8)(load_windows(origin, features->offsets + i + k),
                                 MM(shuffle_epi8)(negated, vec_load(lanes + 2 * k))) &
                    mask;
                /* Adding 0x70 sets the top bit of any difference from 16 on, which makes the
                 * shuffle give 0. */
                counters = MM(add_epi8)(
                    counters,
                    MM(shuffle_epi8)(table, MM(adds_epu8)(difference, MM(set1_epi8)(0x70))));
            }
        }
        totals = MM(add_epi16)(totals, MM(add_epi16)(MM(cvtepu8_epi16)(vec_low_half(counters)),
                                                     MM(cvtepu8_epi16)(vec_high_half(counters))));
    }
    return best_of(sum_windows(totals));
}

#endif

static void interleave(const uint8_t *const rows[4], uint32_t *interleaved, int n)
{
    if (n < VEC_BYTES) {
        pm2d_pose_c.interleave(rows, interleaved, n);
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
            vec_store(interleaved + x + k * VEC_32, out[k]);
    }
}

typedef float Half __attribute__((vector_size(PM2D_LANES / 2 * sizeof(float))));

/* Adds the products of one row with the rows from itself to `last`, for the points from `i` on. */
ALWAYS_INLINE void add_products(const float *weights, float (*rows)[EDGE_OWN_PROBES], int i,
                                int row, int last, Pm2dLanes *parts)
{
    const Pm2dLanes weighted =
        *(const Pm2dLanes *)(weights + i) * *(const Pm2dLanes *)(rows[row] + i);
    UNROLLED
    for (int column = row; column <= last; column++)
        parts[column] += weighted * *(const Pm2dLanes *)(rows[column] + i);
}

ALWAYS_INLINE void sum_parts(const Pm2dLanes *parts, int row, int last, double *entries)
{
    UNROLLED
    for (int column = row; column <= last; column++) {
        /* The order of the additions is that of pm2d_sum_lanes(). */
        const Pm2dLanes all = parts[column];
        const Half half =
            (Half){all[0], all[1], all[2], all[3]} + (Half){all[4], all[5], all[6], all[7]};
        entries[column] = (half[0] + half[2]) + (half[1] + half[3]);
    }
}

/* Computes the first `n_rows` rows of the upper triangle, up to column `last`. A long row goes with
 * a short one, so that each loop has enough independent sums to hide the latency of an addition. */
ALWAYS_INLINE void equations(const float *weights, float (*rows)[EDGE_OWN_PROBES], int n,
                             int n_rows, int last, double *system)
{
    assert(n % PM2D_LANES == 0 && n <= EDGE_MAX_PROBES);
    UNROLLED
    for (int upper = 0; upper < n_rows / 2; upper++) {
        const int lower = n_rows - 1 - upper;
        Pm2dLanes parts[2][PM2D_NONRIGID_UNKNOWNS + 1] = {0};
        for (int i = 0; i < n; i += PM2D_LANES) {
            add_products(weights, rows, i, upper, last, parts[0]);
            add_products(weights, rows, i, lower, last, parts[1]);
        }
        sum_parts(parts[0], upper, last, system + (ptrdiff_t)upper * (last + 1));
        sum_parts(parts[1], lower, last, system + (ptrdiff_t)lower * (last + 1));
    }
}

static void normal_equations(const float *weights, Pm2dJacobian rows, int n, Pm2dSystem system)
{
    equations(weights, rows, n, PM2D_UNKNOWNS, PM2D_UNKNOWNS, (double *)system);
}

static void nonrigid_equations(const float *weights, Pm2dNonrigidJacobian rows, int n,
                               Pm2dNonrigidSystem system)
{
    equations(weights, rows, n, PM2D_NONRIGID_UNKNOWNS + 1, PM2D_NONRIGID_UNKNOWNS,
              (double *)system);
}

void TIER(pm2d_pose_dsp_init)(Pm2dPoseDsp *dsp)
{
    *dsp = (Pm2dPoseDsp){interleave, window, normal_equations, nonrigid_equations};
}
