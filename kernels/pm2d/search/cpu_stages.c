/* The CPU's back end: runs the search's stages on the thread pool. */
#include <assert.h>
#include <string.h>

#include "config.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "pm2d/search/top.h"

/* Peaks are grouped by tiles of this many top-level pixels. */
#define TILE_WIDTH 16
#define TILE_HEIGHT 16
#define PEAKS_PER_TASK 16

#define ROWS_PER_TASK 64

typedef struct {
    const Pm2dPoseDsp *dsp;
    const ReticleImage *directions;
    uint32_t *interleaved;
    int margin, stride;
} InterleaveJob;

static void interleave_rows(void *context, size_t task, int slot)
{
    const InterleaveJob *job = context;
    const int width = job->directions->width, height = job->directions->height,
              margin = job->margin;
    const int first = (int)task * ROWS_PER_TASK + 1 - margin;
    for (int y = first; y < min_int(first + ROWS_PER_TASK, height + margin); y++) {
        uint32_t *row = job->interleaved + (size_t)(y + margin) * (size_t)job->stride;
        const bool has_edges = y >= -3 && y < height;
        memset(row, RETICLE_PM2D_NO_EDGE, (size_t)(has_edges ? margin : job->stride) * sizeof *row);
        if (!has_edges)
            continue;
        /* The margin's first row has no edges, and stands in for the rows outside the level. */
        const uint8_t *rows[4];
        for (int k = 0; k < 4; k++)
            rows[k] = y + k >= 0 && y + k < height ? reticle_image_row(job->directions, y + k)
                                                   : (const void *)job->interleaved;
        job->dsp->interleave(rows, row + margin, width);
        memset(row + margin + width, RETICLE_PM2D_NO_EDGE, (size_t)margin * sizeof *row);
    }
}

/* Makes a level's interleaved directions, with `margin` pixels of no edges on every side. */
static bool interleave(Pm2dSearch *search, int level, int margin, ReticleError *error)
{
    const ReticleImage *directions = &search->pyramid->planes[RETICLE_PM2D_DIRECTION][level];
    const size_t stride = (size_t)directions->width + 2 * (size_t)margin,
                 n_rows = (size_t)directions->height + 2 * (size_t)margin;
    uint32_t *interleaved = reticle_scratch_reserve(&search->interleaved[level].memory,
                                                    stride * n_rows, sizeof *interleaved, error);
    if (!interleaved)
        return false;
    memset(interleaved, RETICLE_PM2D_NO_EDGE, stride * sizeof *interleaved);
    reticle_parallel_for(
        search->n_threads, divide_up(n_rows - 1, ROWS_PER_TASK), interleave_rows,
        &(InterleaveJob){&search->context.scene.dsp, directions, interleaved, margin, (int)stride});
    search->interleaved[level].origin = interleaved + (size_t)margin * stride + margin;
    search->interleaved[level].stride = (int)stride;
    return true;
}

/* Interleaves the middle level of every plan, with a margin that none of their windows can
 * leave. */
static bool prepare_descent(Pm2dSearch *search, ReticleError *error)
{
    int margins[RETICLE_PM2D_LEVELS] = {0};
    for (size_t i = 0; i < search->n_plans; i++) {
        const Pm2dPlan *plan = &search->plans[i];
        margins[plan->middle] =
            max_int(margins[plan->middle],
                    plan->middle_reach + 4 +
                        2 * (pm2d_n_windows(&search->context) + pm2d_overhang(search, plan)));
    }
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        if (margins[level] > 0 && !interleave(search, level, margins[level], error))
            return false;
    for (size_t i = 0; i < search->n_plans; i++)
        pm2d_plan_set_stride(&search->plans[i],
                             search->interleaved[search->plans[i].middle].stride);
    return true;
}

static const Pm2dPoseStages *pose_stages(void)
{
    static const Pm2dPoseStages baseline = {pm2d_descend, pm2d_fit_candidate, pm2d_disambiguate,
                                            pm2d_finish};
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        return &pm2d_pose_stages_avx512;
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        return &pm2d_pose_stages_avx2;
#endif
    return &baseline;
}

typedef struct {
    Pm2dSearch *search;
    size_t first, n; /* a range of the search's candidates or fits */
    void *out;
} Job;

static Pm2dCandidate *candidates_of(const Job *job)
{
    return (Pm2dCandidate *)job->search->candidates.data + job->first;
}

static size_t tile_column_of(const Pm2dCandidate *peak)
{
    return (size_t)peak->x / TILE_WIDTH % PM2D_SORT_KEYS;
}

static size_t tile_row_of(const Pm2dCandidate *peak)
{
    return (size_t)peak->y / TILE_HEIGHT % PM2D_SORT_KEYS;
}

/* Sorts a wave by tile, apart from its best LATE_PEAKS. Neighbouring peaks read the same
 * directions, and those of a large frame do not stay in the cache. */
static void sort_by_tile(const Job *wave)
{
    const size_t n_best = min_size(LATE_PEAKS, wave->n), n = wave->n - n_best;
    Pm2dCandidate *rest = candidates_of(wave) + n_best;
    pm2d_sort_by(tile_column_of, rest, n, wave->search->peaks.data);
    pm2d_sort_by(tile_row_of, wave->search->peaks.data, n, rest);
}

static void descend_some(void *context, size_t task, int slot)
{
    const Job *wave = context;
    Pm2dCandidate *candidates = candidates_of(wave);
    const size_t first = task * PEAKS_PER_TASK;
    const bool late = pm2d_is_late(wave->search) && wave->first + first >= (size_t)LATE_PEAKS;
    const Pm2dPoseStages *stages = pose_stages();
    uint64_t steps = 0;
    for (size_t i = first; i < min_size(first + PEAKS_PER_TASK, wave->n); i++) {
        if (late)
            candidates[i].score = -1;
        else
            steps += stages->descend(&wave->search->context, &candidates[i]);
    }
    wave->search->spent += steps;
}

static bool descend(Pm2dSearch *search, size_t first, size_t n, ReticleError *error)
{
    assert(first + n <= search->n_peaks);
    Job wave = {search, first, n, NULL};
    if (first == 0 && !prepare_descent(search, error))
        return false;
    if (pm2d_megapixels(search) > 1)
        sort_by_tile(&wave);
    reticle_parallel_for(search->n_threads, divide_up(n, PEAKS_PER_TASK), descend_some, &wave);
    return true;
}

static void fit_one(void *context, size_t index, int slot)
{
    const Job *job = context;
    Pm2dSearch *search = job->search;
    Pm2dFit *fit = (Pm2dFit *)job->out + index;
    if (pm2d_is_late(search) && job->first + index >= (size_t)LATE_FITS)
        fit->score = -1;
    else
        search->spent +=
            pose_stages()->fit_candidate(&search->context, candidates_of(job) + index, fit);
}

static bool fit(Pm2dSearch *search, const Pm2dCandidate *candidates, size_t n, Pm2dFit *fits,
                ReticleError *error)
{
    const size_t first = (size_t)(candidates - (Pm2dCandidate *)search->candidates.data);
    assert(first + n <= search->n_peaks);
    reticle_parallel_for(search->n_threads, n, fit_one, &(Job){search, first, n, fits});
    return true;
}

typedef struct {
    Pm2dSearch *search;
    size_t first; /* of the search's fits */
    bool may_scan;
} DisambiguationJob;

static void disambiguate_one(void *context, size_t task, int slot)
{
    const DisambiguationJob *job = context;
    Pm2dSearch *search = job->search;
    const size_t index = job->first + task;
    const bool late = index >= (size_t)LATE_FITS && reticle_clock_passed(search->deadline);
    search->spent += pose_stages()->disambiguate(
        &search->context, (Pm2dFit *)search->fits.data + index, job->may_scan && !late);
}

static bool disambiguate(Pm2dSearch *search, size_t first, size_t n, bool may_scan,
                         ReticleError *error)
{
    assert(first + n <= search->n_fits);
    reticle_parallel_for(search->n_threads, n, disambiguate_one,
                         &(DisambiguationJob){search, first, may_scan});
    return true;
}

static void finish_one(void *context, size_t index, int slot)
{
    const Job *job = context;
    Pm2dSearch *search = job->search;
    search->spent +=
        pose_stages()->finish(&search->context, (Pm2dFit *)search->fits.data + job->first + index,
                              (Pm2dReport *)job->out + index);
}

static bool finish(Pm2dSearch *search, size_t first, size_t n, Pm2dReport *reports,
                   ReticleError *error)
{
    assert(first + n <= search->n_fits);
    reticle_parallel_for(search->n_threads, n, finish_one, &(Job){search, first, n, reports});
    return true;
}

const Pm2dStages pm2d_cpu_stages = {pm2d_find_top_peaks, descend, fit, disambiguate, finish, NULL};
