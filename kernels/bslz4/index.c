/* Indexes a chunk, so that threads and GPUs can start at any of its blocks. */
#include "bslz4/index.h"

#include <assert.h>

#include "core/util.h"

/* The starts are thinned until the chunk is at least this many times their size, so that they add
 * at most 2% to a transfer. */
#define CHUNK_TO_INDEX_RATIO 50

size_t bslz4_index_starts_bound(size_t chunk_size)
{
    return chunk_size / CHUNK_TO_INDEX_RATIO + sizeof(size_t);
}

size_t reticle_bslz4_index_size(size_t chunk_size)
{
    return sizeof(ReticleBslz4Index) + bslz4_index_starts_bound(chunk_size);
}

const ReticleBslz4Index *reticle_bslz4_index(void *memory, const void *chunk, size_t chunk_size,
                                             size_t n_elements, size_t element_size,
                                             ReticleError *error)
{
    if (!memory || (uintptr_t)memory % sizeof(uint64_t) != 0) {
        reticle_error_set(error, RETICLE_ERROR_INVALID,
                          "the index's memory is NULL or not aligned to 8 bytes");
        return NULL;
    }
    ReticleBslz4Index *index = memory;
    *index = (ReticleBslz4Index){.chunk = chunk, .chunk_size = chunk_size, .blocks_per_start = 1};
    if (!bslz4_read_header(chunk, chunk_size, n_elements, element_size, &index->layout, error))
        return NULL;
    /* With default blocks, a task is a power of two of them, and so begins at one of the starts. */
    const size_t capacity = bslz4_index_starts_bound(chunk_size) / sizeof *index->starts;
    while (divide_up(index->layout.n_blocks, index->blocks_per_start) > capacity)
        index->blocks_per_start *= 2;
    index->n_starts = divide_up(index->layout.n_blocks, index->blocks_per_start);
    Bslz4Layout thinned = index->layout;
    thinned.blocks_per_task = index->blocks_per_start;
    return bslz4_walk(chunk, chunk_size, &thinned, index->starts, error) ? index : NULL;
}

const ReticleBslz4Index *bslz4_index_in(ReticleScratch *scratch, const void *chunk,
                                        size_t chunk_size, size_t n_elements, size_t element_size,
                                        ReticleError *error)
{
    void *memory = reticle_scratch_extend(scratch, reticle_bslz4_index_size(chunk_size), 1, error);
    if (!memory)
        return NULL;
    return reticle_bslz4_index(memory, chunk, chunk_size, n_elements, element_size, error);
}

size_t bslz4_index_find(const ReticleBslz4Index *index, size_t block)
{
    assert(block < index->layout.n_blocks);
    size_t at = index->starts[block / index->blocks_per_start];
    for (size_t n_left = block % index->blocks_per_start; n_left > 0; n_left--)
        at += BSLZ4_LENGTH_SIZE + (size_t)bslz4_read_u32(index->chunk + at);
    return at;
}
