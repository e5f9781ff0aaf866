#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(profilesink, plugin) && GST_ELEMENT_REGISTER(resultcsv, plugin) &&
           GST_ELEMENT_REGISTER(resultjson, plugin) && GST_ELEMENT_REGISTER(resulttext, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticleresults, "Results as JSON and as text", plugin_init)
