/* Finds the peaks of the top level's score maps, without storing those maps.
 *
 * The tiers that slice convert the thresholds to the fewest hits that each position needs, and
 * compare all counts with that in bit-sliced form: a count is enough if adding a bias makes it
 * overflow. Only the few positions that pass are scored in floating point. */
#include "pm2d/score/peaks.h"

#include <assert.h>
#include <stdatomic.h>
#include <string.h>

#include "core/clock.h"
#include "core/util.h"
#include "pm2d/score/sliced.h"

/* The positions that are rescored at a time. */
#define BATCH 256

/* A task takes several variants, since one is often done in a few microseconds. */
#define TASKS_PER_THREAD 8

/* Division by multiplication, for dividends of 32 bits. */
typedef struct {
    uint64_t reciprocal;
} Divisor;

static Divisor divisor_of(size_t value)
{
    return (Divisor){((uint64_t)1 << 63) / value + 1};
}

static inline uint32_t divide(uint32_t dividend, Divisor by)
{
    return (uint32_t)((unsigned __int128)(2 * (uint64_t)dividend) * by.reciprocal >> 64);
}

/* Where a variant's peaks are, in the list of the slot that found them. */
typedef struct {
    int round; /* in which it is searched next */
    int slot;
    size_t first, n;
} VariantPeaks;

typedef struct {
    /* Each slot writes a cache line of its own. */
    struct {
        size_t n_peaks, n_passed;
    } __attribute__((aligned(RETICLE_ALIGNMENT))) slots[RETICLE_MAX_THREADS];
    Pm2dSliced sliced;
    ReticlePm2dScorer *scorer;
    const ReticlePm2dPeakQuery *query;
    const Pm2dPeakOptions *options;
    int round, variants_per_task;
    Pm2dThresholds thresholds; /* of this round, for the variant with the fewest features */
    size_t max_passing;
    VariantPeaks *variants;
    size_t bias_plane_size;
    /* Each thread slot has a map of rescored scores with a border of one pixel. The map is 0 except
     * at the positions in the slot's list. */
    size_t map_stride, map_size;
    size_t list_size;
    Divisor by_stride, by_map_stride, by_strip_height;

    /* These are set when each task is a band of one variant. */
    int variant, n_bands;
    size_t n_passing[RETICLE_MAX_THREADS];
    atomic_bool out_of_memory;
} PeakJob;

/* The positions where a variant passes the thresholds. */
typedef struct {
    const PeakJob *job;
    int variant, n_features;
    int min_hits; /* the fewest that reach the query's min_score */
    float *map;
    uint32_t *list; /* indices into the map */
    size_t n;
} Passing;

/* Some positions that may pass. */
typedef struct {
    int n;
    uint32_t index[BATCH]; /* into the map */
    uint16_t hits[BATCH];
    float background[BATCH];
} Batch;

/* Enters the positions that pass both thresholds in the map and the list, and empties the batch. */
static void consider(Passing *passing, Batch *batch)
{
    const PeakJob *job = passing->job;
    float rescored[BATCH];
    job->sliced.dsp.score_row(batch->hits, passing->n_features, batch->background, rescored,
                              batch->n);
    const float min_rescored = job->thresholds.min_rescored;
    size_t n = passing->n;
    for (int i = 0; i < batch->n; i++) {
        const bool passes = (batch->hits[i] >= passing->min_hits) & (rescored[i] > 0) &
                            (rescored[i] >= min_rescored);
        passing->map[batch->index[i]] = rescored[i] * (float)passes;
        passing->list[n] = batch->index[i];
        n += passes;
    }
    passing->n = n;
    batch->n = 0;
}

/* The Pm2dHitsSink of the tiers that do not slice. */
static void consider_all(void *context, int x, int y, const uint16_t *hits, int n)
{
    Passing *passing = context;
    const PeakJob *job = passing->job;
    const float *background = pm2d_background_row(&job->sliced, passing->variant, y) + x;
    const Pm2dScreen screen = job->options->screen;
    Batch batch;
    batch.n = 0;
    for (int first = 0; first < n && passing->n <= job->max_passing; first += BATCH) {
        for (int i = first; i < min_int(first + BATCH, n); i++) {
            if (hits[i] < passing->min_hits ||
                pm2d_hits_at(&job->sliced, passing->variant, screen.n_features, x + i, y) <
                    screen.min_hits)
                continue;
            batch.index[batch.n] = (uint32_t)((size_t)(y + 1) * job->map_stride + x + i + 1);
            batch.hits[batch.n] = hits[i];
            batch.background[batch.n++] = background[i];
        }
        consider(passing, &batch);
    }
}

/* Considers the positions of a band whose bit-sliced count is high enough. */
static void consider_enough(Passing *passing, Pm2dBand band)
{
    const PeakJob *job = passing->job;
    const Pm2dSliced *sliced = &job->sliced;
    const size_t stride = (size_t)sliced->stride, end = (size_t)band.end * stride,
                 scale = sliced->variants->scale_index[passing->variant];
    const uint8_t *bias =
        (const uint8_t *)job->scorer->biases.data + scale * job->bias_plane_size * PM2D_MAX_DIGITS;
    const ReticleImage background = sliced->level->backgrounds[scale];
    const uint32_t strip_height = (uint32_t)sliced->strip_height,
                   map_stride = (uint32_t)job->map_stride;
    const size_t *first_offset = &sliced->first_offsets[passing->variant];
    const Pm2dScreenedFeatures features = {
        sliced->offsets + first_offset[0], (int)(first_offset[1] - first_offset[0]),
        job->thresholds.start > 0 ? job->options->screen.n_features : 0, sliced->n_digits,
        job->thresholds.start};
    uint16_t positions[8 * PM2D_CHUNK + PM2D_OVERRUN], hits[8 * PM2D_CHUNK];
    Batch batch;
    batch.n = 0;
    for (size_t first = (size_t)band.first * stride; first < end && passing->n <= job->max_passing;
         first += PM2D_CHUNK) {
        const int n_bytes = (int)min_size(PM2D_CHUNK, end - first);
        const int n = sliced->dsp.find_enough(sliced->origin + first, &features, bias + first,
                                              job->bias_plane_size, n_bytes, positions, hits);
        for (int i = 0; i < n;) {
            int k = batch.n;
            for (const int stop = min_int(n, i + BATCH - k); i < stop; i++, k++) {
                const uint32_t byte = (uint32_t)first + positions[i] / 8,
                               row = divide(byte, job->by_stride);
                const uint32_t x = byte - row * (uint32_t)stride,
                               y = positions[i] % 8 * strip_height + row;
                batch.index[k] = (y + 1) * map_stride + x + 1;
                batch.hits[k] = hits[i];
                batch.background[k] = ((const float *)reticle_image_row(&background, (int)y))[x];
            }
            batch.n = k;
            if (k == BATCH)
                consider(passing, &batch);
        }
    }
    consider(passing, &batch);
}

/* Returns an empty list in a slot's memory. Each band has its own part of the slot's list. */
static Passing passing_of(const PeakJob *job, int variant, int slot, Pm2dBand band)
{
    const int n_features = pm2d_n_features(job->sliced.variants, variant);
    int min_hits = max_int((int)(job->query->min_score * (float)n_features) - 1, 1);
    while (min_hits < n_features && (float)min_hits / (float)n_features < job->query->min_score)
        min_hits++;
    float *map = (float *)job->scorer->maps.data + (size_t)slot * job->map_size;
    uint32_t *list = (uint32_t *)job->scorer->passing.data + (size_t)slot * job->list_size +
                     (size_t)band.first * 8 * (size_t)job->sliced.width;
    return (Passing){job, variant, n_features, min_hits, map, list, 0};
}

static void find_passing(Passing *passing, Pm2dBand band)
{
    const Pm2dSliced *sliced = &passing->job->sliced;
    if (passing->n_features == 0)
        return;
    if (sliced->dsp.count)
        consider_enough(passing, band);
    else
        pm2d_for_all_hits(sliced, passing->variant, band, consider_all, passing);
}

static inline ReticlePm2dPeak peak_at(const Passing *passing, uint32_t index)
{
    const uint32_t row = divide(index, passing->job->by_map_stride);
    return (ReticlePm2dPeak){passing->variant,
                             (int)(index - row * (uint32_t)passing->job->map_stride) - 1,
                             (int)row - 1, passing->map[index]};
}

static size_t count_in_tile(const Passing *passing)
{
    size_t n = 0;
    for (size_t i = 0; i < passing->n; i++) {
        const ReticlePm2dPeak at = peak_at(passing, passing->list[i]);
        n += reticle_rect_contains(passing->job->options->tile, at.x, at.y);
    }
    return n;
}

/* Writes the local maxima among the passing positions, and returns their number. */
static size_t find_maxima(const Passing *passing, uint32_t *maxima)
{
    const ptrdiff_t down = (ptrdiff_t)passing->job->map_stride;
    size_t n = 0;
    for (size_t i = 0; i < passing->n; i++) {
        const float *at = passing->map + passing->list[i];
        const float earlier =
            max_float(max_float(at[-down - 1], at[-down]), max_float(at[-down + 1], at[-1]));
        const float later =
            max_float(max_float(at[1], at[down - 1]), max_float(at[down], at[down + 1]));
        /* The position is always written and conditionally counted, because a branch here would
         * often be mispredicted. */
        maxima[n] = passing->list[i];
        n += (*at > earlier) & (*at >= later);
    }
    return n;
}

/* Appends the local maxima to the slot's peaks, in row order. They are in that order within each
 * strip already, so a counting sort by strip is enough. */
static void keep_maxima(PeakJob *job, const Passing *passing, int slot)
{
    /* The indices wait behind the room for the peaks. */
    const size_t first = job->slots[slot].n_peaks;
    ReticlePm2dPeak *peaks = reticle_scratch_extend(
        &job->scorer->slot_peaks[slot],
        first + passing->n + divide_up(passing->n * sizeof(uint32_t), sizeof *peaks), sizeof *peaks,
        NULL);
    if (!peaks) {
        job->out_of_memory = true;
        return;
    }
    uint32_t *maxima = (uint32_t *)(peaks + first + passing->n);
    const size_t n = find_maxima(passing, maxima);
    size_t starts[9] = {first};
    for (size_t i = 0; i < n; i++)
        starts[divide(divide(maxima[i], job->by_map_stride) - 1, job->by_strip_height) + 1]++;
    for (int strip = 1; strip < 8; strip++)
        starts[strip] += starts[strip - 1];
    for (size_t i = 0; i < n; i++) {
        const ReticlePm2dPeak peak = peak_at(passing, maxima[i]);
        peaks[starts[divide((uint32_t)peak.y, job->by_strip_height)]++] = peak;
    }
    job->variants[passing->variant] = (VariantPeaks){job->round, slot, first, n};
    job->slots[slot].n_peaks += n;
}

/* Keeps the local maxima, unless too many positions passed, and clears the map for the next
 * variant. */
static void collect_peaks(PeakJob *job, const Passing *passing, int slot)
{
    job->slots[slot].n_passed += min_size(passing->n, job->max_passing);
    const bool is_given_up = passing->n > job->max_passing;
    Pm2dTally *tallies = job->options->tallies;
    if (!is_given_up)
        keep_maxima(job, passing, slot);
    if (tallies)
        tallies[passing->variant].n_passing += is_given_up ? passing->n : count_in_tile(passing);
    else if (is_given_up)
        job->variants[passing->variant].round++;
    for (size_t i = 0; i < passing->n; i++)
        passing->map[passing->list[i]] = 0;
}

static void search_variant(PeakJob *job, int variant, int slot)
{
    if (job->variants[variant].round != job->round || reticle_clock_passed(job->query->deadline))
        return;
    const Pm2dBand all = pm2d_band(&job->sliced, 0, 1);
    Passing passing = passing_of(job, variant, slot, all);
    find_passing(&passing, all);
    collect_peaks(job, &passing, slot);
}

static void search_variants(void *context, size_t task, int slot)
{
    PeakJob *job = context;
    const int first = (int)task * job->variants_per_task,
              end = min_int(first + job->variants_per_task, job->sliced.variants->n_variants);
    for (int variant = first; variant < end; variant++)
        search_variant(job, variant, slot);
}

static void search_band(void *context, size_t index, int slot)
{
    PeakJob *job = context;
    const Pm2dBand band = pm2d_band(&job->sliced, index, job->n_bands);
    Passing passing = passing_of(job, job->variant, 0, band);
    find_passing(&passing, band);
    job->n_passing[index] = passing.n;
}

static void search_in_bands(PeakJob *job, int variant, int n_threads)
{
    if (job->variants[variant].round != job->round || reticle_clock_passed(job->query->deadline))
        return;
    job->variant = variant;
    job->n_bands = pm2d_n_bands(&job->sliced, n_threads);
    reticle_parallel_for(n_threads, (size_t)job->n_bands, search_band, job);
    Passing all = passing_of(job, variant, 0, pm2d_band(&job->sliced, 0, 1));
    for (size_t band = 0; band < (size_t)job->n_bands; band++) {
        const Passing part =
            passing_of(job, variant, 0, pm2d_band(&job->sliced, band, job->n_bands));
        memmove(all.list + all.n, part.list, job->n_passing[band] * sizeof *all.list);
        all.n += job->n_passing[band];
    }
    collect_peaks(job, &all, 0);
}

/* Computes and slices the biases for one band of one scale's background. */
static void bias_band(void *context, size_t task, int slot)
{
    const PeakJob *job = context;
    const Pm2dSliced *sliced = &job->sliced;
    const size_t scale = task / (size_t)job->n_bands, width = (size_t)sliced->width,
                 stride = (size_t)sliced->stride;
    const Pm2dBand band = pm2d_band(sliced, task % (size_t)job->n_bands, job->n_bands);
    uint8_t *planes =
        (uint8_t *)job->scorer->biases.data + scale * job->bias_plane_size * PM2D_MAX_DIGITS;
    uint16_t *biases = (uint16_t *)job->scorer->bias_rows.data + (size_t)slot * 8 * width;
    /* Positions outside the frame get a bias of 0, and so never overflow. */
    const size_t first = (size_t)band.first * stride, end = band.end == sliced->strip_height
                                                                ? job->bias_plane_size
                                                                : (size_t)band.end * stride;
    for (size_t digit = 0; digit < (size_t)sliced->n_digits; digit++)
        memset(planes + digit * job->bias_plane_size + first, 0, end - first);
    for (int row = band.first; row < band.end; row++) {
        const void *rows[8] = {0};
        for (int strip = 0, y = row; y < sliced->height; strip++, y += sliced->strip_height) {
            rows[strip] = biases + (size_t)strip * width;
            sliced->dsp.biases(&job->thresholds,
                               reticle_image_row(&sliced->level->backgrounds[scale], y),
                               biases + (size_t)strip * width, sliced->width);
        }
        sliced->dsp.slice[1](rows, planes + (size_t)row * stride, job->bias_plane_size,
                             sliced->width);
    }
}

static bool slice_biases(PeakJob *job, int n_threads, ReticleError *error)
{
    const Pm2dSliced *sliced = &job->sliced;
    const size_t n_scales = (size_t)sliced->level->n_scales, width = (size_t)sliced->width;
    job->bias_plane_size = round_up(
        (size_t)sliced->strip_height * (size_t)sliced->stride + PM2D_OVERRUN, RETICLE_ALIGNMENT);
    if (!reticle_scratch_reserve(&job->scorer->biases, n_scales,
                                 job->bias_plane_size * PM2D_MAX_DIGITS, error) ||
        !reticle_scratch_reserve(&job->scorer->bias_rows,
                                 8 * width * (size_t)reticle_parallel_slots(n_threads),
                                 sizeof(uint16_t), error))
        return false;
    job->by_stride = divisor_of((size_t)sliced->stride);
    job->n_bands = pm2d_n_bands(sliced, n_threads);
    reticle_parallel_for(n_threads, n_scales * (size_t)job->n_bands, bias_band, job);
    return true;
}

static bool reserve_maps(PeakJob *job, size_t n_slots, ReticleError *error)
{
    const Pm2dSliced *sliced = &job->sliced;
    job->map_stride = (size_t)sliced->width + 2;
    job->map_size = job->map_stride * ((size_t)sliced->height + 2);
    job->by_map_stride = divisor_of(job->map_stride);
    job->by_strip_height = divisor_of((size_t)sliced->strip_height);
    job->list_size = 8 * (size_t)sliced->strip_height * (size_t)sliced->width;
    return reticle_scratch_reserve_zeroed(&job->scorer->maps, n_slots * job->map_size,
                                          sizeof(float), error) &&
           reticle_scratch_reserve(&job->scorer->passing, n_slots * job->list_size,
                                   sizeof(uint32_t), error);
}

static int fewest_features(const ReticlePm2dVariants *variants)
{
    int fewest = RETICLE_PM2D_MAX_FEATURES;
    for (int variant = 0; variant < variants->n_variants; variant++)
        if (pm2d_n_features(variants, variant) > 0)
            fewest = min_int(fewest, pm2d_n_features(variants, variant));
    return fewest;
}

/* Joins the slots' peaks in the order of the variants. */
static bool merge_peaks(const PeakJob *job, int n_slots, ReticlePm2dPeaks *peaks,
                        ReticleError *error)
{
    for (int slot = 0; slot < n_slots; slot++) {
        peaks->n_peaks += job->slots[slot].n_peaks;
        peaks->n_passed += job->slots[slot].n_passed;
    }
    ReticlePm2dPeak *next =
        reticle_scratch_extend(&job->scorer->peaks, peaks->n_peaks, sizeof *next, error);
    peaks->peaks = next;
    for (int variant = 0; next && variant < job->sliced.variants->n_variants; variant++) {
        const VariantPeaks *own = &job->variants[variant];
        if (own->n == 0)
            continue;
        memcpy(next, (const ReticlePm2dPeak *)job->scorer->slot_peaks[own->slot].data + own->first,
               own->n * sizeof *next);
        next += own->n;
    }
    return next != NULL;
}

/* Searches the variants whose round it is. */
static bool search_round(PeakJob *job, int n_threads, ReticleError *error)
{
    const int n_variants = job->sliced.variants->n_variants;
    job->thresholds.min_rescored = pm2d_raised_threshold(job->query->min_rescored, job->round);
    if (job->sliced.dsp.count && !slice_biases(job, n_threads, error))
        return false;
    job->variants_per_task =
        max_int(n_variants / (TASKS_PER_THREAD * reticle_parallel_slots(n_threads)), 1);
    if (job->query->batch_top)
        reticle_parallel_for(n_threads,
                             divide_up((size_t)n_variants, (size_t)job->variants_per_task),
                             search_variants, job);
    else
        for (int variant = 0; variant < n_variants; variant++)
            search_in_bands(job, variant, n_threads);
    return !job->out_of_memory ||
           RETICLE_FAIL(error, NO_MEMORY, "out of memory for the top level's peaks");
}

static bool has_variants_in_round(const PeakJob *job)
{
    for (int variant = 0; variant < job->sliced.variants->n_variants; variant++)
        if (job->variants[variant].round == job->round)
            return true;
    return false;
}

static int first_round(const PeakJob *job, int variant)
{
    const Pm2dTally *tallies = job->options->tallies;
    if (!tallies)
        return 0;
    return tallies[variant].n_passing > job->max_passing ? PM2D_PEAK_ROUNDS
                                                         : tallies[variant].round;
}

bool pm2d_find_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                     const ReticlePm2dVariants *variants, const ReticlePm2dPeakQuery *query,
                     const Pm2dPeakOptions *options, ReticlePm2dPeaks *peaks, int n_threads,
                     ReticleError *error)
{
    if (!(query->min_score >= 0 && query->min_score <= 1 && query->min_rescored >= 0 &&
          query->min_rescored <= 1))
        return RETICLE_FAIL(error, INVALID, "the thresholds of a peak are not within 0 to 1");
    PeakJob job = {.scorer = scorer,
                   .query = query,
                   .options = options,
                   .max_passing = query->max_passing ? query->max_passing : SIZE_MAX};
    const int n_slots =
        query->batch_top ? min_int(reticle_parallel_slots(n_threads), variants->n_variants) : 1;
    if (!pm2d_sliced_init(&job.sliced, scorer, level, variants, 0, variants->n_variants, true,
                          error) ||
        !reserve_maps(&job, (size_t)n_slots, error) ||
        !reticle_scratch_extend(&scorer->variants, (size_t)variants->n_variants,
                                sizeof *job.variants, error))
        return false;
    job.variants = scorer->variants.data;
    for (int variant = 0; variant < variants->n_variants; variant++)
        job.variants[variant] = (VariantPeaks){.round = first_round(&job, variant)};

    /* A count starts where the screen's hits would just set its highest digit. */
    const Pm2dScreen screen = options->screen;
    const int n_digits = job.sliced.n_digits, n_features = fewest_features(variants);
    assert(screen.n_features % PM2D_FEATURE_GROUP == 0 && screen.n_features <= n_features &&
           (screen.min_hits == 0 || screen.min_hits < screen.n_features));
    job.thresholds = (Pm2dThresholds){
        .n_features = (float)n_features,
        .min_score = query->min_score,
        .n_digits = n_digits,
        .start = screen.min_hits > 0 ? (1 << (n_digits - 1)) - screen.min_hits : 0};

    *peaks = (ReticlePm2dPeaks){0};
    for (; job.round < PM2D_PEAK_ROUNDS; job.round++) {
        if (!has_variants_in_round(&job))
            continue;
        if (!search_round(&job, n_threads, error))
            return false;
        peaks->raised = job.round > 0;
    }
    return merge_peaks(&job, n_slots, peaks, error);
}

bool reticle_pm2d_top_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                            const ReticlePm2dVariants *variants, const ReticlePm2dPeakQuery *query,
                            ReticlePm2dPeaks *peaks, int n_threads, ReticleError *error)
{
    return pm2d_find_peaks(scorer, level, variants, query, &(Pm2dPeakOptions){0}, peaks, n_threads,
                           error);
}
