/* The tracker, on sightings whose true identities are known. */
#include <math.h>

#include "check.h"
#include "pm2d/tracker.h"

#define PART_SIZE 40.0

static ReticlePm2dSighting part_at(double x, double y)
{
    return (ReticlePm2dSighting){.x = x, .y = y, .size = PART_SIZE, .period = 360};
}

static void update(ReticlePm2dTracker *tracker, double time, ReticlePm2dSighting *sightings,
                   size_t n)
{
    CHECK(reticle_pm2d_tracker_update(tracker, time, sightings, n, RETICLE_PM2D_TRACKING_DEFAULTS,
                                      NULL));
}

/* Shows the tracker a frame with one part, and returns that part's id. */
static uint64_t id_of(ReticlePm2dTracker *tracker, double time, ReticlePm2dSighting sighting)
{
    update(tracker, time, &sighting, 1);
    return sighting.id;
}

/* The belt speeds up until a frame's travel is most of the distance between two parts, so the
 * nearest sighting to a part's last position is its neighbour's. */
static void parts_on_a_belt_keep_their_ids_in_any_order(Check *check)
{
    enum {
        N_PARTS = 60,
        N_COLUMNS = 12,
        SPACING = 50
    };
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    uint64_t ids[N_PARTS];
    double travel = 0;
    for (int frame = 0; frame < 10; frame++) {
        travel += 5.0 * frame;
        const int shift = check_int(check, 0, N_PARTS - 1);
        ReticlePm2dSighting sightings[N_PARTS];
        for (int part = 0; part < N_PARTS; part++) {
            const int column = part % N_COLUMNS, row = part / N_COLUMNS;
            sightings[(part + shift) % N_PARTS] =
                part_at(SPACING * column + travel + reticle_random_uniform(&check->random, -1, 1),
                        SPACING * row - 100);
        }
        update(tracker, frame, sightings, N_PARTS);
        for (int part = 0; part < N_PARTS; part++) {
            const ReticlePm2dSighting *sighting = &sightings[(part + shift) % N_PARTS];
            if (frame == 0)
                ids[part] = sighting->id;
            CHECK_THAT(sighting->id == ids[part] && sighting->age == (uint64_t)frame,
                       "part %d has id %d in frame %d", part, (int)sighting->id, frame);
        }
    }
    CHECK(reticle_pm2d_tracker_count(tracker) == N_PARTS);
    reticle_pm2d_tracker_free(tracker);
}

static void a_missed_part_keeps_its_id_for_as_long_as_the_memory(Check *check)
{
    const int memory = (int)RETICLE_PM2D_TRACKING_DEFAULTS.memory;
    for (int n_missed = memory; n_missed <= memory + 1; n_missed++) {
        ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
        int frame = 0;
        for (; frame < 2; frame++)
            CHECK(id_of(tracker, frame, part_at(30.0 * frame, 0)) == 1);
        for (; frame < 2 + n_missed; frame++)
            update(tracker, frame, NULL, 0);
        CHECK(id_of(tracker, frame, part_at(30.0 * frame, 0)) == (n_missed == memory ? 1 : 2));
        reticle_pm2d_tracker_free(tracker);
    }
}

static void frames_that_were_not_searched_count_as_travel(Check *check)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    CHECK(id_of(tracker, 0, part_at(0, 0)) == 1 && id_of(tracker, 1, part_at(30, 0)) == 1);
    ReticlePm2dSighting later[] = {part_at(60, 0), part_at(630, 0)};
    update(tracker, 21, later, 2);
    CHECK(later[0].id == 2 && later[1].id == 1);
    reticle_pm2d_tracker_free(tracker);
}

static void a_new_part_is_expected_to_move_with_the_belt(Check *check)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    CHECK(id_of(tracker, 0, part_at(0, 0)) == 1);
    ReticlePm2dSighting second[] = {part_at(60, 0), part_at(0, 300)};
    update(tracker, 1, second, 2);
    ReticlePm2dSighting third[] = {part_at(0, 300), part_at(60, 300)};
    update(tracker, 2, third, 2);
    CHECK(second[1].id == 2 && third[0].id == 3 && third[1].id == 2);
    reticle_pm2d_tracker_free(tracker);
}

static void the_kind_and_the_angle_tell_parts_apart(Check *check)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    ReticlePm2dSighting parts[] = {part_at(0, 0), part_at(10, 0)};
    parts[1].angle = 179;
    update(tracker, 0, parts, 2);

    /* The two swap places, and the second one's angle wraps round. */
    parts[0].x = 10;
    parts[1].x = 0;
    parts[1].angle = -179;
    update(tracker, 1, parts, 2);
    CHECK(parts[0].id == 1 && parts[1].id == 2);

    parts[0].kind = 1;
    CHECK(id_of(tracker, 2, parts[0]) == 3);
    reticle_pm2d_tracker_free(tracker);
}

static void a_set_distance_bounds_the_jump_and_ids_are_never_reused(Check *check)
{
    ReticlePm2dTracker *tracker = reticle_pm2d_tracker_new(NULL);
    const ReticlePm2dTracking tracking = {.distance = 5};
    const double places[] = {0, 5.5, 10};
    const uint64_t ids[] = {1, 2, 2};
    for (int frame = 0; frame < 3; frame++) {
        ReticlePm2dSighting part = part_at(places[frame], 0);
        CHECK(reticle_pm2d_tracker_update(tracker, frame, &part, 1, tracking, NULL) &&
              part.id == ids[frame]);
    }
    reticle_pm2d_tracker_forget(tracker);
    CHECK(id_of(tracker, 3, part_at(10, 0)) == 3 && reticle_pm2d_tracker_count(tracker) == 3);
    reticle_pm2d_tracker_free(tracker);
}

static const CheckCase track_cases[] = {
    {"track: parts on a belt keep their ids in any order",
     parts_on_a_belt_keep_their_ids_in_any_order, 0},
    {"track: a missed part keeps its id for as long as the memory",
     a_missed_part_keeps_its_id_for_as_long_as_the_memory, 0},
    {"track: frames that were not searched count as travel",
     frames_that_were_not_searched_count_as_travel, 0},
    {"track: a new part is expected to move with the belt",
     a_new_part_is_expected_to_move_with_the_belt, 0},
    {"track: the kind and the angle tell parts apart", the_kind_and_the_angle_tell_parts_apart, 0},
    {"track: a set distance bounds the jump, and ids are never reused",
     a_set_distance_bounds_the_jump_and_ids_are_never_reused, 0},
    {0},
};
CHECK_REGISTER(track_cases)
