/* Fuzzes the readers of DXF and SVG files. A drawing that they accept must have contours that can
 * be followed, and must survive a model file. */
#include <math.h>

#include "core/memory.h"
#include "fuzz.h"
#include "pm2d/recipe.h"
#include "pm2d/trainer.h"

/* The longer side of the picture that a drawing is rendered into, in pixels. */
#define PICTURE_SIDE 24

static void render(const ReticleDrawing *drawing)
{
    double bounds[4];
    reticle_drawing_bounds(drawing, bounds);
    const double side = fmax(bounds[2] - bounds[0], bounds[3] - bounds[1]);
    ReticleError error = {0};
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_new(NULL);
    if (explained(reticle_pm2d_trainer_set_drawing(
                      trainer, drawing, side * reticle_drawing_unit(drawing) / PICTURE_SIDE, false,
                      &error),
                  &error)) {
        size_t size;
        void *bytes = reticle_pm2d_trainer_write(trainer, &size, NULL);
        ReticlePm2dRecipe recipe;
        require(explained(reticle_pm2d_recipe_read(bytes, size, &recipe, &error), &error) ||
                error.code == RETICLE_ERROR_INVALID);
        reticle_pm2d_recipe_clear(&recipe);
        reticle_free(bytes);
    }
    reticle_pm2d_trainer_free(trainer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    ReticleError error = {0};
    ReticleDrawing *drawing =
        reticle_drawing_read(data, size, size % 8 == 7 ? "0" : NULL, size % 2 ? 0 : 1, &error);
    if (!explained(drawing, &error))
        return 0;
    for (size_t i = 0; i < reticle_drawing_n_contours(drawing); i++) {
        double point[2], normal[2];
        reticle_drawing_contour_point(drawing, i, 1, point, normal);
        require(isfinite(point[0] + point[1] + normal[0] + normal[1]));
    }
    require(isfinite(reticle_drawing_nearest(drawing, 1, 2, NULL, NULL, NULL)));
    ReticleDrawing *part = reticle_drawing_part(drawing, 0, NULL);
    require(part);
    render(part);
    reticle_drawing_free(part);
    reticle_drawing_free(drawing);
    return 0;
}
