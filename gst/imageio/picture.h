/* A decoded picture. */
#pragma once

#include <glib.h>

#include "core/image.h"

/* A picture owns its images, whose rows are packed. To initialise one, zero it. */
typedef struct {
    ReticleImage planes[3]; /* U8 or U16: red, green and blue, or grey with no data in the others */
    ReticleImage alpha;     /* U8, from 0 (transparent) to 255; no data if the file has none */
    double pixel_aspect; /* a pixel's width over its height; 0 unless the file says they differ */
} Picture;

/* Frees the images, and leaves the picture zeroed. */
void picture_clear(Picture *picture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)

/* Fails if a picture of this size is too large to match in. Decoders call it before they allocate,
 * so that a damaged header cannot cause a huge allocation. */
bool picture_check_size(int64_t width, int64_t height, ReticleError *error);

/* Checks the size, and allocates 1 or 3 planes. */
bool picture_alloc(Picture *picture, int64_t width, int64_t height, int n_planes,
                   ReticleFormat format, ReticleError *error);

/* Allocates the alpha of a picture that has its planes. */
bool picture_alloc_alpha(Picture *picture, ReticleError *error);

/* Fills a zeroed picture from U8 pixels of `n_samples` each: red, green, blue and perhaps alpha. */
bool picture_from_rgb(Picture *picture, const ReticleImage *pixels, int n_samples, bool has_alpha,
                      ReticleError *error);

/* Fills row `y` from pixels that have a sample for each of the picture's planes, and then alpha. */
void picture_set_row(Picture *picture, int y, void *pixels);

/* Frees the green and the blue plane if both equal the red one. */
void picture_reduce_to_grey(Picture *picture);

/* Sets the pixel aspect from a file's pixels per unit of length, either of which may be 0. */
void picture_set_resolution(Picture *picture, double horizontal, double vertical);

/* Turns the picture upright, by the value of its orientation tag in Exif or TIFF. */
bool picture_turn_upright(Picture *picture, int orientation, ReticleError *error);
