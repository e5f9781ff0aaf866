/* Turns an inspector's result into the field `inspection` of a match. */
#pragma once

#include <gst/gst.h>

#include "inspect/inspector.h"

/* Returns the fields of the last run. `pixel_aspect` is that of the camera's pixels, if the
 * inspector has read them as square ones, and otherwise 1. */
GstStructure *pm2d_inspection_fields(const ReticleInspector *inspector, double pixel_aspect);

/* Returns the fields for a match that cannot be inspected at all. */
GstStructure *pm2d_no_inspection_fields(void);
