/* Non-maximum suppression among the top level's peaks, over position, angle and scale. Both back
 * ends use these comparisons. */
#pragma once

#include <stdlib.h>

#include "pm2d/search/plan.h"

/* Packs a peak into a number that orders peaks by score: the score is in the upper 16 bits, and the
 * polarity and the scale index in the lower 16. An entry of 0 stands for no peak. */
RETICLE_INLINE uint32_t pm2d_nms_entry(Pm2dCell cell, float score)
{
    return (uint32_t)(score * UINT16_MAX) << 16 | (uint32_t)cell.reversed << 15 |
           (uint32_t)cell.scale;
}

/* Returns whether `other` is a better peak of the same polarity, at the same or a neighbouring
 * scale. */
RETICLE_INLINE int pm2d_beats(uint32_t other, uint32_t own, bool on_a_tie)
{
    return (other + on_a_tie > own) & (other != 0) &
           (abs((int)(other & 0xffff) - (int)(own & 0xffff)) <= GRID_TOP_SCALE_FACTOR);
}

/* Returns whether a peak is not a local maximum. `before`, `same` and `after` are the best entries
 * within one pixel of it, at the previous angle, its own and the next. A tie goes to the lower
 * angle. */
RETICLE_INLINE bool pm2d_is_beaten(uint32_t own, int angle, uint32_t before, uint32_t same,
                                   uint32_t after)
{
    return pm2d_beats(before, own, angle > 0) | pm2d_beats(same, own, false) |
           pm2d_beats(after, own, false);
}
