#include "inspectiondrawing.h"

#include <math.h>

/* Only this many labels are drawn on one part, because placing one looks at all before it. */
#define MAX_LABELS 200

static const char *const list_names[] = {"flaws", "gauges", "circles"};

static guint n_items(const GstStructure *fields, const char *name)
{
    const GValue *items = gst_structure_get_value(fields, name);
    return items && GST_VALUE_HOLDS_ARRAY(items) ? gst_value_array_get_size(items) : 0;
}

static const GValue *item_at(const GstStructure *fields, const char *name, guint index)
{
    return gst_value_array_get_value(gst_structure_get_value(fields, name), index);
}

static bool is_set(const GstStructure *fields, const char *name, gboolean otherwise)
{
    gst_structure_get_boolean(fields, name, &otherwise);
    return otherwise;
}

/* The verdict of a circle, a gauge or a flaw. */
static Pm2dVerdict verdict_of_item(const GstStructure *item)
{
    if (!is_set(item, "inspected", TRUE))
        return PM2D_INCOMPLETE;
    return is_set(item, "pass", FALSE) ? PM2D_PASSED : PM2D_FAILED;
}

Pm2dVerdict pm2d_verdict_of(const GstStructure *inspection)
{
    if (!inspection)
        return PM2D_NO_VERDICT;
    if (is_set(inspection, "pass", FALSE))
        return PM2D_PASSED;
    for (size_t list = 0; list < G_N_ELEMENTS(list_names); list++)
        for (guint i = 0; i < n_items(inspection, list_names[list]); i++)
            if (verdict_of_item(gst_value_get_structure(
                    item_at(inspection, list_names[list], i))) == PM2D_FAILED)
                return PM2D_FAILED;
    return PM2D_INCOMPLETE;
}

const char *pm2d_verdict_text(Pm2dVerdict verdict)
{
    static const char *const texts[] = {"", "PASS", "FAIL", "NOT INSPECTED"};
    return texts[verdict];
}

const double *pm2d_verdict_colour(Pm2dVerdict verdict)
{
    static const double colours[][3] = {
        {1, 1, 1}, {0.1, 0.95, 0.3}, {1, 0.25, 0.2}, {1, 0.65, 0.1}};
    return colours[verdict];
}

typedef struct {
    cairo_t *cairo;
    int width, height;
    double font_size;
    cairo_rectangle_t labels[MAX_LABELS]; /* and the small flaws, which no label may hide */
    int n_labels;
} Canvas;

static void set_colour(const Canvas *canvas, Pm2dVerdict verdict)
{
    const double *colour = pm2d_verdict_colour(verdict);
    cairo_set_source_rgb(canvas->cairo, colour[0], colour[1], colour[2]);
}

static bool is_free(const Canvas *canvas, cairo_rectangle_t box)
{
    for (int i = 0; i < canvas->n_labels; i++) {
        const cairo_rectangle_t *other = &canvas->labels[i];
        if (box.x < other->x + other->width && other->x < box.x + box.width &&
            box.y < other->y + other->height && other->y < box.y + box.height)
            return false;
    }
    return true;
}

/* Writes a text beside the box round (x, y) that has these half sides, where no other text is. */
static void draw_label(Canvas *canvas, const char *text, double x, double y, double half_width,
                       double half_height, Pm2dVerdict verdict)
{
    static const int sides[][2] = {{0, 1}, {0, -1}, {1, 0}, {-1, 0}, {0, 3}, {0, -3}};
    cairo_text_extents_t extents;
    cairo_text_extents(canvas->cairo, text, &extents);
    const double size = canvas->font_size;
    cairo_rectangle_t box = {0, 0, extents.x_advance + size / 2, 1.25 * size};
    for (size_t i = 0; i < G_N_ELEMENTS(sides) && canvas->n_labels < MAX_LABELS; i++) {
        box.x = x + sides[i][0] * (half_width + box.width / 2) - box.width / 2;
        box.y = y + CLAMP(sides[i][1], -1, 1) * half_height + (sides[i][1] - 1) * box.height / 2;
        box.x = fmax(fmin(box.x, canvas->width - box.width), 0);
        box.y = fmax(fmin(box.y, canvas->height - box.height), 0);
        if (!is_free(canvas, box))
            continue;
        canvas->labels[canvas->n_labels++] = box;
        cairo_set_source_rgba(canvas->cairo, 0, 0, 0, 0.75);
        cairo_rectangle(canvas->cairo, box.x, box.y, box.width, box.height);
        cairo_fill(canvas->cairo);
        set_colour(canvas, verdict);
        cairo_move_to(canvas->cairo, box.x + size / 4, box.y + 0.95 * size);
        cairo_show_text(canvas->cairo, text);
        cairo_new_path(canvas->cairo);
        return;
    }
}

/* Returns an item's name and value, such as "Ø 6.012" or "missing 1.4". */
static char *label_of(const GstStructure *item)
{
    const char *kind = gst_structure_get_string(item, "kind"),
               *name = kind ? kind : gst_structure_get_string(item, "name");
    double value = NAN;
    gst_structure_get_double(item, kind ? "size" : name ? "value" : "diameter", &value);
    char number[G_ASCII_DTOSTR_BUF_SIZE] = "absent";
    if (!isnan(value))
        g_ascii_formatd(number, sizeof number, kind ? "%.3g" : "%#.4g", value);
    return g_strjoin(" ", name ? name : "Ø", number, NULL);
}

static void add_ellipse(cairo_t *cairo, double x, double y, double half_width, double half_height)
{
    cairo_save(cairo);
    cairo_translate(cairo, x, y);
    cairo_scale(cairo, fmax(half_width, 1), fmax(half_height, 1));
    cairo_new_sub_path(cairo);
    cairo_arc(cairo, 0, 0, 1, 0, 2 * G_PI);
    cairo_restore(cairo);
}

/* Draws an item's mark, or else its label. A flaw's ring keeps clear of it, so that it can be seen.
 */
static void draw_item(Canvas *canvas, const GstStructure *item, bool label)
{
    const bool is_gauge = gst_structure_has_field(item, "ends");
    const char *field = is_gauge ? "ends" : "box";
    const Pm2dVerdict verdict = verdict_of_item(item);
    if (n_items(item, field) != 4 || verdict == PM2D_INCOMPLETE)
        return;
    double points[4];
    for (guint i = 0; i < 4; i++)
        points[i] = g_value_get_double(item_at(item, field, i)) + 0.5;
    const double line = cairo_get_line_width(canvas->cairo),
                 clearance = gst_structure_has_field(item, "kind") ? 3 * line : 0;
    const double x = (points[0] + points[2]) / 2, y = (points[1] + points[3]) / 2,
                 half_width = is_gauge ? 0 : fabs(points[2] - x) + clearance,
                 half_height = is_gauge ? 0 : fabs(points[3] - y) + clearance;
    if (label) {
        g_autofree char *text = label_of(item);
        draw_label(canvas, text, x, y, half_width + line, half_height + line, verdict);
        return;
    }
    if (clearance > 0 && canvas->n_labels < MAX_LABELS &&
        fmax(half_width, half_height) < 2 * canvas->font_size)
        canvas->labels[canvas->n_labels++] =
            (cairo_rectangle_t){x - half_width, y - half_height, 2 * half_width, 2 * half_height};
    if (is_gauge) {
        cairo_move_to(canvas->cairo, points[0], points[1]);
        cairo_line_to(canvas->cairo, points[2], points[3]);
        add_ellipse(canvas->cairo, points[0], points[1], line, line);
        add_ellipse(canvas->cairo, points[2], points[3], line, line);
    } else {
        add_ellipse(canvas->cairo, x, y, half_width, half_height);
    }
    set_colour(canvas, verdict);
    cairo_stroke(canvas->cairo);
}

void pm2d_draw_inspection(cairo_t *cairo, const GstStructure *inspection, int width, int height,
                          bool labels)
{
    cairo_matrix_t font;
    cairo_get_font_matrix(cairo, &font);
    Canvas canvas = {.cairo = cairo, .width = width, .height = height, .font_size = font.yy};
    /* The labels come second, so that they lie on top. */
    for (int label = 0; label <= labels; label++)
        for (size_t list = 0; list < G_N_ELEMENTS(list_names); list++)
            for (guint i = 0; i < n_items(inspection, list_names[list]); i++)
                draw_item(&canvas,
                          gst_value_get_structure(item_at(inspection, list_names[list], i)), label);
}
