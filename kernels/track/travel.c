/* Finds the travel by hypothesis and test, as RANSAC does.
 *
 * A sighting and a track that look alike give a hypothesis: the belt has carried the one onto the
 * other. One more hypothesis says that every sighting is a new part. The cost of each is a negative
 * log-likelihood. It rises with the parts that vanish or appear in full view, and with how unlikely
 * that motion is for this belt. Evenly spaced, identical parts fit several hypotheses equally well,
 * and then the motion alone decides. */
#include "track/travel.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    GeoPoint travel;
    double cost;
    size_t n_inliers;
    double variance;   /* of the inliers' moves, in pixels squared */
    bool crosses_view; /* an inlier has passed through the view since the reference frame */
    size_t n_vanished; /* tracks that would be in view, and have no sighting */
    size_t n_appeared; /* sightings that would have been in view before, and have no track */
} Hypothesis;

/* ---- The belt's motion ---- */

/* Returns the standard deviation of a travel that is predicted from a velocity, in pixels. */
static double steady_spread(GeoPoint velocity, double elapsed, double size)
{
    return TRAVEL_JITTER * size +
           track_length(velocity) * (TRAVEL_SPEED_JITTER + TRAVEL_SPEED_ERROR * elapsed);
}

static double forwards(const Belt *belt, GeoPoint travel)
{
    return travel.x * belt->direction.x + travel.y * belt->direction.y;
}

void belt_update(Belt *belt, GeoPoint travel, double elapsed, double size)
{
    const GeoPoint velocity = track_move((GeoPoint){0}, travel, 1 / elapsed);
    const bool jumped = belt->has_velocity && track_distance(velocity, belt->velocity) >
                                                  2 * steady_spread(belt->velocity, 1, size);
    belt->change_rate += (jumped - belt->change_rate) / TRAVEL_HISTORY;
    belt->top_speed = fmax(track_length(velocity), belt->top_speed * (1 - 1 / TRAVEL_HISTORY));
    belt->has_velocity = true;
    belt->velocity = velocity;
    belt->total = track_move(belt->total, travel, 1);
    if (track_length(belt->total) > 2 * TRACK_TOLERANCE_FRACTION * size)
        belt->direction = track_move((GeoPoint){0}, belt->total, 1 / track_length(belt->total));
    if (forwards(belt, velocity) > TRAVEL_JITTER * size)
        belt->cruise = velocity;
    belt->top_speed = fmax(belt->top_speed, track_length(belt->cruise));
}

/* Returns the probability that a normally distributed travel lies within the tolerance of
 * `travel`. */
static double normal_share(const TravelQuery *query, GeoPoint travel, GeoPoint mean, double spread)
{
    const double deviation = track_distance(travel, mean) / spread;
    return exp(-deviation * deviation / 2) *
           fmin(1, TRACK_TOLERANCE_FRACTION * query->size / spread);
}

static double steady_share(const TravelQuery *query, GeoPoint travel, GeoPoint velocity)
{
    return normal_share(query, travel, track_move((GeoPoint){0}, velocity, query->elapsed),
                        steady_spread(velocity, query->elapsed, query->size));
}

/* Returns the negative logarithm of that probability for a belt that may move in any way. It mostly
 * runs forwards, along its direction, and no faster than it has run before. */
static double free_cost(const TravelQuery *query, GeoPoint travel)
{
    const Belt *belt = query->belt;
    const double length = track_length(travel), tolerance = TRACK_TOLERANCE_FRACTION * query->size;
    const double typical = TRAVEL_TYPICAL_SPEED * query->size;
    if (!belt_has_moved(belt))
        return length / (typical * query->elapsed) + log(2 * typical * query->elapsed / tolerance);
    const double reach = fmax(belt->top_speed, tolerance) * query->elapsed;
    const double along = forwards(belt, travel),
                 across = track_distance(travel, track_move((GeoPoint){0}, belt->direction, along));
    return log(1 + reach / tolerance) + length / (reach + typical) +
           2 * fmax(length - reach, 0) / (reach + typical) +
           (along < 0 ? TRAVEL_BACKWARDS_COST : 0) +
           fmin(across / track_tolerance(query->size, travel), TRAVEL_SIDEWAYS_COST);
}

/* Returns the negative logarithm of the travel's prior probability. */
static double prior_cost(const TravelQuery *query, GeoPoint travel)
{
    const Belt *belt = query->belt;
    double usual, free_weight;
    if (query->is_given) {
        usual = normal_share(query, travel, query->predicted,
                             track_tolerance(query->size, query->predicted));
        free_weight = exp(-TRAVEL_OVERRULE_COST);
    } else if (!belt->has_velocity) {
        usual = 0;
        free_weight = 1;
    } else {
        /* A belt that changes its velocity stops, starts, reverses or does something else, each in
         * a quarter of the cases. */
        const double steady =
            pow(1 - fmax(belt->change_rate, TRAVEL_MIN_CHANGE_RATE), query->elapsed);
        const GeoPoint reversed = track_move((GeoPoint){0}, belt->cruise, -1);
        free_weight = (1 - steady) / 4;
        usual = steady * steady_share(query, travel, belt->velocity) +
                free_weight * (steady_share(query, travel, (GeoPoint){0}) +
                               steady_share(query, travel, belt->cruise) +
                               steady_share(query, travel, reversed) * exp(-TRAVEL_BACKWARDS_COST));
    }
    /* The free term stays a logarithm where it would underflow, so far hypotheses keep their
     * order. */
    const double unusual = free_cost(query, travel) - log(free_weight);
    return usual > 0 ? fmin(-log(usual + exp(-unusual)), unusual) : unusual;
}

/* ---- Making hypotheses ---- */

/* The four outermost sightings, and four that are spread over the list. */
#define N_SAMPLES 8

/* Chooses the sightings that give hypotheses, and returns their number. After a long travel, only
 * those at one end of the view were seen before, so the outermost ones are among them. */
static size_t choose_samples(const TravelQuery *query, size_t *samples)
{
    const ReticlePm2dSighting *all = query->sightings;
    const size_t n = query->n_sightings;
    for (size_t i = 0; i < N_SAMPLES; i++)
        samples[i] = n <= N_SAMPLES ? i : i * n / N_SAMPLES;
    if (n <= N_SAMPLES)
        return n;
    for (size_t i = 0; i < n; i++) {
        samples[0] = all[i].x < all[samples[0]].x ? i : samples[0];
        samples[2] = all[i].x > all[samples[2]].x ? i : samples[2];
        samples[4] = all[i].y < all[samples[4]].y ? i : samples[4];
        samples[6] = all[i].y > all[samples[6]].y ? i : samples[6];
    }
    return N_SAMPLES;
}

static int compare_costs(const void *first, const void *second)
{
    const Hypothesis *a = first, *b = second;
    if (a->cost != b->cost)
        return a->cost > b->cost ? 1 : -1;
    if (a->travel.x != b->travel.x)
        return a->travel.x > b->travel.x ? 1 : -1;
    return (a->travel.y > b->travel.y) - (a->travel.y < b->travel.y);
}

/* Appends the likeliest hypotheses that one sighting gives to the `n` in `list`, unless they are
 * there already. Returns the new number. `list` has room for one more per track. */
static size_t add_hypotheses(const TravelQuery *query, const ReticlePm2dSighting *sighting,
                             Hypothesis *list, size_t n)
{
    Hypothesis *own = list + n;
    size_t n_own = 0;
    /* From one frame to the next, a belt that is known to move cannot leap to its far parts. */
    const double reach =
        query->n_empty == 0 && belt_has_moved(query->belt)
            ? track_length(query->predicted) +
                  (query->belt->top_speed + TRAVEL_MAX_SPEED_GAIN * query->size) * query->elapsed
            : INFINITY;
    for (const Track *track = query->tracks; track < query->tracks + query->n_tracks; track++) {
        const GeoPoint travel = track_move(track_position(sighting), track->place, -1);
        if (track->lost || travel.x * travel.x + travel.y * travel.y > reach * reach ||
            !track_looks_like(track, sighting))
            continue;
        own[n_own++] = (Hypothesis){.travel = travel, .cost = prior_cost(query, travel)};
    }
    qsort(own, n_own, sizeof *own, compare_costs);
    const size_t limit = query->elapsed > 1 ? TRAVEL_HYPOTHESES_AFTER_GAP : TRAVEL_HYPOTHESES;
    const double same = TRACK_TOLERANCE_FRACTION * query->size;
    for (size_t i = 0; i < min_size(n_own, limit); i++) {
        size_t known = 0;
        while (known < n && track_distance(list[known].travel, own[i].travel) > same)
            known++;
        if (known == n)
            list[n++] = own[i];
    }
    return n;
}

/* ---- Testing them ---- */

static bool is_in_view(const TravelQuery *query, GeoPoint point, double size)
{
    return track_view_holds(query->view, point, size, query->belt->direction);
}

/* Returns the track that a travel carries onto the sighting, or NULL. */
static const Track *find_track(const TravelQuery *query, const SpatialHash *hash,
                               const ReticlePm2dSighting *sighting, GeoPoint travel)
{
    const GeoPoint before = track_move(track_position(sighting), travel, -1);
    const double tolerance = track_tolerance(sighting->size, travel);
    SPATIAL_HASH_FOR_NEARBY (index, hash, track_bounded(before.x), track_bounded(before.y)) {
        const Track *track = &query->tracks[index];
        if (track_distance(track->place, before) <= tolerance && track_looks_like(track, sighting))
            return track;
    }
    return NULL;
}

/* Counts the evidence for and against a hypothesis, and refines its travel on the inliers. Returns
 * false as soon as the hypothesis is hopeless. */
static bool test(const TravelQuery *query, const SpatialHash *hash, Hypothesis *hypothesis)
{
    const GeoPoint travel = hypothesis->travel;
    GeoPoint sum = {0};
    double squares = 0;
    size_t n_found_in_view = 0, n_in_view = 0;
    for (size_t i = 0; i < query->n_sightings; i++) {
        const ReticlePm2dSighting *sighting = &query->sightings[i];
        const GeoPoint position = track_position(sighting);
        const Track *track = find_track(query, hash, sighting, travel);
        if (track) {
            hypothesis->n_inliers++;
            n_found_in_view +=
                is_in_view(query, track_move(track->place, travel, 1), track->last.size);
            const GeoPoint moved = track_move(position, track->place, -1);
            squares += moved.x * moved.x + moved.y * moved.y;
            hypothesis->crosses_view |=
                is_in_view(query, track_move(position, travel, -0.5), sighting->size);
            sum = track_move(sum, moved, 1);
            continue;
        }
        hypothesis->n_appeared +=
            is_in_view(query, track_move(position, travel, -1), sighting->size);
        if (hypothesis->n_appeared > hypothesis->n_inliers + TRAVEL_HOPELESS)
            return false;
    }
    if (hypothesis->n_inliers == 0)
        return false;
    for (const Track *track = query->tracks; track < query->tracks + query->n_tracks; track++)
        n_in_view += !track->lost &&
                     is_in_view(query, track_move(track->place, travel, 1), track->last.size);
    hypothesis->n_vanished = n_in_view - min_size(n_found_in_view, n_in_view);
    hypothesis->travel = track_move((GeoPoint){0}, sum, 1 / (double)hypothesis->n_inliers);
    const double mean = track_length(hypothesis->travel);
    hypothesis->variance = fmax(squares / (double)hypothesis->n_inliers - mean * mean, 0);

    /* One part alone does not show that the belt moved, so track-distance bounds its jump. */
    return hypothesis->n_inliers > 1 || query->max_jump <= 0 ||
           track_distance(travel, query->predicted) <= query->max_jump;
}

/* Returns the logarithm of how rare it is on this belt that a part has the sighting's angle and
 * lane. It is 0 if all parts have them, or if none has. */
static double rarity(const TravelQuery *query, const ReticlePm2dSighting *sighting)
{
    const GeoPoint direction = query->belt->direction;
    size_t n_alike = 0;
    for (const Track *track = query->tracks; track < query->tracks + query->n_tracks; track++) {
        const GeoPoint apart = track_move(track_position(sighting), track->place, -1);
        n_alike += track_looks_like(track, sighting) &&
                   fabs(apart.x * direction.y - apart.y * direction.x) <=
                       track_tolerance(sighting->size, apart);
    }
    return n_alike > 0 ? log((double)query->n_tracks / (double)n_alike) : 0;
}

/* Returns the hypothesis that the belt moved by `travel`, and that every sighting is new. */
static Hypothesis all_new(const TravelQuery *query, GeoPoint travel)
{
    Hypothesis hypothesis = {.travel = travel,
                             .cost = TRAVEL_ALL_NEW_COST + rarity(query, query->sightings)};
    for (const Track *track = query->tracks; track < query->tracks + query->n_tracks; track++)
        hypothesis.n_vanished +=
            !track->lost &&
            is_in_view(query, track_move(track->place, travel, 1), track->last.size);
    /* If the camera watched an empty belt until the last frame, a new part has only just entered,
     * at the other end than the last one left by. Anywhere else, it was missed several times. */
    const Belt *belt = query->belt;
    const bool watched = query->n_empty > 0 && !query->blind && !query->is_given;
    const double heading = forwards(belt, belt->velocity) < -TRAVEL_JITTER * query->size ? -1 : 1;
    const double last_step = belt->top_speed * query->elapsed / (double)(query->n_empty + 1);
    for (size_t i = 0; i < query->n_sightings; i++) {
        const ReticlePm2dSighting *sighting = &query->sightings[i];
        const GeoPoint position = track_position(sighting);
        if (!watched) {
            hypothesis.n_appeared +=
                is_in_view(query, track_move(position, travel, -1), sighting->size);
            continue;
        }
        for (int sizes = 0; sizes < 3; sizes++)
            hypothesis.n_appeared +=
                is_in_view(query,
                           track_move(position, belt->direction,
                                      -heading * (last_step + sizes * sighting->size)),
                           sighting->size);
    }
    /* A known part that waits beyond that end would have come first. */
    const GeoPoint first = track_position(query->sightings);
    for (size_t i = 0; watched && i < query->n_tracks; i++) {
        const Track *track = &query->tracks[i];
        if (!track->lost && track_looks_like(track, query->sightings) &&
            heading * forwards(belt, track_move(track->place, first, -1)) < 0) {
            hypothesis.n_vanished += 3;
            break;
        }
    }
    return hypothesis;
}

/* Returns whether several travels fit the parts well, as they do if the parts are evenly spaced. */
static bool is_periodic(const TravelQuery *query, const Hypothesis *list, size_t n)
{
    size_t n_fitting = 0;
    for (size_t i = 0; i < n; i++)
        n_fitting += list[i].n_inliers > 1 + list[i].n_vanished + list[i].n_appeared &&
                     2 * list[i].n_inliers > query->n_sightings;
    return n_fitting > 1;
}

static double evidence_cost(const TravelQuery *query, const Hypothesis *hypothesis, bool periodic)
{
    /* Among evenly spaced parts, a new part repeats the pattern as exactly as a known one. More
     * inliers would then only favour the shorter travel. The same holds for trays that each have
     * the same pattern, so only contradictions overrule a given travel. */
    const size_t n_telling =
        periodic || query->is_given ? min_size(hypothesis->n_inliers, 1) : hypothesis->n_inliers;
    const double contradictions = TRAVEL_VANISHED_COST * (double)hypothesis->n_vanished +
                                  TRAVEL_APPEARED_COST * (double)hypothesis->n_appeared;
    double weight = periodic ? TRAVEL_PERIODIC_WEIGHT : 1;
    /* The first frame has no earlier ones to fill in the parts that it missed. */
    if (!query->belt->has_velocity)
        weight *= weight;
    double cost = weight * contradictions - TRAVEL_INLIER_GAIN * (double)n_telling;
    /* An exact fit proves more than a rough one. Among evenly spaced parts, the hypotheses have
     * different inliers, so the weight is fixed. Elsewhere the scale grows with the tolerance. */
    const double scale =
        TRAVEL_TYPICAL_ERROR *
        track_tolerance(query->size, periodic ? (GeoPoint){0} : hypothesis->travel);
    cost += (periodic ? TRAVEL_INLIER_GAIN : (double)hypothesis->n_inliers) *
            log1p(hypothesis->variance / (scale * scale));
    /* A part that went a long way through the view would have been seen in the empty frames. */
    if (hypothesis->crosses_view && !query->blind && !query->is_given &&
        track_length(hypothesis->travel) > query->size + 2 * query->belt->top_speed)
        cost += TRAVEL_VANISHED_COST * (double)query->n_empty;
    return cost;
}

/* The hypotheses that are tested whatever their cost. They show whether the parts are periodic. */
#define N_ALWAYS_TESTED 4

/* Tests the hypotheses, the likeliest motion first. Moves those that are not hopeless to the start
 * of the list, and returns their number. */
static size_t test_all(const TravelQuery *query, const SpatialHash *hash, Hypothesis *list,
                       size_t n)
{
    qsort(list, n, sizeof *list, compare_costs);
    double bound = INFINITY;
    size_t n_kept = 0;
    for (size_t i = 0; i < n && (i < N_ALWAYS_TESTED || list[i].cost < bound); i++) {
        if (!test(query, hash, &list[i]))
            continue;
        list[n_kept++] = list[i];
        /* Once a travel explains most of many parts, a rival can only do as well if the parts are
         * periodic. Its cost is then at least that of its motion, less one gain. */
        if (!query->blind && list[i].n_inliers >= TRAVEL_CONVINCING_INLIERS &&
            2 * list[i].n_inliers > query->n_sightings)
            bound = fmin(bound, list[i].cost + evidence_cost(query, &list[i], true) +
                                    TRAVEL_INLIER_GAIN + TRAVEL_DOUBT_MARGIN);
    }
    return n_kept;
}

/* Returns whether the rival would give other ids than the best hypothesis. */
static bool differs(const TravelQuery *query, const Hypothesis *best, const Hypothesis *rival)
{
    if (best->n_inliers == 0 && rival->n_inliers == 0)
        return false;
    /* With no inliers, the tracker still pairs the parts that lie within its widest gate. */
    const bool by_gate = best->n_inliers == 0 || rival->n_inliers == 0;
    const Belt *belt = query->belt;
    double gate = TRACK_GATE_FRACTION * query->size + (by_gate ? belt->top_speed : 0);
    if (by_gate && !belt->has_velocity)
        gate = TRACK_FIRST_GATE_FACTOR * query->size;
    return track_distance(best->travel, rival->travel) > gate;
}

static bool hash_tracks(const TravelQuery *query, SpatialHash *hash, ReticleError *error)
{
    double largest = 1;
    for (size_t i = 0; i < query->n_sightings; i++)
        largest = fmax(largest, query->sightings[i].size);
    if (!spatial_hash_reset(hash, query->n_tracks, track_bounded(TRACK_GATE_FRACTION * largest),
                            error))
        return false;
    for (size_t i = 0; i < query->n_tracks; i++)
        if (!query->tracks[i].lost)
            spatial_hash_add(hash, (int32_t)i, track_bounded(query->tracks[i].place.x),
                             track_bounded(query->tracks[i].place.y));
    return true;
}

bool travel_estimate(const TravelQuery *query, TravelScratch *scratch, TravelEstimate *estimate,
                     ReticleError *error)
{
    assert(query->n_sightings > 0 && query->size > 0 && query->elapsed > 0);
    const size_t n_most = (size_t)N_SAMPLES * (TRAVEL_HYPOTHESES + TRAVEL_HYPOTHESES_AFTER_GAP);
    Hypothesis *list = reticle_scratch_extend(&scratch->hypotheses, n_most + query->n_tracks + 2,
                                              sizeof *list, error);
    if (!list || !hash_tracks(query, &scratch->hash, error))
        return false;

    size_t samples[N_SAMPLES], n_made = 0;
    const size_t n_samples = choose_samples(query, samples);
    for (size_t i = 0; i < n_samples; i++)
        n_made = add_hypotheses(query, &query->sightings[samples[i]], list, n_made);
    size_t n = test_all(query, &scratch->hash, list, n_made);
    const bool periodic = is_periodic(query, list, n);
    list[n++] = all_new(query, query->predicted);
    /* A resting belt may also have started while the camera was blind. */
    if (query->blind && !query->is_given) {
        list[n] = all_new(query, track_move((GeoPoint){0}, query->belt->cruise, query->elapsed));
        list[n++].cost += TRAVEL_ALL_NEW_COST;
    }
    for (size_t i = 0; i < n; i++)
        list[i].cost += evidence_cost(query, &list[i], periodic);
    qsort(list, n, sizeof *list, compare_costs);

    *estimate = (TravelEstimate){
        .travel = list->travel,
        .n_inliers = list->n_inliers,
        .rigid = query->is_given || list->n_inliers > list->n_appeared - (list->n_appeared > 1),
        .periodic = periodic};
    /* The belt may have done anything while the camera was blind, so the prior proves less. */
    const double margin =
        query->blind && !query->is_given ? TRAVEL_BLIND_DOUBT_MARGIN : TRAVEL_DOUBT_MARGIN;
    for (size_t i = 1; i < n && list[i].cost < list->cost + margin; i++)
        estimate->ambiguous |= differs(query, list, &list[i]);
    return true;
}

void travel_scratch_clear(TravelScratch *scratch)
{
    reticle_scratch_clear(&scratch->hash.memory);
    reticle_scratch_clear(&scratch->hypotheses);
}
