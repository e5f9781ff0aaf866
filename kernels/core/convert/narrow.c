/* Narrows U16 pixels to U8: reticle_convert_to_8bit(), and the C reference of its row kernels. */
#include <assert.h>

#include "core/convert.h"
#include "core/convert/narrow_range.h"
#include "core/parallel.h"
#include "core/tiers.h"

/* Rows per task of the parallel-for: enough work to outweigh the cost of scheduling a task. */
#define ROWS_PER_TASK 128

static void narrow_row(const UnalignedU16 *in, uint8_t *out, int n, NarrowCurve curve)
{
    for (int x = 0; x < n; x++)
        out[x] = narrow_pixel(in[x], &curve);
}

const NarrowDsp narrow_dsp_c = {narrow_tile_range, narrow_row};

static const NarrowDsp *choose_dsp(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), &narrow_dsp, &narrow_dsp_c);
}

typedef struct {
    const NarrowDsp *dsp;
    const ReticleImage *in, *out;
    NarrowRange tiles[NARROW_MAX_TILES];
    NarrowCurve curve;
} NarrowJob;

static void measure_row_of_tiles(void *context, size_t row, int slot)
{
    NarrowJob *job = context;
    const int across = narrow_count_tiles(job->in->width);
    for (int column = 0; column < across; column++)
        job->tiles[(int)row * across + column] =
            job->dsp->range(job->in, narrow_tile(job->in, column, (int)row), job->in->width > 1);
}

static void narrow_rows(void *context, size_t task, int slot)
{
    const NarrowJob *job = context;
    const int first = (int)task * ROWS_PER_TASK;
    for (int y = first; y < min_int(first + ROWS_PER_TASK, job->in->height); y++)
        job->dsp->narrow(reticle_image_row(job->in, y), reticle_image_row(job->out, y),
                         job->in->width, job->curve);
}

float reticle_convert_to_8bit(const ReticleImage *source, const ReticleImage *destination,
                              int n_threads)
{
    assert(source->format == RETICLE_FORMAT_U16 && destination->format == RETICLE_FORMAT_U8);
    assert(source->width == destination->width && source->height == destination->height);
    NarrowJob job = {.dsp = choose_dsp(), .in = source, .out = destination};
    const int down = narrow_count_tiles(source->height);
    reticle_parallel_for(n_threads, (size_t)down, measure_row_of_tiles, &job);
    job.curve = narrow_curve_for(job.tiles, down * narrow_count_tiles(source->width));
    reticle_parallel_for(n_threads, divide_up((size_t)source->height, ROWS_PER_TASK), narrow_rows,
                         &job);
    return narrowing_gain(job.curve.pieces[0]);
}
