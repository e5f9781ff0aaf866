/* The plain C reference of scoring. */
#include "core/util.h"
#include "pm2d/dsp/pm2d_dsp.h"

static void add_hits_unsigned(const void *bits, int bin, uint16_t *hits, int n)
{
    const uint8_t bit = (uint8_t)(1U << bin);
    for (int x = 0; x < n; x++)
        hits[x] += (((const uint8_t *)bits)[x] & bit) != 0;
}

static void add_hits_signed(const void *bits, int bin, uint16_t *hits, int n)
{
    const uint16_t bit = (uint16_t)(1U << bin);
    for (int x = 0; x < n; x++)
        hits[x] += (((const UnalignedU16 *)bits)[x] & bit) != 0;
}

static float score_row(const uint16_t *hits, int n_features, const float *background, float *scores,
                       int n)
{
    float maximum = 0;
    for (int x = 0; x < n; x++) {
        const float score = (float)hits[x] / (float)n_features;
        scores[x] = background ? pm2d_rescore(score, background[x]) : score;
        maximum = max_float(maximum, scores[x]);
    }
    return maximum;
}

static void best_entries(const Pm2dEntries *map, size_t stride, const size_t *at, Pm2dEntries *best,
                         int n)
{
    for (int i = 0; i < n; i++) {
        Pm2dEntries largest = {0};
        for (size_t k = 0; k < 9; k++) {
            const uint32_t *entries = map[at[i] + k / 3 * stride + k % 3].by_angle;
            for (int angle = 0; angle < 4; angle++)
                if (entries[angle] > largest.by_angle[angle])
                    largest.by_angle[angle] = entries[angle];
        }
        best[i] = largest;
    }
}

const Pm2dScoreDsp pm2d_score_c = {.add_hits = {add_hits_unsigned, add_hits_signed},
                                   .score_row = score_row,
                                   .best_entries = best_entries};
