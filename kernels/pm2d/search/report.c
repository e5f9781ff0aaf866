/* The search's last stage: refines a fit, and converts it to the match that the user reads. */
#include <string.h>

#include "pm2d/search/explain.h"
#include "pm2d/search/pose.h"

/* The pixels of a row whose directions are computed at a time. A GPU deals these pieces to its
 * threads, so they are short enough there to keep a whole block busy on a small part. */
#define CHUNK (THREAD_BLOCK_SIZE > 1 ? 8 : 256)
#define RADIANS_PER_DIRECTION ((float)(2 * M_PI / RETICLE_PM2D_DIRECTIONS))

/* Returns whether the map explains a direction at a pixel or at one of its neighbours, since a
 * blurred edge is wider in the frame than in the model. This is pm2d_explains() on the bytes of a
 * word, none of which carries into the next. */
RETICLE_INLINE bool is_explained(const Pm2dExplainer *explainer, const uint8_t *there,
                                 ptrdiff_t stride, int direction)
{
    const uint64_t ones = 0x0101010101010101;
    uint32_t rows[3];
    memcpy(&rows[0], there - stride - 1, 4);
    memcpy(&rows[1], there - 1, 4);
    memcpy(&rows[2], there + stride - 2, 4);
    const uint64_t neighbours = (rows[0] & 0xffffff) | (rows[1] << 24) |
                                (uint64_t)rows[2] >> 8 << 32 | (uint64_t)(rows[1] >> 16) << 56;
    const uint64_t shifted =
        neighbours + ones * (uint64_t)((EXPLAIN_MAX_DIRECTION_ERROR - direction) & 63);
    const uint64_t too_far = (shifted & ones * (uint64_t)explainer->direction_mask) +
                             ones * (uint64_t)(0x7f - 2 * EXPLAIN_MAX_DIRECTION_ERROR);
    return pm2d_explains(explainer, *there, direction) |
           ((~(neighbours | too_far) & ones * RETICLE_PM2D_NO_EDGE) != 0);
}

/* The frame's edges under a match. They are listed until there are enough to fill vectors. */
typedef struct {
    Pm2dExplainer explainer;
    float left, top, pixel; /* the area's first pixel relative to the anchor, and a pixel's size */
    int direction_offset;   /* from the frame's directions to the model's */
    int n_edges, n_explained;
    int n_listed;
    uint64_t listed[2 * CHUNK]; /* each y << 32 | x << 8 | direction */
} Clutter;

static RETICLE_PORTABLE void count_listed(Clutter *clutter)
{
    const int n = clutter->n_listed;
    float x[2 * CHUNK], y[2 * CHUNK], normal[2 * CHUNK];
    int offsets[2 * CHUNK];
    for (int i = 0; i < n; i++) {
        const uint32_t low = (uint32_t)clutter->listed[i];
        x[i] = clutter->left + clutter->pixel * (float)(int)(low >> 8);
        y[i] = clutter->top + clutter->pixel * (float)(int)(clutter->listed[i] >> 32);
        normal[i] = (float)(int)(low & 0xff) * RADIANS_PER_DIRECTION;
    }
    const Pm2dExplainer explainer = clutter->explainer;
    pm2d_explainer_offsets(&explainer, x, y, normal, n, offsets);
    const uint8_t *map = (const uint8_t *)explainer.map->data;
    const ptrdiff_t stride = explainer.map->stride;
    const int direction_offset = clutter->direction_offset;
    int n_edges = 0, n_explained = 0;
    for (int i = 0; i < n; i++) {
        if (map[offsets[i]] == PM2D_NOT_MODEL)
            continue;
        n_edges++;
        n_explained += is_explained(&explainer, map + offsets[i], stride,
                                    (uint8_t)clutter->listed[i] + direction_offset);
    }
    clutter->n_edges += n_edges;
    clutter->n_explained += n_explained;
    clutter->n_listed = 0;
}

/* Lists the edges among `n` directions of the area's row `y`, from column `first` on. Every pixel
 * is written and only an edge counted, because a branch would often be mispredicted. */
RETICLE_INLINE void list_edges(Clutter *clutter, const uint8_t *directions, int n, int first, int y)
{
    uint64_t position = (uint64_t)y << 32 | (uint64_t)first << 8;
    uint64_t *next = clutter->listed + clutter->n_listed;
    for (int x = 0; x < n; x++, position += 1 << 8) {
        const uint64_t direction = directions[x];
        *next = position | direction;
        next += 1 - direction / RETICLE_PM2D_NO_EDGE;
    }
    clutter->n_listed = (int)(next - clutter->listed);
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
    Clutter clutter;
    clutter.explainer =
        pm2d_explainer(&fit->at, pm2d_model_level(fit->at.model, fit->at.octave, level));
    clutter.left = (float)(geo_from_level(area.x, level) - fit->at.pose.x);
    clutter.top = (float)(geo_from_level(area.y, level) - fit->at.pose.y);
    clutter.pixel = (float)(1 << level);
    clutter.direction_offset =
        pm2d_direction(clutter.explainer.angle + M_PI / RETICLE_PM2D_DIRECTIONS);
    clutter.n_edges = clutter.n_explained = clutter.n_listed = 0;
    const int threshold =
        (int)max_float(EDGE_SOBEL_SLOPE_GAIN * CLUTTER_MIN_SLOPE_FRACTION * fit->typical_slope,
                       EDGE_SOBEL_STEP_GAIN * context->scene.min_contrast[level]) +
        1;

    const int step = 1 + (area.height >= CLUTTER_SUBSAMPLE_HEIGHT),
              n_rows = (area.height + step - 1) / step, n_chunks = (area.width + CHUNK - 1) / CHUNK;
    for (int i = 0; i < thread_block_n_own(n_rows * n_chunks); i++) {
        const int y = thread_block_item(i) / n_chunks * step,
                  first = thread_block_item(i) % n_chunks * CHUNK;
        const uint8_t *row = (const uint8_t *)reticle_image_row(grey, area.y + y) + area.x + first;
        const int n = min_int(CHUNK, area.width - first);
        uint8_t directions[CHUNK];
        PM2D_DSP(context->maps, orient)
        (row - grey->stride, row, row + grey->stride, directions, n, threshold);
        list_edges(&clutter, directions, n, first, y);
        if (clutter.n_listed >= CHUNK)
            count_listed(&clutter);
    }
    count_listed(&clutter);
    const int n_edges = thread_block_count(clutter.n_edges),
              n_explained = thread_block_count(clutter.n_explained);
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
