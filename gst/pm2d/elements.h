/* The elements of the shape-matching plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(pm2dspread)
GST_ELEMENT_REGISTER_DECLARE(pm2dmatch)
GST_ELEMENT_REGISTER_DECLARE(pm2dinspect)
GST_ELEMENT_REGISTER_DECLARE(pm2doverlay)
GST_ELEMENT_REGISTER_DECLARE(pm2dtestsrc)
