/* The plain C reference of the fold's kernels, and the functions that fill and use their table. */
#include "fold/fold_dsp.h"

#include <assert.h>

#include "config.h"
#include "core/cpu.h"
#include "core/util.h"

/* Integer formats */

static void add_to_squares(FoldRun run, size_t i, uint64_t lower, uint64_t upper)
{
    run.squares[i] += lower;
    if (run.upper_squares)
        run.upper_squares[i] += upper + (run.squares[i] < lower);
}

#define DEFINE_INTEGER_KERNELS(suffix, Pixel)                                              \
    static uint64_t add_##suffix(FoldRun run, const void *const *frames, int n_frames,     \
                                 size_t first, size_t end, const FoldLimits *limits)       \
    {                                                                                      \
        assert(first <= end && n_frames <= FOLD_MAX_BATCH);                                \
        const FoldLimits own = *limits;                                                    \
        uint64_t n_overloads = 0;                                                          \
        for (int frame = 0; frame < n_frames; frame++) {                                   \
            for (size_t i = first; i < end; i++) {                                         \
                const Pixel value = ((const Pixel *)frames[frame])[i];                     \
                if (own.range.sentinel.enabled && value == own.range.sentinel.value)       \
                    continue;                                                              \
                n_overloads += value > own.highest;                                        \
                if (value < own.lowest || value > own.highest)                             \
                    continue;                                                              \
                run.sum[i] += value;                                                       \
                run.count[i]++;                                                            \
                const Pixel max = ((Pixel *)run.max)[i];                                   \
                ((Pixel *)run.max)[i] = value > max ? value : max;                         \
            }                                                                              \
        }                                                                                  \
        return n_overloads;                                                                \
    }                                                                                      \
                                                                                           \
    static void add_squares_##suffix(FoldRun run, const void *const *frames, int n_frames, \
                                     size_t first, size_t end, const FoldLimits *limits)   \
    {                                                                                      \
        for (int frame = 0; frame < n_frames; frame++) {                                   \
            for (size_t i = first; i < end; i++) {                                         \
                const int64_t value = ((const Pixel *)frames[frame])[i];                   \
                if (reticle_is_valid(limits->range, (double)value))                        \
                    add_to_squares(run, i, (uint64_t)value *(uint64_t)value, 0);           \
            }                                                                              \
        }                                                                                  \
    }                                                                                      \
                                                                                           \
    static void merge_##suffix(FoldRun run, FoldRun other, size_t first, size_t end)       \
    {                                                                                      \
        assert(first <= end);                                                              \
        for (size_t i = first; i < end; i++) {                                             \
            run.sum[i] = (int64_t)((uint64_t)run.sum[i] + (uint64_t)other.sum[i]);         \
            run.count[i] += other.count[i];                                                \
            const Pixel value = ((Pixel *)other.max)[i], max = ((Pixel *)run.max)[i];      \
            ((Pixel *)run.max)[i] = value > max ? value : max;                             \
        }                                                                                  \
    }

DEFINE_INTEGER_KERNELS(u8, uint8_t)
DEFINE_INTEGER_KERNELS(u16, UnalignedU16)
DEFINE_INTEGER_KERNELS(u32, UnalignedU32)
/* NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): these bytes are signed numbers. */
DEFINE_INTEGER_KERNELS(s8, int8_t)
DEFINE_INTEGER_KERNELS(s16, UnalignedS16)
DEFINE_INTEGER_KERNELS(s32, UnalignedS32)

/* Float formats */

/* Adds `count` readings to pixel `i`. `sum` is their sum, and `deviations` that of their squared
 * deviations from their own mean. This is the update of Chan, Golub and LeVeque, which loses no
 * precision to a large mean. */
static void add_readings(FoldRun run, size_t i, uint32_t count, double sum, double deviations)
{
    UnalignedF64 *own_sum = (UnalignedF64 *)run.sum + i;
    if (run.squares) {
        const double n = run.count[i], m = count, difference = sum * n - *own_sum * m;
        if (n > 0 && m > 0)
            deviations += difference * difference / (n * m * (n + m));
        ((UnalignedF64 *)run.squares)[i] += deviations;
    }
    *own_sum += sum;
    run.count[i] += count;
}

#define DEFINE_FLOAT_KERNELS(suffix, Pixel)                                            \
    static uint64_t add_##suffix(FoldRun run, const void *const *frames, int n_frames, \
                                 size_t first, size_t end, const FoldLimits *limits)   \
    {                                                                                  \
        uint64_t n_overloads = 0;                                                      \
        for (int frame = 0; frame < n_frames; frame++) {                               \
            for (size_t i = first; i < end; i++) {                                     \
                const Pixel value = ((const Pixel *)frames[frame])[i];                 \
                n_overloads += reticle_is_overload(limits->range, value);              \
                if (!reticle_is_valid(limits->range, value))                           \
                    continue;                                                          \
                add_readings(run, i, 1, value, 0);                                     \
                const Pixel max = ((Pixel *)run.max)[i];                               \
                ((Pixel *)run.max)[i] = value > max ? value : max;                     \
            }                                                                          \
        }                                                                              \
        return n_overloads;                                                            \
    }                                                                                  \
                                                                                       \
    static void merge_##suffix(FoldRun run, FoldRun other, size_t first, size_t end)   \
    {                                                                                  \
        for (size_t i = first; i < end; i++) {                                         \
            add_readings(run, i, other.count[i], ((UnalignedF64 *)other.sum)[i],       \
                         run.squares ? ((UnalignedF64 *)other.squares)[i] : 0);        \
            const Pixel value = ((Pixel *)other.max)[i], max = ((Pixel *)run.max)[i];  \
            ((Pixel *)run.max)[i] = value > max ? value : max;                         \
        }                                                                              \
    }

DEFINE_FLOAT_KERNELS(f32, UnalignedF32)
DEFINE_FLOAT_KERNELS(f64, UnalignedF64)

/* The table */

const FoldDsp fold_dsp_c = {
    .add = {add_u8, add_u16, add_u32, add_s8, add_s16, add_s32, add_f32, add_f64},
    .merge = {merge_u8, merge_u16, merge_u32, merge_s8, merge_s16, merge_s32, merge_f32, merge_f64},
    .add_unlimited = {add_u8, add_u16, add_u32, add_s8, add_s16, add_s32},
    .add_squares = {add_squares_u8, add_squares_u16, add_squares_u32, add_squares_s8,
                    add_squares_s16, add_squares_s32},
};

void fold_dsp_init(FoldDsp *dsp)
{
    const unsigned flags = reticle_cpu_flags();
    *dsp = fold_dsp_c;
    if (flags & RETICLE_CPU_ORC)
        fold_dsp_init_orc(dsp);
#if HAVE_X86
    if (flags & RETICLE_CPU_AVX2) {
        fold_dsp_init_portable_avx2(dsp);
        fold_dsp_init_avx2(dsp);
    }
    if (flags & RETICLE_CPU_AVX512) {
        fold_dsp_init_portable_avx512(dsp);
        fold_dsp_init_avx512(dsp);
    }
#elif HAVE_NEON
    if (flags & RETICLE_CPU_NEON)
        fold_dsp_init_portable_neon(dsp);
#endif
}

uint64_t fold_dsp_add(const FoldDsp *dsp, ReticleFormat format, FoldRun run,
                      const void *const *frames, int n_frames, size_t first, size_t end,
                      const FoldLimits *limits)
{
    const bool is_integer = format < RETICLE_N_INTEGER_FORMATS;
    if (is_integer && run.squares)
        dsp->add_squares[format](run, frames, n_frames, first, end, limits);
    if (is_integer && !limits->has_lower && !limits->has_upper)
        return dsp->add_unlimited[format](run, frames, n_frames, first, end, limits);
    return dsp->add[format](run, frames, n_frames, first, end, limits);
}

void fold_dsp_merge(const FoldDsp *dsp, ReticleFormat format, FoldRun run, FoldRun other,
                    size_t first, size_t end)
{
    dsp->merge[format](run, other, first, end);
    if (format >= RETICLE_N_INTEGER_FORMATS || !run.squares)
        return;
    for (size_t i = first; i < end; i++)
        add_to_squares(run, i, other.squares[i], other.upper_squares ? other.upper_squares[i] : 0);
}
