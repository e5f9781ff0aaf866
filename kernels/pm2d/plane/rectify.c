/* Turns a trainer's pictures, which a calibrated camera took, into the top view of its plane, and
 * scales a drawing to that view. */
#include <math.h>

#include "calib/topview.h"
#include "core/memory.h"
#include "edges/probe.h"
#include "pm2d/train/trainer_private.h"

/* Where the rectified pictures lie in the top view, and the first picture in the frame. */
typedef struct {
    const ReticleTopView *view;
    ReticleRect area;
    double left, top;
} Rectifier;

bool reticle_pm2d_trainer_has_place(const ReticlePm2dTrainer *trainer, const ReticleTopView *view)
{
    const ReticleRect frame = reticle_top_view_frame(view);
    if (trainer->n_pictures == 0)
        return true;
    const ReticleImage *picture = trainer->pictures[0].planes;
    if (trainer->source.width == 0)
        return picture->width == frame.width && picture->height == frame.height;
    return trainer->source.width == frame.width && trainer->source.height == frame.height;
}

static Rectifier rectifier_of(const ReticlePm2dTrainer *trainer, const ReticleTopView *view)
{
    const ReticleRect frame = reticle_top_view_frame(view);
    ReticleRect place = reticle_image_bounds(trainer->pictures[0].planes);
    const bool has_place = reticle_pm2d_trainer_has_place(trainer, view);
    place.x = has_place ? trainer->source.left : (frame.width - place.width) / 2;
    place.y = has_place ? trainer->source.top : (frame.height - place.height) / 2;
    return (Rectifier){view, reticle_top_view_cover(view, place), place.x, place.y};
}

/* Returns the point of a picture that a rectified pixel shows. */
static void source_of(const Rectifier *rectifier, const Pm2dAffine *alignment, int column, int row,
                      float *x, float *y)
{
    double u = rectifier->area.x + column, v = rectifier->area.y + row;
    reticle_top_view_to_frame(rectifier->view, &u, &v);
    u -= rectifier->left;
    v -= rectifier->top;
    const double *m = alignment->m;
    *x = (float)(m[0] * u + m[1] * v + m[2]);
    *y = (float)(m[3] * u + m[4] * v + m[5]);
}

/* Makes the rectified copy of a U8 or U16 image. Outside the image, its border pixels repeat. */
static bool rectify_image(const Rectifier *rectifier, const Pm2dAffine *alignment,
                          const ReticleImage *image, ReticleImage *out, ReticleError *error)
{
    if (!reticle_image_alloc(out, rectifier->area.width, rectifier->area.height, image->format,
                             error))
        return false;
    const bool is_deep = image->format == RETICLE_FORMAT_U16;
    for (int row = 0; row < out->height; row++) {
        for (int column = 0; column < out->width; column++) {
            float x, y;
            source_of(rectifier, alignment, column, row, &x, &y);
            const int value = (int)(edge_sample_of(is_deep, image, x, y) + 0.5F);
            if (is_deep)
                ((UnalignedU16 *)reticle_image_row(out, row))[column] = (uint16_t)value;
            else
                ((uint8_t *)reticle_image_row(out, row))[column] = (uint8_t)value;
        }
    }
    return true;
}

static bool rectify_picture(const Rectifier *rectifier, Pm2dPicture *picture, ReticleError *error)
{
    for (int i = 0; i <= picture->n_planes; i++) {
        ReticleImage *image = i < picture->n_planes ? &picture->planes[i] : &picture->alpha, out;
        if (!image->data)
            continue;
        if (!rectify_image(rectifier, &picture->alignment, image, &out, error))
            return false;
        reticle_free(image->data);
        *image = out;
    }
    picture->alignment = (Pm2dAffine){{1, 0, 0, 0, 1, 0}};
    return true;
}

/* Makes the rectified mask, which also hides what lies outside the first picture. */
static bool rectify_mask(const Rectifier *rectifier, const ReticlePm2dTrainer *trainer,
                         ReticleImage *out, ReticleError *error)
{
    if (!reticle_image_alloc(out, rectifier->area.width, rectifier->area.height, RETICLE_FORMAT_U8,
                             error))
        return false;
    const Pm2dPicture *first = &trainer->pictures[0];
    for (int row = 0; row < out->height; row++) {
        for (int column = 0; column < out->width; column++) {
            float x, y;
            source_of(rectifier, &first->alignment, column, row, &x, &y);
            const int from_x = (int)lrintf(x), from_y = (int)lrintf(y);
            ((uint8_t *)reticle_image_row(out, row))[column] =
                reticle_rect_contains(reticle_image_bounds(first->planes), from_x, from_y) &&
                (!trainer->mask.data ||
                 ((const uint8_t *)reticle_image_row(&trainer->mask, from_y))[from_x]);
        }
    }
    return true;
}

/* Keeps the origin on the same point of the part. */
static void rectify_origin(const Rectifier *rectifier, const ReticleImage *picture,
                           ReticlePm2dTraining *training)
{
    double x = rectifier->left +
               (training->has_origin ? training->origin_x : (picture->width - 1) / 2.0),
           y = rectifier->top +
               (training->has_origin ? training->origin_y : (picture->height - 1) / 2.0);
    reticle_top_view_from_frame(rectifier->view, &x, &y);
    training->has_origin = true;
    training->origin_x = x - rectifier->area.x;
    training->origin_y = y - rectifier->area.y;
}

static bool rectify_pictures(ReticlePm2dTrainer *trainer, const ReticleTopView *view,
                             ReticleError *error)
{
    const ReticleImage *first = trainer->pictures[0].planes;
    const ReticleRect frame = reticle_top_view_frame(view);
    if (first->width > frame.width || first->height > frame.height)
        return RETICLE_FAIL(error, INVALID,
                            "the picture of %dx%d is not from the calibrated camera, whose frames "
                            "are %dx%d",
                            first->width, first->height, frame.width, frame.height);
    for (size_t i = 1; i < trainer->n_pictures; i++)
        if (!trainer->pictures[i].is_aligned)
            return RETICLE_FAIL(error, INVALID, "train on the pictures first, which aligns them");
    const Rectifier rectifier = rectifier_of(trainer, view);
    if (reticle_rect_is_empty(rectifier.area))
        return RETICLE_FAIL(error, INVALID,
                            "the picture lies beyond the calibrated plane's horizon");
    ReticleImage mask;
    if (!rectify_mask(&rectifier, trainer, &mask, error))
        return false;
    reticle_free(trainer->mask.data);
    trainer->mask = mask;
    rectify_origin(&rectifier, first, &trainer->training);
    trainer->source = (Pm2dSource){0};
    trainer->rectified = (Pm2dRectified){rectifier.area.x, rectifier.area.y, (int)rectifier.left,
                                         (int)rectifier.top};
    /* The calibration holds the shape of the camera's pixels. */
    trainer->pixel_aspect = 1;
    for (size_t i = 0; i < trainer->n_pictures; i++)
        if (!rectify_picture(&rectifier, &trainer->pictures[i], error))
            return false;
    return true;
}

/* The top view is never a mirror image of the frame, so only a drawing's size changes, whichever
 * way the world's axes run. With no plane, the world's unit is an undistorted pixel. */
static bool rectify_drawing(ReticlePm2dTrainer *trainer, const ReticleTopView *view,
                            ReticleError *error)
{
    const bool has_plane = reticle_calibration_has_plane(reticle_top_view_calibration(view));
    const DrawingLayout given = trainer->layout;
    return drawing_lay_out(trainer->drawing,
                           reticle_top_view_pixel_size(view) * (has_plane ? 1 : given.pixel_size),
                           given.is_mirrored, &trainer->layout, error);
}

ReticlePm2dTrainer *reticle_pm2d_trainer_rectify(const ReticlePm2dTrainer *trainer,
                                                 const ReticleTopView *view, ReticleError *error)
{
    ReticlePm2dTrainer *copy = reticle_pm2d_trainer_copy(trainer, error);
    if (copy && (copy->n_pictures == 0 || rectify_pictures(copy, view, error)) &&
        (!copy->drawing || rectify_drawing(copy, view, error)))
        return copy;
    reticle_pm2d_trainer_free(copy);
    return NULL;
}
