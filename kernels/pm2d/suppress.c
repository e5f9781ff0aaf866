/* Suppression. Fits are taken best first. One is a duplicate if it lies within the radius of a
 * match, or if it needs edges that the matches so far already explain: that removes a part's own
 * ghosts at other angles, lets similar models compete, and keeps touching and interlocked parts. */
#include <stdlib.h>
#include <string.h>

#include "pm2d/search.h"

/* In directions: about 30 degrees. */
#define SAME_DIRECTION 5

static int compare_fits(const void *first, const void *second)
{
    const Pm2dFit *a = first, *b = second;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool is_within_radius(const Pm2dFit *fit, const Pm2dFit *match, double radius)
{
    const ReticlePm2dModel *model = match->plan->model;
    if (radius > 0) {
        const Pm2dPoint a = pm2d_fit_origin(fit), b = pm2d_fit_origin(match);
        return hypot(a.x - b.x, a.y - b.y) <= radius;
    }
    return fit->plan->model == model &&
           hypot(fit->pose.x - match->pose.x, fit->pose.y - match->pose.y) <=
               min_float(model->box_width, model->box_height) * match->pose.scale / 4;
}

/* Clears from `own` the fit's points that lie on an edge of the match's model, in its direction. */
static void remove_explained(const Pm2dFit *fit, const Pm2dFit *match, uint64_t *own)
{
    const ReticlePm2dModel *model = match->plan->model;
    const int level = pm2d_plan_model_level(match->plan, match->plan->fit);
    const ReticleImage *directions = &model->levels[level].directions;
    const float per_pixel = ldexpf(1, -level);

    /* From the fit's model to the match's. */
    const Pm2dTurn back = pm2d_turn(-match->pose.angle, 1 / match->pose.scale);
    const float dx = (float)(fit->pose.x - match->pose.x),
                dy = (float)(fit->pose.y - match->pose.y);
    const float shift_x = pm2d_turn_x(back, dx, dy) + model->anchor_x + 0.5F,
                shift_y = pm2d_turn_y(back, dx, dy) + model->anchor_y + 0.5F;
    const double angle = fit->pose.angle - match->pose.angle;
    const Pm2dTurn across = pm2d_turn(angle, fit->pose.scale / match->pose.scale);
    const double reversal = fit->reversed != match->reversed ? M_PI : 0;
    const int mask = pm2d_plan_direction_mask(fit->plan);

    for (int point = 0; point < fit->n_points; point++) {
        if (!(own[point / 64] >> point % 64 & 1))
            continue;
        const Pm2dEdge *edge = pm2d_fit_edge(fit, point);
        const float x =
            (pm2d_turn_x(across, edge->x, edge->y) + shift_x) * per_pixel + PM2D_MAP_MARGIN;
        const float y =
            (pm2d_turn_y(across, edge->x, edge->y) + shift_y) * per_pixel + PM2D_MAP_MARGIN;
        if (x < 0 || y < 0 || x >= (float)directions->width || y >= (float)directions->height)
            continue;
        const int there = ((const uint8_t *)reticle_image_row(directions, (int)y))[(int)x];
        if (there == RETICLE_PM2D_NO_EDGE)
            continue;
        const int direction = pm2d_direction(atan2f(edge->ny, edge->nx) - angle + reversal);
        if (((there - direction + SAME_DIRECTION) & mask) <= 2 * SAME_DIRECTION)
            own[point / 64] &= ~((uint64_t)1 << point % 64);
    }
}

static int count_points(const uint64_t *bits)
{
    int n = 0;
    for (int i = 0; i < PM2D_SCORE_POINTS / 64; i++)
        n += __builtin_popcountll(bits[i]);
    return n;
}

static bool is_duplicate(const Pm2dSearch *search, const Pm2dFit *matches, const Pm2dFit *fit)
{
    uint64_t own[PM2D_SCORE_POINTS / 64];
    memcpy(own, fit->found, sizeof own);
    PM2D_FOR_NEARBY (index, &search->buckets, (float)fit->pose.x, (float)fit->pose.y) {
        const Pm2dFit *match = &matches[index];
        if (is_within_radius(fit, match, search->options->nms_radius))
            return true;
        if (hypot(fit->pose.x - match->pose.x, fit->pose.y - match->pose.y) <
            pm2d_fit_rim(fit) + pm2d_fit_rim(match))
            remove_explained(fit, match, own);
    }
    const int n_found = count_points(fit->found), n_own = count_points(own);
    return n_own < n_found &&
           (2 * n_own < n_found || n_own < search->options->min_score * fit->n_points);
}

bool pm2d_suppress(Pm2dSearch *search, Pm2dFit *fits, size_t *n_fits, ReticleError *error)
{
    double reach = 1;
    for (size_t i = 0; i < *n_fits; i++) {
        const ReticlePm2dModel *model = fits[i].plan->model;
        fits[i].rank = i;
        reach = fmax(reach, pm2d_fit_rim(&fits[i]) +
                                hypotf(model->origin_x, model->origin_y) * fits[i].pose.scale);
    }
    if (!pm2d_buckets_reset(&search->buckets, *n_fits,
                            (float)fmin(2 * reach + search->options->nms_radius, 1e7), error))
        return false;
    qsort(fits, *n_fits, sizeof *fits, compare_fits);

    const size_t most = search->options->max_matches ? search->options->max_matches : SIZE_MAX;
    size_t n_matches = 0;
    for (size_t i = 0; i < *n_fits && n_matches < most; i++) {
        if (is_duplicate(search, fits, &fits[i]))
            continue;
        pm2d_buckets_add(&search->buckets, (int32_t)n_matches, (float)fits[i].pose.x,
                         (float)fits[i].pose.y);
        fits[n_matches++] = fits[i];
    }
    *n_fits = n_matches;
    return true;
}
