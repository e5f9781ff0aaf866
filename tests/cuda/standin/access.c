/* Checks every load and store of a host kernel. The kernels are compiled with -fsanitize=thread,
 * which calls a hook at each access, and are linked to the hooks here in place of the sanitizer's
 * runtime. */
#include <stdlib.h>
#include <string.h>

#include "standin.h"

/* The size of the cache of recently used allocations. */
#define N_RECENT 8

/* The linker defines these. The read-only data lies between the first two. */
extern const char __ehdr_start[], __bss_start[], __start_host_shared[], __stop_host_shared[];

typedef enum {
    READ,
    WRITE,
    ATOMIC,
} Access;

typedef struct {
    uint64_t when : 48, thread : 15, atomic : 1;
} AccessRecord;

/* The last write and the last read of one byte of shared memory. */
typedef struct {
    AccessRecord write, read;
} History;

static History *histories;
/* An allocation, and the extents of the kernel's reads and writes in it. Both are empty at first.
 */
typedef struct {
    Span allocation, used[2];
} Use;

static Use recent[N_RECENT];
static unsigned n_misses;

void access_begin(void)
{
    if (!histories)
        histories = calloc((size_t)(__stop_host_shared - __start_host_shared), sizeof *histories);
}

static void end_use(Use *use)
{
    races_note(use->used[0], false);
    races_note(use->used[1], true);
    *use = (Use){0};
}

void access_end(void)
{
    for (int i = 0; i < N_RECENT; i++)
        end_use(&recent[i]);
}

static inline void extend(Span *used, uintptr_t address, size_t size)
{
    if (address < used->start)
        used->start = address;
    if (address + size > used->end)
        used->end = address + size;
}

static inline bool holds(Span span, uintptr_t address, size_t size)
{
    return address >= span.start && address + size <= span.end;
}

static inline bool is_unordered(AccessRecord record)
{
    const int thread = (int)record.thread, warp = running.thread / 32;
    return record.when >= running.last_barrier && thread != running.thread &&
           (thread / 32 != warp || record.when >= running.last_syncwarp[warp]);
}

static inline void check_shared(History *history, size_t size, Access access)
{
    const AccessRecord own = {running.now, (uint64_t)running.thread, access == ATOMIC};
    for (; size > 0; size--, history++) {
        if (access != WRITE && history->write.when < running.block_began)
            host_fail("shared memory is read before it is written");
        if ((is_unordered(history->write) && !(access == ATOMIC && history->write.atomic)) ||
            (access != READ && is_unordered(history->read)))
            host_fail("there is a race on shared memory");
        /* An unordered read by another thread is kept, because a later write by this thread would
         * race with it. */
        if (access != READ)
            history->write = own;
        else if (!is_unordered(history->read))
            history->read = own;
    }
}

static __attribute__((noinline)) void check_uncached(uintptr_t address, size_t size, Access access)
{
    if (access == READ &&
        holds((Span){(uintptr_t)__ehdr_start, (uintptr_t)__bss_start}, address, size))
        return;
    const Span span = memory_open(running.context, (const void *)address);
    if (!holds(span, address, size))
        host_fail("an access is outside the context's device memory");
    Use *use = &recent[n_misses++ % N_RECENT];
    end_use(use);
    *use = (Use){span, {{UINTPTR_MAX, 0}, {UINTPTR_MAX, 0}}};
    extend(&use->used[access != READ], address, size);
}

static inline __attribute__((always_inline)) void check(const void *pointer, size_t size,
                                                        size_t alignment, Access access)
{
    const uintptr_t address = (uintptr_t)pointer;
    if (address % alignment != 0)
        host_fail("an access is misaligned");
    if (holds(running.stacks, address, size) ||
        (access == READ && holds(running.arguments, address, size)))
        return;
    if (holds((Span){(uintptr_t)__start_host_shared, (uintptr_t)__stop_host_shared}, address,
              size)) {
        check_shared(histories + (address - (uintptr_t)__start_host_shared), size, access);
        return;
    }
    for (int i = 0; i < N_RECENT; i++) {
        if (holds(recent[i].allocation, address, size)) {
            extend(&recent[i].used[access != READ], address, size);
            return;
        }
    }
    check_uncached(address, size, access);
}

uint64_t host_atomic_load(const void *address, size_t size)
{
    uint64_t value = 0;
    check(address, size, size, ATOMIC);
    memcpy(&value, address, size);
    return value;
}

void host_atomic_store(void *address, size_t size, uint64_t value)
{
    memcpy(address, &value, size);
}

#define HOOK(declaration, ...)                              \
    __attribute__((visibility("hidden"))) void declaration; \
    void declaration                                        \
    {                                                       \
        __VA_ARGS__;                                        \
    }
#define SIZED_HOOKS(size)                                          \
    HOOK(__tsan_read##size(void *at), check(at, size, size, READ)) \
    HOOK(__tsan_write##size(void *at), check(at, size, size, WRITE))

SIZED_HOOKS(1)
SIZED_HOOKS(2)
SIZED_HOOKS(4)
SIZED_HOOKS(8)
SIZED_HOOKS(16)
HOOK(__tsan_read_range(void *at, size_t size), check(at, size, 1, READ))
HOOK(__tsan_write_range(void *at, size_t size), check(at, size, 1, WRITE))
HOOK(__tsan_init(void))
