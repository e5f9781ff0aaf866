/* Allocates and frees the samples of a decoded picture. */
#include "imageio/picture.h"

#include "core/memory.h"
#include "pm2d/pyramid.h"

void picture_clear(Picture *picture)
{
    if (picture->owner)
        g_object_unref(picture->owner);
    else
        reticle_free(picture->samples.data);
}

bool picture_check_size(int64_t width, int64_t height, ReticleError *error)
{
    if (MAX(width, height) > RETICLE_PM2D_MAX_SIDE)
        return RETICLE_FAIL(error, TOO_LARGE, "the picture is past the limit of %d pixels a side",
                            RETICLE_PM2D_MAX_SIDE);
    return width * height <= RETICLE_MAX_PIXELS || reticle_image_check_size(width, height, error);
}

bool picture_alloc(Picture *picture, uint32_t width, uint32_t height, int channels,
                   ReticleFormat format, ReticleError *error)
{
    if (!picture_check_size(width, height, error) ||
        !reticle_image_alloc(&picture->samples, (int)width * channels, (int)height, format, error))
        return false;
    picture->samples.width = (int)width;
    picture->channels = channels;
    return true;
}
