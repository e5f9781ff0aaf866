/* Writes frames or projections of one shape to a NeXus file, in the layout of docs/formats.md.
 * Every function takes the HDF5 lock itself. Errors do not name the file. */
#pragma once

#include "memory/frame.h"
#include "meta/resultmeta.h"

typedef struct Writer Writer;

/* Creates the file. `metadata` is that of the series (meta/series.h), or NULL; it is copied. */
Writer *writer_new(const char *path, const GstReticleLayout *layout, const GstStructure *metadata,
                   ReticleError *error);

/* Whether buffers of that layout can be added. Compressed and decoded frames can share a file. */
bool writer_accepts(const Writer *writer, const GstReticleLayout *layout);

bool writer_add_frame(Writer *writer, const GstReticleLayout *layout, const GstReticleFrame *frame,
                      ReticleError *error);
bool writer_add_projection(Writer *writer, const GstReticleFrame *frame,
                           const GstReticleProjectionFacts *facts, ReticleError *error);

/* Records a custom downstream event, such as a gap in the series. */
bool writer_add_event(Writer *writer, GstEvent *event, ReticleError *error);

/* Writes the metadata, closes the file and frees the writer. Returns false if anything failed to
 * reach the file. */
bool writer_finish(Writer *writer, bool run_complete, ReticleError *error);
