/* Small helpers for the kernels' own use. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* For a body that is specialised by the constant arguments of its callers. */
#define ALWAYS_INLINE static inline __attribute__((always_inline))

#define N_ELEMENTS(array) (sizeof(array) / sizeof((array)[0]))

/* Frames come from other people's buffers, at any address. */
typedef uint16_t LooseU16 __attribute__((aligned(1), may_alias));
typedef int16_t LooseS16 __attribute__((aligned(1), may_alias));
typedef uint32_t LooseU32 __attribute__((aligned(1), may_alias));
typedef int32_t LooseS32 __attribute__((aligned(1), may_alias));
typedef uint64_t LooseU64 __attribute__((aligned(1), may_alias));
typedef float LooseF32 __attribute__((aligned(1), may_alias));
typedef double LooseF64 __attribute__((aligned(1), may_alias));

static inline int min_int(int a, int b)
{
    return a < b ? a : b;
}

static inline int max_int(int a, int b)
{
    return a > b ? a : b;
}

static inline int clamp_int(int value, int low, int high)
{
    return min_int(max_int(value, low), high);
}

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

/* Unlike fminf() and fmaxf(), these compile to one instruction. */
static inline float min_float(float a, float b)
{
    return a < b ? a : b;
}

static inline float max_float(float a, float b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t value, size_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}
