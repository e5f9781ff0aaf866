/* Trains a model from views. */
#pragma once

#include "pm2d/model.h"
#include "pm2d/train/view.h"

/* Trains on the edges of `view`. If it is the mean of `n_samples` views, `samples` are those, and
 * the model keeps only the edges that they share. Otherwise `n_samples` is 0. */
ReticlePm2dModel *pm2d_train(const Pm2dView *view, const Pm2dView *samples, size_t n_samples,
                             const ReticlePm2dTraining *asked, ReticleError *error);
