/* Collects each frame's number of spots, and draws the plots of `reticle scan`.
 *
 * A plot has fewer pixels than a long run has frames. Neighbouring frames then share a bucket or a
 * cell, which keeps the largest count among them, so that a single hit stays visible. */
#include "plot.h"

#include <math.h>

#include "tools/cli/axes.h"
#include "view/view.h"

#define N_BUCKETS 4096
/* The most cells along a side of the heat map, which gives each at least a pixel. */
#define MAX_CELLS 512
#define COLOUR_BAR_ROOM 130
#define COLOUR_BAR_WIDTH 24
#define COLOUR_BAR_STEPS 256
/* A profile's intensity gets a logarithmic axis if it spans over this ratio, and then shows at most
 * MAX_LOG_RATIO. */
#define MIN_LOG_RATIO 100
#define MAX_LOG_RATIO 1e8

/* The least and the most spots among the bucket's hits, or among its other frames. */
typedef struct {
    bool has_frames;
    guint64 least, most;
} Span;

typedef struct {
    Span spans[2]; /* indexed by whether the frame is a hit */
} Bucket;

struct SpotPlot {
    guint64 n_frames, n_hits;
    guint64 first_frame, last_frame;
    guint64 best_frame, best_count;

    /* Frame f is in the bucket (f >> shift) % N_BUCKETS. */
    Bucket buckets[N_BUCKETS];
    int shift;

    Grid grid;
    ReticleImage cells; /* of doubles, NaN where no frame has come; no data without a grid */
};

SpotPlot *spot_plot_new(Grid grid)
{
    SpotPlot *plot = g_new0(SpotPlot, 1);
    plot->grid = grid;
    if (grid.columns == 0)
        return plot;
    const int width = (int)MIN(grid.columns, MAX_CELLS), height = (int)MIN(grid.rows, MAX_CELLS);
    double *cells = g_new(double, (size_t)width *(size_t)height);
    for (int i = 0; i < width * height; i++)
        cells[i] = NAN;
    plot->cells = reticle_image_packed(cells, width, height, RETICLE_FORMAT_F64);
    return plot;
}

void spot_plot_free(SpotPlot *plot)
{
    g_free(plot->cells.data);
    g_free(plot);
}

static void merge_span(Span *span, Span other)
{
    if (!other.has_frames)
        return;
    span->least = span->has_frames ? MIN(span->least, other.least) : other.least;
    span->most = MAX(span->most, other.most);
    span->has_frames = true;
}

/* Makes each bucket twice as wide. */
static void widen_buckets(SpotPlot *plot)
{
    g_autofree Bucket *narrow = g_memdup2(plot->buckets, sizeof plot->buckets);
    memset(plot->buckets, 0, sizeof plot->buckets);
    for (guint64 i = plot->first_frame >> plot->shift; i <= plot->last_frame >> plot->shift; i++)
        for (int is_hit = 0; is_hit < 2; is_hit++)
            merge_span(&plot->buckets[i / 2 % N_BUCKETS].spans[is_hit],
                       narrow[i % N_BUCKETS].spans[is_hit]);
    plot->shift++;
}

static void add_to_bucket(SpotPlot *plot, guint64 frame, guint64 n_spots, bool is_hit)
{
    if (plot->n_frames == 0)
        plot->first_frame = plot->last_frame = frame;
    const guint64 first = MIN(plot->first_frame, frame), last = MAX(plot->last_frame, frame);
    while ((last >> plot->shift) - (first >> plot->shift) >= N_BUCKETS)
        widen_buckets(plot);
    plot->first_frame = first;
    plot->last_frame = last;
    merge_span(&plot->buckets[(frame >> plot->shift) % N_BUCKETS].spans[is_hit],
               (Span){true, n_spots, n_spots});
}

static guint64 column_of(Grid grid, guint64 frame)
{
    const guint64 along = frame % grid.columns;
    return grid.snakes && frame / grid.columns % 2 ? grid.columns - 1 - along : along;
}

static bool add_to_cell(SpotPlot *plot, guint64 frame, guint64 n_spots)
{
    const Grid grid = plot->grid;
    const guint64 row = frame / grid.columns;
    if (row >= grid.rows)
        return false;
    double *cells =
        reticle_image_row(&plot->cells, (int)(row * (guint)plot->cells.height / grid.rows));
    double *cell = &cells[column_of(grid, frame) * (guint)plot->cells.width / grid.columns];
    *cell = fmax(*cell, (double)n_spots);
    return true;
}

bool spot_plot_add(SpotPlot *plot, guint64 frame, guint64 n_spots, bool is_hit)
{
    if (!plot->cells.data)
        add_to_bucket(plot, frame, n_spots, is_hit);
    else if (!add_to_cell(plot, frame, n_spots))
        return false;
    if (plot->n_frames++ == 0 || n_spots > plot->best_count) {
        plot->best_frame = frame;
        plot->best_count = n_spots;
    }
    plot->n_hits += is_hit;
    return true;
}

static const char *plural(guint64 n)
{
    return n == 1 ? "" : "s";
}

static cairo_t *spots_page(const SpotPlot *plot)
{
    g_autoptr(GString) title = g_string_new(NULL);
    g_string_printf(title, "%" G_GUINT64_FORMAT " hit%s in %" G_GUINT64_FORMAT " frame%s",
                    plot->n_hits, plural(plot->n_hits), plot->n_frames, plural(plot->n_frames));
    if (plot->best_count > 0)
        g_string_append_printf(title,
                               "; most spots: %" G_GUINT64_FORMAT " in frame %" G_GUINT64_FORMAT,
                               plot->best_count, plot->best_frame);
    if (plot->best_count > 0 && plot->cells.data)
        g_string_append_printf(title, ", at column %" G_GUINT64_FORMAT ", row %" G_GUINT64_FORMAT,
                               column_of(plot->grid, plot->best_frame),
                               plot->best_frame / plot->grid.columns);
    return page_new(title->str);
}

static void set_line_colour(cairo_t *cairo, double alpha)
{
    cairo_set_source_rgba(cairo, 0.12, 0.4, 0.7, alpha);
}

/* Hits are blue, and other frames grey. A bucket of one frame is a dot, and a wider one a line. */
static GstSample *draw_against_frame(const SpotPlot *plot)
{
    const double margin = fmax(0.01 * (double)(plot->last_frame - plot->first_frame), 0.5);
    const double most = fmax((double)plot->best_count, 10);
    const Axes axes = axes_on_page(spots_page(plot),
                                   (Axis){"Frame", (double)plot->first_frame - margin,
                                          (double)plot->last_frame + margin, .is_integer = true},
                                   (Axis){"Spots", -0.02 * most, 1.05 * most, .is_integer = true});
    axes_draw(&axes, true);
    cairo_t *cairo = axes.cairo;
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_width(cairo, CLAMP(2 * axes.width / (double)plot->n_frames, 4, 9));
    for (int is_hit = 0; is_hit < 2; is_hit++) {
        cairo_set_source_rgb(cairo, 0.6, 0.6, 0.6);
        if (is_hit)
            set_line_colour(cairo, 1);
        for (guint64 i = plot->first_frame >> plot->shift; i <= plot->last_frame >> plot->shift;
             i++) {
            const Span span = plot->buckets[i % N_BUCKETS].spans[is_hit];
            if (!span.has_frames)
                continue;
            const double x = axes_x(&axes, (double)(i << plot->shift));
            cairo_move_to(cairo, x, axes_y(&axes, (double)span.least));
            cairo_line_to(cairo, x, axes_y(&axes, (double)span.most));
            cairo_stroke(cairo);
        }
    }
    return page_finish(cairo);
}

/* Fills the axes with `values`, coloured from 0 to `most`. */
static void paint_values(const Axes *axes, const ReticleImage *values, double most)
{
    g_autofree guint32 *pixels = g_new(guint32, (size_t)values->width * (size_t)values->height);
    const ReticleImage picture =
        reticle_image_packed(pixels, values->width, values->height, RETICLE_FORMAT_U32);
    const ReticleViewSettings view = {0, most, RETICLE_VIEW_LINEAR, RETICLE_COLORMAP_INFERNO,
                                      .blue_first = true};
    reticle_view_frame(values, (ReticleSentinel){0}, &view, &picture, 1);
    cairo_surface_t *surface = cairo_image_surface_create_for_data(
        picture.data, CAIRO_FORMAT_RGB24, picture.width, picture.height, (int)picture.stride);
    cairo_t *cairo = axes->cairo;
    cairo_save(cairo);
    cairo_translate(cairo, axes->left, axes->top);
    cairo_scale(cairo, axes->width / picture.width, axes->height / picture.height);
    cairo_set_source_surface(cairo, surface, 0, 0);
    cairo_pattern_set_filter(cairo_get_source(cairo), CAIRO_FILTER_NEAREST);
    cairo_paint(cairo);
    cairo_restore(cairo);
    cairo_surface_destroy(surface);
    axes_draw(axes, false);
}

static void draw_colour_bar(const Axes *map, double most)
{
    double steps[COLOUR_BAR_STEPS];
    for (int i = 0; i < COLOUR_BAR_STEPS; i++)
        steps[i] = most * (1 - (i + 0.5) / COLOUR_BAR_STEPS);
    Axes bar = axes_on_page(map->cairo, (Axis){NULL, 0, 1, false, false},
                            (Axis){"Spots", 0, most, .is_integer = true});
    bar.left = map->left + map->width + COLOUR_BAR_ROOM - COLOUR_BAR_WIDTH;
    bar.width = COLOUR_BAR_WIDTH;
    const ReticleImage values =
        reticle_image_packed(steps, 1, COLOUR_BAR_STEPS, RETICLE_FORMAT_F64);
    paint_values(&bar, &values, most);
}

/* The cells are square, unless the map would then be a thin strip. */
static GstSample *draw_heat_map(const SpotPlot *plot)
{
    const Grid grid = plot->grid;
    Axes axes = axes_on_page(spots_page(plot),
                             (Axis){"Column", -0.5, grid.columns - 0.5, .is_integer = true},
                             (Axis){"Row", grid.rows - 0.5, -0.5, .is_integer = true});
    const double room = axes.width - COLOUR_BAR_ROOM;
    const double cell = fmin(room / grid.columns, axes.height / grid.rows);
    const double width = ceil(fmax(cell * grid.columns, fmax(room / 8, plot->cells.width)));
    const double height = ceil(fmax(cell * grid.rows, fmax(axes.height / 8, plot->cells.height)));
    axes.left += floor((room - width) / 2);
    axes.top += floor((axes.height - height) / 2);
    axes.width = width;
    axes.height = height;
    const double most = fmax((double)plot->best_count, 1);
    paint_values(&axes, &plot->cells, most);
    draw_colour_bar(&axes, most);
    return page_finish(axes.cairo);
}

GstSample *spot_plot_draw(const SpotPlot *plot)
{
    return plot->cells.data ? draw_heat_map(plot) : draw_against_frame(plot);
}

static Axis intensity_axis(const GstReticleProfile *profile)
{
    double least = 0, least_positive = INFINITY, most = 0;
    for (guint bin = 0; bin < profile->bins.n_bins; bin++) {
        const double value = profile->intensity[bin];
        if (!isfinite(value))
            continue;
        least = fmin(least, value);
        most = fmax(most, value);
        if (value > 0)
            least_positive = fmin(least_positive, value);
    }
    if (least == 0 && most > MIN_LOG_RATIO * least_positive)
        return (Axis){"Intensity", fmax(least_positive, most / MAX_LOG_RATIO) / 1.5, most * 1.5,
                      .is_log = true};
    const double span = most > least ? most - least : 1;
    return (Axis){"Intensity", least, least + 1.05 * span, false, false};
}

/* The line is broken at empty bins, and lies on a pale band of one sigma each way. */
GstSample *profile_plot_draw(const GstReticleMeanProfile *mean)
{
    const GstReticleProfile *profile = &mean->mean;
    const GstReticleBins bins = profile->bins;
    g_autofree char *title =
        mean->n_profiles == 1
            ? g_strdup("Radial profile")
            : g_strdup_printf("Mean radial profile of %" G_GUINT64_FORMAT " frames",
                              mean->n_profiles);
    const Axes axes = axes_on_page(
        page_new(title),
        (Axis){gst_reticle_unit_names(bins.unit)->label, bins.min, bins.max, false, false},
        intensity_axis(profile));
    axes_draw(&axes, true);
    cairo_t *cairo = axes.cairo;
    const double bin_width = axes.width / bins.n_bins;
    for (guint bin = 0; bin < bins.n_bins; bin++) {
        const double value = profile->intensity[bin], sigma = profile->sigma[bin];
        if (!isfinite(value + sigma))
            continue;
        const double top = axes_y(&axes, value + sigma);
        cairo_rectangle(cairo, axes.left + bin * bin_width, top, bin_width,
                        axes_y(&axes, value - sigma) - top);
    }
    set_line_colour(cairo, 0.25);
    cairo_fill(cairo);

    for (guint bin = 0; bin < bins.n_bins; bin++) {
        if (!isfinite(profile->intensity[bin]))
            continue;
        const double x = axes.left + (bin + 0.5) * bin_width,
                     y = axes_y(&axes, profile->intensity[bin]);
        if (bin == 0 || !isfinite(profile->intensity[bin - 1]))
            cairo_move_to(cairo, x, y);
        cairo_line_to(cairo, x, y);
    }
    set_line_colour(cairo, 1);
    cairo_set_line_width(cairo, 1.6);
    cairo_set_line_cap(cairo, CAIRO_LINE_CAP_ROUND);
    cairo_set_line_join(cairo, CAIRO_LINE_JOIN_ROUND);
    cairo_stroke(cairo);
    return page_finish(cairo);
}
