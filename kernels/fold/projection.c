/* The memory layout of a projection, and the functions that clear it. */
#include "fold/projection.h"

#include <math.h>
#include <string.h>

#include "core/memory.h"
#include "core/util.h"
#include "fold/fold_private.h"

static size_t count_offset(size_t pixels)
{
    return round_up(pixels * sizeof(int64_t), RETICLE_ALIGNMENT);
}

static size_t max_offset(size_t pixels)
{
    return count_offset(pixels) + round_up(pixels * sizeof(uint32_t), RETICLE_ALIGNMENT);
}

size_t reticle_projection_size(int width, int height, ReticleFormat format)
{
    const size_t pixels = (size_t)width * (size_t)height;
    return max_offset(pixels) + pixels * reticle_format_info(format)->size;
}

ReticleProjection reticle_projection_view(void *memory, int width, int height, ReticleFormat format)
{
    const size_t pixels = (size_t)width * (size_t)height;
    uint8_t *bytes = memory;
    return (ReticleProjection){memory,
                               (uint32_t *)(bytes + count_offset(pixels)),
                               bytes + max_offset(pixels),
                               width,
                               height,
                               format};
}

#define FILL(Type, value)               \
    for (size_t i = 0; i < pixels; i++) \
    ((Type *)max)[i] = (value)

void fold_clear_pixels(const ReticleProjection *projection, size_t first, size_t pixels)
{
    void *max = (uint8_t *)projection->max + first * reticle_format_info(projection->format)->size;
    memset(projection->sum + first, 0, pixels * sizeof *projection->sum);
    memset(projection->count + first, 0, pixels * sizeof *projection->count);
    if (projection->format == RETICLE_FORMAT_S8)
        FILL(int8_t, INT8_MIN);
    else if (projection->format == RETICLE_FORMAT_S16)
        FILL(int16_t, INT16_MIN);
    else if (projection->format == RETICLE_FORMAT_S32)
        FILL(int32_t, INT32_MIN);
    else if (projection->format == RETICLE_FORMAT_F32)
        FILL(float, -INFINITY);
    else if (projection->format == RETICLE_FORMAT_F64)
        FILL(double, -INFINITY);
    else
        memset(max, 0, pixels * reticle_format_info(projection->format)->size);
}

void reticle_projection_clear(const ReticleProjection *projection)
{
    fold_clear_pixels(projection, 0, (size_t)projection->width * (size_t)projection->height);
    reticle_projection_clear_gaps(projection);
}

void reticle_projection_clear_gaps(const ReticleProjection *projection)
{
    const size_t pixels = (size_t)projection->width * (size_t)projection->height;
    memset(projection->sum + pixels, 0, count_offset(pixels) - pixels * sizeof(int64_t));
    memset(projection->count + pixels, 0,
           max_offset(pixels) - count_offset(pixels) - pixels * sizeof(uint32_t));
}

uint32_t reticle_projection_largest_count(const ReticleProjection *projection)
{
    uint32_t largest = 0;
    for (size_t i = 0; i < (size_t)projection->width * (size_t)projection->height; i++)
        largest = projection->count[i] > largest ? projection->count[i] : largest;
    return largest;
}
