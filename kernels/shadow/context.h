/* What the stages of shadow.h share. */
#pragma once

#include "core/util.h"
#include "shadow/shadow.h"

typedef struct {
    const ReticleProjection *projection;
    const uint32_t *pixel_mask;
    uint8_t *dead_rows,
        *dead_columns; /* all zeros: gaps that neither a sentinel nor the mask marks */
    int n_threads;
    double beam_x, beam_y;

    /* By cell. */
    int cell, columns, rows;
    float *counts;   /* photons */
    float *exposure; /* pixels times frames */
    float *expected; /* photons per pixel and frame, in the open */
    float *spare[4];
    uint8_t *dark, *zone; /* surely shadow; near enough to that to look closer */
    int32_t *queue;
    float leak; /* the share that gets through the beam stop */
} Survey;

static inline size_t survey_cells(const Survey *survey)
{
    return (size_t)survey->columns * (size_t)survey->rows;
}

/* The pixel coordinate of a cell's middle. */
static inline float survey_middle(const Survey *survey, int index)
{
    return ((float)index + 0.5F) * (float)survey->cell - 0.5F;
}

/* The photons and frames of `n` pixels from (x, y) on, less any one frame that holds a spot. Both
 * are 0 for a pixel with no reading. */
void shadow_read_pixels(const Survey *survey, int x, int y, int n, float *counts, float *frames);

void shadow_find_dead_lines(Survey *survey);
void shadow_fill_cells(Survey *survey);
void shadow_estimate_centre(Survey *survey);
bool shadow_find_dark_cells(Survey *survey, ReticleError *error);
bool shadow_draw_outline(const Survey *survey, uint8_t *marks, uint64_t *n_marked,
                         ReticleError *error);

/* The k-th smallest of `n` values, which it reorders. */
float shadow_select(float *values, size_t n, size_t k);
