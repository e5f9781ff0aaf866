/* Runs the stages of a search in order, and keeps them within the timeout and the work limit.
 *
 * Peaks are followed in waves, the highest first, so a search that is cut short has the likeliest
 * matches. The work limit is checked only between batches whose size does not depend on the number
 * of threads, so the result does not depend on it either. */
#include "pm2d/search/search.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "pm2d/search/decisions.h"
#include "pm2d/search/suppress.h"
#include "pm2d/search/top.h"

/* The level in the trace of a stage that reads no pixels. */
#define NO_LEVEL (-1)

/* The limit of WAVE_SCORE_CLASSES. */
#define MAX_SCORE_CLASSES 1024

/* Tells the trace callback, if there is one, about the stage that has just ended. */
static void trace_stage(Pm2dSearch *search, const char *name, int level, size_t n_in, size_t n_out)
{
    if (!search->trace.callback)
        return;
    const ReticlePm2dStage stage = {
        .name = name,
        .level = level,
        .n_in = n_in,
        .n_out = n_out,
        .work = (double)(search->spent - search->trace.spent) / search->work_unit,
        .nanoseconds = reticle_clock_now() - search->trace.time,
    };
    search->trace.callback(search->trace.context, &stage);
    search->trace.spent = search->spent;
    search->trace.time = reticle_clock_now();
}

/* The coarsest pyramid level at which any plan runs each stage, for the trace. */
typedef struct {
    int top, middle, fit;
} Levels;

static Levels coarsest_levels(const Pm2dSearch *search)
{
    Levels levels = {0};
    for (const Pm2dPlan *plan = search->plans; plan < search->plans + search->n_plans; plan++)
        levels = (Levels){max_int(levels.top, plan->top), max_int(levels.middle, plan->middle),
                          max_int(levels.fit, plan->fit)};
    return levels;
}

/* Returns whether the work limit or the deadline has been passed, and marks the result as cut short
 * if so. Therefore call it only while there is work left to skip. */
static bool must_stop(Pm2dSearch *search)
{
    const bool spent = search->spent > search->budget;
    search->over_budget |= spent;
    return spent || pm2d_is_late(search);
}

/* ---- From peaks to fits ---- */

static bool find_peaks(Pm2dSearch *search, ReticleError *error)
{
    for (size_t i = 0; i < search->n_plans && !pm2d_is_late(search); i++) {
        const Pm2dPlan *plan = &search->plans[i];
        const Pm2dTopJob job = pm2d_top_job(search, plan, pm2d_max_passing(search));
        const size_t n_before = search->n_peaks;
        if (!reticle_rect_is_empty(job.area) && !search->stages->find_peaks(search, &job, error))
            return false;
        const size_t n_positions = (size_t)job.area.width * (size_t)job.area.height;
        trace_stage(search, "top level", plan->top,
                    n_positions * (size_t)plan->top_variants.n_variants,
                    search->n_peaks - n_before);
    }
    pm2d_is_late(search); /* the last plan may have skipped variants */
    return true;
}

/* Copies the peaks to `sorted`, the highest class of scores first. This is a stable counting sort.
 */
static void sort_peaks(const Pm2dCandidate *peaks, size_t n, Pm2dCandidate *sorted)
{
    size_t starts[MAX_SCORE_CLASSES + 1] = {0};
    for (size_t i = 0; i < n; i++)
        starts[pm2d_score_class(peaks[i].score) + 1]++;
    for (int key = 0; key < WAVE_SCORE_CLASSES; key++)
        starts[key + 1] += starts[key];
    for (size_t i = 0; i < n; i++)
        sorted[starts[pm2d_score_class(peaks[i].score)]++] = peaks[i];
}

typedef struct {
    Pm2dCandidate *candidates;
    size_t n;
} Batch;

static int compare_candidates(const void *first, const void *second)
{
    return pm2d_compare_candidates(first, second);
}

/* Returns whether a candidate that was kept earlier covers this one. */
static bool is_covered(const Pm2dSearch *search, const Pm2dCandidate *own)
{
    SPATIAL_HASH_FOR_NEARBY (index, &search->hash, (float)own->x, (float)own->y)
        if (pm2d_covers((const Pm2dCandidate *)search->candidates.data + index, own))
            return true;
    return false;
}

/* Moves the candidates that passed the descent, and that no other covers, to the start of the wave,
 * best first. Returns their number. */
static size_t keep_distinct(Pm2dSearch *search, const Batch *wave)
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
        spatial_hash_add(&search->hash, (int32_t)(kept - (Pm2dCandidate *)search->candidates.data),
                         (float)kept->x, (float)kept->y);
    }
    return n_new;
}

/* Fits a batch of candidates, and appends the accepted fits to the search's list. */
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

/* Descends from one wave of peaks, and fits the candidates that remain until a limit is passed. */
static bool follow_wave(Pm2dSearch *search, size_t first, size_t n_peaks, ReticleError *error)
{
    const Levels levels = coarsest_levels(search);
    const Batch wave = {(Pm2dCandidate *)search->candidates.data + first, n_peaks};
    if (!search->stages->descend(search, first, wave.n, error))
        return false;
    const size_t n = keep_distinct(search, &wave), n_fits_before = search->n_fits;
    trace_stage(search, "descent", levels.middle, n_peaks, n);

    size_t n_tried = 0;
    /* The frame's first batch is fitted whatever the top level cost. */
    while (n_tried < n && (first + n_tried == 0 || !must_stop(search))) {
        const Batch batch = {wave.candidates + n_tried, min_size(FITS_PER_BATCH, n - n_tried)};
        if (!fit_batch(search, batch, error))
            return false;
        n_tried += batch.n;
    }
    trace_stage(search, "fit", levels.fit, n_tried, search->n_fits - n_fits_before);
    return true;
}

/* Turns the peaks into fits, the highest first, in waves of growing size. */
static bool follow_peaks(Pm2dSearch *search, ReticleError *error)
{
    if (search->n_peaks == 0)
        return true;
    Pm2dCandidate *candidates =
        reticle_scratch_extend(&search->candidates, search->n_peaks, sizeof *candidates, error);
    if (!candidates || !spatial_hash_reset(&search->hash, search->n_peaks,
                                           (float)DESCENT_DUPLICATE_DISTANCE, error))
        return false;
    sort_peaks(search->peaks.data, search->n_peaks, candidates);
    const size_t megapixels = pm2d_megapixels(search);
    size_t first = 0, size = pm2d_next_wave_size(0, megapixels);
    while (first < search->n_peaks && (first == 0 || !must_stop(search))) {
        if (!follow_wave(search, first, min_size(size, search->n_peaks - first), error))
            return false;
        first += size;
        size = pm2d_next_wave_size(size, megapixels);
    }
    return true;
}

/* ---- From fits to matches ---- */

static bool suppress(Pm2dSearch *search, bool across_models, ReticleError *error)
{
    const size_t n_before = search->n_fits;
    if (!pm2d_suppress(search, across_models, error))
        return false;
    trace_stage(search, across_models ? "suppression" : "suppression per model", NO_LEVEL, n_before,
                search->n_fits);
    return true;
}

/* Returns how many fits, of at most `max_fits` from `first` on, can all be scanned with `allowance`
 * steps. */
static size_t count_affordable(const Pm2dSearch *search, size_t first, size_t max_fits,
                               uint64_t allowance)
{
    const Pm2dFit *fits = (const Pm2dFit *)search->fits.data + first;
    uint64_t work = 0;
    for (size_t n = 0; n < max_fits; n++) {
        work += pm2d_scan_work(&fits[n]);
        if (work > allowance)
            return n;
    }
    return max_fits;
}

/* Disambiguates the fits' poses, the best fit first.
 *
 * The stage has an allowance of its own, because the earlier stages may have spent the whole work
 * limit. Each batch holds as many fits as the rest of the allowance can scan. Past the allowance or
 * the deadline, a fit whose pose is in doubt keeps that pose, and the result is marked as cut
 * short. */
static bool disambiguate(Pm2dSearch *search, ReticleError *error)
{
    Pm2dFit *fits = search->fits.data;
    const uint64_t limit = search->spent + pm2d_disambiguation_allowance(search);
    const size_t n_guaranteed = LATE_FITS;
    size_t n_ambiguous = 0;
    for (size_t first = 0, end; first < search->n_fits; first = end) {
        const size_t max_fits = min_size(FITS_PER_BATCH, search->n_fits - first);
        const bool late = reticle_clock_passed(search->deadline);
        size_t n_scanned = 0;
        if (!late && search->spent < limit)
            n_scanned = count_affordable(search, first, max_fits, limit - search->spent);
        if (first + n_scanned < n_guaranteed)
            n_scanned = min_size(n_guaranteed - first, max_fits);

        const bool may_scan = n_scanned > 0;
        end = first + (may_scan ? n_scanned : max_fits);
        if (!search->stages->disambiguate(search, first, end - first, may_scan, error))
            return false;
        for (size_t i = first; i < end; i++) {
            if (!fits[i].ambiguous)
                continue;
            n_ambiguous++;
            /* Within a batch that may scan, only the deadline leaves a fit ambiguous. */
            if (late || may_scan)
                search->timed_out = true;
            else
                search->over_budget = true;
        }
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < search->n_fits; i++)
        if (fits[i].score >= 0)
            fits[n_kept++] = fits[i];
    trace_stage(search, "pose disambiguation", coarsest_levels(search).fit, search->n_fits,
                n_kept - n_ambiguous);
    search->n_fits = n_kept;
    return true;
}

/* Orders fits by falling score. */
static int compare_scores(const void *first, const void *second)
{
    const Pm2dFit *a = first, *b = second;
    if (a->score != b->score)
        return a->score < b->score ? 1 : -1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static bool is_in_region(const Pm2dSearch *search, const Pm2dFit *fit)
{
    const ReticleRect region = pm2d_criteria(&search->context, fit->plan)->region;
    GeoPoint origin = pm2d_fit_origin(fit);
    if (search->context.scene.view)
        reticle_top_view_to_frame(search->context.scene.view, &origin.x, &origin.y);
    const double x = origin.x + 0.5 - region.x, y = origin.y + 0.5 - region.y;
    return reticle_rect_is_empty(region) ||
           (x >= 0 && y >= 0 && x < region.width && y < region.height);
}

/* Sorts the fits by score, and keeps those within each target's region. */
static void select_fits(Pm2dSearch *search)
{
    Pm2dFit *fits = search->fits.data;
    qsort(fits, search->n_fits, sizeof *fits, compare_scores);
    size_t n = 0;
    for (size_t i = 0; i < search->n_fits; i++)
        if (is_in_region(search, &fits[i]))
            fits[n++] = fits[i];
    trace_stage(search, "selection", NO_LEVEL, search->n_fits, n);
    search->n_fits = n;
}

/* Returns whether a match is likely to be another object. Much of a model with few edges fits some
 * edges of almost any busy frame. Such an object has other edges too, so the more clutter a match
 * has, the higher it must score. */
static bool is_lookalike(const ReticlePm2dCriteria *criteria, const ReticlePm2dMatch *match)
{
    const double smallness = fmin((LOOKALIKE_MAX_POINTS - match->evidence.n_points) /
                                      (LOOKALIKE_MAX_POINTS - LOOKALIKE_FULL_POINTS),
                                  1);
    const double base = fmin(criteria->min_score, RETICLE_PM2D_CRITERIA_DEFAULTS.min_score);
    return criteria->verify_threshold > 0 &&
           match->score < fmin(base + (1 - base) * smallness * match->clutter, LOOKALIKE_MAX_SCORE);
}

/* Returns whether a finished fit passes the gates that only then can be checked. */
static bool is_accepted(const Pm2dDemands *demands, const Pm2dReport *report)
{
    const ReticlePm2dMatch *match = &report->match;
    return (float)match->score >= (float)demands->criteria.min_score &&
           !is_lookalike(&demands->criteria, match) && match->clutter <= demands->fit.max_clutter &&
           (demands->fit.max_residual == 0 || match->residual <= demands->fit.max_residual);
}

/* Of the fits from `first` on, moves those that max-matches has room for to the front, in order,
 * and returns their number. `counts` holds each target's matches, and gets these fits added. */
static size_t take_wanted(Pm2dSearch *search, size_t first, size_t n_matches, size_t *counts)
{
    Pm2dFit *fits = (Pm2dFit *)search->fits.data + first;
    const size_t room =
        search->options->max_matches ? search->options->max_matches - n_matches : SIZE_MAX;
    size_t n = 0;
    for (size_t i = 0; i < search->n_fits - first && n < room; i++) {
        const size_t target = fits[i].plan->model_index,
                     max_matches = pm2d_criteria(&search->context, fits[i].plan)->max_matches;
        if (max_matches && counts[target] == max_matches)
            continue;
        counts[target]++;
        const Pm2dFit wanted = fits[i];
        memmove(fits + n + 1, fits + n, (i - n) * sizeof *fits);
        fits[n++] = wanted;
    }
    return n;
}

/* Orders reports by falling score, and otherwise as they were made. */
static void sort_reports(Pm2dReport *reports, size_t n)
{
    /* Insertion sort suits a list that is nearly always in order already. */
    for (size_t i = 1; i < n; i++) {
        for (size_t k = i; k > 0 && reports[k].match.score > reports[k - 1].match.score; k--) {
            const Pm2dReport better = reports[k];
            reports[k] = reports[k - 1];
            reports[k - 1] = better;
        }
    }
}

static bool publish(ReticlePm2dMatcher *matcher, size_t n, ReticleError *error)
{
    Pm2dReport *reports = matcher->search.reports.data;
    ReticlePm2dMatch *matches =
        reticle_scratch_extend(&matcher->matches, n, sizeof *matches, error);
    ReticlePm2dDetails *details =
        reticle_scratch_extend(&matcher->details, n, sizeof *details, error);
    if (!matches || !details)
        return false;
    sort_reports(reports, n);
    for (size_t i = 0; i < n; i++) {
        matches[i] = reports[i].match;
        details[i] = reports[i].details;
    }
    matcher->n_matches = n;
    return true;
}

/* Refines the best fits that max-matches has room for, and more in place of any that the last gates
 * refuse. This goes on even past a limit, since a match is of no use without an exact pose. The
 * limits bound this stage through the number of fits that they let through. */
static bool finish(ReticlePm2dMatcher *matcher, ReticleError *error)
{
    Pm2dSearch *search = &matcher->search;
    size_t *counts =
        reticle_scratch_extend(&search->counts, search->n_targets, sizeof *counts, error);
    if (!counts)
        return false;
    memset(counts, 0, search->n_targets * sizeof *counts);
    size_t n_finished = 0, n_matches = 0;
    for (size_t n; (n = take_wanted(search, n_finished, n_matches, counts)) > 0; n_finished += n) {
        const size_t first = n_matches, end = first + n;
        const Pm2dFit *fits = (const Pm2dFit *)search->fits.data + n_finished;
        Pm2dReport *reports = reticle_scratch_extend(&search->reports, end, sizeof *reports, error);
        if (!reports || !search->stages->finish(search, n_finished, n, reports + n_matches, error))
            return false;
        for (size_t i = first; i < end; i++) {
            const Pm2dPlan *plan = fits[i - first].plan;
            if (!is_accepted(&matcher->demands[plan->model_index], &reports[i])) {
                counts[plan->model_index]--;
                continue;
            }
            if (matcher->view)
                reticle_pm2d_match_to_frame(matcher->view, plan->model, &reports[i].match,
                                            &reports[i].details);
            reports[n_matches++] = reports[i];
        }
    }
    trace_stage(search, "refinement", 0, search->n_fits, n_matches);
    return publish(matcher, n_matches, error);
}

/* ---- The whole search ---- */

/* Runs the stages from the top level to suppression, one at a time. */
static bool find_fits(Pm2dSearch *search, ReticleError *error)
{
    if (!find_peaks(search, error) || !follow_peaks(search, error))
        return false;
    /* Disambiguation can change a fit's score, so it comes before the models compete. Each model's
     * own duplicates are removed first, to save the work. */
    if (pm2d_has_ambiguous_model(search) &&
        (!suppress(search, false, error) || !disambiguate(search, error)))
        return false;
    return suppress(search, true, error);
}

static bool run_stages(ReticlePm2dMatcher *matcher, ReticleError *error)
{
    Pm2dSearch *search = &matcher->search;
    /* The list of fits must have an address even if it stays empty. */
    if (!reticle_scratch_extend(&search->fits, 1, sizeof(Pm2dFit), error))
        return false;
    bool is_done = false;
    if (search->stages->find_fits && !search->stages->find_fits(search, &is_done, error))
        return false;
    if (!is_done && !find_fits(search, error))
        return false;
    select_fits(search);
    return finish(matcher, error);
}

bool pm2d_search_check_input(const ReticleImage *frame, const ReticlePm2dPyramid *pyramid,
                             ReticleError *error)
{
    if (!frame && !(pyramid && pyramid->planes[RETICLE_PM2D_GREY][0].data))
        return RETICLE_FAIL(error, INVALID, "there is no frame, and no pyramid with its level 0");
    if (frame && pyramid &&
        (pyramid->info.width != frame->width || pyramid->info.height != frame->height))
        return RETICLE_FAIL(
            error, INVALID,
            "the pyramid is not that of the frame: it is %dx%d, and the frame %dx%d",
            pyramid->info.width, pyramid->info.height, frame->width, frame->height);
    return true;
}

void pm2d_search_start(ReticlePm2dMatcher *matcher, const ReticlePm2dOptions *options,
                       const Pm2dStages *stages, void *device, int n_threads)
{
    Pm2dSearch *search = &matcher->search;
    search->stages = stages;
    search->device = device;
    search->n_threads = n_threads;
    if (!options->timeout ||
        __builtin_add_overflow(reticle_clock_now(), options->timeout, &search->deadline))
        search->deadline = 0;
    search->timed_out = search->over_budget = false;
    search->spent = search->trace.spent = 0;
    search->n_peaks = search->n_fits = matcher->n_matches = 0;
    if (search->trace.callback)
        search->trace.time = reticle_clock_now();
}

/* Returns the work limit in steps. No limit is 2^62, which leaves room to add to it. */
static uint64_t budget_of(double work_limit, double work_unit)
{
    const double unlimited = 0x1p62;
    return (uint64_t)(work_limit > 0 ? fmin(work_limit * work_unit, unlimited) : unlimited);
}

bool pm2d_search_run(ReticlePm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                     const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                     ReticleError *error)
{
    assert(reticle_pm2d_pyramid_size(pyramid, matcher->planes) == 0);
    Pm2dSearch *search = &matcher->search;
    const ReticlePm2dPyramidInfo *info = &pyramid->info;
    search->work_unit = fmax((double)info->width * info->height, WORK_MIN_UNIT) *
                        fmax((double)search->n_targets, 1);
    search->budget = budget_of(options->work_limit, search->work_unit);
    search->pyramid = pyramid;
    search->options = options;
    for (size_t i = 0; i < search->n_targets; i++)
        matcher->demands[i].criteria =
            options->criteria ? options->criteria[i] : RETICLE_PM2D_CRITERIA_DEFAULTS;
    search->context = (Pm2dContext){
        .scene = pm2d_scene(pyramid->planes[RETICLE_PM2D_GREY], info->min_contrast),
        .demands = matcher->demands,
        .directions = pyramid->planes[RETICLE_PM2D_DIRECTION],
        .interleaved = search->interleaved,
        .spread_radius = info->spread_radius,
    };
    if (matcher->view) {
        search->context.scene.view = matcher->view;
        search->context.scene.frame = matcher->frame;
        search->context.scene.gain = matcher->frame->format == RETICLE_FORMAT_U16 ? info->gain : 1;
    }
    pm2d_maps_dsp_init(&search->context.maps);
    trace_stage(search, "pyramid", coarsest_levels(search).top, 0, 0);

    if (!run_stages(matcher, error))
        return false;
    *result = (ReticlePm2dResult){
        .matches = matcher->matches.data,
        .n_matches = matcher->n_matches,
        .timed_out = search->timed_out,
        .over_budget = search->over_budget,
        .work = (double)search->spent / search->work_unit,
        .min_contrast = info->min_contrast[0] / info->gain,
    };
    return true;
}

void pm2d_search_clear(Pm2dSearch *search)
{
    ReticleScratch *blocks[] = {&search->peaks,      &search->descent_order, &search->descent_steps,
                                &search->candidates, &search->fits,          &search->reports,
                                &search->counts,     &search->hash.memory};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_scratch_clear(blocks[i]);
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        reticle_scratch_clear(&search->interleaved[level].memory);
    pm2d_top_clear(search);
    for (size_t i = 0; i < search->n_plans; i++)
        pm2d_plan_clear(&search->plans[i]);
    reticle_free(search->plans);
}
