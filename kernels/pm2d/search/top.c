/* The search's first stage on the CPU: scores all coarse variants at every position of the top
 * level, and keeps the local maxima over position, angle and scale. */
#include "pm2d/search/top.h"

#include <assert.h>
#include <string.h>

#include "core/convert.h"
#include "pm2d/search/nms.h"

/* The layers of a large frame are prefetched this many peaks ahead. */
#define PEAKS_AHEAD 8

/* Returns where the anchor may lie, in the top level's pixels. */
static ReticleRect anchor_area(const Pm2dSearch *search, const Pm2dPlan *plan, ReticleRect frame)
{
    ReticleRect region = pm2d_criteria(&search->context, plan)->region;
    /* A top view ends near the frame's border, so it cannot cover a region that reaches past it. */
    const ReticleTopView *view = search->context.scene.view;
    if (view && !reticle_rect_is_empty(region)) {
        const bool is_within = region.x >= 0 && region.y >= 0 &&
                               region.width <= view->frame_width - region.x &&
                               region.height <= view->frame_height - region.y;
        region = is_within ? reticle_top_view_cover(view, region) : (ReticleRect){0};
    }
    const ReticleRect anywhere = reticle_rect_grow(frame, pm2d_overhang(search, plan));
    if (reticle_rect_is_empty(region))
        return anywhere;
    /* The region holds the origin, not the anchor. Pose disambiguation may also move a pose by up
     * to the model's radius. */
    const ReticlePm2dModel *model = plan->model;
    const double lever = hypot(model->origin.x, model->origin.y) +
                         (pm2d_has_ambiguous_poses(plan) ? model->radius : 0);
    const ReticleRect on_top = {region.x >> plan->top, region.y >> plan->top,
                                min_int(region.width >> plan->top, 2 * RETICLE_PM2D_MAX_SIDE),
                                min_int(region.height >> plan->top, 2 * RETICLE_PM2D_MAX_SIDE)};
    const int margin = (int)ldexp(lever * pm2d_plan_scale(plan, plan->n_scales - 1), -plan->top) +
                       TOP_REGION_MARGIN;
    return reticle_rect_intersect(anywhere, reticle_rect_grow(on_top, margin));
}

/* Copies the part of the spread bitmap that `window` covers. Pixels outside the frame get no
 * bits. */
static bool cut_window(Pm2dSearch *search, const ReticleImage *spread, ReticleRect window,
                       ReticleImage *cut, ReticleError *error)
{
    *cut = reticle_image_packed(NULL, window.width, window.height, spread->format);
    cut->data =
        reticle_scratch_reserve(&search->window, (size_t)cut->height, (size_t)cut->stride, error);
    if (!cut->data)
        return false;
    memset(cut->data, 0, (size_t)cut->height * (size_t)cut->stride);
    const ReticleRect both = reticle_rect_intersect(window, reticle_image_bounds(spread));
    if (reticle_rect_is_empty(both))
        return true;
    const ReticleImage from = reticle_image_crop(spread, both.x, both.y, both.width, both.height),
                       to = reticle_image_crop(cut, both.x - window.x, both.y - window.y,
                                               both.width, both.height);
    reticle_convert_copy(&from, &to);
    return true;
}

/* Gives the level a background for each of the plan's top scales. */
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
        const ReticlePm2dBox box = pm2d_plan_top_box(plan, (int)i);
        views[i] = reticle_image_packed((float *)search->backgrounds.data + i * pixels, width,
                                        height, RETICLE_FORMAT_F32);
        if (!reticle_pm2d_background(&density, pm2d_plan_n_bins(plan), box.width, box.height,
                                     &views[i], search->n_threads, error))
            return false;
    }
    level->backgrounds = views;
    level->n_scales = plan->n_top_scales;
    return true;
}

/* The state of non-maximum suppression. A layer holds, for one angle, the entry of the best peak
 * within one pixel of each position. Three layers are reused as the angle rises, and are left all
 * 0. */
typedef struct {
    const Pm2dPlan *plan;
    const ReticlePm2dPeak *peaks;
    size_t n_peaks, stride, layer_size;
    uint32_t *layers;
} Nms;

/* The range of the peaks that have one angle. */
typedef struct {
    size_t first, end;
} Run;

static uint32_t entry_of(const Nms *nms, const ReticlePm2dPeak *peak)
{
    return pm2d_nms_entry(nms->plan->top_cells[peak->variant], peak->score);
}

/* Returns the index of the first peak whose angle is at least `angle`, by binary search. */
static size_t first_peak_from(const Nms *nms, int angle)
{
    const int variant = angle * (nms->plan->top_variants.n_variants / nms->plan->n_top_angles);
    size_t low = 0, high = nms->n_peaks;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (nms->peaks[middle].variant < variant)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Returns the peaks of an angle, which may lie one step past either end of the grid. */
static Run run_of(const Nms *nms, int angle)
{
    if (nms->plan->wraps)
        angle = (angle + nms->plan->n_top_angles) % nms->plan->n_top_angles;
    return (Run){first_peak_from(nms, angle), first_peak_from(nms, angle + 1)};
}

static uint32_t *layer_of(const Nms *nms, int angle)
{
    return nms->layers + (size_t)((angle + 3) % 3) * nms->layer_size;
}

static inline uint32_t better_entry(uint32_t a, uint32_t b)
{
    return a > b ? a : b;
}

/* Writes the peaks of an angle into the 3x3 pixels round each in its layer, or erases them. */
ALWAYS_INLINE void stamp(const Nms *nms, int angle, bool erase)
{
    const Run run = run_of(nms, angle);
    uint32_t *layer = layer_of(nms, angle);
    for (size_t i = run.first; i < run.end; i++) {
        const ReticlePm2dPeak *soon = &nms->peaks[min_size(i + PEAKS_AHEAD, run.end - 1)];
        for (size_t row = 0; !erase && row < 3; row++)
            __builtin_prefetch(layer + ((size_t)soon->y + row) * nms->stride + soon->x + 1);
        const uint32_t entry = entry_of(nms, &nms->peaks[i]);
        uint32_t *at = layer + (size_t)nms->peaks[i].y * nms->stride + nms->peaks[i].x;
        for (int row = 0; row < 3; row++, at += nms->stride)
            for (int x = 0; x < 3; x++)
                at[x] = erase ? 0 : better_entry(entry, at[x]);
    }
}

/* Appends the local maxima over position, angle and scale that lie in `area` to the search's peaks.
 * The time is linear in the number of peaks, however dense they are. */
static bool keep_maxima(Pm2dSearch *search, const Pm2dPlan *plan, const ReticlePm2dPeaks *found,
                        ReticleRect window, ReticleRect area, ReticleError *error)
{
    Nms nms = {plan, found->peaks, found->n_peaks, (size_t)window.width + 2, 0, NULL};
    nms.layer_size = nms.stride * ((size_t)window.height + 2);
    nms.layers = reticle_scratch_reserve_zeroed(&search->nms_layers, 3 * nms.layer_size,
                                                sizeof(uint32_t), error);
    Pm2dCandidate *kept = reticle_scratch_extend(&search->peaks, search->n_peaks + found->n_peaks,
                                                 sizeof *kept, error);
    if (!nms.layers || !kept)
        return false;
    stamp(&nms, -1, false);
    stamp(&nms, 0, false);
    for (int angle = 0; angle < plan->n_top_angles; angle++) {
        stamp(&nms, angle + 1, false);
        const uint32_t *before = layer_of(&nms, angle - 1), *same = layer_of(&nms, angle),
                       *after = layer_of(&nms, angle + 1);
        const Run run = run_of(&nms, angle);
        for (size_t i = run.first; i < run.end; i++) {
            const ReticlePm2dPeak *peak = &found->peaks[i];
            const size_t at = (size_t)(peak->y + 1) * nms.stride + (size_t)peak->x + 1;
            const uint32_t own = entry_of(&nms, peak);
            const int x = peak->x + window.x, y = peak->y + window.y;
            const bool beaten = pm2d_is_beaten(own, angle, before[at], same[at], after[at]);
            kept[search->n_peaks] =
                (Pm2dCandidate){plan, plan->top_cells[peak->variant], x, y, 0, peak->score};
            search->n_peaks += !beaten & reticle_rect_contains(area, x, y);
        }
        stamp(&nms, angle - 1, true);
    }
    stamp(&nms, plan->n_top_angles - 1, true);
    stamp(&nms, plan->n_top_angles, true);
    return true;
}

Pm2dTopJob pm2d_top_job(const Pm2dSearch *search, const Pm2dPlan *plan, size_t max_passing)
{
    const ReticleImage *spread = &search->pyramid->planes[pm2d_plan_spread_kind(plan)][plan->top];
    const ReticleRect frame = reticle_image_bounds(spread), area = anchor_area(search, plan, frame);
    const ReticleRect window =
        reticle_rect_intersect(reticle_rect_grow(area, plan->top_reach),
                               reticle_rect_grow(frame, pm2d_overhang(search, plan)));

    const bool is_unsigned = pm2d_plan_is_unsigned(plan);
    const float min_score = pm2d_coarse_min_score(&search->context, plan);
    const ReticlePm2dPeakQuery query = {
        .min_score =
            min_score * (is_unsigned ? TOP_SCORE_FRACTION_UNSIGNED : TOP_SCORE_FRACTION_SIGNED),
        .min_rescored = min_score * (is_unsigned ? TOP_RESCORED_FRACTION_UNSIGNED
                                                 : TOP_RESCORED_FRACTION_SIGNED),
        .max_passing =
            max_passing / (size_t)plan->top_variants.n_variants + WORK_MIN_PASSING_POSITIONS,
        .batch_top = search->options->batch_top,
        .deadline = search->deadline,
    };
    return (Pm2dTopJob){plan, spread, area, window, query};
}

bool pm2d_find_top_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error)
{
    assert(job->spread->data && !reticle_rect_is_empty(job->window));
    const Pm2dPlan *plan = job->plan;
    ReticlePm2dLevel level = {
        .bit_active = search->pyramid->info.bit_active[pm2d_plan_spread_kind(plan)][plan->top]};
    ReticlePm2dPeaks found;
    if (!cut_window(search, job->spread, job->window, &level.spread, error) ||
        !make_backgrounds(search, plan, &level, error) ||
        !reticle_pm2d_top_peaks(search->scorer, &level, &plan->top_variants, &job->query, &found,
                                search->n_threads, error))
        return false;
    search->spent += found.n_passed * WORK_PER_PASSING_POSITION;
    search->over_budget |= found.raised;
    return keep_maxima(search, plan, &found, job->window, job->area, error);
}
