/* The elements of the plugin for frame files. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(framesrc)
