/* The tracker's record of one part, and of the area in which the camera finds parts. */
#pragma once

#include "core/image.h"
#include "core/util.h"
#include "geometry/geometry.h"
#include "pm2d/tracker.h"
#include "track/tuning.h"

/* A track is one part, from its first sighting until it is forgotten. The reference frame is the
 * last frame that had a sighting of any part. */
typedef struct {
    ReticlePm2dSighting last;
    double time;       /* of `last` */
    GeoPoint place;    /* where the belt has carried the part by the reference frame */
    GeoPoint velocity; /* in pixels per frame; valid once `last.age` is above 0 */
    uint64_t n_unseen; /* the frames since `last`, without those in which the camera was blind */
    uint64_t n_missed; /* those of them that should have shown the part */
    int n_slips;       /* the sightings in a row at which it had not moved with the belt */
    bool adrift;       /* it moves on its own, so it is not remembered out of view */
    bool lost;         /* it was missed for too long, so its id is spent */
    bool counted;      /* it has crossed the counting line */

    /* These two are for the current frame. */
    GeoPoint expected;
    bool paired;
} Track;

/* Where parts are found. The frame alone does not tell, because the model's origin need not be the
 * part's centre, so the bounding box of the sightings is kept too. */
typedef struct {
    ReticleRect area; /* the searched part of the frame; empty if the caller has not given it */
    bool has_box;
    GeoPoint low, high; /* the corners of that bounding box */
} TrackView;

static inline GeoPoint track_position(const ReticlePm2dSighting *sighting)
{
    return (GeoPoint){sighting->x, sighting->y};
}

/* Returns `point` + `factor` * `vector`. */
static inline GeoPoint track_move(GeoPoint point, GeoPoint vector, double factor)
{
    return (GeoPoint){point.x + factor * vector.x, point.y + factor * vector.y};
}

static inline double track_length(GeoPoint vector)
{
    return sqrt(vector.x * vector.x + vector.y * vector.y);
}

static inline double track_distance(GeoPoint a, GeoPoint b)
{
    return track_length(track_move(a, b, -1));
}

/* Clamps a coordinate to a range that lies far outside any frame, and that the spatial hash can
 * convert to integers. */
static inline float track_bounded(double coordinate)
{
    return min_float(max_float((float)coordinate, -1e8F), 1e8F);
}

/* Returns the angle between a track and a sighting, in radians. It is 0 for a round part. */
static inline double track_rotation(const Track *track, const ReticlePm2dSighting *sighting)
{
    if (sighting->period <= 0)
        return 0;
    const double turns = fabs(sighting->angle - track->last.angle) / sighting->period;
    return geo_radians(fabs(turns - rint(turns)) * sighting->period);
}

/* Returns whether the sighting has the track's kind and angle, as a part that lies still on the
 * belt does. */
static inline bool track_looks_like(const Track *track, const ReticlePm2dSighting *sighting)
{
    return track->last.kind == sighting->kind &&
           track_rotation(track, sighting) <= geo_radians(TRACK_SAME_ANGLE);
}

/* Returns how far a part may lie from where the belt has carried it and still count as lying still
 * on the belt, in pixels. */
static inline double track_tolerance(double size, GeoPoint travel)
{
    return fmin(TRACK_TOLERANCE_FRACTION * size + TRACK_TOLERANCE_TRAVEL * track_length(travel),
                TRACK_GATE_FRACTION * size);
}

/* Returns how far a value lies outside a range. */
static inline double track_outside(double value, double low, double high)
{
    if (value < low)
        return low - value;
    return value > high ? value - high : 0;
}

/* Returns how far a point lies outside the bounding box of the sightings, in pixels. */
static inline double track_view_distance(const TrackView *view, GeoPoint point)
{
    return track_length((GeoPoint){track_outside(point.x, view->low.x, view->high.x),
                                   track_outside(point.y, view->low.y, view->high.y)});
}

/* Returns whether a part of this size is sure to be in view at a point. `direction` is the belt's
 * unit vector, or 0. Parts near the two ends of the belt are cut off, so those do not count. */
static inline bool track_view_holds(const TrackView *view, GeoPoint point, double size,
                                    GeoPoint direction)
{
    const ReticleRect area = view->area;
    const double border = TRACK_FRAME_BORDER * size;
    if (point.x > area.x + border && point.x < (double)area.x + area.width - border &&
        point.y > area.y + border && point.y < (double)area.y + area.height - border)
        return true;
    const double slack = TRACK_TOLERANCE_FRACTION * size, end = TRACK_BOX_BORDER * size;
    return view->has_box && track_outside(point.x, view->low.x, view->high.x) <= slack &&
           track_outside(point.y, view->low.y, view->high.y) <= slack &&
           track_view_distance(view, track_move(point, direction, end)) <= slack &&
           track_view_distance(view, track_move(point, direction, -end)) <= slack;
}
