/* The search's last stage: refines a fit, and converts it to the match that the user reads. */
#include <string.h>

#include "pm2d/search/explain.h"
#include "pm2d/search/pose.h"

/* The pixels of a row whose directions are computed at a time. A GPU deals these pieces to its
 * threads, so they are short enough there to keep a whole block busy on a small part. */
#define CHUNK (THREAD_BLOCK_SIZE > 1 ? 8 : 512)
#define RADIANS_PER_DIRECTION ((float)(2 * M_PI / RETICLE_PM2D_DIRECTIONS))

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
    const Pm2dExplainer explainer =
        pm2d_explainer(&fit->at, pm2d_model_level(fit->at.model, fit->at.octave, level));
    const float left = (float)(geo_from_level(area.x, level) - fit->at.pose.x),
                top = (float)(geo_from_level(area.y, level) - fit->at.pose.y),
                pixel = (float)(1 << level);
    const int direction_offset = pm2d_direction(explainer.angle + M_PI / RETICLE_PM2D_DIRECTIONS);
    const int threshold =
        (int)max_float(EDGE_SOBEL_SLOPE_GAIN * CLUTTER_MIN_SLOPE_FRACTION * fit->typical_slope,
                       EDGE_SOBEL_STEP_GAIN * context->scene.min_contrast[level]) +
        1;

    const int step = 1 + (area.height >= CLUTTER_SUBSAMPLE_HEIGHT),
              n_rows = (area.height + step - 1) / step, n_chunks = (area.width + CHUNK - 1) / CHUNK;
    int n_edges = 0, n_explained = 0;
    for (int i = 0; i < thread_block_n_own(n_rows * n_chunks); i++) {
        const int y = thread_block_item(i) / n_chunks * step,
                  first = thread_block_item(i) % n_chunks * CHUNK;
        const uint8_t *row = (const uint8_t *)reticle_image_row(grey, area.y + y) + area.x + first;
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
                const uint8_t *there = pm2d_explainer_pixel(
                    &explainer, left + pixel * (float)(first + x), top + pixel * (float)y,
                    (float)directions[x] * RADIANS_PER_DIRECTION);
                n_edges += there != NULL;
                n_explained +=
                    there && is_explained(&explainer, there, directions[x] + direction_offset);
            }
        }
    }
    n_edges = thread_block_count(n_edges);
    n_explained = thread_block_count(n_explained);
    return n_edges > 0 ? (double)(n_edges - n_explained) / (double)n_edges : 0;
}

/* Writes the homography from the pixels of the model's picture to the frame's, row by row. */
static RETICLE_PORTABLE void transform_of(const Pm2dPlacement *at, double *transform)
{
    const Pm2dDeformation *by = &at->deformation;
    const double cosine = at->pose.scale * cos(at->pose.angle),
                 sine = at->pose.scale * sin(at->pose.angle);
    const GeoPoint anchor = at->model->anchor;
    /* Each column is a position relative to the anchor, in the frame's axes. */
    const double u[3] = {cosine, sine, -cosine * anchor.x - sine * anchor.y},
                 v[3] = {-sine, cosine, sine * anchor.x - cosine * anchor.y};
    for (int k = 0; k < 3; k++) {
        const double w = (k == 2) + by->tilt_x * u[k] + by->tilt_y * v[k];
        transform[k] = (1.0 + by->size + by->stretch) * u[k] + by->shear * v[k] + at->pose.x * w;
        transform[3 + k] =
            by->shear * u[k] + (1.0 + by->size - by->stretch) * v[k] + at->pose.y * w;
        transform[6 + k] = w;
    }
    for (int k = 0; k < 9; k++)
        transform[k] /= transform[8];
}

/* Returns the angle of the rotation that is nearest to the transform at the model's origin. It
 * differs from the anchor's only under perspective. */
static RETICLE_PORTABLE double angle_at_origin(const Pm2dPlacement *at, const double *transform,
                                               GeoPoint origin)
{
    if (!(at->deformation.terms & PM2D_TILT) || at->angle_held)
        return at->pose.angle;
    const double xx = transform[0] - origin.x * transform[6],
                 xy = transform[1] - origin.x * transform[7],
                 yx = transform[3] - origin.y * transform[6],
                 yy = transform[4] - origin.y * transform[7];
    return atan2(xy - yx, xx + yy);
}

/* Returns whether the model's symmetry gives the part another angle within the range. */
static RETICLE_PORTABLE bool has_equal_pose(const Pm2dFit *fit)
{
    const int symmetry = fit->at.model->info.symmetry;
    if (symmetry == RETICLE_PM2D_ROUND)
        return fit->plan->range.angle_max > fit->plan->range.angle_min;
    const double angle = fit->at.pose.angle, period = 2 * M_PI / symmetry;
    return symmetry > 1 && (pm2d_plan_allows(fit->plan, angle + period, 0) ||
                            pm2d_plan_allows(fit->plan, angle - period, 0));
}

static RETICLE_PORTABLE_CALL void describe(const Pm2dContext *context, const Pm2dFit *fit,
                                           Pm2dReport *report)
{
    const ReticlePm2dModel *model = fit->at.model;
    ReticlePm2dDetails *details = &report->details;
    transform_of(&fit->at, details->transform);
    for (int k = 0; k < 9; k++)
        details->top_view_transform[k] = details->transform[k];
    details->world = RETICLE_VALUE(ReticlePm2dPlace, 0, 0, 0);
    details->growth = fit->plan->outward * (fit->at.deformation.growth + fit->mean_offset);
    details->margin = has_equal_pose(fit) ? 0 : max_float(fit->score - fit->rival_score, 0);

    const GeoPoint origin =
        geo_project(details->transform, (GeoPoint){model->info.origin_x, model->info.origin_y});
    ReticlePm2dMatch *match = &report->match;
    *match = (ReticlePm2dMatch){
        .model = fit->plan->model_index,
        .x = origin.x,
        .y = origin.y,
        .angle = geo_degrees(angle_at_origin(&fit->at, details->transform, origin)),
        .scale = fit->at.pose.scale,
        .score = fit->score,
        .visible = fit->visible,
        .residual = sqrtf((1 - fit->far_fraction) * fit->near_squares + fit->far_squares),
        .evidence = fit->evidence,
    };
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner == 1 || corner == 2 ? model->info.width : 0,
                     y = corner >= 2 ? model->info.height : 0;
        const GeoPoint placed = geo_project(details->transform, (GeoPoint){x - 0.5, y - 0.5});
        match->corners[corner][0] = placed.x;
        match->corners[corner][1] = placed.y;
    }
    match->clutter = clutter_of(context, fit, match);
}

/* Lowers the score to what it is under a tolerance that is too fine for the scoring level. */
static RETICLE_PORTABLE void apply_fine_tolerance(const Pm2dContext *context,
                                                  Pm2dAlignment *alignment, Pm2dFit *fit)
{
    const double tolerance = pm2d_fit_settings(context, fit->plan)->tolerance,
                 rated_with = pm2d_scoring_tolerance(context, fit->plan);
    if (tolerance == rated_with)
        return;
    const int level = fit->refined_level >= 0 ? fit->refined_level : fit->level;
    pm2d_measure(alignment, &fit->at, level, pm2d_points_for(&fit->at, level), REFINE_POINTS,
                 ALIGN_REACH);
    const float kept = pm2d_credit_within(alignment, &fit->at, tolerance) /
                       max_float(pm2d_credit_within(alignment, &fit->at, rated_with), 1e-6F);
    fit->score *= kept;
    fit->rival_score *= kept;
}

RETICLE_PORTABLE uint64_t pm2d_finish(const Pm2dContext *context, const Pm2dFit *accepted,
                                      Pm2dReport *report)
{
    Pm2dFit fit = *accepted;
    Pm2dAlignment alignment;
    pm2d_alignment_start(&alignment, &context->scene);
    pm2d_seek_far_edges(context, &alignment, &fit);
    pm2d_refine_fit(&alignment, &fit);
    apply_fine_tolerance(context, &alignment, &fit);
    describe(context, &fit, report);
    return pm2d_alignment_work(&alignment);
}
