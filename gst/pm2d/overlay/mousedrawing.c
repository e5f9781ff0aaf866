#include "mousedrawing.h"

#include <math.h>

#include "explaindrawing.h"

static const double colours[][3] = {
    [PM2D_TONE_PLAIN] = {1, 1, 1},
    [PM2D_TONE_GOOD] = {0.3, 1, 0.4},
    [PM2D_TONE_BAD] = {1, 0.5, 0.45},
};

/* Dashes over a black line show on any background. */
static void draw_rectangle(cairo_t *cairo, const Pm2dMouseDrawing *drawing,
                           const ReticleImage *picture, double line_width)
{
    double x[2], y[2];
    for (int end = 0; end < 2; end++) {
        x[end] = CLAMP(drawing->x[end], 0, picture->width);
        y[end] = CLAMP(drawing->y[end], 0, picture->height);
    }
    cairo_rectangle(cairo, x[0], y[0], x[1] - x[0], y[1] - y[0]);
    cairo_set_line_width(cairo, line_width);
    cairo_set_source_rgb(cairo, 0, 0, 0);
    cairo_stroke_preserve(cairo);
    const double *colour = colours[drawing->tone];
    cairo_set_dash(cairo, (double[]){4 * line_width}, 1, 0);
    cairo_set_source_rgb(cairo, colour[0], colour[1], colour[2]);
    cairo_stroke(cairo);
}

void pm2d_draw_mouse(const Pm2dMouseDrawing *drawing, const GstStructure *explanation,
                     const ReticleImage *picture)
{
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        picture->data, CAIRO_FORMAT_RGB24, picture->width, picture->height, (int)picture->stride);
    cairo_t *cairo = cairo_create(surface);
    const double size =
        fmin(hypot(picture->width, picture->height), 4.0 * MIN(picture->width, picture->height));
    if (drawing->has_rectangle)
        draw_rectangle(cairo, drawing, picture, fmax(round(size / 600), 2));

    /* The message goes to the top, unless the rectangle or the other caption is there. */
    double avoided_y = picture->height, explained_y;
    if (explanation && gst_structure_get_double(explanation, "y", &explained_y))
        avoided_y = explained_y < picture->height / 2.0 ? picture->height : 0;
    else if (drawing->has_rectangle && fmin(drawing->y[0], drawing->y[1]) < size / 20)
        avoided_y = 0;
    cairo_select_font_face(cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, fmax(size / 65, 12));
    g_autofree char *message = g_strdup(drawing->message);
    pm2d_draw_caption(cairo, message, colours[drawing->tone], picture->width, picture->height,
                      avoided_y);
    cairo_destroy(cairo);
    cairo_surface_destroy(surface);
}
