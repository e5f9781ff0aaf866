/* GstReticleRunSrc: selects, follows, seeks in and reads ahead in a run of numbered frames. */
#include "base/runsrc.h"

#include "base/errors.h"
#include "meta/resultmeta.h"
#include "meta/runid.h"

/* The base class logs in the category of the element. Every function that logs has a `self`. */
#define GST_CAT_DEFAULT gst_reticle_debug_category(self)

#define MAX_SHARDS 1000000
/* Seconds from one buffer to the next: the value for a run that has no frame time, and the largest
 * that gst_reticle_layout_set_period() accepts. */
#define DEFAULT_FRAME_TIME 0.1
#define MAX_FRAME_TIME 1e5
/* Prefetching runs this far ahead, whichever limit is reached first, so that the disk stays busy
 * while framefold works on a batch of frames. */
#define PREFETCH_FRAMES 64
#define PREFETCH_BYTES ((guint64)512 << 20)
/* Each frame that is read prefetches at most this many, so that the first frame does not wait for
 * the whole window to be requested. */
#define PREFETCHES_PER_FRAME 3
/* An empty series takes its caps from the first sound frame among this many. */
#define MAX_PROBED_FRAMES 64
/* A run's fingerprint needs its last frame at the start. In a run of up to this many frames, that
 * frame is kept until its turn, because decoding it twice would add over 1% to the time. A frame
 * that stays compressed is read again. */
#define MAX_SHORT_RUN 100
/* How often a followed run is reopened while a frame is overdue. */
#define POLL_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)
/* A reader holds no lock, so a writer may change or occupy a followed run's files after they were
 * opened. Reading is therefore tried again, after reopening the run, until it has failed this many
 * times in a row. */
#define MAX_REREADS 20
/* try_read() returns this for a frame that lies in a gap of the run. */
#define FLOW_GAP GST_FLOW_CUSTOM_SUCCESS

G_DEFINE_ABSTRACT_TYPE(GstReticleRunSrc, gst_reticle_run_src, GST_TYPE_RETICLE_SERIES_SRC)

#define OWN_CLASS(self) GST_RETICLE_RUN_SRC_CLASS(G_OBJECT_GET_CLASS(self))

static const GstReticleRunSrcSettings *settings_of(const GstReticleRunSrc *self)
{
    return self->parent.settings;
}

/* Returns the position in the run of the frame that the buffer `index` holds. That is also the
 * frame's number, except in a recording. */
static guint64 selected_frame(const GstReticleRunSrc *self, guint64 index)
{
    if (self->info.recording) {
        const GstReticleReplayFrame *frame = gst_reticle_replay_frame(&self->replay, index);
        return frame ? frame->row : self->info.n_frames;
    }
    const GstReticleFrameSelection selection = self->selection;
    return selection.first + index * selection.step;
}

/* Returns how many of the run's first `n_frames` frames are selected. */
static guint64 count_selected(const GstReticleRunSrc *self, guint64 n_frames)
{
    const GstReticleFrameSelection selection = self->selection;
    return n_frames > selection.first ? (n_frames - selection.first - 1) / selection.step + 1 : 0;
}

/* Returns the index of the first buffer after a seek's stop position, or G_MAXUINT64. */
static guint64 stop_index(const GstReticleRunSrc *self)
{
    const GstClockTime stop = GST_BASE_SRC(self)->segment.stop;
    if (!GST_CLOCK_TIME_IS_VALID(stop) || stop == 0)
        return G_MAXUINT64;
    return gst_reticle_layout_frame_at(&self->timing, stop - 1) + 1;
}

guint64 gst_reticle_run_src_upcoming(const GstReticleRunSrc *self, guint ahead)
{
    const guint64 number = selected_frame(self, self->next + ahead);
    const bool was_read = self->last.buffer && self->last.number == number;
    if (ahead > 0 && (was_read || self->next + ahead >= stop_index(self)))
        return GST_RETICLE_RUN_MAX_FRAMES;
    return number;
}

char *gst_reticle_launcher_shard(void)
{
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < G_N_ELEMENTS(variables); i++) {
        const char *rank = g_getenv(variables[i][0]), *size = g_getenv(variables[i][1]);
        if (rank && size)
            return g_strconcat(rank, "/", size, NULL);
    }
    return NULL;
}

/* Of the frames that `first-frame` and `frame-step` select, shard I/N takes every N-th, starting
 * with the I-th. */
static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    GstReticleRunSrcSettings *settings = data;
    const char *shard = settings->shard ? settings->shard : "0/1";
    g_autofree char *text =
        g_str_equal(shard, "mpi") ? gst_reticle_launcher_shard() : g_strdup(shard);
    if (!text)
        text = g_strdup("0/1"); /* A process with no launcher is the only rank. */
    g_auto(GStrv) numbers = g_strsplit(text, "/", 2);
    guint64 index, count;
    if (g_strv_length(numbers) != 2 ||
        !g_ascii_string_to_unsigned(numbers[1], 10, 1, MAX_SHARDS, &count, NULL) ||
        !g_ascii_string_to_unsigned(numbers[0], 10, 0, count - 1, &index, NULL))
        return RETICLE_FAIL(
            error, INVALID,
            "shard \"%s\" is neither mpi nor I/N, with I from 0 to N - 1 and N up to %d", text,
            MAX_SHARDS);
    settings->selection.first =
        MIN(settings->first_frame, GST_RETICLE_RUN_MAX_FRAMES) + index * settings->frame_step;
    settings->selection.step = count * settings->frame_step;
    settings->shards = (GstReticleSelection){
        .first = MIN(settings->first_frame, GST_RETICLE_FRAME_NUMBER_LIMIT / 2),
        .step = settings->frame_step,
        .shard = index,
        .n_shards = count};
    return true;
}

/* A file or frame that is absent or half written fails with one of these codes. */
static bool is_absent_or_damaged(const ReticleError *error)
{
    return error->code == RETICLE_ERROR_NOT_FOUND || error->code == RETICLE_ERROR_DAMAGED;
}

static void close_run(GstReticleRunSrc *self)
{
    gst_clear_buffer(&self->last.buffer);
    if (self->is_open && OWN_CLASS(self)->close_run)
        OWN_CLASS(self)->close_run(self);
    self->is_open = false;
    self->info = (GstReticleRunInfo){0};
    gst_reticle_replay_clear(&self->replay);
}

/* While following, a run that is not there yet is no failure: it merely stays closed. */
static bool open_run(GstReticleRunSrc *self, ReticleError *error)
{
    GstReticleRunInfo info = {0};
    if (OWN_CLASS(self)->open_run(self, &info, error)) {
        self->is_open = true;
        self->info = info;
        self->was_being_written |= info.being_written;
        if (info.recording && !gst_reticle_replay_init(&self->replay, info.recording,
                                                       &settings_of(self)->shards, error))
            return RETICLE_FAIL_IN(error, "%s", info.location);
        return true;
    }
    if (!self->following || !is_absent_or_damaged(error))
        return false;
    GST_DEBUG_OBJECT(self, "the run cannot be opened yet: %s", error->message);
    return true;
}

/* Reads the metadata of the series `series_index`. The first that is read sets the time from one
 * buffer to the next for the whole run, because a seek needs one rate. */
static void read_metadata(GstReticleRunSrc *self)
{
    const GstReticleRunSrcClass *klass = OWN_CLASS(self);
    const bool is_first = !self->metadata;
    gst_clear_structure(&self->metadata);
    self->metadata = klass->read_metadata ? klass->read_metadata(self)
                                          : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    gst_structure_set(self->metadata, "partial", G_TYPE_BOOLEAN, self->info.has_projections, NULL);
    double period = 0;
    gst_structure_get_double(self->metadata, "frame-time", &period);
    const double step = (double)self->selection.step;
    GstReticleLayout timing = {0};
    const bool is_known = gst_reticle_layout_set_period(&timing, period);
    if (!is_known)
        period = DEFAULT_FRAME_TIME;
    gst_reticle_layout_set_period(&timing, MIN(period * step, MAX_FRAME_TIME));
    if (is_first) {
        GST_OBJECT_LOCK(self);
        self->timing = timing;
        GST_OBJECT_UNLOCK(self);
    }
    /* A writer must not record the caps' frame rate as the detector's if it is only a stand-in. */
    if (!is_known || period * step > MAX_FRAME_TIME || timing.fps_n != self->timing.fps_n ||
        timing.fps_d != self->timing.fps_d)
        gst_structure_set(self->metadata, "framerate-assumed", G_TYPE_BOOLEAN, TRUE, "frame-stride",
                          G_TYPE_UINT64, self->selection.step, NULL);
}

/* Reads the metadata of another of the file's series, if the next buffer belongs to one. */
static void update_series_index(GstReticleRunSrc *self)
{
    guint index = self->info.recording ? self->replay_series : 0;
    const GArray *first_rows = self->info.has_projections ? self->info.first_rows : NULL;
    if (first_rows) {
        const guint64 row = selected_frame(self, self->next);
        while (index + 1 < first_rows->len && g_array_index(first_rows, guint64, index + 1) <= row)
            index++;
    }
    if (index == self->series_index)
        return;
    /* A series of projections has no end event. */
    if (first_rows)
        gst_reticle_series_src_discard(&self->parent);
    self->series_index = index;
    read_metadata(self);
}

/* Brings the metadata and the duration up to date with the run as it was last opened, and posts its
 * warning once no more frames are expected. */
static void update_from_run(GstReticleRunSrc *self)
{
    const GstReticleRunInfo *info = &self->info;
    if (!self->is_open)
        return;
    if (!self->metadata)
        read_metadata(self);
    if (!self->following && !self->warned && info->warning.code != RETICLE_ERROR_NONE) {
        gst_reticle_post_warning(self, &info->warning);
        self->warned = true;
    }
    guint64 n_buffers =
        count_selected(self, info->n_frames + (self->following ? info->n_missing : 0));
    if (info->recording)
        n_buffers = self->replay.frames->len;
    if (n_buffers == self->n_buffers)
        return;
    GST_INFO_OBJECT(self,
                    "%s has %" G_GUINT64_FORMAT " frames and lacks %" G_GUINT64_FORMAT
                    "; %" G_GUINT64_FORMAT " are selected",
                    info->location, info->n_frames, info->n_missing, n_buffers);
    const bool was_known = self->n_buffers != 0;
    GST_OBJECT_LOCK(self);
    self->n_buffers = n_buffers;
    GST_OBJECT_UNLOCK(self);
    if (was_known)
        gst_element_post_message(GST_ELEMENT(self),
                                 gst_message_new_duration_changed(GST_OBJECT(self)));
}

static bool open_source(GstReticleSeriesSrc *base, ReticleError *error)
{
    GstReticleRunSrc *self = GST_RETICLE_RUN_SRC(base);
    const GstReticleRunSrcSettings *settings = settings_of(self);
    self->following = settings->follow;
    self->selection = settings->selection;
    if (!open_run(self, error))
        return false;
    const GstReticleRecording *recording = self->info.recording;
    const guint64 length =
        recording ? gst_reticle_recording_length(recording) : self->info.n_frames;
    if (!self->following && settings->first_frame >= length)
        return RETICLE_FAIL(error, INVALID,
                            "%s: first-frame %" G_GUINT64_FORMAT " is past its %" G_GUINT64_FORMAT
                            " frames",
                            self->info.location, settings->first_frame, length);
    update_from_run(self);
    return true;
}

static void close_source(GstReticleSeriesSrc *base)
{
    GstReticleRunSrc *self = GST_RETICLE_RUN_SRC(base);
    close_run(self);
    gst_clear_structure(&self->metadata);
    self->warned = self->was_being_written = false;
    self->n_failures = 0;
    self->waiting_since = 0;
    self->series_index = 0;
    GST_OBJECT_LOCK(self);
    self->n_buffers = 0;
    self->timing = (GstReticleLayout){0};
    GST_OBJECT_UNLOCK(self);
}

static void set_interrupted(GstReticleRunSrc *self, bool interrupted)
{
    GST_OBJECT_LOCK(self);
    self->interrupted = interrupted;
    g_cond_signal(&self->wake);
    GST_OBJECT_UNLOCK(self);
}

static gboolean unlock(GstBaseSrc *base)
{
    set_interrupted(GST_RETICLE_RUN_SRC(base), true);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    set_interrupted(GST_RETICLE_RUN_SRC(base), false);
    return TRUE;
}

/* Sleeps for POLL_INTERVAL. Returns false if unlock() has interrupted the sleep. */
static bool sleep_until_next_poll(GstReticleRunSrc *self)
{
    GST_OBJECT_LOCK(self);
    if (!self->interrupted)
        g_cond_wait_until(&self->wake, GST_OBJECT_GET_LOCK(self),
                          g_get_monotonic_time() + POLL_INTERVAL);
    const bool interrupted = self->interrupted;
    GST_OBJECT_UNLOCK(self);
    return !interrupted;
}

/* Whether the run is known to have all the frames that it will ever have. */
static bool is_complete(const GstReticleRunSrc *self)
{
    if (!self->is_open || self->info.warning.code != RETICLE_ERROR_NONE)
        return false;
    /* If no number of frames was planned, the only sign is that the writer closes the file. */
    return !self->info.may_grow || (self->was_being_written && !self->info.being_written);
}

/* Reads a frame from the run as it was last opened. Returns GST_FLOW_EOS past the run's end. */
static GstFlowReturn try_read(GstReticleRunSrc *self, GstReticleSeriesFrame *frame,
                              ReticleError *error)
{
    frame->number = selected_frame(self, frame->index);
    if (frame->number >= self->info.n_frames)
        return GST_FLOW_EOS;
    if (OWN_CLASS(self)->skip_gap && OWN_CLASS(self)->skip_gap(self, frame->number) > frame->number)
        return FLOW_GAP;
    if (self->last.buffer && self->last.number == frame->number) {
        frame->buffer = g_steal_pointer(&self->last.buffer);
        frame->layout = self->last.layout;
    } else {
        frame->buffer = OWN_CLASS(self)->read_frame(self, frame->number, &frame->layout, error);
    }
    if (!frame->buffer)
        return GST_FLOW_ERROR;
    if (!self->info.has_projections)
        gst_reticle_series_set_frame_row(frame->buffer, frame->number);
    return GST_FLOW_OK;
}

/* Says whether the frame `number`, for which try_read() gave `flow`, may still be written. */
static GstReticleFrameOutlook get_outlook(GstReticleRunSrc *self, guint64 number,
                                          GstFlowReturn flow, const ReticleError *error)
{
    if (flow == GST_FLOW_EOS)
        return is_complete(self) ? GST_RETICLE_FRAME_LOST : GST_RETICLE_FRAME_AWAITED;
    if (flow != GST_FLOW_ERROR || !is_absent_or_damaged(error))
        return GST_RETICLE_FRAME_LOST;
    if (OWN_CLASS(self)->get_outlook)
        return OWN_CLASS(self)->get_outlook(self, number);
    /* A writer may make room for a frame, and so count it, before it writes it. */
    if (self->n_failures < MAX_REREADS ||
        (error->code == RETICLE_ERROR_NOT_FOUND && self->info.being_written))
        return GST_RETICLE_FRAME_AWAITED;
    return GST_RETICLE_FRAME_LOST;
}

/* Like try_read(), but while following it reopens the run until the frame is there. */
static GstFlowReturn read_or_wait(GstReticleRunSrc *self, GstReticleSeriesFrame *frame,
                                  ReticleError *error)
{
    const GstClockTime timeout = settings_of(self)->follow_timeout;
    guint64 n_seen = 0;
    for (;;) {
        const GstFlowReturn flow = try_read(self, frame, error);
        if (flow == GST_FLOW_OK)
            self->n_failures = 0;
        const GstReticleFrameOutlook outlook = self->following
                                                   ? get_outlook(self, frame->number, flow, error)
                                                   : GST_RETICLE_FRAME_LOST;
        if (outlook == GST_RETICLE_FRAME_LOST) {
            self->waiting_since = 0;
            return flow;
        }
        if (flow == GST_FLOW_ERROR)
            self->n_failures++;
        /* Any new frame restarts the timeout, even one that another shard reads. */
        const gint64 now = g_get_monotonic_time();
        if (self->waiting_since == 0 || self->info.n_frames > n_seen ||
            outlook == GST_RETICLE_FRAME_GROWING)
            self->waiting_since = now;
        n_seen = MAX(n_seen, self->info.n_frames);
        GST_LOG_OBJECT(self, "waiting for frame %" G_GUINT64_FORMAT, frame->number);
        if (timeout > 0 && (GstClockTime)(now - self->waiting_since) * GST_USECOND >= timeout) {
            /* From here on the run is read like a finished one, with its errors and warning. */
            GST_INFO_OBJECT(self, "no new frame came within follow-timeout");
            self->following = false;
        }
        /* A run that stayed open would go on showing the frames that it had when it was opened. */
        close_run(self);
        const bool slept = sleep_until_next_poll(self);
        if (!open_run(self, error))
            return GST_FLOW_ERROR;
        if (!slept)
            return GST_FLOW_FLUSHING;
    }
}

/* Returns false if the frame cannot be read. `at_hand` is a frame that need not be read again, or
 * NULL. */
static bool add_to_fingerprint(GstReticleRunSrc *self, GString *fingerprint, guint64 number,
                               const GstReticleSeriesFrame *at_hand)
{
    if (at_hand && at_hand->number == number) {
        gst_reticle_fingerprint_add_frame(fingerprint, number, at_hand->buffer, &at_hand->layout);
        return true;
    }
    GstReticleLayout layout;
    ReticleError ignored;
    g_autoptr(GstBuffer) buffer = OWN_CLASS(self)->read_frame(self, number, &layout, &ignored);
    if (!buffer)
        return false;
    gst_reticle_fingerprint_add_frame(fingerprint, number, buffer, &layout);
    if (number == self->info.n_frames - 1 && number < MAX_SHORT_RUN &&
        layout.media != GST_RETICLE_MEDIA_BSLZ4) {
        gst_clear_buffer(&self->last.buffer);
        self->last = (GstReticleSeriesFrame){g_steal_pointer(&buffer), layout, number, 0};
    }
    return true;
}

/* Gives the metadata a `run-id` if it needs one, from the run's first sound frame and its last
 * frame. The last frame of a run that is being written may be unfinished, and is left out. */
static void identify_run(GstReticleRunSrc *self, const GstReticleSeriesFrame *at_hand)
{
    const GstReticleRunInfo *info = &self->info;
    if (info->has_projections || info->recording ||
        gst_structure_has_field(self->metadata, "run-id"))
        return;
    g_autoptr(GString) fingerprint = gst_reticle_fingerprint_new(info->identifiers);
    guint64 first = 0;
    while (first < MIN(info->n_frames, MAX_PROBED_FRAMES) &&
           !add_to_fingerprint(self, fingerprint, first, at_hand))
        first++;
    const bool is_final = !info->being_written && (!self->following || is_complete(self));
    if (is_final && first + 1 < info->n_frames)
        add_to_fingerprint(self, fingerprint, info->n_frames - 1, at_hand);
    if (is_final && !info->may_grow && info->warning.code == RETICLE_ERROR_NONE)
        gst_reticle_fingerprint_add_length(fingerprint, info->n_frames);
    gst_structure_set(self->metadata, "run-id", G_TYPE_STRING, fingerprint->str, NULL);
}

/* Returns the number of the frame in the buffer `index`, as a bound for the frames of the current
 * series: 0 if the frame is in an earlier series, and the limit if it is past this one. */
static guint64 bound_at(const GstReticleRunSrc *self, guint64 index)
{
    if (!self->info.recording)
        return index <= GST_RETICLE_RUN_MAX_FRAMES / self->selection.step
                   ? MIN(selected_frame(self, index), GST_RETICLE_FRAME_NUMBER_LIMIT)
                   : GST_RETICLE_FRAME_NUMBER_LIMIT;
    const GstReticleReplayFrame *frame = gst_reticle_replay_frame(&self->replay, index);
    if (!frame || frame->series > self->replay_series)
        return GST_RETICLE_FRAME_NUMBER_LIMIT;
    return frame->series == self->replay_series ? frame->number : 0;
}

/* Says in the metadata which frames of which run the series has. */
static void describe_selection(GstReticleRunSrc *self, GstStructure *metadata)
{
    const GstReticleRunInfo *info = &self->info;
    const GstBaseSrc *base = GST_BASE_SRC(self);
    GstReticleSelection selection = settings_of(self)->shards;
    selection.end = selection.stop = GST_RETICLE_FRAME_NUMBER_LIMIT;
    if (info->recording) {
        gst_reticle_copy_fields(
            metadata, gst_reticle_replay_series(&self->replay, self->replay_series)->metadata);
        selection = gst_reticle_series_selection(metadata);
    } else if (!self->following || !info->may_grow) {
        selection.end = info->n_frames + info->n_missing;
    }
    if (self->first_index > 0)
        selection.start = bound_at(self, self->first_index);
    guint64 end_index = stop_index(self);
    if (base->num_buffers >= 0)
        end_index = MIN(end_index, self->first_index + (guint64)base->num_buffers);
    selection.stop = MIN(selection.stop, bound_at(self, end_index));
    gst_reticle_series_set_selection(metadata, &selection);
}

/* Begins the series unless it has begun, and gives `layout` the frame rate. */
static void prepare_series(GstReticleRunSrc *self, GstReticleLayout *layout)
{
    layout->fps_n = self->timing.fps_n;
    layout->fps_d = self->timing.fps_d;
    update_series_index(self);
    if (self->parent.series)
        return;
    GstStructure *metadata = gst_structure_copy(self->metadata);
    gst_structure_set(metadata, "frames", G_TYPE_UINT64, self->n_buffers, NULL);
    if (!self->info.has_projections)
        describe_selection(self, metadata);
    gst_reticle_series_src_begin(&self->parent, self->info.location, metadata);
}

/* Starts a series with no frames, with the caps of the run's first sound frame. */
static bool start_empty_series(GstReticleRunSrc *self, ReticleError *error)
{
    for (guint64 number = 0; number < MIN(self->info.n_frames, MAX_PROBED_FRAMES); number++) {
        GstReticleLayout layout;
        g_autoptr(GstBuffer) buffer = OWN_CLASS(self)->read_frame(self, number, &layout, error);
        if (buffer) {
            identify_run(self, NULL);
            prepare_series(self, &layout);
            return gst_reticle_series_src_start_empty(&self->parent, &layout, error);
        }
    }
    return false;
}

/* Ends the recorded series before the one with the index `next`, those with no frames included. */
static bool end_recorded_series(GstReticleRunSrc *self, guint next, ReticleError *error)
{
    for (; self->replay_series < next; self->replay_series++) {
        const GstReticleReplaySeries *series =
            gst_reticle_replay_series(&self->replay, self->replay_series);
        if (!series->is_selected)
            continue;
        if (!self->parent.series && !start_empty_series(self, error))
            return false;
        gst_reticle_series_src_add_missing(&self->parent, series->missing_at_end);
        gst_reticle_series_src_end(&self->parent);
    }
    return true;
}

/* In a recording, goes on to the series of the buffer `next`, reports the frames that are missing
 * before it, and gives the frame its recorded number. */
static bool replay_up_to(GstReticleRunSrc *self, GstReticleSeriesFrame *frame, ReticleError *error)
{
    const GstReticleReplayFrame *recorded = gst_reticle_replay_frame(&self->replay, self->next);
    if (!recorded)
        return true;
    if (!end_recorded_series(self, recorded->series, error))
        return false;
    self->replay_series = recorded->series;
    if (self->next == 0 || self->next > self->first_index)
        gst_reticle_series_src_add_missing(&self->parent, recorded->missing_before);
    frame->number = recorded->number;
    return true;
}

/* Prepares for the series' end. `at_run_end` is false if a seek's stop position ends it early. */
static GstFlowReturn finish(GstReticleRunSrc *self, bool at_run_end, ReticleError *error)
{
    const GstReticleRunInfo *info = &self->info;
    if (!self->is_open || info->has_projections)
        return GST_FLOW_EOS;
    if (OWN_CLASS(self)->release_memory)
        OWN_CLASS(self)->release_memory(self);
    if (info->recording) {
        const guint end = at_run_end ? self->replay.series->len : 0;
        return end_recorded_series(self, end, error) ? GST_FLOW_EOS : GST_FLOW_ERROR;
    }
    /* A shard that has no frames, or only damaged ones, must still yield a projection to merge. */
    if (!self->parent.series && (self->n_buffers == 0 || self->parent.n_unreported > 0) &&
        !start_empty_series(self, error))
        return GST_FLOW_ERROR;
    if (at_run_end) {
        const guint64 n_unwritten = count_selected(self, info->n_frames + info->n_missing) -
                                    count_selected(self, info->n_frames);
        gst_reticle_series_src_add_missing(&self->parent, (gint64)n_unwritten);
    }
    return GST_FLOW_EOS;
}

/* `frame_size` is the size in bytes of the frame that was just read. */
static void prefetch(GstReticleRunSrc *self, gsize frame_size)
{
    const GstReticleRunSrcClass *klass = OWN_CLASS(self);
    if (!klass->prefetch)
        return;
    const guint64 window = CLAMP(PREFETCH_BYTES / MAX(frame_size, 1), 1, PREFETCH_FRAMES);
    const guint64 end = MIN(self->next + window, self->n_buffers);
    self->next_prefetch = MAX(self->next_prefetch, self->next);
    for (int n = 0; n < PREFETCHES_PER_FRAME && self->next_prefetch < end; n++) {
        const guint64 number = selected_frame(self, self->next_prefetch++);
        /* While following, `n_buffers` includes frames that are only planned. */
        if (number < self->info.n_frames)
            klass->prefetch(self, number, self->selection.step == 1);
    }
}

/* Counts the selected frames of the gap at the frame `number` as missing, and goes on after them.
 */
static void pass_gap(GstReticleRunSrc *self, guint64 number)
{
    const guint64 after = count_selected(self, OWN_CLASS(self)->skip_gap(self, number));
    const guint64 next = MAX(MIN(after, stop_index(self)), self->next + 1);
    gst_reticle_series_src_add_missing(&self->parent, (gint64)(next - self->next));
    self->next = next;
}

static GstFlowReturn read_next(GstReticleSeriesSrc *base, GstReticleSeriesFrame *frame,
                               ReticleError *error)
{
    GstReticleRunSrc *self = GST_RETICLE_RUN_SRC(base);
    if (self->metadata &&
        gst_reticle_layout_time(&self->timing, self->next) >= GST_BASE_SRC(self)->segment.stop)
        return finish(self, self->next >= self->n_buffers, error);

    frame->index = self->next;
    const GstFlowReturn flow = read_or_wait(self, frame, error);
    update_from_run(self);
    switch (flow) {
    case GST_FLOW_OK:
        if (!replay_up_to(self, frame, error))
            return GST_FLOW_ERROR;
        identify_run(self, frame);
        prepare_series(self, &frame->layout);
        self->next++;
        prefetch(self, gst_buffer_get_size(frame->buffer));
        return GST_FLOW_OK;
    case FLOW_GAP:
        pass_gap(self, frame->number);
        return GST_FLOW_OK;
    case GST_FLOW_EOS:
        return finish(self, true, error);
    case GST_FLOW_ERROR:
        if (!self->is_open || self->info.has_projections || !is_absent_or_damaged(error))
            return GST_FLOW_ERROR;
        ReticleError cause;
        if (!replay_up_to(self, frame, &cause)) {
            *error = cause;
            return GST_FLOW_ERROR;
        }
        self->next++;
        return GST_RETICLE_FLOW_DAMAGED;
    default:
        return flow;
    }
}

static gboolean is_seekable(GstBaseSrc *base)
{
    return TRUE;
}

static gboolean do_seek(GstBaseSrc *base, GstSegment *segment)
{
    GstReticleRunSrc *self = GST_RETICLE_RUN_SRC(base);
    segment->time = segment->start;
    /* The limit is past the end of any run, and keeps selected_frame() from overflowing. */
    self->next = MIN(gst_reticle_layout_frame_at(&self->timing, segment->position),
                     GST_RETICLE_RUN_MAX_FRAMES / self->selection.step + 1);
    self->next_prefetch = self->first_index = self->next;
    const GstReticleReplayFrame *recorded = gst_reticle_replay_frame(&self->replay, self->next);
    self->replay_series = 0;
    if (self->next > 0 && self->info.recording)
        self->replay_series = recorded ? recorded->series : self->replay.series->len;
    GST_DEBUG_OBJECT(self, "reading from frame %" G_GUINT64_FORMAT,
                     selected_frame(self, self->next));
    gst_reticle_series_src_discard(&self->parent);
    return TRUE;
}

/* Converts between GST_FORMAT_TIME and GST_FORMAT_DEFAULT, which counts buffers. Returns false for
 * any other format. A negative value means "unknown", and is kept. */
static bool convert(const GstReticleLayout *timing, GstFormat from, gint64 value, GstFormat to,
                    gint64 *result)
{
    if ((from != GST_FORMAT_DEFAULT && from != GST_FORMAT_TIME) ||
        (to != GST_FORMAT_DEFAULT && to != GST_FORMAT_TIME))
        return false;
    if (from == to || value < 0)
        *result = value;
    else if (to == GST_FORMAT_TIME)
        *result = (gint64)gst_reticle_layout_time(timing, (guint64)value);
    else
        *result = (gint64)gst_reticle_layout_frame_at(timing, (GstClockTime)value);
    return true;
}

/* Returns the time at which a seek puts one end of the segment, which is now at `current`. Returns
 * GST_CLOCK_TIME_NONE for an open end. */
static GstClockTime seek_target(GstSeekType type, gint64 time, GstClockTime current,
                                GstClockTime duration)
{
    if (type == GST_SEEK_TYPE_SET)
        return (GstClockTime)time;
    if (type == GST_SEEK_TYPE_END && GST_CLOCK_TIME_IS_VALID(duration))
        return (GstClockTime)MAX((gint64)duration + MIN(time, 0), 0);
    return current;
}

/* GstBaseSrc flushes before it finds that it cannot do a seek, which would lose the frames on their
 * way downstream. A seek is therefore checked before GstBaseSrc sees it. */
static bool is_impossible_seek(GstReticleRunSrc *self, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) != GST_EVENT_SEEK)
        return false;
    double rate;
    GstFormat format;
    GstSeekFlags flags;
    GstSeekType start_type, stop_type;
    gint64 start, stop;
    gst_event_parse_seek(event, &rate, &format, &flags, &start_type, &start, &stop_type, &stop);
    GST_OBJECT_LOCK(self);
    const GstReticleLayout timing = self->timing;
    const GstSegment segment = GST_BASE_SRC(self)->segment;
    const guint64 n_buffers = self->n_buffers;
    GST_OBJECT_UNLOCK(self);
    if (rate < 0 || (flags & GST_SEEK_FLAG_INSTANT_RATE_CHANGE) ||
        (format != GST_FORMAT_TIME && format != GST_FORMAT_DEFAULT))
        return true;
    /* GstBaseSrc takes a position from the end for one from the start when it converts formats. */
    if (format == GST_FORMAT_DEFAULT &&
        (start_type == GST_SEEK_TYPE_END || stop_type == GST_SEEK_TYPE_END))
        return true;
    /* A seek before the start waits for the run to be opened, and flushes nothing. */
    if (format == GST_FORMAT_DEFAULT && n_buffers == 0)
        return GST_BASE_SRC_IS_STARTED(self);
    convert(&timing, format, start, GST_FORMAT_TIME, &start);
    convert(&timing, format, stop, GST_FORMAT_TIME, &stop);
    const GstClockTime duration =
        n_buffers > 0 ? gst_reticle_layout_time(&timing, n_buffers) : GST_CLOCK_TIME_NONE;
    const GstClockTime first = seek_target(start_type, start, segment.start, duration);
    const GstClockTime end = seek_target(stop_type, stop, segment.stop, duration);
    return GST_CLOCK_TIME_IS_VALID(first) && first > end;
}

static gboolean handle_event(GstBaseSrc *base, GstEvent *event)
{
    if (is_impossible_seek(GST_RETICLE_RUN_SRC(base), event))
        return FALSE;
    return GST_BASE_SRC_CLASS(gst_reticle_run_src_parent_class)->event(base, event);
}

/* A seek that is sent to the element itself does not pass through handle_event(). */
static gboolean send_event(GstElement *element, GstEvent *event)
{
    if (!is_impossible_seek(GST_RETICLE_RUN_SRC(element), event))
        return GST_ELEMENT_CLASS(gst_reticle_run_src_parent_class)->send_event(element, event);
    gst_event_unref(event);
    return FALSE;
}

static gboolean query(GstBaseSrc *base, GstQuery *query)
{
    GstReticleRunSrc *self = GST_RETICLE_RUN_SRC(base);
    GST_OBJECT_LOCK(self);
    const GstReticleLayout timing = self->timing;
    const guint64 n_buffers = self->n_buffers;
    GST_OBJECT_UNLOCK(self);

    GstFormat from, to;
    gint64 value, result;
    if (n_buffers > 0 && GST_QUERY_TYPE(query) == GST_QUERY_DURATION) {
        gst_query_parse_duration(query, &to, NULL);
        if (convert(&timing, GST_FORMAT_DEFAULT, (gint64)n_buffers, to, &result)) {
            gst_query_set_duration(query, to, result);
            return TRUE;
        }
    } else if (n_buffers > 0 && GST_QUERY_TYPE(query) == GST_QUERY_CONVERT) {
        gst_query_parse_convert(query, &from, &value, &to, NULL);
        if (convert(&timing, from, value, to, &result)) {
            gst_query_set_convert(query, from, value, to, result);
            return TRUE;
        }
    }
    return GST_BASE_SRC_CLASS(gst_reticle_run_src_parent_class)->query(base, query);
}

static void finalize(GObject *object)
{
    g_cond_clear(&GST_RETICLE_RUN_SRC(object)->wake);
    G_OBJECT_CLASS(gst_reticle_run_src_parent_class)->finalize(object);
}

static void gst_reticle_run_src_class_init(GstReticleRunSrcClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {g_param_spec_string("shard", "Shard",
                             "I/N reads every N-th frame, from the I-th; mpi takes I and N from "
                             "the MPI job",
                             NULL, flags),
         GST_RETICLE_MEMBER(GstReticleRunSrcSettings, shard)},
        {g_param_spec_uint64("first-frame", "First frame", "The frame to start at, counted from 0",
                             0, G_MAXUINT64, 0, flags),
         GST_RETICLE_MEMBER(GstReticleRunSrcSettings, first_frame)},
        {g_param_spec_uint("frame-step", "Frame step", "Read every N-th frame", 1, G_MAXUINT, 1,
                           flags),
         GST_RETICLE_MEMBER(GstReticleRunSrcSettings, frame_step)},
        {g_param_spec_boolean("follow", "Follow",
                              "Wait for the frames of a run that is still being written", FALSE,
                              flags),
         GST_RETICLE_MEMBER(GstReticleRunSrcSettings, follow)},
        {g_param_spec_uint64(
             "follow-timeout", "Follow timeout",
             "Nanoseconds with no new frame after which a followed run ends (0 = never)", 0,
             G_MAXUINT64, 30 * GST_SECOND, flags),
         GST_RETICLE_MEMBER(GstReticleRunSrcSettings, follow_timeout)},
        {0},
    };
    gst_reticle_properties_install(
        klass, &(GstReticlePropertyTable){.size = sizeof(GstReticleRunSrcSettings),
                                          .properties = properties,
                                          .check = check_settings});
    G_OBJECT_CLASS(klass)->finalize = finalize;
    GST_ELEMENT_CLASS(klass)->send_event = send_event;

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->unlock = unlock;
    base_class->unlock_stop = unlock_stop;
    base_class->is_seekable = is_seekable;
    base_class->do_seek = do_seek;
    base_class->event = handle_event;
    base_class->query = query;

    GstReticleSeriesSrcClass *series_class = GST_RETICLE_SERIES_SRC_CLASS(klass);
    series_class->open = open_source;
    series_class->read = read_next;
    series_class->close = close_source;
}

static void gst_reticle_run_src_init(GstReticleRunSrc *self)
{
    g_cond_init(&self->wake);
}
