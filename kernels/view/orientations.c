#include <math.h>

#include "core/util.h"
#include "view/view.h"

/* The mean of the bins' colours, at half brightness. */
static uint32_t tint_of(unsigned bits, const float hues[16][3])
{
    float sum[3] = {0};
    for (unsigned left = bits; left; left &= left - 1)
        for (int channel = 0; channel < 3; channel++)
            sum[channel] += hues[__builtin_ctz(left)][channel];
    uint32_t tint = 0;
    for (int channel = 0; bits && channel < 3; channel++)
        tint |= (uint32_t)(128 * sum[channel] / (float)__builtin_popcount(bits))
                << (16 - 8 * channel);
    return tint;
}

void reticle_view_orientations(const ReticleImage *spread, int level, const ReticleImage *picture)
{
    const bool wide = spread->format == RETICLE_FORMAT_U16;
    float hues[16][3];
    for (int bin = 0; bin < 16; bin++)
        for (int channel = 0; channel < 3; channel++)
            hues[bin][channel] = (float)fmin(
                fmax(0.5 + cos(2 * M_PI * (bin / (wide ? 16.0 : 8.0) - channel / 3.0)), 0), 1);
    for (int y = 0; y < picture->height; y++) {
        const void *bits = reticle_image_row(spread, y >> level);
        UnalignedU32 *row = reticle_image_row(picture, y);
        for (int cell = 0; cell < spread->width; cell++) {
            const uint32_t tint = tint_of(
                wide ? ((const UnalignedU16 *)bits)[cell] : ((const uint8_t *)bits)[cell], hues);
            for (int x = cell << level; x < min_int((cell + 1) << level, picture->width); x++)
                row[x] = 0xff000000 | ((row[x] >> 1 & 0x7f7f7f) + tint);
        }
    }
}
