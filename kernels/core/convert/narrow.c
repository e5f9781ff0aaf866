/* Narrows U16 pixels to U8: reticle_convert_to_8bit(), and the C reference of its row kernels. */
#include <assert.h>

#include "config.h"
#include "core/convert.h"
#include "core/convert/narrow_dsp.h"
#include "core/cpu.h"
#include "core/parallel.h"

/* Rows per task of the parallel-for: enough work to outweigh the cost of scheduling a task. */
#define ROWS_PER_TASK 128

static NarrowRange range_row(const UnalignedU16 *a, const UnalignedU16 *b, int n, NarrowRange range)
{
    for (int x = 0; x < n; x++) {
        range.min = (uint16_t)min_int(range.min, max_int(a[x], b[x]));
        range.max = (uint16_t)max_int(range.max, min_int(a[x], b[x]));
    }
    return range;
}

static void narrow_row(const UnalignedU16 *in, uint8_t *out, int n, Narrowing how)
{
    for (int x = 0; x < n; x++)
        out[x] = narrow_pixel(in[x], how);
}

const NarrowDsp narrow_dsp_c = {range_row, narrow_row};

static const NarrowDsp *choose_dsp(void)
{
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        return &narrow_dsp_avx512;
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        return &narrow_dsp_avx2;
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        return &narrow_dsp_neon;
#endif
    return &narrow_dsp_c;
}

typedef struct {
    const NarrowDsp *dsp;
    const ReticleImage *in, *out;
    Narrowing how;
} NarrowJob;

static void narrow_rows(void *context, size_t task, int slot)
{
    const NarrowJob *job = context;
    const int first = (int)task * ROWS_PER_TASK;
    for (int y = first; y < min_int(first + ROWS_PER_TASK, job->in->height); y++)
        job->dsp->narrow(reticle_image_row(job->in, y), reticle_image_row(job->out, y),
                         job->in->width, job->how);
}

float reticle_convert_to_8bit(const ReticleImage *source, const ReticleImage *destination,
                              int n_threads)
{
    assert(source->format == RETICLE_FORMAT_U16 && destination->format == RETICLE_FORMAT_U8);
    assert(source->width == destination->width && source->height == destination->height);
    NarrowJob job = {.dsp = choose_dsp(), .in = source, .out = destination};
    /* The range is measured on every second row. */
    NarrowRange range = {UINT16_MAX, 0};
    const int next = source->width > 1;
    for (int y = 0; y < source->height; y += 2) {
        const UnalignedU16 *row = reticle_image_row(source, y);
        range = job.dsp->range(row, row + next, source->width - next, range);
    }
    job.how = narrowing_for(range);
    reticle_parallel_for(n_threads, divide_up((size_t)source->height, ROWS_PER_TASK), narrow_rows,
                         &job);
    return narrowing_gain(job.how);
}
