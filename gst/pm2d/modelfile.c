#include "modelfile.h"

#include <sys/stat.h>

#include "base/files.h"
#include "core/memory.h"
#include "imageio/reader.h"

/* The largest picture with its mask, and room for the rest. */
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

static void override(ReticlePm2dTraining *own, const ReticlePm2dTraining *given)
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

static bool cut(ReticlePm2dRecipe whole, ReticleRect rect, const ReticlePm2dTraining *training,
                ReticlePm2dRecipe *part, ReticleError *error)
{
    override(&whole.training, training);
    return reticle_pm2d_recipe_crop(
        &whole, reticle_rect_is_empty(rect) ? reticle_image_bounds(&whole.picture) : rect, part,
        error);
}

Pm2dTrained *pm2d_trained_new(const ReticlePm2dRecipe *whole, ReticleRect rect,
                              const ReticlePm2dTraining *training, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) part = {0};
    return cut(*whole, rect, training, &part, error) ? train(&part, error) : NULL;
}

static bool is_model_file(const char *path, struct stat *status)
{
    /* Opening a pipe could wait for ever. */
    g_autoptr(FILE) file =
        stat(path, status) == 0 && S_ISREG(status->st_mode) ? fopen(path, "rbe") : NULL;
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

/* A mask has the size of the picture or of the rectangle, and hides by being black or transparent.
 */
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

Pm2dTrained *pm2d_trained_load(const Pm2dModelSettings *settings, ReticleError *error)
{
    g_auto(ReticlePm2dRecipe) whole = {0};
    g_auto(ReticlePm2dRecipe) part = {0};
    const bool ready =
        read_recipe(settings->path, &whole, error) &&
        (cut(whole, settings->rect, &settings->training, &part, error) ||
         RETICLE_FAIL_IN(error, "model-rect")) &&
        (!settings->mask_path ||
         apply_mask(settings->mask_path, settings->rect, &whole.picture, &part, error) ||
         RETICLE_FAIL_IN(error, "mask \"%s\"", settings->mask_path));
    Pm2dTrained *trained = ready ? train(&part, error) : NULL;
    if (!trained)
        reticle_error_prefix(error, "model \"%s\"", settings->path);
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
    g_autoptr(GError) cause = NULL;
    const bool saved = g_file_set_contents(path, bytes, (gssize)size, &cause);
    reticle_free(bytes);
    return saved || RETICLE_FAIL(error, WRITE, "cannot save to \"%s\": %s", path, cause->message);
}
