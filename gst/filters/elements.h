/* Declares the filter elements for plugin.c. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(conv3x3)
GST_ELEMENT_REGISTER_DECLARE(dnfr)
