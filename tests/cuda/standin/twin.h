/* Between the stand-in and a kernel's twin: its .cu file, compiled for the host. */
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
} TwinKernel;

typedef enum {
    TWIN_SYNC,
    TWIN_BALLOT,
    TWIN_SHUFFLE,
} TwinExchange;

/* Both wait for the others, who must come from the same line. The first returns whether all voted
 * yes. */
int twin_barrier(int vote, int line);
uint64_t twin_exchange(TwinExchange kind, uint32_t mask, uint64_t value, int source, int line);

/* Checks an atomic access, and gives the old value. twin_atomic_store() follows at once. */
uint64_t twin_atomic_load(const void *address, size_t size);
void twin_atomic_store(void *address, size_t size, uint64_t value);

#ifdef __cplusplus
}
#endif
