/* Robust least squares on edge normals: moves a pose until the model's edges lie on the frame's. */
#pragma once

#include "pm2d/search.h"

/* One set of a model's points on one level of the frame. */
typedef struct {
    const Pm2dModelLevel *edges;
    int level;
    Pm2dProbes probes;
    /* By point, in the level's pixels. */
    float lever_x[PM2D_MAX_POINTS], lever_y[PM2D_MAX_POINTS]; /* from the anchor */
    float weight[PM2D_MAX_POINTS];   /* 0 where no edge of the right direction was found */
    float residual[PM2D_MAX_POINTS]; /* from the model's edge to the frame's, once solved */
    bool inside[PM2D_MAX_POINTS];
} Pm2dAlignment;

/* Looks for the edges of up to `n_points` of the model's, within `reach` pixels of the fit's pose.
 */
void pm2d_measure(Pm2dAlignment *alignment, const Pm2dSearch *search, const Pm2dFit *fit, int level,
                  int n_points, int reach);

/* Moves the pose onto what was measured. Edges more than `tolerance` pixels off the new pose do
 * not count, and each sharpening narrows that to the residuals' own scatter. Returns how far the
 * model's rim moved, in the level's pixels. */
float pm2d_solve(Pm2dAlignment *alignment, Pm2dFit *fit, float tolerance, int n_sharpenings);

/* How many points have their edge within `tolerance`, and the root mean square of their residuals.
 */
int pm2d_count_inliers(const Pm2dAlignment *alignment, float tolerance, float *rms);

static inline const Pm2dEdge *pm2d_alignment_edge(const Pm2dAlignment *alignment, int point)
{
    return &alignment->edges->edges[pm2d_pick(point, alignment->probes.n, alignment->edges->n)];
}

static inline bool pm2d_is_inlier(const Pm2dAlignment *alignment, int point, float tolerance)
{
    return (alignment->weight[point] > 0) & (fabsf(alignment->residual[point]) <= tolerance);
}
