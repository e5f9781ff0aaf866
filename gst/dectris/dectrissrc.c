/**
 * SECTION:element-dectrissrc
 *
 * Receives the SIMPLON stream of a DECTRIS detector, version 1 or 2. Frames that arrive as
 * bitshuffle + LZ4 are output still compressed, and all others decoded. At the end of each series
 * it posts a message named `dectrissrc` with the counts of that series' frames. With `forward-uri`,
 * a thread of its own passes every message on, however slow the rest of the pipeline is.
 *
 * |[
 * gst-launch-1.0 dectrissrc uri=tcp://eiger:31001 num-series=1 ! framefold ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include "assembler.h"
#include "base/errors.h"
#include "elements.h"
#include "parse.h"
#include "relay.h"

typedef struct {
    GstReticleSeriesSrcSettings parent;
    const char *uri, *channel, *forward_uri;
    guint num_series, queue_size;
    guint64 series_timeout, stop_timeout; /* nanoseconds */
    guint64 max_backlog;                  /* bytes */
    bool subscribe;
} Settings;

static const char *const counter_properties[N_COUNTERS] = {
    "frames-received", "frames-missing", "frames-repeated", "frames-damaged", "messages-stray"};

G_DECLARE_FINAL_TYPE(GstDectrisSrc, gst_dectris_src, GST, DECTRIS_SRC, GstReticleSeriesSrc)

struct _GstDectrisSrc {
    GstReticleSeriesSrc parent;
    Relay *relay;
    Assembler assembler;

    /* Under the object lock. */
    guint64 n_left_over; /* messages that the tracker had when the analysis ended */
    bool has_sent_eos;

    /* These last from open() to close(). */
    Tracker *tracker;
    gint64 activity_time; /* of the last message that was no stray, in microseconds */
    bool input_ended, has_reported_end;
    ReticleError damage; /* of the last message; it is raised after that message's steps */
};

GST_RETICLE_ELEMENT_DEFINE(dectrissrc, GstDectrisSrc, gst_dectris_src, GST_TYPE_RETICLE_SERIES_SRC)
#define GST_CAT_DEFAULT debug_category

static const Settings *settings_of(const GstDectrisSrc *self)
{
    return self->parent.settings;
}

/* Reports at the end of the stream */

/* Sets `error` and returns true if a message may have failed to reach the receiver. */
static bool describe_forwarding_loss(GstDectrisSrc *self, ReticleError *error)
{
    const char *forward_uri = settings_of(self)->forward_uri;
    const RelayCounts counts = relay_counts(self->relay);
    if (!forward_uri || (counts.lost == 0 && !counts.was_cut))
        return false;
    static const char cut[] = "the detector was still sending after stop-timeout, so messages that "
                              "were on their way from it may be lost";
    if (counts.lost == 0)
        reticle_error_set(error, RETICLE_ERROR_WRITE,
                          "%s: %" G_GUINT64_FORMAT " messages were forwarded, but %s", forward_uri,
                          counts.received, cut);
    else
        reticle_error_set(error, RETICLE_ERROR_WRITE,
                          "%s: %" G_GUINT64_FORMAT " of %" G_GUINT64_FORMAT
                          " messages were not forwarded, because no receiver took them%s%s",
                          forward_uri, counts.lost, counts.received, counts.was_cut ? "; " : "",
                          counts.was_cut ? cut : "");
    return true;
}

/* Warns, once the relay has finished, of the messages that were taken and not analysed. */
static void report_end(GstDectrisSrc *self)
{
    if (self->has_reported_end)
        return;
    self->has_reported_end = true;
    assembler_report_strays(&self->assembler);
    guint64 n_in_tracker = 0;
    tracker_stop(self->tracker);
    for (Step *step; (step = tracker_pop(self->tracker)); step_free(step))
        n_in_tracker += step->message != NULL;
    GST_OBJECT_LOCK(self);
    self->n_left_over = n_in_tracker;
    GST_OBJECT_UNLOCK(self);

    const Settings *settings = settings_of(self);
    const RelayCounts counts = relay_counts(self->relay);
    if (counts.skipped > 0)
        ASSEMBLER_WARN(&self->assembler,
                       "%" G_GUINT64_FORMAT " messages were not analysed, because of max-backlog",
                       counts.skipped);
    /* A PUB socket sends to every subscriber, so a subscriber takes nothing from anyone. */
    const guint64 n_left_over = counts.left_over + n_in_tracker;
    if (n_left_over > 0 && !settings->subscribe)
        ASSEMBLER_WARN(
            &self->assembler,
            "%" G_GUINT64_FORMAT " more messages had been taken from the detector when the stream "
            "ended, and were %s%s",
            n_left_over, settings->forward_uri ? "not analysed" : "dropped",
            counts.was_cut && !settings->forward_uri ? ", with any that were on their way" : "");
}

/* Reading */

/* Parses a message and gives it to the tracker. A damaged message still opens or closes a series if
 * that much of it can be read. */
static void push_message(GstDectrisSrc *self, const GPtrArray *parts, guint connection)
{
    const Settings *settings = settings_of(self);
    ReticleError error;
    Message *message = g_new(Message, 1);
    if (message_parse(message, parts, settings->channel, &error) &&
        message->kind == MESSAGE_IMAGE) {
        message->buffer = array_to_frame(&message->array, &self->parent.pool,
                                         &self->assembler.codec, &message->layout, &error);
        message->is_damaged = !message->buffer;
    }
    message->connection = connection;
    GST_LOG_OBJECT(self, "%s message of %u parts, series %s", message_kind_name(message),
                   parts->len, GST_STR_NULL(message->series));
    if (message->is_damaged) {
        if (message->frame >= 0)
            reticle_error_prefix(&error, "frame %" G_GINT64_FORMAT, message->frame);
        else if (message->kind == MESSAGE_START)
            reticle_error_prefix(&error, "the start of series %s", message->series);
        else if (self->assembler.series.name)
            reticle_error_prefix(&error, "the message before or of frame %" G_GUINT64_FORMAT,
                                 self->assembler.series.next_frame);
        reticle_error_prefix(&error, "%s", settings->uri);
        self->damage = error;
    }
    if (tracker_push(self->tracker, message))
        self->activity_time = g_get_monotonic_time();
}

/* Waits for a message, a silence or the end of the input, and tells the tracker. */
static GstFlowReturn feed_tracker(GstDectrisSrc *self)
{
    g_autoptr(GPtrArray) parts = NULL;
    guint connection;
    switch (relay_receive(self->relay, self->activity_time, tracker_timeout(self->tracker), &parts,
                          &connection)) {
    case RELAY_MESSAGE:
        push_message(self, parts, connection);
        break;
    case RELAY_SILENCE:
        tracker_time_out(self->tracker);
        break;
    case RELAY_ENDED:
        tracker_stop(self->tracker);
        self->input_ended = true;
        break;
    case RELAY_INTERRUPTED:
        return GST_FLOW_FLUSHING;
    }
    return GST_FLOW_OK;
}

/* Ends the stream once the relay has finished, so that its report precedes the EOS. A loss in
 * forwarding is only a warning here, because an error would make the elements downstream discard a
 * sound result. The error follows when the element stops. */
static GstFlowReturn finish_stream(GstDectrisSrc *self, bool waits_for_receiver)
{
    if (!relay_finish(self->relay, waits_for_receiver))
        return GST_FLOW_FLUSHING;
    ReticleError loss;
    if (!self->has_reported_end && describe_forwarding_loss(self, &loss))
        gst_reticle_post_warning(self, &loss);
    report_end(self);
    return GST_FLOW_EOS;
}

static GstFlowReturn flow_of_error(const ReticleError *error)
{
    return error->code == RETICLE_ERROR_DAMAGED ? GST_RETICLE_FLOW_DAMAGED : GST_FLOW_ERROR;
}

static GstFlowReturn read_stream(GstReticleSeriesSrc *base, GstReticleSeriesFrame *frame,
                                 ReticleError *error)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    const guint num_series = settings_of(self)->num_series;
    if (num_series > 0 && self->assembler.n_closed >= num_series)
        return finish_stream(self, true);
    g_autoptr(Step) step = tracker_pop(self->tracker);
    if (step)
        return assembler_take_step(&self->assembler, step, frame, error) ? GST_FLOW_OK
                                                                         : flow_of_error(error);
    if (self->damage.code != RETICLE_ERROR_NONE) {
        *error = self->damage;
        self->damage.code = RETICLE_ERROR_NONE;
        return flow_of_error(error);
    }
    return self->input_ended ? finish_stream(self, false) : feed_tracker(self);
}

/* The tracker counts a skipped image as missing, by its number. */
static void skipped(GstReticleSeriesSrc *base)
{
    assembler_count_damaged(&GST_DECTRIS_SRC(base)->assembler);
}

/* Life cycle */

/* GstBaseSrc ends the stream at `num-buffers` without calling read() again. After an EOS for any
 * other reason that read() did not choose, such as an error, forwarding goes on until the stop. */
static GstPadProbeReturn on_event(GstPad *pad, GstPadProbeInfo *info, gpointer data)
{
    GstDectrisSrc *self = data;
    if (GST_EVENT_TYPE(GST_PAD_PROBE_INFO_EVENT(info)) != GST_EVENT_EOS)
        return GST_PAD_PROBE_OK;
    if (GST_BASE_SRC(self)->num_buffers_left == 0)
        finish_stream(self, false);
    GST_OBJECT_LOCK(self);
    self->has_sent_eos = true;
    GST_OBJECT_UNLOCK(self);
    return GST_PAD_PROBE_OK;
}

/* GstBaseSrc would obey an application's EOS at once, and lose the frames that have already been
 * taken from the detector. The relay disconnects instead, and read() ends after the last of them.
 */
static gboolean send_event(GstElement *element, GstEvent *event)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(element);
    GST_OBJECT_LOCK(self);
    const bool is_reading = GST_STATE(self) == GST_STATE_PLAYING && !self->has_sent_eos;
    GST_OBJECT_UNLOCK(self);
    if (GST_EVENT_TYPE(event) == GST_EVENT_EOS && is_reading && relay_disconnect(self->relay)) {
        gst_event_unref(event);
        return TRUE;
    }
    return GST_ELEMENT_CLASS(gst_dectris_src_parent_class)->send_event(element, event);
}

static bool open_stream(GstReticleSeriesSrc *base, ReticleError *error)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    const Settings *settings = settings_of(self);
    assembler_start(&self->assembler, base, settings->uri);
    GST_OBJECT_LOCK(self);
    self->n_left_over = 0;
    self->has_sent_eos = false;
    GST_OBJECT_UNLOCK(self);
    self->input_ended = self->has_reported_end = false;
    self->damage.code = RETICLE_ERROR_NONE;
    self->tracker = tracker_new(settings->series_timeout);
    GST_INFO_OBJECT(self, "connecting to %s, and forwarding to %s", settings->uri,
                    settings->forward_uri ? settings->forward_uri : "nobody");
    const RelayOptions options = {.connection = {.uri = settings->uri,
                                                 .forward_uri = settings->forward_uri,
                                                 .subscribe = settings->subscribe,
                                                 .queue_size = (int)settings->queue_size},
                                  .max_backlog = settings->max_backlog,
                                  .stop_timeout = settings->stop_timeout};
    return relay_start(self->relay, &options, error);
}

static void close_stream(GstReticleSeriesSrc *base)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    relay_stop(self->relay);
    report_end(self);
    ReticleError loss;
    if (describe_forwarding_loss(self, &loss))
        gst_reticle_post_error(self, &loss);
    g_clear_pointer(&self->tracker, tracker_free);
    assembler_stop(&self->assembler);
}

static gboolean unlock(GstBaseSrc *base)
{
    relay_set_interrupted(GST_DECTRIS_SRC(base)->relay, true);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    relay_set_interrupted(GST_DECTRIS_SRC(base)->relay, false);
    return TRUE;
}

static void finalize(GObject *object)
{
    relay_free(GST_DECTRIS_SRC(object)->relay);
    G_OBJECT_CLASS(gst_dectris_src_parent_class)->finalize(object);
}

/* Properties */

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    if (!settings->uri)
        return RETICLE_FAIL(error, INVALID, "no detector: set uri, as in tcp://eiger:31001");
    const ConnectionOptions options = {.uri = settings->uri, .forward_uri = settings->forward_uri};
    return connection_check_options(&options, error);
}

static void get_status(GstElement *element, const GParamSpec *spec, GValue *value)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(element);
    const RelayCounts relayed = relay_counts(self->relay);
    GST_OBJECT_LOCK(self);
    if (g_str_equal(spec->name, "messages-received"))
        g_value_set_uint64(value, relayed.received);
    if (g_str_equal(spec->name, "messages-skipped"))
        g_value_set_uint64(value, relayed.skipped + relayed.left_over + self->n_left_over);
    if (g_str_equal(spec->name, "messages-lost"))
        g_value_set_uint64(value, relayed.lost);
    for (int counter = 0; counter < N_COUNTERS; counter++)
        if (g_str_equal(spec->name, counter_properties[counter]))
            g_value_set_uint64(value, self->assembler.counts[counter]);
    GST_OBJECT_UNLOCK(self);
}

static GParamSpec *status_spec(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_uint64(name, nick, blurb, 0, G_MAXUINT64, 0, GST_RETICLE_PARAM_STATUS);
}

static GParamSpec *counter_spec(Counter counter, const char *nick, const char *blurb)
{
    return status_spec(counter_properties[counter], nick, blurb);
}

static void gst_dectris_src_class_init(GstDectrisSrcClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    const GstReticleProperty properties[] = {
        {.spec = counter_spec(RECEIVED, "Frames received", "Frames output since the start")},
        {.spec = counter_spec(MISSING, "Frames missing",
                              "Frames that were planned or left a gap in the numbers, and never "
                              "arrived intact")},
        {.spec = counter_spec(REPEATED, "Frames repeated",
                              "Frames that arrived a second time, and were dropped")},
        {.spec = counter_spec(DAMAGED, "Frames damaged", "Messages that skip-damaged dropped")},
        {.spec = counter_spec(
             STRAY, "Stray messages",
             "Messages that were late or repeated for their series, and were dropped")},
        {.spec = status_spec("messages-received", "Messages received",
                             "Messages taken from the detector since the start")},
        {.spec = status_spec("messages-skipped", "Messages skipped",
                             "Messages that were not analysed, because of max-backlog or because "
                             "the stream had ended")},
        {.spec =
             status_spec("messages-lost", "Messages lost",
                         "Messages that were taken from the detector and could not be forwarded")},
        {g_param_spec_string(
             "uri", "URI",
             "The detector's stream, as tcp://HOST:31001 for V2 or tcp://HOST:9999 for V1", NULL,
             flags),
         GST_RETICLE_MEMBER(Settings, uri)},
        {g_param_spec_string("channel", "Channel",
                             "The name or the index of the channel to take (default: the first)",
                             NULL, flags),
         GST_RETICLE_MEMBER(Settings, channel)},
        {g_param_spec_uint("num-series", "Number of series",
                           "End the stream after this many series (0 = never)", 0, G_MAXUINT, 0,
                           flags),
         GST_RETICLE_MEMBER(Settings, num_series)},
        {g_param_spec_string("forward-uri", "Forward URI",
                             "Bind a PUSH socket here, and forward every message unchanged", NULL,
                             flags),
         GST_RETICLE_MEMBER(Settings, forward_uri)},
        {g_param_spec_boolean("subscribe", "Subscribe",
                              "Receive from a PUB socket, such as a preview, instead of the "
                              "detector's PUSH socket",
                              FALSE, flags),
         GST_RETICLE_MEMBER(Settings, subscribe)},
        {g_param_spec_uint("queue-size", "Queue size",
                           "The number of messages to queue before the sender must wait", 1,
                           G_MAXINT, 32, flags),
         GST_RETICLE_MEMBER(Settings, queue_size)},
        {g_param_spec_uint64("series-timeout", "Series timeout",
                             "Nanoseconds with no message after which a series that has had a "
                             "frame is closed (0 = never)",
                             0, G_MAXUINT64, 0, flags),
         GST_RETICLE_MEMBER(Settings, series_timeout)},
        {g_param_spec_uint64("max-backlog", "Maximum backlog",
                             "Bytes of forwarded messages that may wait for the analysis, past "
                             "which it skips images (0 = hold the sender back instead)",
                             0, G_MAXUINT64, (guint64)1 << 30, flags),
         GST_RETICLE_MEMBER(Settings, max_backlog)},
        {g_param_spec_uint64("stop-timeout", "Stop timeout",
                             "Nanoseconds for which forwarding waits at a stop, for the sender to "
                             "pause and for a receiver that takes nothing",
                             0, G_MAXUINT64, 5 * GST_SECOND, flags),
         GST_RETICLE_MEMBER(Settings, stop_timeout)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings,
                                                                     .get_status = get_status});
    G_OBJECT_CLASS(klass)->finalize = finalize;

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "DECTRIS stream source", "Source/Network/Video",
        "Receives detector frames from a SIMPLON stream", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_BSLZ4_CAPS
                                 "; " GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));

    GST_ELEMENT_CLASS(klass)->send_event = send_event;
    GST_BASE_SRC_CLASS(klass)->unlock = unlock;
    GST_BASE_SRC_CLASS(klass)->unlock_stop = unlock_stop;
    GstReticleSeriesSrcClass *series_class = GST_RETICLE_SERIES_SRC_CLASS(klass);
    series_class->open = open_stream;
    series_class->read = read_stream;
    series_class->close = close_stream;
    series_class->skipped = skipped;
}

static void gst_dectris_src_init(GstDectrisSrc *self)
{
    self->relay = relay_new(GST_ELEMENT(self));
    gst_pad_add_probe(GST_BASE_SRC_PAD(self), GST_PAD_PROBE_TYPE_EVENT_DOWNSTREAM, on_event, self,
                      NULL);
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_do_timestamp(GST_BASE_SRC(self), TRUE);
}
