/* The mixes of the fixed channels, and the choice of a mix for a picture.
 *
 * Luma is the default, because it has the least noise and the finest detail, and hardly depends on
 * the white balance. The choice looks for a contour that luma misses:
 *
 * 1. The picture is reduced to a thumbnail.
 * 2. Otsu's method splits the thumbnail into two regions, once for each of several mixes.
 * 3. A mix shows a piece of the boundary between the regions if its step there stands out from its
 *    steps within them, which are texture, glints and noise.
 * 4. If there is a boundary that its own mix shows and luma does not, the result is the mix in
 *    which that boundary stands out most. */
#include <math.h>
#include <stdlib.h>

#include "camera/mix.h"
#include "camera/rows.h"
#include "camera/tuning.h"
#include "core/memory.h"

/* The thumbnail's longer side is at most this many pixels. */
#define SIDE 64
/* A step is the difference between two pixels of the thumbnail that lie REACH pixels before and
 * after a pair of neighbours. The gap spans the blur of an edge in subsampled chroma. */
#define REACH 2
#define MAX_STEPS (2 * SIDE * SIDE)
#define N_BINS 256

ReticleMix reticle_mix_of_channel(ReticleChannel channel)
{
    switch (channel) {
    case RETICLE_CHANNEL_RED:
        return (ReticleMix){1, 0, 0};
    case RETICLE_CHANNEL_GREEN:
        return (ReticleMix){0, 1, 0};
    case RETICLE_CHANNEL_BLUE:
        return (ReticleMix){0, 0, 1};
    default:
        return (ReticleMix){77.0F / 256, 150.0F / 256, 29.0F / 256};
    }
}

typedef struct {
    int width, height;
    ReticleMix pixels[SIDE * SIDE]; /* colours, scaled to a range of at most 255 */
    bool is_masked[SIDE * SIDE];
    float levels_per_unit; /* the picture's grey levels for each of the thumbnail's */

    /* The last split: each pixel's region, the steps across the boundary and those within a region.
     */
    bool is_bright[SIDE * SIDE];
    ReticleMix across[MAX_STEPS], within[MAX_STEPS];
    int n_across, n_within;
    int boundary_length; /* in pixels, also where a region is too thin for a step */
} Thumbnail;

static float dot(ReticleMix a, ReticleMix b)
{
    return a.red * b.red + a.green * b.green + a.blue * b.blue;
}

static ReticleMix scaled(ReticleMix mix, float factor)
{
    return (ReticleMix){mix.red * factor, mix.green * factor, mix.blue * factor};
}

static ReticleMix added(ReticleMix a, ReticleMix b)
{
    return (ReticleMix){a.red + b.red, a.green + b.green, a.blue + b.blue};
}

static float length_of(ReticleMix mix)
{
    return sqrtf(dot(mix, mix));
}

/* Returns the mean colour of a block, or false if part of it is masked. A large block is sampled.
 */
static bool average_block(const ReticleImage planes[3], const ReticleImage *mask, ReticleRect block,
                          ReticleMix *mean)
{
    const bool is_deep = planes->format == RETICLE_FORMAT_U16;
    const int step = max_int(block.width / 8, 1);
    int sums[3] = {0}, n = 0;
    for (int y = block.y; y < block.y + block.height; y += step) {
        for (int x = block.x; x < block.x + block.width; x += step, n++) {
            if (mask && !sample_at(false, reticle_image_row(mask, y), x))
                return false;
            for (int c = 0; c < 3; c++)
                sums[c] += sample_at(is_deep, reticle_image_row(&planes[c], y), x);
        }
    }
    *mean = scaled((ReticleMix){(float)sums[0], (float)sums[1], (float)sums[2]}, 1 / (float)n);
    return true;
}

static void make_thumbnail(Thumbnail *thumbnail, const ReticleImage planes[3],
                           const ReticleImage *mask)
{
    const int factor = (max_int(planes->width, planes->height) + SIDE - 1) / SIDE;
    /* A long, thin picture keeps enough pixels across it for a step. */
    const int block_width = clamp_int(planes->width / (SIDE / 4), 1, factor),
              block_height = clamp_int(planes->height / (SIDE / 4), 1, factor);
    thumbnail->width = planes->width / block_width;
    thumbnail->height = planes->height / block_height;
    float lowest = INFINITY, highest = 0;
    for (int i = 0; i < thumbnail->width * thumbnail->height; i++) {
        const ReticleRect block = {i % thumbnail->width * block_width,
                                   i / thumbnail->width * block_height, block_width, block_height};
        ReticleMix *pixel = &thumbnail->pixels[i];
        thumbnail->is_masked[i] = !average_block(planes, mask, block, pixel);
        if (thumbnail->is_masked[i])
            continue;
        lowest = fminf(lowest, fminf(pixel->red, fminf(pixel->green, pixel->blue)));
        highest = fmaxf(highest, fmaxf(pixel->red, fmaxf(pixel->green, pixel->blue)));
    }
    thumbnail->levels_per_unit = fmaxf((highest - lowest) / UINT8_MAX, 1);
    for (int i = 0; i < thumbnail->width * thumbnail->height; i++)
        thumbnail->pixels[i] = scaled(thumbnail->pixels[i], 1 / thumbnail->levels_per_unit);
}

typedef struct {
    float lowest, highest;
} Range;

/* The range is empty, with `lowest` above `highest`, if every pixel is masked. */
static Range range_of(const Thumbnail *thumbnail, ReticleMix mix)
{
    Range range = {INFINITY, -INFINITY};
    for (int i = 0; i < thumbnail->width * thumbnail->height; i++) {
        if (thumbnail->is_masked[i])
            continue;
        range.lowest = min_float(range.lowest, dot(mix, thumbnail->pixels[i]));
        range.highest = max_float(range.highest, dot(mix, thumbnail->pixels[i]));
    }
    return range;
}

/* Returns the grey value that maximises the variance between the pixels below and above it. */
static float otsu_threshold(const Thumbnail *thumbnail, ReticleMix mix)
{
    const Range range = range_of(thumbnail, mix);
    const float bin_width = fmaxf(range.highest - range.lowest, 1) / (N_BINS - 1);
    int histogram[N_BINS] = {0};
    double n = 0, sum = 0;
    for (int i = 0; i < thumbnail->width * thumbnail->height; i++) {
        if (thumbnail->is_masked[i])
            continue;
        const int bin = (int)((dot(mix, thumbnail->pixels[i]) - range.lowest) / bin_width);
        histogram[bin]++;
        n++;
        sum += bin;
    }
    double n_below = 0, sum_below = 0, best_variance = 0, threshold = 0;
    for (int bin = 0; bin < N_BINS; bin++) {
        n_below += histogram[bin];
        sum_below += (double)bin * histogram[bin];
        if (n_below == 0 || n_below == n)
            continue;
        const double below = sum_below / n_below, above = (sum - sum_below) / (n - n_below);
        const double variance = n_below * (n - n_below) * (above - below) * (above - below);
        if (variance > best_variance) {
            best_variance = variance;
            threshold = (below + above) / 2;
        }
    }
    return range.lowest + ((float)threshold + 0.5F) * bin_width;
}

/* Files the step round the neighbours `at` and `at + pitch`. It lies across the boundary if the
 * region changes between those two and nowhere else. */
static void add_step(Thumbnail *thumbnail, int at, int pitch)
{
    const int first = at - REACH * pitch, last = at + (REACH + 1) * pitch;
    int n_changes = 0;
    for (int i = first; i <= last; i += pitch) {
        if (thumbnail->is_masked[i])
            return;
        n_changes += i > first && thumbnail->is_bright[i] != thumbnail->is_bright[i - pitch];
    }
    const ReticleMix a = thumbnail->pixels[first], b = thumbnail->pixels[last];
    const ReticleMix step = {b.red - a.red, b.green - a.green, b.blue - a.blue};
    const bool is_boundary = thumbnail->is_bright[at] != thumbnail->is_bright[at + pitch];
    thumbnail->boundary_length += is_boundary;
    if (n_changes == 0)
        thumbnail->within[thumbnail->n_within++] = step;
    else if (n_changes == 1 && is_boundary)
        thumbnail->across[thumbnail->n_across++] = scaled(step, thumbnail->is_bright[at] ? -1 : 1);
}

static void split(Thumbnail *thumbnail, ReticleMix mix)
{
    const int width = thumbnail->width, height = thumbnail->height;
    const float threshold = otsu_threshold(thumbnail, mix);
    for (int i = 0; i < width * height; i++)
        thumbnail->is_bright[i] = dot(mix, thumbnail->pixels[i]) > threshold;
    thumbnail->n_across = thumbnail->n_within = thumbnail->boundary_length = 0;
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < width; x++) {
            if (x >= REACH && x + REACH + 1 < width)
                add_step(thumbnail, y * width + x, 1);
            if (y >= REACH && y + REACH + 1 < height)
                add_step(thumbnail, y * width + x, width);
        }
    }
}

/* Returns the size of a mix's larger steps within the regions. The mix has a length of 1. */
static float texture_of(const Thumbnail *thumbnail, ReticleMix mix)
{
    const float bins_per_level = 2;
    int histogram[N_BINS] = {0};
    for (int i = 0; i < thumbnail->n_within; i++)
        histogram[min_int((int)(fabsf(dot(mix, thumbnail->within[i])) * bins_per_level),
                          N_BINS - 1)]++;
    int bin = 0;
    for (int n = histogram[0]; (float)n < MIX_TEXTURE_QUANTILE * (float)thumbnail->n_within;)
        n += histogram[++bin];
    return hypotf((float)bin / bins_per_level, MIX_MIN_TEXTURE);
}

/* Counts the steps across the boundary that a mix of length 1 shows. */
static int count_shown(const Thumbnail *thumbnail, ReticleMix mix)
{
    /* Dense print makes the texture large, but a step as strong as the print still shows. */
    const Range range = range_of(thumbnail, mix);
    const float strong = fmaxf(MIX_STRONG_STEP * (range.highest - range.lowest),
                               MIX_MIN_STEP_OVER_TEXTURE * MIX_MIN_TEXTURE);
    const float least = fminf(MIX_MIN_STEP_OVER_TEXTURE * texture_of(thumbnail, mix), strong);
    int n = 0;
    for (int i = 0; i < thumbnail->n_across; i++) {
        const ReticleMix step = thumbnail->across[i];
        n += fabsf(dot(mix, step)) >= fmaxf(least, MIX_MIN_SHARE_OF_STEP * length_of(step));
    }
    return n;
}

/* Gives the mixes of length 1 whose weights are in the ratios of whole numbers up to `limit`, one
 * for each `index` from 0. A mix and its negative count as one. Returns false past the last. */
static bool nth_direction(int index, int limit, ReticleMix *direction)
{
    const int base = 2 * limit + 1, code = base * base * base / 2 + 1 + index;
    const int red = code / (base * base) - limit, green = code / base % base - limit,
              blue = code % base - limit;
    const ReticleMix mix = {(float)red, (float)green, (float)blue};
    *direction = scaled(mix, (red + green + blue < 0 ? -1.0F : 1.0F) / length_of(mix));
    return red <= limit;
}

/* Returns whether the regions differ in more than brightness. */
static bool differ_in_colour(const Thumbnail *thumbnail)
{
    ReticleMix sum = {0};
    for (int i = 0; i < thumbnail->n_across; i++)
        sum = added(sum, thumbnail->across[i]);
    const float grey = (sum.red + sum.green + sum.blue) / 3;
    const ReticleMix chroma = {sum.red - grey, sum.green - grey, sum.blue - grey};
    return length_of(chroma) > MIX_MIN_CHROMA * length_of(sum);
}

/* Finds the split whose boundary luma misses most of, and returns false if luma is good enough. */
static bool find_missed_boundary(Thumbnail *thumbnail, ReticleMix *splitting)
{
    ReticleMix luma = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), direction;
    luma = scaled(luma, 1 / length_of(luma));
    split(thumbnail, luma);
    /* A small coloured detail is not worth the edges that luma has. Those count for less if they
     * are only pieces of a ragged boundary, as round glints. */
    const float n_shown = (float)count_shown(thumbnail, luma);
    const float worth = n_shown * n_shown / (float)max_int(thumbnail->boundary_length, 1);
    float most_missed = fmaxf(MIX_MIN_GAIN_IN_LENGTH * worth, MIX_MIN_BOUNDARY_LENGTH);
    bool found = false;
    for (int i = 0; nth_direction(i, 1, &direction); i++) {
        split(thumbnail, direction);
        if (!differ_in_colour(thumbnail))
            continue;
        const float n_missed =
            (float)(count_shown(thumbnail, direction) - count_shown(thumbnail, luma));
        if (n_missed > most_missed &&
            n_missed >= MIX_MIN_MISSED_FRACTION * (float)thumbnail->boundary_length) {
            most_missed = n_missed;
            *splitting = direction;
            found = true;
        }
    }
    return found;
}

/* Returns the mean colour of the thumbnail's border, which is taken for the part's ground. */
static ReticleMix ground_of(const Thumbnail *thumbnail)
{
    const ReticleRect inner =
        reticle_rect_grow((ReticleRect){0, 0, thumbnail->width, thumbnail->height}, -1);
    ReticleMix sum = {0};
    int n = 0;
    for (int i = 0; i < thumbnail->width * thumbnail->height; i++) {
        if (thumbnail->is_masked[i] ||
            reticle_rect_contains(inner, i % thumbnail->width, i / thumbnail->width))
            continue;
        sum = added(sum, thumbnail->pixels[i]);
        n++;
    }
    return scaled(sum, 1 / (float)max_int(n, 1));
}

/* Returns how far the boundary stands out from texture and from shadows on the ground, in a mix of
 * length 1. That is weighed by how much the mix keeps of the strong steps within the regions. Those
 * fix the angle of a round part, and tell it from others with the same outline. */
static float merit_of(const Thumbnail *thumbnail, ReticleMix ground, ReticleMix mix)
{
    float contrast = 0, typical_length = 0;
    for (int i = 0; i < thumbnail->n_across; i++) {
        contrast += dot(mix, thumbnail->across[i]) / (float)thumbnail->n_across;
        typical_length += length_of(thumbnail->across[i]) / (float)thumbnail->n_across;
    }
    float kept = 0, all = 1;
    for (int i = 0; i < thumbnail->n_within; i++) {
        const float length = length_of(thumbnail->within[i]);
        if (2 * length >= typical_length) {
            kept += fabsf(dot(mix, thumbnail->within[i]));
            all += length;
        }
    }
    const float shadow = MIX_SHADOW_DEPTH * dot(mix, ground);
    const float disturbance =
        hypotf(hypotf(texture_of(thumbnail, mix), shadow), MIX_TOLERATED_TEXTURE);
    return fabsf(contrast) / disturbance * sqrtf(kept / all + MIX_LEAST_KEPT);
}

/* Scales a mix to use as much of the format's range as is safe from clipping. */
static ReticleMix amplified(const Thumbnail *thumbnail, ReticleMix mix, ReticleFormat format)
{
    /* At this scale, no colour is clipped. */
    mix = scaled(mix, 1 / (fabsf(mix.red) + fabsf(mix.green) + fabsf(mix.blue)));
    const float full = (float)reticle_format_info(format)->highest / thumbnail->levels_per_unit;
    const float black = full * (1 - mix.red - mix.green - mix.blue) / 2;
    const Range range = range_of(thumbnail, scaled(mix, MIX_EXPOSURE_HEADROOM));
    float gain = MIX_MAX_GAIN;
    if (range.highest > 0)
        gain = fminf(gain, (full - black) / range.highest);
    if (range.lowest < 0)
        gain = fminf(gain, black / -range.lowest);
    if (mix.red >= 0 && mix.green >= 0 && mix.blue >= 0)
        gain = 1;
    /* Whole gains give pictures of like parts the same mix, so that they share one pyramid. */
    return scaled(mix, floorf(fmaxf(gain, 1)));
}

static bool is_colour_picture(const ReticleImage planes[3], const ReticleImage *mask)
{
    for (int c = 0; c < 3; c++)
        if (!planes[c].data || planes[c].format != planes->format ||
            planes[c].width != planes->width || planes[c].height != planes->height)
            return false;
    return (planes->format == RETICLE_FORMAT_U8 || planes->format == RETICLE_FORMAT_U16) &&
           (!mask || (mask->width == planes->width && mask->height == planes->height));
}

ReticleMix reticle_mix_choose(const ReticleImage planes[3], const ReticleImage *mask)
{
    ReticleMix best = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA), direction;
    Thumbnail *thumbnail =
        is_colour_picture(planes, mask) ? reticle_alloc_zeroed(1, sizeof *thumbnail, NULL) : NULL;
    if (!thumbnail)
        return best;
    make_thumbnail(thumbnail, planes, mask);
    if (find_missed_boundary(thumbnail, &best)) {
        split(thumbnail, best);
        const ReticleMix ground = ground_of(thumbnail);
        float best_merit = 0;
        for (int i = 0; nth_direction(i, 2, &direction); i++) {
            const float merit = merit_of(thumbnail, ground, direction);
            if (merit > best_merit) {
                best_merit = merit;
                best = direction;
            }
        }
        best = amplified(thumbnail, best, planes->format);
    }
    reticle_free(thumbnail);
    return best;
}
