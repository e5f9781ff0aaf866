/* Draws matches with Cairo. */
#pragma once

#include <gst/gst.h>

#include "core/image.h"

/* What to draw for each match. */
typedef struct {
    bool outlines, axes, labels;
} Pm2dDrawing;

/* Draws the matches that `buffer` carries onto a BGRx picture. */
bool pm2d_draw_matches(const Pm2dDrawing *drawing, GstBuffer *buffer, const ReticleImage *picture,
                       ReticleError *error);
