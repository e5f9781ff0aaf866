/* Draws the points of a calibration, and what they cover. */
#include "coverage.h"

#include <math.h>

#include "calib/calibrator/residuals.h"
#include "tools/cli/axes.h"

#define RMS_LENGTH 8.0  /* of the line that shows an error of the RMS, in the page's pixels */
#define MAX_LENGTH 60.0 /* of any such line */
#define AXIS_LENGTH 70.0

/* Returns axes of equal scales over the frame, or else a little beyond the points. */
static Axes frame_axes(cairo_t *page, const Outcome *outcome, const Outline *outline)
{
    Axis x = {"x (pixels)", .last = reticle_calibration_width(outcome->calibration)},
         y = {"y (pixels)", .first = reticle_calibration_height(outcome->calibration)};
    if (x.last == 0) {
        const double *reach = outline->reach, margin = (reach[0] + reach[N_SIDES / 2]) / 10;
        x = (Axis){x.label, .first = -reach[N_SIDES / 2] - margin, .last = reach[0] + margin};
        y = (Axis){y.label, .first = reach[N_SIDES / 4] + margin,
                   .last = -reach[3 * N_SIDES / 4] - margin};
    }
    Axes axes = axes_on_page(page, x, y);
    const double scale = fmin(axes.width / (x.last - x.first), axes.height / (y.first - y.last));
    const double width = ceil(scale * (x.last - x.first)),
                 height = ceil(scale * (y.first - y.last));
    axes.left += floor((axes.width - width) / 2);
    axes.top += floor((axes.height - height) / 2);
    axes.width = width;
    axes.height = height;
    return axes;
}

static void shade_uncovered(const Axes *axes, const Outline *outline)
{
    cairo_t *page = axes->cairo;
    cairo_set_source_rgb(page, 1, 0.92, 0.8);
    cairo_rectangle(page, axes->left, axes->top, axes->width, axes->height);
    cairo_fill(page);
    for (int k = 0; k < N_SIDES; k++) {
        const int next = (k + 1) % N_SIDES;
        const GeoPoint a = outline->directions[k], b = outline->directions[next];
        const double p = outline->reach[k], q = outline->reach[next], cross = a.x * b.y - a.y * b.x;
        cairo_line_to(page, axes_x(axes, (p * b.y - q * a.y) / cross),
                      axes_y(axes, (q * a.x - p * b.x) / cross));
    }
    cairo_set_source_rgb(page, 1, 1, 1);
    cairo_fill(page);
}

static void draw_residual(const Axes *axes, const Residual *residual, double magnification)
{
    cairo_t *page = axes->cairo;
    const double x = axes_x(axes, residual->x), y = axes_y(axes, residual->y);
    if (!residual->is_used)
        cairo_set_source_rgb(page, 0.85, 0.1, 0.1);
    else if (residual->is_on_plane)
        cairo_set_source_rgb(page, 0, 0.35, 0.85);
    else
        cairo_set_source_rgb(page, 0.45, 0.45, 0.45);
    cairo_arc(page, x, y, residual->is_used && !residual->is_on_plane ? 1.5 : 3, 0, 2 * G_PI);
    cairo_fill(page);
    const double length = hypot(residual->dx, residual->dy);
    if (!isfinite(length))
        return;
    const double factor = fmin(magnification, MAX_LENGTH / length);
    cairo_move_to(page, x, y);
    cairo_rel_line_to(page, factor * residual->dx, factor * residual->dy);
    cairo_stroke(page);
}

/* Draws the world's axes from its origin, if that is in the picture. */
static void draw_world(const Axes *axes, const ReticleCalibration *calibration)
{
    cairo_t *page = axes->cairo;
    const double step = reticle_calibration_pixel_size(calibration);
    GeoPoint at[3] = {{0, 0}, {step, 0}, {0, step}};
    for (int i = 0; i < 3; i++)
        reticle_calibration_to_pixel(calibration, &at[i].x, &at[i].y);
    if (!(at->x > axes->x.first && at->x < axes->x.last && at->y > axes->y.last &&
          at->y < axes->y.first && step > 0))
        return;
    cairo_set_source_rgb(page, 0, 0.5, 0.15);
    cairo_set_line_width(page, 3);
    for (int i = 1; i < 3; i++) {
        const double angle = atan2(at[i].y - at->y, at[i].x - at->x);
        const double x = axes_x(axes, at->x), y = axes_y(axes, at->y);
        cairo_move_to(page, x, y);
        cairo_rel_line_to(page, AXIS_LENGTH * cos(angle), AXIS_LENGTH * sin(angle));
        cairo_stroke_preserve(page);
        cairo_rel_move_to(page, 10 * cos(angle) - 4, 10 * sin(angle) + 4);
        cairo_show_text(page, i == 1 ? "x" : "y");
        cairo_new_path(page);
    }
    cairo_set_line_width(page, 1);
}

GstSample *coverage_draw(const Outcome *outcome)
{
    const double rms = reticle_calibrator_rms(outcome->calibrator);
    char number[G_ASCII_DTOSTR_BUF_SIZE];
    g_autofree char *title =
        g_strdup_printf("RMS error %s px. Blue: on the plane. Red: left out. Shaded: not covered",
                        g_ascii_formatd(number, sizeof number, "%.3f", rms));
    cairo_t *page = page_new(title);
    const Outline outline = reticle_calibrator_outline(outcome->calibrator);
    const Axes axes = frame_axes(page, outcome, &outline);
    shade_uncovered(&axes, &outline);
    cairo_set_line_width(page, 1);
    /* From the last, so that the plane's points lie on top. */
    size_t n;
    const Residual *residuals = reticle_calibrator_residuals(outcome->calibrator, &n);
    for (size_t i = n; i-- > 0;)
        draw_residual(&axes, &residuals[i], RMS_LENGTH / fmax(rms, 1e-3));
    if (reticle_calibration_has_plane(outcome->calibration))
        draw_world(&axes, outcome->calibration);
    axes_draw(&axes, false);
    return page_finish(page);
}
