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

const EdgeDsp edge_dsp_c = {.probe = probe};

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
