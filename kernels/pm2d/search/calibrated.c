/* Prepares the pyramid of a calibrated search, and takes its matches back to the frame. */
#include "pm2d/search/calibrated.h"

#include "geometry/homography.h"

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

/* A model on a top view. */
typedef struct {
    const ReticleTopView *view;
    const double *transform;
} Placed;

static GeoPoint model_to_frame(const void *data, GeoPoint point)
{
    const Placed *placed = data;
    return in_frame(placed->view, geo_project(placed->transform, point));
}

void reticle_pm2d_match_to_frame(const ReticleTopView *view, const ReticlePm2dModel *model,
                                 ReticlePm2dMatch *match, ReticlePm2dDetails *details)
{
    details->world =
        reticle_top_view_place(view, (ReticlePm2dPlace){match->x, match->y, match->angle});

    /* A drawing's origin may lie far outside the frame, where the lens is unknown. So the pose is
     * taken on the part, and the transform alone leads on to such an origin. */
    const ReticlePm2dModelInfo *info = &model->info;
    const GeoPoint origin = {info->origin_x, info->origin_y},
                   on_part = geo_project(details->top_view_transform,
                                         geo_nearest_in_picture(origin, info->width, info->height));
    const double dx = cos(geo_radians(match->angle)) / 4, dy = -sin(geo_radians(match->angle)) / 4;
    const GeoPoint ahead = in_frame(view, (GeoPoint){on_part.x + dx, on_part.y + dy}),
                   behind = in_frame(view, (GeoPoint){on_part.x - dx, on_part.y - dy});
    match->angle = geo_degrees(atan2(behind.y - ahead.y, ahead.x - behind.x));
    geo_approximate_mapping(model_to_frame, &(Placed){view, details->top_view_transform},
                            info->width, info->height, origin, details->transform);
    const GeoPoint placed = geo_project(details->transform, origin);
    match->x = placed.x;
    match->y = placed.y;
    for (int corner = 0; corner < 4; corner++)
        reticle_top_view_to_frame(view, &match->corners[corner][0], &match->corners[corner][1]);
}
