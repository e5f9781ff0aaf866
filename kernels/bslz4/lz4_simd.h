/* An LZ4 block decoder that copies whole vectors. Only bslz4_simd.c includes it.
 *
 * A block is a series of sequences. Each has a token (4 bits of literal length and 4 of match
 * length), the literals, and a 16-bit distance back to the match. A length of 15 continues in
 * further bytes. The last sequence has only literals.
 *
 * Every length is checked before its copy. A copy may then overrun by less than BSLZ4_SLACK bytes,
 * into output that a later sequence overwrites or into the slack after the output. */
#pragma once

#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "core/simd.h"

#define LZ4_MIN_MATCH 4
/* The format requires a block to end in this many bytes of literals, and liblz4 enforces that. */
#define LZ4_LAST_LITERALS 5
/* Matches of up to this many bytes are copied with a fixed number of stores, and so with no
 * loop. */
#define LZ4_SHORT_MATCH 128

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

/* Writes LZ4_SHORT_MATCH bytes without a branch, either for a run with a distance of 1 or 2 or for
 * a match that does not overlap. Sparse planes alternate between the two too irregularly for branch
 * prediction. */
ALWAYS_INLINE void lz4_copy_short(uint8_t *out, size_t distance)
{
    static const uint8_t zeros[LZ4_SHORT_MATCH] __attribute__((aligned(64))) = {0};
    const uintptr_t is_run = -(uintptr_t)(distance <= 2);
    const uint8_t *from =
        (const uint8_t *)(((uintptr_t)zeros & is_run) | ((uintptr_t)(out - distance) & ~is_run));
    const Vec run = vec_set16((uint16_t)((out[-(ptrdiff_t)distance] | out[-1] << 8) & is_run));
    Vec v[LZ4_SHORT_MATCH / VEC_BYTES];
    for (size_t k = 0; k < N_ELEMENTS(v); k++)
        v[k] = vec_load(from + k * VEC_BYTES) | run;
    for (size_t k = 0; k < N_ELEMENTS(v); k++)
        vec_store(out + k * VEC_BYTES, v[k]);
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

/* Returns the number of bytes written, or 0 for a damaged block. If `plane_size` is not 0, it is a
 * power of two, and decoding may stop early as `decompress_planes` describes. */
ALWAYS_INLINE size_t lz4_decode(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                                uint8_t *out, size_t out_size, size_t plane_size)
{
    assert(in + in_size <= readable_end);
    const uint8_t *const in_end = in + in_size;
    const uint8_t *const out_start = out, *const out_end = out + out_size;
    const bool may_overread = readable_end - in_end >= VEC_BYTES;

    while (in < in_end) {
        const unsigned token = *in++;
        size_t length = token >> 4;
        if (length == 15 && !lz4_add_length(&in, in_end, &length))
            return 0;
        if (length > (size_t)(in_end - in) || length > (size_t)(out_end - out))
            return 0;
        if (may_overread && token < 0xf0)
            memcpy(out, in, 16);
        else if (may_overread)
            lz4_copy_vectors(out, in, length);
        else
            memcpy(out, in, length);
        in += length;
        out += length;
        /* A match needs two bytes of distance and then another token, so with fewer bytes left this
         * is the last sequence. */
        if (in_end - in < 3)
            return in == in_end && out == out_end ? out_size : 0;

        const size_t distance = *(const UnalignedU16 *)in;
        in += 2;
        /* About half of all matches have an extension byte, so the first one is read without a
         * branch. */
        const size_t is_extended = ((token & 15) + 1) >> 4, more = *in & -is_extended;
        in += is_extended;
        length = LZ4_MIN_MATCH + (token & 15) + more;
        if (more == 255 && !lz4_add_length(&in, in_end, &length))
            return 0;
        /* The subtraction wraps for a distance of 0, which is therefore refused too. */
        if (distance - 1 >= (size_t)(out - out_start) ||
            length + LZ4_LAST_LITERALS > (size_t)(out_end - out))
            return 0;
        /* The subtraction wraps for a distance of 1 or 2, so short runs also take this path. */
        if (__builtin_expect(length <= min_size(distance - 3, LZ4_SHORT_MATCH - 3) + 3, 1)) {
            lz4_copy_short(out, distance);
            out += length;
            continue;
        }
        if (plane_size && length > 2 * plane_size && distance <= plane_size &&
            (distance & (distance - 1)) == 0 &&
            lz4_repeats_to_end(in, in_end, out, out_end, distance, length)) {
            /* `first` is the offset of the first plane that lies wholly inside the repeating
             * part. */
            const size_t written = (size_t)(out - out_start),
                         first = ((written - distance + plane_size - 1) & -plane_size),
                         end = first < BSLZ4_MIN_PLANES * plane_size ? BSLZ4_MIN_PLANES * plane_size
                                                                     : first + plane_size;
            if (end > written)
                lz4_repeat(out, distance, end - written);
            return end;
        }
        if (distance >= length)
            lz4_copy_vectors(out, out - distance, length);
        else
            lz4_repeat(out, distance, length);
        out += length;
    }
    return 0;
}

static bool lz4_decompress(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                           uint8_t *out, size_t out_size)
{
    return lz4_decode(in, in_size, readable_end, out, out_size, 0) > 0;
}

static int lz4_decompress_planes(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                                 uint8_t *out, size_t plane_size, int n_planes)
{
    if (plane_size & (plane_size - 1))
        return lz4_decompress(in, in_size, readable_end, out, plane_size * (size_t)n_planes)
                   ? n_planes
                   : 0;
    return (int)(lz4_decode(in, in_size, readable_end, out, plane_size * (size_t)n_planes,
                            plane_size) >>
                 __builtin_ctzll(plane_size));
}
