/* Reads conv3x3's `kernel`: numbers, nine for each kernel, and the names of presets. */
#pragma once

#include <glib.h>

#include "core/error.h"

#define KERNEL_PRESETS \
    "identity, blur, box, sharpen, sobel-x, sobel-y, scharr-x, scharr-y or laplace"

/* An array of doubles, or NULL. */
GArray *kernel_bank_parse(const char *text, ReticleError *error);
