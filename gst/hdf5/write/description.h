/* Writes the description of the experiment: the series' metadata, where NXmx has it. */
#pragma once

#include "memory/frame.h"
#include "output.h"

/* Runs once for each file, before its first frame or projection. /entry and /entry/data exist, and
 * so does the empty /entry/data/data or /entry/data/sum. `metadata` is that of the series
 * (meta/series.h). The pixel mask is left to the caller, because it also holds the shadow. */
bool description_write(Output *output, const GstReticleLayout *layout, const GstStructure *metadata,
                       ReticleError *error);
