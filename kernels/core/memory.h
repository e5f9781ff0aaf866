/* Aligned allocation that checks for overflow and reports failure instead of aborting. */
#pragma once

#include <stddef.h>

#include "error.h"

#define RETICLE_ALIGNMENT 64

/* Allocates `count` items of `size` bytes, uninitialised and aligned to RETICLE_ALIGNMENT bytes.
 * Large blocks ask the system for huge pages. */
RETICLE_API void *reticle_alloc(size_t count, size_t size, ReticleError *error);

/* Like reticle_alloc(), and fills the memory with zeros. */
RETICLE_API void *reticle_alloc_zeroed(size_t count, size_t size, ReticleError *error);

RETICLE_API void reticle_free(void *memory);

/* Reusable memory. It never shrinks, so work on a stream of frames soon stops allocating. A zeroed
 * struct is an empty block. */
typedef struct {
    void *data;
    size_t capacity;
} ReticleScratch;

/* Makes room for `count` items of `size` bytes and returns the memory. The contents are lost when
 * the block grows. */
RETICLE_API void *reticle_scratch_reserve(ReticleScratch *scratch, size_t count, size_t size,
                                          ReticleError *error);

/* Like reticle_scratch_reserve(), and zeroes the block whenever it grows. Use it for a map that its
 * user resets to zeros after each use. */
RETICLE_API void *reticle_scratch_reserve_zeroed(ReticleScratch *scratch, size_t count, size_t size,
                                                 ReticleError *error);

/* Like reticle_scratch_reserve(), but keeps the contents and grows by doubling. Use it for a
 * list. */
RETICLE_API void *reticle_scratch_extend(ReticleScratch *scratch, size_t count, size_t size,
                                         ReticleError *error);

/* Frees the memory, and leaves an empty block. */
RETICLE_API void reticle_scratch_clear(ReticleScratch *scratch);
