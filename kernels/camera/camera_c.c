/* The C reference of the converter's row kernels, and the choice of a tier. */
#include "camera/rows.h"
#include "config.h"
#include "core/cpu.h"

const CameraDsp camera_dsp_c = {
    .mix_packed = {mix_packed8, mix_packed16},
    .mix_planar = {mix_planar8, mix_planar16},
    .mix_bayer = {mix_bayer8, mix_bayer16},
    .blend_rows = blend_rows,
    .double_row = double_row,
    .resample = {resample8, resample16},
};

const CameraDsp *camera_dsp_choose(void)
{
#if HAVE_X86
    if (reticle_cpu_flags() & RETICLE_CPU_AVX512)
        return &camera_dsp_avx512;
    if (reticle_cpu_flags() & RETICLE_CPU_AVX2)
        return &camera_dsp_avx2;
#elif HAVE_NEON
    if (reticle_cpu_flags() & RETICLE_CPU_NEON)
        return &camera_dsp_neon;
#endif
    return &camera_dsp_c;
}
