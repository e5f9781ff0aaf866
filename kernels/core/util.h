/* Small helpers for the kernels' own use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/api.h"

/* For a function that the compiler should specialise for the constant arguments of each caller. */
#define ALWAYS_INLINE RETICLE_INLINE __attribute__((always_inline))

#define N_ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))

/* Types for reading and writing pixels at any address, because an application's frames need not be
 * aligned. Frames on a GPU always are. */
#ifdef RETICLE_ON_GPU
#define UNALIGNED
#else
#define UNALIGNED __attribute__((aligned(1), may_alias))
#endif
typedef uint16_t UnalignedU16 UNALIGNED;
typedef int16_t UnalignedS16 UNALIGNED;
typedef uint32_t UnalignedU32 UNALIGNED;
typedef int32_t UnalignedS32 UNALIGNED;
typedef uint64_t UnalignedU64 UNALIGNED;
typedef float UnalignedF32 UNALIGNED;
typedef double UnalignedF64 UNALIGNED;

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Tells the compiler that the next loop's output overlaps none of its inputs, so that it can
 * vectorise the loop. */
#ifdef __clang__
#define INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/* Computes a * b + c. The vector tiers and the GPU fuse the two operations, and so agree bit for
 * bit. Baseline x86 rounds twice, because a fused multiply-add in software is about a hundred times
 * slower. */
#if defined __FMA__ || defined __aarch64__ || defined RETICLE_ON_GPU
#define mul_add(a, b, c) fma(a, b, c)
#define mul_addf(a, b, c) fmaf(a, b, c)
#else
#define mul_add(a, b, c) ((a) * (b) + (c))
#define mul_addf(a, b, c) ((a) * (b) + (c))
#endif

RETICLE_INLINE int min_int(int a, int b)
{
    return a < b ? a : b;
}

RETICLE_INLINE int max_int(int a, int b)
{
    return a > b ? a : b;
}

RETICLE_INLINE int clamp_int(int value, int low, int high)
{
    return min_int(max_int(value, low), high);
}

RETICLE_INLINE size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Unlike fminf() and fmaxf(), these compile to one instruction. */
RETICLE_INLINE float min_float(float a, float b)
{
    return a < b ? a : b;
}

RETICLE_INLINE float max_float(float a, float b)
{
    return a > b ? a : b;
}

/* Returns the index of the lowest set bit. `bits` must not be 0. */
RETICLE_INLINE int lowest_bit(uint64_t bits)
{
#ifdef RETICLE_ON_GPU
    return __ffsll((long long)bits) - 1;
#else
    return __builtin_ctzll(bits);
#endif
}

RETICLE_INLINE size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

RETICLE_INLINE size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}
