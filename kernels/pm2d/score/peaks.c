/* Finds the peaks of the top level's score maps, without storing those maps.
 *
 * The tiers that slice convert the thresholds to the fewest hits that each position needs, and
 * compare all counts with that in bit-sliced form: a count is enough if adding a bias of 2^digits -
 * needed makes it overflow. Only the few positions that pass are scored in floating point. */
#include <stdatomic.h>
#include <string.h>

#include "core/clock.h"
#include "core/util.h"
#include "pm2d/score/sliced.h"

/* A thread's map of more pixels than this does not stay in the cache, and is prefetched. */
#define CACHED_PIXELS 50000

typedef struct {
    Pm2dSliced sliced;
    ReticlePm2dScorer *scorer;
    const ReticlePm2dPeakQuery *query;
    float min_rescored; /* in this round */
    size_t max_passing;
    bool *done; /* by variant: its peaks have been collected */
    atomic_size_t n_passed, n_given_up;
    size_t bias_plane_size;
    int min_features;
    /* Each thread slot has a map of rescored scores with a border of one pixel. The map is 0 except
     * at the positions in the slot's list. */
    size_t map_stride, map_size;
    size_t list_size;
    bool is_large;                       /* the maps do not stay in the cache */
    size_t n_peaks[RETICLE_MAX_THREADS]; /* by slot */
    atomic_bool out_of_memory;

    /* These are set when each task is a band of one variant. */
    int variant, n_bands;
    size_t n_passing[RETICLE_MAX_THREADS];
} PeakJob;

/* The positions where a variant passes the thresholds. */
typedef struct {
    const PeakJob *job;
    int variant;
    float *map;
    uint32_t *list; /* indices into the map */
    size_t n;
} Passing;

/* Enters a position in the map and the list if it passes both thresholds. */
ALWAYS_INLINE void consider(Passing *passing, int x, int y, int hits)
{
    const PeakJob *job = passing->job;
    const float score =
        (float)hits / (float)pm2d_n_features(job->sliced.variants, passing->variant);
    if (score < job->query->min_score || passing->n > job->max_passing)
        return;
    const float rescored =
        pm2d_rescore(score, pm2d_background_row(&job->sliced, passing->variant, y)[x]);
    if (rescored <= 0 || rescored < job->min_rescored)
        return;
    const size_t index = (size_t)(y + 1) * job->map_stride + (size_t)x + 1;
    passing->map[index] = rescored;
    passing->list[passing->n++] = (uint32_t)index;
}

/* The Pm2dHitsSink of the tiers that do not slice. */
static void consider_all(void *context, int x, int y, const uint16_t *hits, int n)
{
    Passing *passing = context;
    const int n_features = pm2d_n_features(passing->job->sliced.variants, passing->variant);
    const int too_few = (int)(passing->job->query->min_score * (float)n_features) - 1;
    for (int i = 0; i < n; i++)
        if (hits[i] > too_few)
            consider(passing, x + i, y, hits[i]);
}

/* A row of the strips, and the offset of that row's first byte from the start of the chunk. */
typedef struct {
    int row, start;
} Cursor;

/* Converts a position of the `overflowing` kernel to x and y. The positions of one cursor must come
 * in rising order. */
ALWAYS_INLINE void locate(const Pm2dSliced *sliced, Cursor *cursor, int position, int *x, int *y)
{
    for (; position / 8 >= cursor->start + sliced->stride; cursor->row++)
        cursor->start += sliced->stride;
    *x = position / 8 - cursor->start;
    *y = position % 8 * sliced->strip_height + cursor->row;
}

/* Considers the positions of a band whose bit-sliced count is high enough. */
static void consider_overflowing(Passing *passing, Pm2dBand band)
{
    const PeakJob *job = passing->job;
    const Pm2dSliced *sliced = &job->sliced;
    const size_t stride = (size_t)sliced->stride, end = (size_t)band.end * stride;
    const uint8_t *bias =
        (const uint8_t *)job->scorer->biases.data +
        sliced->variants->scale_index[passing->variant] * job->bias_plane_size * PM2D_MAX_DIGITS;
    Pm2dCounts counts;
    uint16_t positions[8 * PM2D_CHUNK];
    for (size_t first = (size_t)band.first * stride; first < end && passing->n <= job->max_passing;
         first += PM2D_CHUNK) {
        const int n_bytes = (int)min_size(PM2D_CHUNK, end - first);
        pm2d_count(sliced, passing->variant, first, n_bytes, &counts);
        const int n = sliced->dsp.overflowing(&counts, bias + first, job->bias_plane_size, n_bytes,
                                              positions);
        Cursor cursor = {(int)(first / stride), -(int)(first % stride)}, ahead = cursor;
        for (int i = 0; job->is_large && i < n; i++) {
            int x, y;
            locate(sliced, &ahead, positions[i], &x, &y);
            const float *entry = passing->map + (size_t)y * job->map_stride + x + 1;
            __builtin_prefetch(pm2d_background_row(sliced, passing->variant, y) + x);
            for (size_t row = 0; row < 3; row++)
                __builtin_prefetch(entry + row * job->map_stride);
        }
        for (int i = 0; i < n; i++) {
            int hits = 0, x, y;
            for (int digit = 0; digit < counts.n_digits; digit++)
                hits |= (counts.digit[digit][positions[i] / 8] >> positions[i] % 8 & 1) << digit;
            locate(sliced, &cursor, positions[i], &x, &y);
            consider(passing, x, y, hits);
        }
    }
}

/* Returns an empty list in a slot's memory. Each band has its own part of the slot's list. */
static Passing passing_of(const PeakJob *job, int variant, int slot, Pm2dBand band)
{
    float *map = (float *)job->scorer->maps.data + (size_t)slot * job->map_size;
    uint32_t *list = (uint32_t *)job->scorer->passing.data + (size_t)slot * job->list_size;
    return (Passing){job, variant, map, list + (size_t)band.first * 8 * (size_t)job->sliced.width,
                     0};
}

static void find_passing(Passing *passing, Pm2dBand band)
{
    const Pm2dSliced *sliced = &passing->job->sliced;
    if (pm2d_n_features(sliced->variants, passing->variant) == 0)
        return;
    if (sliced->dsp.count)
        consider_overflowing(passing, band);
    else
        pm2d_for_all_hits(sliced, passing->variant, band, consider_all, passing);
}

/* Keeps the local maxima, unless too many positions passed, and clears the map for the next
 * variant. */
static void collect_peaks(PeakJob *job, const Passing *passing, int slot)
{
    const ptrdiff_t down = (ptrdiff_t)job->map_stride;
    const size_t n = passing->n <= job->max_passing ? passing->n : 0;
    job->done[passing->variant] = n == passing->n;
    job->n_given_up += n != passing->n;
    job->n_passed += min_size(passing->n, job->max_passing);
    ReticlePm2dPeak *peaks = reticle_scratch_extend(&job->scorer->slot_peaks[slot],
                                                    job->n_peaks[slot] + n, sizeof *peaks, NULL);
    if (!peaks)
        job->out_of_memory = true;
    size_t n_peaks = job->n_peaks[slot];
    for (size_t i = 0; peaks && i < n; i++) {
        const uint32_t index = passing->list[i];
        const float *at = passing->map + index;
        const float earlier =
            max_float(max_float(at[-down - 1], at[-down]), max_float(at[-down + 1], at[-1]));
        const float later =
            max_float(max_float(at[1], at[down - 1]), max_float(at[down], at[down + 1]));
        /* The peak is always written and conditionally counted, because a branch here would often
         * be mispredicted. */
        peaks[n_peaks] = (ReticlePm2dPeak){passing->variant, (int)(index % (uint32_t)down) - 1,
                                           (int)(index / (uint32_t)down) - 1, *at};
        n_peaks += (*at > earlier) & (*at >= later);
    }
    job->n_peaks[slot] = n_peaks;
    for (size_t i = 0; i < passing->n; i++)
        passing->map[passing->list[i]] = 0;
}

static void search_variant(void *context, size_t variant, int slot)
{
    PeakJob *job = context;
    if (job->done[variant] || reticle_clock_passed(job->query->deadline))
        return;
    const Pm2dBand all = pm2d_band(&job->sliced, 0, 1);
    Passing passing = passing_of(job, (int)variant, slot, all);
    find_passing(&passing, all);
    collect_peaks(job, &passing, slot);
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
    if (job->done[variant] || reticle_clock_passed(job->query->deadline))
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

/* Computes the biases of one row. They never demand more hits than the thresholds do: they assume
 * the variant with the fewest features, and `slack` rounds up by slightly less than one hit. */
static void bias_row(const PeakJob *job, const float *background, int n_features, uint16_t *biases)
{
    const float n = (float)n_features, threshold = job->min_rescored, slack = 0.95F;
    const float min_needed = max_float(job->query->min_score * n + slack, 1);
    const int overflow = 1 << job->sliced.n_digits, width = job->sliced.width;
    for (int x = 0; x < width; x++) {
        const float needed =
            max_float(n * (background[x] + threshold * (1 - background[x])) + slack, min_needed);
        biases[x] = (uint16_t)(overflow - (int)min_float(needed, (float)overflow));
    }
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
            bias_row(job, reticle_image_row(&sliced->level->backgrounds[scale], y),
                     job->min_features, biases + (size_t)strip * width);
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
    job->min_features = RETICLE_PM2D_MAX_FEATURES;
    for (int variant = 0; variant < sliced->variants->n_variants; variant++)
        if (pm2d_n_features(sliced->variants, variant) > 0)
            job->min_features =
                min_int(job->min_features, pm2d_n_features(sliced->variants, variant));
    job->n_bands = pm2d_n_bands(sliced, n_threads);
    reticle_parallel_for(n_threads, n_scales * (size_t)job->n_bands, bias_band, job);
    return true;
}

static bool reserve_maps(PeakJob *job, size_t n_slots, ReticleError *error)
{
    const Pm2dSliced *sliced = &job->sliced;
    job->map_stride = (size_t)sliced->width + 2;
    job->map_size = job->map_stride * ((size_t)sliced->height + 2);
    job->is_large = job->map_size > CACHED_PIXELS;
    job->list_size = 8 * (size_t)sliced->strip_height * (size_t)sliced->width;
    return reticle_scratch_reserve_zeroed(&job->scorer->maps, n_slots * job->map_size,
                                          sizeof(float), error) &&
           reticle_scratch_reserve(&job->scorer->passing, n_slots * job->list_size,
                                   sizeof(uint32_t), error);
}

static size_t run_of(const PeakJob *job, const ReticlePm2dPeak *peak)
{
    return 8 * (size_t)peak->variant + (size_t)(peak->y / job->sliced.strip_height);
}

/* Merges the threads' peaks by a counting sort on variant and strip. Within one of those, the peaks
 * were found in row order. */
static bool merge_peaks(const PeakJob *job, int n_slots, ReticlePm2dPeaks *peaks,
                        ReticleError *error)
{
    ReticlePm2dScorer *scorer = job->scorer;
    const size_t n_runs = 8 * (size_t)job->sliced.variants->n_variants;
    size_t *starts =
        reticle_scratch_reserve(&scorer->run_starts, n_runs + 1, sizeof *starts, error);
    if (!starts)
        return false;
    memset(starts, 0, (n_runs + 1) * sizeof *starts);
    for (int slot = 0; slot < n_slots; slot++)
        for (size_t i = 0; i < job->n_peaks[slot]; i++)
            starts[run_of(job, (const ReticlePm2dPeak *)scorer->slot_peaks[slot].data + i) + 1]++;
    for (size_t run = 0; run < n_runs; run++)
        starts[run + 1] += starts[run];

    peaks->n_peaks = starts[n_runs];
    ReticlePm2dPeak *all =
        reticle_scratch_extend(&scorer->peaks, peaks->n_peaks, sizeof *all, error);
    for (int slot = 0; all && slot < n_slots; slot++) {
        const ReticlePm2dPeak *found = scorer->slot_peaks[slot].data;
        for (size_t i = 0; i < job->n_peaks[slot]; i++)
            all[starts[run_of(job, &found[i])]++] = found[i];
    }
    peaks->peaks = all;
    return all != NULL;
}

bool reticle_pm2d_top_peaks(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                            const ReticlePm2dVariants *variants, const ReticlePm2dPeakQuery *query,
                            ReticlePm2dPeaks *peaks, int n_threads, ReticleError *error)
{
    if (!(query->min_score >= 0 && query->min_score <= 1 && query->min_rescored >= 0 &&
          query->min_rescored <= 1))
        return RETICLE_FAIL(error, INVALID, "the thresholds of a peak are not within 0 to 1");
    PeakJob job = {.scorer = scorer,
                   .query = query,
                   .max_passing = query->max_passing ? query->max_passing : SIZE_MAX};
    const int n_slots =
        query->batch_top ? min_int(reticle_parallel_slots(n_threads), variants->n_variants) : 1;
    if (!pm2d_sliced_init(&job.sliced, scorer, level, variants, 0, variants->n_variants, true,
                          error) ||
        !reserve_maps(&job, (size_t)n_slots, error) ||
        !reticle_scratch_extend(&scorer->done, (size_t)variants->n_variants, sizeof(bool), error))
        return false;
    job.done = memset(scorer->done.data, 0, (size_t)variants->n_variants * sizeof(bool));

    *peaks = (ReticlePm2dPeaks){0};
    for (int round = 0; round < PM2D_PEAK_ROUNDS; round++) {
        job.min_rescored = pm2d_raised_threshold(query->min_rescored, round);
        job.n_given_up = 0;
        if (job.sliced.dsp.count && !slice_biases(&job, n_threads, error))
            return false;
        if (query->batch_top)
            reticle_parallel_for(n_threads, (size_t)variants->n_variants, search_variant, &job);
        else
            for (int variant = 0; variant < variants->n_variants; variant++)
                search_in_bands(&job, variant, n_threads);
        if (job.n_given_up == 0)
            break;
        peaks->raised = true;
    }
    if (job.out_of_memory)
        return RETICLE_FAIL(error, NO_MEMORY, "out of memory for the top level's peaks");
    peaks->n_passed = job.n_passed;
    return merge_peaks(&job, n_slots, peaks, error);
}
