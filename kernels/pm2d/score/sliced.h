/* Counts a variant's hits, for the public scoring kernels. The C and ORC tiers follow the
 * definition, and the vector tiers use this bit-sliced layout.
 *
 * The level is cut into 8 horizontal strips. There is one plane per bin, in which bit k of a byte
 * belongs to strip k:
 *
 *     plane[bin][row][x], bit k  =  bit `bin` of spread(x, k * strip_height + row)
 *
 * `row` runs past both ends of the strip, and each row is followed by zeros, as far as any feature
 * reaches. A feature's shift is then a byte offset, and a vector loaded there holds its hits at 8
 * positions a byte. Counts are kept the same way, one plane per binary digit.
 *
 * Each thread takes a band: a range of `row`, in all strips at once. */
#pragma once

#include "core/memory.h"
#include "core/parallel.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "pm2d/score.h"

struct ReticlePm2dScorer {
    ReticleScratch planes, offsets, first_offsets;                    /* sliced.c */
    ReticleScratch biases, bias_rows, maps, passing, variants, peaks; /* peaks.c */
    ReticleScratch slot_peaks[RETICLE_MAX_THREADS];
};

/* A level and some variants, prepared for counting. */
typedef struct {
    Pm2dScoreDsp dsp;
    const ReticlePm2dLevel *level;
    const ReticlePm2dVariants *variants;
    int width, height, strip_height;
    int n_digits; /* no variant has more than 2^(n_digits - 1) features */

    /* Only the tiers that slice set the rest. */
    int stride;
    const uint8_t *origin;       /* plane 0, row 0, x 0 */
    const ptrdiff_t *offsets;    /* from `origin` to each feature, padded to whole groups */
    const size_t *first_offsets; /* by variant: its first index in `offsets` */
} Pm2dSliced;

/* Fails if a variant has too many features, or names a bin that a bitmap of this format lacks. */
bool pm2d_check_features(const ReticlePm2dVariants *variants, int variant, ReticleFormat form,
                         ReticleError *error);

/* Fails if `scores` cannot hold a score for each position of `spread`. */
bool pm2d_check_score_map(const ReticleImage *spread, const ReticleImage *scores,
                          ReticleError *error);

/* Checks the arguments, and prepares the variants from `first` up to `end`. */
bool pm2d_sliced_init(Pm2dSliced *sliced, ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                      const ReticlePm2dVariants *variants, int first, int end,
                      bool needs_backgrounds, ReticleError *error);

static inline int pm2d_n_features(const ReticlePm2dVariants *variants, int variant)
{
    return variants->offsets[variant + 1] - variants->offsets[variant];
}

static inline const float *pm2d_background_row(const Pm2dSliced *sliced, int variant, int y)
{
    return reticle_image_row(&sliced->level->backgrounds[sliced->variants->scale_index[variant]],
                             y);
}

/* Returns how many of a variant's first `n` features hit at a position. */
int pm2d_hits_at(const Pm2dSliced *sliced, int variant, int n, int x, int y);

/* A band: the rows from `first` up to `end` of every strip. */
typedef struct {
    int first, end;
} Pm2dBand;

int pm2d_n_bands(const Pm2dSliced *sliced, int n_threads);
Pm2dBand pm2d_band(const Pm2dSliced *sliced, size_t index, int n_bands);

/* Receives the hits of `n` positions of one row, from (x, y) on. `n` is at most PM2D_CHUNK. */
typedef void (*Pm2dHitsSink)(void *context, int x, int y, const uint16_t *hits, int n);

/* Gives the sink a variant's hits at every position of a band. */
void pm2d_for_all_hits(const Pm2dSliced *sliced, int variant, Pm2dBand band, Pm2dHitsSink sink,
                       void *context);
