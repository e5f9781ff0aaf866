/* Suppression takes the fits best first. A fit is a duplicate if it lies within the radius of an
 * accepted match, or if it needs edges that the accepted matches already explain. That removes a
 * part's weaker fits at other angles and lets similar models compete, but keeps parts that touch or
 * interlock. */
#include "pm2d/search/suppress.h"

#include <stdlib.h>

#include "pm2d/search/explain.h"

#define WORDS (PM2D_SCORE_POINTS / 64)

static int compare_priorities(const void *first, const void *second)
{
    const Pm2dFit *a = first, *b = second;
    if (a->priority != b->priority)
        return a->priority < b->priority ? 1 : -1;
    if (a->residual != b->residual)
        return a->residual > b->residual ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static double distance(GeoPoint a, GeoPoint b)
{
    return sqrt((a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y));
}

static double anchor_distance(const Pm2dFit *a, const Pm2dFit *b)
{
    return distance((GeoPoint){a->at.pose.x, a->at.pose.y}, (GeoPoint){b->at.pose.x, b->at.pose.y});
}

/* Returns whether the two lie within nms-radius. A `radius` of 0 means the automatic one, which
 * applies only to the same target at a similar angle. */
static bool is_within_radius(const Pm2dFit *fit, const Pm2dFit *match, double radius)
{
    const ReticlePm2dModelInfo *model = &match->at.model->info;
    if (radius > 0)
        return distance(pm2d_fit_origin(fit), pm2d_fit_origin(match)) <= radius;
    if (fit->plan->model_index != match->plan->model_index ||
        anchor_distance(fit, match) > fmin(model->part_width, model->part_height) *
                                          match->at.pose.scale * SUPPRESS_RADIUS_FRACTION)
        return false;
    const double period = 360.0 / max_int(model->symmetry, 1);
    return fabs(remainder(geo_degrees(fit->at.pose.angle - match->at.pose.angle), period)) <=
           SUPPRESS_CROSSING_ANGLE;
}

/* Clears the bits in `own` of the fit's edge points that the match explains. */
static void remove_explained(const Pm2dFit *fit, const Pm2dFit *match, uint64_t *own)
{
    const Pm2dOverlap overlap = pm2d_overlap(&fit->at, &match->at, match->evidence.level);
    const Pm2dEdgeSet *points = &fit->at.model->levels[fit->evidence.level].points;
    for (int word = 0; word < WORDS; word++) {
        for (uint64_t left = own[word]; left; left &= left - 1) {
            const int bit = __builtin_ctzll(left);
            const Edge *edge =
                &points->edges[edge_pick(64 * word + bit, fit->evidence.n_points, points->n)];
            if (pm2d_overlaps_at(&overlap, edge))
                own[word] &= ~((uint64_t)1 << bit);
        }
    }
}

static int count_points(const uint64_t *bits)
{
    int n = 0;
    for (int i = 0; i < WORDS; i++)
        n += __builtin_popcountll(bits[i]);
    return n;
}

/* Notes a duplicate that is another pose of the match's own part, for the match's margin. */
static void note_rival(Pm2dFit *match, const Pm2dFit *duplicate)
{
    if (match->plan->model_index == duplicate->plan->model_index &&
        pm2d_poses_differ(match, &duplicate->at))
        match->rival_score = max_float(match->rival_score, duplicate->score);
}

static bool is_duplicate(const Pm2dSearch *search, const Pm2dFit *fit, bool across_models)
{
    const ReticlePm2dCriteria *criteria = pm2d_criteria(&search->context, fit->plan);
    ReticlePm2dEvidence own = fit->evidence;
    const int n_found = count_points(own.found);
    SPATIAL_HASH_FOR_NEARBY (index, &search->hash, (float)fit->at.pose.x, (float)fit->at.pose.y) {
        Pm2dFit *match = (Pm2dFit *)search->fits.data + index;
        if (!across_models && match->plan->model_index != fit->plan->model_index)
            continue;
        if (is_within_radius(fit, match, criteria->nms_radius)) {
            note_rival(match, fit);
            return true;
        }
        if (criteria->max_overlap >= 1 ||
            anchor_distance(fit, match) >= pm2d_rim(&fit->at) + pm2d_rim(&match->at))
            continue;
        const int n_before = count_points(own.found);
        remove_explained(fit, match, own.found);
        /* Up to SUPPRESS_STRICT_OVERLAP, a fit that shares edges must reach min-score on its own
         * edges. A user who sets a higher max-overlap asks for matches that share edges. */
        const int n_own = count_points(own.found);
        if (2 * (n_before - n_own) > n_found)
            note_rival(match, fit);
        if (n_found - n_own > criteria->max_overlap * n_found ||
            (n_own < n_found && criteria->max_overlap <= SUPPRESS_STRICT_OVERLAP &&
             n_own < criteria->min_score * own.n_points))
            return true;
    }
    return false;
}

/* Returns a fit's priority. Of two models that both fit, the right one explains more of the frame's
 * edges, as when a plate lacks a hole that a similar model has. The priority is the cosine
 * similarity of the model's edges and the frame's, up to a factor that is the same for both
 * models. */
static float priority_of(const Pm2dFit *fit)
{
    return fit->score * sqrtf((float)fit->at.model->info.edges * (float)fit->plan->typical_scale);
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
        fits[i].priority = priority_of(&fits[i]);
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
