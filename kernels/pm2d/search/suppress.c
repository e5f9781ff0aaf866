/* Suppression takes the fits best first. A fit is a duplicate if it lies within the radius of an
 * accepted match, or if it needs edges that the accepted matches already explain. That removes a
 * part's weaker fits at other angles and lets similar models compete, but keeps parts that touch or
 * interlock. */
#include "pm2d/search/suppress.h"

#include <stdlib.h>

#include "pm2d/search/decisions.h"

static int compare_priorities(const void *first, const void *second)
{
    return pm2d_compare_priorities(first, second);
}

/* A fit's edge points in the frame, as pm2d_place_edge() gives them. */
typedef struct {
    int n; /* 0 until a match is within reach */
    float x[PM2D_SCORE_POINTS], y[PM2D_SCORE_POINTS], normal[PM2D_SCORE_POINTS];
} Placed;

/* Clears the bits in `own` of the fit's edge points that the match explains. This is
 * pm2d_overlaps_at() for all points at once. */
static void remove_explained(const Pm2dFit *fit, const Pm2dFit *match, Placed *placed,
                             uint64_t *own)
{
    const Pm2dOverlap overlap = pm2d_overlap(&fit->at, &match->at, match->evidence.level);
    const int n = fit->evidence.n_points;
    for (int i = placed->n; i < n; i++)
        pm2d_place_edge(&overlap, pm2d_evidence_edge(fit, i), &placed->x[i], &placed->y[i],
                        &placed->normal[i]);
    placed->n = n;
    float x[PM2D_SCORE_POINTS], y[PM2D_SCORE_POINTS];
    int offsets[PM2D_SCORE_POINTS];
    for (int i = 0; i < n; i++) {
        x[i] = placed->x[i] + overlap.x;
        y[i] = placed->y[i] + overlap.y;
    }
    pm2d_explainer_offsets(&overlap.explainer, x, y, placed->normal, n, offsets);
    for (int i = 0; i < n; i++)
        if (pm2d_explains_normal(&overlap.explainer, offsets[i], placed->normal[i]))
            own[i / 64] &= ~((uint64_t)1 << i % 64);
}

static void note_rival(Pm2dFit *match, const Pm2dFit *duplicate)
{
    if (pm2d_is_other_pose(match, duplicate))
        match->rival_score = max_float(match->rival_score, duplicate->score);
}

/* The nearby matches are visited from the last accepted to the first. That order decides only which
 * of them note the fit as a rival. */
static bool is_duplicate(const Pm2dSearch *search, const Pm2dFit *fit, bool across_models)
{
    const ReticlePm2dCriteria *criteria = pm2d_criteria(&search->context, fit->plan);
    ReticlePm2dEvidence own = fit->evidence;
    const int n_found = pm2d_count_found(&own);
    int n_own = n_found;
    Placed placed;
    placed.n = 0;
    SpatialHashWalk walk =
        spatial_hash_walk(&search->hash, (float)fit->at.pose.x, (float)fit->at.pose.y);
    for (int32_t index; (index = spatial_hash_next(&walk)) >= 0;) {
        Pm2dFit *match = (Pm2dFit *)search->fits.data + index;
        const Pm2dProximity proximity = pm2d_proximity(criteria, fit, match, across_models);
        if (proximity == PM2D_APART)
            continue;
        if (proximity == PM2D_WITHIN_RADIUS) {
            note_rival(match, fit);
            return true;
        }
        const int n_before = n_own;
        remove_explained(fit, match, &placed, own.found);
        n_own = pm2d_count_found(&own);
        if (pm2d_explains_most(n_before - n_own, n_found))
            note_rival(match, fit);
        if (pm2d_shares_too_much(criteria, fit, n_own, n_found))
            return true;
    }
    return false;
}

bool pm2d_suppress(Pm2dSearch *search, bool across_models, ReticleError *error)
{
    Pm2dFit *fits = search->fits.data;
    /* The hash must reach from any anchor to every match that could suppress it. */
    double reach = 1;
    for (size_t i = 0; i < search->n_fits; i++) {
        const GeoPoint origin = fits[i].at.model->origin;
        const double radius = pm2d_criteria(&search->context, fits[i].plan)->nms_radius;
        fits[i].rank = i;
        fits[i].priority = pm2d_priority(&fits[i]);
        reach = fmax(reach,
                     2 * pm2d_rim(&fits[i].at) + radius +
                         (radius > 0 ? 2 * hypot(origin.x, origin.y) * RETICLE_PM2D_MAX_SCALE : 0));
    }
    if (!spatial_hash_reset(&search->hash, search->n_fits, (float)fmin(reach, 1e7), error))
        return false;
    qsort(fits, search->n_fits, sizeof *fits, compare_priorities);

    size_t n_matches = 0;
    for (size_t i = 0; i < search->n_fits; i++) {
        if (is_duplicate(search, &fits[i], across_models))
            continue;
        spatial_hash_add(&search->hash, (int32_t)n_matches, (float)fits[i].at.pose.x,
                         (float)fits[i].at.pose.y);
        fits[n_matches] = fits[i];
        fits[n_matches].rank = n_matches;
        n_matches++;
    }
    search->n_fits = n_matches;
    return true;
}
