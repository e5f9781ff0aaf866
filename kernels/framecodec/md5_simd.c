/* Multi-buffer MD5 for AVX2, AVX-512 and NEON: eight messages, one in each 32-bit lane.
 *
 * The time is that of the chain of dependent steps, whatever the vectors' width. AVX-512 therefore
 * keeps to 256 bits, and gains from its rotation and its ternary logic. NEON interleaves two
 * vectors. */
#include <string.h>

#include "core/simd.h"
#include "framecodec/framecodec_dsp.h"

/* How many bytes ahead each message is prefetched. It affects only speed. */
#define PREFETCH_BYTES 512

typedef uint32_t Lanes __attribute__((vector_size(4 * MD5_LANES)));

/* load_words() transposes: it gives words[k] the k-th of the four words at `offset` in every
 * lane's message. */
#ifdef __aarch64__
ALWAYS_INLINE void load_words(const uint8_t *const *messages, size_t offset, Lanes words[4])
{
    UNROLLED
    for (int half = 0; half < 2; half++) {
        uint32x4_t rows[4];
        UNROLLED
        for (int i = 0; i < 4; i++)
            rows[i] = vreinterpretq_u32_u8(vec_load(messages[4 * half + i] + offset));
        const uint32x4x2_t even = vzipq_u32(rows[0], rows[2]), odd = vzipq_u32(rows[1], rows[3]);
        UNROLLED
        for (size_t k = 0; k < 2; k++) {
            const uint32x4x2_t pair = vzipq_u32(even.val[k], odd.val[k]);
            memcpy((uint32x4_t *)&words[2 * k] + half, &pair.val[0], sizeof pair.val[0]);
            memcpy((uint32x4_t *)&words[2 * k + 1] + half, &pair.val[1], sizeof pair.val[1]);
        }
    }
}
#else
ALWAYS_INLINE void load_words(const uint8_t *const *messages, size_t offset, Lanes words[4])
{
    __m256i rows[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rows[i] = _mm256_loadu2_m128i((const __m128i *)(messages[i + 4] + offset),
                                      (const __m128i *)(messages[i] + offset));
    const __m256i even_low = _mm256_unpacklo_epi32(rows[0], rows[2]),
                  even_high = _mm256_unpackhi_epi32(rows[0], rows[2]),
                  odd_low = _mm256_unpacklo_epi32(rows[1], rows[3]),
                  odd_high = _mm256_unpackhi_epi32(rows[1], rows[3]);
    words[0] = (Lanes)_mm256_unpacklo_epi32(even_low, odd_low);
    words[1] = (Lanes)_mm256_unpackhi_epi32(even_low, odd_low);
    words[2] = (Lanes)_mm256_unpacklo_epi32(even_high, odd_high);
    words[3] = (Lanes)_mm256_unpackhi_epi32(even_high, odd_high);
}
#endif

/* Keeps the compiler from reordering a sum so that its known terms come after the one that waits
 * for the step before. */
#ifdef __aarch64__
#define COMPUTE_FIRST(lanes) ((void)0)
#else
#define COMPUTE_FIRST(lanes) vec_keep_in_register(lanes)
#endif

ALWAYS_INLINE void add_block(Lanes digest[4], const Lanes words[16])
{
    Lanes a = digest[0], b = digest[1], c = digest[2], d = digest[3];
#pragma GCC unroll 64
    for (int step = 0; step < 64; step++) {
        /* Only `b` comes from the step before, so each round uses it as late as it can. The two
         * halves of the second round's function share no bit, and can be added separately. */
        Lanes sum = a + md5_constant(step) + words[md5_word_index(step)];
        if (step / 16 == 1)
            sum += c & ~d;
        COMPUTE_FIRST(sum);
        if (step / 16 == 0)
            sum += d ^ (b & (c ^ d));
        else if (step / 16 == 1)
            sum += b & d;
        else if (step / 16 == 2)
            sum += b ^ (c ^ d);
        else
            sum += c ^ (b | ~d);
        a = d;
        d = c;
        c = b;
        b += sum << md5_rotation(step) | sum >> (32 - md5_rotation(step));
    }
    digest[0] += a;
    digest[1] += b;
    digest[2] += c;
    digest[3] += d;
}

void TIER(md5)(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks)
{
    /* An idle lane repeats a busy one. */
    int busy = 0;
    while (!blocks[busy])
        busy++;
    const uint8_t *messages[MD5_LANES];
    for (int lane = 0; lane < MD5_LANES; lane++)
        messages[lane] = blocks[lane] ? blocks[lane] : blocks[busy];

    Lanes digest[4];
    memcpy(digest, state->words, sizeof digest);
    for (size_t offset = 0; offset < n_blocks * MD5_BLOCK; offset += MD5_BLOCK) {
        Lanes words[16];
        UNROLLED
        for (int lane = 0; lane < MD5_LANES; lane++)
            __builtin_prefetch((const void *)((uintptr_t)messages[lane] + offset + PREFETCH_BYTES));
        UNROLLED
        for (size_t k = 0; k < 16; k += 4)
            load_words(messages, offset + 4 * k, words + k);
        add_block(digest, words);
    }
    memcpy(state->words, digest, sizeof digest);
}
