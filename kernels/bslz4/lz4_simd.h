/* An LZ4 block decoder that copies whole vectors; part of bslz4_simd.c.
 *
 * A block is a run of sequences: a token (4 bits of literal length, 4 of match length), the
 * literals, and a 16-bit distance back to the match. A length of 15 goes on in further bytes.
 * The last sequence has literals only.
 *
 * Every length is checked before its copy. A copy may then overrun by less than BSLZ4_SLACK, into
 * output that a later sequence overwrites or into the slack behind it. */
#pragma once

#include <string.h>

#include "bslz4/bslz4_dsp.h"
#include "core/simd.h"

#define LZ4_MIN_MATCH 4
/* The format keeps matches this far from the end of a block, and liblz4 holds blocks to it. */
#define LZ4_LAST_LITERALS 5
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

/* For a distance under 16: the shuffle that repeats so many bytes, and the whole periods in it. */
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

/* A match that overlaps its own output. Every period is copied from the first, since a load from
 * the last one would wait for its stores. */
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

/* Writes LZ4_SHORT_MATCH bytes with no branch, for a run with a distance of 1 or 2 or for a match
 * that does not overlap. Sparse planes switch between the two too often to predict. */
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

/* Whether the block's input after a match, which is to be written at `out`, is only literals that
 * go on with the match's period up to `out_end`. */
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

/* Returns the bytes that it wrote, or 0. With a `plane_size` that is a power of two, it stops as
 * inflate_planes() may. */
ALWAYS_INLINE size_t lz4_decode(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                                uint8_t *out, size_t out_size, size_t plane_size)
{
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
        /* A distance is followed by a token at least. */
        if (in_end - in < 3)
            return in == in_end && out == out_end ? out_size : 0;

        const size_t distance = *(const UnalignedU16 *)in;
        in += 2;
        /* Half of all matches have one more byte of length, so that takes no branch either. */
        const size_t goes_on = ((token & 15) + 1) >> 4, more = *in & -goes_on;
        in += goes_on;
        length = LZ4_MIN_MATCH + (token & 15) + more;
        if (more == 255 && !lz4_add_length(&in, in_end, &length))
            return 0;
        /* A distance of 0 wraps round and fails too. */
        if (distance - 1 >= (size_t)(out - out_start) ||
            length + LZ4_LAST_LITERALS > (size_t)(out_end - out))
            return 0;
        /* A distance of 1 or 2 wraps round and passes. */
        if (__builtin_expect(length <= min_size(distance - 3, LZ4_SHORT_MATCH - 3) + 3, 1)) {
            lz4_copy_short(out, distance);
            out += length;
            continue;
        }
        if (plane_size && length > 2 * plane_size && distance <= plane_size &&
            (distance & (distance - 1)) == 0 &&
            lz4_repeats_to_end(in, in_end, out, out_end, distance, length)) {
            /* The first plane that lies wholly within the repeats. */
            const size_t written = (size_t)(out - out_start),
                         first = ((written - distance + plane_size - 1) & -plane_size),
                         end = first < BSLZ4_LEAST_PLANES * plane_size
                                   ? BSLZ4_LEAST_PLANES * plane_size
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

static bool lz4_inflate(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                        uint8_t *out, size_t out_size)
{
    return lz4_decode(in, in_size, readable_end, out, out_size, 0) > 0;
}

static int lz4_inflate_planes(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                              uint8_t *out, size_t plane_size, int n_planes)
{
    if (plane_size & (plane_size - 1))
        return lz4_inflate(in, in_size, readable_end, out, plane_size * (size_t)n_planes) ? n_planes
                                                                                          : 0;
    return (int)(lz4_decode(in, in_size, readable_end, out, plane_size * (size_t)n_planes,
                            plane_size) >>
                 __builtin_ctzll(plane_size));
}
