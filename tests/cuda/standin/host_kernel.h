/* The interface between the stand-in and a host kernel: a kernel's .cu file, compiled for the
 * CPU. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct {
    void (*run)(const void *arguments);
    size_t arguments_size;
    unsigned n_threads;
} HostKernel;

typedef enum {
    HOST_SYNC,
    HOST_BALLOT,
    HOST_SHUFFLE,
} HostExchange;

/* Both functions wait for the other threads, which must call from the same source line.
 * host_barrier() returns whether every thread's `vote` was true. */
int host_barrier(int vote, int line);
uint64_t host_exchange(HostExchange kind, uint32_t mask, uint64_t value, int source, int line);

/* Checks an atomic access, and returns the old value. host_atomic_store() must follow at once. */
uint64_t host_atomic_load(const void *address, size_t size);
void host_atomic_store(void *address, size_t size, uint64_t value);

#ifdef __cplusplus
}
#endif
