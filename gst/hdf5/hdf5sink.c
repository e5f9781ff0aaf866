/**
 * SECTION:element-hdf5sink
 *
 * Writes frames or projections as a NeXus file. Compressed frames are stored as they are.
 *
 * The file gets its name when the stream ends well. If the run fails or is stopped first, what was
 * written stays in NAME.XXXXXX.partial, and an older file of that name is untouched. With %d in
 * `location` each series gets a file, numbered from 0.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <gst/base/gstbasesink.h>

#include "base/errors.h"
#include "base/framer.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "destination.h"
#include "elements.h"
#include "meta/projectionmeta.h"
#include "meta/series.h"
#include "writer.h"

G_DECLARE_FINAL_TYPE(GstHdf5Sink, gst_hdf5_sink, GST, HDF5_SINK, GstBaseSink)

struct _GstHdf5Sink {
    GstBaseSink parent;
    /* Under the object lock. */
    char *location;
    gboolean numbered;

    /* From start to stop. */
    char *pattern;
    bool file_per_series;
    GstReticleWatch watch;
    GstReticleLayout layout;
    ReticleScratch swap;
    guint n_files;
    bool empty_by_design;
    guint64 n_received;

    /* From a file's first buffer to its end. */
    char *name;
    Destination destination;
    Writer *writer;
};

G_DEFINE_TYPE(GstHdf5Sink, gst_hdf5_sink, GST_TYPE_BASE_SINK)
GST_ELEMENT_REGISTER_DEFINE(hdf5sink, "hdf5sink", GST_RANK_NONE, gst_hdf5_sink_get_type())

enum {
    PROP_LOCATION = 1,
    PROP_NUMBERED,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    GstHdf5Sink *self = GST_HDF5_SINK(object);
    GST_OBJECT_LOCK(self);
    if (id == PROP_NUMBERED) {
        self->numbered = g_value_get_boolean(value);
    } else {
        g_free(self->location);
        self->location = g_value_dup_string(value);
    }
    GST_OBJECT_UNLOCK(self);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    GST_OBJECT_LOCK(object);
    if (id == PROP_NUMBERED)
        g_value_set_boolean(value, GST_HDF5_SINK(object)->numbered);
    else
        g_value_set_string(value, GST_HDF5_SINK(object)->location);
    GST_OBJECT_UNLOCK(object);
}

static void finalize(GObject *object)
{
    g_free(GST_HDF5_SINK(object)->location);
    G_OBJECT_CLASS(gst_hdf5_sink_parent_class)->finalize(object);
}

typedef enum {
    WHOLE,
    UNFINISHED, /* sound as far as it goes */
    BROKEN,
} Outcome;

/* Closes the file, if one is open. Returns false, after posting an error, if a whole one is lost.
 */
static bool close_file(GstHdf5Sink *self, Outcome outcome)
{
    if (!self->name)
        return true;
    if (outcome == WHOLE && gst_reticle_watch_failed(&self->watch))
        outcome = UNFINISHED;
    ReticleError error = {0};
    const bool sound =
        self->writer && writer_finish(g_steal_pointer(&self->writer), &error) && outcome != BROKEN;
    const bool committed =
        sound && outcome == WHOLE && destination_commit(&self->destination, &error);
    if (!committed && outcome == WHOLE) {
        reticle_error_prefix(&error, "%s", self->name);
        gst_reticle_post_error(self, &error);
    }
    if (!sound) {
        destination_delete(&self->destination);
    } else if (!committed) {
        reticle_error_set(
            &error, RETICLE_ERROR_WRITE,
            "%s was not written, because the run did not finish; what came so far is in %s",
            self->name, self->destination.partial_path);
        gst_reticle_post_warning(self, &error);
    }
    destination_clear(&self->destination);
    g_clear_pointer(&self->name, g_free);
    return committed || outcome != WHOLE;
}

static char *name_of(const GstHdf5Sink *self, const char *location, guint series)
{
    return self->file_per_series ? destination_name(location, series) : g_strdup(location);
}

static bool open_file(GstHdf5Sink *self, ReticleError *error)
{
    g_autoptr(GstStructure) facts = gst_reticle_series_metadata(GST_BASE_SINK_PAD(self));
    self->name = name_of(self, self->pattern, self->n_files++);
    if (destination_open(&self->destination, self->name, error))
        self->writer = writer_new(self->destination.partial_path, &self->layout, facts, error);
    return self->writer != NULL;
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
    if (!facts.final)
        return true;
    if (self->writer && !writer_accepts(self->writer, layout))
        return RETICLE_FAIL(error, INVALID,
                            "it is %dx%d %s, and differs in size, format or sentinel from those "
                            "before it in %s; put %%d in location to get a file for each kind",
                            layout->width, layout->height,
                            reticle_format_info(layout->format)->name, self->name);
    return (self->writer || open_file(self, error)) &&
           (is_projection ? writer_add_projection(self->writer, &frame, &facts, error)
                          : writer_add_frame(self->writer, layout, &frame, error));
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *buffer)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    if (self->writer && !writer_accepts(self->writer, &self->layout) && self->file_per_series &&
        !close_file(self, WHOLE))
        return GST_FLOW_ERROR;
    const guint64 count = self->n_received++;
    ReticleError error;
    if (write_buffer(self, buffer, &error))
        return GST_FLOW_OK;

    if (error.code == RETICLE_ERROR_WRITE)
        reticle_error_prefix(&error, "%s", self->name);
    else
        gst_reticle_series_prefix_error(&error, base->sinkpad, buffer, count);
    gst_reticle_post_error(self, &error);
    close_file(self, error.code == RETICLE_ERROR_WRITE ? BROKEN : UNFINISHED);
    return GST_FLOW_ERROR;
}

static gboolean set_caps(GstBaseSink *base, GstCaps *caps)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    ReticleError error;
    if (gst_reticle_layout_from_caps(&self->layout, caps, &error) &&
        (self->layout.channels == 1 ||
         RETICLE_FAIL(&error, UNSUPPORTED, "frames of %d channels cannot be written",
                      self->layout.channels)))
        return TRUE;
    gst_reticle_post_error(self, &error);
    return FALSE;
}

static gboolean event(GstBaseSink *base, GstEvent *event)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    gst_reticle_watch_event(&self->watch, event);
    const bool at_end = GST_EVENT_TYPE(event) == GST_EVENT_EOS;
    self->empty_by_design |= gst_event_has_name(event, GST_RETICLE_ELSEWHERE);
    if (at_end && self->n_files == 0 && !self->empty_by_design &&
        !gst_reticle_watch_failed(&self->watch)) {
        ReticleError warning;
        reticle_error_set(&warning, RETICLE_ERROR_WRITE,
                          "%s was not written, because the stream was empty", self->pattern);
        gst_reticle_post_warning(self, &warning);
    }
    const bool between_series = gst_reticle_series_end_parse(event, NULL) ||
                                gst_event_has_name(event, GST_RETICLE_SERIES_START);
    if ((at_end || (between_series && self->file_per_series)) && !close_file(self, WHOLE)) {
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

/* Before the run, so that a long one is not wasted. */
static bool check_location(const GstHdf5Sink *self, const char *location, ReticleError *error)
{
    if (!location || !*location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    g_autofree char *first = name_of(self, location, 0);
    return destination_check(first, error) || RETICLE_FAIL_IN(error, "%s", first);
}

static gboolean start(GstBaseSink *base)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    g_autofree char *location = NULL;
    gboolean numbered;
    g_object_get(self, "location", &location, "numbered", &numbered, NULL);
    self->file_per_series = numbered && location && destination_is_numbered(location);
    ReticleError error;
    if (!check_location(self, location, &error)) {
        gst_reticle_post_error(self, &error);
        return FALSE;
    }
    self->pattern = g_steal_pointer(&location);
    self->n_files = 0;
    self->empty_by_design = false;
    self->n_received = 0;
    gst_reticle_watch_start(&self->watch, base->sinkpad);
    return TRUE;
}

static gboolean stop(GstBaseSink *base)
{
    GstHdf5Sink *self = GST_HDF5_SINK(base);
    close_file(self, UNFINISHED);
    gst_reticle_watch_stop(&self->watch);
    reticle_scratch_clear(&self->swap);
    g_clear_pointer(&self->pattern, g_free);
    self->layout = (GstReticleLayout){0};
    return TRUE;
}

/* GstBaseSink starts and stops between NULL and READY, but a run lasts from PAUSED to READY. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED && !start(GST_BASE_SINK(element)))
        return GST_STATE_CHANGE_FAILURE;
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_hdf5_sink_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY)
        stop(GST_BASE_SINK(element));
    return result;
}

static void gst_hdf5_sink_class_init(GstHdf5SinkClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    g_object_class_install_property(
        object_class, PROP_LOCATION,
        g_param_spec_string("location", "Location",
                            "The file to write; with %d, one for each series", NULL,
                            GST_RETICLE_PARAM_READY));
    g_object_class_install_property(
        object_class, PROP_NUMBERED,
        g_param_spec_boolean(
            "numbered", "Numbered",
            "A %d in location stands for the series' number, and is not part of a name", TRUE,
            GST_RETICLE_PARAM_READY));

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
    self->numbered = TRUE;
    gst_reticle_framer_install(GST_BASE_SINK_PAD(self));
    gst_base_sink_set_sync(GST_BASE_SINK(self), FALSE);
    /* Holding the last buffer would keep a second projection alive. */
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(self), FALSE);
}
