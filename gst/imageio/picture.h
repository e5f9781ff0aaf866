/* Reads the picture files of models and scenes. */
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

/* The luma as U8 or U16, and a mask that has no data unless the picture has alpha. Both start as
 * zeros; reticle_free() their data even on failure. Errors do not name the file. */
bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error);

bool picture_alloc(Picture *picture, uint32_t width, uint32_t height, int channels,
                   ReticleFormat format, ReticleError *error);
void picture_clear(Picture *picture);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Picture, picture_clear)
