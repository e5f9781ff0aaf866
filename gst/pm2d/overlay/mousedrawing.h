/* Draws the rectangle that the mouse drags, and the message that goes with it. */
#pragma once

#include <gst/gst.h>

#include "core/image.h"

/* Gives the colour: white, green or red. */
typedef enum {
    PM2D_TONE_PLAIN,
    PM2D_TONE_GOOD,
    PM2D_TONE_BAD,
} Pm2dTone;

typedef struct {
    char *message; /* in UTF-8 */
    Pm2dTone tone;
    bool has_rectangle;
    double x[2], y[2]; /* where the drag began and where it is, in pixels */
} Pm2dMouseDrawing;

/* Draws onto a BGRx picture. The message keeps clear of the caption of `explanation`, which may be
 * NULL. */
void pm2d_draw_mouse(const Pm2dMouseDrawing *drawing, const GstStructure *explanation,
                     const ReticleImage *picture);
