#include "pm2d/modelfile.h"

#include "core/convert.h"
#include "core/memory.h"
#include "pm2d/picture.h"

static ReticlePm2dModel *train(const Picture *picture, ReticleError *error)
{
    const ReticleImage *samples = &picture->samples;
    ReticleImage luma = {0}, mask = {0};
    ReticlePm2dModel *model = NULL;
    if (reticle_image_alloc(&luma, samples->width, samples->height, samples->format, error) &&
        reticle_image_alloc(&mask, samples->width, samples->height, RETICLE_FORMAT_U8, error)) {
        reticle_convert_split(samples, picture->channels, &luma, &mask);
        model = reticle_pm2d_model_train(&luma, picture->channels % 2 == 0 ? &mask : NULL, error);
    }
    reticle_free(luma.data);
    reticle_free(mask.data);
    return model;
}

static char *name_of(const char *path)
{
    g_autofree char *name = g_filename_display_basename(path);
    char *extension = strrchr(name, '.');
    if (extension && extension != name)
        *extension = '\0';
    return g_ref_string_new(name);
}

Pm2dNamedModel *pm2d_model_file_load(const char *path, ReticleError *error)
{
    g_auto(Picture) picture = {0};
    ReticlePm2dModel *model = picture_read(path, &picture, error) ? train(&picture, error) : NULL;
    if (!model) {
        reticle_error_prefix(error, "model \"%s\"", path);
        return NULL;
    }
    size_t n_strokes;
    const ReticlePm2dStroke *strokes = reticle_pm2d_model_outline(model, &n_strokes);
    Pm2dNamedModel *named = g_new(Pm2dNamedModel, 1);
    *named =
        (Pm2dNamedModel){model, name_of(path), g_bytes_new(strokes, n_strokes * sizeof *strokes)};
    return named;
}

void pm2d_named_model_free(gpointer named_model)
{
    Pm2dNamedModel *named = named_model;
    reticle_pm2d_model_free(named->model);
    g_ref_string_release(named->name);
    g_bytes_unref(named->outline);
    g_free(named);
}
