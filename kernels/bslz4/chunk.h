/* The framing of a chunk: how its elements divide into blocks and tasks, and where the blocks
 * start. */
#pragma once

#include <stdint.h>

#include "bslz4/bslz4.h"
#include "core/memory.h"
#include "core/parallel.h"

/* The size in bytes of the length field before each block. */
#define BSLZ4_LENGTH_SIZE 4

struct ReticleBslz4 {
    ReticleScratch tasks;    /* a size_t per task: its offset, or the bytes that it encoded */
    ReticleScratch blocks;   /* two blocks of scratch per thread */
    ReticleScratch shuffled; /* a whole chunk that is still byte-shuffled */
    void *zstd[RETICLE_MAX_THREADS];
};

typedef struct {
    size_t n_elements, element_size;
    size_t block_elements;
    size_t n_blocks;        /* including a short last block */
    size_t leftover_size;   /* bytes */
    size_t blocks_per_task; /* a task is a run of blocks for one thread */
    size_t n_tasks;
    size_t scratch_size; /* the bytes of one decoded block, plus BSLZ4_SLACK */
} Bslz4Layout;

/* Checks the sizes, and fills `layout`. A `block_elements` of 0 selects the format's default. */
bool bslz4_layout_init(Bslz4Layout *layout, size_t n_elements, size_t element_size,
                       size_t block_elements, ReticleError *error);
size_t bslz4_block_elements(const Bslz4Layout *layout, size_t block);

/* Checks that the chunk holds a header, and that the header announces the expected decoded size. */
bool bslz4_check_announced(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                           size_t element_size, ReticleError *error);
/* Checks that `stored_size` bytes of LZ4 could decompress to `decoded_size`. */
bool bslz4_check_ratio(size_t stored_size, size_t decoded_size, ReticleError *error);
/* Sets the error for a block that does not decompress, and returns false. */
bool bslz4_fail_block(const Bslz4Layout *layout, size_t block, ReticleError *error);

/* Reads and checks the header of a bitshuffle chunk, with LZ4 or with zstd. */
bool bslz4_read_layout(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error);
/* Like bslz4_read_layout(), for LZ4 only: it also checks the compression ratio. */
bool bslz4_read_header(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error);
void bslz4_write_header(uint8_t *chunk, const Bslz4Layout *layout);

/* Like reticle_bslz4_decode(), for a chunk whose blocks are zstd frames. */
bool bslz4_decode_zstd(ReticleBslz4 *codec, const void *chunk, size_t chunk_size, void *elements,
                       size_t n_elements, size_t element_size, int n_threads, ReticleError *error);

/* Follows the block lengths and checks that they add up to the chunk's size. Unless `task_starts`
 * is NULL, it receives the offset of each task's first block. */
bool bslz4_walk(const uint8_t *chunk, size_t chunk_size, const Bslz4Layout *layout,
                size_t *task_starts, ReticleError *error);

/* Reserves the codec's `tasks` and `blocks` for a chunk of this layout. */
bool bslz4_reserve(ReticleBslz4 *codec, const Bslz4Layout *layout, int n_threads,
                   ReticleError *error);

/* The blocks [first, end) of one task, and its thread's part of the reserved scratch memory. */
typedef struct {
    size_t first, end;
    uint8_t *planes, *rows;
} Bslz4Task;

Bslz4Task bslz4_task(const ReticleBslz4 *codec, const Bslz4Layout *layout, size_t index, int slot);

static inline uint32_t bslz4_read_u32(const uint8_t *at)
{
    return (uint32_t)at[0] << 24 | (uint32_t)at[1] << 16 | (uint32_t)at[2] << 8 | at[3];
}

static inline void bslz4_write_u32(uint8_t *at, uint32_t value)
{
    for (int i = 0; i < 4; i++)
        at[i] = (uint8_t)(value >> (24 - 8 * i));
}
