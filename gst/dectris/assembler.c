/* Turns the tracker's steps into series, frames, counts and warnings. */
#include "assembler.h"

#include "base/errors.h"

/* The log goes to the element's category. Every function that logs has a `self`. */
#define GST_CAT_DEFAULT gst_reticle_debug_category(self->source)

/* Counts and reports */

static void series_clear(OpenSeries *series)
{
    g_free(series->name);
    g_free(series->mask_channel);
    gst_clear_structure(&series->metadata);
    *series = (OpenSeries){0};
}

static void count(Assembler *self, Counter counter, gint64 n)
{
    if (self->series.name)
        self->series.counts[counter] += (guint64)n;
    GST_OBJECT_LOCK(self->source);
    self->counts[counter] += (guint64)n;
    GST_OBJECT_UNLOCK(self->source);
}

/* Sets the number of frames that the series has lost so far. It falls when a late frame arrives. */
static void update_missing(Assembler *self, guint64 n_missing)
{
    const gint64 change = (gint64)(n_missing - self->series.counts[MISSING]);
    count(self, MISSING, change);
    gst_reticle_series_src_add_missing(self->source, change);
}

/* Only the first stray since the last series closed gets a warning of its own. */
static void count_stray(Assembler *self, const Message *message)
{
    GST_DEBUG_OBJECT(self->source, "stray %s message of series %s", message_kind_name(message),
                     message->series);
    count(self, STRAY, 1);
    if (self->n_new_strays++ == 0)
        ASSEMBLER_WARN(self, "a late or repeated %s message of series %s is left out",
                       message_kind_name(message), message->series);
}

void assembler_report_strays(Assembler *self)
{
    if (self->n_new_strays > 1)
        ASSEMBLER_WARN(self, "%" G_GUINT64_FORMAT " late or repeated messages were left out",
                       self->n_new_strays);
    self->n_new_strays = 0;
}

static void post_counts(Assembler *self, CloseReason reason, bool warns)
{
    static const struct {
        const char *name, *explanation;
    } reasons[] = {
        [CLOSED_BY_END] = {"end", ""},
        [CLOSED_BY_NEXT_SERIES] = {"next-series", "; the next series began before its end message"},
        [CLOSED_BY_PLAN] = {"plan", "; no end message followed its last planned frame"},
        [CLOSED_BY_TIMEOUT] = {"timeout",
                               "; it was closed because nothing came for series-timeout, "
                               "and any further frames of it will be left out"},
        [CLOSED_BY_STOP] = {"stop", "; the stream was stopped before its end message"},
    };
    const OpenSeries *series = &self->series;
    const guint64 *counts = series->counts;
    assembler_report_strays(self);
    if (warns)
        ASSEMBLER_WARN(self,
                       "series %s had %" G_GUINT64_FORMAT " frames, with %" G_GUINT64_FORMAT
                       " missing and %" G_GUINT64_FORMAT " repeated ones left out%s",
                       series->name, counts[RECEIVED], counts[MISSING], counts[REPEATED],
                       reasons[reason].explanation);
    GstStructure *fields = gst_structure_new(
        "dectrissrc", "series", G_TYPE_STRING, series->name, "received", G_TYPE_UINT64,
        counts[RECEIVED], "missing", G_TYPE_UINT64, counts[MISSING], "repeated", G_TYPE_UINT64,
        counts[REPEATED], "damaged", G_TYPE_UINT64, counts[DAMAGED], "stray", G_TYPE_UINT64,
        counts[STRAY], "closed-by", G_TYPE_STRING, reasons[reason].name, NULL);
    GST_INFO_OBJECT(self->source, "counts: %" GST_PTR_FORMAT, fields);
    gst_element_post_message(GST_ELEMENT(self->source),
                             gst_message_new_element(GST_OBJECT(self->source), fields));
}

/* Series */

static void warn_of_mask(Assembler *self, ReticleError *cause)
{
    reticle_error_prefix(cause, "%s: series %s: the pixel mask is ignored", self->uri,
                         self->series.name);
    gst_reticle_post_warning(self->source, cause);
}

/* A mask that is sound but cannot be used gives a warning. One that is damaged is an error. */
static bool take_mask(Assembler *self, const Array *array, ReticleError *error)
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
    GST_DEBUG_OBJECT(self->source, "the pixel mask is %dx%d, with %zu bytes a pixel", array->width,
                     array->height, array->packed.element_size);
    gst_structure_set(self->series.metadata, "pixel-mask", GST_TYPE_BUFFER, mask, NULL);
    self->series.mask_width = array->width;
    self->series.mask_height = array->height;
    return true;
}

static bool take_start(Assembler *self, const Message *start, ReticleError *error)
{
    OpenSeries *series = &self->series;
    for (int i = 0; start->metadata && i < gst_structure_n_fields(start->metadata); i++) {
        const char *field = gst_structure_nth_field_name(start->metadata, (guint)i);
        gst_structure_set_value(series->metadata, field,
                                gst_structure_get_value(start->metadata, field));
    }
    if (start->n_planned > 0)
        gst_structure_set(series->metadata, "frames", G_TYPE_UINT64, start->n_planned, NULL);
    series->mask_channel = g_strdup(start->channel);
    if (start->is_damaged || take_mask(self, &start->array, error))
        return true;
    return RETICLE_FAIL_IN(error, "%s: series %s", self->uri, series->name);
}

static bool open_series(Assembler *self, const Step *step, ReticleError *error)
{
    GST_INFO_OBJECT(self->source, "series %s begins with %s", step->name,
                    step->message ? "a start message" : "an image");
    self->series.name = g_strdup(step->name);
    self->series.metadata =
        gst_structure_new(GST_RETICLE_SERIES_START, "series-id", G_TYPE_UINT64, step->series_id,
                          "run-id", G_TYPE_STRING, step->run_id, NULL);
    return !step->message || take_start(self, step->message, error);
}

/* The start event goes out with the first frame, and cannot be amended after that. */
static bool take_late_start(Assembler *self, const Message *start, ReticleError *error)
{
    if (!self->source->series)
        return take_start(self, start, error);
    ASSEMBLER_WARN(
        self,
        "the start message of series %s came after its first frame, so the series has no geometry "
        "and no pixel mask",
        self->series.name);
    return true;
}

static void close_series(Assembler *self, const Step *step)
{
    /* The user who stops a stream expects the rest of its series and its end to be missing. */
    const guint64 *counts = self->series.counts;
    bool warns = counts[MISSING] > 0 || counts[REPEATED] > 0;
    if (step->reason != CLOSED_BY_STOP)
        warns |= step->n_missing > 0 || step->reason != CLOSED_BY_END;
    update_missing(self, step->n_missing);
    post_counts(self, step->reason, warns);
    gst_reticle_series_src_end(self->source);
    series_clear(&self->series);
    self->n_closed++;
}

/* Fails if the series' pixel mask is not one for this image. */
static bool check_mask(const OpenSeries *series, const Message *image, ReticleError *error)
{
    const GstReticleLayout *layout = &image->layout;
    if (series->mask_width != layout->width || series->mask_height != layout->height)
        return RETICLE_FAIL(error, DAMAGED, "it is %dx%d, and the frames are %dx%d",
                            series->mask_width, series->mask_height, layout->width, layout->height);
    if (series->mask_channel && image->channel &&
        !g_str_equal(series->mask_channel, image->channel))
        return RETICLE_FAIL(error, DAMAGED, "it is that of channel %s, and the frames are of %s",
                            series->mask_channel, image->channel);
    return true;
}

/* Hands the series to the base class. That waits for the first image, because only then can the
 * mask be checked. */
static void publish_series(Assembler *self, const Message *image)
{
    GstStructure *metadata = gst_structure_copy(self->series.metadata);
    ReticleError cause;
    if (self->series.mask_width > 0 && !check_mask(&self->series, image, &cause)) {
        warn_of_mask(self, &cause);
        gst_structure_remove_field(metadata, "pixel-mask");
    }
    gst_reticle_series_src_begin(self->source, self->uri, metadata);
}

/* A V2 start message may name the value of pixels with no reading. */
static void apply_error_value(const OpenSeries *series, GstReticleLayout *layout)
{
    const ReticleFormatInfo *format = reticle_format_info(layout->format);
    gint64 value;
    if (gst_structure_get_int64(series->metadata, "error-value", &value) && format->is_integer &&
        value >= format->lowest && value <= format->highest)
        layout->sentinel.value = value;
}

static void take_frame(Assembler *self, const Step *step, GstReticleSeriesFrame *frame)
{
    Message *image = step->message;
    frame->buffer = g_steal_pointer(&image->buffer);
    frame->layout = image->layout;
    frame->number = frame->index = (guint64)image->frame;
    self->series.next_frame = MAX(self->series.next_frame, frame->number + 1);
    count(self, RECEIVED, 1);
    update_missing(self, step->n_missing);
    if (!self->source->series)
        publish_series(self, image);
    apply_error_value(&self->series, &frame->layout);
    if (GST_CLOCK_TIME_IS_VALID(image->start_time)) {
        static GstStaticCaps clock = GST_STATIC_CAPS("timestamp/x-detector");
        g_autoptr(GstCaps) reference = gst_static_caps_get(&clock);
        gst_buffer_add_reference_timestamp_meta(frame->buffer, reference, image->start_time,
                                                image->exposure);
    }
}

bool assembler_take_step(Assembler *self, const Step *step, GstReticleSeriesFrame *frame,
                         ReticleError *error)
{
    switch (step->kind) {
    case STEP_OPEN:
        return open_series(self, step, error);
    case STEP_LATE_START:
        return take_late_start(self, step->message, error);
    case STEP_FRAME:
        take_frame(self, step, frame);
        break;
    case STEP_REPEAT:
        GST_DEBUG_OBJECT(self->source, "frame %" G_GINT64_FORMAT " is repeated",
                         step->message->frame);
        count(self, REPEATED, 1);
        break;
    case STEP_STRAY:
        count_stray(self, step->message);
        break;
    case STEP_CLOSE:
        close_series(self, step);
        break;
    }
    return true;
}

void assembler_count_damaged(Assembler *self)
{
    count(self, DAMAGED, 1);
}

void assembler_start(Assembler *self, GstReticleSeriesSrc *source, const char *uri)
{
    GST_OBJECT_LOCK(source);
    *self = (Assembler){.source = source, .uri = uri};
    GST_OBJECT_UNLOCK(source);
}

void assembler_stop(Assembler *self)
{
    g_clear_pointer(&self->codec, reticle_bslz4_free);
    series_clear(&self->series);
}
