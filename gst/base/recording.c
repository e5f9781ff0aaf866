/* Parses the accounting of a recording, and works out what a selection of its frames replays.
 *
 * A series' "positions" count from 0 the frames that it was to have, whether they came or not. */
#include "base/recording.h"

#include "meta/json.h"

#define LIMIT GST_RETICLE_FRAME_NUMBER_LIMIT
/* Every count of a series, and every sum of counts, stays within this bound of 0. */
#define MAX_COUNT ((gint64)LIMIT - 1)

typedef struct {
    GstStructure *metadata;
    GstReticleSelection selection; /* with which it was recorded */
    guint64 first_number, step;    /* of position 0, and from one position to the next */

    /* From the log. */
    bool has_end;
    gint64 n_total; /* frames, with the missing ones; -1 if that is not known */
    gint64 n_written;

    /* From the table. */
    guint64 first_row, n_rows;
    gint64 n_missing_before; /* the sum over its rows */
    guint64 n_positions;     /* up to its highest frame */
} Series;

struct GstReticleRecording {
    GArray *series; /* of Series */
    GstReticleRecordedFrame *frames;
    bool is_closed;
};

static Series *series_at(const GstReticleRecording *self, guint index)
{
    return &g_array_index(self->series, Series, index);
}

static Series *last_series(const GstReticleRecording *self)
{
    return self->series->len > 0 ? series_at(self, self->series->len - 1) : NULL;
}

static void series_clear(void *series)
{
    gst_clear_structure(&((Series *)series)->metadata);
}

static gint64 bounded_sum(gint64 a, gint64 b)
{
    return CLAMP(a + b, -MAX_COUNT, MAX_COUNT);
}

static guint64 position_of(const Series *series, guint64 number)
{
    return number > series->first_number ? (number - series->first_number) / series->step : 0;
}

/* Returns the frame number at a position, or the limit if that is lower. */
static guint64 number_at(const Series *series, guint64 position)
{
    if (position > position_of(series, LIMIT))
        return LIMIT;
    return MIN(series->first_number + position * series->step, LIMIT);
}

/* The result is negative if the series' end took back frames that were reported as missing. */
static gint64 count_missing_at_end(const Series *series)
{
    if (series->n_total < 0)
        return 0;
    const gint64 n_missing =
        bounded_sum(series->n_total - (gint64)series->n_rows, -series->n_missing_before);
    if (series->has_end)
        return n_missing;
    /* A series that was cut off lacks only what was planned after its highest frame. A gap before
     * that which no event has reported was made on purpose, as in a file of hits. */
    return MAX(MIN(n_missing, series->n_total - (gint64)series->n_positions), 0);
}

static guint64 length_of(const Series *series)
{
    return MIN(series->n_positions + (guint64)MAX(count_missing_at_end(series), 0), LIMIT);
}

/* Parsing */

/* Copies a member that is a whole number, if the object has one. */
static void copy_number(GstStructure *to, const json_t *from, const char *name)
{
    const json_t *value = json_object_get(from, name);
    if (json_is_integer(value) && json_integer_value(value) >= 0)
        gst_structure_set(to, name, G_TYPE_UINT64, (guint64)json_integer_value(value), NULL);
}

static gint64 count_planned(const Series *series)
{
    const GstReticleSelection *selection = &series->selection;
    const guint64 end = MIN(selection->end, selection->stop);
    guint64 n_planned;
    if (selection->end < LIMIT)
        return (gint64)gst_reticle_selection_range(selection, selection->start, end).count;
    if (gst_structure_get_uint64(series->metadata, "frames", &n_planned))
        return (gint64)MIN(n_planned, MAX_COUNT);
    return -1;
}

static bool parse_start(GstReticleRecording *self, json_t *record, ReticleError *error)
{
    const char *run_id;
    GstReticleSelection selection;
    json_int_t values[7];
    if (json_unpack(record, "{sss{sIsIsIsIsIsIsI}}", "run-id", &run_id, "selection", "first-frame",
                    &values[0], "frame-step", &values[1], "end", &values[2], "shard", &values[3],
                    "shards", &values[4], "start", &values[5], "stop", &values[6]) != 0)
        return RETICLE_FAIL(error, DAMAGED, "a series' start lacks its run-id or its selection");
    selection = (GstReticleSelection){(guint64)values[0], (guint64)values[1], (guint64)values[2],
                                      (guint64)values[3], (guint64)values[4], (guint64)values[5],
                                      (guint64)values[6]};
    if (!gst_reticle_selection_is_valid(&selection))
        return RETICLE_FAIL(error, DAMAGED, "a series' selection is not valid");
    if (last_series(self) && !last_series(self)->has_end)
        return RETICLE_FAIL(error, DAMAGED, "a series starts before the last one has ended");
    const GstReticleFrameRange own =
        gst_reticle_selection_range(&selection, selection.start, LIMIT);
    Series series = {.metadata = gst_structure_new(GST_RETICLE_SERIES_START, "run-id",
                                                   G_TYPE_STRING, run_id, NULL),
                     .selection = selection,
                     .first_number = MIN(own.first, LIMIT),
                     .step = own.step};
    copy_number(series.metadata, record, "series-id");
    copy_number(series.metadata, record, "frames");
    series.n_total = count_planned(&series);
    g_array_append_val(self->series, series);
    return true;
}

static bool parse_end(GstReticleRecording *self, json_t *record, ReticleError *error)
{
    Series *series = last_series(self);
    json_int_t n_frames, n_missing;
    if (!series || series->has_end)
        return RETICLE_FAIL(error, DAMAGED, "a series ends that has not started");
    if (json_unpack(record, "{sIsI}", "frames", &n_frames, "missing", &n_missing) != 0 ||
        n_frames < 0 || n_frames > MAX_COUNT || n_missing < 0 || n_missing > MAX_COUNT)
        return RETICLE_FAIL(error, DAMAGED, "a series' end lacks its counts");
    series->has_end = true;
    series->n_written = n_frames;
    series->n_total = bounded_sum(n_frames, n_missing);
    return true;
}

/* Records of other kinds, and other members, are left to later releases. */
static bool parse_record(GstReticleRecording *self, const char *line, gsize size,
                         ReticleError *error)
{
    json_auto_t *record = gst_reticle_json_load(line, size, 0, NULL);
    const char *event = json_string_value(json_object_get(record, "event"));
    if (!event)
        return RETICLE_FAIL(error, DAMAGED, "a line of the log is no JSON object with an event");
    if (g_str_equal(event, "start"))
        return parse_start(self, record, error);
    if (g_str_equal(event, "end"))
        return parse_end(self, record, error);
    self->is_closed |= g_str_equal(event, "close");
    return true;
}

static bool count_rows(GstReticleRecording *self, guint64 n_frames, ReticleError *error)
{
    gint64 previous_series = 0;
    for (guint64 row = 0; row < n_frames; row++) {
        const GstReticleRecordedFrame *frame = &self->frames[row];
        if (frame->series < previous_series || frame->series >= (gint64)self->series->len ||
            frame->number < 0 || frame->number > MAX_COUNT || frame->missing_before > MAX_COUNT ||
            frame->missing_before < -MAX_COUNT)
            return RETICLE_FAIL(error, DAMAGED, "row %" G_GUINT64_FORMAT " is out of range", row);
        previous_series = frame->series;
        Series *series = series_at(self, (guint)frame->series);
        if (series->n_rows++ == 0)
            series->first_row = row;
        if (series->has_end && series->n_rows > (guint64)series->n_written)
            return RETICLE_FAIL(error, DAMAGED, "row %" G_GUINT64_FORMAT " is past its series' end",
                                row);
        series->n_missing_before = bounded_sum(series->n_missing_before, frame->missing_before);
        series->n_positions =
            MAX(series->n_positions, position_of(series, (guint64)frame->number) + 1);
    }
    return true;
}

/* After a crash, and while the file is being written, the log may be ahead of the frames. */
static bool lacks_frames(const GstReticleRecording *self)
{
    for (guint i = 0; i < self->series->len; i++)
        if (series_at(self, i)->n_rows < (guint64)series_at(self, i)->n_written)
            return true;
    return false;
}

static bool parse_log(GstReticleRecording *self, const char *log, gsize size, ReticleError *error)
{
    for (gsize at = 0; at < size;) {
        const char *newline = memchr(log + at, '\n', size - at);
        if (!newline)
            break;
        const gsize length = (gsize)(newline - log) - at;
        if (!parse_record(self, log + at, length, error))
            return false;
        at += length + 1;
    }
    return true;
}

GstReticleRecording *gst_reticle_recording_parse(const char *log, gsize log_size,
                                                 const GstReticleRecordedFrame *frames,
                                                 guint64 n_frames, ReticleError *error)
{
    GstReticleRecording *self = g_new0(GstReticleRecording, 1);
    self->series = g_array_new(FALSE, FALSE, sizeof(Series));
    g_array_set_clear_func(self->series, series_clear);
    self->frames = g_memdup2(frames, n_frames * sizeof *frames);
    if (!parse_log(self, log, log_size, error) || !count_rows(self, n_frames, error)) {
        gst_reticle_recording_free(self);
        return NULL;
    }
    self->is_closed &= !lacks_frames(self);
    return self;
}

void gst_reticle_recording_free(GstReticleRecording *self)
{
    if (!self)
        return;
    g_array_unref(self->series);
    g_free(self->frames);
    g_free(self);
}

bool gst_reticle_recording_is_closed(const GstReticleRecording *self)
{
    return self->is_closed;
}

bool gst_reticle_recording_is_cut_off(const GstReticleRecording *self)
{
    return (last_series(self) && !last_series(self)->has_end) || lacks_frames(self);
}

guint64 gst_reticle_recording_length(const GstReticleRecording *self)
{
    guint64 length = 0;
    for (guint i = 0; i < self->series->len; i++)
        length = MIN(length + length_of(series_at(self, i)), LIMIT);
    return length;
}

/* Replaying */

/* The positions from `first` up to, but not including, `end`. */
typedef struct {
    guint64 first, end;
} Gap;

/* Reports the missing frames of one series as a source would that received only the selected ones.
 */
typedef struct {
    const GstReticleSelection *positions; /* the selected ones */
    GArray *gaps;                         /* of Gap: what the recording reports, in order */
    guint n_passed;                       /* gaps that lie below `next` */
    guint64 next;                         /* one past the highest selected position so far */
} GapCounter;

/* Counts the selected positions from `next` up to `end` that lie in a gap, and moves on to `end`.
 */
static gint64 count_gaps(GapCounter *counter, guint64 end)
{
    guint64 count = 0;
    for (; counter->n_passed < counter->gaps->len; counter->n_passed++) {
        const Gap gap = g_array_index(counter->gaps, Gap, counter->n_passed);
        count += gst_reticle_selection_range(counter->positions, MAX(gap.first, counter->next),
                                             MIN(gap.end, end))
                     .count;
        if (gap.end > end)
            break;
    }
    counter->next = end;
    return (gint64)MIN(count, MAX_COUNT);
}

/* Appends the selected frames of a series to the replay, and returns the number of selected frames
 * that are missing after them. Missing frames that have no position are counted only if
 * `counts_unplaced`, so that one shard alone has them. */
static gint64 replay_rows(GstReticleReplay *replay, const GstReticleRecording *recording,
                          guint index, const GstReticleSelection *positions, bool counts_unplaced)
{
    const Series *series = series_at(recording, index);
    g_autoptr(GArray) gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    GapCounter counter = {.positions = positions, .gaps = gaps};
    guint64 next = 0; /* one past the highest position so far */
    gint64 n_unplaced = 0;
    for (guint64 row = series->first_row; row < series->first_row + series->n_rows; row++) {
        const GstReticleRecordedFrame *frame = &recording->frames[row];
        const guint64 position = position_of(series, (guint64)frame->number);
        /* A late frame takes itself off the count, and a gap lies just before its next frame. */
        gint64 n_placed = position < next && frame->missing_before < 0 ? -1 : 0;
        if (position > next && frame->missing_before > 0) {
            n_placed = MIN(frame->missing_before, (gint64)(position - next));
            g_array_append_vals(gaps, &(Gap){position - (guint64)n_placed, position}, 1);
        }
        if (counts_unplaced)
            n_unplaced = bounded_sum(n_unplaced, frame->missing_before - n_placed);
        next = MAX(next, position + 1);
        if (gst_reticle_selection_range(positions, position, position + 1).count == 0)
            continue;
        gint64 n_missing = MIN(n_placed, 0);
        if (position >= counter.next) {
            n_missing = count_gaps(&counter, position);
            counter.next++;
        }
        const GstReticleReplayFrame selected = {row, (guint64)frame->number, index,
                                                bounded_sum(n_missing, n_unplaced)};
        g_array_append_val(replay->frames, selected);
        n_unplaced = 0;
    }
    g_array_append_vals(gaps, &(Gap){next, length_of(series)}, 1);
    if (counts_unplaced)
        n_unplaced = bounded_sum(n_unplaced, MIN(count_missing_at_end(series), 0));
    return bounded_sum(count_gaps(&counter, LIMIT), n_unplaced);
}

/* Restricts a selection of the whole recording to the series that starts at `offset`. */
static GstReticleSelection select_positions(const GstReticleSelection *whole, guint64 offset)
{
    const guint64 n_before = gst_reticle_frame_range(whole->first, offset, whole->step).count;
    return (GstReticleSelection){
        .first = whole->first + n_before * whole->step - offset,
        .step = whole->step,
        .shard = (whole->shard + whole->n_shards - n_before % whole->n_shards) % whole->n_shards,
        .n_shards = whole->n_shards};
}

/* Turns a selection of positions into one of frame numbers. A shard of a recorded shard is a shard
 * of the same run, so that it merges with the other shards of that run. */
static bool select_numbers(const Series *series, const GstReticleSelection *positions,
                           GstReticleSelection *numbers)
{
    const GstReticleSelection *recorded = &series->selection;
    const bool stays_a_shard = recorded->n_shards > 1 && positions->step == 1;
    *numbers = (GstReticleSelection){.first = number_at(series, positions->first),
                                     .end = recorded->end,
                                     .shard = positions->shard,
                                     .n_shards = positions->n_shards,
                                     .stop = recorded->stop};
    if (stays_a_shard) {
        numbers->first -= MIN(recorded->shard * recorded->step, numbers->first);
        numbers->step = recorded->step;
        numbers->shard = recorded->shard + positions->shard * recorded->n_shards;
        return g_uint64_checked_mul(&numbers->n_shards, recorded->n_shards, positions->n_shards) &&
               gst_reticle_selection_is_valid(numbers);
    }
    if (series->has_end || series->n_total >= 0)
        numbers->end = MIN(numbers->end, number_at(series, length_of(series)));
    return g_uint64_checked_mul(&numbers->step, series->step, positions->step) &&
           gst_reticle_selection_is_valid(numbers);
}

static void replay_series_clear(void *series)
{
    gst_clear_structure(&((GstReticleReplaySeries *)series)->metadata);
}

bool gst_reticle_replay_init(GstReticleReplay *replay, const GstReticleRecording *recording,
                             const GstReticleSelection *selection, ReticleError *error)
{
    replay->frames = g_array_new(FALSE, FALSE, sizeof(GstReticleReplayFrame));
    replay->series = g_array_new(FALSE, TRUE, sizeof(GstReticleReplaySeries));
    g_array_set_clear_func(replay->series, replay_series_clear);
    g_array_set_size(replay->series, recording->series->len);
    guint64 offset = 0;
    for (guint i = 0; i < recording->series->len; i++) {
        const Series *series = series_at(recording, i);
        GstReticleReplaySeries *out = &g_array_index(replay->series, GstReticleReplaySeries, i);
        const guint64 length = length_of(series);
        const GstReticleSelection positions = select_positions(selection, offset);
        const bool is_whole = selection->first <= offset && selection->step == 1;
        offset = MIN(offset + length, LIMIT);
        out->is_selected = positions.first < length || is_whole;
        if (!out->is_selected)
            continue;
        GstReticleSelection numbers;
        if (!select_numbers(series, &positions, &numbers))
            return RETICLE_FAIL(error, TOO_LARGE,
                                "the selected frames of series %u have numbers that are too large",
                                i);
        out->missing_at_end =
            replay_rows(replay, recording, i, &positions, is_whole && selection->shard == 0);
        out->metadata = gst_structure_copy(series->metadata);
        gst_reticle_series_set_selection(out->metadata, &numbers);
        gst_structure_set(out->metadata, "frames", G_TYPE_UINT64,
                          gst_reticle_selection_range(&positions, 0, length).count, NULL);
    }
    return true;
}

void gst_reticle_replay_clear(GstReticleReplay *replay)
{
    g_clear_pointer(&replay->frames, g_array_unref);
    g_clear_pointer(&replay->series, g_array_unref);
}
