/* The direct method: borders, threads, and the choice of row kernels.
 *
 * Small whole taps on U8 stay in 16 bits. The common formats go in bands of rows, straight from the
 * frame. All else takes the general way, where each row is converted into a ring of three. */
#include <stdlib.h>
#include <string.h>

#include "conv/conv_dsp.h"
#include "core/memory.h"
#include "core/parallel.h"

#define TASK_PIXELS ((size_t)128 << 10)
/* Each task converts two rows that others do too. */
#define LEAST_TASK_ROWS 16
#define MAX_SHIFT 7

typedef struct {
    const ConvJob *job;
    ConvDsp dsp;
    int rows_per_task;
    void (*run_rows)(const void *direct, int first, int end);
    ConvSmall small[RETICLE_CONV_MAX_KERNELS];
} Direct;

static void define_pixel(const Direct *direct, int x, int y)
{
    direct->dsp.pixel[direct->job->wide](direct->job, x, y);
}

static void define_rows(const void *context, int first, int end)
{
    const Direct *direct = context;
    for (int y = first; y < end; y++)
        for (int x = 0; x < direct->job->in.width; x++)
            define_pixel(direct, x, y);
}

/* A run's pixels with one more on either side. The margins also keep the rows of a ring from lying
 * a multiple of 4 KiB apart. */
typedef struct {
    _Alignas(RETICLE_ALIGNMENT) uint8_t before[RETICLE_ALIGNMENT];
    uint8_t pixels[CONV_RUN_SIZE + RETICLE_ALIGNMENT];
    bool has_sentinel, is_outside;
} Row;

typedef struct {
    const Direct *direct;
    int left, n;
    ptrdiff_t size; /* of a pixel in the job's precision */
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
    row->has_sentinel = tile->direct->dsp.has_sentinel[job->wide](job, in - before * in_size,
                                                                  before + tile->n + after);
    tile->direct->dsp.load[job->wide](job, in - before * in_size, first - before * size,
                                      before + tile->n + after);
    static const uint8_t zero[sizeof(double)];
    if (!before)
        memcpy(first - size, job->border.replicate ? first : zero, (size_t)size);
    if (!after)
        memcpy(end, job->border.replicate ? end - size : zero, (size_t)size);
}

/* A sentinel within the range needs each result looked at. */
static bool may_hit_sentinel(const ConvJob *job)
{
    const ReticleSentinel sentinel = job->border.sentinel;
    return sentinel.enabled && reticle_format_info(job->out.format)->is_integer &&
           (double)sentinel.value >= job->low && (double)sentinel.value <= job->high;
}

static void contract_row(const Tile *tile, int y)
{
    static const _Alignas(RETICLE_ALIGNMENT) uint8_t zeros[CONV_RUN_SIZE];
    const ConvJob *job = tile->direct->job;
    const Row *rows[3] = {&tile->ring[(y + 2) % 3], &tile->ring[y % 3], &tile->ring[(y + 1) % 3]};
    const bool has_gaps = rows[0]->has_sentinel || rows[1]->has_sentinel || rows[2]->has_sentinel;
    /* The row kernels would take the padding, or the zeros under a tap of 0, for such a sentinel.
     */
    const bool by_definition =
        (has_gaps || may_hit_sentinel(job)) && job->border.sentinel.value == 0;
    for (int x = 0; by_definition && x < tile->n; x++)
        define_pixel(tile->direct, tile->left + x, y);
    for (int k = 0; !by_definition && k < job->n_kernels; k++) {
        const ptrdiff_t first_tap = (ptrdiff_t)k * RETICLE_CONV_TAPS;
        ConvRun run = {.taps = (const uint8_t *)job->taps + first_tap * tile->size,
                       .centre = has_gaps || may_hit_sentinel(job) ? rows[1]->pixels : NULL,
                       .out = (uint8_t *)conv_out_row(job, k, y) +
                              (size_t)tile->left * reticle_format_info(job->out.format)->size,
                       .n = tile->n};
        for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
            const bool is_zero =
                job->wide ? ((const double *)run.taps)[i] == 0 : ((const float *)run.taps)[i] == 0;
            run.pixels[i] = is_zero || rows[i / 3]->is_outside
                                ? zeros
                                : (const uint8_t *)rows[i / 3] + offsetof(Row, pixels) +
                                      (i % 3 - 1) * tile->size;
        }
        tile->direct->dsp.contract[job->wide](job, &run);
    }
}

static void convert_and_contract(const void *context, int first, int end)
{
    Tile tile;
    tile.direct = context;
    const ConvJob *job = tile.direct->job;
    tile.size = job->wide ? sizeof(double) : sizeof(float);
    for (tile.left = 0; tile.left < job->in.width; tile.left += tile.n) {
        tile.n = min_int(job->in.width - tile.left, (int)(CONV_RUN_SIZE / tile.size));
        load_row(&tile, first - 1);
        load_row(&tile, first);
        for (int y = first; y < end; y++) {
            load_row(&tile, y + 1);
            contract_row(&tile, y);
        }
    }
}

/* Returns false if the band needs the general way. */
static bool contract_band(const Direct *direct, int y)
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
        if (!direct->dsp.contract_band(job, rows, k, y))
            return false;
    return true;
}

static void contract_bands(const void *context, int first, int end)
{
    for (int y = first; y < end; y += CONV_BAND_ROWS)
        if (y + CONV_BAND_ROWS > end || !contract_band(context, y))
            convert_and_contract(context, y, min_int(y + CONV_BAND_ROWS, end));
}

static bool suits_bands(const Direct *direct)
{
    const ConvJob *job = direct->job;
    const ReticleFormat format = job->in.format;
    return direct->dsp.contract_band && job->in.width >= CONV_LEAST_WIDTH && job->low == 0 &&
           !may_hit_sentinel(job) &&
           (format == RETICLE_FORMAT_U8 || format == RETICLE_FORMAT_U16 ||
            format == RETICLE_FORMAT_F32);
}

/* Then single precision is exact too, so both give the same. */
static bool make_small(const float *taps, float offset, ConvSmall *small)
{
    for (small->shift = 0; small->shift <= MAX_SHIFT; small->shift++) {
        const float scale = (float)(1 << small->shift);
        float most = fabsf(offset * scale) + scale;
        bool whole = offset * scale == rintf(offset * scale);
        for (int i = 0; i < RETICLE_CONV_TAPS; i++) {
            whole &=
                taps[i] * scale == rintf(taps[i] * scale) && fabsf(taps[i] * scale) <= INT8_MAX;
            most += fabsf(taps[i] * scale) * UINT8_MAX;
        }
        if (!whole || most > INT16_MAX)
            continue;
        for (int i = 0; i < RETICLE_CONV_TAPS; i++)
            small->taps[i / 3][i % 3] = (int8_t)(taps[i] * scale);
        small->offset = (int16_t)(offset * scale);
        return true;
    }
    return false;
}

static bool all_are_small(Direct *direct)
{
    const ConvJob *job = direct->job;
    bool small = direct->dsp.contract_small && job->out.format == RETICLE_FORMAT_U8 &&
                 !job->border.sentinel.enabled && job->in.width >= CONV_LEAST_WIDTH;
    for (int k = 0; small && k < job->n_kernels; k++)
        small = make_small((const float *)job->taps + (ptrdiff_t)k * RETICLE_CONV_TAPS,
                           (float)job->offset, &direct->small[k]);
    return small;
}

static void contract_small_rows(const void *context, int first, int end)
{
    const Direct *direct = context;
    const ConvJob *job = direct->job;
    const int bottom = job->in.height - 1;
    for (int y = first; y < end; y++) {
        const uint8_t *rows[3];
        for (int i = 0; i < 3; i++)
            rows[i] = reticle_image_row(&job->in, clamp_int(y + i - 1, 0, bottom));
        for (int k = 0; k < job->n_kernels; k++) {
            ConvSmall kernel = direct->small[k];
            kernel.replicate = job->border.replicate;
            if (y == 0 && !job->border.replicate)
                memset(kernel.taps[0], 0, sizeof kernel.taps[0]);
            if (y == bottom && !job->border.replicate)
                memset(kernel.taps[2], 0, sizeof kernel.taps[2]);
            direct->dsp.contract_small(rows, &kernel, conv_out_row(job, k, y), job->in.width);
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
    Direct direct;
    direct.job = job;
    direct.rows_per_task = (int)round_up(
        divide_up(TASK_PIXELS, (size_t)job->in.width * (size_t)job->n_kernels), LEAST_TASK_ROWS);
    direct.run_rows = !conv_dsp_init(&direct.dsp) ? define_rows
                      : all_are_small(&direct)    ? contract_small_rows
                      : suits_bands(&direct)      ? contract_bands
                                                  : convert_and_contract;
    reticle_parallel_for(n_threads, divide_up((size_t)job->in.height, (size_t)direct.rows_per_task),
                         run_task, &direct);
}
