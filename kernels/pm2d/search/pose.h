/* The stages that work on one pose at a time. The CUDA kernels compile the same source files, so
 * these stages allocate nothing and hold no assertions. */
#pragma once

#include "core/memory.h"
#include "pm2d/model/align.h"
#include "pm2d/search/plan.h"

/* A pose on a plan's grid: a peak of the top level, or what the descent made of it. */
typedef struct {
    const Pm2dPlan *plan;
    Pm2dCell cell;
    int x, y;          /* the anchor, in the pixels of the level that the candidate has reached */
    float angle_shift; /* a fraction of a grid step, from the neighbouring angles' scores */
    float score;       /* negative for a rejected candidate */
} Pm2dCandidate;

/* A model aligned to the frame's edges, with its score. */
typedef struct {
    const Pm2dPlan *plan;
    Pm2dPlacement at;
    float score;         /* negative for a rejected fit */
    float visible;       /* the fraction of its edge points that lie inside the frame */
    float residual;      /* the RMS residual, in the frame's pixels */
    float typical_slope; /* the mean over the edges that were found, in grey levels per pixel */
    bool refined;        /* pm2d_refine_fit() has run on this pose */
    bool ambiguous;      /* the pose is in doubt, and disambiguation was not allowed to scan */
    ReticlePm2dEvidence evidence;
    float priority; /* suppression takes the fits in falling order of this */
    size_t rank;    /* breaks ties when fits are sorted */
} Pm2dFit;

/* A level's directions, interleaved for the window kernel: each 32-bit word holds a pixel and the
 * three below it. A margin of RETICLE_PM2D_NO_EDGE surrounds them as far as any window reaches. */
typedef struct {
    ReticleScratch memory;
    const uint32_t *origin; /* the level's pixel (0, 0) */
    int stride;             /* in words */
} Pm2dInterleaved;

/* What these stages know of the frame and the request. */
typedef struct {
    Pm2dScene scene;
    Pm2dMapsDsp maps;
    const ReticlePm2dCriteria *criteria; /* by target */
    const ReticleImage *directions;      /* by level */
    const Pm2dInterleaved *interleaved;  /* by level, on the CPU only */
    int spread_radius;
} Pm2dContext;

RETICLE_INLINE const ReticlePm2dCriteria *pm2d_criteria(const Pm2dContext *context,
                                                        const Pm2dPlan *plan)
{
    return &context->criteria[plan->model_index];
}

/* Returns the min-score from which the top level and the descent derive their thresholds. */
RETICLE_INLINE float pm2d_coarse_min_score(const Pm2dContext *context, const Pm2dPlan *plan)
{
    return max_float((float)pm2d_criteria(context, plan)->min_score, COARSE_MIN_SCORE);
}

/* Returns how many 4x4 windows the descent lays side by side, in x and in y. Spreading blurs a
 * peak's position by its radius, and the windows must cover that. */
RETICLE_INLINE int pm2d_n_windows(const Pm2dContext *context)
{
    return 1 + context->spread_radius;
}

/* Finds the best of the 4x4 positions whose top left is (x, y), for the middle-level variant whose
 * features start at `first`. `reversal` is added to their directions. Returns the total agreement
 * there << 4 | 4 * column + row. descend.c defines it for the CPU, and pose.cu for a GPU. */
RETICLE_PORTABLE int pm2d_rank_window(const Pm2dContext *context, const Pm2dPlan *plan,
                                      size_t first, uint8_t reversal, int x, int y);

/* The four stages. Each returns its work in steps. */

/* Moves a peak to the middle level, and makes its score negative if it falls short there. */
RETICLE_PORTABLE_CALL uint64_t pm2d_descend(const Pm2dContext *context, Pm2dCandidate *candidate);

/* Aligns the model at a candidate, then scores and verifies it. */
RETICLE_PORTABLE_CALL uint64_t pm2d_fit_candidate(const Pm2dContext *context,
                                                  const Pm2dCandidate *candidate, Pm2dFit *fit);

/* Chooses among the poses that a symmetric or nearly symmetric model fits alike. A pose that is in
 * doubt needs a scan of all the model's ambiguous motions, which can cost far more than the fit
 * did. Without `may_scan`, such a fit keeps its pose and is marked `ambiguous`. */
RETICLE_PORTABLE_CALL uint64_t pm2d_disambiguate(const Pm2dContext *context, Pm2dFit *fit,
                                                 bool may_scan);

/* Refines a fit, and describes it as a match. */
RETICLE_PORTABLE uint64_t pm2d_finish(const Pm2dContext *context, Pm2dFit fit,
                                      ReticlePm2dMatch *match);

/* Converges the pose at the level where matches are scored, and gives the fit its score there. */
RETICLE_PORTABLE_CALL void pm2d_score_fit(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit);

/* Refines the pose on the level that measures it best, usually 0, unless that has been done. */
RETICLE_PORTABLE_CALL void pm2d_refine_fit(Pm2dAlignment *alignment, Pm2dFit *fit);

/* Returns the work of all the measurements that an alignment has made, in steps. */
RETICLE_INLINE uint64_t pm2d_alignment_work(const Pm2dAlignment *alignment)
{
    return alignment->n_probed * WORK_PER_PROBE;
}

/* Returns where the model's origin lands in the frame. */
RETICLE_INLINE GeoPoint pm2d_fit_origin(const Pm2dFit *fit)
{
    return geo_transform(fit->at.pose, fit->at.model->origin);
}

/* Returns the axis-aligned box of a level's pixels that holds the match's corners. */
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
