/* A matcher on a GPU: copies its plans and models to the device as one block, starts each search,
 * and checks the device on a known case. */
#include <math.h>
#include <string.h>

#include "core/cuda/async.h"
#include "pm2d/cuda/gpu_private.h"
#include "pm2d/pyramid/pyramid_private.h"
#include "sim/belt.h"

/* Builds the block of plans. The block is laid out twice: with no `image` to measure it, and then
 * to fill `image`, its copy on the host. */
typedef struct {
    Pm2dArena arena;
    uint8_t *image;
} Packer;

/* Reserves room in the block, and returns its address on the device. `*place` gets its address in
 * the host's copy, or NULL while measuring. */
static void *make_room(Packer *packer, size_t count, size_t size, void **place)
{
    *place = packer->image ? packer->image + packer->arena.size : NULL;
    return pm2d_arena_take(&packer->arena, count, size);
}

static void *pack(Packer *packer, const void *items, size_t count, size_t size)
{
    void *place, *address = make_room(packer, count, size, &place);
    if (place && count > 0)
        memcpy(place, items, count * size);
    return address;
}

/* Copies an array into the block, and replaces the pointer by the copy's address on the device. */
#define PACK(packer, pointer, count) \
    ((pointer) = pack(packer, pointer, (size_t)(count), sizeof *(pointer)))

static const ReticlePm2dModel *pack_model(Packer *packer, ReticlePm2dModel model)
{
    for (int i = 0; i < RETICLE_PM2D_MAX_MODEL_LEVELS; i++) {
        Pm2dModelLevel *level = &model.levels[i];
        ReticleImage *map = &level->directions;
        PACK(packer, level->points.edges, level->points.n);
        map->data = pack(packer, map->data, (size_t)map->height, (size_t)map->stride);
        level->outline = NULL;
    }
    Pm2dAmbiguity *ambiguities[] = {&model.rotations, &model.translations, &model.marks};
    for (size_t i = 0; i < N_ELEMENTS(ambiguities); i++) {
        PACK(packer, ambiguities[i]->motions, ambiguities[i]->n_motions);
        PACK(packer, ambiguities[i]->breaking_edges.edges, ambiguities[i]->breaking_edges.n);
    }
    return pack(packer, &model, 1, sizeof model);
}

static Pm2dCudaVariants pack_top(Packer *packer, const Pm2dPlan *plan)
{
    const ReticlePm2dVariants *top = &plan->top_variants;
    const size_t n = (size_t)top->n_variants, n_features = (size_t)top->offsets[n];
    Pm2dCudaFeature *features;
    ReticlePm2dBox *boxes;
    Pm2dCudaVariants variants = {.n = top->n_variants,
                                 .n_features = top->offsets[1],
                                 .n_angles = plan->n_top_angles,
                                 .wraps = plan->wraps};
    variants.features = make_room(packer, n_features, sizeof *features, (void **)&features);
    variants.boxes = make_room(packer, n, sizeof *boxes, (void **)&boxes);
    variants.cells = pack(packer, plan->top_cells, n, sizeof *plan->top_cells);
    for (size_t i = 0; features && i < n_features; i++)
        features[i] = (Pm2dCudaFeature){top->dx[i], top->dy[i], top->bin[i]};
    for (size_t i = 0; boxes && i < n; i++)
        boxes[i] = pm2d_plan_top_box(plan, top->scale_index[i]);
    return variants;
}

static void pack_all(Packer *packer, ReticleGpuPm2dMatcher *matcher)
{
    const Pm2dSearch *search = &matcher->host->search;
    Pm2dPlan *copies;
    matcher->device_plans = make_room(packer, search->n_plans, sizeof *copies, (void **)&copies);
    for (size_t i = 0; i < search->n_plans; i++) {
        Pm2dPlan plan = search->plans[i];
        Pm2dGpuPlan *own = &matcher->plans[i];
        own->variants = pack_top(packer, &plan);
        own->model = i > 0 && plan.model == search->plans[i - 1].model
                         ? own[-1].model
                         : pack_model(packer, *plan.model);
        plan.model = own->model;
        const size_t n = (size_t)plan.n_angles * (size_t)plan.n_scales * (size_t)plan.n_middle;
        PACK(packer, plan.middle_dx, n);
        PACK(packer, plan.middle_dy, n);
        PACK(packer, plan.middle_directions, n);
        if (copies)
            copies[i] = plan;
    }
}

static bool send_plans(ReticleGpuPm2dMatcher *matcher, ReticleError *error)
{
    matcher->plans = reticle_alloc(matcher->host->search.n_plans, sizeof *matcher->plans, error);
    if (!matcher->plans)
        return false;
    Packer packer = {0};
    pack_all(&packer, matcher);
    const size_t size = packer.arena.size;
    void *block = reticle_gpu_reserve(matcher->gpu, &matcher->constants, size, 1);
    packer = (Packer){{(uintptr_t)block, 0}, reticle_alloc_zeroed(size, 1, error)};
    if (!packer.image)
        return false;
    pack_all(&packer, matcher);
    reticle_gpu_upload(matcher->gpu, block, packer.image, size);
    reticle_free(packer.image);
    return reticle_gpu_is_sound(matcher->gpu, error);
}

ReticleGpuPm2dMatcher *reticle_gpu_pm2d_matcher_new(ReticleGpu *gpu, ReticlePm2dMatcher *host,
                                                    ReticleError *error)
{
    ReticleGpuPm2dMatcher *matcher = reticle_alloc_zeroed(1, sizeof *matcher, error);
    if (!matcher)
        return NULL;
    matcher->gpu = gpu;
    matcher->host = host;
    for (size_t i = 0; i < host->search.n_plans; i++)
        matcher->n_variants += (size_t)host->search.plans[i].top_variants.n_variants;
    if (send_plans(matcher, error))
        return matcher;
    reticle_gpu_pm2d_matcher_free(matcher);
    return NULL;
}

void reticle_gpu_pm2d_matcher_free(ReticleGpuPm2dMatcher *matcher)
{
    if (!matcher)
        return;
    ReticleGpuBlock *blocks[] = {&matcher->constants,   &matcher->own_planes, &matcher->request,
                                 &matcher->summary,     &matcher->top,        &matcher->table,
                                 &matcher->graph_lists, &matcher->lists};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_gpu_release(matcher->gpu, blocks[i]);
    gpu_release_pinned(matcher->gpu, &matcher->pinned_request);
    gpu_release_pinned(matcher->gpu, &matcher->pinned_summary);
    gpu_release_pinned(matcher->gpu, &matcher->results);
    reticle_scratch_clear(&matcher->steps);
    reticle_scratch_clear(&matcher->counters);
    reticle_scratch_clear(&matcher->staged);
    reticle_free(matcher->plans);
    reticle_free(matcher);
}

/* Searches a pyramid whose missing planes have been placed, and waits for all that was queued. */
static bool run_search(ReticleGpuPm2dMatcher *matcher, const ReticlePm2dPyramid *pyramid,
                       const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                       ReticleError *error)
{
    reticle_gpu_hold(matcher->gpu);
    const bool ran = pm2d_search_run(matcher->host, pyramid, options, result, error),
               waited = reticle_gpu_wait(matcher->gpu, ran ? error : NULL);
    reticle_gpu_unhold(matcher->gpu);
    if (!ran || !waited)
        return false;
    const Pm2dCudaSummary *summary = matcher->pinned_summary.data;
    result->min_contrast = summary->measured.min_contrast[0] / summary->measured.gain;
    return true;
}

bool reticle_gpu_pm2d_find_queued(ReticleGpuPm2dMatcher *matcher, const ReticleImage *frame,
                                  const ReticlePm2dPyramid *pyramid, const void *block,
                                  const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                                  ReticleError *error)
{
    if (matcher->host->view)
        return RETICLE_FAIL(error, UNSUPPORTED, "a calibrated search runs on the CPU only");
    if (!pm2d_search_check_input(frame, pyramid, error))
        return false;
    pm2d_search_start(matcher->host, options, &pm2d_gpu_stages, matcher, 1);
    ReticlePm2dPyramid complete;
    if (pyramid)
        complete = *pyramid;
    else if (!reticle_gpu_pm2d_pyramid_init(&complete, frame, RETICLE_PM2D_SPREAD_DEFAULTS, false,
                                            error))
        return false;
    matcher->frame = frame;
    matcher->measured = pm2d_gpu_measured_in(&complete.info, block);
    const ReticlePm2dPlanes wanted = matcher->host->planes;
    void *own_planes = reticle_gpu_reserve(matcher->gpu, &matcher->own_planes,
                                           reticle_pm2d_pyramid_size(&complete, wanted), 1);
    if (!reticle_gpu_is_sound(matcher->gpu, error))
        return false;
    pm2d_pyramid_place(&complete, wanted, own_planes);
    return run_search(matcher, &complete, options, result, error);
}

bool reticle_gpu_pm2d_matcher_find(ReticleGpuPm2dMatcher *matcher, const ReticleImage *frame,
                                   const ReticlePm2dPyramid *pyramid,
                                   const ReticlePm2dOptions *options, ReticlePm2dResult *result,
                                   ReticleError *error)
{
    return reticle_gpu_pm2d_find_queued(matcher, frame, pyramid, NULL, options, result, error);
}

/* The known case is the simulator's part, found in its own picture of CHECK_SIDE pixels a side. The
 * two poses must agree within CHECK_TOLERANCE, in pixels and in degrees. */
#define CHECK_SIDE 48
#define CHECK_TOLERANCE 0.01

static bool compare(ReticleGpu *gpu, ReticlePm2dMatcher *matcher, const ReticleImage *picture,
                    ReticleError *error)
{
    const ReticlePm2dOptions options = RETICLE_PM2D_OPTIONS_DEFAULTS;
    ReticlePm2dResult result;
    if (!reticle_pm2d_matcher_find(matcher, picture, NULL, &options, &result, 1, error) ||
        !gpu_check_agreement(result.n_matches == 1, "matching", error))
        return false;
    const ReticlePm2dMatch expected = result.matches[0];

    ReticleGpuBlock block = {0};
    ReticleImage copy = *picture;
    copy.data = reticle_gpu_reserve(gpu, &block, CHECK_SIDE, CHECK_SIDE);
    reticle_gpu_upload_image(gpu, &copy, picture);
    ReticleGpuPm2dMatcher *twin = reticle_gpu_pm2d_matcher_new(gpu, matcher, error);
    const bool ran =
        twin && reticle_gpu_pm2d_matcher_find(twin, &copy, NULL, &options, &result, error);
    reticle_gpu_pm2d_matcher_free(twin);
    reticle_gpu_release(gpu, &block);
    return ran &&
           gpu_check_agreement(result.n_matches == 1 &&
                                   fabs(result.matches->x - expected.x) < CHECK_TOLERANCE &&
                                   fabs(result.matches->y - expected.y) < CHECK_TOLERANCE &&
                                   fabs(result.matches->angle - expected.angle) < CHECK_TOLERANCE,
                               "matching", error);
}

bool reticle_gpu_pm2d_check(ReticleGpu *gpu, ReticleError *error)
{
    uint8_t pixels[CHECK_SIDE * CHECK_SIDE];
    const ReticleImage picture =
        reticle_image_packed(pixels, CHECK_SIDE, CHECK_SIDE, RETICLE_FORMAT_U8);
    reticle_belt_draw_model(&(ReticleBelt){.part_size = CHECK_SIDE}, &picture);
    ReticlePm2dModel *model = reticle_pm2d_model_train(&picture, NULL, NULL, error);
    ReticlePm2dTarget target = {model, RETICLE_PM2D_RANGE_DEFAULTS};
    target.range.angle_min = -7;
    target.range.angle_max = 10;
    ReticlePm2dMatcher *matcher = model ? reticle_pm2d_matcher_new(&target, 1, error) : NULL;
    const bool same = matcher && compare(gpu, matcher, &picture, error);
    reticle_pm2d_matcher_free(matcher);
    reticle_pm2d_model_free(model);
    return same;
}
