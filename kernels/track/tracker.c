/* Each part is expected to go on as it moved last, and one that was seen only once as the others
 * do, since they lie on one belt. Tracks and sightings are then paired, the closest first. */
#include "pm2d/tracker.h"

#include <stdlib.h>

#include "geometry/geometry.h"
#include "geometry/spatial_hash.h"
#include "track/tuning.h"

typedef struct {
    ReticlePm2dSighting last;
    double time;
    GeoPoint velocity; /* once its age is above 0 */
    uint64_t n_missed;
    /* In the frame in hand. */
    GeoPoint expected;
    double reach;
    bool paired;
} Track;

typedef struct {
    double cost;
    size_t track, sighting;
} Pair;

struct ReticlePm2dTracker {
    ReticleScratch tracks, pairs, speeds;
    size_t n_tracks;
    uint64_t count;
    bool has_flow;
    GeoPoint flow; /* the median velocity, when parts were last seen to move or rest */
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
    reticle_scratch_clear(&tracker->speeds);
    reticle_scratch_clear(&tracker->hash.memory);
    reticle_free(tracker);
}

void reticle_pm2d_tracker_forget(ReticlePm2dTracker *tracker)
{
    tracker->n_tracks = 0;
    tracker->has_flow = false;
    tracker->flow = (GeoPoint){0};
}

uint64_t reticle_pm2d_tracker_count(const ReticlePm2dTracker *tracker)
{
    return tracker->count;
}

/* Far outside any frame, and within what the buckets take. */
static float bounded(double coordinate)
{
    return (float)fmin(fmax(coordinate, -1e8), 1e8);
}

static bool predict(ReticlePm2dTracker *tracker, double time, double distance, ReticleError *error)
{
    Track *tracks = tracker->tracks.data;
    double widest = 1;
    for (Track *track = tracks; track < tracks + tracker->n_tracks; track++) {
        const GeoPoint velocity = track->last.age > 0 ? track->velocity : tracker->flow;
        const double elapsed = time - track->time;
        track->expected =
            (GeoPoint){track->last.x + elapsed * velocity.x, track->last.y + elapsed * velocity.y};
        track->reach = distance > 0 ? distance
                       : tracker->has_flow
                           ? TRACK_GATE_FRACTION * track->last.size + hypot(velocity.x, velocity.y)
                           : TRACK_FIRST_GATE_FACTOR * track->last.size;
        track->paired = false;
        widest = fmax(widest, track->reach);
    }
    if (!spatial_hash_reset(&tracker->hash, tracker->n_tracks, bounded(widest), error))
        return false;
    for (size_t i = 0; i < tracker->n_tracks; i++)
        spatial_hash_add(&tracker->hash, (int32_t)i, bounded(tracks[i].expected.x),
                         bounded(tracks[i].expected.y));
    return true;
}

/* How far the part's rim would have to have strayed; infinite if it is out of reach. */
static double cost_of(const Track *track, const ReticlePm2dSighting *sighting)
{
    const double off = hypot(sighting->x - track->expected.x, sighting->y - track->expected.y);
    if (track->last.kind != sighting->kind || off > track->reach)
        return INFINITY;
    const double turn =
        sighting->period > 0 ? remainder(sighting->angle - track->last.angle, sighting->period) : 0;
    return off + fabs(geo_radians(turn)) * sighting->size;
}

/* Writes the sighting's cheapest pairs, and returns how many. */
static size_t offer(const ReticlePm2dTracker *tracker, const ReticlePm2dSighting *sighting,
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

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

static double median_of(double *values, size_t n)
{
    qsort(values, n, sizeof *values, compare_doubles);
    return values[n / 2];
}

static void follow(Track *track, ReticlePm2dSighting *sighting, double time)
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
    double *speeds = reticle_scratch_extend(&tracker->speeds, n, 2 * sizeof *speeds, error);
    if (!tracks || !pairs || !speeds || !predict(tracker, time, tracking.distance, error))
        return false;
    size_t n_pairs = 0, n_moved = 0, n_kept = 0;
    for (size_t i = 0; i < n; i++) {
        sightings[i].id = sightings[i].age = 0;
        n_pairs += offer(tracker, &sightings[i], i, pairs + n_pairs);
    }
    qsort(pairs, n_pairs, sizeof *pairs, compare_pairs);
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++) {
        Track *track = &tracks[pair->track];
        if (track->paired || sightings[pair->sighting].id)
            continue;
        follow(track, &sightings[pair->sighting], time);
        speeds[n_moved] = track->velocity.x;
        speeds[n + n_moved++] = track->velocity.y;
    }
    if (n_moved > 0) {
        tracker->has_flow = true;
        tracker->flow = (GeoPoint){median_of(speeds, n_moved), median_of(speeds + n, n_moved)};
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
