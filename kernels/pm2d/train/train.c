/* Trains a model from a view.
 *
 * Each level's edges come from the picture's own pyramid, so a level holds what a frame shows at
 * that level: fine detail is gone there, and a thin line has become a wider one. The top level is
 * the coarsest one that keeps enough edges wherever the pixel grid falls. */
#include "pm2d/train/train.h"

#include <assert.h>
#include <math.h>
#include <string.h>

#include "pm2d/train/levels.h"
#include "pm2d/train/marks.h"
#include "pm2d/train/roughness.h"
#include "pm2d/train/saliency.h"
#include "pm2d/train/symmetry.h"
#include "pm2d/train/tuning.h"

typedef struct {
    ReticlePm2dTraining asked;
    int width, height; /* of the picture */
    Pm2dLevels levels;
    Pm2dLevels *samples; /* of the views whose mean the picture is */
    size_t n_samples;
    ReticleImage shifted; /* scratch for shift_grid(), of the size of level 1 */
    EdgeContours contours[RETICLE_PM2D_MAX_MODEL_LEVELS];
} Training;

static void training_clear(Training *training)
{
    pm2d_levels_clear(&training->levels);
    for (size_t i = 0; i < training->n_samples; i++)
        pm2d_levels_clear(&training->samples[i]);
    reticle_free(training->samples);
    for (int level = 0; level < RETICLE_PM2D_MAX_MODEL_LEVELS; level++)
        reticle_free(training->contours[level].edges);
    reticle_free(training->shifted.data);
}

/* Builds the pyramids, with as many levels as the picture's size allows or the user asked for. */
static bool build_pyramids(Training *training, const Pm2dView *view, const Pm2dView *samples,
                           size_t n_samples, ReticleError *error)
{
    const int width = training->width, height = training->height;
    int n = 1;
    while (n < RETICLE_PM2D_MAX_MODEL_LEVELS &&
           max_int(width, height) >> n >= TRAIN_MIN_LONG_SIDE &&
           min_int(width, height) >> n >= TRAIN_MIN_SHORT_SIDE)
        n++;
    if (training->asked.levels > n)
        return RETICLE_FAIL(error, INVALID,
                            "levels=%d is too many for a picture of %dx%d, which has %d; 0 leaves "
                            "it to the picture",
                            training->asked.levels, width, height, n);
    if (training->asked.levels > 0)
        n = training->asked.levels;
    training->samples = reticle_alloc_zeroed(n_samples, sizeof *training->samples, error);
    if (!training->samples || !pm2d_levels_build(&training->levels, view, n, error))
        return false;
    training->n_samples = n_samples;
    for (size_t i = 0; i < n_samples; i++)
        if (!pm2d_levels_build(&training->samples[i], &samples[i], n, error))
            return false;
    const ReticleImage *grey = training->levels.grey;
    return reticle_image_alloc(&training->shifted, (grey->width + 1) / 2, (grey->height + 1) / 2,
                               RETICLE_FORMAT_U8, error);
}

/* Finds the edges of a level that all samples share. The caller frees `contours->edges`. */
static bool find_shared(const Training *training, const EdgeSearch *search, EdgeContours *contours,
                        ReticleError *error)
{
    return edge_find_contours(search, contours, error) &&
           pm2d_keep_shared(contours, search->level, training->samples, training->n_samples, error);
}

/* Finds the edges of every level. A contrast that the user states keeps all edges above it. */
static bool find_edges(Training *training, ReticleError *error)
{
    const Pm2dLevels *levels = &training->levels;
    /* A sharp step rises over the two pixels of a central difference, so its slope is half its
     * contrast. */
    const float asked = (float)training->asked.min_contrast * levels->gain / 2;
    for (int level = 0; level < levels->n_levels; level++) {
        EdgeSearch search = pm2d_levels_search(levels, level);
        search.adapts = !(asked > 0);
        if (asked > 0)
            search.min_slope = asked;
        if (!find_shared(training, &search, &training->contours[level], error))
            return false;
    }
    return asked > 0 || pm2d_keep_salient(training->contours, levels, training->n_samples, error);
}

/* Returns a level resampled on a grid that lies half a pixel further right and down. The image is
 * valid until the next call. */
static ReticleImage shift_grid(const Training *training, int level)
{
    assert(level > 0);
    const ReticleImage *finer = &training->levels.grey[level - 1];
    const ReticleImage source =
        reticle_image_crop(finer, 1, 1, finer->width - 1, finer->height - 1);
    const ReticleImage shifted =
        reticle_image_crop(&training->shifted, 0, 0, finer->width / 2, finer->height / 2);
    reticle_pm2d_halve(&source, &shifted, 1);
    return shifted;
}

/* Drops the edges that aliasing made, whose direction changes on the shifted grid. Returns the
 * fraction that is left. */
static float keep_stable(Training *training, int level)
{
    const ReticleImage shifted = shift_grid(training, level);
    EdgeContours *contours = &training->contours[level];
    const int n_before = contours->n;
    contours->n = 0;
    for (int i = 0; i < n_before; i++) {
        const Edge edge = contours->edges[i];
        float gx, gy;
        edge_gradient(&shifted, (int)edge.x, (int)edge.y, &gx, &gy);
        if (gx * edge.nx + gy * edge.ny > TRAIN_MIN_STABLE_COSINE * hypotf(gx, gy))
            contours->edges[contours->n++] = edge;
    }
    return (float)contours->n / (float)max_int(n_before, 1);
}

typedef struct {
    float left, top, right, bottom;
} Box;

static Box box_round(const EdgeContours *contours)
{
    Box box = {INFINITY, INFINITY, -INFINITY, -INFINITY};
    for (const Edge *edge = contours->edges; edge < contours->edges + contours->n; edge++)
        box = (Box){min_float(box.left, edge->x), min_float(box.top, edge->y),
                    max_float(box.right, edge->x), max_float(box.bottom, edge->y)};
    return box;
}

/* Drops a level's faint edges that lie away from all those of the finer level. In a picture that is
 * much larger than its part, a coarse level has more edges of dust and shading than of the part. */
static void drop_surroundings(Training *training, int level)
{
    const EdgeContours *finer = &training->contours[level - 1];
    EdgeContours *contours = &training->contours[level];
    const Box part = box_round(finer);
    float total_slope = 0;
    for (int i = 0; i < finer->n; i++)
        total_slope += finer->edges[i].slope;
    const float min_slope = TRAIN_MIN_OUTSIDE_SLOPE * total_slope / (float)finer->n;
    const int n_before = contours->n;
    contours->n = 0;
    for (int i = 0; i < n_before; i++) {
        const Edge edge = contours->edges[i];
        const float x = 2 * edge.x + 0.5F, y = 2 * edge.y + 0.5F;
        /* An edge may move by one pixel of its own level, which is two of the finer one. */
        if (edge.slope >= min_slope || (x >= part.left - 2 && x <= part.right + 2 &&
                                        y >= part.top - 2 && y <= part.bottom + 2))
            contours->edges[contours->n++] = edge;
    }
}

/* Returns whether a level with `n_edges` may be the top. The first level with edges always may, and
 * so may any level that the user asked for. */
static bool can_be_top(const Training *training, bool is_first, int n_edges, float stable_fraction)
{
    if (is_first || training->asked.levels > 0)
        return n_edges >= TRAIN_MIN_EDGES;
    return n_edges >= TRAIN_MIN_TOP_EDGES && stable_fraction >= TRAIN_MIN_STABLE_FRACTION;
}

static const char *remedy_for_few_edges(const Training *training, const ReticleImage *mask)
{
    if (training->asked.min_contrast > 0)
        return "lower model-contrast";
    if (training->n_samples > 0)
        return "only the edges that the pictures share count, so leave out those that show "
               "another part or another side";
    if (mask)
        return "let the mask reach a few pixels past the part's edges";
    return "show the whole part sharply, with some background round it";
}

/* Chooses the model's top, finest and scoring levels. */
static bool choose_levels(Training *training, ReticlePm2dModel *model, ReticleError *error)
{
    const ReticleImage *mask = pm2d_levels_search(&training->levels, 0).mask;
    model->top = -1;
    int max_edges = 0;
    for (int level = 0; level < training->levels.n_levels; level++) {
        if (level > 0 && training->contours[level - 1].n > 0 && training->asked.min_contrast == 0)
            drop_surroundings(training, level);
        const float stable_fraction = level > 0 ? keep_stable(training, level) : 1;
        const int n = training->contours[level].n;
        max_edges = max_int(max_edges, n);
        if (can_be_top(training, model->top < 0, n, stable_fraction))
            model->top = level;
    }
    if (model->top < 0)
        return RETICLE_FAIL(
            error, INVALID,
            "the picture is blank or has too few edges: %d edge pixels%s, where %d are needed; %s",
            max_edges, mask ? " within its mask" : "", TRAIN_MIN_EDGES,
            remedy_for_few_edges(training, mask));
    if (model->top + 1 < training->asked.levels)
        return RETICLE_FAIL(error, INVALID,
                            "levels=%d leaves too few edges at the top; the most that works is %d",
                            training->asked.levels, model->top + 1);
    model->finest = model->top;
    while (model->finest > 0 && training->contours[model->finest - 1].n >= TRAIN_MIN_EDGES)
        model->finest--;
    model->scored = max_int(model->finest, model->top - TRAIN_SCORE_DEPTH);
    /* No other part shares the wiggles of a ragged outline, and a coarser level smooths them. */
    bool is_ragged = false;
    if (model->scored < model->top &&
        !pm2d_is_ragged(&training->contours[model->scored], &training->levels.grey[model->scored],
                        &is_ragged, error))
        return false;
    model->scored += is_ragged;
    return true;
}

/* Converts a coordinate from a level's padded pixels to the picture's. */
static float to_picture(const Training *training, int level, float coordinate)
{
    return ldexpf(coordinate + 0.5F, level) - 0.5F - (float)training->levels.padding;
}

/* Puts the anchor at the centre of the edges' bounding box, and fills the model's description. */
static void place_anchor(const Training *training, ReticlePm2dModel *model)
{
    const int level = model->scored;
    const Box box = box_round(&training->contours[level]);
    model->anchor = (GeoPoint){to_picture(training, level, (box.left + box.right) / 2),
                               to_picture(training, level, (box.top + box.bottom) / 2)};
    const ReticlePm2dTraining *asked = &training->asked;
    model->info = (ReticlePm2dModelInfo){
        .width = training->width,
        .height = training->height,
        .part_width = ldexpf(box.right - box.left + 1, level),
        .part_height = ldexpf(box.bottom - box.top + 1, level),
        .origin_x = asked->has_origin ? asked->origin_x : (training->width - 1) / 2.0,
        .origin_y = asked->has_origin ? asked->origin_y : (training->height - 1) / 2.0,
        .levels = model->top + 1,
        .features = asked->features > 0 ? asked->features : TRAIN_TOP_FEATURES,
        .symmetry = asked->symmetry,
    };
    model->origin =
        (GeoPoint){model->info.origin_x - model->anchor.x, model->info.origin_y - model->anchor.y};
    model->angle_matters = asked->symmetry == 1;
}

/* Moves the edges to where probes find them. The search measures a frame with the same probes, so
 * any bias of theirs cancels. Each probe starts `lead` pixels ahead of its edge. */
static void probe_edges(const ReticleImage *grey, Edge *edges, int n, float lead)
{
    assert(n <= EDGE_MAX_PROBES);
    EdgeDsp dsp;
    edge_dsp_init(&dsp);
    EdgeProbes probes = {.n = n, .reach = ALIGN_REACH};
    for (int iteration = 0; iteration < TRAIN_PROBE_ITERATIONS; iteration++) {
        for (int i = 0; i < n; i++) {
            probes.x[i] = edges[i].x + lead * edges[i].nx;
            probes.y[i] = edges[i].y + lead * edges[i].ny;
            probes.nx[i] = edges[i].nx;
            probes.ny[i] = edges[i].ny;
        }
        dsp.probe(grey, &probes);
        for (int i = 0; i < n; i++) {
            const float offset = probes.offset[i] == EDGE_NO_PEAK ? 0 : probes.offset[i] + lead;
            edges[i].x += offset * edges[i].nx;
            edges[i].y += offset * edges[i].ny;
            edges[i].step = probes.step[i];
            edges[i].soft = probes.step[i] >= TRAIN_MIN_SOFT_WIDTH * probes.along[i];
        }
    }
}

/* Removes the pixel grid's bias by averaging two measurements. An edge that runs along the grid has
 * the same error all the way, which depends on where it cuts the pixels, and half a pixel further
 * on the error is the opposite. `other` is the level on a grid shifted by `shift` pixels. Level 0
 * has no such grid, so there `shift` is 0 and the probes are shifted. */
static void cancel_grid_error(const ReticleImage *other, float shift, Edge *edges, int n)
{
    Edge again[EDGE_MAX_PROBES];
    for (int i = 0; i < n; i++) {
        again[i] = edges[i];
        again[i].x -= shift;
        again[i].y -= shift;
    }
    probe_edges(other, again, n, 0.5F - shift);
    for (int i = 0; i < n; i++) {
        const float dx = again[i].x + shift - edges[i].x, dy = again[i].y + shift - edges[i].y;
        const float weight =
            dx * dx + dy * dy < TRAIN_MAX_GRID_ERROR * TRAIN_MAX_GRID_ERROR ? 0.5F : 0;
        edges[i].x += weight * dx;
        edges[i].y += weight * dy;
    }
}

/* Thins a level's contours to TRAIN_MAX_EDGES, refines their positions, and converts them to
 * level-0 pixels from the anchor. */
static Pm2dEdgeSet finish_contours(const Training *training, const EdgeContours *contours,
                                   int level, const ReticlePm2dModel *model)
{
    const Pm2dEdgeSet all = {contours->edges, min_int(contours->n, TRAIN_MAX_EDGES)};
    for (int i = 0; i < all.n; i++)
        all.edges[i] = contours->edges[edge_pick(i, all.n, contours->n)];
    const ReticleImage other = level > 0 ? shift_grid(training, level) : training->levels.grey[0];
    for (int first = 0; first < all.n; first += EDGE_MAX_PROBES) {
        const int n = min_int(all.n - first, EDGE_MAX_PROBES);
        probe_edges(&training->levels.grey[level], all.edges + first, n, 0);
        cancel_grid_error(&other, level > 0 ? 0.5F : 0, all.edges + first, n);
    }
    for (Edge *edge = all.edges; edge < all.edges + all.n; edge++) {
        edge->x = to_picture(training, level, edge->x) - (float)model->anchor.x;
        edge->y = to_picture(training, level, edge->y) - (float)model->anchor.y;
        edge->normal = atan2f(edge->ny, edge->nx);
    }
    return all;
}

/* The weakest contrast that still counts as an edge's flank. A sharp step's contrast is twice its
 * slope, since it rises over the two pixels of a central difference. */
static float flank_contrast(const Training *training, int level)
{
    return TRAIN_FLANK_FRACTION * 2 * training->contours[level].min_slope;
}

/* Makes a level's map of directions, and marks its border and the masked pixels as
 * PM2D_NOT_MODEL. */
static bool keep_directions(const Training *training, int level, ReticleImage *map,
                            ReticleError *error)
{
    const EdgeSearch area = pm2d_levels_search(&training->levels, level);
    const ReticleImage *mask = area.mask;
    const ReticleImage picture =
        reticle_image_crop(area.grey, area.left - PM2D_MAP_MARGIN, area.top - PM2D_MAP_MARGIN,
                           area.width + 2 * PM2D_MAP_MARGIN, area.height + 2 * PM2D_MAP_MARGIN);
    if (!reticle_image_alloc(map, picture.width, picture.height, RETICLE_FORMAT_U8, error))
        return false;
    reticle_pm2d_orient(&picture, flank_contrast(training, level), map, 1);
    for (int y = 0; y < map->height; y++) {
        uint8_t *row = reticle_image_row(map, y);
        if (y == 0 || y == map->height - 1)
            memset(row, PM2D_NOT_MODEL, (size_t)map->width);
        row[0] = row[map->width - 1] = PM2D_NOT_MODEL;
        for (int x = 0; mask && x < map->width; x++)
            if (edge_is_masked(mask, level, (float)(x - PM2D_MAP_MARGIN),
                               (float)(y - PM2D_MAP_MARGIN), 1, 0) &&
                edge_is_masked(mask, level, (float)(x - PM2D_MAP_MARGIN),
                               (float)(y - PM2D_MAP_MARGIN), 0, 1))
                row[x] = PM2D_NOT_MODEL;
    }
    return true;
}

/* Stores a level's edge points for alignment and its outline for drawing, and updates the model's
 * radius. */
static bool keep_points(const Pm2dEdgeSet *all, int level, ReticlePm2dModel *model,
                        ReticleError *error)
{
    Pm2dModelLevel *kept = &model->levels[level];
    kept->points.n = min_int(all->n, EDGE_MAX_PROBES);
    kept->n_strokes = (size_t)all->n;
    kept->points.edges = reticle_alloc((size_t)kept->points.n, sizeof(Edge), error);
    kept->outline = reticle_alloc(kept->n_strokes, sizeof *kept->outline, error);
    if (!kept->points.edges || !kept->outline)
        return false;
    for (int i = 0; i < kept->points.n; i++)
        kept->points.edges[i] = all->edges[edge_pick(i, kept->points.n, all->n)];
    /* Diagonal neighbours are sqrt(2) pixels apart, so strokes of that length join up. */
    const float half_length = ldexpf(0.71F, level);
    for (int i = 0; i < all->n; i++) {
        const Edge *edge = &all->edges[i];
        kept->outline[i] =
            (ReticlePm2dStroke){edge->x - (float)model->origin.x, edge->y - (float)model->origin.y,
                                -edge->ny * half_length, edge->nx * half_length};
        model->radius = max_float(model->radius, sqrtf(edge->x * edge->x + edge->y * edge->y));
    }
    return true;
}

static bool is_mostly_soft(const Pm2dEdgeSet *set)
{
    int n = 0;
    for (int i = 0; i < set->n; i++)
        n += set->edges[i].soft;
    return n > TRAIN_MAX_SOFT_FRACTION * set->n;
}

/* Looks for marks that tell the model's rotations apart: at the scoring level, then at finer ones
 * for small marks, and last at the coarser one, whose lower noise shows the faintest. */
static bool find_marks(const Training *training, ReticlePm2dModel *model, GeoPoint anchor,
                       const Pm2dEdgeSet *contours, ReticleError *error)
{
    if (training->asked.symmetry != 0 && training->asked.symmetry != 1)
        return true;
    if (!model->resembles_rotations)
        return true;
    bool done = true;
    for (int depth = 0; done && depth <= MARK_MAX_DEPTH + 1 && model->marks.n_motions == 0;
         depth++) {
        const int level = depth > MARK_MAX_DEPTH ? model->scored + 1 : model->scored - depth;
        if (level < model->finest || level > model->top)
            continue;
        const EdgeSearch search = pm2d_levels_search(&training->levels, level);
        EdgeContours faint = {0};
        done = find_shared(training, &search, &faint, error) &&
               pm2d_keep_marks(&faint, search.grey, error);
        if (done) {
            Pm2dEdgeSet marks = finish_contours(training, &faint, level, model);
            done = pm2d_analyse_marks(model, training->levels.grey, anchor, contours, level, &marks,
                                      flank_contrast(training, level), error);
        }
        reticle_free(faint.edges);
    }
    return done;
}

/* Adds the marks to the edge points of their level and of the finer ones. A round part's fit has
 * nothing else to measure its angle by. */
static bool fit_marks_too(ReticlePm2dModel *model, const Pm2dEdgeSet *contours, ReticleError *error)
{
    const Pm2dEdgeSet *marks = &model->marks.breaking_edges;
    for (int level = model->finest; marks->n > 0 && level <= model->marks.level; level++) {
        const Pm2dEdgeSet *own = &contours[level];
        assert(own->edges);
        const int n = own->n + marks->n;
        const Pm2dEdgeSet both = {reticle_alloc((size_t)n, sizeof(Edge), error), n};
        if (!both.edges)
            return false;
        memcpy(both.edges, own->edges, (size_t)own->n * sizeof(Edge));
        memcpy(both.edges + own->n, marks->edges, (size_t)marks->n * sizeof(Edge));
        reticle_free(model->levels[level].points.edges);
        reticle_free(model->levels[level].outline);
        const bool kept = keep_points(&both, level, model, error);
        reticle_free(both.edges);
        if (!kept)
            return false;
    }
    return true;
}

/* Stores every level from the finest to the top in the model, and analyses its symmetry. */
static bool keep_levels(const Training *training, ReticlePm2dModel *model, ReticleError *error)
{
    Pm2dEdgeSet contours[RETICLE_PM2D_MAX_MODEL_LEVELS] = {0};
    float min_contrast[RETICLE_PM2D_MAX_MODEL_LEVELS] = {0};
    for (int level = model->finest; level <= model->top; level++) {
        contours[level] = finish_contours(training, &training->contours[level], level, model);
        min_contrast[level] = flank_contrast(training, level);
        if (level == model->scored && level < model->top && is_mostly_soft(&contours[level]))
            model->scored++;
        if (!keep_points(&contours[level], level, model, error) ||
            (level >= model->scored &&
             !keep_directions(training, level, &model->levels[level].directions, error)))
            return false;
    }
    model->info.min_contrast =
        2 * training->contours[model->scored].min_slope / training->levels.gain;
    model->info.edges = training->contours[model->scored].n << model->scored;
    model->info.features = min_int(model->info.features, contours[model->top].n);
    const Pm2dScene scene = pm2d_scene(training->levels.grey, min_contrast);
    const GeoPoint anchor = {model->anchor.x + training->levels.padding,
                             model->anchor.y + training->levels.padding};
    if (!pm2d_analyse_symmetry(model, &scene, anchor, contours, error))
        return false;
    const bool is_round = model->info.symmetry == RETICLE_PM2D_ROUND;
    return find_marks(training, model, anchor, contours, error) &&
           (!is_round || fit_marks_too(model, contours, error));
}

static bool check_training(const ReticlePm2dTraining *asked, ReticleError *error)
{
    if (!(asked->min_contrast >= 0 && asked->min_contrast <= UINT16_MAX))
        return RETICLE_FAIL(error, INVALID, "model-contrast %g is not within 0 to %d",
                            asked->min_contrast, UINT16_MAX);
    if (asked->levels < 0 || asked->levels > RETICLE_PM2D_MAX_MODEL_LEVELS)
        return RETICLE_FAIL(error, INVALID, "levels=%d is not within 0 to %d", asked->levels,
                            RETICLE_PM2D_MAX_MODEL_LEVELS);
    if (asked->features != 0 && (asked->features < RETICLE_PM2D_MIN_TOP_FEATURES ||
                                 asked->features > RETICLE_PM2D_MAX_TOP_FEATURES))
        return RETICLE_FAIL(
            error, INVALID, "features=%d is not within %d to %d; 0 leaves it to the picture",
            asked->features, RETICLE_PM2D_MIN_TOP_FEATURES, RETICLE_PM2D_MAX_TOP_FEATURES);
    if (asked->symmetry < RETICLE_PM2D_ROUND || asked->symmetry > RETICLE_PM2D_MAX_SYMMETRY)
        return RETICLE_FAIL(error, INVALID, "symmetry=%d is not within %d to %d", asked->symmetry,
                            RETICLE_PM2D_ROUND, RETICLE_PM2D_MAX_SYMMETRY);
    if (asked->has_origin && !(fabs(asked->origin_x) <= RETICLE_PM2D_MAX_ORIGIN &&
                               fabs(asked->origin_y) <= RETICLE_PM2D_MAX_ORIGIN))
        return RETICLE_FAIL(error, INVALID,
                            "the origin (%g, %g) is more than %g pixels from the picture",
                            asked->origin_x, asked->origin_y, RETICLE_PM2D_MAX_ORIGIN);
    return true;
}

static bool check_picture(const ReticleImage *picture, const ReticleImage *mask,
                          ReticleError *error)
{
    if (picture->format != RETICLE_FORMAT_U8 && picture->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, UNSUPPORTED, "a model's picture is U8 or U16, not %s",
                            reticle_format_info(picture->format)->name);
    if (max_int(picture->width, picture->height) > RETICLE_PM2D_MAX_MODEL_SIDE)
        return RETICLE_FAIL(error, TOO_LARGE,
                            "a picture of %dx%d is past the limit of %d pixels a side",
                            picture->width, picture->height, RETICLE_PM2D_MAX_MODEL_SIDE);
    if (mask && (mask->format != RETICLE_FORMAT_U8 || mask->width != picture->width ||
                 mask->height != picture->height))
        return RETICLE_FAIL(error, INVALID, "the mask is not U8 of the picture's size");
    return reticle_image_check_size(picture->width, picture->height, error);
}

ReticlePm2dModel *pm2d_train(const Pm2dView *view, const Pm2dView *samples, size_t n_samples,
                             const ReticlePm2dTraining *asked, ReticleError *error)
{
    if (!check_picture(&view->grey, view->mask.data ? &view->mask : NULL, error) ||
        !check_training(asked, error))
        return NULL;
    Training training = {.asked = *asked, .width = view->grey.width, .height = view->grey.height};
    ReticlePm2dModel *model = reticle_alloc_zeroed(1, sizeof *model, error);
    bool trained = model && build_pyramids(&training, view, samples, n_samples, error) &&
                   find_edges(&training, error) && choose_levels(&training, model, error);
    if (trained) {
        place_anchor(&training, model);
        trained = keep_levels(&training, model, error);
    }
    training_clear(&training);
    if (trained)
        return model;
    reticle_pm2d_model_free(model);
    return NULL;
}

ReticlePm2dModel *reticle_pm2d_model_train(const ReticleImage *picture, const ReticleImage *mask,
                                           const ReticlePm2dTraining *asked, ReticleError *error)
{
    const Pm2dView view = {.grey = *picture, .mask = mask ? *mask : (ReticleImage){0}, .gain = 1};
    return pm2d_train(&view, NULL, 0, asked ? asked : &RETICLE_PM2D_TRAINING_DEFAULTS, error);
}
