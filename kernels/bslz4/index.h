/* The definition of ReticleBslz4Index. */
#pragma once

#include "bslz4/chunk.h"

struct ReticleBslz4Index {
    const uint8_t *chunk;
    size_t chunk_size;
    Bslz4Layout layout;
    size_t blocks_per_start, n_starts;
    size_t starts[]; /* the offset of every `blocks_per_start`-th block */
};

/* Like reticle_bslz4_index(), with the index in `scratch`. */
const ReticleBslz4Index *bslz4_index_in(ReticleScratch *scratch, const void *chunk,
                                        size_t chunk_size, size_t n_elements, size_t element_size,
                                        ReticleError *error);

/* Returns the offset of a block's length field in the chunk. */
size_t bslz4_index_find(const ReticleBslz4Index *index, size_t block);

/* Returns the most bytes that the `starts` of a chunk of this size take. */
size_t bslz4_index_starts_bound(size_t chunk_size);
