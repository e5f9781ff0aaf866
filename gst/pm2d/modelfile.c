#include "modelfile.h"

#include "base/files.h"
#include "core/memory.h"
#include "imageio/reader.h"

/* In bytes: the largest 16-bit picture with its mask, and room for the header. */
#define MAX_FILE_SIZE (4 * (off_t)RETICLE_PM2D_MAX_MODEL_SIDE * RETICLE_PM2D_MAX_MODEL_SIDE)

static void trained_clear(gpointer data)
{
    Pm2dTrained *trained = data;
    reticle_pm2d_recipe_clear(&trained->recipe);
    reticle_pm2d_model_free(trained->model);
    for (int level = 0; level < RETICLE_PM2D_MAX_MODEL_LEVELS; level++)
        g_clear_pointer(&trained->outlines[level], g_bytes_unref);
}

void pm2d_trained_unref(gpointer trained)
{
    g_atomic_rc_box_release_full(trained, trained_clear);
}

static void override_training(ReticlePm2dTraining *own, const ReticlePm2dTraining *given)
{
    own->min_contrast = given->min_contrast != 0 ? given->min_contrast : own->min_contrast;
    own->levels = given->levels ? given->levels : own->levels;
    own->features = given->features ? given->features : own->features;
    own->symmetry = given->symmetry ? given->symmetry : own->symmetry;
    if (given->has_origin) {
        own->has_origin = true;
        own->origin_x = given->origin_x;
        own->origin_y = given->origin_y;
    }
}

/* Takes over the recipe, and leaves it empty. */
static Pm2dTrained *train(ReticlePm2dRecipe *recipe, ReticleError *error)
{
    g_autoptr(Pm2dTrained) trained = g_atomic_rc_box_new0(Pm2dTrained);
    trained->recipe = *recipe;
    *recipe = (ReticlePm2dRecipe){0};
    trained->model = reticle_pm2d_recipe_train(&trained->recipe, error);
    if (!trained->model)
        return NULL;
    for (int level = 0; level < reticle_pm2d_model_info(trained->model).levels; level++) {
        size_t n;
        const ReticlePm2dStroke *strokes = reticle_pm2d_model_outline(trained->model, level, &n);
        trained->outlines[level] = g_bytes_new(strokes, n * sizeof *strokes);
    }
    return g_steal_pointer(&trained);
}

static bool crop_recipe(ReticlePm2dRecipe whole, ReticleRect rect,
                        const ReticlePm2dTraining *training, ReticlePm2dRecipe *part,
                        ReticleError *error)
{
    override_training(&whole.training, training);
    return reticle_pm2d_recipe_crop(
        &whole, reticle_rect_is_empty(rect) ? reticle_image_bounds(&whole.picture) : rect, part,
        error);
}

Pm2dTrained *pm2d_trained_new(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              const ReticlePm2dTraining *training, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) part = {0};
    return crop_recipe(*whole, rect, training, &part, error) ? train(&part, error) : NULL;
}

static bool is_model_file(const char *path, struct stat *status)
{
    if (!gst_reticle_check_regular_file(path, status, NULL))
        return false;
    g_autoptr(FILE) file = fopen(path, "rbe");
    char start[16];
    return file && reticle_pm2d_is_model_file(start, fread(start, 1, sizeof start, file));
}

static bool read_recipe(const char *path, ReticlePm2dRecipe *recipe, ReticleError *error)
{
    struct stat status;
    if (!is_model_file(path, &status))
        return picture_read_grey(path, &recipe->picture, &recipe->mask, error);
    if (status.st_size > MAX_FILE_SIZE)
        return RETICLE_FAIL(error, DAMAGED,
                            "the model file is damaged: it is larger than any model");
    g_autofree char *bytes = NULL;
    g_autoptr(GError) cause = NULL;
    gsize size;
    if (!g_file_get_contents(path, &bytes, &size, &cause))
        return RETICLE_FAIL(error, READ, "%s", cause->message);
    return reticle_pm2d_recipe_read(bytes, size, recipe, error);
}

/* A mask has the size of the picture or of the rectangle. Black or transparent pixels hide the
 * edges under them. */
static bool apply_mask(const char *path, ReticleRect rect, const ReticleImage *whole,
                       ReticlePm2dRecipe *part, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) mask = {0};
    if (!picture_read_grey(path, &mask.picture, &mask.mask, error))
        return false;
    ReticleImage planes[] = {mask.picture, mask.mask};
    for (size_t i = 0; i < G_N_ELEMENTS(planes) && planes[i].data; i++) {
        if (!reticle_rect_is_empty(rect) && planes[i].width == whole->width &&
            planes[i].height == whole->height)
            planes[i] = reticle_image_crop(&planes[i], rect.x, rect.y, rect.width, rect.height);
        if (!reticle_pm2d_recipe_mask(part, &planes[i], error))
            return false;
    }
    return true;
}

static Pm2dTrained *load_and_train(const Pm2dModelSettings *settings, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) whole = {0};
    g_auto(ReticlePm2dRecipe) part = {0};
    const char *mask_path = settings->source.mask_path;
    if (!read_recipe(settings->source.path, &whole, error))
        return NULL;
    if (!crop_recipe(whole, settings->rect, &settings->training, &part, error)) {
        reticle_error_prefix(error, "model-rect");
        return NULL;
    }
    if (mask_path && !apply_mask(mask_path, settings->rect, &whole.picture, &part, error)) {
        reticle_error_prefix(error, "mask \"%s\"", mask_path);
        return NULL;
    }
    return train(&part, error);
}

Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error)
{
    Pm2dTrained *trained = load_and_train(settings, error);
    if (!trained)
        reticle_error_prefix(error, "model \"%s\"", settings->source.path);
    return trained;
}

bool pm2d_trained_save(const Pm2dTrained *trained, const char *path, ReticleError *error)
{
    struct stat status;
    if (stat(path, &status) == 0 && !(S_ISREG(status.st_mode) && status.st_size == 0) &&
        !is_model_file(path, &status))
        return RETICLE_FAIL(
            error, WRITE,
            "cannot save to \"%s\": it exists and is no model file; choose another name", path);
    size_t size;
    void *bytes = reticle_pm2d_recipe_write(&trained->recipe, &size, error);
    if (!bytes)
        return false;
    const bool saved = gst_reticle_write_file(path, bytes, size, error);
    reticle_free(bytes);
    if (!saved)
        return RETICLE_FAIL_IN(error, "cannot save to \"%s\"", path);
    return true;
}
