/* Pairs a frame's sightings with the tracks, once the belt's travel is known. */
#pragma once

#include "track/travel.h"

/* The track of a sighting that is a new part. */
#define NO_TRACK SIZE_MAX

/* Scratch memory, and the outcome. All zeros is valid. */
typedef struct {
    SpatialHash hash;
    ReticleScratch pairs;
    ReticleScratch track_of; /* size_t: for each sighting, the index of its track or NO_TRACK */
} Pairing;

typedef struct {
    const TravelQuery *query;
    TravelEstimate estimate;
    double time;
    uint64_t memory; /* ReticlePm2dTracking.memory */
    /* The highest speed, relative to the belt, of the parts that keep moving on their own, in
     * pixels per frame. It is 0 if there are none. */
    double slip_speed;
} PairingJob;

/* Fills `pairing->track_of`, and each track's `expected` and `paired`. `tracks` are the query's. */
bool pairing_run(Pairing *pairing, const PairingJob *job, Track *tracks, ReticleError *error);
void pairing_clear(Pairing *pairing);
