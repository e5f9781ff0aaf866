#include "base/settings.h"

/* A structure refuses strings that are not UTF-8, as file names may be, so it holds their bytes. */
static void store(GstStructure *settings, const char *name, const GValue *value)
{
    const char *text = G_VALUE_HOLDS_STRING(value) ? g_value_get_string(value) : NULL;
    g_autoptr(GBytes) bytes = text ? g_bytes_new(text, strlen(text) + 1) : NULL;
    if (G_VALUE_HOLDS_STRING(value))
        gst_structure_set(settings, name, G_TYPE_BYTES, bytes, NULL);
    else
        gst_structure_set_value(settings, name, value);
}

static const char *text_of(const GValue *value)
{
    return g_value_get_boxed(value) ? g_bytes_get_data(g_value_get_boxed(value), NULL) : NULL;
}

void gst_reticle_settings_set(gpointer element, GstStructure *settings, const GParamSpec *spec,
                              const GValue *value)
{
    GST_OBJECT_LOCK(element);
    store(settings, spec->name, value);
    GST_OBJECT_UNLOCK(element);
}

void gst_reticle_settings_get(gpointer element, const GstStructure *settings, GParamSpec *spec,
                              GValue *value)
{
    GST_OBJECT_LOCK(element);
    const GValue *stored = gst_structure_get_value(settings, spec->name);
    if (stored && G_VALUE_HOLDS_STRING(value))
        g_value_set_string(value, text_of(stored));
    else
        g_value_copy(stored ? stored : g_param_spec_get_default_value(spec), value);
    GST_OBJECT_UNLOCK(element);
}

GstStructure *gst_reticle_settings_copy(gpointer element, const GstStructure *settings)
{
    GST_OBJECT_LOCK(element);
    GstStructure *copy = gst_structure_copy(settings);
    GST_OBJECT_UNLOCK(element);
    guint n;
    g_autofree GParamSpec **specs = g_object_class_list_properties(G_OBJECT_GET_CLASS(element), &n);
    for (guint i = 0; i < n; i++)
        if (specs[i]->owner_type == G_OBJECT_TYPE(element) &&
            !gst_structure_has_field(copy, specs[i]->name))
            store(copy, specs[i]->name, g_param_spec_get_default_value(specs[i]));
    return copy;
}

const char *gst_reticle_settings_text(const GstStructure *settings, const char *name)
{
    const char *text = text_of(gst_structure_get_value(settings, name));
    return text && *text ? text : NULL;
}
