/* Parses conv3x3's `kernel` property: a list of kernels, each nine numbers or a preset's name. */
#pragma once

#include <glib.h>

#include "core/error.h"

#define KERNEL_PRESETS \
    "identity, blur, box, sharpen, sobel-x, sobel-y, scharr-x, scharr-y or laplace"

/* Returns the taps as doubles, nine for each kernel in row order, or NULL on failure. */
GArray *kernel_bank_parse(const char *text, ReticleError *error);
