/* The public functions of pm2d/maps.h: they run the row kernels over whole images, and handle the
 * borders and the threads. */
#include "pm2d/maps.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "core/memory.h"
#include "core/parallel.h"
#include "core/util.h"
#include "pm2d/dsp/pixels.h"
#include "pm2d/pyramid/pyramid_private.h"

/* The pixels per task. They take a row kernel some microseconds, which is enough to pay for handing
 * the task to a thread that is awake. */
#define TASK_PIXELS ((size_t)32 << 10)
#define SPREAD_CHUNK 2048 /* bytes */

typedef struct MapJob {
    Pm2dMapsDsp dsp;
    const ReticleImage *in, *out;
    void (*make_row)(struct MapJob *job, int y);
    int setting; /* by kernel: the threshold, the radius, or whether to set neighbours */
    int rows_per_task;
    atomic_uint bit_active;
} MapJob;

static void make_rows(void *context, size_t task, int slot)
{
    MapJob *job = context;
    const int first = (int)task * job->rows_per_task;
    for (int y = first; y < min_int(first + job->rows_per_task, job->out->height); y++)
        job->make_row(job, y);
}

static inline bool has_size(const ReticleImage *image, int width, int height)
{
    return image->width == width && image->height == height;
}

static void run(MapJob *job, int n_threads)
{
    pm2d_maps_dsp_init(&job->dsp);
    job->rows_per_task = (int)divide_up(TASK_PIXELS, (size_t)job->out->width);
    reticle_parallel_for(n_threads, divide_up((size_t)job->out->height, (size_t)job->rows_per_task),
                         make_rows, job);
}

static const uint8_t *clamped_row(const ReticleImage *image, int y)
{
    return reticle_image_row(image, clamp_int(y, 0, image->height - 1));
}

/* Returns whether a bitmap is in the signed form, which has 16 bits per pixel. */
static bool is_wide(const ReticleImage *bits)
{
    return bits->format == RETICLE_FORMAT_U16;
}

static void halve_row(MapJob *job, int y)
{
    const uint8_t *top = clamped_row(job->in, 2 * y), *bottom = clamped_row(job->in, 2 * y + 1);
    uint8_t *out = reticle_image_row(job->out, y);
    const int width = job->in->width;
    job->dsp.halve(top, bottom, out, width / 2);
    if (width % 2)
        out[width / 2] = (uint8_t)((top[width - 1] + bottom[width - 1] + 1) >> 1);
}

void reticle_pm2d_halve(const ReticleImage *grey, const ReticleImage *half, int n_threads)
{
    assert(has_size(half, (grey->width + 1) / 2, (grey->height + 1) / 2));
    run(&(MapJob){.in = grey, .out = half, .make_row = halve_row}, n_threads);
}

float reticle_pm2d_noise(const ReticleImage *grey)
{
    int histogram[PM2D_NOISE_BINS] = {0}, n = 0;
    for (int y = 0; y + 1 < grey->height; y += pm2d_noise_step(grey->height))
        for (int x = 0; x + 1 < grey->width; x += pm2d_noise_step(grey->width), n++)
            histogram[pm2d_noise_bin(grey, x, y)]++;
    return pm2d_noise_of(histogram, n);
}

static void orient_row(MapJob *job, int y)
{
    const uint8_t *rows[3] = {clamped_row(job->in, y - 1), clamped_row(job->in, y),
                              clamped_row(job->in, y + 1)};
    uint8_t *out = reticle_image_row(job->out, y);
    const int last = job->in->width - 1;
    if (last > 1)
        job->dsp.orient(rows[0] + 1, rows[1] + 1, rows[2] + 1, out + 1, last - 1, job->setting);
    /* The first and the last pixel repeat the border. */
    for (int x = 0; x <= last; x += max_int(last, 1)) {
        const int left = max_int(x - 1, 0), right = min_int(x + 1, last);
        uint8_t patch[3][3];
        for (int i = 0; i < 3; i++) {
            patch[i][0] = rows[i][left];
            patch[i][1] = rows[i][x];
            patch[i][2] = rows[i][right];
        }
        pm2d_orient(patch[0] + 1, patch[1] + 1, patch[2] + 1, out + x, 1, job->setting);
    }
}

void reticle_pm2d_orient(const ReticleImage *grey, float min_contrast,
                         const ReticleImage *directions, int n_threads)
{
    assert(has_size(directions, grey->width, grey->height));
    const int threshold = pm2d_orient_threshold(min_contrast);
    run(&(MapJob){.in = grey, .out = directions, .make_row = orient_row, .setting = threshold},
        n_threads);
}

static void quantise_row(MapJob *job, int y)
{
    job->dsp.quantise[is_wide(job->out)](reticle_image_row(job->in, y),
                                         reticle_image_row(job->out, y), job->out->width,
                                         job->setting);
}

void reticle_pm2d_quantise(const ReticleImage *directions, bool neighbours,
                           const ReticleImage *bits, int n_threads)
{
    assert(has_size(bits, directions->width, directions->height));
    run(&(MapJob){.in = directions, .out = bits, .make_row = quantise_row, .setting = neighbours},
        n_threads);
}

/* Spreads `n` bytes of row y, from byte `first` on: down the columns into a buffer, and then along
 * that buffer. */
static void spread_chunk(const MapJob *job, int y, ptrdiff_t first, int n)
{
    const int radius = job->setting, size = is_wide(job->in) ? 2 : 1, margin = radius * size;
    const ptrdiff_t row_size = (ptrdiff_t)job->in->width * size;
    const int before = (int)min_size((size_t)margin, (size_t)first);
    const int after = (int)min_size((size_t)margin, (size_t)(row_size - first - n));

    uint8_t columns[SPREAD_CHUNK + 4 * RETICLE_PM2D_MAX_SPREAD_RADIUS];
    uint8_t *centre = columns + margin;
    memset(columns, 0, (size_t)n + 2 * (size_t)margin);
    for (int k = 0; k <= radius; k++)
        job->dsp.gather_bits(centre - before, clamped_row(job->in, y - k) + first - before,
                             clamped_row(job->in, y + k) + first - before, before + n + after);

    uint8_t *out = (uint8_t *)reticle_image_row(job->out, y) + first;
    memcpy(out, centre, (size_t)n);
    for (int shift = size; shift <= margin; shift += size)
        job->dsp.gather_bits(out, centre - shift, centre + shift, n);
}

static void spread_row(MapJob *job, int y)
{
    const uint8_t *in = reticle_image_row(job->in, y);
    const size_t row_size = (size_t)job->in->width << is_wide(job->in);
    unsigned bits = 0;
    for (size_t first = 0; first < row_size; first += SPREAD_CHUNK) {
        const int n = (int)min_size(SPREAD_CHUNK, row_size - first);
        bits |= job->dsp.any_bits(in + first, n);
        if (job->in->data != job->out->data)
            spread_chunk(job, y, (ptrdiff_t)first, n);
    }
    if (bits & ~job->bit_active)
        job->bit_active |= bits;
}

uint16_t reticle_pm2d_spread(const ReticleImage *bits, int radius, const ReticleImage *spread,
                             int n_threads)
{
    assert(has_size(spread, bits->width, bits->height) && spread->format == bits->format);
    MapJob job = {.in = bits,
                  .out = spread,
                  .make_row = spread_row,
                  .setting = clamp_int(radius, 0, RETICLE_PM2D_MAX_SPREAD_RADIUS)};
    run(&job, n_threads);
    const unsigned active = job.bit_active;
    return (uint16_t)(is_wide(bits) ? active : (active | active >> 8) & 0xff);
}

static void density_row(MapJob *job, int y)
{
    job->dsp.density[is_wide(job->in)](reticle_image_row(job->in, y),
                                       reticle_image_row(job->out, y), job->out->width);
}

void reticle_pm2d_density(const ReticleImage *spread, const ReticleImage *density, int n_threads)
{
    assert(has_size(density, spread->width, spread->height));
    run(&(MapJob){.in = spread, .out = density, .make_row = density_row}, n_threads);
}

/* The background is a box filter by running sums, down the columns and then along each row. */

#define MIN_TASK_PIXELS ((size_t)16 << 10)
/* This limit keeps a box's sum within 31 bits. */
#define MAX_BOX_PIXELS (INT32_MAX / UINT8_MAX)

typedef struct {
    Pm2dMapsDsp dsp;
    const ReticleImage *density, *background;
    int box_width, box_height, rows_per_task;
    float divisor;
    const uint8_t *zeros; /* stands for the rows outside the frame */
    /* Each thread slot has the column sums, followed by their prefix sums with a margin of one
     * box. */
    uint32_t *sums;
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
        uint32_t *at = prefix + job->box_width / 2 + 1;
        job->dsp.running_sums(columns, at, width);
        at += width;
        const uint32_t total = at[-1];
        while (at < prefix + width + job->box_width)
            *at++ = total;
        job->dsp.box_means(prefix, prefix + job->box_width, job->divisor,
                           reticle_image_row(job->background, y), width);
    }
}

bool pm2d_check_box(int width, int height, ReticleError *error)
{
    if (width >= 1 && height >= 1 && width <= MAX_BOX_PIXELS / height)
        return true;
    return RETICLE_FAIL(error, INVALID, "a background box of %dx%d is empty or over %d pixels",
                        width, height, MAX_BOX_PIXELS);
}

bool reticle_pm2d_background(const ReticleImage *density, int n_bins, int box_width, int box_height,
                             const ReticleImage *background, int n_threads, ReticleError *error)
{
    if (!pm2d_check_box(box_width, box_height, error))
        return false;
    if (background->width < density->width || background->height < density->height)
        return RETICLE_FAIL(error, INVALID,
                            "a background of %dx%d is too small for a density of %dx%d",
                            background->width, background->height, density->width, density->height);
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
