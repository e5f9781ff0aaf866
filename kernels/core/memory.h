/* Aligned allocation that checks for overflow and reports failure instead of aborting. */
#pragma once

#include <stddef.h>

#include "error.h"

#define RETICLE_ALIGNMENT 64

/* Room for `count` items of `size` bytes, not cleared. Large blocks ask for huge pages. */
RETICLE_API void *reticle_alloc(size_t count, size_t size, ReticleError *error);

/* The same, filled with zeros. */
RETICLE_API void *reticle_alloc_zeroed(size_t count, size_t size, ReticleError *error);

RETICLE_API void reticle_free(void *memory);

/* A block that only grows, so that work on a stream of frames soon stops allocating.
 * All zeros is an empty one. */
typedef struct {
    void *data;
    size_t capacity;
} ReticleScratch;

/* Makes room for `count` items and returns the block. The contents do not survive growth. */
RETICLE_API void *reticle_scratch_reserve(ReticleScratch *scratch, size_t count, size_t size,
                                          ReticleError *error);

/* The same, with zeros in any new block: for a map that its user leaves clean. */
RETICLE_API void *reticle_scratch_reserve_zeroed(ReticleScratch *scratch, size_t count, size_t size,
                                                 ReticleError *error);

/* The same for a list: keeps the contents, and grows by doubling. */
RETICLE_API void *reticle_scratch_extend(ReticleScratch *scratch, size_t count, size_t size,
                                         ReticleError *error);

RETICLE_API void reticle_scratch_clear(ReticleScratch *scratch);
