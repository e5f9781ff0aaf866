/* A stand-in for libcuda.so.1, for tests only. It runs a host build of each kernel on the CPU, and
 * aborts at any misuse that a real GPU might let pass.
 *
 *   calls.c     what every call does: locking, counting and injected failures
 *   contexts.c  devices and contexts
 *   memory.c    allocations, which the host cannot access, and copies
 *   queue.c     streams and events: work runs as late, or as early, as CUDA's rules allow
 *   races.c     finds memory that two streams use with nothing to order them
 *   launch.c    modules and launches
 *   graphs.c    graphs, of which only chains are modelled
 *   fibers.c    runs a thread block, with a fiber per thread
 *   access.c    checks each load and store of a kernel */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stddef.h>

#pragma GCC visibility push(default)
#include "controls.h"
#pragma GCC visibility pop
#include "host_kernel.h"

/* Only the entry points, which cuda.h declares, are exported. */
#pragma GCC visibility push(hidden)

struct CUctx_st {
    int device;
    int n_users;
    struct CUstream_st *default_stream; /* NULL until it is used */
};

extern StandinCounts counts;

__attribute__((noreturn, format(printf, 1, 2))) void die(const char *format, ...);
bool is_set(const char *variable, const char *value);
/* Returns 0 if the variable is not set. */
uint64_t number_in(const char *variable);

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

/* Makes the context's device allocation at that address accessible, until memory_close(). Pinned
 * memory always is. The span is empty if there is neither. */
Span memory_open(CUcontext context, const void *address);
void memory_close(void);

#define HOST_MAX_ARGUMENTS 4096

/* A checked kernel launch, copy or fill, which a stream or a graph can run. */
typedef struct {
    void (*run)(CUcontext context, void *data);
    void (*count)(const void *data); /* adds it to `counts`, whenever it is queued */
    size_t size;
    max_align_t data[(HOST_MAX_ARGUMENTS + 64) / sizeof(max_align_t)];
} Operation;

CUresult describe_launch(Operation *operation, const CUDA_KERNEL_NODE_PARAMS *kernel);
CUresult describe_copy(Operation *operation, const CUDA_MEMCPY3D *copy);
CUresult describe_fill(Operation *operation, const CUDA_MEMSET_NODE_PARAMS *fill);

/* Counts a call that names `handle`, and returns the stream, which is never NULL. */
CUstream stream_of(CUstream handle);
/* Queues a copy of the operation, which may be NULL. Returns the sequence number of the work. */
uint64_t queue_work(CUstream stream, const Operation *operation);
/* The host waits for all that has been queued on the stream. */
void queue_wait(CUstream stream);
void queue_finish_all(CUcontext context);
void queue_end_context(CUcontext context);

/* A vector clock: for each stream's slot, the number of the last work that is known to come
 * first. */
#define MAX_STREAMS 128
typedef struct {
    uint64_t numbers[MAX_STREAMS];
} Clock;

/* The work that runs between races_begin() and the next one makes the accesses that races_note()
 * is told of. It aborts at one that conflicts with an earlier access which `clock` does not cover.
 */
void races_begin(int slot, const Clock *clock);
void races_note(Span bytes, bool writes);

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
void access_end(void);
__attribute__((noreturn)) void host_fail(const char *what);

#pragma GCC visibility pop
