/* Registers the detector elements. */
#include "base/plugin.h"
#include "elements.h"

static gboolean plugin_init(GstPlugin *plugin)
{
    return GST_ELEMENT_REGISTER(bslz4decode, plugin) && GST_ELEMENT_REGISTER(bslz4encode, plugin) &&
           GST_ELEMENT_REGISTER(framefold, plugin) && GST_ELEMENT_REGISTER(masksink, plugin) &&
           GST_ELEMENT_REGISTER(detectortestsrc, plugin) &&
           GST_ELEMENT_REGISTER(radialprofile, plugin) &&
           GST_ELEMENT_REGISTER(scalarview, plugin) && GST_ELEMENT_REGISTER(shadowfind, plugin) &&
           GST_ELEMENT_REGISTER(spotfind, plugin);
}

GST_RETICLE_PLUGIN_DEFINE(reticledetector, "Decoding, folding and viewing of detector frames",
                          plugin_init)
