/* The plain C reference of the maps' row kernels. */
#include <stdlib.h>

#include "core/util.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

static void halve(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n)
{
    for (ptrdiff_t x = 0; x < n; x++)
        out[x] =
            (uint8_t)((top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1] + 2) >> 2);
}

static uint8_t direction_of(int gx, int gy, int threshold)
{
    static const int tangents[7] = PM2D_TANGENTS;
    const int large = max_int(abs(gx), abs(gy)), small = min_int(abs(gx), abs(gy));
    if (large + (3 * small >> 3) < threshold)
        return RETICLE_PM2D_NO_EDGE;
    /* The factor 32 is the most that keeps a gradient within 16 bits. */
    int direction = 0;
    for (int k = 0; k < 7; k++)
        direction += 32 * small > 32 * large * tangents[k] >> 16;
    /* From the first octant to the right one, by three mirrors. */
    if (abs(gy) > abs(gx))
        direction = 15 - direction;
    if (gx < 0)
        direction = 31 - direction;
    if (gy < 0)
        direction = 63 - direction;
    return (uint8_t)direction;
}

static void orient(const uint8_t *above, const uint8_t *row, const uint8_t *below, uint8_t *out,
                   int n, int threshold)
{
    for (int x = 0; x < n; x++) {
        const int gx = above[x + 1] - above[x - 1] + 2 * (row[x + 1] - row[x - 1]) + below[x + 1] -
                       below[x - 1];
        const int gy =
            below[x - 1] - above[x - 1] + 2 * (below[x] - above[x]) + below[x + 1] - above[x + 1];
        out[x] = direction_of(gx, gy, threshold);
    }
}

static unsigned bits_of(int direction, int n_bins, bool neighbours)
{
    if (direction & RETICLE_PM2D_NO_EDGE)
        return 0;
    const int bin = pm2d_bin(direction);
    unsigned bits = 1U << bin % n_bins;
    if (neighbours)
        bits |= 1U << (bin + 1) % n_bins | 1U << (bin + 15) % n_bins;
    return bits;
}

static void quantise_unsigned(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    for (int x = 0; x < n; x++)
        ((uint8_t *)bits)[x] = (uint8_t)bits_of(directions[x], 8, neighbours);
}

static void quantise_signed(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    for (int x = 0; x < n; x++)
        ((LooseU16 *)bits)[x] = (uint16_t)bits_of(directions[x], 16, neighbours);
}

static void gather_bits(uint8_t *into, const uint8_t *a, const uint8_t *b, int n)
{
    for (int i = 0; i < n; i++)
        into[i] |= a[i] | b[i];
}

static uint16_t any_bits(const uint8_t *bytes, int n)
{
    uint16_t bits = n % 2 ? bytes[n - 1] : 0;
    for (int i = 0; i < n / 2; i++)
        bits |= ((const LooseU16 *)bytes)[i];
    return bits;
}

/* Sums of 2, 4, 8 and 16 bits in turn. */
static uint8_t count_bits(unsigned bits)
{
    bits -= bits >> 1 & 0x5555;
    bits = (bits & 0x3333) + (bits >> 2 & 0x3333);
    bits = (bits + (bits >> 4)) & 0x0f0f;
    return (uint8_t)(bits + (bits >> 8));
}

static void density_unsigned(const void *bits, uint8_t *out, int n)
{
    for (int x = 0; x < n; x++)
        out[x] = count_bits(((const uint8_t *)bits)[x]);
}

static void density_signed(const void *bits, uint8_t *out, int n)
{
    for (int x = 0; x < n; x++)
        out[x] = count_bits(((const LooseU16 *)bits)[x]);
}

static void slide_sums(uint32_t *sums, const uint8_t *entering, const uint8_t *leaving, int n)
{
    for (int x = 0; x < n; x++)
        sums[x] += (uint32_t)(entering[x] - leaving[x]);
}

static void box_means(const uint32_t *start, const uint32_t *end, float divisor, float *out, int n)
{
    for (int x = 0; x < n; x++)
        out[x] = (float)(int32_t)(end[x] - start[x]) / divisor;
}

const Pm2dMapsDsp pm2d_maps_c = {
    .halve = halve,
    .orient = orient,
    .quantise = {quantise_unsigned, quantise_signed},
    .gather_bits = gather_bits,
    .any_bits = any_bits,
    .density = {density_unsigned, density_signed},
    .slide_sums = slide_sums,
    .box_means = box_means,
};
