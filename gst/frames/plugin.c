/* Registers the elements of the plugin for frame files. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(framesrc, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticleframes, "Detector runs of one file per frame", plugin_init)
