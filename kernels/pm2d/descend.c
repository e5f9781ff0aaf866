/* The search's second stage: a peak with its neighbouring angles and scales, in small windows of
 * the middle level. */
#include <string.h>

#include "core/parallel.h"
#include "pm2d/search.h"

/* What a part with `min-score` of its edges in view keeps of that here, after rounding to the grid.
 */
#define MIDDLE_SHARE 0.7F
/* A step off the best angle, or the best scale, keeps this share of the middle score. */
#define NEXT_ANGLE_SHARE 0.7F
#define NEXT_SCALE_SHARE 0.8F
#define QUAD_ROWS_PER_TASK 64

/* In x and in y, side by side. A spread blurs a peak's position by its radius, which they cover. */
static int n_windows_of(const Pm2dSearch *search)
{
    return 1 + search->pyramid->info.spread_radius;
}

typedef struct {
    const Pm2dPoseDsp *dsp;
    const ReticleImage *directions;
    uint32_t *quads;
    int margin, stride;
} QuadJob;

static void make_quad_rows(void *context, size_t task, int slot)
{
    const QuadJob *job = context;
    const int width = job->directions->width, height = job->directions->height,
              margin = job->margin;
    const int first = (int)task * QUAD_ROWS_PER_TASK + 1 - margin;
    for (int y = first; y < min_int(first + QUAD_ROWS_PER_TASK, height + margin); y++) {
        uint32_t *row = job->quads + (size_t)(y + margin) * (size_t)job->stride;
        const bool has_edges = y >= -3 && y < height;
        memset(row, RETICLE_PM2D_NO_EDGE, (size_t)(has_edges ? margin : job->stride) * sizeof *row);
        if (!has_edges)
            continue;
        /* The margin's first row stands for the rows outside the level. */
        const uint8_t *rows[4];
        for (int k = 0; k < 4; k++)
            rows[k] = y + k >= 0 && y + k < height ? reticle_image_row(job->directions, y + k)
                                                   : (const void *)job->quads;
        job->dsp->make_quads(rows, row + margin, width);
        memset(row + margin + width, RETICLE_PM2D_NO_EDGE, (size_t)margin * sizeof *row);
    }
}

static bool make_quads(Pm2dSearch *search, int level, int margin, ReticleError *error)
{
    const ReticleImage *directions = &search->pyramid->planes[RETICLE_PM2D_DIRECTION][level];
    const size_t stride = (size_t)directions->width + 2 * (size_t)margin,
                 n_rows = (size_t)directions->height + 2 * (size_t)margin;
    uint32_t *quads = reticle_scratch_reserve(&search->quads[level].memory, stride * n_rows,
                                              sizeof *quads, error);
    if (!quads)
        return false;
    memset(quads, RETICLE_PM2D_NO_EDGE, stride * sizeof *quads);
    reticle_parallel_for(search->n_threads, divide_up(n_rows - 1, QUAD_ROWS_PER_TASK),
                         make_quad_rows,
                         &(QuadJob){&search->scene.dsp, directions, quads, margin, (int)stride});
    search->quads[level].origin = quads + (size_t)margin * stride + margin;
    search->quads[level].stride = (int)stride;
    return true;
}

bool pm2d_prepare_descent(Pm2dSearch *search, ReticleError *error)
{
    int margins[RETICLE_PM2D_LEVELS] = {0};
    for (size_t i = 0; i < search->n_plans; i++) {
        const Pm2dPlan *plan = &search->plans[i];
        margins[plan->middle] = max_int(
            margins[plan->middle],
            plan->middle_reach + 4 + 2 * (n_windows_of(search) + pm2d_overhang(search, plan)));
    }
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        if (margins[level] > 0 && !make_quads(search, level, margins[level], error))
            return false;
    for (size_t i = 0; i < search->n_plans; i++)
        pm2d_plan_set_stride(&search->plans[i], search->quads[search->plans[i].middle].stride);
    return true;
}

typedef struct {
    const Pm2dPoseDsp *dsp;
    const Pm2dPlan *plan;
    const Pm2dQuads *quads;
    int n_windows;
    float threshold;
    uint64_t n_features; /* looked up so far */
} Descent;

/* The best position of one variant in the windows from (left, top) on. A variant that is off the
 * grid scores -1. */
static Pm2dCandidate try_cell(Descent *descent, Pm2dCell cell, int left, int top)
{
    const Pm2dPlan *plan = descent->plan;
    if (plan->wraps)
        cell.angle = (cell.angle + plan->n_angles) % plan->n_angles;
    Pm2dCandidate best = {.plan = plan, .cell = cell, .score = -1};
    if (cell.angle < 0 || cell.angle >= plan->n_angles || cell.scale < 0 ||
        cell.scale >= plan->n_scales)
        return best;
    const size_t first =
        (size_t)(cell.scale * plan->n_angles + cell.angle) * (size_t)plan->n_middle;
    const Pm2dWindowFeatures features = {
        plan->middle_offsets + first, plan->middle_directions + first, plan->n_middle,
        cell.reversed ? RETICLE_PM2D_DIRECTIONS / 2 : 0, pm2d_plan_direction_mask(plan)};
    int most = -1;
    for (int y = top; y < top + 4 * descent->n_windows; y += 4) {
        for (int x = left; x < left + 4 * descent->n_windows; x += 4) {
            uint16_t sums[16];
            descent->n_features += (uint64_t)plan->n_middle;
            descent->dsp->window(descent->quads->origin + (ptrdiff_t)y * descent->quads->stride + x,
                                 &features, sums);
            int ranked = 0; /* the sum, with its position in the low bits */
            for (int i = 0; i < 16; i++)
                ranked = max_int(ranked, sums[i] << 4 | i);
            if (ranked >> 4 > most) {
                most = ranked >> 4;
                best.x = x + (ranked & 15) / 4;
                best.y = y + (ranked & 3);
            }
        }
    }
    best.score = (float)most / (float)(PM2D_FULL_AGREEMENT * plan->n_middle);
    return best;
}

/* Walks uphill in steps of (angle, scale), at most `n_steps` of them. Returns the top of the
 * parabola through the scores there, in steps. */
static float climb(Descent *descent, Pm2dCandidate *best, int left, int top, Pm2dCell step,
                   int n_steps)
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
        if (--n_steps == 0 || best->score < NEXT_ANGLE_SHARE * descent->threshold)
            return 0;
    }
    const float before = best->score - sides[0].score, after = best->score - sides[1].score;
    return sides[0].score >= 0 && sides[1].score >= 0 && before + after > 0
               ? 0.5F * (before - after) / (before + after)
               : 0;
}

static Pm2dCandidate descend(Descent *descent, const Pm2dCandidate *peak)
{
    const Pm2dPlan *plan = descent->plan;
    const int zoom = 1 << (plan->top - plan->middle), factor = plan->range.coarse_angle_factor;
    const int left = zoom * peak->x + 1 - 2 * descent->n_windows,
              top = zoom * peak->y + 1 - 2 * descent->n_windows;

    /* Every second angle that the peak stands for is near enough to tell. */
    Pm2dCandidate best = try_cell(descent, peak->cell, left, top);
    for (int away = 2; away <= factor / 2; away += 2) {
        for (int sign = -1; sign <= 1; sign += 2) {
            const Pm2dCandidate other = try_cell(
                descent,
                (Pm2dCell){peak->cell.angle + sign * away, peak->cell.scale, peak->cell.reversed},
                left, top);
            best = other.score > best.score ? other : best;
        }
    }
    if (best.score < NEXT_ANGLE_SHARE * descent->threshold)
        return best;
    const float angle_shift = climb(descent, &best, left, top, (Pm2dCell){.angle = 1}, 3);
    if (best.score >= NEXT_SCALE_SHARE * descent->threshold)
        climb(descent, &best, left, top, (Pm2dCell){.scale = 1}, 3);
    best.angle_shift = angle_shift;
    return best;
}

uint64_t pm2d_descend(const Pm2dSearch *search, Pm2dCandidate *candidate)
{
    const Pm2dPlan *plan = candidate->plan;
    Descent descent = {&search->scene.dsp,
                       plan,
                       &search->quads[plan->middle],
                       n_windows_of(search),
                       MIDDLE_SHARE * pm2d_coarse_min_score(search, plan),
                       0};
    *candidate = descend(&descent, candidate);
    if (candidate->score < descent.threshold)
        candidate->score = -1;
    return descent.n_features * PM2D_STEPS_PER_WINDOW_FEATURE;
}
