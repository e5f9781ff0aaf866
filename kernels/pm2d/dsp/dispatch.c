/* Fills the kernel tables for this CPU. */
#include "config.h"
#include "core/cpu.h"
#include "pm2d/dsp/pm2d_dsp.h"
#include "spread_rows.h"

#if HAVE_X86
#define INIT_SIMD(table, dsp)                         \
    do {                                              \
        if (reticle_cpu_flags() & RETICLE_CPU_AVX2)   \
            pm2d_##table##_dsp_init_avx2(dsp);        \
        if (reticle_cpu_flags() & RETICLE_CPU_AVX512) \
            pm2d_##table##_dsp_init_avx512(dsp);      \
    } while (0)
#elif HAVE_NEON
#define INIT_SIMD(table, dsp)                       \
    do {                                            \
        if (reticle_cpu_flags() & RETICLE_CPU_NEON) \
            pm2d_##table##_dsp_init_neon(dsp);      \
    } while (0)
#else
#define INIT_SIMD(table, dsp) ((void)0)
#endif

void pm2d_maps_dsp_init(Pm2dMapsDsp *dsp)
{
    *dsp = pm2d_maps_c;
    if (reticle_cpu_flags() & RETICLE_CPU_ORC)
        dsp->gather_bits = pm2d_orc_gather_bits;
    INIT_SIMD(maps, dsp);
}

void pm2d_score_dsp_init(Pm2dScoreDsp *dsp)
{
    *dsp = pm2d_score_c;
    INIT_SIMD(score, dsp);
}

void pm2d_pose_dsp_init(Pm2dPoseDsp *dsp)
{
    *dsp = pm2d_pose_c;
    INIT_SIMD(pose, dsp);
}
