#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(hdf5src)
GST_ELEMENT_REGISTER_DECLARE(hdf5sink)
