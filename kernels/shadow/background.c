/* Models the background that each cell would count with no shadow.
 *
 * The background is a radial profile about the beam centre, times a smooth local correction.
 * Shadowed cells must stay out of both, and are themselves found by comparison with the background,
 * so the two are computed in turn. */
#include <string.h>

#include "core/memory.h"
#include "shadow/regions.h"
#include "shadow/rings.h"
#include "shadow/tuning.h"

/* Fills `profile` with the rings' rates. A ring with few photons is averaged with its neighbours,
 * and one that was not measured takes the rate of the next ring out, or else of the last one. */
static void smooth_profile(const ShadowContext *context, const Rings *rings, float *profile)
{
    int outermost = -1;
    for (int ring = rings->n_rings - 1; ring >= 0; ring--) {
        if (rings->exposure[ring] == 0) {
            profile[ring] = outermost < 0 ? 0 : profile[ring + 1];
            continue;
        }
        float exposure = rings->exposure[ring], photons = rings->rate[ring] * exposure;
        for (int reach = 1; reach <= PROFILE_MAX_SMOOTHING; reach++) {
            const float variance = shadow_variance(context, photons / exposure, exposure);
            if (photons > 0 && photons * photons >= PROFILE_PHOTONS * variance)
                break;
            for (int other = ring - reach; other <= ring + reach; other += 2 * reach) {
                if (other >= 0 && other < rings->n_rings) {
                    photons += rings->rate[other] * rings->exposure[other];
                    exposure += rings->exposure[other];
                }
            }
        }
        profile[ring] = max_float(photons / exposure, 0);
        outermost = max_int(outermost, ring);
    }
    for (int ring = outermost + 1; outermost >= 0 && ring < rings->n_rings; ring++)
        profile[ring] = profile[outermost];
}

/* Returns the lowest of `n` values within `reach` of `index`, or the highest if `sign` is -1. */
static float extreme(const float *values, int n, int index, int reach, float sign)
{
    float lowest = INFINITY;
    for (int i = max_int(index - reach, 0); i <= min_int(index + reach, n - 1); i++)
        lowest = min_float(lowest, sign * values[i]);
    return sign * lowest;
}

/* Lowers the profile to what every cell of a ring can be expected to reach. A morphological opening
 * removes sharp powder rings, which are grainy. An erosion then allows for a tilted detector, on
 * which a ring is not quite round. */
static void lower_profile(const Rings *rings, float *profile, float *scratch)
{
    const int n = rings->n_rings;
    float *opened = scratch + n;
    for (int ring = 0; ring < n; ring++)
        scratch[ring] = extreme(profile, n, ring, PROFILE_OPENING, 1);
    for (int ring = 0; ring < n; ring++)
        opened[ring] = extreme(scratch, n, ring, PROFILE_OPENING, -1);
    for (int ring = 0; ring < n; ring++) {
        const float shift = min_float(PROFILE_TILT * (float)ring, PROFILE_MAX_SMOOTHING);
        profile[ring] = extreme(opened, n, ring, 1 + (int)shift, 1);
    }
}

/* Fills `plane` with the profile at each cell's radius. */
static void paint_profile(const Rings *rings, const float *profile, float *plane)
{
    for (size_t i = 0; i < grid_size(rings->grid); i++) {
        const int ring = min_int((int)rings->radius[i], rings->n_rings - 2);
        plane[i] =
            profile[ring] + (rings->radius[i] - (float)ring) * (profile[ring + 1] - profile[ring]);
    }
}

/* No ring inside the stop's rim is open, so the background there is at least the rate just outside
 * it. A bright ring near the stop must not raise it far above that, there or in the rim's margin.
 */
static void set_inside_rim(ShadowContext *context)
{
    const size_t n = grid_size(&context->cells);
    const float rate = context->rim.outer_rate;
    uint8_t *inside = memset(context->visited, 0, n);
    regions_fill_stop(context, REGION_MARGIN, inside);
    for (size_t i = 0; i < n; i++)
        if (inside[i])
            context->background[i] = min_float(context->background[i], RIM_MAX_BACKGROUND * rate);
    regions_fill_stop(context, 0, memset(inside, 0, n));
    for (size_t i = 0; i < n; i++)
        if (inside[i])
            context->background[i] = max_float(context->background[i], rate);
}

/* Returns a cell's photons, clipped so that a spot or a hot pixel weighs little. */
static inline float clip_photons(const ShadowContext *context, size_t cell, float rate)
{
    const float exposure = context->cells.exposure[cell];
    const float limit = LOCAL_CLIP_RATIO * rate * exposure + LOCAL_CLIP_PHOTONS +
                        LOCAL_CLIP_DEVIATIONS * sqrtf(shadow_variance(context, rate, exposure));
    return clamp_float(context->cells.photons[cell], -limit, limit);
}

/* Averages each cell over the smallest box in which its background has enough photons. */
static void smooth_cells(const ShadowContext *context)
{
    const Grid *cells = &context->cells;
    const size_t n = grid_size(cells);
    float *photons = context->scratch[0], *exposure = context->scratch[1];
    memset(context->smooth_rate, 0, n * sizeof *photons);
    memset(context->smooth_exposure, 0, n * sizeof *photons);
    bool is_done = false;
    for (int radius = 0; radius <= SMOOTHING_MAX_RADIUS && !is_done; radius += 1 + radius / 2) {
        for (size_t i = 0; i < n; i++)
            photons[i] = clip_photons(context, i, context->background[i]);
        shadow_box_sum(cells, photons, radius, context->scratch[2]);
        shadow_box_sum(cells, memcpy(exposure, cells->exposure, n * sizeof *exposure), radius,
                       context->scratch[2]);
        is_done = true;
        for (size_t i = 0; i < n; i++) {
            const float rate = context->background[i],
                        expected = rate * context->smooth_exposure[i];
            const float variance = shadow_variance(context, rate, context->smooth_exposure[i]);
            if (cells->exposure[i] == 0 || expected * expected > SMOOTHING_PHOTONS * variance)
                continue;
            context->smooth_rate[i] = photons[i] / exposure[i];
            context->smooth_exposure[i] = exposure[i];
            is_done = false;
        }
    }
}

/* The background is `radial` times the local mean ratio of counted to expected photons. This
 * corrects for polarisation, for modules that differ in gain, and for the lobes of a pattern. */
void shadow_correct_background(ShadowContext *context)
{
    const Grid *cells = &context->cells;
    const size_t n = grid_size(cells);
    const float *radial = context->radial;
    float *restrict sums = context->scratch[0], *restrict weights = context->scratch[1];
    for (size_t i = 0; i < n; i++) {
        const float expected = radial[i] * cells->exposure[i];
        weights[i] = (float)(!context->candidate[i] & (expected > MIN_EXPECTED));
        sums[i] =
            weights[i] * clip_photons(context, i, radial[i]) / max_float(expected, MIN_EXPECTED);
    }
    /* Two passes of a box filter make a triangular one. */
    for (int pass = 0; pass < 2; pass++) {
        shadow_box_sum(cells, sums, LOCAL_RADIUS, context->scratch[2]);
        shadow_box_sum(cells, weights, LOCAL_RADIUS, context->scratch[2]);
    }
    /* The prior pulls the ratio to 1 deep inside a shadow, where no neighbour has any weight. */
    const float prior = LOCAL_PRIOR_WEIGHT * powf(2 * LOCAL_RADIUS + 1, 4);
    for (size_t i = 0; i < n; i++)
        context->background[i] = radial[i] * max_float(sums[i] + prior, 0) / (weights[i] + prior);
    set_inside_rim(context);
}

/* Returns a cell's photons as a fraction of those of its ring, or NaN if it is not to be used. */
static float ring_ratio(const ShadowContext *context, size_t cell)
{
    const float expected = context->ring_rate[cell] * context->cells.exposure[cell];
    return expected > MIN_EXPECTED ? context->cells.photons[cell] / expected : NAN;
}

/* Fills `ring_spread`, which grain and spots raise above the photon noise. Lobes raise the cells'
 * deviation from their ring too, but not the differences between neighbours, so the lower counts.
 */
static void measure_spread(ShadowContext *context, const Rings *rings, float *profile)
{
    const size_t n_cells = grid_size(&context->cells);
    for (int ring = 0; ring < rings->n_rings; ring++) {
        float deviation = 0, difference = 0, n = 0;
        for (int32_t i = rings->starts[ring]; i < rings->starts[ring + 1]; i++) {
            const size_t cell = (size_t)rings->cells[i],
                         neighbour = cell + (i % 2 ? 1 : (size_t)context->cells.columns);
            if (neighbour >= n_cells || context->candidate[cell])
                continue;
            const float ratio = ring_ratio(context, cell),
                        step = ratio - ring_ratio(context, neighbour);
            if (isnan(step))
                continue;
            deviation += min_float(fabsf(ratio - 1), 1);
            difference += min_float(fabsf(step), 1);
            n++;
        }
        /* The standard deviation of a Gaussian is 1.25 times its mean absolute deviation. */
        profile[ring] = n > 0 ? 1.25F * min_float(deviation, difference) / n : 0;
    }
    paint_profile(rings, profile, context->ring_spread);
}

bool shadow_fit_background(ShadowContext *context, ReticleError *error)
{
    Rings rings;
    if (!rings_init(&rings, &context->cells, context->beam_x, context->beam_y, error))
        return false;
    float *profile = reticle_alloc(3 * (size_t)rings.n_rings, sizeof *profile, error);
    if (!profile) {
        rings_clear(&rings);
        return false;
    }
    float *radial = context->radial;
    /* The second pass leaves the candidates of the first out of the profile. */
    for (int pass = 0; pass < 2; pass++) {
        rings_measure(context, &rings, pass > 0 ? context->candidate : NULL);
        smooth_profile(context, &rings, profile);
        paint_profile(&rings, profile, context->ring_rate);
        lower_profile(&rings, profile, profile + rings.n_rings);
        paint_profile(&rings, profile, radial);
        memcpy(context->background, radial, grid_size(&context->cells) * sizeof *radial);
        set_inside_rim(context);
        smooth_cells(context);
        regions_find(context);
    }
    shadow_correct_background(context);
    regions_find(context);
    regions_measure(context);
    measure_spread(context, &rings, profile);
    reticle_free(profile);
    rings_clear(&rings);
    return true;
}
