/* Draws on the picture of a detector frame with cairo. The canvas is shifted by half a pixel, so
 * that the first pixel's centre is at (0, 0), as it is for spots and for the geometry. */
#include "annotations.h"

#include <cairo.h>
#include <math.h>

/* Cairo's surfaces are limited to 32,767 pixels a side, so the picture is drawn in tiles of this
 * many pixels a side. */
#define TILE_SIDE 4096
/* Cairo's coordinates overflow at 2^23, so a ring is broken off before it gets that far. */
#define MAX_COORDINATE 1e6
#define RING_STEPS 1440
#define N_AUTOMATIC_RINGS 4

typedef struct {
    double red, green, blue;
} Colour;

static const Colour spot_colour = {0.2, 1, 0.3}, beam_colour = {1, 0.25, 0.25},
                    ring_colour = {0.35, 0.75, 1};

typedef struct {
    cairo_t *cairo;
    const Annotations *annotations;
    int width, height;
    double unit; /* the width of a line, which grows with the picture */
} Canvas;

static void set_colour(const Canvas *canvas, Colour colour)
{
    if (canvas->annotations->blue_first)
        cairo_set_source_rgb(canvas->cairo, colour.red, colour.green, colour.blue);
    else
        cairo_set_source_rgb(canvas->cairo, colour.blue, colour.green, colour.red);
}

/* Each circle leaves its spot's pixels clear. */
static void draw_spots(const Canvas *canvas, const GValue *spots)
{
    set_colour(canvas, spot_colour);
    for (guint i = 0; i < gst_value_array_get_size(spots); i++) {
        const GstStructure *spot = gst_value_get_structure(gst_value_array_get_value(spots, i));
        double x, y;
        guint64 size = 1;
        gst_structure_get_uint64(spot, "size", &size);
        if (!gst_structure_get_double(spot, "x", &x) || !gst_structure_get_double(spot, "y", &y))
            continue;
        cairo_arc(canvas->cairo, x, y, sqrt((double)size / G_PI) + 4 * canvas->unit, 0, 2 * G_PI);
        cairo_stroke(canvas->cairo);
    }
}

static bool is_drawable(double x, double y)
{
    return fabs(x) < MAX_COORDINATE && fabs(y) < MAX_COORDINATE;
}

static void draw_beam(const Canvas *canvas)
{
    double x, y;
    if (!reticle_geometry_beam(canvas->annotations->geometry, &x, &y) || !is_drawable(x, y))
        return;
    const double arm = 9 * canvas->unit;
    set_colour(canvas, beam_colour);
    cairo_move_to(canvas->cairo, x - arm, y);
    cairo_rel_line_to(canvas->cairo, 2 * arm, 0);
    cairo_move_to(canvas->cairo, x, y - arm);
    cairo_rel_line_to(canvas->cairo, 0, 2 * arm);
    cairo_stroke(canvas->cairo);
}

/* The text is centred on (x, y), on a black box. */
static void draw_label(const Canvas *canvas, const char *text, const cairo_text_extents_t *extents,
                       double x, double y)
{
    const double pad = 2 * canvas->unit;
    const double left = x - extents->width / 2, top = y - extents->height / 2;
    cairo_set_source_rgb(canvas->cairo, 0, 0, 0);
    cairo_rectangle(canvas->cairo, left - pad, top - pad, extents->width + 2 * pad,
                    extents->height + 2 * pad);
    cairo_fill(canvas->cairo);
    set_colour(canvas, ring_colour);
    cairo_move_to(canvas->cairo, left - extents->x_bearing, top - extents->y_bearing);
    cairo_show_text(canvas->cairo, text);
    cairo_new_path(canvas->cairo);
}

/* The label goes at the ring's first point, from the upper right on, that leaves it room. */
static void draw_ring(const Canvas *canvas, double resolution)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text =
        g_strconcat(g_ascii_formatd(digits, sizeof digits, "%.4g", resolution), " Å", NULL);
    cairo_text_extents_t extents;
    cairo_text_extents(canvas->cairo, text, &extents);
    double label_x = NAN, label_y = NAN;
    for (int step = 0; step <= RING_STEPS; step++) {
        const double azimuth = 2 * G_PI * step / RING_STEPS - G_PI / 4;
        double x, y;
        if (!reticle_geometry_ring_point(canvas->annotations->geometry, resolution, azimuth, &x,
                                         &y) ||
            !is_drawable(x, y)) {
            cairo_new_sub_path(canvas->cairo);
            continue;
        }
        cairo_line_to(canvas->cairo, x, y);
        if (isnan(label_x) && x > extents.width && x < canvas->width - extents.width &&
            y > extents.height && y < canvas->height - extents.height) {
            label_x = x;
            label_y = y;
        }
    }
    set_colour(canvas, ring_colour);
    cairo_stroke(canvas->cairo);
    if (!isnan(label_x))
        draw_label(canvas, text, &extents, label_x, label_y);
}

static cairo_status_t draw_tile(const Annotations *annotations, const ReticleImage *picture, int x,
                                int y)
{
    const ReticleImage tile = reticle_image_crop(picture, x, y, MIN(TILE_SIDE, picture->width - x),
                                                 MIN(TILE_SIDE, picture->height - y));
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        tile.data, CAIRO_FORMAT_ARGB32, tile.width, tile.height, (int)tile.stride);
    cairo_surface_set_device_offset(surface, -x, -y);
    const Canvas canvas = {cairo_create(surface), annotations, picture->width, picture->height,
                           fmax(MIN(picture->width, picture->height) / 700.0, 1)};
    cairo_translate(canvas.cairo, 0.5, 0.5);
    cairo_set_line_width(canvas.cairo, canvas.unit);
    cairo_select_font_face(canvas.cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas.cairo, 13 * canvas.unit);
    for (guint i = 0; i < annotations->n_rings; i++)
        draw_ring(&canvas, annotations->rings[i]);
    if (annotations->has_beam)
        draw_beam(&canvas);
    if (annotations->spots)
        draw_spots(&canvas, annotations->spots);
    const cairo_status_t status = cairo_status(canvas.cairo);
    cairo_destroy(canvas.cairo);
    cairo_surface_destroy(surface);
    return status;
}

bool annotations_draw(const Annotations *annotations, const ReticleImage *picture,
                      ReticleError *error)
{
    if (!annotations->spots && !annotations->has_beam && annotations->n_rings == 0)
        return true;
    for (int y = 0; y < picture->height; y += TILE_SIDE) {
        for (int x = 0; x < picture->width; x += TILE_SIDE) {
            const cairo_status_t status = draw_tile(annotations, picture, x, y);
            if (status != CAIRO_STATUS_SUCCESS)
                return RETICLE_FAIL(error, NO_MEMORY, "drawing failed: %s",
                                    cairo_status_to_string(status));
        }
    }
    return true;
}

static double round_to_two_digits(double value)
{
    const double step = pow(10, floor(log10(value)) - 1);
    return round(value / step) * step;
}

/* The rings pass through evenly spaced points on the line from the frame's point that is nearest to
 * the beam to the corner that is farthest from it. */
void annotations_choose_rings(Annotations *annotations, int width, int height)
{
    double x = 0, y = 0;
    reticle_geometry_beam(annotations->geometry, &x, &y);
    const double near_x = CLAMP(x, 0, width), near_y = CLAMP(y, 0, height);
    const double far_x = near_x < width / 2.0 ? width : 0,
                 far_y = near_y < height / 2.0 ? height : 0;
    annotations->n_rings = 0;
    for (int i = 1; i <= N_AUTOMATIC_RINGS; i++) {
        const double share = i / (N_AUTOMATIC_RINGS + 1.0);
        const double resolution =
            reticle_geometry_resolution(annotations->geometry, near_x + share * (far_x - near_x),
                                        near_y + share * (far_y - near_y));
        if (isfinite(resolution))
            annotations->rings[annotations->n_rings++] = round_to_two_digits(resolution);
    }
}
