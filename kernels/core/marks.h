/* Tells a photon counter's negative marks from the negative readings of other detectors. */
#pragma once

#include "image.h"

/* Whether a frame's negative values are marks and not readings. A PILATUS, and an EIGER's frames
 * after conversion to CBF, have -1 in gaps and -2 in bad pixels, and no other negative value. The
 * read noise of a CCD or a JUNGFRAU also reaches -1 and -2, but it makes no long lines of -1, and
 * it has fewer pixels at -2 than at -1, and fewer at -1 than at 0. */
RETICLE_API bool reticle_has_negative_marks(const ReticleImage *frame, ReticleSentinel sentinel);
