/* Conversions of pixel layout, for frames that enter or leave the library. Source and destination
 * must have the same width and height. The code is in core/convert/. */
#pragma once

#include "core/image.h"

/* Copies the pixels between two images of the same format. */
RETICLE_API void reticle_convert_copy(const ReticleImage *source, const ReticleImage *destination);

/* Fills an image with the value for "no reading": NaN in a floating-point format, and otherwise the
 * sentinel, or 0 if the sentinel is disabled. */
RETICLE_API void reticle_convert_fill_blank(const ReticleImage *image, ReticleSentinel sentinel);

/* ORs `n` integers of `size` bytes, which is 1, 2, 4 or 8, into 32-bit masks. A narrower integer is
 * extended with zeros whatever its sign, and a wider one gives its low 32 bits. */
RETICLE_API void reticle_convert_or_bits(const void *integers, size_t size, uint32_t *masks,
                                         size_t n);

/* Swaps the two bytes of each 16-bit pixel. Source and destination may be the same image. */
RETICLE_API void reticle_convert_swap16(const ReticleImage *source,
                                        const ReticleImage *destination);

/* Converts U16 to U8 by mapping the range of values in the frame onto 0 to 255, so that 10- and
 * 12-bit data keep their detail. Isolated hot or dead pixels do not widen the range, and are
 * clipped. Small glints and specks far outside the rest are compressed into a few levels (see
 * convert/narrow_range.h). Returns the gain for the rest, in output levels per input level, which
 * is at most 1. */
RETICLE_API float reticle_convert_to_8bit(const ReticleImage *source,
                                          const ReticleImage *destination, int n_threads);

/* Converts U8 grey to U32 pixels of three equal colour bytes and an opaque fourth byte. */
RETICLE_API void reticle_convert_grey_to_colour(const ReticleImage *source,
                                                const ReticleImage *destination);
