/* Chooses the probe kernel for this CPU. */
#include "edges/probe.h"

#include "config.h"
#include "core/cpu.h"

const EdgeDsp edge_dsp_c = {.probe = edge_probe};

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
