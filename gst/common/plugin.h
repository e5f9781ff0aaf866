/* What every plugin and element says about its origin. */
#pragma once

#include <gst/gst.h>

#include "config.h"

#define GST_RETICLE_AUTHOR "The gst-reticle authors"

#define GST_RETICLE_PLUGIN_DEFINE(name, description, init)                                    \
    GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, name, description, init, VERSION, \
                      "LGPL", PACKAGE, "Unknown package origin")

/* Adds the always-present pad "sink" or "src". */
static inline void gst_reticle_add_pad_template(gpointer element_class, GstPadDirection direction,
                                                const char *caps_string)
{
    g_autoptr(GstCaps) caps = gst_caps_from_string(caps_string);
    gst_element_class_add_pad_template(
        element_class, gst_pad_template_new(direction == GST_PAD_SINK ? "sink" : "src", direction,
                                            GST_PAD_ALWAYS, caps));
}
