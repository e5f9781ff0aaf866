/* Puts a series' metadata (meta/series.h) into a description. `layout` is that of the series'
 * frames or projections. Callers hold the HDF5 lock. */
#pragma once

#include "meta/series.h"
#include "nxtree.h"

#define NX_MASK NX_DETECTOR "/pixel_mask"

/* Returns a quantity's value for the frames in the file, or NaN if it is not known. */
double nx_quantity_value(const GstStructure *metadata, const GstReticleLayout *layout,
                         const GstReticleQuantity *quantity);

/* Whether the source gave the number with no unit, so that the metadata's unit is a guess. */
bool nx_is_unit_assumed(const GstStructure *metadata, const GstReticleQuantity *quantity);

/* Returns a new int64 scalar, clamped to that type's range. */
NxValue nx_count(double value);

/* Adds the groups of the instrument, the beam and the detector, unless the tree has them. */
void nx_add_instrument(NxTree *tree);

/* Gives the quantity's field a scalar value in the quantity's own unit. A field that the tree has
 * keeps its other attributes. */
void nx_set_quantity(NxTree *tree, const GstReticleQuantity *quantity, double value, bool has_unit);

/* Adds the source's name and each known quantity. If the series has a mask, the tree loses its own,
 * whose place nx_write_mask() takes. */
void nx_add_metadata(NxTree *tree, const GstStructure *metadata, const GstReticleLayout *layout);

/* Writes the series' mask under the group `entry`, with the shadow added to it. `shadow_buffer` may
 * be NULL. Nothing is written if there is neither. */
bool nx_write_mask(Output *output, const char *entry, const GstStructure *metadata,
                   const GstReticleLayout *layout, GstBuffer *shadow_buffer, bool compress,
                   ReticleError *error);
