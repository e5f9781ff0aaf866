/* Gives a part the same id in every frame that shows it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../core/error.h"

/* A sighting is one part in one frame. */
typedef struct {
    uint32_t kind;      /* parts of different kinds never share an id */
    double x, y, angle; /* in pixels and degrees */
    double size;        /* the part's longer side, in pixels */
    double period; /* the rotation after which the part looks the same, in degrees; 0 if round */

    /* reticle_pm2d_tracker_update() fills these two. */
    uint64_t id;  /* from 1, in order of appearance */
    uint64_t age; /* the number of earlier frames that showed the part */
} ReticlePm2dSighting;

typedef struct {
    /* How far a part may lie from its predicted position and keep its id, in pixels. 0 means half
     * its size plus one frame's travel, or twice its size while no motion has been measured. */
    double distance;
    /* A part keeps its id while at most this many searched frames in a row miss it. */
    uint64_t memory;
} ReticlePm2dTracking;

#define RETICLE_PM2D_TRACKING_DEFAULTS RETICLE_VALUE(ReticlePm2dTracking, 0, 5)

/* Only one thread at a time may use a tracker. */
typedef struct ReticlePm2dTracker ReticlePm2dTracker;

RETICLE_API ReticlePm2dTracker *reticle_pm2d_tracker_new(ReticleError *error);
RETICLE_API void reticle_pm2d_tracker_free(ReticlePm2dTracker *tracker);

/* Gives ids to the `n` parts of one frame. `time` must rise from call to call, by 1 for each frame
 * of the camera, so that frames that were not searched still count as travel. */
RETICLE_API bool reticle_pm2d_tracker_update(ReticlePm2dTracker *tracker, double time,
                                             ReticlePm2dSighting *sightings, size_t n,
                                             ReticlePm2dTracking tracking, ReticleError *error);

/* Forgets all parts, as is needed after a seek. Ids are not used again. */
RETICLE_API void reticle_pm2d_tracker_forget(ReticlePm2dTracker *tracker);

/* Returns the number of ids given so far. */
RETICLE_API uint64_t reticle_pm2d_tracker_count(const ReticlePm2dTracker *tracker);
