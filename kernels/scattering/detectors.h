/* The detectors that a PONI file can give by name. */
#pragma once

#include <stdbool.h>

typedef struct {
    const char *name;  /* pyFAI's, in lower case, with only its letters and digits */
    int width, height; /* in pixels, unbinned; 0 for a detector that reads out several sizes */
    double pixel_size; /* in micrometres, unbinned */
    bool is_binned;    /* it is often read out binned, so its name does not give the pixel size */
} NamedDetector;

/* Both functions ignore letter case, punctuation and "CdTe". The first returns NULL for a name that
 * it does not know. */
const NamedDetector *named_detector_find(const char *name);

/* Whether the detector is curved, or has pixels that do not lie on one rectangular grid. */
bool named_detector_is_irregular(const char *name);
