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
    bool is_pinned, is_open;
} Block;

static Block *blocks;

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
    if (!block || block->is_pinned || block->context != context)
        return (Span){0, 0};
    set_open(block, true);
    return (Span){(uintptr_t)block->start, (uintptr_t)block->start + block->size};
}

void memory_close(void)
{
    for (Block *block = blocks; block; block = block->next)
        set_open(block, false);
}

static CUresult allocate(void **address, size_t size, bool pinned)
{
    if (size == 0)
        return CUDA_ERROR_INVALID_VALUE;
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
    *block = (Block){blocks, start, size, current_context(), pinned, true};
    set_open(block, false);
    blocks = block;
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
    queue_finish_all(block->context);
    *link = block->next;
    /* The addresses stay reserved, so that any later use faults. */
    if (mmap(address, rounded(block->size, PAGE), PROT_NONE,
             MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0) == MAP_FAILED)
        die("out of mappings");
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

static void run_copy(CUcontext context, void *data)
{
    const Copy *copy = data;
    memory_open(context, copy->to.start);
    memory_open(context, copy->from.start);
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

static CUresult queue_copy(Copy copy, CUstream stream, bool waits)
{
    if (copy.width == 0 || copy.height == 0)
        return CUDA_SUCCESS;
    /* The driver must have finished with pageable memory by the time it returns. */
    waits |= check_side(&copy, copy.to);
    waits |= copy.from.start && check_side(&copy, copy.from);
    if (copy.from.start && copy.from.on_device != copy.to.on_device)
        *(copy.to.on_device ? &counts.h2d_bytes : &counts.d2h_bytes) += copy.width * copy.height;
    const uint64_t work = queue_work(stream, run_copy, &copy, sizeof copy);
    if (waits)
        queue_finish(work);
    return CUDA_SUCCESS;
}

static Side side_of(CUmemorytype type, const void *host, CUdeviceptr device, size_t x, size_t y,
                    size_t pitch)
{
    const bool on_device = type == CU_MEMORYTYPE_DEVICE;
    return (Side){(uint8_t *)(on_device ? (void *)device : host) + y * pitch + x, pitch, on_device};
}

static CUresult queue_2d(const CUDA_MEMCPY2D *c, CUstream stream, bool waits)
{
    if (c->srcPitch < c->WidthInBytes || c->dstPitch < c->WidthInBytes)
        return CUDA_ERROR_INVALID_VALUE;
    return queue_copy((Copy){side_of(c->dstMemoryType, c->dstHost, c->dstDevice, c->dstXInBytes,
                                     c->dstY, c->dstPitch),
                             side_of(c->srcMemoryType, c->srcHost, c->srcDevice, c->srcXInBytes,
                                     c->srcY, c->srcPitch),
                             c->WidthInBytes, c->Height, 0},
                      stream, waits);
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
