/* The stages that work on one pose at a time. The CUDA kernels compile the same source files, so
 * these stages allocate nothing and hold no assertions. */
#pragma once

#include "core/memory.h"
#include "pm2d/details.h"
#include "pm2d/model/nonrigid.h"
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
    int level;           /* where it was rated */
    float score;         /* negative for a rejected fit */
    float credit;        /* the score before any deduction for deformation or scale */
    float rival_score;   /* the best score of another pose of the same part, or 0 */
    float visible;       /* the fraction of its edge points that lie inside the frame */
    float correlation;   /* what verify-threshold bounds */
    float typical_slope; /* the mean over the edges that were found, in grey levels per pixel */

    /* These are in the frame's pixels. */
    float residual;    /* the RMS distance of the inliers from the deformed model */
    float mean_offset; /* their mean distance, towards the model's bright side */
    /* A match's `residual` combines two mean squared distances from the undeformed model.
     * `near_squares` is over the edges within the reach of refinement. Those further off are
     * measured where the fit is rated: they are `far_fraction` of all, and add `far_squares`. */
    float near_squares, far_fraction, far_squares;

    bool refined;      /* pm2d_refine_fit() has run on this pose */
    int refined_level; /* then the finest level that it used, or -1 if none was finer */
    bool ambiguous;    /* the pose is in doubt, and disambiguation was not allowed to scan */
    ReticlePm2dEvidence evidence;
    float priority; /* suppression takes the fits in falling order of this */
    size_t rank;    /* breaks ties when fits are sorted */
} Pm2dFit;

/* A fit as the user reads it. */
typedef struct {
    ReticlePm2dMatch match;
    ReticlePm2dDetails details;
} Pm2dReport;

/* All that the user asks of one target's matches. */
typedef struct {
    ReticlePm2dCriteria criteria;
    ReticlePm2dFitSettings fit;
} Pm2dDemands;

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
    const Pm2dDemands *demands;         /* by target */
    const ReticleImage *directions;     /* by level */
    const Pm2dInterleaved *interleaved; /* by level, on the CPU only */
    int spread_radius;
} Pm2dContext;

RETICLE_INLINE const ReticlePm2dCriteria *pm2d_criteria(const Pm2dContext *context,
                                                        const Pm2dPlan *plan)
{
    return &context->demands[plan->model_index].criteria;
}

RETICLE_INLINE const ReticlePm2dFitSettings *pm2d_fit_settings(const Pm2dContext *context,
                                                               const Pm2dPlan *plan)
{
    return &context->demands[plan->model_index].fit;
}

/* Returns the level at which the plan's fits are rated. A large tolerance needs a level whose
 * probes reach that far. */
RETICLE_INLINE int pm2d_scoring_level(const Pm2dContext *context, const Pm2dPlan *plan)
{
    const double tolerance = pm2d_fit_settings(context, plan)->tolerance;
    int level = plan->fit;
    while (level < plan->top && tolerance > TOLERANCE_MAX_PIXELS * (1 << level))
        level++;
    return level;
}

/* Returns the user's tolerance in the frame's pixels, or 0 for the automatic one. A tolerance that
 * is too fine for the scoring level is widened here, and applied in full after refinement. */
RETICLE_INLINE double pm2d_scoring_tolerance(const Pm2dContext *context, const Pm2dPlan *plan)
{
    const double tolerance = pm2d_fit_settings(context, plan)->tolerance;
    if (tolerance == 0 || plan->fit == 0)
        return tolerance;
    return fmax(tolerance, TOLERANCE_MIN_PIXELS * (1 << plan->fit));
}

/* Returns the min-score from which the top level and the descent derive their thresholds. They see
 * fewer of a part's edges if the tolerance exceeds a pixel of the middle level. A periodic part
 * aliases there, and may show only as a neighbour of its true pose. */
RETICLE_INLINE float pm2d_coarse_min_score(const Pm2dContext *context, const Pm2dPlan *plan)
{
    const bool loose = pm2d_fit_settings(context, plan)->tolerance > 1 << plan->middle;
    float min_score = (float)pm2d_criteria(context, plan)->min_score;
    if (plan->rivals.is_periodic)
        min_score = min_float(min_score, RIVAL_MIN_START_SCORE);
    return max_float(loose ? TOLERANCE_COARSE_FRACTION * min_score : min_score, COARSE_MIN_SCORE);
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
RETICLE_PORTABLE uint64_t pm2d_finish(const Pm2dContext *context, const Pm2dFit *accepted,
                                      Pm2dReport *report);

/* The four as a table, so that the CPU can call the version for its instruction set. */
typedef struct {
    uint64_t (*descend)(const Pm2dContext *context, Pm2dCandidate *candidate);
    uint64_t (*fit_candidate)(const Pm2dContext *context, const Pm2dCandidate *candidate,
                              Pm2dFit *fit);
    uint64_t (*disambiguate)(const Pm2dContext *context, Pm2dFit *fit, bool may_scan);
    uint64_t (*finish)(const Pm2dContext *context, const Pm2dFit *accepted, Pm2dReport *report);
} Pm2dPoseStages;

extern const Pm2dPoseStages pm2d_pose_stages_avx2, pm2d_pose_stages_avx512;

/* The steps that those stages share. */

/* Converges the pose at the scoring level, and rates it there. Returns false for a pose outside the
 * range. */
RETICLE_PORTABLE_CALL bool pm2d_align_and_rate(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit);

/* Does pm2d_align_and_rate(), and makes the score negative unless the fit passes the gates. */
RETICLE_PORTABLE_CALL void pm2d_score_fit(const Pm2dContext *context, Pm2dAlignment *alignment,
                                          Pm2dFit *fit);

/* Looks from one level coarser for the edges that a fit lacks, and deforms the fit if that finds
 * them. A bar that is too long, for example, is first aligned by one end alone. */
RETICLE_PORTABLE_CALL void pm2d_seek_far_edges(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit);

/* Gives the fit its score and its evidence, from the converged measurement in `alignment`. */
RETICLE_PORTABLE_CALL void pm2d_rate(const Pm2dContext *context, Pm2dAlignment *alignment,
                                     Pm2dFit *fit);

/* Returns what the credit of a deformed fit is worth. A deformed model finds more edges by chance,
 * so its missing edges count for more. */
RETICLE_INLINE float pm2d_discounted(float credit)
{
    return credit - SCORE_NONRIGID_DISCOUNT * (1 - credit);
}

/* Returns whether a rated fit meets min-score, min-visible and verify-threshold. */
RETICLE_PORTABLE bool pm2d_passes_gates(const Pm2dContext *context, const Pm2dFit *fit);

/* Gives the fit its `residual`, `mean_offset` and `near_squares`, from the last solution. */
RETICLE_PORTABLE_CALL void pm2d_note_residuals(const Pm2dAlignment *alignment, Pm2dFit *fit);

/* Returns the score that the last solution gets with a tolerance in the frame's pixels. */
RETICLE_PORTABLE_CALL float pm2d_credit_within(const Pm2dAlignment *alignment,
                                               const Pm2dPlacement *at, double tolerance);

/* Refines the pose on the level that measures it best, usually 0, unless that has been done. */
RETICLE_PORTABLE_CALL void pm2d_refine_fit(Pm2dAlignment *alignment, Pm2dFit *fit);

/* Rates the plan's rival poses of a fit, moves the fit to one that is clearly better, and gives the
 * fit its `rival_score`. */
RETICLE_PORTABLE_CALL void pm2d_compare_rivals(const Pm2dContext *context, Pm2dAlignment *alignment,
                                               Pm2dFit *fit);

/* Returns whether another placement of a fit's model is a different pose, and not the same one
 * found twice. */
RETICLE_INLINE bool pm2d_poses_differ(const Pm2dFit *fit, const Pm2dPlacement *other)
{
    return pm2d_pose_distance(fit->at.model, fit->at.pose, other->pose) >
           RIVAL_MIN_DISTANCE * (1 << fit->level);
}

/* On a periodic contour, such as a gear's, the fit can converge half a tooth off. Returns whether
 * that can happen to this placement. */
RETICLE_INLINE bool pm2d_needs_angle_retry(const Pm2dPlacement *at)
{
    return at->model->has_periodic_rim && !at->angle_held;
}

/* Returns the placement rotated about the model's centre of symmetry, such that the rim moves by
 * `pixels` of the level. */
RETICLE_INLINE Pm2dPlacement pm2d_rotated_by(Pm2dPlacement at, double pixels, int level)
{
    at.pose =
        geo_rotate_about(at.pose, at.model->rotations.axis, pixels * (1 << level) / pm2d_rim(&at));
    return at;
}

/* Returns the work of all the measurements that an alignment has made, in steps. */
RETICLE_INLINE uint64_t pm2d_alignment_work(const Pm2dAlignment *alignment)
{
    return alignment->n_probed * WORK_PER_PROBE;
}

/* Returns where the model's origin lands in the frame. */
RETICLE_INLINE GeoPoint pm2d_fit_origin(const Pm2dFit *fit)
{
    const Pm2dPlacement *at = &fit->at;
    const GeoPoint rigid = geo_transform(at->pose, at->model->origin);
    if (!at->deformation.terms)
        return rigid;
    float x = (float)(rigid.x - at->pose.x), y = (float)(rigid.y - at->pose.y);
    pm2d_deform(&at->deformation, &x, &y);
    return (GeoPoint){at->pose.x + x, at->pose.y + y};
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
