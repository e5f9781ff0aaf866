/* The public functions of the shadow finder: they check the arguments and run the stages. */
#include <math.h>

#include "core/memory.h"
#include "shadow/context.h"
#include "shadow/tuning.h"

/* The limit on each coordinate of the beam centre, in pixels. */
#define MAX_BEAM_COORDINATE 1e7

/* Allocates all the arrays as one zeroed block, which starts at `context->photons`. */
static bool allocate_planes(ShadowContext *context, ReticleError *error)
{
    const size_t n = shadow_count_cells(context), width = (size_t)context->projection->width,
                 height = (size_t)context->projection->height;
    float **planes[] = {&context->photons,    &context->exposure,   &context->background,
                        &context->scratch[0], &context->scratch[1], &context->scratch[2],
                        &context->scratch[3]};
    const size_t bytes_per_cell = N_ELEMENTS(planes) * sizeof(float) + sizeof *context->queue +
                                  sizeof *context->visited + sizeof *context->candidate;
    float *block = reticle_alloc_zeroed(n * bytes_per_cell + width + height, 1, error);
    if (!block)
        return false;
    for (size_t i = 0; i < N_ELEMENTS(planes); i++)
        *planes[i] = block + i * n;
    context->queue = (int32_t *)(block + N_ELEMENTS(planes) * n);
    context->visited = (uint8_t *)(context->queue + n);
    context->candidate = context->visited + n;
    context->dead_rows = context->candidate + n;
    context->dead_columns = context->dead_rows + height;
    return true;
}

bool reticle_shadow_find(const ReticleProjection *projection, const ReticleShadowHints *hints,
                         uint8_t *marks, ReticleShadow *shadow, int n_threads, ReticleError *error)
{
    if (!reticle_image_check_size(projection->width, projection->height, error))
        return false;
    if ((unsigned)projection->format >= RETICLE_N_INTEGER_FORMATS)
        return RETICLE_FAIL(error, INVALID, "a projection must have an integer pixel format");
    /* The comparison is negated so that NaN fails too. */
    if (hints->has_beam &&
        !(fabs(hints->beam_x) <= MAX_BEAM_COORDINATE && fabs(hints->beam_y) <= MAX_BEAM_COORDINATE))
        return RETICLE_FAIL(error, INVALID, "the beam centre (%g, %g) is over %g pixels away",
                            hints->beam_x, hints->beam_y, MAX_BEAM_COORDINATE);

    const double mean_side = sqrt((double)projection->width * projection->height);
    const int cell_size = max_int((int)lrint(mean_side / CELLS_PER_SIDE), MIN_CELL_SIZE);
    ShadowContext context = {
        .projection = projection,
        .pixel_mask = hints->pixel_mask,
        .n_threads = n_threads,
        .beam_x = hints->beam_x,
        .beam_y = hints->beam_y,
        .cell_size = cell_size,
        .columns = (int)divide_up((size_t)projection->width, (size_t)cell_size),
        .rows = (int)divide_up((size_t)projection->height, (size_t)cell_size),
    };
    if (!allocate_planes(&context, error))
        return false;
    shadow_find_dead_lines(&context);
    shadow_bin_cells(&context);
    if (!hints->has_beam)
        shadow_estimate_centre(&context);
    *shadow = (ReticleShadow){0, context.beam_x, context.beam_y};
    const bool succeeded = shadow_find_regions(&context, error) &&
                           shadow_mark_pixels(&context, marks, &shadow->n_pixels, error);
    reticle_free(context.photons);
    return succeeded;
}

void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks, uint32_t *out,
                            size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (pixel_mask ? ((const UnalignedU32 *)pixel_mask)[i] : 0) |
                 (marks && marks[i] ? RETICLE_MASK_USER : 0);
}
