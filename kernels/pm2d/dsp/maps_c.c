/* The plain C reference of the maps' row kernels. */
#include "pm2d/dsp/pixels.h"

static void halve(const uint8_t *top, const uint8_t *bottom, uint8_t *out, int n)
{
    for (ptrdiff_t x = 0; x < n; x++)
        out[x] =
            (uint8_t)((top[2 * x] + top[2 * x + 1] + bottom[2 * x] + bottom[2 * x + 1] + 2) >> 2);
}

static void quantise_unsigned(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    for (int x = 0; x < n; x++)
        ((uint8_t *)bits)[x] = (uint8_t)pm2d_bits_of(directions[x], 8, neighbours);
}

static void quantise_signed(const uint8_t *directions, void *bits, int n, bool neighbours)
{
    for (int x = 0; x < n; x++)
        ((UnalignedU16 *)bits)[x] = (uint16_t)pm2d_bits_of(directions[x], 16, neighbours);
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
        bits |= ((const UnalignedU16 *)bytes)[i];
    return bits;
}

/* Counts the set bits of a 16-bit number, by adding neighbouring groups of 1, 2, 4 and 8 bits. */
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
        out[x] = count_bits(((const UnalignedU16 *)bits)[x]);
}

static void slide_sums(uint32_t *sums, const uint8_t *entering, const uint8_t *leaving, int n)
{
    for (int x = 0; x < n; x++)
        sums[x] += (uint32_t)(entering[x] - leaving[x]);
}

static void running_sums(const uint32_t *values, uint32_t *sums, int n)
{
    uint32_t total = 0;
    for (int x = 0; x < n; x++)
        sums[x] = total += values[x];
}

static void box_means(const uint32_t *start, const uint32_t *end, float divisor, float *out, int n)
{
    for (int x = 0; x < n; x++)
        out[x] = (float)(int32_t)(end[x] - start[x]) / divisor;
}

const Pm2dMapsDsp pm2d_maps_c = {
    .halve = halve,
    .orient = pm2d_orient,
    .quantise = {quantise_unsigned, quantise_signed},
    .gather_bits = gather_bits,
    .any_bits = any_bits,
    .density = {density_unsigned, density_signed},
    .slide_sums = slide_sums,
    .running_sums = running_sums,
    .box_means = box_means,
};
