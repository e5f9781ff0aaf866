/* Fits the two edges of a holder, decides whether it is one, and marks its pixels.
 *
 * At each knot, fine cells are summed along the strip into a cross-section, in which the edges are
 * the ends of the darkest interval. Smoothing splines through those edges follow a bent holder
 * where there are many photons, and become straight lines where there are few. */
#include "shadow/strip.h"

#include <string.h>

#include "core/memory.h"
#include "core/stats.h"
#include "shadow/tuning.h"

/* The number of bins in a cross-section. The strip's middle is between the two middle bins. */
#define N_BINS 256

/* A weighted mean in the making. */
typedef struct {
    float sum, weight;
} Mean;

typedef Mean CrossSection[N_BINS];

/* A fine cell near the strip. Its position is along and across the axis, in pixels. */
typedef struct {
    Position position;
    Contrast contrast;
} Sample;

typedef struct {
    const ShadowContext *context;
    Holder *holder;
    float reach;     /* How far a cross-section extends to each side, in pixels. */
    float bin_width; /* In pixels. */
    float level;     /* Where an edge lies, as a fraction of the way from inside to outside. */
    ReticleScratch samples;
    size_t n_samples;
    CrossSection *sections; /* One per knot. */
} Fit;

/* The contrast across the strip. Index 0 is the side of the lower bins. */
typedef struct {
    Mean core, inside, near[2], far[2];
} Levels;

Contrast strip_contrast(const ShadowContext *context, size_t cell, float photons, float exposure)
{
    const float rate = context->ring_rate[cell], expected = rate * exposure;
    if (!(expected > MIN_EXPECTED))
        return (Contrast){0};
    const float noise = shadow_variance(context, rate, exposure) / (expected * expected),
                spread = max_float(context->ring_spread[cell], HOLDER_UNEVENNESS),
                share = exposure / context->cells.exposure[cell];
    /* Clipping keeps a spot from making its surroundings look dark. */
    const float limit = HOLDER_CLIP_RATIO + HOLDER_CLIP_DEVIATIONS * sqrtf(noise) + 1 / expected;
    const float value = photons / expected - 1,
                weight = 1 / max_float(noise, spread * spread / min_float(share, 1));
    if (value > limit)
        return (Contrast){limit, HOLDER_CLIPPED_WEIGHT * weight};
    return (Contrast){max_float(value, -1 - limit), weight};
}

static Position to_axis(const Holder *holder, Position position)
{
    const float dx = position.x - holder->origin.x, dy = position.y - holder->origin.y;
    return (Position){dx * holder->direction.x + dy * holder->direction.y,
                      dy * holder->direction.x - dx * holder->direction.y};
}

/* Returns `values` at a distance along the axis. It is linear between the knots and past them. */
static float interpolate(const Holder *holder, const float *values, float along)
{
    const float at = (along - holder->first_knot) / holder->knot_spacing;
    const int knot = (int)clamp_float(at, 0, (float)holder->n_knots - 2);
    return values[knot] + (at - (float)knot) * (values[knot + 1] - values[knot]);
}

static int nearest_knot(const Holder *holder, float along)
{
    return (int)clamp_float((along - holder->first_knot) / holder->knot_spacing + 0.5F, 0,
                            (float)holder->n_knots - 1);
}

float strip_distance(const Holder *holder, Position position)
{
    const Position at = to_axis(holder, position);
    if (holder->is_absent[nearest_knot(holder, at.x)])
        return INFINITY;
    return max_float(fabsf(at.y - interpolate(holder, holder->middle, at.x)) -
                         interpolate(holder, holder->half_width, at.x),
                     -at.x);
}

/* Returns the pixels that bound the strip from `from` to `to` along its axis, and `margin` pixels
 * to each side of it. The stretch must not be much longer than the distance between two knots. */
static ReticleRect bound(const Holder *holder, float from, float to, float margin)
{
    Position low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    for (int i = 0; i < 6; i++) {
        const int step = i / 2;
        const float along = from + (to - from) * (float)step / 2,
                    reach = margin + interpolate(holder, holder->half_width, along),
                    across = interpolate(holder, holder->middle, along) + (i % 2 ? reach : -reach);
        const float x = holder->origin.x + along * holder->direction.x -
                        across * holder->direction.y,
                    y = holder->origin.y + along * holder->direction.y +
                        across * holder->direction.x;
        low = (Position){min_float(low.x, x), min_float(low.y, y)};
        high = (Position){max_float(high.x, x), max_float(high.y, y)};
    }
    return (ReticleRect){(int)low.x - 1, (int)low.y - 1, (int)(high.x - low.x) + 4,
                         (int)(high.y - low.y) + 4};
}

static float knot_start(const Holder *holder, int knot)
{
    return holder->first_knot + ((float)knot - 0.5F) * holder->knot_spacing;
}

/* Appends the cells of `fine` that lie near the strip and nearest to `knot`. */
static bool add_samples(Fit *fit, const Grid *fine, int knot, ReticleError *error)
{
    const Holder *holder = fit->holder;
    const Grid *cells = &fit->context->cells;
    Sample *samples = reticle_scratch_extend(&fit->samples, fit->n_samples + grid_size(fine) + 1,
                                             sizeof *samples, error);
    if (!samples)
        return false;
    for (int row = 0; row < fine->rows; row++) {
        for (int column = 0; column < fine->columns; column++) {
            const Position at = to_axis(holder, grid_position(fine, column, row));
            const size_t index = grid_index(fine, column, row);
            if (at.x < knot_start(holder, knot) || at.x >= knot_start(holder, knot + 1) ||
                fabsf(at.y - holder->middle[knot]) > fit->reach || fine->exposure[index] == 0)
                continue;
            const size_t cell =
                grid_index(cells, (fine->x + column * fine->cell_size) / cells->cell_size,
                           (fine->y + row * fine->cell_size) / cells->cell_size);
            if (cells->exposure[cell] > 0)
                samples[fit->n_samples++] =
                    (Sample){at, strip_contrast(fit->context, cell, fine->photons[index],
                                                fine->exposure[index])};
        }
    }
    return true;
}

static bool take_samples(Fit *fit, ReticleError *error)
{
    const Holder *holder = fit->holder;
    for (int knot = 0; knot < holder->n_knots; knot++) {
        const ReticleRect area =
            bound(holder, knot_start(holder, knot), knot_start(holder, knot + 1),
                  fit->reach - holder->half_width[knot]);
        Grid fine;
        if (!shadow_bin(fit->context, area, shadow_fine_cell_size(fit->context), &fine, error))
            return false;
        const bool succeeded = add_samples(fit, &fine, knot, error);
        reticle_free(fine.photons);
        if (!succeeded)
            return false;
    }
    return true;
}

static void add_to_mean(Mean *mean, Mean part, float share)
{
    mean->sum += share * part.sum;
    mean->weight += share * part.weight;
}

/* Returns a mean that is drawn towards `prior` with the weight `prior_weight`. */
static float mean_with_prior(Mean mean, float prior, float prior_weight)
{
    return (mean.sum + prior * prior_weight) / (mean.weight + prior_weight);
}

static float mean_of(Mean mean)
{
    return mean_with_prior(mean, 0, 1e-6F);
}

/* Sums the samples into cross-sections about the strip's present middle. A sample is shared among
 * the bins that its fine cell covers, so that a strip along a row leaves no bin empty. */
static void cut_sections(const Fit *fit)
{
    const Holder *holder = fit->holder;
    const Sample *samples = fit->samples.data;
    const float half_cell =
        max_float((float)shadow_fine_cell_size(fit->context) / fit->bin_width, 1) / 2;
    memset(fit->sections, 0, (size_t)holder->n_knots * sizeof *fit->sections);
    for (size_t i = 0; i < fit->n_samples; i++) {
        const Position at = samples[i].position;
        const Contrast contrast = samples[i].contrast;
        const int knot = nearest_knot(holder, at.x);
        const float middle = (at.y - interpolate(holder, holder->middle, at.x)) / fit->bin_width +
                             N_BINS / 2.0F,
                    from = middle - half_cell, to = middle + half_cell;
        if (!(from >= 0 && to < N_BINS))
            continue;
        for (int bin = (int)from; bin <= (int)to; bin++)
            add_to_mean(&fit->sections[knot][bin],
                        (Mean){contrast.value * contrast.weight, contrast.weight},
                        (min_float(to, (float)bin + 1) - max_float(from, (float)bin)) /
                            (2 * half_cell));
    }
}

/* Returns the distance of a bin's lower edge from the strip's middle, in pixels. */
static float bin_start(const Fit *fit, int bin)
{
    return ((float)bin - N_BINS / 2.0F) * fit->bin_width;
}

/* Adds a knot's contrasts to `levels`: inside the strip, just outside each edge, and further out.
 */
static void add_levels(const Fit *fit, int knot, Levels *levels)
{
    const float cell = (float)fit->context->cells.cell_size,
                half_width = fit->holder->half_width[knot], start = 1.3F * half_width + cell / 2,
                flank = max_float(0.7F * half_width, 1.5F * cell);
    for (int bin = 0; bin < N_BINS; bin++) {
        const float distance = fabsf(bin_start(fit, bin) + fit->bin_width / 2);
        const int side = bin >= N_BINS / 2;
        if (distance < max_float(0.4F * half_width, fit->bin_width))
            add_to_mean(&levels->core, fit->sections[knot][bin], 1);
        if (distance < max_float(0.8F * half_width, fit->bin_width))
            add_to_mean(&levels->inside, fit->sections[knot][bin], 1);
        else if (distance >= start && distance < start + flank)
            add_to_mean(&levels->near[side], fit->sections[knot][bin], 1);
        else if (distance >= start && distance < start + 2 * flank)
            add_to_mean(&levels->far[side], fit->sections[knot][bin], 1);
    }
}

static Levels measure_levels(const Fit *fit, int first_knot, int end_knot)
{
    Levels levels = {0};
    for (int knot = first_knot; knot < end_knot; knot++)
        add_levels(fit, knot, &levels);
    return levels;
}

static Mean both_sides(const Mean sides[2])
{
    return (Mean){sides[0].sum + sides[1].sum, sides[0].weight + sides[1].weight};
}

static float depth_of(const Levels *levels)
{
    return mean_of(both_sides(levels->near)) - mean_of(levels->inside);
}

/* Gets a knot's two edges, as distances from the present middle, and returns the inverse of their
 * variance. The edges maximise the likelihood of a dark interval, times a Gaussian prior of
 * `tolerance` pixels about their present places. */
static float find_edges(const Fit *fit, int knot, const Levels *overall, float tolerance,
                        float edges[2])
{
    const Levels levels = measure_levels(fit, knot, knot + 1);
    /* Where a knot has few photons, its levels are mostly those of the whole strip. */
    const float uncertainty = STRIP_LEVEL_CHANGE * depth_of(overall),
                prior = 1 / (uncertainty * uncertainty);
    /* A soft shadow is darkest along its middle, and a tube along its walls. */
    const float hollow = min_float(mean_of(overall->core) - mean_of(overall->inside), 0);
    const float inside = mean_with_prior(levels.inside, mean_of(overall->inside), prior) + hollow,
                half_width = fit->holder->half_width[knot];
    float outside[2];
    for (int side = 0; side < 2; side++)
        outside[side] = mean_with_prior(levels.near[side], mean_of(overall->near[side]), prior);
    const float depth = max_float((outside[0] + outside[1]) / 2 - inside, uncertainty);

    float likelihood = 0, best = -INFINITY, best_start = -INFINITY, start = 0;
    edges[0] = -half_width;
    edges[1] = half_width;
    for (int bin = 0; bin < N_BINS; bin++) {
        const float at = bin_start(fit, bin), from_start = (at + half_width) / tolerance,
                    from_end = (at - half_width) / tolerance;
        if (fabsf(from_end) < 3 && best_start + likelihood - from_end * from_end / 2 > best) {
            best = best_start + likelihood - from_end * from_end / 2;
            edges[0] = start;
            edges[1] = at;
        }
        if (fabsf(from_start) < 3 && -likelihood - from_start * from_start / 2 > best_start) {
            best_start = -likelihood - from_start * from_start / 2;
            start = at;
        }
        const Mean here = fit->sections[knot][bin];
        const float threshold = outside[bin >= N_BINS / 2] - (1 - fit->level) * depth;
        likelihood += depth * (threshold * here.weight - here.sum);
    }
    /* A step in noise is located to about 5 / (its squared signal-to-noise ratio per pixel). */
    const float weight = min_float(levels.inside.weight,
                                   min_float(levels.near[0].weight, levels.near[1].weight)),
                strength =
                    depth * depth * weight / (1.6F * max_float(half_width, fit->bin_width)) / 5,
                floor = STRIP_EDGE_ERROR * (float)fit->context->cells.cell_size;
    return strength * strength / (1 + strength * strength * floor * floor);
}

/* Replaces `values` by the sequence that minimises its weighted squared distance from them, plus
 * `stiffness` times its squared second differences (the Whittaker smoother). The normal equations
 * have five diagonals, and are solved by elimination. */
static void smooth(float *values, const float *weights, int n, double stiffness)
{
    double rows[MAX_KNOTS][3] = {{0}}, right[MAX_KNOTS];
    static const double taps[] = {1, -2, 1};
    for (int i = 0; i < n; i++) {
        rows[i][0] += weights[i] + 1e-9 * stiffness;
        right[i] = (weights[i] + 1e-9 * stiffness) * values[i];
        for (int a = 0; a < 3 && i + 2 < n; a++)
            for (int b = a; b < 3; b++)
                rows[i + a][b - a] += stiffness * taps[a] * taps[b];
    }
    for (int i = 0; i < n; i++) {
        for (int a = 1; a < 3 && i + a < n; a++) {
            const double factor = rows[i][a] / rows[i][0];
            for (int b = a; b < 3; b++)
                rows[i + a][b - a] -= factor * rows[i][b];
            right[i + a] -= factor * right[i];
        }
    }
    for (int i = n - 1; i >= 0; i--) {
        for (int a = 1; a < 3 && i + a < n; a++)
            right[i] -= rows[i][a] * right[i + a];
        right[i] /= rows[i][0];
        values[i] = (float)right[i];
    }
}

/* Smooths `measured` into `out`, with less weight on the knots that lie far from the curve. `bend`
 * is the expected second difference, in pixels. */
static void fit_curve(const float *measured, const float *weights, int n, float bend, float *out)
{
    float robust[MAX_KNOTS];
    memcpy(robust, weights, (size_t)n * sizeof *robust);
    for (int pass = 0; pass < 3; pass++) {
        smooth(memcpy(out, measured, (size_t)n * sizeof *out), robust, n, 1 / (bend * bend));
        for (int i = 0; i < n; i++) {
            const float miss = measured[i] - out[i];
            robust[i] = weights[i] / (1 + miss * miss * weights[i] / 4);
        }
    }
}

/* Moves the strip to the edges that the cross-sections show. Returns false if it is not dark. */
static bool refine(const Fit *fit, float tolerance)
{
    Holder *holder = fit->holder;
    const float cell = (float)fit->context->cells.cell_size;
    const Levels overall = measure_levels(fit, 0, holder->n_knots);
    if (!(depth_of(&overall) > HOLDER_UNEVENNESS))
        return false;
    float middles[MAX_KNOTS] = {0}, half_widths[MAX_KNOTS] = {0}, weights[MAX_KNOTS] = {0};
    for (int knot = 0; knot < holder->n_knots; knot++) {
        float edges[2];
        weights[knot] = find_edges(fit, knot, &overall, tolerance, edges);
        middles[knot] = holder->middle[knot] + (edges[0] + edges[1]) / 2;
        half_widths[knot] = (edges[1] - edges[0]) / 2;
    }
    fit_curve(middles, weights, holder->n_knots, STRIP_BEND * cell, holder->middle);
    fit_curve(half_widths, weights, holder->n_knots, STRIP_WIDTH_BEND * cell, holder->half_width);
    for (int knot = 0; knot < holder->n_knots; knot++)
        holder->half_width[knot] = clamp_float(holder->half_width[knot], 0.5F, fit->reach / 2);
    return true;
}

/* Sets `is_absent`. Returns the share of the knots that show the strip, among those that have the
 * photons to. If `may_end`, the knots after the last one that shows it do not count. */
static float check_knots(const Fit *fit, bool may_end)
{
    const int n = fit->holder->n_knots;
    float depths[MAX_KNOTS], sorted[MAX_KNOTS], noises[MAX_KNOTS];
    size_t n_measured = 0;
    for (int knot = 0; knot < n; knot++) {
        const Levels levels = measure_levels(fit, knot, knot + 1);
        depths[knot] = depth_of(&levels);
        noises[knot] = sqrtf(1 / (levels.inside.weight + 1e-6F) +
                             1 / (both_sides(levels.near).weight + 1e-6F));
        if (noises[knot] < 1)
            sorted[n_measured++] = depths[knot];
    }
    if (n_measured == 0)
        return 0;
    const float typical = reticle_select(sorted, n_measured, n_measured * 2 / 3);
    if (typical <= 0)
        return 0;
    float n_able = 0, n_seen = 0, n_able_at_end = 0;
    for (int knot = 0; knot < n; knot++) {
        const float ability = min_float(typical / noises[knot] / 2, 1);
        fit->holder->is_absent[knot] =
            depths[knot] + STRIP_ABSENT_DEVIATIONS * noises[knot] < typical / 2;
        n_able += ability * ability;
        if (depths[knot] > typical / 4) {
            n_seen += ability * ability;
            n_able_at_end = n_able;
        }
    }
    return n_seen > 0 ? n_seen / (may_end ? n_able_at_end : n_able) : 0;
}

/* Returns whether the strip is a few pixels wide and follows a row or a column, as do the seams
 * between a detector's tiles. */
static bool is_seam(const Holder *holder)
{
    const int first = holder->n_knots / 6, last = holder->n_knots - 1 - first;
    const float along = (float)(last - first) * holder->knot_spacing,
                across = holder->middle[last] - holder->middle[first];
    const float dx = along * holder->direction.x - across * holder->direction.y,
                dy = along * holder->direction.y + across * holder->direction.x;
    return 2 * holder->half_width[holder->n_knots / 2] < SEAM_MAX_WIDTH &&
           min_float(fabsf(dx), fabsf(dy)) < SEAM_MAX_DRIFT;
}

/* Returns how many times wider one end of the strip is than the other. */
static float taper(const Holder *holder)
{
    int n = holder->n_knots;
    while (n > 1 && holder->is_absent[n - 1])
        n--;
    const float first = holder->half_width[n / 6], last = holder->half_width[n - 1 - n / 6];
    return max_float(first, last) / min_float(first, last);
}

static bool looks_like_a_holder(const Fit *fit)
{
    const Levels levels = measure_levels(fit, 0, fit->holder->n_knots);
    const float inside = mean_of(levels.inside), near = mean_of(both_sides(levels.near)),
                depth = near - inside;
    const float step = fabsf(mean_of(levels.near[0]) - mean_of(levels.near[1])),
                further_rise = mean_of(both_sides(levels.far)) - near;
    const float noise =
        sqrtf(1 / (levels.inside.weight + 1e-6F) + 1 / (both_sides(levels.near).weight + 1e-6F));
    /* Only an opaque strip is believed to end in mid-frame, as a rod-shaped stop does. */
    const float seen = check_knots(fit, 1 + inside < SEED_RATIO * (1 + near));
    /* Faint wedges come from slits and from the sample's surroundings. */
    const bool is_faint = 1 + inside > DARK_RATIO * (1 + near);
    if (taper(fit->holder) > (is_faint ? STRIP_MAX_TAPER : 2 * STRIP_MAX_TAPER))
        return false;
    /* So do wide, faint bands, and they would cost many good pixels. */
    const float width = 2 * fit->holder->half_width[fit->holder->n_knots / 2] /
                        (float)fit->context->cells.cell_size;
    if (is_faint && depth < STRIP_DEPTH_PER_WIDTH * width * (1 + near))
        return false;
    /* The lane between two bright streaks is darker than they are, but not than what lies beyond.
     */
    const bool is_no_lane = depth + further_rise + 2 * noise > STRIP_MIN_FAR_DEPTH * depth;
    return 1 + inside < fit->context->max_transmission * (1 + near) &&
           depth > STRIP_DEVIATIONS * noise && step < STRIP_MAX_STEP * depth &&
           further_rise < STRIP_MAX_RISE * depth + 2 * noise && is_no_lane &&
           seen >= STRIP_MIN_SEEN && !is_seam(fit->holder);
}

/* Returns the level of the edges. With few photons, a soft edge cannot be told from a dim patch
 * beside it, so the edges are put nearer to the dark middle. */
static float choose_level(const Fit *fit)
{
    const Sample *samples = fit->samples.data;
    const float fine_cells =
        (float)fit->context->cells.cell_size / (float)shadow_fine_cell_size(fit->context);
    float n_weak = 0;
    for (size_t i = 0; i < fit->n_samples; i++)
        n_weak +=
            (float)(samples[i].contrast.weight * fine_cells * fine_cells < STRIP_WEAK_PHOTONS);
    return 2 * n_weak > (float)fit->n_samples ? STRIP_WEAK_LEVEL : OUTLINE_LEVEL;
}

static bool fit_edges(Fit *fit)
{
    fit->level = choose_level(fit);
    const float cell = (float)fit->context->cells.cell_size;
    float tolerance = cell + fit->holder->half_width[0] / 2;
    for (int pass = 0; pass < STRIP_PASSES; pass++) {
        cut_sections(fit);
        if (!refine(fit, tolerance))
            return false;
        tolerance = max_float(0.7F * tolerance, cell / 2);
    }
    cut_sections(fit);
    return looks_like_a_holder(fit);
}

bool strip_fit(const ShadowContext *context, Holder *holder, bool *is_holder, ReticleError *error)
{
    const float cell = (float)context->cells.cell_size,
                reach = 3.5F * holder->half_width[0] + 7 * cell;
    /* The path moves in steps, which the first cross-sections should not follow. */
    float weights[MAX_KNOTS];
    for (int knot = 0; knot < holder->n_knots; knot++)
        weights[knot] = 1;
    smooth(holder->middle, weights, holder->n_knots, 3);
    Fit fit = {.context = context,
               .holder = holder,
               .reach = reach,
               .bin_width = 2 * reach / N_BINS,
               .sections = reticle_alloc((size_t)holder->n_knots, sizeof *fit.sections, error)};
    const bool succeeded = fit.sections && take_samples(&fit, error);
    *is_holder = succeeded && fit_edges(&fit);
    reticle_free(fit.sections);
    reticle_scratch_clear(&fit.samples);
    return succeeded;
}

void strip_mark(const ShadowContext *context, const Holder *holder, uint8_t *marks)
{
    /* The strip starts at the stop's middle. It goes on past the last knot, because a wide holder
     * leaves the frame at a slant. */
    const float end =
        knot_start(holder, holder->n_knots + 2) + 4 * holder->half_width[holder->n_knots - 1];
    for (int step = 0; (float)step * holder->knot_spacing < end; step++) {
        const float from = (float)step * holder->knot_spacing;
        const ReticleRect area = reticle_rect_intersect(
            bound(holder, from, from + holder->knot_spacing, 1), shadow_frame(context));
        for (int y = area.y; y < area.y + area.height; y++) {
            uint8_t *row = marks + (size_t)y * (size_t)context->projection->width;
            for (int x = area.x; x < area.x + area.width; x++)
                if (!row[x] && strip_distance(holder, (Position){(float)x, (float)y}) < 0)
                    row[x] = 1;
        }
    }
}
