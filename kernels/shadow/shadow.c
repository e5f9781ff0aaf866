#include <math.h>

#include "core/memory.h"
#include "shadow/survey.h"

/* A holder is a hundredth of the detector wide or more, and so a few cells. */
#define CELLS_A_SIDE 256
#define MAX_CELL 128
#define MAX_BEAM 1e7

static bool survey_alloc(Survey *survey, ReticleError *error)
{
    const size_t n = survey_cells(survey), width = (size_t)survey->projection->width,
                 height = (size_t)survey->projection->height;
    float **planes[] = {&survey->counts,   &survey->exposure, &survey->expected, &survey->spare[0],
                        &survey->spare[1], &survey->spare[2], &survey->spare[3]};
    float *block = reticle_alloc_zeroed(
        n * (N_ELEMENTS(planes) * sizeof(float) + sizeof(int32_t) + 2) + width + height, 1, error);
    if (!block)
        return false;
    for (size_t i = 0; i < N_ELEMENTS(planes); i++)
        *planes[i] = block + i * n;
    survey->queue = (int32_t *)(block + N_ELEMENTS(planes) * n);
    survey->dark = (uint8_t *)(survey->queue + n);
    survey->zone = survey->dark + n;
    survey->dead_rows = survey->zone + n;
    survey->dead_columns = survey->dead_rows + height;
    return true;
}

bool reticle_shadow_find(const ReticleProjection *projection, const ReticleShadowHints *hints,
                         uint8_t *marks, ReticleShadow *shadow, int n_threads, ReticleError *error)
{
    if (!reticle_image_check_size(projection->width, projection->height, error))
        return false;
    if (hints->has_beam && !(fabs(hints->beam_x) <= MAX_BEAM && fabs(hints->beam_y) <= MAX_BEAM))
        return RETICLE_FAIL(error, INVALID, "the beam centre (%g, %g) is over %g pixels away",
                            hints->beam_x, hints->beam_y, MAX_BEAM);
    const int cell =
        clamp_int((int)lrint(sqrt((double)projection->width * projection->height) / CELLS_A_SIDE),
                  2, MAX_CELL);
    Survey survey = {.projection = projection,
                     .pixel_mask = hints->pixel_mask,
                     .n_threads = n_threads,
                     .beam_x = hints->beam_x,
                     .beam_y = hints->beam_y,
                     .cell = cell,
                     .columns = (int)divide_up((size_t)projection->width, (size_t)cell),
                     .rows = (int)divide_up((size_t)projection->height, (size_t)cell)};
    if (!survey_alloc(&survey, error))
        return false;
    shadow_find_dead_lines(&survey);
    shadow_fill_cells(&survey);
    if (!hints->has_beam)
        shadow_estimate_centre(&survey);
    *shadow = (ReticleShadow){0, survey.beam_x, survey.beam_y};
    const bool found = shadow_find_dark_cells(&survey, error) &&
                       shadow_draw_outline(&survey, marks, &shadow->n_pixels, error);
    reticle_free(survey.counts);
    return found;
}

void reticle_shadow_to_mask(const uint32_t *pixel_mask, const uint8_t *marks, uint32_t *out,
                            size_t n)
{
    for (size_t i = 0; i < n; i++)
        out[i] = (pixel_mask ? ((const LooseU32 *)pixel_mask)[i] : 0) |
                 (marks && marks[i] ? RETICLE_MASK_USER : 0);
}

float shadow_select(float *values, size_t n, size_t k)
{
    /* Three ways and with no branch, since counts have many ties and no order to predict. */
    while (n > 1) {
        const float pivot = values[n / 2];
        size_t n_below = 0;
        for (size_t i = 0; i < n; i++) {
            const float value = values[i];
            values[i] = values[n_below];
            values[n_below] = value;
            n_below += value < pivot;
        }
        if (k < n_below) {
            n = n_below;
            continue;
        }
        size_t n_above = 0;
        for (size_t i = n_below; i < n; i++) {
            const float value = values[i];
            values[i] = values[n_below + n_above];
            values[n_below + n_above] = value;
            n_above += value > pivot;
        }
        if (k < n - n_above)
            return pivot;
        k -= n - n_above;
        n = n_above;
        values += n_below;
    }
    return values[0];
}
