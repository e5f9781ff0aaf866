/* The C reference of the probe kernel, and the choice of a version for this CPU. */
#include "edges/probe.h"

#include <assert.h>

#include "config.h"
#include "core/cpu.h"

static void probe(const ReticleImage *grey, EdgeProbes *probes)
{
    assert(probes->n <= EDGE_MAX_PROBES && probes->reach <= EDGE_MAX_REACH);
    edge_probe(grey, probes);
}

static void warp_row(const ReticleImage *grey, const float *xs, const float *ys, uint8_t *out,
                     int n)
{
    for (int i = 0; i < n; i++) {
        const int cell = i / EDGE_WARP_CELL;
        const float along = (float)(i % EDGE_WARP_CELL) / EDGE_WARP_CELL;
        out[i] = (uint8_t)(edge_sample(grey, xs[cell] + along * (xs[cell + 1] - xs[cell]),
                                       ys[cell] + along * (ys[cell + 1] - ys[cell])) +
                           0.5F);
    }
}

const EdgeDsp edge_dsp_c = {.probe = probe, .warp_row = warp_row};

void edge_probe_deep(const ReticleImage *grey, EdgeProbes *probes)
{
    assert(probes->n <= EDGE_MAX_PROBES && probes->reach <= EDGE_MAX_REACH);
    for (int i = 0; i < probes->n; i++)
        edge_probe_point(true, grey, probes, i);
}

void edge_dsp_init(EdgeDsp *dsp)
{
    *dsp = edge_dsp_c;
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        edge_dsp_init_avx2(dsp);
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        edge_dsp_init_avx512(dsp);
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        edge_dsp_init_neon(dsp);
#endif
}
