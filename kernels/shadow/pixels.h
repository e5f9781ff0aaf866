/* Converts a projection's pixels to photons. This is the only loop that visits every pixel. It is
 * plain C that the compiler vectorises: in cells.c for the baseline, and in pixels_simd.c for each
 * wider instruction set. */
#pragma once

#include <assert.h>

#include "shadow/context.h"
#include "shadow/tuning.h"

typedef void ReadChunk(const ShadowContext *context, int x, int y, int n, float *photons,
                       float *frames);
ReadChunk shadow_read_chunk_neon, shadow_read_chunk_avx2, shadow_read_chunk_avx512;

/* The most pixels of a row that are read at once, in buffers on the stack. */
#define CHUNK_PIXELS 1024
/* A pixel with more photons than this is invalid, so that their squares fit in a float. */
#define MAX_PHOTONS 1e12F

#define READ_MAX(Type)                                                          \
    for (int i = 0; i < n; i++)                                                 \
        largest[i] = (float)((const Type *)projection->max)[first + (size_t)i]; \
    break

/* Converts `n` pixels of the projection's maximum plane to float, starting at index `first`. */
static inline void read_max(const ReticleProjection *projection, size_t first, int n,
                            float *restrict largest)
{
    switch (projection->format) {
    case RETICLE_FORMAT_U8:
        READ_MAX(uint8_t);
    case RETICLE_FORMAT_U16:
        READ_MAX(uint16_t);
    case RETICLE_FORMAT_U32:
        READ_MAX(uint32_t);
    case RETICLE_FORMAT_S8:
        READ_MAX(int8_t);
    case RETICLE_FORMAT_S16:
        READ_MAX(int16_t);
    case RETICLE_FORMAT_S32:
        READ_MAX(int32_t);
    case RETICLE_FORMAT_F32:
        READ_MAX(float);
    default:
        assert(projection->format == RETICLE_FORMAT_F64);
        READ_MAX(double);
    }
}

/* Converts `n` pixels of the projection's sum plane to float, starting at index `first`. */
static inline void read_sum(const ReticleProjection *projection, size_t first, int n,
                            float *restrict out)
{
    if (!reticle_format_info(projection->format)->is_integer) {
        const double *sums = reticle_projection_float_sums(projection) + first;
        for (int i = 0; i < n; i++)
            out[i] = (float)sums[i];
        return;
    }
    /* Neither SSE2 nor AVX2 converts 64-bit integers, so a sum is converted in two halves. The low
     * half is signed, which keeps a small negative sum exact. */
    const int64_t *sums = projection->sum + first;
    for (int i = 0; i < n; i++) {
        const uint64_t bits = (uint64_t)sums[i];
        out[i] = (float)(int32_t)((bits + 0x80000000U) >> 32) * 0x1p32F + (float)(int32_t)bits;
    }
}

static inline bool is_masked(uint32_t word)
{
    return (word & RETICLE_MASK_BAD & ~RETICLE_MASK_USER) != 0;
}

/* Returns `a` if `condition` is 1, and `b` if it is 0. GCC turns `?:` on floats into branches here,
 * which keeps it from vectorising the loop. */
static inline float select_float(int32_t condition, float a, float b)
{
    union {
        float number;
        int32_t bits;
    } first = {a}, second = {b};
    first.bits = (first.bits & -condition) | (second.bits & ~-condition);
    return first.number;
}

/* Does what shadow_read_pixels() describes for up to CHUNK_PIXELS of a row that is not dead. */
static inline void read_chunk(const ShadowContext *context, int x, int y, int n,
                              float *restrict photons, float *restrict frames)
{
    const ReticleProjection *projection = context->projection;
    const size_t first = (size_t)y * (size_t)projection->width + (size_t)x;
    const int32_t *counts = (const int32_t *)projection->count + first;
    const uint8_t *dead = context->dead_columns + x;
    const UnalignedU32 *mask = context->pixel_mask ? context->pixel_mask + first : NULL;
    const float offset = (float)context->response.offset,
                scale = (float)(1 / context->response.gain),
                read_variance = context->response.read_variance;
    float maxima[CHUNK_PIXELS];
    read_sum(projection, first, n, photons);
    read_max(projection, first, n, maxima);
    if (mask) {
        for (int i = 0; i < n; i++)
            frames[i] = (float)(counts[i] & -(int32_t)((dead[i] == 0) & !is_masked(mask[i])));
    } else {
        for (int i = 0; i < n; i++)
            frames[i] = (float)(counts[i] & -(int32_t)(dead[i] == 0));
    }

    /* The test for a spot is multiplied through by the number of other frames, to save a division.
     * The conditions are joined with & and not &&, so that the compiler vectorises the loop. */
    for (int i = 0; i < n; i++) {
        const float count = frames[i], n_others = count - 1;
        const float total = (photons[i] - offset * count) * scale,
                    largest = (maxima[i] - offset) * scale, others = total - largest;
        const float excess = (largest - SPOT_PHOTONS) * n_others - others,
                    variance = (others + read_variance * n_others) * n_others;
        const int32_t has_spot = (count >= SPOT_MIN_FRAMES) & (excess > 0) &
                                 (excess * excess > SPOT_DEVIATIONS * SPOT_DEVIATIONS * variance);
        const float kept = total - select_float(has_spot, largest, 0);
        /* The second comparison also fails for NaN. */
        const int32_t is_valid = (count > 0) & (fabsf(kept) < MAX_PHOTONS);
        photons[i] = select_float(is_valid, kept, 0);
        frames[i] = select_float(is_valid, count - select_float(has_spot, 1, 0), 0);
    }
}
