#include "modelfile.h"

#include "base/files.h"
#include "core/memory.h"
#include "imageio/reader.h"
#include "pm2d/recipe.h"
#include "storedsettings.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ReticlePm2dRecipe, reticle_pm2d_recipe_clear)

static void trained_clear(gpointer data)
{
    Pm2dTrained *trained = data;
    reticle_pm2d_trainer_free(trained->trainer);
    reticle_pm2d_model_free(trained->model);
    for (int level = 0; level < RETICLE_PM2D_MAX_MODEL_LEVELS; level++)
        g_clear_pointer(&trained->outlines[level], g_bytes_unref);
}

void pm2d_trained_unref(gpointer trained)
{
    g_atomic_rc_box_release_full(trained, trained_clear);
}

static void override_training(ReticlePm2dTrainer *trainer, const ReticlePm2dTraining *given)
{
    ReticlePm2dTraining own = reticle_pm2d_trainer_training(trainer);
    own.min_contrast = given->min_contrast != 0 ? given->min_contrast : own.min_contrast;
    own.levels = given->levels ? given->levels : own.levels;
    own.features = given->features ? given->features : own.features;
    own.symmetry = given->symmetry ? given->symmetry : own.symmetry;
    if (given->has_origin) {
        own.has_origin = true;
        own.origin_x = given->origin_x;
        own.origin_y = given->origin_y;
    }
    reticle_pm2d_trainer_set_training(trainer, &own);
}

static bool set_mix(ReticlePm2dTrainer *trainer, ReticleMix mix, ReticleError *error)
{
    return reticle_pm2d_trainer_set_channel_mix(trainer, (double[]){mix.red, mix.green, mix.blue},
                                                error);
}

/* Applies `channel` and model-pixel-aspect-ratio. Call it once the picture is cropped and masked.
 */
static bool describe_camera(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *settings,
                            ReticleError *error)
{
    const double aspect = pm2d_model_settings_pixel_aspect(settings);
    if (aspect > 0 && !reticle_pm2d_trainer_set_pixel_aspect(trainer, aspect, error))
        return RETICLE_FAIL_IN(error, "model-pixel-aspect-ratio");
    if (settings->channel != RETICLE_CHANNEL_AUTO)
        return set_mix(trainer, reticle_mix_of_channel(settings->channel), error);
    double weights[3];
    if (!reticle_pm2d_trainer_channel_mix(trainer, weights))
        reticle_pm2d_trainer_choose_channel_mix(trainer);
    return true;
}

/* A model's own pixels are square, but its transform starts from the picture's. */
static GBytes *outline_of(const Pm2dTrained *trained, int level)
{
    size_t n;
    const ReticlePm2dStroke *square = reticle_pm2d_model_outline(trained->model, level, &n);
    ReticlePm2dStroke *strokes = g_memdup2(square, n * sizeof *square);
    for (size_t i = 0; i < n; i++) {
        strokes[i].x /= (float)trained->pixel_aspect;
        strokes[i].dx /= (float)trained->pixel_aspect;
    }
    reticle_pm2d_unrectify_outline(&trained->rectification, trained->model, strokes, n);
    return g_bytes_new_take(strokes, n * sizeof *strokes);
}

/* Takes over the trainer. */
static Pm2dTrained *train_rectified(ReticlePm2dTrainer *trainer,
                                    ReticlePm2dRectification rectification, ReticleError *error)
{
    g_autoptr(Pm2dTrained) trained = g_atomic_rc_box_new0(Pm2dTrained);
    trained->trainer = trainer;
    trained->rectification = rectification;
    trained->model = reticle_pm2d_trainer_train(trainer, error);
    if (!trained->model)
        return NULL;
    double weights[3];
    trained->mix = reticle_mix_of_channel(RETICLE_CHANNEL_LUMA);
    if (reticle_pm2d_trainer_channel_mix(trainer, weights))
        trained->mix = (ReticleMix){(float)weights[0], (float)weights[1], (float)weights[2]};
    const double aspect = reticle_pm2d_trainer_pixel_aspect(trainer);
    trained->pixel_aspect = aspect > 0 && reticle_pm2d_trainer_n_pictures(trainer) > 0 ? aspect : 1;
    for (int level = 0; level < reticle_pm2d_model_info(trained->model).levels; level++)
        trained->outlines[level] = outline_of(trained, level);
    return g_steal_pointer(&trained);
}

static Pm2dTrained *train(ReticlePm2dTrainer *trainer, ReticleError *error)
{
    return train_rectified(trainer, (ReticlePm2dRectification){0}, error);
}

Pm2dTrained *pm2d_trained_vary(Pm2dTrained *trained, ReticleMix mix, double pixel_aspect,
                               ReticleError *error)
{
    ReticleImage planes[3];
    const int n_planes = reticle_pm2d_trainer_picture(trained->trainer, 0, planes);
    const bool same_grey = n_planes < 3 || reticle_mix_equal(mix, trained->mix);
    const bool same_pixels =
        n_planes == 0 || trained->pixel_aspect == (pixel_aspect > 0 ? pixel_aspect : 1);
    if (same_grey && same_pixels)
        return pm2d_trained_ref(trained);
    g_autoptr(ReticlePm2dTrainer) trainer = reticle_pm2d_trainer_copy(trained->trainer, error);
    if (!trainer || !set_mix(trainer, mix, error) ||
        !reticle_pm2d_trainer_set_pixel_aspect(trainer, pixel_aspect, error))
        return NULL;
    return train(g_steal_pointer(&trainer), error);
}

Pm2dTrained *pm2d_trained_rectify(Pm2dTrained *trained, ReticleMix mix, const ReticleTopView *view,
                                  ReticleError *error)
{
    g_autoptr(ReticlePm2dTrainer) trainer =
        reticle_pm2d_trainer_rectify(trained->trainer, view, error);
    if (!trainer || !set_mix(trainer, mix, error))
        return NULL;
    const ReticlePm2dRectification rectification =
        reticle_pm2d_rectification(trained->trainer, trainer, view);
    return train_rectified(g_steal_pointer(&trainer), rectification, error);
}

Pm2dTrained *pm2d_trained_new(const ReticleImage *planes, int n_planes, double pixel_aspect,
                              ReticleRect rect, const Pm2dModelSettings *settings,
                              ReticleError *error)
{
    g_autoptr(ReticlePm2dTrainer) trainer = reticle_pm2d_trainer_new(error);
    if (!trainer || !reticle_pm2d_trainer_add_picture(trainer, planes, n_planes, NULL, NULL, error))
        return NULL;
    override_training(trainer, &settings->training);
    if (!reticle_pm2d_trainer_crop(trainer, rect, error) ||
        !describe_camera(trainer, settings, error) ||
        !reticle_pm2d_trainer_set_pixel_aspect(trainer, pixel_aspect, error))
        return NULL;
    return train(g_steal_pointer(&trainer), error);
}

static bool is_model_file(const char *path, struct stat *status)
{
    if (!gst_reticle_check_regular_file(path, status, NULL))
        return false;
    g_autoptr(FILE) file = fopen(path, "rbe");
    char start[16];
    return file && reticle_pm2d_is_model_file(start, fread(start, 1, sizeof start, file));
}

static bool add_picture_file(ReticlePm2dTrainer *trainer, const char *path, ReticleError *error)
{
    g_auto(Picture) picture = {0};
    if (!picture_read(path, &picture, error))
        return false;
    if (reticle_pm2d_trainer_n_pictures(trainer) == 0 &&
        !reticle_pm2d_trainer_set_pixel_aspect(trainer, picture.pixel_aspect, error))
        return false;
    return reticle_pm2d_trainer_add_picture(trainer, picture.planes, picture.planes[1].data ? 3 : 1,
                                            picture.alpha.data ? &picture.alpha : NULL, path,
                                            error);
}

static ReticlePm2dTrainer *read_model_file(const char *path, off_t file_size, ReticleError *error)
{
    if (file_size > RETICLE_PM2D_MAX_FILE_SIZE) {
        reticle_error_set(error, RETICLE_ERROR_DAMAGED,
                          "the model file is damaged: it is larger than any model");
        return NULL;
    }
    g_autofree char *bytes = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size;
    if (g_file_get_contents(path, &bytes, &size, &cause))
        return reticle_pm2d_trainer_read(bytes, size, error);
    reticle_error_set(error, RETICLE_ERROR_READ, "%s", cause->message);
    return NULL;
}

/* Drawings */

G_DEFINE_AUTOPTR_CLEANUP_FUNC(ReticleDrawing, reticle_drawing_free)

/* Returns the millimetres that a pixel shows, or 0 if no setting says. */
static double pixel_size_of(const Pm2dModelSettings *settings)
{
    return settings->calibrated_pixel_size > 0 ? settings->calibrated_pixel_size
                                               : settings->drawing.pixel_size;
}

static bool set_drawing(ReticlePm2dTrainer *trainer, const ReticleDrawing *drawing, guint part,
                        double pixel_size, bool mirror, ReticleError *error)
{
    g_autoptr(ReticleDrawing) chosen = part ? reticle_drawing_part(drawing, part - 1, error) : NULL;
    if (part && !chosen)
        return RETICLE_FAIL_IN(error, "drawing-part=%u", part);
    return reticle_pm2d_trainer_set_drawing(trainer, part ? chosen : drawing, pixel_size, mirror,
                                            error);
}

static bool add_drawing_file(ReticlePm2dTrainer *trainer, GMappedFile *file,
                             const Pm2dModelSettings *settings, ReticleError *error)
{
    const Pm2dDrawingSettings *given = &settings->drawing;
    double unit = 0;
    if (given->units && *given->units && !reticle_drawing_parse_unit(given->units, &unit, error))
        return RETICLE_FAIL_IN(error, "drawing-units");
    g_autoptr(ReticleDrawing) drawing =
        reticle_drawing_read(g_mapped_file_get_contents(file), g_mapped_file_get_length(file),
                             given->layers, unit, error);
    if (!drawing)
        return false;
    if (pixel_size_of(settings) == 0)
        return RETICLE_FAIL(error, INVALID,
                            "a drawing needs a scale; set calibration to a file that has a plane, "
                            "or pixel-size to the millimetres that one pixel shows");
    return set_drawing(trainer, drawing, given->part, pixel_size_of(settings), given->mirror,
                       error);
}

/* Adds a drawing or a picture. An SVG file is a picture unless a setting asks for a drawing. */
static bool add_file(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *settings,
                     ReticleError *error)
{
    const char *path = settings->source.path;
    const Pm2dDrawingSettings *given = &settings->drawing;
    struct stat status;
    g_autoptr(GMappedFile) file = gst_reticle_check_regular_file(path, &status, NULL)
                                      ? g_mapped_file_new(path, FALSE, NULL)
                                      : NULL;
    if (!file)
        return add_picture_file(trainer, path, error);
    const ReticleDrawingFormat format =
        reticle_drawing_format(g_mapped_file_get_contents(file), g_mapped_file_get_length(file));
    g_autofree char *lower_path = g_ascii_strdown(path, -1);
    const bool is_asked = pixel_size_of(settings) > 0 || given->layers || given->units ||
                          given->part || given->mirror;
    const bool is_drawing =
        format == RETICLE_DRAWING_SVG ? is_asked : format != RETICLE_DRAWING_NONE;
    if (is_drawing || g_str_has_suffix(lower_path, ".dxf") ||
        (is_asked &&
         (g_str_has_suffix(lower_path, ".svg") || g_str_has_suffix(lower_path, ".svgz"))))
        return add_drawing_file(trainer, file, settings, error);
    return add_picture_file(trainer, path, error);
}

/* A model file keeps its drawing's contours and scale. The settings that are given override it. */
static bool override_drawing(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *settings,
                             ReticleError *error)
{
    double m[6];
    if (!reticle_pm2d_trainer_drawing_transform(trainer, m))
        return true;
    const Pm2dDrawingSettings *given = &settings->drawing;
    if (given->layers || given->units)
        return RETICLE_FAIL(error, INVALID,
                            "layers and drawing-units apply while a drawing is read, and a model "
                            "file keeps only its contours; train on the drawing again");
    const double pixel_size = pixel_size_of(settings);
    if (pixel_size == 0 && !given->part && !given->mirror)
        return true;
    const ReticleDrawing *drawing = reticle_pm2d_trainer_drawing(trainer);
    return set_drawing(trainer, drawing, given->part,
                       pixel_size > 0 ? pixel_size : reticle_drawing_unit(drawing) / m[0],
                       given->mirror || m[4] > 0, error);
}

/* All sources */

/* Makes a trainer from a model file, a drawing, a picture or a shape. */
static ReticlePm2dTrainer *open_trainer(const Pm2dModelSettings *settings, ReticleError *error)
{
    const char *path = settings->source.path;
    struct stat status;
    if (path && is_model_file(path, &status)) {
        g_autoptr(ReticlePm2dTrainer) stored = read_model_file(path, status.st_size, error);
        return stored && override_drawing(stored, settings, error) ? g_steal_pointer(&stored)
                                                                   : NULL;
    }
    g_autoptr(ReticlePm2dTrainer) trainer = reticle_pm2d_trainer_new(error);
    if (!trainer)
        return NULL;
    const double *sizes = settings->shape_sizes;
    const bool filled =
        path ? add_file(trainer, settings, error)
             : reticle_pm2d_trainer_set_shape(trainer, settings->shape, sizes[0], sizes[1], error);
    return filled ? g_steal_pointer(&trainer) : NULL;
}

static bool add_extra_pictures(ReticlePm2dTrainer *trainer, const Pm2dModelSource *source,
                               ReticleError *error)
{
    g_auto(GStrv) paths = pm2d_source_extra_pictures(source);
    for (char **path = paths; *path; path++)
        if (!add_picture_file(trainer, *path, error))
            return RETICLE_FAIL_IN(error, "picture \"%s\"", *path);
    return true;
}

/* A mask has the size of the picture or of the rectangle. Black or transparent pixels hide the
 * edges under them. */
static bool apply_mask(const char *path, ReticleRect rect, ReticleRect whole,
                       ReticlePm2dTrainer *cropped, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) mask = {0};
    if (!picture_read_grey(path, &mask.picture, &mask.mask, error))
        return false;
    ReticleImage planes[] = {mask.picture, mask.mask};
    for (size_t i = 0; i < G_N_ELEMENTS(planes) && planes[i].data; i++) {
        if (!reticle_rect_is_empty(rect) && planes[i].width == whole.width &&
            planes[i].height == whole.height)
            planes[i] = reticle_image_crop(&planes[i], rect.x, rect.y, rect.width, rect.height);
        if (!reticle_pm2d_trainer_mask(cropped, &planes[i], error))
            return false;
    }
    return true;
}

static bool crop_and_mask(ReticlePm2dTrainer *trainer, const Pm2dModelSettings *settings,
                          ReticleError *error)
{
    ReticleImage planes[3] = {0};
    reticle_pm2d_trainer_picture(trainer, 0, planes);
    const ReticleRect whole = reticle_image_bounds(planes), rect = settings->rect;
    if (!reticle_rect_is_empty(rect) && !reticle_pm2d_trainer_crop(trainer, rect, error))
        return RETICLE_FAIL_IN(error, "model-rect");
    const char *mask_path = settings->source.mask_path;
    if (mask_path && !apply_mask(mask_path, rect, whole, trainer, error))
        return RETICLE_FAIL_IN(error, "mask \"%s\"", mask_path);
    return true;
}

static Pm2dTrained *load_and_train(const Pm2dModelSettings *settings, ReticleError *error)
{
    g_autoptr(ReticlePm2dTrainer) trainer = open_trainer(settings, error);
    if (!trainer)
        return NULL;
    override_training(trainer, &settings->training);
    if (!crop_and_mask(trainer, settings, error) ||
        !add_extra_pictures(trainer, &settings->source, error) ||
        !describe_camera(trainer, settings, error))
        return NULL;
    return train(g_steal_pointer(&trainer), error);
}

Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error)
{
    Pm2dTrained *trained = load_and_train(settings, error);
    if (!trained)
        reticle_error_prefix(error, "model \"%s\"", pm2d_source_label(&settings->source));
    return trained;
}

static ReticleCalibration *read_calibration(const char *path, ReticleError *error)
{
    struct stat status;
    if (!gst_reticle_check_regular_file(path, &status, error))
        return NULL;
    g_autoptr(GError) cause = NULL;
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, &cause);
    if (file)
        return reticle_calibration_read(g_mapped_file_get_contents(file),
                                        g_mapped_file_get_length(file), error);
    reticle_error_set(error, RETICLE_ERROR_READ, "%s", cause->message);
    return NULL;
}

ReticleCalibration *pm2d_calibration_load(const char *path, double part_height, ReticleError *error)
{
    ReticleCalibration *calibration = read_calibration(path, error);
    if (calibration && reticle_calibration_set_part_height(calibration, part_height, error))
        return calibration;
    reticle_calibration_free(calibration);
    reticle_error_prefix(error, "calibration \"%s\"", path);
    return NULL;
}

bool pm2d_trained_save(const Pm2dTrained *trained, const Pm2dModelSettings *settings,
                       const char *path, ReticleError *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !(S_ISREG(status.st_mode) && status.st_size == 0) &&
        !is_model_file(path, &status))
        return RETICLE_FAIL(
            error, WRITE,
            "cannot save to \"%s\": it exists and is no model file; choose another name", path);
    g_autoptr(ReticlePm2dTrainer) trainer = reticle_pm2d_trainer_copy(trained->trainer, error);
    if (!trainer || !pm2d_stored_settings_keep(trainer, settings, error))
        return false;
    size_t size;
    void *bytes = reticle_pm2d_trainer_write(trainer, &size, error);
    if (!bytes)
        return false;
    const bool saved = gst_reticle_write_file(path, bytes, size, error);
    reticle_free(bytes);
    if (!saved)
        return RETICLE_FAIL_IN(error, "cannot save to \"%s\"", path);
    return true;
}
