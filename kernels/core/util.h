/* Small helpers for the kernels' own use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "core/api.h"

/* For a body that is specialised by the constant arguments of its callers. */
#define ALWAYS_INLINE RETICLE_INLINE __attribute__((always_inline))

#define N_ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))

/* Frames come from other people's buffers, at any address. On a GPU they are aligned. */
#ifdef RETICLE_ON_GPU
#define LOOSE
#else
#define LOOSE __attribute__((aligned(1), may_alias))
#endif
typedef uint16_t LooseU16 LOOSE;
typedef int16_t LooseS16 LOOSE;
typedef uint32_t LooseU32 LOOSE;
typedef int32_t LooseS32 LOOSE;
typedef uint64_t LooseU64 LOOSE;
typedef float LooseF32 LOOSE;
typedef double LooseF64 LOOSE;

#ifdef __CUDACC__
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("GCC unroll 16")
#endif

/* Before a loop whose output overlaps none of its inputs. */
#ifdef __clang__
#define INDEPENDENT_ITERATIONS _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT_ITERATIONS _Pragma("GCC ivdep")
#endif

/* a * b + c: fused on the vector tiers and the GPU, which then agree to the bit. Plain x86 rounds
 * twice, since fusing in software would take a hundred times as long. */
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

/* The index of the lowest set bit. There is one. */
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
