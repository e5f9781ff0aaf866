/* The pictures of --draw. */
#pragma once

#include "chain.h"

#define DRAW_EXTENSIONS "png jpg jpeg"

typedef enum {
    DRAW_MATCHES,
    DRAW_PROJECTION,
} DrawKind;

/* For before the work, so that a long run is not wasted. */
bool draw_check(const char *path, char *const *inputs, ReticleError *error);

/* Writes a PNG or a JPEG file, by the extension. `painter` starts empty, and serves later pictures
 * of that kind and extension. */
bool draw_sample(Chain *painter, DrawKind kind, GstSample *sample, const char *path,
                 ReticleError *error);
