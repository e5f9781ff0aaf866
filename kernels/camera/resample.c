/* Builds and applies the polyphase filter of resample.h. */
#include "camera/resample.h"

#include <math.h>

#include "camera/rows.h"
#include "core/memory.h"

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
    int16_t *weights = resampler->weights + (size_t)x * (size_t)resampler->n_taps;
    resampler->first[x] = first;
    double total = 0;
    for (int k = 0; k < n; k++)
        total += catmull_rom((start + k - centre) / width);
    /* Rounding the running sum makes the weights add up to exactly 1. */
    double sum = 0;
    long given = 0;
    for (int k = 0; k < n; k++) {
        sum += catmull_rom((start + k - centre) / width);
        const long due = lround(sum / total * (1 << MIX_BITS));
        int16_t *weight = &weights[clamp_int(start + k, 0, n_in - 1) - first];
        *weight = (int16_t)(*weight + due - given);
        given = due;
    }
}

bool resampler_init(Resampler *resampler, int n_in, int n_out, double factor, ReticleError *error)
{
    /* A filter that shrinks is widened, so that it does not alias. */
    const double width = fmax(1 / factor, 1);
    *resampler = (Resampler){.n_out = n_out, .n_taps = min_int((int)ceil(4 * width), n_in)};
    resampler->first = reticle_alloc((size_t)n_out, sizeof(int), error);
    resampler->weights =
        reticle_alloc_zeroed((size_t)n_out, (size_t)resampler->n_taps * sizeof(int16_t), error);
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

ALWAYS_INLINE void resample_row(Resampler resampler, bool is_deep, int n_taps, const void *in,
                                void *out)
{
    const int16_t *weights = resampler.weights;
    for (int x = 0; x < resampler.n_out; x++, weights += n_taps) {
        const ptrdiff_t first = resampler.first[x];
        int32_t sum = 1 << (MIX_BITS - 1);
        for (int k = 0; k < n_taps; k++)
            sum += weights[k] * sample_at(is_deep, in, first + k);
        store_mixed(is_deep, out, x, sum);
    }
}

/* The common numbers of taps get loops of their own, which the compiler unrolls. */
void resampler_run(const Resampler *resampler, ReticleFormat format, const void *in, void *out)
{
    if (format == RETICLE_FORMAT_U16)
        resample_row(*resampler, true, resampler->n_taps, in, out);
    else if (resampler->n_taps == 4)
        resample_row(*resampler, false, 4, in, out);
    else if (resampler->n_taps == 5)
        resample_row(*resampler, false, 5, in, out);
    else
        resample_row(*resampler, false, resampler->n_taps, in, out);
}
