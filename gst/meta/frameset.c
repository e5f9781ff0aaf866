/* The arithmetic of sets of frame numbers. No operation visits the numbers one by one. */
#include "meta/frameset.h"

#define MAX_RANGES (1U << 22)
/* An operation gives up after comparing this many pairs of ranges. That is enough for some ten
 * thousand interleaved shards, and keeps a malformed file from causing a hang. */
#define MAX_COMPARISONS ((guint64)1 << 27)
/* A growing set is compacted when it has twice the ranges that the last compaction left, plus this
 * many. */
#define COMPACTION_SLACK 32
/* This many single numbers at equal distances become one range. Fewer may be chance. */
#define MIN_REGULAR_SINGLES 4
#define MAX_DESCRIBED_RANGES 6

typedef GstReticleFrameRange Range;
typedef GstReticleFrameSet Set;
__extension__ typedef __int128 Wide;

/* Ranges */

static guint64 last_of(Range range)
{
    return range.first + (range.count - 1) * range.step;
}

static bool range_contains(Range range, guint64 number)
{
    return number >= range.first && number <= last_of(range) &&
           (number - range.first) % range.step == 0;
}

static guint64 gcd(guint64 a, guint64 b)
{
    while (b != 0) {
        const guint64 rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Returns the inverse of `value` modulo `modulus`, by the extended Euclidean algorithm. The two
 * must be coprime. */
static Wide modular_inverse(Wide value, Wide modulus)
{
    Wide remainder = modulus, next_remainder = value % modulus, factor = 0, next_factor = 1;
    while (next_remainder != 0) {
        const Wide quotient = remainder / next_remainder;
        const Wide new_remainder = remainder - quotient * next_remainder,
                   new_factor = factor - quotient * next_factor;
        remainder = next_remainder;
        next_remainder = new_remainder;
        factor = next_factor;
        next_factor = new_factor;
    }
    return (factor % modulus + modulus) % modulus;
}

/* The numbers that two progressions share form a progression too, whose step is the least common
 * multiple of theirs. The Chinese remainder theorem gives its start. */
static Range intersect_ranges(Range a, Range b)
{
    const Range none = {0, 1, 0};
    const guint64 low = MAX(a.first, b.first), high = MIN(last_of(a), last_of(b));
    if (low > high)
        return none;
    if (a.count == 1 || b.count == 1)
        return (Range){low, a.step, range_contains(a, low) && range_contains(b, low)};
    const guint64 divisor = gcd(a.step, b.step);
    if (a.first % divisor != b.first % divisor)
        return none;
    const Wide modulus = b.step / divisor;
    g_assert(modulus > 0);
    const Wide step = modulus * a.step,
               distance = ((Wide)b.first - (Wide)a.first) / (Wide)divisor % modulus + modulus;
    Wide first = a.first + distance * modular_inverse(a.step / divisor, modulus) % modulus * a.step;
    if (first < low)
        first += (low - first + step - 1) / step * step;
    if (first > high)
        return none;
    if (first + step > high)
        return (Range){(guint64)first, a.step, 1};
    return gst_reticle_frame_range((guint64)first, high + 1, (guint64)step);
}

/* Storage */

static guint length_of(const Set *set)
{
    return set->ranges ? set->ranges->len : 0;
}

static Range *range_at(const Set *set, guint index)
{
    g_assert(set->ranges && index < set->ranges->len);
    return &g_array_index(set->ranges, Range, index);
}

/* Appends a range that shares no number with the set. */
static void append(Set *set, Range range)
{
    if (range.count == 0)
        return;
    if (length_of(set) >= MAX_RANGES) {
        set->overflowed = true;
        return;
    }
    if (!set->ranges)
        set->ranges = g_array_new(FALSE, FALSE, sizeof(Range));
    g_array_append_val(set->ranges, range);
    set->end = MAX(set->end, last_of(range) + 1);
}

static void append_all(Set *set, const Set *other)
{
    set->overflowed |= other->overflowed;
    for (guint i = 0; i < length_of(other); i++)
        append(set, *range_at(other, i));
}

static void truncate_to(Set *set, guint length)
{
    if (set->ranges)
        g_array_set_size(set->ranges, length);
}

static int compare_numbers(guint64 a, guint64 b)
{
    return (a > b) - (a < b);
}

static int compare_starts(const void *a, const void *b)
{
    return compare_numbers(((const Range *)a)->first, ((const Range *)b)->first);
}

/* In this order, a range comes just before the one that continues it. */
static int compare_progressions(const void *left, const void *right)
{
    const Range *a = left, *b = right;
    if (a->step != b->step)
        return compare_numbers(a->step, b->step);
    if (a->first % a->step != b->first % b->step)
        return compare_numbers(a->first % a->step, b->first % b->step);
    return compare_starts(a, b);
}

static void sort(Set *set, GCompareFunc compare)
{
    if (set->ranges)
        g_array_sort(set->ranges, compare);
}

static Set sorted_copy(const Set *set)
{
    Set copy = {0};
    append_all(&copy, set);
    sort(&copy, compare_starts);
    return copy;
}

/* Compaction */

/* Extends `range` by `next`, if `next` starts one step after it and goes on at that step. */
static bool extend(Range *range, Range next)
{
    const bool same_step = range->step == next.step || (next.count == 1 && range->count > 1);
    if (!same_step || next.first != last_of(*range) + range->step)
        return false;
    range->count += next.count;
    return true;
}

static void join_neighbours(Set *set)
{
    guint n_kept = 0;
    for (guint i = 0; i < length_of(set); i++)
        if (n_kept == 0 || !extend(range_at(set, n_kept - 1), *range_at(set, i)))
            *range_at(set, n_kept++) = *range_at(set, i);
    truncate_to(set, n_kept);
}

/* Finds the group of interleaved ranges that starts at `index`, in a set sorted by start, and
 * returns the index after it. `*whole` becomes the one range that equals the group, or is empty. */
static guint find_interleaved(const Set *set, guint index, Range *whole)
{
    const guint64 first = range_at(set, index)->first;
    guint64 last = first, step = 0, count = 0;
    for (; index < length_of(set) && range_at(set, index)->first <= last; index++) {
        const Range range = *range_at(set, index);
        step = gcd(gcd(step, range.first - first), range.count > 1 ? range.step : 0);
        last = MAX(last, last_of(range));
        count += range.count;
    }
    const bool has_no_hole = step > 0 && (last - first) / step + 1 == count;
    *whole = (Range){first, step, has_no_hole ? count : 0};
    return index;
}

/* The same for a group of single numbers at equal distances. */
static guint find_regular_singles(const Set *set, guint index, Range *whole)
{
    *whole = *range_at(set, index);
    guint end = index + 1;
    if (whole->count == 1 && end < length_of(set)) {
        whole->step = range_at(set, end)->first - whole->first;
        while (end < length_of(set) && range_at(set, end)->count == 1 &&
               range_at(set, end)->first == last_of(*whole) + whole->step) {
            whole->count++;
            end++;
        }
    }
    if (end - index >= MIN_REGULAR_SINGLES)
        return end;
    whole->count = 0;
    return index + 1;
}

static void replace_groups(Set *set, guint (*find_group)(const Set *, guint, Range *))
{
    guint n_kept = 0;
    for (guint i = 0; i < length_of(set);) {
        Range whole;
        const guint end = find_group(set, i, &whole);
        if (whole.count > 0) {
            *range_at(set, n_kept++) = whole;
            i = end;
        }
        for (; i < end; i++)
            *range_at(set, n_kept++) = *range_at(set, i);
    }
    truncate_to(set, n_kept);
}

/* Writes the same numbers with fewer ranges, and sorts those by their start. */
static void compact(Set *set)
{
    sort(set, compare_progressions);
    guint n_kept = 0;
    for (guint i = 0; i < length_of(set); i++) {
        const Range range = *range_at(set, i);
        Range *previous = n_kept > 0 ? range_at(set, n_kept - 1) : NULL;
        if (!previous || previous->step != range.step || !extend(previous, range))
            *range_at(set, n_kept++) = range;
    }
    truncate_to(set, n_kept);
    sort(set, compare_starts);
    replace_groups(set, find_interleaved);
    replace_groups(set, find_regular_singles);
    join_neighbours(set);
    set->n_compacted = length_of(set);
}

static Set compact_copy(const Set *set)
{
    Set copy = {0};
    append_all(&copy, set);
    compact(&copy);
    return copy;
}

/* Operations */

void gst_reticle_frame_set_clear(Set *set)
{
    g_clear_pointer(&set->ranges, g_array_unref);
    *set = (Set){0};
}

guint64 gst_reticle_frame_set_count(const Set *set)
{
    guint64 count = 0;
    for (guint i = 0; i < length_of(set); i++)
        count += range_at(set, i)->count;
    return count;
}

bool gst_reticle_frame_set_contains(const Set *set, guint64 number)
{
    if (number >= set->end)
        return false;
    for (guint i = length_of(set); i > 0; i--)
        if (range_contains(*range_at(set, i - 1), number))
            return true;
    return false;
}

/* Compares `range` with the `open` ranges, which start no later, and appends the shared numbers to
 * `common`. Ranges that end before `range` are dropped from `open`. */
static void intersect_with_open(Set *common, Set *open, Range range, guint64 *n_comparisons)
{
    guint n_kept = 0;
    for (guint i = 0; i < length_of(open); i++) {
        const Range other = *range_at(open, i);
        if (last_of(other) < range.first)
            continue;
        *range_at(open, n_kept++) = other;
        append(common, intersect_ranges(range, other));
    }
    truncate_to(open, n_kept);
    *n_comparisons += n_kept;
    common->overflowed |= *n_comparisons > MAX_COMPARISONS;
}

/* Whether all numbers of `set` are above those of `other`, as when a run is merged piece by piece.
 */
static bool lies_above(const Set *set, const Set *other)
{
    for (guint i = 0; i < length_of(set); i++)
        if (range_at(set, i)->first < other->end)
            return false;
    return true;
}

/* Sweeps over both sets in the order of their ranges' starts. */
Set gst_reticle_frame_set_intersect(const Set *a, const Set *b)
{
    Set common = {.overflowed = a->overflowed || b->overflowed};
    if (lies_above(b, a))
        return common;
    Set sorted[2] = {sorted_copy(a), sorted_copy(b)}, open[2] = {{0}, {0}};
    guint next[2] = {0, 0};
    guint64 n_comparisons = 0;
    while (!common.overflowed && (next[0] < length_of(a) || next[1] < length_of(b))) {
        int side = next[0] == length_of(a);
        if (side == 0 && next[1] < length_of(b))
            side = range_at(&sorted[1], next[1])->first < range_at(&sorted[0], next[0])->first;
        const Range range = *range_at(&sorted[side], next[side]++);
        intersect_with_open(&common, &open[!side], range, &n_comparisons);
        append(&open[side], range);
    }
    for (int side = 0; side < 2; side++) {
        gst_reticle_frame_set_clear(&sorted[side]);
        gst_reticle_frame_set_clear(&open[side]);
    }
    if (!common.overflowed)
        compact(&common);
    return common;
}

/* Appends the numbers of `range` that are not in `hole`, which is a subset of it. */
static void append_difference(Set *set, Range range, Range hole)
{
    if (hole.count == 0) {
        append(set, range);
        return;
    }
    append(set, gst_reticle_frame_range(range.first, hole.first, range.step));
    append(set,
           gst_reticle_frame_range(last_of(hole) + range.step, last_of(range) + 1, range.step));
    /* The numbers between the hole's form a table, which is stored by columns or by rows. */
    const guint64 n_rows = hole.count - 1, n_columns = n_rows > 0 ? hole.step / range.step - 1 : 0;
    for (guint64 i = 0; i < MIN(n_rows, n_columns) && !set->overflowed; i++) {
        if (n_columns <= n_rows)
            append(set, (Range){hole.first + (i + 1) * range.step, hole.step, n_rows});
        else
            append(set, (Range){hole.first + i * hole.step + range.step, range.step, n_columns});
    }
}

/* Only the shared numbers are removed, in a sweep over them. `open` holds what is left of the
 * ranges that the sweep has reached and not yet passed. */
void gst_reticle_frame_set_subtract(Set *set, const Set *other)
{
    g_auto(GstReticleFrameSet) holes = gst_reticle_frame_set_intersect(set, other);
    g_auto(GstReticleFrameSet) open = {0};
    Set finished = {.overflowed = holes.overflowed};
    sort(set, compare_starts);
    guint next = 0;
    guint64 n_comparisons = 0;
    for (guint i = 0; i < length_of(&holes) && !finished.overflowed; i++) {
        const Range hole = *range_at(&holes, i);
        while (next < length_of(set) && range_at(set, next)->first <= last_of(hole))
            append(&open, *range_at(set, next++));
        Set rest = {.overflowed = open.overflowed};
        for (guint k = 0; k < length_of(&open); k++) {
            const Range range = *range_at(&open, k);
            if (last_of(range) < hole.first)
                append(&finished, range);
            else
                append_difference(&rest, range, intersect_ranges(range, hole));
        }
        n_comparisons += length_of(&rest);
        finished.overflowed |= rest.overflowed || n_comparisons > MAX_COMPARISONS;
        gst_reticle_frame_set_clear(&open);
        open = rest;
    }
    if (!finished.overflowed) {
        append_all(&finished, &open);
        while (next < length_of(set))
            append(&finished, *range_at(set, next++));
        compact(&finished);
    }
    gst_reticle_frame_set_clear(set);
    *set = finished;
}

static void compact_if_grown(Set *set)
{
    if (!set->overflowed && length_of(set) > 2 * set->n_compacted + COMPACTION_SLACK)
        compact(set);
}

void gst_reticle_frame_set_unite(Set *set, const Set *other)
{
    if (lies_above(other, set)) {
        append_all(set, other);
        compact_if_grown(set);
        return;
    }
    g_auto(GstReticleFrameSet) added = sorted_copy(other);
    gst_reticle_frame_set_subtract(&added, set);
    append_all(set, &added);
    if (!set->overflowed)
        compact(set);
}

void gst_reticle_frame_set_add(Set *set, Range range)
{
    if (range.count == 0)
        return;
    if (range.count > 1 && range.first < set->end) {
        g_auto(GstReticleFrameSet) added = {0};
        append(&added, range);
        gst_reticle_frame_set_unite(set, &added);
        return;
    }
    if (gst_reticle_frame_set_contains(set, range.first))
        return;
    const guint length = length_of(set);
    if (length > 0 && extend(range_at(set, length - 1), range))
        set->end = MAX(set->end, last_of(range) + 1);
    else
        append(set, range);
    compact_if_grown(set);
}

/* Text */

char *gst_reticle_frame_set_describe(const Set *given)
{
    g_auto(GstReticleFrameSet) set = compact_copy(given);
    const guint64 count = gst_reticle_frame_set_count(&set);
    GString *text = g_string_new(count == 1 ? "frame" : "frames");
    for (guint i = 0; i < MIN(length_of(&set), MAX_DESCRIBED_RANGES); i++) {
        const Range range = *range_at(&set, i);
        g_string_append_printf(text, "%s %" G_GUINT64_FORMAT, i > 0 ? "," : "", range.first);
        if (range.count > 1)
            g_string_append_printf(text, "%s %" G_GUINT64_FORMAT, range.count > 2 ? " to" : ",",
                                   last_of(range));
        if (range.count > 2 && range.step > 1)
            g_string_append_printf(text, " in steps of %" G_GUINT64_FORMAT, range.step);
    }
    if (length_of(&set) > MAX_DESCRIBED_RANGES)
        g_string_append_printf(text, " and others (%" G_GUINT64_FORMAT " in all)", count);
    return g_string_free(text, FALSE);
}

json_t *gst_reticle_frame_set_to_json(const Set *given)
{
    g_auto(GstReticleFrameSet) set = compact_copy(given);
    json_t *json = json_array();
    for (guint i = 0; i < length_of(&set); i++) {
        const Range range = *range_at(&set, i);
        json_array_append_new(json,
                              json_pack("[III]", (json_int_t)range.first,
                                        (json_int_t)last_of(range) + 1, (json_int_t)range.step));
    }
    return json;
}

bool gst_reticle_frame_set_from_json(Set *set, const json_t *json, ReticleError *error)
{
    const json_int_t limit = GST_RETICLE_FRAME_NUMBER_LIMIT;
    gst_reticle_frame_set_clear(set);
    if (!json_is_array(json))
        return RETICLE_FAIL(error, DAMAGED, "a list of frames is absent or no array");
    for (size_t i = 0; i < json_array_size(json); i++) {
        json_int_t start, stop, step;
        if (json_unpack(json_array_get(json, i), "[III!]", &start, &stop, &step) != 0 ||
            start < 0 || stop <= start || stop > limit || step < 1 || step >= limit)
            return RETICLE_FAIL(error, DAMAGED, "a range of frames is no [start, stop, step]");
        append(set, gst_reticle_frame_range((guint64)start, (guint64)stop, (guint64)step));
    }
    sort(set, compare_starts);
    g_auto(GstReticleFrameSet) open = {0};
    g_auto(GstReticleFrameSet) common = {.overflowed = set->overflowed};
    guint64 n_comparisons = 0;
    for (guint i = 0; i < length_of(set); i++) {
        intersect_with_open(&common, &open, *range_at(set, i), &n_comparisons);
        if (length_of(&common) > 0)
            return RETICLE_FAIL(error, DAMAGED, "a list of frames has a frame twice");
        if (common.overflowed)
            return RETICLE_FAIL(error, TOO_LARGE, "a list of frames has too many ranges");
        append(&open, *range_at(set, i));
    }
    return true;
}
