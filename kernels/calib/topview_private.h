/* The fast paths of a top view, for the matcher and the inspection. They interpolate the mapping
 * between the nodes of a grid, to within about 0.01 pixels. */
#pragma once

#include "calib/topview.h"
#include "edges/probe.h"
#include "edges/warp.h"
#include "geometry/geometry.h"

/* The longest side of a top view, in pixels: that of a frame for matching. */
#define TOP_VIEW_MAX_SIDE 65535

/* The frame's coordinates of every EDGE_WARP_CELL-th pixel of the top view, both at one level of
 * their pyramids. */
typedef struct {
    int n_columns, n_rows;
    float *x, *y;
} TopViewGrid;

struct ReticleTopView {
    ReticleCalibration *calibration;
    int frame_width, frame_height, width, height;
    double pixel_size;
    double to_undistorted[9], from_undistorted[9];
    GeoPoint lens_centre; /* in undistorted pixels */
    double lens_radius;   /* beyond it, the lens model is not trusted */
    TopViewGrid grids[2]; /* by level */
};

/* A point of the frame, and its derivatives by the top view's coordinates. */
typedef struct {
    float x, y;
    float xx, xy, yx, yy;
} TopViewPoint;

/* Maps a level-0 point of the top view. Outside the grid, its outer cells are extended. */
static inline TopViewPoint top_view_map(const TopViewGrid *grid, float x, float y)
{
    const float per_cell = 1.0F / EDGE_WARP_CELL, u = x * per_cell, v = y * per_cell;
    const int column = clamp_int((int)u, 0, grid->n_columns - 2),
              row = clamp_int((int)v, 0, grid->n_rows - 2);
    const float across = u - (float)column, down = v - (float)row;
    const size_t upper = (size_t)row * (size_t)grid->n_columns + (size_t)column,
                 lower = upper + (size_t)grid->n_columns;
    float at[2], by_x[2], by_y[2];
    for (int axis = 0; axis < 2; axis++) {
        const float *nodes = axis == 0 ? grid->x : grid->y;
        const float above = nodes[upper + 1] - nodes[upper],
                    below = nodes[lower + 1] - nodes[lower];
        const float start = nodes[upper] + across * above;
        by_x[axis] = above + down * (below - above);
        by_y[axis] = nodes[lower] + across * below - start;
        at[axis] = start + down * by_y[axis];
    }
    return (TopViewPoint){at[0],
                          at[1],
                          by_x[0] * per_cell,
                          by_y[0] * per_cell,
                          by_x[1] * per_cell,
                          by_y[1] * per_cell};
}

/* Fails unless the frame has the top view's frame size. */
bool top_view_check_frame(const ReticleTopView *view, int width, int height, ReticleError *error);

/* Makes level 0 or 1 of the top view's pyramid, from the same level of the frame's. Both are U8. */
void top_view_warp(const ReticleTopView *view, int level, const ReticleImage *grey,
                   const ReticleImage *out, int n_threads);

/* Writes how far inside the frame each of the probes' points lies, in the pixels of a level. The
 * points are in that level of the top view, relative to (left, top). */
void top_view_depths(const ReticleTopView *view, int level, int left, int top,
                     const EdgeProbes *probes, float *depths);

/* Runs probes that are given in the top view's pixels on the frame's own, and converts their
 * offsets back. `frame` is U8 or U16, and its slopes and steps are multiplied by `gain`.
 * Also writes the depths of top_view_depths(). */
void top_view_probe(const ReticleTopView *view, const EdgeDsp *dsp, const ReticleImage *frame,
                    float gain, EdgeProbes *probes, float *depths);
