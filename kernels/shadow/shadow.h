/* Finds the shadow of a beam stop and its holder in a projection. The stages are:
 *
 *   cells.c     bins the pixels into square cells, about 256 to a side, leaving out Bragg spots
 *   centre.c    estimates the beam centre, if none is given, from the radial symmetry of the counts
 *   regions.c   models the background that each cell would count with no shadow, and finds the
 *               connected regions of cells that count far less
 *   outline.c   decides each pixel in and near those regions: a pixel is in the shadow if less
 *               than half of the background reaches it
 *
 * The result does not depend on the number of threads. */
#pragma once

#include "../fold/projection.h"

/* Bits of an NXmx pixel mask: the bit for a pixel that the user has masked, and all the bits that
 * mark a pixel as unusable. */
#define RETICLE_MASK_USER (1U << 8)
#define RETICLE_MASK_BAD 0xffffU

/* What the caller knows about the detector. All zeros means that nothing is known. */
typedef struct {
    bool has_beam;         /* If false, the beam centre is estimated. */
    double beam_x, beam_y; /* The beam centre, in pixels. It may lie outside the frame. */
    /* NULL, or an NXmx mask with one word per pixel. RETICLE_MASK_USER is ignored, because that bit
     * may mark a shadow that was found earlier. */
    const uint32_t *pixel_mask;
} ReticleShadowHints;

typedef struct {
    uint64_t n_pixels;     /* The number of pixels in the shadow. */
    double beam_x, beam_y; /* The beam centre in pixels, as given or as estimated. */
} ReticleShadow;

/* Fills `marks`, which has one byte per pixel, with 1 in the shadow and 0 elsewhere. */
RETICLE_API bool reticle_shadow_find(const ReticleProjection *projection,
                                     const ReticleShadowHints *hints, uint8_t *marks,
                                     ReticleShadow *shadow, int n_threads, ReticleError *error);

/* Copies the `n` words of `pixel_mask` to `out`, and sets RETICLE_MASK_USER wherever `marks` is not
 * 0. Either input may be NULL, which counts as all zeros. */
RETICLE_API void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks,
                                        uint32_t *out, size_t n);
