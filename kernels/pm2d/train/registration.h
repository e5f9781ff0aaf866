/* Registers several views of a part: finds the part in each, resamples it onto the first view's
 * pixels, and averages them. All the views are U8. */
#pragma once

#include "pm2d/matcher.h"
#include "pm2d/train/trainer_private.h"
#include "pm2d/train/view.h"

/* The searches for the first view's model in the other views. */
typedef struct {
    ReticlePm2dMatcher *matcher;
    ReticlePm2dMatcher *control; /* at sizes that the part cannot have */
} Pm2dRegistration;

/* Fills a zeroed registration, which the caller clears even after a failure. The model must outlive
 * it. */
bool pm2d_registration_init(Pm2dRegistration *registration, const ReticlePm2dModel *model,
                            ReticlePm2dPolarity polarity, ReticleError *error);
void pm2d_registration_clear(Pm2dRegistration *registration);

/* Finds the part in a view. `*found` says whether it is there, and `alignment` then takes the first
 * view's pixels to this one's. */
bool pm2d_register_view(const Pm2dRegistration *registration, const Pm2dView *view,
                        Pm2dAffine *alignment, bool *found, ReticleError *error);

/* Fills an empty view with `view` as the alignment sees it from `first`, in the contrast of
 * `first`. What lies outside `view` is masked. */
bool pm2d_warp_view(const Pm2dView *view, const Pm2dAffine *alignment, const Pm2dView *first,
                    Pm2dView *warped, ReticleError *error);

/* Fills an empty view with the mean of `n` warped views. It has the first one's mask. */
bool pm2d_average_views(const Pm2dView *views, size_t n, Pm2dView *mean, ReticleError *error);
