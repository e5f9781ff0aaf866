/* Computes the bitmap of a frame's strong pixels, and its totals, on the CPU. */
#pragma once

#include "core/memory.h"
#include "spots/spots_dsp.h"

/* The 64-bit words in each row of the bitmap. */
RETICLE_INLINE size_t spot_bitmap_stride(int width)
{
    return divide_up((size_t)width, SPOT_TILE_WIDTH);
}

/* Writes every word of `bitmap`. `scratch` grows as needed. */
bool spots_threshold(const SpotFrame *frame, uint64_t *bitmap, SpotTotals *totals,
                     ReticleScratch *scratch, int n_threads, ReticleError *error);
