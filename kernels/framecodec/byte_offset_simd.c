/* Byte-offset decoding for AVX2, AVX-512 and NEON.
 *
 * The data is taken in blocks of 32 bytes. Most blocks of a weak frame have no escape, so their
 * pixels are the prefix sums of their bytes. Eight differences of one byte cannot overflow 16 bits,
 * so those sums are formed in 16-bit lanes and widened afterwards.
 *
 * A block with escapes is taken in groups: the differences that start within 8 bytes. Which of
 * those bytes are 0x80 decides where each difference lies, so a table gives the shuffle that puts
 * them in 16-bit lanes. That needs no branch for each escape, which a strong frame would
 * mispredict:
 *
 *     bytes   a  80 B0 B1 c  d  80 E0 | E1
 *     lanes   a  B  c  d  E  0  0  0          5 pixels from 9 bytes
 *
 * A group with a difference of 4 or 8 bytes is left to the C reference. */
#include <pthread.h>
#include <string.h>

#include "core/simd.h"
#include "framecodec/framecodec_dsp.h"

#define BLOCK 32
#define GROUP 8
/* A group takes at most 10 bytes, so three of them start within a block. */
#define GROUPS_PER_BLOCK 3
/* The last group of a block loads this many bytes at most after the block's end. */
#define OVERREAD 16
/* As a shuffle index, this gives a zero byte. */
#define ZERO 0x80

/* Indexed by the bits that say which of a group's bytes are 0x80. A difference of one byte goes
 * into the high byte of its lane, from where an arithmetic shift extends its sign. */
static struct {
    _Alignas(16) uint8_t shuffles[256][2 * GROUP];
    uint8_t n_bytes[256], n_pixels[256];
} groups;

static void fill_groups(void)
{
    memset(groups.shuffles, ZERO, sizeof groups.shuffles);
    for (int escapes = 0; escapes < 256; escapes++) {
        uint8_t at = 0, n = 0;
        for (uint8_t *lane = groups.shuffles[escapes]; at < GROUP; lane += 2, n++) {
            if (escapes >> at & 1) {
                lane[0] = (uint8_t)(at + 1);
                at += 2;
            }
            lane[1] = at++;
        }
        groups.n_bytes[escapes] = at;
        groups.n_pixels[escapes] = n;
    }
}

/* Each instruction set supplies the functions below. A Total has the last pixel's value in every
 * lane.
 *
 *     find_escapes()  returns a bit for each byte of a block that is 0x80.
 *     decode_block()  decodes a block that has no escape.
 *     decode_group()  stores GROUP pixels, of which the group's own come first. It returns false,
 *                     and changes nothing, if a difference has more than two bytes. */
#ifdef __aarch64__

typedef int32x4_t Total;
#define total_of(value) vdupq_n_s32((int32_t)(value))
#define value_of(total) ((uint32_t)vgetq_lane_s32(total, 0))

ALWAYS_INLINE uint32_t find_escapes(const uint8_t *bytes)
{
    const Vec first = vceqq_u8(vec_load(bytes), vdupq_n_u8(0x80)),
              second = vceqq_u8(vec_load(bytes + 16), vdupq_n_u8(0x80));
    if (!vec_any(first | second))
        return 0;
    return (uint32_t)(vec_nonzero_bytes(first) | vec_nonzero_bytes(second) << 16);
}

ALWAYS_INLINE void store_sums(int32x4_t low, int32x4_t high, uint8_t *pixels, Total *total)
{
    vec_store(pixels, vreinterpretq_u8_s32(vaddq_s32(low, *total)));
    vec_store(pixels + 16, vreinterpretq_u8_s32(vaddq_s32(high, *total)));
    *total = vaddq_s32(*total, vdupq_laneq_s32(high, 3));
}

ALWAYS_INLINE void decode_block(const uint8_t *bytes, uint8_t *pixels, Total *total)
{
    const int16x8_t zero = vdupq_n_s16(0);
    UNROLLED
    for (size_t i = 0; i < BLOCK; i += 8) {
        int16x8_t sums = vmovl_s8(vld1_s8((const int8_t *)bytes + i));
        sums = vaddq_s16(sums, vextq_s16(zero, sums, 7));
        sums = vaddq_s16(sums, vextq_s16(zero, sums, 6));
        sums = vaddq_s16(sums, vextq_s16(zero, sums, 4));
        store_sums(vmovl_s16(vget_low_s16(sums)), vmovl_high_s16(sums), pixels + 4 * i, total);
    }
}

ALWAYS_INLINE int32x4_t prefix_sums(int32x4_t lanes)
{
    lanes = vaddq_s32(lanes, vextq_s32(vdupq_n_s32(0), lanes, 3));
    return vaddq_s32(lanes, vextq_s32(vdupq_n_s32(0), lanes, 2));
}

ALWAYS_INLINE bool decode_group(const uint8_t *bytes, const uint8_t *shuffle, uint8_t *pixels,
                                Total *total)
{
    const Vec indices = vec_load(shuffle);
    int16x8_t lanes = vreinterpretq_s16_u8(vqtbl1q_u8(vec_load(bytes), indices));
    const uint16x8_t is_one_byte = vtstq_u16(vreinterpretq_u16_u8(indices), vdupq_n_u16(ZERO));
    lanes = vbslq_s16(is_one_byte, vshrq_n_s16(lanes, 8), lanes);
    if (vminvq_s16(lanes) == INT16_MIN)
        return false;
    const int32x4_t low = prefix_sums(vmovl_s16(vget_low_s16(lanes)));
    store_sums(low, vaddq_s32(prefix_sums(vmovl_high_s16(lanes)), vdupq_laneq_s32(low, 3)), pixels,
               total);
    return true;
}

#else

typedef __m256i Total;
#define total_of(value) _mm256_set1_epi32((int)(value))
#define value_of(total) ((uint32_t)_mm256_cvtsi256_si32(total))

ALWAYS_INLINE uint32_t find_escapes(const uint8_t *bytes)
{
    return (uint32_t)_mm256_movemask_epi8(
        _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)bytes), _mm256_set1_epi8(-128)));
}

ALWAYS_INLINE void store_sums(__m256i sums, uint8_t *pixels, Total *total)
{
    _mm256_storeu_si256((__m256i *)pixels, _mm256_add_epi32(sums, *total));
    *total = _mm256_add_epi32(*total, _mm256_permutevar8x32_epi32(sums, _mm256_set1_epi32(7)));
}

/* Returns the prefix sums of VEC_16 bytes, which start anew in each 128-bit lane. */
ALWAYS_INLINE Vec sum_bytes(const uint8_t *bytes)
{
    Vec sums = MM(cvtepi8_epi16)(vec_load_half(bytes));
    sums = vec_add16(sums, MM(bslli_epi128)(sums, 2));
    sums = vec_add16(sums, MM(bslli_epi128)(sums, 4));
    return vec_add16(sums, MM(bslli_epi128)(sums, 8));
}

#ifdef __AVX512BW__
ALWAYS_INLINE void decode_block(const uint8_t *bytes, uint8_t *pixels, Total *total)
{
    /* The second and the fourth 128-bit lane add the last sum of the lane before, and then the
     * upper half adds that of the lower. All 32 bytes together still fit in 16 bits. */
    Vec sums = sum_bytes(bytes);
    const Vec ends = vec_join_halves(_mm256_set1_epi16(7), _mm256_set1_epi16(23));
    sums = vec_add16(sums, _mm512_maskz_permutexvar_epi16(0xff00ff00, ends, sums));
    sums = vec_add16(sums, _mm512_maskz_permutexvar_epi16(0xffff0000, vec_set16(15), sums));
    const Vec base = vec_join_halves(*total, *total);
    const Vec high = _mm512_cvtepi16_epi32(vec_high_half(sums));
    vec_store(pixels, _mm512_add_epi32(_mm512_cvtepi16_epi32(vec_low_half(sums)), base));
    vec_store(pixels + VEC_BYTES, _mm512_add_epi32(high, base));
    *total = _mm256_add_epi32(*total,
                              vec_low_half(_mm512_permutexvar_epi32(_mm512_set1_epi32(15), high)));
}
#else
ALWAYS_INLINE void decode_block(const uint8_t *bytes, uint8_t *pixels, Total *total)
{
    UNROLLED
    for (size_t i = 0; i < BLOCK; i += VEC_16) {
        const Vec sums = sum_bytes(bytes + i);
        store_sums(_mm256_cvtepi16_epi32(vec_low_half(sums)), pixels + 4 * i, total);
        store_sums(_mm256_cvtepi16_epi32(vec_high_half(sums)), pixels + 4 * i + VEC_BYTES, total);
    }
}
#endif

ALWAYS_INLINE bool decode_group(const uint8_t *bytes, const uint8_t *shuffle, uint8_t *pixels,
                                Total *total)
{
    const __m128i indices = _mm_load_si128((const __m128i *)shuffle);
    __m128i lanes = _mm_shuffle_epi8(_mm_loadu_si128((const __m128i *)bytes), indices);
    const __m128i is_one_byte = _mm_srai_epi16(_mm_slli_epi16(indices, 8), 15);
    lanes = _mm_blendv_epi8(lanes, _mm_srai_epi16(lanes, 8), is_one_byte);
    if (_mm_movemask_epi8(_mm_cmpeq_epi16(lanes, _mm_set1_epi16(INT16_MIN))))
        return false;
    __m256i sums = _mm256_cvtepi16_epi32(lanes);
    sums = _mm256_add_epi32(sums, _mm256_bslli_epi128(sums, 4));
    sums = _mm256_add_epi32(sums, _mm256_bslli_epi128(sums, 8));
    /* The upper 128 bits add the last sum of the lower. */
    const __m256i lasts = _mm256_shuffle_epi32(sums, 0xff);
    store_sums(_mm256_add_epi32(sums, _mm256_permute2x128_si256(lasts, lasts, 0x08)), pixels,
               total);
    return true;
}

#endif

size_t TIER(byte_offset)(ByteOffsetReader *reader, void *pixels, size_t n)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_groups);
    const uint8_t *next = reader->next, *const end = reader->end;
    uint8_t *const out = pixels;
    Total total = total_of(reader->value);
    size_t i = 0;
    while (end - next >= BLOCK + OVERREAD && n - i >= BLOCK) {
        uint32_t escapes = find_escapes(next);
        if (escapes == 0) {
            decode_block(next, out + 4 * i, &total);
            next += BLOCK;
            i += BLOCK;
            continue;
        }
        for (int k = 0; k < GROUPS_PER_BLOCK; k++) {
            const uint8_t group = (uint8_t)escapes;
            if (!decode_group(next, groups.shuffles[group], out + 4 * i, &total)) {
                /* The group starts over 15 bytes before the end, so this decodes some pixels. */
                ByteOffsetReader slow = {next, end, value_of(total)};
                i += byte_offset_c(&slow, out + 4 * i, GROUP);
                next = slow.next;
                total = total_of(slow.value);
                break;
            }
            next += groups.n_bytes[group];
            i += groups.n_pixels[group];
            escapes >>= groups.n_bytes[group];
        }
    }
    *reader = (ByteOffsetReader){next, end, value_of(total)};
    return i + byte_offset_c(reader, out + 4 * i, n - i);
}
