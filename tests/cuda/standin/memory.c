/* The stand-in's allocations and copies. Device memory is protected with mprotect() except while a
 * kernel or a copy runs, so that any access by the host faults. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "standin.h"

#define PAGE ((size_t)4096)
#define PITCH_ALIGNMENT 512
#define DEVICE_SIZE ((size_t)8 << 30)
#define GARBAGE 0xcd

typedef struct Block {
    struct Block *next;
    uint8_t *start;
    size_t size;
    CUcontext context;
    bool is_pinned, is_open, is_staging;
} Block;

static Block *blocks;
static _Atomic uint64_t memory_limit;
static uint64_t memory_used;

static size_t rounded(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

static Block *block_at(const void *address)
{
    Block *block = blocks;
    while (block && (uintptr_t)address - (uintptr_t)block->start >= block->size)
        block = block->next;
    return block;
}

static void set_open(Block *block, bool open)
{
    if (block->is_open != open && !block->is_pinned)
        mprotect(block->start, rounded(block->size, PAGE),
                 open ? PROT_READ | PROT_WRITE : PROT_NONE);
    block->is_open = open;
}

Span memory_open(CUcontext context, const void *address)
{
    Block *block = block_at(address);
    if (!block || (!block->is_pinned && block->context != context))
        return (Span){0, 0};
    set_open(block, true);
    return (Span){(uintptr_t)block->start, (uintptr_t)block->start + block->size};
}

void memory_close(void)
{
    for (Block *block = blocks; block; block = block->next)
        set_open(block, false);
}

void standin_limit_memory(uint64_t bytes)
{
    memory_limit = bytes;
}

static CUresult allocate(void **address, size_t size, bool pinned)
{
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
    const uint64_t limit = memory_limit ? memory_limit : number_in("RETICLE_STANDIN_MEMORY");
    if (!pinned && limit && memory_used + size > limit)
        return CUDA_ERROR_OUT_OF_MEMORY;
    /* An extra guard page separates neighbouring allocations. */
    uint8_t *start = size > DEVICE_SIZE ? MAP_FAILED
                                        : mmap(NULL, rounded(size, PAGE) + PAGE, PROT_NONE,
                                               MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return CUDA_ERROR_OUT_OF_MEMORY;
    madvise(start, size, MADV_HUGEPAGE);
    mprotect(start, rounded(size, PAGE), PROT_READ | PROT_WRITE);
    memset(start, GARBAGE, size);
    Block *block = malloc(sizeof *block);
    *block = (Block){blocks, start, size, current_context(), pinned, true, false};
    set_open(block, false);
    blocks = block;
    memory_used += pinned ? 0 : size;
    counts.allocations++;
    counts.alive++;
    *address = start;
    return CUDA_SUCCESS;
}

static void release(void *address, bool pinned)
{
    Block **link = &blocks;
    while (*link && ((*link)->start != address || (*link)->is_pinned != pinned))
        link = &(*link)->next;
    Block *block = *link;
    if (!block)
        die("%p is freed, and is no allocation", address);
    require_current(block->context, "freed memory");
    /* Work of other contexts that still uses the memory faults when it runs. */
    queue_finish_all(block->context);
    *link = block->next;
    /* The addresses stay reserved, so that any later use faults. */
    if (mmap(address, rounded(block->size, PAGE), PROT_NONE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        die("out of mappings");
    memory_used -= pinned ? 0 : block->size;
    free(block);
    counts.alive--;
}

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize)
{
    CALL(true);
    return allocate((void **)dptr, bytesize, false);
}

CUresult cuMemAllocPitch(CUdeviceptr *dptr, size_t *pPitch, size_t WidthInBytes, size_t Height,
                         unsigned ElementSizeBytes)
{
    CALL(true);
    *pPitch = rounded(WidthInBytes, PITCH_ALIGNMENT);
    return allocate((void **)dptr, *pPitch * Height, false);
}

CUresult cuMemAllocHost(void **pp, size_t bytesize)
{
    CALL(true);
    const CUresult result = allocate(pp, bytesize, true);
    if (result == CUDA_SUCCESS)
        blocks->is_staging = true;
    return result;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned Flags)
{
    CALL(true);
    if (Flags & CU_MEMHOSTALLOC_WRITECOMBINED)
        die("write-combined memory has another address on the device, which is not modelled");
    return allocate(pp, bytesize, true);
}

CUresult cuMemFree(CUdeviceptr dptr)
{
    RELEASING_CALL();
    release((void *)dptr, false);
    return call.result;
}

CUresult cuMemFreeHost(void *p)
{
    RELEASING_CALL();
    release(p, true);
    return call.result;
}

typedef struct {
    uint8_t *start; /* a NULL source means a fill with `value` */
    size_t pitch;
    bool on_device;
} Side;

typedef struct {
    Side to, from;
    size_t width, height;
    uint8_t value;
} Copy;

static void open_side(CUcontext context, const Copy *copy, Side side, bool writes)
{
    const uintptr_t start = (uintptr_t)side.start;
    if (memory_open(context, side.start).end)
        races_note((Span){start, start + (copy->height - 1) * side.pitch + copy->width}, writes);
}

static void run_copy(CUcontext context, void *data)
{
    const Copy *copy = data;
    open_side(context, copy, copy->to, true);
    open_side(context, copy, copy->from, false);
    for (size_t y = 0; y < copy->height; y++) {
        uint8_t *row = copy->to.start + y * copy->to.pitch;
        if (copy->from.start)
            memcpy(row, copy->from.start + y * copy->from.pitch, copy->width);
        else
            memset(row, copy->value, copy->width);
    }
    memory_close();
}

/* Checks one side of a copy, and returns whether it is pageable host memory. */
static bool check_side(const Copy *copy, Side side)
{
    const Block *block = block_at(side.start);
    if (side.on_device != (block && !block->is_pinned))
        die("a copy takes %p for %s memory", (void *)side.start,
            side.on_device ? "device" : "host");
    if (block && (copy->height - 1) * side.pitch + copy->width >
                     block->size - (size_t)(side.start - block->start))
        die("a copy runs past the end of an allocation");
    if (side.on_device)
        require_current(block->context, "copied memory");
    return !block;
}

static void count_copy(const void *data)
{
    const Copy *copy = data;
    const size_t size = copy->width * copy->height;
    if (!copy->from.start) {
        counts.cleared_bytes += size;
        return;
    }
    counts.copies++;
    if (copy->from.on_device) {
        counts.d2h_bytes += copy->to.on_device ? 0 : size;
    } else if (copy->to.on_device) {
        const Block *source = block_at(copy->from.start);
        counts.uploads++;
        counts.h2d_bytes += size;
        counts.staged_bytes += !source || source->is_staging ? size : 0;
    }
}

/* Checks the copy, and returns whether it involves pageable memory. */
static bool describe(Operation *operation, Copy copy)
{
    *operation = (Operation){.run = run_copy, .count = count_copy, .size = sizeof copy};
    memcpy(operation->data, &copy, sizeof copy);
    const bool to_pageable = check_side(&copy, copy.to);
    return (copy.from.start && check_side(&copy, copy.from)) || to_pageable;
}

static CUresult queue_copy(Copy copy, CUstream handle, bool waits)
{
    if (copy.width == 0 || copy.height == 0)
        return CUDA_SUCCESS;
    Operation operation;
    CUstream stream = stream_of(handle);
    /* The driver must have finished with pageable memory by the time it returns. */
    waits |= describe(&operation, copy);
    queue_work(stream, &operation);
    if (waits)
        queue_wait(stream);
    return CUDA_SUCCESS;
}

static Side side_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y,
                    size_t pitch)
{
    const bool on_device = type == CU_MEMORYTYPE_DEVICE;
    return (Side){(uint8_t *)(on_device ? (void *)device : host) + y * pitch + x, pitch, on_device};
}

/* The driver's structs for 2D and 3D copies name their fields alike. */
#define COPY_OF(c)                                                                                 \
    ((Copy){side_of((c)->dstMemoryType, (c)->dstHost, (c)->dstDevice, (c)->dstXInBytes, (c)->dstY, \
                    (c)->dstPitch),                                                                \
            side_of((c)->srcMemoryType, (c)->srcHost, (c)->srcDevice, (c)->srcXInBytes, (c)->srcY, \
                    (c)->srcPitch),                                                                \
            (c)->WidthInBytes, (c)->Height, 0})

static CUresult queue_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool waits)
{
    if (c->srcPitch < c->WidthInBytes || c->dstPitch < c->WidthInBytes)
        return CUDA_ERROR_INVALID_VALUE;
    return queue_copy(COPY_OF(c), stream, waits);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D *pCopy)
{
    CALL(true);
    return queue_2d(pCopy, NULL, true);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D *pCopy, CUstream hStream)
{
    CALL(true);
    return queue_2d(pCopy, hStream, false);
}

#define ON_DEVICE(address) ((Side){(uint8_t *)(address), 0, true})
#define ON_HOST(address) ((Side){(uint8_t *)(address), 0, false})

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream)
{
    CALL(true);
    return queue_copy((Copy){ON_DEVICE(dstDevice), ON_HOST(srcHost), ByteCount, 1, 0}, hStream,
                      false);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount, CUstream hStream)
{
    CALL(true);
    return queue_copy((Copy){ON_HOST(dstHost), ON_DEVICE(srcDevice), ByteCount, 1, 0}, hStream,
                      false);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream)
{
    CALL(true);
    return queue_copy((Copy){ON_DEVICE(dstDevice), ON_DEVICE(srcDevice), ByteCount, 1, 0}, hStream,
                      false);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream)
{
    CALL(true);
    return queue_copy((Copy){ON_DEVICE(dstDevice), ON_HOST(NULL), N, 1, uc}, hStream, false);
}

CUresult describe_copy(Operation *operation, const CUDA_MEMCPY3D *c)
{
    if (c->WidthInBytes == 0 || c->Height == 0 || c->Depth != 1 || c->srcZ || c->dstZ ||
        c->srcPitch < c->WidthInBytes || c->dstPitch < c->WidthInBytes)
        return CUDA_ERROR_INVALID_VALUE;
    if (describe(operation, COPY_OF(c)))
        die("a graph copies pageable memory, which makes its launch block the host");
    return CUDA_SUCCESS;
}

CUresult describe_fill(Operation *operation, const CUDA_MEMSET_NODE_PARAMS *fill)
{
    if (fill->width == 0 || fill->height != 1 || fill->elementSize != 1)
        return CUDA_ERROR_INVALID_VALUE;
    describe(operation,
             (Copy){ON_DEVICE(fill->dst), ON_HOST(NULL), fill->width, 1, (uint8_t)fill->value});
    return CUDA_SUCCESS;
}
