/* The frames that the matching elements take, and their conversion to grey. */
#pragma once

#include "camera/mix.h"
#include "memory/frame.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleConverter, reticle_converter_free)

/* Returns a pixel's width divided by its height. */
double pm2d_pixel_aspect(const GstReticleLayout *layout);

/* Makes the converter for frames of these caps. Unless `to_square_pixels`, grey frames keep the
 * camera's pixels. */
ReticleConverter *pm2d_converter_new(const GstReticleLayout *layout, bool to_square_pixels,
                                     ReticleError *error);

/* Converts a frame that is mapped on the host. `grey` has the converter's shape. */
bool pm2d_frame_to_grey(ReticleConverter *converter, const GstReticleFrame *frame, ReticleMix mix,
                        const ReticleImage *grey, int n_threads, ReticleError *error);

/* Converts such a frame to red, green and blue, which lie one below the other in `memory`. */
bool pm2d_frame_to_colours(ReticleConverter *converter, const GstReticleFrame *frame,
                           ReticleScratch *memory, ReticleImage planes[3], int n_threads,
                           ReticleError *error);
