/* The search's last stage: refines a fit, and converts it to the match that the user reads. */
#include <string.h>

#include "pm2d/search/explain.h"
#include "pm2d/search/pose.h"

/* The pixels of a row whose directions are computed at a time. */
#define CHUNK 512

/* Returns whether the map explains a direction at a pixel or at one of its neighbours, since a
 * blurred edge is wider in the frame than in the model. */
static RETICLE_PORTABLE bool is_explained(const Pm2dExplainer *explainer, const uint8_t *there,
                                          int direction)
{
    if (pm2d_explains(explainer, *there, direction))
        return true;
    bool explained = false;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            explained |= pm2d_explains(explainer, there[y * explainer->map->stride + x], direction);
    return explained;
}

/* Returns the fraction of the frame's edges under the model's picture that the model does not
 * explain. It is measured at the middle level. */
static RETICLE_PORTABLE double clutter_of(const Pm2dContext *context, const Pm2dFit *fit,
                                          const ReticlePm2dMatch *match)
{
    const int level = fit->plan->middle;
    const ReticleImage *grey = &context->scene.grey[level];
    const ReticleRect area = reticle_rect_intersect(
        pm2d_bounds_at(match, level), reticle_rect_grow(reticle_image_bounds(grey), -1));
    const GeoPose from = {geo_from_level(area.x, level), geo_from_level(area.y, level), 0,
                          (double)(1 << level)};
    const Pm2dExplainer explainer = pm2d_explainer(
        &fit->at, pm2d_model_level(fit->at.model, fit->at.octave, level), from, false);
    const int direction_offset = pm2d_direction(explainer.angle + M_PI / RETICLE_PM2D_DIRECTIONS);
    const int threshold =
        (int)max_float(EDGE_SOBEL_SLOPE_GAIN * CLUTTER_MIN_SLOPE_FRACTION * fit->typical_slope,
                       EDGE_SOBEL_STEP_GAIN * context->scene.min_contrast[level]) +
        1;

    const int step = 1 + (area.height >= CLUTTER_SUBSAMPLE_HEIGHT),
              n_rows = (area.height + step - 1) / step;
    int n_edges = 0, n_explained = 0;
    for (int i = 0; i < thread_block_n_own(n_rows); i++) {
        const int y = thread_block_item(i) * step;
        for (int first = 0; first < area.width; first += CHUNK) {
            const uint8_t *row =
                (const uint8_t *)reticle_image_row(grey, area.y + y) + area.x + first;
            const int n = min_int(CHUNK, area.width - first);
            uint64_t words[CHUNK / 8 + 1];
            uint8_t *directions = (uint8_t *)words;
            PM2D_DSP(context->maps, orient)
            (row - grey->stride, row, row + grey->stride, directions, n, threshold);
            memset(directions + n, RETICLE_PM2D_NO_EDGE, 8);
            /* Eight pixels at a time, visit those whose bit of RETICLE_PM2D_NO_EDGE is clear. */
            for (int word = 0; word < n; word += 8) {
                for (uint64_t edges = ~words[word / 8] & 0x8080808080808080; edges;
                     edges &= edges - 1) {
                    const int x = word + lowest_bit(edges) / 8;
                    const uint8_t *there =
                        pm2d_explainer_pixel(&explainer, (float)(first + x), (float)y);
                    n_edges += there != NULL;
                    n_explained +=
                        there && is_explained(&explainer, there, directions[x] + direction_offset);
                }
            }
        }
    }
    n_edges = thread_block_count(n_edges);
    n_explained = thread_block_count(n_explained);
    return n_edges > 0 ? (double)(n_edges - n_explained) / (double)n_edges : 0;
}

static RETICLE_PORTABLE_CALL ReticlePm2dMatch describe(const Pm2dContext *context,
                                                       const Pm2dFit *fit)
{
    const ReticlePm2dModel *model = fit->at.model;
    const GeoPoint origin = pm2d_fit_origin(fit);
    ReticlePm2dMatch match = {
        .model = fit->plan->model_index,
        .x = origin.x,
        .y = origin.y,
        .angle = geo_degrees(fit->at.pose.angle),
        .scale = fit->at.pose.scale,
        .score = fit->score,
        .visible = fit->visible,
        .residual = fit->residual,
        .evidence = fit->evidence,
    };
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner == 1 || corner == 2 ? model->info.width : 0,
                     y = corner >= 2 ? model->info.height : 0;
        const GeoPoint placed = geo_transform(
            fit->at.pose, (GeoPoint){x - 0.5 - model->anchor.x, y - 0.5 - model->anchor.y});
        match.corners[corner][0] = placed.x;
        match.corners[corner][1] = placed.y;
    }
    match.clutter = clutter_of(context, fit, &match);
    return match;
}

RETICLE_PORTABLE uint64_t pm2d_finish(const Pm2dContext *context, Pm2dFit fit,
                                      ReticlePm2dMatch *match)
{
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    pm2d_refine_fit(&alignment, &fit);
    *match = describe(context, &fit);
    return pm2d_alignment_work(&alignment);
}
