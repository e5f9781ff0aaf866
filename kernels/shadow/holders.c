/* Finds the holders: long, thin shadows that run from the beam stop to the frame's edge.
 *
 * A holder may let most of the photons through, so no single cell shows it. The cells are summed in
 * polar bins about the stop, in bands of a few cells' depth. In each band, a strip of a given width
 * and angle scores by how much darker it is than both of its flanks. Rings cancel in that
 * comparison. Dynamic programming then finds the path through the bands with the highest score, so
 * a holder may bend. strip.c fits its edges. */
#include <string.h>

#include "core/memory.h"
#include "shadow/strip.h"
#include "shadow/tuning.h"

/* The number of angular bins. At the edge of a square detector, one is 0.8 cells wide. */
#define N_ANGLES 1024
#define ANGLE_STEP (2 * (float)M_PI / N_ANGLES)

/* The widths that are tried, in cells. */
static const float widths[] = {1, 2, 3, 5, 8, 13, 21};
#define N_WIDTHS ((int)N_ELEMENTS(widths))

typedef float Band[N_ANGLES];

typedef struct {
    const ShadowContext *context;
    Position origin;    /* In cells, from the frame's corner. */
    float first_radius; /* Where band 0 starts, in cells. */
    int n_bands, band_depth;
    Position directions[N_ANGLES];
    int last_band[N_ANGLES]; /* The last band that the frame holds at each angle, or -1. */
    Band *scores;            /* For each width, one per band. */
    Band *totals;            /* For each band: the best score of a path that ends there. */
} Search;

typedef struct {
    int width; /* An index into `widths`. */
    int last_band;
    int angles[MAX_KNOTS];
    float score;
} Path;

static float band_radius(const Search *search, int band)
{
    return search->first_radius + ((float)band + 0.5F) * (float)search->band_depth;
}

static Band *scores_of(const Search *search, int width)
{
    return search->scores + (ptrdiff_t)width * search->n_bands;
}

/* Sums a band's contrasts, times their weights, and the weights at each angle. */
static void sum_band(Search *search, const Contrast *contrasts, int band, float *values,
                     float *weights)
{
    const Grid *cells = &search->context->cells;
    memset(values, 0, sizeof(Band));
    memset(weights, 0, sizeof(Band));
    for (int step = 0; step < search->band_depth; step++) {
        const float radius =
            search->first_radius + (float)(band * search->band_depth + step) + 0.5F;
        /* Near the stop, several angles read the same cell, and share its weight. */
        const float share = min_float(radius * ANGLE_STEP, 1);
        for (int angle = 0; angle < N_ANGLES; angle++) {
            const float x = search->origin.x + radius * search->directions[angle].x,
                        y = search->origin.y + radius * search->directions[angle].y;
            if (!(x >= 0 && y >= 0 && x < (float)cells->columns && y < (float)cells->rows))
                continue;
            const Contrast contrast = contrasts[grid_index(cells, (int)x, (int)y)];
            values[angle] += share * contrast.weight * contrast.value;
            weights[angle] += share * contrast.weight;
            search->last_band[angle] = band;
        }
    }
}

/* Fills `sums` with the running sum of three turns of `values`, so that no window has to wrap. */
static void accumulate(const float *values, double *sums)
{
    sums[0] = 0;
    for (int i = 0; i < 3 * N_ANGLES; i++)
        sums[i + 1] = sums[i] + values[i % N_ANGLES];
}

/* Gets the mean contrast, and its variance, of `n` angles that start `shift` after each angle. */
static void average_window(const double *values, const double *weights, int shift, int n,
                           float *restrict means, float *restrict variances)
{
    values += N_ANGLES + shift;
    weights += N_ANGLES + shift;
    for (int i = 0; i < N_ANGLES; i++) {
        variances[i] = 1 / ((float)(weights[i + n] - weights[i]) + 1e-3F);
        means[i] = (float)(values[i + n] - values[i]) * variances[i];
    }
}

/* Scores a strip of `width` cells at each angle of a band. The score is the contrast with the
 * dimmer flank in standard deviations, less a cost. It levels off, so that no short stretch
 * decides. */
static void score_band(const double *values, const double *weights, float radius, float width,
                       float *restrict scores)
{
    const float bins_per_cell = 1 / (radius * ANGLE_STEP);
    const int n = max_int((int)lrintf(width * bins_per_cell), 1),
              n_flank = max_int((int)lrintf(max_float(width, 2) * bins_per_cell), 1),
              n_between = (int)lrintf((0.5F + 0.15F * width) * bins_per_cell);
    if (n + 2 * (n_flank + n_between) > N_ANGLES) {
        memset(scores, 0, sizeof(Band));
        return;
    }
    Band means[3], variances[3];
    average_window(values, weights, -n / 2, n, means[0], variances[0]);
    average_window(values, weights, -n / 2 - n_between - n_flank, n_flank, means[1], variances[1]);
    average_window(values, weights, n - n / 2 + n_between, n_flank, means[2], variances[2]);
    for (int i = 0; i < N_ANGLES; i++) {
        const float common = variances[0][i] + HOLDER_UNEVENNESS * HOLDER_UNEVENNESS;
        const float left = 1 / sqrtf(common + variances[1][i]),
                    right = 1 / sqrtf(common + variances[2][i]);
        const float z =
            min_float((means[1][i] - means[0][i]) * left, (means[2][i] - means[0][i]) * right);
        /* A band costs less where it could not even show an opaque holder, as in a gap. */
        const float cost = HOLDER_BAND_COST * min_float(min_float(left, right) / 4, 1);
        const float bounded = max_float(z, -HOLDER_BAND_SCORE / 2);
        scores[i] = bounded / (1 + max_float(bounded, 0) / HOLDER_BAND_SCORE) - cost;
    }
}

static void score_bands(Search *search)
{
    const ShadowContext *context = search->context;
    const Grid *cells = &context->cells;
    /* The scratch planes are adjacent, so two of them hold the contrasts. */
    Contrast *contrasts = (Contrast *)context->scratch[0];
    for (size_t i = 0; i < grid_size(cells); i++)
        contrasts[i] = strip_contrast(context, i, cells->photons[i], cells->exposure[i]);
    for (int angle = 0; angle < N_ANGLES; angle++) {
        search->directions[angle] =
            (Position){cosf((float)angle * ANGLE_STEP), sinf((float)angle * ANGLE_STEP)};
        search->last_band[angle] = -1;
    }
    for (int band = 0; band < search->n_bands; band++) {
        Band values, weights;
        double value_sums[3 * N_ANGLES + 1], weight_sums[3 * N_ANGLES + 1];
        sum_band(search, contrasts, band, values, weights);
        accumulate(values, value_sums);
        accumulate(weights, weight_sums);
        for (int width = 0; width < N_WIDTHS; width++)
            score_band(value_sums, weight_sums, band_radius(search, band), widths[width],
                       scores_of(search, width)[band]);
    }
}

/* Returns what a path pays for moving sideways by one angle on its way into `band`. */
static float turn_cost(const Search *search, int band)
{
    return HOLDER_TURN_COST * band_radius(search, band) * ANGLE_STEP;
}

/* Returns the most angles that a path may move on its way into `band`: about 45 degrees off the
 * radius. */
static int max_turn(const Search *search, int band)
{
    return (int)((float)search->band_depth / (band_radius(search, band) * ANGLE_STEP)) + 1;
}

/* Sets each angle of `out` to the best of `in` at any nearby angle, less the cost of moving. The
 * reach doubles with each pass. */
static void spread_totals(const float *in, float cost, int reach, float *restrict out)
{
    memcpy(out, in, sizeof(Band));
    for (int shift = 1; shift <= min_int(reach, N_ANGLES / 4); shift *= 2) {
        float wrapped[2 * N_ANGLES];
        memcpy(wrapped, out + N_ANGLES - shift, (size_t)shift * sizeof *out);
        memcpy(wrapped + shift, out, sizeof(Band));
        memcpy(wrapped + shift + N_ANGLES, out, (size_t)shift * sizeof *out);
        for (int i = 0; i < N_ANGLES; i++)
            out[i] = max_float(out[i],
                               max_float(wrapped[i], wrapped[i + 2 * shift]) - cost * (float)shift);
    }
}

/* Replaces `best` by the best path of one width, if that scores higher. */
static void trace(const Search *search, int width, Path *best)
{
    Band *totals = search->totals, *scores = scores_of(search, width);
    memcpy(totals[0], scores[0], sizeof(Band));
    for (int band = 1; band < search->n_bands; band++) {
        spread_totals(totals[band - 1], turn_cost(search, band), max_turn(search, band),
                      totals[band]);
        for (int i = 0; i < N_ANGLES; i++)
            totals[band][i] += scores[band][i];
    }
    int end = -1;
    for (int angle = 0; angle < N_ANGLES; angle++) {
        const int band = search->last_band[angle];
        if (band >= HOLDER_MIN_BANDS - 1 && totals[band][angle] > best->score) {
            *best = (Path){.width = width, .last_band = band, .score = totals[band][angle]};
            end = angle;
        }
    }
    if (end < 0)
        return;
    best->angles[best->last_band] = end;
    for (int band = best->last_band; band > 0; band--) {
        const int reach = min_int(2 * max_turn(search, band), N_ANGLES / 2);
        float highest = -INFINITY;
        for (int turn = -reach; turn <= reach; turn++) {
            const int angle = (best->angles[band] + turn + N_ANGLES) % N_ANGLES;
            const float total =
                totals[band - 1][angle] - turn_cost(search, band) * fabsf((float)turn);
            if (total > highest) {
                highest = total;
                best->angles[band - 1] = angle;
            }
        }
    }
}

/* Takes the score from a path and its surroundings, so that the next search finds another. */
static void suppress(const Search *search, const Path *path, int first_width)
{
    for (int band = 0; band < search->n_bands; band++) {
        const int middle = path->angles[min_int(band, path->last_band)];
        for (int width = first_width; width < N_WIDTHS; width++) {
            const float cells = (widths[path->width] + widths[width]) / 2 + 3;
            const int reach =
                min_int((int)(cells / (band_radius(search, band) * ANGLE_STEP)), N_ANGLES / 2);
            float *scores = scores_of(search, width)[band];
            for (int turn = -reach; turn <= reach; turn++) {
                float *score = &scores[(middle + turn + N_ANGLES) % N_ANGLES];
                *score = min_float(*score, -HOLDER_BAND_COST);
            }
        }
    }
}

/* Converts a path to a strip whose axis has the path's mean direction. */
static Holder to_strip(const Search *search, const Path *path)
{
    const float size = (float)search->context->cells.cell_size;
    Position sum = {0};
    for (int band = 0; band <= path->last_band; band++) {
        const float weight =
            band_radius(search, band) *
            max_float(scores_of(search, path->width)[band][path->angles[band]], 0.01F);
        sum.x += weight * search->directions[path->angles[band]].x;
        sum.y += weight * search->directions[path->angles[band]].y;
    }
    const float angle = atan2f(sum.y, sum.x);
    Holder holder = {.origin = search->context->stop,
                     .direction = {cosf(angle), sinf(angle)},
                     .first_knot = band_radius(search, 0) * size,
                     .knot_spacing = (float)search->band_depth * size,
                     .n_knots = path->last_band + 1};
    float along[MAX_KNOTS] = {0}, across[MAX_KNOTS] = {0};
    for (int band = 0; band <= path->last_band; band++) {
        const float turn = (float)path->angles[band] * ANGLE_STEP - angle;
        along[band] = band_radius(search, band) * size * cosf(turn);
        across[band] = band_radius(search, band) * size * sinf(turn);
    }
    for (int knot = 0, band = 1; knot < holder.n_knots; knot++) {
        const float at = holder.first_knot + (float)knot * holder.knot_spacing;
        while (band < path->last_band && along[band] < at)
            band++;
        const float share = (at - along[band - 1]) / max_float(along[band] - along[band - 1], size);
        holder.middle[knot] =
            across[band - 1] + clamp_float(share, 0, 2) * (across[band] - across[band - 1]);
        holder.half_width[knot] = widths[path->width] * size / 2;
    }
    return holder;
}

static bool trace_holders(ShadowContext *context, Search *search, ReticleError *error)
{
    score_bands(search);
    for (int attempt = 0; attempt < MAX_HOLDERS; attempt++) {
        Path path = {.width = -1, .score = HOLDER_MIN_SCORE};
        for (int width = 0; width < N_WIDTHS; width++)
            trace(search, width, &path);
        if (path.width < 0)
            break;
        Holder *holder = &context->holders[context->n_holders];
        *holder = to_strip(search, &path);
        bool is_holder;
        if (!strip_fit(context, holder, &is_holder, error))
            return false;
        context->n_holders += is_holder;
        /* A thinner holder may lie along a dim sector that was refused. */
        suppress(search, &path, is_holder ? 0 : max_int(path.width - 1, 0));
    }
    return true;
}

bool shadow_find_holders(ShadowContext *context, ReticleError *error)
{
    const Grid *cells = &context->cells;
    const float size = (float)cells->cell_size;
    const Position origin = {(context->stop.x + 0.5F) / size, (context->stop.y + 0.5F) / size};
    const float first_radius = (context->rim.is_found ? context->rim.outer_radius / size : 0) + 1,
                length = hypotf(max_float(origin.x, (float)cells->columns - origin.x),
                                max_float(origin.y, (float)cells->rows - origin.y)) -
                         first_radius;
    /* A holder cannot be told from a stop that is far off the detector. */
    if (length <= 0 || length > 2 * hypotf((float)cells->columns, (float)cells->rows))
        return true;
    const int band_depth = max_int(HOLDER_BAND_DEPTH, (int)(length / MAX_KNOTS) + 1),
              n_bands = min_int((int)(length / (float)band_depth) + 1, MAX_KNOTS);
    Band *bands = reticle_alloc((size_t)n_bands * (N_WIDTHS + 1), sizeof *bands, error);
    if (!bands)
        return false;
    Search search = {.context = context,
                     .origin = origin,
                     .first_radius = first_radius,
                     .n_bands = n_bands,
                     .band_depth = band_depth,
                     .scores = bands + n_bands,
                     .totals = bands};
    const bool succeeded = trace_holders(context, &search, error);
    reticle_free(bands);
    return succeeded;
}
