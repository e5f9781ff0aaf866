/* Tracks and counts the parts on a belt.
 *
 * The tracks are a map of the belt, which includes parts that have left the view. Each frame first
 * gives the travel that all parts share (travel.c). Its sightings are then paired with the tracks
 * that this travel carries to them (pairing.c). A frame with no sightings shows no travel, so it
 * leaves the map where it is. */
#include "pm2d/tracker.h"

#include <string.h>

#include "core/stats.h"
#include "track/pairing.h"

/* The most parts that are remembered out of view. It bounds the memory and the time per frame. */
#define MAX_REMEMBERED 65536
/* A frame's brightness is the median of a grid of this many pixels a side. */
#define BRIGHTNESS_GRID 16

/* What reticle_pm2d_tracker_forget() clears. All zeros is the state before the first frame. */
typedef struct {
    size_t n_tracks;
    Belt belt;
    double brightness; /* of a recent frame with parts, in its grey levels */

    bool has_reference;
    double time;       /* of the reference frame */
    bool has_position; /* the application gave the belt's position for it */
    GeoPoint position;

    /* The searched frames since then, none of which had a sighting. */
    uint64_t n_empty;
    bool blind; /* they were dark, or should have shown a part */
    bool
        obscured; /* they were dark, or should have shown several parts, which no picker explains */

    bool slipping; /* over a quarter of the reference frame's parts moved on their own */

    bool has_horizon;
    GeoPoint horizon; /* the place of the last part that was forgotten for being too far away */
} History;

/* What the caller has told about the next frame. */
typedef struct {
    bool has_position, has_brightness;
    GeoPoint position;
    double brightness;
} NextFrame;

struct ReticlePm2dTracker {
    History history;
    NextFrame next;
    TrackView view;
    double max_jog; /* in pixels; 0: automatic */
    bool has_line;
    GeoPoint line[2];

    uint64_t count, line_count;
    ReticlePm2dCountDoubt doubt; /* that the last frame raised */
    size_t n_sightings;          /* of the last frame */
    ReticleScratch crossed;      /* bool: for each of them, whether it was counted at the line */

    ReticleScratch tracks, numbers;
    TravelScratch travel;
    Pairing pairing;
};

/* ---- Settings and results ---- */

ReticlePm2dTracker *reticle_pm2d_tracker_new(ReticleError *error)
{
    return reticle_alloc_zeroed(1, sizeof(ReticlePm2dTracker), error);
}

void reticle_pm2d_tracker_free(ReticlePm2dTracker *tracker)
{
    if (!tracker)
        return;
    reticle_scratch_clear(&tracker->crossed);
    reticle_scratch_clear(&tracker->tracks);
    reticle_scratch_clear(&tracker->numbers);
    travel_scratch_clear(&tracker->travel);
    pairing_clear(&tracker->pairing);
    reticle_free(tracker);
}

void reticle_pm2d_tracker_forget(ReticlePm2dTracker *tracker)
{
    tracker->history = (History){0};
    tracker->view.has_box = false;
}

void reticle_pm2d_tracker_set_view(ReticlePm2dTracker *tracker, ReticleRect view)
{
    if (memcmp(&view, &tracker->view.area, sizeof view) != 0)
        tracker->view = (TrackView){.area = view};
}

bool reticle_pm2d_tracker_set_max_jog(ReticlePm2dTracker *tracker, double distance,
                                      ReticleError *error)
{
    if (!(distance >= 0))
        return RETICLE_FAIL(error, INVALID, "max-jog is %g; it must be 0 or more", distance);
    tracker->max_jog = distance;
    return true;
}

bool reticle_pm2d_count_line_check(const double ends[4], ReticleError *error)
{
    const double length = hypot(ends[2] - ends[0], ends[3] - ends[1]);
    if (!isfinite(length) || length == 0)
        return RETICLE_FAIL(error, INVALID,
                            "count-line needs two different points; write <x1,y1,x2,y2> in pixels");
    return true;
}

bool reticle_pm2d_tracker_set_line(ReticlePm2dTracker *tracker, const double ends[4],
                                   ReticleError *error)
{
    if (ends && !reticle_pm2d_count_line_check(ends, error))
        return false;
    tracker->has_line = ends != NULL;
    for (size_t i = 0; ends && i < 2; i++)
        tracker->line[i] = (GeoPoint){ends[2 * i], ends[2 * i + 1]};
    return true;
}

bool reticle_pm2d_tracker_set_travel(ReticlePm2dTracker *tracker, double x, double y,
                                     ReticleError *error)
{
    if (!(fabs(x) <= RETICLE_PM2D_MAX_TRAVEL && fabs(y) <= RETICLE_PM2D_MAX_TRAVEL))
        return RETICLE_FAIL(error, INVALID, "the belt's travel must lie within %g pixels of 0",
                            RETICLE_PM2D_MAX_TRAVEL);
    tracker->next.has_position = true;
    tracker->next.position = (GeoPoint){x, y};
    return true;
}

bool reticle_pm2d_tracker_set_frame(ReticlePm2dTracker *tracker, const ReticleImage *frame,
                                    ReticleError *error)
{
    const bool deep = frame->format == RETICLE_FORMAT_U16;
    if (!frame->data || frame->width < 1 || frame->height < 1 ||
        (!deep && frame->format != RETICLE_FORMAT_U8))
        return RETICLE_FAIL(error, INVALID, "the tracker needs a U8 or U16 frame that has pixels");
    float levels[BRIGHTNESS_GRID * BRIGHTNESS_GRID];
    for (int i = 0; i < (int)N_ELEMENTS(levels); i++) {
        const int x = (int)((i % BRIGHTNESS_GRID + 0.5) / BRIGHTNESS_GRID * frame->width),
                  row_index = i / BRIGHTNESS_GRID,
                  y = (int)((row_index + 0.5) / BRIGHTNESS_GRID * frame->height);
        const void *row = reticle_image_row(frame, y);
        levels[i] = (float)(deep ? ((const UnalignedU16 *)row)[x] : ((const uint8_t *)row)[x]);
    }
    tracker->next.has_brightness = true;
    tracker->next.brightness = reticle_median(levels, N_ELEMENTS(levels));
    return true;
}

uint64_t reticle_pm2d_tracker_count(const ReticlePm2dTracker *tracker)
{
    return tracker->count;
}

uint64_t reticle_pm2d_tracker_line_count(const ReticlePm2dTracker *tracker)
{
    return tracker->line_count;
}

bool reticle_pm2d_tracker_crossed(const ReticlePm2dTracker *tracker, size_t sighting)
{
    return sighting < tracker->n_sightings && ((const bool *)tracker->crossed.data)[sighting];
}

uint64_t reticle_pm2d_tracker_known_id(const ReticlePm2dTracker *tracker, size_t index)
{
    const Track *tracks = tracker->tracks.data;
    return index < tracker->history.n_tracks ? tracks[index].last.id : 0;
}

ReticlePm2dCountDoubt reticle_pm2d_tracker_doubt(const ReticlePm2dTracker *tracker)
{
    return tracker->doubt;
}

/* ---- The map of the belt ---- */

static bool is_in_view(const ReticlePm2dTracker *tracker, const Track *track, GeoPoint point)
{
    return track_view_holds(&tracker->view, point, track->last.size,
                            tracker->history.belt.direction);
}

/* Returns whether parts that leave the view are remembered. That needs a view, and a belt. */
static bool remembers_belt(const ReticlePm2dTracker *tracker)
{
    return !reticle_rect_is_empty(tracker->view.area) &&
           (belt_has_moved(&tracker->history.belt) || tracker->history.has_position);
}

/* Returns the length of the belt that is in view, in pixels. */
static double view_length(const ReticlePm2dTracker *tracker)
{
    const TrackView *view = &tracker->view;
    const GeoPoint direction = tracker->history.belt.direction;
    const double width = fmax(view->area.width, view->high.x - view->low.x),
                 height = fmax(view->area.height, view->high.y - view->low.y);
    if (fabs(direction.x) * height > fabs(direction.y) * width)
        return width / fabs(direction.x);
    return direction.y != 0 ? height / fabs(direction.y) : fmax(width, height);
}

/* Takes note that a frame has not shown a track, which is expected at `point`. Returns whether to
 * keep the track. */
static bool miss(ReticlePm2dTracker *tracker, Track *track, GeoPoint point, uint64_t memory)
{
    /* Where parts move on their own, the belt does not tell what becomes of one that leaves. */
    if (tracker->history.slipping && track->n_unseen == 0)
        track->adrift = true;
    const bool on_belt = remembers_belt(tracker) && !track->adrift;
    track->n_unseen++;
    track->n_missed += !on_belt || is_in_view(tracker, track, point);
    track->lost |= track->n_missed > memory;
    if (!on_belt)
        return !track->lost;
    const double max_jog =
        tracker->max_jog > 0 ? tracker->max_jog : TRACK_MAX_JOG_VIEWS * view_length(tracker);
    if (track->n_unseen <= memory || track_view_distance(&tracker->view, track->place) <= max_jog)
        return true;
    if (!track->lost && tracker->max_jog == 0) {
        tracker->history.has_horizon = true;
        tracker->history.horizon = track->place;
    }
    return false;
}

/* Counts a track if its move crosses the line for the first time. Returns whether it did. */
static bool count_crossing(ReticlePm2dTracker *tracker, Track *track, GeoPoint from, GeoPoint to)
{
    if (!tracker->has_line || track->counted)
        return false;
    const GeoPoint start = tracker->line[0], line = track_move(tracker->line[1], start, -1);
    const double before = line.x * (from.y - start.y) - line.y * (from.x - start.x),
                 after = line.x * (to.y - start.y) - line.y * (to.x - start.x);
    if ((before < 0) == (after < 0))
        return false;
    const GeoPoint at = track_move(from, track_move(to, from, -1), before / (before - after));
    const double along = line.x * (at.x - start.x) + line.y * (at.y - start.y);
    track->counted = along >= 0 && along <= line.x * line.x + line.y * line.y;
    tracker->line_count += track->counted;
    return track->counted;
}

/* Returns the travel since the reference frame: the application's, or else that at a constant
 * velocity. */
static GeoPoint predict_travel(const ReticlePm2dTracker *tracker, double elapsed, bool *is_given)
{
    const History *history = &tracker->history;
    *is_given = history->has_position && tracker->next.has_position;
    if (*is_given)
        return track_move(tracker->next.position, history->position, -1);
    return track_move((GeoPoint){0}, history->belt.velocity, elapsed);
}

bool reticle_pm2d_tracker_predict(const ReticlePm2dTracker *tracker, double time, double *dx,
                                  double *dy)
{
    const History *history = &tracker->history;
    if (!history->has_reference || history->n_empty > 0 || history->slipping ||
        tracker->doubt != RETICLE_PM2D_COUNT_SURE || !isfinite(time))
        return false;
    /* A partial search would not look for a missed part again, and so would spend its id. */
    const Track *tracks = tracker->tracks.data;
    for (const Track *track = tracks; track < tracks + history->n_tracks; track++)
        if (track->n_unseen > 0 && !track->lost && is_in_view(tracker, track, track->place))
            return false;
    bool is_given;
    const GeoPoint travel = predict_travel(tracker, time - history->time, &is_given);
    *dx = travel.x;
    *dy = travel.y;
    return is_given || history->belt.has_velocity;
}

/* ---- A frame without sightings ---- */

static void pass_empty_frame(ReticlePm2dTracker *tracker, double elapsed, uint64_t memory)
{
    History *history = &tracker->history;
    Track *tracks = tracker->tracks.data;
    bool is_given;
    const GeoPoint travel = predict_travel(tracker, elapsed, &is_given);
    size_t n_expected = 0;
    for (const Track *track = tracks; track < tracks + history->n_tracks; track++)
        n_expected +=
            !track->lost && is_in_view(tracker, track, track_move(track->place, travel, 1));

    const bool dark = tracker->next.has_brightness && history->brightness >= TRACK_MIN_BRIGHTNESS &&
                      tracker->next.brightness < TRACK_DARK_FRACTION * history->brightness;
    history->n_empty++;
    history->obscured |= dark || (n_expected > 1 && belt_has_moved(&history->belt));
    history->blind |= history->obscured || (n_expected > 0 && remembers_belt(tracker) && !is_given);
    if (history->blind)
        return;
    size_t n_kept = 0;
    for (size_t i = 0; i < history->n_tracks; i++)
        if (miss(tracker, &tracks[i], track_move(tracks[i].place, travel, 1), memory))
            tracks[n_kept++] = tracks[i];
    history->n_tracks = n_kept;
}

/* ---- A frame with sightings ---- */

static double typical_size(const ReticlePm2dSighting *sightings, size_t n, double *numbers)
{
    for (size_t i = 0; i < n; i++)
        numbers[i] = sightings[i].size;
    return fmax(reticle_median_double(numbers, n), 1);
}

static double slip_speed(const History *history, const Track *tracks)
{
    double speed = 0;
    for (const Track *track = tracks; track < tracks + history->n_tracks; track++)
        if (track->n_slips > 1)
            speed = fmax(speed, track_distance(track->velocity, history->belt.velocity));
    return speed;
}

/* For a frame in which no part lay still on the belt, takes the median move of the paired parts as
 * the travel. Returns false if there is no pair. */
static bool travel_from_pairs(ReticlePm2dTracker *tracker, const TravelQuery *query,
                              GeoPoint *travel)
{
    const size_t *track_of = tracker->pairing.track_of.data;
    double *x = tracker->numbers.data, *y = x + query->n_sightings;
    size_t n = 0;
    for (size_t i = 0; i < query->n_sightings; i++) {
        if (track_of[i] == NO_TRACK)
            continue;
        x[n] = query->sightings[i].x - query->tracks[track_of[i]].place.x;
        y[n++] = query->sightings[i].y - query->tracks[track_of[i]].place.y;
    }
    if (n > 0)
        *travel = (GeoPoint){reticle_median_double(x, n), reticle_median_double(y, n)};
    return n > 0;
}

static ReticlePm2dCountDoubt doubt_of(const ReticlePm2dTracker *tracker, const PairingJob *job,
                                      GeoPoint travel)
{
    const History *history = &tracker->history;
    const TravelQuery *query = job->query;
    if (!history->has_reference)
        return RETICLE_PM2D_COUNT_SURE;
    if (query->is_given && track_distance(travel, query->predicted) >
                               TRACK_GATE_FRACTION * query->size +
                                   TRACK_TOLERANCE_TRAVEL * track_length(query->predicted))
        return RETICLE_PM2D_COUNT_TRAVEL_MISMATCH;
    /* The camera has watched the belt during empty frames, unless it was obscured. */
    const double unwatched = history->obscured ? 1 : 1 / (double)(history->n_empty + 1);
    if (track_length(travel) * unwatched > view_length(tracker) - query->size &&
        (history->obscured || query->elapsed > (double)history->n_empty + 1))
        return RETICLE_PM2D_COUNT_UNSEEN_BELT;
    if (history->obscured && job->estimate.n_inliers == 0 && !query->is_given)
        return RETICLE_PM2D_COUNT_UNSEEN_BELT;
    if (job->estimate.ambiguous && job->slip_speed == 0)
        return RETICLE_PM2D_COUNT_AMBIGUOUS_TRAVEL;
    return RETICLE_PM2D_COUNT_SURE;
}

static void continue_track(Track *track, ReticlePm2dSighting *sighting, double time,
                           GeoPoint travel)
{
    const GeoPoint position = track_position(sighting);
    const bool slipped = track_distance(position, track_move(track->place, travel, 1)) >
                         track_tolerance(sighting->size, travel);
    sighting->id = track->last.id;
    sighting->age = track->last.age + 1;
    *track = (Track){
        .last = *sighting,
        .time = time,
        .place = position,
        .velocity =
            track_move((GeoPoint){0}, track_move(position, track_position(&track->last), -1),
                       1 / fmax(time - track->time, TRACK_MIN_ELAPSED)),
        .n_slips = slipped ? min_int(track->n_slips + 1, 2) : 0,
        .adrift = slipped && track->n_slips > 0,
        .counted = track->counted,
        .paired = true,
    };
}

/* Continues or starts a track for each sighting. New tracks are appended. */
static void take_sightings(ReticlePm2dTracker *tracker, ReticlePm2dSighting *sightings, size_t n,
                           double time, GeoPoint travel)
{
    Track *tracks = tracker->tracks.data;
    const size_t *track_of = tracker->pairing.track_of.data;
    for (size_t i = 0; i < n; i++) {
        const GeoPoint position = track_position(&sightings[i]);
        Track *track = &tracks[track_of[i] == NO_TRACK ? tracker->history.n_tracks++ : track_of[i]];
        GeoPoint from = track_move(position, travel, -1);
        if (track_of[i] != NO_TRACK && !track->lost) {
            from = track_position(&track->last);
            continue_track(track, &sightings[i], time, travel);
        } else {
            if (track_of[i] != NO_TRACK && tracker->doubt == RETICLE_PM2D_COUNT_SURE)
                tracker->doubt = RETICLE_PM2D_COUNT_REAPPEARED;
            sightings[i].id = ++tracker->count;
            sightings[i].age = 0;
            *track = (Track){.last = sightings[i], .time = time, .place = position, .paired = true};
        }
        ((bool *)tracker->crossed.data)[i] = count_crossing(tracker, track, from, position);
    }
}

/* Moves the tracks that have no sighting with the belt, and drops those that are done with. */
static void carry_tracks(ReticlePm2dTracker *tracker, GeoPoint travel, bool is_known,
                         uint64_t memory)
{
    History *history = &tracker->history;
    Track *tracks = tracker->tracks.data;
    history->horizon = track_move(history->horizon, travel, 1);
    if (history->has_horizon &&
        track_view_distance(&tracker->view, history->horizon) <= track_length(travel)) {
        history->has_horizon = false;
        tracker->doubt = RETICLE_PM2D_COUNT_LONG_JOG;
    }
    size_t n_kept = 0;
    for (size_t i = 0; i < history->n_tracks; i++) {
        Track *track = &tracks[i];
        if (!track->paired) {
            track->place = track_move(track->place, travel, 1);
            /* The oldest tracks come first. */
            const bool crowded_out =
                history->n_tracks - i > MAX_REMEMBERED && track->n_unseen > memory;
            if (!miss(tracker, track, track->place, memory) || crowded_out)
                continue;
            /* A part may cross the line and leave the view between two sightings of the belt. */
            if (is_known && track->n_unseen == 1 && track->n_missed == 0)
                count_crossing(tracker, track, track_position(&track->last), track->place);
        }
        tracks[n_kept++] = *track;
    }
    history->n_tracks = n_kept;
}

static void widen_box(TrackView *view, const ReticlePm2dSighting *sightings, size_t n)
{
    if (!view->has_box)
        view->low = view->high = track_position(sightings);
    view->has_box = true;
    for (size_t i = 0; i < n; i++) {
        view->low =
            (GeoPoint){fmin(view->low.x, sightings[i].x), fmin(view->low.y, sightings[i].y)};
        view->high =
            (GeoPoint){fmax(view->high.x, sightings[i].x), fmax(view->high.y, sightings[i].y)};
    }
}

static void make_reference(ReticlePm2dTracker *tracker, double time)
{
    History *history = &tracker->history;
    history->has_reference = true;
    history->time = time;
    history->has_position = tracker->next.has_position;
    history->position = tracker->next.position;
    history->n_empty = 0;
    history->blind = history->obscured = false;
    if (tracker->next.has_brightness)
        history->brightness = tracker->next.brightness;
}

static bool pass_frame(ReticlePm2dTracker *tracker, double time, double elapsed,
                       ReticlePm2dSighting *sightings, size_t n, ReticlePm2dTracking tracking,
                       ReticleError *error)
{
    History *history = &tracker->history;
    Track *tracks =
        reticle_scratch_extend(&tracker->tracks, history->n_tracks + n, sizeof *tracks, error);
    double *numbers = reticle_scratch_extend(&tracker->numbers, n, 2 * sizeof *numbers, error);
    if (!tracks || !numbers || !reticle_scratch_extend(&tracker->crossed, n, sizeof(bool), error))
        return false;
    TravelQuery query = {
        .belt = &history->belt,
        .view = &tracker->view,
        .tracks = tracks,
        .sightings = sightings,
        .n_tracks = history->n_tracks,
        .n_sightings = n,
        .size = typical_size(sightings, n, numbers),
        .elapsed = elapsed,
        .n_empty = history->n_empty,
        .blind = history->blind,
        .max_jump = tracking.distance,
    };
    query.predicted = predict_travel(tracker, elapsed, &query.is_given);
    PairingJob job = {.query = &query,
                      .time = time,
                      .memory = tracking.memory,
                      .slip_speed = slip_speed(history, tracks)};
    if (!travel_estimate(&query, &tracker->travel, &job.estimate, error) ||
        !pairing_run(&tracker->pairing, &job, tracks, error))
        return false;

    GeoPoint travel = job.estimate.travel;
    const bool is_measured =
        job.estimate.n_inliers > 0 || travel_from_pairs(tracker, &query, &travel);
    tracker->doubt = doubt_of(tracker, &job, travel);
    /* The mean velocity over empty frames says little about the present one. */
    if ((is_measured || query.is_given) && (history->n_empty == 0 || !history->belt.has_velocity))
        belt_update(&history->belt, travel, elapsed, query.size);
    history->slipping = job.slip_speed > 0 && 4 * job.estimate.n_inliers < 3 * n;
    take_sightings(tracker, sightings, n, time, travel);
    widen_box(&tracker->view, sightings, n);
    carry_tracks(tracker, travel, is_measured || query.is_given, tracking.memory);
    make_reference(tracker, time);
    tracker->n_sightings = n;
    return true;
}

static bool check_sightings(double time, const ReticlePm2dSighting *sightings, size_t n,
                            ReticleError *error)
{
    if (!isfinite(time))
        return RETICLE_FAIL(error, INVALID, "the tracker's time is no finite number");
    for (size_t i = 0; i < n; i++)
        if (!isfinite(sightings[i].x + sightings[i].y + sightings[i].angle + sightings[i].size))
            return RETICLE_FAIL(error, INVALID, "sighting %zu has a number that is not finite", i);
    return true;
}

bool reticle_pm2d_tracker_update(ReticlePm2dTracker *tracker, double time,
                                 ReticlePm2dSighting *sightings, size_t n,
                                 ReticlePm2dTracking tracking, ReticleError *error)
{
    if (!check_sightings(time, sightings, n, error))
        return false;
    const History *history = &tracker->history;
    const double elapsed =
        history->has_reference ? fmax(time - history->time, TRACK_MIN_ELAPSED) : 1;
    tracker->doubt = RETICLE_PM2D_COUNT_SURE;
    tracker->n_sightings = 0;
    if (n > 0 && !pass_frame(tracker, time, elapsed, sightings, n, tracking, error))
        return false;
    if (n == 0 && history->has_reference)
        pass_empty_frame(tracker, elapsed, tracking.memory);
    tracker->next = (NextFrame){0};
    return true;
}
