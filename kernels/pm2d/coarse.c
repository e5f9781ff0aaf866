/* The search's first two stages: all coarse variants at every position of the top level, then the
 * peaks with their neighbouring angles and scales in small windows of the middle level. */
#include <stdlib.h>
#include <string.h>

#include "core/parallel.h"
#include "pm2d/search.h"

/* What a part with `min-score` of its edges in view keeps of that at each stage, after rounding to
 * the grid. The unsigned form sets no neighbouring bins, so fewer of its features hit. */
#define TOP_SHARE_SIGNED 0.76F
#define TOP_RESCORED_SHARE_SIGNED 0.48F
#define TOP_SHARE_UNSIGNED 0.5F
#define TOP_RESCORED_SHARE_UNSIGNED 0.34F
#define MIDDLE_SHARE 0.7F
/* A step off the best angle keeps this share of the middle score. */
#define NEXT_ANGLE_SHARE 0.7F
/* Below this, a lower min-score only adds candidates that chance made. */
#define LEAST_MIN_SCORE 0.2F
#define CANDIDATES_PER_TASK 32

static float min_score_of(const Pm2dSearch *search)
{
    return max_float((float)search->options->min_score, LEAST_MIN_SCORE);
}

static bool make_backgrounds(Pm2dSearch *search, const Pm2dPlan *plan, ReticlePm2dLevel *level,
                             ReticleError *error)
{
    const int width = level->spread.width, height = level->spread.height;
    const size_t pixels = (size_t)width * (size_t)height, n_scales = (size_t)plan->n_top_scales;
    if (!reticle_scratch_reserve(&search->density, pixels, 1, error) ||
        !reticle_scratch_reserve(&search->backgrounds, pixels * n_scales, sizeof(float), error) ||
        !reticle_scratch_reserve(&search->background_views, n_scales, sizeof(ReticleImage), error))
        return false;
    const ReticleImage density =
        reticle_image_packed(search->density.data, width, height, RETICLE_FORMAT_U8);
    reticle_pm2d_density(&level->spread, &density, search->n_threads);

    ReticleImage *views = search->background_views.data;
    for (size_t i = 0; i < n_scales; i++) {
        const double scale =
            ldexp(pm2d_plan_scale(plan, pm2d_plan_top_scale(plan, (int)i)), -plan->top);
        views[i] = reticle_image_packed((float *)search->backgrounds.data + i * pixels, width,
                                        height, RETICLE_FORMAT_F32);
        if (!reticle_pm2d_background(
                &density, pm2d_plan_n_bins(plan), (int)ceil(plan->model->box_width * scale),
                (int)ceil(plan->model->box_height * scale), &views[i], search->n_threads, error))
            return false;
    }
    level->backgrounds = views;
    level->n_scales = plan->n_top_scales;
    return true;
}

static bool find_top_peaks(Pm2dSearch *search, const Pm2dPlan *plan, size_t *n, ReticleError *error)
{
    const ReticlePm2dKind kind = pm2d_plan_spread_kind(plan);
    ReticlePm2dLevel level = {.spread = search->pyramid->planes[kind][plan->top],
                              .bit_active = search->pyramid->info.bit_active[kind][plan->top]};
    const ReticlePm2dPeakQuery query = {
        .min_score = min_score_of(search) *
                     (pm2d_plan_is_unsigned(plan) ? TOP_SHARE_UNSIGNED : TOP_SHARE_SIGNED),
        .min_rescored =
            min_score_of(search) *
            (pm2d_plan_is_unsigned(plan) ? TOP_RESCORED_SHARE_UNSIGNED : TOP_RESCORED_SHARE_SIGNED),
        .batch_top = search->options->batch_top,
        .deadline = search->deadline,
    };
    const ReticlePm2dPeak *peaks;
    if (!make_backgrounds(search, plan, &level, error) ||
        !reticle_pm2d_top_peaks(search->scorer, &level, &plan->top_variants, &query, &peaks, n,
                                search->n_threads, error))
        return false;
    Pm2dCandidate *candidates =
        reticle_scratch_extend(&search->candidates, *n, sizeof *candidates, error);
    for (size_t i = 0; candidates && i < *n; i++)
        candidates[i] = (Pm2dCandidate){plan->top_cells[peaks[i].variant], peaks[i].x, peaks[i].y,
                                        0, peaks[i].score};
    return candidates != NULL;
}

/* How close two candidates are when they stand for the same thing. */
typedef struct {
    int pixels, angles, scales;
    bool in_angle_order; /* the candidates are, so a look-up can stop early */
} Nearness;

static bool are_near(const Pm2dPlan *plan, const Pm2dCandidate *a, const Pm2dCandidate *b,
                     Nearness near)
{
    const int angles = abs(a->cell.angle - b->cell.angle);
    return (abs(a->x - b->x) <= near.pixels) & (abs(a->y - b->y) <= near.pixels) &
           (abs(a->cell.scale - b->cell.scale) <= near.scales) &
           (a->cell.reversed == b->cell.reversed) &
           ((plan->full_turn ? min_int(angles, plan->n_angles - angles) : angles) <= near.angles);
}

/* Keeps the local maxima over position, angle and scale, however many the scene has. */
static bool thin(Pm2dSearch *search, const Pm2dPlan *plan, Nearness near, size_t *n,
                 ReticleError *error)
{
    Pm2dCandidate *candidates = search->candidates.data;
    bool *beaten = reticle_scratch_extend(&search->beaten, *n, sizeof *beaten, error);
    if (!beaten || !pm2d_buckets_reset(&search->buckets, *n, (float)near.pixels, error))
        return false;
    for (size_t i = 0; i < *n; i++) {
        const Pm2dCandidate *own = &candidates[i];
        const bool wraps = own->cell.angle + near.angles >= plan->n_angles;
        const int least_angle = near.in_angle_order && !wraps ? own->cell.angle - near.angles : 0;
        beaten[i] = false;
        PM2D_FOR_NEARBY (other, &search->buckets, (float)own->x, (float)own->y) {
            if (candidates[other].cell.angle < least_angle)
                break;
            if (are_near(plan, own, &candidates[other], near))
                beaten[own->score > candidates[other].score ? (size_t)other : i] = true;
        }
        pm2d_buckets_add(&search->buckets, (int32_t)i, (float)own->x, (float)own->y);
    }
    size_t kept = 0;
    for (size_t i = 0; i < *n; i++)
        if (!beaten[i])
            candidates[kept++] = candidates[i];
    *n = kept;
    return true;
}

typedef struct {
    Pm2dSearch *search;
    const Pm2dPlan *plan;
    size_t n_candidates;
    const uint32_t *quads; /* at the middle level's pixel (0, 0) */
    int stride;
    int n_windows; /* in x and in y, side by side */
    float threshold;
} Descent;

/* The middle level's directions as quads, with no edges as far round it as a window can reach. */
static bool make_quads(Descent *descent, Pm2dPlan *plan, ReticleError *error)
{
    Pm2dSearch *search = descent->search;
    const ReticleImage *directions = &search->pyramid->planes[RETICLE_PM2D_DIRECTION][plan->middle];
    const int margin = plan->middle_reach + 2 * descent->n_windows + 4, width = directions->width,
              height = directions->height;
    const size_t stride = (size_t)width + 2 * (size_t)margin,
                 n_rows = (size_t)height + 2 * (size_t)margin;
    uint32_t *quads =
        reticle_scratch_reserve(&search->quads, stride * n_rows, sizeof *quads, error);
    if (!quads)
        return false;
    uint32_t *origin = quads + (size_t)margin * stride + margin, *blank_from = quads;
    /* The margin's first row stands for the rows outside the level. */
    const uint8_t *no_edges = (const uint8_t *)quads;
    for (int y = -3; y < height; y++) {
        uint32_t *row = origin + (ptrdiff_t)y * (ptrdiff_t)stride;
        memset(blank_from, RETICLE_PM2D_NO_EDGE, (size_t)(row - blank_from) * sizeof *row);
        const uint8_t *rows[4];
        for (int k = 0; k < 4; k++)
            rows[k] =
                y + k >= 0 && y + k < height ? reticle_image_row(directions, y + k) : no_edges;
        search->dsp.make_quads(rows, row, width);
        blank_from = row + width;
    }
    memset(blank_from, RETICLE_PM2D_NO_EDGE,
           (size_t)(quads + stride * n_rows - blank_from) * sizeof *quads);
    descent->quads = origin;
    descent->stride = (int)stride;
    pm2d_plan_set_stride(plan, (int)stride);
    return true;
}

/* The best position of one variant in the windows from (left, top) on. A variant that is off the
 * grid scores -1. */
static Pm2dCandidate try_cell(const Descent *descent, Pm2dCell cell, int left, int top)
{
    const Pm2dPlan *plan = descent->plan;
    if (plan->full_turn)
        cell.angle = (cell.angle + plan->n_angles) % plan->n_angles;
    Pm2dCandidate best = {.cell = cell, .score = -1};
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
            descent->search->dsp.window(descent->quads + (ptrdiff_t)y * descent->stride + x,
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
static float climb(const Descent *descent, Pm2dCandidate *best, int left, int top, Pm2dCell step,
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

static Pm2dCandidate descend(const Descent *descent, const Pm2dCandidate *peak)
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
    climb(descent, &best, left, top, (Pm2dCell){.scale = 1}, 3);
    best.angle_shift = angle_shift;
    return best;
}

static void descend_some(void *context, size_t task, int slot)
{
    const Descent *descent = context;
    Pm2dCandidate *candidates = descent->search->candidates.data;
    const bool late = pm2d_search_is_late(descent->search);
    for (size_t i = task * CANDIDATES_PER_TASK;
         i < min_size((task + 1) * CANDIDATES_PER_TASK, descent->n_candidates); i++)
        candidates[i] = late ? (Pm2dCandidate){.score = -1} : descend(descent, &candidates[i]);
}

/* A total order, so that the result does not rest on the sort. */
static int compare_candidates(const void *first, const void *second)
{
    const Pm2dCandidate *a = first, *b = second;
    const int keys[] = {(a->score < b->score) - (a->score > b->score),
                        a->y - b->y,
                        a->x - b->x,
                        a->cell.angle - b->cell.angle,
                        a->cell.scale - b->cell.scale,
                        a->cell.reversed - b->cell.reversed};
    for (size_t i = 0; i < N_ELEMENTS(keys); i++)
        if (keys[i])
            return keys[i];
    return 0;
}

bool pm2d_find_candidates(Pm2dSearch *search, Pm2dPlan *plan, const Pm2dCandidate **candidates,
                          size_t *n_candidates, ReticleError *error)
{
    /* A spread blurs a peak's position by its radius, which the windows must cover. */
    Descent descent = {search, plan, .n_windows = 1 + search->pyramid->info.spread_radius,
                       .threshold = MIDDLE_SHARE * min_score_of(search)};
    const Nearness on_top = {1, plan->range.coarse_angle_factor, PM2D_TOP_SCALE_FACTOR, true};
    *n_candidates = 0;
    if (!find_top_peaks(search, plan, &descent.n_candidates, error))
        return false;
    if (pm2d_search_is_late(search) || descent.n_candidates == 0)
        return true;
    if (!thin(search, plan, on_top, &descent.n_candidates, error) ||
        !make_quads(&descent, plan, error))
        return false;
    reticle_parallel_for(search->n_threads, divide_up(descent.n_candidates, CANDIDATES_PER_TASK),
                         descend_some, &descent);

    Pm2dCandidate *all = search->candidates.data;
    for (size_t i = 0; i < descent.n_candidates; i++)
        if (all[i].score >= descent.threshold)
            all[(*n_candidates)++] = all[i];
    if (!thin(search, plan, (Nearness){1, 1, 1, false}, n_candidates, error))
        return false;
    qsort(all, *n_candidates, sizeof *all, compare_candidates);
    *candidates = all;
    return true;
}
