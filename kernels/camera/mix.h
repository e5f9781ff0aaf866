/* A mix of channels as a value, and the choice of one. The plugins use this header. It is not
 * installed, and its declarations may change. */
#pragma once

#include "camera/camera.h"

/* The weights of reticle_converter_convert(). */
typedef struct {
    float red, green, blue;
} ReticleMix;

typedef enum {
    RETICLE_CHANNEL_AUTO,
    RETICLE_CHANNEL_LUMA, /* BT.601's mix, or the Y of a YUV frame */
    RETICLE_CHANNEL_RED,
    RETICLE_CHANNEL_GREEN,
    RETICLE_CHANNEL_BLUE,
} ReticleChannel;

/* Returns a channel's mix. RETICLE_CHANNEL_AUTO gives luma, since there is no picture to go by. */
RETICLE_API ReticleMix reticle_mix_of_channel(ReticleChannel channel);

RETICLE_INLINE bool reticle_mix_equal(ReticleMix a, ReticleMix b)
{
    return a.red == b.red && a.green == b.green && a.blue == b.blue;
}

/* Chooses the mix in which a picture of a part shows its edges best. That is luma, unless colour
 * shows clearly more. `planes` are red, green and blue, all U8 or all U16; a grey picture has data
 * only in the first. `mask` is NULL, or a U8 image that is 0 where the picture is to be ignored. */
RETICLE_API ReticleMix reticle_mix_choose(const ReticleImage planes[3], const ReticleImage *mask);

/* Converts such a picture as a ReticleConverter converts a frame, into a new image. The caller
 * frees `grey->data` with reticle_free(). A `pixel_aspect` of 0 stands for 1. */
RETICLE_API bool reticle_camera_picture(const ReticleImage planes[3], ReticleMix mix,
                                        double pixel_aspect, ReticleImage *grey,
                                        ReticleError *error);

/* Returns whether a frame's first plane already is the grey frame of this mix. */
RETICLE_API bool reticle_converter_is_identity(const ReticleConverter *converter, ReticleMix mix);

/* Does what reticle_converter_convert() does. */
RETICLE_API bool reticle_converter_run(ReticleConverter *converter, const ReticleImage *planes,
                                       ReticleMix mix, const ReticleImage *grey, int n_threads,
                                       ReticleError *error);
