/* Writes what is known of a run beside its data, where NXmx has it. Callers hold the HDF5 lock. */
#pragma once

#include "common/frame.h"
#include "hdf5/h5.h"

/* `series` is NULL, or the facts of common/series.h. `shadow` is NULL, or goes into the pixel mask.
 */
bool description_write(hid_t file, const GstReticleLayout *layout, const GstStructure *series,
                       GstBuffer *shadow, ReticleError *error);
