/* Writes what is known of a run beside its data, where NXmx has it. Callers hold the HDF5 lock. */
#pragma once

#include "h5.h"
#include "memory/frame.h"

/* `series` is NULL, or the facts of meta/series.h. `shadow` is NULL, or goes into the pixel mask.
 */
bool description_write(hid_t file, const GstReticleLayout *layout, const GstStructure *series,
                       GstBuffer *shadow, ReticleError *error);
