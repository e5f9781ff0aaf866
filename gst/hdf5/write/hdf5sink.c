/**
 * SECTION:element-hdf5sink
 *
 * Writes frames or projections to a NeXus file. Compressed frames are stored without decoding them.
 *
 * The file is written as NAME.XXXXXX.partial, and renamed when the stream ends normally. If the run
 * fails or is stopped first, the partial file stays, and an older file NAME is untouched. With %d
 * in `location`, each series gets a file of its own, numbered from 0.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <errno.h>
#include <fcntl.h>
#include <glib/gstdio.h>
#include <gst/base/gstbasesink.h>
#include <stdlib.h>
#include <unistd.h>

#include "../elements.h"
#include "base/errors.h"
#include "base/framer.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "writer.h"

typedef struct {
    const char *location;
    bool numbered;
    bool file_per_series; /* derived: `location` has a %d that stands for the series' number */
} Settings;

G_DECLARE_FINAL_TYPE(GstHdf5Sink, gst_hdf5_sink, GST, HDF5_SINK, GstBaseSink)

struct _GstHdf5Sink {
    GstBaseSink parent;

    /* These last from start() to stop(). */
    const Settings *settings;
    GstReticleWatch watch;
    GstReticleLayout layout;
    ReticleScratch swap;    /* big-endian pixels, after swapping their bytes */
    guint n_files;          /* that have been opened */
    bool results_elsewhere; /* the GST_RETICLE_ELSEWHERE event has come */
    guint64 n_received;
    GQueue early_events; /* of the current series, from before its file was created */

    /* These last from a file's first buffer until it is closed. */
    char *name;         /* as the user gave it, for messages */
    char *path;         /* `name` with symbolic links resolved */
    char *partial_path; /* where the file is until it is complete */
    Writer *writer;
};

GST_RETICLE_ELEMENT_DEFINE(hdf5sink, GstHdf5Sink, gst_hdf5_sink, GST_TYPE_BASE_SINK)
#define GST_CAT_DEFAULT debug_category

/* Finds the first %d, which may have a width of up to two digits, as in %05d. Returns its position
 * and sets `*after` to the text after it, or returns NULL. Any other % is an ordinary character. */
static const char *find_number(const char *location, const char **after)
{
    for (const char *at = strchr(location, '%'); at; at = strchr(at + 1, '%')) {
        const size_t n_digits = strspn(at + 1, "0123456789");
        if (n_digits <= 2 && at[1 + n_digits] == 'd') {
            *after = at + n_digits + 2;
            return at;
        }
    }
    return NULL;
}

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    Settings *settings = data;
    if (!settings->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    const char *after;
    settings->file_per_series = settings->numbered && find_number(settings->location, &after);
    return true;
}

/* Returns the name of the file with that index. */
static char *file_name(const Settings *settings, guint index)
{
    const char *location = settings->location, *after;
    const char *number = settings->file_per_series ? find_number(location, &after) : NULL;
    if (!number)
        return g_strdup(location);
    return g_strdup_printf("%.*s%0*u%s", (int)(number - location), location,
                           (int)strtol(number + 1, NULL, 10), index, after);
}

/* If the name is a symbolic link, its target is the file to replace. */
static char *resolve_links(const char *name)
{
    g_autofree char *real = realpath(name, NULL);
    return g_strdup(real ? real : name);
}

/* Checks that the file could be written, without touching it. The error does not name the file. */
static bool check_writable(const char *name, ReticleError *error)
{
    g_autofree char *path = resolve_links(name);
    g_autofree char *folder = g_path_get_dirname(path);
    if (g_file_test(path, G_FILE_TEST_EXISTS) && !g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return RETICLE_FAIL(error, WRITE, "it exists and is not a regular file");
    if (access(path, W_OK) != 0 && errno != ENOENT)
        return RETICLE_FAIL(error, WRITE, "it cannot be written (%s)", g_strerror(errno));
    if (access(folder, W_OK | X_OK) != 0)
        return RETICLE_FAIL(error, WRITE, "its folder cannot be written (%s)", g_strerror(errno));
    return true;
}

/* The partial file is in the same folder as the final one, so that renaming it is atomic. */
static bool open_file(GstHdf5Sink *self, ReticleError *error)
{
    self->name = file_name(self->settings, self->n_files++);
    self->path = resolve_links(self->name);
    self->partial_path = g_strconcat(self->path, ".XXXXXX.partial", NULL);
    const int descriptor = g_mkstemp_full(self->partial_path, O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0)
        return RETICLE_FAIL(error, WRITE, "it cannot be created (%s)", g_strerror(errno));
    close(descriptor);
    GST_INFO_OBJECT(self, "writing %s of %dx%d %s to %s",
                    self->layout.media == GST_RETICLE_MEDIA_PROJECTION ? "projections" : "frames",
                    self->layout.width, self->layout.height,
                    reticle_format_info(self->layout.format)->name, self->partial_path);
    g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(GST_BASE_SINK_PAD(self));
    self->writer = writer_new(self->partial_path, &self->layout, metadata, error);
    if (!self->writer)
        return false;
    while (!g_queue_is_empty(&self->early_events)) {
        g_autoptr(GstEvent) event = g_queue_pop_head(&self->early_events);
        if (!writer_add_event(self->writer, event, error))
            return false;
    }
    return true;
}

static bool rename_partial_file(GstHdf5Sink *self, ReticleError *error)
{
    if (!check_writable(self->path, error))
        return false;
    if (g_rename(self->partial_path, self->path) != 0)
        return RETICLE_FAIL(error, WRITE, "it cannot be given its name (%s)", g_strerror(errno));
    GST_INFO_OBJECT(self, "%s is complete", self->path);
    return true;
}

/* Why a file is closed, which decides what becomes of it. */
typedef enum {
    COMPLETE,     /* its stream or series has ended: the file is renamed */
    INTERRUPTED,  /* the run failed or was stopped: the partial file is valid, and stays */
    WRITE_FAILED, /* the partial file cannot be trusted, and is deleted */
} Outcome;

/* Closes the file, if one is open. Returns false, after posting an error, if a complete file could
 * not be finished or renamed. */
static bool close_file(GstHdf5Sink *self, Outcome outcome)
{
    if (!self->name)
        return true;
    if (outcome == COMPLETE && gst_reticle_watch_failed(&self->watch))
        outcome = INTERRUPTED;
    ReticleError error = {0};
    const bool finished =
        self->writer && writer_finish(g_steal_pointer(&self->writer), outcome == COMPLETE, &error);
    const bool renamed = finished && outcome == COMPLETE && rename_partial_file(self, &error);
    if (outcome == COMPLETE && !renamed) {
        reticle_error_prefix(&error, "%s", self->name);
        gst_reticle_post_error(self, &error);
    }
    if (!finished || outcome == WRITE_FAILED) {
        GST_INFO_OBJECT(self, "deleting %s, because writing it failed", self->partial_path);
        g_unlink(self->partial_path);
    } else if (!renamed) {
        reticle_error_set(
            &error, RETICLE_ERROR_WRITE,
            "%s was not written, because the run did not finish; what came so far is in %s",
            self->name, self->partial_path);
        gst_reticle_post_warning(self, &error);
    }
    g_clear_pointer(&self->name, g_free);
    g_clear_pointer(&self->path, g_free);
    g_clear_pointer(&self->partial_path, g_free);
    return renamed || outcome != COMPLETE;
}

static bool write_buffer(GstHdf5Sink *self, GstBuffer *buffer, ReticleError *error)
{
    const GstReticleLayout *layout = &self->layout;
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
                            reticle_format_info(layout->format)->name, self->name);
    if (!self->writer && !open_file(self, error))
        return false;
    if (is_projection)
        return writer_add_projection(self->writer, &frame, &facts, error);
    return writer_add_frame(self->writer, layout, &frame, error);
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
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
        reticle_error_prefix(&error, "%s", self->name);
    else
        gst_reticle_series_prefix_error(&error, base->sinkpad, buffer, index);
    gst_reticle_post_error(self, &error);
    close_file(self, error.code == RETICLE_ERROR_WRITE ? WRITE_FAILED : INTERRUPTED);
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
    reticle_error_prefix(&error, "%s", self->name);
    gst_reticle_post_error(self, &error);
    close_file(self, WRITE_FAILED);
    return false;
}

static gboolean event(GstBaseSink *base, GstEvent *event)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    gst_reticle_watch_event(&self->watch, event);
    const bool at_end = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
    self->results_elsewhere |= gst_event_has_name(event, GST_RETICLE_ELSEWHERE);
    if (at_end && self->n_files == 0 && !self->results_elsewhere &&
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

static bool start(GstHdf5Sink *self, ReticleError *error)
{
    if (!gst_reticle_settings_start(self, error))
        return false;
    self->settings = gst_reticle_settings_get_snapshot(self);
    /* A projection is written only at the end of its run, which is too late to find out that the
     * file cannot be written. */
    g_autofree char *first_name = file_name(self->settings, 0);
    if (!check_writable(first_name, error))
        return RETICLE_FAIL_IN(error, "%s", first_name);
    self->n_files = 0;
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
                              "Replace a %d in location by the number of the series", TRUE,
                              GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, numbered)},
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
                                     "; " GST_RETICLE_VIDEO_CAPS("GRAY8, GRAY16_LE, GRAY16_BE"),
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
