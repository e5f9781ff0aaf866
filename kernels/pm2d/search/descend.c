/* The descent, the search's second stage: scores a peak and its neighbouring angles and scales in
 * small windows of the middle level, and climbs to the best of them. */
#include "edges/gradient.h"
#include "pm2d/search/pose.h"

#ifndef RETICLE_ON_GPU
int pm2d_rank_window(const Pm2dContext *context, const Pm2dPlan *plan, size_t first,
                     uint8_t reversal, int x, int y)
{
    const Pm2dInterleaved *interleaved = &context->interleaved[plan->middle];
    const Pm2dWindowFeatures features = {plan->middle_offsets + first,
                                         plan->middle_directions + first, plan->n_middle, reversal,
                                         pm2d_plan_direction_mask(plan)};
    return context->scene.dsp.window(interleaved->origin + (ptrdiff_t)y * interleaved->stride + x,
                                     &features);
}
#endif

typedef struct {
    const Pm2dContext *context;
    const Pm2dPlan *plan;
    int n_windows;
    float threshold;     /* the score that a candidate needs */
    uint64_t n_features; /* the features scored so far, as a measure of work */
} Descent;

/* Returns one variant's best position in the windows whose top left corner is (left, top). A
 * variant outside the grid scores -1. */
static RETICLE_PORTABLE_CALL Pm2dCandidate try_cell(Descent *descent, Pm2dCell cell, int left,
                                                    int top)
{
    const Pm2dPlan *plan = descent->plan;
    /* No step is longer than a turn. */
    if (plan->wraps)
        cell.angle += plan->n_angles * ((cell.angle < 0) - (cell.angle >= plan->n_angles));
    Pm2dCandidate best = {.plan = plan, .cell = cell, .score = -1};
    if (cell.angle < 0 || cell.angle >= plan->n_angles || cell.scale < 0 ||
        cell.scale >= plan->n_scales)
        return best;
    const size_t first =
        (size_t)(cell.scale * plan->n_angles + cell.angle) * (size_t)plan->n_middle;
    const uint8_t reversal = cell.reversed ? RETICLE_PM2D_DIRECTIONS / 2 : 0;
    int best_sum = -1;
    for (int y = top; y < top + 4 * descent->n_windows; y += 4) {
        for (int x = left; x < left + 4 * descent->n_windows; x += 4) {
            descent->n_features += (uint64_t)plan->n_middle;
            const int ranked = pm2d_rank_window(descent->context, plan, first, reversal, x, y);
            if (ranked >> 4 > best_sum) {
                best_sum = ranked >> 4;
                best.x = x + (ranked & 15) / 4;
                best.y = y + (ranked & 3);
            }
        }
    }
    best.score = (float)best_sum / (float)(PM2D_FULL_AGREEMENT * plan->n_middle);
    return best;
}

/* Moves `best` uphill by `step`, forwards or backwards, at most `n_steps` times. Returns the offset
 * of the score's maximum from there, as a fraction of a step, or 0 if that is unknown. */
static RETICLE_PORTABLE float climb(Descent *descent, Pm2dCandidate *best, int left, int top,
                                    Pm2dCell step, int n_steps)
{
    Pm2dCandidate sides[2];
    int came_from = -1;
    for (;;) {
        for (int side = 0; side < 2; side++) {
            const int sign = 2 * side - 1;
            const Pm2dCell cell = {best->cell.angle + sign * step.angle,
                                   best->cell.scale + sign * step.scale, best->cell.reversed};
            if (side != came_from)
                sides[side] = try_cell(descent, cell, left, top);
        }
        const int uphill = sides[1].score > sides[0].score;
        if (sides[uphill].score <= best->score)
            break;
        came_from = !uphill;
        sides[came_from] = *best;
        *best = sides[uphill];
        if (--n_steps == 0 || best->score < DESCENT_NEXT_ANGLE_FRACTION * descent->threshold)
            return 0;
    }
    const float before = best->score - sides[0].score, after = best->score - sides[1].score;
    if (sides[0].score < 0 || sides[1].score < 0 || before + after <= 0)
        return 0;
    return edge_parabola_peak(before, after);
}

static RETICLE_PORTABLE Pm2dCandidate descend(Descent *descent, const Pm2dCandidate *peak)
{
    const Pm2dPlan *plan = descent->plan;
    const int zoom = 1 << (plan->top - plan->middle), factor = plan->range.coarse_angle_factor;
    const int left = zoom * peak->x + 1 - 2 * descent->n_windows,
              top = zoom * peak->y + 1 - 2 * descent->n_windows;

    /* The peak stands for `factor` angles of the grid. A sample of them tells whether a part is
     * there. */
    Pm2dCandidate best = try_cell(descent, peak->cell, left, top);
    for (int away = DESCENT_ANGLE_STRIDE; away <= factor / 2; away += DESCENT_ANGLE_STRIDE) {
        for (int sign = -1; sign <= 1; sign += 2) {
            const Pm2dCandidate other = try_cell(
                descent,
                (Pm2dCell){peak->cell.angle + sign * away, peak->cell.scale, peak->cell.reversed},
                left, top);
            best = other.score > best.score ? other : best;
        }
    }
    if (best.score < DESCENT_NEXT_ANGLE_FRACTION * descent->threshold)
        return best;
    const float angle_shift =
        climb(descent, &best, left, top, (Pm2dCell){.angle = 1}, DESCENT_MAX_STEPS);
    if (best.score >= DESCENT_NEXT_SCALE_FRACTION * descent->threshold)
        climb(descent, &best, left, top, (Pm2dCell){.scale = 1}, DESCENT_MAX_STEPS);
    best.angle_shift = angle_shift;
    return best;
}

RETICLE_PORTABLE_CALL uint64_t pm2d_descend(const Pm2dContext *context, Pm2dCandidate *candidate)
{
    const Pm2dPlan *plan = candidate->plan;
    Descent descent = {context, plan, pm2d_n_windows(context),
                       DESCENT_SCORE_FRACTION * pm2d_coarse_min_score(context, plan), 0};
    *candidate = descend(&descent, candidate);
    if (candidate->score < descent.threshold)
        candidate->score = -1;
    return descent.n_features * WORK_PER_WINDOW_FEATURE;
}
