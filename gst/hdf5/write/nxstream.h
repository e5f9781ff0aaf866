/* Describes a recording in NXmx, as far as the start message of its stream allows. */
#pragma once

#include "meta/layout.h"
#include "nxtree.h"

/* Builds a tree from the metadata's field `experiment` (docs/formats.md), or returns NULL if there
 * is none. The metadata's own quantities are left to the caller, who holds the HDF5 lock. */
NxTree *nx_describe_stream(const GstStructure *metadata, const GstReticleLayout *layout);
