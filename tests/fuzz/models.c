/* Fuzzes the readers of model files and Netpbm pictures. A model file is given a correct checksum,
 * so that the reader looks at the rest, and a model is then trained from it. */
#include <string.h>

#include "base/files.h"
#include "core/memory.h"
#include "fuzz.h"
#include "imageio/decoders.h"
#include "pm2d/trainer.h"

/* In pixels. A few bytes can ask for a shape that takes seconds to draw. */
#define MAX_SHAPE 200
/* From the tag of a shape's section to its sizes, in bytes. */
#define SHAPE_SIZES_OFFSET 16

static bool has_large_shape(const uint8_t *bytes, size_t size)
{
    double sizes[2];
    for (size_t i = 0; i + SHAPE_SIZES_OFFSET + sizeof sizes <= size; i++) {
        memcpy(sizes, bytes + i + SHAPE_SIZES_OFFSET, sizeof sizes);
        if (memcmp(bytes + i, "SHAP", 4) == 0 && (sizes[0] > MAX_SHAPE || sizes[1] > MAX_SHAPE))
            return true;
    }
    return false;
}

static bool has_large_drawing(const ReticlePm2dTrainer *trainer)
{
    double m[6], bounds[4];
    if (!reticle_pm2d_trainer_drawing_transform(trainer, m))
        return false;
    reticle_drawing_bounds(reticle_pm2d_trainer_drawing(trainer), bounds);
    return MAX(bounds[2] - bounds[0], bounds[3] - bounds[1]) * m[0] > MAX_SHAPE;
}

/* Whatever was read and trained can be written and read again. */
static void check_written(const ReticlePm2dTrainer *trainer)
{
    size_t size;
    void *bytes = reticle_pm2d_trainer_write(trainer, &size, NULL);
    ReticlePm2dTrainer *again = reticle_pm2d_trainer_read(bytes, size, NULL);
    g_assert_nonnull(again);
    reticle_pm2d_trainer_free(again);
    reticle_free(bytes);
}

static void read_model(const uint8_t *data, size_t size)
{
    g_autofree uint8_t *bytes = g_memdup2(data, size);
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i + sizeof hash < size; i++)
        hash = (hash ^ bytes[i]) * 0x100000001b3;
    if (size >= sizeof hash)
        memcpy(bytes + size - sizeof hash, &hash, sizeof hash);
    ReticleError error = {0};
    ReticlePm2dTrainer *trainer = reticle_pm2d_trainer_read(bytes, size, &error);
    if (explained(trainer, &error) && !has_large_shape(bytes, size) &&
        !has_large_drawing(trainer)) {
        ReticlePm2dModel *model = reticle_pm2d_trainer_train(trainer, &error);
        explained(model, &error);
        reticle_pm2d_model_free(model);
        check_written(trainer);
    }
    reticle_pm2d_trainer_free(trainer);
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
