/* Declares the detector elements for plugin.c. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(bslz4decode)
GST_ELEMENT_REGISTER_DECLARE(bslz4encode)
GST_ELEMENT_REGISTER_DECLARE(framefold)
GST_ELEMENT_REGISTER_DECLARE(detectortestsrc)
GST_ELEMENT_REGISTER_DECLARE(radialprofile)
GST_ELEMENT_REGISTER_DECLARE(masksink)
GST_ELEMENT_REGISTER_DECLARE(scalarview)
GST_ELEMENT_REGISTER_DECLARE(shadowfind)
GST_ELEMENT_REGISTER_DECLARE(spotfind)
