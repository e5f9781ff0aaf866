/* A decoded picture, as the decoders hand it to reader.c. */
#pragma once

#include <glib-object.h>

#include "core/image.h"

/* Interleaved pixels of U8 or U16, with 1 to 4 channels: grey or RGB, then optionally alpha. To
 * initialise one, zero it. */
typedef struct {
    ReticleImage samples; /* `width` counts pixels, not samples */
    int channels;
    GObject *owner; /* of the samples' memory, or NULL if picture_alloc() allocated it */
} Picture;

/* Fails if a picture of this size is too large to match in. Decoders call it before they allocate,
 * so that a damaged header cannot cause a huge allocation. */
bool picture_check_size(int64_t width, int64_t height, ReticleError *error);

/* Checks the size, and allocates the samples. */
bool picture_alloc(Picture *picture, uint32_t width, uint32_t height, int channels,
                   ReticleFormat format, ReticleError *error);
void picture_clear(Picture *picture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)
