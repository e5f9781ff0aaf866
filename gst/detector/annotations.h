/* Draws spots, the beam centre and resolution rings on the picture of a detector frame. */
#pragma once

#include <gst/gst.h>

#include "core/image.h"
#include "scattering/geometry.h"

#define ANNOTATIONS_MAX_RINGS 32

typedef struct {
    const GValue *spots;             /* spotfind's list, or NULL */
    const ReticleGeometry *geometry; /* needed for the beam and the rings */
    bool has_beam;
    double rings[ANNOTATIONS_MAX_RINGS]; /* resolutions, in angstrom */
    guint n_rings;
    bool blue_first; /* the picture is BGRA, and not RGBA */
} Annotations;

/* Chooses a few rings of round resolutions that are spread over a frame of that size. */
void annotations_choose_rings(Annotations *annotations, int width, int height);

bool annotations_draw(const Annotations *annotations, const ReticleImage *picture,
                      ReticleError *error);
