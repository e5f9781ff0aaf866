/* Prepares the pyramid of a calibrated search, and takes its matches back to the frame. */
#include "pm2d/search/calibrated.h"

#include <string.h>

ReticlePm2dPlanes pm2d_calibrated_planes(void)
{
    return (ReticlePm2dPlanes){.levels[RETICLE_PM2D_GREY] = 3};
}

bool pm2d_warp_pyramid(const ReticleTopView *view, const ReticlePm2dPyramid *of_frame,
                       ReticlePm2dPlanes wanted, ReticleScratch memory[2],
                       ReticlePm2dPyramid *pyramid, int n_threads, ReticleError *error)
{
    const ReticleImage *frame_grey = of_frame->planes[RETICLE_PM2D_GREY];
    const int level = reticle_pm2d_planes_have(wanted, RETICLE_PM2D_DIRECTION, 0) ? 0 : 1;
    ReticleImage warped = reticle_image_packed(NULL, (view->width + level) >> level,
                                               (view->height + level) >> level, RETICLE_FORMAT_U8);
    warped.data =
        reticle_scratch_reserve(&memory[0], (size_t)warped.height, (size_t)warped.stride, error);
    if (!warped.data)
        return false;
    top_view_warp(view, level, &frame_grey[level], &warped, n_threads);

    *pyramid = (ReticlePm2dPyramid){.info = of_frame->info};
    pyramid->info.width = view->width;
    pyramid->info.height = view->height;
    /* The frame's own level 0 stands in for the top view's, so that the pyramid has one. */
    pyramid->planes[RETICLE_PM2D_GREY][0] = frame_grey[0];
    pyramid->planes[RETICLE_PM2D_GREY][level] = warped;
    void *block =
        reticle_scratch_reserve(&memory[1], reticle_pm2d_pyramid_size(pyramid, wanted), 1, error);
    if (block)
        reticle_pm2d_pyramid_build(pyramid, NULL, wanted, block, n_threads);
    return block != NULL;
}

static GeoPoint in_frame(const ReticleTopView *view, GeoPoint point)
{
    reticle_top_view_to_frame(view, &point.x, &point.y);
    return point;
}

/* Writes the homography that takes the unit square's corners to four points, in the order of a
 * match's corners. */
static void map_square(const GeoPoint *to, double *matrix)
{
    const GeoPoint a = {to[1].x - to[2].x, to[1].y - to[2].y},
                   b = {to[3].x - to[2].x, to[3].y - to[2].y},
                   rest = {to[0].x - to[1].x - b.x, to[0].y - to[1].y - b.y};
    const double determinant = a.x * b.y - a.y * b.x;
    const double g = (rest.x * b.y - rest.y * b.x) / determinant,
                 h = (a.x * rest.y - a.y * rest.x) / determinant;
    const double result[9] = {to[1].x * (1 + g) - to[0].x,
                              to[3].x * (1 + h) - to[0].x,
                              to[0].x,
                              to[1].y * (1 + g) - to[0].y,
                              to[3].y * (1 + h) - to[0].y,
                              to[0].y,
                              g,
                              h,
                              1};
    memcpy(matrix, result, sizeof result);
}

/* Writes the homography that is nearest to the lens's mapping over the model's picture. It agrees
 * at four points halfway to the picture's corners, where the lens's curvature averages out. */
static void approximate_transform(const ReticleTopView *view, const ReticlePm2dModelInfo *model,
                                  const double *in_view, double *transform)
{
    const double left = model->width / 4.0 - 0.5, top = model->height / 4.0 - 0.5;
    const double from_square[9] = {
        model->width / 2.0, 0, left, 0, model->height / 2.0, top, 0, 0, 1};
    GeoPoint points[4];
    for (int k = 0; k < 4; k++) {
        const GeoPoint corner = {k == 1 || k == 2, k >= 2};
        points[k] = in_frame(view, geo_project(in_view, geo_project(from_square, corner)));
    }
    double to_square[9], to_frame[9];
    geo_invert(from_square, to_square);
    map_square(points, to_frame);
    geo_multiply(to_frame, to_square, transform);
}

void reticle_pm2d_match_to_frame(const ReticleTopView *view, const ReticlePm2dModel *model,
                                 ReticlePm2dMatch *match, ReticlePm2dDetails *details)
{
    const double dx = cos(geo_radians(match->angle)) / 4, dy = -sin(geo_radians(match->angle)) / 4;
    const GeoPoint origin = in_frame(view, (GeoPoint){match->x, match->y}),
                   ahead = in_frame(view, (GeoPoint){match->x + dx, match->y + dy}),
                   behind = in_frame(view, (GeoPoint){match->x - dx, match->y - dy});
    match->x = origin.x;
    match->y = origin.y;
    match->angle = geo_degrees(atan2(behind.y - ahead.y, ahead.x - behind.x));
    for (int corner = 0; corner < 4; corner++)
        reticle_top_view_to_frame(view, &match->corners[corner][0], &match->corners[corner][1]);

    /* The transform is shifted such that it puts the origin exactly where the match does. */
    double near[9];
    approximate_transform(view, &model->info, details->top_view_transform, near);
    const GeoPoint placed =
        geo_project(near, (GeoPoint){model->info.origin_x, model->info.origin_y});
    const double shift[9] = {1, 0, origin.x - placed.x, 0, 1, origin.y - placed.y, 0, 0, 1};
    geo_multiply(shift, near, details->transform);
    for (int k = 0; k < 9; k++)
        details->transform[k] /= details->transform[8];
}
