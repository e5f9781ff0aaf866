/* The per-pixel maps of shape matching, from a grey frame to the background.
 *
 *     grey -> halve -> orient -> quantise -> spread -> density -> background
 *
 * Every instruction set and thread count gives the same bits. Each output must have the size of
 * its input, unless the function says otherwise. An `n_threads` of 0 means all cores. */
#pragma once

#include "../core/image.h"

/* A direction is the gradient's angle, from +x towards +y, in whole 64ths of a turn, rounded down.
 * A pixel whose gradient is too weak has the value RETICLE_PM2D_NO_EDGE. */
#define RETICLE_PM2D_DIRECTIONS 64
#define RETICLE_PM2D_NO_EDGE 0x80

#define RETICLE_PM2D_MAX_SPREAD_RADIUS 16

/* Computes the next pyramid level, U8 to U8: the rounded mean of each 2x2 block. `half` is (width +
 * 1) / 2 by (height + 1) / 2 pixels. An odd last row or column is counted twice. */
RETICLE_API void reticle_pm2d_halve(const ReticleImage *grey, const ReticleImage *half,
                                    int n_threads);

/* Returns the standard deviation of a U8 frame's noise, in grey levels. It comes from the median of
 * |a - b - c + d| over a sparse set of 2x2 blocks, which neither edges nor shading disturb. */
RETICLE_API float reticle_pm2d_noise(const ReticleImage *grey);

/* Computes the direction of the 3x3 Sobel gradient, U8 to U8, with the frame's border repeated. A
 * pixel gets RETICLE_PM2D_NO_EDGE if its gradient is weaker than that of a sharp step of
 * `min_contrast` grey levels. The gradient's length is approximated by its larger component plus
 * 3/8 of the smaller. */
RETICLE_API void reticle_pm2d_orient(const ReticleImage *grey, float min_contrast,
                                     const ReticleImage *directions, int n_threads);

/* Converts directions to one bit per orientation bin. Bins are 22.5 degrees wide, and bin 0 is
 * centred on +x. U8 `bits` get the unsigned form: 8 bins over half a turn, which ignores polarity.
 * U16 `bits` get the signed form: 16 bins over a whole turn. With `neighbours`, a pixel also sets
 * the bins on both sides of its own. */
RETICLE_API void reticle_pm2d_quantise(const ReticleImage *directions, bool neighbours,
                                       const ReticleImage *bits, int n_threads);

/* Gives each pixel the OR of the bits within `radius` pixels in x and in y, in either form. Returns
 * the OR of all pixels, which scoring takes as `bit_active`. With a radius of 0, `spread` may be
 * the same image as `bits`. */
RETICLE_API uint16_t reticle_pm2d_spread(const ReticleImage *bits, int radius,
                                         const ReticleImage *spread, int n_threads);

/* Counts the bits that are set in each pixel, from either form to U8. */
RETICLE_API void reticle_pm2d_density(const ReticleImage *spread, const ReticleImage *density,
                                      int n_threads);

/* Computes the background, U8 to F32: the mean density in a box, divided by `n_bins` (8 or 16).
 * That is the score that a model would get there by chance. The box of pixel (x, y) starts at (x -
 * box_width / 2, y - box_height / 2), and the density outside the frame counts as 0. */
RETICLE_API bool reticle_pm2d_background(const ReticleImage *density, int n_bins, int box_width,
                                         int box_height, const ReticleImage *background,
                                         int n_threads, ReticleError *error);
