/* Measures a model's edges in a scene, and solves for the pose that fits them best. */
#include "pm2d/model/align.h"

RETICLE_INLINE void copy_point(Pm2dAlignment *alignment, const Edge *edge, int i)
{
    alignment->model_x[i] = edge->x;
    alignment->model_y[i] = edge->y;
    alignment->model_nx[i] = edge->nx;
    alignment->model_ny[i] = edge->ny;
    alignment->model_slope[i] = edge->slope;
    alignment->model_step[i] = edge->step;
    alignment->soft[i] = edge->soft ? 1 : 0;
}

#ifndef RETICLE_ON_GPU
typedef uint32_t Four __attribute__((vector_size(16), aligned(4), may_alias));

/* Loads four words of each of four edges, from word `first` on, and transposes them. */
ALWAYS_INLINE void load_columns(const Edge *const edges[4], int first, Four columns[4])
{
    Four rows[4];
    for (int k = 0; k < 4; k++)
        rows[k] = ((const Four *)edges[k])[first / 4];
    const Four a = __builtin_shufflevector(rows[0], rows[1], 0, 4, 1, 5),
               b = __builtin_shufflevector(rows[2], rows[3], 0, 4, 1, 5),
               c = __builtin_shufflevector(rows[0], rows[1], 2, 6, 3, 7),
               d = __builtin_shufflevector(rows[2], rows[3], 2, 6, 3, 7);
    columns[0] = __builtin_shufflevector(a, b, 0, 1, 4, 5);
    columns[1] = __builtin_shufflevector(a, b, 2, 3, 6, 7);
    columns[2] = __builtin_shufflevector(c, d, 0, 1, 4, 5);
    columns[3] = __builtin_shufflevector(c, d, 2, 3, 6, 7);
}

/* Does copy_point() for four points at once, from point `i` on. */
ALWAYS_INLINE void copy_four_points(Pm2dAlignment *alignment, const Edge *const edges[4], int i)
{
    _Static_assert(sizeof(Edge) == 32 && offsetof(Edge, slope) == 16 && offsetof(Edge, soft) == 28,
                   "the words of an edge");
    Four columns[4];
    load_columns(edges, 0, columns);
    *(Four *)(alignment->model_x + i) = columns[0];
    *(Four *)(alignment->model_y + i) = columns[1];
    *(Four *)(alignment->model_nx + i) = columns[2];
    *(Four *)(alignment->model_ny + i) = columns[3];
    load_columns(edges, 4, columns);
    *(Four *)(alignment->model_slope + i) = columns[0];
    *(Four *)(alignment->model_step + i) = columns[1];
    const uint32_t one = 0x3f800000; /* the bits of 1.0F */
    *(Four *)(alignment->soft + i) = -(columns[3] & 1) & one;
}
#endif

/* Copies `n` evenly spread points into the alignment, unless it has them from the last
 * measurement. */
static RETICLE_PORTABLE void pick_points(Pm2dAlignment *alignment, const Pm2dEdgeSet *points, int n,
                                         bool is_constant)
{
    if (alignment->picked_from == points && alignment->probes.n == n)
        return;
    alignment->picked_from = is_constant ? points : NULL;
    alignment->probes.n = n;
    if (n == 0)
        return;
    /* This steps through edge_pick() in fixed point. Rounding the step up adds less than 1 / n in
     * all, so no index changes. */
    const uint64_t step = ((uint64_t)points->n << 32) / (uint64_t)n + 1;
    uint64_t at =
        ((uint64_t)(points->n / 2) << 32) / (uint64_t)n + 1 + (uint64_t)thread_block_rank() * step;
    const int n_own = thread_block_n_own(n);
    int i = 0;
#ifndef RETICLE_ON_GPU
    for (; i + 4 <= n_own; i += 4) {
        const Edge *edges[4];
        for (int k = 0; k < 4; k++, at += step)
            edges[k] = &points->edges[at >> 32];
        copy_four_points(alignment, edges, i);
    }
#endif
    for (; i < n_own; i++, at += THREAD_BLOCK_SIZE * step)
        copy_point(alignment, &points->edges[at >> 32], i);
}

/* Moves the first `n` points, which lie where the pose puts them, by the deformation. The normals
 * stay, because a probe's offset hardly depends on a turn of a few degrees. */
static RETICLE_PORTABLE void deform_points(Pm2dAlignment *alignment, const Pm2dPlacement *at, int n)
{
    const Pm2dDeformation by = pm2d_deformation_at(at->deformation, alignment->level);
    const float growth = at->reversed ? -by.growth : by.growth;
    for (int i = 0; i < n; i++) {
        alignment->lever_x[i] += growth * alignment->probes.nx[i];
        alignment->lever_y[i] += growth * alignment->probes.ny[i];
        pm2d_deform(&by, &alignment->lever_x[i], &alignment->lever_y[i]);
    }
}

/* Runs the probes, whose points are relative to pixel (left, top) of their level. Writes how far
 * inside the scene each point lies, in that level's pixels. */
static RETICLE_PORTABLE void run_probes(Pm2dAlignment *alignment, int left, int top, float *depths)
{
    const Pm2dScene *scene = alignment->scene;
    const ReticleImage *grey = &scene->grey[alignment->level];
    const ReticleImage part = {(uint8_t *)reticle_image_row(grey, top) + left, grey->stride,
                               grey->width - left, grey->height - top, RETICLE_FORMAT_U8};
    EdgeProbes *probes = &alignment->probes;
#ifndef RETICLE_ON_GPU
    if (scene->view && alignment->level == 0) {
        top_view_probe(scene->view, &scene->edge_dsp, scene->frame, scene->gain, probes, depths);
        return;
    }
    if (scene->view) {
        scene->edge_dsp.probe(&part, probes);
        top_view_depths(scene->view, alignment->level, left, top, probes, depths);
        return;
    }
#endif
    EDGE_DSP(scene->edge_dsp, probe)(&part, probes);
    const float right = (float)part.width - 0.5F, bottom = (float)part.height - 0.5F;
    const int n = thread_block_n_own(probes->n);
    for (int i = 0; i < n; i++)
        depths[i] = min_float(min_float(probes->x[i] + 0.5F, right - probes->x[i]),
                              min_float(probes->y[i] + 0.5F, bottom - probes->y[i]));
}

RETICLE_PORTABLE_CALL void pm2d_measure(Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                        int level, const Pm2dEdgeSet *points, int max_points,
                                        int reach)
{
    const Pm2dScene *scene = alignment->scene;
    const ReticleImage *grey = &scene->grey[level];
    const GeoPose *pose = &at->pose;
    EdgeProbes *probes = &alignment->probes;
    const int n = min_int(max_points, points->n), n_own = thread_block_n_own(n);
    alignment->level = level;
    alignment->n_probed += pm2d_n_probes(n);
    pick_points(alignment, points, n, points == pm2d_points_for(at, level));
    probes->reach = reach;
    probes->either_sign = at->either_sign;

    /* Single precision is too coarse for the coordinates of a large frame, so the probes work in a
     * crop that starts near the part. A top view's grid is no finer than that anyway. */
    const double x = geo_to_level(pose->x, level), y = geo_to_level(pose->y, level);
    const int extent = (int)pm2d_rim_at_level(at, level) * (at->deformation.terms ? 2 : 1) +
                       2 * EDGE_MAX_REACH + 4;
    const bool is_whole = scene->view && level == 0;
    const int left = is_whole ? 0 : clamp_int((int)x - extent, 0, grey->width - 1),
              top = is_whole ? 0 : clamp_int((int)y - extent, 0, grey->height - 1);
    const float anchor_x = (float)(x - left), anchor_y = (float)(y - top);

    const GeoRotation point_rotation =
                          geo_rotation(pose->angle, pose->scale * geo_level_scale(level)),
                      normal_rotation = geo_rotation(pose->angle, at->reversed ? -1 : 1);
    for (int i = 0; i < n_own; i++) {
        const float u = alignment->model_x[i], v = alignment->model_y[i];
        const float nx = alignment->model_nx[i], ny = alignment->model_ny[i];
        alignment->lever_x[i] = geo_rotate_x(point_rotation, u, v);
        alignment->lever_y[i] = geo_rotate_y(point_rotation, u, v);
        probes->nx[i] = geo_rotate_x(normal_rotation, nx, ny);
        probes->ny[i] = geo_rotate_y(normal_rotation, nx, ny);
    }
    if (at->deformation.terms)
        deform_points(alignment, at, n_own);
    for (int i = 0; i < n_own; i++) {
        probes->x[i] = anchor_x + alignment->lever_x[i];
        probes->y[i] = anchor_y + alignment->lever_y[i];
    }
    /* The vector kernels also read the padding. */
    for (int i = n_own; i < thread_block_n_own((int)pm2d_n_probes(n)); i++)
        probes->x[i] = probes->y[i] = probes->nx[i] = probes->ny[i] = probes->offset[i] =
            alignment->lever_x[i] = alignment->lever_y[i] = alignment->weight[i] =
                alignment->residual[i] = 0;
    float depths[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
    run_probes(alignment, left, top, depths);

    /* A sharp step rises over the two pixels of a central difference, so its slope is half its
     * contrast. */
    const float min_slope = scene->min_contrast[level] / 2;
    const float margin = ALIGN_BORDER_MARGIN;
    for (int i = 0; i < n_own; i++) {
        const float depth = depths[i];
        const float inside = depth >= 0 ? 1 : 0;
        /* Probes repeat the border pixels, which biases an edge near the border inwards. */
        const float weight = depth >= margin ? 1 : inside * ALIGN_BORDER_WEIGHT;
        const bool found =
            (probes->along[i] >= min_slope) &
            (fabsf(probes->across[i]) <= ALIGN_MAX_DIRECTION_ERROR * probes->along[i]);
        alignment->inside[i] = inside;
        alignment->residual[i] = probes->offset[i];
        alignment->weight[i] = found ? weight : 0;
    }
}

static RETICLE_PORTABLE void update_residuals(Pm2dAlignment *alignment, Pm2dJacobian rows,
                                              const double *move, int n)
{
    const float m[PM2D_UNKNOWNS] = {(float)move[0], (float)move[1], (float)move[2], (float)move[3]};
    for (int i = 0; i < n; i++)
        alignment->residual[i] = rows[PM2D_UNKNOWNS][i] - (rows[0][i] * m[0] + rows[1][i] * m[1] +
                                                           rows[2][i] * m[2] + rows[3][i] * m[3]);
}

/* Weights the residuals with Tukey's biweight of the given width, and solves for `move`, which also
 * holds the previous solution. */
static RETICLE_PORTABLE_CALL void solve_weighted(const Pm2dAlignment *alignment, Pm2dJacobian rows,
                                                 int n, float width, double *move)
{
    float weights[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
    pm2d_tukey_weights(alignment, n, width, weights);
    Pm2dSystem system = {{0}};
    PM2D_DSP(alignment->scene->dsp, normal_equations)(weights, rows, n, system);
    /* The damping pulls towards the previous solution, so it slows convergence but does not bias
     * the result. */
    const double damping = ALIGN_DAMPING * (system[0][0] + system[1][1]) + ALIGN_MIN_DAMPING;
    for (int row = 0; row < PM2D_UNKNOWNS; row++) {
        system[row][row] += damping;
        system[row][PM2D_UNKNOWNS] += damping * move[row];
    }
    pm2d_eliminate((double *)system, PM2D_UNKNOWNS, PM2D_UNKNOWNS + 1);
    pm2d_substitute((double *)system, PM2D_UNKNOWNS, PM2D_UNKNOWNS + 1, move);
}

RETICLE_PORTABLE_CALL float pm2d_solve(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                       int n_tightenings)
{
    float tolerance = ALIGN_INLIER_TOLERANCE;
    const EdgeProbes *probes = &alignment->probes;
    const int n = thread_block_n_own((int)round_up((size_t)probes->n, PM2D_LANES));
    /* Rotation and scale are solved for as distances at the rim, so that all four unknowns are in
     * pixels. */
    const float rim = pm2d_rim_at_level(at, alignment->level);
    const float per_rotation = at->angle_held ? 0 : 1 / rim,
                per_scale = at->scale_held ? 0 : 1 / rim;
    Pm2dJacobian rows;
    for (int i = 0; i < n; i++) {
        rows[0][i] = probes->nx[i];
        rows[1][i] = probes->ny[i];
        rows[2][i] =
            (probes->nx[i] * alignment->lever_y[i] - probes->ny[i] * alignment->lever_x[i]) *
            per_rotation;
        rows[3][i] =
            (probes->nx[i] * alignment->lever_x[i] + probes->ny[i] * alignment->lever_y[i]) *
            per_scale;
        rows[PM2D_UNKNOWNS][i] = alignment->residual[i] = probes->offset[i];
    }

    double move[PM2D_UNKNOWNS] = {0};
    for (int pass = 0; pass < ALIGN_REWEIGHTINGS; pass++) {
        solve_weighted(alignment, rows, n, pm2d_width_in_pass(pass, probes->reach), move);
        update_residuals(alignment, rows, move, n);
    }
    for (int pass = 0; pass < n_tightenings; pass++) {
        tolerance = pm2d_tightened_width(alignment, tolerance);
        solve_weighted(alignment, rows, n, tolerance, move);
        update_residuals(alignment, rows, move, n);
    }
    at->pose.x += move[0] * (1 << alignment->level);
    at->pose.y += move[1] * (1 << alignment->level);
    at->pose.angle += move[2] * per_rotation;
    const double max_growth = 1 + ALIGN_MAX_SCALE_CHANGE;
    at->pose.scale *= fmin(fmax(1 + move[3] * per_scale, 1 / max_growth), max_growth);
    return (float)(hypot(move[0], move[1]) + hypot(move[2], move[3]));
}

RETICLE_PORTABLE_CALL void pm2d_converge(Pm2dAlignment *alignment, Pm2dPlacement *at, int level)
{
    for (int iteration = 0; iteration < ALIGN_MAX_ITERATIONS; iteration++) {
        pm2d_measure(alignment, at, level, pm2d_points_for(at, level), PM2D_SCORE_POINTS,
                     ALIGN_REACH);
        if (pm2d_solve(alignment, at, 0) < ALIGN_CONVERGED_MOVE)
            break;
    }
}

RETICLE_PORTABLE_CALL float pm2d_found_fraction(const Pm2dAlignment *alignment, float tolerance)
{
    const int n_own = thread_block_n_own(alignment->probes.n);
    int n = 0;
    for (int i = 0; i < n_own; i++)
        n += pm2d_is_found(alignment, i, tolerance) ? 1 : 0;
    return (float)thread_block_count(n) / (float)alignment->probes.n;
}

RETICLE_PORTABLE_CALL float pm2d_rms_residual(const Pm2dAlignment *alignment, float tolerance)
{
    const int n_own = thread_block_n_own(alignment->probes.n);
    float squares[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED;
    int n = 0;
    for (int i = 0; i < n_own; i++) {
        const float residual = alignment->residual[i];
        const bool inlier = (alignment->weight[i] > 0) & (fabsf(residual) <= tolerance);
        n += inlier ? 1 : 0;
        squares[i] = inlier ? residual * residual : 0;
    }
    float sums[2] = {(float)n, pm2d_own_sum(squares, n_own)};
    thread_block_sums(sums, 2);
    return sums[0] > 0 ? sqrtf(sums[1] / sums[0]) : tolerance;
}
