/* Operations on the packed U8 pictures and maps of a reference. */
#pragma once

#include "core/image.h"

static inline size_t inspect_n_pixels(const ReticleImage *image)
{
    return (size_t)image->width * (size_t)image->height;
}

/* Returns the pixel that is nearest to a point. */
uint8_t inspect_pixel_near(const ReticleImage *image, float x, float y);

/* Makes a new image of the same size, with every pixel set to `value`. */
bool inspect_alloc_like(const ReticleImage *like, uint8_t value, ReticleImage *image,
                        ReticleError *error);

/* Makes a new image that has `margin` more pixels on every side. Those are `fill`, or if that is
 * negative, they repeat the border. */
bool inspect_pad(const ReticleImage *image, int margin, int fill, ReticleImage *padded,
                 ReticleError *error);

/* Makes a new image that is blurred by a Gaussian of `sigma` pixels, at most 4. It is U16, with 256
 * units to a grey level. */
bool inspect_blur(const ReticleImage *image, float sigma, ReticleImage *blurred,
                  ReticleError *error);

/* Replaces each pixel that is not 0 by its distance from the nearest 0 or the outside, in pixels.
 */
bool inspect_to_depth(const ReticleImage *map, ReticleError *error);

/* These replace each pixel by the largest or the smallest value within `radius` pixels along both
 * axes. `spare` has room for as many pixels. */
void inspect_dilate(const ReticleImage *image, int radius, uint8_t *spare);
void inspect_erode(const ReticleImage *image, int radius, uint8_t *spare);

/* A set of connected pixels. */
typedef struct {
    size_t area;
    double x, y; /* the centroid */
    ReticleRect box;
} InspectBlob;

/* Sets the pixel `start`, and those of its value that are connected to it, to another `value`.
 * Pixels that touch at a corner are connected. `stack` has room for an index of every pixel. */
InspectBlob inspect_fill(const ReticleImage *map, size_t start, uint8_t value, uint32_t *stack);
