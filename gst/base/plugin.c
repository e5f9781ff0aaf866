#include "base/plugin.h"

#include "meta/layout.h"

static GQuark category_quark(void)
{
    return g_quark_from_static_string("GstReticleDebugCategory");
}

GstDebugCategory *gst_reticle_debug_category_new(GType type, const char *name)
{
    g_autofree char *description = g_strdup_printf("gst-reticle's %s element", name);
    GstDebugCategory *category = NULL;
    GST_DEBUG_CATEGORY_INIT(category, name, 0, description);
    g_type_set_qdata(type, category_quark(), category);
    return category;
}

GstDebugCategory *gst_reticle_debug_category(gconstpointer element)
{
    GstDebugCategory *category = g_type_get_qdata(G_OBJECT_TYPE(element), category_quark());
    return category ? category : GST_CAT_DEFAULT;
}

void gst_reticle_add_pad_template_on(gpointer element_class, GstPadDirection direction,
                                     const char *in_system, const char *on_device)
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

void gst_reticle_add_pad_template(gpointer element_class, GstPadDirection direction,
                                  const char *caps)
{
    gst_reticle_add_pad_template_on(element_class, direction, caps, NULL);
}
