/* The decisions between the search's stages: in which order peaks, candidates and fits are taken,
 * and which of them are duplicates. search.c and suppress.c make them on the host, and
 * cuda/lists.cu makes the same ones on a GPU. */
#pragma once

#include <stdlib.h>

#include "pm2d/search/explain.h"
#include "pm2d/search/pose.h"

/* ---- Peaks and candidates ---- */

/* Returns the key by which peaks are sorted into waves: 0 for the highest scores. */
RETICLE_INLINE size_t pm2d_score_class(float score)
{
    return (size_t)clamp_int((int)((1 - score) * WAVE_SCORE_CLASSES), 0, WAVE_SCORE_CLASSES - 1);
}

/* Returns the number of peaks in the wave after one of `size`, or in the first if `size` is 0. */
RETICLE_INLINE size_t pm2d_next_wave_size(size_t size, size_t megapixels)
{
    if (size == 0)
        return WAVE_FIRST_PEAKS * megapixels;
    return min_size(2 * size, WAVE_MAX_PEAKS * megapixels);
}

/* Orders candidates by falling score, as qsort() expects. The order is total, so that the result
 * does not depend on how a sort treats ties. */
RETICLE_INLINE int pm2d_compare_candidates(const Pm2dCandidate *a, const Pm2dCandidate *b)
{
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    const int keys[] = {(a->plan > b->plan) - (a->plan < b->plan),
                        a->y - b->y,
                        a->x - b->x,
                        a->cell.angle - b->cell.angle,
                        a->cell.scale - b->cell.scale,
                        a->cell.reversed - b->cell.reversed,
                        (a->angle_shift > b->angle_shift) - (a->angle_shift < b->angle_shift)};
    for (size_t i = 0; i < N_ELEMENTS(keys); i++)
        if (keys[i])
            return keys[i];
    return 0;
}

/* Returns whether `other`, if it was kept earlier, makes a candidate unnecessary: it is its
 * neighbour on the grid, and scores at least as well. A nearly round part needs only one good
 * candidate, at any angle, because pose disambiguation tries the others. */
RETICLE_INLINE bool pm2d_covers(const Pm2dCandidate *other, const Pm2dCandidate *own)
{
    const Pm2dPlan *plan = own->plan;
    const int near = DESCENT_DUPLICATE_DISTANCE;
    if (other->plan != plan || other->score < own->score || abs(own->x - other->x) > near ||
        abs(own->y - other->y) > near || abs(own->cell.scale - other->cell.scale) > near ||
        own->cell.reversed != other->cell.reversed)
        return false;
    const bool is_nearly_round =
        plan->model->has_periodic_rim && plan->model->rotations.n_motions > 0;
    if (is_nearly_round && other->score >= DESCENT_MIN_ROUND_SCORE)
        return true;
    const int angles = abs(own->cell.angle - other->cell.angle);
    return angles <= near || (plan->wraps && angles >= plan->n_angles - near);
}

/* ---- Pose disambiguation ---- */

/* Returns the work of scanning all of a fit's ambiguous motions and rivals, in steps. */
RETICLE_INLINE uint64_t pm2d_scan_work(const Pm2dFit *fit)
{
    const ReticlePm2dModel *model = fit->at.model;
    const Pm2dAmbiguity *ambiguities[] = {&model->rotations, &model->translations, &model->marks};
    uint64_t n_probes = (uint64_t)fit->plan->rivals.n * pm2d_n_probes(fit->evidence.n_points);
    for (size_t i = 0; i < N_ELEMENTS(ambiguities); i++)
        n_probes +=
            (uint64_t)ambiguities[i]->n_motions * pm2d_n_probes(ambiguities[i]->breaking_edges.n);
    return n_probes * WORK_PER_PROBE;
}

/* ---- Suppression ---- */

/* Returns a fit's priority. Of two models that both fit, the right one explains more of the frame's
 * edges, as when a plate lacks a hole that a similar model has. The priority is the cosine
 * similarity of the model's edges and the frame's, up to a factor that is the same for both
 * models. */
RETICLE_INLINE float pm2d_priority(const Pm2dFit *fit)
{
    return fit->score * sqrtf((float)fit->at.model->info.edges * (float)fit->plan->typical_scale);
}

/* Orders fits by falling priority, as qsort() expects. */
RETICLE_INLINE int pm2d_compare_priorities(const Pm2dFit *a, const Pm2dFit *b)
{
    if (a->priority != b->priority)
        return a->priority < b->priority ? 1 : -1;
    if (a->residual != b->residual)
        return a->residual > b->residual ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

RETICLE_INLINE double pm2d_distance(GeoPoint a, GeoPoint b)
{
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

/* How a match of a higher priority lies to a fit. */
typedef enum {
    PM2D_APART,         /* it has no bearing on the fit */
    PM2D_IN_REACH,      /* it may explain some of the fit's edges */
    PM2D_WITHIN_RADIUS, /* it makes the fit a duplicate */
} Pm2dProximity;

/* `criteria` are the fit's. An nms-radius of 0 means the automatic one, which applies only to the
 * same target at a similar angle. */
RETICLE_INLINE Pm2dProximity pm2d_proximity(const ReticlePm2dCriteria *criteria, const Pm2dFit *fit,
                                            const Pm2dFit *match, bool across_models)
{
    const bool is_same_target = fit->plan->model_index == match->plan->model_index;
    if (!is_same_target && !across_models)
        return PM2D_APART;
    const ReticlePm2dModelInfo *model = &match->at.model->info;
    const GeoPose own = fit->at.pose, other = match->at.pose;
    const double anchors = pm2d_distance(RETICLE_VALUE(GeoPoint, own.x, own.y),
                                         RETICLE_VALUE(GeoPoint, other.x, other.y));
    if (criteria->nms_radius > 0) {
        if (pm2d_distance(pm2d_fit_origin(fit), pm2d_fit_origin(match)) <= criteria->nms_radius)
            return PM2D_WITHIN_RADIUS;
    } else if (is_same_target && anchors <= fmin(model->part_width, model->part_height) *
                                                other.scale * SUPPRESS_RADIUS_FRACTION) {
        const double period = 360.0 / max_int(model->symmetry, 1);
        if (fabs(remainder(geo_degrees(own.angle - other.angle), period)) <=
            SUPPRESS_CROSSING_ANGLE)
            return PM2D_WITHIN_RADIUS;
    }
    if (criteria->max_overlap >= 1 || anchors >= pm2d_rim(&fit->at) + pm2d_rim(&match->at))
        return PM2D_APART;
    return PM2D_IN_REACH;
}

#define PM2D_EVIDENCE_WORDS (PM2D_SCORE_POINTS / 64)

/* Returns the model's edge for a bit of a fit's evidence. */
RETICLE_INLINE const Edge *pm2d_evidence_edge(const Pm2dFit *fit, int point)
{
    const Pm2dEdgeSet *points = &fit->at.model->levels[fit->evidence.level].points;
    return &points->edges[edge_pick(point, fit->evidence.n_points, points->n)];
}

RETICLE_INLINE int pm2d_count_found(const ReticlePm2dEvidence *evidence)
{
    int n = 0;
    for (int i = 0; i < PM2D_EVIDENCE_WORDS; i++) {
#ifdef __CUDACC__
        n += __popcll(evidence->found[i]);
#else
        n += __builtin_popcountll(evidence->found[i]);
#endif
    }
    return n;
}

/* Returns whether a duplicate is another pose of the match's own part, and so counts for the
 * match's margin. */
RETICLE_INLINE bool pm2d_is_other_pose(const Pm2dFit *match, const Pm2dFit *duplicate)
{
    return match->plan->model_index == duplicate->plan->model_index &&
           pm2d_poses_differ(match, &duplicate->at);
}

/* Returns whether a match that explains `n_explained` of a fit's `n_found` edge points lies on the
 * same part. */
RETICLE_INLINE bool pm2d_explains_most(int n_explained, int n_found)
{
    return 2 * n_explained > n_found;
}

/* Returns whether a fit is a duplicate if the matches explain all but `n_own` of its `n_found` edge
 * points. Up to SUPPRESS_STRICT_OVERLAP, a fit that shares edges must reach min-score on its own
 * edges. A user who sets a higher max-overlap asks for matches that share edges. */
RETICLE_INLINE bool pm2d_shares_too_much(const ReticlePm2dCriteria *criteria, const Pm2dFit *fit,
                                         int n_own, int n_found)
{
    return n_found - n_own > criteria->max_overlap * n_found ||
           (n_own < n_found && criteria->max_overlap <= SUPPRESS_STRICT_OVERLAP &&
            n_own < criteria->min_score * fit->evidence.n_points);
}
