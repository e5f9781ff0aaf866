/* The spot finder's prefilter for AVX2, AVX-512 and NEON. It marks every strong pixel and few
 * others.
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

/* multiply_pairs() multiplies signed 16-bit lanes, and adds the two products in each 32-bit lane.
 * load_narrowed() loads VEC_16 pixels. It keeps the values from 0 to INT16_MAX, and for signed
 * formats down to INT16_MIN. Others become INT16_MAX or a negative number. any_sign_bit() tests
 * 32-bit lanes. */
#ifdef __aarch64__

#define any_sign_bit(v) (vminvq_s32(v) < 0)

ALWAYS_INLINE VecU32 multiply_pairs(VecS16 a, VecS16 b)
{
    return (VecU32)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

ALWAYS_INLINE VecS16 load_narrowed(ReticleFormat format, const uint8_t *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return (VecS16)vmovl_u8(vld1_u8(pixels));
    case RETICLE_FORMAT_S8:
        return vmovl_s8(vreinterpret_s8_u8(vld1_u8(pixels)));
    case RETICLE_FORMAT_U16:
    case RETICLE_FORMAT_S16:
        return (VecS16)vec_load(pixels);
    default:
        return vqmovn_high_s32(vqmovn_s32((int32x4_t)vec_load(pixels)),
                               (int32x4_t)vec_load(pixels + VEC_BYTES));
    }
}

#else

#if VEC_BYTES == 64
#define any_sign_bit(v) (_mm512_movepi32_mask((Vec)(v)) != 0)
#else
#define any_sign_bit(v) (_mm256_movemask_ps((VecF)(v)) != 0)
#endif

ALWAYS_INLINE VecU32 multiply_pairs(VecS16 a, VecS16 b)
{
    return (VecU32)MM(madd_epi16)((Vec)a, (Vec)b);
}

ALWAYS_INLINE VecS16 load_narrowed(ReticleFormat format, const uint8_t *pixels)
{
    switch (format) {
    case RETICLE_FORMAT_U8:
        return (VecS16)MM(cvtepu8_epi16)(vec_load_half(pixels));
    case RETICLE_FORMAT_S8:
        return (VecS16)MM(cvtepi8_epi16)(vec_load_half(pixels));
    case RETICLE_FORMAT_U16:
    case RETICLE_FORMAT_S16:
        return (VecS16)vec_load(pixels);
    default:
        break;
    }
    /* Packing interleaves its inputs in groups of four pixels. */
    const Vec packed = MM(packs_epi32)(vec_load(pixels), vec_load(pixels + VEC_BYTES));
#if VEC_BYTES == 64
    return (VecS16)_mm512_permutexvar_epi64(_mm512_setr_epi64(0, 2, 4, 6, 1, 3, 5, 7), packed);
#else
    return (VecS16)_mm256_permute4x64_epi64(packed, _MM_SHUFFLE(3, 1, 2, 0));
#endif
}

#endif

#define load_u16(p) ((VecU16)vec_load(p))
#define load_u32(p) ((VecU32)vec_load(p))
#define to_float(v) ((VecF) __builtin_convertvector((VecS32)(v), VecF))

/* Runs the statement as WITH_FORMAT() does, and compiles it for the integer formats only. */
#define WITH_INTEGER_FORMAT(format, ...)                                                  \
    WITH_FORMAT(format, if (FORMAT >= RETICLE_N_INTEGER_FORMATS) __builtin_unreachable(); \
                __VA_ARGS__)

/* Reading the pixels */

/* The valid range in arithmetic modulo 2^32, which suits every integer format. */
typedef struct {
    uint32_t lowest, span, sentinel, has_sentinel;
} WordRange;

ALWAYS_INLINE WordRange word_range(const SpotFrame *frame, const SpotPrefilter *prefilter)
{
    const ReticleSentinel sentinel = frame->range.sentinel;
    return (WordRange){(uint32_t)prefilter->lowest,
                       (uint32_t)(prefilter->highest - prefilter->lowest), (uint32_t)sentinel.value,
                       sentinel.enabled};
}

/* These two return 0 or 1, for loops with no branches. */
ALWAYS_INLINE uint32_t is_sentinel(WordRange range, uint32_t word)
{
    return range.has_sentinel & (word == range.sentinel);
}

ALWAYS_INLINE uint32_t is_reading(WordRange range, uint32_t word)
{
    return ~is_sentinel(range, word) & (word - range.lowest <= range.span);
}

ALWAYS_INLINE uint32_t read_word(ReticleFormat format, const void *row, ptrdiff_t x){
    WITH_INTEGER_FORMAT(format, return (uint32_t)((const Pixel *)row)[x])}

ALWAYS_INLINE bool is_signed(ReticleFormat format)
{
    return format >= RETICLE_FORMAT_S8;
}

/* Returns up to VEC_16 bytes of the mask from (x, y) on, which are zeros if there is no mask. */
ALWAYS_INLINE const uint8_t *mask_at(const SpotFrame *frame, int x, int y)
{
    static const uint8_t no_mask[SPOT_PADDING];
    return frame->mask ? frame->mask + (size_t)y * (size_t)frame->image.width + x : no_mask;
}

/* Clips `n` pixels of any value from (x, y) on, and adds them to the totals. */
ALWAYS_INLINE unsigned clip_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                   ReticleFormat format, int x, int y, int n,
                                   uint16_t *restrict clipped, SpotTotals *totals)
{
    const void *row = reticle_image_row(&frame->image, y);
    const uint8_t *mask = mask_at(frame, x, y);
    const WordRange range = word_range(frame, prefilter);
    /* Flipping the top bit puts signed words in the order of unsigned ones. */
    const uint32_t flip = is_signed(format) ? 1U << 31 : 0,
                   highest = (uint32_t)prefilter->highest ^ flip,
                   sentinel_is_overload = frame->sentinel_is_overload,
                   bias = (uint32_t)prefilter->bias, ceiling = (uint32_t)prefilter->ceiling,
                   gap = 1U << prefilter->gap_shift;
    int64_t total = 0;
    uint32_t n_overloads = 0, clipping = 0;
#pragma GCC unroll 1
    for (int i = 0; i < n; i++) {
        const uint32_t word = read_word(format, row, (ptrdiff_t)x + i), is_used = mask[i] == 0,
                       is_valid = is_used & is_reading(range, word), kept = word & -is_valid,
                       is_clipped = kept + bias > ceiling, is_negative = (kept & flip) >> 31;
        total += is_signed(format) ? (int64_t)(int32_t)kept : (int64_t)kept;
        n_overloads +=
            is_used & (is_sentinel(range, word) ? sentinel_is_overload : (word ^ flip) > highest);
        clipping |= is_clipped * SPOT_CLIPPED | (is_clipped & is_negative) * SPOT_CLIPPED_BELOW;
        const uint32_t code = is_clipped ? ceiling : word + bias;
        clipped[i] = (uint16_t)(is_valid ? code : gap);
    }
    totals->whole += total;
    totals->n_overloads += n_overloads;
    return clipping;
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

/* Enters one vector of pixels of any value, some or all of which may lie outside the frame. */
static __attribute__((noinline)) unsigned
enter_any_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter, int x, int y,
                 uint16_t *row, const SpotColumns *columns, SpotTotals *totals)
{
    const ReticleImage *image = &frame->image;
    const VecS16 gap = (VecS16){0} + (int16_t)(1 << prefilter->gap_shift);
    uint16_t clipped[VEC_16];
    vec_store(clipped, (Vec)gap);
    const int n = y >= 0 && y < image->height ? image->width - x : 0;
    unsigned clipping = 0;
    if (n >= VEC_16)
        WITH_INTEGER_FORMAT(image->format, clipping = clip_pixels(frame, prefilter, FORMAT, x, y,
                                                                  VEC_16, clipped, totals))
    else if (n > 0)
        WITH_INTEGER_FORMAT(image->format, clipping = clip_pixels(frame, prefilter, FORMAT, x, y, n,
                                                                  clipped, totals))
    const VecS16 entering = (VecS16)vec_load(clipped);
    replace_pixels(entering, entering & (gap - 1), row, *columns, x, gap - 1);
    return clipping;
}

/* Enters whole vectors from `x` on, while their unmasked pixels all have common values, and returns
 * the column at which it stopped. `starts_at_zero` says that the bias and the first common value
 * are 0. */
ALWAYS_INLINE int enter_common_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                      ReticleFormat format, size_t pixel_size, bool has_mask,
                                      bool starts_at_zero, ptrdiff_t x, int y, uint16_t *row,
                                      SpotColumns columns, SpotTotals *totals)
{
    const uint8_t *pixels = reticle_image_row(&frame->image, y), *mask = mask_at(frame, 0, y);
    const VecS16 zero = {0}, gap = zero + (int16_t)(1 << prefilter->gap_shift),
                 bias = zero + (int16_t)prefilter->bias;
    const VecU16 first = (VecU16)(zero + (int16_t)prefilter->first_common);
    const Vec span = vec_set16(prefilter->last_common - prefilter->first_common);
    const ptrdiff_t last_x = min_int(frame->image.width, (int)x + TOTAL_RUN) - VEC_16;
    VecS32 total = {0};
    for (; x <= last_x; x += VEC_16) {
        const VecS16 is_used = has_mask ? load_narrowed(RETICLE_FORMAT_U8, mask + x) == 0 : ~zero,
                     values = load_narrowed(format, pixels + (size_t)x * pixel_size) & is_used,
                     offsets = starts_at_zero ? values : (VecS16)((VecU16)values - first) & is_used;
        if (__builtin_expect(vec_any(vec_saturated_sub16((Vec)offsets, span)), false))
            break;
        total += (VecS32)multiply_pairs(values, zero + 1);
        const VecS16 counted = starts_at_zero ? values : (values + bias) & is_used;
        replace_pixels(counted | (gap & ~is_used), counted, row, columns, x, gap - 1);
    }
    int32_t sum = 0;
    for (int i = 0; i < VEC_32; i++)
        sum += total[i];
    totals->whole += sum;
    return (int)x;
}

ALWAYS_INLINE unsigned enter_pixels(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                    ReticleFormat format, size_t pixel_size, int y, uint16_t *row,
                                    const SpotColumns *columns, SpotTotals *totals)
{
    const bool has_common_values = y >= 0 && y < frame->image.height &&
                                   prefilter->first_common <= prefilter->last_common,
               starts_at_zero = prefilter->bias == 0 && prefilter->first_common == 0;
    unsigned clipping = 0;
    for (int x = 0; x < frame->image.width; x += VEC_16) {
#define ENTER_COMMON_PIXELS(has_mask, starts_at_zero)                                              \
    enter_common_pixels(frame, prefilter, format, pixel_size, has_mask, starts_at_zero, x, y, row, \
                        *columns, totals)
        if (has_common_values && frame->mask)
            x = starts_at_zero ? ENTER_COMMON_PIXELS(true, true) : ENTER_COMMON_PIXELS(true, false);
        else if (has_common_values)
            x = starts_at_zero ? ENTER_COMMON_PIXELS(false, true)
                               : ENTER_COMMON_PIXELS(false, false);
        if (x < frame->image.width)
            clipping |= enter_any_pixels(frame, prefilter, x, y, row, columns, totals);
    }
    return clipping;
}

static unsigned enter_row(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                          uint16_t *row, const SpotColumns *columns, SpotTotals *totals)
{
    WITH_INTEGER_FORMAT(
        frame->image.format,
        return enter_pixels(frame, prefilter, FORMAT, sizeof(Pixel), y, row, columns, totals))
}

/* The tests */

/* The prefilter's constants, in every lane. */
typedef struct {
    VecF window_size, bias, ceiling, min_dispersion, max_mean, min_excess;
    VecU32 square_bits;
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

/* Sums the windows of the VEC_16 pixels from the even column `x` on. */
ALWAYS_INLINE void sum_windows(const Limits *limits, SpotColumns columns, ptrdiff_t x, int radius,
                               Windows *even, Windows *odd)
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
    *even = unpack_windows(limits, (VecU32)sums & UINT16_MAX, shared + first);
    *odd = unpack_windows(limits, (VecU32)sums >> 16, shared + last);
}

/* Sets the sign bit of each window that may be dispersed. A window with a clipped pixel always may
 * be, because its true sums are not known. */
ALWAYS_INLINE VecS32 may_be_dispersed(const Limits *limits, Windows windows, bool is_clipped)
{
    const VecF surplus = vec_mul_addf(windows.sum, -limits->min_dispersion, windows.biased_squares);
    const VecS32 signs =
        (VecS32)vec_mul_addf(-windows.n, surplus, windows.biased_sum * windows.biased_sum);
    return is_clipped
               ? signs | (VecS32)vec_mul_addf(windows.n, limits->max_mean, -windows.biased_sum)
               : signs;
}

/* Clipping at the ceiling only lowers a window's sum, which makes its other pixels stand out more.
 * A value below the bias raises the sum, so near one every positive pixel passes. */
ALWAYS_INLINE VecS32 may_stand_out(const Limits *limits, Windows windows, VecU32 clipped,
                                   bool has_low_values)
{
    const VecF code = to_float(clipped), value = code - limits->bias, zero = vec_setf(0);
    const VecS32 is_positive = (value > zero) & (code <= limits->ceiling);
    if (has_low_values)
        return is_positive;
    const VecF sum = vec_maxf(windows.sum, zero), excess = windows.n * value - sum;
    const VecS32 stands_out =
        (excess > zero) & (excess * excess >= limits->min_excess * sum * windows.n);
    return is_positive & (stands_out | (code == limits->ceiling));
}

/* Returns one bit for each pixel, in the order of the columns. */
ALWAYS_INLINE uint64_t interleave_to_bits(VecS32 even, VecS32 odd)
{
    uint64_t bits = vec_nonzero_bytes((Vec)((even & 0xff) | (odd & 0xff0000)));
    bits = (bits | bits >> 1) & 0x3333333333333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
    return (bits | bits >> 16) & UINT32_MAX;
}

ALWAYS_INLINE void mark_row(const SpotFrame *frame, const SpotPrefilter *prefilter, int radius,
                            bool has_bias, unsigned clipping, int y, const uint16_t *centre,
                            SpotColumns columns, uint64_t *bits)
{
    const int side = 2 * radius + 1, count_shift = 2 * prefilter->gap_shift;
    const Limits limits = {
        .window_size = vec_setf((float)(side * side)),
        .bias = vec_setf((float)prefilter->bias),
        .ceiling = vec_setf((float)prefilter->ceiling),
        .min_dispersion = vec_setf(prefilter->min_dispersion),
        .max_mean = vec_setf(prefilter->max_mean),
        .min_excess = vec_setf(prefilter->min_excess),
        .square_bits = (VecU32){0} + ((1U << count_shift) - 1),
        .count_shift = count_shift,
        .has_bias = has_bias,
    };
    /* This loop reads only the cache, so it fetches the row that will enter the window next. */
    const int width = frame->image.width, next_y = min_int(y + radius + 1, frame->image.height - 1);
    const size_t pixel_size = reticle_format_info(frame->image.format)->size;
    const uint8_t *next_pixels = reticle_image_row(&frame->image, next_y),
                  *next_mask = frame->mask ? mask_at(frame, 0, next_y) : next_pixels;
    for (ptrdiff_t x = 0; x < width; x += VEC_16) {
        for (size_t byte = 0; byte < VEC_16 * sizeof(uint32_t); byte += CACHE_LINE)
            __builtin_prefetch(next_pixels + (size_t)x * pixel_size + byte, 0, 2);
        __builtin_prefetch(next_mask + x, 0, 2);

        Windows even, odd;
        sum_windows(&limits, columns, x, radius, &even, &odd);
        VecS32 even_marks = may_be_dispersed(&limits, even, clipping != 0),
               odd_marks = may_be_dispersed(&limits, odd, clipping != 0);
        if (__builtin_expect(!any_sign_bit(even_marks | odd_marks), true))
            continue;
        const VecU32 clipped = load_u32(centre + x);
        const bool has_low_values = clipping & SPOT_CLIPPED_BELOW;
        even_marks =
            even_marks >> 31 & may_stand_out(&limits, even, clipped & UINT16_MAX, has_low_values);
        odd_marks = odd_marks >> 31 & may_stand_out(&limits, odd, clipped >> 16, has_low_values);
        bits[x / SPOT_TILE_WIDTH] |= interleave_to_bits(even_marks, odd_marks)
                                     << x % SPOT_TILE_WIDTH;
    }
}

/* The usual cases have loops of their own, which leave out the steps that they do not need. */
static void mark_candidates(const SpotFrame *frame, const SpotPrefilter *prefilter, int y,
                            const uint16_t *centre, const SpotColumns *columns, unsigned clipping,
                            uint64_t *bits)
{
    const int usual = RETICLE_SPOTS_DEFAULT_RADIUS;
    if (frame->radius != usual)
        mark_row(frame, prefilter, frame->radius, true, clipping, y, centre, *columns, bits);
    else if (clipping != 0)
        mark_row(frame, prefilter, usual, true, clipping, y, centre, *columns, bits);
    else if (prefilter->bias != 0)
        mark_row(frame, prefilter, usual, true, 0, y, centre, *columns, bits);
    else
        mark_row(frame, prefilter, usual, false, 0, y, centre, *columns, bits);
}

/* The exact test of one pixel */

/* The columns of a window that are summed at once. */
#define WINDOW_LANES 8

/* Sums a window whose columns, rounded up to WINDOW_LANES, are inside the frame. The order of the
 * additions is not the definition's. */
ALWAYS_INLINE SpotWindow sum_window(const SpotFrame *frame, const SpotPrefilter *prefilter,
                                    ReticleFormat format, int x, int y)
{
    const WordRange range = word_range(frame, prefilter);
    const int radius = frame->radius, bottom = min_int(y + radius, frame->image.height - 1);
    uint32_t counts[WINDOW_LANES] = {0};
    double sums[WINDOW_LANES] = {0}, squares[WINDOW_LANES] = {0};
    for (int left = x - radius; left <= x + radius; left += WINDOW_LANES)
        for (int row_y = max_int(y - radius, 0); row_y <= bottom; row_y++) {
            const void *row = reticle_image_row(&frame->image, row_y);
            const uint8_t *mask = mask_at(frame, left, row_y);
#pragma GCC unroll 1
            for (int i = 0; i < WINDOW_LANES; i++) {
                const uint32_t word = read_word(format, row, (ptrdiff_t)left + i),
                               is_valid = (mask[i] == 0) & (i <= x + radius - left) &
                                          is_reading(range, word),
                               kept = word & -is_valid;
                const double value =
                    format == RETICLE_FORMAT_U32 ? (double)kept : (double)(int32_t)kept;
                counts[i] += is_valid;
                sums[i] += value;
                squares[i] += value * value;
            }
        }
    SpotWindow window = {0};
    for (int i = 0; i < WINDOW_LANES; i++)
        window =
            (SpotWindow){window.n + counts[i], window.sum + sums[i], window.squares + squares[i]};
    return window;
}

ALWAYS_INLINE bool test_pixel(const SpotFrame *frame, const SpotPrefilter *prefilter,
                              ReticleFormat format, int x, int y)
{
    const int left = x - frame->radius,
              length = (int)round_up(2 * (size_t)frame->radius + 1, WINDOW_LANES);
    if (left >= 0 && left + length <= frame->image.width) {
        /* Integers below 2^53 add exactly, in any order. */
        const SpotWindow window = sum_window(frame, prefilter, format, x, y);
        if (window.squares < 0x1p53)
            return spot_passes_threshold(frame, window, spot_pixel(frame, format, x, y).sum);
    }
    return spot_is_strong(frame, format, x, y);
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
                      .mark_candidates = mark_candidates};
}
