/* Registers the elements of the HDF5 plugin. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(hdf5src, plugin) && GST_ELEMENT_REGISTER(hdf5sink, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticlehdf5, "NeXus and HDF5 files", plugin_init)
