/* Reads the picture files that models are trained on. */
#pragma once

#include <gdk-pixbuf/gdk-pixbuf.h>
#include <stdio.h>

#include "core/image.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

/* Interleaved pixels as a file has them. `samples.width` counts pixels, not samples. */
typedef struct {
    ReticleImage samples;
    int channels;
    GdkPixbuf *pixbuf; /* owns the samples, unless it is NULL */
} Picture;

/* `picture` starts as zeros, and is cleared afterwards even on failure. Errors do not name the
 * file. */
bool picture_read(const char *path, Picture *picture, ReticleError *error);
bool picture_alloc(Picture *picture, uint32_t width, uint32_t height, int channels,
                   ReticleFormat format, ReticleError *error);
void picture_clear(Picture *picture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)
