/* Alignment: moves a pose until the model's edges lie on a picture's, by iteratively reweighted
 * least squares on the distances along the edges' normals. The CUDA kernels compile the same
 * source. */
#pragma once

#include "calib/topview_private.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/matcher.h"
#include "pm2d/model/deformation.h"
#include "pm2d/model/model_private.h"

#define PM2D_SCORE_POINTS RETICLE_PM2D_SCORE_POINTS
#define PM2D_OWN_SCORE_POINTS (PM2D_SCORE_POINTS / THREAD_BLOCK_SIZE)

/* The picture that a model is aligned to: a frame, or in training the model's own picture. Both
 * arrays are indexed by pyramid level. */
typedef struct {
    Pm2dPoseDsp dsp;
    EdgeDsp edge_dsp;
    const ReticleImage *grey;
    const float *min_contrast;

    /* If `view` is not NULL, `grey` is its pyramid, and level 0 is measured on `frame` instead.
     * That is U8 or U16, and has `gain` 8-bit grey levels for each of its own. On a GPU it is NULL.
     */
    const ReticleTopView *view;
    const ReticleImage *frame;
    float gain;
} Pm2dScene;

#ifndef RETICLE_ON_GPU
/* Returns a scene with the kernels for this CPU. */
static inline Pm2dScene pm2d_scene(const ReticleImage *grey, const float *min_contrast)
{
    Pm2dScene scene = {.grey = grey, .min_contrast = min_contrast};
    pm2d_pose_dsp_init(&scene.dsp);
    edge_dsp_init(&scene.edge_dsp);
    return scene;
}
#endif

/* A model placed on a scene. */
typedef struct {
    const ReticlePm2dModel *model;
    int octave;                  /* the scene's level minus the model's level that looks like it */
    GeoPose pose;                /* of the model's anchor, in the scene's level-0 pixels */
    bool reversed;               /* the whole part's contrast is reversed */
    bool either_sign;            /* each edge may have either contrast */
    bool angle_held, scale_held; /* alignment leaves these unchanged */

    /* Only the functions of nonrigid.h change the deformation. They may use `allowed_terms`, and
     * always use those of them that are in `required_terms`. */
    Pm2dDeformation deformation;
    int allowed_terms, required_terms;
} Pm2dPlacement;

/* Returns the distance from the anchor to the model's farthest edge, in level-0 pixels. */
RETICLE_INLINE double pm2d_rim(const Pm2dPlacement *at)
{
    return at->model->radius * at->pose.scale;
}

RETICLE_INLINE float pm2d_rim_at_level(const Pm2dPlacement *at, int level)
{
    return (float)(pm2d_rim(at) * geo_level_scale(level));
}

/* Returns the model's edge points for a level of the scene. */
RETICLE_INLINE const Pm2dEdgeSet *pm2d_points_for(const Pm2dPlacement *at, int level)
{
    return &at->model->levels[pm2d_model_level(at->model, at->octave, level)].points;
}

/* The last measurement of a model's points on one level of a scene. On a GPU, each thread holds
 * only its own points: see core/thread_block.h. */
typedef struct {
    const Pm2dScene *scene;
    size_t n_probed; /* the probes of all measurements so far, as a measure of work */
    int level;
    const Pm2dEdgeSet *picked_from; /* the set that the model's edges below are from, or NULL */
    EdgeProbes probes;

    /* The rest is indexed by point. Flags are 0 or 1 as floats, so that loops over the points
     * vectorise. These are the model's edges. */
    float model_x[EDGE_OWN_PROBES] OWN_ITEMS_ALIGNED, model_y[EDGE_OWN_PROBES];
    float model_nx[EDGE_OWN_PROBES], model_ny[EDGE_OWN_PROBES];
    float model_slope[EDGE_OWN_PROBES], model_step[EDGE_OWN_PROBES], soft[EDGE_OWN_PROBES];

    /* Lengths are in the level's pixels. */
    float lever_x[EDGE_OWN_PROBES], lever_y[EDGE_OWN_PROBES]; /* the point relative to the anchor */
    float weight[EDGE_OWN_PROBES];   /* 0 if the probe found no slope in the right direction */
    float residual[EDGE_OWN_PROBES]; /* from the model's edge to the scene's */
    float inside[EDGE_OWN_PROBES];   /* the point lies within the scene */
} Pm2dAlignment;

/* Returns how many probes a measurement of `n_points` takes: they are padded to whole vectors of
 * the widest instruction set. */
RETICLE_INLINE size_t pm2d_n_probes(int n_points)
{
    return round_up((size_t)n_points, 16);
}

/* Returns the sum of a thread's first `n` values. The CPU adds them in PM2D_LANES partial sums,
 * which are one vector. */
RETICLE_INLINE float pm2d_own_sum(const float *values, int n)
{
    float sum = 0;
    int i = 0;
#ifndef RETICLE_ON_GPU
    Pm2dLanes parts = {0};
    for (; i + PM2D_LANES <= n; i += PM2D_LANES)
        parts += *(const Pm2dLanes *)(values + i);
    sum = pm2d_sum_lanes((const float *)&parts);
#endif
    for (; i < n; i++)
        sum += values[i];
    return sum;
}

/* Returns the sum of the products of a thread's first `n` values, likewise. */
RETICLE_INLINE float pm2d_own_dot(const float *a, const float *b, int n)
{
    float sum = 0;
    int i = 0;
#ifndef RETICLE_ON_GPU
    Pm2dLanes parts = {0};
    for (; i + PM2D_LANES <= n; i += PM2D_LANES)
        parts += *(const Pm2dLanes *)(a + i) * *(const Pm2dLanes *)(b + i);
    sum = pm2d_sum_lanes((const float *)&parts);
#endif
    for (; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Prepares an alignment. The struct is too large to clear for every use, and pm2d_measure() fills
 * the rest. */
RETICLE_INLINE void pm2d_alignment_start(Pm2dAlignment *alignment, const Pm2dScene *scene)
{
    alignment->scene = scene;
    alignment->n_probed = 0;
    alignment->picked_from = NULL;
}

/* Probes for the scene's edges at up to `max_points` of `points`, within `reach` pixels of where
 * the placement puts them. */
RETICLE_PORTABLE_CALL void pm2d_measure(Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                        int level, const Pm2dEdgeSet *points, int max_points,
                                        int reach);

/* Moves the pose onto the last measurement, and updates the residuals. Edges more than
 * ALIGN_INLIER_TOLERANCE off the new pose have no weight, and each tightening narrows that
 * tolerance to a multiple of the RMS residual. Returns how far the model's rim moved, in the
 * level's pixels. */
RETICLE_PORTABLE_CALL float pm2d_solve(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                       int n_tightenings);

/* Measures PM2D_SCORE_POINTS points and solves, until the pose has converged. */
RETICLE_PORTABLE_CALL void pm2d_converge(Pm2dAlignment *alignment, Pm2dPlacement *at, int level);

/* Returns whether a point's edge was found within `tolerance` pixels. A soft edge has no exact
 * position, so any slope in its direction counts. */
RETICLE_INLINE bool pm2d_is_found(const Pm2dAlignment *alignment, int point, float tolerance)
{
    return (alignment->weight[point] > 0) &
           ((fabsf(alignment->residual[point]) <= tolerance) | (alignment->soft[point] > 0));
}

/* Returns the fraction of the measured points that were found. */
RETICLE_PORTABLE_CALL float pm2d_found_fraction(const Pm2dAlignment *alignment, float tolerance);

/* Returns the RMS of the residuals that are within `tolerance`, or `tolerance` if there are
 * none. */
RETICLE_PORTABLE_CALL float pm2d_rms_residual(const Pm2dAlignment *alignment, float tolerance);

/* The parts of a solution that nonrigid.c shares. */

/* Returns the biweight's width in a pass. It narrows from a multiple of the probes' reach, through
 * the geometric mean, to the tolerance. */
RETICLE_INLINE float pm2d_width_in_pass(int pass, int reach)
{
    const float widest = ALIGN_FIRST_WIDTH_FACTOR * (float)reach;
    if (pass == 0)
        return widest;
    return pass == 1 ? sqrtf(widest * ALIGN_INLIER_TOLERANCE) : ALIGN_INLIER_TOLERANCE;
}

/* Returns `width`, narrowed to the residuals' own spread. If most edges agree far better than the
 * tolerance, the others belong to a neighbouring object. */
RETICLE_INLINE float pm2d_tightened_width(const Pm2dAlignment *alignment, float width)
{
    const float rms = pm2d_rms_residual(alignment, width);
    return min_float(max_float(ALIGN_TIGHT_WIDTH_FACTOR * rms, ALIGN_MIN_WIDTH), width);
}

/* Writes the first `n` points' weights, with Tukey's biweight of their residuals. */
RETICLE_INLINE void pm2d_tukey_weights(const Pm2dAlignment *alignment, int n, float width,
                                       float *weights)
{
    const float per_pixel = 1 / width;
    for (int i = 0; i < n; i++) {
        const float off = alignment->residual[i] * per_pixel,
                    closeness = max_float(1 - off * off, 0);
        weights[i] = alignment->weight[i] * closeness * closeness;
    }
}

/* Subtracts `factor` times one row from another, from column `first` on. A CPU subtracts whole rows
 * of an even width, because in vectors that takes fewer instructions. */
ALWAYS_INLINE void pm2d_subtract_row(double *row, double factor, const double *other, int first,
                                     int width)
{
#ifndef RETICLE_ON_GPU
    typedef double Two __attribute__((vector_size(16), aligned(8), may_alias));
    if (width % 2 == 0) {
        for (int column = 0; column < width; column += 2)
            *(Two *)(row + column) -= factor * *(const Two *)(other + column);
        return;
    }
#endif
    for (int column = first; column < width; column++)
        row[column] -= factor * other[column];
}

/* Does Gaussian elimination on the upper triangle of a positive definite system. `system` has `n`
 * rows of `width` finite numbers, and the last of each is the right-hand side. Afterwards it holds
 * the eliminated rows, with the reciprocals of the pivots on its diagonal. */
ALWAYS_INLINE void pm2d_eliminate(double *system, int n, int width)
{
    double *upper = system;
    for (int pivot = 0; pivot < n; pivot++, upper += width) {
        const double per_pivot = 1 / upper[pivot];
        double *lower = upper + width;
        for (int row = pivot + 1; row < n; row++, lower += width)
            pm2d_subtract_row(lower, upper[row] * per_pivot, upper, row, width);
        upper[pivot] = per_pivot;
    }
}

/* Solves a system that pm2d_eliminate() has left. */
ALWAYS_INLINE void pm2d_substitute(const double *system, int n, int width, double *solution)
{
    for (int row = n - 1; row >= 0; row--) {
        double sum = system[row * width + width - 1];
        for (int column = row + 1; column < n; column++)
            sum -= system[row * width + column] * solution[column];
        solution[row] = sum * system[row * width + row];
    }
}
