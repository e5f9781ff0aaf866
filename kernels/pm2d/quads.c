/* The descent's windows on the CPU, which read a level's directions as quads. */
#include <string.h>

#include "core/parallel.h"
#include "pm2d/search.h"

#define QUAD_ROWS_PER_TASK 64

typedef struct {
    const Pm2dPoseDsp *dsp;
    const ReticleImage *directions;
    uint32_t *quads;
    int margin, stride;
} QuadJob;

static void make_quad_rows(void *context, size_t task, int slot)
{
    const QuadJob *job = context;
    const int width = job->directions->width, height = job->directions->height,
              margin = job->margin;
    const int first = (int)task * QUAD_ROWS_PER_TASK + 1 - margin;
    for (int y = first; y < min_int(first + QUAD_ROWS_PER_TASK, height + margin); y++) {
        uint32_t *row = job->quads + (size_t)(y + margin) * (size_t)job->stride;
        const bool has_edges = y >= -3 && y < height;
        memset(row, RETICLE_PM2D_NO_EDGE, (size_t)(has_edges ? margin : job->stride) * sizeof *row);
        if (!has_edges)
            continue;
        /* The margin's first row stands for the rows outside the level. */
        const uint8_t *rows[4];
        for (int k = 0; k < 4; k++)
            rows[k] = y + k >= 0 && y + k < height ? reticle_image_row(job->directions, y + k)
                                                   : (const void *)job->quads;
        job->dsp->make_quads(rows, row + margin, width);
        memset(row + margin + width, RETICLE_PM2D_NO_EDGE, (size_t)margin * sizeof *row);
    }
}

static bool make_quads(Pm2dSearch *search, int level, int margin, ReticleError *error)
{
    const ReticleImage *directions = &search->pyramid->planes[RETICLE_PM2D_DIRECTION][level];
    const size_t stride = (size_t)directions->width + 2 * (size_t)margin,
                 n_rows = (size_t)directions->height + 2 * (size_t)margin;
    uint32_t *quads = reticle_scratch_reserve(&search->quads[level].memory, stride * n_rows,
                                              sizeof *quads, error);
    if (!quads)
        return false;
    memset(quads, RETICLE_PM2D_NO_EDGE, stride * sizeof *quads);
    reticle_parallel_for(
        search->n_threads, divide_up(n_rows - 1, QUAD_ROWS_PER_TASK), make_quad_rows,
        &(QuadJob){&search->context.scene.dsp, directions, quads, margin, (int)stride});
    search->quads[level].origin = quads + (size_t)margin * stride + margin;
    search->quads[level].stride = (int)stride;
    return true;
}

bool pm2d_prepare_descent(Pm2dSearch *search, ReticleError *error)
{
    int margins[RETICLE_PM2D_LEVELS] = {0};
    for (size_t i = 0; i < search->n_plans; i++) {
        const Pm2dPlan *plan = &search->plans[i];
        margins[plan->middle] =
            max_int(margins[plan->middle],
                    plan->middle_reach + 4 +
                        2 * (pm2d_n_windows(&search->context) + pm2d_overhang(search, plan)));
    }
    for (int level = 0; level < RETICLE_PM2D_LEVELS; level++)
        if (margins[level] > 0 && !make_quads(search, level, margins[level], error))
            return false;
    for (size_t i = 0; i < search->n_plans; i++)
        pm2d_plan_set_stride(&search->plans[i], search->quads[search->plans[i].middle].stride);
    return true;
}

int pm2d_rank_window(const Pm2dContext *context, const Pm2dPlan *plan, size_t first, uint8_t turn,
                     int x, int y)
{
    const Pm2dQuads *quads = &context->quads[plan->middle];
    const Pm2dWindowFeatures features = {plan->middle_offsets + first,
                                         plan->middle_directions + first, plan->n_middle, turn,
                                         pm2d_plan_direction_mask(plan)};
    uint16_t sums[16];
    context->scene.dsp.window(quads->origin + (ptrdiff_t)y * quads->stride + x, &features, sums);
    int ranked = 0;
    for (int i = 0; i < 16; i++)
        ranked = max_int(ranked, sums[i] << 4 | i);
    return ranked;
}
