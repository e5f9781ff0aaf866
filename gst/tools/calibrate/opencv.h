/* Runs reticle-opencv, the program beside this one that has OpenCV. */
#pragma once

#include <glib.h>

#include "core/error.h"

/* Runs it with the formatted arguments and with `input` as its standard input. Returns the doubles
 * that it wrote. The error is INVALID if OpenCV
 * refuses the input. reticle_opencv.cpp describes the jobs. */
G_GNUC_PRINTF(4, 5)
GArray *opencv_run(const void *input, size_t size, ReticleError *error, const char *format, ...);

/* Whether opencv_run() failed because the program or its libraries are not installed. */
bool opencv_is_missing(const ReticleError *error);
