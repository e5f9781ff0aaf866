/* Runs the search's stages on a GPU. The host only sorts and sifts what passes each. */
#include <string.h>

#include "pm2d/cuda/gpu_private.h"

/* One launch descends from so many peaks, however small the first waves are. */
#define PEAKS_AHEAD ((size_t)8192)
/* So that ordinary frames never make the lists grow. */
#define LEAST_LISTS_SIZE ((size_t)1 << 20)

typedef struct {
    ReticleImage grey[RETICLE_PM2D_LEVELS], directions[RETICLE_PM2D_LEVELS];
    float min_contrast[RETICLE_PM2D_LEVELS];
    ReticlePm2dCriteria criteria[];
} Scene;

static bool send_context(const Pm2dSearch *search, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    const Pm2dContext *context = &search->context;
    const size_t criteria_size = search->n_targets * sizeof *context->criteria,
                 size = sizeof(Scene) + criteria_size;
    Scene *here = reticle_scratch_extend(&matcher->staged, size, 1, error),
          *there = reticle_gpu_reserve(matcher->gpu, &matcher->scene, size, 1);
    if (!here || !reticle_gpu_is_sound(matcher->gpu, error))
        return false;
    memcpy(here->grey, context->scene.grey, sizeof here->grey);
    memcpy(here->directions, context->directions, sizeof here->directions);
    memcpy(here->min_contrast, context->scene.min_contrast, sizeof here->min_contrast);
    memcpy(here->criteria, context->criteria, criteria_size);
    reticle_gpu_upload(matcher->gpu, there, here, size);
    matcher->context =
        (Pm2dContext){.scene = {.grey = there->grey, .min_contrast = there->min_contrast},
                      .criteria = there->criteria,
                      .directions = there->directions,
                      .spread_radius = context->spread_radius};
    return true;
}

/* A job on `n` items, which `staged` holds. */
static Pm2dPoseJob send_job(ReticleGpuPm2dMatcher *matcher, size_t n, size_t in_size,
                            size_t out_size)
{
    Pm2dPoseJob job = {matcher->context, matcher->device_plans, (uint32_t)n, NULL, NULL, NULL};
    Pm2dCarver carver = {0};
    for (int pass = 0; pass < 2; pass++) {
        const size_t size = round_up(carver.size, LEAST_LISTS_SIZE);
        carver = (Pm2dCarver){
            pass ? (uintptr_t)reticle_gpu_reserve(matcher->gpu, &matcher->lists, size, 1) : 0, 0};
        job.in = pm2d_carve(&carver, n, in_size);
        job.out = pm2d_carve(&carver, n, out_size);
        job.tally = pm2d_carve(&carver, n + 1, sizeof *job.tally);
    }
    reticle_gpu_upload(matcher->gpu, job.in, matcher->staged.data, n * in_size);
    reticle_gpu_fill(matcher->gpu, job.tally, 0, sizeof *job.tally);
    return job;
}

/* Returns the tally, and leaves the items that passed in `staged`. */
static const uint32_t *fetch_passed(ReticleGpuPm2dMatcher *matcher, const Pm2dPoseJob *job,
                                    size_t item_size, ReticleError *error)
{
    const size_t n = (size_t)job->n + 1;
    uint32_t *tally = reticle_scratch_extend(&matcher->tally, n, sizeof *tally, error);
    return tally &&
                   reticle_gpu_download(matcher->gpu, tally, job->tally, n * sizeof *tally,
                                        error) &&
                   pm2d_gpu_is_below(tally[0], n, error) &&
                   reticle_scratch_extend(&matcher->staged, tally[0], item_size, error) &&
                   reticle_gpu_download(matcher->gpu, matcher->staged.data, job->out,
                                        tally[0] * item_size, error)
               ? tally
               : NULL;
}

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
    const uint32_t *tally = fetch_passed(matcher, &job, sizeof(Pm2dCudaDescended), error);
    if (!tally)
        return false;
    memcpy(steps + first, tally + 1, n * sizeof *steps);
    const Pm2dCudaDescended *passed = matcher->staged.data;
    for (size_t i = 0; i < tally[0]; i++) {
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
    const uint32_t *tally = fetch_passed(matcher, &job, sizeof(Pm2dCudaFitted), error);
    if (!tally)
        return false;
    for (size_t i = 0; i < n; i++) {
        search->spent += tally[1 + i];
        fits[i].score = -1;
    }
    const Pm2dCudaFitted *passed = matcher->staged.data;
    for (size_t i = 0; i < tally[0]; i++) {
        const size_t index = passed[i].index;
        if (!pm2d_gpu_is_below(index, n, error))
            return false;
        fits[index] = passed[i].fit;
        point_to(&fits[index], candidates[index].plan, candidates[index].plan->model);
    }
    return true;
}

/* Runs a kernel on each fit, and gives its results. */
static bool map_fits(Pm2dSearch *search, const char *kernel, void *results, size_t result_size,
                     ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    const size_t n = search->n_fits;
    Pm2dFit *copies = matcher->staged.data;
    for (size_t i = 0; i < n; i++) {
        copies[i] = ((const Pm2dFit *)search->fits.data)[i];
        const ptrdiff_t plan = copies[i].plan - search->plans;
        point_to(&copies[i], matcher->device_plans + plan, matcher->plans[plan].model);
    }
    const Pm2dPoseJob job = send_job(matcher, n, sizeof *copies, result_size);
    gpu_launch(matcher->gpu, "pose", kernel, n, &job);
    return reticle_gpu_download(matcher->gpu, results, job.out, n * result_size, error);
}

static Pm2dFit *stage_fits(Pm2dSearch *search, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    return reticle_scratch_extend(&matcher->staged, search->n_fits, sizeof(Pm2dFit), error);
}

static bool sweep(Pm2dSearch *search, ReticleError *error)
{
    Pm2dFit *fits = search->fits.data, *swept = stage_fits(search, error);
    if (!swept || !map_fits(search, "pm2d_sweep_all", swept, sizeof *swept, error))
        return false;
    for (size_t i = 0; i < search->n_fits; i++) {
        point_to(&swept[i], fits[i].plan, fits[i].at.model);
        fits[i] = swept[i];
    }
    return true;
}

static bool finish(Pm2dSearch *search, ReticlePm2dMatch *matches, ReticleError *error)
{
    return stage_fits(search, error) &&
           map_fits(search, "pm2d_finish_all", matches, sizeof *matches, error);
}

const Pm2dStages pm2d_gpu_stages = {pm2d_gpu_find_peaks, descend, fit, sweep, finish};
