/* The decoders, among which reader.c chooses.
 *
 * GraphicsMagick decodes PNG, JPEG, TIFF, BMP, WebP and GIF files. netpbm.c, tiff.c and pixbuf.c
 * take what it gets wrong, and each says what that is.
 *
 * Each decoder fills a zeroed `picture`, which the caller clears even after a failure. Their errors
 * leave the file's name to the caller. */
#pragma once

#include <stdio.h>

#include "imageio/picture.h"

/* What every error about a damaged file ends with. */
#define PICTURE_ADVICE "copy or save it again"

/* Decodes a page of a file, and turns it upright. `format` is GraphicsMagick's name for it. */
bool picture_decode_with_magick(FILE *file, const char *format, unsigned page, Picture *picture,
                                ReticleError *error);

/* Decodes a PGM or PPM file, plain or binary, from the file's position. */
bool picture_decode_netpbm(FILE *file, Picture *picture, ReticleError *error);

/* Decodes any format that GdkPixbuf knows, from the file's position. */
bool picture_decode_with_pixbuf(FILE *file, Picture *picture, ReticleError *error);

/* Returns the contents of a PNG file's eXIf chunk, or NULL. */
GBytes *picture_read_png_exif(FILE *file);

/* The pages of a TIFF file. Thumbnails and other reduced copies do not count as pages. */
typedef struct TiffPages TiffPages;

TiffPages *tiff_pages_open(const char *path, ReticleError *error);
void tiff_pages_close(TiffPages *pages);
unsigned tiff_pages_count(const TiffPages *pages);

/* Decodes a page, and turns it upright. `file` is the same file, opened for reading. */
bool tiff_pages_decode(TiffPages *pages, FILE *file, unsigned page, Picture *picture,
                       ReticleError *error);
