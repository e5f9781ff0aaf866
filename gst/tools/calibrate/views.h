/* Finds the checkerboard in the pictures that `reticle calibrate` is given. */
#pragma once

#include "outcome.h"

/* Gives the calibrator `plane`, unless that is NULL, and then each page of `paths`. The pages that
 * cannot be used are left out in `outcome`. */
bool views_add(const char *plane, char *const *paths, Outcome *outcome, ReticleError *error);
