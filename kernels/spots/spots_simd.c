/* The spot finder's prefilter for AVX2, AVX-512 and NEON. It marks the pixels that are surely
 * strong, and as candidates the few that it cannot decide.
 *
 * Pixels are clipped to 16 bits (see SpotPrefilter), and each column keeps running sums over the
 * rows of the window. The square of the code for an invalid pixel is above any window's sum of
 * valid squares, so the top bits of a 32-bit sum of squares count the invalid pixels.
 *
 * One multiply-add squares two adjacent pixels, so the squares are kept for pairs of columns:
 *
 *     16-bit lanes    | 0 | 1 | 2 | 3 | 4 | 5 | ...    sums
 *     32-bit lanes    | 0 + 1 | 2 + 3 | 4 + 5 | ...    pair_squares
 *                     |   0   |   2   |   4   | ...    even_squares
 *
 * The windows of the even and of the odd pixels then fill one 32-bit vector each. Counting noise
 * almost never passes the test of dispersion, at any background, so that test comes first, and the
 * test of the pixel itself runs only on the vectors that pass. */
#include "core/simd.h"
#include "spots/tiles.h"

typedef int16_t VecS16 __attribute__((vector_size(VEC_BYTES)));
typedef uint16_t VecU16 __attribute__((vector_size(VEC_BYTES)));
typedef int32_t VecS32 __attribute__((vector_size(VEC_BYTES)));
typedef uint32_t VecU32 __attribute__((vector_size(VEC_BYTES)));

/* A 32-bit total of common values cannot overflow within this many pixels. */
#define TOTAL_RUN (1 << 20)
#define CACHE_LINE 64
/* mark_row() fetches the next row as far as the second level of the cache. The row's own loop
 * brings it into the first, this many pixels ahead. */
#define PREFETCH_PIXELS 256
/* A row is busy if more than one in this many of its vectors has a dispersed window. */
#define BUSY_ROW_DIVISOR 3

/* These differ between the instruction sets:
 *
 * - any_sign_bit() tests 32-bit lanes.
 * - sign_bits16() returns the sign bit of each 16-bit lane.
 * - multiply_pairs() multiplies signed 16-bit lanes, and adds the two products in each 32-bit lane.
 * - narrow() saturates two vectors of signed 32-bit lanes to one of 16-bit lanes.
 * - load_bytes() loads VEC_16 bytes into 16-bit lanes.
 * - load_words() loads VEC_32 pixels into 32-bit lanes. */
#ifdef __aarch64__

#define any_sign_bit(v) (vminvq_s32(v) < 0)

ALWAYS_INLINE uint64_t sign_bits16(VecS16 v)
{
    return vaddvq_u16((VecU16)(v < 0) & (VecU16){1, 2, 4, 8, 16, 32, 64, 128});
}

ALWAYS_INLINE VecU32 multiply_pairs(VecS16 a, VecS16 b)
{
    return (VecU32)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

ALWAYS_INLINE VecS16 narrow(Vec low, Vec high)
{
    return vqmovn_high_s32(vqmovn_s32((int32x4_t)low), (int32x4_t)high);
}

ALWAYS_INLINE VecS16 load_bytes(const uint8_t *bytes, bool is_signed)
{
    const uint8x8_t half = vld1_u8(bytes);
    return is_signed ? (VecS16)vmovl_s8(vreinterpret_s8_u8(half)) : (VecS16)vmovl_u8(half);
}

ALWAYS_INLINE VecU32 load_words(ReticleFormat format, const uint8_t *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(*(const UnalignedU32 *)pixels))));
    case RETICLE_FORMAT_S8:
        return (VecU32)vmovl_s16(vget_low_s16(vmovl_s8(vcreate_s8(*(const UnalignedU32 *)pixels))));
    case RETICLE_FORMAT_U16:
        return vmovl_u16(vreinterpret_u16_u8(vld1_u8(pixels)));
    case RETICLE_FORMAT_S16:
        return (VecU32)vmovl_s16(vreinterpret_s16_u8(vld1_u8(pixels)));
    default:
        return (VecU32)vec_load(pixels);
    }
}

#else

#if VEC_BYTES == 64
#define any_sign_bit(v) (_mm512_movepi32_mask((Vec)(v)) != 0)
#define sign_bits16(v) ((uint64_t)_mm512_movepi16_mask((Vec)(v)))
#else
#define any_sign_bit(v) (_mm256_movemask_ps((VecF)(v)) != 0)
#define sign_bits16(v) \
    ((uint64_t)_mm_movemask_epi8(_mm_packs_epi16(vec_low_half((Vec)(v)), vec_high_half((Vec)(v)))))
#endif

ALWAYS_INLINE VecU32 multiply_pairs(VecS16 a, VecS16 b)
{
    return (VecU32)MM(madd_epi16)((Vec)a, (Vec)b);
}

ALWAYS_INLINE VecS16 narrow(Vec low, Vec high)
{
    /* Packing interleaves its inputs in groups of four lanes. */
    const Vec packed = MM(packs_epi32)(low, high);
#if VEC_BYTES == 64
    return (VecS16)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
#else
    return (VecS16)_mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
#endif
}

ALWAYS_INLINE VecS16 load_bytes(const uint8_t *bytes, bool is_signed)
{
    const HalfVec half = vec_load_half(bytes);
    return (VecS16)(is_signed ? MM(cvtepi8_epi16)(half) : MM(cvtepu8_epi16)(half));
}

ALWAYS_INLINE VecU32 load_words(ReticleFormat format, const uint8_t *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return (VecU32)MM(cvtepu8_epi32)(vec_load_quarter(pixels));
    case RETICLE_FORMAT_S8:
        return (VecU32)MM(cvtepi8_epi32)(vec_load_quarter(pixels));
    case RETICLE_FORMAT_U16:
        return (VecU32)MM(cvtepu16_epi32)(vec_load_half(pixels));
    case RETICLE_FORMAT_S16:
        return (VecU32)MM(cvtepi16_epi32)(vec_load_half(pixels));
    default:
        return (VecU32)vec_load(pixels);
    }
}

#endif

#define load_u16(p) ((VecU16)vec_load(p))
#define load_u32(p) ((VecU32)vec_load(p))
#define to_float(v) ((VecF) __builtin_convertvector((VecS32)(v), VecF))

/* Runs the statement as WITH_FORMAT() does, and compiles it for the integer formats only. */
#define WITH_INTEGER_FORMAT(format, ...)                                                  \
    WITH_FORMAT(format, if (FORMAT >= RETICLE_N_INTEGER_FORMATS) __builtin_unreachable(); \
                __VA_ARGS__)

ALWAYS_INLINE int32_t sum_lanes(VecS32 lanes)
{
    int32_t sum = 0;
#pragma GCC unroll 1
    for (int i = 0; i < VEC_32; i++)
        sum += lanes[i];
    return sum;
}

/* Reading the pixels */

ALWAYS_INLINE bool is_signed(ReticleFormat format)
{
    return format >= RETICLE_FORMAT_S8;
}

ALWAYS_INLINE size_t size_of(ReticleFormat format){
    WITH_INTEGER_FORMAT(format, return sizeof(Pixel))}

ALWAYS_INLINE const uint8_t *pixels_at(const SpotFrame *frame, ReticleFormat format, int x, int y)
{
    return (const uint8_t *)reticle_image_row(&frame->image, y) + (size_t)x * size_of(format);
}

/* Returns up to VEC_16 bytes of the mask from (x, y) on, which are zeros if there is no mask. */
ALWAYS_INLINE const uint8_t *mask_at(const SpotFrame *frame, int x, int y)
{
    static const uint8_t no_mask[VEC_16];
    return frame->mask ? frame->mask + (size_t)y * (size_t)frame->image.width + x : no_mask;
}

/* Loads VEC_16 pixels. The values from 0 to INT16_MAX are kept, and for signed formats those down
 * to INT16_MIN. Others become INT16_MAX or a negative number. */
ALWAYS_INLINE VecS16 load_narrowed(ReticleFormat format, const uint8_t *pixels)
{
    if (size_of(format) == 1)
        return load_bytes(pixels, is_signed(format));
    if (size_of(format) == 2)
        return (VecS16)vec_load(pixels);
    return narrow(vec_load(pixels), vec_load(pixels + VEC_BYTES));
}

/* VEC_32 pixels of any value. A flag is all ones in the lanes where it holds. */
typedef struct {
    VecU32 values; /* 0 for a pixel that is not valid */
    VecS32 is_valid, is_overload;
} Words;

/* The arithmetic is modulo 2^32, which suits every integer format. */
ALWAYS_INLINE Words read_words(const SpotFrame *frame, const SpotPrefilter *prefilter,
                               ReticleFormat format, const uint8_t *pixels, const uint8_t *mask)
{
    const ReticleSentinel sentinel = frame->range.sentinel;
    const VecU32 words = load_words(format, pixels);
    const VecS32 is_used = load_words(RETICLE_FORMAT_U8, mask) == 0,
                 is_sentinel = (words == (uint32_t)sentinel.value) & -(int32_t)sentinel.enabled,
                 is_in_range = words - (uint32_t)prefilter->lowest <=
                               (uint32_t)(prefilter->highest - prefilter->lowest),
                 is_above = is_signed(format) ? (VecS32)words > (int32_t)prefilter->highest
                                              : words > (uint32_t)prefilter->highest,
                 is_valid = is_used & is_in_range & ~is_sentinel;
    return (Words){words & (VecU32)is_valid, is_valid,
                   is_used & ((is_sentinel & -(int32_t)frame->sentinel_is_overload) |
                              (is_above & ~is_sentinel))};
}

/* Clips VEC_16 pixels of any value, adds them to the totals, and adds their bits to `clipping`. */
ALWAYS_INLINE VecS16 clip_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                 ReticleFormat format, const uint8_t *pixels, const uint8_t *mask,
                                 SpotTotals *totals, unsigned *clipping)
{
    VecS32 codes[2], low_halves = {0}, high_halves = {0}, n_overloads = {0}, any_clipped = {0},
                     any_negative = {0};
    for (int half = 0; half < 2; half++) {
        const Words words =
            read_words(frame, prefilter, format, pixels + half * size_of(format) * VEC_32,
                       mask + (ptrdiff_t)half * VEC_32);
        const VecU32 biased = words.values + (uint32_t)prefilter->bias;
        const VecS32 is_clipped = biased > (uint32_t)prefilter->ceiling;
        codes[half] = ((VecS32)biased & words.is_valid & ~is_clipped) |
                      (is_clipped & prefilter->ceiling) |
                      (~words.is_valid & 1 << prefilter->gap_shift);
        low_halves += (VecS32)words.values & UINT16_MAX;
        high_halves +=
            is_signed(format) ? (VecS32)words.values >> 16 : (VecS32)(words.values >> 16);
        n_overloads -= words.is_overload;
        any_clipped |= is_clipped;
        any_negative |= is_clipped & (VecS32)words.values;
    }
    /* A gap between modules has nothing to add. */
    if (vec_any((Vec)(low_halves | high_halves | n_overloads))) {
        totals->whole += (int64_t)sum_lanes(high_halves) * (1 << 16) + sum_lanes(low_halves);
        totals->n_overloads += sum_lanes(n_overloads);
    }
    if (any_sign_bit(any_clipped))
        *clipping |= SPOT_CLIPPED;
    if (is_signed(format) && any_sign_bit(any_negative))
        *clipping |= SPOT_CLIPPED_BELOW;
    return narrow((Vec)codes[0], (Vec)codes[1]);
}

/* The column sums */

/* Returns the item of the even column `x` in an array with one for each pair of columns. */
ALWAYS_INLINE uint32_t *pair_at(uint32_t *pairs, ptrdiff_t x)
{
    return (uint32_t *)((uint16_t *)pairs + x);
}

/* Replaces the pixels at `x` of the window's oldest row by `entering`. `counted` is the same with 0
 * for the invalid pixels. */
ALWAYS_INLINE void replace_pixels(VecS16 entering, VecS16 counted, uint16_t *row,
                                  SpotColumns columns, ptrdiff_t x, VecS16 value_bits)
{
    const VecS16 leaving = (VecS16)vec_load(row + x);
    vec_store(row + x, (Vec)entering);
    const VecU16 change = (VecU16)(counted - (leaving & value_bits));
    vec_store(columns.sums + x, (Vec)(load_u16(columns.sums + x) + change));

    /* a^2 - b^2 = (a - b)(a + b) */
    const VecS16 difference = entering - leaving, sum = entering + leaving,
                 even_difference = (VecS16)((VecU32)difference & UINT16_MAX);
    uint32_t *pairs = pair_at(columns.pair_squares, x), *evens = pair_at(columns.even_squares, x);
    vec_store(pairs, (Vec)(load_u32(pairs) + multiply_pairs(difference, sum)));
    vec_store(evens, (Vec)(load_u32(evens) + multiply_pairs(even_difference, sum)));
}

/* Enters one vector of pixels of any value, which may reach past the end of the row. */
ALWAYS_INLINE void enter_any_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                    ReticleFormat format, int x, int y, uint16_t *row,
                                    SpotColumns columns, SpotTotals *totals, unsigned *clipping)
{
    const uint8_t *pixels = pixels_at(frame, format, x, y), *mask = mask_at(frame, x, y);
    const size_t n_left = (size_t)(frame->image.width - x);
    uint8_t last_pixels[VEC_16 * sizeof(uint32_t)], last_mask[VEC_16];
    if (n_left < VEC_16) {
        memset(last_pixels, 0, sizeof last_pixels);
        memset(last_mask, 1, sizeof last_mask);
        pixels = memcpy(last_pixels, pixels, n_left * size_of(format));
        mask = memcpy(last_mask, mask, n_left);
    }
    const VecS16 entering = clip_pixels(frame, prefilter, format, pixels, mask, totals, clipping),
                 value_bits = (VecS16)vec_set16((1 << prefilter->gap_shift) - 1);
    replace_pixels(entering, entering & value_bits, row, columns, x, value_bits);
}

/* Enters whole vectors from `x` on, while their unmasked pixels all have common values, and returns
 * the column at which it stopped. `starts_at_zero` says that the bias and the first common value
 * are 0. */
ALWAYS_INLINE int enter_common_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                      ReticleFormat format, bool has_mask, bool starts_at_zero,
                                      ptrdiff_t x, int y, uint16_t *row, SpotColumns columns,
                                      SpotTotals *totals)
{
    const uint8_t *pixels = reticle_image_row(&frame->image, y), *mask = mask_at(frame, 0, y);
    const VecS16 zero = {0}, gap = zero + (int16_t)(1 << prefilter->gap_shift),
                 bias = zero + (int16_t)prefilter->bias;
    const VecU16 first = (VecU16)(zero + (int16_t)prefilter->first_common);
    const Vec span = vec_set16(prefilter->last_common - prefilter->first_common);
    const ptrdiff_t last_x = min_int(frame->image.width, (int)x + TOTAL_RUN) - VEC_16;
    VecS32 total = {0};
    for (; x <= last_x; x += VEC_16) {
        const uintptr_t ahead = (uintptr_t)x + PREFETCH_PIXELS;
        for (size_t byte = 0; byte < VEC_16 * size_of(format); byte += CACHE_LINE)
            __builtin_prefetch((const void *)((uintptr_t)pixels + ahead * size_of(format) + byte));
        if (has_mask)
            __builtin_prefetch((const void *)((uintptr_t)mask + ahead));
        const VecS16 is_used = has_mask ? load_narrowed(RETICLE_FORMAT_U8, mask + x) == 0 : ~zero,
                     values = load_narrowed(format, pixels + (size_t)x * size_of(format)) & is_used,
                     offsets = starts_at_zero ? values : (VecS16)((VecU16)values - first) & is_used;
        if (__builtin_expect(vec_any(vec_saturated_sub16((Vec)offsets, span)), false))
            break;
        total += (VecS32)multiply_pairs(values, zero + 1);
        const VecS16 counted = starts_at_zero ? values : (values + bias) & is_used;
        replace_pixels(counted | (gap & ~is_used), counted, row, columns, x, gap - 1);
    }
    totals->whole += sum_lanes(total);
    return (int)x;
}

ALWAYS_INLINE unsigned enter_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                    ReticleFormat format, bool has_mask, int y, uint16_t *row,
                                    SpotColumns columns, SpotTotals *totals)
{
    const bool has_common_values = prefilter->first_common <= prefilter->last_common,
               starts_at_zero = prefilter->bias == 0 && prefilter->first_common == 0;
    unsigned clipping = 0;
    for (int x = 0; x < frame->image.width; x += VEC_16) {
        if (has_common_values && starts_at_zero)
            x = enter_common_pixels(frame, prefilter, format, has_mask, true, x, y, row, columns,
                                    totals);
        else if (has_common_values)
            x = enter_common_pixels(frame, prefilter, format, has_mask, false, x, y, row, columns,
                                    totals);
        if (x < frame->image.width)
            enter_any_pixels(frame, prefilter, format, x, y, row, columns, totals, &clipping);
    }
    return clipping;
}

static unsigned enter_row(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                          uint16_t *row, const SpotColumns *columns, SpotTotals *totals)
{
    if (y < 0 || y >= frame->image.height) {
        const VecS16 gap = (VecS16)vec_set16(1 << prefilter->gap_shift);
        for (int x = 0; x < frame->image.width; x += VEC_16)
            replace_pixels(gap, (VecS16){0}, row, *columns, x, gap - 1);
        return 0;
    }
    /* The stores to the rows cannot change these copies, so the compiler reads them once. */
    const SpotFrame own_frame = *frame;
    const SpotPrefilter own_prefilter = *prefilter;
    if (frame->mask)
        WITH_INTEGER_FORMAT(
            frame->image.format,
            return enter_pixels(&own_frame, &own_prefilter, FORMAT, true, y, row, *columns, totals))
    WITH_INTEGER_FORMAT(frame->image.format, return enter_pixels(&own_frame, &own_prefilter, FORMAT,
                                                                 false, y, row, *columns, totals))
}

/* The tests */

/* The prefilter's constants, in every lane. */
typedef struct {
    VecF window_size, bias, ceiling, min_dispersion, max_mean, min_excess;
    VecF dispersion_margin, excess_margin;
    VecU32 value_bits, square_bits;
    int count_shift;
    bool has_bias;
} Limits;

/* The sums of the windows of a vector's even pixels, or of its odd ones. */
typedef struct {
    VecF n, biased_sum, sum, biased_squares;
} Windows;

ALWAYS_INLINE Windows unpack_windows(const Limits *limits, VecU32 sums, VecU32 squares)
{
    const VecF n = limits->window_size - to_float(squares >> limits->count_shift),
               biased_sum = to_float(sums);
    return (Windows){n, biased_sum,
                     limits->has_bias ? vec_mul_addf(n, -limits->bias, biased_sum) : biased_sum,
                     to_float(squares & limits->square_bits)};
}

/* Returns the sum of squares of each second column, starting at column `x`. */
ALWAYS_INLINE VecU32 column_squares(SpotColumns columns, ptrdiff_t x, bool is_odd)
{
    const VecU32 even = load_u32(pair_at(columns.even_squares, x - is_odd));
    return is_odd ? load_u32(pair_at(columns.pair_squares, x - is_odd)) - even : even;
}

/* The sums of the windows of VEC_16 pixels, as the columns hold them. */
typedef struct {
    VecU32 sums, even_squares, odd_squares;
} PackedWindows;

/* Sums the windows of the pixels from the even column `x` on. */
ALWAYS_INLINE PackedWindows sum_windows(SpotColumns columns, ptrdiff_t x, int radius)
{
    VecU16 sums = load_u16(columns.sums + x);
#pragma GCC unroll 3
    for (int dx = 1; dx <= radius; dx++)
        sums += load_u16(columns.sums + x - dx) + load_u16(columns.sums + x + dx);

    /* A pixel pair's two windows together span the columns from x - radius to x + radius + 1. They
     * share all but the first and the last of those. */
    const bool is_odd_radius = radius % 2 != 0;
    const VecU32 first = column_squares(columns, x - radius, is_odd_radius),
                 last = column_squares(columns, x + radius + 1, !is_odd_radius);
    const uint32_t *pairs = pair_at(columns.pair_squares, x);
    VecU32 shared = load_u32(pairs);
    for (int i = 1; i <= radius / 2; i++)
        shared += load_u32(pairs - i) + load_u32(pairs + i);
    if (!is_odd_radius)
        shared -= first + last;
    return (PackedWindows){(VecU32)sums, shared + first, shared + last};
}

/* From here on, a test holds in the lanes whose sign bit is set. */

/* Returns a number that is negative for each window that may be dispersed. */
ALWAYS_INLINE VecF dispersion_deficit(const Limits *limits, Windows windows)
{
    const VecF surplus = vec_mul_addf(windows.sum, -limits->min_dispersion, windows.biased_squares);
    return vec_mul_addf(-windows.n, surplus, windows.biased_sum * windows.biased_sum);
}

/* A window with a clipped pixel always passes, because its true sums are not known. */
ALWAYS_INLINE VecS32 may_be_dispersed(const Limits *limits, Windows windows, unsigned clipping)
{
    const VecS32 signs = (VecS32)dispersion_deficit(limits, windows);
    if (!clipping)
        return signs;
    return signs | (VecS32)vec_mul_addf(windows.n, limits->max_mean, -windows.biased_sum);
}

typedef struct {
    VecS32 is_strong, is_candidate;
} Verdicts;

/* Tests the pixels whose codes are in the low halves of the lanes of `codes`. */
ALWAYS_INLINE Verdicts test_pixels(const Limits *limits, Windows windows, VecU32 codes,
                                   unsigned clipping)
{
    /* An invalid pixel gets a value that is not positive. */
    const VecF zero = vec_setf(0), code = to_float(codes & limits->value_bits),
               value = code - (limits->has_bias ? limits->bias : zero),
               sum = limits->has_bias ? vec_maxf(windows.sum, zero) : windows.sum,
               excess = vec_maxf(vec_mul_addf(windows.n, value, -sum), zero),
               scale = sum * windows.n,
               excess_deficit = vec_mul_addf(scale, limits->min_excess, -(excess * excess));
    VecS32 may_stand_out = (VecS32)excess_deficit,
           is_strong = (windows.n == limits->window_size) &
                       (VecS32)vec_mul_addf(scale, limits->excess_margin, excess_deficit) &
                       (VecS32)vec_mul_addf(scale, limits->dispersion_margin,
                                            dispersion_deficit(limits, windows));
    if (limits->has_bias)
        is_strong &= windows.sum >= zero;
    /* Clipping at the ceiling only lowers a window's sum, which makes its other pixels stand out
     * more. A value below the bias raises the sum, so near one any positive pixel may be strong. */
    if (clipping) {
        is_strong &= windows.biased_squares < limits->ceiling * limits->ceiling * 0.99F;
        may_stand_out |= clipping & SPOT_CLIPPED_BELOW ? value > zero : code == limits->ceiling;
    }
    return (Verdicts){is_strong,
                      may_be_dispersed(limits, windows, clipping) & may_stand_out & ~is_strong};
}

/* Adds the outcomes of a test on the even and on the odd pixels from `x` on to a row of bits. */
ALWAYS_INLINE void set_bits(uint64_t *row, ptrdiff_t x, VecS32 even, VecS32 odd)
{
    const VecS16 interleaved = (VecS16)((VecU32)even >> 16 | ((VecU32)odd & 0xffff0000));
    row[(size_t)x / SPOT_TILE_WIDTH] |= sign_bits16(interleaved) << (size_t)x % SPOT_TILE_WIDTH;
}

ALWAYS_INLINE void mark_row(const SpotFrame *frame, const SpotPrefilter *prefilter, int radius,
                            bool has_bias, unsigned clipping, int y, const uint16_t *centre,
                            SpotColumns columns, SpotRowMarks *marks)
{
    const int side = 2 * radius + 1, count_shift = 2 * prefilter->gap_shift;
    const Limits limits = {
        .window_size = vec_setf((float)(side * side)),
        .bias = vec_setf((float)prefilter->bias),
        .ceiling = vec_setf((float)prefilter->ceiling),
        .min_dispersion = vec_setf(prefilter->min_dispersion),
        .max_mean = vec_setf(prefilter->max_mean),
        .min_excess = vec_setf(prefilter->min_excess),
        .dispersion_margin = vec_setf(prefilter->dispersion_margin),
        .excess_margin = vec_setf(prefilter->excess_margin),
        .value_bits = (VecU32){0} + ((1U << prefilter->gap_shift) - 1),
        .square_bits = (VecU32){0} + ((1U << count_shift) - 1),
        .count_shift = count_shift,
        .has_bias = has_bias,
    };
    /* This loop reads only the cache, so it fetches the row that will enter the window next. */
    const int width = frame->image.width, next_y = min_int(y + radius + 1, frame->image.height - 1);
    const size_t pixel_size = reticle_format_info(frame->image.format)->size;
    const uint8_t *next_pixels = reticle_image_row(&frame->image, next_y),
                  *next_mask = frame->mask ? mask_at(frame, 0, next_y) : next_pixels;
    const SpotRowMarks out = *marks;
    const int min_to_test = out.is_busy ? 0 : 1;
    int n_dispersed = 0;
    /* Each vector's sums are taken one step early, which halves the chain of dependent steps. */
    PackedWindows next = sum_windows(columns, 0, radius);
    for (ptrdiff_t x = 0; x < width; x += VEC_16) {
        for (size_t byte = 0; byte < VEC_16 * sizeof(uint32_t); byte += CACHE_LINE)
            __builtin_prefetch(next_pixels + (size_t)x * pixel_size + byte, 0, 2);
        __builtin_prefetch(next_mask + x, 0, 2);

        const Windows even = unpack_windows(&limits, next.sums & UINT16_MAX, next.even_squares),
                      odd = unpack_windows(&limits, next.sums >> 16, next.odd_squares);
        next = sum_windows(columns, x + VEC_16, radius);
        const int is_dispersed = any_sign_bit(may_be_dispersed(&limits, even, clipping) |
                                              may_be_dispersed(&limits, odd, clipping));
        n_dispersed += is_dispersed;
        /* In a busy row, testing every vector is quicker than mispredicting this branch. */
        if (__builtin_expect(is_dispersed < min_to_test, true))
            continue;
        const VecU32 codes = load_u32(centre + x);
        const Verdicts of_even = test_pixels(&limits, even, codes, clipping),
                       of_odd = test_pixels(&limits, odd, codes >> 16, clipping);
        set_bits(out.strong, x, of_even.is_strong, of_odd.is_strong);
        if (any_sign_bit(of_even.is_candidate | of_odd.is_candidate))
            set_bits(out.candidates, x, of_even.is_candidate, of_odd.is_candidate);
    }
    marks->is_busy = n_dispersed * VEC_16 > width / BUSY_ROW_DIVISOR;
}

/* A gap between modules fills whole rows. Any other row ends the loop in its first steps. */
static bool has_valid_pixel(const SpotPrefilter *prefilter, const uint16_t *row, int width)
{
    const Vec gap = vec_set16(1 << prefilter->gap_shift);
    for (int x = 0; x < width; x += VEC_16)
        if (vec_any(vec_load(row + x) ^ gap))
            return true;
    return false;
}

/* The usual cases have loops of their own, which leave out the steps that they do not need. */
static void mark_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                        const uint16_t *centre, const SpotColumns *columns, unsigned clipping,
                        SpotRowMarks *marks)
{
    const int usual = RETICLE_SPOTS_DEFAULT_RADIUS;
    if (!has_valid_pixel(prefilter, centre, frame->image.width))
        return;
    if (frame->radius != usual)
        mark_row(frame, prefilter, frame->radius, true, clipping, y, centre, *columns, marks);
    else if (clipping != 0)
        mark_row(frame, prefilter, usual, true, clipping, y, centre, *columns, marks);
    else if (prefilter->bias != 0)
        mark_row(frame, prefilter, usual, true, 0, y, centre, *columns, marks);
    else
        mark_row(frame, prefilter, usual, false, 0, y, centre, *columns, marks);
}

/* The exact test of one pixel */

/* Sums a window of values up to UINT16_MAX either way, whose sums are exact in any order. Returns
 * false for any other, and if the window's vectors would reach past the frame's sides. */
ALWAYS_INLINE bool sum_small_window(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                    ReticleFormat format, int x, int y, SpotWindow *window)
{
    static const int32_t lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    const int radius = frame->radius, bottom = min_int(y + radius, frame->image.height - 1),
              length = (int)round_up(2 * (size_t)radius + 1, VEC_32);
    if (x < radius || x - radius + length > frame->image.width)
        return false;
    VecS32 counts = {0}, sums = {0}, low_squares = {0}, high_squares = {0}, is_large = {0};
    for (int left = x - radius; left <= x + radius; left += VEC_32) {
        const VecS32 is_inside = (VecS32)vec_load(lane_numbers) <= x + radius - left;
        for (int row = max_int(y - radius, 0); row <= bottom; row++) {
            const Words words =
                read_words(frame, prefilter, format, pixels_at(frame, format, left, row),
                           mask_at(frame, left, row));
            const VecU32 values = words.values & (VecU32)is_inside, squares = values * values;
            is_large |=
                is_signed(format) ? values + UINT16_MAX > 2 * UINT16_MAX : values > UINT16_MAX;
            counts -= words.is_valid & is_inside;
            sums = (VecS32)((VecU32)sums + values);
            low_squares += (VecS32)(squares & UINT16_MAX);
            high_squares += (VecS32)(squares >> 16);
        }
    }
    if (any_sign_bit(is_large))
        return false;
    *window = (SpotWindow){sum_lanes(counts), sum_lanes(sums),
                           sum_lanes(high_squares) * 0x1p16 + sum_lanes(low_squares)};
    return true;
}

ALWAYS_INLINE bool test_pixel(const SpotFrame *frame, const SpotPrefilter *prefilter,
                              ReticleFormat format, int x, int y)
{
    SpotWindow window;
    if (!sum_small_window(frame, prefilter, format, x, y, &window))
        window = spot_window(frame, format, x, y);
    return spot_passes_threshold(frame, window, spot_pixel(frame, format, x, y).sum);
}

static bool is_strong(const SpotFrame *frame, const SpotPrefilter *prefilter, int x, int y)
{
    WITH_INTEGER_FORMAT(frame->image.format, return test_pixel(frame, prefilter, FORMAT, x, y))
}

void TIER(spots_dsp_init)(SpotsDsp *dsp)
{
    *dsp = (SpotsDsp){.threshold_tile = threshold_tile,
                      .is_strong = is_strong,
                      .add_row_to_totals = add_row_to_totals,
                      .enter_row = enter_row,
                      .mark_pixels = mark_pixels};
}
