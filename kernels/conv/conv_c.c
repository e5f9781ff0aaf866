/* The row kernels for the baseline instruction set, and the function that fills their table. The
 * reference that defines the results is patch.h. */
#include "config.h"
#include "conv/conv_dsp.h"
#include "core/cpu.h"

#define TEMPLATE_FILE "conv/rows.h"
#include "conv/precisions.h"

const ConvDsp conv_dsp_c = {CONV_ROW_KERNELS};

bool conv_dsp_init(ConvDsp *dsp)
{
    const unsigned flags = reticle_cpu_flags();
    *dsp = conv_dsp_c;
    if (flags & RETICLE_CPU_ORC)
        conv_dsp_init_orc(dsp);
#if HAVE_X86
    if (flags & RETICLE_CPU_AVX2)
        conv_dsp_init_avx2(dsp);
    if (flags & RETICLE_CPU_AVX512)
        conv_dsp_init_avx512(dsp);
#elif HAVE_NEON
    if (flags & RETICLE_CPU_NEON)
        conv_dsp_init_neon(dsp);
#endif
    return flags != 0;
}
