/* Orders the search's work, and keeps it within the timeout and the budget.
 *
 * Peaks are followed in waves, the highest first, so a search that is cut short has the likeliest
 * matches. The budget is only looked at between batches of a fixed size, which makes the result the
 * same for any number of threads. */
#include "pm2d/search/search.h"

#include <stdlib.h>
#include <string.h>

#include "pm2d/search/suppress.h"
#include "pm2d/search/top.h"

/* Call it only when there is work left. */
static bool must_stop(Pm2dSearch *search)
{
    const bool spent = search->spent > search->budget;
    search->over_budget |= spent;
    return spent || pm2d_is_late(search);
}

static size_t class_of(const Pm2dCandidate *peak)
{
    return (size_t)clamp_int((int)((1 - peak->score) * WAVE_SCORE_CLASSES), 0,
                             WAVE_SCORE_CLASSES - 1);
}

typedef struct {
    Pm2dCandidate *candidates;
    size_t n;
} Batch;

/* A total order, so that the result does not rest on the sort. */
static int compare_candidates(const void *first, const void *second)
{
    const Pm2dCandidate *a = first, *b = second;
    const int keys[] = {(a->score < b->score) - (a->score > b->score),
                        (a->plan > b->plan) - (a->plan < b->plan),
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

/* Whether a candidate that was taken up earlier is next to this one on the grid, and as good. */
static bool is_covered(const Pm2dSearch *search, const Pm2dCandidate *own)
{
    const Pm2dPlan *plan = own->plan;
    const int near = DESCENT_DUPLICATE_DISTANCE;
    SPATIAL_HASH_FOR_NEARBY (index, &search->buckets, (float)own->x, (float)own->y) {
        const Pm2dCandidate *other = (const Pm2dCandidate *)search->candidates.data + index;
        const int angles = abs(own->cell.angle - other->cell.angle);
        if (other->plan == plan && other->score >= own->score && abs(own->x - other->x) <= near &&
            abs(own->y - other->y) <= near && abs(own->cell.scale - other->cell.scale) <= near &&
            own->cell.reversed == other->cell.reversed &&
            (angles <= near || (plan->wraps && angles >= plan->n_angles - near)))
            return true;
    }
    return false;
}

/* Keeps, at the wave's start and best first, the candidates that are worth a fit. */
static size_t sift(Pm2dSearch *search, const Batch *wave)
{
    size_t n_passed = 0, n_new = 0;
    for (size_t i = 0; i < wave->n; i++)
        if (wave->candidates[i].score >= 0)
            wave->candidates[n_passed++] = wave->candidates[i];
    qsort(wave->candidates, n_passed, sizeof *wave->candidates, compare_candidates);
    for (size_t i = 0; i < n_passed; i++) {
        if (is_covered(search, &wave->candidates[i]))
            continue;
        Pm2dCandidate *kept = &wave->candidates[n_new++];
        *kept = wave->candidates[i];
        spatial_hash_add(&search->buckets,
                         (int32_t)(kept - (Pm2dCandidate *)search->candidates.data), (float)kept->x,
                         (float)kept->y);
    }
    return n_new;
}

static bool fit_batch(Pm2dSearch *search, Batch batch, ReticleError *error)
{
    const size_t end = search->n_fits + batch.n;
    Pm2dFit *fits = reticle_scratch_extend(&search->fits, end, sizeof *fits, error);
    if (!fits ||
        !search->stages->fit(search, batch.candidates, batch.n, fits + search->n_fits, error))
        return false;
    for (size_t i = search->n_fits; i < end; i++)
        if (fits[i].score >= 0)
            fits[search->n_fits++] = fits[i];
    return true;
}

static bool follow_peaks(Pm2dSearch *search, ReticleError *error)
{
    Pm2dCandidate *candidates =
        reticle_scratch_extend(&search->candidates, search->n_peaks, sizeof *candidates, error);
    if (!candidates || !spatial_hash_reset(&search->buckets, search->n_peaks,
                                           (float)DESCENT_DUPLICATE_DISTANCE, error))
        return false;
    pm2d_sort_by(class_of, search->peaks.data, search->n_peaks, candidates);
    const size_t megapixels = pm2d_megapixels(search);
    for (size_t first = 0, size = WAVE_FIRST_PEAKS * megapixels; first < search->n_peaks;
         first += size, size = min_size(2 * size, WAVE_MAX_PEAKS * megapixels)) {
        if (first > 0 && must_stop(search))
            break;
        Batch wave = {candidates + first, min_size(size, search->n_peaks - first)};
        if (!search->stages->descend(search, first, wave.n, error))
            return false;
        const size_t n = sift(search, &wave);
        /* The first batch is fitted whatever the top level cost. */
        for (size_t i = 0; i < n && (first + i == 0 || !must_stop(search)); i += FITS_PER_BATCH)
            if (!fit_batch(search, (Batch){wave.candidates + i, min_size(FITS_PER_BATCH, n - i)},
                           error))
                return false;
    }
    return true;
}

/* A sweep can change the score, so it comes before the models compete. */
static bool sweep_fits(Pm2dSearch *search, ReticleError *error)
{
    bool needed = false;
    for (size_t i = 0; i < search->n_plans; i++)
        needed |= pm2d_needs_sweep(search->plans[i].model);
    if (!needed)
        return true;
    return pm2d_suppress(search, false, error) && search->stages->sweep(search, error);
}

static int compare_scores(const void *first, const void *second)
{
    const Pm2dFit *a = first, *b = second;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool is_in_region(const Pm2dFit *fit, ReticleRect region)
{
    const GeoPoint origin = pm2d_fit_origin(fit);
    const double x = origin.x + 0.5 - region.x, y = origin.y + 0.5 - region.y;
    return reticle_rect_is_empty(region) ||
           (x >= 0 && y >= 0 && x < region.width && y < region.height);
}

/* Applies the regions and the counts. */
static bool keep_wanted(Pm2dSearch *search, ReticleError *error)
{
    Pm2dFit *fits = search->fits.data;
    size_t *counts =
        reticle_scratch_extend(&search->counts, search->n_targets, sizeof *counts, error);
    if (!counts)
        return false;
    memset(counts, 0, search->n_targets * sizeof *counts);
    qsort(fits, search->n_fits, sizeof *fits, compare_scores);
    const size_t most = search->options->max_matches ? search->options->max_matches : SIZE_MAX;
    size_t n = 0;
    for (size_t i = 0; i < search->n_fits && n < most; i++) {
        const ReticlePm2dCriteria *criteria = pm2d_criteria(&search->context, fits[i].plan);
        if (is_in_region(&fits[i], criteria->region) &&
            (!criteria->max_matches || counts[fits[i].plan->model_index]++ < criteria->max_matches))
            fits[n++] = fits[i];
    }
    search->n_fits = n;
    return true;
}

/* Leaves the matches in `fits`, best first. */
static bool run_stages(Pm2dSearch *search, ReticleError *error)
{
    search->timed_out = search->over_budget = false;
    search->spent = 0;
    search->n_peaks = search->n_fits = 0;
    const size_t max_passing = search->budget / WORK_TOP_DIVISOR / WORK_PER_PASSING_POSITION /
                               (search->n_plans ? search->n_plans : 1);
    for (size_t i = 0; i < search->n_plans && !pm2d_is_late(search); i++) {
        const Pm2dTopJob job = pm2d_top_job(search, &search->plans[i], max_passing);
        if (!reticle_rect_is_empty(job.area) && !search->stages->find_peaks(search, &job, error))
            return false;
    }
    pm2d_is_late(search); /* the top level may have skipped variants */
    return reticle_scratch_extend(&search->fits, 1, sizeof(Pm2dFit), error) &&
           (search->n_peaks == 0 || follow_peaks(search, error)) && sweep_fits(search, error) &&
           pm2d_suppress(search, true, error) && keep_wanted(search, error);
}

void pm2d_matcher_start(ReticlePm2dMatcher *matcher, const ReticlePm2dOptions *options,
                        const Pm2dStages *stages, void *device, int n_threads)
{
    Pm2dSearch *search = &matcher->search;
    if (!options->timeout ||
        __builtin_add_overflow(reticle_clock_now(), options->timeout, &search->deadline))
        search->deadline = 0;
    search->stages = stages;
    search->device = device;
    search->n_threads = n_threads;
}

bool pm2d_matcher_search(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                         const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                         ReticleError *error)
{
    Pm2dSearch *search = &matcher->search;
    const ReticlePm2dPyramidInfo *info = &pyramid->info;
    const double unit = fmax((double)info->width * info->height, WORK_MIN_UNIT);
    search->budget =
        (uint64_t)(options->work_limit > 0 ? fmin(options->work_limit * unit, 0x1p62) : 0x1p62);
    search->pyramid = pyramid;
    search->options = options;
    search->context = (Pm2dContext){
        .scene = {.grey = pyramid->planes[RETICLE_PM2D_GREY], .min_contrast = info->min_contrast},
        .criteria = options->criteria ? options->criteria : matcher->default_criteria,
        .directions = pyramid->planes[RETICLE_PM2D_DIRECTION],
        .quads = search->quads,
        .spread_radius = info->spread_radius,
    };
    pm2d_pose_dsp_init(&search->context.scene.dsp);
    edge_dsp_init(&search->context.scene.edge_dsp);
    pm2d_maps_dsp_init(&search->context.maps);

    if (!run_stages(search, error) ||
        !reticle_scratch_extend(&matcher->matches, search->n_fits, sizeof(ReticlePm2dMatch),
                                error) ||
        !search->stages->finish(search, matcher->matches.data, error))
        return false;
    *result = (ReticlePm2dResult){matcher->matches.data,
                                  search->n_fits,
                                  search->timed_out,
                                  search->over_budget,
                                  (double)search->spent / unit,
                                  info->min_contrast[0] / info->gain};
    return true;
}

void pm2d_search_clear(Pm2dSearch *search)
{
    ReticleScratch *blocks[] = {&search->window,           &search->density, &search->backgrounds,
                                &search->background_views, &search->rivals,  &search->peaks,
                                &search->candidates,       &search->fits,    &search->counts,
                                &search->buckets.memory};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_scratch_clear(blocks[i]);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        reticle_scratch_clear(&search->quads[level].memory);
    reticle_pm2d_scorer_free(search->scorer);
    for (size_t i = 0; i < search->n_plans; i++)
        pm2d_plan_clear(&search->plans[i]);
    reticle_free(search->plans);
}
