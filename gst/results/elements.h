/* The elements of the results plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(profilesink)
GST_ELEMENT_REGISTER_DECLARE(resultcsv)
GST_ELEMENT_REGISTER_DECLARE(resultjson)
GST_ELEMENT_REGISTER_DECLARE(resulttext)
