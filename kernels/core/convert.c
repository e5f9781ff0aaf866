#include "core/convert.h"

#include <string.h>

#include "core/util.h"

void reticle_convert_copy(const ReticleImage *source, const ReticleImage *destination)
{
    const size_t bytes = (size_t)source->width * reticle_format_info(source->format)->size;
    for (int y = 0; y < source->height; y++)
        memcpy(reticle_image_row(destination, y), reticle_image_row(source, y), bytes);
}

void reticle_convert_swap16(const ReticleImage *source, const ReticleImage *destination)
{
    const int width = source->width;
    for (int y = 0; y < source->height; y++) {
        const LooseU16 *in = reticle_image_row(source, y);
        LooseU16 *out = reticle_image_row(destination, y);
        for (int x = 0; x < width; x++)
            out[x] = (uint16_t)(in[x] << 8 | in[x] >> 8);
    }
}

float reticle_convert_to_8bit(const ReticleImage *source, const ReticleImage *destination)
{
    const int width = source->width;
    uint16_t low = UINT16_MAX, high = 0;
    for (int y = 0; y < source->height; y++) {
        const LooseU16 *in = reticle_image_row(source, y);
        for (int x = 0; x < width; x++) {
            low = in[x] < low ? in[x] : low;
            high = in[x] > high ? in[x] : high;
        }
    }
    const float gain = 255.0F / (float)max_int(high - low, 255);
    for (int y = 0; y < source->height; y++) {
        const LooseU16 *in = reticle_image_row(source, y);
        uint8_t *out = reticle_image_row(destination, y);
        for (int x = 0; x < width; x++)
            out[x] = (uint8_t)(int)((float)(in[x] - low) * gain + 0.5F);
    }
    return gain;
}

void reticle_convert_split(const ReticleImage *source, int channels, const ReticleImage *luma,
                           const ReticleImage *mask)
{
    const bool wide = source->format == RETICLE_FORMAT_U16;
    for (int y = 0; y < source->height; y++) {
        const void *in = reticle_image_row(source, y);
        void *out = reticle_image_row(luma, y);
        uint8_t *opaque = reticle_image_row(mask, y);
        for (size_t x = 0; x < (size_t)source->width; x++) {
            unsigned sample[4] = {0};
            for (int c = 0; c < channels; c++) {
                const size_t at = x * (size_t)channels + (size_t)c;
                sample[c] = wide ? ((const LooseU16 *)in)[at] : ((const uint8_t *)in)[at];
            }
            /* BT.601 weights, in 256ths. */
            const unsigned grey =
                channels < 3 ? sample[0]
                             : (77 * sample[0] + 150 * sample[1] + 29 * sample[2] + 128) >> 8;
            if (wide)
                ((LooseU16 *)out)[x] = (uint16_t)grey;
            else
                ((uint8_t *)out)[x] = (uint8_t)grey;
            opaque[x] = channels % 2 == 1 || sample[channels - 1] >> (wide ? 15 : 7);
        }
    }
}

void reticle_convert_grey_to_colour(const ReticleImage *source, const ReticleImage *destination)
{
    const int width = source->width;
    for (int y = 0; y < source->height; y++) {
        const uint8_t *in = reticle_image_row(source, y);
        LooseU32 *out = reticle_image_row(destination, y);
        for (int x = 0; x < width; x++)
            out[x] = 0xff000000 | in[x] * 0x010101U;
    }
}
