/* The exchange between the ranks of an MPI job. No wait here outlasts a rank that has given up. */
#pragma once

#include "memory/frame.h"
#include "meta/resultmeta.h"

typedef struct Ranks Ranks;

/* What a rank brings to a round. */
typedef struct {
    bool present; /* else it has no more projections */
    GstReticleLayout layout;
    GstReticleProjectionFacts facts;
} Offer;

/* Starts MPI unless the application has. All ranks must call it. `*interrupted` is read atomically,
 * and ends any wait. */
Ranks *ranks_join(const gint *interrupted, ReticleError *error);

/* Unless `finished`, the others are told that this rank has given up. */
void ranks_leave(Ranks *ranks, bool finished);

int ranks_own(const Ranks *ranks);

/* These two return GST_FLOW_OK, GST_FLOW_FLUSHING or GST_FLOW_ERROR. After either of the last two,
 * the only call left is ranks_leave(). */

/* Replaces the offer by the total of all ranks' offers, which must have one shape. */
GstFlowReturn ranks_agree(Ranks *ranks, Offer *offer, ReticleError *error);

/* Adds all ranks' projections into that of rank 0. MPI may go on using the memory after a failure.
 */
GstFlowReturn ranks_reduce(Ranks *ranks, const ReticleProjection *projection, ReticleError *error);
