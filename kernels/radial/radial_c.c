/* The plain C reference of the radial profile's kernels, and the choice of a tier. */
#include <string.h>

#include "config.h"
#include "core/cpu.h"
#include "core/pixel.h"
#include "radial/radial_dsp.h"

ALWAYS_INLINE void add_row(ReticleFormat format, const RadialRow *row, const RadialLimits *limits,
                           RadialSum *sums)
{
    const ReticleValidRange range = limits->range;
    memset(row->counted, 0, divide_up((size_t)row->width, RADIAL_WORD_BITS) * sizeof(uint64_t));
    for (int x = 0; x < row->width; x++) {
        const int word = x / RADIAL_WORD_BITS;
        const uint64_t bit = (uint64_t)1 << x % RADIAL_WORD_BITS;
        const double value = pixel_read(format, row->pixels, x);
        if (!(row->open[word] & bit) || !reticle_is_valid(range, value))
            continue;
        row->counted[word] |= bit;
        if (format < RETICLE_N_INTEGER_FORMATS)
            sums[row->bins[x]].integer += (int64_t)value;
        else
            sums[row->bins[x]].real += value;
    }
}

#define DEFINE_ADD_ROW(name)                                                                      \
    static void add_row_##name(const RadialRow *row, const RadialLimits *limits, RadialSum *sums) \
    {                                                                                             \
        add_row(RETICLE_FORMAT_##name, row, limits, sums);                                        \
    }
DEFINE_ADD_ROW(U8)
DEFINE_ADD_ROW(U16)
DEFINE_ADD_ROW(U32)
DEFINE_ADD_ROW(S8)
DEFINE_ADD_ROW(S16)
DEFINE_ADD_ROW(S32)
DEFINE_ADD_ROW(F32)
DEFINE_ADD_ROW(F64)

const RadialDsp radial_dsp_c = {{add_row_U8, add_row_U16, add_row_U32, add_row_S8, add_row_S16,
                                 add_row_S32, add_row_F32, add_row_F64}};

void radial_dsp_init(RadialDsp *dsp)
{
    *dsp = radial_dsp_c;
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        radial_dsp_init_avx2(dsp);
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        radial_dsp_init_avx512(dsp);
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        radial_dsp_init_neon(dsp);
#endif
}
