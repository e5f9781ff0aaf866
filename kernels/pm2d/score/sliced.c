/* Checks the arguments of scoring, slices a level into bit planes, and counts hits. */
#include "pm2d/score/sliced.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

ReticlePm2dScorer *reticle_pm2d_scorer_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticlePm2dScorer), error);
}

void reticle_pm2d_scorer_free(ReticlePm2dScorer *scorer)
{
    if (!scorer)
        return;
    ReticleScratch *blocks[] = {&scorer->planes,  &scorer->offsets,   &scorer->first_offsets,
                                &scorer->biases,  &scorer->bias_rows, &scorer->maps,
                                &scorer->passing, &scorer->variants,  &scorer->peaks};
    for (size_t i = 0; i < N_ELEMENTS(blocks); i++)
        reticle_scratch_clear(blocks[i]);
    for (int slot = 0; slot < RETICLE_MAX_THREADS; slot++)
        reticle_scratch_clear(&scorer->slot_peaks[slot]);
    reticle_free(scorer);
}

static bool is_wide(const Pm2dSliced *sliced)
{
    return sliced->level->spread.format == RETICLE_FORMAT_U16;
}

/* Returns false for a feature that misses at every position, and so need not be counted. */
static bool can_hit(const Pm2dSliced *sliced, int feature)
{
    const ReticlePm2dVariants *variants = sliced->variants;
    return sliced->level->bit_active >> variants->bin[feature] & 1 &&
           abs(variants->dx[feature]) < sliced->width &&
           abs(variants->dy[feature]) < sliced->height;
}

bool pm2d_check_features(const ReticlePm2dVariants *variants, int variant, ReticleFormat form,
                         ReticleError *error)
{
    const int n = pm2d_n_features(variants, variant), n_bins = form == RETICLE_FORMAT_U16 ? 16 : 8;
    if (n < 0 || n > RETICLE_PM2D_MAX_FEATURES)
        return RETICLE_FAIL(error, INVALID, "variant %d has %d features; the limit is %d", variant,
                            n, RETICLE_PM2D_MAX_FEATURES);
    uint8_t bins = 0;
    for (int i = 0; i < n; i++)
        bins |= variants->bin[variants->offsets[variant] + i];
    if (bins >= n_bins)
        return RETICLE_FAIL(error, INVALID, "variant %d names a bin past the %d that there are",
                            variant, n_bins);
    return true;
}

bool pm2d_check_score_map(const ReticleImage *spread, const ReticleImage *scores,
                          ReticleError *error)
{
    if (scores->width < spread->width || scores->height < spread->height)
        return RETICLE_FAIL(error, INVALID,
                            "a score map of %dx%d is too small for a level of %dx%d", scores->width,
                            scores->height, spread->width, spread->height);
    return true;
}

static bool check_variant(const Pm2dSliced *sliced, int variant, bool needs_backgrounds,
                          ReticleError *error)
{
    if (needs_backgrounds && sliced->variants->scale_index[variant] >= sliced->level->n_scales)
        return RETICLE_FAIL(error, INVALID, "variant %d names a scale that has no background",
                            variant);
    return pm2d_check_features(sliced->variants, variant, sliced->level->spread.format, error);
}

/* Builds the bit planes, with margins for features up to `reach_x` and `reach_y` pixels away. */
static bool slice_level(Pm2dSliced *sliced, ReticlePm2dScorer *scorer, int reach_x, int reach_y,
                        size_t *plane_size, ReticleError *error)
{
    const size_t n_bins = is_wide(sliced) ? 16 : 8;
    sliced->stride = sliced->width + reach_x;
    const size_t start =
        round_up((size_t)reach_x, RETICLE_ALIGNMENT) + (size_t)reach_y * (size_t)sliced->stride;
    /* A plane size of an odd number of cache lines keeps the planes out of each other's cache
     * sets. */
    *plane_size =
        round_up(start + (size_t)(sliced->strip_height + reach_y) * (size_t)sliced->stride +
                     (size_t)reach_x + PM2D_OVERRUN,
                 RETICLE_ALIGNMENT) |
        RETICLE_ALIGNMENT;
    /* One more plane, of zeros, serves the features that cannot hit, and the dummy ones that pad a
     * variant to whole groups. */
    uint8_t *planes = reticle_scratch_reserve(&scorer->planes, n_bins + 1, *plane_size, error);
    if (!planes)
        return false;
    memset(planes, 0, (n_bins + 1) * *plane_size);
    sliced->origin = planes + start;

    for (int row = -reach_y; row < sliced->strip_height + reach_y; row++) {
        const void *rows[8];
        for (int strip = 0; strip < 8; strip++) {
            const int y = strip * sliced->strip_height + row;
            rows[strip] =
                y >= 0 && y < sliced->height ? reticle_image_row(&sliced->level->spread, y) : NULL;
        }
        sliced->dsp.slice[is_wide(sliced)](rows, planes + start + (ptrdiff_t)row * sliced->stride,
                                           *plane_size, sliced->width);
    }
    return true;
}

/* Returns the largest magnitude of `n` offsets. */
static int reach_of(const int16_t *offsets, int n)
{
    int16_t low = 0, high = 0;
    for (int i = 0; i < n; i++) {
        low = (int16_t)(offsets[i] < low ? offsets[i] : low);
        high = (int16_t)(offsets[i] > high ? offsets[i] : high);
    }
    return max_int(-low, high);
}

/* Slices the level, and converts each variant's features to byte offsets into the planes. */
static bool slice_variants(Pm2dSliced *sliced, ReticlePm2dScorer *scorer, int first, int end,
                           ReticleError *error)
{
    const ReticlePm2dVariants *variants = sliced->variants;
    const int start = variants->offsets[first], n_features = variants->offsets[end] - start;
    const int reach_x = reach_of(variants->dx + start, n_features),
              reach_y = reach_of(variants->dy + start, n_features);
    size_t plane_size;
    const size_t max_offsets = (size_t)n_features + (size_t)(end - first) * PM2D_FEATURE_GROUP;
    if (!slice_level(sliced, scorer, min_int(reach_x, sliced->width),
                     min_int(reach_y, sliced->height), &plane_size, error) ||
        !reticle_scratch_reserve(&scorer->offsets, max_offsets, sizeof(ptrdiff_t), error) ||
        !reticle_scratch_reserve(&scorer->first_offsets, (size_t)end + 1, sizeof(size_t), error))
        return false;

    ptrdiff_t *offsets = scorer->offsets.data;
    size_t *first_offsets = scorer->first_offsets.data, n = 0;
    const ptrdiff_t zeros = (ptrdiff_t)plane_size * (is_wide(sliced) ? 16 : 8);
    const unsigned all_bins = is_wide(sliced) ? UINT16_MAX : UINT8_MAX;
    const bool all_can_hit = reach_x < sliced->width && reach_y < sliced->height &&
                             (sliced->level->bit_active & all_bins) == all_bins;
    for (int variant = first; variant < end; variant++) {
        first_offsets[variant] = n;
        const int own = variants->offsets[variant], n_own = pm2d_n_features(variants, variant);
        sliced->dsp.locate(variants->dx + own, variants->dy + own, variants->bin + own,
                           sliced->stride, plane_size, offsets + n, n_own);
        for (int i = 0; i < n_own && !all_can_hit; i++)
            if (!can_hit(sliced, own + i))
                offsets[n + (size_t)i] = zeros;
        n += (size_t)n_own;
        while (n % PM2D_FEATURE_GROUP)
            offsets[n++] = zeros;
    }
    first_offsets[end] = n;
    sliced->offsets = offsets;
    sliced->first_offsets = first_offsets;
    return true;
}

bool pm2d_sliced_init(Pm2dSliced *sliced, ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                      const ReticlePm2dVariants *variants, int first, int end,
                      bool needs_backgrounds, ReticleError *error)
{
    if (first < 0 || end > variants->n_variants)
        return RETICLE_FAIL(error, INVALID, "there is no variant %d among %d", first,
                            variants->n_variants);
    if (!reticle_image_check_size(level->spread.width, level->spread.height, error))
        return false;
    *sliced = (Pm2dSliced){
        .level = level,
        .variants = variants,
        .width = level->spread.width,
        .height = level->spread.height,
        .strip_height = (level->spread.height + 7) / 8,
        .n_digits = PM2D_MIN_DIGITS,
    };
    for (int variant = first; variant < end; variant++) {
        if (!check_variant(sliced, variant, needs_backgrounds, error))
            return false;
        while (pm2d_n_features(variants, variant) > 1 << (sliced->n_digits - 1))
            sliced->n_digits++;
    }
    pm2d_score_dsp_init(&sliced->dsp);
    return !sliced->dsp.count || slice_variants(sliced, scorer, first, end, error);
}

int pm2d_n_bands(const Pm2dSliced *sliced, int n_threads)
{
    return min_int(reticle_parallel_slots(n_threads), sliced->strip_height);
}

Pm2dBand pm2d_band(const Pm2dSliced *sliced, size_t index, int n_bands)
{
    assert(index < (size_t)n_bands);
    const size_t rows = (size_t)sliced->strip_height;
    return (Pm2dBand){(int)(index * rows / (size_t)n_bands),
                      (int)((index + 1) * rows / (size_t)n_bands)};
}

int pm2d_hits_at(const Pm2dSliced *sliced, int variant, int n, int x, int y)
{
    const ReticlePm2dVariants *variants = sliced->variants;
    const ReticleImage *spread = &sliced->level->spread;
    int hits = 0;
    for (int i = variants->offsets[variant]; i < variants->offsets[variant] + n; i++) {
        const int u = x + variants->dx[i], v = y + variants->dy[i];
        if (!reticle_rect_contains(reticle_image_bounds(spread), u, v))
            continue;
        const void *row = reticle_image_row(spread, v);
        const int bits =
            is_wide(sliced) ? ((const UnalignedU16 *)row)[u] : ((const uint8_t *)row)[u];
        hits += (bits & sliced->level->bit_active) >> variants->bin[i] & 1;
    }
    return hits;
}

static void count(const Pm2dSliced *sliced, int variant, size_t first_byte, int n_bytes,
                  Pm2dCounts *counts)
{
    const size_t first = sliced->first_offsets[variant];
    counts->n_digits = sliced->n_digits;
    sliced->dsp.count(sliced->origin + first_byte, sliced->offsets + first,
                      (int)(sliced->first_offsets[variant + 1] - first), n_bytes, counts);
}

static void hits_by_definition(const Pm2dSliced *sliced, int variant, int x, int y, uint16_t *hits,
                               int n)
{
    const ReticlePm2dVariants *variants = sliced->variants;
    memset(hits, 0, (size_t)n * sizeof *hits);
    for (int i = variants->offsets[variant]; i < variants->offsets[variant + 1]; i++) {
        const int row = y + variants->dy[i], shift = x + variants->dx[i];
        const int first = max_int(0, -shift), end = min_int(n, sliced->width - shift);
        if (!can_hit(sliced, i) || row < 0 || row >= sliced->height || first >= end)
            continue;
        const ReticleImage inside =
            reticle_image_crop(&sliced->level->spread, first + shift, row, end - first, 1);
        sliced->dsp.add_hits[is_wide(sliced)](inside.data, variants->bin[i], hits + first,
                                              end - first);
    }
}

void pm2d_for_all_hits(const Pm2dSliced *sliced, int variant, Pm2dBand band, Pm2dHitsSink sink,
                       void *context)
{
    assert(band.first >= 0 && band.end <= sliced->strip_height);
    Pm2dCounts counts;
    uint16_t hits[PM2D_CHUNK];
    for (int row = band.first; row < band.end; row++) {
        for (int x = 0; x < sliced->width; x += PM2D_CHUNK) {
            const int n = min_int(PM2D_CHUNK, sliced->width - x);
            if (sliced->dsp.count)
                count(sliced, variant, (size_t)row * (size_t)sliced->stride + (size_t)x, n,
                      &counts);
            for (int strip = 0, y = row; y < sliced->height; strip++, y += sliced->strip_height) {
                if (sliced->dsp.count)
                    sliced->dsp.unslice(&counts, strip, hits, n);
                else
                    hits_by_definition(sliced, variant, x, y, hits, n);
                sink(context, x, y, hits, n);
            }
        }
    }
}
