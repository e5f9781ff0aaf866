/* Reads the picture files of models, masks and scenes. */
#pragma once

#include "core/image.h"

/* Reads a picture's luma into `grey`, as U8 or U16, and its alpha into `mask`. The mask has no data
 * if the picture has no alpha. Zero both images first, and reticle_free() their data afterwards,
 * even on failure. The error leaves the file's name to the caller. */
bool picture_read_grey(const char *path, ReticleImage *grey, ReticleImage *mask,
                       ReticleError *error);
