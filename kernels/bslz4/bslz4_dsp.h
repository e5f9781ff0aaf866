/* The per-block kernels of bitshuffle + LZ4.
 *
 * A block of n elements passes through three layouts:
 *   elements   as in memory;
 *   rows       one row of n bytes for each byte of the element;
 *   planes     each row as 8 planes of n / 8 bytes, lowest bit first. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `inflate` may scribble on this many bytes after its output. */
#define BSLZ4_SLACK 256
#define BSLZ4_LEAST_PLANES 6

typedef struct {
    /* Inflates one LZ4 block; false unless it is sound and gives exactly `out_size` bytes. The
     * memory from `in` up to `readable_end` may be read, which lets copies run past the block. */
    bool (*inflate)(const uint8_t *in, size_t in_size, const uint8_t *readable_end, uint8_t *out,
                    size_t out_size);
    /* The same, but it may stop early where all further planes equal the last one that it wrote, as
     * the high planes of low counts do. Returns how many it wrote, BSLZ4_LEAST_PLANES at least, or
     * 0. */
    int (*inflate_planes)(const uint8_t *in, size_t in_size, const uint8_t *readable_end,
                          uint8_t *out, size_t plane_size, int n_planes);
    void (*planes_to_row)(const uint8_t *planes, uint8_t *row, size_t n);
    /* With `bypass_cache`, for output that will have left the cache before it is read, the caller
     * ends its run of blocks with `fence`. */
    void (*rows_to_elements)(const uint8_t *rows, uint8_t *elements, size_t n, size_t element_size,
                             bool bypass_cache);
    void (*fence)(void);

    void (*elements_to_rows)(const uint8_t *elements, uint8_t *rows, size_t n, size_t element_size);
    void (*row_to_planes)(const uint8_t *row, uint8_t *planes, size_t n);
} Bslz4Dsp;

/* From planes through `rows` to elements, which may take the planes' place. */
static inline void bslz4_unshuffle(const Bslz4Dsp *dsp, const uint8_t *planes, uint8_t *rows,
                                   uint8_t *elements, size_t n, size_t element_size,
                                   bool bypass_cache)
{
    for (size_t byte = 0; byte < element_size; byte++)
        dsp->planes_to_row(planes + byte * n, rows + byte * n, n);
    dsp->rows_to_elements(rows, elements, n, element_size, bypass_cache);
}

void bslz4_dsp_init(Bslz4Dsp *dsp);
void bslz4_dsp_init_neon(Bslz4Dsp *dsp);
void bslz4_dsp_init_avx2(Bslz4Dsp *dsp);
void bslz4_dsp_init_avx512(Bslz4Dsp *dsp);
void bslz4_dsp_init_gfni(Bslz4Dsp *dsp);

/* The C kernels from element `first` on, for what the vector loops leave over. */
void bslz4_planes_to_row_from(const uint8_t *planes, uint8_t *row, size_t first, size_t n);
void bslz4_row_to_planes_from(const uint8_t *row, uint8_t *planes, size_t first, size_t n);
void bslz4_rows_to_elements_from(const uint8_t *rows, uint8_t *elements, size_t first, size_t n,
                                 size_t element_size);
void bslz4_elements_to_rows_from(const uint8_t *elements, uint8_t *rows, size_t first, size_t n,
                                 size_t element_size);
