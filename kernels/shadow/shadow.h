/* Finds the shadow of a beam stop and its holder in a projection. The stages are:
 *
 *   response.c    estimates the detector's offset, gain and read noise
 *   cells.c       bins the pixels into square cells, about 256 to a side, leaving out Bragg spots
 *   centre.c      estimates the beam centre from the radial symmetry of the counts
 *   rim.c         finds the rim of the stop in the radial profile
 *   background.c  models what each cell would count with no shadow, in turn with regions.c, which
 *                 finds the connected regions of cells that count far less
 *   holders.c     traces thin shadows from the stop to the frame's edge, and strip.c fits their
 * edges outline.c     decides each pixel: the outline lies half-way up the shadow's edge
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
    double beam_x, beam_y; /* The beam centre in pixels, as given or else as estimated. */
} ReticleShadow;

/* Fills `marks`, which has one byte per pixel, with 1 in the shadow and 0 elsewhere. It is
 * reticle_shadow_finder_find() with the default settings. */
RETICLE_API bool reticle_shadow_find(const ReticleProjection *projection,
                                     const ReticleShadowHints *hints, uint8_t *marks,
                                     ReticleShadow *shadow, int n_threads, ReticleError *error);

/* Holds the settings of a search, and what the last one found out. One thread may use it at a time.
 */
typedef struct ReticleShadowFinder ReticleShadowFinder;

#define RETICLE_SHADOW_DEFAULT_MAX_TRANSMISSION 0.95

/* Why a shadow may be wrong. These are bits, and more may be added. */
typedef enum {
    RETICLE_SHADOW_DOUBT_COUNTS = 1 << 0, /* There are too few counts. */
    RETICLE_SHADOW_DOUBT_CENTRE = 1 << 1, /* The given beam centre disagrees with the data. */
    RETICLE_SHADOW_DOUBT_SHARE = 1 << 2,  /* Implausibly much is marked, or nothing at the beam. */
} ReticleShadowDoubt;

RETICLE_API ReticleShadowFinder *reticle_shadow_finder_new(ReticleError *error);

/* `finder` may be NULL. */
RETICLE_API void reticle_shadow_finder_free(ReticleShadowFinder *finder);

/* An object that lets more than this fraction of the background through is not marked. The range is
 * 0 to 1. */
RETICLE_API bool reticle_shadow_finder_set_max_transmission(ReticleShadowFinder *finder,
                                                            double fraction, ReticleError *error);

/* A pixel's reading in one frame is offset + gain * photons. The gain must be above 0. NaN, the
 * default of both, has the value estimated from each projection. */
RETICLE_API bool reticle_shadow_finder_set_offset(ReticleShadowFinder *finder, double offset,
                                                  ReticleError *error);
RETICLE_API bool reticle_shadow_finder_set_gain(ReticleShadowFinder *finder, double gain,
                                                ReticleError *error);

/* Fills `marks` and `shadow` as reticle_shadow_find() does. A given beam centre that disagrees with
 * the data is replaced by the estimate, unless only the given one has a stop round it. */
RETICLE_API bool reticle_shadow_finder_find(ReticleShadowFinder *finder,
                                            const ReticleProjection *projection,
                                            const ReticleShadowHints *hints, uint8_t *marks,
                                            ReticleShadow *shadow, int n_threads,
                                            ReticleError *error);

/* The functions below describe the last search that succeeded. */

/* Gets the beam centre that the data shows, in pixels, whether or not one was given. */
RETICLE_API void reticle_shadow_finder_get_estimated_beam(const ReticleShadowFinder *finder,
                                                          double *x, double *y);

/* Gets the offset and the gain that were used, as set or as estimated. */
RETICLE_API void reticle_shadow_finder_get_response(const ReticleShadowFinder *finder,
                                                    double *offset, double *gain);

/* Returns the ReticleShadowDoubt bits that apply, or 0. */
RETICLE_API unsigned reticle_shadow_finder_get_doubts(const ReticleShadowFinder *finder);

/* Returns those doubts in words, or NULL if there are none. The text lasts until the next search.
 */
RETICLE_API const char *reticle_shadow_finder_describe_doubts(const ReticleShadowFinder *finder);

/* Copies the `n` words of `pixel_mask` to `out`, and sets RETICLE_MASK_USER wherever `marks` is not
 * 0. Either input may be NULL, which counts as all zeros. */
RETICLE_API void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks,
                                        uint32_t *out, size_t n);
