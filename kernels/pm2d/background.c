/* The background: a box filter by running sums, down the columns and then along each row. */
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/util.h"
#include "pm2d/maps.h"
#include "pm2d/sliced.h"

#define MIN_TASK_PIXELS ((size_t)16 << 10)
/* Keeps a box's sum within 31 bits. */
#define MAX_BOX_PIXELS (INT32_MAX / UINT8_MAX)

typedef struct {
    Pm2dMapsDsp dsp;
    const ReticleImage *density, *background;
    int box_width, box_height, rows_per_task;
    float divisor;
    const uint8_t *zeros; /* stands for the rows outside the frame */
    uint32_t *sums;       /* per slot: column sums, then their prefix sums with a box's margin */
    size_t sums_per_slot;
} BoxJob;

static const uint8_t *row_or_zeros(const BoxJob *job, int y)
{
    return y >= 0 && y < job->density->height ? reticle_image_row(job->density, y) : job->zeros;
}

static void filter_rows(void *context, size_t task, int slot)
{
    const BoxJob *job = context;
    const int width = job->density->width, height = job->density->height;
    uint32_t *columns = job->sums + (size_t)slot * job->sums_per_slot;
    uint32_t *prefix = columns + width;
    memset(columns, 0, job->sums_per_slot * sizeof *columns);

    const int first = (int)task * job->rows_per_task, up = job->box_height / 2,
              down = job->box_height - up;
    /* Start with the box of the row before the first. */
    for (int y = max_int(first - 1 - up, 0); y < min_int(first - 1 + down, height); y++)
        job->dsp.slide_sums(columns, row_or_zeros(job, y), job->zeros, width);

    for (int y = first; y < min_int(first + job->rows_per_task, height); y++) {
        job->dsp.slide_sums(columns, row_or_zeros(job, y - 1 + down), row_or_zeros(job, y - 1 - up),
                            width);
        uint32_t total = 0, *at = prefix + job->box_width / 2 + 1;
        for (int x = 0; x < width; x++)
            *at++ = total += columns[x];
        while (at < prefix + width + job->box_width)
            *at++ = total;
        job->dsp.box_means(prefix, prefix + job->box_width, job->divisor,
                           reticle_image_row(job->background, y), width);
    }
}

bool pm2d_check_box(int width, int height, ReticleError *error)
{
    return (width >= 1 && height >= 1 && width <= MAX_BOX_PIXELS / height) ||
           RETICLE_FAIL(error, INVALID, "a background box of %dx%d is empty or over %d pixels",
                        width, height, MAX_BOX_PIXELS);
}

bool reticle_pm2d_background(const ReticleImage *density, int n_bins, int box_width, int box_height,
                             const ReticleImage *background, int n_threads, ReticleError *error)
{
    if (!pm2d_check_box(box_width, box_height, error))
        return false;
    const size_t width = (size_t)density->width,
                 n_slots = (size_t)reticle_parallel_slots(n_threads);
    BoxJob job = {
        .density = density,
        .background = background,
        .box_width = box_width,
        .box_height = box_height,
        .rows_per_task = max_int((int)divide_up(MIN_TASK_PIXELS, width), 4 * box_height),
        .divisor = (float)box_width * (float)box_height * (float)n_bins,
        .sums_per_slot = 2 * width + (size_t)box_width + 1,
    };
    job.sums = reticle_alloc_zeroed(n_slots * job.sums_per_slot + width, sizeof *job.sums, error);
    if (!job.sums)
        return false;
    job.zeros = (const uint8_t *)(job.sums + n_slots * job.sums_per_slot);
    pm2d_maps_dsp_init(&job.dsp);
    reticle_parallel_for(n_threads, divide_up((size_t)density->height, (size_t)job.rows_per_task),
                         filter_rows, &job);
    reticle_free(job.sums);
    return true;
}
