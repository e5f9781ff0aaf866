/* The GPU's back end. It queues each frame's pyramid, and lets gpu_graph.c try the whole search.
 * Failing that, it runs the stages one at a time with the kernels of pose.cu, and the host sorts
 * and filters what passes each. */
#include <assert.h>
#include <string.h>

#include "pm2d/cuda/gpu_private.h"
#include "pm2d/pyramid/pyramid_private.h"

/* A launch descends from this many peaks beyond the current wave, so that the small first waves do
 * not each cost a launch. */
#define PEAKS_AHEAD ((size_t)8192)
/* The block for a job's lists is a multiple of this many bytes, so that ordinary frames never make
 * it grow. */
#define MIN_LISTS_SIZE ((size_t)1 << 20)

/* Queues the upload of the targets' settings and the pyramid's view, and the pyramid's missing
 * planes. The settings and the view pass through pinned memory, so the graph does not depend on
 * them. Returns false on failure. */
static bool queue_request(const Pm2dSearch *search)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    ReticleGpu *gpu = matcher->gpu;
    const size_t demands_size = search->n_targets * sizeof(Pm2dDemands),
                 scene_size = round_up(sizeof(Pm2dGpuScene) + demands_size, RETICLE_ALIGNMENT),
                 size = scene_size + sizeof(Pm2dCudaPyramid);
    uint8_t *here = gpu_reserve_pinned(gpu, &matcher->pinned_request, size, 1),
            *there = reticle_gpu_reserve(gpu, &matcher->request,
                                         scene_size + sizeof(Pm2dGpuPyramidMemory), 1);
    Pm2dCudaSummary *summary = reticle_gpu_reserve(gpu, &matcher->summary, 1, sizeof *summary);
    if (!here || !there || !summary ||
        !gpu_reserve_pinned(gpu, &matcher->pinned_summary, 1, sizeof *summary))
        return false;
    matcher->device_scene = (void *)there;
    matcher->device_pyramid = (void *)(there + scene_size);

    const Pm2dCudaPyramid *device_view = &matcher->device_pyramid->view;
    Pm2dGpuScene *scene = (void *)here;
    Pm2dCudaPyramid *view = (void *)(here + scene_size);
    scene->context = (Pm2dContext){.scene = {.grey = device_view->planes[RETICLE_PM2D_GREY],
                                             .min_contrast = summary->measured.min_contrast},
                                   .demands = matcher->device_scene->demands,
                                   .directions = device_view->planes[RETICLE_PM2D_DIRECTION],
                                   .spread_radius = search->context.spread_radius};
    memcpy(scene->demands, search->context.demands, demands_size);
    pm2d_gpu_describe_pyramid(view, search->pyramid, matcher->frame, &summary->measured);
    view->earlier = matcher->measured;

    gpu_transfer(gpu, there, here, size);
    reticle_gpu_fill(gpu, summary, 0, sizeof *summary);
    GPU_LAUNCH(gpu, maps, pm2d_start, 1, &(Pm2dMapJob){.pyramid = device_view});
    pm2d_gpu_queue_planes(gpu, search->pyramid, matcher->frame, matcher->device_pyramid,
                          matcher->measured || pm2d_has_contrasts(&search->pyramid->info));
    return true;
}

static bool find_fits(Pm2dSearch *search, bool *is_done, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    ReticleGpu *gpu = matcher->gpu;
    matcher->has_reports = false;
    gpu_record(gpu);
    const bool is_queued = queue_request(search) && pm2d_gpu_queue_search(search);
    gpu_transfer(gpu, matcher->pinned_summary.data, matcher->summary.data, sizeof(Pm2dCudaSummary));
    gpu_replay(gpu);
    if (!is_queued)
        return reticle_gpu_is_sound(gpu, error);
    if (!reticle_gpu_wait(gpu, error) ||
        !pm2d_gpu_take_fits(search, matcher->pinned_summary.data, error))
        return false;
    *is_done = matcher->has_reports;
    return true;
}

/* Lays out a job on the device, and uploads its `n` input items from `matcher->staged`. */
static Pm2dPoseJob send_job(ReticleGpuPm2dMatcher *matcher, size_t n, size_t in_size,
                            size_t out_size)
{
    Pm2dPoseJob job = {.context = &matcher->device_scene->context,
                       .plans = matcher->device_plans,
                       .n = (uint32_t)n};
    Pm2dArena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        const size_t size = round_up(arena.size, MIN_LISTS_SIZE);
        arena = (Pm2dArena){
            pass ? (uintptr_t)reticle_gpu_reserve(matcher->gpu, &matcher->lists, size, 1) : 0, 0};
        job.in = pm2d_arena_take(&arena, n, in_size);
        job.out = pm2d_arena_take(&arena, n, out_size);
        job.n_passed = pm2d_arena_take(&arena, n + 1, sizeof *job.n_passed);
    }
    job.steps = (uint32_t *)((uintptr_t)job.n_passed + sizeof *job.n_passed);
    reticle_gpu_upload(matcher->gpu, (void *)job.in, matcher->staged.data, n * in_size);
    reticle_gpu_fill(matcher->gpu, job.n_passed, 0, sizeof *job.n_passed);
    return job;
}

/* Waits for a job, and returns its counters: the number that passed, then each item's work. */
static const uint32_t *fetch_counters(ReticleGpuPm2dMatcher *matcher, const Pm2dPoseJob *job,
                                      ReticleError *error)
{
    const size_t n = (size_t)job->n + 1;
    uint32_t *counters = reticle_scratch_extend(&matcher->counters, n, sizeof *counters, error);
    if (!counters ||
        !reticle_gpu_download(matcher->gpu, counters, job->n_passed, n * sizeof *counters, error))
        return NULL;
    return counters;
}

/* Waits for a job, returns its counters, and leaves the items that passed in `matcher->staged`. */
static const uint32_t *fetch_passed(ReticleGpuPm2dMatcher *matcher, const Pm2dPoseJob *job,
                                    size_t item_size, ReticleError *error)
{
    const uint32_t *counters = fetch_counters(matcher, job, error);
    if (!counters || !pm2d_gpu_is_below(counters[0], (size_t)job->n + 1, error))
        return NULL;
    void *passed = reticle_scratch_extend(&matcher->staged, counters[0], item_size, error);
    if (!passed ||
        !reticle_gpu_download(matcher->gpu, passed, job->out, counters[0] * item_size, error))
        return NULL;
    return counters;
}

/* Descends from the next `n` peaks, and notes each one's work for the wave that will claim it. */
static bool descend_more(Pm2dSearch *search, size_t n, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    const size_t first = matcher->n_descended;
    Pm2dCandidate *candidates = (Pm2dCandidate *)search->candidates.data + first;
    Pm2dCudaSeed *seeds = reticle_scratch_extend(&matcher->staged, n, sizeof *seeds, error);
    uint32_t *steps = reticle_scratch_extend(&matcher->steps, first + n, sizeof *steps, error);
    if (!seeds || !steps)
        return false;
    for (size_t i = 0; i < n; i++) {
        seeds[i] = pm2d_seed_of(&candidates[i], search->plans);
        candidates[i].score = -1;
    }
    const Pm2dPoseJob job = send_job(matcher, n, sizeof *seeds, sizeof(Pm2dCudaDescended));
    GPU_LAUNCH(matcher->gpu, pose, pm2d_descend_all, divide_up(n, GPU_WARPS), &job);
    const uint32_t *counters = fetch_passed(matcher, &job, sizeof(Pm2dCudaDescended), error);
    if (!counters)
        return false;
    memcpy(steps + first, counters + 1, n * sizeof *steps);
    const Pm2dCudaDescended *passed = matcher->staged.data;
    for (size_t i = 0; i < counters[0]; i++) {
        if (!pm2d_gpu_is_below(passed[i].index, n, error) ||
            !pm2d_gpu_is_below(passed[i].seed.plan, search->n_plans, error))
            return false;
        candidates[passed[i].index] = pm2d_descended_candidate(&passed[i], search->plans);
    }
    matcher->n_descended += n;
    return true;
}

static bool descend(Pm2dSearch *search, size_t first, size_t n, ReticleError *error)
{
    assert(first + n <= search->n_peaks);
    ReticleGpuPm2dMatcher *matcher = search->device;
    if (first == 0)
        matcher->n_descended = 0;
    if (matcher->n_descended < first + n &&
        !descend_more(search,
                      min_size(first + n + PEAKS_AHEAD, search->n_peaks) - matcher->n_descended,
                      error))
        return false;
    uint64_t steps = 0;
    for (size_t i = first; i < first + n; i++)
        steps += ((const uint32_t *)matcher->steps.data)[i];
    search->spent += steps;
    return true;
}

static bool fit(Pm2dSearch *search, const Pm2dCandidate *candidates, size_t n, Pm2dFit *fits,
                ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    Pm2dCandidate *copies = reticle_scratch_extend(&matcher->staged, n, sizeof *copies, error);
    if (!copies)
        return false;
    for (size_t i = 0; i < n; i++) {
        copies[i] = candidates[i];
        copies[i].plan = matcher->device_plans + (candidates[i].plan - search->plans);
    }
    const Pm2dPoseJob job = send_job(matcher, n, sizeof *copies, sizeof(Pm2dFit));
    GPU_LAUNCH(matcher->gpu, pose, pm2d_fit_all, n, &job);
    const uint32_t *counters = fetch_passed(matcher, &job, sizeof(Pm2dFit), error);
    if (!counters)
        return false;
    for (size_t i = 0; i < n; i++) {
        search->spent += counters[1 + i];
        fits[i].score = -1;
    }
    const Pm2dFit *passed = matcher->staged.data;
    for (size_t i = 0; i < counters[0]; i++) {
        const size_t index = passed[i].rank;
        if (!pm2d_gpu_is_below(index, n, error))
            return false;
        fits[index] = passed[i];
        pm2d_point_to(&fits[index], candidates[index].plan, candidates[index].plan->model);
    }
    return true;
}

/* Runs a kernel of pose.cu on each of `n` fits, and adds their work to the search's. Returns the
 * kernel's results, which last until `matcher->staged` is next used. */
static const void *run_on_fits(Pm2dSearch *search, const char *kernel, const Pm2dFit *fits,
                               size_t n, bool may_scan, size_t result_size, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    Pm2dFit *copies = reticle_scratch_extend(&matcher->staged, n, sizeof *copies, error);
    if (!copies)
        return NULL;
    for (size_t i = 0; i < n; i++) {
        const ptrdiff_t plan = fits[i].plan - search->plans;
        copies[i] = fits[i];
        pm2d_point_to(&copies[i], matcher->device_plans + plan, matcher->plans[plan].model);
    }
    Pm2dPoseJob job = send_job(matcher, n, sizeof *copies, result_size);
    job.may_scan = may_scan;
    gpu_launch(matcher->gpu, "pose", kernel, n, &job);

    /* The counters follow the results in the job's block, so one download fetches both. */
    const size_t offset = (size_t)((uintptr_t)job.n_passed - (uintptr_t)job.out),
                 size = offset + (n + 1) * sizeof *job.n_passed;
    uint8_t *results = reticle_scratch_extend(&matcher->staged, size, 1, error);
    if (!results || !reticle_gpu_download(matcher->gpu, results, job.out, size, error))
        return NULL;
    for (size_t i = 0; i < n; i++)
        search->spent += ((const UnalignedU32 *)(results + offset))[1 + i];
    return results;
}

static bool disambiguate(Pm2dSearch *search, size_t first, size_t n, bool may_scan,
                         ReticleError *error)
{
    assert(first + n <= search->n_fits);
    Pm2dFit *fits = (Pm2dFit *)search->fits.data + first;
    const Pm2dFit *results =
        run_on_fits(search, "pm2d_disambiguate_all", fits, n, may_scan, sizeof *fits, error);
    if (!results)
        return false;
    for (size_t i = 0; i < n; i++) {
        const Pm2dPlan *plan = fits[i].plan;
        fits[i] = results[i];
        pm2d_point_to(&fits[i], plan, plan->model);
    }
    return true;
}

static bool finish(Pm2dSearch *search, size_t first, size_t n, Pm2dReport *reports,
                   ReticleError *error)
{
    assert(n > 0 && first + n <= search->n_fits);
    const ReticleGpuPm2dMatcher *matcher = search->device;
    const Pm2dFit *fits = (const Pm2dFit *)search->fits.data + first;
    if (matcher->has_reports) {
        for (size_t i = 0; i < n; i++)
            search->spent += pm2d_gpu_take_report(matcher, &fits[i], &reports[i]);
        return true;
    }
    const Pm2dCudaFinished *results =
        run_on_fits(search, "pm2d_finish_all", fits, n, false, sizeof *results, error);
    for (size_t i = 0; results && i < n; i++)
        reports[i] = results[i].report;
    return results != NULL;
}

const Pm2dStages pm2d_gpu_stages = {pm2d_gpu_find_peaks, descend, fit,
                                    disambiguate,        finish,  find_fits};
