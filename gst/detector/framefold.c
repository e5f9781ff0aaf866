/**
 * SECTION:element-framefold
 *
 * Folds frames into a projection: the exact sum, maximum and count of the valid readings of each
 * pixel. Given projections, it merges them. Compressed frames are decoded and folded in one pass.
 * A projection is emitted after `frames` frames, at the end of the series or the stream, and when
 * the frame size or format changes, so no frame is lost. Each projection carries a
 * GstReticleProjectionMeta, whose fields are also posted on the bus in a message named `framefold`.
 *
 * A detector's marks are no readings: the sentinel, NaN, a PILATUS's -1 and -2, and values outside
 * the series' `underload-value` and `saturation-value`. Those above the range are counted as
 * overloads. With `variance`, each projection also carries its pixels' variance.
 *
 * A projection also lists which frames of which run it holds, in a GstReticleProvenanceMeta. A
 * frame that would be summed twice is an error, and a merge counts an absent shard as missing.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <math.h>

#include "accumulator.h"
#include "base/errors.h"
#include "base/seriessrc.h"
#include "elements.h"
#include "memory/seriesrange.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "tally.h"

/* The automatic batch of uncompressed frames holds about BATCH_BYTES, but no fewer than MIN_BATCH
 * and no more than MAX_BATCH frames. */
#define BATCH_BYTES ((gsize)256 << 20)
#define MIN_BATCH 4
#define MAX_BATCH 8
/* The automatic batch of compressed frames ends at either of these limits. It is longer, because
 * the frames are small and each batch has a fixed cost of about twelve frames. */
#define COMPRESSED_BATCH 60
#define COMPRESSED_BATCH_BYTES ((gsize)384 << 20)
/* The system has to clear a batch's memory before its first use. A short run cannot repay that for
 * a large batch, so it is cut into at least this many. */
#define MIN_LARGE_BATCHES 4

#define OWN_CAPS GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS

typedef struct {
    GstReticleTransformSettings parent;
    guint frames, batch, running_frames;
    guint64 running_interval; /* nanoseconds */
    const char *sentinel;
    double min_valid, max_valid; /* infinite if not set */
    bool post_messages, skip_damaged, variance;
} Settings;

G_DECLARE_FINAL_TYPE(GstFrameFold, gst_frame_fold, GST, FRAME_FOLD, GstReticleTransform)

struct _GstFrameFold {
    GstReticleTransform parent;

    /* For the streaming thread. */
    Accumulator *accumulator; /* on the heap, because a GObject instance is limited to 64 KiB */
    Tally tally;
    GstStructure *metadata;  /* of the current series, or NULL */
    ReticleValidRange range; /* of the current series, if `knows_range` */
    bool knows_range, has_warned_of_range;
    GstClockTime last_pts, last_duration;
    guint64 n_projections;
    /* How many frames the element will have had by the end of the series, or 0 if that is unknown.
     */
    guint64 n_expected;
    bool prerolled;               /* downstream has had a buffer or a gap event */
    bool source_skips_damaged;    /* the series' metadata has skip-damaged */
    bool series_needs_projection; /* a series has started and has given no projection yet */
    guint64 running_frames;       /* the number of frames in the last running projection */
    gint64 running_time; /* of the last running projection or the first frame, in microseconds */
    GstReticleWatch watch;
};

GST_RETICLE_ELEMENT_DEFINE(framefold, GstFrameFold, gst_frame_fold, GST_TYPE_RETICLE_TRANSFORM)
#define GST_CAT_DEFAULT debug_category
#define PARENT_CLASS GST_BASE_TRANSFORM_CLASS(gst_frame_fold_parent_class)

/* Settings */

/* The `sentinel` property overrides the sentinel of the caps. */
static bool choose_sentinel(const Settings *settings, const GstReticleLayout *in,
                            ReticleSentinel *sentinel, ReticleError *error)
{
    *sentinel = in->sentinel;
    if (!settings->sentinel || g_str_equal(settings->sentinel, "auto"))
        return true;
    return reticle_sentinel_parse(settings->sentinel, in->format, sentinel, error);
}

/* Returns `range` with the limits that `min-valid` and `max-valid` set. */
static ReticleValidRange override_range(ReticleValidRange range, const Settings *settings)
{
    if (isfinite(settings->min_valid))
        range.min = settings->min_valid;
    if (isfinite(settings->max_valid))
        range.max = settings->max_valid;
    return range;
}

static bool holds_a_value(ReticleValidRange range, ReticleFormat format)
{
    int64_t lowest, highest;
    if (!reticle_format_info(format)->is_integer)
        return range.min <= range.max;
    return reticle_valid_range_bounds(range, format, &lowest, &highest);
}

/* Posts a warning about the range, once in a run. */
static void warn_of_range(GstFrameFold *self, const char *text)
{
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_INVALID, "%s", text);
    if (!self->has_warned_of_range)
        gst_reticle_post_warning(self, &warning);
    self->has_warned_of_range = true;
}

/* `min-valid` and `max-valid` override the series' own range, and `sentinel=none` turns that off.
 * The range is found from the first frame of a series. */
static bool choose_range(GstFrameFold *self, const Settings *settings, GstBuffer *frame,
                         ReticleValidRange *range, ReticleError *error)
{
    GstReticleLayout in = self->parent.in;
    if (!choose_sentinel(settings, &self->parent.in, &in.sentinel, error))
        return false;
    if (!self->knows_range) {
        self->range = gst_reticle_series_valid_range(self->metadata, &in, frame);
        self->knows_range = true;
        GST_INFO_OBJECT(self, "the series' readings are from %g to %g", self->range.min,
                        self->range.max);
    }
    const ReticleValidRange given = override_range(reticle_valid_range_all(in.sentinel), settings);
    *range = override_range(self->range, settings);
    range->sentinel = in.sentinel;
    if (in.media == GST_RETICLE_MEDIA_PROJECTION) {
        if (isfinite(settings->min_valid) || isfinite(settings->max_valid))
            warn_of_range(self, "min-valid and max-valid apply to frames, and not to projections "
                                "that are merged; set them where the frames are folded");
    } else if (g_strcmp0(settings->sentinel, "none") == 0) {
        *range = given;
    } else if (!holds_a_value(*range, in.format) && holds_a_value(given, in.format)) {
        warn_of_range(self, "the series' underload and saturation values are ignored, because no "
                            "reading could be valid with them");
        *range = given;
    }
    return true;
}

static bool check_settings(GstElement *element, void *settings, const void *previous,
                           ReticleError *error)
{
    const Settings *own = settings;
    if (own->min_valid > own->max_valid)
        return RETICLE_FAIL(error, INVALID, "min-valid=%g is above max-valid=%g", own->min_valid,
                            own->max_valid);
    GstReticleLayout in = gst_reticle_transform_input_layout(element);
    if (in.media != GST_RETICLE_MEDIA_NONE &&
        !holds_a_value(override_range(reticle_valid_range_all(in.sentinel), own), in.format))
        return RETICLE_FAIL(error, INVALID, "no %s value lies from min-valid=%g to max-valid=%g",
                            reticle_format_info(in.format)->name, own->min_valid, own->max_valid);
    ReticleSentinel sentinel;
    if (in.media != GST_RETICLE_MEDIA_NONE)
        return choose_sentinel(settings, &in, &sentinel, error);
    /* Until caps come, the sentinel only has to fit one of the two widest formats. */
    in.format = RETICLE_FORMAT_S32;
    if (choose_sentinel(settings, &in, &sentinel, NULL))
        return true;
    in.format = RETICLE_FORMAT_U32;
    return choose_sentinel(settings, &in, &sentinel, error);
}

/* The element's latency depends on these properties, so the pipeline must query it again. */
static void on_settings_stored(GstElement *element, const void *settings)
{
    if (gst_reticle_settings_changed(settings, "frames") ||
        gst_reticle_settings_changed(settings, "batch") ||
        gst_reticle_settings_changed(settings, "running-frames") ||
        gst_reticle_settings_changed(settings, "running-interval"))
        gst_element_post_message(element, gst_message_new_latency(GST_OBJECT(element)));
}

/* `n_expected` is the number of frames that will use the batch's memory, or 0 if it is unknown. */
static BatchLimit batch_limit(const Settings *settings, const GstReticleLayout *in,
                              guint64 n_expected)
{
    guint frames = settings->batch;
    BatchLimit limit = {.bytes = G_MAXSIZE, .large_frames = ACCUMULATOR_MAX_BATCH};
    if (in->media != GST_RETICLE_MEDIA_SCALAR && in->media != GST_RETICLE_MEDIA_BSLZ4) {
        /* Some cameras overwrite a buffer that is still held, so video is folded on arrival. */
        frames = 1;
    } else if (frames == 0 && in->media == GST_RETICLE_MEDIA_BSLZ4) {
        frames = COMPRESSED_BATCH;
        limit.bytes = COMPRESSED_BATCH_BYTES;
        if (n_expected > 0)
            limit.large_frames = (int)MIN((n_expected - 1) / MIN_LARGE_BATCHES + 1, frames);
    } else if (frames == 0) {
        frames = (guint)CLAMP(BATCH_BYTES / gst_reticle_layout_size(in), MIN_BATCH, MAX_BATCH);
    }
    if (settings->frames > 0)
        frames = MIN(frames, settings->frames);
    limit.frames = (int)MIN(frames, ACCUMULATOR_MAX_BATCH);
    return limit;
}

/* Output */

/* Posts an error after which the accumulator has discarded the open projection. */
static GstFlowReturn fail_projection(GstFrameFold *self, const ReticleError *error)
{
    tally_close_projection(&self->tally);
    return gst_reticle_post_error(self, error);
}

static void warn_of_overloads(GstFrameFold *self, guint64 n_overloads)
{
    ReticleError warning;
    reticle_error_set(&warning, RETICLE_ERROR_TOO_LARGE,
                      "%" G_GUINT64_FORMAT " overloaded reading%s above the saturation value or "
                      "max-valid, and left out of the projection",
                      n_overloads, n_overloads == 1 ? " is" : "s are");
    gst_reticle_post_warning(self, &warning);
}

/* Gives a projection its timestamps and its metas, and posts the bus message. */
static GstFlowReturn describe_projection(GstFrameFold *self, const Settings *settings,
                                         GstBuffer **projection, guint64 n_frames,
                                         guint64 n_overloads, bool is_final)
{
    const GstReticleProvenance *provenance = tally_provenance(&self->tally);
    GstReticleProjectionFacts totals = {.frames = n_frames, .final = is_final};
    ReticleError warning, error;
    if (!gst_reticle_provenance_count_missing(provenance, n_frames, &totals.missing, &warning,
                                              &error)) {
        gst_clear_buffer(projection);
        return gst_reticle_post_error(self, &error);
    }
    if (is_final && warning.code != RETICLE_ERROR_NONE)
        gst_reticle_post_warning(self, &warning);
    if (is_final && n_overloads > 0)
        warn_of_overloads(self, n_overloads);
    GstBuffer *buffer = *projection;
    g_autofree char *text = gst_reticle_provenance_to_text(provenance);
    gst_reticle_provenance_set_text(buffer, text);
    GST_DEBUG_OBJECT(self,
                     "projection %" G_GUINT64_FORMAT ": %" G_GUINT64_FORMAT
                     " frames, %" G_GUINT64_FORMAT " missing, %s",
                     self->n_projections, totals.frames, totals.missing,
                     totals.final ? "final" : "not final");
    GST_BUFFER_PTS(buffer) = self->last_pts;
    GST_BUFFER_DURATION(buffer) = self->last_duration;
    g_autoptr(GstStructure) fields = gst_reticle_projection_describe(
        buffer, "framefold", self->n_projections++, &totals, n_overloads);
    self->prerolled = true;
    if (settings->post_messages)
        gst_element_post_message(
            GST_ELEMENT(self), gst_message_new_element(GST_OBJECT(self), g_steal_pointer(&fields)));
    return GST_FLOW_OK;
}

/* Completes the open projection. `*projection` is NULL if none is open. */
static GstFlowReturn close_projection(GstFrameFold *self, const Settings *settings,
                                      GstBuffer **projection)
{
    ReticleError error;
    *projection = NULL;
    if (!accumulator_flush(self->accumulator, &error))
        return fail_projection(self, &error);
    const guint64 n_frames = self->accumulator->n_frames,
                  n_overloads = accumulator_overloads(self->accumulator);
    const bool is_final = !gst_reticle_watch_failed(&self->watch);
    tally_complete_projection(&self->tally, settings->frames > 0 && n_frames >= settings->frames);
    *projection = accumulator_end(self->accumulator);
    self->series_needs_projection = false;
    GstFlowReturn flow = gst_reticle_transform_deliver(&self->parent, projection);
    if (flow == GST_FLOW_OK && *projection)
        flow = describe_projection(self, settings, projection, n_frames, n_overloads, is_final);
    tally_close_projection(&self->tally);
    return flow;
}

/* Makes a running projection: a copy of the open projection, which stays open. */
static GstFlowReturn make_running_projection(GstFrameFold *self, const Settings *settings,
                                             GstBuffer **projection)
{
    ReticleError error;
    *projection = accumulator_copy(self->accumulator, &error);
    if (!*projection)
        return fail_projection(self, &error);
    const GstFlowReturn flow = gst_reticle_transform_deliver(&self->parent, projection);
    if (flow != GST_FLOW_OK)
        return flow;
    self->running_frames = self->accumulator->n_frames;
    self->running_time = g_get_monotonic_time();
    return describe_projection(self, settings, projection, self->accumulator->n_frames,
                               accumulator_overloads(self->accumulator), false);
}

static bool running_projection_is_due(const GstFrameFold *self, const Settings *settings)
{
    const guint64 n_new = self->accumulator->n_frames - self->running_frames,
                  elapsed = (guint64)(g_get_monotonic_time() - self->running_time) * GST_USECOND;
    if (n_new == 0)
        return false;
    return (settings->running_frames > 0 && n_new >= settings->running_frames) ||
           (settings->running_interval > 0 && elapsed >= settings->running_interval);
}

/* Closes and pushes the projection while an event is handled. An event has no flow return, so a
 * failure to negotiate is posted here. */
static void push_projection(GstFrameFold *self)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(self);
    GstBuffer *projection;
    if (close_projection(self, settings, &projection) != GST_FLOW_OK || !projection)
        return;
    const GstFlowReturn flow = gst_pad_push(GST_BASE_TRANSFORM_SRC_PAD(self), projection);
    if (flow == GST_FLOW_NOT_NEGOTIATED)
        GST_ELEMENT_FLOW_ERROR(self, flow);
}

/* Lets the sinks preroll on a gap event. A sink that waited for the first projection would keep the
 * pipeline from playing, and so block the other branches of a tee. */
static void preroll_downstream(GstFrameFold *self, GstBuffer *first)
{
    if (!self->prerolled && GST_BASE_TRANSFORM(self)->segment.format == GST_FORMAT_TIME &&
        GST_BUFFER_PTS_IS_VALID(first))
        gst_pad_push_event(GST_BASE_TRANSFORM_SRC_PAD(self),
                           gst_event_new_gap(GST_BUFFER_PTS(first), GST_BUFFER_DURATION(first)));
    self->prerolled = true;
}

/* Frames */

/* Counts a damaged frame as missing. Any other error still ends the run. */
static GstFlowReturn skip_if_damaged(GstFrameFold *self, GstBuffer *buffer, ReticleError *error)
{
    if (error->code != RETICLE_ERROR_DAMAGED)
        return gst_reticle_transform_fail(&self->parent, buffer, error);
    accumulator_prefix_error(self->accumulator, buffer, error);
    GST_DEBUG_OBJECT(self, "skipping %s", error->message);
    gst_reticle_warn_of_skip(self, error);
    tally_skip_frame(&self->tally, buffer);
    return GST_FLOW_OK;
}

/* Lists the buffer's frames in the open projection, unless it holds one of them already. */
static bool list_frames(GstFrameFold *self, GstBuffer *buffer, ReticleError *error)
{
    if (self->parent.in.media == GST_RETICLE_MEDIA_PROJECTION)
        return tally_add_projection(&self->tally, buffer, error);
    return tally_add_frame(&self->tally, buffer, error);
}

static GstFlowReturn generate_output(GstBaseTransform *base, GstBuffer **projection)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    g_autoptr(GstBuffer) buffer = g_steal_pointer(&base->queued_buf);
    *projection = NULL;
    /* This is the call that follows each frame. Upstream may need device buffers back by now. */
    if (!buffer) {
        gst_reticle_device_release_kept(&self->parent.device);
        return GST_FLOW_OK;
    }

    const Settings *settings = self->parent.settings;
    const GstReticleLayout *in = &self->parent.in;
    Accumulator *accumulator = self->accumulator;
    ReticleValidRange range;
    ReticleError error;
    /* Damage that shows only during the fold corrupts the sums, so it must be found beforehand. */
    if ((settings->skip_damaged || self->source_skips_damaged) &&
        !accumulator_verify(accumulator, buffer, &error))
        return skip_if_damaged(self, buffer, &error);
    if (!choose_range(self, settings, buffer, &range, &error) || !list_frames(self, buffer, &error))
        return gst_reticle_post_error(self, &error);
    const BatchLimit batch = batch_limit(settings, in, self->n_expected);
    if (accumulator->n_frames == 0) {
        GST_DEBUG_OBJECT(self, "opening a projection, with batches of up to %d frames",
                         batch.frames);
        self->running_frames = 0;
        self->running_time = g_get_monotonic_time();
    }
    GST_LOG_OBJECT(self, "frame %" G_GUINT64_FORMAT ": adding %zu bytes", self->parent.frame,
                   gst_buffer_get_size(buffer));
    if (!accumulator_add(accumulator, buffer, range, batch, &error))
        return fail_projection(self, &error);
    self->last_pts = GST_BUFFER_PTS(buffer);
    self->last_duration = GST_BUFFER_DURATION(buffer);

    if (settings->frames > 0 && accumulator->n_frames >= settings->frames)
        return close_projection(self, settings, projection);
    if (running_projection_is_due(self, settings))
        return make_running_projection(self, settings, projection);
    preroll_downstream(self, buffer);
    return GST_FLOW_OK;
}

/* Events and queries */

static void discard_projection(GstFrameFold *self)
{
    GstBuffer *unfinished = accumulator_end(self->accumulator);
    gst_clear_buffer(&unfinished);
    tally_clear(&self->tally);
    self->prerolled = self->series_needs_projection = false;
    self->last_pts = self->last_duration = GST_CLOCK_TIME_NONE;
}

static bool changes_shape(GstFrameFold *self, GstEvent *caps_event)
{
    GstCaps *caps;
    GstReticleLayout next;
    gst_event_parse_caps(caps_event, &caps);
    return !gst_reticle_layout_from_caps(&next, caps, NULL) ||
           !gst_reticle_layout_same_shape(&next, &self->parent.in);
}

static bool has_missing_frames(GstFrameFold *self)
{
    guint64 n_missing;
    ReticleError warning;
    return !gst_reticle_provenance_count_missing(tally_provenance(&self->tally),
                                                 self->accumulator->n_frames, &n_missing, &warning,
                                                 NULL) ||
           n_missing > 0;
}

/* Opens a projection of no frames, if that is the only way to tell downstream that a shard was
 * empty or that frames are missing. */
static void open_if_unreported(GstFrameFold *self)
{
    if (self->accumulator->n_frames > 0 || self->parent.in.media == GST_RETICLE_MEDIA_NONE ||
        gst_reticle_watch_failed(&self->watch))
        return;
    ReticleError error;
    if ((self->series_needs_projection || has_missing_frames(self)) &&
        !accumulator_begin(self->accumulator, &error))
        fail_projection(self, &error);
}

/* Emits the last projection of a series. */
static void end_series(GstFrameFold *self, bool has_end_event)
{
    tally_end_series(&self->tally, has_end_event);
    GST_INFO_OBJECT(self,
                    "the series ends with %" G_GUINT64_FORMAT " frames in the open projection",
                    self->accumulator->n_frames);
    open_if_unreported(self);
    push_projection(self);
}

/* A projection is written with the metadata of only one of the series that it holds. */
static void warn_of_other_geometry(GstFrameFold *self, const GstStructure *metadata)
{
    g_autoptr(GstStructure) earlier =
        gst_reticle_series_metadata(GST_BASE_TRANSFORM_SINK_PAD(self));
    ReticleError warning;
    if (!earlier || gst_reticle_series_check_same_geometry(earlier, metadata, &warning))
        return;
    reticle_error_prefix(&warning, "one projection holds frames of different geometries");
    gst_reticle_post_warning(self, &warning);
}

/* `joins` keeps the projection open for the new series. */
static void start_series(GstFrameFold *self, const GstStructure *metadata, bool joins)
{
    GST_INFO_OBJECT(self, "a series starts from %s",
                    GST_STR_NULL(gst_structure_get_string(metadata, "source")));
    self->source_skips_damaged = gst_reticle_series_flag(metadata, "skip-damaged");
    tally_end_series(&self->tally, false);
    /* A partial series is a stored projection, which is merged into the open one. */
    if (!joins && !gst_reticle_series_flag(metadata, "partial")) {
        push_projection(self);
        self->series_needs_projection = true;
    } else if (self->accumulator->n_frames > 0) {
        warn_of_other_geometry(self, metadata);
    }
    tally_start_series(&self->tally, metadata);
    gst_clear_structure(&self->metadata);
    self->metadata = gst_structure_copy(metadata);
    self->knows_range = false;
    guint64 n_planned = 0;
    gst_structure_get_uint64(metadata, "frames", &n_planned);
    self->n_expected = n_planned > 0 ? self->parent.n_received + MIN(n_planned, G_MAXUINT32) : 0;
    accumulator_set_source(self->accumulator, gst_structure_get_string(metadata, "source"));
}

/* Returns false unless the event starts or ends a series within the open projection. */
static bool take_joined_event(GstFrameFold *self, GstEvent *event)
{
    if (gst_event_has_name(event, GST_RETICLE_JOINED_START)) {
        start_series(self, gst_event_get_structure(event), true);
        return true;
    }
    if (!gst_event_has_name(event, GST_RETICLE_JOINED_END))
        return false;
    guint64 missing = 0;
    gst_structure_get_uint64(gst_event_get_structure(event), "missing", &missing);
    tally_report_missing(&self->tally, (gint64)MIN(missing, G_MAXINT64));
    tally_end_series(&self->tally, true);
    open_if_unreported(self);
    return true;
}

static gboolean sink_event(GstBaseTransform *base, GstEvent *event)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    const GstEventType type = GST_EVENT_TYPE(event);
    guint64 missing;
    gint64 gap = 0;
    gst_reticle_watch_event(&self->watch, event);
    /* Neither event goes on. Missing frames are reported in the projection's meta, and a gap event
     * would promise downstream no data for a time that the open projection may cover. */
    if (type == GST_EVENT_GAP || gst_reticle_frames_missing_parse(event, &gap)) {
        tally_report_missing(&self->tally, gap);
        gst_event_unref(event);
        return TRUE;
    }
    if (take_joined_event(self, event)) {
        gst_event_unref(event);
        return TRUE;
    }
    if (type == GST_EVENT_FLUSH_STOP) {
        discard_projection(self);
        /* The start event is sticky, so its series goes on unless the source starts another. */
        g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(base->sinkpad);
        if (metadata)
            tally_start_series(&self->tally, metadata);
    } else if (gst_reticle_series_end_parse(event, &missing)) {
        tally_report_missing(&self->tally, (gint64)MIN(missing, G_MAXINT64));
        end_series(self, true);
    } else if (gst_event_has_name(event, GST_RETICLE_SERIES_START)) {
        start_series(self, gst_event_get_structure(event), false);
    } else if (type == GST_EVENT_EOS) {
        self->series_needs_projection = false;
        end_series(self, false);
    } else if (type == GST_EVENT_SEGMENT_DONE) {
        push_projection(self);
    } else if (type == GST_EVENT_CAPS && changes_shape(self, event)) {
        push_projection(self);
        self->knows_range = false;
    }
    return PARENT_CLASS->sink_event(base, event);
}

/* Drops QoS events: a late frame still belongs in the sum, whatever the `qos` property says. */
static gboolean src_event(GstBaseTransform *base, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) != GST_EVENT_QOS)
        return PARENT_CLASS->src_event(base, event);
    gst_event_unref(event);
    return TRUE;
}

/* Returns the longest time that the frames of one batch take to arrive, or GST_CLOCK_TIME_NONE if
 * there is no frame rate. Each running projection ends a batch early. */
static GstClockTime batch_duration(const Settings *settings, const GstReticleLayout *in)
{
    guint64 n_frames = (guint64)batch_limit(settings, in, 0).frames;
    if (settings->running_frames > 0)
        n_frames = MIN(n_frames, settings->running_frames);
    /* The interval is checked when a frame arrives, so it is rounded up to whole frames. */
    if (settings->running_interval > 0 &&
        settings->running_interval < gst_reticle_layout_time(in, n_frames))
        n_frames = gst_reticle_layout_frame_at(in, settings->running_interval) + 1;
    return gst_reticle_layout_time(in, n_frames);
}

/* Adds the duration of one batch. A projection has the timestamp of its last frame, so it is late
 * only by the time to fold the last batch. In a pipeline that keeps up, that is no longer than the
 * batch took to arrive. */
static void add_latency(GstFrameFold *self, GstQuery *query)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(self);
    const GstReticleLayout in = gst_reticle_transform_input_layout(self);
    const GstClockTime own = batch_duration(settings, &in);
    if (!GST_CLOCK_TIME_IS_VALID(own))
        return;
    GST_DEBUG_OBJECT(self, "adding a latency of %" GST_TIME_FORMAT, GST_TIME_ARGS(own));
    gboolean live;
    GstClockTime min, max;
    gst_query_parse_latency(query, &live, &min, &max);
    gst_query_set_latency(query, live, min + own, GST_CLOCK_TIME_IS_VALID(max) ? max + own : max);
}

static gboolean query(GstBaseTransform *base, GstPadDirection direction, GstQuery *query)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    const GstQueryType type = GST_QUERY_TYPE(query);
    ReticleError error;
    /* Upstream sends these two queries to get its buffers back, so queued frames are folded. */
    if (direction == GST_PAD_SINK && (type == GST_QUERY_DRAIN || type == GST_QUERY_ALLOCATION) &&
        !accumulator_release_input(self->accumulator, type == GST_QUERY_DRAIN, &error))
        fail_projection(self, &error);
    if (!PARENT_CLASS->query(base, direction, query))
        return FALSE;
    if (direction == GST_PAD_SRC && type == GST_QUERY_LATENCY)
        add_latency(self, query);
    return TRUE;
}

/* Tells an upstream pool how many buffers a batch holds at once. */
static gboolean propose_allocation(GstBaseTransform *base, GstQuery *decided, GstQuery *query)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(base);
    const GstReticleLayout *in = &GST_RETICLE_TRANSFORM(base)->in;
    if (in->media == GST_RETICLE_MEDIA_SCALAR)
        gst_query_add_allocation_pool(query, NULL,
                                      (guint)MIN(gst_reticle_layout_size(in), G_MAXUINT),
                                      (guint)batch_limit(settings, in, 0).frames, 0);
    return PARENT_CLASS->propose_allocation(base, decided, query);
}

/* Life cycle */

static gboolean start(GstBaseTransform *base)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    if (!PARENT_CLASS->start(base))
        return FALSE;
    self->n_projections = self->n_expected = 0;
    self->source_skips_damaged = self->knows_range = self->has_warned_of_range = false;
    self->accumulator->needs_variance = ((const Settings *)self->parent.settings)->variance;
    discard_projection(self);
    gst_reticle_watch_start(&self->watch, base->sinkpad);
    return TRUE;
}

static gboolean stop(GstBaseTransform *base)
{
    GstFrameFold *self = GST_FRAME_FOLD(base);
    discard_projection(self);
    accumulator_clear(self->accumulator);
    gst_clear_structure(&self->metadata);
    gst_reticle_watch_stop(&self->watch);
    return PARENT_CLASS->stop(base);
}

static void finalize(GObject *object)
{
    g_free(GST_FRAME_FOLD(object)->accumulator);
    G_OBJECT_CLASS(gst_frame_fold_parent_class)->finalize(object);
}

static void install_properties(GstFrameFoldClass *klass)
{
    const GParamFlags flags = GST_RETICLE_PARAM_PLAYING;
    const GstReticleProperty properties[] = {
        {g_param_spec_uint("frames", "Frames",
                           "Frames per projection (0 = until the series or the stream ends)", 0,
                           RETICLE_FOLD_MAX_FRAMES, 0, flags),
         GST_RETICLE_MEMBER(Settings, frames)},
        {g_param_spec_uint(
             "batch", "Batch",
             "Frames to hold and fold in one pass (0 = automatic; at most 64 are held)", 0,
             G_MAXUINT, 0, flags),
         GST_RETICLE_MEMBER(Settings, batch)},
        {g_param_spec_string(
             "sentinel", "Sentinel",
             "Pixel value that means no reading: a number, \"none\", or \"auto\" to use the caps",
             "auto", flags),
         GST_RETICLE_MEMBER(Settings, sentinel)},
        {g_param_spec_double(
             "min-valid", "Smallest valid value",
             "Leave out values below this (-inf = as the series and its frames say)", -INFINITY,
             G_MAXDOUBLE, -INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, min_valid), .group = 1},
        {g_param_spec_double("max-valid", "Largest valid value",
                             "Leave out values above this, as overloads (inf = the series' "
                             "saturation value)",
                             -G_MAXDOUBLE, INFINITY, INFINITY, flags),
         GST_RETICLE_MEMBER(Settings, max_valid), .group = 1},
        {g_param_spec_boolean("variance", "Variance", "Also compute each pixel's variance", FALSE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, variance)},
        {g_param_spec_boolean("post-messages", "Post messages",
                              "Post a bus message for each projection", TRUE, flags),
         GST_RETICLE_MEMBER(Settings, post_messages)},
        {gst_reticle_skip_damaged_spec(flags), GST_RETICLE_MEMBER(Settings, skip_damaged)},
        {g_param_spec_uint("running-frames", "Running frames",
                           "Also emit the unfinished projection every N frames (0 = never)", 0,
                           G_MAXUINT, 0, flags),
         GST_RETICLE_MEMBER(Settings, running_frames)},
        {g_param_spec_uint64("running-interval", "Running interval",
                             "Also emit the unfinished projection every N nanoseconds (0 = never)",
                             0, G_MAXUINT64, 0, flags),
         GST_RETICLE_MEMBER(Settings, running_interval)},
        {0},
    };
    gst_reticle_properties_install(klass,
                                   &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                              .properties = properties,
                                                              .check = check_settings,
                                                              .changed = on_settings_stored});
}

static void gst_frame_fold_class_init(GstFrameFoldClass *klass)
{
    static const char *const kept_fields[] = {"format", "width", "height", NULL};
    G_OBJECT_CLASS(klass)->finalize = finalize;
    install_properties(klass);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "Frame folder", "Filter/Analyzer/Video",
        "Folds frames into an exact sum, maximum and count", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SINK,
                                    OWN_CAPS "; " GST_RETICLE_BSLZ4_CAPS "; " GST_RETICLE_GREY_CAPS,
                                    OWN_CAPS "; " GST_RETICLE_DEVICE_GREY_CAPS);
    gst_reticle_add_pad_template_on(klass, GST_PAD_SRC, GST_RETICLE_PROJECTION_CAPS,
                                    GST_RETICLE_PROJECTION_CAPS);

    GstBaseTransformClass *base_class = GST_BASE_TRANSFORM_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->sink_event = sink_event;
    base_class->src_event = src_event;
    base_class->query = query;
    base_class->propose_allocation = propose_allocation;
    base_class->generate_output = generate_output;
    GST_RETICLE_TRANSFORM_CLASS(klass)->kept_fields = kept_fields;
    GST_RETICLE_TRANSFORM_CLASS(klass)->check_gpu = reticle_gpu_fold_check;
}

static void gst_frame_fold_init(GstFrameFold *self)
{
    self->accumulator = g_new0(Accumulator, 1);
    self->accumulator->element = &self->parent;
}
