/* The frame of a plot, drawn with cairo: the page, a title, and two axes with ticks and labels. */
#pragma once

#include <cairo.h>
#include <gst/gst.h>
#include <stdbool.h>

#define PAGE_WIDTH 1200
#define PAGE_HEIGHT 720

typedef struct {
    const char *label;
    double first, last; /* the values at the left or bottom, and at the right or top; not equal */
    bool is_log;        /* both values are then above 0 */
    bool is_integer;    /* ticks stand only at whole numbers */
} Axis;

/* The rectangle is the area inside the axes, in the page's pixels. */
typedef struct {
    cairo_t *cairo;
    Axis x, y;
    double left, top, width, height;
} Axes;

/* Returns a white page with the title on it. */
cairo_t *page_new(const char *title);

/* Frees the page, and returns its picture as raw video, or NULL if drawing ran out of memory. */
GstSample *page_finish(cairo_t *page);

/* Returns axes that fill the page below its title. */
Axes axes_on_page(cairo_t *page, Axis x, Axis y);

/* These convert a value to its position on the page. */
double axes_x(const Axes *axes, double value);
double axes_y(const Axes *axes, double value);

/* Draws the border, the ticks and the labels. An axis with no label gets no ticks. */
void axes_draw(const Axes *axes, bool with_grid);
