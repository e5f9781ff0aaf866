/* Fuzzes the readers of model files and Netpbm pictures. A model file is given a correct checksum,
 * so that the reader looks at the rest, and a model is then trained from it. */
#include <string.h>

#include "base/files.h"
#include "core/memory.h"
#include "fuzz.h"
#include "imageio/decoders.h"
#include "pm2d/recipe.h"

static void read_model(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *bytes = g_memdup2(data, size);
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i + sizeof hash < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    if (size >= sizeof hash)
        memcpy(bytes + size - sizeof hash, &hash, sizeof hash);
    ReticleError error = {0};
    ReticlePm2dRecipe recipe = {0};
    if (explained(reticle_pm2d_recipe_read(bytes, size, &recipe, &error), &error)) {
        ReticlePm2dModel *model = reticle_pm2d_recipe_train(&recipe, &error);
        explained(model, &error);
        reticle_pm2d_model_free(model);
    }
    reticle_pm2d_recipe_clear(&recipe);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    if (data[0] != 'P') {
        read_model(data, size);
        return 0;
    }
    ReticleError error = {0};
    g_auto(Picture) picture = {0};
    g_autoptr(FILE) file = fmemopen((void *)data, size, "rb");
    explained(picture_decode_netpbm(file, &picture, &error), &error);
    g_bytes_unref(picture_read_png_exif(file));
    return 0;
}
