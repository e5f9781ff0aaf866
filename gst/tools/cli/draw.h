/* Writes the pictures that --draw asks for. */
#pragma once

#include "pipeline.h"

typedef enum {
    DRAW_MATCHES,    /* with pm2doverlay */
    DRAW_PROJECTION, /* with scalarview */
    DRAW_PICTURE,    /* as it is */
} DrawKind;

/* Checks that a picture can be written to `path`. Call it before the work starts, so that a mistake
 * does not waste a long run. */
bool draw_check(const char *path, ReticleError *error);

/* Draws a sample's results into a PNG or JPEG file, chosen by the extension. `renderer` starts
 * zeroed, and can be reused for pictures of the same kind and extension. The file gets its
 * name when it is whole. A file at `path` that is no earlier drawing is kept as a backup. */
bool draw_sample(Pipeline *renderer, DrawKind kind, GstSample *sample, const char *path,
                 ReticleError *error);
