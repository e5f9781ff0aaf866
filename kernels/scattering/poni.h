/* The parameters of a detector's geometry, and the reader of pyFAI's PONI files. */
#pragma once

#include <stddef.h>

#include "core/error.h"

/* As in pyFAI, axis 1 is y, the slow one, and axis 2 is x. Lengths are in metres. A length, size or
 * wavelength that is not known is 0. */
typedef struct {
    double distance;       /* from the sample to the PONI */
    double poni1, poni2;   /* from the detector's corner to the PONI */
    double pixel1, pixel2; /* the height and width of a pixel */
    double rotation[3];    /* in radians, about axis 1, axis 2 and the beam, in that order */
    double wavelength;     /* in angstrom */
    int width, height;     /* of the detector, in pixels */
    bool flip1, flip2;     /* the axis starts at the frame's last row, or at its last column */
} Poni;

bool poni_parse(const char *text, size_t size, Poni *poni, ReticleError *error);
