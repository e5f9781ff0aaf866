/* A simulated photon-counting detector. A frame shows background scatter with a solvent ring, Bragg
 * spots, powder rings, the shadow of a beam stop and its arm, module gaps and dead pixels. A frame
 * depends only on the settings, its size, its format and its number. */
#pragma once

#include "core/image.h"

#define RETICLE_DIFFRACTION_MAX_SPOTS 2000
#define RETICLE_DIFFRACTION_MAX_RINGS 12
/* The side of a pixel, in metres. */
#define RETICLE_DIFFRACTION_PIXEL_SIZE 75e-6

typedef enum {
    RETICLE_POWDER_NONE,
    RETICLE_POWDER_ICE,
    RETICLE_POWDER_LAB6,
    RETICLE_POWDER_SILVER_BEHENATE,
} ReticlePowder;

typedef struct {
    uint64_t seed;
    double background; /* roughly the mean count per pixel and frame */
    bool beam_stop;
    double hit_rate; /* the chance that a frame has spots */
    int n_spots;     /* of a hit, counting those that miss the frame */
    ReticlePowder powder;
    double distance, wavelength; /* in metres and angstrom; only the powder's rings need them */
} ReticleDiffraction;

/* A Gaussian with a standard deviation of one pixel. The first pixel's centre is at (0, 0). */
typedef struct {
    float x, y, photons;
} ReticleBraggSpot;

/* A ring's lattice spacing in angstrom, and its height as a multiple of the background. */
typedef struct {
    double spacing, height;
} ReticlePowderRing;

/* Returns the powder's rings, as an array that ends with a spacing of 0. */
RETICLE_API const ReticlePowderRing *reticle_powder_rings(ReticlePowder powder);

/* Returns the distance in metres at which the powder's inner rings fill a frame of that size. */
RETICLE_API double reticle_powder_distance(ReticlePowder powder, double wavelength, int width,
                                           int height);

/* Writes the true spots of a frame, and returns their number, which is 0 for a blank. Some may lie
 * outside the frame, in a gap or in the shadow. */
RETICLE_API int reticle_diffraction_spots(const ReticleDiffraction *settings, uint64_t frame,
                                          int width, int height,
                                          ReticleBraggSpot spots[RETICLE_DIFFRACTION_MAX_SPOTS]);

/* Returns the true beam centre, in pixels. The powder's rings count it from the outer corner of the
 * first pixel, as NXmx does. */
RETICLE_API void reticle_diffraction_beam(const ReticleDiffraction *settings, int width, int height,
                                          double *x, double *y);

/* Draws a frame of an integer format. Gaps and dead pixels hold the format's default sentinel.
 * Counts saturate at one below the format's largest value. */
RETICLE_API void reticle_diffraction_draw(const ReticleDiffraction *settings, uint64_t frame,
                                          const ReticleImage *image, int n_threads);
