/* Fills a trainer, and gives out what it holds. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "camera/camera.h"
#include "core/convert.h"
#include "core/memory.h"
#include "core/util.h"
#include "pm2d/train/trainer_private.h"

/* In pixels. A narrower circle, wall of a ring or side of a rectangle has no two separate edges. */
#define MIN_CIRCLE 5.0
#define MIN_WALL 2.0
/* In pixels. It leaves room for the ground round a shape. */
#define MAX_SHAPE 16000.0

ReticlePm2dTrainer *reticle_pm2d_trainer_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticlePm2dTrainer), error);
}

static void free_images(Pm2dPicture *picture)
{
    for (int i = 0; i < picture->n_planes; i++)
        reticle_free(picture->planes[i].data);
    reticle_free(picture->alpha.data);
}

void reticle_pm2d_trainer_free(ReticlePm2dTrainer *trainer)
{
    if (!trainer)
        return;
    for (size_t i = 0; i < trainer->n_pictures; i++) {
        free_images(&trainer->pictures[i]);
        reticle_free(trainer->pictures[i].name);
    }
    for (size_t i = 0; i < trainer->n_settings; i++) {
        reticle_free(trainer->settings[i].name);
        reticle_free(trainer->settings[i].value);
    }
    reticle_drawing_free(trainer->drawing);
    reticle_free(trainer->mask.data);
    reticle_free(trainer);
}

static char *copy_text(const char *text, ReticleError *error)
{
    const size_t size = strlen(text) + 1;
    char *copy = reticle_alloc(size, 1, error);
    return copy ? memcpy(copy, text, size) : NULL;
}

static bool refuse_mixture(bool has_drawing, ReticleError *error)
{
    return RETICLE_FAIL(error, INVALID, "%s",
                        has_drawing ? "a model is trained from a drawing alone"
                                    : "a model is trained from a shape or from pictures");
}

/* Pictures */

bool pm2d_copy_rect(const ReticleImage *whole, ReticleRect rect, ReticleImage *part,
                    ReticleError *error)
{
    if (!reticle_image_alloc(part, rect.width, rect.height, whole->format, error))
        return false;
    const ReticleImage view = reticle_image_crop(whole, rect.x, rect.y, rect.width, rect.height);
    reticle_convert_copy(&view, part);
    return true;
}

/* Makes `part` like `whole`, but with its own copies of a rectangle of the images. */
static bool copy_images(const Pm2dPicture *whole, ReticleRect rect, Pm2dPicture *part,
                        ReticleError *error)
{
    *part = *whole;
    memset(part->planes, 0, sizeof part->planes);
    part->alpha = (ReticleImage){0};
    bool copied = !whole->alpha.data || pm2d_copy_rect(&whole->alpha, rect, &part->alpha, error);
    for (int i = 0; copied && i < whole->n_planes; i++)
        copied = pm2d_copy_rect(&whole->planes[i], rect, &part->planes[i], error);
    if (!copied)
        free_images(part);
    return copied;
}

bool pm2d_picture_crop(Pm2dPicture *picture, ReticleRect rect, ReticleError *error)
{
    Pm2dPicture part;
    if (!copy_images(picture, rect, &part, error))
        return false;
    part.alignment.m[2] -= rect.x;
    part.alignment.m[5] -= rect.y;
    free_images(picture);
    *picture = part;
    return true;
}

bool pm2d_check_picture(const ReticleImage *picture, ReticleError *error)
{
    if (picture->format != RETICLE_FORMAT_U8 && picture->format != RETICLE_FORMAT_U16)
        return RETICLE_FAIL(error, UNSUPPORTED, "a model's picture is U8 or U16, not %s",
                            reticle_format_info(picture->format)->name);
    return reticle_image_check_size(picture->width, picture->height, error);
}

static bool has_layout(const ReticleImage *image, const ReticleImage *like, ReticleFormat format)
{
    return image->format == format && image->width == like->width && image->height == like->height;
}

static bool check_planes(const ReticleImage *planes, int n_planes, const ReticleImage *alpha,
                         ReticleError *error)
{
    if (n_planes != 1 && n_planes != 3)
        return RETICLE_FAIL(error, INVALID, "a picture has 1 or 3 planes, not %d", n_planes);
    for (int i = 1; i < n_planes; i++)
        if (!has_layout(&planes[i], planes, planes->format))
            return RETICLE_FAIL(error, INVALID, "the picture's planes differ in size or format");
    if (alpha && !has_layout(alpha, planes, RETICLE_FORMAT_U8))
        return RETICLE_FAIL(error, INVALID, "the alpha is not U8 of the picture's size");
    return pm2d_check_picture(planes, error);
}

bool reticle_pm2d_trainer_add_picture(ReticlePm2dTrainer *trainer, const ReticleImage *planes,
                                      int n_planes, const ReticleImage *alpha, const char *name,
                                      ReticleError *error)
{
    if (trainer->shape.kind || trainer->drawing)
        return refuse_mixture(trainer->drawing, error);
    if (trainer->n_pictures == RETICLE_PM2D_MAX_PICTURES)
        return RETICLE_FAIL(error, TOO_LARGE, "a model is trained from at most %d pictures",
                            RETICLE_PM2D_MAX_PICTURES);
    if (!check_planes(planes, n_planes, alpha, error))
        return false;
    char number[32];
    snprintf(number, sizeof number, "number %zu", trainer->n_pictures + 1);
    Pm2dPicture view = {.n_planes = n_planes,
                        .name = copy_text(name ? name : number, error),
                        .is_aligned = trainer->n_pictures == 0,
                        .alignment = {{1, 0, 0, 0, 1, 0}}};
    memcpy(view.planes, planes, (size_t)n_planes * sizeof *planes);
    if (alpha)
        view.alpha = *alpha;
    if (!view.name || !copy_images(&view, reticle_image_bounds(planes),
                                   &trainer->pictures[trainer->n_pictures], error)) {
        reticle_free(view.name);
        return false;
    }
    trainer->n_pictures++;
    return true;
}

size_t reticle_pm2d_trainer_n_pictures(const ReticlePm2dTrainer *trainer)
{
    return trainer->n_pictures;
}

int reticle_pm2d_trainer_picture(const ReticlePm2dTrainer *trainer, size_t index,
                                 ReticleImage planes[3])
{
    if (index >= trainer->n_pictures)
        return 0;
    const Pm2dPicture *picture = &trainer->pictures[index];
    memcpy(planes, picture->planes, sizeof picture->planes);
    return picture->n_planes;
}

bool reticle_pm2d_trainer_alignment(const ReticlePm2dTrainer *trainer, size_t index,
                                    double transform[6])
{
    if (index >= trainer->n_pictures || !trainer->pictures[index].is_aligned)
        return false;
    memcpy(transform, trainer->pictures[index].alignment.m, sizeof(Pm2dAffine));
    return true;
}

bool pm2d_check_rect(const ReticleImage *picture, ReticleRect rect, ReticleError *error)
{
    const ReticleRect inside = reticle_rect_intersect(rect, reticle_image_bounds(picture));
    if (reticle_rect_is_empty(rect) || inside.width != rect.width || inside.height != rect.height)
        return RETICLE_FAIL(
            error, INVALID,
            "the rectangle <%d,%d,%d,%d> is not x, y, width and height within the picture of %dx%d",
            rect.x, rect.y, rect.width, rect.height, picture->width, picture->height);
    return true;
}

static bool check_has_picture(const ReticlePm2dTrainer *trainer, ReticleError *error)
{
    if (trainer->n_pictures == 0)
        return RETICLE_FAIL(error, INVALID, "it applies to a picture, and the model has none");
    return true;
}

bool reticle_pm2d_trainer_crop(ReticlePm2dTrainer *trainer, ReticleRect rect, ReticleError *error)
{
    if (!check_has_picture(trainer, error) ||
        !pm2d_check_rect(trainer->pictures[0].planes, rect, error))
        return false;
    Pm2dSource source = trainer->source;
    if (source.width == 0)
        source = (Pm2dSource){trainer->pictures[0].planes->width,
                              trainer->pictures[0].planes->height, 0, 0};
    source.left += rect.x;
    source.top += rect.y;
    ReticleImage mask = {0};
    if ((trainer->mask.data && !pm2d_copy_rect(&trainer->mask, rect, &mask, error)) ||
        !pm2d_picture_crop(&trainer->pictures[0], rect, error)) {
        reticle_free(mask.data);
        return false;
    }
    reticle_free(trainer->mask.data);
    trainer->mask = mask;
    trainer->source = source;
    for (size_t i = 0; i < trainer->n_pictures; i++) {
        double *m = trainer->pictures[i].alignment.m;
        m[2] += m[0] * rect.x + m[1] * rect.y;
        m[5] += m[3] * rect.x + m[4] * rect.y;
    }
    if (trainer->training.has_origin) {
        trainer->training.origin_x -= rect.x;
        trainer->training.origin_y -= rect.y;
    }
    return true;
}

static int shade_at(const ReticleImage *shades, int x, int y)
{
    const void *row = reticle_image_row(shades, y);
    return shades->format == RETICLE_FORMAT_U16 ? ((const UnalignedU16 *)row)[x]
                                                : ((const uint8_t *)row)[x];
}

bool pm2d_add_mask(ReticleImage *mask, const ReticleImage *picture, const ReticleImage *shades,
                   ReticleError *error)
{
    const int width = picture->width, height = picture->height;
    if (shades->width != width || shades->height != height)
        return RETICLE_FAIL(error, INVALID, "it is %dx%d, and must have the picture's size, %dx%d",
                            shades->width, shades->height, width, height);
    if (!mask->data) {
        if (!reticle_image_alloc(mask, width, height, RETICLE_FORMAT_U8, error))
            return false;
        memset(mask->data, 1, (size_t)width * (size_t)height);
    }
    int brightest = 0;
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            brightest = max_int(brightest, shade_at(shades, x, y));
    for (int y = 0; y < height; y++) {
        uint8_t *row = reticle_image_row(mask, y);
        for (int x = 0; x < width; x++)
            row[x] = row[x] && 2 * shade_at(shades, x, y) > brightest;
    }
    return true;
}

bool reticle_pm2d_trainer_mask(ReticlePm2dTrainer *trainer, const ReticleImage *shades,
                               ReticleError *error)
{
    return check_has_picture(trainer, error) &&
           pm2d_add_mask(&trainer->mask, trainer->pictures[0].planes, shades, error);
}

bool reticle_pm2d_trainer_get_mask(const ReticlePm2dTrainer *trainer, ReticleImage *mask)
{
    *mask = trainer->mask;
    return mask->data != NULL;
}

/* Shapes */

static bool check_size(const char *what, double size, double least, ReticleError *error)
{
    if (!(size >= least && size <= MAX_SHAPE))
        return RETICLE_FAIL(error, INVALID, "%s is %g, and must be from %g to %g pixels", what,
                            size, least, MAX_SHAPE);
    return true;
}

static bool check_shape(const Pm2dShape *shape, ReticleError *error)
{
    const double first = shape->sizes[0], second = shape->sizes[1];
    switch (shape->kind) {
    case RETICLE_PM2D_SHAPE_CIRCLE:
        return check_size("the circle's diameter", first, MIN_CIRCLE, error);
    case RETICLE_PM2D_SHAPE_RING:
        return check_size("the ring's outer diameter", first, MIN_CIRCLE, error) &&
               check_size("the ring's inner diameter", second, MIN_WALL, error) &&
               check_size("the ring's wall", (first - second) / 2, MIN_WALL, error);
    case RETICLE_PM2D_SHAPE_RECTANGLE:
        return check_size("the rectangle's width", first, MIN_WALL, error) &&
               check_size("the rectangle's height", second, MIN_WALL, error) &&
               check_size("the rectangle's longer side", fmax(first, second), MIN_CIRCLE, error);
    }
    return RETICLE_FAIL(error, INVALID, "there is no shape of kind %d", (int)shape->kind);
}

bool reticle_pm2d_trainer_set_shape(ReticlePm2dTrainer *trainer, ReticlePm2dShape shape,
                                    double first_size, double second_size, ReticleError *error)
{
    if (trainer->n_pictures > 0 || trainer->drawing)
        return refuse_mixture(trainer->drawing, error);
    Pm2dShape given = {shape, {first_size, second_size}};
    if (shape == RETICLE_PM2D_SHAPE_CIRCLE)
        given.sizes[1] = 0;
    if (shape == RETICLE_PM2D_SHAPE_RING && first_size < second_size)
        given = (Pm2dShape){shape, {second_size, first_size}};
    if (!check_shape(&given, error))
        return false;
    trainer->shape = given;
    return true;
}

/* Drawings */

bool reticle_pm2d_trainer_set_drawing(ReticlePm2dTrainer *trainer, const ReticleDrawing *drawing,
                                      double pixel_size, bool mirror, ReticleError *error)
{
    if (trainer->n_pictures > 0 || trainer->shape.kind)
        return refuse_mixture(true, error);
    DrawingLayout layout;
    if (!drawing_lay_out(drawing, pixel_size, mirror, &layout, error))
        return false;
    ReticleDrawing *copy = reticle_drawing_copy(drawing, error);
    if (!copy)
        return false;
    reticle_drawing_free(trainer->drawing);
    trainer->drawing = copy;
    trainer->layout = layout;
    return true;
}

const ReticleDrawing *reticle_pm2d_trainer_drawing(const ReticlePm2dTrainer *trainer)
{
    return trainer->drawing;
}

bool reticle_pm2d_trainer_drawing_transform(const ReticlePm2dTrainer *trainer, double transform[6])
{
    if (trainer->drawing)
        memcpy(transform, trainer->layout.transform, sizeof trainer->layout.transform);
    return trainer->drawing != NULL;
}

/* Settings */

void reticle_pm2d_trainer_set_training(ReticlePm2dTrainer *trainer,
                                       const ReticlePm2dTraining *training)
{
    trainer->training = *training;
}

ReticlePm2dTraining reticle_pm2d_trainer_training(const ReticlePm2dTrainer *trainer)
{
    return trainer->training;
}

bool reticle_pm2d_trainer_set_channel_mix(ReticlePm2dTrainer *trainer, const double weights[3],
                                          ReticleError *error)
{
    if (weights) {
        const double sum = fabs(weights[0]) + fabs(weights[1]) + fabs(weights[2]);
        if (!(sum > 0 && sum <= RETICLE_MAX_MIX_GAIN))
            return RETICLE_FAIL(error, INVALID,
                                "the sizes of the channels' weights add up to %g, and must add up "
                                "to more than 0 and at most %g",
                                sum, RETICLE_MAX_MIX_GAIN);
        memcpy(trainer->channel_mix, weights, sizeof trainer->channel_mix);
    }
    trainer->has_channel_mix = weights != NULL;
    return true;
}

bool reticle_pm2d_trainer_channel_mix(const ReticlePm2dTrainer *trainer, double weights[3])
{
    if (trainer->has_channel_mix)
        memcpy(weights, trainer->channel_mix, sizeof trainer->channel_mix);
    return trainer->has_channel_mix;
}

bool reticle_pm2d_trainer_set_pixel_aspect(ReticlePm2dTrainer *trainer, double ratio,
                                           ReticleError *error)
{
    if (ratio != 0 && !(ratio >= RETICLE_MIN_PIXEL_ASPECT && ratio <= RETICLE_MAX_PIXEL_ASPECT))
        return RETICLE_FAIL(error, INVALID, "the pixel aspect ratio %g is not within %g to %g",
                            ratio, RETICLE_MIN_PIXEL_ASPECT, RETICLE_MAX_PIXEL_ASPECT);
    trainer->pixel_aspect = ratio;
    return true;
}

double reticle_pm2d_trainer_pixel_aspect(const ReticlePm2dTrainer *trainer)
{
    return trainer->pixel_aspect;
}

static void remove_search_setting(ReticlePm2dTrainer *trainer, const char *name)
{
    for (size_t i = 0; i < trainer->n_settings; i++) {
        Pm2dSearchSetting *setting = &trainer->settings[i];
        if (strcmp(setting->name, name) != 0)
            continue;
        reticle_free(setting->name);
        reticle_free(setting->value);
        memmove(setting, setting + 1, (--trainer->n_settings - i) * sizeof *setting);
        return;
    }
}

static bool is_printable(const char *text)
{
    while (*text >= ' ' && *text <= '~')
        text++;
    return *text == '\0';
}

bool reticle_pm2d_trainer_set_search_setting(ReticlePm2dTrainer *trainer, const char *name,
                                             const char *value, ReticleError *error)
{
    if (!value) {
        remove_search_setting(trainer, name);
        return true;
    }
    if (!is_printable(name) || !is_printable(value))
        return RETICLE_FAIL(error, INVALID, "a search setting must be printable ASCII text");
    const Pm2dSearchSetting setting = {copy_text(name, error), copy_text(value, error)};
    if (setting.name && setting.value) {
        remove_search_setting(trainer, setting.name);
        if (trainer->n_settings < RETICLE_PM2D_MAX_SEARCH_SETTINGS) {
            trainer->settings[trainer->n_settings++] = setting;
            return true;
        }
        reticle_error_set(error, RETICLE_ERROR_TOO_LARGE,
                          "a model keeps at most %d search settings",
                          RETICLE_PM2D_MAX_SEARCH_SETTINGS);
    }
    reticle_free(setting.name);
    reticle_free(setting.value);
    return false;
}

bool reticle_pm2d_trainer_search_setting(const ReticlePm2dTrainer *trainer, size_t index,
                                         const char **name, const char **value)
{
    if (index >= trainer->n_settings)
        return false;
    *name = trainer->settings[index].name;
    *value = trainer->settings[index].value;
    return true;
}

/* Fills an empty trainer with copies of all that another holds. */
static bool copy_into(ReticlePm2dTrainer *copy, const ReticlePm2dTrainer *trainer,
                      ReticleError *error)
{
    for (size_t i = 0; i < trainer->n_pictures; i++) {
        const Pm2dPicture *picture = &trainer->pictures[i];
        if (!reticle_pm2d_trainer_add_picture(copy, picture->planes, picture->n_planes,
                                              picture->alpha.data ? &picture->alpha : NULL,
                                              picture->name, error))
            return false;
        copy->pictures[i].is_aligned = picture->is_aligned;
        copy->pictures[i].alignment = picture->alignment;
    }
    for (size_t i = 0; i < trainer->n_settings; i++)
        if (!reticle_pm2d_trainer_set_search_setting(copy, trainer->settings[i].name,
                                                     trainer->settings[i].value, error))
            return false;
    if (trainer->drawing &&
        !reticle_pm2d_trainer_set_drawing(copy, trainer->drawing, trainer->layout.pixel_size,
                                          trainer->layout.is_mirrored, error))
        return false;
    copy->source = trainer->source;
    copy->rectified = trainer->rectified;
    copy->shape = trainer->shape;
    copy->training = trainer->training;
    copy->has_channel_mix = trainer->has_channel_mix;
    memcpy(copy->channel_mix, trainer->channel_mix, sizeof copy->channel_mix);
    copy->pixel_aspect = trainer->pixel_aspect;
    const ReticleImage *mask = &trainer->mask;
    return !mask->data || pm2d_copy_rect(mask, reticle_image_bounds(mask), &copy->mask, error);
}

ReticlePm2dTrainer *reticle_pm2d_trainer_copy(const ReticlePm2dTrainer *trainer,
                                              ReticleError *error)
{
    ReticlePm2dTrainer *copy = reticle_pm2d_trainer_new(error);
    if (copy && copy_into(copy, trainer, error))
        return copy;
    reticle_pm2d_trainer_free(copy);
    return NULL;
}
