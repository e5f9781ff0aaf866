/* The stages that work on one pose at a time. The CUDA kernels compile the same files. */
#pragma once

#include "core/memory.h"
#include "pm2d/model/align.h"
#include "pm2d/search/plan.h"

/* A pose on a plan's grid. */
typedef struct {
    const Pm2dPlan *plan;
    Pm2dCell cell;
    int x, y;          /* the anchor, in the pixels of the level that the candidate has reached */
    float angle_shift; /* in grid steps, from the neighbouring angles' scores */
    float score;
} Pm2dCandidate;

typedef struct {
    const Pm2dPlan *plan;
    Pm2dPlacement at;
    float score; /* negative for a rejected fit */
    float visible;
    float residual;      /* in the frame's pixels */
    float typical_slope; /* of the edges that were found */
    bool polished;
    ReticlePm2dEvidence evidence;
    float claim; /* the order in which fits compete */
    size_t rank; /* settles ties */
} Pm2dFit;

/* A level's directions for the window kernel, with no edges as far round it as a window reaches. */
typedef struct {
    ReticleScratch memory;
    const uint32_t *origin; /* the level's pixel (0, 0) */
    int stride;
} Pm2dQuads;

/* What those stages know of the frame and the request. Arrays go by level, or by target. */
typedef struct {
    Pm2dScene scene;
    Pm2dMapsDsp maps;
    const ReticlePm2dCriteria *criteria;
    const ReticleImage *directions;
    const Pm2dQuads *quads; /* on the CPU */
    int spread_radius;
} Pm2dContext;

RETICLE_INLINE const ReticlePm2dCriteria *pm2d_criteria(const Pm2dContext *context,
                                                        const Pm2dPlan *plan)
{
    return &context->criteria[plan->model_index];
}

/* The score that the coarse stages look for. */
RETICLE_INLINE float pm2d_coarse_min_score(const Pm2dContext *context, const Pm2dPlan *plan)
{
    return max_float((float)pm2d_criteria(context, plan)->min_score, COARSE_MIN_SCORE);
}

/* In x and in y, side by side. A spread blurs a peak's position by its radius, which they cover. */
RETICLE_INLINE int pm2d_n_windows(const Pm2dContext *context)
{
    return 1 + context->spread_radius;
}

/* Each back end has its own. Of the 4x4 positions from (x, y) on, it finds the one where the middle
 * features from `first` on agree best, and returns their sum << 4 | 4 * column + row. */
RETICLE_PORTABLE int pm2d_rank_window(const Pm2dContext *context, const Pm2dPlan *plan,
                                      size_t first, uint8_t turn, int x, int y);

/* Moves a peak to the middle level, where its score is negative if it falls short. Like the next,
 * it returns the steps that it took. */
RETICLE_PORTABLE_CALL uint64_t pm2d_descend(const Pm2dContext *context, Pm2dCandidate *candidate);

RETICLE_PORTABLE_CALL uint64_t pm2d_fit_candidate(const Pm2dContext *context,
                                                  const Pm2dCandidate *candidate, Pm2dFit *fit);
/* Settles the pose at the level where matches are scored, and gives the fit its score there. */
RETICLE_PORTABLE_CALL void pm2d_judge_fit(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit);
RETICLE_PORTABLE_CALL void pm2d_polish_fit(Pm2dAlignment *alignment, Pm2dFit *fit);
RETICLE_PORTABLE_CALL void pm2d_sweep_fit(const Pm2dContext *context, Pm2dFit *fit);
RETICLE_PORTABLE ReticlePm2dMatch pm2d_finish(const Pm2dContext *context, Pm2dFit fit);

RETICLE_INLINE GeoPoint pm2d_fit_origin(const Pm2dFit *fit)
{
    return geo_transform(fit->at.pose, fit->at.model->origin);
}

/* The upright box of a level's pixels that holds the corners. */
RETICLE_INLINE ReticleRect pm2d_bounds_at(const ReticlePm2dMatch *match, int level)
{
    double low[2] = {INFINITY, INFINITY}, high[2] = {-INFINITY, -INFINITY};
    for (int corner = 0; corner < 4; corner++) {
        for (int axis = 0; axis < 2; axis++) {
            low[axis] = fmin(low[axis], geo_to_level(match->corners[corner][axis], level));
            high[axis] = fmax(high[axis], geo_to_level(match->corners[corner][axis], level));
        }
    }
    const int left = (int)floor(low[0] + 0.5), top = (int)floor(low[1] + 0.5);
    return (ReticleRect){left, top, (int)ceil(high[0] + 0.5) - left,
                         (int)ceil(high[1] + 0.5) - top};
}
