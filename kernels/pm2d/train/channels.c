/* Chooses the mix of channels for a trainer's pictures. */
#include "camera/mix.h"
#include "pm2d/train/trainer_private.h"

void reticle_pm2d_trainer_choose_channel_mix(ReticlePm2dTrainer *trainer)
{
    const Pm2dPicture *first = &trainer->pictures[0];
    if (trainer->n_pictures == 0)
        return;
    /* A grey picture can be compared with luma only. */
    for (size_t i = 0; i < trainer->n_pictures; i++)
        if (trainer->pictures[i].n_planes < 3)
            return;
    /* The colours under a transparent ground are not those of any frame. */
    const ReticleImage *mask = first->alpha.data ? &first->alpha : &trainer->mask;
    const ReticleMix mix = reticle_mix_choose(first->planes, mask->data ? mask : NULL);
    reticle_pm2d_trainer_set_channel_mix(trainer, (double[]){mix.red, mix.green, mix.blue}, NULL);
}
