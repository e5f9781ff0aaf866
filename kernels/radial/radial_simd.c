/* The vector kernels of the radial profile, for AVX2, AVX-512 and NEON.
 *
 * Neighbouring pixels often share a bin, so adding them one by one would make each addition wait
 * for the one before. An integer row is therefore summed by runs, in two passes:
 *
 *     pixels       3  1 -1  4  1  5  9  2       the -1 is not valid, and becomes 0
 *     bins         7  7  7  8  8  9 10 10
 *     prefix sums  3  4  4  8  9 14 23 25       first pass, in 32-bit lanes
 *     at run ends        4     9 14    25       packed together
 *     differences        4     5  5    11       second pass: added to bins 7, 8, 9 and 10
 *
 * A prefix sum may wrap. A difference is still right if the run's own sum fits 32 bits, and the
 * first pass gathers the row's high bits to prove that. Besides the pixels, the passes read only
 * two bits per pixel and two bytes per run.
 *
 * Floating-point sums depend on their order, so only the test of validity is vectorised there. */
#include <math.h>
#include <pthread.h>
#include <string.h>

#include "core/pixel.h"
#include "core/simd.h"
#include "radial/radial_dsp.h"

#define LANES VEC_32
#define LANE_MASK ((1U << LANES) - 1)
#define PREFETCH_BYTES 1024

typedef uint32_t Lanes __attribute__((vector_size(VEC_BYTES)));
typedef int32_t SignedLanes __attribute__((vector_size(VEC_BYTES)));

#if VEC_BYTES < 64
/* For each set of lanes, the shuffle that moves them to the front. It has a byte for each lane on
 * AVX2, and for each byte on NEON. */
#define SHUFFLE_SIZE (VEC_BYTES == 32 ? LANES : VEC_BYTES)
static uint8_t shuffles[1 << LANES][SHUFFLE_SIZE];

static void fill_shuffles(void)
{
    const int per_lane = SHUFFLE_SIZE / LANES;
    for (unsigned set = 0; set <= LANE_MASK; set++)
        for (int from = 0, to = 0; from < SHUFFLE_SIZE; from++)
            if (set >> from / per_lane & 1)
                shuffles[set][to++] = (uint8_t)from;
}
#endif

/* Each instruction set defines these operations:
 *
 *     load_widened    loads LANES integer pixels
 *     prefix_sums     gives each lane the sum of the lanes up to it
 *     repeat_last     gives every lane the value of the last
 *     pack_lanes      moves the lanes whose bits are set to the front
 *     lanes_to_bits   gives a bit for each lane of a comparison's result
 *     bits_to_lanes   does the reverse for the LANES bits of `bits` from `first`, within its 32 */
#ifdef __aarch64__

ALWAYS_INLINE Lanes load_widened(ReticleFormat format, const void *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return (Lanes)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(*(const UnalignedU32 *)pixels))));
    case RETICLE_FORMAT_S8:
        return (Lanes)vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(*(const UnalignedU32 *)pixels))));
    case RETICLE_FORMAT_U16:
        return (Lanes)vmovl_u16(vreinterpret_u16_u8(vld1_u8(pixels)));
    case RETICLE_FORMAT_S16:
        return (Lanes)vmovl_s16(vreinterpret_s16_u8(vld1_u8(pixels)));
    default:
        return (Lanes)vec_load(pixels);
    }
}

ALWAYS_INLINE Lanes prefix_sums(Lanes v)
{
    v += (Lanes)vextq_u32(vdupq_n_u32(0), (uint32x4_t)v, 3);
    return v + (Lanes)vextq_u32(vdupq_n_u32(0), (uint32x4_t)v, 2);
}

#define repeat_last(v) ((Lanes)vdupq_laneq_u32((uint32x4_t)(v), 3))
#define pack_lanes(v, set) vqtbl1q_u8((Vec)(v), vec_load(shuffles[set]))
#define LANE_BITS ((Lanes){1, 2, 4, 8})
#define lanes_to_bits(v) vaddvq_u32((uint32x4_t)((v)&LANE_BITS))

#else

ALWAYS_INLINE Lanes load_widened(ReticleFormat format, const void *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return (Lanes)MM(cvtepu8_epi32)(vec_load_quarter(pixels));
    case RETICLE_FORMAT_S8:
        return (Lanes)MM(cvtepi8_epi32)(vec_load_quarter(pixels));
    case RETICLE_FORMAT_U16:
        return (Lanes)MM(cvtepu16_epi32)(vec_load_half(pixels));
    case RETICLE_FORMAT_S16:
        return (Lanes)MM(cvtepi16_epi32)(vec_load_half(pixels));
    default:
        return (Lanes)vec_load(pixels);
    }
}

#if VEC_BYTES == 64

ALWAYS_INLINE Lanes prefix_sums(Lanes v)
{
    v += (Lanes)_mm512_alignr_epi32((Vec)v, vec_zero(), 15);
    v += (Lanes)_mm512_alignr_epi32((Vec)v, vec_zero(), 14);
    v += (Lanes)_mm512_alignr_epi32((Vec)v, vec_zero(), 12);
    return v + (Lanes)_mm512_alignr_epi32((Vec)v, vec_zero(), 8);
}

#define repeat_last(v) ((Lanes)_mm512_permutexvar_epi32(_mm512_set1_epi32(15), (Vec)(v)))
#define pack_lanes(v, set) _mm512_maskz_compress_epi32((__mmask16)(set), (Vec)(v))
#define lanes_to_bits(v) ((unsigned)_mm512_movepi32_mask((Vec)(v)))
#define bits_to_lanes(bits, first) ((Lanes)_mm512_movm_epi32((__mmask16)((bits) >> (first))))

#else

ALWAYS_INLINE Lanes prefix_sums(Lanes v)
{
    v += (Lanes)_mm256_slli_si256((Vec)v, 4);
    v += (Lanes)_mm256_slli_si256((Vec)v, 8);
    const Vec totals = _mm256_shuffle_epi32((Vec)v, 0xff);
    return v + (Lanes)_mm256_permute2x128_si256(totals, totals, 0x08);
}

#define repeat_last(v) ((Lanes)_mm256_permutevar8x32_epi32((Vec)(v), _mm256_set1_epi32(7)))
#define pack_lanes(v, set) \
    _mm256_permutevar8x32_epi32((Vec)(v), _mm256_cvtepu8_epi32(vec_load_quarter(shuffles[set])))
#define LANE_BITS ((Lanes){1, 2, 4, 8, 16, 32, 64, 128})
#define lanes_to_bits(v) ((unsigned)_mm256_movemask_ps((VecF)(v)))

#endif
#endif

#if VEC_BYTES < 64
#define bits_to_lanes(bits, first) \
    ((Lanes)(((bits) & (LANE_BITS << (first))) == LANE_BITS << (first)))
#endif

/* The kernels take BLOCK pixels at a time, which is half a word of a bitmap. */
#define BLOCK 32
typedef uint32_t BlockBits __attribute__((may_alias));

ALWAYS_INLINE size_t pixel_size(ReticleFormat format)
{
    WITH_FORMAT(format, return sizeof(Pixel))
}

/* Returns the row's pixels from block number `block`. A last block that the row does not fill is
 * copied to `padded`. Its pixels past the row's end are not open. */
ALWAYS_INLINE const uint8_t *block_pixels(ReticleFormat format, const RadialRow *row, size_t block,
                                          uint8_t padded[BLOCK * 4])
{
    const uint8_t *pixels = (const uint8_t *)row->pixels + block * BLOCK * pixel_size(format);
    const size_t n_left = (size_t)row->width - block * BLOCK;
    if (__builtin_expect(n_left >= BLOCK, 1)) {
        for (size_t line = 0; line < BLOCK * pixel_size(format); line += 64)
            __builtin_prefetch(pixels + line + PREFETCH_BYTES);
        return pixels;
    }
    return memcpy(padded, pixels, n_left * pixel_size(format));
}

/* The first pass. It leaves a 0 and then each run's prefix sum in the scratch memory. It returns a
 * number that no counted pixel exceeds in magnitude by more than 1. */
ALWAYS_INLINE uint32_t sum_runs(ReticleFormat format, bool checks_sentinel, const RadialRow *input,
                                const RadialLimits *limits)
{
    const RadialRow row = *input;
    const uint32_t lowest = (uint32_t)limits->lowest;
    const uint32_t span = (uint32_t)(limits->highest - limits->lowest);
    const uint32_t sentinel = (uint32_t)limits->range.sentinel.value;
    uint8_t padded[BLOCK * 4] = {0};
    uint32_t *out = row.scratch;
    *out++ = 0;
    Lanes total = {0}, high_bits = {0};
    for (size_t block = 0; block < divide_up((size_t)row.width, BLOCK); block++) {
        const uint8_t *pixels = block_pixels(format, &row, block, padded);
        const uint32_t open = ((const BlockBits *)row.open)[block];
        const uint32_t ends = ((const BlockBits *)row.run_ends)[block];
        uint32_t counted = 0;
        UNROLLED
        for (int x = 0; x < BLOCK; x += LANES) {
            Lanes v = load_widened(format, pixels + x * pixel_size(format));
            Lanes valid = (Lanes)(v - lowest <= span) & bits_to_lanes(open, x);
            if (checks_sentinel)
                valid &= (Lanes)(v != sentinel);
            counted |= lanes_to_bits(valid) << x;
            v &= valid;
            if (format == RETICLE_FORMAT_U32)
                high_bits |= v;
            if (format == RETICLE_FORMAT_S32)
                high_bits |= v ^ (Lanes)((SignedLanes)v >> 31);

            v = prefix_sums(v);
            const unsigned set = ends >> x & LANE_MASK;
            vec_store(out, pack_lanes(v + total, set));
            out += __builtin_popcount(set);
            total += repeat_last(v);
        }
        ((BlockBits *)row.counted)[block] = counted;
    }
    uint32_t bound = pixel_size(format) < 4 ? UINT16_MAX : 0;
    for (int lane = 0; lane < LANES; lane++)
        bound |= high_bits[lane];
    return bound;
}

/* The upper half of a bitmap's last word may belong to no block. */
ALWAYS_INLINE void clear_last_word(const RadialRow *row)
{
    row->counted[(row->width - 1) / RADIAL_WORD_BITS] = 0;
}

ALWAYS_INLINE void add_integer_row(ReticleFormat format, const RadialRow *row,
                                   const RadialLimits *limits, RadialSum *sums)
{
    const ReticleSentinel sentinel = limits->range.sentinel;
    clear_last_word(row);
    uint64_t bound;
    if (sentinel.enabled && sentinel.value >= limits->lowest && sentinel.value <= limits->highest)
        bound = sum_runs(format, true, row, limits);
    else
        bound = sum_runs(format, false, row, limits);
    if ((bound + 1) * (uint64_t)row->longest_run > INT32_MAX) {
        radial_dsp_c.add_row[format](row, limits, sums);
        return;
    }

    const uint32_t *prefixes = row->scratch;
    const uint16_t *bins = row->run_bins;
    const size_t n_runs = row->n_runs;
    uint32_t before = 0;
    UNROLLED
    for (size_t run = 0; run < n_runs; run++) {
        const uint32_t prefix = prefixes[run + 1];
        sums[bins[run]].integer += (int32_t)(prefix - before);
        before = prefix;
    }
}

#define DEFINE_ADD_ROW(name)                                                                      \
    static void add_row_##name(const RadialRow *row, const RadialLimits *limits, RadialSum *sums) \
    {                                                                                             \
        add_integer_row(RETICLE_FORMAT_##name, row, limits, sums);                                \
    }
DEFINE_ADD_ROW(U8)
DEFINE_ADD_ROW(U16)
DEFINE_ADD_ROW(U32)
DEFINE_ADD_ROW(S8)
DEFINE_ADD_ROW(S16)
DEFINE_ADD_ROW(S32)

/* Returns the float nearest to `limit` on the side of `inward`, or `limit` if that is a float. */
static float round_inward(double limit, float inward)
{
    const float nearest = (float)limit;
    const bool is_outside = inward > 0 ? nearest < limit : nearest > limit;
    return is_outside ? nextafterf(nearest, inward) : nearest;
}

/* A pixel that is not counted becomes 0, which changes no sum. */
static void add_row_F32(const RadialRow *input, const RadialLimits *limits, RadialSum *sums)
{
    const RadialRow row = *input;
    const ReticleValidRange range = limits->range;
    const float min = round_inward(range.min, INFINITY), max = round_inward(range.max, -INFINITY);
    float sentinel = (float)range.sentinel.value;
    if (!reticle_is_sentinel(range.sentinel, sentinel))
        sentinel = NAN;
    uint8_t padded[BLOCK * 4] = {0};
    float *values = row.scratch;
    clear_last_word(&row);
    for (size_t block = 0; block < divide_up((size_t)row.width, BLOCK); block++) {
        const uint8_t *pixels = block_pixels(RETICLE_FORMAT_F32, &row, block, padded);
        const uint32_t open = ((const BlockBits *)row.open)[block];
        uint32_t counted = 0;
        UNROLLED
        for (int x = 0; x < BLOCK; x += LANES) {
            const VecF v = (VecF)vec_load(pixels + x * sizeof(float));
            const Lanes valid =
                (Lanes)((v >= min) & (v <= max) & (v != sentinel)) & bits_to_lanes(open, x);
            counted |= lanes_to_bits(valid) << x;
            vec_storef(values + block * BLOCK + x, (VecF)((Lanes)v & valid));
        }
        ((BlockBits *)row.counted)[block] = counted;
    }
    UNROLLED
    for (int x = 0; x < row.width; x++)
        sums[row.bins[x]].real += values[x];
}

void TIER(radial_dsp_init)(RadialDsp *dsp)
{
#if VEC_BYTES < 64
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_shuffles);
#endif
    dsp->add_row[RETICLE_FORMAT_U8] = add_row_U8;
    dsp->add_row[RETICLE_FORMAT_U16] = add_row_U16;
    dsp->add_row[RETICLE_FORMAT_U32] = add_row_U32;
    dsp->add_row[RETICLE_FORMAT_S8] = add_row_S8;
    dsp->add_row[RETICLE_FORMAT_S16] = add_row_S16;
    dsp->add_row[RETICLE_FORMAT_S32] = add_row_S32;
    dsp->add_row[RETICLE_FORMAT_F32] = add_row_F32;
}
