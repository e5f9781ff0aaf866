/* The direct method on the CPU: the borders, the threads, and the choice between three paths.
 *
 *   fixed point  U8 frames with small integer taps, summed in 16 bits
 *   bands        U8, U16 and F32 frames, several rows at once, read straight from the frame
 *   general      everything else: rows are converted to floating point in a ring of three */
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "conv/conv_dsp.h"
#include "core/memory.h"
#include "core/parallel.h"

/* Result pixels per task of the parallel-for: enough to outweigh the cost of scheduling a task. */
#define TASK_PIXELS ((size_t)128 << 10)
/* A task's rows are a multiple of this, because each task also converts two rows of its
 * neighbours. */
#define MIN_TASK_ROWS 16
/* The largest power of two, as a shift, by which fixed-point taps are scaled. A tap has 7 bits and
 * a sign. */
#define MAX_SHIFT 7

typedef struct {
    const ConvJob *job;
    ConvDsp dsp;
    int rows_per_task;
    void (*run_rows)(const void *direct, int first, int end);
    ConvFixedPoint fixed[RETICLE_CONV_MAX_KERNELS];
} Direct;

static void reference_pixel(const Direct *direct, int x, int y)
{
    direct->dsp.pixel[direct->job->is_double](direct->job, x, y);
}

static void reference_rows(const void *context, int first, int end)
{
    const Direct *direct = context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < direct->job->in.width; x++)
            reference_pixel(direct, x, y);
}

/* The converted pixels of a run, with one more on each side. The margins also keep the rows of the
 * ring from lying a multiple of 4 KiB apart, where they would alias in the cache. */
typedef struct {
    _Alignas(RETICLE_ALIGNMENT) uint8_t before[RETICLE_ALIGNMENT];
    uint8_t pixels[CONV_RUN_SIZE + RETICLE_ALIGNMENT];
    bool has_sentinel, is_outside;
} Row;

/* The columns [left, left + n) of a task's rows, with the three latest rows converted. */
typedef struct {
    const Direct *direct;
    int left, n;
    ptrdiff_t size; /* the bytes of a pixel in the job's precision */
    Row ring[3];
} Tile;

static void load_row(Tile *tile, int y)
{
    const ConvJob *job = tile->direct->job;
    Row *row = &tile->ring[(y + 3) % 3];
    row->is_outside = !job->border.replicate && (y < 0 || y >= job->in.height);
    row->has_sentinel = false;
    if (row->is_outside)
        return;
    const ptrdiff_t size = tile->size,
                    in_size = (ptrdiff_t)reticle_format_info(job->in.format)->size;
    const uint8_t *in =
        (const uint8_t *)reticle_image_row(&job->in, clamp_int(y, 0, job->in.height - 1)) +
        tile->left * in_size;
    const int before = tile->left > 0, after = tile->left + tile->n < job->in.width;
    uint8_t *first = (uint8_t *)row + offsetof(Row, pixels), *end = first + tile->n * size;
    row->has_sentinel = tile->direct->dsp.has_sentinel[job->is_double](job, in - before * in_size,
                                                                       before + tile->n + after);
    tile->direct->dsp.load[job->is_double](job, in - before * in_size, first - before * size,
                                           before + tile->n + after);
    static const uint8_t zero[sizeof(double)];
    if (!before)
        memcpy(first - size, job->border.replicate ? first : zero, (size_t)size);
    if (!after)
        memcpy(end, job->border.replicate ? end - size : zero, (size_t)size);
}

/* Returns whether a valid result could equal the sentinel, so that each result has to be compared
 * with it. */
static bool may_hit_sentinel(const ConvJob *job)
{
    const ReticleSentinel sentinel = job->border.sentinel;
    return sentinel.enabled && reticle_format_info(job->out.format)->is_integer &&
           (double)sentinel.value >= job->low && (double)sentinel.value <= job->high;
}

static void convolve_row(const Tile *tile, int y)
{
    static const _Alignas(RETICLE_ALIGNMENT) uint8_t zeros[CONV_RUN_SIZE];
    const ConvJob *job = tile->direct->job;
    assert(tile->n * tile->size <= CONV_RUN_SIZE);
    const Row *rows[3] = {&tile->ring[(y + 2) % 3], &tile->ring[y % 3], &tile->ring[(y + 1) % 3]};
    const bool has_sentinels =
        rows[0]->has_sentinel || rows[1]->has_sentinel || rows[2]->has_sentinel;
    /* The row kernels would mistake the padding, or the zeros under a tap of 0, for a sentinel of
     * 0. The reference does not. */
    const bool needs_reference =
        (has_sentinels || may_hit_sentinel(job)) && job->border.sentinel.value == 0;
    for (int x = 0; needs_reference && x < tile->n; x++)
        reference_pixel(tile->direct, tile->left + x, y);
    for (int k = 0; !needs_reference && k < job->n_kernels; k++) {
        const ptrdiff_t first_tap = (ptrdiff_t)k * RETICLE_CONV_TAPS;
        ConvRun run = {.taps = (const uint8_t *)job->taps + first_tap * tile->size,
                       .centre = has_sentinels || may_hit_sentinel(job) ? rows[1]->pixels : NULL,
                       .out = (uint8_t *)conv_out_row(job, k, y) +
                              (size_t)tile->left * reticle_format_info(job->out.format)->size,
                       .n = tile->n};
        for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
            const bool is_zero = job->is_double ? ((const double *)run.taps)[i] == 0
                                                : ((const float *)run.taps)[i] == 0;
            run.pixels[i] = is_zero || rows[i / 3]->is_outside
                                ? zeros
                                : (const uint8_t *)rows[i / 3] + offsetof(Row, pixels) +
                                      (i % 3 - 1) * tile->size;
        }
        tile->direct->dsp.convolve[job->is_double](job, &run);
    }
}

static void convolve_general(const void *context, int first, int end)
{
    Tile tile;
    tile.direct = context;
    const ConvJob *job = tile.direct->job;
    tile.size = job->is_double ? sizeof(double) : sizeof(float);
    for (tile.left = 0; tile.left < job->in.width; tile.left += tile.n) {
        tile.n = min_int(job->in.width - tile.left, (int)(CONV_RUN_SIZE / tile.size));
        load_row(&tile, first - 1);
        load_row(&tile, first);
        for (int y = first; y < end; y++) {
            load_row(&tile, y + 1);
            convolve_row(&tile, y);
        }
    }
}

/* Returns false if the band has to take the general path. */
static bool convolve_band(const Direct *direct, int y)
{
    const ConvJob *job = direct->job;
    const void *rows[CONV_BAND_ROWS + 2];
    for (int i = 0; i < CONV_BAND_ROWS + 2; i++) {
        const int row = clamp_int(y + i - 1, 0, job->in.height - 1);
        rows[i] = reticle_image_row(&job->in, row);
        if ((row != y + i - 1 && !job->border.replicate) ||
            direct->dsp.has_sentinel[0](job, rows[i], job->in.width))
            return false;
    }
    for (int k = 0; k < job->n_kernels; k++)
        if (!direct->dsp.convolve_band(job, rows, k, y))
            return false;
    return true;
}

static void convolve_bands(const void *context, int first, int end)
{
    for (int y = first; y < end; y += CONV_BAND_ROWS)
        if (y + CONV_BAND_ROWS > end || !convolve_band(context, y))
            convolve_general(context, y, min_int(y + CONV_BAND_ROWS, end));
}

/* Returns whether the band kernel can saturate the job's results. It converts a sum to 32 bits
 * first, and keeps only U16 results off a sentinel at the top of their range. */
static bool bands_can_saturate(const ConvJob *job)
{
    if (job->out.format == RETICLE_FORMAT_F32)
        return true;
    float max_tap = 0;
    for (int i = 0; i < job->n_kernels * RETICLE_CONV_TAPS; i++)
        max_tap = max_float(max_tap, fabsf(((const float *)job->taps)[i]));
    const double max_sum = RETICLE_CONV_TAPS * max_tap * (job->high + 1) + fabs(job->offset);
    return max_sum < 0x1p30 && (job->out.format == RETICLE_FORMAT_U16 || job->high == UINT8_MAX);
}

static bool suits_bands(const Direct *direct)
{
    const ConvJob *job = direct->job;
    const ReticleFormat format = job->in.format;
    return direct->dsp.convolve_band && job->in.width >= CONV_MIN_VECTOR_WIDTH && job->low == 0 &&
           !may_hit_sentinel(job) &&
           (format == RETICLE_FORMAT_U8 || format == RETICLE_FORMAT_U16 ||
            format == RETICLE_FORMAT_F32) &&
           bands_can_saturate(job);
}

/* Converts a kernel to fixed point, or returns false if that cannot be done exactly. Where it can,
 * single precision is exact too, so both paths give the same result. */
static bool to_fixed_point(const float *taps, float offset, ConvFixedPoint *fixed)
{
    for (fixed->shift = 0; fixed->shift <= MAX_SHIFT; fixed->shift++) {
        const float scale = (float)(1 << fixed->shift);
        float max_sum = fabsf(offset * scale) + scale;
        bool whole = offset * scale == rintf(offset * scale);
        for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
            whole &=
                taps[i] * scale == rintf(taps[i] * scale) && fabsf(taps[i] * scale) <= INT8_MAX;
            max_sum += fabsf(taps[i] * scale) * UINT8_MAX;
        }
        if (!whole || max_sum > INT16_MAX)
            continue;
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            fixed->taps[i / 3][i % 3] = (int8_t)(taps[i] * scale);
        fixed->offset = (int16_t)(offset * scale);
        return true;
    }
    return false;
}

static bool bank_to_fixed_point(Direct *direct)
{
    const ConvJob *job = direct->job;
    bool exact = direct->dsp.convolve_fixed_point && job->out.format == RETICLE_FORMAT_U8 &&
                 !job->border.sentinel.enabled && job->in.width >= CONV_MIN_VECTOR_WIDTH;
    for (int k = 0; exact && k < job->n_kernels; k++)
        exact = to_fixed_point((const float *)job->taps + (ptrdiff_t)k * RETICLE_CONV_TAPS,
                               (float)job->offset, &direct->fixed[k]);
    return exact;
}

static void convolve_fixed_point_rows(const void *context, int first, int end)
{
    const Direct *direct = context;
    const ConvJob *job = direct->job;
    const int bottom = job->in.height - 1;
    for (int y = first; y < end; y++) {
        const uint8_t *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] = reticle_image_row(&job->in, clamp_int(y + i - 1, 0, bottom));
        for (int k = 0; k < job->n_kernels; k++) {
            ConvFixedPoint kernel = direct->fixed[k];
            kernel.replicate = job->border.replicate;
            if (y == 0 && !job->border.replicate)
                memset(kernel.taps[0], 0, sizeof kernel.taps[0]);
            if (y == bottom && !job->border.replicate)
                memset(kernel.taps[2], 0, sizeof kernel.taps[2]);
            direct->dsp.convolve_fixed_point(rows, &kernel, conv_out_row(job, k, y), job->in.width);
        }
    }
}

static void run_task(void *context, size_t task, int slot)
{
    const Direct *direct = context;
    const int first = (int)task * direct->rows_per_task;
    direct->run_rows(direct, first, min_int(first + direct->rows_per_task, direct->job->in.height));
}

void conv_direct(const ConvJob *job, int n_threads)
{
    assert(job->n_kernels >= 1 && job->n_kernels <= RETICLE_CONV_MAX_KERNELS);
    Direct direct;
    direct.job = job;
    direct.rows_per_task = (int)round_up(
        divide_up(TASK_PIXELS, (size_t)job->in.width * (size_t)job->n_kernels), MIN_TASK_ROWS);
    if (!conv_dsp_init(&direct.dsp))
        direct.run_rows = reference_rows;
    else if (bank_to_fixed_point(&direct))
        direct.run_rows = convolve_fixed_point_rows;
    else if (suits_bands(&direct))
        direct.run_rows = convolve_bands;
    else
        direct.run_rows = convolve_general;
    reticle_parallel_for(n_threads, divide_up((size_t)job->in.height, (size_t)direct.rows_per_task),
                         run_task, &direct);
}
