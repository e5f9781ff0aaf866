/* A projection: the exact per-pixel sum, count and maximum of a run of integer frames. */
#pragma once

#include "../core/image.h"

/* A view of three planes with packed rows. In one block of memory they come in this order, and
 * each starts at a multiple of 64 bytes. */
typedef struct {
    int64_t *sum;
    uint32_t *count; /* frames in which the pixel was not the sentinel */
    void *max;       /* in the frames' format; its smallest value where the count is 0 */
    int width, height;
    ReticleFormat format;
} ReticleProjection;

/* The size of that block, for a frame that passes reticle_image_check_size(). */
RETICLE_API size_t reticle_projection_size(int width, int height, ReticleFormat format);

/* A view of such a block, which is aligned to 8 bytes at least. */
RETICLE_API ReticleProjection reticle_projection_view(void *memory, int width, int height,
                                                      ReticleFormat format);

/* Makes such a block the projection of no frames. */
RETICLE_API void reticle_projection_clear(const ReticleProjection *projection);

/* Zeroes the bytes between its planes, which reach files and sockets. */
RETICLE_API void reticle_projection_clear_gaps(const ReticleProjection *projection);

/* The largest count: so many frames at least went into it. */
RETICLE_API uint32_t reticle_projection_largest_count(const ReticleProjection *projection);
