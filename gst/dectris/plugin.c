/* Registers the elements of the DECTRIS plugin. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(dectrissrc, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticledectris, "The live stream of DECTRIS detectors", plugin_init)
