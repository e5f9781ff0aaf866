/* The one parallel-for. All kernels and all pipelines of a process share its pool, which has one
 * worker fewer than the process has cores, because the caller works too. */
#pragma once

#include <stddef.h>

#include "core/api.h"

#define RETICLE_MAX_THREADS 256

/* `slot` is below reticle_parallel_slots(n_threads), and no two tasks of one call use a slot at
 * the same time: it indexes per-thread scratch memory. */
typedef void (*ReticleTask)(void *context, size_t index, int slot);

/* How many threads a request for `n_threads` gets at most: 0 means every core in the CPU affinity
 * mask, and no request gets more than that. */
RETICLE_API int reticle_parallel_slots(int n_threads);

/* Runs task(context, index, slot) for every index below `n_tasks`, and returns when all are done.
 * Any number of threads may call it at once, tasks included. */
RETICLE_API void reticle_parallel_for(int n_threads, size_t n_tasks, ReticleTask task,
                                      void *context);
