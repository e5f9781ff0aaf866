/* The plain C tier of the spot finder, and the choice of the tier. */
#include "config.h"
#include "core/cpu.h"
#include "spots/tiles.h"

void spots_dsp_init(SpotsDsp *dsp)
{
    const unsigned flags = reticle_cpu_flags();
    *dsp = (SpotsDsp){.threshold_tile = threshold_tile, .add_row_to_totals = add_row_to_totals};
#if HAVE_X86
    if (flags & RETICLE_CPU_AVX2)
        spots_dsp_init_avx2(dsp);
    if (flags & RETICLE_CPU_AVX512)
        spots_dsp_init_avx512(dsp);
#elif HAVE_NEON
    if (flags & RETICLE_CPU_NEON)
        spots_dsp_init_neon(dsp);
#else
    (void)flags;
#endif
}
