/* Boilerplate for defining a plugin, an element, its debug category and its pads. */
#pragma once

#include <gst/gst.h>

#include "config.h"
#include "core/api.h"

#define GST_RETICLE_AUTHOR "The gst-reticle authors"

#define GST_RETICLE_PLUGIN_DEFINE(name, description, init)                                    \
    GST_PLUGIN_DEFINE(GST_VERSION_MAJOR, GST_VERSION_MINOR, name, description, init, VERSION, \
                      "LGPL", PACKAGE, "Unknown package origin")

/* Defines an element's type as G_DEFINE_TYPE() does, its GST_ELEMENT_REGISTER() function, and a
 * debug category with the element's name. The file then says
 *
 *     #define GST_CAT_DEFAULT debug_category
 */
#define GST_RETICLE_ELEMENT_DEFINE(name, TypeName, type_name, PARENT_TYPE)               \
    static GstDebugCategory *debug_category;                                             \
    G_DEFINE_TYPE_WITH_CODE(TypeName, type_name, PARENT_TYPE,                            \
                            debug_category =                                             \
                                gst_reticle_debug_category_new(g_define_type_id, #name)) \
    GST_ELEMENT_REGISTER_DEFINE(name, #name, GST_RANK_NONE, type_name##_get_type())

/* Creates the debug category of an element type. */
RETICLE_API GstDebugCategory *gst_reticle_debug_category_new(GType type, const char *name);

/* The element's own debug category, so that a base class logs where the element does. */
RETICLE_API GstDebugCategory *gst_reticle_debug_category(gconstpointer element);

/* Adds the always-present pad "sink" or "src", for buffers in system memory. */
RETICLE_API void gst_reticle_add_pad_template(gpointer element_class, GstPadDirection direction,
                                              const char *caps);

/* The same for a pad that also has the caps `on_device` under memory:CUDAMemory. A source pad lists
 * those first, so that a pipeline which takes either leaves the buffers on the GPU. */
RETICLE_API void gst_reticle_add_pad_template_on(gpointer element_class, GstPadDirection direction,
                                                 const char *in_system, const char *on_device);
