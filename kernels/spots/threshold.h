/* Computes the bitmap of a frame's strong pixels, and its totals, on the CPU. */
#pragma once

#include "core/memory.h"
#include "spots/spots_dsp.h"

/* The 64-bit words in each row of the bitmap. */
RETICLE_INLINE size_t spot_bitmap_stride(int width)
{
    return divide_up((size_t)width, SPOT_TILE_WIDTH);
}

/* Baseline x86 has no instruction for this, and the compiler's function for it is slower. */
static inline int spot_count_bits(uint64_t bits)
{
    bits -= bits >> 1 & 0x5555555555555555;
    bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
    return (int)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56);
}

/* Writes every word of `bitmap`. `scratch` grows as needed. */
bool spots_threshold(const SpotFrame *frame, uint64_t *bitmap, SpotTotals *totals,
                     ReticleScratch *scratch, int n_threads, ReticleError *error);
