/* Draws what pm2dinspect has found on a part. */
#pragma once

#include <cairo.h>
#include <gst/gst.h>
#include <stdbool.h>

typedef enum {
    PM2D_NO_VERDICT, /* the match has no inspection */
    PM2D_PASSED,
    PM2D_FAILED,
    PM2D_INCOMPLETE, /* all checks hold, but the part reaches outside the frame */
} Pm2dVerdict;

/* `inspection` may be NULL. */
Pm2dVerdict pm2d_verdict_of(const GstStructure *inspection);

/* These give a verdict's word, and its red, green and blue. */
const char *pm2d_verdict_text(Pm2dVerdict verdict);
const double *pm2d_verdict_colour(Pm2dVerdict verdict);

/* Draws the circles, the gauges and the flaws on a picture of this size, and with `labels`, their
 * values. The line width and the font are those that `cairo` has. */
void pm2d_draw_inspection(cairo_t *cairo, const GstStructure *inspection, int width, int height,
                          bool labels);
