/* The communication between the ranks of an MPI job. It goes in rounds, each of which merges one
 * projection from every rank: ranks_gather(), and if any rank had a projection,
 * ranks_merge_provenance() and ranks_reduce(). A rank that fails tells the others, so that none of
 * them waits for it for ever. */
#pragma once

#include "memory/frame.h"
#include "meta/provenance.h"
#include "meta/resultmeta.h"

typedef struct Ranks Ranks;

/* Describes the projection that one rank, or all of them together, bring to a round. */
typedef struct {
    bool present; /* false if there are no more projections */
    GstReticleLayout layout;
    guint64 n_frames, n_overloads;
    bool has_variance; /* of all ranks: every one that has a projection has its variance */
    /* The text of one rank's provenance. A rank that has no projection in this round gives that of
     * its last one, or NULL, so that its shard is not taken to be absent. */
    const char *provenance;
} Contribution;

/* Initialises MPI unless the application has, and joins the job. All ranks must call this function.
 * It fails if the launcher's environment and the library disagree on this process's rank or on the
 * number of ranks. Any later wait ends when `*interrupted`, which is read atomically, becomes true.
 */
Ranks *ranks_join(const gint *interrupted, ReticleError *error);

/* Frees `ranks`. Unless `finished`, tells the other ranks that this one has failed. */
void ranks_leave(Ranks *ranks, bool finished);

/* These return this process's rank, and the number of ranks. */
int ranks_own(const Ranks *ranks);
int ranks_count(const Ranks *ranks);

/* A place in the run that the ranks share: the number of series that have started, and a frame's
 * row in the last of them. */
typedef struct {
    gint64 series, row;
} RunPosition;

static inline int run_position_compare(RunPosition a, RunPosition b)
{
    if (a.series != b.series)
        return a.series < b.series ? -1 : 1;
    return (a.row > b.row) - (a.row < b.row);
}

/* The remaining functions return GST_FLOW_OK, GST_FLOW_FLUSHING or GST_FLOW_ERROR. After anything
 * but GST_FLOW_OK, only ranks_leave() may be called. */

/* A round of its own, for the results of frames. Every rank learns the least `position` of all
 * ranks. On rank 0, `*texts` gets every rank's `text`, joined, until the next call. */
GstFlowReturn ranks_collect(Ranks *ranks, RunPosition position, const char *text,
                            RunPosition *slowest, const char **texts, ReticleError *error);

/* Replaces this rank's contribution by the total over all ranks. Fails if their projections differ
 * in size or format. */
GstFlowReturn ranks_gather(Ranks *ranks, Contribution *contribution, ReticleError *error);

/* Merges the provenance of all ranks' projections into `total`, and fails if two ranks hold the
 * same frame. `own` is the text that this rank has given to ranks_gather(). */
GstFlowReturn ranks_merge_provenance(Ranks *ranks, const char *own, GstReticleProvenance *total,
                                     ReticleError *error);

/* Whether ranks_reduce() changes the projection of every rank, and not only that of rank 0. */
bool ranks_reduce_in_place(const Contribution *total);

/* Merges all ranks' projections into that of rank 0. `squares` is NULL unless the total has a
 * variance. After a failure MPI may still use the memory of both, so it must never be freed. */
GstFlowReturn ranks_reduce(Ranks *ranks, const Contribution *total,
                           const ReticleProjection *projection, void *squares, ReticleError *error);
