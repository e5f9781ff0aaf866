/* The bit-sliced fold for NEON, AVX2 and AVX-512.
 *
 * Plane k holds bit k of every pixel. A column is the 8 * VEC_BYTES pixels of one vector from each
 * plane, and a lane is one bit position of that vector, so one pixel:
 *
 *     plane 0   [ column 0 ][ column 1 ] ..    bit 0 of each pixel
 *     plane 1   [ column 0 ][ column 1 ] ..    bit 1
 *
 * Numbers are added by a ripple-carry adder that goes through the planes, and compared likewise.
 * Each frame's column takes one of two paths:
 *
 *   low-count  every valid pixel is below 32: five planes, unrolled, with their own accumulators
 *   general    as many planes as the column's largest pixel so far has needed
 *
 * Negative pixels have a third set of accumulators, so that read noise of -1 needs few planes. */
#include <assert.h>
#include <string.h>

#include "core/simd.h"
#include "fold/bitsliced_dsp.h"

#define LOW_PLANES 5   /* the planes of the low-count path */
#define CARRY_PLANES 6 /* the extra planes of a sum of up to BITSLICED_MAX_FRAMES numbers */
#define MAX_BITS 32

/* The planes of `extreme` from `depth` on, and those of `sum` from `depth + CARRY_PLANES + 1` on,
 * are uninitialised and stand for zeros. */
typedef struct {
    int depth;
    Vec seen; /* the lanes that have had a pixel */
    Vec sum[BITSLICED_SUM_PLANES], extreme[MAX_BITS];
} Accumulator;

typedef struct {
    Vec low_sum[LOW_PLANES + CARRY_PLANES], low_max[LOW_PLANES], low_seen;
    Vec count[CARRY_PLANES + 1];
    Accumulator positive; /* its extreme is the maximum */
    Accumulator negative; /* sums -x; its extreme is the minimum of ~x */
} Column;

/* One column of a frame. Planes after `last` equal that one. */
typedef struct {
    const uint8_t *planes;
    size_t stride;
    int last;
} Pixels;

ALWAYS_INLINE Vec plane_of(Pixels pixels, int k)
{
    return vec_load(pixels.planes + (size_t)min_int(k, pixels.last) * pixels.stride);
}

#define vec_pick(mask, a, b) ((b) ^ (((a) ^ (b)) & (mask)))

ALWAYS_INLINE Vec all_if(bool condition)
{
    return vec_set16(condition ? UINT16_MAX : 0);
}

/* A full adder: adds `value` and `carry` to `*digit`, and returns the carry out. */
ALWAYS_INLINE Vec add_plane(Vec *digit, Vec value, Vec carry)
{
    const Vec before = *digit;
    *digit = vec_xor3(before, value, carry);
    return vec_majority(before, value, carry);
}

ALWAYS_INLINE void add_carry(Vec *digits, int n, Vec carry)
{
    for (int k = 0; k < n; k++) {
        const Vec before = digits[k];
        digits[k] = before ^ carry;
        carry &= before;
    }
}

/* One step of a comparison: returns the lanes where a > b, given the result `so_far` of the lower
 * planes. */
ALWAYS_INLINE Vec is_above(Vec a, Vec b, Vec so_far)
{
    return vec_pick(a ^ b, a, so_far);
}

static size_t n_columns(size_t plane_size)
{
    return divide_up(plane_size, VEC_BYTES);
}

static size_t size(size_t plane_size)
{
    return n_columns(plane_size) * sizeof(Column);
}

static void begin(const BitslicedBlock *block, int n_frames)
{
    assert(n_frames >= 1 && n_frames <= BITSLICED_MAX_FRAMES);
    assert(block->format < RETICLE_N_INTEGER_FORMATS && (uintptr_t)block->columns % VEC_BYTES == 0);
    /* The count starts at n_frames, and each pixel that is left out subtracts one. */
    for (Column *column = block->columns, *end = column + n_columns(block->plane_size);
         column < end; column++) {
        memset(column, 0, offsetof(Column, count));
        for (int k = 0; k <= CARRY_PLANES; k++) {
            column->count[k] = all_if(n_frames >> k & 1);
            column->positive.sum[k] = column->negative.sum[k] = vec_zero();
        }
        column->positive.depth = column->negative.depth = 0;
        column->positive.seen = column->negative.seen = vec_zero();
    }
}

ALWAYS_INLINE void deepen(Accumulator *into, int depth)
{
    for (; into->depth < depth; into->depth++)
        into->extreme[into->depth] = into->sum[into->depth + CARRY_PLANES + 1] = vec_zero();
}

/* Adds the pixels in `lanes`, which need at most `n_bits` planes. */
ALWAYS_INLINE void add_general(Accumulator *into, Pixels pixels, int n_bits, Vec lanes,
                               bool negative)
{
#define PLANE(k) ((plane_of(pixels, k) ^ all_if(negative)) & lanes)
    if (!vec_any(PLANE(pixels.last)))
        n_bits = min_int(n_bits, pixels.last);
    Vec beyond = vec_zero();
    for (int k = into->depth; k < n_bits; k++)
        beyond |= PLANE(k);
    if (vec_any(beyond)) {
        while (!vec_any(PLANE(n_bits - 1)))
            n_bits--;
        deepen(into, n_bits);
    }
    const int depth = into->depth;
    Vec carry = negative ? lanes : vec_zero(), better = vec_zero();
    for (int k = 0; k < depth; k++) {
        const Vec plane = PLANE(k);
        carry = add_plane(&into->sum[k], plane, carry);
        better = negative ? is_above(into->extreme[k], plane, better)
                          : is_above(plane, into->extreme[k], better);
    }
    add_carry(into->sum + depth, CARRY_PLANES + negative, carry);
    if (negative)
        better = (better | ~into->seen) & lanes;
    into->seen |= lanes;
    for (int k = 0; k < depth; k++)
        into->extreme[k] = vec_pick(better, PLANE(k), into->extreme[k]);
#undef PLANE
}

ALWAYS_INLINE void add_low(Column *column, const uint8_t *planes, size_t stride, Vec lanes,
                           bool is_signed)
{
    Vec values[LOW_PLANES], carry = vec_zero(), better = vec_zero();
    for (size_t k = 0; k < LOW_PLANES; k++) {
        values[k] = vec_load(planes + k * stride) & lanes;
        vec_keep_in_register(values[k]);
        carry = add_plane(&column->low_sum[k], values[k], carry);
        better = is_above(values[k], column->low_max[k], better);
    }
    add_carry(column->low_sum + LOW_PLANES, CARRY_PLANES, carry);
    for (size_t k = 0; k < LOW_PLANES; k++)
        column->low_max[k] = vec_pick(better, values[k], column->low_max[k]);
    if (is_signed)
        column->low_seen |= lanes;
}

/* Returns the lanes that hold the sentinel. */
ALWAYS_INLINE Vec find_sentinels(Pixels pixels, int n_bits, uint32_t sentinel)
{
    Vec equal = all_if(true);
    if (sentinel == UINT32_MAX >> (MAX_BITS - n_bits)) {
        for (size_t k = 0; k <= (size_t)pixels.last; k++)
            equal &= vec_load(pixels.planes + k * pixels.stride);
        return equal;
    }
    for (int k = 0; k < n_bits; k++)
        equal &= plane_of(pixels, k) ^ all_if(!(sentinel >> k & 1));
    return equal;
}

/* Returns the lanes whose pixel is above `limit`. With its sign bit flipped, a signed number
 * compares as an unsigned one. */
ALWAYS_INLINE Vec find_above(Pixels pixels, int n_bits, bool is_signed, int64_t limit)
{
    Vec above = vec_zero();
    for (int k = 0; k < n_bits; k++) {
        const bool is_sign = is_signed && k == n_bits - 1;
        const Vec plane = plane_of(pixels, k) ^ all_if(is_sign);
        above = ((uint64_t)limit >> k & 1) != is_sign ? plane & above : plane | above;
    }
    return above;
}

/* Counts the lanes in the first `n_bytes` of a vector. The others may lie past the block's end. */
static uint64_t count_lanes(Vec lanes, size_t n_bytes)
{
    uint8_t bytes[VEC_BYTES];
    uint64_t count = 0;
    vec_store(bytes, lanes);
    for (size_t i = 0; i < min_size(n_bytes, VEC_BYTES); i++)
        count += (uint64_t)__builtin_popcount(bytes[i]);
    return count;
}

ALWAYS_INLINE uint64_t add_format(const BitslicedBlock *block, const uint8_t *planes, int n_planes,
                                  int n_bits, bool is_signed, bool is_limited)
{
    const FoldLimits *limits = block->limits;
    const uint32_t sentinel =
        (uint32_t)limits->range.sentinel.value & UINT32_MAX >> (MAX_BITS - n_bits);
    const bool has_sentinel = limits->range.sentinel.enabled,
               low_counts_are_valid =
                   !(has_sentinel && sentinel >> LOW_PLANES == 0) &&
                   !(is_limited && (limits->lowest > 0 || limits->highest < (1 << LOW_PLANES) - 1));
    const size_t stride = block->plane_size;
    uint64_t n_overloads = 0;
    Column *column = block->columns;
    for (const uint8_t *end = planes + stride; planes < end; planes += VEC_BYTES, column++) {
        const Pixels pixels = {planes, stride, n_planes - 1};
        Vec high = vec_zero(), lanes = all_if(true);
        for (size_t k = LOW_PLANES; k < (size_t)n_planes; k++)
            high |= vec_load(planes + k * stride);
        if (!vec_any(high) && low_counts_are_valid) {
            add_low(column, planes, stride, lanes, is_signed);
            continue;
        }
        if (has_sentinel)
            lanes = ~find_sentinels(pixels, n_bits, sentinel);
        if (is_limited && limits->has_upper) {
            const Vec overloads = lanes & find_above(pixels, n_bits, is_signed, limits->highest);
            if (vec_any(overloads))
                n_overloads += count_lanes(overloads, (size_t)(end - planes));
            lanes &= ~overloads;
        }
        if (is_limited && limits->has_lower)
            lanes &= limits->lowest == 0
                         ? ~plane_of(pixels, n_bits - 1)
                         : find_above(pixels, n_bits, is_signed, limits->lowest - 1);
        Vec borrow = ~lanes;
        for (int k = 0; k <= CARRY_PLANES; k++) {
            column->count[k] ^= borrow;
            borrow &= column->count[k];
        }
        const Vec negative = lanes & plane_of(pixels, n_bits - 1) & all_if(is_signed);
        if (is_signed && vec_any(negative))
            add_general(&column->negative, pixels, n_bits - 1, negative, true);
        lanes &= ~negative;
        if (vec_any(high & lanes))
            add_general(&column->positive, pixels, n_bits - is_signed, lanes, false);
        else if (vec_any(lanes))
            add_low(column, planes, stride, lanes, is_signed);
    }
    return n_overloads;
}

ALWAYS_INLINE uint64_t add_any_format(const BitslicedBlock *block, const uint8_t *planes,
                                      int n_planes, bool is_limited)
{
    assert(n_planes > LOW_PLANES);
    switch (block->format) {
    case RETICLE_FORMAT_U8:
        return add_format(block, planes, n_planes, 8, false, is_limited);
    case RETICLE_FORMAT_U16:
        return add_format(block, planes, n_planes, 16, false, is_limited);
    case RETICLE_FORMAT_U32:
        return add_format(block, planes, n_planes, 32, false, is_limited);
    case RETICLE_FORMAT_S8:
        return add_format(block, planes, n_planes, 8, true, is_limited);
    case RETICLE_FORMAT_S16:
        return add_format(block, planes, n_planes, 16, true, is_limited);
    default:
        return add_format(block, planes, n_planes, 32, true, is_limited);
    }
}

static void add(const BitslicedBlock *block, const uint8_t *planes, int n_planes)
{
    add_any_format(block, planes, n_planes, false);
}

static uint64_t add_limited(const BitslicedBlock *block, const uint8_t *planes, int n_planes)
{
    return add_any_format(block, planes, n_planes, true);
}

/* Whether any of the unsigned numbers in `n_planes` planes is above `limit`. */
ALWAYS_INLINE bool any_is_above(const Vec *planes, int n_planes, uint64_t limit)
{
    if (limit >> n_planes != 0)
        return false;
    Vec above = vec_zero();
    for (int k = 0; k < n_planes; k++)
        above = limit >> k & 1 ? planes[k] & above : planes[k] | above;
    return vec_any(above);
}

static bool may_have_overloads(const BitslicedBlock *block)
{
    assert(block->limits->highest >= 0);
    const uint64_t limit = (uint64_t)block->limits->highest;
    for (const Column *column = block->columns, *end = column + n_columns(block->plane_size);
         column < end; column++)
        if (any_is_above(column->positive.extreme, column->positive.depth, limit) ||
            any_is_above(column->low_max, LOW_PLANES, limit))
            return true;
    return false;
}

ALWAYS_INLINE Vec plane_or_zero(const Vec *planes, int k, int n)
{
    return k < n ? planes[k] : vec_zero();
}

/* Writes positive + low-count - negative, in two's complement. */
static void write_sum(const Column *column, int n_planes, uint8_t *out, size_t stride)
{
    const Accumulator *positive = &column->positive, *negative = &column->negative;
    Vec carry = vec_zero(), no_borrow = all_if(true);
    for (int k = 0; k < n_planes; k++, out += stride) {
        Vec digit = plane_or_zero(positive->sum, k, positive->depth + CARRY_PLANES + 1);
        carry =
            add_plane(&digit, plane_or_zero(column->low_sum, k, LOW_PLANES + CARRY_PLANES), carry);
        no_borrow =
            add_plane(&digit, ~plane_or_zero(negative->sum, k, negative->depth + CARRY_PLANES + 1),
                      no_borrow);
        vec_store(out, digit);
    }
}

/* Writes the maximum. A pixel with no valid reading gets the format's smallest value. */
static void write_max(const Column *column, int n_bits, bool is_signed, uint8_t *out, size_t stride)
{
    const Accumulator *positive = &column->positive, *negative = &column->negative;
    const Vec sign = ~(column->low_seen | positive->seen) & all_if(is_signed);
    Vec low_wins = vec_zero();
    for (int k = 0; k < max_int(positive->depth, LOW_PLANES); k++)
        low_wins = is_above(plane_or_zero(column->low_max, k, LOW_PLANES),
                            plane_or_zero(positive->extreme, k, positive->depth), low_wins);
    for (int k = 0; k < n_bits - is_signed; k++, out += stride) {
        const Vec low = plane_or_zero(column->low_max, k, LOW_PLANES),
                  general = plane_or_zero(positive->extreme, k, positive->depth);
        vec_store(out, vec_pick(low_wins, low, general) |
                           (sign & negative->seen &
                            ~plane_or_zero(negative->extreme, k, negative->depth)));
    }
    if (is_signed)
        vec_store(out, sign);
}

static size_t end(const BitslicedBlock *block, BitslicedPlanes out)
{
    assert(out.stride % VEC_BYTES == 0 && out.stride >= block->plane_size);
    const ReticleFormatInfo *format = reticle_format_info(block->format);
    const Column *column = block->columns;
    int depth = LOW_PLANES;
    for (size_t i = 0; i < n_columns(block->plane_size); i++)
        depth = max_int(depth, max_int(column[i].positive.depth, column[i].negative.depth));
    const size_t n_bytes = divide_up((size_t)depth + CARRY_PLANES + 1, 8);
    for (size_t at = 0; at < block->plane_size; at += VEC_BYTES, column++) {
        write_sum(column, 8 * (int)n_bytes, out.sum + at, out.stride);
        write_max(column, 8 * (int)format->size, format->lowest < 0, out.max + at, out.stride);
        for (int k = 0; k < BITSLICED_COUNT_PLANES; k++)
            vec_store(out.count + (size_t)k * out.stride + at,
                      plane_or_zero(column->count, k, CARRY_PLANES + 1));
    }
    return n_bytes;
}

const BitslicedDsp TIER(bitsliced_dsp) = {size, begin, add, add_limited, may_have_overloads, end};
