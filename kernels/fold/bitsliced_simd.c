/* The bit-sliced fold for NEON, AVX2 and AVX-512.
 *
 * Plane k holds bit k of every pixel. A column is the 8 * VEC_BYTES pixels of one vector from each
 * plane, and a lane is one bit position of that vector, so one pixel:
 *
 *     plane 0   [ column 0 ][ column 1 ] ..    bit 0 of each pixel
 *     plane 1   [ column 0 ][ column 1 ] ..    bit 1
 *
 * Numbers are added by a ripple-carry adder that goes through the planes, and compared likewise.
 * Each pixel takes one of three paths, which have their own accumulators:
 *
 *   low       it fits the planes that nearly all of the block's pixels fit. These pixels are added
 *             for all frames of a pass at once, in the same number of planes in every column
 *   positive  it is larger, as in a spot: as many planes as the column's largest pixel has needed
 *   negative  likewise, but negated, so that read noise of -1 needs few planes */
#include <assert.h>
#include <string.h>

#include "core/memory.h"
#include "core/simd.h"
#include "fold/bitsliced_dsp.h"

#define CARRY_PLANES 6 /* the extra planes of a sum of up to BITSLICED_MAX_FRAMES numbers */
#define MAX_BITS 32
#define PASS BITSLICED_PASS_FRAMES

/* The planes of `extreme` from `depth` on, and those of `sum` from `depth + CARRY_PLANES + 1` on,
 * are uninitialised and stand for zeros. */
typedef struct {
    int depth;
    Vec seen; /* the lanes that have had a pixel */
    Vec sum[BITSLICED_SUM_PLANES], extreme[MAX_BITS];
} Accumulator;

typedef struct {
    Vec left_out[CARRY_PLANES + 1];
    Accumulator low;      /* its extreme is the maximum, and every column has the same depth */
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

/* Adds one bit from each frame of a pass to a number of `n` planes. */
ALWAYS_INLINE void add_carries(Vec *digits, int n, const Vec carries[PASS])
{
    _Static_assert(PASS == 4, "this tree of adders has four inputs");
    const Vec first = add_plane(digits, carries[0], carries[1]),
              second = add_plane(digits, carries[2], carries[3]);
    add_carry(digits + 2, n - 2, add_plane(digits + 1, first, second));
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

static void begin(const BitslicedBlock *block)
{
    assert(block->format < RETICLE_N_INTEGER_FORMATS && (uintptr_t)block->columns % VEC_BYTES == 0);
    for (Column *column = block->columns, *end = column + n_columns(block->plane_size);
         column < end; column++) {
        for (int k = 0; k <= CARRY_PLANES; k++)
            column->left_out[k] = column->low.sum[k] = column->positive.sum[k] =
                column->negative.sum[k] = vec_zero();
        column->low.depth = column->positive.depth = column->negative.depth = 0;
        column->low.seen = column->positive.seen = column->negative.seen = vec_zero();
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

/* The same column of every frame of a pass. */
typedef struct {
    const uint8_t *planes;
    size_t frame_stride, plane_stride;
    size_t n_planes; /* the same in every frame */
} Stack;

ALWAYS_INLINE Vec load_plane(Stack stack, size_t frame, size_t k)
{
    return vec_load(stack.planes + k * stack.plane_stride + frame * stack.frame_stride);
}

ALWAYS_INLINE Pixels pixels_of(Stack stack, size_t frame)
{
    return (Pixels){stack.planes + frame * stack.frame_stride, stack.plane_stride,
                    (int)stack.n_planes - 1};
}

ALWAYS_INLINE Vec in_any_frame(const Vec lanes[PASS])
{
    return lanes[0] | lanes[1] | lanes[2] | lanes[3];
}

/* Adds each frame's `lanes`, whose pixels fit `depth` planes. */
ALWAYS_INLINE void add_low(Accumulator *into, size_t depth, Stack stack, const Vec lanes[PASS])
{
    Vec carries[PASS] = {0};
    for (size_t k = 0; k < depth; k++) {
        Vec digit = into->sum[k];
        for (size_t i = 0; i < PASS; i++)
            carries[i] = add_plane(&digit, load_plane(stack, i, k) & lanes[i], carries[i]);
        into->sum[k] = digit;
    }
    add_carries(into->sum + depth, CARRY_PLANES, carries);

    /* From the highest plane down, a pixel stays in the running for as long as its bits are those
     * of the maximum. */
    Vec running[PASS], old_running = all_if(true);
    memcpy(running, lanes, sizeof running);
    for (size_t k = depth; k-- > 0;) {
        const Vec old = into->extreme[k];
        Vec bits[PASS], max = old & old_running;
        for (size_t i = 0; i < PASS; i++) {
            bits[i] = load_plane(stack, i, k);
            vec_keep_in_register(bits[i]);
            max |= bits[i] & running[i];
        }
        for (size_t i = 0; i < PASS; i++)
            running[i] &= ~(max & ~bits[i]);
        old_running &= ~(max & ~old);
        into->extreme[k] = max;
    }
}

/* Finds the lanes of each frame that hold the sentinel. */
ALWAYS_INLINE void find_sentinels(Stack stack, int n_bits, uint32_t sentinel, Vec equal[PASS])
{
    for (size_t i = 0; i < PASS; i++)
        equal[i] = all_if(true);
    if (sentinel == UINT32_MAX >> (MAX_BITS - n_bits)) {
        for (size_t k = 0; k < stack.n_planes; k++)
            for (size_t i = 0; i < PASS; i++)
                equal[i] &= load_plane(stack, i, k);
        return;
    }
    for (size_t k = 0; k < (size_t)n_bits; k++)
        for (size_t i = 0; i < PASS; i++)
            equal[i] &= load_plane(stack, i, min_size(k, stack.n_planes - 1)) ^
                        all_if(!(sentinel >> k & 1));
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

/* Returns `left_out` with the lanes that are outside the limits, and counts the overloads. */
ALWAYS_INLINE Vec apply_limits(Pixels pixels, int n_bits, bool is_signed, const FoldLimits *limits,
                               Vec left_out, size_t n_bytes, uint64_t *n_overloads)
{
    if (limits->has_upper) {
        const Vec overloads = ~left_out & find_above(pixels, n_bits, is_signed, limits->highest);
        if (vec_any(overloads))
            *n_overloads += count_lanes(overloads, n_bytes);
        left_out |= overloads;
    }
    if (limits->has_lower)
        left_out |= limits->lowest == 0
                        ? plane_of(pixels, n_bits - 1)
                        : ~find_above(pixels, n_bits, is_signed, limits->lowest - 1);
    return left_out;
}

/* Adds each frame's `lanes`, whose pixels do not fit the low planes. Returns whether any of them is
 * positive. */
ALWAYS_INLINE bool add_outliers(Column *column, Stack stack, int n_bits, bool is_signed,
                                const Vec lanes[PASS])
{
    if (!vec_any(in_any_frame(lanes)))
        return false;
    bool has_positive = false;
    for (size_t i = 0; i < PASS; i++) {
        const Pixels pixels = pixels_of(stack, i);
        const Vec negative = lanes[i] & plane_of(pixels, n_bits - 1) & all_if(is_signed),
                  positive = lanes[i] & ~negative;
        if (is_signed && vec_any(negative))
            add_general(&column->negative, pixels, n_bits - 1, negative, true);
        if (vec_any(positive)) {
            add_general(&column->positive, pixels, n_bits - is_signed, positive, false);
            has_positive = true;
        }
    }
    return has_positive;
}

/* Gives every frame of the pass the same number of planes, at least `n_planes`, and returns it. */
static size_t fill_planes(const BitslicedPass *pass, size_t plane_size, int n_planes)
{
    for (int i = 0; i < pass->n_frames; i++)
        n_planes = max_int(n_planes, pass->n_planes[i]);
    for (int i = 0; i < pass->n_frames; i++) {
        uint8_t *last =
            pass->planes + (size_t)i * pass->stride + (size_t)(pass->n_planes[i] - 1) * plane_size;
        for (size_t k = 1; k <= (size_t)(n_planes - pass->n_planes[i]); k++)
            memcpy(last + k * plane_size, last, plane_size);
    }
    return (size_t)n_planes;
}

/* More columns than this with outliers cost more than another low plane does. */
static size_t few_columns(size_t plane_size)
{
    return 2 + n_columns(plane_size) / 16;
}

/* Deepens the low accumulators until few columns of the pass have a pixel that does not fit them.
 * Pixels with a bit in the last plane are ignored, because they are mostly sentinels or negative.
 * The depth affects only speed. */
static void choose_depth(const BitslicedBlock *block, Stack stack, int n_frames, int n_bits,
                         bool is_signed)
{
    Column *columns = block->columns;
    const size_t n = n_columns(block->plane_size), last = stack.n_planes - 1;
    int depth = (int)last;
    for (; depth > columns->low.depth; depth--) {
        size_t n_used = 0;
        for (size_t at = 0; at < n; at++) {
            Stack column = stack;
            column.planes += at * VEC_BYTES;
            Vec bits = vec_zero();
            for (size_t i = 0; i < (size_t)n_frames; i++)
                bits |= load_plane(column, i, (size_t)depth - 1) & ~load_plane(column, i, last);
            n_used += vec_any(bits);
        }
        if (n_used > min_size(few_columns(block->plane_size), n - 1))
            break;
    }
    /* If the plane below the top one is in use, the top one probably is too. */
    if (!is_signed && depth == n_bits - 1)
        depth = n_bits;
    for (size_t at = 0; at < n; at++)
        deepen(&columns[at].low, max_int(depth, 1));
}

/* The block's part of the projection is prefetched for the merge, evenly over all columns of all
 * passes, because a processor drops or stalls on a burst of prefetches. */
typedef struct {
    size_t next, per_column; /* in pixels */
} Prefetch;

/* The pixels whose counts fill a cache line. */
#define LINE_PIXELS (RETICLE_ALIGNMENT / sizeof(uint32_t))

ALWAYS_INLINE Prefetch plan_prefetch(const BitslicedBlock *block, const BitslicedPass *pass)
{
    const int n_lines = (size_t)8 * VEC_BYTES / LINE_PIXELS,
              first = n_lines * pass->first_frame / block->n_frames,
              end = n_lines * (pass->first_frame + pass->n_frames) / block->n_frames;
    return (Prefetch){(size_t)first * LINE_PIXELS * n_columns(block->plane_size),
                      (size_t)(end - first) * LINE_PIXELS};
}

ALWAYS_INLINE void prefetch_to_l2(const void *array, size_t offset)
{
    __builtin_prefetch((const void *)((uintptr_t)array + offset), 0, 2);
}

ALWAYS_INLINE void prefetch_projection(const BitslicedBlock *block, size_t pixel_size,
                                       Prefetch *plan)
{
    for (const size_t end = plan->next + plan->per_column; plan->next < end;
         plan->next += LINE_PIXELS) {
        prefetch_to_l2(block->run.sum, plan->next * sizeof(int64_t));
        prefetch_to_l2(block->run.sum, plan->next * sizeof(int64_t) + RETICLE_ALIGNMENT);
        prefetch_to_l2(block->run.count, plan->next * sizeof(uint32_t));
        prefetch_to_l2(block->run.max, plan->next * pixel_size);
    }
}

/* Returns the sentinel's bits, whatever its sign. */
ALWAYS_INLINE uint32_t sentinel_bits(const FoldLimits *limits, int n_bits)
{
    return (uint32_t)limits->range.sentinel.value & UINT32_MAX >> (MAX_BITS - n_bits);
}

/* Returns whether neither the sentinel nor a limit excludes a pixel that fits `depth` planes. */
ALWAYS_INLINE bool low_pixels_are_valid(const FoldLimits *limits, int n_bits, bool is_limited,
                                        size_t depth)
{
    const int64_t largest = ((int64_t)1 << depth) - 1;
    if (limits->range.sentinel.enabled && sentinel_bits(limits, n_bits) <= largest)
        return false;
    return !is_limited || (limits->lowest <= 0 && limits->highest >= largest);
}

/* Counts the pixels of a column that are left out, and sets `valid` to the others. A frame that the
 * pass lacks has neither kind. Returns the number of overloads in the column's first `n_bytes`. */
ALWAYS_INLINE uint64_t leave_out(Column *column, Stack stack, int n_frames, int n_bits,
                                 bool is_signed, const FoldLimits *limits, bool is_limited,
                                 size_t n_bytes, Vec valid[PASS])
{
    uint64_t n_overloads = 0;
    Vec left_out[PASS] = {0};
    if (limits->range.sentinel.enabled)
        find_sentinels(stack, n_bits, sentinel_bits(limits, n_bits), left_out);
    for (size_t i = 0; i < PASS; i++) {
        const Vec present = all_if(i < (size_t)n_frames);
        if (is_limited)
            left_out[i] = apply_limits(pixels_of(stack, i), n_bits, is_signed, limits,
                                       left_out[i] | ~present, n_bytes, &n_overloads);
        valid[i] = present & ~left_out[i];
        left_out[i] &= present;
    }
    add_carries(column->left_out, CARRY_PLANES + 1, left_out);
    return n_overloads;
}

ALWAYS_INLINE uint64_t add_format(const BitslicedBlock *block, const BitslicedPass *pass,
                                  int n_bits, bool is_signed, bool is_limited)
{
    Column *column = block->columns;
    const size_t plane_size = block->plane_size;
    Stack stack = {pass->planes, pass->stride, plane_size, 0};
    if (column->low.depth == 0) {
        stack.n_planes = fill_planes(pass, plane_size, 1);
        choose_depth(block, stack, pass->n_frames, n_bits, is_signed);
    }
    const size_t depth = (size_t)column->low.depth;
    stack.n_planes = fill_planes(pass, plane_size, min_int((int)depth + 1, n_bits));

    const FoldLimits limits = *block->limits;
    const int n_frames = pass->n_frames;
    const bool all_low_pixels_count =
        n_frames == PASS && low_pixels_are_valid(&limits, n_bits, is_limited, depth);
    uint64_t n_overloads = 0;
    Prefetch prefetch = plan_prefetch(block, pass);
    size_t n_with_outliers = 0;
    for (size_t at = 0; at < plane_size; at += VEC_BYTES, stack.planes += VEC_BYTES, column++) {
        prefetch_projection(block, (size_t)n_bits / 8, &prefetch);
        Vec high[PASS] = {0}, lanes[PASS];
        for (size_t k = depth; k < stack.n_planes; k++)
            for (size_t i = 0; i < PASS; i++)
                high[i] |= load_plane(stack, i, k);
        for (size_t i = 0; i < PASS; i++)
            lanes[i] = ~high[i];
        if (!all_low_pixels_count || vec_any(in_any_frame(high))) {
            Vec valid[PASS], outliers[PASS];
            n_overloads += leave_out(column, stack, n_frames, n_bits, is_signed, &limits,
                                     is_limited, plane_size - at, valid);
            for (size_t i = 0; i < PASS; i++) {
                lanes[i] &= valid[i];
                outliers[i] = high[i] & valid[i];
            }
            n_with_outliers += add_outliers(column, stack, n_bits, is_signed, outliers);
        }
        add_low(&column->low, depth, stack, lanes);
        if (is_signed)
            column->low.seen |= in_any_frame(lanes);
    }
    stack.planes = pass->planes;
    if (n_with_outliers > few_columns(plane_size))
        choose_depth(block, stack, pass->n_frames, n_bits, is_signed);
    return n_overloads;
}

ALWAYS_INLINE uint64_t add_any_format(const BitslicedBlock *block, const BitslicedPass *pass,
                                      bool is_limited)
{
    assert(pass->n_frames >= 1 && pass->n_frames <= PASS);
    const ReticleFormatInfo *format = reticle_format_info(block->format);
    const int n_bits = 8 * (int)format->size;
    return format->lowest < 0 ? add_format(block, pass, n_bits, true, is_limited)
                              : add_format(block, pass, n_bits, false, is_limited);
}

static void add(const BitslicedBlock *block, const BitslicedPass *pass)
{
    add_any_format(block, pass, false);
}

static uint64_t add_limited(const BitslicedBlock *block, const BitslicedPass *pass)
{
    return add_any_format(block, pass, true);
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
            any_is_above(column->low.extreme, column->low.depth, limit))
            return true;
    return false;
}

ALWAYS_INLINE Vec plane_or_zero(const Vec *planes, int k, int n)
{
    return k < n ? planes[k] : vec_zero();
}

/* Writes low + positive - negative, in two's complement. */
static void write_sum(const Column *column, int n_planes, uint8_t *out, size_t stride)
{
    const Accumulator *positive = &column->positive, *negative = &column->negative;
    Vec carry = vec_zero(), no_borrow = all_if(true);
    for (int k = 0; k < n_planes; k++, out += stride) {
        Vec digit = plane_or_zero(positive->sum, k, positive->depth + CARRY_PLANES + 1);
        carry = add_plane(
            &digit, plane_or_zero(column->low.sum, k, column->low.depth + CARRY_PLANES), carry);
        no_borrow =
            add_plane(&digit, ~plane_or_zero(negative->sum, k, negative->depth + CARRY_PLANES + 1),
                      no_borrow);
        vec_store(out, digit);
    }
}

/* Writes the maximum. A pixel with no valid reading gets the format's smallest value. */
static void write_max(const Column *column, int n_bits, bool is_signed, uint8_t *out, size_t stride)
{
    const Accumulator *low = &column->low, *positive = &column->positive,
                      *negative = &column->negative;
    const Vec sign = ~(low->seen | positive->seen) & all_if(is_signed);
    Vec low_wins = vec_zero();
    for (int k = 0; k < max_int(positive->depth, low->depth); k++)
        low_wins = is_above(plane_or_zero(low->extreme, k, low->depth),
                            plane_or_zero(positive->extreme, k, positive->depth), low_wins);
    for (int k = 0; k < n_bits - is_signed; k++, out += stride)
        vec_store(out, vec_pick(low_wins, plane_or_zero(low->extreme, k, low->depth),
                                plane_or_zero(positive->extreme, k, positive->depth)) |
                           (sign & negative->seen &
                            ~plane_or_zero(negative->extreme, k, negative->depth)));
    if (is_signed)
        vec_store(out, sign);
}

/* Returns the size of the smallest integer type that has `n_bits`. */
static size_t integer_size(int n_bits)
{
    size_t size = 1;
    while (8 * size < (size_t)n_bits)
        size *= 2;
    return size;
}

static void end(const BitslicedBlock *block, BitslicedResult *planes, size_t stride)
{
    assert(stride % VEC_BYTES == 0 && stride >= block->plane_size);
    const ReticleFormatInfo *format = reticle_format_info(block->format);
    const bool is_signed = format->lowest < 0;
    const Column *column = block->columns;
    int depth = column->low.depth;
    for (size_t i = 0; i < n_columns(block->plane_size); i++)
        depth = max_int(depth, max_int(column[i].positive.depth, column[i].negative.depth));
    planes->sum_size = integer_size(max_int(depth + CARRY_PLANES + 1, 16));
    planes->max_size = is_signed ? format->size : integer_size(depth);
    for (size_t at = 0; at < block->plane_size; at += VEC_BYTES, column++) {
        write_sum(column, 8 * (int)planes->sum_size, planes->sum + at, stride);
        write_max(column, 8 * (int)planes->max_size, is_signed, planes->max + at, stride);
        for (int k = 0; k < 8; k++)
            vec_store(planes->left_out + (size_t)k * stride + at,
                      plane_or_zero(column->left_out, k, CARRY_PLANES + 1));
    }
}

/* These loops are left to the compiler to vectorise. */
#define ADD_SUMS(Number)           \
    for (size_t i = 0; i < n; i++) \
    sum[i] += ((const Number *)numbers)[i]

static void merge_sums(int64_t *restrict sum, const void *restrict numbers, size_t size, size_t n)
{
    if (size == 2)
        ADD_SUMS(int16_t);
    else if (size == 4)
        ADD_SUMS(int32_t);
    else
        ADD_SUMS(int64_t);
}

#define RAISE_MAXIMA(Pixel, Number)                                                \
    for (size_t i = 0; i < n; i++) {                                               \
        const Pixel own = ((Pixel *)max)[i], other = ((const Number *)numbers)[i]; \
        ((Pixel *)max)[i] = other > own ? other : own;                             \
    }

static void merge_maxima(void *restrict max, ReticleFormat format, const void *restrict numbers,
                         size_t size, size_t n)
{
    if (format == RETICLE_FORMAT_S8)
        RAISE_MAXIMA(int8_t, int8_t)
    else if (format == RETICLE_FORMAT_S16)
        RAISE_MAXIMA(int16_t, int16_t)
    else if (format == RETICLE_FORMAT_S32)
        RAISE_MAXIMA(int32_t, int32_t)
    else if (format == RETICLE_FORMAT_U8)
        RAISE_MAXIMA(uint8_t, uint8_t)
    else if (format == RETICLE_FORMAT_U16 && size == 1)
        RAISE_MAXIMA(uint16_t, uint8_t)
    else if (format == RETICLE_FORMAT_U16)
        RAISE_MAXIMA(uint16_t, uint16_t)
    else if (size == 1)
        RAISE_MAXIMA(uint32_t, uint8_t)
    else if (size == 2)
        RAISE_MAXIMA(uint32_t, uint16_t)
    else
        RAISE_MAXIMA(uint32_t, uint32_t)
}

static void merge(const BitslicedBlock *block, const BitslicedResult *numbers)
{
    const FoldRun run = block->run;
    const int n_frames = block->n_frames;
    const size_t n = 8 * block->plane_size;
    merge_sums(run.sum, numbers->sum, numbers->sum_size, n);
    merge_maxima(run.max, block->format, numbers->max, numbers->max_size, n);
    const uint8_t *restrict left_out = numbers->left_out;
    for (size_t i = 0; i < n; i++)
        run.count[i] += (uint8_t)(n_frames - left_out[i]);
}

const BitslicedDsp TIER(bitsliced_dsp) = {size, begin, add, add_limited, may_have_overloads,
                                          end,  merge};
