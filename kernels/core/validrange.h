/* Which pixel values are readings. The others are marks: a detector's codes for a gap between its
 * modules, a bad pixel or an overload. */
#pragma once

#include "core/image.h"

/* A reading lies from `min` to `max`, both included, and is not the sentinel. NaN never is one. A
 * double holds every pixel format exactly. */
typedef struct {
    double min, max;
    ReticleSentinel sentinel;
} ReticleValidRange;

/* Returns the range in which every finite value but the sentinel is a reading. */
RETICLE_API ReticleValidRange reticle_valid_range_all(ReticleSentinel sentinel);

RETICLE_INLINE bool reticle_valid_range_equal(ReticleValidRange a, ReticleValidRange b)
{
    return a.min == b.min && a.max == b.max && reticle_sentinel_equal(a.sentinel, b.sentinel);
}

RETICLE_INLINE bool reticle_is_sentinel(ReticleSentinel sentinel, double value)
{
    return sentinel.enabled && value == (double)sentinel.value;
}

RETICLE_INLINE bool reticle_is_valid(ReticleValidRange range, double value)
{
    return value >= range.min && value <= range.max && !reticle_is_sentinel(range.sentinel, value);
}

/* An overload is a value above the range, other than the sentinel. */
RETICLE_INLINE bool reticle_is_overload(ReticleValidRange range, double value)
{
    return value > range.max && !reticle_is_sentinel(range.sentinel, value);
}

/* Gives the smallest and the largest value of an integer format that lie in the range, for loops
 * that compare integers. Returns false if the format has no such value. */
RETICLE_API bool reticle_valid_range_bounds(ReticleValidRange range, ReticleFormat format,
                                            int64_t *lowest, int64_t *highest);

/* Makes a mask of `n` bytes, which are 1 for the pixels to leave out, and returns their number.
 * Those are the pixels that the NXmx mask `pixel_mask` rejects, by one of its low 16 bits, and
 * those whose byte in `marks` is not 0. Either input may be NULL. */
RETICLE_API size_t reticle_mask_combine(const uint32_t *pixel_mask, const uint8_t *marks,
                                        uint8_t *mask, size_t n);

/* Whether an NXmx mask marks any pixel as a gap between modules, as a detector's own mask does. */
RETICLE_API bool reticle_mask_has_gaps(const uint32_t *pixel_mask, size_t n);
