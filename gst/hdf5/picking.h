/* Which frames of a run hdf5src reads: buffer n holds frame `first + n * step`. */
#pragma once

#include <glib.h>

#include "core/error.h"

typedef struct {
    guint64 first, step;
} Picking;

/* `shard` is NULL, "I/N" or "mpi". Shard I takes every N-th of the frames that the others pick. */
bool picking_init(Picking *picking, guint64 first_frame, guint frame_step, const char *shard,
                  ReticleError *error);

static inline guint64 picking_frame(Picking picking, guint64 buffer)
{
    return picking.first + buffer * picking.step;
}

/* How many it picks of so many frames. */
static inline guint64 picking_count(Picking picking, guint64 n_frames)
{
    return n_frames > picking.first ? (n_frames - picking.first - 1) / picking.step + 1 : 0;
}
