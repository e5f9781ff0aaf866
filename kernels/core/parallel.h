/* The threads of the library: a parallel-for, and a single background thread.
 *
 * All kernels and all pipelines of a process share one pool of workers. The pool has one worker
 * fewer than the process has cores, because the calling thread works too.
 *
 * The library's threads take the CPU affinity, scheduling policy and priority of the process's main
 * thread, whichever thread starts them. So `taskset`, `nice` and `chrt` apply to them, while an
 * application may pin its streaming threads without effect on them. They receive no asynchronous
 * signals. A forked child starts a pool of its own. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "core/api.h"

#define RETICLE_MAX_THREADS 256

/* `slot` indexes per-thread scratch memory: it is below reticle_parallel_slots(n_threads), and no
 * two tasks of one call use the same slot at the same time. A task must not call fork(). */
typedef void (*ReticleTask)(void *context, size_t index, int slot);

/* Returns the number of threads that a request for `n_threads` may use. That is at most the number
 * of the process's cores, which is also what 0 asks for. The cores are counted once per process, so
 * an object that may be used after fork() must not keep the result between calls. */
RETICLE_API int reticle_parallel_slots(int n_threads);

/* Runs task(context, index, slot) for every index below `n_tasks`, and returns when all are done.
 * Every task runs in the caller's floating-point environment. Any number of threads may call this
 * function at once, and so may tasks. */
RETICLE_API void reticle_parallel_for(int n_threads, size_t n_tasks, ReticleTask task,
                                      void *context);

/* A thread that runs one function while its starter does other work. A zeroed struct is idle. */
typedef struct {
    void (*run)(void *context);
    void *context;
    pthread_t thread;
    unsigned fork_count; /* at the start; if it has changed, the thread is in a parent process */
    bool started;
} BackgroundThread;

/* Starts run(context) on an idle `thread`, which must stay at its address until it is joined.
 * Returns false if the system has no thread to give. */
bool background_start(BackgroundThread *thread, void (*run)(void *context), void *context);

/* Waits for the function to return, if one was started, and leaves `thread` idle. Returns false in
 * a child that was forked since the start, where the function may have done only part of its work.
 */
bool background_join(BackgroundThread *thread);
