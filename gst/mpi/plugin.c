/* Registers the elements of the MPI plugin. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(mpigather, plugin) && GST_ELEMENT_REGISTER(mpireduce, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticlempi, "Merging across the ranks of an MPI job", plugin_init)
