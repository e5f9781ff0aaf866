/* The stand-in's controls. A test finds these functions with dlsym(), which fails on a real driver.
 *
 * Environment variables set the rest:
 *   RETICLE_STANDIN_ORDER=reverse    blocks, warps and lanes run from last to first
 *   RETICLE_STANDIN_SCHEDULE=eager   work runs when it is queued, not as late as CUDA allows
 *   RETICLE_STANDIN_FAIL=N           the Nth call of the driver fails
 *   RETICLE_STANDIN_MEMORY=N         the devices have N bytes of memory in all
 *   RETICLE_STANDIN_VERSION=N        the driver's CUDA version, as 12040 for 12.4
 *   RETICLE_STANDIN_BROKEN=1         kernels do nothing
 *   RETICLE_STANDIN_REPORT=PID       print the counts at exit: in that process, and any that
 * allocated
 */
#pragma once

#include <stdint.h>

#define STANDIN_DEVICES 2

typedef struct {
    uint64_t calls, h2d_bytes, d2h_bytes, allocations;
    uint64_t waits;             /* calls that may block the host until queued work has ended */
    uint64_t null_stream_calls; /* calls that name the default stream */
    uint64_t copies, uploads;   /* copies of any direction, and those from the host */
    uint64_t cleared_bytes;
    /* Bytes uploaded through a bounce buffer: from pageable memory, or from cuMemAllocHost(), which
     * libreticle and GStreamer call only for staging. */
    uint64_t staged_bytes;
    uint64_t graph_builds, graph_launches; /* a graph's nodes count as launches and copies too */
    uint64_t launches[STANDIN_DEVICES];
    int64_t alive;           /* blocks, modules, streams, events, graphs and contexts */
    const char *failed_call; /* the one that was made to fail, or NULL */
    int failed_for_us;       /* libreticle made that call, and not GStreamer */
} StandinCounts;

StandinCounts standin_counts(void);
/* Makes the call with that number fail. Calls are numbered from 1. */
void standin_fail_call(uint64_t call);
/* Makes an allocation fail if it takes the devices' total past `bytes`. 0 lifts the limit. */
void standin_limit_memory(uint64_t bytes);
