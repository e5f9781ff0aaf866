/* The CPU's back end: runs the search's stages on the thread pool. */
#include <assert.h>
#include <string.h>

#include "config.h"
#include "core/cpu.h"
#include "core/parallel.h"
#include "pm2d/search/top.h"

/* Peaks are grouped by square tiles of this many top-level pixels. The tiles' keys repeat after
 * TILE_KEYS tiles in x and in y. */
#define TILE 8
#define TILE_KEYS 512
#define PEAKS_PER_TASK 32

/* Few peaks take more windows than this. */
#define WINDOWS_PER_PEAK 8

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

/* A candidate's index, with the keys of its tile's column and row. */
typedef struct {
    size_t index;
    uint16_t keys[2];
} Visit;

/* Copies visits to `sorted` in rising order of one key. This is a stable counting sort. */
static void sort_visits(const Visit *visits, size_t n, int axis, Visit *sorted)
{
    size_t starts[TILE_KEYS + 1] = {0};
    for (size_t i = 0; i < n; i++)
        starts[visits[i].keys[axis] + 1]++;
    for (size_t key = 0; key < TILE_KEYS; key++)
        starts[key + 1] += starts[key];
    for (size_t i = 0; i < n; i++)
        sorted[starts[visits[i].keys[axis]]++] = visits[i];
}

/* Orders the job's peaks by tile, apart from the best LATE_PEAKS. Neighbouring peaks read the same
 * directions, which then stay in the cache. `visits` has room for twice as many. */
static void plan_visits(const Job *job, Visit *visits)
{
    const Pm2dCandidate *peaks = job->search->candidates.data;
    for (size_t i = 0, index = job->first; i < job->n; i++, index++)
        visits[i] = (Visit){index,
                            {(uint16_t)((unsigned)peaks[index].x / TILE % TILE_KEYS),
                             (uint16_t)((unsigned)peaks[index].y / TILE % TILE_KEYS)}};
    const size_t n_best = min_size(LATE_PEAKS, job->n), n = job->n - n_best;
    if (n < TILE_KEYS)
        return;
    sort_visits(visits + n_best, n, 0, visits + job->n);
    sort_visits(visits + job->n, n, 1, visits + n_best);
}

static void descend_some(void *context, size_t task, int slot)
{
    const Job *job = context;
    Pm2dSearch *search = job->search;
    Pm2dCandidate *candidates = search->candidates.data;
    const Visit *visits = search->descent_order.data;
    uint64_t *steps = search->descent_steps.data;
    const Pm2dPoseStages *stages = pose_stages();
    const size_t first = task * PEAKS_PER_TASK, end = min_size(first + PEAKS_PER_TASK, job->n);
    const bool late = pm2d_is_late(search);
    for (size_t i = first; i < end; i++)
        __builtin_prefetch(&candidates[visits[i].index], 1);
    for (size_t i = first; i < end; i++) {
        const size_t index = visits[i].index;
        steps[index] = 0;
        if (late && index >= (size_t)LATE_PEAKS)
            candidates[index].score = -1;
        else
            steps[index] = stages->descend(&search->context, &candidates[index]);
    }
}

/* Returns how many more peaks the search is nearly sure to follow. Each pass over a level's
 * directions loads most of them, so one pass for several waves is faster. */
static size_t count_safe_ahead(const Pm2dSearch *search)
{
    if (search->deadline || search->spent >= search->budget)
        return 0;
    int n_features = 1;
    for (size_t i = 0; i < search->n_plans; i++)
        n_features = max_int(n_features, search->plans[i].n_middle);
    const uint64_t n_windows = (uint64_t)pm2d_n_windows(&search->context);
    return (search->budget - search->spent) /
           (WINDOWS_PER_PEAK * n_windows * n_windows * (uint64_t)n_features);
}

static bool descend(Pm2dSearch *search, size_t first, size_t n, ReticleError *error)
{
    assert(first + n <= search->n_peaks);
    if (first == 0) {
        search->n_descended = 0;
        if (!prepare_descent(search, error) ||
            !reticle_scratch_extend(&search->descent_steps, search->n_peaks, sizeof(uint64_t),
                                    error))
            return false;
    }
    if (first + n > search->n_descended) {
        const size_t next = search->n_descended,
                     n_ahead = min_size(count_safe_ahead(search), search->n_peaks - first - n);
        Job job = {search, next, first + n + n_ahead - next, NULL};
        Visit *visits =
            reticle_scratch_extend(&search->descent_order, 2 * job.n, sizeof *visits, error);
        if (!visits)
            return false;
        plan_visits(&job, visits);
        reticle_parallel_for(search->n_threads, divide_up(job.n, PEAKS_PER_TASK), descend_some,
                             &job);
        search->n_descended += job.n;
    }
    uint64_t steps = 0;
    for (size_t i = first; i < first + n; i++)
        steps += ((const uint64_t *)search->descent_steps.data)[i];
    search->spent += steps;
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
