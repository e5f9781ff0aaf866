/* A contour's roughness at a point is its distance from a smooth curve through its neighbours. */
#include "pm2d/train/roughness.h"

#include <math.h>

#include "core/util.h"
#include "edges/chains.h"
#include "pm2d/train/tuning.h"

/* Returns the roughness at the middle of a run of 4 * ROUGHNESS_STRIDE + 1 points, in pixels. The
 * smooth curve is the cubic through the four other points at that stride, so an arc has none. */
static float roughness_at(const Edge *run)
{
    const size_t stride = ROUGHNESS_STRIDE;
    const Edge *a = run, *b = a + stride, *middle = b + stride, *c = middle + stride,
               *d = c + stride;
    const float x = (4 * (b->x + c->x) - a->x - d->x) / 6,
                y = (4 * (b->y + c->y) - a->y - d->y) / 6;
    const float chord_x = c->x - b->x, chord_y = c->y - b->y;
    return ((middle->x - x) * chord_y - (middle->y - y) * chord_x) /
           max_float(sqrtf(chord_x * chord_x + chord_y * chord_y), 1);
}

/* Writes the roughness along each long chain, one after the other. Returns how many values that
 * gives. `run` is scratch for one chain. */
static int measure_chains(const EdgeChains *chains, Edge *run, float *roughness)
{
    int n = 0;
    for (int head = 0; head < chains->n; head++) {
        if (chains->chain[head].head != head || chains->chain[head].length < ROUGHNESS_MIN_LENGTH)
            continue;
        int length = 0, point = head;
        do {
            run[length++] = chains->edges[point];
            point = chains->next[point];
        } while (point >= 0 && point != head);
        for (int i = 0; i + 4 * ROUGHNESS_STRIDE < length; i++)
            roughness[n++] = roughness_at(run + i);
    }
    return n;
}

/* Returns the highest autocorrelation of the values at a lag that a tooth can have. */
static float periodicity_of(const float *values, int n)
{
    float energy = 0, best = 0;
    for (int i = 0; i < n; i++)
        energy += values[i] * values[i];
    for (int lag = ROUGHNESS_STRIDE; lag <= ROUGHNESS_MAX_PERIOD && lag < n / 2; lag++) {
        float sum = 0;
        for (int i = lag; i < n; i++)
            sum += values[i] * values[i - lag];
        best = max_float(best, sum / energy);
    }
    return best;
}

bool pm2d_is_ragged(const EdgeContours *contours, const ReticleImage *grey, bool *is_ragged,
                    ReticleError *error)
{
    EdgeChains chains = {0};
    Edge *run = reticle_alloc((size_t)contours->n, sizeof *run, error);
    float *roughness = reticle_alloc((size_t)contours->n, sizeof *roughness, error);
    const bool linked =
        run && roughness && edge_link_chains(contours, grey->width, grey->height, &chains, error);
    if (linked) {
        const int n = measure_chains(&chains, run, roughness);
        int n_rough = 0;
        for (int i = 0; i < n; i++)
            n_rough += fabsf(roughness[i]) >= ROUGHNESS_MIN_DISTANCE;
        *is_ragged = (float)n > ROUGHNESS_MIN_MEASURED * (float)contours->n &&
                     (float)n_rough > ROUGHNESS_MIN_FRACTION * (float)n &&
                     periodicity_of(roughness, n) < ROUGHNESS_MAX_PERIODICITY;
    }
    edge_chains_clear(&chains);
    reticle_free(run);
    reticle_free(roughness);
    return linked;
}
