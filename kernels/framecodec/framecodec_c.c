/* The plain C reference of the frame codecs, and the choice of their fastest versions. */
#include "config.h"
#include "core/cpu.h"
#include "framecodec/framecodec_dsp.h"

size_t byte_offset_c(ByteOffsetReader *reader, void *pixels, size_t n)
{
    ByteOffsetReader at = *reader;
    size_t i = 0;
    for (; i < n; i++) {
        int64_t difference;
        const size_t size = read_difference(at.next, (size_t)(at.end - at.next), &difference);
        if (size == 0)
            break;
        at.next += size;
        at.value += (uint32_t)difference;
        ((UnalignedU32 *)pixels)[i] = at.value;
    }
    *reader = at;
    return i;
}

ALWAYS_INLINE uint32_t md5_mix(int step, uint32_t b, uint32_t c, uint32_t d)
{
    switch (step / 16) {
    case 0:
        return (b & c) | (~b & d);
    case 1:
        return (b & d) | (c & ~d);
    case 2:
        return b ^ c ^ d;
    default:
        return c ^ (b | ~d);
    }
}

static void md5_block(Md5State *state, int lane, const UnalignedU32 *words)
{
    uint32_t a = state->words[0][lane], b = state->words[1][lane], c = state->words[2][lane],
             d = state->words[3][lane];
#pragma GCC unroll 64
    for (int step = 0; step < 64; step++) {
        const uint32_t sum =
            a + md5_constant(step) + words[md5_word_index(step)] + md5_mix(step, b, c, d);
        a = d;
        d = c;
        c = b;
        b += sum << md5_rotation(step) | sum >> (32 - md5_rotation(step));
    }
    state->words[0][lane] += a;
    state->words[1][lane] += b;
    state->words[2][lane] += c;
    state->words[3][lane] += d;
}

static void md5_c(Md5State *state, const uint8_t *const blocks[MD5_LANES], size_t n_blocks)
{
    for (int lane = 0; lane < MD5_LANES; lane++)
        for (size_t i = 0; blocks[lane] && i < n_blocks; i++)
            md5_block(state, lane, (const UnalignedU32 *)(blocks[lane] + i * MD5_BLOCK));
}

void framecodec_dsp_init(FrameCodecDsp *dsp)
{
    *dsp = (FrameCodecDsp){byte_offset_c, md5_c};
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        *dsp = (FrameCodecDsp){byte_offset_avx2, md5_avx2};
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        *dsp = (FrameCodecDsp){byte_offset_avx512, md5_avx512};
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        *dsp = (FrameCodecDsp){byte_offset_neon, md5_neon};
#endif
}
