/* Registers the filter elements. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(conv3x3, plugin) && GST_ELEMENT_REGISTER(dnfr, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticlefilters, "3x3 convolution and the graph gradient", plugin_init)
