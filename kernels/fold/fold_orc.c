/* The ORC tier of the fold. It runs the programs of fold_rows.orc on one frame after another, while
 * the run's part of the projection stays in the cache. */
#include "fold/fold_dsp.h"

#include <assert.h>

#include "fold_rows.h"

#define DEFINE_ADD(suffix, Pixel)                                                                \
    static uint64_t add_##suffix(FoldRun run, const void *const *frames, int n_frames,           \
                                 size_t first, size_t end, const FoldLimits *limits)             \
    {                                                                                            \
        const ReticleSentinel sentinel = limits->range.sentinel;                                 \
        assert(first <= end && end - first <= INT32_MAX);                                        \
        for (int frame = 0; frame < n_frames; frame++) {                                         \
            /* ORC needs pixels at their natural alignment. */                                   \
            if ((uintptr_t)frames[frame] % sizeof(Pixel) != 0)                                   \
                fold_dsp_c.add[RETICLE_FORMAT_##suffix](run, frames + frame, 1, first, end,      \
                                                        limits);                                 \
            else                                                                                 \
                fold_orc_add_##suffix(run.sum + first, run.count + first,                        \
                                      (Pixel *)run.max + first,                                  \
                                      (const Pixel *)frames[frame] + first, (int)sentinel.value, \
                                      sentinel.enabled ? -1 : 0, (int)(end - first));            \
        }                                                                                        \
        return 0;                                                                                \
    }

DEFINE_ADD(U8, uint8_t)
DEFINE_ADD(U16, uint16_t)
DEFINE_ADD(U32, uint32_t)
DEFINE_ADD(S8, int8_t)
DEFINE_ADD(S16, int16_t)
DEFINE_ADD(S32, int32_t)

void fold_dsp_init_orc(FoldDsp *dsp)
{
    const FoldAdd add[] = {add_U8, add_U16, add_U32, add_S8, add_S16, add_S32};
    for (int format = 0; format < RETICLE_N_INTEGER_FORMATS; format++)
        dsp->add_unlimited[format] = add[format];
}
