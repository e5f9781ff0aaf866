/* The plain C reference of the block kernels. It decompresses with liblz4. */
#include "bslz4/bslz4_dsp.h"

#include <limits.h>
#include <lz4.h>

#include "config.h"
#include "core/cpu.h"

static bool decompress(const uint8_t *in, size_t in_size, const uint8_t *readable_end, uint8_t *out,
                       size_t out_size)
{
    assert(out_size <= INT_MAX);
    return in_size <= INT_MAX && LZ4_decompress_safe((const char *)in, (char *)out, (int)in_size,
                                                     (int)out_size) == (int)out_size;
}

static void decompress_planes(const Bslz4Block *blocks, int n_blocks, size_t plane_size,
                              int n_planes, int *n_written)
{
    for (int i = 0; i < n_blocks; i++) {
        const bool is_valid = decompress(blocks[i].in, blocks[i].in_size, blocks[i].readable_end,
                                         blocks[i].out, plane_size * (size_t)n_planes);
        n_written[i] = is_valid ? n_planes : 0;
    }
}

/* Transposes the 8x8 matrix whose rows are the bytes: swaps bits, then pairs, then nibbles. */
static uint64_t transpose_bits(uint64_t matrix)
{
    uint64_t swap = (matrix ^ matrix >> 7) & 0x00aa00aa00aa00aa;
    matrix ^= swap ^ swap << 7;
    swap = (matrix ^ matrix >> 14) & 0x0000cccc0000cccc;
    matrix ^= swap ^ swap << 14;
    swap = (matrix ^ matrix >> 28) & 0x00000000f0f0f0f0;
    return matrix ^ swap ^ swap << 28;
}

static void transpose_eight(const uint8_t *in, size_t in_step, uint8_t *out, size_t out_step)
{
    uint64_t matrix = 0;
    for (size_t k = 0; k < 8; k++)
        matrix |= (uint64_t)in[k * in_step] << 8 * k;
    matrix = transpose_bits(matrix);
    for (size_t k = 0; k < 8; k++)
        out[k * out_step] = (uint8_t)(matrix >> 8 * k);
}

void bslz4_planes_to_row_from(const uint8_t *planes, uint8_t *row, size_t first, size_t n)
{
    assert(first % 8 == 0 && n % 8 == 0);
    for (size_t i = first; i < n; i += 8)
        transpose_eight(planes + i / 8, n / 8, row + i, 1);
}

void bslz4_row_to_planes_from(const uint8_t *row, uint8_t *planes, size_t first, size_t n)
{
    assert(first % 8 == 0 && n % 8 == 0);
    for (size_t i = first; i < n; i += 8)
        transpose_eight(row + i, 1, planes + i / 8, n / 8);
}

void bslz4_rows_to_elements_from(const uint8_t *rows, uint8_t *elements, size_t first, size_t n,
                                 size_t element_size)
{
    assert(first <= n);
    for (size_t byte = 0; byte < element_size; byte++)
        for (size_t i = first; i < n; i++)
            elements[i * element_size + byte] = rows[byte * n + i];
}

void bslz4_elements_to_rows_from(const uint8_t *elements, uint8_t *rows, size_t first, size_t n,
                                 size_t element_size)
{
    assert(first <= n);
    for (size_t byte = 0; byte < element_size; byte++)
        for (size_t i = first; i < n; i++)
            rows[byte * n + i] = elements[i * element_size + byte];
}

static void planes_to_row(const uint8_t *planes, uint8_t *row, size_t n)
{
    bslz4_planes_to_row_from(planes, row, 0, n);
}

static void row_to_planes(const uint8_t *row, uint8_t *planes, size_t n)
{
    bslz4_row_to_planes_from(row, planes, 0, n);
}

static void rows_to_elements(const uint8_t *rows, uint8_t *elements, size_t n, size_t element_size,
                             bool bypass_cache)
{
    bslz4_rows_to_elements_from(rows, elements, 0, n, element_size);
}

static void elements_to_rows(const uint8_t *elements, uint8_t *rows, size_t n, size_t element_size)
{
    bslz4_elements_to_rows_from(elements, rows, 0, n, element_size);
}

/* Ordinary stores need no fence. */
static void fence(void)
{
}

void bslz4_dsp_init_for(Bslz4Dsp *dsp, unsigned flags)
{
    *dsp = (Bslz4Dsp){decompress, decompress_planes, planes_to_row, rows_to_elements,
                      fence,      elements_to_rows,  row_to_planes};
#if HAVE_X86
    if (flags & RETICLE_CPU_AVX2)
        bslz4_dsp_init_avx2(dsp);
    if (flags & RETICLE_CPU_AVX512)
        bslz4_dsp_init_avx512(dsp);
    if (flags & RETICLE_CPU_GFNI)
        bslz4_dsp_init_gfni(dsp);
#elif HAVE_NEON
    if (flags & RETICLE_CPU_NEON)
        bslz4_dsp_init_neon(dsp);
#endif
}

void bslz4_dsp_init(Bslz4Dsp *dsp)
{
    bslz4_dsp_init_for(dsp, reticle_cpu_flags());
}
