/* A model's self-similarity: the poses, other than its own, in which most of the model lies on
 * itself. The coarse levels confuse such poses, so each match is compared with them. */
#pragma once

#include "pm2d/model/model_private.h"

/* One such pose, relative to the model's own. */
typedef struct {
    GeoPose motion;
    float overlap; /* the fraction of the model's edge points that the motion leaves on edges */
} Pm2dRival;

/* The rivals with the largest overlaps, in falling order. */
typedef struct {
    Pm2dRival rivals[RIVAL_MAX_COUNT];
    int n;
    bool is_periodic; /* one of them is a translation by the pitch of a repeated feature */
} Pm2dRivals;

bool pm2d_find_rivals(const ReticlePm2dModel *model, Pm2dRivals *rivals, ReticleError *error);

/* Returns how far apart two poses of a model lie at its rim, in level-0 pixels. Poses that the
 * model's symmetry makes equal are 0 apart. */
RETICLE_INLINE double pm2d_pose_distance(const ReticlePm2dModel *model, GeoPose a, GeoPose b)
{
    const GeoPoint centre_a = geo_transform(a, model->rotations.axis),
                   centre_b = geo_transform(b, model->rotations.axis);
    const double turn = model->info.symmetry == RETICLE_PM2D_ROUND
                            ? 0
                            : remainder(a.angle - b.angle, 2 * M_PI / model->info.symmetry);
    return hypot(centre_a.x - centre_b.x, centre_a.y - centre_b.y) +
           model->radius * hypot(turn * a.scale, a.scale - b.scale);
}
