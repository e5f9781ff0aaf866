/* An LZ4 block decoder that copies whole vectors. Only bslz4_simd.c includes it.
 *
 * A block is a series of sequences. Each has a token (4 bits of literal length and 4 of match
 * length), the literals, and a 16-bit distance back to the match. A length of 15 continues in
 * further bytes. The last sequence has only literals.
 *
 * Every length is checked before its copy. A copy may then overrun by less than BSLZ4_SLACK bytes,
 * into output that a later sequence overwrites or into the slack after the output.
 *
 * lz4_step() decodes any sequence, and alone decides that a block is complete or damaged.
 * lz4_quick_step() decodes the usual sequences with few branches, and declines the others. */
#pragma once

#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "core/memory.h"
#include "core/simd.h"

#define LZ4_MIN_MATCH 4
/* The format requires a block to end in this many bytes of literals, and liblz4 enforces that. */
#define LZ4_LAST_LITERALS 5
/* An encoder starts no match within this many bytes of the end. */
#define LZ4_LAST_MATCH 12
/* The length of a match whose first extension byte is 255, so that more bytes follow. */
#define LZ4_CONTINUED_MATCH (LZ4_MIN_MATCH + 15 + 255)
/* lz4_quick_step() copies this many bytes at a time, and reads as far past the block. */
#define LZ4_PIECE 128
/* It copies this much of every match before it looks at the length. */
#define LZ4_SHORT_MATCH 32

/* The decoder looks for repeating sequences after the first few planes, and then every few more,
 * for as long as enough planes are left to pay for it. These affect only speed. */
#define LZ4_FIRST_LOOK 6
#define LZ4_NEXT_LOOK 2
#define LZ4_PLANES_WORTH_A_LOOK 12

/* One block's decoding, between two sequences. */
typedef struct {
    const uint8_t *in, *in_end; /* `in` is before the end, at a token */
    uint8_t *out, *out_start, *out_end;
    const uint8_t
        *quick_end;     /* lz4_quick_step() declines a sequence whose output ends after this */
    size_t plane_size;  /* a power of two, or 0 if decoding may not stop early */
    bool may_overread;  /* LZ4_PIECE bytes after the input are readable */
    uintptr_t upcoming; /* the next address to prefetch */
    size_t upcoming_step;
    size_t written; /* the result: the bytes of output, which stay 0 for a damaged block */
} Lz4;

ALWAYS_INLINE bool lz4_add_length(const uint8_t **in, const uint8_t *end, size_t *length)
{
    unsigned byte;
    do {
        if (*in >= end)
            return false;
        byte = *(*in)++;
        *length += byte;
    } while (byte == 255);
    return true;
}

/* The same for a match, which may span most of the block. */
ALWAYS_INLINE bool lz4_add_long_length(const uint8_t **in, const uint8_t *end, size_t *length)
{
    for (; end - *in >= 8; *in += 8, *length += (size_t)8 * 255) {
        const uint64_t others = ~*(const UnalignedU64 *)*in;
        if (others) {
            const size_t n_full = (size_t)lowest_bit(others) / 8;
            *length += 255 * n_full + (*in)[n_full];
            *in += n_full + 1;
            return true;
        }
    }
    return lz4_add_length(in, end, length);
}

ALWAYS_INLINE void lz4_copy_vectors(uint8_t *to, const uint8_t *from, size_t length)
{
    size_t done = 0;
    do {
        vec_store(to + done, vec_load(from + done));
        done += VEC_BYTES;
    } while (done < length);
}

#define LZ4_PATTERN(d)                                                                      \
    {                                                                                       \
        0, 1 % (d), 2 % (d), 3 % (d), 4 % (d), 5 % (d), 6 % (d), 7 % (d), 8 % (d), 9 % (d), \
            10 % (d), 11 % (d), 12 % (d), 13 % (d), 14 % (d), 15 % (d)                      \
    }

/* For each distance under 16, lz4_patterns has the shuffle that repeats that many bytes, and
 * lz4_pattern_steps the number of bytes in the whole periods that fit 16. */
static const uint8_t lz4_patterns[16][16] __attribute__((aligned(16))) = {{0},
                                                                          LZ4_PATTERN(1),
                                                                          LZ4_PATTERN(2),
                                                                          LZ4_PATTERN(3),
                                                                          LZ4_PATTERN(4),
                                                                          LZ4_PATTERN(5),
                                                                          LZ4_PATTERN(6),
                                                                          LZ4_PATTERN(7),
                                                                          LZ4_PATTERN(8),
                                                                          LZ4_PATTERN(9),
                                                                          LZ4_PATTERN(10),
                                                                          LZ4_PATTERN(11),
                                                                          LZ4_PATTERN(12),
                                                                          LZ4_PATTERN(13),
                                                                          LZ4_PATTERN(14),
                                                                          LZ4_PATTERN(15)};
static const uint8_t lz4_pattern_steps[16] = {0,  16, 16, 15, 16, 15, 12, 14,
                                              16, 9,  10, 11, 12, 13, 14, 15};

/* Copies a match that overlaps its own output. Every period is copied from the first one, because a
 * load from the latest would stall on the stores before it. */
ALWAYS_INLINE void lz4_repeat(uint8_t *out, size_t distance, size_t length)
{
    const uint8_t *from = out - distance;
    if (distance >= 16) {
        for (size_t done = 0; done < length; done += distance)
            lz4_copy_vectors(out + done, from, min_size(distance, length - done));
        return;
    }
    /* A period that divides 16, as in a run of zeros, fills the whole vector. */
    const size_t step = lz4_pattern_steps[distance] == 16 ? VEC_BYTES : lz4_pattern_steps[distance];
    const Vec wide = vec_repeat_shuffled(from, lz4_patterns[distance]);
    size_t done = 0;
    do {
        vec_store(out + done, wide);
        done += step;
    } while (done < length);
}

/* Returns whether a match that is about to be written at `out` repeats to the end of the block: the
 * input after it must be only literals that continue its period. `distance` is a power of two. */
static bool lz4_repeats_to_end(const uint8_t *in, const uint8_t *in_end, const uint8_t *out,
                               const uint8_t *out_end, size_t distance, size_t length)
{
    const size_t n = (size_t)(out_end - out) - length;
    if (n >= 15 || (size_t)(in_end - in) != n + 1 || (size_t)(*in++ >> 4) != n)
        return false;
    const uint8_t *period = out - distance;
    unsigned differences = 0;
    for (size_t i = 0; i < n; i++)
        differences |= in[i] ^ period[(length + i) & (distance - 1)];
    return differences == 0;
}

/* Returns the end of the first whole plane from offset `start` on. */
ALWAYS_INLINE size_t lz4_end_of_plane(size_t start, size_t plane_size)
{
    return (start + 2 * plane_size - 1) & -plane_size;
}

/* Decodes one sequence, and returns whether another follows. */
static bool lz4_step(Lz4 *lz4)
{
    const uint8_t *in = lz4->in, *const in_end = lz4->in_end;
    uint8_t *out = lz4->out, *const out_end = lz4->out_end;
    assert(in < in_end && out <= out_end);
    const unsigned token = *in++;
    size_t length = token >> 4;
    if (length == 15 && !lz4_add_length(&in, in_end, &length))
        return false;
    if (length > (size_t)(in_end - in) || length > (size_t)(out_end - out))
        return false;
    if (lz4->may_overread)
        lz4_copy_vectors(out, in, length);
    else
        memcpy(out, in, length);
    in += length;
    out += length;
    const size_t written = (size_t)(out - lz4->out_start);
    /* A match needs two bytes of distance and then another token, so with fewer bytes left this is
     * the last sequence. */
    if (in_end - in < 3) {
        lz4->written = in == in_end && out == out_end ? written : 0;
        return false;
    }

    const size_t distance = *(const UnalignedU16 *)in, plane_size = lz4->plane_size;
    in += 2;
    length = LZ4_MIN_MATCH + (token & 15);
    if ((token & 15) == 15 && !lz4_add_long_length(&in, in_end, &length))
        return false;
    /* The subtraction wraps for a distance of 0, which is therefore refused too. */
    if (in == in_end || distance - 1 >= written ||
        length + LZ4_LAST_LITERALS > (size_t)(out_end - out))
        return false;
    const bool is_last = length > 2 * plane_size && distance <= plane_size &&
                         (distance & (distance - 1)) == 0 &&
                         lz4_repeats_to_end(in, in_end, out, out_end, distance, length);
    if (is_last) {
        lz4->written = lz4_end_of_plane(written - distance, plane_size);
        length = lz4->written - written;
    }
    if (distance >= length)
        lz4_copy_vectors(out, out - distance, length);
    else
        lz4_repeat(out, distance, length);
    lz4->in = in;
    lz4->out = out + length;
    return !is_last;
}

/* Writes `from | run` from byte `first` to byte `end`, which are constants. */
ALWAYS_INLINE void lz4_copy_piece(uint8_t *to, const uint8_t *from, Vec run, size_t first,
                                  size_t end)
{
    Vec v[LZ4_PIECE / VEC_BYTES];
    for (size_t at = first; at < end; at += VEC_BYTES)
        v[at / VEC_BYTES] = vec_load(from + at) | run;
    for (size_t at = first; at < end; at += VEC_BYTES)
        vec_store(to + at, v[at / VEC_BYTES]);
}

/* Decodes one sequence that is not the last, or declines it and returns false. The position is kept
 * in `*next_in` and `*next_out` in place of `lz4`, so that it can stay in registers. */
ALWAYS_INLINE bool lz4_quick_step(const Lz4 *lz4, const uint8_t **next_in, uint8_t **next_out)
{
    const uint8_t *in = *next_in;
    uint8_t *out = *next_out;
    const size_t token = *in++;
    size_t length = token >> 4;
    if (__builtin_expect(token < 0xf0, 1)) {
        memcpy(out, in, 16);
    } else {
        if (!lz4_add_length(&in, lz4->in_end, &length) || length > (size_t)(lz4->in_end - in) ||
            length > (size_t)(lz4->out_end - out))
            return false;
        for (size_t done = 0; done < length; done += LZ4_PIECE)
            lz4_copy_piece(out + done, in + done, vec_zero(), 0, LZ4_PIECE);
    }
    out += length;

    /* About half of all matches have an extension byte, so it is read without a branch. The checks
     * of the sequence's ends cover the short literals too, which stayed within the slack. */
    const size_t distance = *(const UnalignedU16 *)(in + length), more = in[length + 2],
                 is_extended = ((token & 15) + 1) >> 4;
    in += length + 2 + is_extended;
    length = LZ4_MIN_MATCH + (token & 15) + (more & -is_extended);
    const uintptr_t source = (uintptr_t)out - distance, is_run = -(uintptr_t)(distance == 2);
    if (__builtin_expect(in >= lz4->in_end, 0) ||
        __builtin_expect((uintptr_t)out + length > (uintptr_t)lz4->quick_end, 0) ||
        __builtin_expect(distance > (size_t)(out - lz4->out_start), 0) ||
        __builtin_expect(length > (distance | is_run), 0))
        return false;

    /* The match does not overlap its output, or it is a run, which liblz4 writes with a distance of
     * 2. Sparse planes alternate between the two too irregularly for branch prediction. So both are
     * done at once, and zeros stand in for the source of the one that does not apply. */
    static const uint8_t zeros[3 * LZ4_PIECE] __attribute__((aligned(64))) = {0};
    _Static_assert(sizeof zeros >= LZ4_CONTINUED_MATCH, "the zeros must cover a whole match");
    const uintptr_t swap = (source ^ (uintptr_t)zeros) & is_run;
    const uint8_t *from = (const uint8_t *)(source ^ swap);
    const Vec run = vec_set16(*(const UnalignedU16 *)((uintptr_t)zeros ^ swap));
    lz4_copy_piece(out, from, run, 0, LZ4_SHORT_MATCH);
    if (length > LZ4_SHORT_MATCH) {
        if (length == LZ4_CONTINUED_MATCH)
            return false;
        lz4_copy_piece(out, from, run, LZ4_SHORT_MATCH, LZ4_PIECE);
        for (size_t done = LZ4_PIECE; done < length; done += LZ4_PIECE)
            lz4_copy_piece(out + done, from + done, run, 0, LZ4_PIECE);
    }
    *next_in = in;
    *next_out = out + length;
    return true;
}

/* Returns whether the block is valid, and its output repeats from one plane before `out` to its
 * end. If so, at least one more plane has been written.
 *
 * The high planes of low counts are equal, but where they hold a detector's gaps, liblz4 often
 * encodes each of them with the same few sequences, and not with one long match. Sequences that
 * turn one plane into a copy of it do so again each time that they are repeated. So the repeats are
 * only compared, and the block's last sequences are decoded as if they followed the first repeat.
 * No match may reach back further than the plane before `out`. */
static bool lz4_planes_repeat(const Lz4 *lz4)
{
    const size_t plane_size = lz4->plane_size;
    assert(lz4->may_overread && plane_size > 0 &&
           (size_t)(lz4->out - lz4->out_start) >= plane_size);
    Lz4 trial = *lz4;
    trial.plane_size = 0;
    trial.out_start = lz4->out - plane_size;
    trial.quick_end = trial.out_end - LZ4_LAST_LITERALS;
    while ((size_t)(trial.out - lz4->out) < plane_size)
        if (!lz4_quick_step(&trial, &trial.in, &trial.out) && !lz4_step(&trial))
            return false;
    const size_t period = (size_t)(trial.in - lz4->in), left = (size_t)(trial.out_end - trial.out);
    if ((size_t)(trial.out - lz4->out) != plane_size || left < LZ4_LAST_MATCH)
        return false;
    const size_t n_repeats = (left - LZ4_LAST_MATCH) >> lowest_bit(plane_size);
    if (n_repeats * period >= (size_t)(trial.in_end - trial.in) ||
        memcmp(lz4->in, trial.in, n_repeats * period) != 0)
        return false;
    trial.in += n_repeats * period;
    trial.out_end -= n_repeats * plane_size;
    trial.quick_end -= n_repeats * plane_size;
    while (lz4_quick_step(&trial, &trial.in, &trial.out) || lz4_step(&trial)) {
    }
    return trial.written > 0 &&
           memcmp(trial.out_start, lz4->out, (size_t)(trial.out_end - lz4->out)) == 0;
}

/* Makes the quick steps stop after `n_planes` more planes, if enough follow those. */
ALWAYS_INLINE void lz4_plan_look(Lz4 *lz4, size_t n_planes)
{
    const size_t left = (size_t)(lz4->out_end - lz4->out);
    if (lz4->plane_size && left > (n_planes + LZ4_PLANES_WORTH_A_LOOK) * lz4->plane_size)
        lz4->quick_end = lz4->out + n_planes * lz4->plane_size;
    else
        lz4->quick_end = lz4->out_end - min_size(left, LZ4_LAST_LITERALS);
}

/* Decodes a sequence that lz4_quick_step() declined, and returns whether decoding goes on. */
static bool lz4_slow_step(Lz4 *lz4)
{
    if (!lz4_step(lz4))
        return false;
    if (lz4->out <= lz4->quick_end)
        return true;
    if (lz4_planes_repeat(lz4)) {
        lz4->written = lz4_end_of_plane((size_t)(lz4->out - lz4->out_start) - lz4->plane_size,
                                        lz4->plane_size);
        return false;
    }
    lz4_plan_look(lz4, LZ4_NEXT_LOOK);
    return true;
}

/* Decodes one sequence, and returns whether decoding goes on. A processor drops or stalls on a
 * burst of prefetches, so there is one per sequence. */
ALWAYS_INLINE bool lz4_advance(Lz4 *lz4, const uint8_t **in, uint8_t **out)
{
    __builtin_prefetch((const void *)lz4->upcoming);
    lz4->upcoming += lz4->upcoming_step;
    if (__builtin_expect(lz4_quick_step(lz4, in, out), 1))
        return true;
    lz4->in = *in;
    lz4->out = *out;
    const bool goes_on = lz4_slow_step(lz4);
    *in = lz4->in;
    *out = lz4->out;
    return goes_on;
}

static void lz4_advance_to_end(Lz4 *lz4, const uint8_t *in, uint8_t *out)
{
    while (lz4_advance(lz4, &in, &out)) {
    }
}

ALWAYS_INLINE Lz4 lz4_begin(const Bslz4Block *block, size_t out_size, size_t plane_size)
{
    assert(block->in + block->in_size <= block->readable_end);
    Lz4 lz4 = {.in = block->in,
               .in_end = block->in + block->in_size,
               .out = block->out,
               .out_start = block->out,
               .out_end = block->out + out_size,
               .plane_size = plane_size & (plane_size - 1) ? 0 : plane_size,
               .upcoming = (uintptr_t)block->upcoming,
               /* A block of a detector's frame usually has more than 32 sequences. */
               .upcoming_step = min_size(block->in_size / 32 + 4, RETICLE_ALIGNMENT)};
    lz4.may_overread = block->in_size > 0 && block->readable_end - lz4.in_end >= LZ4_PIECE;
    lz4_plan_look(&lz4, LZ4_FIRST_LOOK);
    return lz4;
}

static void lz4_decode(Lz4 *lz4)
{
    if (lz4->may_overread) {
        lz4_advance_to_end(lz4, lz4->in, lz4->out);
        return;
    }
    while (lz4->in < lz4->in_end && lz4_step(lz4)) {
    }
}

/* Each sequence has to wait for the one before it. Two blocks in turn fill each other's waits. */
static void lz4_decode_two(Lz4 *a, Lz4 *b)
{
    if (!a->may_overread || !b->may_overread) {
        lz4_decode(a);
        lz4_decode(b);
        return;
    }
    const uint8_t *a_in = a->in, *b_in = b->in;
    uint8_t *a_out = a->out, *b_out = b->out;
    while (lz4_advance(a, &a_in, &a_out)) {
        if (!lz4_advance(b, &b_in, &b_out)) {
            lz4_advance_to_end(a, a_in, a_out);
            return;
        }
    }
    lz4_advance_to_end(b, b_in, b_out);
}

static bool lz4_decompress(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                           uint8_t *out, size_t out_size)
{
    Lz4 lz4 = lz4_begin(&(Bslz4Block){in, in_size, readable_end, out, in + in_size}, out_size, 0);
    lz4_decode(&lz4);
    return lz4.written > 0;
}

/* Prefetches what the block had too few sequences for, and returns its number of planes. */
ALWAYS_INLINE int lz4_end(const Lz4 *lz4, const Bslz4Block *block, size_t plane_size)
{
    for (uintptr_t at = lz4->upcoming; at < (uintptr_t)block->upcoming + block->in_size;
         at += RETICLE_ALIGNMENT)
        __builtin_prefetch((const void *)at);
    return (int)((uint32_t)lz4->written / (uint32_t)plane_size);
}

static void lz4_decompress_planes(const Bslz4Block *blocks, int n_blocks, size_t plane_size,
                                  int n_planes, int *n_written)
{
    const size_t size = plane_size * (size_t)n_planes;
    assert(size <= UINT32_MAX);
    int i = 0;
    for (; i + 1 < n_blocks; i += 2) {
        Lz4 a = lz4_begin(&blocks[i], size, plane_size),
            b = lz4_begin(&blocks[i + 1], size, plane_size);
        lz4_decode_two(&a, &b);
        n_written[i] = lz4_end(&a, &blocks[i], plane_size);
        n_written[i + 1] = lz4_end(&b, &blocks[i + 1], plane_size);
    }
    if (i < n_blocks) {
        Lz4 last = lz4_begin(&blocks[i], size, plane_size);
        lz4_decode(&last);
        n_written[i] = lz4_end(&last, &blocks[i], plane_size);
    }
}
