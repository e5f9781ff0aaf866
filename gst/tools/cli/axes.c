/* Draws the frame of a plot. Lengths are in the page's pixels. */
#include "axes.h"

#include <math.h>

#define FONT_SIZE 16
#define TITLE_FONT_SIZE 20
#define MARGIN_LEFT 110
#define MARGIN_RIGHT 50
#define MARGIN_TOP 64
#define MARGIN_BOTTOM 76
#define TICK_LENGTH 6
/* The least room for a tick's label along each axis. */
#define X_TICK_SPACING 90
#define Y_TICK_SPACING 50
#define MAX_TICKS 64

#define TEXT_GREY 0.15
#define GRID_GREY 0.9

static void set_grey(cairo_t *cairo, double grey)
{
    cairo_set_source_rgb(cairo, grey, grey, grey);
}

/* Draws text that is centred vertically on `y`. `align` is the share of it that is left of `x`. */
static void draw_text(cairo_t *cairo, const char *text, double x, double y, double align)
{
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, text, &extents);
    set_grey(cairo, TEXT_GREY);
    cairo_move_to(cairo, x - align * extents.x_advance, y + 0.35 * FONT_SIZE);
    cairo_show_text(cairo, text);
    cairo_new_path(cairo);
}

cairo_t *page_new(const char *title)
{
    cairo_surface_t *surface =
        cairo_image_surface_create(CAIRO_FORMAT_RGB24, PAGE_WIDTH, PAGE_HEIGHT);
    cairo_t *cairo = cairo_create(surface);
    cairo_surface_destroy(surface);
    set_grey(cairo, 1);
    cairo_paint(cairo);
    cairo_select_font_face(cairo, "sans-serif", CAIRO_FONT_SLANT_NORMAL, CAIRO_FONT_WEIGHT_NORMAL);
    cairo_set_font_size(cairo, TITLE_FONT_SIZE);
    draw_text(cairo, title, PAGE_WIDTH / 2.0, MARGIN_TOP / 2.0, 0.5);
    cairo_set_font_size(cairo, FONT_SIZE);
    return cairo;
}

GstSample *page_finish(cairo_t *page)
{
    cairo_surface_t *surface = cairo_get_target(page);
    cairo_surface_flush(surface);
    GstSample *sample = NULL;
    if (cairo_status(page) == CAIRO_STATUS_SUCCESS) {
        g_autoptr(GstBuffer) buffer = gst_buffer_new_memdup(cairo_image_surface_get_data(surface),
                                                            (gsize)PAGE_WIDTH * PAGE_HEIGHT * 4);
        g_autoptr(GstCaps) caps = gst_caps_new_simple(
            "video/x-raw", "format", G_TYPE_STRING, "BGRx", "width", G_TYPE_INT, PAGE_WIDTH,
            "height", G_TYPE_INT, PAGE_HEIGHT, "framerate", GST_TYPE_FRACTION, 0, 1, NULL);
        GST_BUFFER_PTS(buffer) = 0;
        sample = gst_sample_new(buffer, caps, NULL, NULL);
    }
    cairo_destroy(page);
    return sample;
}

Axes axes_on_page(cairo_t *page, Axis x, Axis y)
{
    return (Axes){
        .cairo = page,
        .x = x,
        .y = y,
        .left = MARGIN_LEFT,
        .top = MARGIN_TOP,
        .width = PAGE_WIDTH - MARGIN_LEFT - MARGIN_RIGHT,
        .height = PAGE_HEIGHT - MARGIN_TOP - MARGIN_BOTTOM,
    };
}

/* Returns how far along the axis the value lies, from 0 to 1. A value outside it is moved to its
 * end. */
static double share_of(const Axis *axis, double value)
{
    double share = (value - axis->first) / (axis->last - axis->first);
    if (axis->is_log)
        share = value > 0 ? log(value / axis->first) / log(axis->last / axis->first) : 0;
    return fmin(fmax(share, 0), 1);
}

double axes_x(const Axes *axes, double value)
{
    return axes->left + share_of(&axes->x, value) * axes->width;
}

double axes_y(const Axes *axes, double value)
{
    return axes->top + (1 - share_of(&axes->y, value)) * axes->height;
}

/* Returns the smallest of 1, 2 and 5 times a power of ten that is at least `least`. */
static double round_step(double least)
{
    const double power = pow(10, floor(log10(least)));
    if (least <= power)
        return power;
    if (least <= 2 * power)
        return 2 * power;
    return least <= 5 * power ? 5 * power : 10 * power;
}

/* Returns the number of ticks. On a logarithmic axis, they stand at powers of ten. */
static int choose_ticks(const Axis *axis, double n_wanted, double ticks[MAX_TICKS])
{
    double low = fmin(axis->first, axis->last), high = fmax(axis->first, axis->last);
    if (axis->is_log) {
        low = log10(low);
        high = log10(high);
    }
    double step = round_step((high - low) / fmax(n_wanted, 2));
    if (axis->is_log || axis->is_integer)
        step = fmax(step, 1);
    int n = 0;
    for (; axis->label && n < MAX_TICKS && (ceil(low / step) + n) * step <= high; n++) {
        const double tick = (ceil(low / step) + n) * step;
        ticks[n] = axis->is_log ? pow(10, tick) : tick;
    }
    return n;
}

static void draw_line(cairo_t *cairo, double x, double y, double dx, double dy, double grey)
{
    set_grey(cairo, grey);
    cairo_move_to(cairo, floor(x) + 0.5, floor(y) + 0.5);
    cairo_rel_line_to(cairo, dx, dy);
    cairo_stroke(cairo);
}

/* Returns the width of the number. */
static double draw_number(cairo_t *cairo, const Axis *axis, double value, double x, double y,
                          double align)
{
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    g_ascii_formatd(digits, sizeof digits, axis->is_integer ? "%.0f" : "%g", value);
    draw_text(cairo, digits, x, y, align);
    cairo_text_extents_t extents;
    cairo_text_extents(cairo, digits, &extents);
    return extents.x_advance;
}

void axes_draw(const Axes *axes, bool with_grid)
{
    cairo_t *cairo = axes->cairo;
    const double bottom = axes->top + axes->height;
    double ticks[MAX_TICKS], widest = 0;
    cairo_set_line_width(cairo, 1);
    for (int i = choose_ticks(&axes->x, axes->width / X_TICK_SPACING, ticks); i-- > 0;) {
        const double x = axes_x(axes, ticks[i]);
        draw_line(cairo, x, bottom, 0, with_grid ? -axes->height : 0, GRID_GREY);
        draw_line(cairo, x, bottom, 0, TICK_LENGTH, TEXT_GREY);
        draw_number(cairo, &axes->x, ticks[i], x, bottom + TICK_LENGTH + FONT_SIZE, 0.5);
    }
    for (int i = choose_ticks(&axes->y, axes->height / Y_TICK_SPACING, ticks); i-- > 0;) {
        const double y = axes_y(axes, ticks[i]);
        draw_line(cairo, axes->left, y, with_grid ? axes->width : 0, 0, GRID_GREY);
        draw_line(cairo, axes->left, y, -TICK_LENGTH, 0, TEXT_GREY);
        widest = fmax(widest,
                      draw_number(cairo, &axes->y, ticks[i], axes->left - 2 * TICK_LENGTH, y, 1));
    }
    set_grey(cairo, TEXT_GREY);
    cairo_rectangle(cairo, floor(axes->left) + 0.5, floor(axes->top) + 0.5, round(axes->width),
                    round(axes->height));
    cairo_stroke(cairo);

    if (axes->x.label)
        draw_text(cairo, axes->x.label, axes->left + axes->width / 2, bottom + 3.2 * FONT_SIZE,
                  0.5);
    cairo_save(cairo);
    cairo_translate(cairo, axes->left - 2 * TICK_LENGTH - widest - 1.2 * FONT_SIZE,
                    axes->top + axes->height / 2);
    cairo_rotate(cairo, -G_PI / 2);
    draw_text(cairo, axes->y.label, 0, 0, 0.5);
    cairo_restore(cairo);
}
