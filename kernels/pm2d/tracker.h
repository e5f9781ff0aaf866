/* Gives a part the same id in every frame that shows it, and counts the parts on a belt that may
 * stop, start, run backwards or go dark. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "../core/error.h"
#include "../core/image.h"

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
    /* A part keeps its id while at most this many searched frames in a row miss it. Frames in which
     * the belt is dark or hidden do not count, and nor do those in which the part is outside the
     * view that reticle_pm2d_tracker_set_view() has set. */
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

/* Returns the id of one of the parts that the tracker remembers, or 0 for an index past the last.
 * An id that is not among them never comes back, so the caller may drop its data on that part. */
RETICLE_API uint64_t reticle_pm2d_tracker_known_id(const ReticlePm2dTracker *tracker, size_t index);

/* Sets the part of the frame that is searched. With a view, the tracker remembers the parts that a
 * belt carries out of it, and knows them when they come back. */
RETICLE_API void reticle_pm2d_tracker_set_view(ReticlePm2dTracker *tracker, ReticleRect view);

/* Sets how far beyond the view parts are remembered, in pixels. 0 means ten lengths of the view. */
RETICLE_API bool reticle_pm2d_tracker_set_max_jog(ReticlePm2dTracker *tracker, double distance,
                                                  ReticleError *error);

/* The limit of each coordinate of the belt's travel, in pixels. */
#define RETICLE_PM2D_MAX_TRAVEL 1e15

/* Tells the next update how far the belt has moved in all, from any fixed start, in pixels along
 * the frame's axes. It is used if the last frame with parts had a travel too. */
RETICLE_API bool reticle_pm2d_tracker_set_travel(ReticlePm2dTracker *tracker, double x, double y,
                                                 ReticleError *error);

/* Gives the travel that is expected from the last update to one at `time`, in pixels, for
 * reticle_pm2d_matcher_expect(). Call it after any reticle_pm2d_tracker_set_travel().
 *
 * Returns false if the next frame needs a full search: the belt's speed is unknown, the parts move
 * on their own, or the last frame had no part, missed one or raised a doubt. */
RETICLE_API bool reticle_pm2d_tracker_predict(const ReticlePm2dTracker *tracker, double time,
                                              double *dx, double *dy);

/* Shows the next update its U8 or U16 frame, whose brightness tells a dark belt from an empty one.
 * It is enough to show the frames without parts, and now and then one with parts. */
RETICLE_API bool reticle_pm2d_tracker_set_frame(ReticlePm2dTracker *tracker,
                                                const ReticleImage *frame, ReticleError *error);

/* Fails unless `ends`, which are x1, y1, x2 and y2 in pixels, are two different points. */
RETICLE_API bool reticle_pm2d_count_line_check(const double ends[4], ReticleError *error);

/* Sets the line segment at which parts are counted, or none if `ends` is NULL. A part counts when
 * it first crosses the line, in either direction. */
RETICLE_API bool reticle_pm2d_tracker_set_line(ReticlePm2dTracker *tracker, const double ends[4],
                                               ReticleError *error);

/* Returns the number of parts that were counted at the line so far. */
RETICLE_API uint64_t reticle_pm2d_tracker_line_count(const ReticlePm2dTracker *tracker);

/* Returns whether the last update counted the sighting with that index at the line. */
RETICLE_API bool reticle_pm2d_tracker_crossed(const ReticlePm2dTracker *tracker, size_t sighting);

/* Why the ids and the counts may be wrong from some frame on. */
typedef enum {
    RETICLE_PM2D_COUNT_SURE,
    RETICLE_PM2D_COUNT_AMBIGUOUS_TRAVEL, /* the parts fit more than one travel of the belt */
    RETICLE_PM2D_COUNT_UNSEEN_BELT,      /* parts may have passed in dark or dropped frames */
    RETICLE_PM2D_COUNT_TRAVEL_MISMATCH,  /* the parts contradict the travel that was given */
    RETICLE_PM2D_COUNT_LONG_JOG,         /* the belt ran back to parts that were forgotten */
    RETICLE_PM2D_COUNT_REAPPEARED,       /* a new part lies where one was missed for too long */
} ReticlePm2dCountDoubt;

/* Returns the doubt that the last update raised. */
RETICLE_API ReticlePm2dCountDoubt reticle_pm2d_tracker_doubt(const ReticlePm2dTracker *tracker);
