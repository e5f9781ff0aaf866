/* A projection: the per-pixel sum, count and maximum of the readings in a run of frames. */
#pragma once

#include "../core/image.h"

/* A view of three planes with unpadded rows. When they share one block of memory, they come in this
 * order, and each starts at a multiple of 64 bytes. */
typedef struct {
    int64_t *sum;    /* for a float format, the plane holds doubles: see reticle_projection_sum() */
    uint32_t *count; /* frames in which the pixel had a reading */
    void *max;       /* in the frames' format; its smallest value, or -inf, where the count is 0 */
    int width, height;
    ReticleFormat format;
} ReticleProjection;

/* Returns the sums of a projection of F32 or F64 frames. */
RETICLE_INLINE double *reticle_projection_float_sums(const ReticleProjection *projection)
{
    return (double *)(void *)projection->sum;
}

/* Returns one pixel's sum, in a projection of any format. */
RETICLE_INLINE double reticle_projection_sum(const ReticleProjection *projection, size_t pixel)
{
    if (projection->format >= RETICLE_N_INTEGER_FORMATS)
        return reticle_projection_float_sums(projection)[pixel];
    return (double)projection->sum[pixel];
}

/* Returns the size in bytes of a projection's block. The frame size must pass
 * reticle_image_check_size(). */
RETICLE_API size_t reticle_projection_size(int width, int height, ReticleFormat format);

/* Returns a view of the block at `memory`, which must be aligned to at least 8 bytes. */
RETICLE_API ReticleProjection reticle_projection_view(void *memory, int width, int height,
                                                      ReticleFormat format);

/* Resets a block to the projection of no frames. */
RETICLE_API void reticle_projection_clear(const ReticleProjection *projection);

/* Zeroes the padding between a block's planes, so that no stale bytes reach a file or a socket. */
RETICLE_API void reticle_projection_clear_gaps(const ReticleProjection *projection);

/* Returns the largest count, which is a lower bound on the number of frames that were folded. */
RETICLE_API uint32_t reticle_projection_largest_count(const ReticleProjection *projection);
