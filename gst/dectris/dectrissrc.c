/**
 * SECTION:element-dectrissrc
 *
 * Receives the SIMPLON stream of a DECTRIS detector, version 1 or 2. Frames that arrive as
 * bitshuffle + LZ4 are output still compressed, and all others decoded. At the end of each series
 * it posts a message named `dectrissrc` with the counts of that series' frames.
 *
 * |[
 * gst-launch-1.0 dectrissrc uri=tcp://eiger:31001 num-series=1 ! framefold ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include "base/errors.h"
#include "base/seriessrc.h"
#include "connection.h"
#include "elements.h"
#include "parse.h"

typedef struct {
    GstReticleSeriesSrcSettings parent;
    const char *uri, *channel, *forward_uri;
    guint num_series, queue_size;
    bool subscribe;
} Settings;

typedef enum {
    RECEIVED,
    MISSING,
    REPEATED,
    DAMAGED,
    N_COUNTERS
} Counter;

static const char *const counter_properties[N_COUNTERS] = {"frames-received", "frames-missing",
                                                           "frames-repeated", "frames-damaged"};

/* The frame numbers from `first` up to, but not including, `end`. */
typedef struct {
    guint64 first, end;
} Gap;

/* The set of frames that have been received, in any order: all below `end` that are in no gap. */
typedef struct {
    guint64 end; /* one past the highest number received */
    guint64 n_received;
    GArray *gaps; /* of Gap, in ascending order */
} FrameSet;

/* The series that is being received. It is all zeros between series. */
typedef struct {
    char *name;
    GstStructure *metadata;
    int mask_width, mask_height; /* of the metadata's pixel mask; 0 if there is none */
    guint64 n_planned;
    FrameSet received;
    guint64 counts[N_COUNTERS];
} Series;

G_DECLARE_FINAL_TYPE(GstDectrisSrc, gst_dectris_src, GST, DECTRIS_SRC, GstReticleSeriesSrc)

struct _GstDectrisSrc {
    GstReticleSeriesSrc parent;
    GstPoll *wake;              /* interrupts the connection's waits */
    guint64 counts[N_COUNTERS]; /* of all series since the start; under the object lock */

    /* These last from open() to close(). */
    Connection *connection;
    ReticleBslz4 *codec;
    Series series;
    guint n_ended;        /* series */
    gint64 damaged_frame; /* of the last damaged message, or -1 if it was no numbered image */
};

GST_RETICLE_ELEMENT_DEFINE(dectrissrc, GstDectrisSrc, gst_dectris_src, GST_TYPE_RETICLE_SERIES_SRC)
#define GST_CAT_DEFAULT debug_category

static const Settings *settings_of(const GstDectrisSrc *self)
{
    return self->parent.settings;
}

static int compare_with_gap(const void *key, const void *element)
{
    const guint64 frame = *(const guint64 *)key;
    const Gap *gap = element;
    return (frame >= gap->end) - (frame < gap->first);
}

/* Splits the gap that contains `frame` around it. Returns false if there is no such gap. */
static bool fill_gap(GArray *gaps, guint64 frame)
{
    if (gaps->len == 0)
        return false;
    const Gap *gap = bsearch(&frame, gaps->data, gaps->len, sizeof *gap, compare_with_gap);
    if (!gap)
        return false;
    const guint index = (guint)(gap - (const Gap *)gaps->data);
    const Gap before = {gap->first, frame}, after = {frame + 1, gap->end};
    g_array_remove_index(gaps, index);
    if (after.first < after.end)
        g_array_insert_val(gaps, index, after);
    if (before.first < before.end)
        g_array_insert_val(gaps, index, before);
    return true;
}

/* Returns false if the frame was in the set already. */
static bool frame_set_add(FrameSet *set, guint64 frame)
{
    if (!set->gaps)
        set->gaps = g_array_new(FALSE, FALSE, sizeof(Gap));
    if (frame < set->end && !fill_gap(set->gaps, frame))
        return false;
    if (frame > set->end)
        g_array_append_vals(set->gaps, &(Gap){set->end, frame}, 1);
    set->end = MAX(set->end, frame + 1);
    set->n_received++;
    return true;
}

static void series_clear(Series *series)
{
    g_free(series->name);
    gst_clear_structure(&series->metadata);
    g_clear_pointer(&series->received.gaps, g_array_unref);
    *series = (Series){0};
}

static void count(GstDectrisSrc *self, Counter counter, gint64 n)
{
    self->series.counts[counter] += (guint64)n;
    GST_OBJECT_LOCK(self);
    self->counts[counter] += (guint64)n;
    GST_OBJECT_UNLOCK(self);
}

/* Sets the number of frames that the series has lost so far. It falls when a late frame arrives. */
static void update_missing(GstDectrisSrc *self, guint64 n_missing)
{
    const gint64 change = (gint64)(n_missing - self->series.counts[MISSING]);
    count(self, MISSING, change);
    gst_reticle_series_src_add_missing(&self->parent, change);
}

/* Posts the series' counts, with a warning if frames were missing or repeated. */
static void post_counts(GstDectrisSrc *self)
{
    const Series *series = &self->series;
    const guint64 *counts = series->counts;
    if (counts[MISSING] > 0 || counts[REPEATED] > 0) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_READ,
                          "%s: series %s had %" G_GUINT64_FORMAT " frames, with %" G_GUINT64_FORMAT
                          " missing and %" G_GUINT64_FORMAT " repeated ones left out",
                          settings_of(self)->uri, series->name, counts[RECEIVED], counts[MISSING],
                          counts[REPEATED]);
        gst_reticle_post_warning(self, &warning);
    }
    GstStructure *fields = gst_structure_new(
        "dectrissrc", "series", G_TYPE_STRING, series->name, "received", G_TYPE_UINT64,
        counts[RECEIVED], "missing", G_TYPE_UINT64, counts[MISSING], "repeated", G_TYPE_UINT64,
        counts[REPEATED], "damaged", G_TYPE_UINT64, counts[DAMAGED], NULL);
    GST_INFO_OBJECT(self, "counts: %" GST_PTR_FORMAT, fields);
    gst_element_post_message(GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), fields));
}

static void end_series(GstDectrisSrc *self)
{
    Series *series = &self->series;
    if (!series->name)
        return;
    update_missing(self,
                   MAX(series->n_planned, series->received.end) - series->received.n_received);
    post_counts(self);
    gst_reticle_series_src_end(&self->parent);
    series_clear(series);
    self->n_ended++;
}

static bool is_finished(const GstDectrisSrc *self)
{
    const guint num_series = settings_of(self)->num_series;
    return num_series > 0 && self->n_ended >= num_series;
}

/* `message` is the series' start message, or an image if the start message was missed. */
static void begin_series(GstDectrisSrc *self, Message *message)
{
    Series *series = &self->series;
    series_clear(series);
    GST_INFO_OBJECT(self, "series %s begins with %s", message->series,
                    message->kind == MESSAGE_START ? "a start message" : "an image");
    series->name = g_strdup(message->series);
    series->n_planned = message->n_planned;
    series->metadata = message->metadata ? g_steal_pointer(&message->metadata)
                                         : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    g_autofree char *run_id = message_make_run_id(message);
    gst_structure_set(series->metadata, "series-id", G_TYPE_UINT64, message->series_id, "run-id",
                      G_TYPE_STRING, run_id, NULL);
    if (series->n_planned > 0)
        gst_structure_set(series->metadata, "frames", G_TYPE_UINT64, series->n_planned, NULL);
}

/* Ends and begins series as the message requires, even if the rest of the message is damaged.
 * Returns whether the message belongs to the series that is now current. */
static bool update_series(GstDectrisSrc *self, Message *message)
{
    if (message->kind == MESSAGE_OTHER)
        return false;
    /* Anything but an image of this series ends it, because a restarted sender sends no end. */
    if (message->kind != MESSAGE_IMAGE || g_strcmp0(message->series, self->series.name) != 0)
        end_series(self);
    if (message->kind == MESSAGE_END || is_finished(self))
        return false;
    if (!self->series.name)
        begin_series(self, message);
    return true;
}

static void warn_of_mask(GstDectrisSrc *self, ReticleError *cause)
{
    reticle_error_prefix(cause, "%s: series %s: the pixel mask is ignored", settings_of(self)->uri,
                         self->series.name);
    gst_reticle_post_warning(self, cause);
}

/* A mask that is sound but cannot be used gives a warning. One that is damaged is an error. */
static bool take_mask(GstDectrisSrc *self, const Array *array, ReticleError *error)
{
    if (!array->bytes)
        return true;
    g_autoptr(GstBuffer) mask = array_to_mask(array, &self->codec, error);
    if (!mask && error->code == RETICLE_ERROR_UNSUPPORTED) {
        warn_of_mask(self, error);
        return true;
    }
    if (!mask)
        return RETICLE_FAIL_IN(error, "the pixel mask");
    GST_DEBUG_OBJECT(self, "the pixel mask is %dx%d, with %zu bytes a pixel", array->width,
                     array->height, array->packed.element_size);
    gst_structure_set(self->series.metadata, "pixel-mask", GST_TYPE_BUFFER, mask, NULL);
    self->series.mask_width = array->width;
    self->series.mask_height = array->height;
    return true;
}

/* Hands the series to the base class. That waits for the first frame, with the given layout,
 * because only then can the mask's size be checked. */
static void publish_series(GstDectrisSrc *self, const GstReticleLayout *layout)
{
    const Series *series = &self->series;
    GstStructure *metadata = gst_structure_copy(series->metadata);
    if (series->mask_width > 0 &&
        (series->mask_width != layout->width || series->mask_height != layout->height)) {
        ReticleError cause;
        reticle_error_set(&cause, RETICLE_ERROR_DAMAGED, "it is %dx%d, and the frames are %dx%d",
                          series->mask_width, series->mask_height, layout->width, layout->height);
        warn_of_mask(self, &cause);
        gst_structure_remove_field(metadata, "pixel-mask");
    }
    gst_reticle_series_src_begin(&self->parent, settings_of(self)->uri, metadata);
}

/* A V2 start message may name the value of pixels with no reading. */
static void apply_error_value(const Series *series, GstReticleLayout *layout)
{
    const ReticleFormatInfo *format = reticle_format_info(layout->format);
    gint64 value;
    if (gst_structure_get_int64(series->metadata, "error-value", &value) && format->is_integer &&
        value >= format->lowest && value <= format->highest)
        layout->sentinel.value = value;
}

/* Leaves `frame->buffer` NULL if the frame has been received before. */
static bool take_image(GstDectrisSrc *self, const Message *message, GstReticleSeriesFrame *frame,
                       ReticleError *error)
{
    Series *series = &self->series;
    g_autoptr(GstBuffer) buffer =
        array_to_frame(&message->array, &self->parent.pool, &self->codec, &frame->layout, error);
    if (!buffer)
        return false;
    frame->number = frame->index = (guint64)message->frame;
    if (!frame_set_add(&series->received, frame->number)) {
        GST_DEBUG_OBJECT(self, "frame %" G_GUINT64_FORMAT " is repeated", frame->number);
        count(self, REPEATED, 1);
        return true;
    }
    count(self, RECEIVED, 1);
    update_missing(self, series->received.end - series->received.n_received);
    if (!self->parent.series)
        publish_series(self, &frame->layout);
    apply_error_value(series, &frame->layout);
    if (GST_CLOCK_TIME_IS_VALID(message->start_time)) {
        static GstStaticCaps clock = GST_STATIC_CAPS("timestamp/x-detector");
        g_autoptr(GstCaps) reference = gst_static_caps_get(&clock);
        gst_buffer_add_reference_timestamp_meta(buffer, reference, message->start_time,
                                                message->exposure);
    }
    frame->buffer = g_steal_pointer(&buffer);
    return true;
}

static GstFlowReturn handle_message(GstDectrisSrc *self, const GPtrArray *parts,
                                    GstReticleSeriesFrame *frame, ReticleError *error)
{
    static const char *const kinds[] = {[MESSAGE_OTHER] = "other",
                                        [MESSAGE_START] = "start",
                                        [MESSAGE_IMAGE] = "image",
                                        [MESSAGE_END] = "end"};
    g_auto(Message) message = {0};
    bool sound = message_parse(&message, parts, settings_of(self)->channel, error);
    GST_LOG_OBJECT(self, "%s message of %u parts, series %s", kinds[message.kind], parts->len,
                   GST_STR_NULL(message.series));
    if (update_series(self, &message) && sound) {
        if (message.kind == MESSAGE_START)
            sound = take_mask(self, &message.array, error);
        else
            sound = take_image(self, &message, frame, error);
    }
    if (sound)
        return GST_FLOW_OK;

    if (message.frame >= 0)
        reticle_error_prefix(error, "frame %" G_GINT64_FORMAT, message.frame);
    else if (self->series.name)
        reticle_error_prefix(error, "the message before or of frame %" G_GUINT64_FORMAT,
                             self->series.received.end);
    reticle_error_prefix(error, "%s", settings_of(self)->uri);
    self->damaged_frame = message.kind == MESSAGE_IMAGE ? message.frame : -1;
    return error->code == RETICLE_ERROR_DAMAGED ? GST_RETICLE_FLOW_DAMAGED : GST_FLOW_ERROR;
}

static GstFlowReturn read_message(GstReticleSeriesSrc *base, GstReticleSeriesFrame *frame,
                                  ReticleError *error)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    if (is_finished(self))
        return connection_drain(self->connection) ? GST_FLOW_EOS : GST_FLOW_FLUSHING;
    g_autoptr(GPtrArray) parts = NULL;
    const GstFlowReturn flow = connection_receive(self->connection, &parts, error);
    if (flow != GST_FLOW_OK)
        return flow;
    return handle_message(self, parts, frame, error);
}

/* A skipped image counts as missing through the gap that it leaves in the frame numbers. The plan
 * is extended to include it, in case no later frame shows that gap. */
static void skipped(GstReticleSeriesSrc *base)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    count(self, DAMAGED, 1);
    if (self->series.name && self->damaged_frame >= 0)
        self->series.n_planned = MAX(self->series.n_planned, (guint64)self->damaged_frame + 1);
}

static bool open_stream(GstReticleSeriesSrc *base, ReticleError *error)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    const Settings *settings = settings_of(self);
    GST_OBJECT_LOCK(self);
    memset(self->counts, 0, sizeof self->counts);
    GST_OBJECT_UNLOCK(self);
    GST_INFO_OBJECT(self, "connecting to %s, and forwarding to %s", settings->uri,
                    settings->forward_uri ? settings->forward_uri : "nobody");
    const ConnectionOptions options = {.uri = settings->uri,
                                       .forward_uri = settings->forward_uri,
                                       .subscribe = settings->subscribe,
                                       .queue_size = (int)settings->queue_size};
    self->connection = connection_new(&options, self->wake, error);
    return self->connection != NULL;
}

static void close_stream(GstReticleSeriesSrc *base)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    g_clear_pointer(&self->connection, connection_free);
    g_clear_pointer(&self->codec, reticle_bslz4_free);
    series_clear(&self->series);
    self->n_ended = 0;
}

static gboolean unlock(GstBaseSrc *base)
{
    gst_poll_write_control(GST_DECTRIS_SRC(base)->wake);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    while (gst_poll_read_control(GST_DECTRIS_SRC(base)->wake))
        continue;
    return TRUE;
}

static void finalize(GObject *object)
{
    gst_poll_free(GST_DECTRIS_SRC(object)->wake);
    G_OBJECT_CLASS(gst_dectris_src_parent_class)->finalize(object);
}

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
    GST_OBJECT_LOCK(self);
    for (int counter = 0; counter < N_COUNTERS; counter++)
        if (g_str_equal(spec->name, counter_properties[counter]))
            g_value_set_uint64(value, self->counts[counter]);
    GST_OBJECT_UNLOCK(self);
}

static GParamSpec *counter_spec(Counter counter, const char *nick, const char *blurb)
{
    return g_param_spec_uint64(counter_properties[counter], nick, blurb, 0, G_MAXUINT64, 0,
                               GST_RETICLE_PARAM_STATUS);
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

    GST_BASE_SRC_CLASS(klass)->unlock = unlock;
    GST_BASE_SRC_CLASS(klass)->unlock_stop = unlock_stop;
    GstReticleSeriesSrcClass *series_class = GST_RETICLE_SERIES_SRC_CLASS(klass);
    series_class->open = open_stream;
    series_class->read = read_message;
    series_class->close = close_stream;
    series_class->skipped = skipped;
}

static void gst_dectris_src_init(GstDectrisSrc *self)
{
    self->wake = gst_poll_new_timer();
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_do_timestamp(GST_BASE_SRC(self), TRUE);
}
