/* The per-pixel maps of shape matching, from a grey frame to the background.
 *
 *     grey -> halve -> orient -> quantise -> spread -> density -> background
 *
 * Every tier and thread count gives the same bits. Outputs have the size of their input unless
 * it says otherwise. */
#pragma once

#include "../core/image.h"

/* A direction is the gradient's angle, from +x towards +y, in whole 64ths of a turn, rounded down.
 */
#define RETICLE_PM2D_DIRECTIONS 64
#define RETICLE_PM2D_NO_EDGE 0x80

#define RETICLE_PM2D_MAX_SPREAD_RADIUS 16

/* One pyramid step, U8: the rounded mean of each 2x2 block. `half` is (width + 1) / 2 by
 * (height + 1) / 2; an odd last row or column counts twice. */
RETICLE_API void reticle_pm2d_halve(const ReticleImage *grey, const ReticleImage *half,
                                    int n_threads);

/* The standard deviation of a U8 frame's noise, from the median of |a - b - c + d| over a sparse
 * set of 2x2 blocks, which neither edges nor shading disturb. */
RETICLE_API float reticle_pm2d_noise(const ReticleImage *grey);

/* U8 to U8: the direction of the 3x3 Sobel gradient, with the frame's border repeated. It is
 * RETICLE_PM2D_NO_EDGE where the gradient is weaker than that of a sharp step of `min_contrast`
 * grey levels. The gradient's length is taken as its larger component plus 3/8 of the smaller. */
RETICLE_API void reticle_pm2d_orient(const ReticleImage *grey, float min_contrast,
                                     const ReticleImage *directions, int n_threads);

/* Directions to one bit per bin. Bins are 22.5 degrees wide, and bin 0 is centred on +x. U8 `bits`
 * get the unsigned form, 8 bins over half a turn, and U16 the signed form, 16 bins over a whole
 * one. With `neighbours`, a pixel also sets the bins on either side of its own. */
RETICLE_API void reticle_pm2d_quantise(const ReticleImage *directions, bool neighbours,
                                       const ReticleImage *bits, int n_threads);

/* Either form: the OR of the bits within `radius` pixels in x and in y. Returns `bit_active`, the
 * OR of all pixels. With radius 0, `spread` may be `bits`. */
RETICLE_API uint16_t reticle_pm2d_spread(const ReticleImage *bits, int radius,
                                         const ReticleImage *spread, int n_threads);

/* Either form to U8: the number of bits set. */
RETICLE_API void reticle_pm2d_density(const ReticleImage *spread, const ReticleImage *density,
                                      int n_threads);

/* U8 to F32: the mean density in a box, divided by `n_bins` (8 or 16). The box of pixel (x, y)
 * starts at (x - box_width / 2, y - box_height / 2), and its density outside the frame is 0. */
RETICLE_API bool reticle_pm2d_background(const ReticleImage *density, int n_bins, int box_width,
                                         int box_height, const ReticleImage *background,
                                         int n_threads, ReticleError *error);
