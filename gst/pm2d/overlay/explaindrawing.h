/* Draws the explanation of a missed part. */
#pragma once

#include <cairo.h>
#include <gst/gst.h>
#include <stdbool.h>

/* Returns the fields of the buffer's explanation, or NULL. */
const GstStructure *pm2d_explanation_of(GstBuffer *buffer);

/* Draws that explanation, if there is one, on a picture of this size: the point, the found and the
 * missing edges of the best pose, and with `labels`, the reason and the advice. The line width and
 * the font are those that `cairo` has. */
void pm2d_draw_explanation(cairo_t *cairo, GstBuffer *buffer, int width, int height, bool labels);

/* Writes a caption across the top or the bottom of the picture, whichever is further from `y`. It
 * puts line feeds into `caption`. `colour` is red, green and blue, from 0 to 1. */
void pm2d_draw_caption(cairo_t *cairo, char *caption, const double colour[3], int width, int height,
                       double y);
