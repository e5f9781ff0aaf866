/* Tracks parts from frame to frame by greedy nearest-neighbour assignment.
 *
 * Each part is predicted to keep its last velocity. A part that was seen only once is predicted to
 * move like the others, since they lie on one belt. Tracks and sightings are then paired, the
 * closest pair first. */
#include "pm2d/tracker.h"

#include <stdlib.h>

#include "core/stats.h"
#include "geometry/geometry.h"
#include "geometry/spatial_hash.h"
#include "track/tuning.h"

typedef struct {
    ReticlePm2dSighting last;
    double time;
    GeoPoint velocity; /* in pixels per frame; valid once `last.age` is above 0 */
    uint64_t n_missed; /* the searched frames since it was last seen */
    /* These three are for the current frame. */
    GeoPoint expected;
    double gate; /* how far from `expected` a sighting may lie, in pixels */
    bool paired;
} Track;

typedef struct {
    double cost;
    size_t track, sighting;
} Pair;

struct ReticlePm2dTracker {
    ReticleScratch tracks, pairs, velocities;
    size_t n_tracks;
    uint64_t count; /* the ids given so far */
    bool has_belt_velocity;
    GeoPoint belt_velocity; /* the median velocity in the last frame that continued a track */
    SpatialHash hash;
};

ReticlePm2dTracker *reticle_pm2d_tracker_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticlePm2dTracker), error);
}

void reticle_pm2d_tracker_free(ReticlePm2dTracker *tracker)
{
    if (!tracker)
        return;
    reticle_scratch_clear(&tracker->tracks);
    reticle_scratch_clear(&tracker->pairs);
    reticle_scratch_clear(&tracker->velocities);
    reticle_scratch_clear(&tracker->hash.memory);
    reticle_free(tracker);
}

void reticle_pm2d_tracker_forget(ReticlePm2dTracker *tracker)
{
    tracker->n_tracks = 0;
    tracker->has_belt_velocity = false;
    tracker->belt_velocity = (GeoPoint){0};
}

uint64_t reticle_pm2d_tracker_count(const ReticlePm2dTracker *tracker)
{
    return tracker->count;
}

/* Clamps a coordinate to a range that lies far outside any frame, and that the spatial hash can
 * convert to integers. */
static float bounded(double coordinate)
{
    return (float)fmin(fmax(coordinate, -1e8), 1e8);
}

/* Returns the gate of a track whose user set no distance, in pixels. */
static double automatic_gate(const ReticlePm2dTracker *tracker, const Track *track,
                             GeoPoint velocity)
{
    if (!tracker->has_belt_velocity)
        return TRACK_FIRST_GATE_FACTOR * track->last.size;
    return TRACK_GATE_FRACTION * track->last.size + hypot(velocity.x, velocity.y);
}

/* Gives each track its expected position and its gate at `time`, and hashes the positions. */
static bool predict(ReticlePm2dTracker *tracker, double time, double distance, ReticleError *error)
{
    Track *tracks = tracker->tracks.data;
    double widest = 1;
    for (Track *track = tracks; track < tracks + tracker->n_tracks; track++) {
        const GeoPoint velocity = track->last.age > 0 ? track->velocity : tracker->belt_velocity;
        const double elapsed = time - track->time;
        track->expected =
            (GeoPoint){track->last.x + elapsed * velocity.x, track->last.y + elapsed * velocity.y};
        track->gate = distance > 0 ? distance : automatic_gate(tracker, track, velocity);
        track->paired = false;
        widest = fmax(widest, track->gate);
    }
    if (!spatial_hash_reset(&tracker->hash, tracker->n_tracks, bounded(widest), error))
        return false;
    for (size_t i = 0; i < tracker->n_tracks; i++)
        spatial_hash_add(&tracker->hash, (int32_t)i, bounded(tracks[i].expected.x),
                         bounded(tracks[i].expected.y));
    return true;
}

/* Returns the cost of a pair: how far the part's outline must have moved from its prediction, in
 * pixels. The cost is infinite for another kind of part, and outside the gate. */
static double cost_of(const Track *track, const ReticlePm2dSighting *sighting)
{
    const double distance = hypot(sighting->x - track->expected.x, sighting->y - track->expected.y);
    if (track->last.kind != sighting->kind || distance > track->gate)
        return INFINITY;
    const double rotation =
        sighting->period > 0 ? remainder(sighting->angle - track->last.angle, sighting->period) : 0;
    return distance + fabs(geo_radians(rotation)) * sighting->size;
}

/* Writes the sighting's cheapest pairs in rising order of cost, and returns their number. */
static size_t list_pairs(const ReticlePm2dTracker *tracker, const ReticlePm2dSighting *sighting,
                         size_t index, Pair *pairs)
{
    const size_t max_pairs = TRACK_MAX_PAIRS;
    size_t n = 0;
    SPATIAL_HASH_FOR_NEARBY (track, &tracker->hash, bounded(sighting->x), bounded(sighting->y)) {
        const Pair pair = {cost_of((const Track *)tracker->tracks.data + track, sighting),
                           (size_t)track, index};
        if (isinf(pair.cost) || (n == max_pairs && pair.cost >= pairs[n - 1].cost))
            continue;
        size_t at = n < max_pairs ? n++ : n - 1;
        for (; at > 0 && pairs[at - 1].cost > pair.cost; at--)
            pairs[at] = pairs[at - 1];
        pairs[at] = pair;
    }
    return n;
}

static int compare_pairs(const void *first, const void *second)
{
    const Pair *a = first, *b = second;
    if (a->cost != b->cost)
        return a->cost > b->cost ? 1 : -1;
    if (a->track != b->track)
        return a->track > b->track ? 1 : -1;
    return (a->sighting > b->sighting) - (a->sighting < b->sighting);
}

static void continue_track(Track *track, ReticlePm2dSighting *sighting, double time)
{
    const double elapsed = fmax(time - track->time, TRACK_MIN_ELAPSED);
    sighting->id = track->last.id;
    sighting->age = track->last.age + 1;
    *track = (Track){.last = *sighting,
                     .time = time,
                     .paired = true,
                     .velocity = {(sighting->x - track->last.x) / elapsed,
                                  (sighting->y - track->last.y) / elapsed}};
}

bool reticle_pm2d_tracker_update(ReticlePm2dTracker *tracker, double time,
                                 ReticlePm2dSighting *sightings, size_t n,
                                 ReticlePm2dTracking tracking, ReticleError *error)
{
    Track *tracks =
        reticle_scratch_extend(&tracker->tracks, tracker->n_tracks + n, sizeof *tracks, error);
    Pair *pairs =
        reticle_scratch_extend(&tracker->pairs, n, TRACK_MAX_PAIRS * sizeof *pairs, error);
    double *velocities =
        reticle_scratch_extend(&tracker->velocities, n, 2 * sizeof *velocities, error);
    if (!tracks || !pairs || !velocities || !predict(tracker, time, tracking.distance, error))
        return false;
    size_t n_pairs = 0, n_moved = 0, n_kept = 0;
    for (size_t i = 0; i < n; i++) {
        sightings[i].id = sightings[i].age = 0;
        n_pairs += list_pairs(tracker, &sightings[i], i, pairs + n_pairs);
    }
    qsort(pairs, n_pairs, sizeof *pairs, compare_pairs);
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++) {
        Track *track = &tracks[pair->track];
        if (track->paired || sightings[pair->sighting].id)
            continue;
        continue_track(track, &sightings[pair->sighting], time);
        velocities[n_moved] = track->velocity.x;
        velocities[n + n_moved++] = track->velocity.y;
    }
    if (n_moved > 0) {
        tracker->has_belt_velocity = true;
        tracker->belt_velocity = (GeoPoint){reticle_median_double(velocities, n_moved),
                                            reticle_median_double(velocities + n, n_moved)};
    }

    for (size_t i = 0; i < tracker->n_tracks; i++)
        if (tracks[i].paired || tracks[i].n_missed++ < tracking.memory)
            tracks[n_kept++] = tracks[i];
    for (size_t i = 0; i < n; i++) {
        if (sightings[i].id)
            continue;
        sightings[i].id = ++tracker->count;
        tracks[n_kept++] = (Track){.last = sightings[i], .time = time};
    }
    tracker->n_tracks = n_kept;
    return true;
}
