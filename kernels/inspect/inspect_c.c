/* The C reference of the inspection's loops, and the choice of a version for this CPU. */
#include "config.h"
#include "core/cpu.h"
#include "inspect/loops.h"

static void probe(const ReticleImage *frame, InspectProbes *probes)
{
    inspect_probe_with(inspect_sample_plainly, frame, probes);
}

static void warp_row(const ReticleImage *frame, const float *xs, const float *ys,
                     InspectShading shading, uint8_t *out, int n_cells)
{
    inspect_warp_row_with(inspect_sample_plainly, frame, xs, ys, shading, out, n_cells);
}

const InspectDsp inspect_dsp_c = {.probe = probe, .warp_row = warp_row};

void inspect_dsp_init(InspectDsp *dsp)
{
    *dsp = inspect_dsp_c;
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        inspect_dsp_init_avx2(dsp);
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        inspect_dsp_init_avx512(dsp);
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        inspect_dsp_init_neon(dsp);
#endif
}
