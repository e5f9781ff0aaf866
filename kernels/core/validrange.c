/* Valid ranges, and the test that tells a photon counter's negative marks from read noise. */
#include "core/validrange.h"

#include <float.h>
#include <math.h>

#include "core/pixel.h"

#define GAP_MARK (-1)
#define BAD_PIXEL_MARK (-2)
/* Noise could fill a row or column of fewer pixels than this with GAP_MARK by chance. */
#define MIN_GAP_LENGTH 32
/* One count exceeds another significantly if it does so by this many standard deviations. */
#define SIGNIFICANCE 5

ReticleValidRange reticle_valid_range_all(ReticleSentinel sentinel)
{
    return (ReticleValidRange){-DBL_MAX, DBL_MAX, sentinel};
}

bool reticle_valid_range_bounds(ReticleValidRange range, ReticleFormat format, int64_t *lowest,
                                int64_t *highest)
{
    if (!pixel_check_format(format, NULL) || !reticle_format_info(format)->is_integer ||
        !(range.min <= range.max))
        return false;
    const ReticleFormatInfo *info = reticle_format_info(format);
    const double low = fmax(ceil(range.min), (double)info->lowest),
                 high = fmin(floor(range.max), (double)info->highest);
    if (low > high)
        return false;
    *lowest = (int64_t)low;
    *highest = (int64_t)high;
    return true;
}

/* How many pixels of a frame have each kind of value. The sentinel and NaN are in no count. */
typedef struct {
    size_t positive, zero, gap, bad, other_negative;
} ValueCounts;

static ValueCounts count_values(const ReticleImage *frame, ReticleSentinel sentinel)
{
    ValueCounts counts = {0};
    for (int y = 0; y < frame->height && counts.other_negative == 0; y++) {
        const void *row = reticle_image_row(frame, y);
        WITH_FORMAT(
            frame->format, for (int x = 0; x < frame->width; x++) {
                const double value = ((const Pixel *)row)[x];
                if (value >= 0) {
                    counts.positive += value > 0;
                    counts.zero += value == 0;
                } else if (value == GAP_MARK) {
                    counts.gap++;
                } else if (value == BAD_PIXEL_MARK) {
                    counts.bad++;
                } else {
                    counts.other_negative += value < 0 && !reticle_is_sentinel(sentinel, value);
                }
            })
    }
    return counts;
}

/* Whether the `length` pixels from (x, y) on, in steps of (dx, dy), are all GAP_MARK. */
static bool is_gap(const ReticleImage *frame, int x, int y, int dx, int dy, int length)
{
    for (int i = 0; i < length; i++, x += dx, y += dy)
        if (pixel_read(frame->format, reticle_image_row(frame, y), x) != GAP_MARK)
            return false;
    return length >= MIN_GAP_LENGTH;
}

static bool has_gap(const ReticleImage *frame)
{
    for (int y = 0; y < frame->height; y++)
        if (is_gap(frame, 0, y, 1, 0, frame->width))
            return true;
    for (int x = 0; x < frame->width; x++)
        if (is_gap(frame, x, 0, 0, 1, frame->height))
            return true;
    return false;
}

/* Whether `count` is too large to be the tail of a distribution that has `inner` pixels one step
 * nearer to its mean. */
static bool exceeds_tail(size_t count, size_t inner)
{
    if (inner == 0)
        return count > 0;
    return (double)count - (double)inner > SIGNIFICANCE * sqrt((double)(count + inner));
}

bool reticle_has_negative_marks(const ReticleImage *frame, ReticleSentinel sentinel)
{
    if (!pixel_check_image(frame, NULL) ||
        (size_t)frame->width * (size_t)frame->height < (size_t)MIN_GAP_LENGTH * MIN_GAP_LENGTH)
        return false;
    const ValueCounts counts = count_values(frame, sentinel);
    const size_t n_readings = counts.positive + counts.zero;
    if (counts.other_negative > 0 || n_readings == 0)
        return false;
    if (has_gap(frame))
        return true;
    /* Where most pixels are negative, they are the peak of the noise and not its tail. */
    if (counts.gap + counts.bad > n_readings)
        return false;
    return exceeds_tail(counts.bad, counts.gap) || exceeds_tail(counts.gap, counts.zero);
}

size_t reticle_mask_combine(const uint32_t *pixel_mask, const uint8_t *marks, uint8_t *mask,
                            size_t n)
{
    size_t n_masked = 0;
    for (size_t i = 0; i < n; i++) {
        mask[i] = (pixel_mask && (((const UnalignedU32 *)pixel_mask)[i] & UINT16_MAX) != 0) ||
                  (marks && marks[i] != 0);
        n_masked += mask[i];
    }
    return n_masked;
}

bool reticle_mask_has_gaps(const uint32_t *pixel_mask, size_t n)
{
    const uint32_t gap_bit = 1;
    for (size_t i = 0; i < n; i++)
        if (((const UnalignedU32 *)pixel_mask)[i] & gap_bit)
            return true;
    return false;
}
