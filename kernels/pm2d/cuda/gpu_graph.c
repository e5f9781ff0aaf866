/* Runs a whole search as one graph, with one wait for the device.
 *
 * The graph follows every peak, and refines every fit that survives suppression. That gives the
 * same result as the stages one at a time, provided that no list overflows and no limit is reached.
 * The host checks both afterwards, and otherwise has the stages run again one at a time. */
#include "pm2d/cuda/gpu_private.h"
#include "pm2d/cuda/lists_cuda.h"

/* The lists' capacities. They also bound the work that is lost on a frame that does not fit. */
#define MAX_PEAKS 32768
#define MAX_CANDIDATES PM2D_CUDA_MAX_ITEMS
#define MAX_FITS 1024
#define MAX_CANDIDATE_PAIRS 262144
#define MAX_FIT_PAIRS 32768

/* The thread blocks of a kernel that takes a list, whose length only the device knows. The
 * descent and the fit have about as many as a large GPU runs at once. */
#define POSE_BLOCKS 512
#define LIST_BLOCKS 128

/* A small frame's list of fits is shorter, with one place for this many pixels, and no kernel has
 * more thread blocks than that. */
#define PIXELS_PER_FIT 128

/* The most frames for which the graph is left out after it has failed. */
#define MAX_PAUSE 31

/* The lists on the device. */
typedef struct {
    Pm2dCudaSeed seeds[MAX_PEAKS];
    uint64_t peak_keys[MAX_PEAKS];
    uint32_t steps[MAX_PEAKS];
    Pm2dCudaDescended descended[MAX_PEAKS];
    Pm2dCandidate candidates[MAX_CANDIDATES], distinct[MAX_CANDIDATES];
    uint32_t waves[MAX_CANDIDATES];
    Pm2dFit fits[MAX_CANDIDATES], kept[MAX_FITS];
    Pm2dCudaPlace places[MAX_CANDIDATES];
    Pm2dCudaPair pairs[MAX_CANDIDATE_PAIRS];
    Pm2dCudaRelation relations[MAX_FIT_PAIRS];
} Lists;

/* The results, which the last kernel writes to pinned memory. */
typedef struct {
    Pm2dCudaFinished finished[MAX_FITS];
    uint32_t steps[MAX_FITS];
} Results;

typedef struct {
    ReticleGpuPm2dMatcher *matcher;
    Lists *lists;
    Pm2dCudaSummary *summary; /* on the device */
    uint32_t max_fits;
    size_t pose_blocks, list_blocks;
} Graph;

static uint32_t max_fits_of(const Pm2dSearch *search)
{
    const ReticlePm2dPyramidInfo *frame = &search->pyramid->info;
    return (uint32_t)min_size(
        divide_up((size_t)frame->width * (size_t)frame->height, PIXELS_PER_FIT), MAX_FITS);
}

static Pm2dPoseJob pose_job(const Graph *graph, const void *in, const uint32_t *length,
                            uint32_t capacity, void *out)
{
    return (Pm2dPoseJob){.context = &graph->matcher->device_scene->context,
                         .plans = graph->matcher->device_plans,
                         .in = in,
                         .out = out,
                         .length = length,
                         .steps = graph->lists->steps,
                         .n = capacity,
                         .may_scan = true};
}

static void queue_descent(const Graph *graph, const Pm2dSearch *search)
{
    ReticleGpu *gpu = graph->matcher->gpu;
    Lists *lists = graph->lists;
    Pm2dCudaSummary *summary = graph->summary;
    Pm2dPoseJob descent =
        pose_job(graph, lists->seeds, &summary->n_peaks, MAX_PEAKS, lists->descended);
    descent.n_passed = &summary->n_candidates;
    descent.work = &summary->work;
    GPU_LAUNCH(gpu, pose, pm2d_descend_all, graph->pose_blocks, &descent);

    const Pm2dSiftJob sift = {
        .list = {lists->candidates, lists->distinct, &summary->n_candidates, &summary->n_distinct,
                 &summary->n_candidate_pairs, lists->places, lists->pairs, MAX_CANDIDATES,
                 MAX_CANDIDATE_PAIRS},
        .plans = graph->matcher->device_plans,
        .descended = lists->descended,
        .peak_keys = lists->peak_keys,
        .n_peaks = &summary->n_peaks,
        .waves = lists->waves,
        .megapixels = pm2d_megapixels(search),
    };
    GPU_LAUNCH(gpu, lists, pm2d_assign_waves, graph->list_blocks, &sift);
    GPU_LAUNCH(gpu, lists, pm2d_pair_candidates, graph->list_blocks, &sift);
    GPU_LAUNCH(gpu, lists, pm2d_sift, 1, &sift);
}

/* Queues suppression from `fits` to `kept`, and returns where the number of kept fits will be. */
static const uint32_t *queue_suppression(const Graph *graph, const uint32_t *n_fits,
                                         bool across_models)
{
    Lists *lists = graph->lists;
    Pm2dCudaSummary *summary = graph->summary;
    const Pm2dSuppressJob job = {
        .list = {lists->fits, lists->kept, n_fits, &summary->n_kept[across_models],
                 &summary->n_fit_pairs[across_models], lists->places, lists->pairs, graph->max_fits,
                 MAX_FIT_PAIRS},
        .context = &graph->matcher->device_scene->context,
        .relations = lists->relations,
        .max_scan_work = &summary->max_scan_work,
        .across_models = across_models,
    };
    GPU_LAUNCH(graph->matcher->gpu, lists, pm2d_pair_fits, graph->list_blocks, &job);
    GPU_LAUNCH(graph->matcher->gpu, lists, pm2d_relate_fits, graph->list_blocks, &job);
    GPU_LAUNCH(graph->matcher->gpu, lists, pm2d_suppress_fits, 1, &job);
    return job.list.n_out;
}

static void queue_fits(const Graph *graph, const Pm2dSearch *search, Results *results)
{
    ReticleGpu *gpu = graph->matcher->gpu;
    Lists *lists = graph->lists;
    Pm2dCudaSummary *summary = graph->summary;
    Pm2dPoseJob job =
        pose_job(graph, lists->distinct, &summary->n_distinct, MAX_CANDIDATES, lists->fits);
    job.n_passed = &summary->n_fits;
    job.work = &summary->work;
    GPU_LAUNCH(gpu, pose, pm2d_fit_all, graph->pose_blocks, &job);

    const uint32_t *n_fits = &summary->n_fits;
    if (pm2d_has_ambiguous_model(search)) {
        n_fits = queue_suppression(graph, n_fits, false);
        job = pose_job(graph, lists->kept, n_fits, graph->max_fits, lists->fits);
        job.work = &summary->disambiguation_work;
        GPU_LAUNCH(gpu, pose, pm2d_disambiguate_all, graph->max_fits, &job);
    }
    n_fits = queue_suppression(graph, n_fits, true);
    job = pose_job(graph, lists->kept, n_fits, graph->max_fits, results->finished);
    job.steps = results->steps;
    GPU_LAUNCH(gpu, pose, pm2d_finish_all, graph->max_fits, &job);
}

bool pm2d_gpu_queue_search(Pm2dSearch *search)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    /* A timeout and a trace both need the host between the stages. */
    if (search->options->timeout || search->trace.callback ||
        matcher->n_variants > PM2D_CUDA_MAX_VARIANTS)
        return false;
    if (matcher->n_paused < matcher->pause) {
        matcher->n_paused++;
        return false;
    }
    const uint32_t max_fits = max_fits_of(search);
    const Graph graph = {matcher,
                         reticle_gpu_reserve(matcher->gpu, &matcher->graph_lists, 1, sizeof(Lists)),
                         matcher->summary.data,
                         max_fits,
                         min_size(max_fits, POSE_BLOCKS),
                         min_size(divide_up(max_fits, GPU_WARPS), LIST_BLOCKS)};
    Results *results = gpu_reserve_pinned(matcher->gpu, &matcher->results, 1, sizeof *results);
    if (!graph.lists || !results)
        return false;
    pm2d_gpu_queue_peaks(search, (Pm2dCudaPeakList){.seeds = graph.lists->seeds,
                                                    .keys = graph.lists->peak_keys,
                                                    .summary = graph.summary,
                                                    .capacity = MAX_PEAKS});
    queue_descent(&graph, search);
    queue_fits(&graph, search, results);
    return true;
}

/* Returns whether the graph did all that the stages would have done one at a time, and no more. */
static bool is_complete(const Pm2dSearch *search, const Pm2dCudaSummary *summary)
{
    const bool all_fit = !summary->lacks_peaks && summary->n_peaks <= MAX_PEAKS &&
                         summary->n_candidates <= MAX_CANDIDATES &&
                         summary->n_candidate_pairs <= MAX_CANDIDATE_PAIRS &&
                         summary->n_fits <= max_fits_of(search) &&
                         summary->n_fit_pairs[0] <= MAX_FIT_PAIRS &&
                         summary->n_fit_pairs[1] <= MAX_FIT_PAIRS;
    /* The host lets a fit be scanned if the rest of the allowance covers that fit's scan. */
    const bool may_scan_all =
        summary->n_kept[0] == 0 || summary->disambiguation_work + summary->max_scan_work <
                                       pm2d_disambiguation_allowance(search);
    return all_fit && summary->work <= search->budget && may_scan_all;
}

bool pm2d_gpu_take_fits(Pm2dSearch *search, const Pm2dCudaSummary *summary, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    /* A frame that does not fit is likely to be followed by more of its kind. */
    matcher->n_paused = 0;
    if (!is_complete(search, summary)) {
        matcher->pause = min_int(2 * matcher->pause + 1, MAX_PAUSE);
        return true;
    }
    matcher->pause = 0;

    const Results *results = matcher->results.data;
    const size_t n = summary->n_kept[1];
    if (!pm2d_gpu_is_below(n, MAX_FITS + 1, error))
        return false;
    Pm2dFit *fits = reticle_scratch_extend(&search->fits, n, sizeof *fits, error);
    if (!fits)
        return false;
    for (size_t i = 0; i < n; i++) {
        fits[i] = results->finished[i].fit;
        const size_t plan =
            ((uintptr_t)fits[i].plan - (uintptr_t)matcher->device_plans) / sizeof(Pm2dPlan);
        if (!pm2d_gpu_is_below(plan, search->n_plans, error))
            return false;
        pm2d_point_to(&fits[i], &search->plans[plan], search->plans[plan].model);
        fits[i].rank = i;
    }
    search->n_fits = n;
    search->spent += summary->work + summary->disambiguation_work;
    matcher->has_reports = true;
    return true;
}

uint64_t pm2d_gpu_take_report(const ReticleGpuPm2dMatcher *matcher, const Pm2dFit *fit,
                              Pm2dReport *report)
{
    const Results *results = matcher->results.data;
    *report = results->finished[fit->rank].report;
    return results->steps[fit->rank];
}
