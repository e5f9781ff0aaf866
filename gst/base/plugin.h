/* What every plugin and element says about its origin. */
#pragma once

#include <gst/gst.h>

#include "config.h"
#include "memory/cuda.h"

#define GST_RETICLE_AUTHOR "The gst-reticle authors"

#define GST_RETICLE_PLUGIN_DEFINE(name, description, init)                                    \
    GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, name, description, init, VERSION, \
                      "LGPL", PACKAGE, "Unknown package origin")

/* Adds the always-present pad "sink" or "src". It has the caps of `on_device` under
 * memory:CUDAMemory too: first on the output, as what a pipeline that takes anything should get. */
static inline void gst_reticle_add_pad_template_on(gpointer element_class,
                                                   GstPadDirection direction, const char *in_system,
                                                   const char *on_device)
{
    g_autoptr(GstCaps) caps = gst_caps_from_string(in_system);
    if (HAVE_CUDA && on_device) {
        GstCaps *more = gst_caps_from_string(on_device);
        gst_caps_set_features_simple(more, gst_caps_features_from_string(GST_RETICLE_CUDA_FEATURE));
        caps = direction == GST_PAD_SRC ? gst_caps_merge(more, caps) : gst_caps_merge(caps, more);
    }
    gst_element_class_add_pad_template(
        element_class, gst_pad_template_new(direction == GST_PAD_SINK ? "sink" : "src", direction,
                                            GST_PAD_ALWAYS, caps));
}

static inline void gst_reticle_add_pad_template(gpointer element_class, GstPadDirection direction,
                                                const char *caps)
{
    gst_reticle_add_pad_template_on(element_class, direction, caps, NULL);
}
