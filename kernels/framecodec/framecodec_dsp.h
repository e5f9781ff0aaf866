/* The inner loops of the frame codecs, as a table of function pointers, and what their versions
 * share. */
#pragma once

#include "core/util.h"

/* A position in byte-offset data. */
typedef struct {
    const uint8_t *next, *end;
    uint32_t value; /* of the pixel before `next` */
} ByteOffsetReader;

/* Reads one difference. Returns its size in bytes with its escapes, or 0 if that is more than
 * `available`. */
ALWAYS_INLINE size_t read_difference(const uint8_t *bytes, size_t available, int64_t *difference)
{
    if (available < 1)
        return 0;
    *difference = (int64_t)(int8_t)bytes[0];
    if (*difference != INT8_MIN)
        return 1;
    if (available < 3)
        return 0;
    *difference = *(const UnalignedS16 *)(bytes + 1);
    if (*difference != INT16_MIN)
        return 3;
    if (available < 7)
        return 0;
    *difference = *(const UnalignedS32 *)(bytes + 3);
    if (*difference != INT32_MIN)
        return 7;
    if (available < 15)
        return 0;
    *difference = (int64_t) * (const UnalignedU64 *)(bytes + 7);
    return 15;
}

#define MD5_BLOCK 64
#define MD5_LANES 16

/* The four words of each lane's running digest. */
typedef struct {
    uint32_t words[4][MD5_LANES];
} Md5State;

typedef struct {
    /* Decodes `n` pixels, or all that the data holds if that is fewer, and returns their number. */
    size_t (*byte_offset)(ByteOffsetReader *reader, void *pixels, size_t n);

    /* Adds `n_blocks` blocks to each lane. A lane whose pointer is NULL is idle, and its state
     * becomes undefined. At least one lane is not idle. */
    void (*md5)(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks);
} FrameCodecDsp;

void framecodec_dsp_init(FrameCodecDsp *dsp);
size_t byte_offset_c(ByteOffsetReader *reader, void *pixels, size_t n);
size_t byte_offset_avx2(ByteOffsetReader *reader, void *pixels, size_t n);
size_t byte_offset_avx512(ByteOffsetReader *reader, void *pixels, size_t n);
size_t byte_offset_neon(ByteOffsetReader *reader, void *pixels, size_t n);
void md5_avx2(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks);
void md5_avx512(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks);
void md5_neon(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks);

/* The next three give what each of the 64 steps of a block uses, as RFC 1321 defines it. */

/* The constant of step i is the integer part of 2^32 |sin(i + 1)|. */
ALWAYS_INLINE uint32_t md5_constant(int step)
{
    static const uint32_t constants[64] = {
        0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613,
        0xfd469501, 0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193,
        0xa679438e, 0x49b40821, 0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d,
        0x02441453, 0xd8a1e681, 0xe7d3fbc8, 0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed,
        0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a, 0xfffa3942, 0x8771f681, 0x6d9d6122,
        0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70, 0x289b7ec6, 0xeaa127fa,
        0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665, 0xf4292244,
        0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
        0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb,
        0xeb86d391,
    };
    return constants[step];
}

ALWAYS_INLINE int md5_rotation(int step)
{
    static const uint8_t bits[4][4] = {
        {7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
    return bits[step / 16][step % 4];
}

ALWAYS_INLINE int md5_word_index(int step)
{
    static const uint8_t firsts[4] = {0, 1, 5, 0}, strides[4] = {1, 5, 3, 7};
    return (firsts[step / 16] + strides[step / 16] * step) % 16;
}
