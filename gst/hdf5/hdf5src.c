/**
 * SECTION:element-hdf5src
 *
 * Reads detector frames from an HDF5 file, or from the data files that a master file links to.
 * Bitshuffle + LZ4 chunks leave it still compressed, with no filter plugin; anything else that HDF5
 * can read leaves it as scalar frames. The run is one series.
 *
 * |[
 * gst-launch-1.0 hdf5src location=run_master.h5 ! bslz4decode ! framefold ! hdf5sink
 * location=projection.h5
 * ]|
 */
#include <gst/base/gstpushsrc.h>

#include "common/enum.h"
#include "common/failure.h"
#include "common/plugin.h"
#include "common/pool.h"
#include "common/resultmeta.h"
#include "common/series.h"
#include "hdf5/elements.h"
#include "hdf5/run.h"

/* Seconds per frame: the range that is believed, and what stands in for a time outside it. */
#define SHORTEST_FRAME_TIME 1e-7
#define LONGEST_FRAME_TIME 1e5
#define NOMINAL_FRAME_TIME 0.1

typedef struct {
    char *location, *dataset;
    guint64 first_frame;
    guint frame_step;
} Settings;

G_DECLARE_FINAL_TYPE(GstHdf5Src, gst_hdf5_src, GST, HDF5_SRC, GstPushSrc)

struct _GstHdf5Src {
    GstPushSrc parent;
    Settings settings; /* under the object lock */

    /* From start to stop. Buffer n holds frame first_frame + n * frame_step. */
    Settings active;
    Run *run;
    GstReticleLayout timing; /* the frame rate alone */
    guint64 n_buffers, next;
    GstReticleLayout layout; /* of the current caps */
    bool in_series;
    GstBufferPool *pool;
};

G_DEFINE_TYPE(GstHdf5Src, gst_hdf5_src, GST_TYPE_PUSH_SRC)
GST_ELEMENT_REGISTER_DEFINE(hdf5src, "hdf5src", GST_RANK_NONE, gst_hdf5_src_get_type())

enum {
    PROP_LOCATION = 1,
    PROP_DATASET,
    PROP_FIRST_FRAME,
    PROP_FRAME_STEP,
};

static void set_property(GObject *object, guint id, const GValue *value, GParamSpec *spec)
{
    Settings *settings = &GST_HDF5_SRC(object)->settings;
    GST_OBJECT_LOCK(object);
    if (id == PROP_FIRST_FRAME) {
        settings->first_frame = g_value_get_uint64(value);
    } else if (id == PROP_FRAME_STEP) {
        settings->frame_step = g_value_get_uint(value);
    } else {
        char **text = id == PROP_LOCATION ? &settings->location : &settings->dataset;
        g_free(*text);
        *text = g_value_dup_string(value);
    }
    GST_OBJECT_UNLOCK(object);
}

static void get_property(GObject *object, guint id, GValue *value, GParamSpec *spec)
{
    const Settings *settings = &GST_HDF5_SRC(object)->settings;
    GST_OBJECT_LOCK(object);
    if (id == PROP_FIRST_FRAME)
        g_value_set_uint64(value, settings->first_frame);
    else if (id == PROP_FRAME_STEP)
        g_value_set_uint(value, settings->frame_step);
    else
        g_value_set_string(value, id == PROP_LOCATION ? settings->location : settings->dataset);
    GST_OBJECT_UNLOCK(object);
}

static void settings_clear(Settings *settings)
{
    g_clear_pointer(&settings->location, g_free);
    g_clear_pointer(&settings->dataset, g_free);
}

static void finalize(GObject *object)
{
    settings_clear(&GST_HDF5_SRC(object)->settings);
    G_OBJECT_CLASS(gst_hdf5_src_parent_class)->finalize(object);
}

static gboolean stop(GstBaseSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    g_clear_pointer(&self->run, run_free);
    gst_reticle_pool_clear(&self->pool);
    settings_clear(&self->active);
    self->layout = (GstReticleLayout){0};
    GST_OBJECT_LOCK(self);
    self->n_buffers = 0;
    GST_OBJECT_UNLOCK(self);
    return TRUE;
}

static bool open_run(GstHdf5Src *self, ReticleError *error)
{
    const Settings *active = &self->active;
    if (!active->location || !*active->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    self->run = run_open(active->location,
                         active->dataset && *active->dataset ? active->dataset : NULL, error);
    if (!self->run)
        return false;
    if (active->first_frame >= self->run->n_frames)
        return RETICLE_FAIL(error, INVALID,
                            "%s: first-frame %" G_GUINT64_FORMAT " is past its %" G_GUINT64_FORMAT
                            " frames",
                            active->location, active->first_frame, self->run->n_frames);

    const double known = self->run->frame_time;
    const double period =
        (known >= SHORTEST_FRAME_TIME && known <= LONGEST_FRAME_TIME ? known : NOMINAL_FRAME_TIME) *
        active->frame_step;
    GST_OBJECT_LOCK(self); /* for duration queries */
    /* Files hold times in single precision, so only six digits count. */
    char digits[G_ASCII_DTOSTR_BUF_SIZE];
    gst_util_double_to_fraction(
        g_ascii_strtod(
            g_ascii_formatd(digits, sizeof digits, "%.6g", MIN(period, LONGEST_FRAME_TIME)), NULL),
        &self->timing.fps_d, &self->timing.fps_n);
    self->n_buffers = (self->run->n_frames - active->first_frame - 1) / active->frame_step + 1;
    GST_OBJECT_UNLOCK(self);
    return true;
}

static gboolean start(GstBaseSrc *base)
{
    GstHdf5Src *self = GST_HDF5_SRC(base);
    GST_OBJECT_LOCK(self);
    self->active = self->settings;
    self->active.location = g_strdup(self->settings.location);
    self->active.dataset = g_strdup(self->settings.dataset);
    GST_OBJECT_UNLOCK(self);

    ReticleError error;
    if (!open_run(self, &error)) {
        gst_reticle_post_error(self, &error);
        stop(base);
        return FALSE;
    }
    if (self->run->warning.code != RETICLE_ERROR_NONE)
        gst_reticle_post_warning(self, &self->run->warning);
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
    self->next = gst_reticle_layout_frame_at(&self->timing, segment->position);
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

static bool announce_caps(GstHdf5Src *self, const GstReticleLayout *layout, ReticleError *error)
{
    if (layout->media == self->layout.media &&
        gst_reticle_layout_same_shape(layout, &self->layout) &&
        reticle_sentinel_equal(layout->sentinel, self->layout.sentinel))
        return true;
    GstPad *pad = GST_BASE_SRC_PAD(self);
    g_autoptr(GstCaps) own = gst_reticle_layout_to_caps(layout);
    /* A caps filter may add a sentinel. */
    g_autoptr(GstCaps) caps = gst_pad_peer_query_caps(pad, own);
    if (gst_caps_is_empty(caps)) {
        g_autofree char *text = gst_caps_to_string(own);
        return RETICLE_FAIL(
            error, UNSUPPORTED, "%s: the next element does not take its frames%s: %s",
            self->active.location,
            layout->media == GST_RETICLE_MEDIA_BSLZ4 ? " (put bslz4decode after hdf5src)" : "",
            text);
    }
    caps = gst_caps_fixate(caps);
    /* It fails while flushing, and then the next frame tries again. */
    if (gst_base_src_set_caps(GST_BASE_SRC(self), caps))
        self->layout = *layout;
    return true;
}

static void start_series(GstHdf5Src *self)
{
    g_autofree char *source = g_filename_display_name(self->active.location);
    GstStructure *facts = gst_structure_new(GST_RETICLE_SERIES_START, "source", G_TYPE_STRING,
                                            source, "frames", G_TYPE_UINT64, self->n_buffers, NULL);
    if (self->run->has_beam)
        gst_structure_set(facts, "beam-x", G_TYPE_DOUBLE, self->run->beam_x, "beam-y",
                          G_TYPE_DOUBLE, self->run->beam_y, NULL);
    gst_pad_push_event(GST_BASE_SRC_PAD(self), gst_reticle_series_start_new(facts));
    self->in_series = true;
}

static GstFlowReturn end_series(GstHdf5Src *self)
{
    const Settings *active = &self->active;
    const guint64 planned = (self->run->n_frames + self->run->n_missing - active->first_frame - 1) /
                                active->frame_step +
                            1;
    if (self->in_series)
        gst_pad_push_event(GST_BASE_SRC_PAD(self),
                           gst_reticle_series_end_new(
                               self->next >= self->n_buffers ? planned - self->n_buffers : 0));
    self->in_series = false;
    return GST_FLOW_EOS;
}

static GstFlowReturn create(GstPushSrc *push_src, GstBuffer **result)
{
    GstHdf5Src *self = GST_HDF5_SRC(push_src);
    if (self->next >= self->n_buffers ||
        gst_reticle_layout_time(&self->timing, self->next) >= GST_BASE_SRC(self)->segment.stop)
        return end_series(self);

    const guint64 frame = self->active.first_frame + self->next * self->active.frame_step;
    GstReticleLayout layout;
    ReticleError error;
    g_autoptr(GstBuffer) buffer = run_read(self->run, frame, &self->pool, &layout, &error);
    layout.fps_n = self->timing.fps_n;
    layout.fps_d = self->timing.fps_d;
    if (!buffer || !announce_caps(self, &layout, &error))
        return gst_reticle_post_error(self, &error);
    if (!self->in_series)
        start_series(self);

    gst_reticle_layout_stamp(&layout, buffer, self->next++);
    g_autoptr(GstStructure) fields =
        gst_structure_new("hdf5src", "frame-id", G_TYPE_UINT64, frame, NULL);
    gst_reticle_meta_set(buffer, GST_RETICLE_META_FRAME, fields);
    *result = g_steal_pointer(&buffer);
    return GST_FLOW_OK;
}

static void gst_hdf5_src_class_init(GstHdf5SrcClass *klass)
{
    GObjectClass *object_class = G_OBJECT_CLASS(klass);
    object_class->set_property = set_property;
    object_class->get_property = get_property;
    object_class->finalize = finalize;
    g_object_class_install_property(object_class, PROP_LOCATION,
                                    g_param_spec_string("location", "Location",
                                                        "A master file or a data file", NULL,
                                                        GST_RETICLE_PARAM_READY));
    g_object_class_install_property(
        object_class, PROP_DATASET,
        g_param_spec_string("dataset", "Dataset",
                            "The path of the frames inside the file (default: found)", NULL,
                            GST_RETICLE_PARAM_READY));
    g_object_class_install_property(object_class, PROP_FIRST_FRAME,
                                    g_param_spec_uint64("first-frame", "First frame",
                                                        "The frame to start at, counted from 0", 0,
                                                        G_MAXUINT64, 0, GST_RETICLE_PARAM_READY));
    g_object_class_install_property(object_class, PROP_FRAME_STEP,
                                    g_param_spec_uint("frame-step", "Frame step",
                                                      "Read every so many frames", 1, G_MAXUINT, 1,
                                                      GST_RETICLE_PARAM_READY));

    gst_element_class_set_static_metadata(
        GST_ELEMENT_CLASS(klass), "HDF5 source", "Source/File/Video",
        "Reads detector frames from NeXus and HDF5 files", GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SRC,
                                 GST_RETICLE_BSLZ4_CAPS
                                 "; " GST_RETICLE_PLANE_CAPS(GST_RETICLE_ALL_FORMATS));
    gst_reticle_metas_init();

    GstBaseSrcClass *base_class = GST_BASE_SRC_CLASS(klass);
    base_class->start = start;
    base_class->stop = stop;
    base_class->is_seekable = is_seekable;
    base_class->do_seek = do_seek;
    base_class->query = query;
    base_class->negotiate = negotiate;
    base_class->decide_allocation = decide_allocation;
    GST_PUSH_SRC_CLASS(klass)->create = create;
}

static void gst_hdf5_src_init(GstHdf5Src *self)
{
    self->settings.frame_step = 1;
    gst_base_src_set_format(GST_BASE_SRC(self), GST_FORMAT_TIME);
}
