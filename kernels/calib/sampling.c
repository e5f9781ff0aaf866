/* Reads a frame's pixels through a top view: whole levels of its pyramid, a rectangle of it, and
 * edge probes. */
#include <assert.h>

#include "calib/topview_private.h"
#include "core/parallel.h"

#define ROWS_PER_TASK 32
/* The cells of a row whose nodes are interpolated at a time. */
#define CELLS_PER_CHUNK 128

typedef struct {
    const TopViewGrid *grid;
    EdgeWarpRow warp_row;
    const ReticleImage *grey, *out;
} WarpJob;

/* Interpolates between two rows of a grid, and gives a warp's nodes for an axis of `size` pixels.
 */
static void place_nodes(const float *upper, const float *lower, float down, int size,
                        int32_t *nodes, size_t n)
{
    /* The margin makes every value positive, so that converting it rounds down. */
    const float margin = EDGE_WARP_MARGIN, most = (float)size + 2 * margin;
    for (size_t k = 0; k < n; k++) {
        const float at = upper[k] + down * (lower[k] - upper[k]) + margin;
        nodes[k] = (int32_t)(min_float(max_float(at, 0), most) * EDGE_WARP_ONE + 0.5F) -
                   EDGE_WARP_MARGIN * EDGE_WARP_ONE;
    }
}

static void warp_rows(void *context, size_t task, int slot)
{
    const WarpJob *job = context;
    const TopViewGrid *grid = job->grid;
    const int first_row = (int)task * ROWS_PER_TASK, width = job->out->width;
    for (int y = first_row; y < min_int(first_row + ROWS_PER_TASK, job->out->height); y++) {
        const float down = (float)(y % EDGE_WARP_CELL) / EDGE_WARP_CELL;
        for (int left = 0; left < width; left += CELLS_PER_CHUNK * EDGE_WARP_CELL) {
            const int n = min_int(width - left, CELLS_PER_CHUNK * EDGE_WARP_CELL);
            const size_t upper = (size_t)(y / EDGE_WARP_CELL) * (size_t)grid->n_columns +
                                 (size_t)(left / EDGE_WARP_CELL),
                         lower = upper + (size_t)grid->n_columns,
                         n_nodes = divide_up((size_t)n, EDGE_WARP_CELL) + 1;
            int32_t xs[CELLS_PER_CHUNK + 1], ys[CELLS_PER_CHUNK + 1];
            place_nodes(grid->x + upper, grid->x + lower, down, job->grey->width, xs, n_nodes);
            place_nodes(grid->y + upper, grid->y + lower, down, job->grey->height, ys, n_nodes);
            job->warp_row(job->grey, xs, ys, (uint8_t *)reticle_image_row(job->out, y) + left, n);
        }
    }
}

void top_view_warp(const ReticleTopView *view, int level, const ReticleImage *grey,
                   const ReticleImage *out, int n_threads)
{
    assert(level < (int)N_ELEMENTS(view->grids) && grey->format == RETICLE_FORMAT_U8);
    assert(out->width == (view->width + level) >> level &&
           out->height == (view->height + level) >> level);
    WarpJob job = {
        .grid = &view->grids[level], .warp_row = edge_warp_row_choose(), .grey = grey, .out = out};
    reticle_parallel_for(n_threads, divide_up((size_t)out->height, ROWS_PER_TASK), warp_rows, &job);
}

bool reticle_top_view_resample(const ReticleTopView *view, const ReticleImage *frame, int left,
                               int top, const ReticleImage *out, ReticleError *error)
{
    const bool is_deep = frame->format == RETICLE_FORMAT_U16;
    if ((!is_deep && frame->format != RETICLE_FORMAT_U8) || out->format != frame->format)
        return RETICLE_FAIL(error, UNSUPPORTED,
                            "a top view is resampled from U8 to U8, or from U16 to U16");
    if (!top_view_check_frame(view, frame->width, frame->height, error))
        return false;
    for (int y = 0; y < out->height; y++) {
        void *row = reticle_image_row(out, y);
        for (int x = 0; x < out->width; x++) {
            const TopViewPoint at =
                top_view_map(&view->grids[0], (float)left + (float)x, (float)top + (float)y);
            const int value = (int)(edge_sample_of(is_deep, frame, at.x, at.y) + 0.5F);
            if (is_deep)
                ((UnalignedU16 *)row)[x] = (uint16_t)value;
            else
                ((uint8_t *)row)[x] = (uint8_t)value;
        }
    }
    return true;
}

static float depth_of(const ReticleTopView *view, float x, float y)
{
    return min_float(min_float(x + 0.5F, (float)view->frame_width - 0.5F - x),
                     min_float(y + 0.5F, (float)view->frame_height - 0.5F - y));
}

void top_view_depths(const ReticleTopView *view, int level, int left, int top,
                     const EdgeProbes *probes, float *depths)
{
    const float factor = (float)(1 << level);
    const float x = (float)geo_from_level(left, level), y = (float)geo_from_level(top, level);
    for (int i = 0; i < probes->n; i++) {
        const TopViewPoint at =
            top_view_map(&view->grids[0], x + factor * probes->x[i], y + factor * probes->y[i]);
        depths[i] = depth_of(view, at.x, at.y) / factor;
    }
}

void top_view_probe(const ReticleTopView *view, const EdgeDsp *dsp, const ReticleImage *frame,
                    float gain, EdgeProbes *probes, float *depths)
{
    EdgeProbes own;
    float view_per_frame[EDGE_MAX_PROBES];
    const int n = probes->n;
    own.n = n;
    own.reach = probes->reach;
    own.either_sign = probes->either_sign;
    for (int i = 0; i < n; i++) {
        const TopViewPoint at = top_view_map(&view->grids[0], probes->x[i], probes->y[i]);
        /* A normal is mapped by the inverse of the transposed Jacobian. */
        const float nx = at.yy * probes->nx[i] - at.yx * probes->ny[i],
                    ny = at.xx * probes->ny[i] - at.xy * probes->nx[i];
        const float length = max_float(sqrtf(nx * nx + ny * ny), 1e-6F);
        view_per_frame[i] = length / max_float(at.xx * at.yy - at.xy * at.yx, 1e-6F);
        own.x[i] = at.x;
        own.y[i] = at.y;
        own.nx[i] = nx / length;
        own.ny[i] = ny / length;
        depths[i] = depth_of(view, at.x, at.y);
    }
    for (int i = n; i < (int)round_up((size_t)n, 16); i++)
        own.x[i] = own.y[i] = own.nx[i] = own.ny[i] = 0;
    if (frame->format == RETICLE_FORMAT_U16)
        edge_probe_deep(frame, &own);
    else
        dsp->probe(frame, &own);
    for (int i = 0; i < n; i++) {
        probes->offset[i] =
            own.offset[i] == EDGE_NO_PEAK ? EDGE_NO_PEAK : own.offset[i] * view_per_frame[i];
        probes->along[i] = own.along[i] * gain;
        probes->across[i] = own.across[i] * gain;
        probes->step[i] = own.step[i] * gain;
    }
}
