/* Rates each chain of edges by how likely it is to recur on another part, and keeps the best.
 *
 * Grain and noise break into short chains, because their slope soon fades or turns. Glints are
 * strong but small. So a chain's saliency is mainly its length, in units of the length that is
 * beyond doubt. Print and small holes are short too, but they are closed or stand on a plain
 * ground, and either raises the saliency. Being brighter than the part lowers it. A coarse level
 * blurs a contour into its neighbours and breaks it, so a chain is also as salient as the finer
 * level's edges that it follows. */
#include "pm2d/train/saliency.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "edges/chains.h"
#include "edges/probe.h"
#include "pm2d/train/tuning.h"

/* Only this many of the finest levels have enough chains to tell texture by their statistics. */
#define TEXTURE_LEVELS 2
/* How far from an edge the grey levels of its sides are read, in pixels. */
#define SIDE_DISTANCE 1.5F

typedef struct {
    EdgeChains chains;
    float *saliency; /* by point */
} Level;

/* Sums over the points of one chain. */
typedef struct {
    float n, plainness, inherited, n_highlights;
} ChainSums;

/* Returns the saliency that an edge has at a neighbouring level, or 0 if it is absent there. `zoom`
 * is 2 for the finer level, and 0.5 for the coarser. */
static float inherited_from(const Level *other, float zoom, const Edge *edge)
{
    /* An edge lies within one pixel of the coarser level from where the other shows it. */
    const int found = edge_chains_find(&other->chains, (edge->x + 0.5F) * zoom - 0.5F,
                                       (edge->y + 0.5F) * zoom - 0.5F, max_float(zoom, 1), edge);
    return found < 0 ? 0 : min_float(other->saliency[found], SALIENCY_MAX_INHERITED);
}

/* Returns the factor by which a plain ground raises a chain's saliency. */
static float ground_gain(float plainness)
{
    const float ramp = plainness / SALIENCY_MIN_PLAINNESS - 1;
    return 1 + (SALIENCY_PLAIN_GAIN - 1) * min_float(max_float(ramp, 0), 1);
}

/* Returns the grey level just beside an edge, on its bright side. */
static float bright_side(const ReticleImage *grey, const Edge *edge)
{
    return edge_sample(grey, edge->x + SIDE_DISTANCE * edge->nx,
                       edge->y + SIDE_DISTANCE * edge->ny);
}

/* Returns the grey level above which an area is a highlight: clearly brighter than all that the
 * long chains border on. Returns infinity if there is no long chain, or if so many edges border on
 * such areas that they are print. */
static float highlight_level(const EdgeChains *chains, const ReticleImage *grey, float sure_length)
{
    int histogram[UINT8_MAX + 1] = {0}, n_long = 0;
    for (int i = 0; i < chains->n; i++) {
        if (chains->chain[i].length >= sure_length) {
            histogram[(int)bright_side(grey, &chains->edges[i])]++;
            n_long++;
        }
    }
    if (n_long == 0)
        return INFINITY;
    int value = 0;
    for (int below = histogram[0]; (float)below < SALIENCY_BRIGHT_QUANTILE * (float)n_long;)
        below += histogram[++value];
    const float limit = SALIENCY_HIGHLIGHT_RATIO * (float)value;
    int n_above = 0;
    for (int i = 0; i < chains->n; i++)
        n_above += bright_side(grey, &chains->edges[i]) > limit;
    return (float)n_above > SALIENCY_MAX_HIGHLIGHTS * (float)n_long ? INFINITY : limit;
}

/* Fills the saliency of a level whose chains are linked. `finer` is NULL for level 0. */
static bool rate_level(Level *level, const Level *finer, const ReticleImage *grey,
                       float sure_length, ReticleError *error)
{
    const EdgeChains *chains = &level->chains;
    level->saliency = reticle_alloc((size_t)chains->n, sizeof *level->saliency, error);
    ChainSums *sums = reticle_alloc_zeroed((size_t)chains->n, sizeof *sums, error);
    if (!level->saliency || !sums) {
        reticle_free(sums);
        return false;
    }
    const float highlight = highlight_level(chains, grey, sure_length);
    for (int i = 0; i < chains->n; i++) {
        const EdgeChain *chain = &chains->chain[i];
        ChainSums *sum = &sums[chain->head];
        level->saliency[i] =
            chain->length / sure_length * (chain->is_closed ? SALIENCY_CLOSED_GAIN : 1);
        sum->n++;
        sum->n_highlights += (float)(bright_side(grey, &chains->edges[i]) > highlight);
        if (level->saliency[i] >= SALIENCY_MAX_INHERITED)
            continue;
        sum->plainness += edge_plainness(grey, &chains->edges[i], SALIENCY_PLAIN_RATIO);
        if (finer)
            sum->inherited += inherited_from(finer, 2, &chains->edges[i]);
    }
    for (int i = 0; i < chains->n; i++) {
        const ChainSums *sum = &sums[chains->chain[i].head];
        level->saliency[i] = max_float(level->saliency[i] * ground_gain(sum->plainness / sum->n),
                                       sum->inherited / sum->n);
        if (2 * sum->n_highlights > sum->n)
            level->saliency[i] = SALIENCY_HIGHLIGHT_GAIN * chains->chain[i].length / sure_length;
    }
    reticle_free(sums);
    return true;
}

static int count_sure_edges(const Level *level)
{
    int n = 0;
    for (int i = 0; i < level->chains.n; i++)
        n += level->saliency[i] >= 1;
    return n;
}

/* Noise breaks a blurred contour into pieces at the fine levels. If a level has lost much of what
 * the coarser one shows, its edges are as salient as those that they follow there. */
static void mend_blurred(Level *level, const Level *coarser)
{
    if ((float)count_sure_edges(level) >=
        SALIENCY_MIN_FINER_RATIO * (float)count_sure_edges(coarser))
        return;
    for (int i = 0; i < level->chains.n; i++)
        level->saliency[i] =
            max_float(level->saliency[i], inherited_from(coarser, 0.5F, &level->chains.edges[i]));
}

/* Returns the longer side of the box round the edges that are beyond doubt, in the level's pixels,
 * or 0 if there are none. */
static float span_of_sure_edges(const Level *level)
{
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY;
    for (int i = 0; i < level->chains.n; i++) {
        const Edge *edge = &level->chains.edges[i];
        if (level->saliency[i] < 1)
            continue;
        left = min_float(left, edge->x);
        right = max_float(right, edge->x);
        top = min_float(top, edge->y);
        bottom = max_float(bottom, edge->y);
    }
    return max_float(max_float(right - left, bottom - top), 0);
}

/* Returns whether a level is all texture: few of its edges are beyond doubt, and its longest chain
 * is no longer than chance makes one. The lengths of a texture's chains fall off exponentially, so
 * the longest of n is about ln n times their mean. */
static bool is_all_texture(const Level *level)
{
    const EdgeChains *chains = &level->chains;
    float total = 0, longest = 0;
    int n_chains = 0;
    for (int i = 0; i < chains->n; i++) {
        const float length = chains->chain[i].length;
        if (chains->chain[i].head != i || length == 0)
            continue;
        n_chains++;
        total += length;
        longest = max_float(longest, length);
    }
    return (float)count_sure_edges(level) <= SALIENCY_MAX_CHANCE_FRACTION * (float)chains->n &&
           longest * (float)n_chains <= SALIENCY_CHANCE_FACTOR * logf((float)n_chains + 1) * total;
}

static int compare_falling(const void *first, const void *second)
{
    const float a = *(const float *)first, b = *(const float *)second;
    return (a < b) - (a > b);
}

/* Returns the least saliency that is kept, given the level's saliencies from the highest down. */
static float threshold_of(const float *sorted, int n, float span)
{
    /* A few arcs fit too many things, so the next best chains fill the model up. */
    const int wanted = clamp_int((int)(SALIENCY_WANTED_SPANS * span), 1, n);
    const float threshold = min_float(max_float(sorted[wanted - 1], SALIENCY_MIN_KEPT), 1);
    /* A few short chains cost the score little, and may be all that tells two parts apart. */
    if (sorted[(int)((float)(n - 1) * (1 - SALIENCY_HARMLESS_FRACTION))] >= threshold)
        return 0;
    return min_float(threshold, sorted[min_int(n, TRAIN_MIN_EDGES) - 1]);
}

static bool drop_the_rest(const Level *level, EdgeContours *contours, float span,
                          ReticleError *error)
{
    const int n = contours->n;
    if (n == 0)
        return true;
    float *sorted = reticle_alloc((size_t)n, sizeof *sorted, error);
    if (!sorted)
        return false;
    memcpy(sorted, level->saliency, (size_t)n * sizeof *sorted);
    qsort(sorted, (size_t)n, sizeof *sorted, compare_falling);
    const float threshold = threshold_of(sorted, n, span);
    reticle_free(sorted);
    contours->n = 0;
    for (int i = 0; i < n; i++)
        if (level->saliency[i] >= threshold)
            contours->edges[contours->n++] = contours->edges[i];
    return true;
}

bool pm2d_keep_salient(EdgeContours *contours, const Pm2dLevels *pyramid, size_t n_samples,
                       ReticleError *error)
{
    const ReticleImage *grey = pyramid->grey;
    const int n_levels = pyramid->n_levels,
              size = max_int(pyramid->view->grey.width, pyramid->view->grey.height);
    /* Texture seldom agrees between pictures, so a shared chain is beyond doubt much sooner. */
    const float evidence = min_float(max_float((float)n_samples, 1), SALIENCY_MAX_EVIDENCE);
    Level levels[RETICLE_PM2D_MAX_MODEL_LEVELS] = {0};
    bool done = true;
    for (int i = 0; done && i < n_levels; i++) {
        const float sure_length =
            min_float(SALIENCY_SURE_FRACTION * ldexpf((float)size, -i), SALIENCY_SURE_LENGTH) /
            evidence;
        done = edge_link_chains(&contours[i], grey[i].width, grey[i].height, &levels[i].chains,
                                error) &&
               rate_level(&levels[i], i > 0 ? &levels[i - 1] : NULL, &grey[i], sure_length, error);
    }
    float span = 0; /* of the part, in the picture's pixels */
    bool has_contours = false;
    for (int i = 0; done && i < n_levels; i++) {
        span = max_float(span, ldexpf(span_of_sure_edges(&levels[i]), i));
        has_contours |= i < TEXTURE_LEVELS && !is_all_texture(&levels[i]);
    }
    for (int i = n_levels - 2; done && i >= 0; i--)
        mend_blurred(&levels[i], &levels[i + 1]);
    for (int i = 0; i < n_levels; i++) {
        /* With no contour, the texture is all that the part has. */
        if (done && has_contours && span > 0)
            done = drop_the_rest(&levels[i], &contours[i], ldexpf(span, -i), error);
        edge_chains_clear(&levels[i].chains);
        reticle_free(levels[i].saliency);
    }
    return done;
}
