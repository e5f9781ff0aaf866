/* Trains a model.
 *
 * Each level's edges come from the picture's own pyramid, so a level holds what a frame shows at
 * that level: fine detail is gone there, and a thin line has become a wider one. The top level is
 * the coarsest one that keeps enough edges wherever the pixel grid falls. */
#include "pm2d/model_private.h"

#include <math.h>
#include <string.h>

#include "core/convert.h"
#include "core/util.h"
#include "pm2d/maps.h"
#include "pm2d/pm2d_dsp.h"

#define FEWEST_EDGES 12
#define FEWEST_TOP_EDGES 40
/* The share of a top level's edges that survive a shift of the grid by half a pixel. */
#define LEAST_STEADY_SHARE 0.7F
#define STEADY_COSINE 0.85F
/* A level is tried while the picture keeps this size there. */
#define LEAST_LONG_SIDE 10
#define LEAST_SHORT_SIDE 3
/* Pixels of repeated border at the coarsest level. */
#define PADDING 4
#define NOISE_FACTOR 4.0F
#define LEAST_SLOPE 1.0F
#define MAX_STROKES 4096

typedef struct {
    int width, height; /* of the picture */
    int n_levels, padding;
    float noise;
    ReticleImage grey[PM2D_MODEL_LEVELS]; /* padded */
    ReticleImage shifted;                 /* room for level 1 */
    Pm2dContours contours[PM2D_MODEL_LEVELS];
} Training;

static void training_clear(Training *training)
{
    for (int level = 0; level < PM2D_MODEL_LEVELS; level++) {
        reticle_free(training->grey[level].data);
        reticle_free(training->contours[level].edges);
    }
    reticle_free(training->shifted.data);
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

static bool alloc_half(ReticleImage *half, const ReticleImage *whole, ReticleError *error)
{
    return reticle_image_alloc(half, (whole->width + 1) / 2, (whole->height + 1) / 2,
                               RETICLE_FORMAT_U8, error);
}

static bool build_pyramid(Training *training, const ReticleImage *picture, ReticleError *error)
{
    const int width = picture->width, height = picture->height;
    int n = 1;
    while (n < PM2D_MODEL_LEVELS && max_int(width, height) >> n >= LEAST_LONG_SIDE &&
           min_int(width, height) >> n >= LEAST_SHORT_SIDE)
        n++;
    *training =
        (Training){.width = width, .height = height, .n_levels = n, .padding = PADDING << (n - 1)};

    ReticleImage *grey = training->grey;
    if (!reticle_image_alloc(grey, width + 2 * training->padding, height + 2 * training->padding,
                             RETICLE_FORMAT_U8, error))
        return false;
    const ReticleImage inner =
        reticle_image_crop(grey, training->padding, training->padding, width, height);
    if (picture->format == RETICLE_FORMAT_U16)
        reticle_convert_to_8bit(picture, &inner);
    else
        reticle_convert_copy(picture, &inner);
    training->noise = reticle_pm2d_noise(&inner);
    repeat_border(grey, training->padding);

    for (int level = 1; level < n; level++) {
        if (!alloc_half(&grey[level], &grey[level - 1], error))
            return false;
        reticle_pm2d_halve(&grey[level - 1], &grey[level], 1);
    }
    return alloc_half(&training->shifted, grey, error);
}

static Pm2dEdgeSearch area_of(const Training *training, int level)
{
    const size_t factor = (size_t)1 << level;
    /* Sobel multiplies the noise by sqrt(12), and a slope by 8. */
    const float noise = ldexpf(training->noise, -level) * sqrtf(12) / 8;
    return (Pm2dEdgeSearch){
        .grey = &training->grey[level],
        .left = training->padding >> level,
        .top = training->padding >> level,
        .width = (int)divide_up((size_t)training->width, factor),
        .height = (int)divide_up((size_t)training->height, factor),
        .least_slope = max_float(NOISE_FACTOR * noise, LEAST_SLOPE),
        .level = level,
    };
}

/* Drops the edges that aliasing made, and returns the share that is left. */
static float keep_steady(Training *training, int level)
{
    const ReticleImage *finer = &training->grey[level - 1];
    const ReticleImage source =
        reticle_image_crop(finer, 1, 1, finer->width - 1, finer->height - 1);
    const ReticleImage shifted =
        reticle_image_crop(&training->shifted, 0, 0, finer->width / 2, finer->height / 2);
    reticle_pm2d_halve(&source, &shifted, 1);

    Pm2dContours *contours = &training->contours[level];
    const int n_before = contours->n;
    contours->n = 0;
    for (int i = 0; i < n_before; i++) {
        const Pm2dEdge edge = contours->edges[i];
        float gx, gy;
        pm2d_gradient(&shifted, (int)edge.x, (int)edge.y, &gx, &gy);
        if (gx * edge.nx + gy * edge.ny > STEADY_COSINE * hypotf(gx, gy))
            contours->edges[contours->n++] = edge;
    }
    return (float)contours->n / (float)max_int(n_before, 1);
}

static bool choose_levels(Training *training, const ReticleImage *mask, ReticlePm2dModel *model,
                          ReticleError *error)
{
    model->top = -1;
    int most = 0;
    for (int level = 0; level < training->n_levels; level++) {
        Pm2dEdgeSearch search = area_of(training, level);
        search.mask = mask;
        if (!pm2d_find_edges(&search, &training->contours[level], error))
            return false;
        const float steady = level > 0 ? keep_steady(training, level) : 1;
        const int n = training->contours[level].n;
        most = max_int(most, n);
        if (model->top < 0 ? n >= FEWEST_EDGES
                           : n >= FEWEST_TOP_EDGES && steady >= LEAST_STEADY_SHARE)
            model->top = level;
    }
    if (model->top < 0)
        return RETICLE_FAIL(
            error, INVALID,
            "the picture is blank or has too few edges: %d edge pixels%s, where %d are needed",
            most, mask ? " within its mask" : "", FEWEST_EDGES);
    model->finest = model->top;
    while (model->finest > 0 && training->contours[model->finest - 1].n >= FEWEST_EDGES)
        model->finest--;
    return true;
}

/* From a level's padded pixels to the picture's. */
static float to_picture(const Training *training, int level, float coordinate)
{
    return ldexpf(coordinate + 0.5F, level) - 0.5F - (float)training->padding;
}

static void place_anchor(const Training *training, ReticlePm2dModel *model)
{
    const int level = max_int(model->finest, model->top - 2);
    const Pm2dContours *contours = &training->contours[level];
    float left = INFINITY, right = -INFINITY, top = INFINITY, bottom = -INFINITY;
    for (int i = 0; i < contours->n; i++) {
        left = min_float(left, contours->edges[i].x);
        right = max_float(right, contours->edges[i].x);
        top = min_float(top, contours->edges[i].y);
        bottom = max_float(bottom, contours->edges[i].y);
    }
    model->anchor_x = to_picture(training, level, (left + right) / 2);
    model->anchor_y = to_picture(training, level, (top + bottom) / 2);
    model->origin_x = (float)(training->width - 1) / 2 - model->anchor_x;
    model->origin_y = (float)(training->height - 1) / 2 - model->anchor_y;
    model->box_width = ldexpf(right - left + 1, level);
    model->box_height = ldexpf(bottom - top + 1, level);
}

static Pm2dEdge from_anchor(const Training *training, const ReticlePm2dModel *model, int level,
                            Pm2dEdge edge)
{
    edge.x = to_picture(training, level, edge.x) - model->anchor_x;
    edge.y = to_picture(training, level, edge.y) - model->anchor_y;
    return edge;
}

/* Measures the edges again the way that the search measures a frame, so that any bias cancels. */
static void settle_edges(const ReticleImage *grey, Pm2dEdge *edges, int n)
{
    Pm2dPoseDsp dsp;
    pm2d_pose_dsp_init(&dsp);
    Pm2dProbes probes = {.n = n, .reach = 1};
    for (int round = 0; round < 3; round++) {
        for (int i = 0; i < n; i++) {
            probes.x[i] = edges[i].x;
            probes.y[i] = edges[i].y;
            probes.nx[i] = edges[i].nx;
            probes.ny[i] = edges[i].ny;
        }
        dsp.probe(grey, &probes);
        for (int i = 0; i < n; i++) {
            edges[i].x += probes.offset[i] * edges[i].nx;
            edges[i].y += probes.offset[i] * edges[i].ny;
            edges[i].step = probes.step[i];
        }
    }
}

static bool keep_level(const Training *training, int level, ReticlePm2dModel *model,
                       ReticleError *error)
{
    const Pm2dContours *contours = &training->contours[level];
    const Pm2dEdgeSearch area = area_of(training, level);
    const ReticleImage picture =
        reticle_image_crop(area.grey, area.left - PM2D_MAP_MARGIN, area.top - PM2D_MAP_MARGIN,
                           area.width + 2 * PM2D_MAP_MARGIN, area.height + 2 * PM2D_MAP_MARGIN);
    Pm2dModelLevel *kept = &model->levels[level];
    kept->n = min_int(contours->n, PM2D_MAX_POINTS);
    kept->edges = reticle_alloc((size_t)kept->n, sizeof *kept->edges, error);
    if (!kept->edges || !reticle_image_alloc(&kept->directions, picture.width, picture.height,
                                             RETICLE_FORMAT_U8, error))
        return false;
    /* Half the slope, as a step's contrast, so that an edge's flanks count too. */
    reticle_pm2d_orient(&picture, contours->least_slope, &kept->directions, 1);

    for (int i = 0; i < kept->n; i++)
        kept->edges[i] = contours->edges[pm2d_pick(i, kept->n, contours->n)];
    settle_edges(area.grey, kept->edges, kept->n);
    for (int i = 0; i < kept->n; i++) {
        kept->edges[i] = from_anchor(training, model, level, kept->edges[i]);
        model->radius = max_float(model->radius, hypotf(kept->edges[i].x, kept->edges[i].y));
    }
    return true;
}

static bool keep_outline(const Training *training, ReticlePm2dModel *model, ReticleError *error)
{
    /* Level 0 has texture too that no score counts. */
    int level = max_int(model->finest, model->top > 2);
    while (level < model->top && training->contours[level].n > MAX_STROKES)
        level++;
    const Pm2dContours *contours = &training->contours[level];
    const int n = min_int(contours->n, MAX_STROKES);
    model->outline = reticle_alloc((size_t)n, sizeof *model->outline, error);
    if (!model->outline)
        return false;
    model->n_strokes = (size_t)n;
    /* Neighbours on a diagonal are sqrt(2) pixels apart. */
    const float half_length = ldexpf(0.71F, level);
    for (int i = 0; i < n; i++) {
        const Pm2dEdge edge =
            from_anchor(training, model, level, contours->edges[pm2d_pick(i, n, contours->n)]);
        model->outline[i] = (ReticlePm2dStroke){edge.x - model->origin_x, edge.y - model->origin_y,
                                                -edge.ny * half_length, edge.nx * half_length};
    }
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

ReticlePm2dModel *reticle_pm2d_model_train(const ReticleImage *picture, const ReticleImage *mask,
                                           ReticleError *error)
{
    if (!check_picture(picture, mask, error))
        return NULL;
    Training training = {0};
    ReticlePm2dModel *model = reticle_alloc_zeroed(1, sizeof *model, error);
    if (!model || !build_pyramid(&training, picture, error) ||
        !choose_levels(&training, mask, model, error))
        goto fail;
    place_anchor(&training, model);
    for (int level = model->finest; level <= model->top; level++)
        if (!keep_level(&training, level, model, error))
            goto fail;
    if (!keep_outline(&training, model, error))
        goto fail;
    training_clear(&training);
    return model;

fail:
    training_clear(&training);
    reticle_pm2d_model_free(model);
    return NULL;
}

void reticle_pm2d_model_free(ReticlePm2dModel *model)
{
    if (!model)
        return;
    for (int level = 0; level < PM2D_MODEL_LEVELS; level++) {
        reticle_free(model->levels[level].edges);
        reticle_free(model->levels[level].directions.data);
    }
    reticle_free(model->outline);
    reticle_free(model);
}

const ReticlePm2dStroke *reticle_pm2d_model_outline(const ReticlePm2dModel *model,
                                                    size_t *n_strokes)
{
    *n_strokes = model->n_strokes;
    return model->outline;
}
