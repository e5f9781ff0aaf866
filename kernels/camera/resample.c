/* Builds the polyphase filter of resample.h. */
#include "camera/resample.h"

#include <math.h>

#include "core/memory.h"
#include "core/util.h"

static double catmull_rom(double distance)
{
    const double t = fabs(distance);
    if (t < 1)
        return (1.5 * t - 2.5) * t * t + 1;
    if (t < 2)
        return ((-0.5 * t + 2.5) * t - 4) * t + 2;
    return 0;
}

/* Sets the taps of the output pixel `x`. `width` is the filter's unit in input pixels. Taps beyond
 * the row's ends are added to its end pixels. */
static void set_taps(Resampler *resampler, int x, double centre, double width, int n_in)
{
    const int n = (int)ceil(4 * width), start = (int)floor(centre - 2 * width) + 1;
    const int first = clamp_int(start, 0, n_in - resampler->n_taps);
    resampler->first[x] = first;
    double total = 0;
    for (int k = 0; k < n; k++)
        total += catmull_rom((start + k - centre) / width);
    /* Rounding the running sum makes the weights add up to exactly 1. */
    double sum = 0;
    long given = 0;
    for (int k = 0; k < n; k++) {
        sum += catmull_rom((start + k - centre) / width);
        const long due = lround(sum / total * (1 << RESAMPLE_BITS));
        int16_t *weight = resampler_weight(resampler, x, clamp_int(start + k, 0, n_in - 1) - first);
        *weight = (int16_t)(*weight + due - given);
        given = due;
    }
}

bool resampler_init(Resampler *resampler, int n_in, int n_out, double factor, ReticleError *error)
{
    /* A filter that shrinks is widened, so that it does not alias. */
    const double width = fmax(1 / factor, 1);
    const int n_taps = 4 * (int)ceil(width);
    *resampler = (Resampler){.n_out = n_out, .n_taps = min_int(n_taps, n_in)};
    resampler->first = reticle_alloc((size_t)n_out, sizeof(int), error);
    resampler->weights =
        reticle_alloc_zeroed((size_t)n_out, (size_t)n_taps * sizeof(int16_t), error);
    if (!resampler->first || !resampler->weights) {
        resampler_clear(resampler);
        return false;
    }
    for (int x = 0; x < n_out; x++)
        set_taps(resampler, x, resample_coordinate(x, 1 / factor), width, n_in);
    return true;
}

void resampler_clear(Resampler *resampler)
{
    reticle_free(resampler->first);
    reticle_free(resampler->weights);
    *resampler = (Resampler){0};
}
