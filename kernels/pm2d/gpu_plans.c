/* Copies a matcher's plans and models to the device, as one block. */
#include <string.h>

#include "pm2d/gpu_private.h"

/* The block is laid out twice: to measure it, and then to fill its `image` on the host. */
typedef struct {
    Pm2dCarver carver;
    uint8_t *image;
} Packer;

/* Returns the device's address, and in `*place` the host's or NULL. */
static void *make_room(Packer *packer, size_t count, size_t size, void **place)
{
    *place = packer->image ? packer->image + packer->carver.size : NULL;
    return pm2d_carve(&packer->carver, count, size);
}

static void *pack(Packer *packer, const void *items, size_t count, size_t size)
{
    void *place, *address = make_room(packer, count, size, &place);
    if (place && count > 0)
        memcpy(place, items, count * size);
    return address;
}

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
    Pm2dSweep *sweeps[] = {&model.turns, &model.slides};
    for (size_t i = 0; i < N_ELEMENTS(sweeps); i++) {
        PACK(packer, sweeps[i]->motions, sweeps[i]->n_motions);
        PACK(packer, sweeps[i]->telltales.edges, sweeps[i]->telltales.n);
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

bool pm2d_gpu_send_plans(ReticleGpuPm2dMatcher *matcher, ReticleError *error)
{
    matcher->plans = reticle_alloc(matcher->host->search.n_plans, sizeof *matcher->plans, error);
    if (!matcher->plans)
        return false;
    Packer packer = {0};
    pack_all(&packer, matcher);
    const size_t size = packer.carver.size;
    void *block = reticle_gpu_reserve(matcher->gpu, &matcher->constants, size, 1);
    packer = (Packer){{(uintptr_t)block, 0}, reticle_alloc_zeroed(size, 1, error)};
    if (!packer.image)
        return false;
    pack_all(&packer, matcher);
    reticle_gpu_upload(matcher->gpu, block, packer.image, size);
    reticle_free(packer.image);
    return reticle_gpu_is_sound(matcher->gpu, error);
}
