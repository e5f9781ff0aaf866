/* Turns what a trainer holds into the views that training reads, and trains its model.
 *
 *     a shape or a drawing -> rendered
 *     pictures -> grey with square pixels -> alpha applied -> registered and averaged */
#include "pm2d/train/compose.h"

#include <math.h>
#include <string.h>

#include "camera/mix.h"
#include "core/convert.h"
#include "pm2d/train/cutout.h"
#include "pm2d/train/registration.h"
#include "pm2d/train/shapes.h"
#include "pm2d/train/train.h"
#include "pm2d/train/tuning.h"

/* What is kept of an aligned picture round the first one's outline, in pixels. */
#define CROP_MARGIN 8

typedef struct {
    Pm2dView view;     /* the one picture, or the mean of the samples */
    Pm2dView *samples; /* several pictures, on the first one's pixels */
    size_t n_samples;
    ReticlePm2dTraining training; /* with the origin in the view's pixels */
    ReticlePm2dPolarity polarity; /* what the search needs to find such a model */
    int first_edges;              /* the edge pixels of the first picture's own model, or 0 */
} Composition;

static void composition_clear(Composition *composition)
{
    pm2d_view_clear(&composition->view);
    for (size_t i = 0; i < composition->n_samples; i++)
        pm2d_view_clear(&composition->samples[i]);
    reticle_free(composition->samples);
}

/* One picture */

static double aspect_of(const ReticlePm2dTrainer *trainer)
{
    return trainer->pixel_aspect == 0 ? 1 : trainer->pixel_aspect;
}

/* Makes a new grey image with square pixels. */
static bool convert(const ReticlePm2dTrainer *trainer, const ReticleImage *planes, int n_planes,
                    ReticleImage *grey, ReticleError *error)
{
    ReticleImage padded[3] = {0};
    memcpy(padded, planes, (size_t)n_planes * sizeof *planes);
    const double *weights = trainer->channel_mix;
    const ReticleMix mix =
        trainer->has_channel_mix
            ? (ReticleMix){(float)weights[0], (float)weights[1], (float)weights[2]}
            : reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    return reticle_camera_picture(padded, mix, trainer->pixel_aspect, grey, error);
}

static bool reduce_to_8bit(Pm2dView *view, ReticleError *error)
{
    if (view->grey.format == RETICLE_FORMAT_U8)
        return true;
    ReticleImage reduced;
    if (!reticle_image_alloc(&reduced, view->grey.width, view->grey.height, RETICLE_FORMAT_U8,
                             error))
        return false;
    view->gain *= reticle_convert_to_8bit(&view->grey, &reduced, 1);
    reticle_free(view->grey.data);
    view->grey = reduced;
    return true;
}

/* The frames' ground may be brighter or darker than a cut-out part. That reverses its outline, but
 * not the edges inside it. */
static bool apply_alpha(const ReticlePm2dTrainer *trainer, const ReticleImage *alpha,
                        Pm2dView *view, ReticlePm2dPolarity *polarity, ReticleError *error)
{
    ReticleImage square = {0};
    bool has_inner_edges = false;
    const bool applied = convert(trainer, alpha, 1, &square, error) &&
                         reduce_to_8bit(view, error) &&
                         pm2d_apply_alpha(view, &square, &has_inner_edges, error);
    reticle_free(square.data);
    if (view->is_cut_out)
        *polarity = has_inner_edges ? RETICLE_PM2D_POLARITY_ANY : RETICLE_PM2D_POLARITY_EITHER;
    return applied;
}

static bool is_all(const ReticleImage *image, int value)
{
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            if (*pm2d_pixel(image, x, y) != value)
                return false;
    return true;
}

/* Fills an empty view, and sets `*polarity` if the picture calls for one. */
static bool view_picture(const ReticlePm2dTrainer *trainer, const Pm2dPicture *picture,
                         Pm2dView *view, ReticlePm2dPolarity *polarity, ReticleError *error)
{
    view->gain = 1;
    if (!convert(trainer, picture->planes, picture->n_planes, &view->grey, error) ||
        (trainer->n_pictures > 1 && !reduce_to_8bit(view, error)))
        return false;
    if (!picture->alpha.data || is_all(&picture->alpha, UINT8_MAX))
        return true;
    return apply_alpha(trainer, &picture->alpha, view, polarity, error);
}

static bool apply_mask(const ReticlePm2dTrainer *trainer, Pm2dView *view, ReticleError *error)
{
    const ReticleImage *mask = &trainer->mask;
    if (!mask->data)
        return true;
    const ReticleImage *grey = &view->grey;
    if (!view->mask.data) {
        if (!reticle_image_alloc(&view->mask, grey->width, grey->height, RETICLE_FORMAT_U8, error))
            return false;
        memset(view->mask.data, 1, (size_t)grey->width * (size_t)grey->height);
    }
    for (int y = 0; y < grey->height; y++) {
        for (int x = 0; x < grey->width; x++) {
            const int column = (int)fmin((x + 0.5) / aspect_of(trainer), mask->width - 1);
            if (!*pm2d_pixel(mask, column, y))
                *pm2d_pixel(&view->mask, x, y) = 0;
        }
    }
    return true;
}

/* Moves the origin from the first picture's pixels to square ones. */
static void place_origin(const ReticlePm2dTrainer *trainer, ReticlePm2dTraining *training)
{
    if (aspect_of(trainer) == 1)
        return;
    if (!training->has_origin) {
        training->has_origin = true;
        training->origin_x = (trainer->pictures[0].planes[0].width - 1) / 2.0;
        training->origin_y = (trainer->pictures[0].planes[0].height - 1) / 2.0;
    }
    training->origin_x = (training->origin_x + 0.5) * aspect_of(trainer) - 0.5;
}

/* Several pictures */

/* Returns the transform between two pictures after both are stretched along x by `factor`, about
 * their left borders. */
static Pm2dAffine stretched(const Pm2dAffine *affine, double factor)
{
    const double *m = affine->m, shift = (factor - 1) / 2;
    return (Pm2dAffine){{m[0], m[1] * factor, m[2] * factor + shift * (1 - m[0]), m[3] / factor,
                         m[4], m[5] - m[3] * shift / factor}};
}

/* Cuts an aligned picture down to what the first one covers of it. */
static bool crop_to_part(Pm2dPicture *picture, const ReticleImage *first, ReticleError *error)
{
    const double *m = picture->alignment.m;
    const double x = (first->width - 1) / 2.0, y = (first->height - 1) / 2.0;
    const int reach_x = (int)(fabs(m[0]) * x + fabs(m[1]) * y) + CROP_MARGIN,
              reach_y = (int)(fabs(m[3]) * x + fabs(m[4]) * y) + CROP_MARGIN;
    const ReticleRect covered =
        reticle_rect_intersect((ReticleRect){(int)(m[0] * x + m[1] * y + m[2]) - reach_x,
                                             (int)(m[3] * x + m[4] * y + m[5]) - reach_y,
                                             2 * reach_x + 1, 2 * reach_y + 1},
                               reticle_image_bounds(picture->planes));
    return reticle_rect_is_empty(covered) || pm2d_picture_crop(picture, covered, error);
}

static bool align_picture(ReticlePm2dTrainer *trainer, Pm2dPicture *picture,
                          const Pm2dRegistration *registration, ReticleError *error)
{
    Pm2dView view = {0};
    ReticlePm2dPolarity unused;
    Pm2dAffine alignment;
    bool found = false;
    const bool searched = view_picture(trainer, picture, &view, &unused, error) &&
                          pm2d_register_view(registration, &view, &alignment, &found, error);
    pm2d_view_clear(&view);
    if (!searched)
        return RETICLE_FAIL_IN(error, "picture \"%s\"", picture->name);
    if (!found)
        return RETICLE_FAIL(error, INVALID,
                            "the pictures \"%s\" and \"%s\" share no edges; leave the second out, "
                            "or show the same part in both, at about the same size and in similar "
                            "light, and choose it in the first with model-rect",
                            trainer->pictures[0].name, picture->name);
    picture->alignment = stretched(&alignment, 1 / aspect_of(trainer));
    picture->is_aligned = true;
    return crop_to_part(picture, trainer->pictures[0].planes, error);
}

static bool are_all_aligned(const ReticlePm2dTrainer *trainer)
{
    for (size_t i = 0; i < trainer->n_pictures; i++)
        if (!trainer->pictures[i].is_aligned)
            return false;
    return true;
}

/* Finds the model of the first picture, which the composition holds, in each picture that has no
 * alignment. */
static bool align_pictures(ReticlePm2dTrainer *trainer, Composition *composition,
                           ReticleError *error)
{
    if (are_all_aligned(trainer))
        return true;
    /* The symmetry that the user states holds for the shared edges too. The other settings are
     * meant for those edges alone. */
    const ReticlePm2dTraining training = {.min_contrast = trainer->training.min_contrast,
                                          .symmetry = trainer->training.symmetry};
    ReticlePm2dModel *model = pm2d_train(&composition->view, NULL, 0, &training, error);
    if (!model)
        return false;
    composition->first_edges = reticle_pm2d_model_info(model).edges;
    Pm2dRegistration registration = {0};
    bool aligned = pm2d_registration_init(&registration, model, composition->polarity, error);
    for (size_t i = 1; aligned && i < trainer->n_pictures; i++)
        if (!trainer->pictures[i].is_aligned)
            aligned = align_picture(trainer, &trainer->pictures[i], &registration, error);
    pm2d_registration_clear(&registration);
    reticle_pm2d_model_free(model);
    return aligned;
}

/* Replaces the composition's view of the first picture with the mean of all. */
static bool average_pictures(const ReticlePm2dTrainer *trainer, Composition *composition,
                             ReticleError *error)
{
    Pm2dView *samples = reticle_alloc_zeroed(trainer->n_pictures, sizeof *samples, error);
    if (!samples)
        return false;
    composition->samples = samples;
    composition->n_samples = trainer->n_pictures;
    samples[0] = composition->view;
    composition->view = (Pm2dView){0};
    for (size_t i = 1; i < trainer->n_pictures; i++) {
        const Pm2dPicture *picture = &trainer->pictures[i];
        const Pm2dAffine alignment = stretched(&picture->alignment, aspect_of(trainer));
        Pm2dView view = {0};
        ReticlePm2dPolarity unused;
        const bool warped = view_picture(trainer, picture, &view, &unused, error) &&
                            pm2d_warp_view(&view, &alignment, samples, &samples[i], error);
        pm2d_view_clear(&view);
        if (!warped)
            return false;
    }
    return pm2d_average_views(samples, trainer->n_pictures, &composition->view, error);
}

/* The whole */

/* A hole is dark and a pad is bright, so a shape is sought in either polarity. Its origin is given
 * from its centre. */
static bool compose_shape(const Pm2dShape *shape, Composition *composition, ReticleError *error)
{
    if (!pm2d_draw_shape(shape, &composition->view, error))
        return false;
    ReticlePm2dTraining *training = &composition->training;
    composition->polarity = RETICLE_PM2D_POLARITY_EITHER;
    if (training->symmetry == 0)
        training->symmetry = pm2d_shape_symmetry(shape);
    training->origin_x += (composition->view.grey.width - 1) / 2.0;
    training->origin_y += (composition->view.grey.height - 1) / 2.0;
    return true;
}

/* A drawing does not say whether the part is bright or dark. Its origin is given in its own
 * coordinates. */
static bool compose_drawing(const ReticlePm2dTrainer *trainer, Composition *composition,
                            ReticleError *error)
{
    const DrawingLayout *layout = &trainer->layout;
    const double *m = layout->transform;
    ReticlePm2dTraining *training = &composition->training;
    training->origin_x = m[2] + (training->has_origin ? m[0] * training->origin_x : 0);
    training->origin_y = m[5] + (training->has_origin ? m[4] * training->origin_y : 0);
    training->has_origin = true;
    if (!(fmax(fabs(training->origin_x), fabs(training->origin_y)) <= RETICLE_PM2D_MAX_ORIGIN))
        return RETICLE_FAIL(error, INVALID,
                            "the origin lies more than %g pixels from the part; set origin to a "
                            "point near it, such as <%.10g,%.10g>",
                            RETICLE_PM2D_MAX_ORIGIN, trainer->drawing->bounds[0],
                            trainer->drawing->bounds[1]);
    composition->polarity = RETICLE_PM2D_POLARITY_EITHER;
    Pm2dView *view = &composition->view;
    view->gain = 1;
    return reticle_image_alloc(&view->grey, layout->width, layout->height, RETICLE_FORMAT_U8,
                               error) &&
           drawing_render(trainer->drawing, layout, SHAPE_BLUR, &view->grey, error);
}

/* Fills a zeroed composition, which the caller clears even after a failure. */
static bool compose(ReticlePm2dTrainer *trainer, Composition *composition, ReticleError *error)
{
    composition->training = trainer->training;
    if (trainer->shape.kind)
        return compose_shape(&trainer->shape, composition, error);
    if (trainer->drawing)
        return compose_drawing(trainer, composition, error);
    if (trainer->n_pictures == 0)
        return RETICLE_FAIL(error, INVALID, "there is no picture and no shape to train on");
    place_origin(trainer, &composition->training);
    if (!view_picture(trainer, trainer->pictures, &composition->view, &composition->polarity,
                      error) ||
        !apply_mask(trainer, &composition->view, error))
        return false;
    return trainer->n_pictures == 1 || (align_pictures(trainer, composition, error) &&
                                        average_pictures(trainer, composition, error));
}

bool pm2d_compose_recipe(ReticlePm2dTrainer *trainer, ReticlePm2dRecipe *recipe,
                         ReticleError *error)
{
    Composition composition = {0};
    const bool composed = compose(trainer, &composition, error);
    if (composed) {
        const Pm2dView *view = &composition.view;
        *recipe = (ReticlePm2dRecipe){view->grey, view->mask, composition.training};
        recipe->training.min_contrast *= view->gain;
        composition.view = (Pm2dView){0};
    }
    composition_clear(&composition);
    return composed;
}

bool pm2d_compose_views(const ReticlePm2dTrainer *trainer, Pm2dView *view, Pm2dView **samples,
                        size_t *n_samples, ReticleError *error)
{
    /* Composing aligns the pictures that training has not, which changes the trainer. */
    ReticlePm2dTrainer *copy = reticle_pm2d_trainer_copy(trainer, error);
    Composition composition = {0};
    const bool composed = copy && compose(copy, &composition, error);
    reticle_pm2d_trainer_free(copy);
    if (!composed) {
        composition_clear(&composition);
        return false;
    }
    *view = composition.view;
    *samples = composition.samples;
    *n_samples = composition.n_samples;
    return true;
}

/* Stores the polarity that the model calls for, unless the trainer has one. */
static bool suggest_polarity(ReticlePm2dTrainer *trainer, ReticlePm2dPolarity polarity,
                             ReticleError *error)
{
    if (polarity == RETICLE_PM2D_POLARITY_SAME)
        return true;
    for (size_t i = 0; i < trainer->n_settings; i++)
        if (strcmp(trainer->settings[i].name, "polarity") == 0)
            return true;
    return reticle_pm2d_trainer_set_search_setting(
        trainer, "polarity", polarity == RETICLE_PM2D_POLARITY_ANY ? "any" : "either", error);
}

/* Each picture may share some edges with the first, while too few are common to all. */
static bool check_shared(const ReticlePm2dTrainer *trainer, const Composition *composition,
                         const ReticlePm2dModel *model, ReticleError *error)
{
    const int edges = reticle_pm2d_model_info(model).edges;
    if (edges >= REGISTRATION_MIN_SHARED * composition->first_edges)
        return true;
    return RETICLE_FAIL(error, INVALID,
                        "the pictures \"%s\" %s \"%s\" share too few edges: %d of the first one's "
                        "%d edge pixels; leave out those that show another part or another side, "
                        "and choose the part in the first with model-rect",
                        trainer->pictures[0].name, trainer->n_pictures == 2 ? "and" : "to",
                        trainer->pictures[trainer->n_pictures - 1].name, edges,
                        composition->first_edges);
}

ReticlePm2dModel *reticle_pm2d_trainer_train(ReticlePm2dTrainer *trainer, ReticleError *error)
{
    Composition composition = {0};
    ReticlePm2dModel *model = NULL;
    if (compose(trainer, &composition, error))
        model = pm2d_train(&composition.view, composition.samples, composition.n_samples,
                           &composition.training, error);
    if (model && (!check_shared(trainer, &composition, model, error) ||
                  !suggest_polarity(trainer, composition.polarity, error) ||
                  (trainer->drawing &&
                   !pm2d_trace_drawing(trainer->drawing, &trainer->layout, model, error)))) {
        reticle_pm2d_model_free(model);
        model = NULL;
    }
    composition_clear(&composition);
    return model;
}
