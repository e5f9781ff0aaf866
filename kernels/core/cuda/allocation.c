/* Allocates device memory and pinned host memory. */
#include <pthread.h>

#include "core/cuda/driver.h"
#include "core/memory.h"

typedef struct Pinned {
    struct Pinned *next;
    uintptr_t start;
    size_t size;
} Pinned;

/* The process's pinned allocations. Asking the driver about an address would cost a call for each
 * upload. */
static Pinned *all_pinned;
static pthread_mutex_t pinned_lock = PTHREAD_MUTEX_INITIALIZER;

bool reticle_gpu_is_pinned(const void *memory, size_t size)
{
    pthread_mutex_lock(&pinned_lock);
    const Pinned *pinned = all_pinned;
    while (pinned && (uintptr_t)memory - pinned->start >= pinned->size)
        pinned = pinned->next;
    const bool fits = pinned && size <= pinned->size - ((uintptr_t)memory - pinned->start);
    pthread_mutex_unlock(&pinned_lock);
    return fits;
}

/* The context must be current for pin() and unpin(). */
static void *pin(size_t size, ReticleError *error)
{
    Pinned *pinned = reticle_alloc(1, sizeof *pinned, error);
    void *memory;
    if (!pinned || !GPU_TRY(error, cuMemHostAlloc, &memory, size,
                            CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP)) {
        reticle_error_prefix(error, "cannot pin %zu bytes for the GPU", size);
        reticle_free(pinned);
        return NULL;
    }
    pthread_mutex_lock(&pinned_lock);
    *pinned = (Pinned){all_pinned, (uintptr_t)memory, size};
    all_pinned = pinned;
    pthread_mutex_unlock(&pinned_lock);
    return memory;
}

static void unpin(void *memory)
{
    pthread_mutex_lock(&pinned_lock);
    Pinned **link = &all_pinned;
    while ((*link)->start != (uintptr_t)memory)
        link = &(*link)->next;
    Pinned *pinned = *link;
    *link = pinned->next;
    pthread_mutex_unlock(&pinned_lock);
    reticle_free(pinned);
    gpu_driver.cuMemFreeHost(memory);
}

void *reticle_gpu_pinned_alloc(void *context, size_t size, ReticleError *error)
{
    CUcontext own;
    if (reticle_gpu_count(error) == 0 || !GPU_TRY(error, cuCtxPushCurrent, context))
        return NULL;
    void *memory = pin(size, error);
    gpu_driver.cuCtxPopCurrent(&own);
    return memory;
}

void reticle_gpu_pinned_free(void *context, void *memory)
{
    CUcontext own;
    const bool is_pushed = GPU_TRY(NULL, cuCtxPushCurrent, context);
    unpin(memory);
    if (is_pushed)
        gpu_driver.cuCtxPopCurrent(&own);
}

static void release(ReticleGpu *gpu, ReticleGpuBlock *block, bool is_pinned)
{
    if (block->data && gpu_enter_always(gpu)) {
        /* Neither queued work nor a graph may refer to memory that is freed. */
        gpu_drain(gpu);
        gpu_forget_graphs(gpu);
        if (is_pinned)
            unpin(block->data);
        else
            GPU_ALWAYS(gpu, cuMemFree, (CUdeviceptr)block->data);
        gpu_leave(gpu);
    }
    *block = (ReticleGpuBlock){0};
}

static void *allocate_on_device(size_t size, ReticleError *error)
{
    CUdeviceptr address;
    if (GPU_TRY(error, cuMemAlloc, &address, size))
        return (void *)address;
    reticle_error_prefix(error, "cannot allocate %zu bytes on the GPU", size);
    return NULL;
}

static void *reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size,
                     bool is_pinned)
{
    size_t wanted;
    /* An impossible size is capped, and the driver then refuses it. */
    if (__builtin_mul_overflow(count, size, &wanted) || wanted > SIZE_MAX / 4)
        wanted = SIZE_MAX / 4;
    if (block->data && wanted <= block->capacity)
        return block->data;
    /* A block that has grown once may grow again, so it gets 50% to spare. */
    wanted = round_up(block->data ? wanted + wanted / 2 : wanted + !wanted, RETICLE_ALIGNMENT);
    release(gpu, block, is_pinned);
    if (gpu_enter(gpu)) {
        /* A failure would drop the steps that have only been recorded. */
        gpu_flush(gpu);
        if (reticle_gpu_is_sound(gpu, NULL))
            block->data = (is_pinned ? pin : allocate_on_device)(wanted, &gpu->failure);
        block->capacity = block->data ? wanted : 0;
        gpu_leave(gpu);
    }
    return block->data;
}

void *reticle_gpu_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size)
{
    return reserve(gpu, block, count, size, false);
}

void reticle_gpu_release(ReticleGpu *gpu, ReticleGpuBlock *block)
{
    release(gpu, block, false);
}

void *gpu_reserve_pinned(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size)
{
    return reserve(gpu, block, count, size, true);
}

void gpu_release_pinned(ReticleGpu *gpu, ReticleGpuBlock *block)
{
    release(gpu, block, true);
}

void *gpu_try_reserve(ReticleGpu *gpu, ReticleGpuBlock *block, size_t count, size_t size)
{
    size_t wanted;
    if (block->data && !__builtin_mul_overflow(count, size, &wanted) && wanted <= block->capacity)
        return block->data;
    /* Recorded steps go first, so that a lack of memory for one of them is not forgiven. */
    if (gpu_enter(gpu)) {
        gpu_flush(gpu);
        gpu_leave(gpu);
    }
    if (!reticle_gpu_is_sound(gpu, NULL))
        return NULL;
    if (!reticle_gpu_reserve(gpu, block, count, size))
        reticle_gpu_recover(gpu);
    return block->data;
}

void *gpu_scratch(ReticleGpu *gpu, size_t size)
{
    return reticle_gpu_reserve(gpu, &gpu->scratch, size, 1);
}
