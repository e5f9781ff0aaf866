/* Rearranges the samples of picture files into planes of U8 or U16, and planes into pixels. Sizes
 * count pixels, and a source and its destination have the same size unless stated otherwise. */
#pragma once

#include "core/image.h"

/* Copies sample `index` of each pixel of `pixels`, which has `n_samples` U8 or U16 samples in each,
 * into a plane of the same format. */
RETICLE_API void reticle_samples_extract(const ReticleImage *pixels, int n_samples, int index,
                                         const ReticleImage *plane);

/* Interleaves three U8 or U16 planes, and a fourth sample of all ones, into `pixels`. */
RETICLE_API void reticle_samples_interleave(const ReticleImage planes[3],
                                            const ReticleImage *pixels);

typedef enum {
    RETICLE_SAMPLE_UNSIGNED,
    RETICLE_SAMPLE_SIGNED,
    RETICLE_SAMPLE_FLOAT,
} ReticleSampleKind;

/* Converts `n` numbers that lie `step` numbers apart. Their `size` is 1, 2, 4 or 8 bytes, and not 1
 * for floating point. */
RETICLE_API void reticle_samples_to_float(const void *in, ReticleSampleKind kind, size_t size,
                                          size_t step, float *out, size_t n);

/* The linear map from a sample to a grey level: (sample - zero) * gain. */
typedef struct {
    double zero, gain;
} ReticleSampleScale;

/* Returns the map that fits an F32 image into 16 bits. Integers keep their steps if they can, and
 * floating-point numbers are stretched. Values far beyond the bulk of the image do not count. */
RETICLE_API ReticleSampleScale reticle_samples_choose_scale(const ReticleImage *image,
                                                            bool are_integers);

/* Maps an F32 image to U8 or U16, rounded and clipped. NaN becomes 0. */
RETICLE_API void reticle_samples_quantise(const ReticleImage *image, ReticleSampleScale scale,
                                          const ReticleImage *out);

/* Turns a U8 or U16 plane upright. `orientation` is the value of the Exif and TIFF tag, from 1 to
 * 8. From 5 on, the width of `upright` is the height of `stored`, and the other way round. */
RETICLE_API void reticle_samples_orient(const ReticleImage *stored, int orientation,
                                        const ReticleImage *upright);
