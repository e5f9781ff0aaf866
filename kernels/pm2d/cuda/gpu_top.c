/* Launches the kernels of top.cu: for one variant's score map, and for the top level's peaks. */
#include <stdlib.h>

#include "pm2d/cuda/gpu_private.h"
#include "pm2d/pyramid/pyramid_private.h"
#include "pm2d/score/sliced.h"
#include "pm2d/search/top.h"

/* The bounds of the number of peaks that the device's lists hold. */
#define MIN_CAPACITY ((uint32_t)1 << 15)
#define MAX_CAPACITY ((uint32_t)1 << 30)
/* The thread blocks of a kernel whose number of items only the device knows. */
#define LIST_BLOCKS 64

/* Lays out a sliced level for features up to `reach` pixels away. The caller sets its `spread`. */
static Pm2dCudaLevel lay_out_level(Pm2dArena *arena, const ReticleImage *spread, ReticleRect window,
                                   int reach)
{
    Pm2dCudaLevel level = {.window = window,
                           .n_bins = spread->format == RETICLE_FORMAT_U8 ? 8 : 16,
                           .margin = (int)round_up((size_t)reach + 1, 32)};
    level.n_words = (window.width + 2 * level.margin) / 32 + 2;
    level.n_rows = window.height + 2 * level.margin;
    level.planes = pm2d_arena_take(arena, (size_t)level.n_words * (size_t)level.n_rows,
                                   (size_t)level.n_bins * sizeof *level.planes);
    level.integral = pm2d_arena_take(
        arena, ((size_t)window.width + 1) * ((size_t)window.height + 1), sizeof *level.integral);
    return level;
}

static void slice(ReticleGpu *gpu, const Pm2dCudaLevel *level)
{
    GPU_LAUNCH(gpu, top, pm2d_slice, divide_up((size_t)level->n_rows, GPU_WARPS), level);
    GPU_LAUNCH(gpu, top, pm2d_integrate, divide_up((size_t)level->window.width, GPU_THREADS),
               level);
}

bool reticle_gpu_pm2d_score(ReticleGpu *gpu, const ReticleImage *spread,
                            const ReticlePm2dVariants *variants, int variant,
                            const ReticlePm2dBox *box, const ReticleImage *scores,
                            ReticleError *error)
{
    if (variant < 0 || variant >= variants->n_variants)
        return RETICLE_FAIL(error, INVALID, "there is no variant %d", variant);
    if (!pm2d_check_score_map(spread, scores, error) ||
        !pm2d_check_features(variants, variant, spread->format, error) ||
        (box && !pm2d_check_box(box->width, box->height, error)))
        return false;
    Pm2dScoreJob job = {.n_features = pm2d_n_features(variants, variant),
                        .box = box ? *box : (ReticlePm2dBox){0},
                        .scores = *scores};
    const size_t n = (size_t)job.n_features, first = (size_t)variants->offsets[variant];
    Pm2dCudaFeature *features = reticle_alloc(n, sizeof *features, error);
    if (!features)
        return false;
    int reach = 0;
    for (size_t i = 0; i < n; i++) {
        /* A feature that is further away misses at every position, as it does at this distance. */
        const int dx = clamp_int(variants->dx[first + i], -spread->width, spread->width),
                  dy = clamp_int(variants->dy[first + i], -spread->height, spread->height);
        features[i] = (Pm2dCudaFeature){(int16_t)dx, (int16_t)dy, variants->bin[first + i]};
        reach = max_int(reach, max_int(abs(dx), abs(dy)));
    }
    Pm2dArena arena = {0};
    for (int pass = 0; pass < 2; pass++) {
        arena = (Pm2dArena){pass ? (uintptr_t)gpu_scratch(gpu, arena.size) : 0, 0};
        job.level = lay_out_level(&arena, spread, reticle_image_bounds(spread), reach);
        job.level.spread = pm2d_arena_take(&arena, 1, sizeof *spread);
        job.features = pm2d_arena_take(&arena, n, sizeof *features);
    }
    reticle_gpu_upload(gpu, (void *)job.level.spread, spread, sizeof *spread);
    reticle_gpu_upload(gpu, (void *)job.features, features, n * sizeof *features);
    reticle_free(features);
    slice(gpu, &job.level);
    GPU_LAUNCH(
        gpu, top, pm2d_score_map,
        divide_up(divide_up((size_t)spread->width, 32) * (size_t)spread->height, GPU_THREADS),
        &job);
    return reticle_gpu_is_sound(gpu, error);
}

/* Gives the job its hash table, with stamps left for all its rounds. */
static void prepare_table(ReticleGpuPm2dMatcher *matcher, Pm2dPeaksJob *job)
{
    /* The stamp takes the place of one more slot. */
    const size_t n_slots = 2 * (size_t)job->capacity, size = (n_slots + 1) * sizeof *job->table;
    job->table = reticle_gpu_reserve(matcher->gpu, &matcher->table, size, 1);
    job->stamp = (uint32_t *)((uintptr_t)job->table + n_slots * sizeof *job->table);
    if (matcher->n_stamps_left < PM2D_PEAK_ROUNDS) {
        reticle_gpu_fill(matcher->gpu, job->table, 0, size);
        matcher->n_stamps_left = PM2D_CUDA_MAX_STAMP;
    }
}

/* Makes the lists hold twice as many peaks as were found. */
static void make_room_for(ReticleGpuPm2dMatcher *matcher, uint32_t n_found)
{
    while (matcher->peak_capacity < 2 * n_found) {
        matcher->peak_capacity = matcher->peak_capacity ? 2 * matcher->peak_capacity : 1;
        matcher->n_stamps_left = 0;
    }
}

/* Returns a plan's job with its device memory, and queues the work that precedes the rounds. */
static Pm2dPeaksJob start_job(const Pm2dSearch *search, const Pm2dTopJob *top)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    const Pm2dPlan *plan = top->plan;
    const size_t n_strips = divide_up((size_t)top->window.width, PM2D_CUDA_COLUMNS);
    make_room_for(matcher, MIN_CAPACITY / 2);
    Pm2dPeaksJob job = {
        .variants = matcher->plans[plan - search->plans].variants,
        .area = top->area,
        .min_score = top->query.min_score,
        .screen = top->screen,
        .max_passing = (uint32_t)min_size(top->query.max_passing, INT32_MAX),
        .blocks_per_variant =
            (uint32_t)divide_up(n_strips * ((size_t)top->window.height + 1), PM2D_CUDA_ROWS),
        .capacity = matcher->peak_capacity,
    };
    const size_t n = (size_t)job.variants.n;
    Pm2dArena arena = {0};
    size_t n_zeros = 0;
    for (int pass = 0; pass < 2; pass++) {
        arena = (Pm2dArena){
            pass ? (uintptr_t)reticle_gpu_reserve(matcher->gpu, &matcher->top, arena.size, 1) : 0,
            0};
        job.counters = pm2d_arena_take(&arena, 1, sizeof *job.counters);
        job.n_passing = pm2d_arena_take(&arena, n, sizeof *job.n_passing);
        job.done_in = pm2d_arena_take(&arena, n, sizeof *job.done_in);
        n_zeros = arena.size;
        job.level = lay_out_level(&arena, top->spread, top->window, plan->top_reach);
        job.found = pm2d_arena_take(&arena, job.capacity, sizeof *job.found);
        job.kept = pm2d_arena_take(&arena, job.capacity, sizeof *job.kept);
        job.found_in = pm2d_arena_take(&arena, job.capacity, sizeof *job.found_in);
    }
    job.level.spread =
        &matcher->device_pyramid->view.planes[pm2d_plan_spread_kind(plan)][plan->top];
    prepare_table(matcher, &job);
    reticle_gpu_fill(matcher->gpu, job.counters, 0, n_zeros);
    slice(matcher->gpu, &job.level);
    return job;
}

static void queue_round(ReticleGpuPm2dMatcher *matcher, const Pm2dTopJob *top, Pm2dPeaksJob *job)
{
    ReticleGpu *gpu = matcher->gpu;
    job->min_rescored = pm2d_raised_threshold(top->query.min_rescored, (int)job->round);
    matcher->n_stamps_left--;
    GPU_LAUNCH(gpu, top, pm2d_peaks, (size_t)job->variants.n * job->blocks_per_variant, job);
    GPU_LAUNCH(gpu, top, pm2d_close_round, gpu_blocks_for((size_t)job->variants.n), job);
    GPU_LAUNCH(gpu, top, pm2d_enter_peaks, LIST_BLOCKS, job);
    GPU_LAUNCH(gpu, top, pm2d_keep_maxima, LIST_BLOCKS, job);
}

void pm2d_gpu_queue_peaks(const Pm2dSearch *search, Pm2dCudaPeakList list)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    uint32_t n_variants = 0;
    for (size_t i = 0; i < search->n_plans; i++) {
        const Pm2dTopJob top = pm2d_top_job(search, &search->plans[i], pm2d_max_passing(search));
        if (reticle_rect_is_empty(top.area))
            continue;
        Pm2dPeaksJob job = start_job(search, &top);
        job.list = list;
        job.plans = matcher->device_plans;
        job.plan = (uint32_t)i;
        job.first_variant = n_variants;
        n_variants += (uint32_t)job.variants.n;
        queue_round(matcher, &top, &job);
    }
}

/* Finds the peaks. That takes one round, with one wait for the device, unless a busy scene raises
 * the threshold. Stops early if the lists are too short. */
static bool run_rounds(ReticleGpuPm2dMatcher *matcher, const Pm2dTopJob *top, Pm2dPeaksJob *job,
                       Pm2dCudaCounters *counters, ReticleError *error)
{
    for (job->round = 0; job->round < PM2D_PEAK_ROUNDS; job->round++) {
        queue_round(matcher, top, job);
        if (!reticle_gpu_download(matcher->gpu, counters, job->counters, sizeof *counters, error))
            return false;
        if (counters->n_found > job->capacity || counters->n_given_up[job->round] == 0)
            break;
    }
    return true;
}

static int compare_peaks(const void *first, const void *second)
{
    const Pm2dCudaPeak *a = first, *b = second;
    if (a->variant != b->variant)
        return a->variant - b->variant;
    return (a->position > b->position) - (a->position < b->position);
}

/* Downloads the `n` peaks that were kept, and appends them to the search's in the CPU's order. */
static bool fetch_peaks(Pm2dSearch *search, const Pm2dTopJob *top, const Pm2dPeaksJob *job,
                        size_t n, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    Pm2dCudaPeak *peaks = reticle_scratch_extend(&matcher->staged, n, sizeof *peaks, error);
    Pm2dCandidate *kept =
        reticle_scratch_extend(&search->peaks, search->n_peaks + n, sizeof *kept, error);
    if (!peaks || !kept ||
        !reticle_gpu_download(matcher->gpu, peaks, job->kept, n * sizeof *peaks, error))
        return false;
    qsort(peaks, n, sizeof *peaks, compare_peaks);
    const uint32_t width = (uint32_t)top->window.width;
    for (size_t i = 0; i < n; i++) {
        if (!pm2d_gpu_is_below((size_t)peaks[i].variant, (size_t)job->variants.n, error))
            return false;
        kept[search->n_peaks++] = (Pm2dCandidate){top->plan,
                                                  top->plan->top_cells[peaks[i].variant],
                                                  (int)(peaks[i].position % width) + top->window.x,
                                                  (int)(peaks[i].position / width) + top->window.y,
                                                  0,
                                                  peaks[i].score};
    }
    return true;
}

bool pm2d_gpu_find_peaks(Pm2dSearch *search, const Pm2dTopJob *top, ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = search->device;
    /* If the lists overflow, they grow and the search is repeated. */
    Pm2dPeaksJob job;
    Pm2dCudaCounters counters = {0};
    do {
        if (counters.n_found > MAX_CAPACITY / 2)
            return RETICLE_FAIL(error, TOO_LARGE, "the frame has too many peaks; set work-limit");
        make_room_for(matcher, counters.n_found);
        job = start_job(search, top);
        if (!run_rounds(matcher, top, &job, &counters, error))
            return false;
    } while (counters.n_found > job.capacity);
    search->spent += counters.n_passed * WORK_PER_PASSING_POSITION;
    search->over_budget |= counters.n_given_up[0] > 0;
    return pm2d_gpu_is_below(counters.n_kept, (size_t)job.capacity + 1, error) &&
           fetch_peaks(search, top, &job, counters.n_kept, error);
}
