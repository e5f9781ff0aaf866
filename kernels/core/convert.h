/* Changes of pixel layout at the library's edges. Source and destination have the same size. */
#pragma once

#include "core/image.h"

/* Copies rows between images of one format. */
RETICLE_API void reticle_convert_copy(const ReticleImage *source, const ReticleImage *destination);

/* Makes every pixel one with no reading: the sentinel, or with none NaN or 0. */
RETICLE_API void reticle_convert_fill_blank(const ReticleImage *image, ReticleSentinel sentinel);

/* Swaps the two bytes of each 16-bit pixel. */
RETICLE_API void reticle_convert_swap16(const ReticleImage *source,
                                        const ReticleImage *destination);

/* U16 to U8 over the range that the pixels really use, so that 10- and 12-bit data keep their
 * detail. Lone hot or dead pixels do not count, and are clipped. Contrast is never raised. Returns
 * the output levels per input level. */
RETICLE_API float reticle_convert_to_8bit(const ReticleImage *source,
                                          const ReticleImage *destination, int n_threads);

/* Splits U8 or U16 pixels of 1 to 4 interleaved channels (grey, grey and alpha, RGB, RGBA) into
 * luma of the same format and a U8 mask, which is 0 where the pixel is more than half transparent.
 */
RETICLE_API void reticle_convert_split(const ReticleImage *source, int channels,
                                       const ReticleImage *luma, const ReticleImage *mask);

/* U8 grey to U32 pixels of three equal colours and an opaque fourth byte. */
RETICLE_API void reticle_convert_grey_to_colour(const ReticleImage *source,
                                                const ReticleImage *destination);

/* U32 BGRx to U8 luma. */
RETICLE_API void reticle_convert_colour_to_grey(const ReticleImage *source,
                                                const ReticleImage *destination);
