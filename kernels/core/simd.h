/* The vectors of the instruction set that this file is being compiled for. A `*_simd.c` file keeps
 * to what both headers have. */
#pragma once

#ifdef __aarch64__
#include "core/neon.h"
#else
#include "core/x86.h"
#endif

/* Steps `x` through a row of at least `lanes` pixels. The last step overlaps the one before it,
 * which suits kernels that give the same when run twice. */
#define FOR_OVERLAPPING(n, lanes)                                     \
    for (ptrdiff_t done = 0, last = (n) - (lanes), x = 0; done < (n); \
         done += (lanes), x = done < last ? done : last)

/* In every byte position, bit j of v[k] and bit k of v[j] change places. */
ALWAYS_INLINE void vec_transpose_bits(Vec v[8])
{
    vec_swap_bits(v, 1, 0x55);
    vec_swap_bits(v, 2, 0x33);
    vec_swap_bits(v, 4, 0x0f);
}
