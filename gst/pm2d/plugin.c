#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(pm2dspread, plugin) && GST_ELEMENT_REGISTER(pm2dmatch, plugin) &&
           GST_ELEMENT_REGISTER(pm2dinspect, plugin) && GST_ELEMENT_REGISTER(pm2doverlay, plugin) &&
           GST_ELEMENT_REGISTER(pm2dtestsrc, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticlepm2d, "Shape matching", plugin_init)
