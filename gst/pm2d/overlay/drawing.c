#include "drawing.h"

#include <cairo.h>
#include <math.h>

#include "explaindrawing.h"
#include "inspectiondrawing.h"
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
    double font_size, line_width; /* in pixels; small parts get less */
} Canvas;

/* A rectangle of the picture, in pixels. */
typedef struct {
    double left, top, right, bottom;
} Box;

/* A match, prepared for drawing. */
typedef struct {
    GstReticleMatch match;
    Colour colour;
    const ReticlePm2dStroke *strokes;
    size_t n_strokes;
    double transform[9]; /* from the model's pixels, counted from its origin, to the picture's */
    double radius; /* the distance of the farthest edge from the origin, in the model's pixels */
    Box box;       /* round its edges */

    char *label; /* NULL if there is no room for one */
    Box label_box;
    double font_size;
} Part;

/* The radius, in pixels, that a match with no outline is drawn with. */
#define DEFAULT_RADIUS 20
/* In pixels. Smaller text cannot be read. */
#define MIN_FONT_SIZE 10
/* Only this many of the best matches get labels, because placing one looks at every part. */
#define MAX_LABELS 500
/* A label may lie on a part whose box is this many times its own area. */
#define LARGE_PART 20

static void set_colour(const Canvas *canvas, Colour colour)
{
    cairo_set_source_rgb(canvas->cairo, colour.red, colour.green, colour.blue);
}

/* Gives the point of the picture that a point of the model lies on. Cairo's pixel centres lie at
 * halves. */
static void place_point(const Part *part, double *x, double *y)
{
    const double *m = part->transform, u = *x, v = *y, w = m[6] * u + m[7] * v + m[8];
    *x = (m[0] * u + m[1] * v + m[2]) / w + 0.5;
    *y = (m[3] * u + m[4] * v + m[5]) / w + 0.5;
}

static void add_stroke(const Canvas *canvas, const Part *part, ReticlePm2dStroke stroke)
{
    double x = stroke.x - stroke.dx, y = stroke.y - stroke.dy;
    place_point(part, &x, &y);
    cairo_move_to(canvas->cairo, x, y);
    x = stroke.x + stroke.dx;
    y = stroke.y + stroke.dy;
    place_point(part, &x, &y);
    cairo_line_to(canvas->cairo, x, y);
}

static double longer_side(Box box)
{
    return fmax(box.right - box.left, box.bottom - box.top);
}

/* Lines grow with the picture, unless they would fill a small part. */
static void end_strokes(const Canvas *canvas, const Part *part, Colour colour)
{
    cairo_set_line_width(canvas->cairo,
                         fmax(fmin(canvas->line_width, longer_side(part->box) / 25), 1));
    set_colour(canvas, colour);
    cairo_stroke(canvas->cairo);
}

static void draw_outline(const Canvas *canvas, const Part *part)
{
    for (int found = 0; found <= 1; found++) {
        for (size_t i = 0; i < part->n_strokes; i++)
            if (reticle_pm2d_stroke_found(&part->match.outline->evidence, i, part->n_strokes) ==
                found)
                add_stroke(canvas, part, part->strokes[i]);
        end_strokes(canvas, part, found ? part->colour : missing_colour);
    }
}

static void draw_axes(const Canvas *canvas, const Part *part)
{
    const float half = (float)part->radius / 4;
    add_stroke(canvas, part, (ReticlePm2dStroke){half, 0, half, 0});
    end_strokes(canvas, part, x_axis_colour);
    const bool has_y_up = part->match.outline && part->match.outline->has_y_up;
    add_stroke(canvas, part, (ReticlePm2dStroke){0, has_y_up ? -half : half, 0, half});
    end_strokes(canvas, part, y_axis_colour);
}

/* Returns the box of a text whose top left corner is at (0, 0). */
static Box measure_text(const Canvas *canvas, const char *text, double font_size)
{
    cairo_text_extents_t extents;
    cairo_set_font_size(canvas->cairo, font_size);
    cairo_text_extents(canvas->cairo, text, &extents);
    return (Box){0, 0, extents.x_advance + font_size / 2, 1.25 * font_size};
}

static void draw_text(const Canvas *canvas, const char *text, Box box, double font_size,
                      Colour colour)
{
    cairo_t *cairo = canvas->cairo;
    cairo_set_source_rgba(cairo, 0, 0, 0, 0.65);
    cairo_rectangle(cairo, box.left, box.top, box.right - box.left, box.bottom - box.top);
    cairo_fill(cairo);
    set_colour(canvas, colour);
    cairo_set_font_size(cairo, font_size);
    cairo_move_to(cairo, box.left + font_size / 4, box.top + 0.95 * font_size);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

static bool boxes_overlap(Box a, Box b)
{
    return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}

static double area_of(Box box)
{
    return (box.right - box.left) * (box.bottom - box.top);
}

/* Returns whether a label in `box` would hide no small part and no other label. */
static bool is_free(const GArray *parts, Box box)
{
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = &g_array_index(parts, Part, i);
        if ((part->label && boxes_overlap(box, part->label_box)) ||
            (area_of(part->box) < LARGE_PART * area_of(box) && boxes_overlap(box, part->box)))
            return false;
    }
    return true;
}

/* Tries the places above, below, to the right and to the left of a part, each moved inside the
 * picture if need be. */
static bool place_text(const Canvas *canvas, const GArray *parts, Part *part, const char *text)
{
    const Box size = measure_text(canvas, text, part->font_size), round = part->box;
    const double gap = part->font_size / 4, x = (round.left + round.right - size.right) / 2,
                 y = (round.top + round.bottom - size.bottom) / 2;
    const double corners[4][2] = {{x, round.top - gap - size.bottom},
                                  {x, round.bottom + gap},
                                  {round.right + gap, y},
                                  {round.left - gap - size.right, y}};
    for (size_t i = 0; i < G_N_ELEMENTS(corners); i++) {
        const double left = fmax(fmin(corners[i][0], canvas->picture->width - size.right), 0),
                     top = fmax(fmin(corners[i][1], canvas->picture->height - size.bottom), 0);
        part->label_box = (Box){left, top, left + size.right, top + size.bottom};
        if (is_free(parts, part->label_box)) {
            part->label = g_strdup(text);
            return true;
        }
    }
    return false;
}

/* A label has the model's name, the part's id and the score or the verdict. Where that does not
 * fit, or is much wider than the part, it has only the verdict, the id or the score. */
static void place_label(const Canvas *canvas, const GArray *parts, Part *part)
{
    char score[G_ASCII_DTOSTR_BUF_SIZE], id[32] = "";
    g_ascii_formatd(score, sizeof score, "%.2f", part->match.pose.score);
    if (part->match.inspection)
        g_strlcpy(score, pm2d_verdict_text(pm2d_verdict_of(part->match.inspection)), sizeof score);
    if (part->match.id)
        g_snprintf(id, sizeof id, "#%" G_GUINT64_FORMAT, part->match.id);
    g_autofree char *whole = g_strconcat(part->match.model, " ", id, *id ? " " : "", score, NULL);
    /* Text of half the usual size can still be read when the whole picture is on a screen. */
    part->font_size = CLAMP(longer_side(part->box) / 3, fmax(canvas->font_size / 2, MIN_FONT_SIZE),
                            canvas->font_size);
    const bool is_too_wide = parts->len > 1 && measure_text(canvas, whole, part->font_size).right >
                                                   3 * longer_side(part->box);
    if (is_too_wide || !place_text(canvas, parts, part, whole))
        place_text(canvas, parts, part, *id && !part->match.inspection ? id : score);
}

/* Gives a match's transform, moved to start from the model's origin as strokes do. Returns false if
 * it has none. */
static bool take_transform(const GstReticleMatch *match, double *transform)
{
    const double *m = match->details.transform, x = match->pose.x, y = match->pose.y;
    const double a = m[0] - x * m[6], b = m[1] - x * m[7], c = m[3] - y * m[6], d = m[4] - y * m[7];
    /* The origin (u, v) is the point that the transform takes to (x, y). */
    const double e = x * m[8] - m[2], f = y * m[8] - m[5], determinant = a * d - b * c;
    if (!match->has_details || !isnormal(determinant))
        return false;
    const double u = (e * d - b * f) / determinant, v = (a * f - e * c) / determinant;
    memcpy(transform, m, 9 * sizeof *m);
    for (int first = 0; first < 9; first += 3)
        transform[first + 2] += m[first] * u + m[first + 1] * v;
    return true;
}

static void set_transform(Part *part)
{
    if (take_transform(&part->match, part->transform))
        return;
    const ReticlePm2dMatch *pose = &part->match.pose;
    const double cosine = pose->scale * cos(pose->angle * (G_PI / 180)),
                 sine = pose->scale * sin(pose->angle * (G_PI / 180)),
                 y_sign = part->match.mirrored ? -1 : 1;
    const double similarity[9] = {
        cosine, y_sign * sine, pose->x, -sine, y_sign * cosine, pose->y, 0, 0, 1};
    memcpy(part->transform, similarity, sizeof similarity);
}

static Part prepare_part(const GstReticleMatch *match)
{
    const double x = match->pose.x, y = match->pose.y, reach = DEFAULT_RADIUS / 2.0;
    Part part = {.match = *match,
                 .radius = DEFAULT_RADIUS,
                 .box = {x - reach, y - reach, x + reach, y + reach},
                 .colour = model_colours[0]};
    set_transform(&part);
    if (!match->outline || g_bytes_get_size(match->outline->strokes) == 0)
        return part;
    part.strokes = g_bytes_get_data(match->outline->strokes, NULL);
    part.n_strokes = g_bytes_get_size(match->outline->strokes) / sizeof *part.strokes;
    part.colour = model_colours[match->outline->model_index % G_N_ELEMENTS(model_colours)];
    if (match->inspection) {
        const double *colour = pm2d_verdict_colour(pm2d_verdict_of(match->inspection));
        part.colour = (Colour){colour[0], colour[1], colour[2]};
    }
    part.radius = 0;
    part.box = (Box){INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (size_t i = 0; i < part.n_strokes; i++) {
        double u = part.strokes[i].x, v = part.strokes[i].y;
        part.radius = fmax(part.radius, hypot(u, v));
        place_point(&part, &u, &v);
        part.box = (Box){fmin(part.box.left, u), fmin(part.box.top, v), fmax(part.box.right, u),
                         fmax(part.box.bottom, v)};
    }
    return part;
}

static void part_clear(gpointer part)
{
    g_free(((Part *)part)->label);
}

/* Cairo's surfaces are limited to 32,767 pixels a side and 2 GiB, so the picture is drawn in tiles
 * of this many pixels a side. */
#define TILE_SIDE 4096

static cairo_status_t draw_tile(const Pm2dDrawing *drawing, GstBuffer *buffer, GArray *parts,
                                const char *notice, const ReticleImage *picture, int x, int y)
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
    const Canvas canvas = {cairo_create(surface), picture, fmax(size / 80, 11),
                           fmax(size / 700, 1.5)};
    cairo_set_antialias(canvas.cairo, CAIRO_ANTIALIAS_FAST);
    cairo_select_font_face(canvas.cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL,
                           CAIRO_FONT_WEIGHT_NORMAL);
    /* The labels are placed once, with the first tile. Better matches choose first. */
    for (guint i = 0; drawing->labels && x == 0 && y == 0 && i < MIN(parts->len, MAX_LABELS); i++)
        place_label(&canvas, parts, &g_array_index(parts, Part, i));
    /* The best match is drawn last, so it lies on top. Labels lie on top of all outlines. */
    for (guint i = parts->len; i-- > 0;) {
        if (drawing->outlines)
            draw_outline(&canvas, &g_array_index(parts, Part, i));
        if (drawing->axes)
            draw_axes(&canvas, &g_array_index(parts, Part, i));
    }
    cairo_set_font_size(canvas.cairo, fmax(0.7 * canvas.font_size, MIN_FONT_SIZE));
    cairo_set_line_width(canvas.cairo, canvas.line_width);
    for (guint i = 0; i < parts->len; i++) {
        const GstStructure *inspection = g_array_index(parts, Part, i).match.inspection;
        if (inspection)
            pm2d_draw_inspection(canvas.cairo, inspection, picture->width, picture->height,
                                 drawing->labels);
    }
    for (guint i = 0; i < parts->len; i++) {
        const Part *part = &g_array_index(parts, Part, i);
        if (part->label)
            draw_text(&canvas, part->label, part->label_box, part->font_size, part->colour);
    }
    if (notice)
        draw_text(&canvas, notice, measure_text(&canvas, notice, canvas.font_size),
                  canvas.font_size, notice_colour);
    cairo_set_font_size(canvas.cairo, canvas.font_size);
    cairo_set_line_width(canvas.cairo, canvas.line_width);
    pm2d_draw_explanation(canvas.cairo, buffer, picture->width, picture->height, drawing->labels);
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
    if (matches->len == 0 && !notice && !pm2d_explanation_of(buffer))
        return true;

    g_autoptr(GArray) parts = g_array_new(FALSE, FALSE, sizeof(Part));
    g_array_set_clear_func(parts, part_clear);
    for (guint i = 0; i < matches->len; i++) {
        const Part part = prepare_part(&g_array_index(matches, GstReticleMatch, i));
        g_array_append_val(parts, part);
    }
    cairo_status_t status = CAIRO_STATUS_SUCCESS;
    for (int y = 0; y < picture->height; y += TILE_SIDE)
        for (int x = 0; x < picture->width && status == CAIRO_STATUS_SUCCESS; x += TILE_SIDE)
            status = draw_tile(drawing, buffer, parts, notice, picture, x, y);
    if (status != CAIRO_STATUS_SUCCESS)
        return RETICLE_FAIL(error, UNSUPPORTED, "cannot draw on %dx%d: %s", picture->width,
                            picture->height, cairo_status_to_string(status));
    return true;
}
