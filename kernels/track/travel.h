/* Measures the belt's travel between two frames, from the parts that they show. */
#pragma once

#include "geometry/spatial_hash.h"
#include "track/tracks.h"

/* What is known of the belt's motion. Speeds are in pixels per frame. All zeros is a belt of which
 * nothing is known. */
typedef struct {
    bool has_velocity;
    GeoPoint velocity;  /* at the reference frame */
    GeoPoint cruise;    /* the last velocity at which it ran forwards */
    double top_speed;   /* the highest speed of late */
    double change_rate; /* the fraction of recent frames in which the velocity jumped */
    GeoPoint total;     /* the travel so far */
    GeoPoint direction; /* the unit vector that points forwards; 0 until the belt has moved */
} Belt;

static inline bool belt_has_moved(const Belt *belt)
{
    return belt->direction.x != 0 || belt->direction.y != 0;
}

/* Takes note that the belt has travelled this far in `elapsed` frames, with parts of this size. */
void belt_update(Belt *belt, GeoPoint travel, double elapsed, double size);

/* The reference frame's tracks, a later frame's sightings, and what happened in between. */
typedef struct {
    const Belt *belt;
    const TrackView *view;
    const Track *tracks;
    const ReticlePm2dSighting *sightings;
    size_t n_tracks, n_sightings; /* there is at least one sighting */
    double size;                  /* of a typical part, in pixels */
    double elapsed;               /* in frames of the camera */
    uint64_t n_empty;             /* the searched frames in between, which had no sighting */
    bool blind;                   /* the camera could not see the belt in those frames */
    bool is_given;                /* the application has measured `predicted` */
    GeoPoint predicted;           /* that travel, or else the travel at a constant velocity */
    double max_jump;              /* ReticlePm2dTracking.distance */
} TravelQuery;

typedef struct {
    GeoPoint travel;
    size_t n_inliers; /* the sightings that show it; if 0, `travel` is a guess */
    bool rigid;       /* it explains most parts, or the application has given it */
    bool periodic;    /* the parts are evenly spaced */
    bool ambiguous;   /* another travel, which gives other ids, is nearly as likely */
} TravelEstimate;

/* Scratch memory. All zeros is valid. */
typedef struct {
    SpatialHash hash;
    ReticleScratch hypotheses;
} TravelScratch;

bool travel_estimate(const TravelQuery *query, TravelScratch *scratch, TravelEstimate *estimate,
                     ReticleError *error);
void travel_scratch_clear(TravelScratch *scratch);
