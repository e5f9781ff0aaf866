/* Gives a part the same id in every frame that shows it. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../core/error.h"

typedef struct {
    uint32_t kind;      /* parts of different kinds never share an id */
    double x, y, angle; /* pixels and degrees */
    double size;        /* the part's longer side */
    double period;      /* degrees after which it looks the same; 0 for a round part */

    /* The tracker's answer. */
    uint64_t id;  /* from 1, in order of appearance */
    uint64_t age; /* the earlier frames that showed it */
} ReticlePm2dSighting;

typedef struct {
    /* How far a part may lie from where its motion so far leads. 0: half its size plus one frame's
     * travel, or twice its size while no motion is known. */
    double distance;
    uint64_t memory; /* a part keeps its id through so many searched frames without it */
} ReticlePm2dTracking;

#define RETICLE_PM2D_TRACKING_DEFAULTS RETICLE_VALUE(ReticlePm2dTracking, 0, 5)

/* One thread at a time may use it. */
typedef struct ReticlePm2dTracker ReticlePm2dTracker;

RETICLE_API ReticlePm2dTracker *reticle_pm2d_tracker_new(ReticleError *error);
RETICLE_API void reticle_pm2d_tracker_free(ReticlePm2dTracker *tracker);

/* Takes one frame's parts. `time` rises from call to call, by 1 for each frame of the camera. */
RETICLE_API bool reticle_pm2d_tracker_update(ReticlePm2dTracker *tracker, double time,
                                             ReticlePm2dSighting *sightings, size_t n,
                                             ReticlePm2dTracking tracking, ReticleError *error);

/* Forgets the parts, as after a seek. Ids go on rising. */
RETICLE_API void reticle_pm2d_tracker_forget(ReticlePm2dTracker *tracker);

/* How many ids it has given. */
RETICLE_API uint64_t reticle_pm2d_tracker_count(const ReticlePm2dTracker *tracker);
