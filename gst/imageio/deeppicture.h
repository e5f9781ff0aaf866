/* TIFF and PGM pictures of 16 bits a sample. GdkPixbuf keeps only their top byte, and so nothing of
 * a 10-bit camera. */
#pragma once

#include "imageio/picture.h"

/* Both succeed and leave `picture` with no samples if the file is of another kind. */
bool picture_read_deep_tiff(const char *path, Picture *picture, ReticleError *error);
bool picture_read_deep_pgm(FILE *file, Picture *picture, ReticleError *error);
