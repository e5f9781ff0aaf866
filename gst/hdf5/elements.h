/* The elements of the HDF5 plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(hdf5src)
GST_ELEMENT_REGISTER_DECLARE(hdf5sink)

/* The files that read a run log in the category of hdf5src. */
GST_DEBUG_CATEGORY_EXTERN(hdf5src_debug);
