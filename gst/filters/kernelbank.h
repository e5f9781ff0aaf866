/* Parses conv3x3's `kernel` property: a list of kernels, each nine numbers or a preset's name. */
#pragma once

#include <glib.h>

#include "core/error.h"

/* Returns the taps as doubles, nine for each kernel in row order, or NULL on failure. */
GArray *kernel_bank_parse(const char *text, ReticleError *error);
