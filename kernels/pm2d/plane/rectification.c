/* Relates a rectified model's results to the picture that the user gave. */
#include "geometry/homography.h"
#include "pm2d/results.h"
#include "pm2d/train/trainer_private.h"

ReticlePm2dRectification reticle_pm2d_rectification(const ReticlePm2dTrainer *trainer,
                                                    const ReticlePm2dTrainer *rectified,
                                                    const ReticleTopView *view)
{
    if (trainer->n_pictures == 0)
        return (ReticlePm2dRectification){0};
    const ReticleImage *picture = trainer->pictures[0].planes;
    const ReticlePm2dTraining *training = &trainer->training;
    const Pm2dRectified *places = &rectified->rectified;
    return (ReticlePm2dRectification){
        .view = view,
        .picture = {places->frame_left, places->frame_top, picture->width, picture->height},
        .copy_left = places->view_left,
        .copy_top = places->view_top,
        .origin_x = training->has_origin ? training->origin_x : (picture->width - 1) / 2.0,
        .origin_y = training->has_origin ? training->origin_y : (picture->height - 1) / 2.0,
    };
}

/* A rectified model on the top view. */
typedef struct {
    const ReticlePm2dRectification *rectification;
    const double *transform;
} Placed;

static GeoPoint picture_to_frame(const void *data, GeoPoint point)
{
    const Placed *placed = data;
    const ReticlePm2dRectification *how = placed->rectification;
    double x = point.x + how->picture.x, y = point.y + how->picture.y;
    reticle_top_view_from_frame(how->view, &x, &y);
    point = geo_project(placed->transform, (GeoPoint){x - how->copy_left, y - how->copy_top});
    reticle_top_view_to_frame(how->view, &point.x, &point.y);
    return point;
}

void reticle_pm2d_unrectify_match(const ReticlePm2dRectification *rectification,
                                  ReticlePm2dMatch *match, ReticlePm2dDetails *details)
{
    if (!rectification->view)
        return;
    const Placed placed = {rectification, details->top_view_transform};
    const ReticleRect picture = rectification->picture;
    const GeoPoint origin = {rectification->origin_x, rectification->origin_y};
    geo_approximate_mapping(picture_to_frame, &placed, picture.width, picture.height, origin,
                            details->transform);
    match->x = geo_project(details->transform, origin).x;
    match->y = geo_project(details->transform, origin).y;
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner == 1 || corner == 2 ? picture.width : 0,
                     y = corner >= 2 ? picture.height : 0;
        const GeoPoint point = picture_to_frame(&placed, (GeoPoint){x - 0.5, y - 0.5});
        match->corners[corner][0] = point.x;
        match->corners[corner][1] = point.y;
    }
}

/* Moves a point from the copy's pixels to the picture's, both counted from the origin. */
static GeoPoint copy_to_picture(const ReticlePm2dRectification *how,
                                const ReticlePm2dModelInfo *copy, double x, double y)
{
    x += copy->origin_x + how->copy_left;
    y += copy->origin_y + how->copy_top;
    reticle_top_view_to_frame(how->view, &x, &y);
    return (GeoPoint){x - how->picture.x - how->origin_x, y - how->picture.y - how->origin_y};
}

void reticle_pm2d_unrectify_outline(const ReticlePm2dRectification *rectification,
                                    const ReticlePm2dModel *model, ReticlePm2dStroke *strokes,
                                    size_t n_strokes)
{
    const ReticlePm2dModelInfo copy = reticle_pm2d_model_info(model);
    for (size_t i = 0; rectification->view && i < n_strokes; i++) {
        const ReticlePm2dStroke old = strokes[i];
        const GeoPoint middle = copy_to_picture(rectification, &copy, old.x, old.y),
                       end = copy_to_picture(rectification, &copy, old.x + old.dx, old.y + old.dy);
        strokes[i] = (ReticlePm2dStroke){(float)middle.x, (float)middle.y,
                                         (float)(end.x - middle.x), (float)(end.y - middle.y)};
    }
}
