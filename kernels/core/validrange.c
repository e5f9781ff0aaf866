/* Valid ranges, and the test that tells a photon counter's negative marks from read noise. */
#include "core/validrange.h"

#include <float.h>
#include <math.h>

#include "core/marks.h"
#include "core/pixel.h"

#define GAP_MARK (-1)
#define BAD_PIXEL_MARK (-2)
/* A gap is this many pixels of GAP_MARK in a line. Noise that has at most half of its pixels at
 * that value makes one in about one of 10^8 frames of 16 million pixels. */
#define GAP_LENGTH 48
/* A frame with fewer pixels than this is too small to tell marks from noise. */
#define MIN_PIXELS 1024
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

/* Whether the GAP_LENGTH pixels from (x, y) on, in steps of (dx, dy), are all GAP_MARK. */
static bool is_gap(const ReticleImage *frame, int x, int y, int dx, int dy)
{
    for (int i = 0; i < GAP_LENGTH; i++, x += dx, y += dy)
        if (pixel_read(frame->format, reticle_image_row(frame, y), x) != GAP_MARK)
            return false;
    return true;
}

/* A gap is at least as long as a module, so it is enough to try every GAP_LENGTH-th start. */
static bool has_gap(const ReticleImage *frame)
{
    for (int y = 0; y < frame->height; y++)
        for (int x = 0; x + GAP_LENGTH <= frame->width; x += GAP_LENGTH)
            if (is_gap(frame, x, y, 1, 0))
                return true;
    for (int y = 0; y + GAP_LENGTH <= frame->height; y += GAP_LENGTH)
        for (int x = 0; x < frame->width; x++)
            if (is_gap(frame, x, y, 0, 1))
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
        (size_t)frame->width * (size_t)frame->height < MIN_PIXELS)
        return false;
    const ValueCounts counts = count_values(frame, sentinel);
    if (counts.other_negative > 0 || counts.gap + counts.bad == 0)
        return false;
    /* Where most pixels are negative and few are positive, they are the peak of the noise. */
    if (counts.gap + counts.bad > counts.positive + counts.zero && counts.positive <= counts.zero)
        return false;
    return exceeds_tail(counts.bad, counts.gap) || exceeds_tail(counts.gap, counts.zero) ||
           has_gap(frame);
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
