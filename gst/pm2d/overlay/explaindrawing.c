#include "explaindrawing.h"

#include <math.h>

#include "../explainresult.h"
#include "meta/poses.h"

static const GstStructure *structure_in(const GstStructure *fields, const char *name)
{
    const GValue *value = fields ? gst_structure_get_value(fields, name) : NULL;
    return value && GST_VALUE_HOLDS_STRUCTURE(value) ? gst_value_get_structure(value) : NULL;
}

const GstStructure *pm2d_explanation_of(GstBuffer *buffer)
{
    return structure_in(gst_reticle_meta_get(buffer, GST_RETICLE_META_MATCH), "explanation");
}

/* Returns the map that takes the unit square to three of a pose's corners. */
static cairo_matrix_t spanned_by(const double corners[4][2])
{
    return (cairo_matrix_t){corners[1][0] - corners[0][0],
                            corners[1][1] - corners[0][1],
                            corners[3][0] - corners[0][0],
                            corners[3][1] - corners[0][1],
                            corners[0][0],
                            corners[0][1]};
}

/* Strokes the path in a colour, over a dark border that sets it off from any background. */
static void stroke(cairo_t *cairo, double red, double green, double blue)
{
    const double width = cairo_get_line_width(cairo);
    cairo_set_source_rgba(cairo, 0, 0, 0, 0.6);
    cairo_set_line_width(cairo, 2 * width);
    cairo_stroke_preserve(cairo);
    cairo_set_source_rgb(cairo, red, green, blue);
    cairo_set_line_width(cairo, width);
    cairo_stroke(cairo);
}

/* The found edges are orange, so that nobody takes the pose for a match. The others are pink. */
static void draw_contour(cairo_t *cairo, const Pm2dContour *contour, const ReticlePm2dMatch *pose)
{
    /* The frame may have been scaled or flipped since the search, and the pose with it. */
    cairo_matrix_t moved = spanned_by(contour->corners);
    const cairo_matrix_t present = spanned_by(pose->corners);
    if (cairo_matrix_invert(&moved) != CAIRO_STATUS_SUCCESS)
        return;
    cairo_matrix_multiply(&moved, &moved, &present);
    for (int found = 1; found >= 0; found--) {
        for (size_t i = 0; i < contour->n_segments; i++) {
            Pm2dSegment segment = contour->segments[i];
            if (segment.found != found)
                continue;
            cairo_new_sub_path(cairo);
            for (int end = 0; end < 2; end++) {
                cairo_matrix_transform_point(&moved, &segment.x[end], &segment.y[end]);
                /* Cairo's pixel centres lie at halves. */
                cairo_line_to(cairo, segment.x[end] + 0.5, segment.y[end] + 0.5);
            }
        }
        stroke(cairo, 1, found ? 0.7 : 0.1, found ? 0.1 : 0.6);
    }
}

static void draw_point(cairo_t *cairo, double x, double y)
{
    const double arm = 4 * cairo_get_line_width(cairo);
    cairo_move_to(cairo, x + 0.5 - arm, y + 0.5);
    cairo_rel_line_to(cairo, 2 * arm, 0);
    cairo_move_to(cairo, x + 0.5, y + 0.5 - arm);
    cairo_rel_line_to(cairo, 0, 2 * arm);
    stroke(cairo, 1, 1, 1);
}

static void append_number(GString *text, const char *format, double number)
{
    char written[G_ASCII_DTOSTR_BUF_SIZE];
    g_string_append(text, g_ascii_formatd(written, sizeof written, format, number));
}

static void append_scalar(GString *text, const GValue *value)
{
    if (G_VALUE_HOLDS_DOUBLE(value)) {
        append_number(text, "%g", g_value_get_double(value));
        return;
    }
    g_autofree char *written = gst_value_serialize(value);
    g_string_append(text, written ? written : "");
}

static gboolean append_setting(GQuark name, const GValue *value, gpointer text)
{
    g_string_append_printf(text, " %s=", g_quark_to_string(name));
    if (!GST_VALUE_HOLDS_ARRAY(value)) {
        append_scalar(text, value);
        return TRUE;
    }
    for (guint i = 0; i < gst_value_array_get_size(value); i++) {
        g_string_append(text, i ? "," : "<");
        append_scalar(text, gst_value_array_get_value(value, i));
    }
    g_string_append(text, ">");
    return TRUE;
}

/* Returns the caption's paragraphs, separated by line feeds. `pose` may be NULL. */
static char *caption_of(const GstStructure *fields, const ReticlePm2dMatch *pose)
{
    const char *reason = gst_structure_get_string(fields, "reason");
    GString *text = g_string_new(reason);
    if (pose) {
        g_string_append(text, "\nScore ");
        append_number(text, "%.2f", pose->score);
        g_string_append(text, ", angle ");
        append_number(text, "%.1f", pose->angle);
        g_string_append(text, ", scale ");
        append_number(text, "%.3f", pose->scale);
    }
    const GstStructure *advice = structure_in(fields, "advice");
    if (advice && gst_structure_n_fields(advice) > 0) {
        g_string_append(text, "\nFound with");
        gst_structure_foreach(advice, append_setting, text);
    }
    return g_string_free(text, FALSE);
}

static double width_of(cairo_t *cairo, const char *text)
{
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, text, &extents);
    return extents.x_advance;
}

/* Breaks the text's lines at spaces, so that they are no wider than `width` where they can be. */
static void wrap(cairo_t *cairo, char *text, double width)
{
    char *line = text, *space = NULL;
    for (char *at = text;; at++) {
        const char own = *at;
        if (own != ' ' && own != '\n' && own != '\0')
            continue;
        *at = '\0';
        if (space && width_of(cairo, line) > width) {
            *space = '\n';
            line = space + 1;
        }
        *at = own;
        if (own == '\0')
            return;
        space = own == ' ' ? at : NULL;
        line = own == '\n' ? at + 1 : line;
    }
}

void pm2d_draw_caption(cairo_t *cairo, char *caption, const double colour[3], int width, int height,
                       double y)
{
    cairo_font_extents_t font;
    cairo_font_extents(cairo, &font);
    const double margin = font.height / 3;
    wrap(cairo, caption, width - 2 * margin);
    g_auto(GStrv) lines = g_strsplit(caption, "\n", 0);
    double widest = 0;
    for (char **line = lines; *line; line++)
        widest = fmax(widest, width_of(cairo, *line));
    const double box_height = g_strv_length(lines) * font.height + 2 * margin;
    const double top = y < height / 2.0 ? height - box_height : 0;
    cairo_set_source_rgba(cairo, 0, 0, 0, 0.75);
    cairo_rectangle(cairo, 0, top, widest + 2 * margin, box_height);
    cairo_fill(cairo);
    cairo_set_source_rgb(cairo, colour[0], colour[1], colour[2]);
    for (int i = 0; lines[i]; i++) {
        cairo_move_to(cairo, margin, top + margin + font.ascent + i * font.height);
        cairo_show_text(cairo, lines[i]);
    }
    cairo_new_path(cairo);
}

void pm2d_draw_explanation(cairo_t *cairo, GstBuffer *buffer, int width, int height, bool labels)
{
    const GstStructure *fields = pm2d_explanation_of(buffer);
    double x, y;
    if (!fields || !gst_structure_get(fields, "x", G_TYPE_DOUBLE, &x, "y", G_TYPE_DOUBLE, &y, NULL))
        return;
    const GstStructure *entry = structure_in(fields, "match");
    const Pm2dContour *contour = pm2d_contour_get(buffer);
    ReticlePm2dMatch pose;
    if (entry) {
        g_auto(GValue) matches = G_VALUE_INIT;
        gst_value_array_append_value(gst_value_array_init(&matches, 1),
                                     gst_structure_get_value(fields, "match"));
        gst_reticle_matches_get(&matches, 0, &pose);
    }
    /* A part that was found is drawn as the match that it is. */
    if (entry && contour && gst_structure_get_string(fields, "lost-at"))
        draw_contour(cairo, contour, &pose);
    draw_point(cairo, x, y);
    if (!labels)
        return;
    g_autofree char *caption = caption_of(fields, entry ? &pose : NULL);
    pm2d_draw_caption(cairo, caption, (double[]){1, 0.8, 0.4}, width, height, y);
}
