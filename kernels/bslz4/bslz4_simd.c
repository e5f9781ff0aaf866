/* The block kernels for NEON, AVX2, AVX-512 and GFNI.
 *
 * Byte i of each of a row's 8 planes forms an 8x8 bit matrix, whose transpose is elements 8i to
 * 8i + 7. One vector from each plane therefore gives 8 vectors of the row:
 *
 *     plane 0   a0 a1 a2 ..                                  transpose each matrix
 *     plane 1   b0 b1 b2 ..    zip -> a0 b0 .. h0 a1 b1 ..   with GFNI after the zip, or
 *     ..                                                     with shifts between vectors before it
 */
#include "bslz4/bslz4_dsp.h"

#include <string.h>

#include "core/simd.h"

/* The AVX-512 tiers keep AVX2's LZ4 decoder. Most matches are short, and wider copies measure
 * slower. */
#define HAS_OWN_LZ4 (VEC_BYTES <= 32)
#if HAS_OWN_LZ4
#include "bslz4/lz4_simd.h"
#endif

/* Interleaves the bytes of 1, 2, 4 or 8 vectors, in place. */
ALWAYS_INLINE void zip_vectors(Vec *v, int count)
{
#pragma GCC unroll 3
    for (int width = 1; width < count; width *= 2) {
        /* Groups of `width` vectors hold items of `width` bytes: merge them in pairs. */
        Vec merged[8];
#pragma GCC unroll 4
        for (int pair = 0; pair < count / 2; pair++) {
            const int from = pair / width * 2 * width + pair % width, to = 2 * pair;
            vec_zip(width, v[from], v[from + width], &merged[to], &merged[to + 1]);
        }
#pragma GCC unroll 8
        for (int k = 0; k < count; k++)
            v[k] = merged[k];
    }
}

#ifdef __GFNI__
ALWAYS_INLINE void transpose_planes(const uint8_t *planes, size_t plane_size, Vec v[8])
{
    /* The instruction reads a matrix's rows from the top byte down. */
    for (size_t k = 0; k < 8; k++)
        v[7 - k] = vec_load(planes + k * plane_size);
    zip_vectors(v, 8);
    const Vec unit_vectors = vec_set64((long long)0x8040201008040201);
    for (int k = 0; k < 8; k++)
        v[k] = _mm512_gf2p8affine_epi64_epi8(unit_vectors, v[k], 0);
}
#else
ALWAYS_INLINE void transpose_planes(const uint8_t *planes, size_t plane_size, Vec v[8])
{
    for (size_t k = 0; k < 8; k++)
        v[k] = vec_load(planes + k * plane_size);
    vec_transpose_bits(v);
    zip_vectors(v, 8);
}
#endif

/* In frames of low counts, the upper bytes of a pixel are 0, or all ones in a sentinel. The 8
 * planes of such a row are equal, so no transpose is needed: each bit widens to a byte. */
ALWAYS_INLINE bool planes_are_equal(const uint8_t *planes, size_t plane_size)
{
    Vec differences = vec_zero();
    for (size_t k = 1; k < 8; k++)
        differences |= vec_load(planes) ^ vec_load(planes + k * plane_size);
    return !vec_any(differences);
}

/* Turns each of VEC_BYTES bits into a byte of 0x00 or 0xff. */
ALWAYS_INLINE Vec widen_bits(const uint8_t *bits)
{
#if VEC_BYTES == 64
    return _mm512_movm_epi8(*(const UnalignedU64 *)bits);
#elif VEC_BYTES == 16
    return vtstq_u8(vcombine_u8(vdup_n_u8(bits[0]), vdup_n_u8(bits[1])),
                    vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201)));
#else
    const Vec own_byte =
        _mm256_setr_epi64x(0, 0x0101010101010101, 0x0202020202020202, 0x0303030303030303);
    const Vec own_bit = vec_set64((long long)0x8040201008040201);
    return _mm256_cmpeq_epi8(
        _mm256_shuffle_epi8(_mm256_set1_epi32(*(const UnalignedS32 *)bits), own_byte) & own_bit,
        own_bit);
#endif
}

static void planes_to_row(const uint8_t *planes, uint8_t *row, size_t n)
{
    assert(n % 8 == 0);
    const size_t plane_size = n / 8;
    if (plane_size < VEC_BYTES) {
        bslz4_planes_to_row_from(planes, row, 0, n);
        return;
    }
    for (size_t done = 0; done < plane_size; done += VEC_BYTES) {
        const size_t at = min_size(done, plane_size - VEC_BYTES); /* the last step overlaps */
        Vec v[8];
        if (planes_are_equal(planes + at, plane_size)) {
            for (size_t k = 0; k < 8; k++)
                v[k] = widen_bits(planes + at + k * VEC_BYTES / 8);
        } else {
            transpose_planes(planes + at, plane_size, v);
        }
        for (size_t k = 0; k < 8; k++)
            vec_store(row + 8 * at + k * VEC_BYTES, v[k]);
    }
}

ALWAYS_INLINE size_t zip_rows(const uint8_t *rows, uint8_t *elements, size_t n, size_t element_size,
                              bool stream)
{
    size_t i = 0;
    for (; i + VEC_BYTES <= n; i += VEC_BYTES) {
        Vec v[8];
        for (size_t k = 0; k < element_size; k++)
            v[k] = vec_load(rows + k * n + i);
        zip_vectors(v, (int)element_size);
        for (size_t k = 0; k < element_size; k++) {
            uint8_t *to = elements + i * element_size + k * VEC_BYTES;
            if (stream)
                vec_stream(to, v[k]);
            else
                vec_store(to, v[k]);
        }
    }
    return i;
}

static void rows_to_elements(const uint8_t *rows, uint8_t *elements, size_t n, size_t element_size,
                             bool bypass_cache)
{
    const bool stream = bypass_cache && (uintptr_t)elements % VEC_BYTES == 0;
    /* A constant element size lets the compiler unroll each call. */
    size_t done = 0;
    if (element_size == 1)
        done = zip_rows(rows, elements, n, 1, stream);
    else if (element_size == 2)
        done = zip_rows(rows, elements, n, 2, stream);
    else if (element_size == 4)
        done = zip_rows(rows, elements, n, 4, stream);
    else if (element_size == 8)
        done = zip_rows(rows, elements, n, 8, stream);
    if (done < n)
        bslz4_rows_to_elements_from(rows, elements, done, n, element_size);
}

static void fence(void)
{
    vec_fence();
}

static void elements_to_rows(const uint8_t *elements, uint8_t *rows, size_t n, size_t element_size)
{
    size_t i = 0;
    for (; element_size == 1 && i + VEC_BYTES <= n; i += VEC_BYTES)
        vec_store(rows + i, vec_load(elements + i));
    for (; element_size == 2 && i + VEC_BYTES <= n; i += VEC_BYTES) {
        Vec low, high;
        vec_load_unzipped(elements + 2 * i, &low, &high);
        vec_store(rows + i, low);
        vec_store(rows + n + i, high);
    }
#if VEC_BYTES == 16
    for (; element_size == 4 && i + VEC_BYTES <= n; i += VEC_BYTES) {
        const uint8x16x4_t v = vld4q_u8(elements + 4 * i);
        for (size_t byte = 0; byte < 4; byte++)
            vec_store(rows + byte * n + i, v.val[byte]);
    }
#else
    for (; element_size == 4 && i + VEC_32 <= n; i += VEC_32) {
        Vec v = vec_load(elements + 4 * i);
        for (size_t byte = 0; byte < 4; byte++, v = MM(srli_epi32)(v, 8))
            vec_store_quarter(rows + byte * n + i, vec_narrow32to8(v));
    }
#endif
    bslz4_elements_to_rows_from(elements, rows, i, n, element_size);
}

static void row_to_planes(const uint8_t *row, uint8_t *planes, size_t n)
{
    size_t i = 0;
    for (; i + VEC_BYTES <= n; i += VEC_BYTES) {
        Vec v = vec_load(row + i);
        for (size_t plane = 8; plane-- > 0; v = vec_add8(v, v)) {
            const uint64_t bits = vec_top_bits(v);
            memcpy(planes + plane * (n / 8) + i / 8, &bits, VEC_BYTES / 8);
        }
    }
    bslz4_row_to_planes_from(row, planes, i, n);
}

void TIER(bslz4_dsp_init)(Bslz4Dsp *dsp)
{
#if HAS_OWN_LZ4
    dsp->decompress = lz4_decompress;
    dsp->decompress_planes = lz4_decompress_planes;
#endif
    dsp->planes_to_row = planes_to_row;
    dsp->rows_to_elements = rows_to_elements;
    dsp->fence = fence;
    dsp->elements_to_rows = elements_to_rows;
    dsp->row_to_planes = row_to_planes;
}
