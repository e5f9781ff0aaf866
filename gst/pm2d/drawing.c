#include "pm2d/drawing.h"

#include <cairo.h>
#include <math.h>

#include "common/outlinemeta.h"
#include "common/resultmeta.h"

typedef struct {
    double red, green, blue;
} Colour;

/* One per model. They stand out on grey, and from the axes. */
static const Colour model_colours[] = {{0.1, 0.95, 0.3}, {1, 0.8, 0.1},  {0.1, 0.9, 0.95},
                                       {1, 0.4, 0.9},    {1, 0.55, 0.2}, {0.7, 0.6, 1}};
static const Colour x_axis_colour = {1, 0.2, 0.2}, y_axis_colour = {0.25, 0.5, 1};

typedef struct {
    cairo_t *cairo;
    const ReticleImage *picture;
    double font_size;
} Canvas;

typedef struct {
    ReticlePm2dMatch pose;
    const char *name;
    Colour colour;
    const ReticlePm2dStroke *strokes;
    size_t n_strokes;
    /* In the model's pixels, from its origin: the farthest edge, and the highest on screen. */
    double radius, top;
} Part;

static void set_colour(const Canvas *canvas, Colour colour)
{
    cairo_set_source_rgb(canvas->cairo, colour.red, colour.green, colour.blue);
}

/* Strokes of the model, in the frame. */
static void draw_strokes(const Canvas *canvas, const ReticlePm2dMatch *pose,
                         const ReticlePm2dStroke *strokes, size_t n, Colour colour)
{
    cairo_t *cairo = canvas->cairo;
    cairo_save(cairo);
    cairo_translate(cairo, pose->x + 0.5, pose->y + 0.5); /* Cairo's pixel centres lie at halves */
    cairo_rotate(cairo, -pose->angle * (G_PI / 180));
    cairo_scale(cairo, pose->scale, pose->scale);
    for (size_t i = 0; i < n; i++) {
        cairo_move_to(cairo, strokes[i].x - strokes[i].dx, strokes[i].y - strokes[i].dy);
        cairo_line_to(cairo, strokes[i].x + strokes[i].dx, strokes[i].y + strokes[i].dy);
    }
    cairo_restore(cairo);
    set_colour(canvas, colour);
    cairo_stroke(cairo);
}

static void draw_axes(const Canvas *canvas, const Part *part)
{
    const float half = (float)part->radius / 4;
    draw_strokes(canvas, &part->pose, &(ReticlePm2dStroke){half, 0, half, 0}, 1, x_axis_colour);
    draw_strokes(canvas, &part->pose, &(ReticlePm2dStroke){0, half, 0, half}, 1, y_axis_colour);
}

static void draw_label(const Canvas *canvas, const Part *part)
{
    cairo_t *cairo = canvas->cairo;
    char score[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *text = g_strdup_printf(
        "%s %s", part->name, g_ascii_formatd(score, sizeof score, "%.2f", part->pose.score));
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, text, &extents);
    const double margin = canvas->font_size / 4, width = extents.x_advance + 2 * margin,
                 height = canvas->font_size + margin;
    const double left = fmax(fmin(part->pose.x - width / 2, canvas->picture->width - width), 0);
    const double top = fmax(fmin(part->pose.y + part->top * part->pose.scale - height - margin,
                                 canvas->picture->height - height),
                            0);
    cairo_set_source_rgba(cairo, 0, 0, 0, 0.65);
    cairo_rectangle(cairo, left, top, width, height);
    cairo_fill(cairo);
    set_colour(canvas, part->colour);
    cairo_move_to(cairo, left + margin, top + 0.95 * canvas->font_size);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

static Part part_at(GstBuffer *buffer, const GValue *matches, guint index)
{
    Part part = {.radius = 20};
    const char *name = gst_reticle_matches_get(matches, index, &part.pose);
    guint rank = 0;
    part.name = name ? name : "";
    part.strokes = gst_reticle_outline_find(buffer, name, &part.n_strokes, &rank);
    part.colour = model_colours[rank % G_N_ELEMENTS(model_colours)];
    const double cosine = cos(part.pose.angle * (G_PI / 180)),
                 sine = sin(part.pose.angle * (G_PI / 180));
    for (size_t i = 0; i < part.n_strokes; i++) {
        part.radius = fmax(part.radius, hypotf(part.strokes[i].x, part.strokes[i].y));
        part.top = fmin(part.top, part.strokes[i].y * cosine - part.strokes[i].x * sine);
    }
    return part;
}

bool pm2d_draw_matches(const Pm2dDrawing *drawing, GstBuffer *buffer, const ReticleImage *picture,
                       ReticleError *error)
{
    const GstStructure *fields = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    const GValue *matches = fields ? gst_structure_get_value(fields, "matches") : NULL;
    const guint n_matches = matches ? gst_value_array_get_size(matches) : 0;
    if (n_matches == 0)
        return true;

    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        picture->data, CAIRO_FORMAT_RGB24, picture->width, picture->height, (int)picture->stride);
    const double size = hypot(picture->width, picture->height);
    const Canvas canvas = {cairo_create(surface), picture, fmax(size / 80, 11)};
    cairo_set_line_width(canvas.cairo, fmax(size / 700, 1.5));
    cairo_set_antialias(canvas.cairo, CAIRO_ANTIALIAS_FAST);
    cairo_select_font_face(canvas.cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas.cairo, canvas.font_size);
    /* Labels go over all outlines, and the best match over the others. */
    Part *parts = g_new(Part, n_matches);
    for (guint i = n_matches; i-- > 0;) {
        parts[i] = part_at(buffer, matches, i);
        if (drawing->outlines)
            draw_strokes(&canvas, &parts[i].pose, parts[i].strokes, parts[i].n_strokes,
                         parts[i].colour);
        if (drawing->axes)
            draw_axes(&canvas, &parts[i]);
    }
    for (guint i = n_matches; drawing->labels && i-- > 0;)
        draw_label(&canvas, &parts[i]);
    g_free(parts);
    const cairo_status_t status = cairo_status(canvas.cairo);
    cairo_destroy(canvas.cairo);
    cairo_surface_destroy(surface);
    return status == CAIRO_STATUS_SUCCESS ||
           RETICLE_FAIL(error, UNSUPPORTED, "cannot draw on %dx%d: %s", picture->width,
                        picture->height, cairo_status_to_string(status));
}
