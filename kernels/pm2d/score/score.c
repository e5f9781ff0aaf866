/* Computes whole score maps, and the maximum of each variant's map. */
#include "pm2d/score.h"

#include "core/util.h"
#include "pm2d/score/sliced.h"

typedef struct {
    Pm2dSliced sliced;
    bool rescore;
    const ReticleImage *scores; /* NULL if only maxima are wanted */
    float *maxima;              /* by task */
    int variant, n_bands;       /* set when each task is a band of one variant */
} ScoreJob;

typedef struct {
    const ScoreJob *job;
    int variant;
    float maximum;
} Scoring;

static void score_hits(void *context, int x, int y, const uint16_t *hits, int n)
{
    Scoring *scoring = context;
    const ScoreJob *job = scoring->job;
    float unwanted[PM2D_CHUNK];
    float *scores = job->scores ? (float *)reticle_image_row(job->scores, y) + x : unwanted;
    const float *background =
        job->rescore ? pm2d_background_row(&job->sliced, scoring->variant, y) + x : NULL;
    const int n_features = max_int(pm2d_n_features(job->sliced.variants, scoring->variant), 1);
    scoring->maximum = max_float(
        scoring->maximum, job->sliced.dsp.score_row(hits, n_features, background, scores, n));
}

/* Scores one band of a variant. Returns its maximum, or -1 if the variant has no features. */
static float score_band(const ScoreJob *job, int variant, Pm2dBand band)
{
    Scoring scoring = {job, variant, 0};
    pm2d_for_all_hits(&job->sliced, variant, band, score_hits, &scoring);
    return pm2d_n_features(job->sliced.variants, variant) > 0 ? scoring.maximum : -1;
}

static void band_task(void *context, size_t band, int slot)
{
    const ScoreJob *job = context;
    job->maxima[band] = score_band(job, job->variant, pm2d_band(&job->sliced, band, job->n_bands));
}

static void variant_task(void *context, size_t variant, int slot)
{
    const ScoreJob *job = context;
    job->maxima[variant] = score_band(job, (int)variant, pm2d_band(&job->sliced, 0, 1));
}

static float score_in_bands(ScoreJob job, int variant, int n_threads)
{
    float maxima[RETICLE_MAX_THREADS], maximum = -1;
    job.maxima = maxima;
    job.variant = variant;
    job.n_bands = pm2d_n_bands(&job.sliced, n_threads);
    reticle_parallel_for(n_threads, (size_t)job.n_bands, band_task, &job);
    for (int band = 0; band < job.n_bands; band++)
        maximum = max_float(maximum, maxima[band]);
    return maximum;
}

static bool make_map(ScoreJob job, ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                     const ReticlePm2dVariants *variants, int variant, int n_threads,
                     ReticleError *error)
{
    if (!pm2d_check_score_map(&level->spread, job.scores, error) ||
        !pm2d_sliced_init(&job.sliced, scorer, level, variants, variant, variant + 1, job.rescore,
                          error))
        return false;
    score_in_bands(job, variant, n_threads);
    return true;
}

bool reticle_pm2d_score(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                        const ReticlePm2dVariants *variants, int variant,
                        const ReticleImage *scores, int n_threads, ReticleError *error)
{
    return make_map((ScoreJob){.scores = scores}, scorer, level, variants, variant, n_threads,
                    error);
}

bool reticle_pm2d_rescored(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                           const ReticlePm2dVariants *variants, int variant,
                           const ReticleImage *scores, int n_threads, ReticleError *error)
{
    return make_map((ScoreJob){.scores = scores, .rescore = true}, scorer, level, variants, variant,
                    n_threads, error);
}

bool reticle_pm2d_top_max(ReticlePm2dScorer *scorer, const ReticlePm2dLevel *level,
                          const ReticlePm2dVariants *variants, bool batch_top, float *maxima,
                          int n_threads, ReticleError *error)
{
    ScoreJob job = {.rescore = true, .maxima = maxima};
    if (!pm2d_sliced_init(&job.sliced, scorer, level, variants, 0, variants->n_variants, true,
                          error))
        return false;
    if (batch_top)
        reticle_parallel_for(n_threads, (size_t)variants->n_variants, variant_task, &job);
    else
        for (int variant = 0; variant < variants->n_variants; variant++)
            maxima[variant] = score_in_bands(job, variant, n_threads);
    return true;
}
