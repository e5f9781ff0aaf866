/* The GPU's back end: runs the search's stages with the kernels of pose.cu. The host only sorts and
 * filters what passes each stage. */
#include <assert.h>
#include <string.h>

#include "pm2d/cuda/gpu_private.h"

/* A launch descends from this many peaks beyond the current wave, so that the small first waves do
 * not each cost a launch. */
#define PEAKS_AHEAD ((size_t)8192)
/* The block for a job's lists is a multiple of this many bytes, so that ordinary frames never make
 * it grow. */
#define MIN_LISTS_SIZE ((size_t)1 << 20)

/* The arrays that a Pm2dContext points to, in one block for the device. */
typedef struct {
    ReticleImage grey[RETICLE_PM2D_LEVELS], directions[RETICLE_PM2D_LEVELS];
    float min_contrast[RETICLE_PM2D_LEVELS];
    Pm2dDemands demands[];
} Scene;

/* Uploads the frame's views and the targets' settings, and points `matcher->context` at them. */
static bool send_context(const Pm2dSearch *search, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    const Pm2dContext *context = &search->context;
    const size_t demands_size = search->n_targets * sizeof *context->demands,
                 size = sizeof(Scene) + demands_size;
    Scene *here = reticle_scratch_extend(&matcher->staged, size, 1, error),
          *there = reticle_gpu_reserve(matcher->gpu, &matcher->scene, size, 1);
    if (!here || !reticle_gpu_is_sound(matcher->gpu, error))
        return false;
    memcpy(here->grey, context->scene.grey, sizeof here->grey);
    memcpy(here->directions, context->directions, sizeof here->directions);
    memcpy(here->min_contrast, context->scene.min_contrast, sizeof here->min_contrast);
    memcpy(here->demands, context->demands, demands_size);
    reticle_gpu_upload(matcher->gpu, there, here, size);
    matcher->context =
        (Pm2dContext){.scene = {.grey = there->grey, .min_contrast = there->min_contrast},
                      .demands = there->demands,
                      .directions = there->directions,
                      .spread_radius = context->spread_radius};
    return true;
}

/* Lays out a job on the device, and uploads its `n` input items from `matcher->staged`. */
static Pm2dPoseJob send_job(ReticleGpuPm2dMatcher *matcher, size_t n, size_t in_size,
                            size_t out_size)
{
    Pm2dPoseJob job = {
        .context = matcher->context, .plans = matcher->device_plans, .n = (uint32_t)n};
    Pm2dArena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        const size_t size = round_up(arena.size, MIN_LISTS_SIZE);
        arena = (Pm2dArena){
            pass ? (uintptr_t)reticle_gpu_reserve(matcher->gpu, &matcher->lists, size, 1) : 0, 0};
        job.in = pm2d_arena_take(&arena, n, in_size);
        job.out = pm2d_arena_take(&arena, n, out_size);
        job.counters = pm2d_arena_take(&arena, n + 1, sizeof *job.counters);
    }
    reticle_gpu_upload(matcher->gpu, job.in, matcher->staged.data, n * in_size);
    reticle_gpu_fill(matcher->gpu, job.counters, 0, sizeof *job.counters);
    return job;
}

/* Waits for a job, and returns its counters. */
static const uint32_t *fetch_counters(ReticleGpuPm2dMatcher *matcher, const Pm2dPoseJob *job,
                                      ReticleError *error)
{
    const size_t n = (size_t)job->n + 1;
    uint32_t *counters = reticle_scratch_extend(&matcher->counters, n, sizeof *counters, error);
    if (!counters ||
        !reticle_gpu_download(matcher->gpu, counters, job->counters, n * sizeof *counters, error))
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
        Pm2dCandidate *candidate = &candidates[passed[i].index];
        *candidate = pm2d_candidate_of(passed[i].seed, search->plans);
        candidate->angle_shift = passed[i].angle_shift;
        candidate->score = passed[i].score;
    }
    matcher->n_descended += n;
    return true;
}

static bool descend(Pm2dSearch *search, size_t first, size_t n, ReticleError *error)
{
    assert(first + n <= search->n_peaks);
    ReticleGpuPm2dMatcher *matcher = search->device;
    if (first == 0) {
        matcher->n_descended = 0;
        if (!send_context(search, error))
            return false;
    }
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

/* Replaces a fit's pointers, when it moves between the host and the device. */
static void point_to(Pm2dFit *fit, const Pm2dPlan *plan, const ReticlePm2dModel *model)
{
    fit->plan = plan;
    fit->at.model = model;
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
    const Pm2dPoseJob job = send_job(matcher, n, sizeof *copies, sizeof(Pm2dCudaFitted));
    GPU_LAUNCH(matcher->gpu, pose, pm2d_fit_all, n, &job);
    const uint32_t *counters = fetch_passed(matcher, &job, sizeof(Pm2dCudaFitted), error);
    if (!counters)
        return false;
    for (size_t i = 0; i < n; i++) {
        search->spent += counters[1 + i];
        fits[i].score = -1;
    }
    const Pm2dCudaFitted *passed = matcher->staged.data;
    for (size_t i = 0; i < counters[0]; i++) {
        const size_t index = passed[i].index;
        if (!pm2d_gpu_is_below(index, n, error))
            return false;
        fits[index] = passed[i].fit;
        point_to(&fits[index], candidates[index].plan, candidates[index].plan->model);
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
        point_to(&copies[i], matcher->device_plans + plan, matcher->plans[plan].model);
    }
    Pm2dPoseJob job = send_job(matcher, n, sizeof *copies, result_size);
    job.may_scan = may_scan;
    gpu_launch(matcher->gpu, "pose", kernel, n, &job);

    /* The counters follow the results in the job's block, so one download fetches both. */
    const size_t offset = (size_t)((uintptr_t)job.counters - (uintptr_t)job.out),
                 size = offset + (n + 1) * sizeof *job.counters;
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
        point_to(&fits[i], plan, plan->model);
    }
    return true;
}

static bool finish(Pm2dSearch *search, size_t first, size_t n, Pm2dReport *reports,
                   ReticleError *error)
{
    assert(n > 0 && first + n <= search->n_fits);
    const Pm2dReport *results =
        run_on_fits(search, "pm2d_finish_all", (const Pm2dFit *)search->fits.data + first, n, false,
                    sizeof *reports, error);
    if (!results)
        return false;
    memcpy(reports, results, n * sizeof *reports);
    return true;
}

const Pm2dStages pm2d_gpu_stages = {pm2d_gpu_find_peaks, descend, fit, disambiguate, finish, NULL};
