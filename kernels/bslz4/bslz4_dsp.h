/* The table of kernels that decode and encode one block of bitshuffle + LZ4.
 *
 * A block of n elements passes through three layouts:
 *   elements   as in memory;
 *   rows       one row of n bytes for each byte of the element;
 *   planes     each row as 8 planes of n / 8 bytes, lowest bit first. */
#pragma once

#include <assert.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `decompress` may overwrite this many bytes after its output, so that it can copy whole vectors.
 */
#define BSLZ4_SLACK 256

/* One block for `decompress_planes`. The first four members are the arguments of `decompress`. */
typedef struct {
    const uint8_t *in;
    size_t in_size;
    const uint8_t *readable_end;
    uint8_t *out;
    /* A block of similar size that will be decompressed soon. It is only prefetched, so it may be
     * any address. */
    const void *upcoming;
} Bslz4Block;

typedef struct {
    /* Decompresses one LZ4 block. Returns false unless the block is valid and gives exactly
     * `out_size` bytes. All memory from `in` up to `readable_end` may be read, which lets vector
     * copies run past the block. */
    bool (*decompress)(const uint8_t *in, size_t in_size, const uint8_t *readable_end, uint8_t *out,
                       size_t out_size);
    /* Like `decompress`, for several blocks of `n_planes` planes. It may stop early in a block if
     * all remaining planes equal the last one written, as the high planes of low counts do.
     * `n_written` receives each block's number of planes written, or 0 for a damaged block. */
    void (*decompress_planes)(const Bslz4Block *blocks, int n_blocks, size_t plane_size,
                              int n_planes, int *n_written);
    void (*planes_to_row)(const uint8_t *planes, uint8_t *row, size_t n);
    /* `bypass_cache` selects non-temporal stores, for output that would be evicted before it is
     * read. The caller must then call `fence` after its last block. */
    void (*rows_to_elements)(const uint8_t *rows, uint8_t *elements, size_t n, size_t element_size,
                             bool bypass_cache);
    void (*fence)(void);

    void (*elements_to_rows)(const uint8_t *elements, uint8_t *rows, size_t n, size_t element_size);
    void (*row_to_planes)(const uint8_t *row, uint8_t *planes, size_t n);
} Bslz4Dsp;

/* Converts planes to elements, with `rows` as scratch. `elements` may be the same memory as
 * `planes`. */
static inline void bslz4_unshuffle(const Bslz4Dsp *dsp, const uint8_t *planes, uint8_t *rows,
                                   uint8_t *elements, size_t n, size_t element_size,
                                   bool bypass_cache)
{
    assert(n % 8 == 0 && rows != planes && rows != elements);
    for (size_t byte = 0; byte < element_size; byte++)
        dsp->planes_to_row(planes + byte * n, rows + byte * n, n);
    dsp->rows_to_elements(rows, elements, n, element_size, bypass_cache);
}

void bslz4_dsp_init(Bslz4Dsp *dsp);
/* The same with only the tiers in `flags`, a subset of reticle_cpu_flags(). */
void bslz4_dsp_init_for(Bslz4Dsp *dsp, unsigned flags);
void bslz4_dsp_init_neon(Bslz4Dsp *dsp);
void bslz4_dsp_init_avx2(Bslz4Dsp *dsp);
void bslz4_dsp_init_avx512(Bslz4Dsp *dsp);
void bslz4_dsp_init_gfni(Bslz4Dsp *dsp);

/* The C kernels, starting at element `first`. The vector kernels call them for their remainders. */
void bslz4_planes_to_row_from(const uint8_t *planes, uint8_t *row, size_t first, size_t n);
void bslz4_row_to_planes_from(const uint8_t *row, uint8_t *planes, size_t first, size_t n);
void bslz4_rows_to_elements_from(const uint8_t *rows, uint8_t *elements, size_t first, size_t n,
                                 size_t element_size);
void bslz4_elements_to_rows_from(const uint8_t *elements, uint8_t *rows, size_t first, size_t n,
                                 size_t element_size);
