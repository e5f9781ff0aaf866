/* The elements of the MPI plugin. */
#pragma once

#include <gst/gst.h>

GST_ELEMENT_REGISTER_DECLARE(mpigather)
GST_ELEMENT_REGISTER_DECLARE(mpireduce)
