/* The frame is resampled onto the reference's pixels, and its lighting is taken out. A pixel is off
 * if it lies outside the range that good parts have near it. Connected pixels that are off are a
 * flaw.
 *
 * An exact reference has one grey level everywhere, so its face is compared with itself. */
#include "inspect/surface.h"

#include <string.h>

#include "core/stats.h"
#include "core/util.h"
#include "edges/probe.h"
#include "inspect/raster.h"
#include "inspect/tuning.h"

/* The grey level of an exact reference's face, and its step to the ground. */
#define MIDDLE_GREY 128
#define EXACT_CONTRAST 100
/* In pixels. The mapping to the frame is interpolated between nodes this far apart. */
#define CELL INSPECT_LANES

typedef struct {
    int x, y;
} Pixel;

/* The cells of a row that are resampled. */
typedef struct {
    int first, end;
} Span;

/* The maps cover `area` of the reference, and are packed. */
typedef enum {
    DEPTH,
    MEAN,
    LEAST, /* the range of good parts at each pixel */
    MOST,
    LOW, /* their range within `shift` pixels */
    HIGH,
    PATCH, /* the part */
    PATCH_LOW,
    PATCH_HIGH,
    FLAGS,
    SPARE,
    N_MAPS,
} Map;

struct InspectSurface {
    const InspectReference *reference;
    ReticleRect area; /* an even number of cells wide; empty if there is no surface */
    float contrast;
    ReticleImage maps[N_MAPS];
    int shift;
    Span *spans;
    Pixel samples[INSPECT_MAX_ROWS]; /* where the lighting is measured */
    int n_samples;

    int n_columns, n_rows;  /* of the nodes */
    float *node_x, *node_y; /* in the frame; a further row holds those of one row of pixels */
    ReticleScratch stack;
};

static uint8_t *row_of(const InspectSurface *surface, Map map, int y)
{
    return reticle_image_row(&surface->maps[map], y);
}

/* Preparing */

void inspect_surface_free(InspectSurface *surface)
{
    if (!surface)
        return;
    for (int map = 0; map < N_MAPS; map++)
        reticle_free(surface->maps[map].data);
    reticle_free(surface->spans);
    reticle_free(surface->node_x);
    reticle_free(surface->node_y);
    reticle_scratch_clear(&surface->stack);
    reticle_free(surface);
}

static ReticleRect area_of(const ReticleImage *depth)
{
    int left = depth->width, top = depth->height, right = -1, bottom = -1;
    for (int y = 0; y < depth->height; y++) {
        for (int x = 0; x < depth->width; x++) {
            if (*pm2d_pixel(depth, x, y) == 0)
                continue;
            left = min_int(left, x);
            top = min_int(top, y);
            right = max_int(right, x);
            bottom = y;
        }
    }
    if (right < 0)
        return (ReticleRect){0};
    return (ReticleRect){left, top, (int)round_up((size_t)(right - left) + 1, (size_t)2 * CELL),
                         bottom - top + 1};
}

static void fill_row(InspectSurface *surface, int y)
{
    const InspectReference *reference = surface->reference;
    const ReticleRect area = surface->area;
    Span span = {0, reference->is_printed ? area.width / CELL : 0};
    for (int x = 0; x < area.width; x++) {
        const float u = (float)(area.x + x), v = (float)(area.y + y);
        const int depth = inspect_pixel_near(&reference->depth, u, v),
                  mean = reference->is_exact ? MIDDLE_GREY
                                             : inspect_pixel_near(&reference->grey, u, v),
                  spread = reference->is_exact ? 0 : inspect_pixel_near(&reference->spread, u, v);
        row_of(surface, DEPTH, y)[x] = (uint8_t)depth;
        row_of(surface, MEAN, y)[x] = (uint8_t)mean;
        row_of(surface, LEAST, y)[x] = (uint8_t)max_int(mean - spread, 0);
        row_of(surface, MOST, y)[x] = (uint8_t)min_int(mean + spread, UINT8_MAX);
        /* No check reaches the outermost pixels of a plain face. */
        if (depth > 1 && !reference->is_printed)
            span = (Span){span.end > 0 ? span.first : x / CELL, x / CELL + 1};
    }
    surface->spans[y] = span;
}

static void copy_map(const InspectSurface *surface, Map to, Map from)
{
    memcpy(surface->maps[to].data, surface->maps[from].data, inspect_n_pixels(surface->maps));
}

/* Fills `low` and `high` with the extremes of two other maps within `shift` pixels. */
static void find_range(const InspectSurface *surface, Map low, Map high, Map least, Map most)
{
    copy_map(surface, low, least);
    copy_map(surface, high, most);
    inspect_erode(&surface->maps[low], surface->shift, surface->maps[SPARE].data);
    inspect_dilate(&surface->maps[high], surface->shift, surface->maps[SPARE].data);
}

static void set_shift(InspectSurface *surface, int shift)
{
    if (shift == surface->shift)
        return;
    surface->shift = shift;
    find_range(surface, LOW, HIGH, LEAST, MOST);
}

static bool shows_lighting(const InspectSurface *surface, int x, int y, float max_range)
{
    const int range = row_of(surface, HIGH, y)[x] - row_of(surface, LOW, y)[x];
    return (float)row_of(surface, DEPTH, y)[x] > INSPECT_LEVEL_DISTANCE &&
           (float)range <= max_range;
}

/* Spreads the samples evenly over the pixels where good parts vary by at most `max_range`. */
static void choose_samples(InspectSurface *surface, float max_range)
{
    surface->n_samples = 0;
    int64_t n = 0, index = 0;
    for (int y = 0; y < surface->area.height; y++)
        for (int x = 0; x < surface->area.width; x++)
            n += shows_lighting(surface, x, y, max_range);
    const int64_t most = surface->reference->is_exact ? INSPECT_MAX_ROWS / 2 : INSPECT_MAX_ROWS,
                  wanted = n < most ? n : most;
    for (int y = 0; y < surface->area.height; y++) {
        for (int x = 0; x < surface->area.width && surface->n_samples < wanted; x++) {
            /* The golden ratio keeps the samples from lining up in columns. */
            const double next = surface->n_samples + fmod(surface->n_samples * 0.618034, 1);
            if (shows_lighting(surface, x, y, max_range) &&
                (double)(++index * wanted) > next * (double)n)
                surface->samples[surface->n_samples++] = (Pixel){x, y};
        }
    }
}

static bool prepare(InspectSurface *surface, ReticleError *error)
{
    const ReticleRect area = surface->area;
    const ReticleImage shape = {.width = area.width, .height = area.height};
    for (int map = 0; map < N_MAPS; map++)
        if (!inspect_alloc_like(&shape, 0, &surface->maps[map], error))
            return false;
    surface->n_columns = area.width / CELL + 1;
    surface->n_rows = (area.height - 1) / CELL + 2;
    const size_t n_nodes = (size_t)surface->n_columns * (size_t)(surface->n_rows + 1);
    surface->node_x = reticle_alloc(n_nodes, sizeof *surface->node_x, error);
    surface->node_y = reticle_alloc(n_nodes, sizeof *surface->node_y, error);
    surface->spans = reticle_alloc((size_t)area.height, sizeof *surface->spans, error);
    if (!surface->node_x || !surface->node_y || !surface->spans)
        return false;
    for (int y = 0; y < area.height; y++)
        fill_row(surface, y);
    set_shift(surface, INSPECT_SURFACE_SHIFT);
    choose_samples(surface, INSPECT_FLAT_RANGE * surface->contrast);
    /* A surface may be busy all over. */
    if (surface->n_samples < INSPECT_MAX_ROWS / 2)
        choose_samples(surface, UINT8_MAX);
    return true;
}

InspectSurface *inspect_surface_new(const InspectReference *reference, ReticleError *error)
{
    InspectSurface *surface = reticle_alloc_zeroed(1, sizeof *surface, error);
    if (!surface)
        return NULL;
    surface->reference = reference;
    surface->area = area_of(&reference->depth);
    surface->contrast = reference->is_exact ? EXACT_CONTRAST : reference->contrast;
    if (reticle_rect_is_empty(surface->area) || prepare(surface, error))
        return surface;
    inspect_surface_free(surface);
    return NULL;
}

/* Resampling */

/* Returns whether all nodes lie in the frame. */
static bool place_nodes(InspectSurface *surface, const InspectPlacement *placement)
{
    bool is_inside = true;
    for (int row = 0, i = 0; row < surface->n_rows; row++) {
        for (int column = 0; column < surface->n_columns; column++, i++) {
            const GeoPoint at =
                inspect_to_frame(placement, (GeoPoint){surface->area.x + column * CELL,
                                                       surface->area.y + row * CELL});
            surface->node_x[i] = (float)at.x;
            surface->node_y[i] = (float)at.y;
            is_inside &= inspect_is_in_frame(placement, (float)at.x, (float)at.y);
        }
    }
    return is_inside;
}

static float between_nodes(const InspectSurface *surface, const float *nodes, Pixel pixel)
{
    const float *upper = nodes + (ptrdiff_t)(pixel.y / CELL) * surface->n_columns + pixel.x / CELL,
                *lower = upper + surface->n_columns;
    const float across = (float)(pixel.x % CELL) / CELL, down = (float)(pixel.y % CELL) / CELL;
    const float above = upper[0] + across * (upper[1] - upper[0]),
                below = lower[0] + across * (lower[1] - lower[0]);
    return above + down * (below - above);
}

/* The frame's grey level is base + gain * (the reference's - MIDDLE_GREY). The coefficients are
 * those of 1, x, y, xx, xy and yy for the base, and of 1, x and y for the gain. Both x and y run
 * from -1 to 1 over the area. */
typedef struct {
    double base[6], gain[3];
    float noise; /* of the samples about that, in the reference's grey levels */
} Lighting;

/* Returns false if the frame shows too little of the surface to tell. */
static bool fit_lighting(const InspectSurface *surface, const InspectPart *part, int margin,
                         Lighting *lighting)
{
    const ReticleImage *frame = part->placement.frame;
    const bool is_exact = surface->reference->is_exact;
    const float gain =
        is_exact ? part->gain * inspect_step_per_slope(part->blur_variance, part->placement.pitch) /
                       EXACT_CONTRAST
                 : part->gain;
    InspectSystem system;
    system.n_rows = 0;
    system.n_terms = is_exact ? 6 : INSPECT_MAX_TERMS;
    float greys[INSPECT_MAX_ROWS], sorted[INSPECT_MAX_ROWS], mean = 0;
    Pixel pixels[INSPECT_MAX_ROWS];
    for (int k = 0; k < surface->n_samples; k++) {
        const Pixel pixel = surface->samples[k];
        const float x = between_nodes(surface, surface->node_x, pixel),
                    y = between_nodes(surface, surface->node_y, pixel);
        if (row_of(surface, DEPTH, pixel.y)[pixel.x] <= margin ||
            !inspect_is_in_frame(&part->placement, x, y))
            continue;
        pixels[system.n_rows] = pixel;
        greys[system.n_rows++] = edge_sample_of(frame->format == RETICLE_FORMAT_U16, frame, x, y);
        mean += (float)row_of(surface, MEAN, pixel.y)[pixel.x];
    }
    if (system.n_rows < 2 * system.n_terms)
        return false;
    mean /= (float)system.n_rows;
    for (int k = 0; k < system.n_rows; k++) {
        const float x = 2.0F * (float)pixels[k].x / (float)surface->area.width - 1,
                    y = 2.0F * (float)pixels[k].y / (float)surface->area.height - 1,
                    own = (float)row_of(surface, MEAN, pixels[k].y)[pixels[k].x] - mean,
                    tone = own / surface->contrast;
        const float terms[] = {1, x, y, x * x, x * y, y * y, tone, tone * x, tone * y};
        memcpy(system.terms[k], terms, sizeof terms);
        sorted[k] = system.values[k] = greys[k] - gain * own;
    }
    double fitted[INSPECT_MAX_TERMS] = {reticle_median(sorted, (size_t)system.n_rows)};
    const float noise = INSPECT_LIGHTING_NOISE * surface->contrast * fabsf(gain);
    lighting->noise = inspect_fit(&system, noise, 3, fitted) / fabsf(gain);
    memcpy(lighting->base, fitted, sizeof lighting->base);
    for (int k = 0; k < 3; k++) {
        lighting->gain[k] = fitted[6 + k] / surface->contrast + (k == 0 ? gain : 0);
        lighting->base[k] += lighting->gain[k] * (MIDDLE_GREY - mean);
    }
    return true;
}

/* Returns the lighting of every `pitch`-th pixel of a row, from the pixel (left, y) on. */
static InspectShading shading_at(const InspectSurface *surface, const Lighting *lighting, int left,
                                 int y, int pitch)
{
    const double step = 2.0 * pitch / surface->area.width, u = 2.0 * left / surface->area.width - 1,
                 v = 2.0 * y / surface->area.height - 1;
    const double *b = lighting->base, *g = lighting->gain;
    return (InspectShading){
        {(float)(b[0] + b[1] * u + b[2] * v + b[3] * u * u + b[4] * u * v + b[5] * v * v),
         (float)((b[1] + 2 * b[3] * u + b[4] * v) * step), (float)(b[3] * step * step)},
        {(float)(g[0] + g[1] * u + g[2] * v), (float)(g[1] * step)}};
}

/* One part's comparison. */
typedef struct {
    InspectSurface *surface;
    const InspectPlacement *placement;
    Lighting lighting;
    uint8_t margin;    /* only pixels that lie deeper are compared */
    uint8_t tolerance; /* in the reference's grey levels */
} Comparison;

/* Resamples every `pitch`-th pixel of a row's span to `out`. */
static void resample_row(const Comparison *comparison, int y, Span span, int pitch, uint8_t *out)
{
    const InspectSurface *surface = comparison->surface;
    const ptrdiff_t down = surface->n_columns, first = y / CELL * down + span.first;
    float *xs = surface->node_x + surface->n_rows * down,
          *ys = surface->node_y + surface->n_rows * down;
    const float along = (float)(y % CELL) / CELL;
    const int n_cells = (span.end - span.first) / pitch;
    for (ptrdiff_t k = 0; k <= n_cells; k++) {
        const float *x = surface->node_x + first + k * pitch,
                    *v = surface->node_y + first + k * pitch;
        xs[k] = x[0] + along * (x[down] - x[0]);
        ys[k] = v[0] + along * (v[down] - v[0]);
    }
    comparison->placement->dsp.warp_row(
        comparison->placement->frame, xs, ys,
        shading_at(surface, &comparison->lighting, span.first * CELL, y, pitch), out, n_cells);
}

/* Comparing */

/* Returns how far the range from `low` to `high` lies outside that from `least` to `most`. */
ALWAYS_INLINE uint8_t gap_between(uint8_t low, uint8_t high, uint8_t least, uint8_t most)
{
    const uint8_t above = low > most ? low - most : 0, below = least > high ? least - high : 0;
    return above | below;
}

/* Flags a row's pixels where the part's range in two maps lies outside the range in two others. */
static void flag_row(const Comparison *comparison, int y, Map low, Map high, Map least, Map most)
{
    const InspectSurface *surface = comparison->surface;
    const uint8_t *depths = row_of(surface, DEPTH, y), *lows = row_of(surface, low, y),
                  *highs = row_of(surface, high, y), *leasts = row_of(surface, least, y),
                  *mosts = row_of(surface, most, y);
    const uint8_t margin = comparison->margin, tolerance = comparison->tolerance;
    uint8_t *flags = row_of(surface, FLAGS, y);
    const int end = surface->spans[y].end * CELL;
    INDEPENDENT_ITERATIONS
    for (int x = surface->spans[y].first * CELL; x < end; x++)
        flags[x] |= (depths[x] > margin) &
                    (gap_between(lows[x], highs[x], leasts[x], mosts[x]) > tolerance);
}

static void compare_row(const Comparison *comparison, int y)
{
    const Span span = comparison->surface->spans[y];
    resample_row(comparison, y, span, 1,
                 row_of(comparison->surface, PATCH, y) + (ptrdiff_t)span.first * CELL);
    flag_row(comparison, y, PATCH, PATCH, LOW, HIGH);
}

/* Returns whether every second pixel of a row shows a trace of a flaw. */
static bool is_suspect(const Comparison *comparison, int y)
{
    const InspectSurface *surface = comparison->surface;
    Span span = surface->spans[y];
    if ((span.end - span.first) % 2 == 1)
        span = span.first > 0 ? (Span){span.first - 1, span.end} : (Span){0, span.end + 1};
    uint8_t *greys = surface->maps[SPARE].data;
    resample_row(comparison, y, span, 2, greys);
    const ptrdiff_t left = (ptrdiff_t)span.first * CELL, n = (span.end - span.first) * CELL / 2;
    const uint8_t *depths = row_of(surface, DEPTH, y) + left,
                  *lows = row_of(surface, LOW, y) + left, *highs = row_of(surface, HIGH, y) + left;
    const uint8_t margin = comparison->margin,
                  trace = (uint8_t)(INSPECT_TRACE * (float)comparison->tolerance);
    uint8_t any = 0;
    for (ptrdiff_t k = 0; k < n; k++)
        any |= (depths[2 * k] > margin) &
               (gap_between(greys[k], greys[k], lows[2 * k], highs[2 * k]) > trace);
    return any;
}

/* Blur spreads a flaw over its neighbours, so a quarter of the pixels tell which rows have one. */
static void compare_suspect_rows(const Comparison *comparison)
{
    const int height = comparison->surface->area.height;
    for (int y = 0, next = 0; y < height; y += 2) {
        if (!is_suspect(comparison, y))
            continue;
        for (next = max_int(next, y - 1); next <= min_int(y + 1, height - 1); next++)
            compare_row(comparison, next);
    }
}

static void compare(const Comparison *comparison, float blur_variance)
{
    const InspectSurface *surface = comparison->surface;
    const bool is_printed = surface->reference->is_printed;
    if (!is_printed && blur_variance >= INSPECT_MIN_TRACE_VARIANCE) {
        compare_suspect_rows(comparison);
        return;
    }
    for (int y = 0; y < surface->area.height; y++)
        compare_row(comparison, y);
    if (!is_printed)
        return;
    /* A thin stroke that is absent leaves every pixel within the range near it. */
    find_range(surface, PATCH_LOW, PATCH_HIGH, PATCH, PATCH);
    for (int y = 0; y < surface->area.height; y++)
        flag_row(comparison, y, PATCH_LOW, PATCH_HIGH, LEAST, MOST);
}

/* Clears the flags between a circle of the model and the measured one, which has its own check. */
static void clear_ring(const InspectSurface *surface, InspectCircle model, InspectCircle measured,
                       int margin)
{
    const double shift = hypot(measured.x - model.x, measured.y - model.y);
    const double inner = fmax(fmin(model.radius, measured.radius - shift) - margin, 0),
                 outer = fmax(model.radius, measured.radius + shift) + margin;
    const double x = model.x - surface->area.x, y = model.y - surface->area.y;
    const ReticleRect box = reticle_rect_intersect(
        reticle_rect_grow((ReticleRect){(int)x, (int)y, 1, 1}, (int)outer + 1),
        reticle_image_bounds(surface->maps));
    for (int row = box.y; row < box.y + box.height; row++) {
        uint8_t *flags = row_of(surface, FLAGS, row);
        for (int column = box.x; column < box.x + box.width; column++) {
            const double squared = (column - x) * (column - x) + (row - y) * (row - y);
            if (flags[column] && squared >= inner * inner && squared <= outer * outer)
                flags[column] = 0;
        }
    }
}

static void clear_outside_frame(const InspectSurface *surface, const InspectPlacement *placement)
{
    for (int y = 0; y < surface->area.height; y++) {
        uint8_t *flags = row_of(surface, FLAGS, y);
        for (int x = 0; x < surface->area.width; x++)
            if (flags[x])
                flags[x] = inspect_is_in_frame(
                    placement, between_nodes(surface, surface->node_x, (Pixel){x, y}),
                    between_nodes(surface, surface->node_y, (Pixel){x, y}));
    }
}

/* A chip or a plugged hole shows on the surface too, and stays one flaw. */
static void add_blob(const InspectSurface *surface, InspectPart *part, InspectBlob blob, int margin)
{
    blob.box.x += surface->area.x;
    blob.box.y += surface->area.y;
    const ReticleRect near = reticle_rect_grow(blob.box, margin + 2);
    const double size = 2 * sqrt((double)blob.area / M_PI);
    for (int i = 0; i < part->n_flaws; i++) {
        InspectFlaw *flaw = &part->flaws[i];
        if (flaw->kind != INSPECT_SURFACE &&
            reticle_rect_contains(near, (int)lrint(flaw->extent.x), (int)lrint(flaw->extent.y))) {
            flaw->size = fmax(flaw->size, size);
            return;
        }
    }
    const InspectCircle extent = {blob.x + surface->area.x, blob.y + surface->area.y,
                                  max_int(blob.box.width, blob.box.height) / 2.0};
    inspect_add_flaw(part, (InspectFlaw){INSPECT_SURFACE, extent, size});
}

/* Turns the flags into flaws, and leaves them all clear. */
static bool collect_flaws(InspectSurface *surface, InspectPart *part, int margin, bool is_inside,
                          ReticleError *error)
{
    const ReticleImage *flags = &surface->maps[FLAGS];
    const uint8_t *first = flags->data, *end = first + inspect_n_pixels(flags);
    if (!memchr(first, 1, (size_t)(end - first)))
        return true;
    uint32_t *stack =
        reticle_scratch_reserve(&surface->stack, inspect_n_pixels(flags), sizeof *stack, error);
    if (!stack) {
        memset(flags->data, 0, inspect_n_pixels(flags));
        return false;
    }
    if (!is_inside)
        clear_outside_frame(surface, &part->placement);
    for (int c = 0; c < surface->reference->n_contours; c++)
        if (part->circles[c].is_found)
            clear_ring(surface, surface->reference->contours[c].circle, part->circles[c].circle,
                       margin);
    for (const uint8_t *at = first; (at = memchr(at, 1, (size_t)(end - at)));)
        add_blob(surface, part, inspect_fill(flags, (size_t)(at - first), 0, stack), margin);
    return true;
}

bool inspect_surface(InspectSurface *surface, InspectPart *part, ReticleError *error)
{
    if (reticle_rect_is_empty(surface->area) || part->surface_tolerance >= 1)
        return true;
    /* An edge that lies within its tolerance must not reach the surface, however it is blurred. */
    const int margin = (int)min_float(
        ceilf(part->edge_tolerance + INSPECT_BLUR_REACH * sqrtf(part->blur_variance)), UINT8_MAX);
    const bool is_inside = place_nodes(surface, &part->placement);
    Comparison comparison = {
        .surface = surface, .placement = &part->placement, .margin = (uint8_t)margin};
    if (!fit_lighting(surface, part, margin, &comparison.lighting))
        return true;

    const bool is_printed = surface->reference->is_printed;
    float tolerance = part->surface_tolerance * surface->contrast;
    if (part->chooses_surface_tolerance && !is_printed)
        tolerance =
            min_float(max_float(tolerance, INSPECT_NOISE_FACTOR * comparison.lighting.noise),
                      INSPECT_MAX_NOISE_ALLOWANCE * tolerance);
    comparison.tolerance = (uint8_t)min_float(tolerance, UINT8_MAX);
    const int given_shift = part->chooses_edge_tolerance ? 0 : (int)ceilf(part->edge_tolerance);
    if (is_printed)
        set_shift(surface, max_int(given_shift, INSPECT_SURFACE_SHIFT));
    compare(&comparison, part->blur_variance);
    return collect_flaws(surface, part, margin, is_inside, error);
}
