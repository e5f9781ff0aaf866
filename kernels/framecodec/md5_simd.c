/* Multi-buffer MD5 for AVX2, AVX-512 and NEON: sixteen messages, one in each 32-bit lane.
 *
 * The time is mostly that of the chain of dependent steps. AVX2 and NEON therefore interleave the
 * steps of two and of four vectors, whose chains are independent. */
#include <string.h>

#include "core/simd.h"
#include "framecodec/framecodec_dsp.h"

/* How many bytes ahead each message is prefetched. It affects only speed. */
#define PREFETCH_BYTES 512

#define N_VECTORS (MD5_LANES / VEC_32)

typedef uint32_t Lanes __attribute__((vector_size(VEC_BYTES)));

/* load_row() gives each 128 bits of a vector the four words at `offset` in every fourth message.
 * zip_low() and zip_high() interleave the words of two vectors, within each 128 bits. */
#ifdef __aarch64__
#define load_row(messages, offset) vreinterpretq_u32_u8(vec_load((messages)[0] + (offset)))
#define zip_low vzip1q_u32
#define zip_high vzip2q_u32
#else
ALWAYS_INLINE Lanes load_row(const uint8_t *const *messages, size_t offset)
{
    const __m256i low = _mm256_loadu2_m128i((const __m128i *)(messages[4] + offset),
                                            (const __m128i *)(messages[0] + offset));
#if VEC_BYTES == 64
    const __m256i high = _mm256_loadu2_m128i((const __m128i *)(messages[12] + offset),
                                             (const __m128i *)(messages[8] + offset));
    return (Lanes)_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1);
#else
    return (Lanes)low;
#endif
}
#define zip_low(a, b) ((Lanes)MM(unpacklo_epi32)((Vec)(a), (Vec)(b)))
#define zip_high(a, b) ((Lanes)MM(unpackhi_epi32)((Vec)(a), (Vec)(b)))
#endif

/* Transposes: gives words[k] the k-th of the four words at `offset` in each of VEC_32 messages. */
ALWAYS_INLINE void load_words(const uint8_t *const *messages, size_t offset, Lanes words[4])
{
    Lanes rows[4];
    UNROLLED
    for (int i = 0; i < 4; i++)
        rows[i] = load_row(messages + i, offset);
    const Lanes even_low = zip_low(rows[0], rows[2]), even_high = zip_high(rows[0], rows[2]),
                odd_low = zip_low(rows[1], rows[3]), odd_high = zip_high(rows[1], rows[3]);
    words[0] = zip_low(even_low, odd_low);
    words[1] = zip_high(even_low, odd_low);
    words[2] = zip_low(even_high, odd_high);
    words[3] = zip_high(even_high, odd_high);
}

/* Keeps the compiler from reordering a sum so that its known terms come after the one that waits
 * for the step before. */
#ifdef __aarch64__
#define COMPUTE_FIRST(lanes) ((void)0)
#else
#define COMPUTE_FIRST(lanes) vec_keep_in_register(lanes)
#endif

/* The four words of a digest, as RFC 1321 names them. */
typedef struct {
    Lanes a, b, c, d;
} Digest;

ALWAYS_INLINE Digest take_step(Digest digest, const Lanes words[16], int step)
{
    const Lanes b = digest.b, c = digest.c, d = digest.d;
    /* Only `b` comes from the step before, so each round uses it as late as it can. The two halves
     * of the second round's function share no bit, and can be added separately. */
    Lanes sum = digest.a + md5_constant(step) + words[md5_word_index(step)];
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
    return (Digest){d, b + (sum << md5_rotation(step) | sum >> (32 - md5_rotation(step))), b, c};
}

ALWAYS_INLINE void add_block(Lanes totals[4][N_VECTORS], const uint8_t *const *messages,
                             size_t offset)
{
    Lanes words[N_VECTORS][16];
    Digest digests[N_VECTORS];
    UNROLLED
    for (size_t v = 0; v < N_VECTORS; v++) {
        digests[v] = (Digest){totals[0][v], totals[1][v], totals[2][v], totals[3][v]};
        UNROLLED
        for (size_t k = 0; k < 16; k += 4)
            load_words(messages + v * VEC_32, offset + 4 * k, words[v] + k);
    }
#pragma GCC unroll 64
    for (int step = 0; step < 64; step++) {
        UNROLLED
        for (size_t v = 0; v < N_VECTORS; v++)
            digests[v] = take_step(digests[v], words[v], step);
    }
    UNROLLED
    for (size_t v = 0; v < N_VECTORS; v++) {
        totals[0][v] += digests[v].a;
        totals[1][v] += digests[v].b;
        totals[2][v] += digests[v].c;
        totals[3][v] += digests[v].d;
    }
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

    Lanes totals[4][N_VECTORS];
    memcpy(totals, state->words, sizeof totals);
    for (size_t offset = 0; offset < n_blocks * MD5_BLOCK; offset += MD5_BLOCK) {
        UNROLLED
        for (int lane = 0; lane < MD5_LANES; lane++)
            __builtin_prefetch((const void *)((uintptr_t)messages[lane] + offset + PREFETCH_BYTES));
        add_block(totals, messages, offset);
    }
    memcpy(state->words, totals, sizeof totals);
}
