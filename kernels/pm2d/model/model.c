/* Frees a model, and gives out its description and its outline. */
#include "pm2d/model/model_private.h"

void reticle_pm2d_model_free(ReticlePm2dModel *model)
{
    if (!model)
        return;
    for (int level = 0; level < RETICLE_PM2D_MAX_MODEL_LEVELS; level++) {
        reticle_free(model->levels[level].points.edges);
        reticle_free(model->levels[level].directions.data);
        reticle_free(model->levels[level].outline);
    }
    void *lists[] = {model->rotations.motions,    model->rotations.breaking_edges.edges,
                     model->translations.motions, model->translations.breaking_edges.edges,
                     model->marks.motions,        model->marks.breaking_edges.edges};
    for (size_t i = 0; i < N_ELEMENTS(lists); i++)
        reticle_free(lists[i]);
    reticle_free(model);
}

ReticlePm2dModelInfo reticle_pm2d_model_info(const ReticlePm2dModel *model)
{
    return model->info;
}

const ReticlePm2dStroke *reticle_pm2d_model_outline(const ReticlePm2dModel *model, int level,
                                                    size_t *n_strokes)
{
    const Pm2dModelLevel *chosen = &model->levels[pm2d_model_level(model, 0, level)];
    *n_strokes = chosen->n_strokes;
    return chosen->outline;
}
