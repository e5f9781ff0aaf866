/* Vector types and operations for the instruction set that the including file is compiled for. A
 * `*_simd.c` file uses only the operations that both core/simd/x86.h and core/simd/neon.h
 * define. */
#pragma once

#ifdef __aarch64__
#include "core/simd/neon.h"
#else
#include "core/simd/x86.h"
#endif

/* Steps `x` through a row of `n` pixels, `lanes` at a time, where n >= lanes. The last step
 * overlaps the one before it, so the body must give the same result when it runs twice on a
 * pixel. */
#define FOR_OVERLAPPING(n, lanes)                                     \
    for (ptrdiff_t done = 0, last = (n) - (lanes), x = 0; done < (n); \
         done += (lanes), x = done < last ? done : last)

/* Transposes an 8x8 bit matrix in every byte position: bit j of v[k] and bit k of v[j] swap. */
ALWAYS_INLINE void vec_transpose_bits(Vec v[8])
{
    vec_swap_bits(v, 1, 0x55);
    vec_swap_bits(v, 2, 0x33);
    vec_swap_bits(v, 4, 0x0f);
}
