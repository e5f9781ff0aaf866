/* The elements of the DECTRIS plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(dectrissrc)
