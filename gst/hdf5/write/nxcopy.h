/* Copies the description of the experiment from the NeXus file that a series was read from. */
#pragma once

#include "meta/layout.h"
#include "nxtree.h"

/* Returns the source's entry without its frames, for a copy whose frames have `layout`. `metadata`
 * is the series', and names the source (../nexus.h). A line "PATH (CAUSE)" is added to `omitted`
 * for each object that could not be copied. Returns NULL if there is no entry to copy, and then
 * adds a line only if the source has one. The caller holds the HDF5 lock. */
NxTree *nx_copy(const GstStructure *metadata, const GstReticleLayout *layout, GPtrArray *omitted);
