/* Writes the description of the experiment: each series' metadata and pixel mask where NXmx has
 * them, and for frames also the rest of what their source says. writer.c calls these functions in
 * the order of the stream, one at a time. Every function takes the HDF5 lock itself. */
#pragma once

#include "memory/frame.h"
#include "output.h"

typedef struct Description Description;

/* /entry and /entry/data must exist, and so must the empty /entry/data/data of a file of frames.
 * `metadata` (meta/series.h) is for the buffers that come before any start event. With `compress`,
 * pixel masks are compressed. */
Description *description_new(Output *output, const GstReticleLayout *layout,
                             const GstStructure *metadata, bool compress);
void description_free(Description *self);

/* Runs for each custom downstream event. */
bool description_add_event(Description *self, GstEvent *event, ReticleError *error);

/* Runs for each frame or projection, before the commit that stores it. `layout` is the buffer's,
 * and `n_frames` is the number of frames in it. */
bool description_add_row(Description *self, const GstReticleLayout *layout, GstBuffer *buffer,
                         guint64 n_frames, ReticleError *error);

/* Runs before the file is closed, unless writing has failed or the process dies. */
bool description_finish(Description *self, ReticleError *error);

/* Moves to `warnings` a ReticleError for each way in which the description falls short of its
 * source's, or could mislead. */
void description_take_warnings(Description *self, GArray *warnings);
