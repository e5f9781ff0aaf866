/* Builds a view's pyramid, and looks in it for the edges of another. */
#include "pm2d/train/levels.h"

#include <assert.h>
#include <string.h>

#include "core/convert.h"
#include "edges/probe.h"
#include "pm2d/maps.h"
#include "pm2d/train/tuning.h"
#include "pm2d/tuning.h"

/* The padding, in pixels of the coarsest level. Edge detection needs 3, and the outline of a
 * cut-out may lie in the first. */
#define PADDING 4

void pm2d_levels_clear(Pm2dLevels *levels)
{
    for (int level = 0; level < RETICLE_PM2D_MAX_MODEL_LEVELS; level++)
        reticle_free(levels->grey[level].data);
    *levels = (Pm2dLevels){0};
}

static void repeat_border(const ReticleImage *padded, int padding)
{
    const int last_x = padded->width - padding - 1, last_y = padded->height - padding - 1;
    for (int y = padding; y <= last_y; y++) {
        uint8_t *row = reticle_image_row(padded, y);
        memset(row, row[padding], (size_t)padding);
        memset(row + last_x + 1, row[last_x], (size_t)padding);
    }
    for (int k = 1; k <= padding; k++) {
        memcpy(reticle_image_row(padded, padding - k), reticle_image_row(padded, padding),
               (size_t)padded->width);
        memcpy(reticle_image_row(padded, last_y + k), reticle_image_row(padded, last_y),
               (size_t)padded->width);
    }
}

bool pm2d_levels_build(Pm2dLevels *levels, const Pm2dView *view, int n_levels, ReticleError *error)
{
    assert(n_levels >= 1 && n_levels <= RETICLE_PM2D_MAX_MODEL_LEVELS);
    const ReticleImage *picture = &view->grey;
    const int padding = PADDING << (n_levels - 1);
    *levels =
        (Pm2dLevels){.view = view, .n_levels = n_levels, .padding = padding, .gain = view->gain};
    ReticleImage *grey = levels->grey;
    if (!reticle_image_alloc(grey, picture->width + 2 * padding, picture->height + 2 * padding,
                             RETICLE_FORMAT_U8, error))
        return false;
    if (view->is_cut_out)
        memset(grey->data, view->ground, (size_t)grey->width * (size_t)grey->height);
    const ReticleImage inner =
        reticle_image_crop(grey, padding, padding, picture->width, picture->height);
    if (picture->format == RETICLE_FORMAT_U16)
        levels->gain *= reticle_convert_to_8bit(picture, &inner, 1);
    else
        reticle_convert_copy(picture, &inner);
    levels->noise = reticle_pm2d_noise(&inner);
    if (!view->is_cut_out)
        repeat_border(grey, padding);

    for (int level = 1; level < n_levels; level++) {
        const ReticleImage *finer = &grey[level - 1];
        if (!reticle_image_alloc(&grey[level], (finer->width + 1) / 2, (finer->height + 1) / 2,
                                 RETICLE_FORMAT_U8, error))
            return false;
        reticle_pm2d_halve(finer, &grey[level], 1);
    }
    return true;
}

EdgeSearch pm2d_levels_search(const Pm2dLevels *levels, int level)
{
    const Pm2dView *view = levels->view;
    const size_t factor = (size_t)1 << level;
    /* This is the noise of a slope. Each level halves the noise of the pixels. */
    const float noise =
        ldexpf(levels->noise, -level) * sqrtf(EDGE_SOBEL_VARIANCE_GAIN) / EDGE_SOBEL_SLOPE_GAIN;
    return (EdgeSearch){
        .grey = &levels->grey[level],
        .left = levels->padding >> level,
        .top = levels->padding >> level,
        .width = (int)divide_up((size_t)view->grey.width, factor),
        .height = (int)divide_up((size_t)view->grey.height, factor),
        .margin = view->is_cut_out,
        .min_slope = max_float(TRAIN_NOISE_FACTOR * noise, TRAIN_MIN_SLOPE),
        .mask = view->mask.data ? &view->mask : NULL,
        .level = level,
    };
}

/* How many views show an edge, and how many could. */
typedef struct {
    uint16_t n_found, n_visible;
} Votes;

/* Adds one view's votes on up to EDGE_MAX_PROBES edges. It has none on those that its mask hides.
 */
static void add_votes(const Edge *edges, int n, const EdgeSearch *other, Votes *votes)
{
    EdgeDsp dsp;
    edge_dsp_init(&dsp);
    EdgeProbes probes = {.n = n, .reach = ALIGN_REACH};
    for (int i = 0; i < n; i++) {
        probes.x[i] = edges[i].x;
        probes.y[i] = edges[i].y;
        probes.nx[i] = edges[i].nx;
        probes.ny[i] = edges[i].ny;
    }
    dsp.probe(other->grey, &probes);
    for (int i = 0; i < n; i++) {
        const Edge *edge = &edges[i];
        const bool is_hidden =
            other->mask && edge_is_masked(other->mask, other->level, edge->x - (float)other->left,
                                          edge->y - (float)other->top, 0, 0);
        const bool is_found =
            fabsf(probes.offset[i]) <= SHARED_MAX_OFFSET &&
            probes.along[i] >= SHARED_MIN_SLOPE_FRACTION * edge->slope &&
            fabsf(probes.across[i]) <= ALIGN_MAX_DIRECTION_ERROR * probes.along[i];
        votes[i].n_visible += !is_hidden;
        votes[i].n_found += !is_hidden && is_found;
    }
}

bool pm2d_keep_shared(EdgeContours *contours, int level, const Pm2dLevels *others, size_t n,
                      ReticleError *error)
{
    if (n == 0)
        return true;
    const int n_edges = contours->n;
    Votes *votes = reticle_alloc_zeroed((size_t)n_edges, sizeof *votes, error);
    if (!votes)
        return false;
    for (size_t i = 0; i < n; i++) {
        const EdgeSearch other = pm2d_levels_search(&others[i], level);
        for (int first = 0; first < n_edges; first += EDGE_MAX_PROBES)
            add_votes(contours->edges + first, min_int(n_edges - first, EDGE_MAX_PROBES), &other,
                      votes + first);
    }
    contours->n = 0;
    for (int i = 0; i < n_edges; i++) {
        const int n_missing = votes[i].n_visible - votes[i].n_found;
        if (votes[i].n_found >= 2 && n_missing <= SHARED_MAX_MISSING_FRACTION * votes[i].n_visible)
            contours->edges[contours->n++] = contours->edges[i];
    }
    reticle_free(votes);
    return true;
}
