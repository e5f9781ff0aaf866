/* The decoders, among which reader.c chooses.
 *
 * GraphicsMagick decodes PNG, JPEG, TIFF, BMP, WebP and GIF files. netpbm.c, tiff.c and pixbuf.c
 * take what it gets wrong, and each says what that is. jpeg.c and png.c take the common files
 * first, because they are faster.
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

/* Turns a decoded picture upright, by the file's Exif data. */
bool picture_turn_by_exif(FILE *file, const char *format, Picture *picture, ReticleError *error);

/* What the module of magick.c exports. */
typedef struct {
    bool (*decode)(FILE *file, const char *format, unsigned page, Picture *picture,
                   ReticleError *error);
    int (*read_orientation)(FILE *file, const char *format);
} MagickDecoder;

/* These return false for a file that is unusual, damaged or too large. GraphicsMagick then decodes
 * it, or says what is wrong. A JPEG file with Exif data is not yet turned upright. */
bool picture_try_jpeg(FILE *file, Picture *picture, bool *has_exif);
bool picture_try_png(FILE *file, Picture *picture);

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
