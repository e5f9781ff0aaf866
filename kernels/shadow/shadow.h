/* Finds the shadow of a beam stop and its holder in a projection.
 *
 *   cells.c     the mean count in cells of 1/256 of the detector, with Bragg spots taken out
 *   centre.c    the beam centre, if none is given: where the rings are most even
 *   coarse.c    what each cell would count in the open, by its ring and its surroundings, and the
 *               connected cells that count far less
 *   outline.c   near those, pixel by pixel: the shadow is where less than half gets through
 *
 * The result does not depend on the number of threads. */
#pragma once

#include "../fold/projection.h"

/* NXmx's bit for what the user masks, and the bits that rule a pixel out. */
#define RETICLE_MASK_USER (1U << 8)
#define RETICLE_MASK_BAD 0xffffU

typedef struct {
    bool has_beam; /* else it is estimated */
    double beam_x, beam_y;
    const uint32_t *pixel_mask; /* NULL, or NXmx's bits. The user's bit is ignored: it may be an
                                   earlier shadow. */
} ReticleShadowHints;

typedef struct {
    uint64_t n_pixels;
    double beam_x, beam_y; /* as given or estimated */
} ReticleShadow;

/* Fills `marks`, a byte per pixel: 1 in the shadow, else 0. */
RETICLE_API bool reticle_shadow_find(const ReticleProjection *projection,
                                     const ReticleShadowHints *hints, uint8_t *marks,
                                     ReticleShadow *shadow, int n_threads, ReticleError *error);

/* A pixel mask with the user's bit set in the shadow. Either input may be NULL. */
RETICLE_API void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks,
                                        uint32_t *out, size_t n);
