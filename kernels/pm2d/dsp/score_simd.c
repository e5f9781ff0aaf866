/* Bit-sliced scoring, in the layout that score/sliced.h describes. Each byte of a vector counts
 * eight positions, and a feature costs one load and two to five logic operations. */
#include <assert.h>
#include <string.h>

#include "core/simd.h"
#include "pm2d/dsp/pm2d_dsp.h"

ALWAYS_INLINE void slice_vector(const void *const rows[8], size_t x, uint8_t *planes,
                                size_t plane_size, bool wide)
{
    Vec v[16];
    for (int strip = 0; strip < 8; strip++) {
        v[strip] = v[8 + strip] = vec_zero();
        if (rows[strip] && wide)
            vec_load_unzipped((const uint8_t *)rows[strip] + 2 * x, &v[strip], &v[8 + strip]);
        else if (rows[strip])
            v[strip] = vec_load((const uint8_t *)rows[strip] + x);
    }
    vec_transpose_bits(v);
    if (wide)
        vec_transpose_bits(v + 8);
    for (size_t bin = 0; bin < (wide ? 16U : 8U); bin++)
        vec_store(planes + bin * plane_size + x, v[bin]);
}

ALWAYS_INLINE void slice(const void *const rows[8], uint8_t *planes, size_t plane_size, size_t n,
                         bool wide)
{
    if (n >= VEC_BYTES) {
        for (size_t x = 0; x < n; x += VEC_BYTES)
            slice_vector(rows, min_size(x, n - VEC_BYTES), planes, plane_size, wide);
        return;
    }
    uint8_t in[8][2 * VEC_BYTES] = {0}, out[16][VEC_BYTES];
    const void *padded[8];
    for (int strip = 0; strip < 8; strip++)
        padded[strip] = rows[strip] ? memcpy(in[strip], rows[strip], n << wide) : NULL;
    slice_vector(padded, 0, (uint8_t *)out, VEC_BYTES, wide);
    for (size_t bin = 0; bin < (wide ? 16U : 8U); bin++)
        memcpy(planes + bin * plane_size, out[bin], n);
}

static void slice_unsigned(const void *const rows[8], uint8_t *planes, size_t plane_size, int n)
{
    slice(rows, planes, plane_size, (size_t)n, false);
}

static void slice_signed(const void *const rows[8], uint8_t *planes, size_t plane_size, int n)
{
    slice(rows, planes, plane_size, (size_t)n, true);
}

static void locate(const int16_t *dx, const int16_t *dy, const uint8_t *bins, int stride,
                   size_t plane_size, ptrdiff_t *restrict offsets, int n)
{
    /* Counting in cache lines keeps the factors within 32 bits, which vectorises. */
    const int n_lines = (int)(plane_size / 64);
    assert(plane_size % 64 == 0);
    for (int i = 0; i < n; i++)
        offsets[i] = (ptrdiff_t)(bins[i] * n_lines) * 64 + (ptrdiff_t)dy[i] * stride + dx[i];
}

/* Two bits of equal weight in every position. AVX2 has no logic of three inputs. There the second
 * member is the exclusive or of both bits, with which two full adders take eight operations, and
 * not ten. */
typedef struct {
    Vec first, second;
} Pair;

#if VEC_BYTES == 32

ALWAYS_INLINE Pair pair_of(Vec a, Vec b)
{
    return (Pair){a, a ^ b};
}

ALWAYS_INLINE Vec add_pair(Vec *digit, Pair pair)
{
    const Vec mixed = (pair.first ^ *digit) | pair.second;
    *digit ^= pair.second;
    return *digit ^ mixed;
}

ALWAYS_INLINE Pair add_pairs(Vec *digit, Pair a, Pair b)
{
    const Vec mixed = (a.first ^ *digit) | a.second, sum = *digit ^ a.second;
    *digit = sum ^ b.second;
    return (Pair){sum ^ mixed, mixed ^ _mm256_andnot_si256(b.second, b.first ^ sum)};
}

#else

ALWAYS_INLINE Pair pair_of(Vec a, Vec b)
{
    vec_keep_in_register(b);
    return (Pair){a, b};
}

/* A full adder in every bit position: adds a pair to a digit, and returns the carry. */
ALWAYS_INLINE Vec add_pair(Vec *digit, Pair pair)
{
    const Vec carry = vec_majority(*digit, pair.first, pair.second);
    *digit = vec_xor3(*digit, pair.first, pair.second);
    return carry;
}

ALWAYS_INLINE Pair add_pairs(Vec *digit, Pair a, Pair b)
{
    const Vec first = add_pair(digit, a);
    return (Pair){first, add_pair(digit, b)};
}

#endif

ALWAYS_INLINE Pair load_pair(const uint8_t *origin, const ptrdiff_t *offsets)
{
    Vec first = vec_load(origin + offsets[0]);
    vec_keep_in_register(first);
    return pair_of(first, vec_load(origin + offsets[1]));
}

/* Adds the hits of eight features to digits 0 and 1, and returns the carries. */
ALWAYS_INLINE Pair add_eight(Vec *digits, const uint8_t *origin, const ptrdiff_t *offsets)
{
    const Pair a = add_pairs(digits, load_pair(origin, offsets), load_pair(origin, offsets + 2));
    const Pair b =
        add_pairs(digits, load_pair(origin, offsets + 4), load_pair(origin, offsets + 6));
    return add_pairs(digits + 1, a, b);
}

/* Adds one bit to the digits from `first` on. */
ALWAYS_INLINE void ripple(Vec *digits, int first, int n_digits, Vec carry)
{
    for (int d = first; d < n_digits; d++) {
        const Vec digit = digits[d];
        digits[d] = digit ^ carry;
        carry &= digit;
    }
}

/* Adds the hits of `n` features. The digits stay in registers meanwhile. */
ALWAYS_INLINE void add_features(Vec *digits, int n_digits, const uint8_t *origin,
                                const ptrdiff_t *offsets, int n)
{
    __asm__("" : "+r"(origin)); /* keeps the compiler from adding the position to every offset */
    const ptrdiff_t *end = offsets + (n & ~15);
    for (; offsets < end; offsets += 16) {
        const Pair a = add_eight(digits, origin, offsets),
                   b = add_eight(digits, origin, offsets + 8);
        ripple(digits, 4, n_digits, add_pair(digits + 3, add_pairs(digits + 2, a, b)));
    }
    if (n & 8)
        ripple(digits, 3, n_digits, add_pair(digits + 2, add_eight(digits, origin, offsets)));
}

ALWAYS_INLINE void count_in(int n_digits, const uint8_t *origin, const ptrdiff_t *offsets,
                            int n_offsets, int n_bytes, Pm2dCounts *counts)
{
    for (int x = 0; x < n_bytes; x += VEC_BYTES) {
        Vec digits[PM2D_MAX_DIGITS] = {0};
        add_features(digits, n_digits, origin + x, offsets, n_offsets);
        for (int d = 0; d < n_digits; d++)
            vec_store(counts->digit[d] + x, digits[d]);
    }
}

static void count(const uint8_t *origin, const ptrdiff_t *offsets, int n_offsets, int n_bytes,
                  Pm2dCounts *counts)
{
    const int n_digits = counts->n_digits;
    assert(n_offsets % PM2D_FEATURE_GROUP == 0 && n_bytes <= PM2D_CHUNK &&
           n_digits >= PM2D_MIN_DIGITS && n_digits <= PM2D_MAX_DIGITS);
    if (n_digits == PM2D_MIN_DIGITS)
        count_in(PM2D_MIN_DIGITS, origin, offsets, n_offsets, n_bytes, counts);
    else
        count_in(n_digits, origin, offsets, n_offsets, n_bytes, counts);
}

/* Returns digits `first` up to `end` of one strip's counts, as a number in each byte. */
ALWAYS_INLINE Vec gather_digits(const Pm2dCounts *counts, int first, int end, int byte, int strip)
{
    Vec number = vec_zero();
    for (int d = end - 1; d >= first; d--)
        number = vec_add8(number, number) | vec_bit8(vec_load(counts->digit[d] + byte), strip);
    return number;
}

static void unslice(const Pm2dCounts *counts, int strip, uint16_t *hits, int n)
{
    const int n_digits = counts->n_digits;
    for (int x = 0; x < n; x += VEC_BYTES) {
        Vec first, second;
        vec_zip(1, gather_digits(counts, 0, min_int(n_digits, 8), x, strip),
                gather_digits(counts, 8, n_digits, x, strip), &first, &second);
        vec_store(hits + x, first);
        vec_store(hits + x + VEC_16, second);
    }
}

static void biases(const Pm2dThresholds *thresholds, const float *background, uint16_t *out, int n)
{
    /* Adding this rounds up by slightly less than one hit. */
    const float slack = 0.95F, n_features = thresholds->n_features, low = thresholds->min_rescored;
    const float min_needed = max_float(thresholds->min_score * n_features + slack, 1);
    const int overflow = (1 << thresholds->n_digits) - thresholds->start;
    for (int x = 0; x < n; x++) {
        const float needed =
            max_float(n_features * (background[x] + low * (1 - background[x])) + slack, min_needed);
        out[x] = (uint16_t)(overflow - (int)min_float(needed, (float)overflow));
    }
}

/* The vectors of a chunk in which some position has enough hits. */
typedef struct {
    Pm2dCounts counts;
    uint8_t enough[PM2D_CHUNK] __attribute__((aligned(64)));
    uint16_t starts[PM2D_CHUNK / VEC_BYTES]; /* in bytes */
    size_t n;
} Found;

ALWAYS_INLINE void count_screened(int n_digits, const uint8_t *origin,
                                  const Pm2dScreenedFeatures *features, const uint8_t *bias,
                                  size_t plane_size, int n_bytes, Found *found)
{
    const ptrdiff_t *offsets = features->offsets;
    const int n_screened = features->n_screened, n_rest = features->n_offsets - n_screened;
    Vec start[PM2D_MAX_DIGITS];
    for (int d = 0; d < n_digits; d++)
        start[d] = vec_set16(features->start >> d & 1 ? UINT16_MAX : 0);
    size_t n = 0;
    for (int x = 0; x < n_bytes; x += VEC_BYTES) {
        Vec digits[PM2D_MAX_DIGITS], screened = ~vec_zero();
        for (int d = 0; d < n_digits; d++)
            digits[d] = start[d];
        if (n_screened > 0) {
            add_features(digits, n_digits, origin + x, offsets, n_screened);
            screened = digits[n_digits - 1];
            if (!vec_any(screened))
                continue;
        }
        add_features(digits, n_digits, origin + x, offsets + n_screened, n_rest);
        Vec carry = vec_zero();
        for (int d = 0; d < n_digits; d++) {
            carry = vec_majority(carry, digits[d], vec_load(bias + (size_t)d * plane_size + x));
            vec_store(found->counts.digit[d] + x, digits[d]);
        }
        vec_store(found->enough + x, carry & screened);
        found->starts[n] = (uint16_t)x;
        n += vec_any(carry & screened);
    }
    found->n = n;
}

/* Lists the positions that have enough hits. The loops avoid branching on the data, because a
 * texture's positions pass at random. */
static int list_positions(const Found *found, int n_bytes, uint16_t *positions)
{
    uint16_t starts[PM2D_CHUNK / 8];
    size_t n_words = 0;
    for (size_t i = 0; i < found->n; i++) {
        for (size_t k = 0; k < VEC_BYTES; k += 8) {
            const size_t start = found->starts[i] + k;
            starts[n_words] = (uint16_t)start;
            n_words += *(const UnalignedU64 *)(found->enough + start) != 0;
        }
    }
    int n = 0;
    for (size_t i = 0; i < n_words; i++) {
        /* Most words have at most four bits, and the surplus entries are overwritten. */
        uint64_t word = *(const UnalignedU64 *)(found->enough + starts[i]);
        const int first = 8 * starts[i];
        uint16_t *next = positions + n;
        n += __builtin_popcountll(word);
        do {
            for (int k = 0; k < 4; k++, word &= word - 1)
                *next++ = (uint16_t)(first + lowest_bit(word | (uint64_t)1 << 63));
        } while (word);
    }
    while (n > 0 && positions[n - 1] >= 8 * n_bytes)
        n--;
    return n;
}

ALWAYS_INLINE int find_enough_in(int n_digits, const uint8_t *origin,
                                 const Pm2dScreenedFeatures *features, const uint8_t *bias,
                                 size_t plane_size, int n_bytes, uint16_t *positions,
                                 uint16_t *hits)
{
    Found found;
    count_screened(n_digits, origin, features, bias, plane_size, n_bytes, &found);
    const int n = list_positions(&found, n_bytes, positions);
    for (int i = 0; i < n; i++) {
        const unsigned position = positions[i];
        uint64_t number = 0;
        for (int d = n_digits - 1; d >= 0; d--) {
            const uint64_t word = ((const UnalignedU64 *)found.counts.digit[d])[position / 64];
            number = 2 * number + (word >> position % 64 & 1);
        }
        hits[i] = (uint16_t)((int)number - features->start);
    }
    return n;
}

static int find_enough(const uint8_t *origin, const Pm2dScreenedFeatures *features,
                       const uint8_t *bias, size_t plane_size, int n_bytes, uint16_t *positions,
                       uint16_t *hits)
{
    const int n_digits = features->n_digits;
    assert(n_bytes <= PM2D_CHUNK && n_digits >= PM2D_MIN_DIGITS && n_digits <= PM2D_MAX_DIGITS);
    if (n_digits == PM2D_MIN_DIGITS)
        return find_enough_in(PM2D_MIN_DIGITS, origin, features, bias, plane_size, n_bytes,
                              positions, hits);
    return find_enough_in(n_digits, origin, features, bias, plane_size, n_bytes, positions, hits);
}

#ifdef __aarch64__
typedef uint32x4_t Entries;
#define larger_entries vmaxq_u32
#else
typedef __m128i Entries;
#define larger_entries _mm_max_epu32
#endif

static void best_entries(const Pm2dEntries *map, size_t stride, const size_t *at, Pm2dEntries *best,
                         int n)
{
    for (int i = 0; i < n; i++) {
        Entries rows[3], block[3];
        for (size_t y = 0; y < 3; y++) {
            for (size_t x = 0; x < 3; x++)
                memcpy(&block[x], &map[at[i] + y * stride + x], sizeof *block);
            rows[y] = larger_entries(larger_entries(block[0], block[1]), block[2]);
        }
        const Entries largest = larger_entries(larger_entries(rows[0], rows[1]), rows[2]);
        memcpy(&best[i], &largest, sizeof largest);
    }
}

static float score_row(const uint16_t *hits, int n_features, const float *background, float *scores,
                       int n)
{
    const VecF zero = vec_setf(0);
    VecF maxima = zero;
    int x = 0;
    for (; x + VEC_32 <= n; x += VEC_32) {
        VecF score = vec_loadf_from16(hits + x) / (float)n_features;
        if (background) {
            const VecF chance = vec_loadf(background + x);
            const VecF rescored = vec_maxf((score - chance) / (1.0F - chance + PM2D_EPSILON), zero);
            score = vec_selectf(vec_greaterf(vec_setf(1), chance), rescored, zero);
        }
        vec_storef(scores + x, score);
        maxima = vec_maxf(maxima, score);
    }
    const float rest =
        x < n ? pm2d_score_c.score_row(hits + x, n_features, background ? background + x : NULL,
                                       scores + x, n - x)
              : 0;
    return max_float(vec_largestf(maxima), rest);
}

void TIER(pm2d_score_dsp_init)(Pm2dScoreDsp *dsp)
{
    dsp->score_row = score_row;
    dsp->slice[0] = slice_unsigned;
    dsp->slice[1] = slice_signed;
    dsp->locate = locate;
    dsp->count = count;
    dsp->unslice = unslice;
    dsp->biases = biases;
    dsp->find_enough = find_enough;
    dsp->best_entries = best_entries;
}
