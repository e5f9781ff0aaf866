/**
 * SECTION:element-dectrissrc
 *
 * Receives a DECTRIS detector's SIMPLON stream, V1 or V2. Bitshuffle + LZ4 frames leave it still
 * compressed, and any others as scalar frames. Each series ends with a message named `dectrissrc`
 * that counts its frames.
 *
 * |[
 * gst-launch-1.0 dectrissrc uri=tcp://eiger:31001 num-series=1 ! framefold ! \
 *     hdf5sink location=projection.h5
 * ]|
 */
#include <gst/base/gstpushsrc.h>

#include "base/errors.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "base/seriessrc.h"
#include "base/settings.h"
#include "elements.h"
#include "link.h"
#include "memory/pool.h"
#include "meta/resultmeta.h"
#include "meta/series.h"
#include "payload.h"
#include "roll.h"

/* The read-only properties, by their ids less one. */
enum {
    RECEIVED,
    MISSING,
    REPEATED,
    DAMAGED,
    N_COUNTS
};

typedef struct {
    char *name; /* NULL between series */
    GstStructure *facts;
    guint64 n_planned;
    Roll roll;
    guint64 counts[N_COUNTS];
    bool announced;
} Series;

G_DECLARE_FINAL_TYPE(GstDectrisSrc, gst_dectris_src, GST, DECTRIS_SRC, GstPushSrc)

struct _GstDectrisSrc {
    GstPushSrc parent;
    /* Under the object lock. */
    GstStructure *settings;
    guint64 counts[N_COUNTS]; /* since the start */
    GstPoll *wake;

    /* From start to stop. */
    GstStructure *active;
    Link *link;
    Unpacker unpacker;
    GstReticleLayout layout; /* of the current caps */
    Series series;
    guint n_series; /* that have ended */
};

G_DEFINE_TYPE(GstDectrisSrc, gst_dectris_src, GST_TYPE_PUSH_SRC)
GST_ELEMENT_REGISTER_DEFINE(dectrissrc, "dectrissrc", GST_RANK_NONE, gst_dectris_src_get_type())

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_set(object, GST_DECTRIS_SRC(object)->settings, spec, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(object);
    if (id > N_COUNTS) {
        gst_reticle_settings_get(self, self->settings, spec, value);
        return;
    }
    GST_OBJECT_LOCK(self);
    g_value_set_uint64(value, self->counts[id - 1]);
    GST_OBJECT_UNLOCK(self);
}

static void finalize(GObject *object)
{
    gst_structure_free(GST_DECTRIS_SRC(object)->settings);
    gst_poll_free(GST_DECTRIS_SRC(object)->wake);
    G_OBJECT_CLASS(gst_dectris_src_parent_class)->finalize(object);
}

static void series_clear(Series *series)
{
    g_free(series->name);
    gst_clear_structure(&series->facts);
    roll_clear(&series->roll);
    *series = (Series){0};
}

static gboolean stop(GstBaseSrc *base)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    g_clear_pointer(&self->link, link_free);
    unpacker_clear(&self->unpacker);
    series_clear(&self->series);
    gst_clear_structure(&self->active);
    self->layout = (GstReticleLayout){0};
    self->n_series = 0;
    return TRUE;
}

static guint count_of(const GstDectrisSrc *self, const char *property)
{
    return g_value_get_uint(gst_structure_get_value(self->active, property));
}

static gboolean start(GstBaseSrc *base)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(base);
    self->active = gst_reticle_settings_copy(self, self->settings);
    GST_OBJECT_LOCK(self);
    memset(self->counts, 0, sizeof self->counts);
    GST_OBJECT_UNLOCK(self);
    const LinkSettings settings = {gst_reticle_settings_text(self->active, "uri"),
                                   gst_reticle_settings_text(self->active, "forward-uri"),
                                   gst_reticle_series_flag(self->active, "subscribe"),
                                   (int)count_of(self, "queue-size")};
    ReticleError error = {RETICLE_ERROR_INVALID, "no detector: set uri, as in tcp://eiger:31001"};
    self->link = settings.uri ? link_new(&settings, self->wake, &error) : NULL;
    if (self->link)
        return TRUE;
    gst_reticle_post_error(self, &error);
    stop(base);
    return FALSE;
}

static gboolean unlock(GstBaseSrc *base)
{
    gst_poll_write_control(GST_DECTRIS_SRC(base)->wake);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    while (gst_poll_read_control(GST_DECTRIS_SRC(base)->wake)) {
    }
    return TRUE;
}

/* The caps follow the frames, so create() sets them. */
static gboolean negotiate(GstBaseSrc *base)
{
    return TRUE;
}

static gboolean decide_allocation(GstBaseSrc *base, GstQuery *query)
{
    return gst_reticle_pool_decline_offers(query);
}

static void count(GstDectrisSrc *self, int which, gint64 n)
{
    self->series.counts[which] += (guint64)n;
    GST_OBJECT_LOCK(self);
    self->counts[which] += (guint64)n;
    GST_OBJECT_UNLOCK(self);
}

static void end_series(GstDectrisSrc *self)
{
    Series *series = &self->series;
    if (!series->name)
        return;
    const guint64 *counts = series->counts, n_unsent = series->n_planned > series->roll.end
                                                           ? series->n_planned - series->roll.end
                                                           : 0;
    count(self, MISSING, (gint64)n_unsent);
    if (counts[MISSING] > 0 || counts[REPEATED] > 0) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_READ,
                          "%s: series %s had %" G_GUINT64_FORMAT " frames, with %" G_GUINT64_FORMAT
                          " missing and %" G_GUINT64_FORMAT " repeated ones left out",
                          gst_reticle_settings_text(self->active, "uri"), series->name,
                          counts[RECEIVED], counts[MISSING], counts[REPEATED]);
        gst_reticle_post_warning(self, &warning);
    }
    gst_element_post_message(
        GST_ELEMENT(self),
        gst_message_new_element(
            GST_OBJECT(self),
            gst_structure_new("dectrissrc", "series", G_TYPE_STRING, series->name, "received",
                              G_TYPE_UINT64, counts[RECEIVED], "missing", G_TYPE_UINT64,
                              counts[MISSING], "repeated", G_TYPE_UINT64, counts[REPEATED],
                              "damaged", G_TYPE_UINT64, counts[DAMAGED], NULL)));
    if (series->announced)
        gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_series_end_new(n_unsent));
    series_clear(series);
    self->n_series++;
}

static bool is_finished(const GstDectrisSrc *self)
{
    return count_of(self, "num-series") > 0 && self->n_series >= count_of(self, "num-series");
}

/* From its start message, or from an image if that was missed. */
static void begin_series(GstDectrisSrc *self, Message *message)
{
    Series *series = &self->series;
    series_clear(series);
    series->name = g_strdup(message->series);
    series->n_planned = message->n_planned;
    series->facts = message->facts ? g_steal_pointer(&message->facts)
                                   : gst_structure_new_empty(GST_RETICLE_SERIES_START);
    g_autofree char *source = g_utf8_make_valid(gst_reticle_settings_text(self->active, "uri"), -1);
    gst_structure_set(series->facts, "source", G_TYPE_STRING, source, "skip-damaged",
                      G_TYPE_BOOLEAN, gst_reticle_series_flag(self->active, "skip-damaged"), NULL);
    if (series->n_planned > 0)
        gst_structure_set(series->facts, "frames", G_TYPE_UINT64, series->n_planned, NULL);
}

static bool keep_mask(GstDectrisSrc *self, Array *mask, ReticleError *error)
{
    if (!mask->bytes || mask->packed.element_size != sizeof(guint32))
        return true;
    g_auto(Unpacker) own = {0};
    g_autoptr(GstBuffer) bits = unpacker_take(&own, mask, false, error);
    if (bits)
        gst_structure_set(self->series.facts, "pixel-mask", GST_TYPE_BUFFER, bits, NULL);
    return bits || RETICLE_FAIL_IN(error, "the pixel mask");
}

/* Sends the caps, the series' start and the news of a gap. */
static bool announce(GstDectrisSrc *self, GstReticleLayout *layout, ReticleError *error)
{
    Series *series = &self->series;
    const ReticleFormatInfo *format = reticle_format_info(layout->format);
    double period;
    gint64 mark;
    if (gst_structure_get_double(series->facts, "frame-time", &period))
        gst_reticle_layout_set_period(layout, period);
    if (gst_structure_get_int64(series->facts, "error-value", &mark) && format->is_integer &&
        mark >= format->lowest && mark <= format->highest)
        layout->sentinel.value = mark;
    if (!gst_reticle_source_announce(GST_BASE_SRC(self), &self->layout, layout, error))
        return false;
    if (!series->announced)
        gst_pad_push_event(GST_BASE_SRC_PAD(self),
                           gst_reticle_series_start_new(gst_structure_copy(series->facts)));
    series->announced = true;
    const gint64 newly_missing = (gint64)(roll_missing(&series->roll) - series->counts[MISSING]);
    count(self, MISSING, newly_missing);
    if (newly_missing != 0)
        gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_frames_missing_new(newly_missing));
    return true;
}

/* `*result` stays NULL for a repeated frame. */
static bool take_image(GstDectrisSrc *self, Message *message, GstBuffer **result,
                       ReticleError *error)
{
    g_autoptr(GstBuffer) buffer = unpacker_take(&self->unpacker, &message->array, true, error);
    if (!buffer)
        return false;
    const guint64 frame = (guint64)message->frame;
    const bool is_new = roll_add(&self->series.roll, frame);
    count(self, is_new ? RECEIVED : REPEATED, 1);
    if (!is_new)
        return true;
    if (!announce(self, &message->array.layout, error))
        return false;
    GST_BUFFER_OFFSET(buffer) = frame;
    GST_BUFFER_OFFSET_END(buffer) = frame + 1;
    gst_reticle_series_set_frame_number(buffer, frame);
    static GstStaticCaps clock = GST_STATIC_CAPS("timestamp/x-detector");
    g_autoptr(GstCaps) reference = gst_static_caps_get(&clock);
    if (GST_CLOCK_TIME_IS_VALID(message->start_time))
        gst_buffer_add_reference_timestamp_meta(buffer, reference, message->start_time,
                                                message->exposure);
    *result = g_steal_pointer(&buffer);
    return true;
}

/* Keeps track of the series even by a message that is damaged further on. Returns whether it
 * belongs to one. */
static bool follow_series(GstDectrisSrc *self, Message *message)
{
    if (message->kind == MESSAGE_OTHER)
        return false;
    /* A sender that was restarted sends no end. */
    if (message->kind != MESSAGE_IMAGE || g_strcmp0(message->series, self->series.name) != 0)
        end_series(self);
    if (message->kind == MESSAGE_END || is_finished(self))
        return false;
    if (!self->series.name)
        begin_series(self, message);
    return true;
}

static GstFlowReturn handle(GstDectrisSrc *self, const GPtrArray *parts, GstBuffer **result)
{
    g_auto(Message) message = {0};
    ReticleError error;
    bool sound =
        message_parse(&message, parts, gst_reticle_settings_text(self->active, "channel"), &error);
    if (follow_series(self, &message) && sound)
        sound = message.kind == MESSAGE_START ? keep_mask(self, &message.array, &error)
                                              : take_image(self, &message, result, &error);
    if (sound)
        return GST_FLOW_OK;
    if (message.frame >= 0)
        reticle_error_prefix(&error, "frame %" G_GINT64_FORMAT, message.frame);
    else if (self->series.name)
        reticle_error_prefix(&error, "the message before or of frame %" G_GUINT64_FORMAT,
                             self->series.roll.end);
    reticle_error_prefix(&error, "%s", gst_reticle_settings_text(self->active, "uri"));
    if (error.code != RETICLE_ERROR_DAMAGED ||
        !gst_reticle_series_flag(self->active, "skip-damaged"))
        return gst_reticle_post_error(self, &error);
    gst_reticle_warn_of_skip(self, &error);
    count(self, DAMAGED, 1);
    /* It is missed at the next frame, or at the end. */
    if (self->series.name && message.kind == MESSAGE_IMAGE && message.frame >= 0)
        self->series.n_planned = MAX(self->series.n_planned, (guint64)message.frame + 1);
    return GST_FLOW_OK;
}

static GstFlowReturn create(GstPushSrc *push_src, GstBuffer **result)
{
    GstDectrisSrc *self = GST_DECTRIS_SRC(push_src);
    GstBuffer *buffer = NULL;
    GstFlowReturn flow = GST_FLOW_OK;
    while (flow == GST_FLOW_OK && !buffer) {
        if (is_finished(self))
            return link_drain(self->link) ? GST_FLOW_EOS : GST_FLOW_FLUSHING;
        g_autoptr(GPtrArray) parts = NULL;
        ReticleError error;
        flow = link_receive(self->link, &parts, &error);
        if (flow == GST_FLOW_ERROR)
            return gst_reticle_post_error(self, &error);
        if (flow == GST_FLOW_OK)
            flow = handle(self, parts, &buffer);
    }
    *result = buffer;
    return flow;
}

static GParamSpec *counter(const char *name, const char *nick, const char *blurb)
{
    return g_param_spec_uint64(name, nick, blurb, 0, G_MAXUINT64, 0,
                               G_PARAM_READABLE | G_PARAM_STATIC_STRINGS);
}

static void gst_dectris_src_class_init(GstDectrisSrcClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    GParamSpec *specs[] = {
        NULL,
        counter("frames-received", "Frames received", "Frames passed on since the start"),
        counter("frames-missing", "Frames missing",
                "Frames that were planned or passed over in the numbering, and never came sound"),
        counter("frames-repeated", "Frames repeated", "Frames that came again, and were left out"),
        counter("frames-damaged", "Frames damaged", "Messages that skip-damaged left out"),
        g_param_spec_string(
            "uri", "URI",
            "The detector's stream, as tcp://HOST:31001 for V2 or tcp://HOST:9999 for V1", NULL,
            flags),
        g_param_spec_string("channel", "Channel",
                            "The name or the index of the channel to take (default: the first)",
                            NULL, flags),
        g_param_spec_uint("num-series", "Number of series",
                          "End the stream after so many series (0 = never)", 0, G_MAXUINT, 0,
                          flags),
        g_param_spec_string("forward-uri", "Forward URI",
                            "Bind a PUSH socket here, and pass every message on unchanged", NULL,
                            flags),
        g_param_spec_boolean("subscribe", "Subscribe",
                             "The sender is a PUB preview, not the detector's PUSH socket", FALSE,
                             flags),
        g_param_spec_uint("queue-size", "Queue size",
                          "Messages that wait here before the sender has to", 1, G_MAXINT, 32,
                          flags),
        gst_reticle_skip_damaged_spec(flags),
    };
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "DECTRIS stream source", "Source/Network/Video",
        "Receives detector frames from a SIMPLON stream", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_BSLZ4_CAPS
                                 "; " GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));
    gst_reticle_metas_init();

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->unlock = unlock;
    base_class->unlock_stop = unlock_stop;
    base_class->negotiate = negotiate;
    base_class->decide_allocation = decide_allocation;
    GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_dectris_src_init(GstDectrisSrc *self)
{
    self->settings = gst_structure_new_empty("settings");
    self->wake = gst_poll_new_timer();
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
    gst_base_src_set_live(GST_BASE_SRC(self), TRUE);
    gst_base_src_set_do_timestamp(GST_BASE_SRC(self), TRUE);
}
