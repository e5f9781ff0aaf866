/* Reads the description of an experiment from the items of a full imgCIF header. */
#pragma once

#include "frameio/cif.h"
#include "frameio/header.h"

/* Returns the number of pixels in a row (`precedence` 1) or of rows (2), or 0 if it is not given.
 */
int64_t imgcif_dimension(const Cif *cif, int precedence);

/* Overrides what the items give of the geometry and of the valid range. The header's size and
 * format must be set. */
void imgcif_read_header(const Cif *cif, FrameHeader *header);
