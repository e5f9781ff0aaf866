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
