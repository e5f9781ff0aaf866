/* The ORC tier of the convolution, which computes the single-precision sums. ORC flushes subnormal
 * numbers to 0. */
#include "conv/conv_dsp.h"

#include <assert.h>

#include "conv_rows.h"

static void convolve(const ConvJob *job, const ConvRun *run)
{
    assert(!job->is_double && (size_t)run->n <= CONV_RUN_SIZE / sizeof(float));
    if (run->centre) {
        conv_dsp_c.convolve[0](job, run);
        return;
    }
    float sums[CONV_RUN_SIZE / sizeof(float)];
    for (int x = 0; x < run->n; x++)
        sums[x] = (float)job->offset;
    const float *taps = run->taps;
    for (int i = 0; i < RETICLE_CONV_TAPS; i += 3)
        conv_orc_add_three(sums, run->pixels[i], run->pixels[i + 1], run->pixels[i + 2], taps[i],
                           taps[i + 1], taps[i + 2], run->n);
    ConvJob rest = *job;
    rest.offset = 0;
    conv_dsp_c.finish[0](&rest, sums, run);
}

void conv_dsp_init_orc(ConvDsp *dsp)
{
    dsp->convolve[0] = convolve;
}
