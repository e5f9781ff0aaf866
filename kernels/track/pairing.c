/* Greedy nearest-neighbour assignment: the pair whose sighting lies closest to its track's
 * prediction is made first. */
#include "track/pairing.h"

#include <stdlib.h>

typedef struct {
    double cost;
    size_t track, sighting;
} Pair;

/* Returns whether the track was seen recently enough to be sought anywhere within a gate. Any other
 * track is continued only by a part at its angle or its exact place, so that it takes no new part's
 * id. */
static bool is_recent(const PairingJob *job, const Track *track)
{
    return !track->lost && track->n_unseen <= job->memory;
}

/* Returns the widest distance from its prediction at which a track is sought, in pixels. */
static double wide_gate(const PairingJob *job, const Track *track)
{
    const TravelQuery *query = job->query;
    if (query->max_jump > 0)
        return query->max_jump;
    if (!query->belt->has_velocity)
        return TRACK_FIRST_GATE_FACTOR * track->last.size;
    /* A belt may reverse at full speed. Among parts that move on their own, a new one may have the
     * velocity of any other. */
    double reach = query->belt->top_speed;
    if (job->slip_speed > 0)
        reach = track->last.age == 0 ? reach + job->slip_speed : 0;
    return TRACK_GATE_FRACTION * track->last.size + track_length(track->velocity) + reach;
}

/* Returns whether a part may have slipped from the track's place to the sighting, as one does on a
 * lane with a speed of its own. It then keeps its angle and its lane. */
static bool may_have_slipped(const PairingJob *job, const Track *track,
                             const ReticlePm2dSighting *sighting)
{
    const TravelQuery *query = job->query;
    const GeoPoint before = track_move(track_position(sighting), job->estimate.travel, -1),
                   slip = track_move(before, track->place, -1);
    GeoPoint direction = query->belt->direction;
    const double moved = track_length(job->estimate.travel);
    if (!belt_has_moved(query->belt) && moved > TRACK_TOLERANCE_FRACTION * sighting->size)
        direction = track_move((GeoPoint){0}, job->estimate.travel, 1 / moved);
    return !job->estimate.periodic && !query->is_given && track->n_unseen == 0 &&
           (track->last.age == 0 || track->n_slips > 0) && track_looks_like(track, sighting) &&
           fabs(slip.x * direction.y - slip.y * direction.x) <=
               TRACK_TOLERANCE_FRACTION * sighting->size &&
           track_view_holds(query->view, before, sighting->size, direction);
}

/* Returns the gate for one pair. It is narrow where the belt's travel predicts the parts well, so
 * that a new part does not take the id of a neighbour that was missed. */
static double gate_of(const PairingJob *job, const Track *track,
                      const ReticlePm2dSighting *sighting)
{
    const double wide = wide_gate(job, track),
                 narrow = fmin(TRACK_GATE_FRACTION * track->last.size, wide);
    if (!is_recent(job, track))
        return narrow;
    if (job->query->max_jump > 0)
        return wide;
    if (!job->estimate.rigid || job->slip_speed > 0)
        return fmax(wide - track_rotation(track, sighting) * sighting->size, narrow);
    return may_have_slipped(job, track, sighting) ? wide : narrow;
}

/* Returns the cost of a pair: how far the part's outline must have moved from its prediction, in
 * pixels. The cost is infinite for another kind of part, and outside the gate. */
static double cost_of(const PairingJob *job, const Track *track,
                      const ReticlePm2dSighting *sighting)
{
    if (track->last.kind != sighting->kind)
        return INFINITY;
    const GeoPoint position = track_position(sighting),
                   carried = track_move(track->place, job->estimate.travel, 1);
    const double distance =
        fmin(track_distance(position, track->expected), track_distance(position, carried));
    /* A nearly symmetric part may come back with another of its look-alike angles. */
    const bool in_place =
        job->estimate.n_inliers > 0 && distance <= TRACK_TOLERANCE_FRACTION * sighting->size;
    if (distance > gate_of(job, track, sighting) ||
        !(is_recent(job, track) || in_place || track_looks_like(track, sighting)))
        return INFINITY;
    return distance + track_rotation(track, sighting) * sighting->size;
}

/* Gives each track its expected position, and hashes those. A part that slips on the belt is
 * expected to keep its own velocity. */
static bool predict(Pairing *pairing, const PairingJob *job, Track *tracks, ReticleError *error)
{
    const size_t n = job->query->n_tracks;
    double widest = 1;
    for (Track *track = tracks; track < tracks + n; track++) {
        const GeoPoint carried = track_move(track->place, job->estimate.travel, 1);
        track->expected = carried;
        if (track->last.age > 0 && (track->n_slips > 0 || job->slip_speed > 0) &&
            is_recent(job, track))
            track->expected =
                track_move(track_position(&track->last), track->velocity, job->time - track->time);
        track->paired = false;
        widest = fmax(widest, wide_gate(job, track) + track_distance(track->expected, carried));
    }
    if (!spatial_hash_reset(&pairing->hash, n, track_bounded(widest), error))
        return false;
    for (size_t i = 0; i < n; i++)
        spatial_hash_add(&pairing->hash, (int32_t)i, track_bounded(tracks[i].expected.x),
                         track_bounded(tracks[i].expected.y));
    return true;
}

/* Writes a sighting's cheapest pairs in rising order of cost, and returns their number. */
static size_t list_pairs(const Pairing *pairing, const PairingJob *job, size_t index, Pair *pairs)
{
    const ReticlePm2dSighting *sighting = &job->query->sightings[index];
    const size_t max_pairs = TRACK_MAX_PAIRS;
    size_t n = 0;
    SPATIAL_HASH_FOR_NEARBY (track, &pairing->hash, track_bounded(sighting->x),
                             track_bounded(sighting->y)) {
        const Pair pair = {cost_of(job, &job->query->tracks[track], sighting), (size_t)track,
                           index};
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

bool pairing_run(Pairing *pairing, const PairingJob *job, Track *tracks, ReticleError *error)
{
    const size_t n = job->query->n_sightings;
    Pair *pairs =
        reticle_scratch_extend(&pairing->pairs, n, TRACK_MAX_PAIRS * sizeof *pairs, error);
    size_t *track_of = reticle_scratch_extend(&pairing->track_of, n, sizeof *track_of, error);
    if (!pairs || !track_of || !predict(pairing, job, tracks, error))
        return false;
    size_t n_pairs = 0;
    for (size_t i = 0; i < n; i++) {
        track_of[i] = NO_TRACK;
        n_pairs += list_pairs(pairing, job, i, pairs + n_pairs);
    }
    qsort(pairs, n_pairs, sizeof *pairs, compare_pairs);
    for (const Pair *pair = pairs; pair < pairs + n_pairs; pair++) {
        if (tracks[pair->track].paired || track_of[pair->sighting] != NO_TRACK)
            continue;
        tracks[pair->track].paired = true;
        track_of[pair->sighting] = pair->track;
    }
    return true;
}

void pairing_clear(Pairing *pairing)
{
    reticle_scratch_clear(&pairing->hash.memory);
    reticle_scratch_clear(&pairing->pairs);
    reticle_scratch_clear(&pairing->track_of);
}
