/* A simulated photon-counting detector. A frame shows background scatter with a solvent ring, Bragg
 * spots, the shadow of a beam stop and its arm, module gaps and dead pixels. A frame depends only
 * on the settings, its size, its format and its number. */
#pragma once

#include "core/image.h"

typedef struct {
    uint64_t seed;
    double background; /* roughly the mean count per pixel and frame */
    bool beam_stop;
} ReticleDiffraction;

/* Returns the true beam centre, in pixels. */
RETICLE_API void reticle_diffraction_beam(const ReticleDiffraction *settings, int width, int height,
                                          double *x, double *y);

/* Draws a frame of an integer format. Gaps and dead pixels hold the format's default sentinel.
 * Counts saturate at one below the format's largest value. */
RETICLE_API void reticle_diffraction_draw(const ReticleDiffraction *settings, uint64_t frame,
                                          const ReticleImage *image, int n_threads);
