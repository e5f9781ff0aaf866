/* Writes a mask of one byte per pixel, in the format that the file's extension names: EDF, TIFF,
 * NumPy's .npy, or .xds for lines of XDS.INP. Errors name the file. */
#pragma once

#include "core/image.h"

/* Checks, without touching anything, that a mask could be written to `path`. A file there that
 * holds a frame, and not a mask, is never replaced. */
RETICLE_API bool gst_reticle_mask_file_check(const char *path, ReticleError *error);

/* Repeats that check, and writes the file whole or not at all. */
RETICLE_API bool gst_reticle_mask_file_write(const char *path, const uint8_t *mask, int width,
                                             int height, ReticleError *error);
