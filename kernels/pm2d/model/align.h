/* Robust least squares on edge normals: moves a pose until the model's edges lie on the frame's. */
#pragma once

#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/matcher.h"
#include "pm2d/model/model_private.h"

#define PM2D_SCORE_POINTS RETICLE_PM2D_SCORE_POINTS

/* What a model is aligned to: a frame, or in training its own picture. Both arrays go by level. */
typedef struct {
    Pm2dPoseDsp dsp;
    EdgeDsp edge_dsp;
    const ReticleImage *grey;
    const float *min_contrast;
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

/* A model laid on a scene. */
typedef struct {
    const ReticlePm2dModel *model;
    int octave; /* the scene's level less the model's */
    GeoPose pose;
    bool reversed, either_sign;
    bool angle_held, scale_held;
} Pm2dPlacement;

/* The distance from the anchor to the farthest edge, in the frame's pixels. */
RETICLE_INLINE double pm2d_rim(const Pm2dPlacement *at)
{
    return at->model->radius * at->pose.scale;
}

RETICLE_INLINE const Pm2dEdgeSet *pm2d_points_for(const Pm2dPlacement *at, int level)
{
    return &at->model->levels[pm2d_model_level(at->model, at->octave, level)].points;
}

/* Some of a model's points on one level of a scene. A team shares them out: see
 * core/thread_block.h. */
typedef struct {
    const Pm2dScene *scene;
    size_t n_probed; /* since the start: the work done */
    int level;
    EdgeProbes probes;
    /* By point, in the level's pixels. */
    const Edge *edge[EDGE_OWN_PROBES];
    float lever_x[EDGE_OWN_PROBES], lever_y[EDGE_OWN_PROBES]; /* from the anchor */
    float weight[EDGE_OWN_PROBES];   /* 0 where there is no slope of the right direction */
    float residual[EDGE_OWN_PROBES]; /* from the model's edge to the scene's */
    bool inside[EDGE_OWN_PROBES];
} Pm2dAlignment;

/* Returns how many probes a measurement of `n_points` takes: they are padded to whole vectors of
 * the widest instruction set. */
RETICLE_INLINE size_t pm2d_n_probes(int n_points)
{
    return round_up((size_t)n_points, 16);
}

/* An alignment is too large to clear for every use. */
RETICLE_INLINE void pm2d_alignment_start(Pm2dAlignment *alignment, const Pm2dScene *scene)
{
    alignment->scene = scene;
    alignment->n_probed = 0;
}

/* Looks for the edges of up to `most` of the points, within `reach` pixels of the pose. */
RETICLE_PORTABLE_CALL void pm2d_measure(Pm2dAlignment *alignment, const Pm2dPlacement *at,
                                        int level, const Pm2dEdgeSet *points, int most, int reach);

/* Moves the pose onto what was measured. Edges more than ALIGN_INLIER_TOLERANCE off the new pose do
 * not count, and each sharpening narrows that to the residuals' own scatter. Returns how far the
 * model's rim moved, in the level's pixels. */
RETICLE_PORTABLE_CALL float pm2d_solve(Pm2dAlignment *alignment, Pm2dPlacement *at,
                                       int n_tightenings);

/* Measures and solves on PM2D_SCORE_POINTS until the pose stands still. */
RETICLE_PORTABLE_CALL void pm2d_converge(Pm2dAlignment *alignment, Pm2dPlacement *at, int level);

/* A soft edge has no exact place, so any slope in its direction will do. */
RETICLE_INLINE bool pm2d_is_found(const Pm2dAlignment *alignment, int point, float tolerance)
{
    return (alignment->weight[point] > 0) &
           ((fabsf(alignment->residual[point]) <= tolerance) | alignment->edge[point]->soft);
}

/* The share of the points that were found. */
RETICLE_PORTABLE_CALL float pm2d_found_fraction(const Pm2dAlignment *alignment, float tolerance);

/* The root mean square of the residuals within `tolerance`. */
RETICLE_PORTABLE_CALL float pm2d_rms_residual(const Pm2dAlignment *alignment, float tolerance);
