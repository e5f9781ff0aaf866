/* The search's first stage on the CPU: scores all coarse variants at every position of the top
 * level, and keeps the local maxima over position, angle and scale. */
#include "pm2d/search/top.h"

#include <assert.h>
#include <string.h>

#include "core/convert.h"
#include "pm2d/search/nms.h"

/* A level is searched in tiles of at most this size, so that the maps stay in the cache. A tile is
 * larger if the margin that it needs would otherwise exceed a MIN_TILE_MARGINS-th of a side. */
#define TILE_WIDTH 350
#define TILE_HEIGHT 700
#define MIN_TILE_MARGINS 20

/* With fewer tiles than this for each thread, the threads divide each tile's variants. */
#define MIN_TILES_PER_THREAD 3

/* The peaks that are compared with their neighbours at a time. */
#define NMS_BATCH 64

/* The scratch memory for searching one window. */
typedef struct Pm2dTopWorkspace {
    ReticlePm2dScorer *scorer;
    ReticleScratch window, density, backgrounds, background_views, nms_map;
    int n_threads; /* that work on the window */

    /* These hold the results of the tiles that one thread slot has searched. */
    ReticleScratch tallies, peaks;
    size_t n_peaks;
    bool failed;
    ReticleError error;
} Workspace;

/* A list of peaks to append to. */
typedef struct {
    ReticleScratch *peaks;
    size_t *n;
} PeakList;

static Workspace *workspace_of(Pm2dSearch *search, int slot, ReticleError *error)
{
    if (!search->workspaces[slot])
        search->workspaces[slot] = reticle_alloc_zeroed(1, sizeof(Workspace), error);
    Workspace *space = search->workspaces[slot];
    if (space && !space->scorer)
        space->scorer = reticle_pm2d_scorer_new(error);
    return space && space->scorer ? space : NULL;
}

void pm2d_top_clear(Pm2dSearch *search)
{
    for (int slot = 0; slot < RETICLE_MAX_THREADS && search->workspaces[slot]; slot++) {
        Workspace *space = search->workspaces[slot];
        ReticleScratch *blocks[] = {
            &space->window,  &space->density, &space->backgrounds, &space->background_views,
            &space->nms_map, &space->tallies, &space->peaks};
        for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
            reticle_scratch_clear(blocks[i]);
        reticle_pm2d_scorer_free(space->scorer);
        reticle_free(space);
    }
    reticle_scratch_clear(&search->tiles);
}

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
static bool cut_window(Workspace *space, const ReticleImage *spread, ReticleRect window,
                       ReticleImage *cut, ReticleError *error)
{
    *cut = reticle_image_packed(NULL, window.width, window.height, spread->format);
    cut->data =
        reticle_scratch_reserve(&space->window, (size_t)cut->height, (size_t)cut->stride, error);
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
static bool make_backgrounds(Workspace *space, const Pm2dPlan *plan, ReticlePm2dLevel *level,
                             ReticleError *error)
{
    const int width = level->spread.width, height = level->spread.height;
    const size_t pixels = (size_t)width * (size_t)height, n_scales = (size_t)plan->n_top_scales;
    if (!reticle_scratch_reserve(&space->density, pixels, 1, error) ||
        !reticle_scratch_reserve(&space->backgrounds, pixels * n_scales, sizeof(float), error) ||
        !reticle_scratch_reserve(&space->background_views, n_scales, sizeof(ReticleImage), error))
        return false;
    const ReticleImage density =
        reticle_image_packed(space->density.data, width, height, RETICLE_FORMAT_U8);
    reticle_pm2d_density(&level->spread, &density, space->n_threads);

    ReticleImage *views = space->background_views.data;
    for (size_t i = 0; i < n_scales; i++) {
        const ReticlePm2dBox box = pm2d_plan_top_box(plan, (int)i);
        views[i] = reticle_image_packed((float *)space->backgrounds.data + i * pixels, width,
                                        height, RETICLE_FORMAT_F32);
        if (!reticle_pm2d_background(&density, pm2d_plan_n_bins(plan), box.width, box.height,
                                     &views[i], space->n_threads, error))
            return false;
    }
    level->backgrounds = views;
    level->n_scales = plan->n_top_scales;
    return true;
}

/* The state of non-maximum suppression. The map holds the entry of each position's best peak at
 * four consecutive angles, and has a border of one pixel. Its slots are reused as the angle rises,
 * and it is left all 0. */
typedef struct {
    const Pm2dPlan *plan;
    const ReticlePm2dPeak *peaks;
    size_t n_peaks, stride;
    Pm2dEntries *map;
    Pm2dScoreDsp dsp;
} Nms;

/* The range of the peaks that have one angle. */
typedef struct {
    size_t first, end;
    int slot; /* of the map's entries */
} Run;

static uint32_t entry_of(const Nms *nms, const ReticlePm2dPeak *peak)
{
    return pm2d_nms_entry(nms->plan->top_cells[peak->variant], peak->score);
}

/* Returns the index of the first peak whose angle is at least `angle`, by binary search. It does
 * not branch on the peaks, because that would be mispredicted. */
static size_t first_peak_from(const Nms *nms, int angle)
{
    const int variant = angle * (nms->plan->top_variants.n_variants / nms->plan->n_top_angles);
    size_t low = 0;
    for (size_t n = nms->n_peaks; n > 1; n -= n / 2)
        low += n / 2 * (nms->peaks[low + n / 2].variant < variant);
    return low + (nms->peaks[low].variant < variant);
}

/* Enters an angle's peaks in the map, and returns them. The angle may lie one step past either end
 * of the grid. */
static Run enter_angle(const Nms *nms, int angle)
{
    const int slot = (angle + 4) % 4;
    if (nms->plan->wraps)
        angle = (angle + nms->plan->n_top_angles) % nms->plan->n_top_angles;
    const Run run = {first_peak_from(nms, angle), first_peak_from(nms, angle + 1), slot};
    Pm2dEntries *origin = nms->map + nms->stride + 1;
    for (size_t i = run.first; i < run.end; i++) {
        const ReticlePm2dPeak *peak = &nms->peaks[i];
        uint32_t *best = &origin[(size_t)peak->y * nms->stride + (size_t)peak->x].by_angle[slot];
        const uint32_t entry = entry_of(nms, peak);
        *best = entry > *best ? entry : *best;
    }
    return run;
}

static void erase_angle(const Nms *nms, Run run)
{
    Pm2dEntries *origin = nms->map + nms->stride + 1;
    for (const ReticlePm2dPeak *peak = nms->peaks + run.first; peak < nms->peaks + run.end; peak++)
        origin[(size_t)peak->y * nms->stride + (size_t)peak->x].by_angle[run.slot] = 0;
}

/* Writes the peaks of an angle that no neighbour beats, and that lie in `area`, as candidates.
 * Returns their number. `window` is where the map lies on the level. */
static size_t keep_unbeaten(const Nms *nms, int angle, Run run, ReticleRect window,
                            ReticleRect area, Pm2dCandidate *kept)
{
    const Pm2dPlan *plan = nms->plan;
    const int before = (run.slot + 3) % 4, after = (run.slot + 1) % 4;
    size_t n_kept = 0;
    for (size_t first = run.first; first < run.end; first += NMS_BATCH) {
        const ReticlePm2dPeak *peaks = nms->peaks + first;
        const int n = (int)min_size(NMS_BATCH, run.end - first);
        size_t at[NMS_BATCH];
        Pm2dEntries best[NMS_BATCH];
        for (int i = 0; i < n; i++)
            at[i] = (size_t)peaks[i].y * nms->stride + (size_t)peaks[i].x;
        nms->dsp.best_entries(nms->map, nms->stride, at, best, n);
        for (int i = 0; i < n; i++) {
            const uint32_t *others = best[i].by_angle;
            const int x = peaks[i].x + window.x, y = peaks[i].y + window.y;
            const bool beaten = pm2d_is_beaten(entry_of(nms, &peaks[i]), angle, others[before],
                                               others[run.slot], others[after]);
            const bool is_inside = ((unsigned)(x - area.x) < (unsigned)area.width) &
                                   ((unsigned)(y - area.y) < (unsigned)area.height);
            kept[n_kept] =
                (Pm2dCandidate){plan, plan->top_cells[peaks[i].variant], x, y, 0, peaks[i].score};
            n_kept += !beaten & is_inside;
        }
    }
    return n_kept;
}

/* Appends the local maxima over position, angle and scale that lie in `area` to the list.
 * The time is linear in the number of peaks, however dense they are. */
static bool keep_maxima(Workspace *space, const Pm2dPlan *plan, const ReticlePm2dPeaks *found,
                        ReticleRect window, ReticleRect area, PeakList list, ReticleError *error)
{
    if (found->n_peaks == 0)
        return true;
    Nms nms = {.plan = plan,
               .peaks = found->peaks,
               .n_peaks = found->n_peaks,
               .stride = (size_t)window.width + 2};
    pm2d_score_dsp_init(&nms.dsp);
    nms.map = reticle_scratch_reserve_zeroed(
        &space->nms_map, nms.stride * ((size_t)window.height + 2), sizeof *nms.map, error);
    Pm2dCandidate *kept =
        reticle_scratch_extend(list.peaks, *list.n + found->n_peaks, sizeof *kept, error);
    if (!nms.map || !kept)
        return false;
    Run before = enter_angle(&nms, -1), same = enter_angle(&nms, 0);
    for (int angle = 0; angle < plan->n_top_angles; angle++) {
        const Run after = enter_angle(&nms, angle + 1);
        *list.n += keep_unbeaten(&nms, angle, same, window, area, kept + *list.n);
        erase_angle(&nms, before);
        before = same;
        same = after;
    }
    erase_angle(&nms, before);
    erase_angle(&nms, same);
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
    const Pm2dScreen screen = {
        plan->n_screened, (int)(TOP_SCREEN_FRACTION * query.min_score * (float)plan->n_screened)};
    return (Pm2dTopJob){plan, spread, area, window, query, screen, {TILE_WIDTH, TILE_HEIGHT}};
}

/* Finds each variant's peaks in `window`, in that window's coordinates. */
static bool score_window(const Pm2dSearch *search, Workspace *space, const Pm2dTopJob *job,
                         ReticleRect window, const Pm2dPeakOptions *options,
                         ReticlePm2dPeaks *found, ReticleError *error)
{
    const Pm2dPlan *plan = job->plan;
    ReticlePm2dLevel level = {
        .bit_active = search->pyramid->info.bit_active[pm2d_plan_spread_kind(plan)][plan->top]};
    return cut_window(space, job->spread, window, &level.spread, error) &&
           make_backgrounds(space, plan, &level, error) &&
           pm2d_find_peaks(space->scorer, &level, &plan->top_variants, &job->query, options, found,
                           space->n_threads, error);
}

/* ---- Large levels ---- */

/* A division of a job's window into tiles of nearly equal size. */
typedef struct {
    int columns, rows;
    int margin; /* no pixel further than this from a tile has a bearing on its peaks */
} Tiling;

static Tiling tiling_of(const Pm2dTopJob *job)
{
    const Pm2dPlan *plan = job->plan;
    const ReticlePm2dBox box = pm2d_plan_top_box(plan, plan->n_top_scales - 1);
    /* A peak is compared with the peaks beside it, and those with their own neighbours. */
    const int margin = max_int(plan->top_reach, max_int(box.width, box.height) / 2) + 2;
    const int width = max_int(job->tile.width, MIN_TILE_MARGINS * margin),
              height = max_int(job->tile.height, MIN_TILE_MARGINS * margin);
    return (Tiling){(job->window.width + width - 1) / width,
                    (job->window.height + height - 1) / height, margin};
}

static ReticleRect tile_of(const Pm2dTopJob *job, Tiling tiling, int index)
{
    const ReticleRect all = job->window;
    const int column = index % tiling.columns, row = index / tiling.columns;
    const int left = all.width * column / tiling.columns, top = all.height * row / tiling.rows;
    return (ReticleRect){all.x + left, all.y + top,
                         all.width * (column + 1) / tiling.columns - left,
                         all.height * (row + 1) / tiling.rows - top};
}

/* Where a tile's peaks are, in the list of the slot that searched it. */
typedef struct {
    int slot;
    size_t first, n;
} TilePeaks;

typedef struct {
    Pm2dSearch *search;
    const Pm2dTopJob *top;
    Tiling tiling;
    size_t n_tiles;
    int n_slots; /* 1 if the threads share each tile */
    TilePeaks *tiles;
} TileJob;

static void search_tile(void *context, size_t index, int slot)
{
    const TileJob *job = context;
    const Pm2dTopJob *top = job->top;
    Workspace *space = job->search->workspaces[slot];
    const size_t first = space->n_peaks;
    if (!space->failed && !pm2d_is_late(job->search)) {
        const ReticleRect tile = tile_of(top, job->tiling, (int)index),
                          window = reticle_rect_intersect(
                              top->window, reticle_rect_grow(tile, job->tiling.margin));
        const Pm2dPeakOptions options = {
            top->screen,
            space->tallies.data,
            {tile.x - window.x, tile.y - window.y, tile.width, tile.height}};
        ReticlePm2dPeaks found;
        space->failed =
            !score_window(job->search, space, top, window, &options, &found, &space->error) ||
            !keep_maxima(space, top->plan, &found, window, reticle_rect_intersect(tile, top->area),
                         (PeakList){&space->peaks, &space->n_peaks}, &space->error);
    }
    job->tiles[index] = (TilePeaks){slot, first, space->n_peaks - first};
}

/* Searches every tile once, each variant with the threshold of its tallies' round. */
static bool search_tiles(TileJob *job, ReticleError *error)
{
    Workspace **spaces = job->search->workspaces;
    for (int slot = 0; slot < job->n_slots; slot++)
        spaces[slot]->n_peaks = 0;
    reticle_parallel_for(job->n_slots, job->n_tiles, search_tile, job);
    for (int slot = 0; slot < job->n_slots; slot++) {
        if (spaces[slot]->failed && error)
            *error = spaces[slot]->error;
        if (spaces[slot]->failed)
            return false;
    }
    return true;
}

/* Adds up the slots' tallies, and starts them again. A variant with too many passing positions goes
 * on to its next round. Returns whether any did. `n_passed` counts as ReticlePm2dPeaks does. */
static bool close_tallies(const TileJob *job, size_t *n_passed)
{
    Workspace *const *spaces = job->search->workspaces;
    const size_t max_passing = job->top->query.max_passing;
    bool raised = false;
    *n_passed = 0;
    for (int variant = 0; variant < job->top->plan->top_variants.n_variants; variant++) {
        Pm2dTally sum = {((const Pm2dTally *)spaces[0]->tallies.data)[variant].round, 0};
        for (int slot = 0; slot < job->n_slots; slot++)
            sum.n_passing += ((const Pm2dTally *)spaces[slot]->tallies.data)[variant].n_passing;
        if (sum.n_passing > max_passing) {
            sum = (Pm2dTally){sum.round + 1, 0};
            raised = true;
        }
        *n_passed += (size_t)sum.round * max_passing + sum.n_passing;
        for (int slot = 0; slot < job->n_slots; slot++)
            ((Pm2dTally *)spaces[slot]->tallies.data)[variant] = (Pm2dTally){sum.round, 0};
    }
    return raised;
}

/* Appends the tiles' peaks to the search's, in the order of the tiles. */
static bool join_tiles(const TileJob *job, ReticleError *error)
{
    Pm2dSearch *search = job->search;
    size_t n = search->n_peaks;
    for (size_t i = 0; i < job->n_tiles; i++)
        n += job->tiles[i].n;
    Pm2dCandidate *peaks = reticle_scratch_extend(&search->peaks, n, sizeof *peaks, error);
    for (size_t i = 0; peaks && i < job->n_tiles; i++) {
        const TilePeaks tile = job->tiles[i];
        const Pm2dCandidate *found = search->workspaces[tile.slot]->peaks.data;
        for (size_t k = tile.first; k < tile.first + tile.n; k++)
            peaks[search->n_peaks++] = found[k];
    }
    return peaks != NULL;
}

/* Finds the peaks of a large level. The limit on a variant's passing positions is one for the whole
 * level, so the tiles are searched again until no variant's threshold has to be raised. */
static bool search_in_tiles(Pm2dSearch *search, const Pm2dTopJob *top, Tiling tiling,
                            ReticleError *error)
{
    TileJob job = {.search = search,
                   .top = top,
                   .tiling = tiling,
                   .n_tiles = (size_t)tiling.columns * (size_t)tiling.rows,
                   .n_slots = reticle_parallel_slots(search->n_threads)};
    if (job.n_tiles < MIN_TILES_PER_THREAD * (size_t)job.n_slots)
        job.n_slots = 1;
    job.tiles = reticle_scratch_reserve(&search->tiles, job.n_tiles, sizeof *job.tiles, error);
    if (!job.tiles)
        return false;
    const size_t n_variants = (size_t)top->plan->top_variants.n_variants;
    for (int slot = 0; slot < job.n_slots; slot++) {
        Workspace *space = workspace_of(search, slot, error);
        if (!space ||
            !reticle_scratch_reserve(&space->tallies, n_variants, sizeof(Pm2dTally), error))
            return false;
        memset(space->tallies.data, 0, n_variants * sizeof(Pm2dTally));
        space->n_threads = job.n_slots > 1 ? 1 : search->n_threads;
        space->failed = false;
    }
    size_t n_passed;
    bool raised;
    do {
        if (!search_tiles(&job, error))
            return false;
        raised = close_tallies(&job, &n_passed);
        search->over_budget |= raised;
    } while (raised && !pm2d_is_late(search));
    search->spent += n_passed * WORK_PER_PASSING_POSITION;
    return join_tiles(&job, error);
}

bool pm2d_find_top_peaks(Pm2dSearch *search, const Pm2dTopJob *job, ReticleError *error)
{
    assert(job->spread->data && !reticle_rect_is_empty(job->window));
    const Tiling tiling = tiling_of(job);
    if (tiling.columns * tiling.rows > 1)
        return search_in_tiles(search, job, tiling, error);
    Workspace *space = workspace_of(search, 0, error);
    if (!space)
        return false;
    space->n_threads = search->n_threads;
    ReticlePm2dPeaks found;
    if (!score_window(search, space, job, job->window, &(Pm2dPeakOptions){.screen = job->screen},
                      &found, error))
        return false;
    search->spent += found.n_passed * WORK_PER_PASSING_POSITION;
    search->over_budget |= found.raised;
    return keep_maxima(space, job->plan, &found, job->window, job->area,
                       (PeakList){&search->peaks, &search->n_peaks}, error);
}
