/* A stand-in for libcuda.so.1, for tests alone. It runs each kernel's twin on the CPU, and ends the
 * process at any misuse that a GPU might let pass.
 *
 *   calls.c     what every call does: the lock, the counts, injected failures
 *   contexts.c  devices and contexts
 *   memory.c    allocations, which the host cannot touch, and copies
 *   queue.c     streams and events: work runs as late, or as early, as CUDA's rules allow
 *   launch.c    modules and launches
 *   fibers.c    a thread block, as fibers
 *   access.c    checks each load and store of a twin */
#pragma once

#include <cuda.h>
#include <stdbool.h>

#pragma GCC visibility push(default)
#include "controls.h"
#pragma GCC visibility pop
#include "twin.h"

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

/* Each entry point starts with one of these. After the last, it does its work even if it is to
 * fail, and returns `call.result`: a failed release leaves nothing that the caller could retry. */
#define BEGIN_CALL(needs_context)                  \
    __attribute__((cleanup(call_end))) Call call = \
        call_begin(__func__, __builtin_return_address(0), needs_context)
#define CALL(needs_context)          \
    BEGIN_CALL(needs_context);       \
    if (call.result != CUDA_SUCCESS) \
    return call.result
#define RELEASING_CALL() BEGIN_CALL(false)

/* NULL if the thread has none. */
CUcontext current_context(void);
/* Dies unless it is the current one. After an injected failure anything goes. */
void require_current(CUcontext owner, const char *what);

typedef struct {
    uintptr_t start, end;
} Span;

/* Makes the context's device allocation at that address accessible, until memory_close(). The span
 * is empty if there is none. */
Span memory_open(CUcontext context, const void *address);
void memory_close(void);

/* Queues `run`, which may be NULL, on a copy of `data`. Returns the work's number. */
uint64_t queue_work(CUstream stream, void (*run)(CUcontext context, void *data), const void *data,
                    size_t size);
void queue_finish(uint64_t number);
void queue_finish_all(CUcontext context);

#define TWIN_MAX_ARGUMENTS 4096

void fibers_run(CUcontext context, const TwinKernel *kernel, unsigned n_blocks,
                const void *arguments);

/* The running twin, for access.c. Times count synchronisations. */
typedef struct {
    CUcontext context;
    Span stacks, arguments;
    int thread;
    uint64_t now, block_began, last_barrier, last_syncwarp[32];
} Running;

extern Running running;

void access_begin(void);
__attribute__((noreturn)) void twin_fail(const char *what);

#pragma GCC visibility pop
