/* Mixes the planes of a trainer's picture into grey. */
#include "pm2d/train/grey.h"

#include <math.h>

#include "core/util.h"

bool pm2d_picture_grey(const ReticlePm2dTrainer *trainer, const Pm2dPicture *picture,
                       ReticleImage *grey, ReticleError *error)
{
    const ReticleImage *planes = picture->planes;
    if (!pm2d_copy_rect(planes, reticle_image_bounds(planes), grey, error))
        return false;
    if (picture->n_planes == 1)
        return true;
    static const double luma[3] = {0.299, 0.587, 0.114};
    const double *weights = trainer->has_channel_mix ? trainer->channel_mix : luma;
    const bool is_deep = planes->format == RETICLE_FORMAT_U16;
    const double white = is_deep ? UINT16_MAX : UINT8_MAX;
    for (int y = 0; y < grey->height; y++) {
        for (int x = 0; x < grey->width; x++) {
            double sum = 0;
            for (int i = 0; i < 3; i++) {
                const void *row = reticle_image_row(&planes[i], y);
                const int value = is_deep ? ((const uint16_t *)row)[x] : ((const uint8_t *)row)[x];
                /* A negative weight applies to the inverted channel, which keeps the sum positive.
                 */
                sum += fabs(weights[i]) * (weights[i] < 0 ? white - value : value);
            }
            const long value = lrint(fmin(sum, white));
            if (is_deep)
                ((uint16_t *)reticle_image_row(grey, y))[x] = (uint16_t)value;
            else
                ((uint8_t *)reticle_image_row(grey, y))[x] = (uint8_t)value;
        }
    }
    return true;
}
