/* Compiles the loop of pixels.h for one instruction set. */
#include "core/simd.h"
#include "shadow/pixels.h"

void TIER(shadow_read_chunk)(const ShadowContext *context, int x, int y, int n, float *photons,
                             float *frames)
{
    read_chunk(context, x, y, n, photons, frames);
}
