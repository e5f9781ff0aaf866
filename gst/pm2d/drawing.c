#include "drawing.h"

#include <cairo.h>
#include <math.h>

#include "meta/matchmeta.h"
#include "meta/resultmeta.h"

typedef struct {
    double red, green, blue;
} Colour;

/* The models take these colours in turn. They stand out against grey and against `missing_colour`.
 */
static const Colour model_colours[] = {{0.1, 0.95, 0.3}, {1, 0.9, 0.1}, {0.1, 0.9, 0.95},
                                       {0.7, 0.6, 1},    {0.7, 1, 0.6}, {0.3, 0.65, 1}};
static const Colour missing_colour = {1, 0.1, 0.45}, notice_colour = {1, 0.6, 0.2};
static const Colour x_axis_colour = {1, 0.2, 0.2}, y_axis_colour = {0.25, 0.5, 1};

typedef struct {
    cairo_t *cairo;
    const ReticleImage *picture;
    double font_size;
} Canvas;

/* A match, prepared for drawing. */
typedef struct {
    GstReticleMatch match;
    Colour colour;
    const ReticlePm2dStroke *strokes;
    size_t n_strokes;
    /* Both in the model's pixels, from its origin: the distance of the farthest edge, and the y of
     * the edge that is highest on the screen. */
    double radius, top;
} Part;

static void set_colour(const Canvas *canvas, Colour colour)
{
    cairo_set_source_rgb(canvas->cairo, colour.red, colour.green, colour.blue);
}

/* Between this call and end_strokes(), coordinates are the model's own pixels. */
static void begin_strokes(const Canvas *canvas, const GstReticleMatch *match)
{
    const ReticlePm2dMatch *pose = &match->pose;
    cairo_t *cairo = canvas->cairo;
    cairo_save(cairo);
    cairo_translate(cairo, pose->x + 0.5, pose->y + 0.5); /* Cairo's pixel centres lie at halves */
    cairo_rotate(cairo, -pose->angle * (G_PI / 180));
    cairo_scale(cairo, pose->scale, match->mirrored ? -pose->scale : pose->scale);
}

static void add_stroke(const Canvas *canvas, ReticlePm2dStroke stroke)
{
    cairo_move_to(canvas->cairo, stroke.x - stroke.dx, stroke.y - stroke.dy);
    cairo_line_to(canvas->cairo, stroke.x + stroke.dx, stroke.y + stroke.dy);
}

static void end_strokes(const Canvas *canvas, Colour colour)
{
    cairo_restore(canvas->cairo);
    set_colour(canvas, colour);
    cairo_stroke(canvas->cairo);
}

static void draw_outline(const Canvas *canvas, const Part *part)
{
    for (int found = 0; found <= 1; found++) {
        begin_strokes(canvas, &part->match);
        for (size_t i = 0; i < part->n_strokes; i++)
            if (reticle_pm2d_stroke_found(&part->match.outline->evidence, i, part->n_strokes) ==
                found)
                add_stroke(canvas, part->strokes[i]);
        end_strokes(canvas, found ? part->colour : missing_colour);
    }
}

static void draw_axes(const Canvas *canvas, const Part *part)
{
    const float half = (float)part->radius / 4;
    begin_strokes(canvas, &part->match);
    add_stroke(canvas, (ReticlePm2dStroke){half, 0, half, 0});
    end_strokes(canvas, x_axis_colour);
    begin_strokes(canvas, &part->match);
    add_stroke(canvas, (ReticlePm2dStroke){0, half, 0, half});
    end_strokes(canvas, y_axis_colour);
}

/* Writes the text centred above (x, y), moved inside the picture if need be. */
static void draw_text(const Canvas *canvas, const char *text, double x, double y, Colour colour)
{
    cairo_t *cairo = canvas->cairo;
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, text, &extents);
    const double margin = canvas->font_size / 4, width = extents.x_advance + 2 * margin,
                 height = canvas->font_size + margin;
    const double left = fmax(fmin(x - width / 2, canvas->picture->width - width), 0);
    const double top = fmax(fmin(y - height - margin, canvas->picture->height - height), 0);
    cairo_set_source_rgba(cairo, 0, 0, 0, 0.65);
    cairo_rectangle(cairo, left, top, width, height);
    cairo_fill(cairo);
    set_colour(canvas, colour);
    cairo_move_to(cairo, left + margin, top + 0.95 * canvas->font_size);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

static void draw_label(const Canvas *canvas, const Part *part)
{
    char score[G_ASCII_DTOSTR_BUF_SIZE];
    g_autoptr(GString) text = g_string_new(part->match.model);
    if (part->match.id)
        g_string_append_printf(text, " #%" G_GUINT64_FORMAT, part->match.id);
    g_string_append_printf(text, " %s",
                           g_ascii_formatd(score, sizeof score, "%.2f", part->match.pose.score));
    draw_text(canvas, text->str, part->match.pose.x,
              part->match.pose.y + part->top * part->match.pose.scale, part->colour);
}

static Part prepare_part(const GstReticleMatch *match)
{
    /* A match with no outline still gets axes and a label, as for a part of this radius. */
    Part part = {.match = *match, .radius = 20, .colour = model_colours[0]};
    if (!match->outline)
        return part;
    part.strokes = g_bytes_get_data(match->outline->strokes, NULL);
    part.n_strokes = g_bytes_get_size(match->outline->strokes) / sizeof *part.strokes;
    part.colour = model_colours[match->outline->model_index % G_N_ELEMENTS(model_colours)];
    const double cosine = cos(match->pose.angle * (G_PI / 180)),
                 sine = sin(match->pose.angle * (G_PI / 180)), y_sign = match->mirrored ? -1 : 1;
    for (size_t i = 0; i < part.n_strokes; i++) {
        part.radius = fmax(part.radius, hypotf(part.strokes[i].x, part.strokes[i].y));
        part.top = fmin(part.top, y_sign * part.strokes[i].y * cosine - part.strokes[i].x * sine);
    }
    return part;
}

/* Cairo's surfaces are limited to 32,767 pixels a side and 2 GiB, so the picture is drawn in tiles
 * of this many pixels a side. */
#define TILE_SIDE 4096

static cairo_status_t draw_tile(const Pm2dDrawing *drawing, const GArray *parts, const char *notice,
                                const ReticleImage *picture, int x, int y)
{
    const ReticleImage tile = reticle_image_crop(picture, x, y, MIN(TILE_SIDE, picture->width - x),
                                                 MIN(TILE_SIDE, picture->height - y));
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        tile.data, CAIRO_FORMAT_RGB24, tile.width, tile.height, (int)tile.stride);
    cairo_surface_set_device_offset(surface, -x, -y);
    /* Lines and text grow with the picture's diagonal. A long, thin line-scan picture is limited by
     * its short side instead. */
    const double size =
        fmin(hypot(picture->width, picture->height), 4.0 * MIN(picture->width, picture->height));
    const Canvas canvas = {cairo_create(surface), picture, fmax(size / 80, 11)};
    cairo_set_line_width(canvas.cairo, fmax(size / 700, 1.5));
    cairo_set_antialias(canvas.cairo, CAIRO_ANTIALIAS_FAST);
    cairo_select_font_face(canvas.cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(canvas.cairo, canvas.font_size);
    /* The best match is drawn last, so it lies on top. Labels lie on top of all outlines. */
    for (guint i = parts->len; i-- > 0;) {
        if (drawing->outlines)
            draw_outline(&canvas, &g_array_index(parts, Part, i));
        if (drawing->axes)
            draw_axes(&canvas, &g_array_index(parts, Part, i));
    }
    for (guint i = parts->len; drawing->labels && i-- > 0;)
        draw_label(&canvas, &g_array_index(parts, Part, i));
    if (notice)
        draw_text(&canvas, notice, 0, 0, notice_colour);
    const cairo_status_t status = cairo_status(canvas.cairo);
    cairo_destroy(canvas.cairo);
    cairo_surface_destroy(surface);
    return status;
}

/* The text that tells that the search was cut short, or NULL. */
static const char *notice_for(GstBuffer *buffer)
{
    const GstStructure *fields = gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH);
    if (fields && gst_structure_has_field(fields, "timed-out"))
        return "The search ended at its timeout";
    if (fields && gst_structure_has_field(fields, "work-limited"))
        return "The search ended at its work-limit";
    return NULL;
}

bool pm2d_draw_matches(const Pm2dDrawing *drawing, GstBuffer *buffer, const ReticleImage *picture,
                       ReticleError *error)
{
    g_autoptr(GArray) matches = gst_reticle_matches_read(buffer);
    const char *notice = drawing->labels ? notice_for(buffer) : NULL;
    if (matches->len == 0 && !notice)
        return true;

    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    for (guint i = 0; i < matches->len; i++) {
        const Part part = prepare_part(&g_array_index(matches, GstReticleMatch, i));
        g_array_append_val(parts, part);
    }
    cairo_status_t status = CAIRO_STATUS_SUCCESS;
    for (int y = 0; y < picture->height; y += TILE_SIDE)
        for (int x = 0; x < picture->width && status == CAIRO_STATUS_SUCCESS; x += TILE_SIDE)
            status = draw_tile(drawing, parts, notice, picture, x, y);
    if (status != CAIRO_STATUS_SUCCESS)
        return RETICLE_FAIL(error, UNSUPPORTED, "cannot draw on %dx%d: %s", picture->width,
                            picture->height, cairo_status_to_string(status));
    return true;
}
