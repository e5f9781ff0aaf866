/* The part of CUDA C++ that our kernels use, defined for a host compiler. The build includes this
 * file before each .cu file. */
#pragma once

#include <math.h>
#include <stdlib.h>

#include "host_kernel.h"

#define __device__
#define __noinline__ __attribute__((noinline))
/* gcc ignores this section attribute inside a template, and access.c then rejects the first
 * write. */
#define __shared__ static __attribute__((section("host_shared")))

#define GPU_KERNEL(name, Arguments)                                                      \
    static void name(const Arguments &job);                                              \
    extern "C" __attribute__((visibility("default"))) const HostKernel host_##name = {   \
        [](const void *arguments) { name(*static_cast<const Arguments *>(arguments)); }, \
        sizeof(Arguments), GPU_THREADS};                                                 \
    static void name(const Arguments &job)

/* The scheduler sets these before it resumes a fiber, so each fiber sees constants. */
extern "C" __attribute__((visibility("hidden"))) const struct HostIndex {
    unsigned x;
} threadIdx, blockIdx, gridDim;

template <class T> static T host_shuffle(uint32_t mask, T value, int source, int line)
{
    static_assert(T(0.5) == 0, "only whole numbers are shuffled");
    return T(host_exchange(HOST_SHUFFLE, mask, uint64_t(value), source, line));
}

#define __syncthreads() (void)host_barrier(1, __LINE__)
#define __syncthreads_and(vote) host_barrier((vote) != 0, __LINE__)
#define __syncwarp() (void)host_exchange(HOST_SYNC, ~0U, 0, 0, __LINE__)
#define __ballot_sync(mask, vote) \
    uint32_t(host_exchange(HOST_BALLOT, mask, (vote) != 0, 0, __LINE__))
#define __shfl_xor_sync(mask, value, distance) \
    host_shuffle(mask, value, int(threadIdx.x % 32) ^ (distance), __LINE__)
#define __popc __builtin_popcount
#define __ffsll __builtin_ffsll

static inline uint32_t __funnelshift_r(uint32_t low, uint32_t high, uint32_t shift)
{
    return uint32_t((uint64_t(high) << 32 | low) >> shift % 32);
}

#define HOST_ATOMIC(name, result)                              \
    template <class T> static T name(T *address, T value)      \
    {                                                          \
        const T old = T(host_atomic_load(address, sizeof(T))); \
        host_atomic_store(address, sizeof(T), T(result));      \
        return old;                                            \
    }

HOST_ATOMIC(atomicAdd, old + value)
HOST_ATOMIC(atomicOr, old | value)
HOST_ATOMIC(atomicMin, old < value ? old : value)
HOST_ATOMIC(atomicMax, old > value ? old : value)

template <class T> static T atomicCAS(T *address, T expected, T value)
{
    const T old = T(host_atomic_load(address, sizeof(T)));
    host_atomic_store(address, sizeof(T), old == expected ? value : old);
    return old;
}
