/* Finds the pose that a user means by a point, with every gate off. */
#pragma once

#include "pm2d/explain/trial.h"

typedef struct {
    bool exists;
    Pm2dPose pose;
    double merit;               /* see reticle_pm2d_explanation_merit() */
    double strength;            /* the merit without the deduction for the offset */
    bool is_found;              /* it is a match of the user's own search */
    bool has_rival;             /* that search has a match at its place, at any angle */
    Pm2dTrialSettings settings; /* of the trial that gave it */
    size_t n_found;             /* the matches of the user's own search */
} Pm2dNearest;

bool pm2d_find_nearest(Pm2dTrials *trials, GeoPoint point, Pm2dNearest *nearest,
                       ReticleError *error);

/* Returns the region in which the origin of a part lies if the part covers the point. */
ReticleRect pm2d_region_round(const ReticlePm2dModel *model, GeoPoint point, double scale);
