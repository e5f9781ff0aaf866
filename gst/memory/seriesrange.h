/* Finds which pixel values of a series are readings, from its metadata and its first frame. */
#pragma once

#include "core/validrange.h"
#include "meta/layout.h"

/* Returns the valid range of a series, with the sentinel of `layout`. Call it once for each series,
 * at its first frame, and again if the caps change.
 *
 * The range runs from the metadata's `underload-value` to its `saturation-value`. Values above it
 * are overloads. Without an `underload-value`, the range starts at 0 if `first_frame` has a
 * PILATUS's negative marks. That buffer may be compressed, and is read only if its format has
 * negative values. `metadata` and `first_frame` may be NULL. */
RETICLE_API ReticleValidRange gst_reticle_series_valid_range(const GstStructure *metadata,
                                                             const GstReticleLayout *layout,
                                                             GstBuffer *first_frame);
