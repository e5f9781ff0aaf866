/* Relates a rectified model's results to the picture that the user gave. */
#include "geometry/homography.h"
#include "pm2d/results.h"
#include "pm2d/train/trainer_private.h"

typedef struct {
    const ReticleTopView *view;
    const Pm2dRectified *places;
} Copy;

static GeoPoint picture_to_copy(const void *data, GeoPoint point)
{
    const Copy *copy = data;
    double x = point.x + copy->places->frame_left, y = point.y + copy->places->frame_top;
    reticle_top_view_from_frame(copy->view, &x, &y);
    return (GeoPoint){x - copy->places->view_left, y - copy->places->view_top};
}

ReticlePm2dRectification reticle_pm2d_rectification(const ReticlePm2dTrainer *trainer,
                                                    const ReticlePm2dTrainer *rectified,
                                                    const ReticleTopView *view)
{
    if (trainer->n_pictures == 0)
        return (ReticlePm2dRectification){0};
    const ReticleImage *picture = trainer->pictures[0].planes;
    const ReticlePm2dTraining *training = &trainer->training;
    const GeoPoint origin =
        training->has_origin ? (GeoPoint){training->origin_x, training->origin_y}
                             : (GeoPoint){(picture->width - 1) / 2.0, (picture->height - 1) / 2.0};
    ReticlePm2dRectification result = {.width = picture->width, .height = picture->height};
    geo_approximate_mapping(picture_to_copy, &(Copy){view, &rectified->rectified}, picture->width,
                            picture->height, origin, result.transform);
    return result;
}

void reticle_pm2d_unrectify_match(const ReticlePm2dRectification *rectification,
                                  ReticlePm2dMatch *match, ReticlePm2dDetails *details)
{
    if (rectification->width == 0)
        return;
    double whole[9];
    geo_multiply(details->transform, rectification->transform, whole);
    for (int k = 0; k < 9; k++)
        details->transform[k] = whole[k] / whole[8];
    for (int corner = 0; corner < 4; corner++) {
        const double x = corner == 1 || corner == 2 ? rectification->width : 0,
                     y = corner >= 2 ? rectification->height : 0;
        const GeoPoint placed = geo_project(whole, (GeoPoint){x - 0.5, y - 0.5});
        match->corners[corner][0] = placed.x;
        match->corners[corner][1] = placed.y;
    }
}

void reticle_pm2d_unrectify_outline(const ReticlePm2dRectification *rectification,
                                    const ReticlePm2dModel *model, ReticlePm2dStroke *strokes,
                                    size_t n_strokes)
{
    if (rectification->width == 0)
        return;
    const ReticlePm2dModelInfo info = reticle_pm2d_model_info(model);
    double inverse[9];
    geo_invert(rectification->transform, inverse);
    const GeoPoint origin = geo_project(inverse, (GeoPoint){info.origin_x, info.origin_y});
    for (size_t i = 0; i < n_strokes; i++) {
        const double x = info.origin_x + strokes[i].x, y = info.origin_y + strokes[i].y;
        const GeoPoint middle = geo_project(inverse, (GeoPoint){x, y}),
                       end = geo_project(inverse, (GeoPoint){x + strokes[i].dx, y + strokes[i].dy});
        strokes[i] = (ReticlePm2dStroke){(float)(middle.x - origin.x), (float)(middle.y - origin.y),
                                         (float)(end.x - middle.x), (float)(end.y - middle.y)};
    }
}
