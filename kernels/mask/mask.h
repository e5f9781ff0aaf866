/* Makes a projection's mask: one byte per pixel, which is 1 where the pixel should not be used, and
 * 0 elsewhere. The result does not depend on the number of threads. */
#pragma once

#include "../fold/projection.h"

/* Why a pixel is masked. A pixel is counted for the first of these that applies. */
typedef enum {
    /* It had no reading in any frame, the pixel mask rejects it, or it lies in a gap of zeros. */
    RETICLE_MASKED_BAD,
    RETICLE_MASKED_SHADOW, /* it is in the shadow or its margin */
    RETICLE_MASKED_STUCK,  /* it never changes, while its neighbours do */
    RETICLE_MASKED_HOT,    /* it alone is far above its surroundings, in every frame */
    RETICLE_MASKED_NOISY,  /* it alone varies far more than its surroundings */
} ReticleMaskCause;

#define RETICLE_MASK_MAX_MARGIN 1000

/* The inputs of a mask besides the projection, and the counts of the last mask. Only one thread at
 * a time may use it. No input is copied, and each may be NULL, which is the default. */
typedef struct ReticleMaskMaker ReticleMaskMaker;

RETICLE_API ReticleMaskMaker *reticle_mask_maker_new(ReticleError *error);
RETICLE_API void reticle_mask_maker_free(ReticleMaskMaker *maker);

/* Sets an NXmx mask of one word per pixel. Any of a word's lower 16 bits rejects the pixel. */
RETICLE_API void reticle_mask_maker_set_pixel_mask(ReticleMaskMaker *maker,
                                                   const uint32_t *pixel_mask);

/* Sets the marks that reticle_shadow_find() gives. Every pixel within a distance of `margin` pixels
 * from a marked one is masked too. */
RETICLE_API bool reticle_mask_maker_set_shadow(ReticleMaskMaker *maker, const uint8_t *shadow,
                                               int margin, ReticleError *error);

/* Sets the projection's squares (see fold/variance.h). Stuck and noisy pixels are found only with
 * them. */
RETICLE_API void reticle_mask_maker_set_squares(ReticleMaskMaker *maker, const void *squares);

/* Fills `mask`. */
RETICLE_API bool reticle_mask_make(ReticleMaskMaker *maker, const ReticleProjection *projection,
                                   uint8_t *mask, int n_threads, ReticleError *error);

/* Returns the number of pixels that the last mask has for one cause. */
RETICLE_API uint64_t reticle_mask_count(const ReticleMaskMaker *maker, ReticleMaskCause cause);

/* Converts an image of any format to a packed mask, which is 1 where the image is not 0. */
RETICLE_API bool reticle_mask_from_image(const ReticleImage *image, uint8_t *mask,
                                         ReticleError *error);

/* Whether an image has no other values than 0 and 1. */
RETICLE_API bool reticle_image_is_mask(const ReticleImage *image);

/* Copies the `n` words of an NXmx mask to `out`, without the bits `cleared` where `unmarked` is not
 * 0, and with the bits `set` where `marked` is not 0. Each input may be NULL, for all zeros. */
RETICLE_API void reticle_pixel_mask_edit(const uint32_t *pixel_mask, const uint8_t *unmarked,
                                         uint32_t cleared, const uint8_t *marked, uint32_t set,
                                         uint32_t *out, size_t n);

/* Calls `visit` for each of a set of rectangles that cover exactly the pixels of a packed mask that
 * are not 0. No two overlap. */
RETICLE_API bool reticle_mask_to_rectangles(const uint8_t *mask, int width, int height,
                                            void (*visit)(void *context, ReticleRect rectangle),
                                            void *context, ReticleError *error);
