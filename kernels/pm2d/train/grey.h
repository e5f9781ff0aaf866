/* Turns a trainer's picture into the grey levels that training reads. */
#pragma once

#include "pm2d/train/trainer_private.h"

/* Makes a new U8 or U16 image of the picture's size. A colour picture is mixed with the trainer's
 * weights, or else becomes luma. */
bool pm2d_picture_grey(const ReticlePm2dTrainer *trainer, const Pm2dPicture *picture,
                       ReticleImage *grey, ReticleError *error);
