/* The plain C reference of the fold's kernels, and the function that fills their table. */
#include "fold/fold_dsp.h"

#include <assert.h>

#include "config.h"
#include "core/cpu.h"
#include "core/util.h"

#define DEFINE_KERNELS(suffix, Pixel)                                                            \
    static void add_##suffix(FoldRun run, const void *const *frames, int n_frames, size_t first, \
                             size_t end, ReticleSentinel sentinel)                               \
    {                                                                                            \
        assert(first <= end && n_frames <= FOLD_MAX_BATCH);                                      \
        for (int frame = 0; frame < n_frames; frame++) {                                         \
            for (size_t i = first; i < end; i++) {                                               \
                const Pixel value = ((const Pixel *)frames[frame])[i];                           \
                if (sentinel.enabled && value == sentinel.value)                                 \
                    continue;                                                                    \
                run.sum[i] += value;                                                             \
                run.count[i]++;                                                                  \
                const Pixel max = ((Pixel *)run.max)[i];                                         \
                ((Pixel *)run.max)[i] = value > max ? value : max;                               \
            }                                                                                    \
        }                                                                                        \
    }                                                                                            \
                                                                                                 \
    static void merge_##suffix(FoldRun run, FoldRun other, size_t first, size_t end)             \
    {                                                                                            \
        assert(first <= end);                                                                    \
        for (size_t i = first; i < end; i++) {                                                   \
            run.sum[i] = (int64_t)((uint64_t)run.sum[i] + (uint64_t)other.sum[i]);               \
            run.count[i] += other.count[i];                                                      \
            const Pixel value = ((Pixel *)other.max)[i], max = ((Pixel *)run.max)[i];            \
            ((Pixel *)run.max)[i] = value > max ? value : max;                                   \
        }                                                                                        \
    }

DEFINE_KERNELS(u8, uint8_t)
DEFINE_KERNELS(u16, UnalignedU16)
DEFINE_KERNELS(u32, UnalignedU32)
DEFINE_KERNELS(s8, int8_t)
DEFINE_KERNELS(s16, UnalignedS16)
DEFINE_KERNELS(s32, UnalignedS32)

const FoldDsp fold_dsp_c = {
    {add_u8, add_u16, add_u32, add_s8, add_s16, add_s32},
    {merge_u8, merge_u16, merge_u32, merge_s8, merge_s16, merge_s32},
};

void fold_dsp_init(FoldDsp *dsp)
{
    const unsigned flags = reticle_cpu_flags();
    *dsp = fold_dsp_c;
    if (flags & RETICLE_CPU_ORC)
        fold_dsp_init_orc(dsp);
#if HAVE_X86
    if (flags & RETICLE_CPU_AVX2)
        fold_dsp_init_avx2(dsp);
    if (flags & RETICLE_CPU_AVX512)
        fold_dsp_init_avx512(dsp);
#endif
}
