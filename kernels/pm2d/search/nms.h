/* Which of the top level's neighbouring peaks beats the other, on both back ends. */
#pragma once

#include <stdlib.h>

#include "pm2d/search/plan.h"

/* The score in the upper half, and the scale and polarity in the lower one. 0 stands for no peak.
 */
RETICLE_INLINE uint32_t pm2d_nms_entry(Pm2dCell cell, float score)
{
    return (uint32_t)(score * UINT16_MAX) << 16 | (uint32_t)cell.reversed << 15 |
           (uint32_t)cell.scale;
}

RETICLE_INLINE int pm2d_beats(uint32_t other, uint32_t own, bool on_a_tie)
{
    return (other + on_a_tie > own) & (other != 0) &
           (abs((int)(other & 0xffff) - (int)(own & 0xffff)) <= GRID_TOP_SCALE_FACTOR);
}

/* The arguments after the first two are the best entries within a pixel, at three angles. */
RETICLE_INLINE bool pm2d_is_beaten(uint32_t own, int angle, uint32_t before, uint32_t same,
                                   uint32_t after)
{
    return pm2d_beats(before, own, angle > 0) | pm2d_beats(same, own, false) |
           pm2d_beats(after, own, false);
}
