/**
 * SECTION:element-mpigather
 *
 * Gathers the results of every rank's frames on rank 0, in the order of the run. Rank 0 outputs an
 * empty buffer for each frame, with that frame's metas, and the other ranks output nothing. The
 * pixels stay where they were read. If one rank fails or is stopped, all ranks fail.
 *
 * |[
 * mpirun -n 4 gst-launch-1.0 -q hdf5src location=run_master.h5 shard=mpi ! spotfind ! \
 *     mpigather ! hdf5sink location=scan.h5
 * ]|
 */
#include "base/errors.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "elements.h"
#include "meta/frameresults.h"
#include "meta/series.h"
#include "ranks.h"

/* A rank sends its records in batches of this many. It never runs more than two batches ahead of
 * the slowest rank, which bounds the memory of rank 0. */
#define BATCH_SIZE 32

/* The rows at which the events of a series are sorted in, before and after all its frames. */
#define ROW_OF_START (-2)
#define ROW_BEFORE_FRAMES (-1)
#define ROW_AFTER_FRAMES (G_MAXINT64 - 1)
#define ROW_OF_END G_MAXINT64

static const RunPosition end_of_run = {G_MAXINT64, G_MAXINT64};

/* What rank 0 has yet to output: one of its own events, or a record of any rank. A record is a
 * structure named "frame", with a field for each meta, or one named "missing". */
typedef struct {
    RunPosition position;
    GstEvent *event;
    GstStructure *record;
} Item;

G_DECLARE_FINAL_TYPE(GstMpiGather, gst_mpi_gather, GST, MPI_GATHER, GstElement)

struct _GstMpiGather {
    GstElement parent;
    GstPad *sinkpad, *srcpad;
    gint interrupted; /* atomic; ends any wait for the other ranks */

    /* These last from start() to stop(). */
    Ranks *ranks; /* NULL once this rank has finished or failed */
    GstReticleWatch watch;
    GstReticleSelection selection; /* of the current series */
    RunPosition position;          /* of this rank's last frame or series event */
    RunPosition sent;              /* `position` when the last batch was sent */
    GString *batch;                /* a line for each record that is not yet sent */
    guint n_batched;

    /* For rank 0. */
    GArray *pending;     /* of Item */
    guint64 first_frame; /* the field `frame` of the current input's first frame */
    guint64 next_frame;
};

GST_RETICLE_ELEMENT_DEFINE(mpigather, GstMpiGather, gst_mpi_gather, GST_TYPE_ELEMENT)
#define GST_CAT_DEFAULT debug_category

static void item_clear(gpointer data)
{
    Item *item = data;
    gst_clear_event(&item->event);
    gst_clear_structure(&item->record);
}

static gint compare_items(gconstpointer a, gconstpointer b)
{
    return run_position_compare(((const Item *)a)->position, ((const Item *)b)->position);
}

static bool is_root(const GstMpiGather *self)
{
    return ranks_own(self->ranks) == 0;
}

static void leave_job(GstMpiGather *self, bool finished)
{
    if (self->ranks)
        ranks_leave(g_steal_pointer(&self->ranks), finished);
}

/* Rank 0: output */

static guint64 get_number(const GstStructure *record, const char *field)
{
    guint64 number = 0;
    gst_structure_get_uint64(record, field, &number);
    return number;
}

typedef struct {
    GstBuffer *buffer;
    guint64 frame;
} Output;

static gboolean attach_meta(GQuark name, const GValue *value, gpointer data)
{
    const Output *output = data;
    if (!GST_VALUE_HOLDS_STRUCTURE(value) || !gst_meta_get_info(g_quark_to_string(name)))
        return TRUE;
    GstStructure *fields = gst_custom_meta_get_structure(
        gst_buffer_add_custom_meta(output->buffer, g_quark_to_string(name)));
    gst_reticle_copy_fields(fields, gst_value_get_structure(value));
    if (gst_structure_has_field(fields, "frame"))
        gst_structure_set(fields, "frame", G_TYPE_UINT64, output->frame, "pts", G_TYPE_UINT64,
                          GST_BUFFER_PTS(output->buffer), NULL);
    return TRUE;
}

/* A source's index starts again with each input, and `frame` goes on. */
static GstFlowReturn push_record(GstMpiGather *self, const GstStructure *record)
{
    gint64 n_missing;
    if (gst_structure_get_int64(record, "missing", &n_missing)) {
        gst_pad_push_event(self->srcpad, gst_reticle_frames_missing_new(n_missing));
        return GST_FLOW_OK;
    }
    const guint64 index = get_number(record, "index");
    if (self->first_frame + index < self->next_frame)
        self->first_frame = self->next_frame - index;
    Output output = {gst_buffer_new(), self->first_frame + index};
    self->next_frame = output.frame + 1;
    GST_BUFFER_PTS(output.buffer) = get_number(record, "pts");
    GST_BUFFER_OFFSET(output.buffer) = index;
    gst_structure_foreach(record, attach_meta, &output);
    return gst_pad_push(self->srcpad, output.buffer);
}

static bool add_received(GstMpiGather *self, const char *text, ReticleError *error)
{
    g_auto(GStrv) lines = g_strsplit(text, "\n", 0);
    for (char **line = lines; *line && **line; line++) {
        Item item = {.record = gst_structure_from_string(*line, NULL)};
        if (!item.record)
            return RETICLE_FAIL(error, DAMAGED, "another rank's result cannot be read");
        gst_structure_get(item.record, "series", G_TYPE_INT64, &item.position.series, "row",
                          G_TYPE_INT64, &item.position.row, NULL);
        g_array_append_val(self->pending, item);
    }
    return true;
}

/* Outputs the items up to `limit`, before which no rank has any more. The sort is stable. */
static GstFlowReturn push_pending(GstMpiGather *self, RunPosition limit)
{
    g_array_sort(self->pending, compare_items);
    GstFlowReturn flow = GST_FLOW_OK;
    guint n = 0;
    for (; n < self->pending->len && flow == GST_FLOW_OK; n++) {
        Item *item = &g_array_index(self->pending, Item, n);
        if (run_position_compare(item->position, limit) > 0)
            break;
        if (item->event)
            gst_pad_push_event(self->srcpad, g_steal_pointer(&item->event));
        else
            flow = push_record(self, item->record);
        /* Even if downstream wants no more, the other ranks need this one in every round. */
        if (flow == GST_FLOW_EOS)
            flow = GST_FLOW_OK;
    }
    g_array_remove_range(self->pending, 0, n);
    return flow;
}

/* All ranks: input */

/* Sends the batch, and takes part in further rounds until the slowest rank has reached `wanted`. */
static GstFlowReturn send_batch(GstMpiGather *self, RunPosition wanted)
{
    GstFlowReturn flow;
    RunPosition slowest;
    do {
        ReticleError error;
        const char *received;
        flow = ranks_collect(self->ranks, self->position, self->batch->str, &slowest, &received,
                             &error);
        g_string_truncate(self->batch, 0);
        if (flow == GST_FLOW_OK && is_root(self) && !add_received(self, received, &error))
            flow = GST_FLOW_ERROR;
        if (flow == GST_FLOW_ERROR)
            gst_reticle_post_error(self, &error);
        if (flow == GST_FLOW_OK)
            flow = push_pending(self, slowest);
    } while (flow == GST_FLOW_OK && run_position_compare(slowest, wanted) < 0);
    self->n_batched = 0;
    self->sent = self->position;
    if (flow != GST_FLOW_OK)
        leave_job(self, false);
    return flow;
}

/* Takes ownership of `record`, which belongs at the rank's present position. */
static void add_record(GstMpiGather *self, GstStructure *record)
{
    self->n_batched++;
    if (is_root(self)) {
        const Item item = {self->position, NULL, record};
        g_array_append_val(self->pending, item);
        return;
    }
    gst_structure_set(record, "series", G_TYPE_INT64, self->position.series, "row", G_TYPE_INT64,
                      self->position.row, NULL);
    g_autofree char *text = gst_structure_serialize(record, GST_SERIALIZE_FLAG_NONE);
    g_string_append_c(g_string_append(self->batch, text), '\n');
    gst_structure_free(record);
}

/* Takes ownership of `event`. Every rank has the same events, so only those of rank 0 are kept. */
static void add_event(GstMpiGather *self, gint64 row, GstEvent *event)
{
    const Item item = {{self->position.series, row}, event, NULL};
    if (is_root(self))
        g_array_append_val(self->pending, item);
    else
        gst_event_unref(event);
}

/* Copies the frame's number, and each meta that is an analyser's result. */
static gboolean copy_meta(GstBuffer *buffer, GstMeta **meta, gpointer record)
{
    if (!gst_meta_info_is_custom((*meta)->info))
        return TRUE;
    const GstStructure *fields = gst_custom_meta_get_structure((GstCustomMeta *)*meta);
    if (gst_structure_has_field(fields, "frame") || gst_structure_has_field(fields, "frame-id"))
        gst_structure_set(record, g_type_name((*meta)->info->type), GST_TYPE_STRUCTURE, fields,
                          NULL);
    return TRUE;
}

/* A shard's source counts and times only its own frames. The record has the index and the time that
 * one source of the whole run would give. */
static GstStructure *describe_frame(const GstMpiGather *self, GstBuffer *buffer)
{
    const guint64 shard = self->selection.shard, n_shards = self->selection.n_shards;
    const guint64 index = GST_BUFFER_OFFSET_IS_VALID(buffer) ? GST_BUFFER_OFFSET(buffer) : 0;
    GstClockTime pts = GST_BUFFER_PTS(buffer);
    if (GST_CLOCK_TIME_IS_VALID(pts) && GST_BUFFER_DURATION_IS_VALID(buffer))
        pts += gst_util_uint64_scale(GST_BUFFER_DURATION(buffer), shard, n_shards);
    GstStructure *record = gst_structure_new(
        "frame", "index", G_TYPE_UINT64, index * n_shards + shard, "pts", G_TYPE_UINT64, pts, NULL);
    gst_buffer_foreach_meta(buffer, copy_meta, record);
    return record;
}

static GstFlowReturn chain(GstPad *pad, GstObject *parent, GstBuffer *given)
{
    GstMpiGather *self = GST_MPI_GATHER(parent);
    g_autoptr(GstBuffer) buffer = given;
    if (!self->ranks) {
        ReticleError error;
        reticle_error_set(&error, RETICLE_ERROR_INVALID,
                          "this rank has left the MPI job, so it takes no frame after the stream's "
                          "end or a flush");
        return gst_reticle_post_error(self, &error);
    }
    /* Positions must rise, also for a source that does not say where it found a frame. */
    const guint64 row =
        gst_reticle_series_frame_row(buffer, gst_reticle_series_frame_number(buffer, 0));
    self->position.row =
        MAX(self->position.row + 1, (gint64)MIN(row, GST_RETICLE_FRAME_NUMBER_LIMIT));
    add_record(self, describe_frame(self, buffer));
    return self->n_batched < BATCH_SIZE ? GST_FLOW_OK : send_batch(self, self->sent);
}

static void add_missing(GstMpiGather *self, gint64 n_missing)
{
    if (n_missing != 0)
        add_record(self, gst_structure_new("missing", "missing", G_TYPE_INT64, n_missing, NULL));
}

/* Downstream sees the series of all shards together. */
static void start_series(GstMpiGather *self, const GstStructure *given)
{
    self->selection = gst_reticle_series_selection(given);
    self->position = (RunPosition){self->position.series + 1, ROW_BEFORE_FRAMES};
    GstReticleSelection whole = self->selection;
    whole.shard = 0;
    whole.n_shards = 1;
    GstStructure *metadata = gst_structure_copy(given);
    gst_reticle_series_set_selection(metadata, &whole);
    gst_structure_remove_field(metadata, "frames");
    add_event(self, ROW_OF_START, gst_reticle_series_start_new(metadata));
}

static void take_series_event(GstMpiGather *self, GstEvent *event)
{
    gint64 gap;
    guint64 n_missing;
    if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        start_series(self, gst_event_get_structure(event));
    } else if (gst_reticle_frames_missing_parse(event, &gap)) {
        add_missing(self, gap);
    } else if (gst_reticle_series_end_parse(event, &n_missing)) {
        const gint64 last_row = self->position.row;
        self->position.row = ROW_AFTER_FRAMES;
        add_missing(self, (gint64)MIN(n_missing, GST_RETICLE_FRAME_NUMBER_LIMIT));
        add_event(self, ROW_OF_END, gst_reticle_series_end_new(0));
        self->position.row = last_row;
    }
}

/* Takes part in rounds until every rank has ended, unless this rank's stream ended in an error. */
static void end_stream(GstMpiGather *self)
{
    if (!self->ranks)
        return;
    if (!is_root(self))
        gst_pad_push_event(self->srcpad,
                           gst_event_new_custom(GST_EVENT_CUSTOM_DOWNSTREAM,
                                                gst_structure_new_empty(GST_RETICLE_ELSEWHERE)));
    self->position = end_of_run;
    leave_job(self, !gst_reticle_watch_failed(&self->watch) &&
                        send_batch(self, end_of_run) == GST_FLOW_OK);
}

/* The output has caps and a segment of its own, whatever those of the frames are. */
static gboolean start_output(GstMpiGather *self, GstEvent *stream_start)
{
    if (gst_pad_has_current_caps(self->srcpad)) {
        gst_event_unref(stream_start);
        return TRUE;
    }
    g_autoptr(GstCaps) caps = gst_pad_get_pad_template_caps(self->srcpad);
    GstSegment segment;
    gst_segment_init(&segment, GST_FORMAT_TIME);
    return gst_pad_push_event(self->srcpad, stream_start) && gst_pad_set_caps(self->srcpad, caps) &&
           gst_pad_push_event(self->srcpad, gst_event_new_segment(&segment));
}

static gboolean sink_event(GstPad *pad, GstObject *parent, GstEvent *event)
{
    GstMpiGather *self = GST_MPI_GATHER(parent);
    gst_reticle_watch_event(&self->watch, event);
    switch (GST_EVENT_TYPE(event)) {
    case GST_EVENT_STREAM_START:
        return start_output(self, event);
    case GST_EVENT_FLUSH_START:
        g_atomic_int_set(&self->interrupted, TRUE);
        break;
    case GST_EVENT_FLUSH_STOP:
        /* The other ranks have not moved with this one. */
        leave_job(self, false);
        break;
    case GST_EVENT_EOS:
        end_stream(self);
        break;
    default:
        if (self->ranks && GST_EVENT_IS_SERIALIZED(event))
            take_series_event(self, event);
        gst_event_unref(event);
        return TRUE;
    }
    return gst_pad_event_default(pad, parent, event);
}

static bool start(GstMpiGather *self, ReticleError *error)
{
    g_atomic_int_set(&self->interrupted, FALSE);
    self->selection = gst_reticle_series_selection(NULL);
    self->position = self->sent = (RunPosition){0, ROW_BEFORE_FRAMES};
    self->n_batched = 0;
    self->first_frame = self->next_frame = 0;
    if (!gst_reticle_settings_start(self, error))
        return false;
    self->ranks = ranks_join(&self->interrupted, error);
    if (!self->ranks)
        return false;
    GST_INFO_OBJECT(self, "joined the job as rank %d of %d", ranks_own(self->ranks),
                    ranks_count(self->ranks));
    self->batch = g_string_new(NULL);
    self->pending = g_array_new(FALSE, FALSE, sizeof(Item));
    g_array_set_clear_func(self->pending, item_clear);
    gst_reticle_watch_start(&self->watch, self->sinkpad);
    return true;
}

static void stop(GstMpiGather *self)
{
    leave_job(self, false);
    gst_reticle_watch_stop(&self->watch);
    if (self->batch)
        g_string_free(g_steal_pointer(&self->batch), TRUE);
    g_clear_pointer(&self->pending, g_array_unref);
    gst_reticle_settings_stop(self);
}

static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstMpiGather *self = GST_MPI_GATHER(element);
    ReticleError error;
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    /* The parent class waits for the streaming thread, which may be waiting for other ranks. */
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        g_atomic_int_set(&self->interrupted, TRUE);
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_mpi_gather_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        stop(self);
    return result;
}

static void gst_mpi_gather_class_init(GstMpiGatherClass *klass)
{
    /* The element has no properties, but starts and stops through the table like every other. */
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){0});
    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "MPI gatherer", "Filter/Network/Video",
        "Gathers the results of all MPI ranks' frames onto rank 0", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, "ANY");
    gst_reticle_add_pad_template(klass, GST_PAD_SRC, GST_RETICLE_RESULTS_CAPS);
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    gst_reticle_metas_init();
}

static GstPad *add_pad(GstMpiGather *self, const char *name)
{
    GstPad *pad =
        gst_pad_new_from_template(gst_element_get_pad_template(GST_ELEMENT(self), name), name);
    gst_element_add_pad(GST_ELEMENT(self), pad);
    return pad;
}

static void gst_mpi_gather_init(GstMpiGather *self)
{
    self->sinkpad = add_pad(self, "sink");
    self->srcpad = add_pad(self, "src");
    gst_pad_set_chain_function(self->sinkpad, chain);
    gst_pad_set_event_function(self->sinkpad, sink_event);
}
