/**
 * SECTION:element-hdf5src
 *
 * Reads detector frames from an HDF5 file, or from the data files that a master file links or maps
 * to, with no filter plugin. Bitshuffle + LZ4 chunks leave it still compressed, and anything else
 * as scalar frames. The run is one series. It also reads the projections that hdf5sink wrote.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! framefold ! hdf5sink location=projection.h5
 * ]|
 */
#include <gst/base/gstpushsrc.h>

#include "base/errors.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "base/seriessrc.h"
#include "base/settings.h"
#include "elements.h"
#include "follower.h"
#include "memory/pool.h"
#include "meta/resultmeta.h"
#include "meta/series.h"
#include "picking.h"

/* Seconds per frame: what stands in for a time that the file lacks, and the longest. */
#define NOMINAL_FRAME_TIME 0.1
#define LONGEST_FRAME_TIME 1e5
/* It reads so far ahead that the disk keeps working while framefold is busy with a batch. */
#define FRAMES_AHEAD 64
#define BYTES_AHEAD ((guint64)512 << 20)

G_DECLARE_FINAL_TYPE(GstHdf5Src, gst_hdf5_src, GST, HDF5_SRC, GstPushSrc)

struct _GstHdf5Src {
    GstPushSrc parent;
    /* Under the object lock. */
    GstStructure *settings;
    GstReticleLayout timing; /* the frame rate alone */
    guint64 n_buffers;       /* as far as is known */

    /* From start to stop. */
    GstStructure *active;
    Picking picking;
    Follower follower;
    Reader reader;
    GstStructure *facts; /* NULL until the run is there */
    guint64 next, next_to_fetch;
    GstReticleLayout layout; /* of the current caps */
    bool in_series, warned;
    gint64 n_skipped; /* and not yet announced */
};

G_DEFINE_TYPE(GstHdf5Src, gst_hdf5_src, GST_TYPE_PUSH_SRC)
GST_ELEMENT_REGISTER_DEFINE(hdf5src, "hdf5src", GST_RANK_NONE, gst_hdf5_src_get_type())

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_set(object, GST_HDF5_SRC(object)->settings, spec, value);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    gst_reticle_settings_get(object, GST_HDF5_SRC(object)->settings, spec, value);
}

static void finalize(GObject *object)
{
    gst_structure_free(GST_HDF5_SRC(object)->settings);
    follower_clear(&GST_HDF5_SRC(object)->follower);
    G_OBJECT_CLASS(gst_hdf5_src_parent_class)->finalize(object);
}

static gboolean stop(GstBaseSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    follower_stop(&self->follower);
    reader_clear(&self->reader);
    gst_clear_structure(&self->active);
    gst_clear_structure(&self->facts);
    self->layout = (GstReticleLayout){0};
    self->warned = false;
    GST_OBJECT_LOCK(self);
    self->n_buffers = 0;
    self->timing = (GstReticleLayout){0};
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static void read_facts(GstHdf5Src *self)
{
    const Run *run = self->follower.run;
    ReticleError warning = {0};
    self->facts = run_facts(run, &warning);
    if (warning.code != RETICLE_ERROR_NONE)
        gst_reticle_post_warning(self, &warning);
    g_autofree char *source = g_filename_display_name(run->location);
    gst_structure_set(self->facts, "source", G_TYPE_STRING, source, "partial", G_TYPE_BOOLEAN,
                      run->has_projections, "skip-damaged", G_TYPE_BOOLEAN,
                      self->follower.request.allow_holes, NULL);
    double period = 0;
    gst_structure_get_double(self->facts, "frame-time", &period);
    GST_OBJECT_LOCK(self);
    if (!gst_reticle_layout_set_period(&self->timing, period))
        period = NOMINAL_FRAME_TIME;
    gst_reticle_layout_set_period(&self->timing,
                                  MIN(period * (double)self->picking.step, LONGEST_FRAME_TIME));
    GST_OBJECT_UNLOCK(self);
}

/* Takes up what is known of the run by now. */
static void note_run(GstHdf5Src *self)
{
    const Run *run = self->follower.run;
    if (!run)
        return;
    if (!self->facts)
        read_facts(self);
    const bool growing = self->follower.request.growing;
    if (!growing && !self->warned && run->warning.code != RETICLE_ERROR_NONE) {
        gst_reticle_post_warning(self, &run->warning);
        self->warned = true;
    }
    const guint64 n_buffers =
        picking_count(self->picking, run->n_frames + (growing ? run->n_missing : 0));
    GST_OBJECT_LOCK(self);
    const bool grown = self->n_buffers != 0 && self->n_buffers != n_buffers;
    self->n_buffers = n_buffers;
    GST_OBJECT_UNLOCK(self);
    if (grown)
        gst_element_post_message(GST_ELEMENT(self),
                                 gst_message_new_duration_changed(GST_OBJECT(self)));
}

static bool open_run(GstHdf5Src *self, ReticleError *error)
{
    const GstStructure *active = self->active;
    const RunRequest request = {
        gst_reticle_settings_text(active, "location"), gst_reticle_settings_text(active, "dataset"),
        gst_reticle_settings_text(active, "channel"), gst_reticle_series_flag(active, "follow"),
        gst_reticle_series_flag(active, "skip-damaged")};
    guint64 first_frame, timeout;
    guint frame_step;
    gst_structure_get(active, "first-frame", G_TYPE_UINT64, &first_frame, "frame-step", G_TYPE_UINT,
                      &frame_step, "follow-timeout", G_TYPE_UINT64, &timeout, NULL);
    if (!request.location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    if (!picking_init(&self->picking, first_frame, frame_step,
                      gst_reticle_settings_text(active, "shard"), error) ||
        !follower_start(&self->follower, request, timeout, error))
        return false;
    if (!request.growing && first_frame >= self->follower.run->n_frames)
        return RETICLE_FAIL(error, INVALID,
                            "%s: first-frame %" G_GUINT64_FORMAT " is past its %" G_GUINT64_FORMAT
                            " frames",
                            request.location, first_frame, self->follower.run->n_frames);
    return true;
}

static gboolean start(GstBaseSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    self->active = gst_reticle_settings_copy(self, self->settings);
    ReticleError error;
    if (!open_run(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(base);
        return FALSE;
    }
    note_run(self);
    return TRUE;
}

static gboolean unlock(GstBaseSrc *base)
{
    follower_interrupt(&GST_HDF5_SRC(base)->follower, true);
    return TRUE;
}

static gboolean unlock_stop(GstBaseSrc *base)
{
    follower_interrupt(&GST_HDF5_SRC(base)->follower, false);
    return TRUE;
}

static gboolean is_seekable(GstBaseSrc *base)
{
    return TRUE;
}

static gboolean do_seek(GstBaseSrc *base, GstSegment *segment)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    if (segment->rate < 0)
        return FALSE;
    segment->time = segment->start;
    self->next = MIN(gst_reticle_layout_frame_at(&self->timing, segment->position),
                     H5_MAX_FRAMES / self->picking.step + 1);
    self->next_to_fetch = self->next;
    self->n_skipped = 0;
    self->in_series = false;
    return TRUE;
}

/* Durations and conversions, between time and frames. */
static gboolean query(GstBaseSrc *base, GstQuery *query)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    GST_OBJECT_LOCK(self);
    const GstReticleLayout timing = self->timing;
    const guint64 n_buffers = self->n_buffers;
    GST_OBJECT_UNLOCK(self);

    GstFormat from = GST_FORMAT_DEFAULT, to = GST_FORMAT_UNDEFINED;
    gint64 value = (gint64)n_buffers;
    if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION)
        gst_query_parse_duration(query, &to, NULL);
    else if (GST_QUERY_TYPE(query) == GST_QUERY_CONVERT)
        gst_query_parse_convert(query, &from, &value, &to, NULL);
    if (n_buffers == 0 || (from != GST_FORMAT_DEFAULT && from != GST_FORMAT_TIME) ||
        (to != GST_FORMAT_DEFAULT && to != GST_FORMAT_TIME))
        return GST_BASE_SRC_CLASS(gst_hdf5_src_parent_class)->query(base, query);

    const gint64 result =
        from == to || value < 0
            ? value
            : (gint64)(to == GST_FORMAT_TIME
                           ? gst_reticle_layout_time(&timing, (guint64)value)
                           : gst_reticle_layout_frame_at(&timing, (GstClockTime)value));
    if (GST_QUERY_TYPE(query) == GST_QUERY_DURATION)
        gst_query_set_duration(query, to, result);
    else
        gst_query_set_convert(query, from, value, to, result);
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

/* Sends what must come before a frame of that layout. */
static bool announce(GstHdf5Src *self, GstReticleLayout *layout, ReticleError *error)
{
    layout->fps_n = self->timing.fps_n;
    layout->fps_d = self->timing.fps_d;
    if (!gst_reticle_source_announce(GST_BASE_SRC(self), &self->layout, layout, error))
        return RETICLE_FAIL_IN(error, "%s", self->follower.request.location);
    if (!self->in_series) {
        gst_structure_set(self->facts, "frames", G_TYPE_UINT64, self->n_buffers, NULL);
        gst_pad_push_event(GST_BASE_SRC_PAD(self),
                           gst_reticle_series_start_new(gst_structure_copy(self->facts)));
    }
    self->in_series = true;
    if (self->n_skipped > 0)
        gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_frames_missing_new(self->n_skipped));
    self->n_skipped = 0;
    return true;
}

/* A shard with no frames still has a series, with the caps of the run's first sound frame. */
static bool announce_empty(GstHdf5Src *self, ReticleError *error)
{
    Run *run = self->follower.run;
    for (guint64 frame = 0; frame < MIN(run->n_frames, FRAMES_AHEAD); frame++) {
        GstReticleLayout layout;
        g_autoptr(GstBuffer) buffer = run_read(run, frame, &self->reader, &layout, error);
        if (!buffer)
            continue;
        if (!announce(self, &layout, error))
            return false;
        /* The base class would send it only with a first buffer. */
        gst_pad_push_event(GST_BASE_SRC_PAD(self),
                           gst_event_new_segment(&GST_BASE_SRC(self)->segment));
        return true;
    }
    return false;
}

static GstFlowReturn end_series(GstHdf5Src *self, bool at_end)
{
    const Run *run = self->follower.run;
    ReticleError error;
    /* Projections stay open for those of the next file. */
    if (!run || run->has_projections)
        return GST_FLOW_EOS;
    if (!self->in_series && (self->n_buffers == 0 || self->n_skipped > 0) &&
        !announce_empty(self, &error))
        return gst_reticle_post_error(self, &error);
    const guint64 n_unwritten = picking_count(self->picking, run->n_frames + run->n_missing) -
                                picking_count(self->picking, run->n_frames);
    if (self->in_series)
        gst_pad_push_event(
            GST_BASE_SRC_PAD(self),
            gst_reticle_series_end_new((guint64)self->n_skipped + (at_end ? n_unwritten : 0)));
    self->in_series = false;
    self->n_skipped = 0;
    return GST_FLOW_EOS;
}

/* A few frames more each time, so that the first one does not wait for all of them. */
static void read_ahead(GstHdf5Src *self, gsize frame_size)
{
    const guint64 end =
        MIN(self->next + CLAMP(BYTES_AHEAD / MAX(frame_size, 1), 1, FRAMES_AHEAD), self->n_buffers);
    self->next_to_fetch = MAX(self->next_to_fetch, self->next);
    for (int n = 0; n < 3 && self->next_to_fetch < end; n++)
        run_fetch(self->follower.run, picking_frame(self->picking, self->next_to_fetch++),
                  self->picking.step == 1);
}

static bool may_skip(const GstHdf5Src *self, const ReticleError *error)
{
    const Run *run = self->follower.run;
    return self->follower.request.allow_holes && run && !run->has_projections &&
           (error->code == RETICLE_ERROR_DAMAGED || error->code == RETICLE_ERROR_NOT_FOUND);
}

static GstFlowReturn create(GstPushSrc *push_src, GstBuffer **result)
{
    GstHdf5Src *self = GST_HDF5_SRC(push_src);
    g_autoptr(GstBuffer) buffer = NULL;
    GstReticleLayout layout;
    ReticleError error;
    for (;; self->next++, self->n_skipped++) {
        if (self->facts &&
            gst_reticle_layout_time(&self->timing, self->next) >= GST_BASE_SRC(self)->segment.stop)
            return end_series(self, self->next >= self->n_buffers);
        const GstFlowReturn flow =
            follower_read(&self->follower, picking_frame(self->picking, self->next), &self->reader,
                          &buffer, &layout, &error);
        note_run(self);
        if (flow == GST_FLOW_OK)
            break;
        if (flow != GST_FLOW_ERROR)
            return flow == GST_FLOW_EOS ? end_series(self, true) : flow;
        if (!may_skip(self, &error))
            return gst_reticle_post_error(self, &error);
        gst_reticle_warn_of_skip(self, &error);
    }
    if (!announce(self, &layout, &error))
        return gst_reticle_post_error(self, &error);
    gst_reticle_series_set_frame_number(buffer, picking_frame(self->picking, self->next));
    gst_reticle_layout_stamp(&layout, buffer, self->next++);
    read_ahead(self, gst_buffer_get_size(buffer));
    *result = g_steal_pointer(&buffer);
    return GST_FLOW_OK;
}

static void gst_hdf5_src_class_init(GstHdf5SrcClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    const GParamFlags flags = GST_RETICLE_PARAM_READY;
    GParamSpec *specs[] = {
        NULL,
        g_param_spec_string("location", "Location",
                            "A master file, a data file or a file of projections", NULL, flags),
        g_param_spec_string("dataset", "Dataset",
                            "The path of the frames inside the file (default: found)", NULL, flags),
        g_param_spec_string("channel", "Channel",
                            "The name or the index of the channel to read (default: the first)",
                            NULL, flags),
        g_param_spec_string("shard", "Shard",
                            "Read one of several shares of the frames: I/N, or mpi for this rank's",
                            NULL, flags),
        g_param_spec_uint64("first-frame", "First frame", "The frame to start at, counted from 0",
                            0, G_MAXUINT64, 0, flags),
        g_param_spec_uint("frame-step", "Frame step", "Read every so many frames", 1, G_MAXUINT, 1,
                          flags),
        g_param_spec_boolean("follow", "Follow",
                             "Wait for the frames of a run that is still being written", FALSE,
                             flags),
        g_param_spec_uint64(
            "follow-timeout", "Follow timeout",
            "Nanoseconds with no new frame after which a followed run ends (0 = never)", 0,
            G_MAXUINT64, 30 * GST_SECOND, flags),
        gst_reticle_skip_damaged_spec(flags),
    };
    g_object_class_install_properties(object_class, G_N_ELEMENTS(specs), specs);

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "HDF5 source", "Source/File/Video",
        "Reads detector frames from NeXus and HDF5 files", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_BSLZ4_CAPS "; " GST_RETICLE_PLANE_CAPS(
                                     GST_RETICLE_ALL_FORMATS) "; " GST_RETICLE_PROJECTION_CAPS);
    gst_reticle_metas_init();

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->unlock = unlock;
    base_class->unlock_stop = unlock_stop;
    base_class->is_seekable = is_seekable;
    base_class->do_seek = do_seek;
    base_class->query = query;
    base_class->negotiate = negotiate;
    base_class->decide_allocation = decide_allocation;
    GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_hdf5_src_init(GstHdf5Src *self)
{
    self->settings = gst_structure_new_empty("settings");
    follower_init(&self->follower);
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
