/* A stand-in for libcuda.so.1, for tests only. It runs a host build of each kernel on the CPU, and
 * aborts at any misuse that a real GPU might let pass.
 *
 *   calls.c     what every call does: locking, counting and injected failures
 *   contexts.c  devices and contexts
 *   memory.c    allocations, which the host cannot access, and copies
 *   queue.c     streams and events: work runs as late, or as early, as CUDA's rules allow
 *   launch.c    modules and launches
 *   fibers.c    runs a thread block, with a fiber per thread
 *   access.c    checks each load and store of a kernel */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#include "controls.h"
#pragma GCC visibility pop
#include "host_kernel.h"

/* Only the entry points, which cuda.h declares, are exported. */
#pragma GCC visibility push(hidden)

struct CUctx_st {
    int device;
    int n_users;
};

extern StandinCounts counts;

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
bool is_set(const char *variable, const char *value);

typedef struct {
    CUresult result;
} Call;

Call call_begin(const char *name, const void *caller, bool needs_context);
void call_end(Call *call);

/* Each entry point starts with CALL() or RELEASING_CALL(). After RELEASING_CALL(), it does its work
 * even if a failure is injected, and then returns `call.result`: a failed release leaves nothing
 * that the caller could retry. */
#define BEGIN_CALL(needs_context)                  \
    __attribute__((cleanup(call_end))) Call call = \
        call_begin(__func__, __builtin_return_address(0), needs_context)
#define CALL(needs_context)          \
    BEGIN_CALL(needs_context);       \
    if (call.result != CUDA_SUCCESS) \
    return call.result
#define RELEASING_CALL() BEGIN_CALL(false)

/* Returns NULL if the thread has no current context. */
CUcontext current_context(void);
/* Aborts unless `owner` is the current context. The check is off after an injected failure. */
void require_current(CUcontext owner, const char *what);

typedef struct {
    uintptr_t start, end;
} Span;

/* Makes the context's device allocation at that address accessible, until memory_close(). The span
 * is empty if there is none. */
Span memory_open(CUcontext context, const void *address);
void memory_close(void);

/* Queues `run`, which may be NULL, with a copy of `data`. Returns the sequence number of the
 * work. */
uint64_t queue_work(CUstream stream, void (*run)(CUcontext context, void *data), const void *data,
                    size_t size);
void queue_finish(uint64_t number);
void queue_finish_all(CUcontext context);

#define HOST_MAX_ARGUMENTS 4096

void fibers_run(CUcontext context, const HostKernel *kernel, unsigned n_blocks,
                const void *arguments);

/* The state of the running kernel, for access.c. Times are a logical clock that counts
 * synchronisations. */
typedef struct {
    CUcontext context;
    Span stacks, arguments;
    int thread;
    uint64_t now, block_began, last_barrier, last_syncwarp[32];
} Running;

extern Running running;

void access_begin(void);
__attribute__((noreturn)) void host_fail(const char *what);

#pragma GCC visibility pop
