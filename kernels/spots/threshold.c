/* Splits a frame into bands of rows for the threads, and takes each band through the prefilter and
 * the exact test. No constant here changes a result. */
#include "spots/threshold.h"

#include <string.h>

#include "core/parallel.h"

/* A band reads a window's height of rows more than its own, so it should be high. Threads finish
 * together only if each has several bands. */
#define MAX_BAND_HEIGHT (4 * SPOT_TILE_HEIGHT)
#define BANDS_PER_THREAD 8
/* Testing this many single pixels takes about as long as testing their whole tile. */
#define MAX_SINGLE_TESTS 200
/* The relative error of the prefilter's few operations in single precision is below this. */
#define FLOAT_ERROR 0x1p-20

typedef struct {
    SpotFrame frame;
    SpotsDsp dsp;
    bool has_prefilter;
    SpotPrefilter prefilter;
    uint64_t *bitmap;
    size_t stride;
    int band_height;
    uint8_t *scratch;
    size_t slot_size;    /* the bytes of scratch for each thread */
    size_t padded_width; /* of the prefilter's rows, in pixels */
} Job;

/* A thread's scratch starts with this, and goes on with the tile's and then the prefilter's. */
typedef struct {
    _Alignas(RETICLE_ALIGNMENT) SpotTotals totals;
} SlotHeader;

/* The prefilter's constants */

/* Chooses the largest codes whose sums over a window fit: 16 bits for the values, and 32 for the
 * squares with the count of invalid pixels above them. */
static void choose_codes(SpotPrefilter *prefilter, int window_size)
{
    /* The sum of two codes must fit a signed 16-bit lane. */
    int shift = 13;
    while ((int64_t)(window_size + 1) << 2 * shift > (int64_t)1 << 32)
        shift--;
    prefilter->gap_shift = shift;
    prefilter->ceiling =
        min_int((int)sqrt(((1 << 2 * shift) - 1.0) / window_size), UINT16_MAX / window_size);
    /* The bias covers the read noise of an integrating detector. As a power of two, it adds no
     * rounding error to a window whose sum is 0. */
    prefilter->bias = prefilter->lowest < 0 ? 1 << (shift - 8) : 0;
}

static void choose_common_values(SpotPrefilter *prefilter, ReticleSentinel sentinel)
{
    const int floor = -prefilter->bias, ceiling = prefilter->ceiling - prefilter->bias;
    int first = (int)fmin(fmax((double)prefilter->lowest, floor), ceiling + 1),
        last = (int)fmax(fmin((double)prefilter->highest, ceiling), floor - 1);
    if (sentinel.enabled && sentinel.value >= first && sentinel.value <= last) {
        if (sentinel.value - first < last - sentinel.value)
            first = (int)sentinel.value + 1;
        else
            last = (int)sentinel.value - 1;
    }
    prefilter->first_common = first;
    prefilter->last_common = last;
}

/* A window is dispersed if its sum of squared deviations, y - x^2 / n, exceeds x times this. */
static double dispersion_limit(const SpotFrame *frame, int n)
{
    return frame->gain * (n - 1 + frame->sigma_background * sqrt(2.0 * (n - 1))) / n;
}

static void choose_limits(SpotPrefilter *prefilter, const SpotFrame *frame, int window_size)
{
    /* The limit rises and then falls with n, so it is smallest at one end. */
    const double limit = fmin(dispersion_limit(frame, 2), dispersion_limit(frame, window_size)),
                 ceiling = prefilter->ceiling, bias = prefilter->bias;
    /* The rounding error is relative to the square of the biased sum, which is at most
     * 2 n x (ceiling + bias^2 n). */
    const double error = FLOAT_ERROR * (ceiling + bias * bias * window_size) / 2,
                 surely_dispersed =
                     dispersion_limit(frame, window_size) * (1 + 2 * FLOAT_ERROR) + 2 * error;
    prefilter->min_dispersion = (float)(limit * (1 - FLOAT_ERROR) - error);
    prefilter->dispersion_margin = (float)(surely_dispersed - prefilter->min_dispersion);

    /* A pixel at the ceiling adds (ceiling - mean)^2 to the squared deviations, which is more than
     * `slope` times the mean up to the smaller root of that quadratic. One count is the margin for
     * rounding. */
    const double slope = limit * window_size, half_sum = ceiling + slope / 2,
                 root =
                     ceiling * ceiling / (half_sum + sqrt(half_sum * half_sum - ceiling * ceiling));
    prefilter->max_mean = (float)fmax(root - 1, 0);
    prefilter->min_excess =
        (float)(frame->sigma_strong * frame->sigma_strong * frame->gain * (1 - FLOAT_ERROR));
    prefilter->excess_margin = prefilter->min_excess * (float)(3 * FLOAT_ERROR);
}

/* Returns false for a frame that the prefilter cannot take: one of floating point, or with a range
 * that has no value of its format. */
static bool prefilter_init(SpotPrefilter *prefilter, const SpotFrame *frame)
{
    if (!reticle_valid_range_bounds(frame->range, frame->image.format, &prefilter->lowest,
                                    &prefilter->highest))
        return false;
    const int side = 2 * frame->radius + 1;
    choose_codes(prefilter, side * side);
    choose_common_values(prefilter, frame->range.sentinel);
    choose_limits(prefilter, frame, side * side);
    return true;
}

/* One band */

static void test_whole_tile(const Job *job, double *scratch, size_t word, int top, int bottom)
{
    const ReticleRect tile = {(int)word * SPOT_TILE_WIDTH, top, SPOT_TILE_WIDTH, bottom - top};
    job->dsp.threshold_tile(&job->frame, tile, scratch,
                            job->bitmap + (size_t)top * job->stride + word, job->stride);
}

/* Adds the strong pixels among the candidates of one tile. `candidates` is a bitmap of the rows
 * from `top` on. */
static void test_candidates(const Job *job, const uint64_t *candidates, double *scratch,
                            size_t word, int top, int bottom)
{
    int n_candidates = 0;
    for (int y = top; y < bottom; y++)
        n_candidates += spot_count_bits(candidates[(size_t)(y - top) * job->stride + word]);
    if (n_candidates > MAX_SINGLE_TESTS) {
        test_whole_tile(job, scratch, word, top, bottom);
        return;
    }
    for (int y = top; y < bottom; y++)
        for (uint64_t bits = candidates[(size_t)(y - top) * job->stride + word]; bits;
             bits &= bits - 1) {
            const int bit = lowest_bit(bits), x = (int)word * SPOT_TILE_WIDTH + bit;
            job->bitmap[(size_t)y * job->stride + word] |=
                (uint64_t)job->dsp.is_strong(&job->frame, &job->prefilter, x, y) << bit;
        }
}

/* Tests the candidates in one row of tiles. Most tiles have none, and are skipped after a loop that
 * the compiler vectorises. */
static void test_row_of_tiles(const Job *job, const uint64_t *candidates, double *scratch, int top,
                              int bottom)
{
    enum {
        N_WORDS = 64
    };
    for (size_t first = 0; first < job->stride; first += N_WORDS) {
        const size_t n = min_size(N_WORDS, job->stride - first);
        uint64_t any[N_WORDS] = {0};
        for (int y = top; y < bottom; y++)
            for (size_t i = 0; i < n; i++)
                any[i] |= candidates[(size_t)(y - top) * job->stride + first + i];
        for (size_t i = 0; i < n; i++)
            if (any[i])
                test_candidates(job, candidates, scratch, first + i, top, bottom);
    }
}

/* Lays out the column sums and the window's rows in `memory`, as for a window that lies wholly
 * outside the frame. Returns the first row. */
static uint16_t *start_window(const Job *job, uint16_t *memory, SpotColumns *columns)
{
    const size_t width = job->padded_width, side = 2 * (size_t)job->frame.radius + 1;
    const uint32_t gap = 1U << job->prefilter.gap_shift, squares = (uint32_t)side * gap * gap;
    uint32_t *pairs = (uint32_t *)(memory + width), *evens = pairs + width / 2;
    uint16_t *rows = (uint16_t *)(evens + width / 2);
    memset(memory, 0, width * sizeof *memory);
    for (size_t i = 0; i < width / 2; i++) {
        pairs[i] = 2 * squares;
        evens[i] = squares;
    }
    for (size_t i = 0; i < side * width; i++)
        rows[i] = (uint16_t)gap;
    *columns =
        (SpotColumns){memory + SPOT_PADDING, pairs + SPOT_PADDING / 2, evens + SPOT_PADDING / 2};
    return rows + SPOT_PADDING;
}

/* The scratch of the window follows that of the `candidates`, which have one row of tiles. */
static void prefilter_band(const Job *job, int top, int bottom, double *tile_scratch,
                           uint64_t *candidates, SpotTotals *totals)
{
    const int radius = job->frame.radius, side = 2 * radius + 1;
    SpotColumns columns;
    uint16_t *rows =
        start_window(job, (uint16_t *)(candidates + SPOT_TILE_HEIGHT * job->stride), &columns);
    SpotRowMarks marks = {0};
    SpotTotals of_other_bands = {0};
    int last_clipped_row = INT32_MIN, last_low_row = INT32_MIN, tile_top = top;
    for (int entering = top - radius; entering < bottom + radius; entering++) {
        /* Row r of the frame is row (r + side) % side of the scratch. */
        uint16_t *row = rows + (size_t)((entering + side) % side) * job->padded_width;
        const bool is_own = entering >= top && entering < bottom;
        unsigned clipping = job->dsp.enter_row(&job->frame, &job->prefilter, entering, row,
                                               &columns, is_own ? totals : &of_other_bands);
        if (clipping & SPOT_CLIPPED)
            last_clipped_row = entering;
        if (clipping & SPOT_CLIPPED_BELOW)
            last_low_row = entering;
        const int y = entering - radius;
        if (y < top)
            continue;

        marks.strong = job->bitmap + (size_t)y * job->stride;
        marks.candidates = candidates + (size_t)(y - tile_top) * job->stride;
        memset(marks.strong, 0, job->stride * sizeof(uint64_t));
        memset(marks.candidates, 0, job->stride * sizeof(uint64_t));
        clipping = (last_clipped_row >= y - radius ? SPOT_CLIPPED : 0) |
                   (last_low_row >= y - radius ? SPOT_CLIPPED_BELOW : 0);
        job->dsp.mark_pixels(&job->frame, &job->prefilter, y,
                             rows + (size_t)(y % side) * job->padded_width, &columns, clipping,
                             &marks);
        /* The candidates are tested while their rows are still in the cache. */
        if (y + 1 == bottom || y + 1 == tile_top + SPOT_TILE_HEIGHT) {
            test_row_of_tiles(job, candidates, tile_scratch, tile_top, y + 1);
            tile_top = y + 1;
        }
    }
}

static size_t tile_scratch_size(int radius)
{
    return round_up(spot_tile_scratch(radius) * sizeof(double), RETICLE_ALIGNMENT);
}

static void threshold_band(void *context, size_t band, int slot)
{
    const Job *job = context;
    const int top = (int)band * job->band_height,
              bottom = min_int(top + job->band_height, job->frame.image.height);
    SlotHeader *header = (SlotHeader *)(job->scratch + (size_t)slot * job->slot_size);
    uint8_t *tile_scratch = (uint8_t *)(header + 1);
    if (job->has_prefilter) {
        prefilter_band(job, top, bottom, (double *)tile_scratch,
                       (uint64_t *)(tile_scratch + tile_scratch_size(job->frame.radius)),
                       &header->totals);
        return;
    }
    for (int y = top; y < bottom; y++)
        job->dsp.add_row_to_totals(&job->frame, y, &header->totals);
    for (int y = top; y < bottom; y += SPOT_TILE_HEIGHT)
        for (size_t word = 0; word < job->stride; word++)
            test_whole_tile(job, (double *)tile_scratch, word, y,
                            min_int(y + SPOT_TILE_HEIGHT, bottom));
}

/* The whole frame */

static int choose_band_height(int height, int n_slots)
{
    if (n_slots == 1)
        return height;
    const size_t even_share = divide_up((size_t)height, (size_t)n_slots * BANDS_PER_THREAD);
    return min_int((int)round_up(even_share, SPOT_TILE_HEIGHT), MAX_BAND_HEIGHT);
}

bool spots_threshold(const SpotFrame *frame, uint64_t *bitmap, SpotTotals *totals,
                     ReticleScratch *scratch, int n_threads, ReticleError *error)
{
    const int n_slots = reticle_parallel_slots(n_threads);
    Job job = {.frame = *frame,
               .bitmap = bitmap,
               .stride = spot_bitmap_stride(frame->image.width),
               .band_height = choose_band_height(frame->image.height, n_slots)};
    spots_dsp_init(&job.dsp);
    job.has_prefilter = job.dsp.enter_row && prefilter_init(&job.prefilter, frame);
    job.padded_width = job.stride * SPOT_TILE_WIDTH + 2 * (size_t)SPOT_PADDING;
    /* The three arrays of column sums each take as many bytes as one of the window's rows. */
    const size_t window_rows = job.has_prefilter ? 2 * (size_t)frame->radius + 1 + 3 : 0;
    job.slot_size = sizeof(SlotHeader) + tile_scratch_size(frame->radius) +
                    SPOT_TILE_HEIGHT * job.stride * sizeof(uint64_t) +
                    window_rows * job.padded_width * sizeof(uint16_t);
    job.scratch = reticle_scratch_reserve(scratch, (size_t)n_slots, job.slot_size, error);
    if (!job.scratch)
        return false;

    for (int slot = 0; slot < n_slots; slot++)
        memset(job.scratch + (size_t)slot * job.slot_size, 0, sizeof(SlotHeader));
    reticle_parallel_for(n_slots, divide_up((size_t)frame->image.height, (size_t)job.band_height),
                         threshold_band, &job);
    *totals = (SpotTotals){0};
    for (int slot = 0; slot < n_slots; slot++) {
        const SlotHeader *header = (SlotHeader *)(job.scratch + (size_t)slot * job.slot_size);
        totals->whole += header->totals.whole;
        totals->fraction += header->totals.fraction;
        totals->n_overloads += header->totals.n_overloads;
    }
    return true;
}
