/* A simulated photon-counting detector: scatter with a solvent ring, Bragg spots, the shadow of a
 * beam stop and its arm, module gaps and dead pixels. A frame depends only on the settings, its
 * size, its format and its number. */
#pragma once

#include "core/image.h"

typedef struct {
    uint64_t seed;
    double background; /* about the mean count per pixel and frame */
    bool beam_stop;
} ReticleDiffraction;

RETICLE_API void reticle_diffraction_beam(const ReticleDiffraction *settings, int width, int height,
                                          double *x, double *y);

/* Draws a frame of an integer format. Gaps and dead pixels hold the format's default sentinel, and
 * counts stop one short of its largest value. */
RETICLE_API void reticle_diffraction_draw(const ReticleDiffraction *settings, uint64_t frame,
                                          const ReticleImage *image, int n_threads);
