/* The framing of a chunk: how its elements divide into blocks, and where those lie. */
#pragma once

#include <stdint.h>

#include "bslz4/bslz4.h"
#include "core/memory.h"
#include "core/parallel.h"

#define BSLZ4_LENGTH_SIZE 4

struct ReticleBslz4 {
    ReticleScratch tasks;    /* a size_t per task: where it starts, or how much it wrote */
    ReticleScratch blocks;   /* two blocks per thread */
    ReticleScratch shuffled; /* a whole chunk that is still byte-shuffled */
    void *zstd[RETICLE_MAX_THREADS];
};

typedef struct {
    size_t n_elements, element_size;
    size_t block_elements;
    size_t n_blocks;        /* the short one included */
    size_t leftover_size;   /* bytes */
    size_t blocks_per_task; /* threads take runs of blocks */
    size_t n_tasks;
    size_t scratch_size; /* of one block, with its slack */
} Bslz4Layout;

bool bslz4_layout_init(Bslz4Layout *layout, size_t n_elements, size_t element_size,
                       size_t block_elements, ReticleError *error);
size_t bslz4_block_elements(const Bslz4Layout *layout, size_t block);

/* The first field of a header. */
bool bslz4_check_announced(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                           size_t element_size, ReticleError *error);
/* Whether LZ4 can shrink so many bytes to so few. */
bool bslz4_check_ratio(size_t stored_size, size_t decoded_size, ReticleError *error);
/* Sets the error for a block that does not inflate, and returns false. */
bool bslz4_fail_block(const Bslz4Layout *layout, size_t block, ReticleError *error);

/* The whole header, whatever compresses the blocks. */
bool bslz4_read_layout(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error);
bool bslz4_decode_zstd(ReticleBslz4 *codec, const void *chunk, size_t chunk_size, void *elements,
                       size_t n_elements, size_t element_size, int n_threads, ReticleError *error);

/* The same for LZ4, with the check of its ratio. */
bool bslz4_read_header(const uint8_t *chunk, size_t chunk_size, size_t n_elements,
                       size_t element_size, Bslz4Layout *layout, ReticleError *error);
void bslz4_write_header(uint8_t *chunk, const Bslz4Layout *layout);

/* Walks the block lengths and checks that they fill the chunk. `task_starts`, unless NULL, gets the
 * offset of each task's first block. */
bool bslz4_walk(const uint8_t *chunk, size_t chunk_size, const Bslz4Layout *layout,
                size_t *task_starts, ReticleError *error);

/* Sizes both of the codec's scratch blocks for a chunk. */
bool bslz4_reserve(ReticleBslz4 *codec, const Bslz4Layout *layout, int n_threads,
                   ReticleError *error);

/* One task's run of blocks, and its thread's share of the reserved scratch memory. */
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
