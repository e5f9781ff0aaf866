/* A quick comparison with the left and right neighbours picks the few pixels of a row that may be
 * defective. Each of those is then compared with a window of 7x7 pixels:
 *
 *     b b b b b b b
 *     b b b b b b b      b  the surroundings, whose median is the background
 *     b b c s c b b      s  the side neighbours
 *     b b s P s b b      c  the corner neighbours
 *     b b c s c b b
 *     b b b b b b b      X-rays do not light one pixel alone. A Bragg spot has shoulders in s and
 *     b b b b b b b      c, and a ring goes on through b. A spot of a sweep also comes and goes.
 */
#include "mask/defects.h"

#include <math.h>
#include <string.h>

#include "core/pixel.h"
#include "core/stats.h"
#include "core/tiers.h"
#include "fold/variance.h"
#include "mask/candidates.h"
#include "mask/tuning.h"

#define RADIUS 3
#define N_NEIGHBOURS 8
#define N_SURROUNDINGS ((2 * RADIUS + 1) * (2 * RADIUS + 1) - N_NEIGHBOURS - 1)
/* A pixel in a corner of the frame has this many of each. With fewer, a pixel is not judged. */
#define MIN_NEIGHBOURS 3
#define MIN_SURROUNDINGS 12
/* The standard deviation of normal values, divided by their median absolute deviation. */
#define SIGMA_PER_MAD 1.4826
/* A constant F64 pixel has a standard deviation of up to this times its value, from rounding. */
#define ROUNDING 1e-12

typedef struct {
    double mean, variance; /* the variance is 0 without squares */
    bool is_side;
} Sample;

typedef struct {
    Sample own;
    double n_frames, max; /* of the pixel itself */
    Sample neighbours[N_NEIGHBOURS], surroundings[N_SURROUNDINGS];
    int n_neighbours, n_surroundings;
    double background, error; /* the surroundings' median mean, and the standard error of a mean */
    double excess;            /* of the pixel's mean over the background */
} Window;

static bool is_usable(const DefectInput *input, size_t pixel)
{
    return input->projection->count[pixel] > 0 &&
           !(input->pixel_mask && (input->pixel_mask[pixel] & UINT16_MAX) != 0);
}

static bool read_sample(const DefectInput *input, int x, int y, Sample *sample)
{
    const ReticleProjection *projection = input->projection;
    if (x < 0 || y < 0 || x >= projection->width || y >= projection->height)
        return false;
    const size_t pixel = (size_t)y * (size_t)projection->width + (size_t)x;
    if (!is_usable(input, pixel))
        return false;
    sample->mean = reticle_projection_sum(projection, pixel) / projection->count[pixel];
    sample->variance =
        input->squares ? reticle_projection_variance(projection, input->squares, pixel) : 0;
    return isfinite(sample->mean) && isfinite(sample->variance);
}

/* The error is the scatter of the surroundings, but at least that of counting photons. */
static void measure_background(Window *window)
{
    double values[N_SURROUNDINGS];
    const size_t n = (size_t)window->n_surroundings;
    for (size_t i = 0; i < n; i++)
        values[i] = window->surroundings[i].mean;
    window->background = reticle_median_double(values, n);
    for (size_t i = 0; i < n; i++)
        values[i] = fabs(values[i] - window->background);
    window->error =
        fmax(SIGMA_PER_MAD * reticle_median_double(values, n),
             sqrt(fmax(window->background, 0) * window->n_frames + 1) / window->n_frames);
    window->excess = window->own.mean - window->background;
}

static bool read_window(const DefectInput *input, int x, int y, Window *window)
{
    const ReticleProjection *projection = input->projection;
    const size_t pixel = (size_t)y * (size_t)projection->width + (size_t)x;
    if (projection->count[pixel] < HOT_MIN_FRAMES || !read_sample(input, x, y, &window->own))
        return false;
    window->n_frames = projection->count[pixel];
    window->max = pixel_read(projection->format, projection->max, (ptrdiff_t)pixel);
    window->n_neighbours = window->n_surroundings = 0;
    for (int dy = -RADIUS; dy <= RADIUS; dy++) {
        for (int dx = -RADIUS; dx <= RADIUS; dx++) {
            const int squared_distance = dx * dx + dy * dy;
            Sample sample = {.is_side = squared_distance == 1};
            if (squared_distance == 0 || !read_sample(input, x + dx, y + dy, &sample))
                continue;
            if (squared_distance <= 2)
                window->neighbours[window->n_neighbours++] = sample;
            else
                window->surroundings[window->n_surroundings++] = sample;
        }
    }
    if (window->n_neighbours < MIN_NEIGHBOURS || window->n_surroundings < MIN_SURROUNDINGS)
        return false;
    measure_background(window);
    return true;
}

static bool has_shoulders(const Window *window, bool on_sides)
{
    double excess = 0;
    int n = 0;
    for (int i = 0; i < window->n_neighbours; i++) {
        if (window->neighbours[i].is_side == on_sides) {
            excess += window->neighbours[i].mean - window->background;
            n++;
        }
    }
    return excess > SHOULDER_DEVIATIONS * window->error * sqrt(n) &&
           excess > SHOULDER_FRACTION * window->excess;
}

static bool is_on_ring(const Window *window)
{
    int n_bright = 0;
    for (int i = 0; i < window->n_surroundings; i++)
        n_bright +=
            window->surroundings[i].mean - window->background > RING_FRACTION * window->excess;
    /* At the edge of the frame or of a gap, a ring may go on in only one direction. */
    return n_bright >= (window->n_surroundings == N_SURROUNDINGS ? 2 : 1);
}

static bool is_bright_alone(const Window *window)
{
    return window->excess > HOT_DEVIATIONS * window->error && !has_shoulders(window, true) &&
           !has_shoulders(window, false) && !is_on_ring(window);
}

/* Returns how many standard deviations the largest of `n` normal values is above their mean, at
 * most in the usual case. */
static double expected_peak(double n)
{
    return sqrt(2 * log(n));
}

static bool is_hot(const Window *window, bool has_variance)
{
    const double variation = HOT_VARIATION * window->excess,
                 counting_noise = (expected_peak(window->n_frames) + HOT_PEAK_DEVIATIONS) *
                                      sqrt(fmax(window->own.mean, 0)) +
                                  1;
    const bool is_steady = window->max - window->own.mean <= variation + counting_noise ||
                           (has_variance && window->own.variance <= variation * variation);
    return is_steady && is_bright_alone(window);
}

static bool is_constant(double mean, double variance)
{
    return variance <= ROUNDING * ROUNDING * mean * mean;
}

/* Counts the samples whose readings could all be equal by chance. A reading of variance v repeats
 * the one before it with a probability of up to about 1 / sqrt(1 + 2v). */
static int count_quiet(const Sample *samples, int n, double n_frames)
{
    int n_quiet = 0;
    for (int i = 0; i < n; i++)
        n_quiet += (n_frames - 1) * log1p(2 * samples[i].variance) / 2 < STUCK_EVIDENCE;
    return n_quiet;
}

/* Up to a quarter of the other pixels may be quiet, as in a stuck column. A dark pixel at the edge
 * of a shadow, or beside a sharp ring, has more. */
static bool is_stuck(const Window *window)
{
    const int n_near = window->n_neighbours, n_far = window->n_surroundings;
    return is_constant(window->own.mean, window->own.variance) &&
           4 * count_quiet(window->neighbours, n_near, window->n_frames) <= n_near &&
           4 * count_quiet(window->surroundings, n_far, window->n_frames) <= n_far;
}

static bool is_noisy(const Window *window)
{
    double variances[N_SURROUNDINGS];
    for (int i = 0; i < window->n_surroundings; i++)
        variances[i] = window->surroundings[i].variance;
    const double usual = reticle_median_double(variances, (size_t)window->n_surroundings),
                 variance = window->own.variance, peak = window->max - window->own.mean;
    if (window->n_frames < NOISY_MIN_FRAMES || variance <= NOISY_RATIO * fmax(usual, 1))
        return false;
    /* Bright neighbours vary more than the surroundings, as they do at the foot of a ring. */
    for (int i = 0; i < window->n_neighbours; i++)
        if (window->neighbours[i].variance > RING_FRACTION * variance)
            return false;
    const double largest_excess = window->excess + SHOULDER_DEVIATIONS * window->error;
    if (largest_excess * peak < TWO_SIDED_FRACTION * variance)
        return true;
    /* A spot or a cosmic ray owes its variance to a few frames, and so has a higher peak. */
    return peak <= expected_peak(window->n_frames) * sqrt(variance) && is_bright_alone(window);
}

static void judge_pixel(const DefectInput *input, int x, int y, uint8_t *mask_row, uint64_t *counts)
{
    Window window;
    if (mask_row[x] || !read_window(input, x, y, &window))
        return;
    if (input->squares && is_stuck(&window))
        counts[RETICLE_MASKED_STUCK]++;
    else if (is_hot(&window, input->squares != NULL))
        counts[RETICLE_MASKED_HOT]++;
    else if (input->squares && is_noisy(&window))
        counts[RETICLE_MASKED_NOISY]++;
    else
        return;
    mask_row[x] = 1;
}

static double larger(double a, double b)
{
    return a > b ? a : b;
}

static double smaller(double a, double b)
{
    return a < b ? a : b;
}

/* Whether a pixel's mean is above its neighbours' by twice their range, which is about three
 * standard errors. Few pixels are by chance, whatever the detector's gain. */
static bool stands_out(const DefectInput *input, int x, int y)
{
    const ReticleProjection *projection = input->projection;
    double own = -INFINITY, lowest = INFINITY, highest = -INFINITY;
    for (int v = max_int(y - 1, 0); v <= min_int(y + 1, projection->height - 1); v++) {
        for (int u = max_int(x - 1, 0); u <= min_int(x + 1, projection->width - 1); u++) {
            const size_t pixel = (size_t)v * (size_t)projection->width + (size_t)u;
            if (!is_usable(input, pixel))
                continue;
            const double mean =
                reticle_projection_sum(projection, pixel) / projection->count[pixel];
            if (u == x && v == y) {
                own = mean;
            } else {
                lowest = smaller(mean, lowest);
                highest = larger(mean, highest);
            }
        }
    }
    return own - highest > 2 * (highest - lowest);
}

static FindCandidates *choose_finder(void)
{
    return CPU_HIGHEST_TIER(reticle_cpu_flags(), mask_find_candidates, find_candidates);
}

/* The row below has not been read yet, so stands_out() would wait for memory at every candidate. */
static void prefetch_below(const DefectInput *input, int y, const uint8_t *candidates)
{
    const ReticleProjection *projection = input->projection;
    if (y + 1 == projection->height)
        return;
    for (const uint8_t *at = candidates, *end = at + projection->width;
         (at = memchr(at, 1, (size_t)(end - at))); at++) {
        const size_t pixel =
            (size_t)(y + 1) * (size_t)projection->width + (size_t)(at - candidates);
        __builtin_prefetch(projection->sum + pixel);
        __builtin_prefetch(projection->count + pixel);
        if (input->pixel_mask)
            __builtin_prefetch(input->pixel_mask + pixel);
    }
}

static void mark_by_sums(const DefectInput *input, int y, uint8_t *mask_row, float *sums,
                         uint8_t *restrict candidates, uint64_t *counts)
{
    const int width = input->projection->width;
    choose_finder()(input->projection, y, mask_row, sums, candidates);
    prefetch_below(input, y, candidates);
    for (const uint8_t *at = candidates, *end = at + width;
         (at = memchr(at, 1, (size_t)(end - at))); at++)
        if (stands_out(input, (int)(at - candidates), y))
            judge_pixel(input, (int)(at - candidates), y, mask_row, counts);
}

/* A noisy pixel has at least half of NOISY_RATIO times the mean variance of the four pixels nearest
 * in its row. A stuck one has a neighbour in its row that varies enough for is_stuck(). */
static void mark_by_variances(const DefectInput *input, int y, uint8_t *mask_row, double *variances,
                              uint64_t *counts)
{
    const ReticleProjection *projection = input->projection;
    const size_t width = (size_t)projection->width, first = (size_t)y * width;
    reticle_projection_variances(projection, input->squares, first, width, variances);
    for (size_t x = 0; x < width; x++)
        variances[x] = mask_row[x] ? 0 : variances[x];
    variances[-2] = variances[-1] = variances[width] = variances[width + 1] = 0;
    for (int x = 0; x < projection->width; x++) {
        const size_t pixel = first + (size_t)x;
        const double own = variances[x], beside = variances[x - 1] + variances[x + 1],
                     usual = (beside + variances[x - 2] + variances[x + 2]) / 4;
        const bool may_be_noisy = own > NOISY_RATIO / 2 * usual + NOISY_RATIO / 2,
                   may_be_stuck = (projection->count[pixel] * beside >= STUCK_EVIDENCE) &
                                  is_constant(reticle_projection_sum(projection, pixel), own);
        if ((may_be_noisy && projection->count[pixel] >= NOISY_MIN_FRAMES) || may_be_stuck)
            judge_pixel(input, x, y, mask_row, counts);
    }
}

void defects_mark_row(const DefectInput *input, int y, uint8_t *mask_row, void *scratch,
                      uint64_t counts[N_MASK_CAUSES])
{
    float *sums = scratch;
    mark_by_sums(input, y, mask_row, sums + 1, (uint8_t *)(sums + input->projection->width + 2),
                 counts);
    if (input->squares)
        mark_by_variances(input, y, mask_row, (double *)scratch + 2, counts);
}
