/**
 * SECTION:element-hdf5sink
 *
 * Writes frames or projections to a NeXus file. Compressed frames are stored without decoding them.
 * A copy of a NeXus file keeps its description of the experiment, and a recording of a stream gets
 * one from the start message. The spots and the radial profile of each buffer are stored as a
 * table, and with `pixels=false` the file has only that.
 *
 * The file is written as NAME.XXXXXX.partial, and renamed when the stream ends normally. If the run
 * fails, is stopped or is killed first, the partial file stays and can be read, and an older file
 * NAME is untouched. Only a file of the same kind that this element wrote is ever replaced, and
 * never one that the pipeline reads. With %d in `location`, each series gets a file of its own,
 * with the next free number.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <gst/base/gstbasesink.h>
#include <unistd.h>

#include "../elements.h"
#include "base/errors.h"
#include "base/files.h"
#include "base/framer.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "meta/frameresults.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "target.h"
#include "writer.h"

typedef struct {
    const char *location;
    bool numbered, compress, pixels;
    bool file_per_series; /* derived: `location` has a %d that stands for the series' number */
} Settings;

G_DECLARE_FINAL_TYPE(GstHdf5Sink, gst_hdf5_sink, GST, HDF5_SINK, GstBaseSink)

struct _GstHdf5Sink {
    GstBaseSink parent;

    /* These last from start() to stop(). */
    const Settings *settings;
    GstReticleWatch watch;
    GstReticleLayout layout; /* all zeros if only results are written */
    ReticleScratch swap;     /* big-endian pixels, after swapping their bytes */
    guint next_number;       /* the lowest that the next file may get */
    bool has_written;        /* a file has been created */
    bool has_failed;         /* an error was posted since the start or the last flush */
    bool results_elsewhere;  /* the GST_RETICLE_ELSEWHERE event has come */
    guint64 n_received;
    GQueue early_events; /* of the current series, from before its file was created */

    /* These last from a file's first buffer until it is closed. */
    Target target;
    Kind kind;
    Writer *writer;
};

GST_RETICLE_ELEMENT_DEFINE(hdf5sink, GstHdf5Sink, gst_hdf5_sink, GST_TYPE_BASE_SINK)
#define GST_CAT_DEFAULT debug_category

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    if (!settings->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    settings->file_per_series =
        settings->numbered && gst_reticle_name_has_number(settings->location);
    return true;
}

static guint *number_of(GstHdf5Sink *self)
{
    return self->settings->file_per_series ? &self->next_number : NULL;
}

static Kind kind_of(const GstReticleLayout *layout)
{
    if (layout->media == GST_RETICLE_MEDIA_NONE)
        return KIND_RESULTS;
    return layout->media == GST_RETICLE_MEDIA_PROJECTION ? KIND_PROJECTIONS : KIND_FRAMES;
}

static bool open_file(GstHdf5Sink *self, ReticleError *error)
{
    self->has_written = true;
    self->kind = kind_of(&self->layout);
    if (!target_create(&self->target, self->settings->location, number_of(self), error))
        return false;
    GST_INFO_OBJECT(self, "writing %s of %dx%d %s to %s",
                    self->kind == KIND_PROJECTIONS ? "projections" : "frames", self->layout.width,
                    self->layout.height, reticle_format_info(self->layout.format)->name,
                    self->target.partial_path);
    g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(GST_BASE_SINK_PAD(self));
    self->writer = writer_new(self->target.descriptor, &self->layout, metadata,
                              self->settings->compress, error);
    if (!self->writer)
        return false;
    while (!g_queue_is_empty(&self->early_events)) {
        g_autoptr(GstEvent) event = g_queue_pop_head(&self->early_events);
        if (!writer_add_event(self->writer, event, error))
            return false;
    }
    return true;
}

/* Adds to a message where the data of an unfinished file is. A file that has none is deleted. */
static void leave_partial_file(GstHdf5Sink *self, guint64 n_stored, ReticleError *message)
{
    const char *path = self->target.partial_path;
    if (n_stored == 0) {
        if (path)
            unlink(path);
        return;
    }
    const size_t length = strlen(message->message);
    g_snprintf(message->message + length, sizeof message->message - length,
               "; what came so far is in %s (%" G_GUINT64_FORMAT " %s%s)", path, n_stored,
               self->kind == KIND_PROJECTIONS ? "projection" : "frame", n_stored == 1 ? "" : "s");
}

static void post_warnings(GstHdf5Sink *self, GArray *warnings)
{
    for (guint i = 0; i < warnings->len; i++) {
        ReticleError *warning = &g_array_index(warnings, ReticleError, i);
        reticle_error_prefix(warning, "%s", self->target.name);
        gst_reticle_post_warning(self, warning);
    }
}

/* Ends the writer, if there is one, as writer_finish() does. */
static bool finish_writer(GstHdf5Sink *self, bool complete, guint64 *n_stored, ReticleError *error)
{
    *n_stored = 0;
    if (!self->writer)
        return true;
    g_autoptr(GArray) warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
    const bool finished =
        writer_finish(g_steal_pointer(&self->writer), complete, n_stored, warnings, error);
    post_warnings(self, warnings);
    return finished;
}

/* Posts the error, which also says where the data is: a program may show nothing that comes after
 * an error. */
static void report_failure(GstHdf5Sink *self, guint64 n_stored, ReticleError *error)
{
    leave_partial_file(self, n_stored, error);
    target_clear(&self->target);
    self->has_failed = true;
    gst_reticle_post_error(self, error);
}

/* Closes the file, if one is open, after this element's own error. */
static void abandon_file(GstHdf5Sink *self, ReticleError *error)
{
    guint64 n_stored;
    ReticleError ignored;
    finish_writer(self, false, &n_stored, &ignored);
    report_failure(self, n_stored, error);
}

/* Why a file is closed, which decides what becomes of it. */
typedef enum {
    COMPLETE,    /* its stream or series has ended: the file is renamed */
    INTERRUPTED, /* the run was stopped, or has failed elsewhere: the partial file stays */
} Outcome;

/* Closes the file, if one is open. Returns false, after posting an error, if the file could not be
 * finished or renamed. */
static bool close_file(GstHdf5Sink *self, Outcome outcome)
{
    if (!self->writer)
        return true;
    const bool complete = outcome == COMPLETE && !gst_reticle_watch_failed(&self->watch);
    ReticleError message;
    guint64 n_stored;
    if (!finish_writer(self, complete, &n_stored, &message) ||
        (complete && !target_rename(&self->target, GST_ELEMENT(self), self->kind, &message))) {
        reticle_error_prefix(&message, "%s", self->target.name);
        report_failure(self, n_stored, &message);
        return false;
    }
    if (complete) {
        GST_INFO_OBJECT(self, "%s is complete", self->target.path);
    } else {
        reticle_error_set(&message, RETICLE_ERROR_WRITE,
                          "%s was not written, because the run did not finish", self->target.name);
        leave_partial_file(self, n_stored, &message);
        gst_reticle_post_warning(self, &message);
    }
    target_clear(&self->target);
    return true;
}

/* The check from the element's start is repeated for each file, because only now is its kind sure,
 * and the folder may have changed. A projection stands for much work, so it goes into the partial
 * file even if the check then fails. */
static bool write_to_file(GstHdf5Sink *self, const GstReticleFrame *frame,
                          const GstReticleProjectionFacts *facts, ReticleError *error)
{
    const bool is_first = !self->writer;
    if (is_first && !open_file(self, error))
        return false;
    if (self->kind == KIND_PROJECTIONS && !writer_add_projection(self->writer, frame, facts, error))
        return false;
    if (is_first && !target_check(&self->target, GST_ELEMENT(self), self->kind, error))
        return false;
    return self->kind == KIND_PROJECTIONS ||
           writer_add_frame(self->writer, &self->layout, frame, error);
}

static bool write_results(GstHdf5Sink *self, GstBuffer *buffer, ReticleError *error)
{
    if (!gst_reticle_is_final(buffer))
        return true;
    if (!self->writer && (!open_file(self, error) ||
                          !target_check(&self->target, GST_ELEMENT(self), self->kind, error)))
        return false;
    if (self->kind != KIND_RESULTS)
        return RETICLE_FAIL(error, INVALID, "it has no pixels, unlike those before it in %s",
                            self->target.name);
    return writer_add_results(self->writer, buffer, error);
}

static bool write_buffer(GstHdf5Sink *self, GstBuffer *buffer, ReticleError *error)
{
    const GstReticleLayout *layout = &self->layout;
    if (kind_of(layout) == KIND_RESULTS)
        return write_results(self, buffer, error);
    g_auto(GstReticleFrame) frame = {0};
    if (!gst_reticle_frame_map(&frame, layout, buffer, GST_MAP_READ, &self->swap, error))
        return false;
    const bool is_projection = layout->media == GST_RETICLE_MEDIA_PROJECTION;
    const GstReticleProjectionFacts facts =
        is_projection ? gst_reticle_projection_facts(buffer, &frame.projection)
                      : (GstReticleProjectionFacts){.final = TRUE};
    if (!facts.final) {
        GST_DEBUG_OBJECT(self, "leaving out a projection that is not final");
        return true;
    }
    if (self->writer && !writer_accepts(self->writer, layout))
        return RETICLE_FAIL(error, INVALID,
                            "it is %dx%d %s, and differs in size, format or sentinel from those "
                            "before it in %s; put %%d in location to get a file for each kind",
                            layout->width, layout->height,
                            reticle_format_info(layout->format)->name, self->target.name);
    if (!write_to_file(self, &frame, &facts, error))
        return false;
    g_autoptr(GArray) warnings = g_array_new(FALSE, FALSE, sizeof(ReticleError));
    writer_take_warnings(self->writer, warnings);
    post_warnings(self, warnings);
    return true;
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    /* An error during an event does not stop the elements upstream. */
    if (self->has_failed)
        return GST_FLOW_ERROR;
    if (self->writer && !writer_accepts(self->writer, &self->layout) &&
        self->settings->file_per_series && !close_file(self, COMPLETE))
        return GST_FLOW_ERROR;
    const guint64 index = self->n_received++;
    GST_LOG_OBJECT(self, "buffer %" G_GUINT64_FORMAT ": %zu bytes", index,
                   gst_buffer_get_size(buffer));
    ReticleError error;
    if (write_buffer(self, buffer, &error))
        return GST_FLOW_OK;

    if (error.code == RETICLE_ERROR_WRITE)
        reticle_error_prefix(&error, "%s", self->target.name);
    else
        gst_reticle_series_prefix_error(&error, base->sinkpad, buffer, index);
    abandon_file(self, &error);
    return GST_FLOW_ERROR;
}

static bool read_caps(GstReticleLayout *layout, const GstCaps *caps, ReticleError *error)
{
    if (!gst_reticle_layout_from_caps(layout, caps, error))
        return false;
    if (layout->channels != 1)
        return RETICLE_FAIL(error, UNSUPPORTED, "frames of %d channels cannot be written",
                            layout->channels);
    return true;
}

static gboolean set_caps(GstBaseSink *base, GstCaps *caps)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    GST_DEBUG_OBJECT(self, "the input is %" GST_PTR_FORMAT, caps);
    if (!self->settings->pixels ||
        gst_structure_has_name(gst_caps_get_structure(caps, 0), GST_RETICLE_RESULTS_CAPS)) {
        self->layout = (GstReticleLayout){0};
        return TRUE;
    }
    ReticleError error;
    if (read_caps(&self->layout, caps, &error))
        return TRUE;
    gst_reticle_post_error(self, &error);
    return FALSE;
}

static void clear_early_events(GstHdf5Sink *self)
{
    g_queue_clear_full(&self->early_events, (GDestroyNotify)gst_event_unref);
}

/* Passes a custom event to the open file, or keeps it for the next one. Returns false after posting
 * an error. */
static bool record_event(GstHdf5Sink *self, GstEvent *event)
{
    if (GST_EVENT_TYPE(event) != GST_EVENT_CUSTOM_DOWNSTREAM &&
        GST_EVENT_TYPE(event) != GST_EVENT_CUSTOM_DOWNSTREAM_STICKY)
        return true;
    if (!self->writer) {
        if (self->settings->file_per_series && gst_event_has_name(event, GST_RETICLE_SERIES_START))
            clear_early_events(self);
        g_queue_push_tail(&self->early_events, gst_event_ref(event));
        return true;
    }
    ReticleError error;
    if (writer_add_event(self->writer, event, &error))
        return true;
    reticle_error_prefix(&error, "%s", self->target.name);
    abandon_file(self, &error);
    return false;
}

static gboolean event(GstBaseSink *base, GstEvent *event)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    gst_reticle_watch_event(&self->watch, event);
    if (GST_EVENT_TYPE(event) == GST_EVENT_FLUSH_STOP)
        self->has_failed = false;
    const bool at_end = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
    self->results_elsewhere |= gst_event_has_name(event, GST_RETICLE_ELSEWHERE);
    if (at_end && !self->has_written && !self->results_elsewhere &&
        !gst_reticle_watch_failed(&self->watch)) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_WRITE,
                          "%s was not written, because the stream was empty",
                          self->settings->location);
        gst_reticle_post_warning(self, &warning);
    }
    const bool per_series = self->settings->file_per_series;
    const bool close_before = per_series && gst_event_has_name(event, GST_RETICLE_SERIES_START);
    const bool close_after = at_end || (per_series && gst_reticle_series_end_parse(event, NULL));
    if ((close_before && !close_file(self, COMPLETE)) || !record_event(self, event) ||
        (close_after && !close_file(self, COMPLETE))) {
        gst_event_unref(event);
        return FALSE;
    }
    return GST_BASE_SINK_CLASS(gst_hdf5_sink_parent_class)->event(base, event);
}

static gboolean propose_allocation(GstBaseSink *base, GstQuery *query)
{
    gst_query_add_allocation_meta(query, GST_VIDEO_META_API_TYPE, NULL);
    return TRUE;
}

static void stop(GstHdf5Sink *self)
{
    close_file(self, INTERRUPTED);
    clear_early_events(self);
    gst_reticle_watch_stop(&self->watch);
    reticle_scratch_clear(&self->swap);
    self->layout = (GstReticleLayout){0};
    gst_reticle_settings_unref(g_steal_pointer(&self->settings));
    gst_reticle_settings_stop(self);
}

/* Returns the kinds of file that the elements upstream may give. */
static Kind possible_kinds(GstHdf5Sink *self)
{
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(GST_BASE_SINK_PAD(self), NULL);
    g_autoptr(GstCaps) results = gst_caps_from_string(GST_RETICLE_RESULTS_CAPS);
    if (!self->settings->pixels || gst_caps_is_equal(caps, results))
        return KIND_RESULTS;
    g_autoptr(GstCaps) projections = gst_caps_from_string(GST_RETICLE_PROJECTION_CAPS);
    const char *projection_type = gst_structure_get_name(gst_caps_get_structure(projections, 0));
    unsigned kinds = 0;
    for (guint i = 0; i < gst_caps_get_size(caps); i++)
        kinds |= gst_structure_has_name(gst_caps_get_structure(caps, i), projection_type)
                     ? KIND_PROJECTIONS
                     : KIND_FRAMES;
    return (Kind)(kinds ? kinds : KIND_FRAMES | KIND_PROJECTIONS);
}

static bool start(GstHdf5Sink *self, ReticleError *error)
{
    if (!gst_reticle_settings_start(self, error))
        return false;
    self->settings = gst_reticle_settings_get_snapshot(self);
    /* A projection is written only at the end of its run, which is too late to find out that the
     * file cannot be written. */
    g_auto(Target) first = {0};
    self->next_number = 0;
    target_choose(&first, self->settings->location, number_of(self));
    if (!target_check(&first, GST_ELEMENT(self), possible_kinds(self), error))
        return RETICLE_FAIL_IN(error, "%s", first.name);
    self->has_written = self->has_failed = false;
    self->results_elsewhere = false;
    self->n_received = 0;
    gst_reticle_watch_start(&self->watch, GST_BASE_SINK_PAD(self));
    return true;
}

/* GstBaseSink calls its own start() and stop() between NULL and READY. Those would not do, because
 * each step from READY to PAUSED begins a new run. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstHdf5Sink *self = GST_HDF5_SINK(element);
    ReticleError error;
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_hdf5_sink_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        stop(self);
    return result;
}

static void gst_hdf5_sink_class_init(GstHdf5SinkClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("location", "Location",
                             "The file to write; with %d, one file for each series", NULL,
                             GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, location)},
        {g_param_spec_boolean("numbered", "Numbered",
                              "Replace a %d in location by the next free number", TRUE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, numbered)},
        {g_param_spec_boolean("compress", "Compress", "Compress projections with bitshuffle + LZ4",
                              FALSE, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, compress)},
        {g_param_spec_boolean("pixels", "Pixels",
                              "Write the pixels; if not, only the table of spots and profiles",
                              TRUE, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, pixels)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});

    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "HDF5 sink", "Sink/File/Video",
                                          "Writes frames or projections as NeXus",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template_on(
        klass, GST_PAD_SINK,
        GST_RETICLE_PROJECTION_CAPS "; " GST_RETICLE_SCALAR_CAPS(
            GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_BSLZ4_CAPS
                                     "; " GST_RETICLE_VIDEO_CAPS(
                                         "GRAY8, GRAY16_LE, GRAY16_BE") ";"
                                                                        " " GST_RETICLE_RESULTS_CAPS,
        GST_RETICLE_PROJECTION_CAPS "; " GST_RETICLE_SCALAR_CAPS(GST_RETICLE_ALL_FORMATS));
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    gst_reticle_metas_init();

    GstBaseSinkClass *base_class = GST_BASE_SINK_CLASS(klass);
    base_class->set_caps = set_caps;
    base_class->event = event;
    base_class->propose_allocation = propose_allocation;
    base_class->render = render;
}

static void gst_hdf5_sink_init(GstHdf5Sink *self)
{
    gst_reticle_framer_install(GST_BASE_SINK_PAD(self));
    gst_base_sink_set_sync(GST_BASE_SINK(self), FALSE);
    /* Keeping the last buffer would hold the memory of a second projection. */
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(self), FALSE);
}
