/**
 * SECTION:element-masksink
 *
 * Writes the mask of each final projection to a file, in place of the one before. The mask is 1 in
 * the shadow, the gaps, and the bad and hot pixels, and 0 elsewhere. Without shadowfind upstream it
 * has no shadow. The extension of `location` gives the format: .edf, .tif, .npy, or .xds for lines
 * of XDS.INP. A file that holds a frame, or that the pipeline reads, is never replaced.
 *
 * |[
 * gst-launch-1.0 detectortestsrc num-buffers=20 ! framefold ! shadowfind margin=2 ! \
 *     masksink location=mask.edf
 * ]|
 */
#include <gst/base/gstbasesink.h>

#include "base/errors.h"
#include "base/files.h"
#include "base/masks.h"
#include "base/plugin.h"
#include "base/properties.h"
#include "elements.h"
#include "frameio/maskfile.h"
#include "memory/frame.h"
#include "meta/projectionmeta.h"
#include "meta/resultmeta.h"
#include "meta/series.h"
#include "meta/toplevel.h"

typedef struct {
    const char *location;
} Settings;

G_DECLARE_FINAL_TYPE(GstMaskSink, gst_mask_sink, GST, MASK_SINK, GstBaseSink)

struct _GstMaskSink {
    GstBaseSink parent;
    GstReticleLayout layout;
};

GST_RETICLE_ELEMENT_DEFINE(masksink, GstMaskSink, gst_mask_sink, GST_TYPE_BASE_SINK)
#define GST_CAT_DEFAULT debug_category

static bool check_settings(GstElement *element, void *data, const void *previous,
                           ReticleError *error)
{
    const Settings *settings = data;
    if (!settings->location)
        return RETICLE_FAIL(error, INVALID, "no file: set location");
    return gst_reticle_mask_file_check(settings->location, error);
}

static bool names_file(GObject *element, const char *property, const char *path)
{
    const GParamSpec *spec = g_object_class_find_property(G_OBJECT_GET_CLASS(element), property);
    g_autofree char *name = NULL;
    if (spec && spec->value_type == G_TYPE_STRING && (spec->flags & G_PARAM_READABLE))
        g_object_get(element, property, &name, NULL);
    return name && gst_reticle_is_same_file(name, path);
}

/* A GCompareFunc, which returns 0 for another element that uses the sink's file. */
static int compare_files(const void *item, const void *sink)
{
    GObject *element = g_value_get_object(item);
    GST_RETICLE_AUTO_SETTINGS const Settings *settings =
        gst_reticle_settings_get_snapshot((gpointer)sink);
    return element == sink || !(names_file(element, "location", settings->location) ||
                                names_file(element, "mask", settings->location));
}

static bool check_pipeline(GstMaskSink *self, ReticleError *error)
{
    g_autoptr(GstObject) top = gst_reticle_get_toplevel(GST_ELEMENT(self));
    if (!GST_IS_BIN(top))
        return true;
    g_autoptr(GstIterator) elements = gst_bin_iterate_recurse(GST_BIN(top));
    g_auto(GValue) found = G_VALUE_INIT;
    if (!gst_iterator_find_custom(elements, compare_files, &found, self))
        return true;
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(self);
    g_autofree char *name = g_filename_display_name(settings->location);
    return RETICLE_FAIL(error, WRITE, "%s is also a file of %s, and would be overwritten", name,
                        GST_OBJECT_NAME(g_value_get_object(&found)));
}

static bool write_mask(GstMaskSink *self, GstBuffer *projection, ReticleError *error)
{
    GST_RETICLE_AUTO_SETTINGS const Settings *settings = gst_reticle_settings_get_snapshot(self);
    g_autoptr(GstStructure) metadata = gst_reticle_series_metadata(GST_BASE_SINK_PAD(self));
    g_autoptr(GstBuffer) mask =
        gst_reticle_mask_get_or_make(projection, &self->layout, metadata, error);
    g_auto(GstReticleBytes) mapped = {0};
    GST_INFO_OBJECT(self, "writing %s", settings->location);
    return mask && gst_reticle_bytes_map_or_fail(&mapped, mask, GST_MAP_READ, error) &&
           gst_reticle_mask_file_write(settings->location, mapped.map.data, self->layout.width,
                                       self->layout.height, error);
}

static GstFlowReturn render(GstBaseSink *base, GstBuffer *projection)
{
    GstReticleProjectionFacts facts;
    ReticleError error;
    if (gst_reticle_projection_read_facts(projection, &facts) && !facts.final)
        return GST_FLOW_OK;
    if (!write_mask(GST_MASK_SINK(base), projection, &error))
        return gst_reticle_post_error(base, &error);
    return GST_FLOW_OK;
}

static gboolean set_caps(GstBaseSink *base, GstCaps *caps)
{
    ReticleError error;
    if (gst_reticle_layout_from_caps(&GST_MASK_SINK(base)->layout, caps, &error))
        return TRUE;
    gst_reticle_post_error(base, &error);
    return FALSE;
}

/* The file is checked at the start, because the mask is written only at the end of a run. */
static GstStateChangeReturn change_state(GstElement *element, GstStateChange transition)
{
    GstMaskSink *self = GST_MASK_SINK(element);
    ReticleError error;
    if (transition == GST_STATE_CHANGE_READY_TO_PAUSED &&
        (!gst_reticle_settings_start(self, &error) || !check_pipeline(self, &error))) {
        gst_reticle_post_error(self, &error);
        gst_reticle_settings_stop(self);
        return GST_STATE_CHANGE_FAILURE;
    }
    const GstStateChangeReturn result =
        GST_ELEMENT_CLASS(gst_mask_sink_parent_class)->change_state(element, transition);
    if (transition == GST_STATE_CHANGE_PAUSED_TO_READY) {
        gst_reticle_settings_stop(self);
        self->layout = (GstReticleLayout){0};
    }
    return result;
}

static void gst_mask_sink_class_init(GstMaskSinkClass *klass)
{
    const GstReticleProperty properties[] = {
        {g_param_spec_string("location", "Location",
                             "The file to write: .edf, .tif, .npy, or .xds for lines of XDS.INP",
                             NULL, GST_RETICLE_PARAM_READY),
         GST_RETICLE_MEMBER(Settings, location)},
        {0},
    };
    gst_reticle_properties_install(klass, &(GstReticlePropertyTable){.size = sizeof(Settings),
                                                                     .properties = properties,
                                                                     .check = check_settings});
    gst_element_class_set_static_metadata(GST_ELEMENT_CLASS(klass), "Mask sink", "Sink/File/Video",
                                          "Writes a projection's mask for pyFAI, DIALS or XDS",
                                          GST_RETICLE_AUTHOR);
    gst_reticle_add_pad_template(klass, GST_PAD_SINK, GST_RETICLE_PROJECTION_CAPS);
    GST_ELEMENT_CLASS(klass)->change_state = change_state;
    gst_reticle_metas_init();
    GST_BASE_SINK_CLASS(klass)->set_caps = set_caps;
    GST_BASE_SINK_CLASS(klass)->render = render;
}

static void gst_mask_sink_init(GstMaskSink *self)
{
    gst_base_sink_set_sync(GST_BASE_SINK(self), FALSE);
    gst_base_sink_set_last_sample_enabled(GST_BASE_SINK(self), FALSE);
}
