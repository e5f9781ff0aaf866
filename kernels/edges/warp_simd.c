/* The warp with NEON, AVX2 and AVX-512. A cell's pixels come from 16 adjacent bytes of a few rows,
 * so a byte shuffle picks them. That is several times as fast as a gather. */
#include <stdlib.h>
#include <string.h>

#include "core/simd.h"
#include "core/util.h"
#include "edges/warp.h"

/* The bytes that are loaded from a row, and the most rows that one cell may cross. */
#define SPAN 16
#define MAX_ROWS 8
#define CELLS_PER_CHUNK 128

/* A vector holds this many cells, with a 16-bit lane for each pixel. */
#define N_CELLS ((int)(sizeof(Vec) / SPAN))
typedef int16_t Lanes __attribute__((vector_size(sizeof(Vec))));
typedef uint16_t Pixels __attribute__((vector_size(sizeof(Vec))));

/* For each instruction set:
 *
 *     per_cell()     gives each cell's lanes one of N_CELLS values
 *     pick()         shuffles the SPAN bytes at each cell's row, plus an offset
 *     limit()        clamps to the range from 0 to `most`
 *     store_bytes()  stores the low byte of each lane */
#if defined(__aarch64__)
ALWAYS_INLINE Lanes per_cell(const int16_t *values)
{
    return vld1q_dup_s16(values);
}

ALWAYS_INLINE Pixels pick(const uint8_t *const *rows, ptrdiff_t offset, Lanes indices)
{
    return (Pixels)vqtbl1q_u8(vld1q_u8(rows[0] + offset), (uint8x16_t)indices);
}

ALWAYS_INLINE Lanes limit(Lanes value, Lanes most)
{
    return vminq_s16(vmaxq_s16(value, vdupq_n_s16(0)), most);
}

ALWAYS_INLINE void store_bytes(uint8_t *out, Pixels pixels)
{
    vst1_u8(out, vmovn_u16(pixels));
}
#elif defined(__AVX512BW__)
ALWAYS_INLINE Lanes per_cell(const int16_t *values)
{
    const int64_t step = 0x0001000100010001;
    return (Lanes)_mm512_permutexvar_epi16(
        _mm512_set_epi64(3 * step, 3 * step, 2 * step, 2 * step, step, step, 0, 0),
        _mm512_zextsi128_si512(_mm_loadl_epi64((const __m128i_u *)values)));
}

ALWAYS_INLINE Pixels pick(const uint8_t *const *rows, ptrdiff_t offset, Lanes indices)
{
    const __m256i low = _mm256_loadu2_m128i((const __m128i_u *)(rows[1] + offset),
                                            (const __m128i_u *)(rows[0] + offset)),
                  high = _mm256_loadu2_m128i((const __m128i_u *)(rows[3] + offset),
                                             (const __m128i_u *)(rows[2] + offset));
    return (Pixels)_mm512_shuffle_epi8(_mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1),
                                       (__m512i)indices);
}

ALWAYS_INLINE Lanes limit(Lanes value, Lanes most)
{
    return (Lanes)_mm512_min_epi16(_mm512_max_epi16((__m512i)value, _mm512_setzero_si512()),
                                   (__m512i)most);
}

ALWAYS_INLINE void store_bytes(uint8_t *out, Pixels pixels)
{
    _mm256_storeu_si256((__m256i_u *)out, _mm512_cvtepi16_epi8((__m512i)pixels));
}
#else
ALWAYS_INLINE Lanes per_cell(const int16_t *values)
{
    const int64_t first = 0x0100010001000100, second = 0x0302030203020302;
    int32_t both;
    memcpy(&both, values, sizeof both);
    return (Lanes)_mm256_shuffle_epi8(_mm256_set1_epi32(both),
                                      _mm256_set_epi64x(second, second, first, first));
}

ALWAYS_INLINE Pixels pick(const uint8_t *const *rows, ptrdiff_t offset, Lanes indices)
{
    return (Pixels)_mm256_shuffle_epi8(_mm256_loadu2_m128i((const __m128i_u *)(rows[1] + offset),
                                                           (const __m128i_u *)(rows[0] + offset)),
                                       (__m256i)indices);
}

ALWAYS_INLINE Lanes limit(Lanes value, Lanes most)
{
    return (Lanes)_mm256_min_epi16(_mm256_max_epi16((__m256i)value, _mm256_setzero_si256()),
                                   (__m256i)most);
}

ALWAYS_INLINE void store_bytes(uint8_t *out, Pixels pixels)
{
    _mm_storeu_si128((__m128i_u *)out,
                     _mm_packus_epi16(_mm256_castsi256_si128((__m256i)pixels),
                                      _mm256_extracti128_si256((__m256i)pixels, 1)));
}
#endif

/* The cells of a chunk along one axis. Coordinates count from each cell's first loaded pixel. */
typedef struct {
    int32_t first[CELLS_PER_CHUNK]; /* that pixel */
    int16_t start[CELLS_PER_CHUNK], rise[CELLS_PER_CHUNK];
    int16_t most[CELLS_PER_CHUNK]; /* the highest coordinate within the cell and the image */
} Axis;

/* `span` pixels can be loaded from each cell's first one. */
ALWAYS_INLINE void lay_out(const int32_t *nodes, int n, int size, int span, Axis *axis)
{
    const int end = (size - 1) * EDGE_WARP_ONE;
    for (int i = 0; i < n; i++) {
        const int low = min_int(nodes[i], nodes[i + 1]), high = max_int(nodes[i], nodes[i + 1]);
        const int first = clamp_int(low >> EDGE_WARP_BITS, 0, size - span),
                  rise = nodes[i + 1] - nodes[i];
        const int most = clamp_int(high, 0, end) - first * EDGE_WARP_ONE;
        axis->first[i] = first;
        axis->start[i] = (int16_t)(nodes[i] - first * EDGE_WARP_ONE);
        axis->rise[i] = (int16_t)rise;
        axis->most[i] = (int16_t)(abs(rise) < SPAN * EDGE_WARP_ONE ? most : INT16_MAX);
    }
}

ALWAYS_INLINE Lanes sources_of(const Axis *axis, int cell)
{
    Lanes along;
    for (int lane = 0; lane < N_CELLS * EDGE_WARP_CELL; lane++)
        along[lane] = (int16_t)(lane % EDGE_WARP_CELL);
    const Lanes rise = (along * per_cell(axis->rise + cell) + EDGE_WARP_CELL / 2) >> 3;
    return limit(per_cell(axis->start + cell) + rise, per_cell(axis->most + cell));
}

/* Interpolates between the two bytes of each lane. */
ALWAYS_INLINE Pixels blend(Pixels pairs, Pixels across)
{
    return (pairs & 255) * (EDGE_WARP_ONE - across) + (pairs >> 8) * across;
}

/* Warps N_CELLS cells, none of which reaches further down than `deepest`. */
ALWAYS_INLINE void warp_cells(const ReticleImage *grey, const Axis *xs, const Axis *ys, int cell,
                              int deepest, uint8_t *out)
{
    const Lanes x = sources_of(xs, cell), y = sources_of(ys, cell);
    /* A lane picks a pixel and its right neighbour. The last of the SPAN has none, and no weight on
     * one. */
    const Lanes indices = (x >> EDGE_WARP_BITS) * 0x101 + 0x100, row_of = y >> EDGE_WARP_BITS;
    const uint8_t *rows[N_CELLS];
    for (int i = 0; i < N_CELLS; i++)
        rows[i] =
            (const uint8_t *)reticle_image_row(grey, ys->first[cell + i]) + xs->first[cell + i];
    const Pixels second = pick(rows, grey->stride, indices), in_first = (Pixels)(row_of == 0);
    Pixels last = pick(rows, 2 * grey->stride, indices);
    Pixels upper = (pick(rows, 0, indices) & in_first) | (second & ~in_first);
    Pixels lower = (second & in_first) | (last & ~in_first);
    for (int16_t k = 2; k * EDGE_WARP_ONE <= deepest; k++) {
        const Pixels is_here = (Pixels)(row_of == k);
        upper = (upper & ~is_here) | (last & is_here);
        for (int i = 0; i < N_CELLS; i++)
            rows[i] += ys->first[cell + i] + k + 1 < grey->height ? grey->stride : 0;
        last = pick(rows, 2 * grey->stride, indices);
        lower = (lower & ~is_here) | (last & is_here);
    }
    const Pixels across = (Pixels)x % EDGE_WARP_ONE, down = (Pixels)y % EDGE_WARP_ONE;
    store_bytes(
        out,
        (blend(upper, across) * (EDGE_WARP_ONE - down) + blend(lower, across) * down + 128) >> 8);
}

/* Warps N_CELLS to CELLS_PER_CHUNK whole cells. */
static void warp_chunk(const ReticleImage *grey, const int32_t *xs, const int32_t *ys, uint8_t *out,
                       int n_cells)
{
    const ReticleImage image = *grey; /* a local copy, which the compiler can keep in registers */
    Axis across, down;
    lay_out(xs, n_cells, image.width, SPAN, &across);
    lay_out(ys, n_cells, image.height, 3, &down);
    FOR_OVERLAPPING (n_cells, N_CELLS) {
        int widest = 0, deepest = 0;
        for (int i = 0; i < N_CELLS; i++) {
            widest = max_int(widest, across.most[x + i]);
            deepest = max_int(deepest, down.most[x + i]);
        }
        if (widest <= (SPAN - 1) * EDGE_WARP_ONE && deepest < MAX_ROWS * EDGE_WARP_ONE)
            warp_cells(&image, &across, &down, (int)x, deepest, out + x * EDGE_WARP_CELL);
        else
            edge_warp_row_c(grey, xs + x, ys + x, out + x * EDGE_WARP_CELL,
                            N_CELLS * EDGE_WARP_CELL);
    }
}

void TIER(edge_warp_row)(const ReticleImage *grey, const int32_t *xs, const int32_t *ys,
                         uint8_t *out, int n)
{
    const ptrdiff_t n_cells = n / EDGE_WARP_CELL;
    const bool is_wide = grey->width >= SPAN && grey->height >= 3 && n_cells >= N_CELLS;
    const int chunk = min_int((int)n_cells, CELLS_PER_CHUNK);
    FOR_OVERLAPPING (is_wide ? n_cells : 0, chunk)
        warp_chunk(grey, xs + x, ys + x, out + x * EDGE_WARP_CELL, chunk);
    const ptrdiff_t rest = is_wide ? n_cells : 0;
    edge_warp_row_c(grey, xs + rest, ys + rest, out + rest * EDGE_WARP_CELL,
                    n - (int)rest * EDGE_WARP_CELL);
}
