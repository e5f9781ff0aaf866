/* Compiles the loops of candidates.h for one instruction set. */
#include "core/simd.h"
#include "mask/candidates.h"

void TIER(mask_find_candidates)(const ReticleProjection *projection, int y, const uint8_t *mask_row,
                                float *sums, uint8_t *candidates)
{
    find_candidates(projection, y, mask_row, sums, candidates);
}
