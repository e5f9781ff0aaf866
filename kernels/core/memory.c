/* Aligned allocation, and the reusable blocks of ReticleScratch. */
#include "core/memory.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* The size in bytes of a transparent huge page, on x86-64 and on AArch64 with 4 KiB pages. */
#define HUGE_PAGE ((size_t)2 << 20)

static bool multiply(size_t count, size_t size, size_t *bytes, ReticleError *error)
{
    if (__builtin_mul_overflow(count, size, bytes) || *bytes > PTRDIFF_MAX / 2)
        return RETICLE_FAIL(error, TOO_LARGE, "%zu items of %zu bytes do not fit the address space",
                            count, size);
    return true;
}

void *reticle_alloc(size_t count, size_t size, ReticleError *error)
{
    size_t bytes;
    if (!multiply(count, size, &bytes, error))
        return NULL;
    const bool huge = bytes >= 2 * HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : RETICLE_ALIGNMENT, bytes ? bytes : 1) != 0) {
        reticle_error_set(error, RETICLE_ERROR_NO_MEMORY,
                          "out of memory: cannot allocate %zu bytes", bytes);
        return NULL;
    }
#ifdef MADV_HUGEPAGE
    /* The page faults of small pages can take longer than a whole fold. If the system refuses, the
     * only cost is that time. */
    if (huge)
        madvise(memory, bytes - bytes % HUGE_PAGE, MADV_HUGEPAGE);
#endif
    return memory;
}

void *reticle_alloc_zeroed(size_t count, size_t size, ReticleError *error)
{
    void *memory = reticle_alloc(count, size, error);
    if (memory)
        memset(memory, 0, count * size);
    return memory;
}

void reticle_free(void *memory)
{
    free(memory);
}

void *reticle_scratch_reserve(ReticleScratch *scratch, size_t count, size_t size,
                              ReticleError *error)
{
    size_t bytes;
    if (!multiply(count, size, &bytes, error))
        return NULL;
    if (!scratch->data || bytes > scratch->capacity) {
        reticle_scratch_clear(scratch);
        scratch->data = reticle_alloc(bytes, 1, error);
        scratch->capacity = scratch->data ? bytes : 0;
    }
    return scratch->data;
}

void *reticle_scratch_reserve_zeroed(ReticleScratch *scratch, size_t count, size_t size,
                                     ReticleError *error)
{
    const size_t old_capacity = scratch->capacity;
    void *data = reticle_scratch_reserve(scratch, count, size, error);
    return data && scratch->capacity != old_capacity ? memset(data, 0, scratch->capacity) : data;
}

void *reticle_scratch_extend(ReticleScratch *scratch, size_t count, size_t size,
                             ReticleError *error)
{
    size_t bytes;
    if (!multiply(count, size, &bytes, error))
        return NULL;
    if (scratch->data && bytes <= scratch->capacity)
        return scratch->data;
    void *larger = reticle_alloc(bytes, 2, error);
    if (!larger)
        return NULL;
    if (scratch->data)
        memcpy(larger, scratch->data, scratch->capacity);
    reticle_free(scratch->data);
    *scratch = (ReticleScratch){larger, 2 * bytes};
    return larger;
}

void reticle_scratch_clear(ReticleScratch *scratch)
{
    reticle_free(scratch->data);
    *scratch = (ReticleScratch){0};
}
