/* The decoders, one for each file format. reader.c chooses among them.
 *
 * Each fills a zeroed `picture`, which the caller clears even after a failure. Their errors leave
 * the file's name to the caller. */
#pragma once

#include <stdio.h>

#include "imageio/picture.h"

bool picture_decode_png(FILE *file, Picture *picture, ReticleError *error);
bool picture_decode_jpeg(FILE *file, Picture *picture, ReticleError *error);

/* These two decode only files of 16 bits per sample. For any other file they succeed and leave
 * `picture` with no samples, and GdkPixbuf takes over. */
bool picture_decode_tiff16(const char *path, Picture *picture, ReticleError *error);
bool picture_decode_pgm16(FILE *file, Picture *picture, ReticleError *error);

/* Decodes any format that GdkPixbuf knows, to 8 bits per sample. */
bool picture_decode_with_pixbuf(FILE *file, Picture *picture, ReticleError *error);
