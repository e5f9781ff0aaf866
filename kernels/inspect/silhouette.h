/* Tells a part from the ground round it, in its picture. */
#pragma once

#include "edges/edges.h"

typedef enum {
    INSPECT_GROUND,
    INSPECT_PART,
    INSPECT_CLUTTER, /* other things that lie on the ground */
} InspectLayer;

/* Makes a new U8 map of InspectLayer for the U8 picture that has these edges. The part is what
 * slopes enclose, its holes included, and reaches to the foot of its outline's slope.
 *
 * `layers` gets no data unless one such area has most of the edges, and the ground reaches only one
 * side of them. The picture may then as well show only a piece of the part. */
bool inspect_find_silhouette(const ReticleImage *grey, const ReticleImage *mask,
                             const EdgeContours *edges, float min_slope, ReticleImage *layers,
                             ReticleError *error);
