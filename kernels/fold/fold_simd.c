/* The fold's kernels that every vector tier shares: float formats, sums of squares, and integers
 * within limits. The integer kernels are loops with no branches, which the compiler vectorises. The
 * float kernels use its vector types, and keep four pixels in registers for a whole batch. They do
 * the operations of the C reference in the same order, and so give the same bits. */
#include <math.h>
#include <string.h>

#include "core/simd.h"
#include "fold/fold_dsp.h"

/* Integer formats */

/* `Wide` is the 32-bit type of the same signedness. */
#define DEFINE_INTEGER_KERNELS(FORMAT, Pixel, Wide, LOWEST)                                     \
    static uint64_t add_##FORMAT(FoldRun run, const void *const *frames, int n_frames,          \
                                 size_t first, size_t end, const FoldLimits *limits)            \
    {                                                                                           \
        const Wide lowest = (Wide)limits->lowest, highest = (Wide)limits->highest,              \
                   sentinel = (Wide)limits->range.sentinel.value;                               \
        const uint32_t has_no_sentinel = !limits->range.sentinel.enabled;                       \
        typedef Pixel Own;                                                                      \
        Own *max = run.max;                                                                     \
        uint64_t n_overloads = 0;                                                               \
        for (int frame = 0; frame < n_frames; frame++) {                                        \
            const Pixel *pixels = frames[frame];                                                \
            uint32_t n_above = 0;                                                               \
            INDEPENDENT_ITERATIONS                                                              \
            for (size_t i = first; i < end; i++) {                                              \
                const Wide value = pixels[i], largest = max[i];                                 \
                const uint32_t is_value = (value != sentinel) | has_no_sentinel,                \
                               is_valid = is_value & (value >= lowest) & (value <= highest);    \
                const Wide kept = value & (Wide)-is_valid,                                      \
                           rival = kept | ((Wide)(LOWEST) & (Wide)(is_valid - 1));              \
                n_above += is_value & (value > highest);                                        \
                run.sum[i] += kept;                                                             \
                run.count[i] += is_valid;                                                       \
                max[i] = (Pixel)(rival > largest ? rival : largest);                            \
            }                                                                                   \
            n_overloads += n_above;                                                             \
        }                                                                                       \
        return n_overloads;                                                                     \
    }                                                                                           \
                                                                                                \
    static void add_squares_##FORMAT(FoldRun run, const void *const *frames, int n_frames,      \
                                     size_t first, size_t end, const FoldLimits *limits)        \
    {                                                                                           \
        const Wide lowest = (Wide)limits->lowest, highest = (Wide)limits->highest,              \
                   sentinel = (Wide)limits->range.sentinel.value;                               \
        const uint32_t has_no_sentinel = !limits->range.sentinel.enabled;                       \
        for (int frame = 0; frame < n_frames; frame++) {                                        \
            const Pixel *pixels = frames[frame];                                                \
            INDEPENDENT_ITERATIONS                                                              \
            for (size_t i = first; i < end; i++) {                                              \
                const Wide value = pixels[i];                                                   \
                const uint32_t is_valid = ((value != sentinel) | has_no_sentinel) &             \
                                          (value >= lowest) & (value <= highest),               \
                               sign = (LOWEST) ? -((uint32_t)value >> 31) : 0,                  \
                               magnitude = (((uint32_t)value ^ sign) - sign) & -is_valid;       \
                const uint64_t square = sizeof(Pixel) == 4 ? (uint64_t)magnitude * magnitude    \
                                                           : (uint64_t)(magnitude * magnitude), \
                               total = run.squares[i] + square;                                 \
                run.squares[i] = total;                                                         \
                if (sizeof(Pixel) == 4)                                                         \
                    run.upper_squares[i] += total < square;                                     \
            }                                                                                   \
        }                                                                                       \
    }

DEFINE_INTEGER_KERNELS(U8, uint8_t, uint32_t, 0)
DEFINE_INTEGER_KERNELS(U16, UnalignedU16, uint32_t, 0)
DEFINE_INTEGER_KERNELS(U32, UnalignedU32, uint32_t, 0)
/* NOLINTNEXTLINE(bugprone-signed-char-misuse,cert-str34-c): these bytes are signed numbers. */
DEFINE_INTEGER_KERNELS(S8, int8_t, int32_t, INT8_MIN)
DEFINE_INTEGER_KERNELS(S16, UnalignedS16, int32_t, INT16_MIN)
DEFINE_INTEGER_KERNELS(S32, UnalignedS32, int32_t, INT32_MIN)

/* Float formats */

#define LANES 4
/* How many pixels ahead each frame is prefetched. It affects only speed. */
#define PREFETCH_PIXELS 128

typedef double Doubles __attribute__((vector_size(LANES * sizeof(double))));
typedef float Floats __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t Counts __attribute__((vector_size(LANES * sizeof(int32_t))));
/* The result of a comparison: all ones in the lanes where it holds. */
typedef int64_t Flags __attribute__((vector_size(LANES * sizeof(int64_t))));

#define where(flags, values) ((Doubles)((Flags)(values) & (flags)))

ALWAYS_INLINE Doubles load(const void *plane, size_t i, ReticleFormat format)
{
    Floats floats;
    Doubles doubles;
    if (format == RETICLE_FORMAT_F64) {
        memcpy(&doubles, (const char *)plane + i * sizeof(double), sizeof doubles);
        return doubles;
    }
    memcpy(&floats, (const char *)plane + i * sizeof(float), sizeof floats);
    return (Doubles){floats[0], floats[1], floats[2], floats[3]};
}

ALWAYS_INLINE void store(void *plane, size_t i, Doubles values, ReticleFormat format)
{
    const Floats floats = __builtin_convertvector(values, Floats);
    if (format == RETICLE_FORMAT_F64)
        memcpy((char *)plane + i * sizeof(double), &values, sizeof values);
    else
        memcpy((char *)plane + i * sizeof(float), &floats, sizeof floats);
}

ALWAYS_INLINE uint64_t add_floats(FoldRun run, const void *const *frames, int n_frames,
                                  size_t first, size_t end, const FoldLimits *limits,
                                  ReticleFormat format, bool has_squares)
{
    const ReticleValidRange range = limits->range;
    /* No value equals NaN. */
    const double sentinel = range.sentinel.enabled ? (double)range.sentinel.value : NAN;
    const size_t size = format == RETICLE_FORMAT_F64 ? sizeof(double) : sizeof(float);
    const Doubles zeros = {0}, ones = zeros + 1;
    Flags overloads = {0};
    size_t i = first;
    for (; i + LANES <= end; i += LANES) {
        Counts counts;
        memcpy(&counts, run.count + i, sizeof counts);
        Doubles n = {counts[0], counts[1], counts[2], counts[3]},
                sum = load(run.sum, i, RETICLE_FORMAT_F64), max = load(run.max, i, format),
                deviations = has_squares ? load(run.squares, i, RETICLE_FORMAT_F64) : zeros;
        for (int frame = 0; frame < n_frames; frame++) {
            __builtin_prefetch(
                (const void *)((uintptr_t)frames[frame] + (i + PREFETCH_PIXELS) * size));
            const Doubles value = load(frames[frame], i, format);
            const Flags is_value = value != sentinel,
                        is_valid = is_value & (value >= range.min) & (value <= range.max),
                        is_larger = is_valid & (value > max);
            overloads -= is_value & (value > range.max);
            if (has_squares) {
                const Doubles difference = value * n - sum;
                deviations += where(is_valid & (n > 0), difference * difference / (n * (n + 1)));
            }
            sum += where(is_valid, value);
            n += where(is_valid, ones);
            max = (Doubles)(((Flags)value & is_larger) | ((Flags)max & ~is_larger));
        }
        counts = __builtin_convertvector(n, Counts);
        memcpy(run.count + i, &counts, sizeof counts);
        store(run.sum, i, sum, RETICLE_FORMAT_F64);
        store(run.max, i, max, format);
        if (has_squares)
            store(run.squares, i, deviations, RETICLE_FORMAT_F64);
    }
    return (uint64_t)(overloads[0] + overloads[1] + overloads[2] + overloads[3]) +
           fold_dsp_c.add[format](run, frames, n_frames, i, end, limits);
}

#define DEFINE_FLOAT_KERNEL(FORMAT)                                                               \
    static uint64_t add_##FORMAT(FoldRun run, const void *const *frames, int n_frames,            \
                                 size_t first, size_t end, const FoldLimits *limits)              \
    {                                                                                             \
        if (run.squares)                                                                          \
            return add_floats(run, frames, n_frames, first, end, limits, RETICLE_FORMAT_##FORMAT, \
                              true);                                                              \
        return add_floats(run, frames, n_frames, first, end, limits, RETICLE_FORMAT_##FORMAT,     \
                          false);                                                                 \
    }

DEFINE_FLOAT_KERNEL(F32)
DEFINE_FLOAT_KERNEL(F64)

void TIER(fold_dsp_init_portable)(FoldDsp *dsp)
{
    const FoldAdd add[] = {add_U8, add_U16, add_U32, add_S8, add_S16, add_S32, add_F32, add_F64};
    const FoldAddSquares add_squares[] = {add_squares_U8, add_squares_U16, add_squares_U32,
                                          add_squares_S8, add_squares_S16, add_squares_S32};
    memcpy(dsp->add, add, sizeof dsp->add);
    memcpy(dsp->add_squares, add_squares, sizeof dsp->add_squares);
}
