/* Finds thin edges as Canny's detector does: by non-maximum suppression along the gradient, with a
 * threshold that follows the picture, and by linking neighbours into contours. */
#include "edges/edges.h"

#include <assert.h>
#include <math.h>

#include "core/util.h"
#include "edges/gradient.h"
#include "edges/tuning.h"

#define SLOPE_BINS 1024
/* The ground of an edge is sampled on a square grid, with this many samples to each side. */
#define GROUND_RADIUS 3

void edge_gradient(const ReticleImage *grey, int x, int y, float *gx, float *gy)
{
    const uint8_t *row = (const uint8_t *)reticle_image_row(grey, y) + x;
    const EdgeSobel sobel = edge_sobel(row - grey->stride, row, row + grey->stride);
    *gx = (float)sobel.x / EDGE_SOBEL_SLOPE_GAIN;
    *gy = (float)sobel.y / EDGE_SOBEL_SLOPE_GAIN;
}

static float slope_at(const ReticleImage *grey, int x, int y)
{
    float gx, gy;
    edge_gradient(grey, x, y, &gx, &gy);
    return sqrtf(gx * gx + gy * gy);
}

/* Returns whether the slope peaks in this pixel, along the axis nearest to the gradient. If so,
 * `edge` gets the peak's sub-pixel position. */
static bool edge_at(const ReticleImage *grey, int x, int y, float min_slope, Edge *edge)
{
    float gx, gy;
    edge_gradient(grey, x, y, &gx, &gy);
    if (gx * gx + gy * gy < min_slope * min_slope)
        return false;
    const int dx = fabsf(gx) >= fabsf(gy), dy = !dx;
    const float slope = sqrtf(gx * gx + gy * gy);
    const float before = slope - slope_at(grey, x - dx, y - dy),
                after = slope - slope_at(grey, x + dx, y + dy);
    if (before <= 0 || after < 0)
        return false;
    const float shift = edge_parabola_peak(before, after);
    *edge = (Edge){.x = (float)x + shift * (float)dx,
                   .y = (float)y + shift * (float)dy,
                   .nx = gx / slope,
                   .ny = gy / slope,
                   .slope = slope};
    return true;
}

float edge_plainness(const ReticleImage *grey, const Edge *edge, float ratio)
{
    const float limit = edge->slope / ratio;
    const float squared_limit = limit * limit - EDGE_ROUNDING_SLOPE * EDGE_ROUNDING_SLOPE;
    if (squared_limit <= 0)
        return 0;
    const int x = (int)lrintf(edge->x), y = (int)lrintf(edge->y), side = 2 * GROUND_RADIUS + 1;
    int n_plain = 0;
    for (int row = -GROUND_RADIUS; row <= GROUND_RADIUS; row++) {
        for (int column = -GROUND_RADIUS; column <= GROUND_RADIUS; column++) {
            float gx, gy;
            edge_gradient(grey, clamp_int(x + EDGE_GROUND_STRIDE * column, 1, grey->width - 2),
                          clamp_int(y + EDGE_GROUND_STRIDE * row, 1, grey->height - 2), &gx, &gy);
            n_plain += gx * gx + gy * gy < squared_limit;
        }
    }
    return (float)n_plain / (float)(side * side);
}

bool edge_is_masked(const ReticleImage *mask, int level, float x, float y, float nx, float ny)
{
    const float factor = (float)(1 << level);
    for (int side = -1; side <= 1; side++) {
        /* The neighbours lie in the first mask pixels outside the level's pixel. */
        const float reach = (float)side * (0.5F * factor + 0.5F);
        const int column = (int)((x + 0.5F) * factor + reach * nx),
                  row = (int)((y + 0.5F) * factor + reach * ny);
        if (((const uint8_t *)reticle_image_row(
                mask, clamp_int(row, 0, mask->height - 1)))[clamp_int(column, 0, mask->width - 1)])
            return false;
    }
    return true;
}

/* Writes the slope of each edge pixel into `slopes`, which has a border of one pixel round the
 * area. Returns the typical slope: the median, with each edge weighted by its slope. */
static float mark_edges(const EdgeSearch *search, float *slopes)
{
    double weights[SLOPE_BINS] = {0}, total = 0;
    for (int y = 0; y < search->height; y++) {
        for (int x = 0; x < search->width; x++) {
            Edge edge;
            if (!edge_at(search->grey, search->left + x, search->top + y, search->min_slope,
                         &edge) ||
                (search->mask &&
                 edge_is_masked(search->mask, search->level,
                                edge.x - (float)(search->left + search->margin),
                                edge.y - (float)(search->top + search->margin), edge.nx, edge.ny)))
                continue;
            slopes[(y + 1) * (search->width + 2) + x + 1] = edge.slope;
            weights[min_int((int)(edge.slope * EDGE_BINS_PER_SLOPE), SLOPE_BINS - 1)] += edge.slope;
            total += edge.slope;
        }
    }
    int bin = 0;
    double below = weights[0];
    while (below < total / 2)
        below += weights[++bin];
    return (float)bin / EDGE_BINS_PER_SLOPE;
}

/* Moves the contour that holds `start` from `slopes` to `edges`, and returns its length. The search
 * is depth first, which lists the points in order along the contour. */
static int trace_contour(const EdgeSearch *search, float *slopes, float min_slope, int start,
                         int *stack, Edge *edges)
{
    const int down = search->width + 2;
    const int neighbours[8] = {-down - 1, -down + 1, down - 1, down + 1, -down, -1, down, 1};
    int depth = 0, n = 0;
    stack[depth++] = start;
    slopes[start] = 0;
    while (depth > 0) {
        const int at = stack[--depth];
        n += edge_at(search->grey, search->left + at % down - 1, search->top + at / down - 1,
                     search->min_slope, &edges[n]);
        for (int k = 0; k < 8; k++) {
            if (slopes[at + neighbours[k]] >= min_slope) {
                slopes[at + neighbours[k]] = 0;
                stack[depth++] = at + neighbours[k];
            }
        }
    }
    return n;
}

/* `search` has its margin within its area. */
static bool find_in_area(const EdgeSearch *search, EdgeContours *contours, ReticleError *error)
{
    assert(search->grey->format == RETICLE_FORMAT_U8 && search->min_slope > 0);
    assert(search->left >= 3 && search->left + search->width + 3 <= search->grey->width);
    assert(search->top >= 3 && search->top + search->height + 3 <= search->grey->height);
    const int n_cells = (search->width + 2) * (search->height + 2);
    *contours = (EdgeContours){0};
    float *slopes = reticle_alloc_zeroed((size_t)n_cells, sizeof *slopes, error);
    if (!slopes)
        return false;
    const float typical = mark_edges(search, slopes);
    contours->min_slope =
        max_float(search->min_slope, search->adapts ? EDGE_MIN_SLOPE_FRACTION * typical : 0);

    size_t n_edges = 0;
    for (int cell = 0; cell < n_cells; cell++)
        n_edges += slopes[cell] >= contours->min_slope;
    int *stack = reticle_alloc(n_edges, sizeof *stack, error);
    contours->edges = stack ? reticle_alloc(n_edges, sizeof *contours->edges, error) : NULL;
    for (int cell = 0; contours->edges && cell < n_cells; cell++) {
        if (slopes[cell] < contours->min_slope)
            continue;
        const int length = trace_contour(search, slopes, contours->min_slope, cell, stack,
                                         contours->edges + contours->n);
        if (length >= EDGE_MIN_CONTOUR_LENGTH)
            contours->n += length;
    }
    reticle_free(stack);
    reticle_free(slopes);
    return contours->edges != NULL;
}

bool edge_find_contours(const EdgeSearch *search, EdgeContours *contours, ReticleError *error)
{
    EdgeSearch grown = *search;
    grown.left -= search->margin;
    grown.top -= search->margin;
    grown.width += 2 * search->margin;
    grown.height += 2 * search->margin;
    return find_in_area(&grown, contours, error);
}
